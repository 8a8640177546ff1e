"""The page's machine is a container of ours, which refuses what a reader's own computer allows."""

import re

from doctorial.runner.causes.config_lines import leave_out
from doctorial.runner.causes.evidence import Evidence

REFUSED = re.compile(
    r"has not been booted with systemd|Failed to connect to (?:system scope )?bus|fuse: (?:device not found|failed to)"
    r"|/dev/fuse|Cannot connect to the Docker daemon at unix://\S*no-docker|modprobe: (?:FATAL|ERROR)"
)
NOT_EVEN_ROOT = re.compile(r"Operation not permitted|Read-only file system|mount: .*(?:permission denied|superuser)")


def gap(evidence: Evidence) -> str | None:
    is_roots = re.search(r"\bsudo\b", evidence.typed) and NOT_EVEN_ROOT.search(evidence.error)
    if not (evidence.is_emulated and (is_roots or REFUSED.search(evidence.error))):
        return None
    return f"An emulated machine has no services, devices or kernel of its own to change.\n{leave_out(evidence)}"
