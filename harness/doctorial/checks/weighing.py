"""Weighs a rule's fault against where it stands, since only text that a reader would type can fail for them."""

import re

from doctorial.checks.findings import Fault, PageFault, Severity
from doctorial.checks.reading.bad_examples import is_asked_about, is_bad_example, is_called_a_part, is_error_report
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.page_context import PageContext
from doctorial.checks.reading.page_kinds import is_archived, is_history, is_migration_guide, is_plan
from doctorial.checks.reading.pins import is_for_another_version, pinned_from
from doctorial.checks.reading.statements import is_abridged, kind_of, only_lists_options, statement_at
from doctorial.checks.rules import NAMES
from doctorial.commands.continuations import line_end, line_start
from doctorial.commands.programs import words

# The shell rules, which judge how a command is written. Those after them judge what it means.
SLIPS = frozenset(NAMES[: NAMES.index("variable-never-set")])
CONTINUATIONS = frozenset(name for name in SLIPS if name.endswith("-backslash"))
# A usage line is not valid shell, has no backslashes, and leaves its values and flags to the reader.
NOT_IN_A_SYNOPSIS = frozenset({"missing-backslash", "syntax-error", "missing-dollar", "variable-never-set"})
ANNOTATIONS = frozenset({"comment-after-backslash", "comment-swallows-backslash"})
# What an abridged block leaves out may mend these, and it is often there to be read while a script is run.
NEED_THE_WHOLE_BLOCK = (CONTINUATIONS - {"space-after-backslash"}) | {"syntax-error", "variable-never-set"}
ABOUT_TODAYS_TREE = words(
    """missing-path missing-module missing-console-script missing-import unknown-config-key key-as-flag unknown-extra
    unknown-flag unknown-subcommand invalid-value"""
)
WITH_BRACES = re.compile(r"(?<![^\s=])[^\s=]*?(?<!\$)\{\w+\}[^\s=]*")
UNSET_RULES = ("variable-never-set", "variable-misspelt")
SUBMIT_RULES = ("unknown-subcommand", "unknown-flag", "missing-flag", "missing-backslash", "space-after-backslash")


def weighed(rule: str, fault: Fault, context: RuleContext) -> Fault | None:
    """The fault as it is to be reported, if it is."""
    block = context.source.block(fault.at)
    if _may_be_meant(rule, fault, context):
        return None
    is_typed = block.is_run or context.scripts[0].is_quoted  # a tagged block, or a workload's command
    if not is_typed and not _is_for_typing(rule, fault, context):
        return None
    if not is_typed and rule in NEED_THE_WHOLE_BLOCK and _is_in_a_part(rule, fault, context):
        fault = fault._replace(certain=False)
    if not is_typed and rule in SLIPS and is_asked_about(block, context.page):
        fault = fault._replace(certain=False, changes=())
    if rule in ABOUT_TODAYS_TREE and (pinned := pinned_from(context)) is not None and pinned <= fault.at:
        fault = fault._replace(certain=False)
    if rule in ABOUT_TODAYS_TREE and not is_typed and _may_mean_another_version(context):
        fault = fault._replace(certain=False)
    if is_bad_example(context.source.line(fault.at), block, context.page):
        return fault._replace(changes=(), certain=fault.certain and is_typed)
    return fault._replace(certain=False) if not is_typed and is_plan(context.page, context.repository.root) else fault


def weighed_on_page(rule: str, fault: PageFault, context: PageContext) -> Severity | None:
    """How a fault outside the shell's text is reported, if it is. A link is dead on any page."""
    page, root = context.page, context.repository.root
    shown = next(
        (one for one in page.blocks if not one.is_run and any(fault.line[1:] == line[1:] for line in one.lines)), None
    )
    if shown and (is_history(page, root) or is_error_report(shown, page) or is_bad_example(fault.line, shown, page)):
        return None
    if shown and (is_plan(page, root) or (rule in ABOUT_TODAYS_TREE and _may_mean_another_version(context))):
        return "warning"
    if shown and rule == "python-syntax" and (is_called_a_part(shown, page) or is_asked_about(shown, page)):
        return "warning"
    is_pinned = rule in ABOUT_TODAYS_TREE and any(pinned_from(shell) is not None for shell in context.shells)
    return "error" if fault.certain and not is_pinned else "warning"


def _is_in_a_part(rule: str, fault: Fault, context: RuleContext) -> bool:
    """Whether the block is abridged, or continues lines that are no command."""
    statement, text = statement_at(context, fault.at), context.source.text
    if rule == "comment-swallows-backslash" and text[line_start(text, fault.at) : fault.at].strip():
        return False  # in `a=1 # why \`, the author took care to continue the line, so it is for typing
    return is_abridged(context, statement) or (rule in CONTINUATIONS and only_lists_options(context, statement))


def _may_mean_another_version(context: RuleContext | PageContext) -> bool:
    page, repository = context.page, context.repository
    return is_migration_guide(page, repository.root) or is_archived(page) or is_for_another_version(page, repository)


def cause_of(rule: str, fault: Fault, context: RuleContext) -> str:
    """What a slip shares with the same slip elsewhere in its command, and with what follows from it."""
    if rule not in SLIPS or rule == "missing-dollar":
        return ""
    statement, line = statement_at(context, fault.at), context.line_number(fault.at)
    if rule in ANNOTATIONS and is_abridged(context, statement):
        return f"{rule} {statement.script.at(0)}"
    if rule == "missing-backslash":  # `a \ b` is also a line that is not continued
        before = (script.at(gap.start) for script, gap in context.breaks("text"))
        rule = "text-after-backslash" if line in map(context.line_number, before) else rule
    is_one_slip = rule in CONTINUATIONS or rule in ("curly-quotes", "invisible-character", "comment-cuts-command")
    kind = "" if is_one_slip else fault.message.partition(" ")[2] if rule == "malformed-flag" else fault.message
    return f"{rule} {statement.at} {kind}"


def _may_be_meant(rule: str, fault: Fault, context: RuleContext) -> bool:
    """A step may be meant to fail, but never by an unset variable. With `workload=fails`, the submit must succeed."""
    tags = context.source.block(fault.at).tags
    if not tags or not (tags.exit or tags.workload_fails) or rule in UNSET_RULES:
        return False
    is_in_workload = any(script.is_quoted and fault.at in script.origins for script in context.scripts)
    return bool(tags.exit) or is_in_workload or rule not in SUBMIT_RULES


def _is_in_a_word_with_braces(at: int, text: str) -> bool:
    """`models.{name}` is a blank. It is not made a hole, since it may also have lost its `$`."""
    start, end = line_start(text, at), line_end(text, at)
    return any(word.start() <= at < word.end() for word in WITH_BRACES.finditer(text, start, end))


def _is_for_typing(rule: str, fault: Fault, context: RuleContext) -> bool:
    if is_history(context.page, context.repository.root) or is_error_report(
        context.source.block(fault.at), context.page
    ):
        return False
    if rule in ABOUT_TODAYS_TREE and _is_in_a_word_with_braces(fault.at, context.source.text):
        return False
    if rule not in SLIPS and not rule.startswith("variable-"):
        return True  # the other rules know the program that they judge
    statement = statement_at(context, fault.at)
    if rule in ANNOTATIONS and only_lists_options(context, statement):  # they are listed to explain them
        return False
    if rule == "variable-unused" and is_abridged(context, statement):
        return False
    if rule == "syntax-error" and context.source.line(fault.at).text.lstrip().startswith(("...", "…")):
        return False
    kind = kind_of(context, statement)
    return kind == "command" or (kind == "synopsis" and rule not in NOT_IN_A_SYNOPSIS)
