"""Notices where a page's own commands take the place of a value that the user gave."""

from doctorial.plan import Plan, Statement, Step
from doctorial.plan.assignments import assignments_in, reads
from doctorial.shell.snapshot import Snapshot
from doctorial.syntax import parse_until_error


class GivenValues:
    """Reads the shell's state after each statement, so it sees `read`, loops, `unset`, `eval` and sourced files."""

    def __init__(self, plan: Plan) -> None:
        self._given = {name: value for name, value in plan.given.items() if value.text is not None}
        self._held = {name: value.text for name, value in self._given.items() if name in plan.exported}
        self._lost: set[str] = set()
        self._seen: Snapshot | None = None
        self.notes: list[str] = []

    def after(self, snapshot: Snapshot, step: Step, statement: Statement) -> None:
        if not self._given or step.tags.role == "cleanup":
            return
        tree, _ = parse_until_error(statement.text)
        own = [one for one in assignments_in(tree, statement.text) if one.name in self._given]
        derived = {one.name for one in own if reads(one.word, one.name) or statement.text[one.word.start - 2] == "+"}
        if snapshot is not self._seen and snapshot.declarations:
            now = snapshot.values(self._given)
            if self._seen is None and not any(node.program in ("source", ".", "eval") for node in tree.walk()):
                # The shell may have started with these, from the environment or from a kept run.
                self._held |= {name: now.get(name) for name in self._given if name not in statement.text}
            self._seen = snapshot
            for name, value in self._given.items():
                before, text = self._held.get(name), now.get(name)
                self._held[name] = text
                if text == value.text:
                    self._lost.discard(name)
                elif text != before and name not in derived and name not in self._lost:
                    self._lost.add(name)
                    at = next((one.word.start for one in own if one.name == name), 0)
                    self._note(name, statement, at, "unsets it" if text is None else "sets it", "from here on")
        for name, word, program in own:
            is_other = word.literal != self._given[name].text and name not in derived
            if program is None and is_other and name not in self._lost and self._held.get(name) is not None:
                self._note(name, statement, word.start, "sets it", "by this command")

    def _note(self, name: str, statement: Statement, at: int, deed: str, reach: str) -> None:
        source, place = self._given[name].source, statement.line_at(at).place
        severity = "" if source == "profile" else "warning: "  # a profile's values go to every page alike
        note = f"{place}: {severity}{name} from {source} is not used {reach}, since the page {deed}."
        self.notes += [note] * (note not in self.notes)
