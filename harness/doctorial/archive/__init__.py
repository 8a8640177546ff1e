"""The stored run: written locally first, then uploaded. docs/archive.md gives the format."""

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
JOURNAL = "steps.jsonl"  # each step as it starts and ends, until the final manifest holds them all
REPORT = "report.html"
PENDING = "upload.json"  # where the run must still go
BUNDLE = "files.zip"  # only in a bucket: the run's files again, so that one request fetches them
SUMMARY = "summary"  # only in a bucket: carries the summary of a run whose manifest was uploaded without one
