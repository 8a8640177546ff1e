"""python3 -m trainer.metrics"""

from __future__ import annotations

from trainer import startup

if __name__ == "__main__":
    startup.prepare()  # before the imports, which may be missing

import shutil

from etils import epath

from trainer import command, files
from trainer.config.groups import Location, Name, Text
from trainer.config.loading import Schema
from trainer.config.tuning import split_list
from trainer.data.rows import read_file
from trainer.errors import InputError, nearest
from trainer.progress import NOT_METRICS, VERSION, say

Curve = dict[int, float]
"""A metric's values by step."""

_PLOTTED = ("loss", "eval_loss", "reward", "kl")


class Config(Schema):
    """Print a summary of a run's metrics, and plot their curves. It also works while the run goes on."""

    base_output_directory: Location
    """Where the run was written."""
    run_name: Name
    """The run's folder under base_output_directory."""
    plot: Text | None = None
    """The metrics to plot, separated by commas, or none. Default: any of loss, eval_loss, reward and kl."""


def main(config: Config) -> None:
    curves = read_curves(files.locate(config.base_output_directory, config.run_name))
    names = [name for name in _PLOTTED if name in curves]
    if config.plot:
        names = [] if config.plot == "none" else split_list(config.plot)
    for name in names:
        if name not in curves:
            raise InputError(f"plot={config.plot}: the run has no '{name}'. Did you mean '{nearest(name, curves)}'?")
    width = max(map(len, curves))
    say(f"{'metric':{width}} {'steps':>11} {'first':>10} {'last':>10} {'min':>10} {'max':>10}")
    for name, curve in curves.items():
        values = list(curve.values())
        figures = " ".join(f"{value:10.4g}" for value in (values[0], values[-1], min(values), max(values)))
        say(f"{name:{width}} {f'{min(curve)}-{max(curve)}':>11} {figures}")
    for name in names:
        say(f"\n{_plot(name, curves[name])}")


def read_curves(run: epath.Path) -> dict[str, Curve]:
    records: dict[int, dict[str, float]] = {}
    for name in files.children(run / "metrics"):
        for row in read_file(str(run / "metrics" / name)) if name.endswith(".jsonl") else ():
            if row.fields.get("version") != VERSION:
                row.refuse(f"this trainer reads metrics of version {VERSION}. Use the release that wrote them.")
            if "step" not in row.fields or not all(isinstance(value, int | float) for value in row.fields.values()):
                row.refuse("expected a step and numbers. Restore the file.")
            records[int(row.fields["step"])] = row.fields  # after a resume, the later file's record stands
    curves: dict[str, Curve] = {}
    for step, record in sorted(records.items()):
        for name in sorted(record.keys() - NOT_METRICS):
            curves.setdefault(name, {})[step] = record[name]
    if not curves:
        others = [name for name in files.children(run.parent) if name != run.name]
        raise InputError(
            f"{run} has no metrics. A run first writes them after log_period steps. Check base_output_directory and "
            + (f"run_name; the nearest other is '{nearest(run.name, others)}'." if others else "run_name.")
        )
    return curves


def _plot(name: str, curve: Curve) -> str:
    import plotext

    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.plot_size(min(max(shutil.get_terminal_size().columns, 40), 100), 14)
    figure.draw(figure.signal(list(curve), list(curve.values())).lines())
    first, last = min(curve), max(curve)
    ticks = sorted({round(first + (last - first) * part / 4) for part in range(5)})
    figure.ruler("x").ticks(ticks, list(map(str, ticks)))
    figure.title(f"{name} by step")
    return str(figure.build().string(colorless=True)).rstrip()


if __name__ == "__main__":
    command.run("metrics", Config, main)
