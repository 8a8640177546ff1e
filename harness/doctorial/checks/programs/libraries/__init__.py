"""What the calls to each library mean to the tracer. A library is one file with a table `CALLS`, and one line here."""

from doctorial.checks.programs.libraries import absl, argparse, click, fire, typer

CALLS = {**absl.CALLS, **argparse.CALLS, **click.CALLS, **fire.CALLS, **typer.CALLS}
