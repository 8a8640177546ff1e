"""Which variables a project's shell script, and all that it starts, may read."""

import re

from doctorial.checks.reading.repository import CODE, Repository

SHELL_ENDINGS = (".sh", ".bash", ".slurm", ".sbatch", ".env")
NAMED_SCRIPT = re.compile(r"[\w.-]+\.(?:sh|bash|slurm|sbatch|env)\b")
# It reads variables, or runs scripts, whose names only a run would give.
IS_OPEN = re.compile(
    r"""(?m)\$\{!|\b(?:printenv|envsubst|compgen)\b|\benv *[|>]"""
    r"""|(?:^|[;&]|\bthen)\s*(?:source|\.|bash|sh) +(?!.*(?:\.sh|activate)\b)"""
)


def is_shell_script(repository: Repository, path: str) -> bool:
    is_named = path.endswith(SHELL_ENDINGS)
    return path in repository.files and (is_named or bool(re.match(rb"#!.*\b(?:ba|z)?sh\b", repository.data(path))))


def scripts_reached(repository: Repository, path: str) -> list[str]:
    """The script and those that it names, in turn. If one cannot be followed, any script may be among them."""
    found = [path]
    for current in found:
        text = repository.text(current)
        if IS_OPEN.search(text):
            return [path, *repository.under("", SHELL_ENDINGS)]
        for name in set(NAMED_SCRIPT.findall(text)):
            found += [other for other in repository.by_name.get(name, ()) if other not in found]
    return found


def is_overwritten(name: str, script: str) -> bool:
    """Whether the script's first use of the variable is to set it, whatever it was."""
    lines = (line for line in script.split("\n") if not line.lstrip().startswith("#"))
    above: list[str] = []
    for line in lines:
        if re.search(rf"\b{name}\b", line):
            is_plain = re.fullmatch(rf"(?:export +)?{name}=(?!.*\b{name}\b)\S*(?<![\\(])(?: +#.*)?", line.rstrip())
            return bool(is_plain) and not re.search(r"(?m)^(?:if|case|for|while)\b|\\$\Z|<<|\{$", "\n".join(above))
        above.append(line)
    return False


def is_read_by_code(repository: Repository, name: str) -> bool:
    """Whether a program or a config names it, or the start of it, from which it may build the whole name."""
    paths = [
        path
        for path in repository.files
        if (path.endswith(CODE) or "Makefile" in path or "Dockerfile" in path) and not path.endswith(SHELL_ENDINGS)
    ]
    python, others = ([path for path in paths if path.endswith(".py") == kind] for kind in (True, False))
    if any(re.search(rf"\b{name}\b", line) for line in repository.lines_holding(name, others)):
        return True
    if any(re.search(rf"""["'$:{{]{name}\b""", line) for line in repository.lines_holding(name, python)):
        return True
    prefix = name[: name.find("_") + 1]
    built = re.compile(rf"""["']({prefix}\w*)["'{{%]""")
    lines = repository.lines_holding(prefix, python) if prefix else ()
    if any(start.endswith("_") and name.startswith(start) for line in lines for start in built.findall(line)):
        return True
    # Pydantic's settings take a field from the variable of its name, in either case.
    return any(re.search(rf"(?im)^\s+{name}:", text) for text in repository.holding("BaseSettings", python))
