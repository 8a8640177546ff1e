"""The baseline of `run`: tells a failure that it records from a new one, and writes those of this run."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from doctorial.plan import Plan
from doctorial.results import baseline
from doctorial.results.baseline import Baseline, KnownFailure
from doctorial.results.records import Failure, PageResult, StepResult
from doctorial.runner.agenda import Entry
from doctorial.runner.options import RunContext
from doctorial.shell.screen import last_lines
from doctorial.text import file_name, plural, shown

LOG_BYTES, LOG_LINES = 1 << 17, 200


class KnownFailures:
    def __init__(self, context: RunContext) -> None:
        """Raises a Refusal if the file is damaged, or was named and is not there."""
        options, self.path = context.options, context.baseline_file
        self.root, self.cluster = context.project.root, baseline.squeeze(context.profile.name)
        self.is_writing, self.has_every_variant = options.write_baseline, not options.variants
        is_read = self.path.exists() if self.is_writing or not options.baseline else True
        self.recorded = baseline.read(self.path).known if is_read and not options.no_baseline else ()
        self._found: dict[tuple[str, str], Sequence[KnownFailure]] = {}  # by page and variant, once it has a verdict

    def judge(
        self, plan: Plan, result: PageResult, printed: Mapping[int, Sequence[str]], run: Path, *, is_last_try: bool
    ) -> PageResult:
        """The result, as `known` if it is.

        `printed` has what each step's failing command printed, by its number. The folder `run` has the hosts' logs.
        """
        if not (self.recorded or self.is_writing) or result.status not in ("failed", "passed", "rehearsed", "skipped"):
            return result
        page, variant = key = baseline.from_root(plan.page.path, self.root), baseline.squeeze(plan.variant or "")
        recorded = [one for one in self.recorded if (one.path, one.variant, one.cluster) == (*key, self.cluster)]
        name = shown(self.path)
        if result.status != "failed":
            self._found[key] = ()
            if not recorded or result.resumed_from:
                return result
            advice = "Its entry is dropped." if self.is_writing else "Drop its entry with --write-baseline."
            return _noting(result, f"It no longer fails, though {name} has it as known. {advice}")
        if not (recorded or self.is_writing) or not result.failures:
            return result

        from doctorial.runner.signature import Signer

        signer = Signer(plan, self.root)

        def error_of(step: StepResult, failure: Failure) -> str:
            log = _host_log(result, step.id, failure.output_of, run)
            return signer.output(log or printed.get(step.number, failure.output), is_log=bool(log))

        found = [
            KnownFailure(
                *(page, variant, self.cluster),
                text=signer.command(failure),
                place=signer.place(failure),
                message=signer.steady(failure.message),
                output=error_of(step, failure),
            )
            for step in result.steps
            if (failure := step.failure)
        ]
        new = [one for one in found if one not in recorded]
        if not new or (self.is_writing and is_last_try):
            self._found[key] = found
            return _noting(replace(result, status="known"), f"It fails as {name} records.")
        if not recorded:
            return result
        is_same_command = any((one.text, one.place) == (new[0].text, new[0].place) for one in recorded)
        other = "another error of this command" if is_same_command else "another failure of this page"
        return _noting(result, f"This failure is new: {name} records {other}.")

    def write(self, entries: Sequence[Entry]) -> str:
        """Store this run's failures. Those of `check`, and of what was not run here, stay. Returns what to tell."""
        from doctorial.checks.fixes import replace_file

        before = baseline.read(self.path) if self.path.exists() else Baseline()
        variants: dict[str, set[str]] = {}
        for entry in entries:
            if entry.plan and self.has_every_variant:
                page = baseline.from_root(entry.path, self.root)
                variants.setdefault(page, set()).add(baseline.squeeze(entry.variant or ""))

        def stays(one: KnownFailure) -> bool:
            is_gone = one.path in variants and one.variant not in variants[one.path]
            is_outdated = one.cluster == self.cluster and (is_gone or (one.path, one.variant) in self._found)
            return not is_outdated and os.path.lexists(self.root / one.path)

        known = {*filter(stays, before.known), *(one for found in self._found.values() for one in found)}
        replace_file(self.path, before._replace(known=list(known)).to_bytes())
        return f"{shown(self.path)} records {plural(len(known), 'known failure')}."


def _host_log(result: PageResult, step: str, host: str, run: Path) -> list[str]:
    """More of it than a failure quotes, since a host may print pages after its error as it shuts down."""
    logs = (log for one in result.workloads if (one.step, one.verdict) == (step, "failed") for log in one.logs)
    for log in (log for log in logs if log.endswith(f"/{file_name(host)}.log")):
        with contextlib.suppress(OSError), (run / log).open("rb") as file:
            file.seek(max(0, (run / log).stat().st_size - LOG_BYTES))
            return last_lines(file.read().decode(errors="replace"), LOG_LINES)
    return []


def _noting(result: PageResult, note: str) -> PageResult:
    return replace(result, notes=(*result.notes, note))
