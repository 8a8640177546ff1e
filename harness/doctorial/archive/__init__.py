"""The stored run: written locally first, then uploaded. docs/archive.md gives the format."""

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
JOURNAL = "steps.jsonl"  # each step as it starts and ends, until the final manifest holds them all
REPORT = "report.html"
PENDING = "upload.json"  # where the run must still go
