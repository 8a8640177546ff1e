"""What runs in place of a skipped command. It leaves behind the little that a page's next line is sure to need."""

import re
import tomllib
from itertools import islice, pairwise
from pathlib import Path
from posixpath import basename

from doctorial.commands.wrappers import unwrap
from doctorial.emulator.images import bases
from doctorial.emulator.images.registry import full_name
from doctorial.emulator.rehearsal.record import Record
from doctorial.emulator.rehearsal.skip_rules import FOLLOWER, IS_CAPTURED, IS_PIPED_INTO, IS_POLLED, STAND_IN_VALUE
from doctorial.emulator.stand_ins.call import Call
from doctorial.tools import TOOLS, parse
from doctorial.tools.docker import REFERENCE

MOST_READS = 256  # of piped input, since `yes |` never ends
CLONE_OPTIONS = ("-b", "--branch", "--depth", "-o", "--origin", "-c", "--config", "--filter", "-j", "--jobs")
VENV_OPTIONS = ("-p", "--python", "--prompt")


def skip(record: Record, call: Call, project_name: str) -> int:
    use, rule, *words = call.words
    if rule == FOLLOWER:
        subject, why = f"`{basename(''.join(words[:1]))}`", "skipped, since it takes the output of a skipped command"
    else:
        subject, why = f"`{record.settings.skip[int(rule)]}`", "skipped"
    record.note("unknown" if IS_CAPTURED in use or IS_POLLED in use else "not run", call.tool, subject, why)
    if IS_PIPED_INTO in use:  # so that the writer does not meet a closed pipe
        for _ in islice(call.input(), MOST_READS):
            pass
    command = unwrap(words)
    program, arguments = command.program, words[command.start + 1 :]
    subcommand = (program, *arguments[:1])
    if program == "docker" and name_built_images(record, arguments):
        pass  # built, but not pushed
    elif subcommand == ("git", "clone"):
        clone(record, call, positional(arguments[1:], CLONE_OPTIONS), project_name)
    elif subcommand == ("uv", "venv") or ("-m", "venv") in pairwise(arguments):
        folders = positional(arguments[arguments.index("venv") + 1 :], VENV_OPTIONS)
        make_activator(call.path(Path([*folders, ".venv"][0], "bin", "activate")))
    else:
        record.outputs.add_command(words, call.path)
    if IS_CAPTURED in use:
        call.say(STAND_IN_VALUE)
    return 0


def positional(words: list[str], take_values: tuple[str, ...]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if word and not word.startswith("-") and before not in take_values]


def name_built_images(record: Record, arguments: list[str]) -> bool:
    parsed, images = parse(TOOLS["docker"], arguments), record.cloud.images
    if parsed.path[-1:] != ("build",) or parsed.on("--push") or "--tag" not in parsed.given:
        return False
    image = images.add(bases.complete())
    images.local |= {full_name(tag): image.id for tag in parsed.given["--tag"] if REFERENCE.fullmatch(tag)}
    return True


def clone(record: Record, call: Call, arguments: list[str], project_name: str) -> None:
    """A clone of the project itself leads to its copy, and any other is an empty folder."""
    if not arguments:
        return
    name = re.sub(r"\.git$", "", re.split(r"[/:]", arguments[0].rstrip("/"))[-1])
    destination = [*arguments, name][1]
    is_ours = name.lower() in (project_name.lower(), declared_name(call.path(record.project_copy / "pyproject.toml")))
    target = call.path(destination)
    if is_ours and target.exists():  # as the project's package may well be named
        target = call.path(record.clones / Path(destination).name)
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if is_ours:
        target.symlink_to(record.project_copy)
    else:
        target.mkdir()
        record.outputs.add_paths([destination], call.path)


def declared_name(pyproject: Path) -> str:
    try:
        return str(tomllib.loads(pyproject.read_text())["project"]["name"]).lower()
    except (OSError, ValueError, KeyError, TypeError):
        return ""


def make_activator(script: Path) -> None:
    script.parent.mkdir(parents=True, exist_ok=True)
    if not script.exists():
        script.write_text("deactivate() { :; }\n")
