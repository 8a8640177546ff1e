"""Gives every machine of a run the profile's `env` and `append`, and tells the ledger where they were used."""

import contextlib
import shlex
import shutil
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from doctorial.config import Shrink
from doctorial.config.shrink_values import PROJECT_FOLDER, filled, project_paths
from doctorial.emulator.shrink.bash_hook import bash_hook
from doctorial.emulator.shrink.rules import Rule, rule_for
from doctorial.errors import Refusal
from doctorial.results.ledger import Ledger
from doctorial.secrets.names import is_secret, secrets_in

HOOK = Path(__file__).parents[1] / "pod" / "_append.py"


class Mark(NamedTuple):
    """How far things had come when a statement began."""

    place: str
    logged: int  # bytes
    workloads: int


@contextlib.contextmanager
def _at_its_line(shrink: Shrink, part: str, key: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        assert shrink.entry
        raise shrink.entry.mapping()[part].mapping()[key].refuse(refusal.message, refusal.fix) from None


class ProgramChanges:
    def __init__(self, shrink: Shrink, values: Mapping[str, str], project: Path, folder: Path, ledger: Ledger) -> None:
        """Every machine must be able to write to `folder`, and to read `visible`. Raises a Refusal."""
        values = {name: text for name, text in values.items() if not is_secret(name, text)}
        values[PROJECT_FOLDER] = str(project)
        self._variables: dict[str, str] = {}
        self._rules: list[Rule] = []
        for name, text in shrink.env.items():
            with _at_its_line(shrink, "env", name):
                self._variables[name] = filled(text, values)
        for key, text in shrink.append.items():
            with _at_its_line(shrink, "append", key):
                self._rules.append(rule_for(key, [filled(word, values) for word in shlex.split(text)]))
        self.folder, self.visible = folder, project_paths(shrink, project)
        self._shrink, self._ledger, self._log = shrink, ledger, folder / "appended.log"
        self._marks: list[Mark] = []
        folder.mkdir(exist_ok=True)
        self._log.write_bytes(b"")
        for name, text in shrink.env.items():
            ledger.note("shrunk", f"{name}={text}", "set in the shell and in workloads")

    def secrets(self) -> Iterator[str]:
        """Those that the profile spells out, which the ledger and the programs would otherwise show."""
        settings = list(self._variables.items())
        for rule in self._rules:
            settings += [(name, text) for name, _, text in (word.partition("=") for word in rule.words)]
            settings += [pair for pair in pairwise(rule.words) if pair[0] in rule.names and pair[1][:1] != "-"]
        return (found for name, text in settings for found in secrets_in(name, text))

    def python_hook(self, modules: Path, origin: str = "") -> str:
        """Put the hook among `modules`, and return the line that starts it. A pod's `origin` is its machine's name."""
        if not self._rules:
            return ""
        shutil.copy(HOOK, modules)
        rules = [(rule.patterns, rule.words, rule.names) for rule in self._rules]
        return f"import {HOOK.stem}; {HOOK.stem}.install({rules!a}, {str(self._log)!a}, {origin!a})\n"

    def variables(self, own: Path, origin: str = "", bash_env: str = "") -> dict[str, str]:
        """For a machine that can read the folder `own`. `bash_env` is the file that its image has bash read first."""
        if not (hook := bash_hook(self._rules, self._log, origin)):
            return self._variables
        earlier = f"[[ ! -f {shlex.quote(bash_env)} ]] || . {shlex.quote(bash_env)}\n" if bash_env else ""
        (own / "append.bash").write_text(hook + earlier)
        return self._variables | {"BASH_ENV": str(own / "append.bash")}

    def begin(self, place: str, workloads: int) -> None:
        """The statement at this place is about to run, after so many workloads were submitted."""
        if self._rules:
            self._marks.append(Mark(place, self._log.stat().st_size, workloads))

    def note_uses(self) -> None:
        offset = 0
        for line in self._log.read_bytes().splitlines(keepends=True):
            use, *replaced = line.decode().split()
            number, _, origin = use.partition(":")
            key = self._rules[int(number)].key
            at = f" at {place}" if (place := self._place_of(offset, origin)) else ""
            self._ledger.note("shrunk", f"`{key}`", f"was also given {self._shrink.append[key]}{at}")
            if replaced:
                subject = f"the page's own {', '.join(dict.fromkeys(replaced))}{at}"
                self._ledger.note("not checked", subject, "appended words set the same, so a wrong value may pass")
            offset += len(line)

    def _place_of(self, offset: int, origin: str) -> str:
        """A pod may start long after its submit, but its machine's name begins with its workload's number."""
        if origin:
            earlier = [mark for mark in self._marks if mark.workloads < int(origin.partition("-")[0])]
        else:
            earlier = [mark for mark in self._marks if mark.logged <= offset]
        return earlier[-1].place if earlier else ""
