"""A comparison in the terminal."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from drlrun.analysis.across_envs import AcrossEnvs, featured
from drlrun.analysis.comparison import Comparison, Pair, Summary
from drlrun.analysis.groups import partition
from drlrun.analysis.tables import why_no_interval
from drlrun.core.text import printable
from drlrun.display.terminal import make_console, number, shell_path

MAX_NAMED = 10  # runs left out for one reason


def print_comparison(comparison: Comparison) -> None:
    console = make_console()
    for env, summaries in comparison.by_env.items():
        ranked = sorted(summaries, key=lambda summary: -summary.mean if summary.runs else math.inf)
        console.print(
            Text.assemble("\n", (printable(env), "bold"), f"  {comparison.stat} {printable(comparison.metric)}")
        )
        console.print(_table(ranked, comparison))
        pairs = [pair for pair in comparison.pairs if pair.a.group.env == env]
        for part in (*_seeds(ranked), *_differences(ranked), *_verdicts(pairs)):
            console.print(part)
    if comparison.across_envs:
        console.print(Group(*_across_envs(comparison.across_envs)))
    elif len(comparison.by_env) > 1:
        console.print("\nNo ranking across envs: that needs two methods with scores on the same envs.", style="dim")
    for line in _left_out(comparison):
        console.print(line, soft_wrap=True)
    for note in comparison.notes:
        console.print(Text.assemble(("\nNote ", "yellow"), printable(note, 1000)))


def print_files(out: Path) -> None:
    figure = [("Figure", shell_path(out / "curves.png"), " and .pdf")] if (out / "curves.png").exists() else []
    board = [("Bands ", f"drlrun board {shell_path(out)}", " (Custom Scalars tab)")] if figure else []
    console = make_console()
    console.print()
    for name, path, remark in (*figure, ("Tables", f"{shell_path(out)}/*.csv", ""), *board):
        console.print(Text.assemble((f"{name} ", "dim"), path, (remark, "dim")), soft_wrap=True)


def interval_text(interval: tuple[float, float] | None, otherwise: str | None) -> str:
    return f"{number(interval[0])} to {number(interval[1])}" if interval else otherwise or ""


def grid(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", border_style="dim", padding=(0, 1, 0, 0))
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _table(ranked: list[Summary], comparison: Comparison) -> Table:
    other = "auc" if comparison.stat == "final" else "final"
    thresholds = {summary.solved_return for summary in ranked if summary.solved_return is not None}
    solve = [f"steps to {min(thresholds):g}" if len(thresholds) == 1 else "steps to solve"] if thresholds else []
    table = grid("", "seeds", comparison.stat, "95% interval", other, *solve, "wall")
    for summary in ranked:
        scored, started = len(summary.runs), len(summary.group.runs)
        table.add_row(
            printable(summary.group.name),
            Text(f"{scored}/{started}", "red") if scored < started else str(scored),
            Text(number(summary.mean), "bold"),
            interval_text(summary.interval, why_no_interval(summary.scores)),
            number((summary.areas if other == "auc" else summary.finals).mean()) if scored else "–",
            *([_steps_to_solve(summary)] if solve else []),
            f"{summary.wall_seconds:,.1f} s" if math.isfinite(summary.wall_seconds) else "–",
        )
    return table


def _steps_to_solve(summary: Summary) -> str:
    solved, seeds = np.isfinite(summary.steps_to_solve).sum(), len(summary.steps_to_solve)
    median = f"{summary.median_steps_to_solve:,.0f}" if math.isfinite(summary.median_steps_to_solve) else "–"
    return f"{median} ({solved}/{seeds})" if solved < seeds else median


def _listing(title: str, rows: Sequence[tuple[str, str]]) -> Iterator[RenderableType]:
    if rows:
        yield Text(f"\n{title}", "dim")
        width, column = make_console().width, min(max(len(printable(name)) for name, _ in rows), 40)
        for name, text in rows:
            line = f"  {printable(name):<{column}}  {printable(text, 2000)}"
            yield Text(textwrap.fill(line, width, subsequent_indent=" " * (column + 4), break_on_hyphens=False))


def _seeds(ranked: list[Summary]) -> Iterator[RenderableType]:
    rows = [(s.group.name, " ".join(map(number, np.sort(s.scores)[::-1]))) for s in ranked if len(s.runs) > 1]
    yield from _listing("Each seed's score", rows)


def _differences(ranked: list[Summary]) -> Iterator[RenderableType]:
    preset_keys = {key for summary in ranked for key in summary.group.preset_keys}
    for title, from_preset in ("Differences that presets brought in", True), ("Other differences", False):
        rows = [
            (s.group.name, " ".join(f"{key}={s.differences[key]}" for key in keys))
            for s in ranked
            if (keys := [key for key in s.differences if (key in preset_keys) == from_preset])
        ]
        yield from _listing(title, rows)


def _verdicts(pairs: list[Pair]) -> Iterator[RenderableType]:
    if not pairs:
        return
    shown = featured(pairs)
    which = "" if shown is pairs else f"; the leader's {len(shown)} of {len(pairs):,} pairs"
    yield Text(f"\nVerdicts (Welch's test with Holm's correction, at 5%{which})", "dim")
    for pair in shown:
        gap = [f"by {number(pair.a.mean - pair.b.mean)}"] if pair.significant else []
        yield _verdict(pair.a.group.name, pair.b.group.name, pair.verdict, [*gap, *_p(pair.p)])


def _verdict(a: str, b: str, verdict: str, details: list[str]) -> Text:
    a, b, remark = printable(a), printable(b), (f" ({', '.join(details)})" if details else "", "dim")
    if verdict in ("higher", "lower"):
        return Text.assemble(f"  {a} ", (f"is {verdict} than", "bold green"), f" {b}", remark)
    return Text.assemble(f"  {a} and {b}: ", (verdict, "yellow"), remark)


def _p(p: float | None) -> list[str]:
    return [] if p is None else ["p < 0.001" if p < 0.001 else f"p = {p:.2g}"]


def _across_envs(across: AcrossEnvs) -> Iterator[RenderableType]:
    yield Text.assemble(("\nAcross envs", "bold"), "  scores from 0 (an env's worst run) to 1 (its best)")
    yield Text(printable(", ".join(across.ranges), 1000), "dim")
    table = grid("", "interquartile mean", "95% stratified bootstrap")
    for each in across.aggregates:
        otherwise = why_no_interval(min(each.strata, key=len)) or "no spread observed"
        table.add_row(printable(each.method), Text(f"{each.iqm:.2f}", "bold"), interval_text(each.interval, otherwise))
    yield table
    yield Text("\nProbability of improvement (stratified rank test with Holm's correction, at 5%)", "dim")
    for pair in featured(across.improvements):
        probability = f"{pair.probability:.0%}" + (" [{:.0%}, {:.0%}]".format(*pair.interval) if pair.interval else "")
        yield _verdict(pair.a.method, pair.b.method, pair.verdict, [probability, *_p(pair.p)])
    if across.left_out:
        yield Text(f"On one env only, so not ranked: {printable('; '.join(across.left_out), 1000)}", "dim")


def _left_out(comparison: Comparison) -> Iterator[Text]:
    if comparison.left_out:
        yield Text(f"\nLeft out of the figures: {len(comparison.left_out):,}", "yellow")
    for why, same in partition(comparison.left_out, lambda entry: entry[1]).items():
        yield Text(f"  {printable(why, 400)}", "red" if why.startswith("failed") else "")
        for run, _ in same[:MAX_NAMED]:
            yield Text(f"    {shell_path(run.folder)}", "dim")
        if len(same) > MAX_NAMED:
            yield Text(f"    and {len(same) - MAX_NAMED:,} more, listed in runs.csv", "dim")
