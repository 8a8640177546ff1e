"""`run --check-first`, and every run on a real cluster: what `check` finds in the blocks that a run would execute."""

from collections.abc import Sequence
from pathlib import Path

from doctorial.checks import Finding, baseline, check_pages, report
from doctorial.plan import Plan
from doctorial.reports.problems import Findings
from doctorial.runner.options import RunContext
from doctorial.secrets import Secrets
from doctorial.text import plural


def check_first(context: RunContext, plans: Sequence[Plan]) -> None:
    project = context.project
    steps = [step for plan in plans for step in (*plan.steps, *plan.cleanup) if not step.skipped]
    executed = {(line.path, line.number) for step in steps for line in (step.block.opening, *step.block.lines)}
    pages = list(dict.fromkeys(page.path for plan in plans for page in plan.pages))
    findings = check_pages(pages, project.root, project.snippets, {name for plan in plans for name in plan.exported})
    if (accepted := project.root / baseline.DEFAULT_NAME).exists():
        findings = baseline.sift(findings, baseline.read_baseline(accepted), pages, project.root).new
    errors = [one for one in findings if one.severity == "error" and (Path(one.path).resolve(), one.line) in executed]
    if errors:
        secrets = context.secrets_for(plans)
        errors = [_masked(error, secrets) for error in errors]
        message = f"the check before the run found {plural(len(errors), 'error')}, so nothing was run"
        raise Findings(message, errors, "\n".join(map(report.as_text, errors)))


def _masked(finding: Finding, secrets: Secrets) -> Finding:
    message, fix, source = map(secrets.mask, (finding.message, finding.fix, finding.source))
    return Finding(finding.path, finding.line, finding.rule, finding.severity, message, fix, source)
