"""Keeps what the reader types about a Ray cluster away from this machine's own Ray and sshd."""

import shlex
import shutil
from pathlib import Path

from doctorial.emulator import names
from doctorial.emulator.programs import write_script

GUARDED_SSH = """for word; do case "$word" in 127.0.[1-9]*|*@127.0.[1-9]*) exec {refuse} "$word";; esac; done
exec {real} "$@\""""


def guard_ssh(stand_ins: Path, search_path: str) -> None:
    """A node's address leads to this machine, and `ray up` prints an ssh command with it."""
    for tool in names.SSH_TOOLS.split():
        if (real := shutil.which(tool, path=search_path)) and Path(real).parent != stand_ins:
            refuse = shlex.quote(str(stand_ins / ".on-nodes" / tool))
            write_script(stand_ins / tool, GUARDED_SSH.format(refuse=refuse, real=shlex.quote(real)))


def ray_function(scratch: Path) -> dict[str, str]:
    """A function outranks the `ray` of an environment that the page activates, whose `ray stop` is the real one."""
    folders = shlex.quote(f"{scratch}/stand-ins:{scratch}/python/bin")  # a profile's own stand-in comes first
    return {"BASH_FUNC_ray%%": f'() {{ "$(PATH={folders} type -P ray)" "$@"; }}'}
