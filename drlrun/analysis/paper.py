"""The table for a paper: a row for each method and a column for each env, with no more digits than are known."""

from drlrun.analysis.comparison import Comparison
from drlrun.analysis.divergence import direction
from drlrun.analysis.markup import Table
from drlrun.analysis.page import caveats, losses, seed_counts
from drlrun.analysis.summary import Summary
from drlrun.core.text import number

MOST_ENVS_ACROSS = 3  # more go down the page, unless the methods are more still


def paper_table(comparison: Comparison) -> tuple[Table, str]:
    """With its caption."""
    methods, envs, across = comparison.names, list(comparison.by_env), comparison.across_envs
    cells = {(summary.group.method, summary.group.env): summary for summary in comparison.summaries}
    best = _unbeaten(comparison)
    header = ["", *map(comparison.shown, envs)]
    rows = [[name, *(_score(cells.get((method, env))) for env in envs)] for method, name in methods.items()]
    bold = {(i, j) for i, m in enumerate(methods) for j, env in enumerate(envs, 1) if cells.get((m, env)) in best}

    what = f"{'Final' if comparison.stat == 'final' else 'Area under'} {comparison.shown(comparison.metric)}"
    caption = [f"{what}: mean of {seed_counts(comparison.scored)}"]
    caption[0] += " ± half its 95% interval." if any(summary.interval for summary in comparison.scored) else "."
    if bold:
        sound = " and never diverged" if any(summary.diverged for summary in comparison.scored) else ""
        caption.append(f"Bold: the best mean, and any that is not clearly worse{sound} (Welch's test, Holm, 5%).")
    if across:
        iqms = {each.method: _iqm(each.iqm, each.interval) for each in across.aggregates}
        header.append("IQM")
        rows = [[*row, iqms.get(method, "–")] for method, row in zip(methods, rows, strict=True)]
        caption.append(f"IQM: the interquartile mean across envs, where {across.scale}, with its 95% interval.")
    if len(envs) > max(MOST_ENVS_ACROSS, len(methods)):
        header, *rows = map(list, zip(header, *rows, strict=True))
        bold = {(column - 1, row + 1) for row, column in bold}
    return Table(header, rows, bold), " ".join([*caption, *caveats(comparison)])


def rounded(values: list[float], half_width: float) -> list[str]:
    """To the half width's first digit, or its second if the first is 1 or 2."""
    mantissa, exponent = f"{half_width:.1e}".split("e")
    places = (float(mantissa) < 3) - int(exponent)
    return [f"{round(value, places):z,.{max(places, 0)}f}".replace("-", "−") for value in values]


def _score(summary: Summary | None) -> str:
    if summary is None or not summary.runs:
        return "–"
    if summary.interval is None:
        return number(summary.mean).replace("-", "−") + losses([summary])
    half_width = summary.interval[1] - summary.mean
    return " ± ".join(rounded([summary.mean, half_width], half_width)) + losses([summary])


def _iqm(iqm: float, interval: tuple[float, float] | None) -> str:
    if interval is None:
        return number(iqm).replace("-", "−")
    return "{} ({} to {})".format(*rounded([iqm, *interval], (interval[1] - interval[0]) / 2))


def _unbeaten(comparison: Comparison) -> set[Summary]:
    """On each env where the tests tell some group from the best one: the best, and those that they do not.

    Diverged seeds widen a group's interval, which must not earn it a place among these.
    """
    unbeaten = set()
    for summaries in comparison.by_env.values():
        best = max((s for s in summaries if s.runs), key=lambda s: direction(comparison.metric) * s.mean, default=None)
        pairs = [pair for pair in comparison.pairs if best in (pair.a, pair.b)]
        if best and any(pair.significant for pair in pairs):
            level = [pair for pair in pairs if pair.p is not None and not pair.significant]
            unbeaten |= {best, *(summary for pair in level for summary in (pair.a, pair.b) if not summary.diverged)}
    return unbeaten
