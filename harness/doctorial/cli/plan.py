"""`doctorial plan`."""

import argparse
import sys
from collections.abc import Iterator

from doctorial.cli.common import add_value_arguments, options_from
from doctorial.errors import Refusal
from doctorial.plan import Plan, Step
from doctorial.plan.placeholders import carrier
from doctorial.plan.python_blanks import mark_of
from doctorial.plan.unused_keys import unused_keys
from doctorial.reports.text import complain, printable
from doctorial.runner.options import resolve, select_plans
from doctorial.runner.page import describe_replacements
from doctorial.secrets import MASK
from doctorial.shell.script import to_script
from doctorial.text import clock, plural, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pages", nargs="+", metavar="PAGE", help="a page's name, its path, or a folder")
    add_value_arguments(parser)
    parser.add_argument("--script", action="store_true", help="print a bash script that runs the page alone")


def main(arguments: argparse.Namespace) -> int:
    plans = select_plans(context := resolve(options_from(arguments)))
    for unused in unused_keys(context.sources.given, [page for plan in plans for page in plan.pages]):
        complain(f"warning: {unused.refusal}")
    if not arguments.script:
        for plan in plans:
            print(printable(context.secrets_for([plan]).mask("\n".join(_describe(plan)))), end="\n\n")
        if target := context.profile.target:
            from doctorial.clusters.real.preview import preview

            print(printable(context.secrets_for(plans).mask(preview(context.profile.name, target, plans))))
        return 0
    if len({plan.page.path for plan in plans}) > 1:
        raise Refusal("a script is made of one page", fix="Name one.")
    if len(plans) > 1:
        complain(f"This is the variant {plans[0].variant}. Choose another with --variant LABEL.")
    sys.stdout.flush()
    sys.stdout.buffer.write(to_script(plans[0], context.secrets_for(plans[:1])).encode(errors="surrogateescape"))
    return 0


def _describe(plan: Plan) -> Iterator[str]:
    yield shown(plan.page.path) + (f" [{plan.variant}]" if plan.variant else "")
    if plan.installed:
        yield f"Installed: {', '.join(line.text for line in plan.installed)}"
    if plan.start == "empty" or plan.folder:
        yield f"Starts in: {plan.folder or 'an empty folder'}"
    if plan.values:
        yield "Values:"
    for value in plan.values.values():
        text = "" if value.text is None else f"={MASK if value.secret else value.text}"
        yield f"  {value.name}{text}  ({value.source})  {value.help}".rstrip()
    yield from (f"  {replacement}" for replacement in describe_replacements(plan))
    for title, steps in (("Steps:", plan.steps), ("Cleanup:", plan.cleanup)):
        yield from [title] if steps else []
        for step in steps:
            yield f"  {step.id}  {step.block.opening.place}  ({', '.join(_remarks(step))})"
            yield from (f"      {line}".rstrip() for line in _commands(plan, step))


def _remarks(step: Step) -> Iterator[str]:
    tags = step.tags
    expected = [*step.expected, *(line for part in step.parts for line in part.expected)]
    remarks = {
        f"skipped: {step.skipped}": step.skipped,
        f"timeout {clock(step.timeout)}": not step.skipped,
        "hidden": step.block.hidden,
        "Python": step.block.is_python,
        "background": tags.background,
        f"writes {tags.file}": tags.file,
        f"exit {tags.exit}": tags.exit,
        f"retry every {clock(tags.retry or 0)}": tags.retry,
        "its workload must fail": tags.workload_fails,
        "its workload is stopped": tags.workload_stopped,
        f"literal {' '.join(tags.literal)}": tags.literal,
        plural(len(expected), "expected line"): expected,
        "in any order": any(line.unordered_in for line in expected),
    }
    return (remark for remark, holds in remarks.items() if holds)


def _commands(plan: Plan, step: Step) -> list[str]:
    """With each value where its placeholder was, as a reader would have typed it."""
    if step.tags.file:
        return [line.text for line in step.block.lines]
    text = "\n".join(statement.source.removesuffix("\n") for statement in step.statements)
    for name in plan.carried:
        value = plan.values[name]
        filling = value.spelling if value.text is None else MASK if value.secret else value.text
        text = text.replace(f"${{{carrier(name)}}}", filling).replace(mark_of(name), filling)
    return text.splitlines()
