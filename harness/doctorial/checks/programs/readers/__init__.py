"""The readers, one for each library that parses command lines.

Each is a module with `read(program: Program) -> Interface | None`. It gives None if the program does not use its
library, and an open interface if it does and cannot be followed.
"""

from importlib import import_module

from doctorial.checks.programs.interface import Interface, Program

NAMES: tuple[str, ...] = ("traced", "draccus_config", "tyro_config", "hf_config")


def interface_of(program: Program) -> Interface | None:
    """None if no library is known to parse its command line, or if several share that work."""
    memo, key = program.module.repository.memo, ("interface", program)
    if key not in memo:
        try:
            found = [one for name in NAMES if (one := import_module(f"{__name__}.{name}").read(program))]
        except RecursionError:  # source that is nested too deeply to follow
            found = []
        memo[key] = found[0] if len(found) == 1 else None
    interface: Interface | None = memo[key]
    return interface
