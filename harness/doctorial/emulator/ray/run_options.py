"""The options of the `docker run` that starts a host's container."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctorial.emulator.failures import Failure, NotModelled
from doctorial.results.ledger import Ledger

ALIASES = {"-e": "--env", "-v": "--volume", "--net": "--network"}
NO_EFFECT = ("--shm-size", "--ulimit", "--cap-add", "--ipc", "--security-opt", "--log-driver", "--log-opt")
FORMS = {"--shm-size": r"(?i)\d+(\.\d+)? ?[kmgtp]?i?b?", "--ulimit": r"[a-z]+=-?\d+(:-?\d+)?", "--env": r"(?s)[^=].*"}


@dataclass
class RunOptions:
    privileged: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    volumes: dict[str, Path] = field(default_factory=dict)  # the host's paths, by the container's


def read_options(words: Sequence[str], home: Path, environment: Mapping[str, str], ledger: Ledger) -> RunOptions:
    """`words` have been through the host's shell."""
    options, rest = RunOptions(), list(words)
    from_files: list[str] = []
    from_flags: list[str] = []
    while rest:
        flag, equals, value = rest.pop(0).partition("=")
        flag = ALIASES.get(flag, flag)
        if flag == "--privileged":
            options.privileged = value != "false"
            continue
        if not flag.startswith("-"):
            raise Failure(f"invalid reference format: {flag!r} was taken for the image", "Quote each option.", 125)
        if flag == "--network":
            raise Failure("docker: the network is specified more than once", "Ray passes --net=host itself.", 125)
        if flag not in (*NO_EFFECT, "--env", "--env-file", "--volume"):
            raise NotModelled(f"`docker run {flag}`")
        if not equals and not rest:
            raise Failure(f"flag needs an argument: {flag}", status=125)
        value = value if equals else rest.pop(0)
        if flag in FORMS and not re.fullmatch(FORMS[flag], value):
            raise Failure(f'invalid argument "{value}" for "{flag}" flag', status=125)
        if flag == "--env":
            from_flags.append(value)
        elif flag == "--env-file":
            if not (home / value).is_file():
                raise Failure(f"open {value}: no such file or directory", status=125)
            lines = map(str.lstrip, (home / value).read_text(errors="replace").splitlines())
            from_files += [line for line in lines if line and not line.startswith("#")]
        elif flag == "--volume" and (mount := re.fullmatch(r"(/[^:]*):(/[^:]*)(:r[ow])?", value)):
            options.volumes[mount[2]] = Path(mount[1])
        else:
            ledger.note("not checked", f"docker run {flag}", "accepted, with no effect")
    for name, equals, value in (pair.partition("=") for pair in from_files + from_flags):
        if equals or name in environment:
            options.variables[name] = value if equals else environment[name]
    return options
