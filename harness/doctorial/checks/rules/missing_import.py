"""Python on the page imports or uses a name that the project's package does not have."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import PageFault
from doctorial.checks.programs.exports import Absence, absence, homes_of, near_name
from doctorial.checks.reading.page_context import PageContext
from doctorial.checks.reading.paths import page_folders
from doctorial.checks.reading.python_blocks import PythonBlock, python_code
from doctorial.checks.reading.python_commands import python_in_commands
from doctorial.checks.reading.python_uses import Use, own_names, uses_in
from doctorial.commands.programs import STAND_IN

MADE_UP = re.compile(
    r"(?i:my|your|new|custom|some|example|dummy|brand_?new)(?:_|[A-Z]|$)|(?i:.*(?:xxx|xyz)|foo|(?:bar|baz)$)|[A-Z_]$"
    r"|(?i:(?:model|module|class|dataset|task|env|algo(?:rithm)?)_?name)$"
)
ADDS_TO_THE_PROJECT = re.compile(r"(?i)(?:^|[_-])(?:add(?:ing)?|new|extend(?:ing)?)[_-]")


def check_page(context: PageContext) -> Iterator[PageFault]:
    yield from _judge(context, python_code(context.page))
    for shell in context.shells:
        for code in python_in_commands(shell):
            yield from _judge(context, [code])


def _judge(context: PageContext, codes: list[PythonBlock]) -> Iterator[PageFault]:
    reported = set()
    for use in uses_in(codes):
        lacking = absence(context.repository, use.dotted, is_module=use.modules)
        if not lacking or (_is_made_up(use, lacking) and not use.code.block.is_run):
            continue
        if lacking[:2] in reported and not use.modules:  # a use of what failed to import
            continue
        reported.add(lacking[:2])
        wanted = use.dotted.rpartition(".")[2] if use.modules else lacking.name
        homes = homes_of(wanted, lacking)
        if not use.code.block.is_run and _has_its_own_copy(context, use):
            continue
        is_readers = own_names(codes).intersection(_rest(use, lacking)) or _is_to_be_written(context, lacking)
        if use.code.block.is_run or homes or not is_readers:
            kind = "module" if lacking.owner.count(".") + 1 < use.modules else "name"
            message = f"{lacking.owner} has no {kind} {lacking.name}"
            yield PageFault(
                use.line, message, f"{wanted} is in {homes[0]}." if homes else _fix(lacking), lacking.is_sure
            )


def _has_its_own_copy(context: PageContext, use: Use) -> bool:
    """An example's folder may hold a package of the same name, which Python finds first there."""
    repository, top = context.repository, use.dotted.partition(".")[0]
    folders = (one for one in page_folders(context.page.path, repository) if one not in repository.import_roots)
    return any(f"{folder}/{top}{end}" in repository.files for folder in folders for end in ("/__init__.py", ".py"))


def _is_to_be_written(context: PageContext, lacking: Absence) -> bool:
    """Whether the page names the module's file or folder, or is a guide to adding one."""
    paths = (f"{lacking.name}.py", f"{lacking.owner.rpartition('.')[2]}/{lacking.name}/")
    return any(path in context.page.text for path in paths) or bool(ADDS_TO_THE_PROJECT.search(context.page.path.stem))


def _rest(use: Use, lacking: Absence) -> list[str]:
    return use.dotted.split(".")[lacking.owner.count(".") + 1 :]


def _is_made_up(use: Use, lacking: Absence) -> bool:
    return any(MADE_UP.match(part) or STAND_IN.search(part) for part in _rest(use, lacking))


def _fix(lacking: Absence) -> str:
    near = near_name(lacking)
    return f"Did you mean {near}?" if near else "Use a name that the package has."
