"""What `pod/_append.py` does for Python, as a file that bash reads before it runs a script."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from doctorial.emulator.shrink.rules import Rule

APPENDED = "DOCTORIAL_APPENDED"
STATEMENT = """\
if [[ " ${{{done}-}} " != *" {number} "* ]] && {tests}; then
  export {done}="${{{done}-}} {number}"
  echo {entry} $(for word; do [[ {names} != *" ${{word%%=*}} "* ]] || printf '%s ' "${{word%%=*}}"; done) >> {log} &&
    set -- "$@" {words}
fi
"""
MATCHES = "__doctorial_matches() { [[ $1 =~ ^($2)$ ]]; }\n"


def bash_hook(rules: Sequence[Rule], log: Path, origin: str) -> str:
    """Empty if every rule names a Python program."""
    statements = []
    for number, rule in enumerate(rules):
        if rule.may_be_bash:
            tests = (f'__doctorial_matches "${{{at}-}}" {shlex.quote(one)}' for at, one in enumerate(rule.patterns))
            texts = {"words": shlex.join(rule.words), "entry": shlex.quote(f"{number}:{origin}")}
            texts |= {"tests": " && ".join(tests), "log": shlex.quote(str(log))}
            texts["names"] = shlex.quote(f" {' '.join(rule.names)} ")
            statements.append(STATEMENT.format(done=APPENDED, number=number, **texts))
    return "".join([MATCHES, *statements, "unset -f __doctorial_matches\n"]) if statements else ""
