"""The GitHub workflow that `init` proposes. This project's own is made from the same template."""

import json
import re
import shlex
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from doctorial.errors import Refusal

TEMPLATE = Path(__file__).with_name("workflow.yml")


def to_workflow(source: str, profile: str, folder: str = ".", paths: Sequence[str] = ()) -> str:
    """`folder` is the project's, from the top of the repository. `paths` name pages that are not in docs/."""
    for text in (source, folder, *paths):
        if "${{" in text or not text.isprintable():
            raise Refusal(f"{text!r} cannot stand in a workflow", fix="Use a name with no `${{` or control character.")
    fillings = {
        "source": json.dumps(source, ensure_ascii=False),
        "profile": profile,
        "folder": json.dumps(folder, ensure_ascii=False),
        "paths": "".join(f" {shlex.quote(f'./{path}')}" for path in paths),
    }
    return re.sub(f"@({'|'.join(fillings)})@", lambda match: fillings[match[1]], TEMPLATE.read_text(encoding="utf-8"))


def installed_source() -> str:
    """The git address and commit that this copy was installed from, without credentials. Empty if there is none."""
    try:
        record = json.loads(metadata.distribution("doctorial").read_text("direct_url.json") or "{}")
        address, vcs = urlsplit(record["url"]), record["vcs_info"]
        if vcs["vcs"] != "git" or address.scheme != "https":
            return ""
        inside = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
        return f"git+https://{address.netloc.rpartition('@')[2]}{address.path}@{vcs['commit_id']}{inside}"
    except (metadata.PackageNotFoundError, ValueError, KeyError, TypeError):
        return ""
