from tests.harness.archive.bucket_server import bucket

__all__ = ["bucket"]
