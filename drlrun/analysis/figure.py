"""The learning-curve figure: a row for each env, with mean curves on the left and every seed's score on the right."""

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import EngFormatter

from drlrun.analysis.comparison import Comparison, Summary
from drlrun.analysis.groups import partition
from drlrun.core.text import printable

MAX_CURVES = 10
MAX_ROWS = 24
# Okabe and Ito's colours, with markers and dashes that also tell the groups apart in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
MARKERS = "osD^vPX<>*"
DASHES = ("-", "--", ":")
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "text.parse_math": False,  # labels are the user's text
    "text.usetex": False,
}


def write_figure(comparison: Comparison, *paths: Path) -> None:
    if not any(summary.runs for summary in comparison.summaries):
        return
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw(comparison)
        for path in paths:
            figure.savefig(path, dpi=200)
            figure.set_layout_engine("none")  # laying it out is half the work, and once is enough


def warm_up() -> None:
    """Load the backends and fonts, ahead of need."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(1, 1))
        figure.text(0, 0, "0")
        for kind in ("png", "pdf"):
            figure.savefig(io.BytesIO(), format=kind)


def draw(comparison: Comparison) -> Figure:
    scored = [summary for summary in comparison.summaries if summary.runs]
    rows = list(partition(scored, lambda summary: (summary.group.env, summary.unit)).values())[:MAX_ROWS]
    shown = [_highest(row) for row in rows]
    methods = list(dict.fromkeys(summary.group.method for row in shown for summary in row))
    heights = [2.6 + 0.16 * np.ceil(len(row) / _legend_columns(row)) for row in shown]
    figure = Figure(figsize=(6.75, sum(heights)), layout="constrained")
    panels = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)[:, 0]
    for panel, row, everyone in zip(panels, shown, rows, strict=True):
        _draw_row(panel, {summary: methods.index(summary.group.method) for summary in row}, len(everyone), comparison)
    return figure


def _highest(row: list[Summary]) -> list[Summary]:
    highest = sorted(row, key=lambda summary: -summary.mean)[:MAX_CURVES]
    return [summary for summary in row if summary in highest]


def _draw_row(panel: SubFigure, styles: dict[Summary, int], groups: int, comparison: Comparison) -> None:
    final = comparison.stat == "final"
    curves, seeds = panel.subplots(1, 2, sharey=final, width_ratios=(1, 0.16 + 0.03 * len(styles)))
    for position, (summary, style) in enumerate(styles.items()):
        look = {"color": COLOURS[style % len(COLOURS)], "marker": MARKERS[style % len(MARKERS)]}
        _draw_curve(curves, summary, DASHES[style // len(COLOURS) % len(DASHES)], look)
        _draw_seeds(seeds, summary, position, look)
    row = list(styles)
    cut = f" (the highest {len(row)} of {groups} groups)" if groups > len(row) else ""
    curves.set(title=_label(row[0].group.env) + cut, xlabel=_label(row[0].unit), ylabel=_label(comparison.metric))
    curves.xaxis.set_major_formatter(EngFormatter(sep=""))
    curves.set_xlim(left=0)
    _fit_to_data(curves, row)
    seeds.set(xticks=[], xlim=(-0.6, len(row) - 0.3), xlabel="final, by seed" if final else "area, by seed")
    if any(len(summary.runs) > 1 for summary in row):
        seeds.set_title("mean, 95% interval", loc="right", fontsize=7, color="#555555")
    panel.legend(loc="outside lower center", ncols=_legend_columns(row))


def _draw_curve(axes: Axes, summary: Summary, dashes: str, look: dict[str, Any]) -> None:
    band = summary.band
    every = slice((len(band.steps) - 1) % (stride := max(1, len(band.steps) // 10)), None, stride)
    axes.plot(band.steps, band.mean, ls=dashes, lw=1.4, ms=3.5, markevery=every, label=_legend_entry(summary), **look)
    axes.fill_between(band.steps, band.low, band.high, color=look["color"], alpha=0.15, lw=0)


def _draw_seeds(axes: Axes, summary: Summary, position: int, look: dict[str, Any]) -> None:
    offsets = np.linspace(-0.3, 0.1, len(summary.scores))
    axes.plot(position + offsets, summary.scores, ls="", ms=3, mew=0, alpha=0.6, **look)
    axes.plot(position + 0.3, summary.mean, marker="_", ms=7, mew=1.5, color=look["color"])
    if summary.interval:
        axes.plot([position + 0.3] * 2, summary.interval, lw=1.2, color=look["color"])


def _fit_to_data(axes: Axes, row: list[Summary]) -> None:
    """The band of two or three seeds can be many times wider than the data, and would flatten the curves."""
    values = np.concatenate([run.curve(summary.metric).values for summary in row for run in summary.runs])
    low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    if low < high:
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, low - 0.15 * (high - low)), min(top, high + 0.15 * (high - low)))


def _legend_entry(summary: Summary) -> str:
    scored, started = len(summary.runs), len(summary.group.runs)
    seeds = f"{scored} of {started} seeds" if scored < started else f"{scored} seeds" if scored > 1 else "1 seed"
    return f"{_label(summary.group.name)} ({seeds})"


def _legend_columns(row: list[Summary]) -> int:
    return max(1, min(len(row), 105 // (8 + max(len(_legend_entry(summary)) for summary in row))))


def _label(text: str) -> str:
    return printable(text, 80)
