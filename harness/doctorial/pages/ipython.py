"""Parts a cell into its Python and the shell commands that IPython makes of `!`, `%` and `%%` lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from doctorial.pages.model import HOLE, Block, Line, RunsIn, dedent_lines

CELL_MAGIC = re.compile(r"%%(?:script +(?:\S*/)?)?(\w+) *(.*)")
AROUND_A_CELL = frozenset({"capture", "time", "timeit", "prun", "debug"})
SHELLS = frozenset({"bash", "sh", "zsh", "shell", "sx", "system"})  # %%shell is Colab's
PYTHONS = frozenset({"python", "python3"})
CLOSED_STRING = "|".join(rf"{quote}(?!{quote * 2})(?:\\.|[^{quote}\\])*{quote}" for quote in "\"'")
# What is assigned to may hold a string, as `found["a"]` does, but its `=` is outside any.
ESCAPE = re.compile(rf"(\s*)(?:((?:[\w.,*()\[\] ]|{CLOSED_STRING})+=)\s*(?=!|%[A-Za-z_]))?(?:!!?|(%)(\w*))")
HELP = re.compile(r"(\s*)(?:\?.*|[^#]*[\w*\]]\?\??|[,;/]\w.*)$")  # and the rare ways to call a function
AS_COMMANDS = "pip uv conda mamba micromamba ls cat cp mv rm mkdir rmdir"
# A cell of one line may leave out the percent sign.
AUTOMAGIC = re.compile(
    rf"(?:{AS_COMMANDS.replace(' ', '|')}|cd|pwd|env|set_env|run|pushd|load_ext|matplotlib|tensorboard|time|timeit)"
    r" +(?=[\w~/\"'${.-])(?![-/]=)"
)
TOKEN = re.compile(r"#.*|\"\"\"|'''|[\"'()\[\]{}]|\\$")
STRING_END = {quote: re.compile(rf"(?:\\.|[^\\])*?{quote}") for quote in ('"""', "'''", '"', "'")}
FIELD = re.compile(r"\{\{|\}\}|\$\$(?=\w)|\$?\{\s*([^{}]*)\}|\$([A-Za-z_]\w*)[\w.]*")
SETS_VARIABLE = re.compile(r"""\b(?:environ\[|environ\.setdefault\(|putenv\()\s*["'](\w+)["'](?:\]\s*=(?!=)|\s*,)""")
SETS_ANY_VARIABLE = re.compile(r"\benviron(?:\.update\(|\s*\|=|\[[^\"'\]]+\]\s*=(?!=))|load_dotenv\(")
CHANGES_FOLDER = re.compile(r"""\bchdir\((?:\s*["']([\w./~-]+)["']\s*\))?""")
WRITES = re.compile(r"""open\(.*["'][wax]b?["']|write|save|dump|download|retrieve|copy|\.to_\w+\(""")
FILE_NAME = re.compile(r"""["']([\w./][\w./-]*\.\w+)["']""")
DEFINES_ANY_NAME = re.compile(r"import \*|%(?:run|store|pylab)\b|\bglobals\(\)")
NAME = re.compile(r"[A-Za-z_]\w*")


class Kernel:
    """Reads the code cells of one notebook."""

    def __init__(self, cells: Iterable[Sequence[Line]]) -> None:
        self._cells = list(cells)

    @cached_property
    def _python(self) -> str:
        """All that may give a Python name its value."""
        cells = [_after_magics(lines)[1] for lines in self._cells if _is_python(lines)]
        parts = (part for lines in cells for part in _statements(lines))
        return "\n".join(line.text for part, escape in parts for line in _as_python(part, escape))

    @cached_property
    def _names(self) -> set[str] | None:
        """The words that may be Python names. None if any may be."""
        if any(DEFINES_ANY_NAME.search(line.text) for lines in self._cells for line in lines):
            return None
        return set(NAME.findall(re.sub(r"(?m)^\s*#.*", "", self._python)))

    def blocks(self, cell: Block) -> Iterator[Block]:
        """The cell's Python, then its commands in order."""
        magic, lines = _after_magics(cell.lines)
        cell = replace(cell, runs_in="kernel")
        if not magic:
            parts = list(_statements(lines))
            python = tuple(line for part, escape in parts for line in _as_python(part, escape))
            yield replace(cell, language="python", lines=python)
            comments: list[Line] = []
            for part, escape in parts:
                for runs_in, command in self._escaped(part, escape) if escape else _effects(part[0]):
                    yield replace(cell, language="bash", lines=(*comments, *command), runs_in=runs_in)
                comments = [*comments, *part] if part[0].text.lstrip().startswith("#") else []
            return
        name, arguments = CELL_MAGIC.findall(magic.text)[0]
        body = tuple(lines)
        if name in SHELLS:
            yield replace(cell, language="bash", lines=body, runs_in="child")
        elif name in ("writefile", "file") and (target := re.sub(r"^(?:-a|--append) +", "", arguments).strip("\"' ")):
            operator = ">>" if arguments.startswith("-") else ">"
            start = magic._replace(text=f"cat {operator} {_quoted(self._filled(target))} <<'END_OF_CELL'")
            end = (magic, *body)[-1]._replace(text="END_OF_CELL")
            if target.endswith(".py") and operator == ">":
                yield replace(cell, language="python", lines=body)
            yield replace(cell, language="bash", lines=(start, *body, end), runs_in="child")
        else:
            yield replace(cell, language="python" if name in PYTHONS else f"%%{name}", lines=body)

    def _escaped(self, lines: Sequence[Line], escape: re.Match[str]) -> Iterator[tuple[RunsIn, list[Line]]]:
        """What a `!` or `%` line does, as a shell would spell it."""
        first, *rest = lines
        texts = _continued([first.text[escape.end() :].lstrip(), *(line.text for line in rest)])
        text, magic = self._filled("\n".join(texts)), escape[4]
        runs_in: RunsIn = "child"
        if magic in ("cd", "pushd", "popd"):
            folder = re.sub(r"^-q +", "", text).strip("\"' ")
            runs_in, text = "kernel", f"{magic} {_quoted(folder) if folder else ''}{_if_it_runs(first)}"
        elif magic in ("env", "set_env"):
            name, gap, value = text.partition("=" if "=" in text else " ")
            if not gap or not NAME.fullmatch(name.strip()):
                return
            runs_in, text = "kernel", f"export {name.strip()}={HOLE if _if_it_runs(first) else _quoted(value.strip())}"
        elif magic == "run":
            text = "python " + re.sub(r"^(?:-[inetdpG] +)*", "", text)
            if not re.match(r"python (?:-m |\S+\.py\b)", text):  # a notebook, or a name without its ending
                return
        elif magic in AS_COMMANDS.split():
            text = f"{magic} {text}"
        elif escape[3] and magic not in ("sx", "system"):
            return
        yield runs_in, [line._replace(text=text) for line, text in zip(lines, text.split("\n"), strict=False)]

    def _filled(self, text: str) -> str:
        """With a hole for each `{expression}` and `$name` that Python may fill in."""

        def fill(field: re.Match[str]) -> str:
            if field[0] in ("{{", "}}", "$$"):
                return field[0][0]
            if field[0] == "{sys.executable}":
                return "python"
            if field[2] and text.count("'", field.end()) % 2:
                return field[0]
            name = NAME.match((field[1] or field[2] or "").lstrip("(").lstrip())
            is_filled = name and (self._names is None or name[0] in self._names or "(" in field[0])
            is_call_on_text = re.match(r"""\{\s*(["']).*?\1\s*[.%]""", field[0])  # as in {" ".join(names)}
            return HOLE + "\\\n" * field[0].count("\n") if is_filled or is_call_on_text else field[0]

        filled = FIELD.sub(fill, text)
        # IPython leaves the whole line as it is when a field has no value. JSON's braces are such fields.
        is_left = HOLE not in filled and re.search(r"(?<!\{)\{(?!\{|sys\.executable)", text)
        return text if is_left else filled


def _after_magics(lines: Sequence[Line]) -> tuple[Line | None, Sequence[Line]]:
    """The `%%` line that says what a cell is, and the rest. Magics that only wrap a cell are passed over."""
    while True:
        start = next((index for index, line in enumerate(lines) if line.text.strip()), len(lines))
        lines = lines[start:]
        if lines and lines[0].text[0].isspace():
            lines = dedent_lines(lines)
        # Colab lets comments, such as `# @title`, come first.
        start = next((index for index, line in enumerate(lines) if line.text.strip()[:1] not in ("", "#")), len(lines))
        magic = CELL_MAGIC.match(lines[start].text) if start < len(lines) else None
        if not magic:
            return None, lines
        if magic[1] not in AROUND_A_CELL:
            return lines[start], lines[start + 1 :]
        lines = lines[start + 1 :]


def _is_python(lines: Sequence[Line]) -> bool:
    return _after_magics(lines)[0] is None


def _statements(lines: Sequence[Line]) -> Iterator[tuple[Sequence[Line], re.Match[str] | None]]:
    """Each line of Python, and each `!` or `%` command with its continued lines."""
    written = [line for line in lines if line.text.strip()]
    if len(written) == 1 and AUTOMAGIC.match(written[0].text):
        lines = [written[0]._replace(text=f"%{written[0].text}")]
    index, depth, quote, is_continued = 0, 0, "", False
    while index < len(lines):
        start, text = index, lines[index].text
        index += 1
        if depth <= 0 and not quote and not is_continued:
            if escape := ESCAPE.match(text) if "!" in text or "%" in text else None:
                # Flags under a command are its own, cut off by a broken continuation.
                while index < len(lines) and (
                    lines[index - 1].text.rstrip().endswith("\\") or re.match(r"\s+--[a-z]", lines[index].text)
                ):
                    index += 1
                yield lines[start:index], escape
                continue
            if (asked := HELP.match(text)) and not re.search("[\"']", text):
                yield [lines[start]._replace(text=f"{asked[1]}pass")], None
                continue
        depth, quote, is_continued = _scan(text, max(depth, 0), quote)
        yield lines[start:index], None


def _scan(text: str, depth: int, quote: str) -> tuple[int, str, bool]:
    """The open brackets and the open string after a line of Python, and whether a backslash ends it."""
    at = 0
    while True:
        if quote:
            if not (end := STRING_END[quote].match(text, at)):
                return depth, quote if len(quote) == 3 or text.endswith("\\") else "", False
            at, quote = end.end(), ""
        if not (token := TOKEN.search(text, at)) or token[0][0] in "#\\":
            return depth, "", bool(token and token[0] == "\\")
        at = token.end()
        if token[0] in STRING_END:
            quote = token[0]
        else:
            depth += 1 if token[0] in "([{" else -1


def _as_python(lines: Sequence[Line], escape: re.Match[str] | None) -> Sequence[Line]:
    if not escape:
        return lines
    timed = lines[0].text[escape.end() :].strip() if escape[4] == "time" and len(lines) == 1 else ""
    assigned = re.match(r"[\w, ]+=(?!=)", timed)  # `%time x = f()` sets x
    target = escape[2] or (assigned[0] if assigned else "")
    text = escape[1] + (f"{target} get_ipython()" if target else "pass")
    return [lines[0]._replace(text=text), *(line._replace(text="") for line in lines[1:])]


def _continued(texts: list[str]) -> list[str]:
    """IPython joins continued lines with a space before any shell sees them, also in quotes and comments."""
    kept: list[str] = []
    for text in texts:
        if not text.strip() or (kept and text.lstrip().startswith("#")):
            break
        kept.append(text)
        if text.endswith("\\"):
            *before, quoted = "".join(kept).split("'")
            is_in_json = len(before) % 2 and quoted.lstrip().startswith(("{", "["))
            kept[-1] = text[:-1] if is_in_json else f"{text[:-1].rstrip(' ')} \\"
    return [*kept[:-1], kept[-1].removesuffix("\\")] if kept else [""]


def _effects(line: Line) -> Iterator[tuple[RunsIn, list[Line]]]:
    """What a line of Python does to the variables, the folder and the files of later commands."""
    if line.text.lstrip().startswith("#"):
        return
    commands = [f"export {name}={HOLE}" for name in SETS_VARIABLE.findall(line.text)]
    commands += [f"export {HOLE}"] if SETS_ANY_VARIABLE.search(line.text) else []
    commands += [f"cd {folder or HOLE}{_if_it_runs(line)}" for folder in CHANGES_FOLDER.findall(line.text)]
    commands += [f"touch {name}" for name in FILE_NAME.findall(line.text)] if WRITES.search(line.text) else []
    for command in commands:
        yield "kernel", [line._replace(text=command)]


def _if_it_runs(line: Line) -> str:
    """An indented line may never run, as under `if IN_COLAB:`. This is how a shell says that a command may fail."""
    return " || true" if line.text[:1].isspace() else ""


def _quoted(text: str) -> str:
    """No shell reads a magic's argument, so it is one word, as it stands."""
    return text if re.fullmatch(rf"[\w~./:@{HOLE}-]*", text) else "'{}'".format(text.replace("'", "'\\''"))
