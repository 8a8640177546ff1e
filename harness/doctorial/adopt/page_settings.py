"""Works out what the config must say of each page that `init` tags."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.adopt.beside_clone import clone_command
from doctorial.adopt.needs import Need, needs_of, own_settings, variables_asked_for
from doctorial.adopt.prerequisites import prerequisites_of, variables_set
from doctorial.adopt.reading import Reading
from doctorial.adopt.rehearsal import Judge
from doctorial.adopt.start import starting_folder
from doctorial.adopt.survey import Survey
from doctorial.adopt.values import Proposed, hard_coded_names, value_for
from doctorial.adopt.yaml_output import Tree
from doctorial.checks.reading.prose import Prose
from doctorial.checks.reading.repository import Repository
from doctorial.emulator import names


@dataclass
class PageProposal:
    keys: dict[str, Tree] = field(default_factory=dict)  # as under `pages:`, but for `values`
    values: dict[str, Proposed] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # each command prefix, with why
    admits: bool = False  # it submits a workload
    assumes: bool = False  # it names a cluster or reads an object that only a rehearsal takes to exist
    kept: set[str] = field(default_factory=set)  # the variables whose values are the page's own
    pinned: set[str] = field(default_factory=set)  # those that a profile's value would not replace

    @property
    def is_rehearsed(self) -> bool:
        return self.admits or self.assumes or bool(self.skipped)


class Settler:
    """Settles each page after those that it may require. `given` are the values that the profile has already.

    The pages `with_room` can take a hidden step above their first block.
    """

    def __init__(
        self, surveys: Sequence[Survey], repository: Repository, given: Mapping[str, str], with_room: Collection[Path]
    ) -> None:
        self.surveys = {survey.page.path: survey for survey in surveys if survey.tagged}
        self.repository, self.given, self.with_room = repository, given, with_room
        self.readings: dict[Path, Reading] = {}
        self.pages: dict[Path, PageProposal] = {}
        self._started: set[Path] = set()

    def settle_all(self) -> dict[Path, PageProposal]:
        for path in self.surveys:
            self._settle(path)
        return {path: self.pages[path] for path in self.surveys}

    def _settle(self, path: Path) -> None:
        if path in self._started:
            return
        self._started.add(path)
        survey, repository, proposal = self.surveys[path], self.repository, PageProposal()
        prose = Prose(survey.page.text, path, repository)
        for linked in (linked for linked, is_first in prose.links.items() if is_first and linked in self.surveys):
            self._settle(linked)
        folder = self._choose_start(survey, prose, proposal)
        reading = Reading(survey, repository, folder)
        required = self._choose_required(reading, prose, proposal)
        inherited = {name for other in required for name in variables_set(self.readings[other])}
        if from_outside := variables_asked_for(survey, prose, inherited):
            proposal.keys["vars"] = {name: {} for name in from_outside}

        calls = [command.call for command in reading.walk()]
        needs = needs_of(reading, from_outside, prose, folder)
        known = {key: value.text for other in required for key, value in self.pages[other].values.items()}
        known |= {**self.given, **survey.page.front_matter.values}
        values = {
            need.key: value_for(need, prose.text, calls)
            for need in needs
            if not known.keys() & {need.key, *need.labels}
        }
        texts = {key: value.text for key, value in values.items()}
        texts |= {need.key: known[label] for need in needs for label in need.labels if label in known}
        self.readings[path] = reading = Reading(survey, repository, folder, texts)
        proposal.kept = own_settings(survey).keys() - texts.keys()
        proposal.values = {
            need.key: values[need.key] for need in needs if need.key in values and not _is_met(need, values[need.key])
        }
        proposal.pinned = {
            need.key for need in needs if need.line.lstrip().startswith(f"{need.key}=") and not need.is_blank
        }
        spelt_out = [command.call for command in reading.walk()]
        settings = own_settings(survey)
        given = [*texts.values(), *known.values(), *(settings[name] for name in proposal.kept)]
        proposal.values |= hard_coded_names(spelt_out, given, replaced=settings.values())

        guesses = {value.text for value in values.values() if value.origin == "guess"}
        rehearsal = Judge(reading, prose, guesses).rehearsal
        proposal.assumes = any(key.startswith("EXAMPLE_") for key in proposal.values) or rehearsal.reads_storage
        proposal.skipped, proposal.admits = rehearsal.skip, rehearsal.workloads
        for other in required:
            proposal.skipped |= self.pages[other].skipped
            proposal.admits |= self.pages[other].admits
            proposal.assumes |= self.pages[other].assumes
        if rehearsal.installed and not survey.page.front_matter.installed:
            proposal.keys["installed"] = rehearsal.installed
        self.pages[path] = proposal

    def _choose_start(self, survey: Survey, prose: Prose, proposal: PageProposal) -> str | None:
        front = survey.page.front_matter
        if front.start or front.folder:
            return None if front.start == "empty" else front.folder.text.strip(".") if front.folder else ""
        folder = starting_folder(reading := Reading(survey, self.repository), prose)
        if folder == "" and survey.page.path in self.with_room and not front.requires:
            survey.clone = clone_command(reading)
            folder = None if survey.clone else folder
        if folder != "":
            proposal.keys |= {"folder": folder} if folder else {"start": "empty"}
        return folder

    def _choose_required(self, reading: Reading, prose: Prose, proposal: PageProposal) -> list[Path]:
        """They share its shell and its values, so they must start alike and leave this page's variables alone."""
        if reading.survey.page.front_matter.requires:
            return []
        own = own_settings(reading.survey).keys()
        fitting = {
            path: self.readings[path]
            for path, other in self.pages.items()
            if not own & other.values.keys()
            and all(other.keys.get(key) == proposal.keys.get(key) for key in ("start", "folder"))
        }
        if required := list(prerequisites_of(reading, prose, fitting)):
            proposal.keys["requires"] = [path.relative_to(self.repository.root).as_posix() for path in required]
        return required


def _is_met(need: Need, value: Proposed) -> bool:
    """Whether a run takes this very value from the cluster, as it will take a real cluster's own."""
    return need.is_blank and names.VALUES.get(need.key) == value.text
