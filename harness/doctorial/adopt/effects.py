"""What a command leaves behind for later ones: files, folders and named things in the cloud."""

import re
from collections.abc import Iterator
from itertools import takewhile
from posixpath import basename
from typing import NamedTuple

from doctorial.commands.shell import Call
from doctorial.commands.words import Word, flag_values
from doctorial.tools import verbs

OUTPUT_FLAGS = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document"), "hf": ("--local-dir",)}
NAMING_FLAGS = ("--workload", "--name", "--cluster")  # the first that is given names what is made
RELATIVE_FILE = re.compile(r"\.\.?(?:[/\[].*)?|[\w-][\w./-]*\.(?:py|sh|txt|ya?ml|toml|json)")


class Resource(NamedTuple):
    kind: str  # such as "gcloud compute disks"
    name: str


def plain(spelling: str) -> str:
    """One spelling for `"${DIR?}"/`, `$DIR` and `./$DIR`."""
    text = re.sub(r"""["']""", "", re.sub(r"\$\{(\w+):?\??\}", r"$\1", spelling))
    return re.sub(r"^~", "$HOME", text).removeprefix("./").rstrip("/")


def files_written(call: Call) -> list[Word]:
    """Those that the command names as its own output."""
    named = list(flag_values(call.words, *OUTPUT_FLAGS.get(call.program, ())))
    is_maker = call.program in ("mkdir", "touch", "tee")
    return [*call.outputs, *named, *(_operands(call) if is_maker else ())]


def files_made(call: Call) -> Iterator[str]:
    """Also clones, environments, copies and downloads, each as `plain` spells it."""
    operands, written = [word.spelling for word in _operands(call)], files_written(call)
    yield from (plain(word.spelling) for word in written if not word.text.startswith(("/dev/", "&")))
    addresses = [text for text in operands if "://" in text or text.startswith("git@")]
    if call.texts[:2] == ["git", "clone"] and addresses:
        is_named = operands[-1] != addresses[0] and not call.texts[-2].startswith("-")
        yield plain(operands[-1]) if is_named else basename(plain(addresses[0])).removesuffix(".git")
    elif call.program == "wget" and not written:
        yield from (basename(plain(address)) for address in addresses)
    elif call.program in ("cp", "mv", "ln"):
        yield from map(plain, operands[-1:])
    elif "venv" in call.texts[:3] or call.program in ("venv", "virtualenv"):
        folders = [text for text in operands if text != "venv" and not re.fullmatch(r"[\d.]+", text)]
        yield plain(folders[0]) if folders else ".venv" if call.program == "uv" else "venv"


def resources_made(call: Call) -> Iterator[Resource]:
    """What a cloud tool's `create` or `submit` makes, as far as the command names it."""
    path = verbs.subcommands(call.texts[1:]) if verbs.is_cloud_tool(call.program) else []
    at = next((at for at, word in enumerate(path) if re.fullmatch(r"create(?:-\w+)?|submit", word)), None)
    if at is None or "--help" in call.texts or (call.program == "kubectl" and "-f" in call.texts):
        return
    following = [word for word in call.words[at + 2 : at + 3] if not word.text.startswith("-")]
    if call.program == "kubectl":  # its name comes after a kind of one or two words
        following = list(takewhile(lambda word: not word.text.startswith("-"), call.words[at + 2 : at + 5]))[-1:]
    names = following or [word for flag in NAMING_FLAGS for word in flag_values(call.words, flag)]
    kind = " ".join([call.program, *(word for word in path[:at] if word not in ("alpha", "beta"))])
    made = [(kind, word) for word in names[:1]]
    made += [("gcloud compute tpus tpu-vm", word) for word in flag_values(call.words, "--node-id")]
    for kind, word in made:
        if "$(" not in word.spelling:
            yield Resource(kind, plain(re.sub(r"^--[\w-]+=", "", word.spelling)))


def mentions(call: Call, name: str) -> bool:
    """Whether it names this file or thing, or something under it."""
    pattern = re.compile(rf"(?:^|[= ]){re.escape(name)}(?:[/ ]|$)")
    typed = call.scope.script.code[call.node.start : call.node.end]
    return any(pattern.search(plain(word.lstrip("<").replace("=./", "="))) for word in typed.split())


def depends_on_folder(call: Call) -> bool:
    if call.program == "cd":
        return not call.words[-1].spelling.lstrip('"').startswith(("/", "~", "$"))
    return call.program in ("make", "git") or any(map(RELATIVE_FILE.fullmatch, call.texts))


def _operands(call: Call) -> list[Word]:
    return [word for word in call.words[1:] if not word.text.startswith("-")]
