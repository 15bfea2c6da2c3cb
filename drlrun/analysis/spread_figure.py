"""The figure of `drlrun variance`: a line for each estimator, with its variance and, where known, its bias."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from drlrun.analysis.spread import Measured
from drlrun.analysis.stats import Interval
from drlrun.analysis.style import COLOURS, GREY, styled
from drlrun.core.text import printable


def write_figure(rows: Sequence[Measured], exact_norm: float | None, title: str, path: Path) -> None:
    with styled({"axes.grid.axis": "both"}):
        figure = Figure(figsize=(6.75, 1 + 0.22 * len(rows)), layout="constrained")
        figure.suptitle(printable(title, 120), fontsize=9)
        variance, *others = figure.subplots(1, 1 if exact_norm is None else 2, sharey=True, squeeze=False)[0]
        _draw(variance, [(row.variance, row.variance_ci) for row in rows], COLOURS[0])
        if min(row.variance for row in rows) > 0:
            _log_scale(variance)
        variance.set_xlabel("variance of the gradient, 95% interval")
        variance.set_yticks(range(len(rows)), [printable(row.name, 40) for row in rows])
        variance.set_ylim(len(rows) - 0.5, -0.5)
        for bias in others:
            _draw(bias, [(row.bias or 0, row.bias_ci) for row in rows], COLOURS[1])
            bias.axvline(exact_norm or 0, ls="--", lw=0.8, color=GREY)
            bias.set_xlim(left=0)
            bias.set_xlabel("bias, 95% interval (dashed: the gradient's norm)")
        figure.savefig(path, dpi=200)


def _log_scale(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")


def _draw(axes: Axes, points: list[tuple[float, Interval | None]], colour: str) -> None:
    for line, (value, interval) in enumerate(points):
        axes.plot(value, line, "o", ms=3.5, color=colour, clip_on=False)
        if interval:
            axes.plot(interval, (line, line), lw=1.2, color=colour)
