"""What runs in place of a skipped command. It leaves behind the little that a page's next line is sure to need."""

import re
from itertools import islice, pairwise
from pathlib import Path
from posixpath import basename

from doctorial.checks.reading.repository import canonical
from doctorial.commands.programs import SHELLS
from doctorial.commands.wrappers import unwrap
from doctorial.emulator.images.registry import full_name
from doctorial.emulator.rehearsal.checking import refuses_skipped
from doctorial.emulator.rehearsal.elsewhere import is_in_clone, make_clone
from doctorial.emulator.rehearsal.installs import INSTALL
from doctorial.emulator.rehearsal.record import Record
from doctorial.emulator.rehearsal.skip_rules import FOLLOWER, IS_CAPTURED, IS_PIPED_INTO, IS_POLLED, STAND_IN_VALUE
from doctorial.emulator.stand_ins.call import Call
from doctorial.tools import TOOLS, parse
from doctorial.tools.docker import REFERENCE

MOST_READS = 256  # of piped input, since `yes |` never ends
CLONE_OPTIONS = ("-b", "--branch", "--depth", "-o", "--origin", "-c", "--config", "--filter", "-j", "--jobs")
VENV_OPTIONS = ("-p", "--python", "--prompt")
BUILDS = re.compile(r"docker|image")
SETS_UP = re.compile(r"(?i)install|setup|conda|forge")
HOME = r"(?:~|\$HOME|\$\{HOME\})"
SUBMITS = re.compile(r"workload create|job submit|kubectl (apply|create)")


def skip(record: Record, call: Call) -> int:
    use, rule, *words = call.words
    if rule == FOLLOWER:
        subject, why = f"`{basename(''.join(words[:1]))}`", "skipped, since it takes the output of a skipped command"
    else:
        subject, why = f"`{record.settings.skip[int(rule)]}`", "skipped"
    record.note("unknown" if IS_CAPTURED in use or IS_POLLED in use else "not run", call.tool, subject, why)
    if IS_PIPED_INTO in use:  # so that the writer does not meet a closed pipe
        for _ in islice(call.input(), MOST_READS):
            pass
    if name := moved_dockerfile(record, call, words):
        record.note("refused", call.tool, subject)
        call.complain(f"docker: {name}: No such file or directory")
        return 1
    if rule != FOLLOWER and refuses_skipped(record, call, words):
        return 1
    leave_behind(record, call, words)
    if IS_CAPTURED in use:
        call.say(STAND_IN_VALUE)
    return 0


def moved_dockerfile(record: Record, call: Call, words: list[str]) -> str:
    """The `--file` of a build, if the project has it only in another folder."""
    command = unwrap(words)
    if command.program != "docker" or (parsed := parse(TOOLS["docker"], words[command.start + 1 :])).problems:
        return ""
    name = parsed.value("--file") if parsed.path[-1:] == ("build",) and "--file" in parsed.given else ""
    if not name or call.path(name).exists() or any("://" in word for word in parsed.arguments):
        return ""
    may_be_made = is_in_clone(call.path, call.folder, name) or record.outputs.path_in(name)
    return name if basename(name) in record.repository.by_name and not may_be_made else ""


def leave_behind(record: Record, call: Call, words: list[str]) -> None:
    command = unwrap(words)
    program, arguments = command.program, words[command.start + 1 :]
    subcommand, installs = (program, *arguments[:1]), record.installs
    if program == "docker" and name_built_images(record, arguments):
        pass  # built, but not pushed
    elif subcommand == ("git", "clone"):
        clone(record, call, positional(arguments[1:], CLONE_OPTIONS))
    elif program == "virtualenv" or subcommand == ("uv", "venv") or ("-m", "venv") in pairwise(arguments):
        folders = positional(arguments[0 if program == "virtualenv" else arguments.index("venv") + 1 :], VENV_OPTIONS)
        make_activator(call.path(Path([*folders, ".venv"][0], "bin", "activate")))
        installs.python = python_version(words)
    else:
        record.outputs.add_command(words, call.path)
        if found := INSTALL.match(" ".join([program, *arguments])):
            named = arguments[found[0].count(" ") :]
            installs.add(named, call.path, record.repository)
            installs.is_opaque |= is_in_clone(call.path, call.folder)
            installs.python = python_version(named) if "create" in found[0] else installs.python
        elif program in SHELLS and not positional(arguments, ()):  # as in `curl ... | sh`
            installs.is_opaque = True
        record.outputs.has_server |= not found and any("serve" in word for word in words)
        note_scripts(record, call, words[command.start :])


def note_scripts(record: Record, call: Call, words: list[str]) -> None:
    """What a script that is not run may have done: by its text if it is there, and else by its name."""
    outputs = record.outputs
    outputs.has_workload |= basename("".join(words[:1])) in ("kubectl", "helm") and "delete" not in words
    scripts = [word for word in words[:3] if word.endswith(".sh")] if words[:1] not in (["curl"], ["wget"]) else []
    for name in [*scripts, *(word for word in words[:1] if word in record.repository.console_scripts)]:
        found = record.repository.by_name.get(basename(name), []) if not is_in_clone(call.path, call.folder) else []
        text = "".join(map(record.repository.text, found))
        if BUILDS.search(basename(name)) or "docker build" in text:
            outputs.has_image = True
        elif SETS_UP.search(basename(name)):
            record.installs.is_opaque = True
        elif name in scripts:
            outputs.has_workload |= not text or bool(SUBMITS.search(text))


def python_version(words: list[str]) -> str:
    found = re.search(r"(?:python|-p)[= ]*(\d\.\d+)", " ".join(words))
    return found[1] if found else "any"


def positional(words: list[str], take_values: tuple[str, ...]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if word and not word.startswith("-") and before not in take_values]


def name_built_images(record: Record, arguments: list[str]) -> bool:
    parsed, images = parse(TOOLS["docker"], arguments), record.cloud.images
    if parsed.path[-1:] != ("build",) or parsed.on("--push") or "--tag" not in parsed.given:
        return False
    image = images.add_assumed()
    images.local |= {full_name(tag): image.id for tag in parsed.given["--tag"] if REFERENCE.fullmatch(tag)}
    return True


def clone(record: Record, call: Call, arguments: list[str]) -> None:
    """A clone of the project itself leads to its copy, and any other is an empty folder."""
    if not arguments:
        return
    name = re.sub(r"\.git$", "", re.split(r"[/:]", arguments[0].rstrip("/"))[-1])
    destination = [*arguments, name][1]
    is_ours = canonical(name) in record.repository.names
    target = call.path(destination)
    if is_ours and target.exists():  # as the project's package may well be named
        target = call.path(record.clones / Path(destination).name)
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if is_ours and call.path(record.project_copy).is_dir():  # which a VM or a container does not have
        target.symlink_to(record.project_copy)
        record.outputs.has_own_clone = True
    else:
        make_clone(target)
        record.outputs.has_other_project = True
        record.outputs.add_paths([destination], call.path)
    show_at_home(record, call, destination)


def show_at_home(record: Record, call: Call, name: str) -> None:
    """A page that clones where it starts, and later looks in `~`, is for a reader whose terminal opens there."""
    home, start = call.environment.get("HOME"), record.empty_start
    is_sought = re.search(rf"{HOME}/{re.escape(name)}\b|\bcd {HOME}/?(?!\S)", "\n".join(record.paragraphs))
    if not (home and start and is_sought) or "/" in name or call.path(start) != call.path("."):
        return
    if not (link := call.path(f"{home}/{name}")).exists():
        link.symlink_to(start / name)
        record.note("stood in", "", f"that the clone {name} is in the home folder", "the page looks for it there")


def make_activator(script: Path) -> None:
    script.parent.mkdir(parents=True, exist_ok=True)
    if not script.exists():
        script.write_text("deactivate() { :; }\n")
