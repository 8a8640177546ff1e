import pytest

from doctorial.emulator.storage import StorageServer
from tests.harness.gate.conftest import repository

__all__ = ["repository"]


@pytest.fixture
def bucket(site, tmp_path, monkeypatch):
    """A server on loopback that holds gs://team-logs, in place of Google's."""
    with StorageServer(tmp_path / "buckets") as server:
        server.create_bucket("team-logs")
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
