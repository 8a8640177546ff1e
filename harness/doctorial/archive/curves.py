"""Finds a run's curves in its logs, in lines like `step: 12, loss: 0.53, accuracy=0.9`."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import IO, NamedTuple

from doctorial.archive import logs
from doctorial.archive.stored import StoredRun

# Compiled at their first use, since most runs have no curve.
STEP_LINE = rb"step(?<![\w-]step)(?:: ?|=)(\d{1,15})[, \t]([^\r\n]{1,2000})"
PAIR = (
    r"(?<![^\s,;|])([A-Za-z_][\w/.-]{0,59})(?:: ?|=)([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|inf))(?![^\s,;|])"
)
SHOWN_FIRST = r"loss|reward|accuracy"
CURVE_HINTS = ("step:", "step=", "left out")
FEWEST_POINTS, MOST_LINES, MOST_CURVES, MOST_HOSTS = 3, 2000, 12, 8
WIDTH, HEIGHT, MARGIN = 300, 100, 4  # within the viewBox in report/shared.html


class Curves(NamedTuple):
    """Those of one workload, or of one step's own output."""

    source: str
    step: int  # the number of the step that they belong to
    series: Mapping[str, Mapping[int, float]]
    is_sampled: bool

    def charts(self) -> list[tuple[str, Mapping[int, float], str, float, float, int]]:
        return [(name, points, *_plot(points)) for name, points in self.series.items()]


def curves_of(run: StoredRun, excerpts: Mapping[str, str] | None = None) -> list[Curves]:
    """`excerpts` are logs that have been read already. One with no sign of a curve is not read again."""
    found: list[Curves] = []

    def add_first(source: str, step: int, names: Iterable[str]) -> None:
        for name in names:
            known = (excerpts or {}).get(name, CURVE_HINTS[0])
            if any(sign in known for sign in CURVE_HINTS) and (log := run.store.open(run.id, name)):
                with log:
                    series, is_sampled = read_series(log)
                if series:
                    if not _repeats(series, found):
                        found.append(Curves(source, step, series, is_sampled))
                    return

    numbers = {step.id: step.number for step in run.result.steps}
    for workload in run.result.workloads:
        add_first(f"workload {workload.name}", numbers.get(workload.step, 0), workload.logs[:MOST_HOSTS])
    for step in run.result.steps:
        add_first(f"step {step.id}", step.number, [step.log])
    return sorted(found, key=lambda curves: curves.step)


def read_series(log: IO[bytes]) -> tuple[dict[str, dict[int, float]], bool]:
    """Each metric that changes, by step, and whether lines were passed over. A repeated step counts as it came last."""
    size = log.seek(0, os.SEEK_END)
    is_sampled = size > logs.WINDOWS * logs.WINDOW_BYTES
    share = MOST_LINES // min(logs.WINDOWS, size // logs.WINDOW_BYTES + 1)
    series: dict[str, dict[int, float]] = defaultdict(dict)
    for window in logs.windows(log, size):
        # Thinned by shape, so that the rare lines which also hold an evaluation are kept.
        by_shape = defaultdict(list)
        for line in re.findall(STEP_LINE, window):
            by_shape[line[1].count(b":") + line[1].count(b"=")].append(line)
        for lines in by_shape.values():
            stride = -(-len(lines) * len(by_shape) // share)
            is_sampled |= stride > 1
            for step, rest in [*lines[::stride], lines[-1]]:
                for name, number in re.findall(PAIR, rest.decode(errors="replace"))[: 4 * MOST_CURVES]:
                    series[name][int(step)] = float(number)
    names = sorted(
        filter(lambda name: _is_a_curve(series[name]), series), key=lambda name: not re.search(SHOWN_FIRST, name)
    )
    return {name: dict(sorted(series[name].items())) for name in names[:MOST_CURVES]}, is_sampled


def _plot(points: Mapping[int, float]) -> tuple[str, float, float, int]:
    """An SVG path, the least and the greatest value, and how many are not finite."""
    finite = {step: value for step, value in points.items() if math.isfinite(value)}
    first, last, low, high = min(points), max(points), min(finite.values()), max(finite.values())
    path, is_joined = [], False
    for step, value in points.items():
        if step in finite:
            x = WIDTH * (step - first) / (last - first)
            y = MARGIN + (HEIGHT - 2 * MARGIN) * ((high / 2 - value / 2) / ((high / 2 - low / 2) or 1))
            path.append(f"L{x:.1f} {y:.1f}" if is_joined else f"M{x:.1f} {y:.1f}h0")
        is_joined = step in finite  # a value that is not finite breaks the line
    return "".join(path), low, high, len(points) - len(finite)


def _is_a_curve(points: Mapping[int, float]) -> bool:
    finite = {value for value in points.values() if math.isfinite(value)}
    diverged = not all(map(math.isfinite, points.values()))
    return len(points) >= FEWEST_POINTS and len(finite) > (0 if diverged else 1)


def _repeats(series: Mapping[str, Mapping[int, float]], found: Iterable[Curves]) -> bool:
    """Whether this is a log that was drawn already, as when a step prints a workload's."""
    name, points = next(iter(series.items()))
    for earlier in (curves.series.get(name, {}) for curves in found):
        shared = points.keys() & earlier.keys()
        if len(shared) >= FEWEST_POINTS and all(repr(points[step]) == repr(earlier[step]) for step in shared):
            return True
    return False
