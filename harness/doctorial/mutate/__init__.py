"""Plants authors' mistakes in a page, one at a time, and finds out what would have caught each."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from doctorial.checks import Finding, check_page
from doctorial.checks.reading.repository import Repository
from doctorial.errors import Refusal
from doctorial.installation.extras import require_extras
from doctorial.mutate.edited_project import EditedRepository, gate_selects
from doctorial.mutate.model import CAUGHT, Blame, Mutant, Outcome
from doctorial.mutate.operators import KINDS
from doctorial.mutate.planting import code_mutants_of, mutants_of, shuffled
from doctorial.mutate.reference_run import ReferenceRun, run_reference
from doctorial.mutate.scratch_runner import ScratchRunner
from doctorial.mutate.trial import run_mutant
from doctorial.pages import Block, Page
from doctorial.plan import Plan
from doctorial.runner.interrupts import Interrupts
from doctorial.runner.options import RunContext
from doctorial.runner.selection import require_values
from doctorial.text import shown

__all__ = ["KINDS", "Campaign", "FailingPage", "Mutant", "Outcome", "require_harmless_cluster", "shuffled"]


class FailingPage(Exception):
    """The page fails as it stands, so every mutant would look caught."""

    def __init__(self, reference: ReferenceRun) -> None:
        super().__init__(shown(reference.plan.page.path))
        self.variant, self.failures = reference.plan.variant, reference.failures


def require_harmless_cluster(context: RunContext) -> None:
    if context.profile.kind not in ("emulated", "local"):
        message = f'"{context.profile.name}" is a real cluster, where a planted mistake could cost money or data'
        raise Refusal(message, fix="Leave out --cluster, or name an emulated profile.")


class Campaign:
    """The mutants of one page. `plans` are its variants, and each is run unmutated before its first mutant."""

    def __init__(
        self, context: RunContext, plans: Sequence[Plan], interrupts: Interrupts, *, fresh: bool = False
    ) -> None:
        require_harmless_cluster(context)
        self.context, self.interrupts, self.fresh = context, interrupts, fresh
        self.plans = [self.context.cluster.prepare(plan) for plan in plans]
        self.pages = plans[0].pages
        self.secrets = context.secrets_for(plans)
        self.deadline = math.inf
        self.on_reference: Callable[[Plan], None] = lambda _: None
        self.references: dict[str | None, ReferenceRun] = {}
        self._repository = Repository(context.project.root)
        self._runner = ScratchRunner(context, interrupts, self.why_stopped)

    def close(self) -> None:
        self._runner.close()

    def mutants(self, *, required: bool = False) -> list[Mutant]:
        """Those of the chosen variants. With `required`, also those of the pages that this one requires."""
        pages = self.pages[0 if required else -1 :]
        found = [one for page in pages for one in (*mutants_of(page), *code_mutants_of(page, self._repository))]
        return [mutant for mutant in found if not self.context.options.variants or self._holding(mutant)]

    def why_stopped(self) -> str:
        if self.interrupts.count:
            return "interrupted"
        return "the time was used up" if time.monotonic() > self.deadline else ""

    def check(self, mutant: Mutant) -> Outcome | None:
        """Caught, if `check` finds an error that the unmutated page lacks."""
        first = next(index for index, page in enumerate(self.pages) if page is mutant.page)
        repository = EditedRepository(self._repository, mutant.code) if mutant.code else self._repository
        for error in self._errors(self._mutated(mutant), first, repository):
            if not {(error.rule, error.message), (error.rule, error.path, error.line)} & self._old_errors:
                return Outcome(mutant, "check", Blame(error.path, error.line, error.message), error.rule)
        return None

    def run(self, mutant: Mutant, *, every_variant: bool = False) -> Outcome:
        """In one variant, or in each until one catches it. Raises FailingPage if one fails without the mutant."""
        outcome = Outcome(mutant, "survived", note="no run on this cluster reaches it")
        for plan in self.plans_for(mutant)[: None if every_variant else 1]:
            if (outcome := self._run_in(plan, mutant)).verdict != "survived":
                break
        if outcome.verdict in CAUGHT and not self.is_selected_by_gate(mutant):
            note = "a run catches it, but `run --changed` would not select the page: add the file to its `watch`"
            return replace(outcome, verdict="survived", note=note)
        return outcome

    def is_selected_by_gate(self, mutant: Mutant) -> bool:
        """A mistake in a step always selects its page."""
        values = self.context.sources.chosen_values()
        return not mutant.code or gate_selects(mutant.code, self.context.project.root, self.pages, values)

    def _run_in(self, plan: Plan, mutant: Mutant) -> Outcome:
        if self.why_stopped() or not (reference := self.reference(plan)):
            return Outcome(mutant, "not-run", note=self.why_stopped())
        started = time.monotonic()
        try:
            mutated = self._mutated_plan(mutant, plan)
        except Refusal as refusal:
            place = str(refusal.path or shown(mutant.where.path)), refusal.line or mutant.where.number
            outcome = Outcome(mutant, "run", Blame(*place, refusal.message))
        else:
            outcome = run_mutant(self._runner, reference, mutant, mutated)
        return replace(outcome, variant=plan.variant, seconds=round(time.monotonic() - started, 3))

    def plans_for(self, mutant: Mutant) -> list[Plan]:
        """The variants that run the mutated block, and first those that have already passed."""
        return sorted(self._holding(mutant, running=True), key=lambda plan: plan.variant not in self.references)

    def reference(self, plan: Plan) -> ReferenceRun | None:
        """None if the run was stopped. Raises FailingPage if it failed."""
        if plan.variant not in self.references or self.references[plan.variant].is_old:
            require_values([plan])
            if all(step.skipped for step in plan.steps):
                message = f"every step is skipped on the {self.context.profile.name} cluster"
                raise Refusal(message, path=shown(plan.page.path), fix="Add --check-only.")
            require_extras(self.context.project.root, self.context.profile, [plan])
            self.on_reference(plan)
            reference = run_reference(self._runner, plan, saves=not self.fresh)
            if not reference.passed and self.why_stopped():
                return None
            if not reference.passed:
                raise FailingPage(reference)
            self.references[plan.variant] = reference
        return self.references[plan.variant]

    @cached_property
    def _old_errors(self) -> set[tuple[object, ...]]:
        """By message and by line, since a mutant may move an error or change its words."""
        errors = self._errors(self.pages, 0, self._repository)
        return {key for one in errors for key in ((one.rule, one.message), (one.rule, one.path, one.line))}

    def _errors(self, pages: Sequence[Page], first: int, repository: Repository) -> list[Finding]:
        given = {name for plan in self.plans for name in plan.exported}
        checked = (check_page(pages[at], pages[:at], repository, given) for at in range(first, len(pages)))
        return [finding for findings in checked for finding in findings if finding.severity == "error"]

    def _mutated(self, mutant: Mutant) -> list[Page]:
        return [mutant.mutated_page() if page is mutant.page else page for page in self.pages]

    def _holding(self, mutant: Mutant, *, running: bool = False) -> list[Plan]:
        def holds(plan: Plan, block: Block) -> bool:
            return any(one.block is block and not (running and one.skipped) for one in (*plan.steps, *plan.cleanup))

        needed = [mutant.before[0], mutant.after[0]] if mutant.kind == "swap-steps" else [mutant.before[0]]
        return [plan for plan in self.plans if all(holds(plan, block) for block in needed)]

    def _mutated_plan(self, mutant: Mutant, reference: Plan) -> Plan:
        """The same variant. A tab whose only step was dropped is no variant any more, so its choice is kept by hand."""
        blocks = [block for page in self.pages for block in page.blocks if block.tabs]
        unseen = {id(block) for block in blocks if any(tab.label not in reference.labels for tab in block.tabs)}
        steps = {id(step.block) for step in (*reference.steps, *reference.cleanup)}
        unseen |= {id(one) for one in blocks if one.tags and one.tags.role != "expect" and id(one) not in steps}
        pages = [
            replace(page, blocks=tuple(replace(block, tabs=()) for block in page.blocks if id(block) not in unseen))
            for page in self._mutated(mutant)
        ]
        plan = self.context.plans_for(pages)[0]
        require_values([plan])
        return self.context.cluster.prepare(plan)
