"""A run's manifest in short. A bucket holds it as metadata, so that one listing gives a thousand runs."""

import base64
import json
import zlib
from typing import Any

from doctorial.archive.reader import read_manifest, run_from
from doctorial.archive.stored import RunStore, StoredRun
from doctorial.errors import Refusal

VERSION = 1
KEY = f"doctorial-summary-{VERSION}"
LONGEST = 8000  # Cloud Storage allows an object 8 KiB of metadata
LONGEST_UNPACKED = 1 << 22
LEFT_OUT = ("ledger", "workloads", "notes", "replacements", "earlier_failures")
OF_A_STEP = ("id", "path", "line", "status", "number", "rehearsed")


def summary_of(store: RunStore, run: str) -> dict[str, str]:
    """The metadata. It is empty for a run that is damaged or too large, whose manifest readers then fetch."""
    try:
        manifest = read_manifest(store, run)
        run_from(store, run, manifest)
    except Refusal:
        return {}
    short = {name: value for name, value in manifest.items() if name not in LEFT_OUT}
    short |= {"versions": {}, "spans": {}, "steps": list(map(_short_step, manifest["steps"]))}
    packed = base64.b64encode(zlib.compress(json.dumps(short, separators=(",", ":")).encode())).decode()
    return {KEY: packed} if len(packed) <= LONGEST else {}


def run_in_short(store: RunStore, run: str, packed: str) -> StoredRun | None:
    """None if the summary cannot be read."""
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(packed), LONGEST_UNPACKED)
        return run_from(store, run, json.loads(text))
    except (ValueError, RecursionError, zlib.error, Refusal):
        return None


def _short_step(step: dict[str, Any]) -> dict[str, Any]:
    short = {name: step[name] for name in OF_A_STEP if name in step}
    if failure := step.get("failure"):
        short["failure"] = {"path": failure["path"], "line": failure["line"], "message": failure["message"][:80]}
    return short
