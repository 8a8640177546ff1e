"""A tool is used before the command that installs it."""

import re
from collections.abc import Iterator

from doctorial.checks.findings import Fault
from doctorial.checks.reading.context import RuleContext
from doctorial.checks.reading.repository import canonical
from doctorial.commands.programs import words
from doctorial.commands.shell import Call

INSTALLERS = words("pip pip3 pipx uv apt apt-get dnf yum brew conda mamba gcloud npm")
PROGRAMS = {  # of packages that are named otherwise
    "huggingface-hub": "hf",
    "jupyterlab": "jupyter",
    "google-cloud-cli": "gcloud",
    "google-cloud-sdk": "gcloud",
    "docker-io": "docker",
    "docker-ce": "docker",
    "sphinx": "sphinx-build",
    "awscli": "aws",
}
ALWAYS_THERE = words("pip python python3 git curl wget make sudo bash")


def check(context: RuleContext) -> Iterator[Fault]:
    first_use: dict[str, Call] = {}
    installed = {tool for one in context.installed if one.kind == "name" for tool in _tools_of(context, one.target)}
    # Once a project or a list of requirements is installed, any tool may be there.
    has_project = any(one.kind != "name" or one.extras for one in context.installed)
    for call in context.calls:
        if call.scope.place != "here":
            continue
        for tool in _installs(context, call):
            use = first_use.get(tool)
            if use and tool not in installed | ALWAYS_THERE and not has_project and not _is_upgrade(call):
                message = f"{use.program} is used before line {context.line_number(call.at)} installs it"
                # Sections are read in any order, and a reader may have the tool from elsewhere.
                is_one_section = context.source.block(use.at).heading == context.source.block(call.at).heading
                if is_one_section or context.is_tagged(use.at):
                    yield Fault(use.at, message, "Move the installation above this line.", context.is_tagged(use.at))
            installed.add(tool)
        has_project |= _installs_project(call)
        is_probe = call.scope.is_guarded or call.texts[1:] in (["--version"], ["version"])
        if call.words and not is_probe and "/" not in call.texts[0]:
            first_use.setdefault(canonical(call.program), call)


def _installs(context: RuleContext, call: Call) -> Iterator[str]:
    texts = call.texts
    if call.program in ("curl", "wget") and any("/uv/" in text and text.endswith("install.sh") for text in texts):
        yield "uv"
    if call.program not in INSTALLERS or "install" not in texts[:4]:
        return
    for text in texts[texts.index("install") + 1 :]:
        tools = _tools_of(context, re.split(r"[\[=<>~@]", text)[0])
        yield from (tool for tool in tools if tool != canonical(call.program))


def _tools_of(context: RuleContext, name: str) -> Iterator[str]:
    package = canonical(name)
    if package == "-" or package in context.repository.names:  # `.`, or the project by its name
        yield from map(canonical, context.repository.console_scripts)
    if name[:1].isalpha():
        yield PROGRAMS.get(package, package)


def _installs_project(call: Call) -> bool:
    is_install = call.program in INSTALLERS and "install" in call.texts[:4]
    return call.texts[:2] == ["uv", "sync"] or (is_install and bool({"-r", "-e", "."} & set(call.texts)))


def _is_upgrade(call: Call) -> bool:
    return bool({"-U", "--upgrade", "--force-reinstall", "--reinstall"} & set(call.texts))
