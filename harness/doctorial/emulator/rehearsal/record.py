"""A rehearsal's record, and its answers where the emulated cluster asks whether something may be assumed."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from doctorial.checks.reading.repository import Repository
from doctorial.config import Rehearse
from doctorial.emulator.cloud import START_AGAIN, Cloud
from doctorial.emulator.images.registry import GOOGLE_REGISTRY, OFFICIAL_IMAGES, registry_of, repository_of
from doctorial.emulator.project_names import ProjectNames, values_named
from doctorial.emulator.rehearsal.assumed_outputs import AssumedOutputs, names_image
from doctorial.emulator.rehearsal.installs import Installs
from doctorial.errors import nearest
from doctorial.files import read_state
from doctorial.pages import Line, Page, read_page

STATE_VERSION = 1
DAMAGED = "this kept rehearsal is damaged or from another version"
BUILT_ELSEWHERE = re.compile(r"(?i)\bbuild\w*\b[^.]{0,60}\bimage")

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


@dataclass
class Names:
    """Of projects, places, clusters, buckets and TPU VMs."""

    assumed: list[str] = field(default_factory=list)  # from the page's own variables
    vms: list[str] = field(default_factory=list)  # that exist once the page needs them
    made: list[str] = field(default_factory=list)  # by the page
    used: list[str] = field(default_factory=list)  # the buckets and clusters that it has used


class Record:
    has_one_location = False
    page_values: Collection[str] = ()  # the names of those that are for this page alone
    paragraphs: Sequence[str] = ()  # of the page
    page: Path | None = None
    line: Line | None = None  # the first of the statement that is running
    empty_start: Path | None = None  # the page's first folder, unless that is in the project

    def __init__(
        self, cloud: Cloud, settings: Rehearse, values: Mapping[str, str], project: Path, project_copy: Path
    ) -> None:
        self.cloud, self.settings, self.values = cloud, settings, values
        self.project, self.project_copy = project, project_copy
        self.unfilled: dict[str, str] = {}  # blanks that have no value, each with its script
        self.learnt: set[tuple[str, str]] = set()  # variables, with the values that have been read for names
        self.gaps: list[Gap] = []
        self._pages: dict[Path, Page] = {}
        self.made_up: set[str] = set()  # variables and files, as the page spells them, that hold no true value
        self.has_background = False
        self.is_meant_to_fail = False  # the step
        self.has_answers = False  # whether the step replies to questions itself
        self._file = cloud.folder / "rehearsal.json"
        self.clones = cloud.folder.parent / "clones"
        state: dict = read_state(self._file, STATE_VERSION, dict, DAMAGED, START_AGAIN) if self._file.exists() else {}
        self.is_rehearsed = bool(state.get("is_rehearsed"))
        self.outputs = AssumedOutputs(**state.get("promises", {}))
        self.installs, self.names = Installs(**state.get("installs", {})), Names(**state.get("names", {}))
        if known := state.get("project_names"):
            cloud.project_names = ProjectNames(*map(tuple, known))
        self.has_names = bool(known)

    @property
    def only_takes_names(self) -> bool:
        """As for a profile that shrinks, and leaves nothing out."""
        return self.settings == Rehearse()

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.project)

    @cached_property
    def linked_text(self) -> str:
        """That of the project's pages that this one links to."""
        from doctorial.checks.reading.prose import Prose

        pages = Prose("\n\n".join(self.paragraphs), self.page, self.repository).linked(first=False) if self.page else ()
        return "\n".join(page.text for page in pages)

    def page_of(self, line: Line) -> Page:
        """It is read once, though each command that is left out asks."""
        if line.path not in self._pages:
            self._pages[line.path] = read_page(line.path, None, [])
        return self._pages[line.path]

    def note(self, kind: GapKind, program: str, subject: str, why_not_checked: str = "") -> None:
        self.gaps.append(Gap(kind, subject, program))
        self.is_rehearsed |= kind != "refused"
        if why_not_checked:
            self.cloud.ledger.note("not checked", subject, why_not_checked)

    def assumes_local_image(self, name: str) -> bool:
        if names_image(self.outputs.words, name):
            return self._assume(name, True, "a skipped command names it")
        is_bare = (
            "/" not in name
            and repository_of(name) not in (*OFFICIAL_IMAGES, "hello-world")
            and not self._is_a_slip(name)
        )
        if is_bare and names_image(values_named(self.values, "BASE_(DOCKER_)?IMAGE|LOCAL_IMAGE(_NAME)?"), name):
            return self._assume(name, True, "the profile names it")
        if is_bare and any(BUILT_ELSEWHERE.search(text) and "](" in text for text in self.paragraphs):
            return self._assume(name, not self.cloud.images.local, "the page links to how to build an image")
        return self._assume(name, is_bare and self.outputs.has_image, "a script that builds images was not run")

    def leaves_out(self, command: str) -> bool:
        if self.settings.workloads:
            self.note("unknown", "docker", f"the command of `{command}`", "not run, since its image is only assumed")
            self.outputs.has_vm_job |= bool(self.cloud.vms.by_name)
        return self.settings.workloads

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
        state |= {"installs": asdict(self.installs), "names": asdict(self.names)}
        self._file.write_text(json.dumps(state | {"project_names": astuple(self.cloud.project_names)}))

    def _is_a_slip(self, image: str) -> bool:
        known = [*self.cloud.images.local, *self.outputs.words]
        return bool(nearest(repository_of(image), (repository_of(name).rpartition("/")[2] for name in known), 0.85))

    def _assume(self, image: str, holds: bool, why: str) -> bool:
        if holds:
            self.note("stood in", "docker", f"the image {image}", f"assumed to exist, since {why}")
        return holds
