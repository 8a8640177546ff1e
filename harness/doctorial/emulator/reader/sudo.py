"""The reader's `sudo`. Where the machine is not contained, it runs only what needs no root and stays in the run."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from doctorial.commands.wrappers import unwrap
from doctorial.emulator import names
from doctorial.emulator.failures import NotModelled
from doctorial.emulator.programs import NEWGRP, write_script
from doctorial.emulator.stand_ins.call import Call
from doctorial.emulator.stand_ins.server import client_command
from doctorial.machine import Machine, sudo_script
from doctorial.machine.system_packages import IDLE, MANAGERS

ASKS_FIRST = "doctorial-sudo"
PLAIN_SUDO = """\
flags=$({ask} "$@") || exit
shift "$flags"
[ $# = 0 ] || exec env PATH={first}:"$PATH" "$@\""""
READERS = "true false echo id whoami cat ls head tail grep test stat df du ps"
WRITERS = "mkdir rmdir touch cp mv rm ln tee chmod install"
# A machine has one user, and no kernel, disks or services of its own.
ADMINISTERS = "doctorial-administer"
ADMINISTRATION = """adduser gpasswd groupadd useradd usermod service systemctl modprobe sysctl reboot shutdown
    mkfs mkfs.ext4 mkfs.xfs mount umount swapoff swapon""".split()  # noqa: SIM905
HARMLESS = frozenset({"", *READERS.split(), *MANAGERS, *IDLE, *ADMINISTRATION, "dpkg", "apt-key", *names.CLOUD_TOOLS})


def add_sudo(scratch: Path, machine: Machine, first: Sequence[Path], keep: Sequence[str]) -> None:
    """Root finds the programs in `first` before the system's, and has the variables in `keep`."""
    if machine.is_contained:
        script = sudo_script(machine, first, keep)
    else:
        path = shlex.quote(os.pathsep.join(map(str, first)))
        script = PLAIN_SUDO.format(ask=client_command(scratch / "bin", ASKS_FIRST), first=path)
    write_script(scratch / "tools/sudo", script)
    write_script(scratch / "tools/newgrp", NEWGRP)
    for name in ADMINISTRATION:
        write_script(scratch / "root-tools" / name, f'exec {client_command(scratch / "bin", ADMINISTERS)} {name} "$@"')


def administer(call: Call) -> int | None:
    """Setting up Docker's group or service succeeds, since the stand-in needs neither."""
    if call.tool != ADMINISTERS:
        return None
    if not any(re.search(r"(^|,)docker($|[.,])", word) for word in call.words):
        raise NotModelled(f"`sudo {shlex.join(call.words[:3])}`")
    call.ledger.note("not checked", "Docker's group and service", "the stand-in needs neither")
    return 0


def refuse_outside(run_folder: Path, call: Call) -> int | None:
    """For a command that may run, this prints how many of its words are sudo's own."""
    if call.tool != ASKS_FIRST:
        return None
    command = unwrap(words := ["sudo", *call.words])
    paths = [word.rpartition("=")[2] for word in words[command.start + 1 :] if "/" in word or word[:1] != "-"]
    is_within = all(Path(os.path.realpath(call.path(path))).is_relative_to(run_folder) for path in paths)
    is_attached = any(word[:1] == "-" and "/" in word.partition("=")[0] for word in words)  # as in -t/etc
    is_by_name = not any("/" in word for word in words[command.start : command.start + 1])  # or it is no stand-in
    writes_within = command.program in WRITERS.split() and is_within and not is_attached
    if (command.program in HARMLESS and is_by_name) or writes_within:
        own = words[1 : command.layers[1].start]
        call.say(str(next((at for at, word in enumerate(own) if re.match(r"\w+=", word)), len(own))))
        return 0
    fix = "It could change this computer. `doctorial doctor` says why the page has no machine of its own."
    raise NotModelled(f"`{shlex.join(words[:4])}` without containment", fix)
