"""A comparison in words and tables, verdict first. The terminal, `str` and a notebook each show this one page."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from drlrun.analysis.across_envs import AcrossEnvs, Improvement, featured
from drlrun.analysis.comparison import TASK_KEYS, Comparison
from drlrun.analysis.divergence import direction
from drlrun.analysis.identity import CODE, partition
from drlrun.analysis.markup import Block, Heading, Line, Listing, Table
from drlrun.analysis.pairs import Pair
from drlrun.analysis.summary import Summary
from drlrun.analysis.tables import why_no_interval
from drlrun.core.text import counted, number

MAX_NAMED = 10  # runs left out for one reason


def page(comparison: Comparison) -> list[Block]:
    judged = f"{comparison.stat} {comparison.shown(comparison.metric)}"
    blocks: list[Block] = [Heading("Verdict", judged), Listing("", list(_headlines(comparison)))]
    blocks += [Line(f"  {text}", "bad") for text in _divergences(comparison)]
    for env, summaries in comparison.by_env.items():
        ranked = _ranked(summaries)
        blocks += [Heading(comparison.shown(env)), _table(ranked, comparison), *_seeds(ranked), *_differences(ranked)]
        blocks += _pairs([pair for pair in comparison.pairs if pair.a.group.env == env])
    if comparison.across_envs:
        blocks += _across_envs(comparison.across_envs, comparison)
    elif len(comparison.by_env) > 1:
        blocks.append(Heading("", "No ranking across envs: that needs two methods with scores on the same envs."))
    blocks += _left_out(comparison)
    if comparison.notes:
        blocks += [Heading("Notes"), *(Line(f"  {note}", "warning") for note in comparison.notes)]
    return blocks


def caveats(comparison: Comparison) -> list[str]:
    """What a figure or a table must say of itself, since it travels without the rest of the page."""
    summaries, sentences = comparison.scored, []
    hidden = sorted({key for summary in summaries for key in summary.differences})
    hidden.sort(key=lambda key: not key.startswith((CODE, "total_steps", *TASK_KEYS)))
    if hidden:
        sentences.append(f"Beyond their labels, the groups also differ in {listed(hidden, 5, 'other settings')}.")
    if any(summary.diverged for summary in summaries):
        sentences.append(f"A seed that diverged takes the {_worst(comparison)} value that any run logged on its env.")
    if any(run.reached_stop_score for summary in summaries for run in summary.runs):
        sentences.append("A run that reached stop.score ended there, and is held at its last value.")
    return sentences


def seed_counts(summaries: Sequence[Summary]) -> str:
    fewest, most = min(len(s.runs) for s in summaries), max(len(s.runs) for s in summaries)
    return f"{fewest} to {most} seeds" if fewest < most else counted(most, "seed")


def losses(summaries: Sequence[Summary]) -> str:
    """How many of their seeds diverged or have no score, in brackets; empty if none."""
    counts = {
        "diverged": sum(summary.diverged for summary in summaries),
        "left out": sum(len(summary.group.runs) - len(summary.runs) for summary in summaries),
    }
    text = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f" ({text})" if text else ""


def listed(names: Sequence[str], most: int, others: str) -> str:
    names = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} {others}"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def interval_text(interval: tuple[float, float] | None, otherwise: str | None) -> str:
    return f"{number(interval[0])} to {number(interval[1])}" if interval else otherwise or ""


def _worst(comparison: Comparison) -> str:
    return "lowest" if direction(comparison.metric) > 0 else "highest"


def _ranked(summaries: list[Summary]) -> list[Summary]:
    return sorted(summaries, key=lambda summary: -summary.mean if summary.runs else math.inf)


def _headlines(comparison: Comparison) -> Iterator[tuple[str, str]]:
    for env, summaries in comparison.by_env.items():
        leader = _ranked(summaries)[0]
        rivals = [(pair.b.name, pair.verdict) for pair in comparison.pairs if pair.a is leader]
        if len(rivals) == 1:
            text = _pair(next(pair for pair in comparison.pairs if pair.a is leader))
        elif rivals:
            text = _standing(leader.name, rivals)
        elif leader.runs:
            spread = f", 95% interval {interval_text(leader.interval, '')}" if leader.interval else ""
            text = f"{leader.name} scores {number(leader.mean)} ({seed_counts([leader])}{spread})"
        else:
            text = "no run has a score"
        yield comparison.shown(env), text
    if (across := comparison.across_envs) and across.improvements:
        first, names = across.aggregates[0], comparison.names
        rivals = [(names[pair.b.method], pair.verdict) for pair in across.improvements if pair.a is first]
        yield "Across envs", _standing(names[first.method], rivals)


def _standing(leader: str, rivals: list[tuple[str, str]]) -> str:
    by_verdict = {verdict: [name for name, its in rivals if its == verdict] for _, verdict in rivals}
    everyone = f"the other {len(rivals):,}" if len(by_verdict) == 1 and len(rivals) > 2 else None
    words = {
        "higher": "is higher than",
        "lower": "is more often lower than",
        "no clear difference": "shows no clear difference from",
        "too few seeds to tell": "has too few seeds to tell it from",
    }
    claims = [f"{words[v]} {everyone or listed(by_verdict[v], 3, 'more')}" for v in words if v in by_verdict]
    return f"{leader} {'' if 'higher' in by_verdict else 'leads, but '}{', and '.join(claims)}"


def _divergences(comparison: Comparison) -> Iterator[str]:
    for summary in comparison.scored:
        if worst := [final for run, final in zip(summary.runs, summary.finals, strict=True) if run.diverged]:
            env = comparison.shown(summary.group.env)
            yield (
                f"{summary.name} diverged on {len(worst)} of {seed_counts([summary])}. Each ends at "
                f"{number(worst[0])}, the {_worst(comparison)} value that any run logged on {env}."
            )


def _table(ranked: list[Summary], comparison: Comparison) -> Table:
    final = comparison.stat == "final"
    marks = {summary.goal for summary in ranked if summary.goal is not None}
    columns = {
        "": [summary.name for summary in ranked],
        "seeds": [_seed_count(summary) for summary in ranked],
        comparison.stat: [number(summary.mean) for summary in ranked],
        "95% interval": [interval_text(s.interval, why_no_interval(s.scores)) for s in ranked],
        "auc" if final else "final": [
            number((s.areas if final else s.finals).mean()) if s.runs else "–" for s in ranked
        ],
        "success": [f"{s.success:.0%}" if math.isfinite(s.success) else "–" for s in ranked],
    }
    if marks:
        heading = f"steps to {number(min(marks))}" if len(marks) == 1 else "steps to solve"
        columns[heading] = [_steps_to_solve(summary) for summary in ranked]
    columns["wall"] = [f"{number(s.wall_seconds)} s" if math.isfinite(s.wall_seconds) else "–" for s in ranked]
    shown = {heading: cells for i, (heading, cells) in enumerate(columns.items()) if i < 4 or set(cells) != {"–"}}
    return Table(
        list(shown), [list(row) for row in zip(*shown.values(), strict=True)], {(i, 2) for i in range(len(ranked))}
    )


def _seed_count(summary: Summary) -> str:
    scored, started = len(summary.runs), len(summary.group.runs)
    count = f"{scored}/{started}" if scored < started else str(scored)
    return f"{count} ({summary.diverged} diverged)" if summary.diverged else count


def _steps_to_solve(summary: Summary) -> str:
    solved, seeds = np.isfinite(summary.steps_to_solve).sum(), len(summary.steps_to_solve)
    median = f"{summary.median_steps_to_solve:,.0f}" if math.isfinite(summary.median_steps_to_solve) else "–"
    return f"{median} ({solved}/{seeds})" if solved < seeds else median


def _seeds(ranked: list[Summary]) -> Iterator[Listing]:
    def scores(summary: Summary) -> str:
        each = zip(summary.runs, summary.scores, strict=True)
        return "  ".join(f"{run.seed}: {'diverged' if run.diverged else number(score)}" for run, score in each)

    if rows := [(summary.name, scores(summary)) for summary in ranked if summary.runs]:
        yield Listing("Seed: score", rows)


def _differences(ranked: list[Summary]) -> Iterator[Listing]:
    preset_keys = {key for summary in ranked for key in summary.group.preset_keys}
    for title, from_preset in ("Differences that presets brought in", True), ("Other differences", False):
        rows = [
            (s.name, " ".join(f"{key}={s.differences[key]}" for key in keys))
            for s in ranked
            if (keys := [key for key in s.differences if (key in preset_keys) == from_preset])
        ]
        if rows:
            yield Listing(title, rows)


def _pairs(pairs: list[Pair]) -> Iterator[Block]:
    if len(pairs) > 1:  # a single one is the headline
        shown = featured(pairs)
        which = "" if shown is pairs else f"; the leader's {len(shown)} of {len(pairs):,}"
        yield Heading("", f"Pairs (Welch's test with Holm's correction, at 5%{which})")
        yield from (Line(f"  {_pair(pair)}") for pair in shown)


def _pair(pair: Pair) -> str:
    gap = [f"by {number(pair.a.mean - pair.b.mean)}"] if pair.significant else []
    return _sentence(pair.a.name, pair.b.name, pair, gap)


def _sentence(a: str, b: str, pair: Pair | Improvement, details: list[str]) -> str:
    p = [] if pair.p is None else ["p < 0.001" if pair.p < 0.001 else f"p = {pair.p:.2g}"]
    remark = f" ({', '.join([*details, *p])})" if p else ""
    return f"{a} is {pair.verdict} than {b}{remark}" if pair.significant else f"{a} and {b}: {pair.verdict}{remark}"


def _across_envs(across: AcrossEnvs, comparison: Comparison) -> Iterator[Block]:
    names = comparison.names
    by_method = partition(comparison.scored, lambda summary: summary.group.method)
    yield Heading("Across envs", f"{', '.join(map(comparison.shown, across.ranges))}; {across.scale}")
    rows = [
        [
            names[each.method] + losses(by_method[each.method]),
            number(each.iqm),
            interval_text(each.interval, why_no_interval(min(each.strata, key=len)) or "no spread observed"),
        ]
        for each in across.aggregates
    ]
    yield Table(["", "interquartile mean", "95% stratified bootstrap"], rows, {(i, 1) for i in range(len(rows))})
    if across.improvements:
        yield Heading("", "Probability of improvement (stratified rank test with Holm's correction, at 5%)")
    for pair in featured(across.improvements):
        probability = f"{pair.probability:.0%}" + (" [{:.0%}, {:.0%}]".format(*pair.interval) if pair.interval else "")
        yield Line(f"  {_sentence(names[pair.a.method], names[pair.b.method], pair, [probability])}")
    if across.left_out:
        yield Line(f"On one env only, so not ranked: {'; '.join(names[method] for method in across.left_out)}", "dim")


def _left_out(comparison: Comparison) -> Iterator[Block]:
    if comparison.left_out:
        yield Heading(f"Left out of the figures: {len(comparison.left_out):,}")
    for why, same in partition(comparison.left_out, lambda entry: entry[1]).items():
        yield Line(f"  {why}", "bad" if why.startswith(("failed", "damaged", "unreadable")) else "warning")
        yield from (Line(f"    {run.folder}", "dim") for run, _ in same[:MAX_NAMED])
        if len(same) > MAX_NAMED:
            yield Line(f"    and {len(same) - MAX_NAMED:,} more, listed in runs.csv", "dim")
