"""Page and values to Plan: requires, tabs, placeholders and secrets. Runs nothing."""

from collections.abc import Sequence

from doctorial.pages.model import Page
from doctorial.plan.model import Plan, Statement, Step, Value
from doctorial.plan.placeholders import carrier
from doctorial.plan.steps import StepMaker
from doctorial.plan.values import Resolver, ValueSources
from doctorial.plan.variants import Choice, choose_tabs

__all__ = ["Plan", "Statement", "Step", "Value", "ValueSources", "make_plans", "shell_variables"]


def make_plans(pages: Sequence[Page], sources: ValueSources, kind: str, labels: Sequence[str] = ()) -> list[Plan]:
    """A plan for each variant of the last of `pages` that shows all of `labels`, on a cluster of this `kind`."""
    choices = choose_tabs([block for page in pages for block in page.blocks], labels)
    return [_make_plan(tuple(pages), sources, kind, choice) for choice in choices]


def shell_variables(plan: Plan) -> dict[str, str]:
    """What the plan adds to the environment that its shell starts with."""
    texts = {name: value.text for name, value in plan.values.items() if value.text is not None}
    return {name: texts[name] for name in plan.exported} | {carrier(name): texts[name] for name in plan.carried}


def _make_plan(pages: tuple[Page, ...], sources: ValueSources, kind: str, choice: Choice) -> Plan:
    declared = {name: variable for page in pages for name, variable in page.front_matter.variables.items()}
    resolver = Resolver(sources, declared)
    exported = [*declared, *sources.given, *sources.env_file]
    for name in exported:
        resolver.use([name], declared[name].where if name in declared else None)

    maker = StepMaker(resolver, choice, kind, pages[-1].front_matter.timeout)
    by_page = [maker.steps_of(page) for page in pages]
    secrets = {value.text for value in resolver.used.values() if value.secret and value.text}
    return Plan(
        pages=pages,
        labels=tuple(dict.fromkeys(choice.values())),
        steps=tuple(step for steps in by_page for step in steps if step.tags.role == "test"),
        cleanup=tuple(step for steps in reversed(by_page) for step in steps if step.tags.role == "cleanup"),
        values=resolver.used,
        exported=frozenset(exported),
        carried=frozenset(maker.carried),
        replacements=tuple(maker.replacements),
        secrets=frozenset(secrets | maker.literal_secrets),
        declared_secret={name: variable.secret for name, variable in declared.items() if variable.secret is not None},
    )
