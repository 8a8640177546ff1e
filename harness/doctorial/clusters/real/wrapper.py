"""What stands first on a page's PATH: `python -I -S wrapper.py FOLDER VERBS TOOL WORD...`.

It runs the real tool. If the command has one of the verbs that submit or delete a workload, it first asks the
harness, and says when the tool has ended. Each message is a line of JSON.
"""

import os
import signal
import sys
from pathlib import Path

ADDRESS_FILE = ".doctorial-gate"
# Set for a launcher that has been announced, whose own calls of kubectl then pass straight through.
ANNOUNCED = "__doctorial_announced"


def main(folder: str, verbs: str, tool: str, *words: str) -> int:
    places = [place for place in os.get_exec_path() if not os.access(Path(place, ADDRESS_FILE), os.F_OK)]
    paths = (Path(place, tool).absolute() for place in places)
    real = next((path for path in paths if os.access(path, os.X_OK) and path.is_file()), None)
    if not real:
        print(f"bash: {tool}: command not found", file=sys.stderr)
        return 127
    if set(verbs.split()).isdisjoint(words) or ANNOUNCED in os.environ:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        os.execv(real, [tool, *words])
    return announce(folder, real, tool, words)


def announce(folder: str, real: Path, tool: str, words: tuple[str, ...]) -> int:
    import json
    import socket
    import subprocess

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    descriptors = set(map(descriptor_of, file_names(words))) if tool == "kubectl" else set()
    piped = {descriptor: peek(descriptor) for descriptor in descriptors if descriptor is not None}
    port, key = Path(folder, ADDRESS_FILE).read_bytes().split()
    with socket.create_connection(("127.0.0.1", int(port))) as connection, connection.makefile("rb") as replies:
        call = {"tool": tool, "words": words, "folder": str(Path.cwd()), "environment": dict(os.environ)}
        connection.sendall(key + json.dumps({**call, "piped": piped}).encode() + b"\n")
        answer = json.loads(replies.readline())
        if "status" in answer:
            print(f"doctorial: {answer['message']}", file=sys.stderr)
            return int(answer["status"])

        environment = {**os.environ, ANNOUNCED: "1"} if answer["watched"] else None
        child = subprocess.Popen([tool, *words], executable=real, env=environment, close_fds=False)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the tool as well
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: child.send_signal(number))
        child.wait()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        connection.sendall(b"%d\n" % child.returncode)
        replies.readline()  # so that the harness knows what was made before the page goes on
    if child.returncode == -signal.SIGINT:  # a shell leaves a loop only for a command that Ctrl-C killed
        signal.raise_signal(signal.SIGINT)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def file_names(words: tuple[str, ...]) -> list[str]:
    """The values of kubectl's --filename."""
    values = []
    for before, word in zip(("", *words), words, strict=False):
        if before in ("-f", "-Rf", "--filename"):
            values.append(word)
        elif word.startswith(("-f", "--filename=")):
            values.append(word.removeprefix("--filename").removeprefix("-f").removeprefix("="))
    return [name for value in values for name in value.split(",")]


def descriptor_of(name: str) -> int | None:
    """For the standard input, and for what `<(...)` gives."""
    number = "0" if name in ("-", "/dev/stdin") else name.removeprefix("/dev/fd/").removeprefix("/proc/self/fd/")
    return int(number) if number.isdecimal() and number != name else None


def peek(descriptor: int) -> str:
    """A pipe can be read only once, so a nameless file takes its place."""
    import tempfile

    with os.fdopen(descriptor, "rb", closefd=False) as pipe, tempfile.TemporaryFile() as copy:
        copy.write(data := pipe.read())
        copy.seek(0)
        os.dup2(copy.fileno(), descriptor)
    return os.fsdecode(data)


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except (OSError, ValueError) as error:
        sys.exit(
            f"doctorial: {sys.argv[3]} was not run to its end, since its run is over or cannot be reached: {error}"
        )
