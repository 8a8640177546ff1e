"""A reader has the file: in the folder where a reader stands, or from something that was not run."""

import os
import posixpath
import re
from collections.abc import Callable

from doctorial.checks.reading.repository import canonical
from doctorial.errors import nearest
from doctorial.plan.python_names import MAY_WRITE_FILE
from doctorial.runner.causes.above import first
from doctorial.runner.causes.config_lines import for_page, leave_out, not_run, page_name
from doctorial.runner.causes.evidence import Evidence, names
from doctorial.runner.causes.providers import missing_in

QUOTE = "['\"`\u2018\u2019]"
PATH = r"([^\s'\"`:\u2018\u2019\[\]]+)"
FORMS = (
    rf"No such file or directory: {QUOTE}{PATH}",
    rf"{PATH}{QUOTE}?: (?:\[Errno 2\] )?(?i:no such file or directory)",
    rf"{QUOTE}{PATH}{QUOTE}(?: for reading: No such file| does not exist| not found)",
    rf"the file {PATH} is missing",
    rf"(?:Unable to read file \[|File not found: {QUOTE}?){PATH}",
)
MOVES = r"(?:^|[;&])[\s$]*(?:cd|pushd) "
MAKES = r">|\b(?:tee|touch|mkdir|cp|mv|ln|curl|wget|clone|tar|unzip|download|venv|nano|vim?)\b|\s-o\s|(?i:out|save)"
TELLS_TO_MAKE = r"(?i)\b(?:creat|sav|download|cop[yi]|writ|clon|mount|prepar|assum|suppos)"
READERS_OWN = r"(?i)(?:your|my)[-_]"
ENTERS = r"(?i)\b(?:go|change|navigate|move|switch) (?:in)?to (?:the )?`([\w./-]+)`"
RUNS_CODE = r"^[\s$]*(?:\w+=\S* +)*(?:(?:python[\d.]*|bash|sh) +(?!-m (?:pip|venv))|make\b|\./)"
NAMES_ITS_FILES = r"\b(?:install|venv|activate|login|curl|wget|git|apt|conda|sudo|nano|vim?|xpk|gcloud|kubectl|helm)\b"
SLIP = 0.8


def gap(evidence: Evidence) -> str | None:
    if not (path := _missing_path(evidence)) or (evidence.is_here and _is_a_slip(path, evidence)):
        return None
    if evidence.is_here and (folder := _other_start(path, evidence)):
        return f"The project has {folder}/{path}.\n{for_page(evidence, 'To start the page there', folder=folder)}"
    why = _in_absent_submodule(path, evidence) or _left_out(path, evidence)
    return f"{why}\n{leave_out(evidence)}" if why else None


def _missing_path(evidence: Evidence) -> str:
    """From the shell's folder, if it lies there."""
    found = (match[1] for form in FORMS for match in re.finditer(form, evidence.error))
    if not (path := next(found, "")) and (missing := missing_in(evidence.error)) and missing.wanted:
        path = missing.wanted.replace(".", "/") + ".py"
    is_address = path.startswith("//")  # a URL that was typed as a command
    return posixpath.normpath(path.removeprefix(f"{evidence.folder}/")) if path and not is_address else ""


def _is_a_slip(path: str, evidence: Evidence) -> bool:
    """Whether the first part of it that is missing has a near namesake, and no block that was left out names it."""
    at = "/" if path.startswith("/") else evidence.folder
    for part in filter(None, path.split("/")):
        try:
            there = os.listdir(evidence.outside(at))  # noqa: PTH208 (names are wanted)
        except (OSError, ValueError):
            return False
        if part not in (*there, ".."):
            return bool(nearest(part, there, SLIP)) and not first(evidence.above.unrun, lambda text: names(part, text))  # noqa: B023
        at = posixpath.normpath(posixpath.join(at, part))
    return False


def _other_start(path: str, evidence: Evidence) -> str:
    """The page's own folder, or one that it names, if the path is there and the page has not said where it starts."""
    declared = evidence.plan.page.front_matter.folder
    is_declared = evidence.plan.start == "empty" or (declared and declared.path == evidence.plan.page.path)
    if path.startswith("/") or is_declared or evidence.folder != evidence.start:
        return ""
    repository, above = evidence.repository, evidence.above
    having = [
        one.removesuffix(f"/{path}") for one in (*repository.files, *repository.folders) if one.endswith(f"/{path}")
    ]
    beside = posixpath.dirname(page_name(evidence))
    if beside != evidence.plan.folder and repository.has(posixpath.normpath(posixpath.join(beside, path))):
        return beside or "."
    for folder in sorted(having):
        says = rf"(?i)\b(?:cd|in|from|to|into|under)\b\W+(?:the\W+)?(?:\S*/)?{re.escape(folder)}/?(?![\w/.-])"
        if first([*above.unrun, *above.prose], says):
            return folder
    return ""


def _in_absent_submodule(path: str, evidence: Evidence) -> str:
    """A reader whom the page itself has clone without submodules lacks it too."""
    repository, above = evidence.repository, evidence.above
    typed = [*above.ran, *above.skipped, *above.unrun]
    if first(typed, _shows_a_clone(evidence)) and not first([*typed, *above.prose], r"--recurs|\bsubmodule"):
        return ""
    inner = path.partition("/")[2] if path.partition("/")[0].lower() in repository.names else path
    for module in repository.submodules if evidence.is_here else ():
        if f"{inner}/".startswith(f"{module}/") and not repository.names_in(module):
            return f"The submodule {module} is not checked out here. Run: git submodule update --init"
    return ""


def _shows_a_clone(evidence: Evidence) -> Callable[[str], bool]:
    """Of this project. A hidden step is none of the reader's."""
    shown = "\n".join(block.text for page in evidence.plan.pages for block in page.blocks if not block.hidden)
    ours = evidence.repository.names
    return lambda text: "git clone" in text and text in shown and any(name in text.lower() for name in ours)


def _left_out(path: str, evidence: Evidence) -> str:
    above, parts = evidence.above, [part for part in path.split("/") if part not in ("", ".", "..")]
    ends = {parts[-1], parts[-1] if path.startswith("/") else parts[0]} if parts else set()

    def names_it(text: str) -> bool:
        return any(names(part, text.replace(".git", "")) for part in ends)

    if block := first(above.unrun, names_it, MAKES) or first(above.unrun_python, names_it, MAY_WRITE_FILE.search):
        return not_run(block, f"may make {path}")
    if evidence.in_image or not parts:
        return ""
    is_relative = not path.startswith("/")
    if is_relative and (block := first(above.unrun, MOVES)) and not _has_moved_since(block.line.number, evidence):
        return not_run(block, "changes folder")
    is_made_here = first(above.ran, names_it)
    repository, name = evidence.repository, parts[-1]
    is_the_projects = repository.has(path) or (name.endswith((".py", ".sh")) and name in repository.by_name)
    # A folder's name is often a plain word.
    as_a_name = rf"(?<![\w-]){re.escape(name)}(?![\w-])" if "." in name else rf"[`/]{re.escape(name)}[`/]"
    if not (is_made_here or is_the_projects) and (prose := first(above.prose, as_a_name, TELLS_TO_MAKE)):
        return f"The prose at {prose.line.place} has a reader provide {path}. A hidden step can make it here."
    if is_made_here or is_the_projects or not is_relative:
        return ""
    if why := _lies_elsewhere(path, evidence):
        return why
    if path.endswith((".py", ".sh")):  # a script has been moved or removed
        return ""
    own = first([*above.unrun, *above.skipped], RUNS_CODE)
    unknown = first(above.skipped, lambda text: not re.search(f"{RUNS_CODE}|{NAMES_ITS_FILES}", text, re.MULTILINE))
    program = unknown or (own if own and _is_an_output(path, evidence) else None)
    return f"The program at {program.line.place} may make {path}, and was not run." if program else ""


def _lies_elsewhere(path: str, evidence: Evidence) -> str:
    """The page says that it is no file of this project's."""
    prose, repository = evidence.above.prose, evidence.repository
    if re.match(READERS_OWN, posixpath.basename(path)):
        return f"{path} stands for a reader's own file."
    for passage in prose:
        for name in re.findall(
            rf"https://[\w.]+/[\w.-]+/([\w.-]+)/(?:blob|raw)/[^/\s]+/{re.escape(path)}", passage.text
        ):
            if canonical(name) not in repository.names:
                return f"The link at {passage.line.place} has {path} in another repository."
    folder = re.search(ENTERS, prose[0].text) if prose else None
    if folder and not repository.has(folder[1].rstrip("/")):
        return f"The prose at {prose[0].line.place} has a reader go to {folder[1]}, which this run has not made."
    return ""


def _has_moved_since(number: int, evidence: Evidence) -> bool:
    return bool(first([one for one in evidence.above.ran if one.line.number > number], MOVES))


def _is_an_output(path: str, evidence: Evidence) -> bool:
    """Git ignores it, or the project's code names it."""
    repository = evidence.repository
    return repository.is_ignored(path) or repository.code_mentions(posixpath.basename(path))
