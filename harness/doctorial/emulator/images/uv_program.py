"""The uv that comes with no Python package: from its own image, or from its install script."""

import shlex
from pathlib import Path

from doctorial.emulator.programs import write_script
from doctorial.machine.pythons.installers import HOOK

# The image's own Python is looked for on PATH, because its place differs where a machine is not contained.
UV = f"""\
IFS=:
for folder in $PATH; do
  case $folder in */usr/local/bin|*/opt/python/bin) [ -x "$folder/python" ] && break ;; esac
done
exec "$folder/python" -I -m {HOOK} uv "$@\""""
PROGRAMS = {"uv": UV, "uvx": 'exec "${0%x}" tool run "$@"'}


def add_programs(folder: Path) -> None:
    for name, script in PROGRAMS.items():
        write_script(folder / name, script)


def install_script() -> str:
    lines = ["#!/bin/sh", "into=${UV_INSTALL_DIR:-${UV_UNMANAGED_INSTALL:-$HOME/.local/bin}}", 'mkdir -p "$into"']
    for name, script in PROGRAMS.items():
        lines += [f"""printf '%s\\n' '#!/bin/sh' {shlex.quote(script)} >"$into/{name}"; chmod +x "$into/{name}\""""]
    return "\n".join([*lines, """echo 'export PATH="$HOME/.local/bin:$PATH"' >"$into/env"\n"""])
