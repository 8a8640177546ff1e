"""A line of arguments stands under a line that is not continued."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Change, Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.commands.continuations import line_end

LISTING = re.compile(
    r"--\S+(?: \S+)?(?:\s{2,}|: )[A-Za-z]+ [a-z]|-- [A-Z]"
)  # of flags with their help, or an SQL comment
# An ellipsis, a remark, a row of a table, or a heading of the output.
NO_ARGUMENT = re.compile(r"\.\.\.|…|-+>|\(|\|.*\|$|\| +(?![a-z][\w-]*(?: |$))|\|.* = |-+[A-Za-z ]+--+$|[\w ]+:(?: |$)")
OPTIONAL_ARGUMENTS = re.compile(r"(?i)\s*\[optional[ _-](?:arg|flag|param|option)[a-z]*[ .]*\]\s*$")


def check(context: RuleContext) -> Iterator[Fault]:
    for script, gap in context.breaks("missing"):
        at, rest = script.at(gap.end), script.text[gap.start : gap.end]
        following = script.text[gap.end + 1 : line_end(script.text, gap.end + 1)].strip()
        # An ellipsis stands for whole lines, and Windows continues a line with ^ or a backtick.
        is_sketch = script.text[: gap.start].endswith((" ...", "\n...", "…", " ^", " `"))
        is_listing = LISTING.match(following) or script.text[: gap.start].endswith((" --help", " -h"))
        is_tagged = context.is_tagged(at)
        if not is_tagged and (is_sketch or NO_ARGUMENT.match(following)):
            continue
        # The script has a hole for this blank, so the page's own line is read.
        if not is_tagged and OPTIONAL_ARGUMENTS.match(context.source.line(script.at(gap.end + 1)).text):
            continue
        certain = is_tagged or not is_listing
        # Only a bare line end before a flag is beyond doubt. A `/` or `\\` there was meant as the backslash.
        is_safe = not rest.strip() and following.startswith("--") and script.text[gap.start - 1] not in "/\\"
        is_safe &= not is_listing and context.source.text[at] == "\n"
        changes = (Change(at - len(rest), rest, " \\"),) if is_safe else ()
        first = following.partition(" ")[0]
        message = f"this line is not continued, so `{first}` starts a new command"
        fix = "End the line with a backslash" + (", and move the comment above the command." if "#" in rest else ".")
        yield Fault(at, message, fix, certain, changes)
