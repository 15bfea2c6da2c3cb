"""The runs that a Python caller means, however they are given."""

import os
from collections.abc import Iterable
from typing import Any

from drlrun.analysis import comparison
from drlrun.analysis.runs import PathLike, Run, Runs, load_results
from drlrun.core.errors import UsageError, require

Source = Run | comparison.Comparison | PathLike | Iterable["Source"]


def gather(source: Source) -> Runs:
    """Each run once. A `Run` is taken as it is, and a path is read."""
    if isinstance(source, Run):
        return Runs([source])
    if isinstance(source, comparison.Comparison):
        return source.runs
    if isinstance(source, str | os.PathLike):
        return load_results(source)
    if not isinstance(source, Iterable):
        raise UsageError(f"Give a run, a comparison or a folder's path, not {source!r}.")
    return Runs({run.folder.resolve(): run for part in source for run in gather(part)}.values())


def compare(*sources: Source, **options: Any) -> comparison.Comparison:
    """Compare runs, sweeps and folders. The options are `metric`, `stat`, `labels` and `references`."""
    runs = gather(sources)
    require(runs, "Give compare some runs, or the folders that hold them.")
    return comparison.compare(runs, **options)
