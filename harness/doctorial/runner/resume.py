"""`--keep` and `--from`: what is saved of a run, and how a later one goes on from it."""

import re
import shlex
from collections.abc import Sequence

from doctorial.errors import Refusal, suggest
from doctorial.plan import Plan, Step
from doctorial.plan.python_flow import first_needed, python_steps
from doctorial.runner.execution import Execution
from doctorial.runner.kept_steps import KeptStep, digest, match_steps, return_to
from doctorial.runner.options import RunContext
from doctorial.runner.scratch import Kept, kept_folder
from doctorial.runner.workloads import Submission
from doctorial.secrets import DISTINCTIVE_LENGTH
from doctorial.text import plural


def resumable(context: RunContext, plans: Sequence[Plan], step: str) -> list[Plan]:
    """The variants that were kept and have the step."""
    with_step = [plan for plan in plans if find_step(plan, step) is not None]
    if not with_step:
        known = {found.id for plan in plans for found in (*plan.steps, *plan.cleanup)}
        raise Refusal(f'no step is named "{step}"', fix=suggest(step, known))
    if kept := [plan for plan in with_step if kept_folder(context.project, plan)]:
        return kept
    raise Refusal("no run of this page was kept, so there is nothing to go on from", fix="Run it with --keep first.")


def find_step(plan: Plan, name: str) -> int | None:
    """Its place among the steps and then the cleanup. `PAGE#ID` names a step of a required page."""
    page, _, step_id = name.rpartition("#")
    steps = (*plan.steps, *plan.cleanup)
    places = [at for at, step in enumerate(steps) if step.id == step_id and page in ("", step.page.path.stem)]
    return next((at for at in places if steps[at].page is plan.page), next(iter(places), None))


def name_of(plan: Plan, step: Step) -> str:
    return step.id if step.page is plan.page else f"{step.page.path.stem}#{step.id}"


def save(execution: Execution, cluster: str) -> Kept:
    """What `--keep` stores. Given secrets are left out: `--from` takes them from its own values."""
    plan, bash, setter = execution.plan, execution.bash, execution.exit_trap.setter
    shell = bash.saved_state()
    if bash.exit_trap and bash.is_alive:
        shell += f'trap -- "{_escaped(bash.exit_trap)}" EXIT\n'
    for name, spelling in _secret_spellings(plan).items():
        shell = shell.replace(spelling, f"\0{name}\0")
    places = {
        workload: (str(found.step.page.path), found.step.id, found.step.statements.index(found.statement))
        for workload, found in execution.workloads.submissions.items()
        if found
    }
    # Jobs end with this run, so a trap that stops them would fail through no fault of the page.
    trap_step = (str(setter.step.page.path), setter.step.id) if setter and not bash.last_job_at else None
    steps = []
    for step, result in zip(execution.board.steps, execution.board.results, strict=True):
        has_passed = result.status in ("passed", "skipped") and not any(step is one for one in execution.passed_over)
        folder = execution.folders.get(id(step), "")
        is_in_login = id(step) in execution.in_login or (not folder and bool(execution.shells.top))
        steps.append(KeptStep(str(step.page.path), step.id, digest(step), folder, has_passed, is_in_login))
    return Kept(cluster, shell, places, trap_step, execution.has_failed, steps)


def restored_shell(plan: Plan, kept: Kept) -> str:
    spellings = _secret_spellings(plan)
    if lost := set(kept.shell.split("\0")[1::2]) - spellings.keys():
        raise Refusal(f"the kept run had a value for {min(lost)}", fix="Secrets are not kept, so give it again.")
    return re.sub(r"\0([^\0]+)\0", lambda name: spellings[name[1]], kept.shell)


class Resumption:
    """What a kept run means for the page as it reads now, when the first `done` of its steps are not repeated."""

    def __init__(self, plan: Plan, kept: Kept, done: int) -> None:
        steps = (*plan.steps, *plan.cleanup)
        self._plan, self._kept, self._done, self._rest = plan, kept, steps[:done], steps[done:]
        self._records = {id(step): record for record, step in match_steps(kept.steps, steps)}
        self._by_old_name = {record[:2]: step for step in self._done if (record := self._records.get(id(step)))}
        self.only_cleans_up = done >= len(plan.steps)

    def shell(self) -> str:
        """In the folder where the first step to repeat started, so that its `cd src` works again."""
        folder = next((self._records[id(step)].folder for step in self._rest if id(step) in self._records), "")
        return restored_shell(self._plan, self._kept) + return_to(folder)

    def folders(self) -> dict[int, str]:
        return {id(step): self._records[id(step)].folder for step in self._by_old_name.values()}

    def in_login(self) -> set[int]:
        """The ids of the steps that were in a shell on another machine, up to the first that is repeated."""
        first = [step for step in self._rest if not step.skipped][:1]
        records = ((step, self._records.get(id(step))) for step in (*self._done, *first))
        return {id(step) for step, record in records if record and record.is_in_login and step.tags.role == "test"}

    def submissions(self, workloads: Sequence[str]) -> dict[str, Submission | None]:
        """Workloads of the steps that do not run again are still judged. The others have None."""
        found: dict[str, Submission | None] = dict.fromkeys(workloads)
        for workload, (page, step_id, place) in self._kept.submissions.items():
            if (step := self._by_old_name.get((page, step_id))) and step.statements and not self._starts_again(step):
                found[workload] = Submission(step, step.statements[min(place, len(step.statements) - 1)])
        return found

    def trap_step(self) -> Step | None:
        """A step that runs again is left to set the trap anew."""
        page, step_id = self._kept.trap_step or ("", "")
        return self._by_old_name.get((page, step_id))

    def passed_over(self) -> list[Step]:
        """The steps before --from that have not passed as they read now."""

        def has_passed(step: Step) -> bool:
            record = self._records.get(id(step))
            return bool(record and record.has_passed and record.digest == digest(step))

        earlier = (step for step in self._done if step.tags.role == "test" and not step.skipped)
        return [step for step in earlier if not has_passed(step) and not self._starts_again(step)]

    def _starts_again(self, step: Step) -> bool:
        return step.tags.background and not self.only_cleans_up


def passed_over_note(plan: Plan, steps: Sequence[Step]) -> str:
    more = f", like {plural(len(steps) - 1, 'more step')} before --from" if steps[1:] else ""
    name = name_of(plan, steps[0])
    return f"Step {name} is new or edited, or did not pass in the kept run{more}. This run does not test it."


def how_to_go_on(plan: Plan, page: str, failed: Step | None) -> str:
    cleanup = f", or from {name_of(plan, plan.cleanup[0])} to clean up" if plan.cleanup else ""
    pythons = python_steps(plan)
    if (at := next((at for at, step in enumerate(pythons) if step is failed), None)) is not None:
        failed = pythons[first_needed(pythons, at)]  # its Python ends with this run
    step = name_of(plan, failed) if failed else "STEP"
    return (
        f"Kept, and cleanup has not run. Run it again with --from {step} to go on{cleanup}. "
        f"Look around with: doctorial shell {shlex.quote(page)}"
    )


def _secret_spellings(plan: Plan) -> dict[str, str]:
    secrets = {name: value.text or "" for name, value in plan.values.items() if value.secrets}
    return {name: _escaped(text) for name, text in secrets.items() if len(text) >= DISTINCTIVE_LENGTH}


def _escaped(text: str) -> str:
    """As `declare -p` writes it between double quotes."""
    return re.sub(r'([\\"$`])', r"\\\1", text)
