"""Sees through the programs that start other programs: `sudo`, `uv run`, `bash -c`, `xpk ... --command`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from posixpath import basename
from typing import Literal

from doctorial.commands.programs import KEY, PYTHON, SHELLS, is_command, starts_like_command, words
from doctorial.commands.words import Word

# A workload starts in its image's copy of the repository. Of other machines and containers, nothing is known.
Place = Literal["here", "workload", "elsewhere"]

# Each wrapper, with those of its flags that take a value.
WRAPPERS = {
    ("sudo",): words("-u -g"),
    ("env",): words("-u"),
    ("nohup",): words(""),
    ("exec",): words(""),
    ("nice",): words("-n"),
    ("timeout",): words("-s -k"),
    ("watch",): words("-n"),
    ("uv", "run"): words("--with --extra --group --python -p --env-file --index --only-group --with-requirements"),
    ("poetry", "run"): words(""),
    ("pdm", "run"): words(""),
    ("pipenv", "run"): words(""),
    ("conda", "run"): words("-n --name -p"),
}
MOVES = words("--directory --project --package -C --chdir --cwd")
SUBMITTERS = words("xpk gcluster")


def program_of(command: Sequence[Word]) -> str:
    return basename(command[0].text) if command else ""


def unwrap(command: Sequence[Word]) -> tuple[Sequence[Word], bool]:
    """The command inside any wrappers, and whether they keep the folder."""
    stays = True
    while True:
        texts = [word.text for word in command]
        wrapper = next((key for key in (tuple(texts[:1]), tuple(texts[:2])) if key in WRAPPERS), None)
        if not wrapper:
            break
        index = len(wrapper)
        while index < len(texts) and (re.match(r"-|[\d.]+[smhd]?$", texts[index]) or KEY.match(texts[index])):
            if texts[index] in ("-m", "--module"):
                return [Word("python", (), command[index].at), Word("-m", (), 0), *command[index + 1 :]], stays
            stays &= texts[index].partition("=")[0] not in MOVES
            index += 1 + (texts[index] in WRAPPERS[wrapper] | MOVES)
        command = command[index:]
    if len(command) > 1 and PYTHON.fullmatch(program_of(command)):
        if basename(texts[1]) == "xpk.py":  # how xpk is run from its clone
            return [Word("xpk", (), command[1].at), *command[2:]], stays
        if texts[1:3] == ["-m", "pip"]:
            return command[2:], stays
    return command, stays


def flag_values(command: Sequence[Word], *names: str) -> Iterator[Word]:
    """The value of each `--name VALUE` and `--name=VALUE`."""
    for index, word in enumerate(command):
        name, equals, _ = word.text.partition("=")
        if name in names and equals:
            yield word.after(len(name) + 1)
        elif name in names and index + 1 < len(command):
            yield command[index + 1]


def quoted_commands(command: Sequence[Word]) -> Iterator[tuple[Word, Place]]:
    """The arguments that a shell will read as a script, and where that shell runs."""
    program, texts = program_of(command), [word.text for word in command]
    if program in SUBMITTERS:
        names = ["--command", *["-e"] * (program == "gcluster")]
        yield from ((word, "workload") for word in flag_values(command, *names))
        return
    for word in flag_values(command, "--command", "--COMMAND", "--cmd", "--wrap"):
        if starts_like_command(word.text):  # and is not SQL, say
            yield word, "elsewhere"
    for index, text in enumerate(texts[:-2]):
        if basename(text) in SHELLS and (rest := _after_shell_flags(texts, index + 1)):
            yield command[rest], "elsewhere" if index else "here"
            return
    if program == "ssh" or texts[:2] == ["ray", "exec"]:
        yield from ((word, "elsewhere") for word in command[2:] if " " in word.text and starts_like_command(word.text))


def _after_shell_flags(texts: Sequence[str], index: int) -> int | None:
    while index < len(texts) - 1 and (texts[index].startswith("-") or texts[index] == "pipefail"):
        if re.fullmatch(r"-[a-z]*c[a-z]*", texts[index]):
            return index + 1
        index += 1
    return None


def launched_command(command: Sequence[Word]) -> Sequence[Word]:
    """The Python command that ends the line of a launcher, such as `srun` or `docker run`."""
    program = program_of(command)
    if program in ("srun", "mpirun", "docker", "kubectl", "ray") or "--" in (word.text for word in command):
        for index, word in enumerate(command[1:-1], 1):
            if PYTHON.fullmatch(word.text) and not is_command(command[index + 1].text):
                return command[index:]
    return ()


def opens_a_shell_elsewhere(command: Sequence[Word]) -> bool:
    """Whether the reader types what follows on another machine, or in a container."""
    texts = [word.text for word in command]
    if program_of(command) in ("docker", "podman", "kubectl", "srun"):
        return bool({"-it", "-ti", "-i", "--interactive", "--pty"} & set(texts))
    is_ssh = "ssh" in texts[:6] or texts[:2] == ["ray", "attach"]
    return is_ssh and not any(text.startswith("--command") or " " in text for text in texts)
