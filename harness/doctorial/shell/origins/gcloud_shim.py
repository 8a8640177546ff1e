"""A `gcloud` for the scripts and programs that ask it for a secret. They are not rewritten, so this tells for them."""

import re
import shlex
from pathlib import Path

from doctorial.shell.origins.inbox import INBOX
from doctorial.shell.origins.telling import telling_helpers

# As a script or a program spells it.
ASKS_GCLOUD = re.compile(r"secrets\W+versions\W+access|print-(?:access|identity|refresh)-token")
# Takes the shim's folder off PATH, wherever it stands by now.
OFF_PATH = (
    "case :$PATH: in *:{0}:*) PATH=:$PATH:; PATH=${{PATH%%:{0}:*}}:${{PATH#*:{0}:}};"
    " PATH=${{PATH#:}}; PATH=${{PATH%:}} ;; esac"
)
SHIM = """#!/bin/sh
{helpers}
{off_path}
case " $* " in *" secrets versions access "* | *" print-"*"-token "*) __doctorial_issuing gcloud "$@"; exit ;; esac
exec gcloud "$@"
"""


def make_shim(scratch: Path) -> tuple[str, str]:
    """Returns the commands that put it first on a shell's PATH, if that has a gcloud, and that take it off again."""
    (folder := scratch / "shim").mkdir(exist_ok=True)
    off_path = OFF_PATH.format(quoted := shlex.quote(str(folder)))
    (folder / "gcloud").write_text(SHIM.format(helpers=telling_helpers(str(scratch / INBOX)), off_path=off_path))
    (folder / "gcloud").chmod(0o755)
    return f"{off_path}; if builtin type -P gcloud >/dev/null; then PATH={quoted}:$PATH; fi", off_path
