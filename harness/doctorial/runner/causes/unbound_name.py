"""A reader's Python has the name, from a block that was not run."""

from doctorial.plan.python_names import names_in
from doctorial.runner.causes.above import first
from doctorial.runner.causes.config_lines import not_run
from doctorial.runner.causes.evidence import Evidence


def gap(evidence: Evidence) -> str | None:
    name = evidence.fault.unbound
    block = name and first(evidence.above.unrun_python, lambda code: name in names_in(code).bound)
    return not_run(block, f"defines {name}") if block else None
