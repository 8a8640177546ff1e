"""Decides what a command whose failure is handled still needs: its program, and the files that it reads.

`while kubectll get pods` and `! grep nan trian.log` get an answer that means nothing. `foo --version || pip install x`
and `until grep -q ready log` ask just whether the program or file is there. docs/failures.md has the rules.
"""

import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from doctorial.commands.programs import COMMON, PYTHON, SHELLS, is_command, words
from doctorial.commands.wrappers import unwrap
from doctorial.shell.guards import chain, is_test, jump, questions
from doctorial.shell.statuses import QUESTIONS
from doctorial.syntax import Node

# "relies": a lone `!`, or a loop that ends when the command fails. "waits": a loop that goes on until it succeeds.
# "asks": an `if`, or a fallback that only prints. "falls back": one that acts. "unknown": a function's body.
Use = Literal["relies", "waits", "asks", "falls back", "unknown"]
BUILTINS = words(": [ break cd command continue declare echo eval exit export false kill let local printf read return")
BUILTINS |= words("exec getopts hash popd pushd readonly set shift shopt test trap true type typeset unset wait")
ABOUT_ITSELF = words("--version -V -v version --help -h help")
# To run one of these is the usual way to ask what kind of machine this is.
MACHINE_PROBES = words("nvidia-smi rocm-smi amd-smi tpu-info nvcc lspci lsb_release sw_vers")
MACHINE_FILE = re.compile(r"""["']?(/(etc|proc|sys)/|(~|\$HOME|\$\{HOME\})"?/\.)""")
SILENCED = re.compile(r"(2|&)>>? */dev/null|>>? */dev/null +2>&1|>& */dev/null|2>&-")
NEGATIVE_TESTS = words("! != -z -ne -lt -le")


class Reader(NamedTuple):
    status: int  # the lowest with which it ends when a file is missing
    skipped: int = 0  # operands before the files, such as a pattern
    flags: frozenset[str] = frozenset()  # those that take a value
    only_reads: bool = False  # it fails for no other reason, so alone it is a test for the file


GREP = Reader(2, 1, words("-A -B -C -m -e -f --include --exclude --exclude-dir"))
READERS = {
    **dict.fromkeys(["grep", "egrep", "fgrep", "zgrep", "rg"], GREP),
    **dict.fromkeys(["diff", "cmp"], Reader(2, 0, words("-I -x -n -U"))),
    **dict.fromkeys(["head", "tail"], Reader(1, 0, words("-n -c"), only_reads=True)),
    **dict.fromkeys(["cat", "zcat", "wc", "sort"], Reader(1, only_reads=True)),
    "jq": Reader(2, 1),
    "awk": Reader(2, 1, words("-F -v")),
    "sed": Reader(2, 1, words("-e")),
}


class Need(NamedTuple):
    program: str  # empty if it may be missing
    status: int
    files: tuple[str, ...]  # as the page spells them
    must_succeed: bool = False

    @property
    def arguments(self) -> str:
        """For `__doctorial_needs`."""
        return " ".join([self.program or "''", "0" if self.must_succeed else str(self.status), *self.files])


class Context(NamedTuple):
    use: Use | None = None  # None where a failure is not handled
    remedy: str = ""  # the commands that run when it fails
    is_polled: bool = False  # in the body of a loop that sleeps
    is_captured: bool = False  # its output is what counts
    is_asserted: bool = False  # under a lone `!`
    is_searched: bool = False  # the source in a lone `! SOURCE | grep`, which finds nothing if the source fails


def needs(tree: Node, text: str, read: Collection[int]) -> dict[int, Need]:
    """By the start of the command. `read` has the lists whose status the next command reads."""
    found = ((node, _need(node, text, context)) for node, context in _commands(tree, text, read, Context()))
    return {node.start: need for node, need in found if need.program or need.files or need.must_succeed}


def _commands(node: Node, text: str, read: Collection[int], context: Context) -> Iterator[tuple[Node, Context]]:
    if node.kind == "command" and context.use:
        yield node, context
    for index, child in enumerate(node.children):
        yield from _commands(child, text, read, _context_of(node, index, text, read, context))


def _context_of(parent: Node, index: int, text: str, read: Collection[int], outer: Context) -> Context:
    child = parent.children[index]
    if parent.kind == "function":
        return Context("unknown")
    if parent.kind == "if" and child.kind == "condition":
        is_negated = bool(child.children[-1].children[-1].operator)
        then = parent.children[index + 1]
        remedy = text[then.start : then.end] if is_negated else text[then.end : parent.end]
        return outer._replace(use="asks", remedy=remedy)
    if parent.kind == "while" and child.kind == "condition":
        last = child.children[-1].children[-1]
        compared = {word.literal for command in last.children if is_test(command) for word in command.children}
        is_negated = bool(last.operator) or not compared.isdisjoint(NEGATIVE_TESTS)
        return Context("waits" if is_negated or parent.operator == "until" else "relies")
    if parent.kind in ("while", "for"):
        return outer._replace(is_polled=outer.is_polled or any(part.program == "sleep" for part in child.walk()))
    if parent.kind == "pipeline" and index == 0 and outer.is_asserted and _feeds_a_search(parent):
        return outer._replace(is_captured=True, is_searched=True)
    outer = outer._replace(is_searched=False)
    if parent.kind == "substitution" or (parent.kind == "pipeline" and index < len(parent.children) - 1):
        return outer._replace(is_captured=True)
    if parent.kind == "list" and child.kind == "pipeline":
        return _context_in_list(parent, index, text, read, outer)
    return outer


def _context_in_list(parent: Node, index: int, text: str, read: Collection[int], outer: Context) -> Context:
    pipeline, rest = parent.children[index], [part for part in parent.children[index + 1 :] if part.value != "&"]
    fallback = next((rest[at + 1] for at, part in enumerate(rest) if part.value == "||"), None)
    if outer.use in ("relies", "waits"):
        return outer._replace(use="falls back") if fallback else outer
    if fallback:
        programs = {part.program for part in fallback.walk() if part.kind == "command"}
        # In `$(git describe || echo unknown)`, what is printed is a default.
        acts = outer.is_captured or not programs <= {"echo", "printf", "exit", "return"}
        return outer._replace(use="falls back" if acts else "asks", remedy=text[fallback.start : parent.end])
    if outer.use in ("asks", "falls back"):
        return outer
    if parent.start in read or pipeline.start in questions(parent):
        return outer._replace(use="asks", remedy=text[pipeline.end : parent.end])
    if outer.is_polled and rest and jump(chain(parent)[-1]) == "leaves":
        return outer._replace(use="waits")
    return outer._replace(use="relies", is_asserted=True) if pipeline.operator and not outer.use else outer


def _feeds_a_search(pipeline: Node) -> bool:
    searches = [READERS.get(command.program or "") is GREP for command in pipeline.children]
    is_question = searches[0] or pipeline.children[0].program in MACHINE_PROBES | QUESTIONS
    is_cut_short = any(command.program == "head" for command in pipeline.children[1:])
    return bool(pipeline.operator) and searches[-1] and not (is_question or is_cut_short)


def _need(node: Node, text: str, context: Context) -> Need:
    all_words = node.of_kind("word")
    texts = [word.literal or text[word.start : word.end] for word in all_words]
    found = unwrap(texts)
    program, start = found.layers[0 if PYTHON.fullmatch("".join(texts[:1])) else -1]
    if not program or program in BUILTINS:
        return Need("", 1, ())
    name, arguments = all_words[start], all_words[start + 1 :]
    is_silenced = bool(SILENCED.search(" ".join(text[part.start : part.end] for part in node.of_kind("redirect"))))
    is_by_name = name.literal == program and re.fullmatch(r"[\w.+-]+", program, re.ASCII)
    needed = program if is_by_name and _needs_program(program, texts[start + 1 :], context, is_silenced) else ""
    if is_silenced or context.use == "unknown" or not found.keeps_folder:
        return Need(needed, 1, ())
    status, files = (127, [name]) if "/" in texts[start] else _files(program, arguments, node, context)
    if "/" in texts[start] and arguments and set(texts[start + 1 :]) <= ABOUT_ITSELF:
        files = []
    spellings = (text[word.start : word.end] for word in files if _is_safe_to_repeat(word, text))
    return Need(needed, status, tuple(file for file in spellings if _needs_file(file, context)), context.is_searched)


def _needs_program(program: str, arguments: list[str], context: Context, is_silenced: bool) -> bool:
    if (arguments and set(arguments) <= ABOUT_ITSELF) or program in MACHINE_PROBES:
        return False
    if context.use in ("relies", "waits") or is_misspelt(program):
        return True
    is_provided = re.search(r"\binstall\b|\b(curl|wget)\s", context.remedy)
    return context.use == "asks" and not is_silenced and not is_provided


def is_misspelt(program: str) -> bool:
    """Whether one slip makes it from a well-known program's name. `gsed` and `pip3.12` are programs of their own."""
    if is_command(program) or is_command(program.removeprefix("g")) or is_command(program.rstrip("0123456789.")):
        return False
    known = (name for name in (*COMMON, "python", "python3") if name[0] == program[0])
    # Short names differ by a letter anyway, so for them only a swap counts.
    return any(_is_one_slip_apart(program, name) for name in known if len(name) > 3 or sorted(name) == sorted(program))


def _is_one_slip_apart(one: str, other: str) -> bool:
    while one[:1] == other[:1] != "":
        one, other = one[1:], other[1:]
    is_swapped = one[:2] == other[1::-1] and one[2:] == other[2:]
    return is_swapped or one[1:] in (other, other[1:]) or one == other[1:]


def _files(program: str, arguments: list[Node], node: Node, context: Context) -> tuple[int, list[Node]]:
    """The status that a missing file gives, and the files without which the command's answer means nothing."""
    flags = {word.literal for word in arguments if (word.literal or "").startswith("-")}
    if PYTHON.fullmatch(program) or program in SHELLS:
        script = [word for word in arguments if word.literal not in ("-u", "-e", "-x")][:1]
        return 2, [word for word in script if not (word.literal or "").startswith("-")]
    if context.use == "falls back":
        return 1, []
    if fed := [part.children[0] for part in node.of_kind("redirect") if part.operator == "<"]:
        return 1, fed
    reader = READERS.get(program)
    if not reader or (reader.only_reads and not context.is_captured):
        return 1, []
    if reader is GREP and any(re.fullmatch(r"-[a-zA-Z]*s[a-zA-Z]*|--no-messages", flag or "") for flag in flags):
        return 1, []
    values = {index + 1 for index, word in enumerate(arguments) if word.literal in reader.flags}
    operands = [word for index, word in enumerate(arguments) if index not in values and word.literal not in flags]
    return reader.status, operands[reader.skipped * flags.isdisjoint(("-e", "-f")) :]


def _needs_file(spelling: str, context: Context) -> bool:
    if context.use == "waits" or (context.is_polled and context.use != "relies"):
        return False
    is_made = spelling.strip("\"'").removeprefix("./") in re.sub(r"\b(echo|printf) [^\n;>|&]*", "", context.remedy)
    return context.use == "relies" or not (is_made or MACHINE_FILE.match(spelling))


def _is_safe_to_repeat(word: Node, text: str) -> bool:
    """The check expands the word a second time, on the same line."""
    has_effect = any(part.kind in ("substitution", "arithmetic") for part in word.walk())
    return not has_effect and "\n" not in text[word.start : word.end]
