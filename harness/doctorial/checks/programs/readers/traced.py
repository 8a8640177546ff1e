"""Programs that build their parser with calls and decorators: argparse, click, typer, absl and Fire."""

from doctorial.checks.programs.interface import Interface, Program
from doctorial.checks.programs.libraries import CALLS
from doctorial.checks.programs.tracing.tracer import Tracer


def read(program: Program) -> Interface | None:
    tracer = Tracer(program, CALLS)
    if interface := tracer.trace():
        interface.sources = {*interface.sources, *(module.path for module in tracer.scopes)}
    return interface
