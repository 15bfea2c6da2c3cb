"""A comparison as plain data, for JSON and CSV."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from drlrun.analysis import stats
from drlrun.analysis.across_envs import AcrossEnvs, featured
from drlrun.analysis.comparison import Comparison
from drlrun.analysis.pairs import Pair
from drlrun.analysis.summary import Summary

Row = dict[str, Any]


def to_plain(comparison: Comparison) -> Row:
    """What `compare --json` prints. A figure that does not exist is None, since JSON has no NaN."""
    return {
        "metric": comparison.metric,
        "stat": comparison.stat,
        "groups": [_group(summary) | _group_details(summary) for summary in comparison.summaries],
        "pairs": [_pair(pair) for pair in comparison.pairs],
        "across_envs": comparison.across_envs and _across_envs(comparison.across_envs),
        "left_out": [{"folder": str(run.folder), "status": run.status, "why": why} for run, why in comparison.left_out],
        "notes": comparison.notes,
    }


def group_rows(comparison: Comparison) -> list[Row]:
    return [
        _group(summary) | dict(zip(("ci_low", "ci_high"), summary.interval or (None, None), strict=True))
        for summary in comparison.summaries
    ]


def write_tables(comparison: Comparison, out: Path) -> None:
    _write_csv(out / "groups.csv", group_rows(comparison))
    _write_csv(out / "runs.csv", list(_runs(comparison)))
    _write_csv(out / "pairs.csv", [_pair(pair) for pair in comparison.pairs])


def why_no_interval(scores: np.ndarray) -> str | None:
    if stats.has_spread(scores):
        return None
    return {0: "no scores", 1: "one seed, no interval"}.get(len(scores), "no spread observed")


def _group(summary: Summary) -> Row:
    return {
        "label": summary.label,
        "name": summary.name,
        "env": summary.group.env,
        "runs": len(summary.runs),
        "diverged": summary.diverged,
        "runs_without_score": len(summary.group.runs) - len(summary.runs),
        "mean": _finite(summary.mean),
        "final": _finite(summary.finals.mean()) if summary.runs else None,
        "auc": _finite(summary.areas.mean()) if summary.runs else None,
        "success": _finite(summary.success),
        "solved_runs": int(np.isfinite(summary.steps_to_solve).sum()) if len(summary.steps_to_solve) else None,
        "steps_to_solve": _finite(summary.median_steps_to_solve),
        "wall_seconds": _finite(summary.wall_seconds),
        "note": why_no_interval(summary.scores),
    }


def _group_details(summary: Summary) -> Row:
    return {
        "ci": summary.interval,
        "seeds": [run.seed for run in summary.runs],
        "diverged_seeds": [run.seed for run in summary.runs if run.diverged],
        "scores": summary.scores.tolist(),
        "other_differences": summary.differences,
        "from_preset": [key for key in summary.differences if key in summary.group.preset_keys],
    }


def _pair(pair: Pair) -> Row:
    return {
        "a": pair.a.label,
        "b": pair.b.label,
        "significant": pair.significant,
        "verdict": pair.verdict,
        "difference": pair.a.mean - pair.b.mean,
        "p": pair.p,
    }


def _across_envs(across: AcrossEnvs) -> Row:
    return {
        "ranges": across.ranges,
        "methods": [{"label": each.method, "iqm": each.iqm, "ci": each.interval} for each in across.aggregates],
        "pairs": [
            {
                "a": pair.a.method,
                "b": pair.b.method,
                "probability_of_improvement": pair.probability,
                "ci": pair.interval,
                "significant": pair.significant,
                "p": pair.p,
            }
            for pair in featured(across.improvements)
        ],
        "left_out": across.left_out,
    }


def _runs(comparison: Comparison) -> Iterator[Row]:
    labels = {run: s.label for s in comparison.summaries for run in (*s.group.runs, *s.group.repeats)}
    figures = {
        run: {"final": summary.finals[i], "auc": _finite(summary.areas[i])}
        | {"steps_to_solve": _finite(summary.steps_to_solve[i]) if len(summary.steps_to_solve) else None}
        for summary in comparison.summaries
        for i, run in enumerate(summary.runs)
    }
    reasons = dict(comparison.left_out)
    for run in (*figures, *reasons):
        yield (
            {"label": labels.get(run), "seed": run.config.get("seed"), "status": run.status, "diverged": run.diverged}
            | figures.get(run, dict.fromkeys(("final", "auc", "steps_to_solve")))
            | {"wall_seconds": run.result.get("wall_seconds"), "left_out": reasons.get(run), "folder": str(run.folder)}
        )


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _write_csv(path: Path, rows: list[Row]) -> None:
    path.unlink(missing_ok=True)  # an earlier comparison's would mislead
    if not rows:
        return
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows([rows[0], *(map(_inert, row.values()) for row in rows)])


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
