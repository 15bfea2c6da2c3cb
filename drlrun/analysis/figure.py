"""The learning-curve figure: for each env, the mean curves, and beside them every seed's score."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.gridspec import SubplotSpec
from matplotlib.ticker import EngFormatter, MaxNLocator

from drlrun.analysis.across_figure import draw_across
from drlrun.analysis.comparison import Comparison
from drlrun.analysis.curves import mean_band
from drlrun.analysis.identity import partition
from drlrun.analysis.look import BANDS, Look
from drlrun.analysis.page import caveats, losses, seed_counts
from drlrun.analysis.style import COLOURS, framed, label, pens, styled
from drlrun.analysis.summary import Summary
from drlrun.core.errors import require

MAX_CURVES = len(COLOURS)
MAX_PANELS = 60
Pen = dict[str, Any]


def draw(comparison: Comparison, **look: Any) -> Figure:
    """The keywords are the fields of `Look`."""
    require(comparison.scored, "No run has a score, so there is nothing to draw.")
    with styled():
        return _draw(comparison, Look(**look))


def write_figures(comparison: Comparison, out: Path, look: Look) -> None:
    with styled():
        for name, figure in _figures(comparison, look):
            for suffix in "png", "pdf":
                figure.savefig(out / f"{name}.{suffix}", dpi=200)
                figure.set_layout_engine("none")  # laying it out is half the work, and once is enough


def pictures(comparison: Comparison) -> Iterator[bytes]:
    """Each figure as a PNG."""
    for _, figure in _figures(comparison, Look()):
        with styled(), io.BytesIO() as file:
            figure.savefig(file, format="png", dpi=150)
            picture = file.getvalue()
        yield picture


def warm_up() -> None:
    """Load the backends and fonts, ahead of need."""
    with styled():
        figure = Figure(figsize=(1, 1))
        figure.text(0, 0, "0")
        for kind in ("png", "pdf"):
            figure.savefig(io.BytesIO(), format=kind)


def _figures(comparison: Comparison, look: Look) -> list[tuple[str, Figure]]:
    with styled():
        curves = [("curves", _draw(comparison, look))] if comparison.scored else []
        pen = _pens(comparison)
        return curves + ([("across_envs", draw_across(comparison, pen, look))] if comparison.across_envs else [])


def _leagues(comparison: Comparison) -> list[list[Summary]]:
    """The groups of each panel."""
    return list(partition(comparison.scored, lambda summary: (summary.group.env, summary.unit)).values())


def _highest(league: list[Summary]) -> list[Summary]:
    highest = sorted(league, key=lambda summary: -summary.mean)[:MAX_CURVES]
    return [summary for summary in league if summary in highest]


def _pens(comparison: Comparison) -> dict[str, Pen]:
    """The methods that are drawn come first, so that no colour is used twice while another is free."""
    drawn = {summary.group.method for league in _leagues(comparison) for summary in _highest(league)}
    return pens(sorted(comparison.names, key=lambda method: method not in drawn))


def _draw(comparison: Comparison, look: Look) -> Figure:
    leagues, pen = _leagues(comparison)[:MAX_PANELS], _pens(comparison)
    shown = [summary for league in leagues for summary in _highest(league)]
    columns = min(look.columns or _columns(len(leagues), look), len(leagues))
    rows = math.ceil(len(leagues) / columns)
    height = look.height or min(max(0.62 * look.width / columns, 1.6), 2.7)
    by_method = partition(shown, lambda summary: summary.group.method)
    legend = [(comparison.names[m] + losses(by_method[m]), pen[m]) for m in pen if m in by_method]
    figure, body = framed(look.width, rows * height, legend, _notes(comparison, shown, look) if look.notes else "")
    grid = body.add_gridspec(rows, columns)
    firsts: dict[str, Axes] = {}
    for i, league in enumerate(leagues):
        env = league[0].group.env
        first = _draw_panel(
            body, grid[i], {s: pen[s.group.method] for s in _highest(league)}, comparison, look, columns
        )
        cut = f" (top {MAX_CURVES} of {len(league)})" if len(league) > MAX_CURVES else ""
        first.set_title(label(comparison.shown(env)) + cut)
        first.set_ylabel("" if i % columns else label(comparison.shown(comparison.metric)))
        if firsts.setdefault(env, first) is not first:  # the same env, with steps in another unit
            first.sharey(firsts[env])
    for env, first in firsts.items():
        _fit_to_data(first, [summary for summary in shown if summary.group.env == env])
    for axes in figure.axes:  # ticks are made when it is saved, which may be under other settings
        axes.tick_params(labelsize=7 if columns > 1 else 8)
    return figure


def _columns(panels: int, look: Look) -> int:
    return max(1, min(int(look.width // 2.2), math.ceil(math.sqrt(panels))))


def _notes(comparison: Comparison, shown: list[Summary], look: Look) -> str:
    several, sentences = any(len(summary.runs) > 1 for summary in shown), []
    if any(map(_has_curve, shown)):
        band = f", with the {BANDS[look.band]}" if look.band != "none" else ""
        sentences.append(f"Lines: the mean of {seed_counts(shown)}{band}." if several else "Lines: one seed each.")
    if look.seeds or not all(map(_has_curve, shown)):
        score = "final value" if comparison.stat == "final" else "area under the curve"
        crosses = " (×: diverged)" if any(summary.diverged for summary in shown) else ""
        sentences.append(f"Dots: each seed's {score}{crosses}{', with their mean and its 95% interval' * several}.")
    if (panels := len(_leagues(comparison))) > MAX_PANELS:
        sentences.append(f"Only the first {MAX_PANELS} of {panels} envs are drawn.")
    return " ".join([*sentences, *caveats(comparison)])


def _has_curve(summary: Summary) -> bool:
    """A run that was evaluated only at its end has none."""
    seeds = zip(summary.runs, summary.curves, strict=True)
    return any(len(curve.steps) > 1 and not run.diverged for run, curve in seeds)


def _draw_panel(
    body: SubFigure, place: SubplotSpec, panel: dict[Summary, Pen], comparison: Comparison, look: Look, columns: int
) -> Axes:
    """Returns its leftmost axes."""
    seeds: Axes | None
    if not any(map(_has_curve, panel)):
        first = seeds = body.add_subplot(place)
    else:
        strip = (0.06 + 0.035 * len(panel)) * math.sqrt(columns)
        places = place.subgridspec(1, 2, width_ratios=(1, strip), wspace=0) if look.seeds else [place]
        first = body.add_subplot(places[0])
        seeds = body.add_subplot(places[1], sharey=first) if look.seeds else None
        for turn, (summary, pen) in enumerate(panel.items()):
            _draw_curve(first, summary, pen, look.band, turn / len(panel), min(0.18, 0.6 / len(panel)))
        first.set(xlabel=label(comparison.shown(next(iter(panel)).unit)), xlim=(0, None))
        first.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator("auto", steps=[1, 2, 5, 10]))
    if seeds:
        for position, (summary, pen) in enumerate(panel.items()):
            _draw_seeds(seeds, summary, position, pen, 3 if columns == 1 or seeds is first else 2.2)
        seeds.set(xticks=[], xlim=(-0.7, len(panel) - 0.3), xlabel="final" if comparison.stat == "final" else "area")
    if seeds and seeds is not first:
        seeds.tick_params(left=False, labelleft=False)
        seeds.spines.left.set_visible(False)
    return first


def _draw_curve(axes: Axes, summary: Summary, pen: Pen, kind: str, turn: float, opacity: float) -> None:
    """Groups take turns with their markers, so that curves that coincide all show."""
    band = mean_band(summary.curves, kind)
    stride = max(1, len(band.steps) // 5)
    axes.plot(
        band.steps, band.mean, markevery=slice(int(turn * stride), None, stride), label=label(summary.name), **pen
    )
    axes.fill_between(band.steps, band.low, band.high, color=pen["color"], alpha=opacity, lw=0)


def _draw_seeds(axes: Axes, summary: Summary, position: int, pen: Pen, size: float) -> None:
    places, colour = position + np.linspace(-0.3, 0.05, len(summary.scores)), pen["color"]
    diverged = np.array([run.diverged for run in summary.runs])
    axes.plot(places[~diverged], summary.scores[~diverged], pen["marker"], ms=size, mew=0, alpha=0.6, color=colour)
    axes.plot(places[diverged], summary.scores[diverged], "x", ms=size + 1, mew=0.9, color=colour)
    axes.plot(position + 0.28, summary.mean, marker="_", ms=2 * size, mew=1.4, color=colour)
    if summary.interval:
        axes.plot([position + 0.28] * 2, summary.interval, lw=1, color=colour)


def _fit_to_data(axes: Axes, summaries: list[Summary]) -> None:
    """The band of two or three seeds can be many times wider than the data, and would flatten the curves."""
    values = np.concatenate([curve.values for summary in summaries for curve in summary.curves])
    low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    axes.autoscale(axis="y")
    if low < high:
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, low - 0.15 * (high - low)), min(top, high + 0.15 * (high - low)))
