"""Pieces of HTML that the report and the site share. All text from a run goes through `escape`."""

from __future__ import annotations

import math
from collections.abc import Mapping

from doctorial.archive.curves import Curves
from doctorial.reports.text import CONTROL

WIDTH, HEIGHT, MARGIN = 300, 100, 4
CLUSTER_WORDS = {"real": "a real cluster", "emulated": "the emulated cluster", "local": "a local shell"}


def escape(value: object) -> str:
    text = str(value).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    return text if text.isprintable() or text.replace("\n", "").isprintable() else CONTROL.sub("\ufffd", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def moment(started: str) -> str:
    return f'<time datetime="{escape(started[:19])}Z">{escape(started[:16].replace("T", " "))} UTC</time>'


def output(text: str) -> str:
    """It scrolls, so it takes the keyboard's focus."""
    return f'<samp class="dt-log" tabindex="0">{escape(text)}</samp>'


def charts(curves: Curves, most: int | None = None) -> str:
    figures = "".join(_chart(name, points) for name, points in list(curves.series.items())[:most])
    source = f"From the log of {escape(curves.source)}" + (", sampled" if curves.is_sampled else "")
    return f'<div class="dt-charts">{figures}</div><p class="dt-source">{source}.</p>'


def _chart(name: str, points: Mapping[int, float]) -> str:
    finite = {step: value for step, value in points.items() if math.isfinite(value)}
    steps, values = list(points), list(points.values())
    low, high = min(finite.values()), max(finite.values())
    path, pen = [], "M"
    for step, value in points.items():
        if step in finite:
            x = WIDTH * (step - steps[0]) / (steps[-1] - steps[0])
            y = MARGIN + (HEIGHT - 2 * MARGIN) * ((high / 2 - value / 2) / ((high / 2 - low / 2) or 1))
            path.append(f"{pen}{x:.1f} {y:.1f}" + "h0" * (pen == "M"))
        pen = "L" if step in finite else "M"  # a value that is not finite breaks the line
    lost = f", {len(points) - len(finite):,} not finite" if len(finite) < len(points) else ""
    label = f"{escape(name)} goes from {values[0]:.4g} at step {steps[0]} to {values[-1]:.4g} at step {steps[-1]}"
    return (
        f'<figure class="dt-chart"><figcaption><b>{escape(name)}</b> <span>{values[-1]:.4g}{lost}</span></figcaption>'
        f'<div class="dt-y"><span>{high:.3g}</span><span>{low:.3g}</span></div>'
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" preserveAspectRatio="none" role="img" aria-label="{label}">'
        f'<path d="{"".join(path)}"/></svg>'
        f'<div class="dt-x"><span>step {steps[0]}</span><span>{steps[-1]}</span></div></figure>'
    )
