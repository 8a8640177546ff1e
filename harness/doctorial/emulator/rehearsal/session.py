"""An emulated session that rehearses."""

import contextlib
import functools
import os
import re
import shlex
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from doctorial.commands.logins import login_tool
from doctorial.config import Rehearse
from doctorial.emulator.failures import NotModelled
from doctorial.emulator.gke.profile import ClusterProfile
from doctorial.emulator.programs import write_script
from doctorial.emulator.project_names import ProjectNames
from doctorial.emulator.rehearsal.answers import classify
from doctorial.emulator.rehearsal.asking import ABSENT_PROGRAM, ABSENT_SOURCE, answer
from doctorial.emulator.rehearsal.checking import refuses_skipped
from doctorial.emulator.rehearsal.gaps import StepGaps
from doctorial.emulator.rehearsal.prerequisites import learn, provide, public_buckets, take_note
from doctorial.emulator.rehearsal.record import Gap, Record
from doctorial.emulator.rehearsal.scripts import SCRIPT_PROGRAM, SOURCE_PROGRAM, commands_for
from doctorial.emulator.rehearsal.skip_rules import ASK_PROGRAM, CALLED_AS, CLONES_VARIABLE, SKIP_PROGRAM
from doctorial.emulator.rehearsal.skipping import leave_behind, skip
from doctorial.emulator.rehearsal.vm_commands import adapt_login
from doctorial.emulator.session import EmulatedSession
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.stand_ins.server import client_command
from doctorial.emulator.web import ApiError
from doctorial.errors import Refusal
from doctorial.machine.setup import Setup
from doctorial.plan import Step
from doctorial.secrets import Secrets
from doctorial.tools import TOOLS, parse

STOOD_IN = "doctorial-stood-in"
TELLS_TO_SCALE = re.compile(r"(?i)\b(?:adjust|change|modify|reduce|lower)\s+(?:the\s+)?(?:number of\s+)?`?replicas\b")


class RehearsalSession(EmulatedSession):
    def __init__(
        self,
        project: Path,
        scratch: Path,
        environment: Mapping[str, str],
        secrets: Secrets,
        profile: ClusterProfile,
        setup: Setup,
        settings: Rehearse,
        values: Mapping[str, str],
        site: ProjectNames,
        *,
        has_one_location: bool,
    ) -> None:
        is_new = not (scratch / "cloud" / "state.json").exists()
        spared = [settings.stand_ins] if settings.stand_ins else []
        setup = replace(setup, spared=spared, needs_copy=setup.needs_copy or settings.workloads)  # `admit` reads it
        super().__init__(project, scratch, environment, secrets, profile, setup)
        self._preparing = threading.Lock()
        with contextlib.ExitStack() as undo:
            undo.callback(super().close)
            self._record = Record(self._cloud, settings, values, project, self.copy)
            self._record.has_one_location = has_one_location
            self._record.page_values, self._record.paragraphs = setup.for_page.keys(), re.split(r"\n\s*\n", setup.text)
            self._record.page = setup.page
            self._record.empty_start = self.folder if setup.start == "empty" else None
            self._cloud.clusters.allows_fewer_replicas = bool(TELLS_TO_SCALE.search(setup.text))
            self._adopt(site, is_new=is_new)
            if settings.workloads:
                from doctorial.emulator.rehearsal.admission import admit

                self._cloud.clusters.services.admit = functools.partial(admit, self._record)
            self._cloud.images.assumptions = self._record
            self._commands.around = self._answer
            self._install_programs(scratch / "bin")
            self.environment[CLONES_VARIABLE] = str(self._record.clones)
            if settings.stand_ins:
                self._install_stand_ins(settings.stand_ins, scratch)
            self._cloud.clusters.start()
            undo.pop_all()

    def _start_clusters(self) -> None:
        """Not until they have been told whether to run their pods."""

    @property
    def is_rehearsed(self) -> bool:
        return self._record.is_rehearsed

    def excuses_for(self, step: Step) -> StepGaps:
        return StepGaps(self._record, step)

    def close(self) -> None:
        super().close()
        with contextlib.suppress(OSError):
            self._record.save()

    def _adopt(self, site: ProjectNames, *, is_new: bool) -> None:
        cloud, record = self._cloud, self._record
        if not record.has_names:
            cloud.project_names = site
        cloud.images.projects = cloud.project_names.projects
        for bucket in site.buckets[1:] if is_new else ():
            try:
                cloud.storage.store.create_bucket(bucket)
            except ApiError as error:
                fix = "Mend the profile's value: a bucket's name has lower-case letters, digits, dashes and dots."
                raise Refusal(error.message, fix=fix) from None
        if site != ProjectNames():
            known = ", ".join([*site.projects, *site.locations, *site.clusters, *site.buckets[1:]])
            cloud.ledger.note("not checked", f"that these exist: {known}", "taken from the profile")
        record.learnt |= self.environment.items() - record.values.items()  # this computer's say nothing of the page
        learn(record, record.values)

    def _install_programs(self, folder: Path) -> None:
        """Every VM and container gets these too, by the start of their names."""
        for name in (SKIP_PROGRAM, ASK_PROGRAM, ABSENT_PROGRAM):
            write_script(folder / name, f'exec {client_command(folder, name)} "$@"')
        write_script(folder / SCRIPT_PROGRAM, f'text=$({client_command(folder, SCRIPT_PROGRAM)} "$@") && eval "$text"')
        write_script(folder / SOURCE_PROGRAM, f'eval "shift; $({client_command(folder, SOURCE_PROGRAM)} "$1")"')
        write_script(folder / ABSENT_SOURCE, "")

    def _answer(self, call: Call, run: Callable[[Call], int]) -> int:
        record = self._record
        try:
            if (status := self._answer_own(call)) is not None:
                return status
        except (PermissionError, NotADirectoryError, FileExistsError) as error:  # as the real command would fail
            call.complain(str(error))
            return 1
        if call.tool not in TOOLS:
            return run(call)
        parsed = parse(TOOLS[call.tool], call.words)
        if path := call.environment.get(CALLED_AS):
            record.note("stood in", "", f"that {path} is there", f"the stand-in for {call.tool} answered in its place")
        with self._preparing:
            learn(record, call.environment)
            provide(record, call, parsed)
        call.says_yes = call.has_terminal and not (record.has_answers or record.only_takes_names)
        adapt_login(record, call, parsed)
        with public_buckets(record, parsed):
            status = run(call)
            kind = classify(record, call, status) if hasattr(call, "parsed") else None
        take_note(record, call)
        if kind:
            why = "" if kind == "refused" else "its answer depends on what was not run"
            record.note(kind, call.tool, f"`{call.name}`", why)
        return status

    def _answer_own(self, call: Call) -> int | None:
        """None for the call of a stand-in."""
        record = self._record
        if call.tool == SKIP_PROGRAM:
            if call.has_terminal and login_tool(call.words[2:]):
                fix = "Take the login out of the profile's `skip`, or skip the steps that are typed in its shell too."
                call.ledger.note_gap("this login is skipped, so what follows would run on the wrong machine", fix)
            return skip(record, call)
        if call.tool == ASK_PROGRAM:
            with contextlib.suppress(OSError, NotModelled):  # the command itself will meet the same, or can use it
                call.say(answer(record, call))
        elif call.tool == ABSENT_PROGRAM:
            record.gaps.append(Gap("not run", f"`{call.words[0]}`", call.words[0]))
            if call.words[0] in record.repository.console_scripts and refuses_skipped(record, call, call.words):
                return 1
            leave_behind(record, call, call.words)
        elif call.tool in (SCRIPT_PROGRAM, SOURCE_PROGRAM):
            call.say(commands_for(record, call))
        elif call.tool == STOOD_IN:
            program = call.words[0]
            record.note("stood in", program, f"`{program}`", "the profile's own stand-in ran in its place")
        else:
            return None
        return 0

    def _install_stand_ins(self, folder: Path, scratch: Path) -> None:
        """Each goes behind a script that tells the ledger when it is used."""
        path = self.environment["PATH"]
        for program in filter(Path.is_file, sorted(folder.iterdir())):
            if os.access(program, os.X_OK):
                tell = f"{client_command(scratch / 'bin', STOOD_IN)} {shlex.quote(program.name)}"
                run = f'DOCTORIAL_PATH={shlex.quote(path)} exec {shlex.quote(str(program))} "$@"'
                write_script(scratch / "stand-ins" / program.name, f"{tell} && {run}")
            elif program.read_bytes().startswith(b"#!"):
                raise Refusal("this stand-in is not executable", path=program, fix="Run chmod +x on it.")
        self.environment["PATH"] = f"{scratch / 'stand-ins'}{os.pathsep}{path}"
