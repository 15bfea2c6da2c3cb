"""The figure across envs: each method's interquartile mean, and its performance profile."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from drlrun.analysis.comparison import Comparison
from drlrun.analysis.identity import partition
from drlrun.analysis.look import Look
from drlrun.analysis.page import caveats, listed, losses, seed_counts
from drlrun.analysis.style import COLOURS, framed
from drlrun.core.text import printable

LEVELS = 201


def draw_across(comparison: Comparison, pens: dict[str, dict[str, Any]], look: Look) -> Figure:
    across = comparison.across_envs
    assert across
    shown = across.aggregates[: len(COLOURS)]
    scored = [summary for summary in comparison.scored if summary.group.env in across.ranges]
    by_method = partition(scored, lambda summary: summary.group.method)
    names = {each.method: comparison.names[each.method] for each in shown}
    legend = [(names[method] + losses(by_method[method]), pen) for method, pen in pens.items() if method in names]
    notes = [
        f"{listed([comparison.shown(env) for env in across.ranges], 4, 'more envs')}, {seed_counts(scored)} each.",
        f"Scores are normalised: {across.scale}. Intervals: 95%, by stratified bootstrap.",
        *(
            [f"The top {len(shown)} of {len(across.aggregates)} methods."]
            if len(shown) < len(across.aggregates)
            else []
        ),
        *caveats(comparison),
    ]
    narrow = look.width < 4.5
    height = (look.height or 2.2) * (2 if narrow else 1)
    figure, body = framed(look.width, height, legend, " ".join(notes) if look.notes else "")
    means, profiles = body.subplots(*((2, 1) if narrow else (1, 2)), squeeze=False).flat
    means.use_sticky_edges = False  # or the bars would touch the axis

    scores = np.concatenate([stratum for each in shown for stratum in each.strata])
    levels = np.linspace(min(scores.min(), 0), max(scores.max(), 1), LEVELS)
    for line, each in enumerate(shown):
        pen = pens[each.method]
        means.plot(each.iqm, line, **pen | {"ms": 4.5})
        if each.interval:
            means.barh(line, np.ptp(each.interval), 0.55, each.interval[0], color=pen["color"], alpha=0.3, lw=0)
        share, low, high = each.profile(levels)
        profiles.plot(levels, share, markevery=(4 * line, LEVELS // 5), **pen)
        profiles.fill_between(levels, low, high, color=pen["color"], alpha=min(0.18, 0.6 / len(shown)), lw=0)
    means.set_yticks(range(len(shown)), [printable(name, 28) for name in names.values()])
    means.set(title="Interquartile mean", xlabel="normalised score", ylim=(len(shown) - 0.4, -0.6))
    means.grid(axis="x")
    means.grid(False, axis="y")
    profiles.set(title="Performance profile", xlabel="normalised score", ylabel="share of runs at or above it")
    return figure
