"""`run --check-first`, and every run on a real cluster: what `check` finds in the blocks that a run would execute."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from doctorial.checks import Finding, baseline, check_pages, merged, report
from doctorial.plan import Plan
from doctorial.reports import problems
from doctorial.runner.options import RunContext
from doctorial.secrets import Secrets
from doctorial.text import plural


class Precheck:
    """Checks the pages of all the plans at once."""

    def __init__(self, context: RunContext, plans: Sequence[Plan]) -> None:
        project, secrets = context.project, context.secrets_for(plans)
        pages = list(dict.fromkeys(page.path for plan in plans for page in plan.pages))
        given = {name for plan in plans for name in plan.exported}
        findings = check_pages(pages, project.root, project.reading, given)
        if not context.options.no_baseline and context.baseline_file.exists():
            findings = baseline.sift(findings, baseline.read_baseline(context.baseline_file), pages, project.root).new
        self.errors = [_masked(finding, secrets) for finding in findings if finding.severity == "error"]

    def require_clean(self, plan: Plan) -> None:
        steps = [step for step in (*plan.steps, *plan.cleanup) if not step.skipped]
        executed = {(line.path, line.number) for step in steps for line in (step.block.opening, *step.block.lines)}
        if errors := merged(error for error in self.errors if (Path(error.path).resolve(), error.line) in executed):
            message = f"the check before the run found {plural(len(errors), 'error')}, so the page was not run"
            raise problems.Itemised(message, problems.of_findings(errors), "\n".join(map(report.as_text, errors)))


def _masked(finding: Finding, secrets: Secrets) -> Finding:
    message, fix, source = map(secrets.mask, (finding.message, finding.fix, finding.source))
    return replace(finding, message=message, fix=fix, source=source, edits=())
