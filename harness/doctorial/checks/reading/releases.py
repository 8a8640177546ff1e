"""Whether a page leaves its reader with a release of the project, and no clone."""

import re

from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.repository import canonical
from doctorial.commands.shell import Call

INSTALLERS = ("pip", "pip3", "pipx", "uv", "poetry", "conda", "mamba", "micromamba")
ADDRESS = re.compile(r"^git\+\w+://[^/]+/[^/]+/([\w.-]+?)(?:\.git)?(?:[@#].*)?$")  # pip deletes the clone that it makes
HAS_SOURCES = re.compile(
    r"(?<!not )(?<!to )\bclon(?:e|ed|ing)\b|(?<!need )to clone\b|\bcheck ?out of\b|\bfrom (?:the )?source\b"
    r"|\b(?:root|top(?:-level)?) (?:of|folder|directory)|\b(?:repo|repository|project) root",
    re.IGNORECASE,
)


def release_without_clone(context: RuleContext) -> Call | None:
    """The command that installs the project by its name, if nothing on the page or before it gets the sources."""
    installs = [call for call in context.calls if call.program in INSTALLERS and {"install", "add"} & {*call.texts[:4]}]
    release = next((call for call in installs if call.scope.place == "here" and _names_project(call, context)), None)
    if not release or any(map(_needs_sources, context.calls)):
        return None
    if any(
        page.front_matter.folder or page.front_matter.start == "clone" for page in (*context.required, context.page)
    ):
        return None
    if any(one.kind in ("path", "file") for one in context.installed) or HAS_SOURCES.search(context.prose.outside_code):
        return None
    return None if any("git clone" in prose.text for prose in context.prose.linked(first=True)) else release


def _names_project(call: Call, context: RuleContext) -> bool:
    names = (ADDRESS.sub(r"\1", text) for text in call.texts[2:])
    return any(canonical(re.split(r"[\[=<>~ @]", name)[0]) in context.repository.names for name in names)


def _needs_sources(call: Call) -> bool:
    is_local = call.program in INSTALLERS and any(re.match(r"\.|-e|--editable|sync$", text) for text in call.texts[1:])
    return is_local or "clone" in call.texts[:3] or call.program in ("cd", "pushd", "tar", "unzip")
