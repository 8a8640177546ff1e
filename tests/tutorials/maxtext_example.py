"""The example of docs/large_projects.md: MaxText's release, a page for a large slice, and the profile `tiny`."""

import subprocess
import sys
from pathlib import Path

from doctorial.pages import read_page

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "large_projects.md"
# With loopback alone, none of MaxText's clients can reach a real service.
OFFLINE = ["unshare", "-Urn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def write_example(folder):
    """Dockerfile, docs/pretrain.md and doctorial.yaml, as the guide writes them. The page gets the tags of `init`."""
    (folder / "docs").mkdir(parents=True)
    for block in read_page(GUIDE).blocks:
        if block.tags and block.tags.file:
            (folder / block.tags.file).write_text(block.text.replace("```bash\n", "```bash {.test}\n") + "\n")


def build_image(folder):
    """Fill Doctorial's cache from the package index, without starting MaxText. A later run needs no network."""
    (folder / "build.md").write_text("```bash {.test timeout=30m}\ndocker build --tag example .\n```\n")
    subprocess.run([sys.executable, "-m", "doctorial", "run", "build.md"], cwd=folder, check=True)
