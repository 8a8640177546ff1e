"""Doctorial's default timeout stopped it, and a reader has none. A timeout that the page sets is its own claim."""

from doctorial.runner.causes.advice import advice
from doctorial.runner.causes.config_lines import for_page
from doctorial.runner.causes.evidence import Evidence

LONGER = "1h"


def gap(evidence: Evidence) -> str | None:
    fault, step = evidence.fault, evidence.step
    if fault.cause == "timeout" and fault.message.startswith("timed out after") and step:
        is_ours = not (step.tags.timeout or step.page.front_matter.timeout or evidence.plan.page.front_matter.timeout)
    else:
        is_overdue = fault.cause == "cluster" and " had not ended after " in fault.message
        is_ours = is_overdue and not evidence.plan.page.front_matter.timeout
    if not is_ours:
        return None
    why = f"That limit is Doctorial's default, and a reader may wait longer. {advice(evidence)}"
    return f"{why}\n{for_page(evidence, 'To wait longer', timeout=LONGER)}"
