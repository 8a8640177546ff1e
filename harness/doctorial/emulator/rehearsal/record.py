"""A rehearsal's record, and its answers where the emulated cluster asks whether something may be assumed."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Literal, NamedTuple

from doctorial.config import Rehearse
from doctorial.emulator.cloud import START_AGAIN, Cloud
from doctorial.emulator.images.registry import GOOGLE_REGISTRY, registry_of, repository_of
from doctorial.emulator.rehearsal.assumed_outputs import AssumedOutputs, names_image
from doctorial.files import read_state

STATE_VERSION = 1
DAMAGED = "this kept rehearsal is damaged or from another version"

# "not run": a command or a workload was left out, so what it would print is missing.
# "stood in": one of the profile's own stand-ins ran.
# "state": a command reported on a workload that was never run, with true names and a made-up state.
# "unknown": a command was asked for something that only running could have made, such as a log or a checkpoint.
# "refused": a stand-in found a fault, which nothing excuses.
GapKind = Literal["not run", "stood in", "state", "unknown", "refused"]


class Gap(NamedTuple):
    kind: GapKind
    subject: str
    program: str  # whose call met it


class Record:
    def __init__(self, cloud: Cloud, settings: Rehearse, values: Mapping[str, str], project_copy: Path) -> None:
        self.cloud, self.settings, self.values, self.project_copy = cloud, settings, values, project_copy
        self.gaps: list[Gap] = []
        self.made_up: set[str] = set()  # variables and files, as the page spells them, that hold no true value
        self.has_background = False
        self._file = cloud.folder / "rehearsal.json"
        self.clones = cloud.folder.parent / "clones"
        state: dict = read_state(self._file, STATE_VERSION, dict, DAMAGED, START_AGAIN) if self._file.exists() else {}
        self.is_rehearsed = bool(state.get("is_rehearsed"))
        self.outputs = AssumedOutputs(**state.get("promises", {}))

    def note(self, kind: GapKind, program: str, subject: str, why_not_checked: str = "") -> None:
        self.gaps.append(Gap(kind, subject, program))
        self.is_rehearsed |= kind != "refused"
        if why_not_checked:
            self.cloud.ledger.note("not checked", subject, why_not_checked)

    def assumes_local_image(self, name: str) -> bool:
        return self._assume(name, names_image(self.outputs.words, name), "a skipped command names it")

    def assumes_pushed_image(self, name: str) -> bool:
        """Never one that the page built and forgot to push, nor one whose name leads to no registry of the project."""
        images, path = self.cloud.images, repository_of(name).split("/")
        if not (GOOGLE_REGISTRY.fullmatch(registry_of(name)) and path[1] in images.projects):
            return False
        if len(path) < 3 + path[0].endswith(".pkg.dev"):
            return False
        if names_image(self.outputs.words, name):
            return self._assume(name, True, "a skipped command names it")
        is_built_here = any(repository_of(built).rpartition("/")[2] == path[-1] for built in images.local)
        return self._assume(name, not is_built_here and names_image(self.values.values(), name), "the profile names it")

    def assumes_outside_image(self, name: str) -> bool:
        return self._assume(name, self.settings.workloads, "it lies outside the project")

    def assumes_repository(self, path: str) -> bool:
        name = re.escape(path.rpartition("/")[2])
        known = [*self.values.values(), *self.outputs.words]
        if found := any(re.fullmatch(f"{name}|{re.escape(path)}(/.*)?", word) for word in known):
            self.note("stood in", "docker", f"the repository {path}", "assumed to exist")
        return found

    def save(self) -> None:
        state = {"version": STATE_VERSION, "is_rehearsed": self.is_rehearsed, "promises": asdict(self.outputs)}
        self._file.write_text(json.dumps(state))

    def _assume(self, image: str, holds: bool, why: str) -> bool:
        if holds:
            self.note("stood in", "docker", f"the image {image}", f"assumed to exist, since {why}")
        return holds
