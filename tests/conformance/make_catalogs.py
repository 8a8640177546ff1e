"""Lists the commands and flags of the real tools on PATH, into doctorial/tools/catalogs. Give it the tools' names.

No tool is asked to do anything but describe itself. `doctorial.tools.catalog` describes the format.
"""

import argparse
import ast
import json
import re
import shutil
import string
import subprocess
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

# A listing maps each command's path to its subcommands, and to whether each of its own flags takes a value.
GCLOUD_HIDDEN_EVERYWHERE = """--authority-selector --authorization-token-file --credential-file-override --document
    --http-timeout"""
SHORT_FLAGS = [f"-{letter}" for letter in string.ascii_letters]
UV_JUDGED = "add, lock, remove, run, sync, venv, pip compile, pip install, pip sync, pip uninstall, tool install"
UV_GROUPS = "pip python tool"
UV_ALIASES = "ls v virtualenv"
APT_JUDGED = "install purge remove upgrade"  # these take the same flags
APT_REFUSES = re.compile(r"is not (known|understood|boolean)")
# Those that --help leaves out, and those of apt 3.
APT_UNLISTED = """auto-clean auto-remove autoclean autopurge build-dep changelog clean depends dist-clean dist-upgrade
    distclean download full-upgrade help history-info history-list history-redo history-rollback history-undo
    indextargets info markauto modernize-sources moo policy purge rdepends showsrc source unmarkauto why why-not"""
CONDA_JUDGED = "create, install, remove, uninstall, update, env, env create, env update"
POETRY_JUDGED = "add install lock remove sync update"


def said(*command):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    return done.stdout + done.stderr


def version(*command):
    return re.search(r"\d+(\.\d+)+", said(*command, "--version"))[0]


def gcloud(sdk=None):
    """From the tree that completes gcloud's commands in a shell. Hidden commands are known only by their files."""
    sdk = sdk or Path(shutil.which("gcloud")).resolve().parents[1]
    tree = ast.literal_eval((sdk / "data/cli/gcloud_completions.py").read_text().partition("TREE = ")[2])
    listing = {}

    def add(path, node):
        listing[path] = (list(node["commands"]), {name: kind != "bool" for name, kind in node["flags"].items()})
        for name, inner in node["commands"].items():
            add((*path, name), inner)

    add((), tree)
    listing[()][1].update(dict.fromkeys(GCLOUD_HIDDEN_EVERYWHERE.split(), True))
    from doctorial.tools.catalog import without_track

    on_some_track = set(map(without_track, listing))
    for path, (commands, _) in listing.items():
        folder = sdk.joinpath("lib/surface", *(name.replace("-", "_") for name in without_track(path)))
        files = [file for file in folder.glob("[a-z]*") if commands]
        names = {file.stem.replace("_", "-") for file in files}
        commands += [name for name in names if (*without_track(path), name) not in on_some_track]
    return (sdk / "VERSION").read_text().strip(), listing


def pip():
    from pip import __version__
    from pip._internal.cli.main_parser import create_main_parser
    from pip._internal.commands import commands_dict, create_command

    def flags(parser):
        return {name: one.takes_value() for one in parser.option_list_all for name in one._short_opts + one._long_opts}

    listing = {(name,): ([], flags(create_command(name).parser)) for name in commands_dict}
    return __version__, {(): (list(commands_dict), flags(create_main_parser())), **listing}


def uv():
    """Its completions hold its hidden flags, but no aliases, so each spelling that could be one is tried."""
    from doctorial.tools.listed import USUAL_VERBS

    script = said("uv", "generate-shell-completion", "bash")
    offered = {
        tuple(name.replace("__subcmd", "").split("__")[1:]): words.split()
        for name, words in re.findall(r'^ +(uv[\w-]*)\)\n +opts="(.*)"', script, re.MULTILINE)
    }
    pips, listing = pip()[1], {}
    for path in [(), *(tuple(name.split()) for name in [*UV_GROUPS.split(), *UV_JUDGED.split(", ")])]:
        commands = [word for word in offered[path] if (*path, word.replace("-", "__")) in offered]
        for name in sorted({*USUAL_VERBS, *UV_ALIASES.split()} - {*commands}) if commands else ():
            commands += [] if said("uv", *path, name, "--help").startswith("error") else [name]
        own = {word for word in offered[path] if word.startswith("-")}
        near = {other for name in own if name[1] == "-" for other in (f"{name}s", name.removesuffix("s"))}
        older = {"--compile", "--no-compile", "--force-reinstall", "--isolated", "--native-tls", "--no-workspace"}
        flags = {}
        for name in {*own, *near, *SHORT_FLAGS, *older, *pips["install",][1]}:
            answer = said("uv", *path, name, "--help").partition("\n")[0]
            if "unexpected argument" not in answer:
                flags[name] = "a value is required" in answer or "'--help'" in answer
        listing[path] = (commands, flags)
    return version("uv"), listing


def apt(program):
    """It cannot list its flags, so each word in its library is tried as one."""
    library = re.search(r"libapt-private\S* => (\S+)", said("ldd", shutil.which(program)))[1]
    found = re.findall(rb"[a-z][a-z\d-]{1,40}(?=\0)", Path(library).read_bytes())
    # The linker keeps a word that ends another only once.
    names = {word.decode()[start:] for word in found for start in range(len(word) - 1)}
    tried = [f"--{name}" for name in names if name[0] != "-" and not name.startswith("no-")]
    answers = {name: said(program, "--version", "install", name) for name in (*tried, *SHORT_FLAGS)}
    flags = {name: "requires an argument" in text for name, text in answers.items() if not APT_REFUSES.search(text)}
    commands = {*re.findall(r"^  ([a-z-]+) - ", said(program, "--help"), re.MULTILINE), *APT_UNLISTED.split()}
    return version(program), {(): (commands, flags), **{(name,): ([], {}) for name in APT_JUDGED.split()}}


def ask_python_of(program, function):
    """Runs a function of this file in the Python that has the program's package."""
    python = Path(shutil.which(program)).resolve().with_name("python")
    done = subprocess.run([python, __file__, "--print", function.__name__], stdout=subprocess.PIPE, check=True)
    return version(program), {tuple(path.split()): tuple(entry) for path, entry in json.loads(done.stdout).items()}


def conda_parsers():
    from conda.base.context import context
    from conda.cli.conda_argparse import generate_parser

    context.__init__()
    listing = {}

    def add(path, parser):
        groups = [action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
        commands = groups[0] if groups else {}
        flags = {name: action.nargs in (None, 1, "+") for name, action in parser._option_string_actions.items()}
        listing[" ".join(path)] = (list(commands), flags)
        for name in commands:
            if " ".join((*path, name)) in CONDA_JUDGED.split(", "):
                add((*path, name), commands[name])

    add((), generate_parser())
    return listing


def mamba():
    """Version 1 has conda's parser and version 2 its own, and readers have either."""
    listing = ask_python_of("conda", conda_parsers)[1]
    for path, (commands, flags) in listing.items():
        options, _, below = said("mamba", *path, "--help").partition("SUBCOMMANDS:")
        for names in re.findall(r"^  ([a-z][\w-]*(?:, [\w-]+)*)", below, re.MULTILINE):
            commands += names.split(", ")
        for names in re.findall(r"^ {2,10}((?:-[\w-]+(?:\{\w+\})?,? *)+)", options, re.MULTILINE):
            for name in re.findall(r"-[\w-]+", names):
                flags.setdefault(name, False)  # its help does not tell a value's name from a description
    return version("mamba"), listing


def poetry_parsers():
    from poetry.console.application import COMMANDS, Application

    def flags(options):
        short = {f"-{letter}": one for one in options for letter in (one.shortcut or "").replace("|", "")}
        return {name: one.requires_value() for name, one in (short | {f"--{one.name}": one for one in options}).items()}

    application = Application()
    listing = {name: ([], flags(application.find(name).definition.options)) for name in POETRY_JUDGED.split()}
    commands = ["help", "list", *(name.split()[0] for name in COMMANDS)]
    return {"": (commands, flags(application.definition.options)), **listing}


TOOLS = {
    "gcloud": gcloud,
    "pip": pip,
    "uv": uv,
    "apt": lambda: apt("apt"),
    "apt-get": lambda: apt("apt-get"),
    "conda": lambda: ask_python_of("conda", conda_parsers),
    "mamba": mamba,
    "poetry": lambda: ask_python_of("poetry", poetry_parsers),
}


def as_text(release, listing, paths):
    lines = [release]
    for path in paths:
        commands, flags = listing[path]
        inherited = {item for depth in range(len(path)) for item in listing[path[:depth]][1].items()}
        own = [name + "=" * takes_value for name, takes_value in sorted(set(flags.items()) - inherited)]
        lines.append("\t".join([" ".join(path), " ".join(sorted(set(commands))), " ".join(own)]))
    return "\n".join(lines) + "\n"


def write(tool):
    from doctorial.tools.catalog import FOLDER, part_of, without_track

    release, listing = TOOLS[tool]()
    if tool != "gcloud":
        (FOLDER / f"{tool}.txt").write_text(as_text(release, listing, sorted(listing)))
        return
    parts = defaultdict(list)
    for path in sorted(listing, key=lambda path: (without_track(path), path)):  # like lines together compress best
        parts[part_of(path)].append(path)
    with zipfile.ZipFile(FOLDER / "gcloud.zip", "w") as archive:
        for part, paths in parts.items():  # a ZipInfo has a fixed date, so the same list gives the same bytes
            archive.writestr(zipfile.ZipInfo(part), as_text(release, listing, paths), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--print"]:
        print(json.dumps(globals()[sys.argv[2]]()))
    else:
        for name in sys.argv[1:] or TOOLS:
            write(name)
