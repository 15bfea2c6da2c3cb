"""A sweep's overview, served through TensorBoard's interface for sources of data other than event files."""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tensorboard.data import provider
from tensorboard.plugins.hparams import api_pb2, metadata
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from drlrun.analysis.board.overview import Overview, overview
from drlrun.analysis.runs import RETURN, Run, load_run
from drlrun.core import layout
from drlrun.core.errors import UsageError
from drlrun.core.events import session_start
from drlrun.core.records import read_sweep

FRESH_SECONDS = 2
MOST_ANIMATIONS = 10  # of a run
# What TensorBoard asks to know of a series before it reads it. Only the content matters to its pages.
ABOUT: Any = {"max_step": 0, "max_wall_time": 0, "description": "", "display_name": ""}


class SweepProvider(provider.DataProvider):
    def __init__(self, root: Path) -> None:
        self.root, self.began = root, time.time()
        self.runs: dict[tuple[Path, object], Run] = {}  # by folder and the state of its files
        self.lock = threading.Lock()  # requests come on threads of their own
        self.latest, self.stale_at = Overview(), 0.0
        self.blobs: dict[str, Path] = {}

    @property
    def view(self) -> Overview:
        with self.lock:
            if time.monotonic() >= self.stale_at:
                with contextlib.suppress(OSError, UsageError):  # a folder that is being moved or deleted
                    self._reload()
                self.stale_at = time.monotonic() + FRESH_SECONDS
            return self.latest

    def _reload(self) -> None:
        states = [(folder, _state(folder)) for folder in layout.find_runs(self.root)]
        if states != list(self.runs):
            self.runs = {state: self.runs.get(state) or load_run(state[0]) for state in states}
            self.latest = overview(list(self.runs.values()), *_judged(self.root))

    def experiment_metadata(self, ctx: Any = None, **_: Any) -> provider.ExperimentMetadata:
        return provider.ExperimentMetadata(data_location=str(self.root))

    def list_plugins(self, ctx: Any = None, **_: Any) -> list[str]:
        return ["scalars", "text", "hparams", *(["images"] if self.view.animations else [])]

    def list_runs(self, ctx: Any = None, **_: Any) -> list[provider.Run]:
        view = self.view
        return [provider.Run(name, name, self.began) for name in sorted({*view.scalars, *view.texts})]

    def list_scalars(self, ctx: Any = None, *, plugin_name: str, run_tag_filter: Any = None, **_: Any) -> Any:
        series = self.view.scalars if plugin_name == "scalars" else {}
        return _select(series, run_tag_filter, lambda _: provider.ScalarTimeSeries(plugin_content=b"", **ABOUT))

    def read_scalars(self, ctx: Any = None, *, run_tag_filter: Any = None, **_: Any) -> Any:
        def read(points: Any) -> list[provider.ScalarDatum]:
            rows = zip(*(column.tolist() for column in points()), strict=True)
            return [provider.ScalarDatum(int(step), self.began + seconds, value) for step, value, seconds in rows]

        return _select(self.view.scalars, run_tag_filter, read)

    def read_last_scalars(self, ctx: Any = None, *, run_tag_filter: Any = None, **_: Any) -> Any:
        series = self.read_scalars(run_tag_filter=run_tag_filter)
        return {run: {tag: points[-1] for tag, points in tags.items() if points} for run, tags in series.items()}

    def list_tensors(self, ctx: Any = None, *, plugin_name: str, run_tag_filter: Any = None, **_: Any) -> Any:
        view = self.view
        texts = _select(view.texts, None, lambda _: b"") if plugin_name == "text" else {}
        contents = _hparams(view) if plugin_name == "hparams" else texts
        return _select(contents, run_tag_filter, lambda text: provider.TensorTimeSeries(plugin_content=text, **ABOUT))

    def read_tensors(self, ctx: Any = None, *, plugin_name: str, run_tag_filter: Any = None, **_: Any) -> Any:
        def read(text: Callable[[], str]) -> list[provider.TensorDatum]:
            return [provider.TensorDatum(0, self.began, np.array(text().encode(errors="replace"), object))]

        return _select(self.view.texts if plugin_name == "text" else {}, run_tag_filter, read)

    def list_blob_sequences(self, ctx: Any = None, *, plugin_name: str, run_tag_filter: Any = None, **_: Any) -> Any:
        about = provider.BlobSequenceTimeSeries(max_length=3, plugin_content=b"", **ABOUT)
        return _select(self.view.animations if plugin_name == "images" else {}, run_tag_filter, lambda _: about)

    def read_blob_sequences(self, ctx: Any = None, *, plugin_name: str, run_tag_filter: Any = None, **_: Any) -> Any:
        return _select(self.view.animations if plugin_name == "images" else {}, run_tag_filter, self._animations)

    def read_blob(self, ctx: Any = None, *, blob_key: str) -> bytes:
        return self.blobs[blob_key].read_bytes()

    def _animations(self, folder: Path) -> list[provider.BlobSequenceDatum]:
        """An image is a sequence of three blobs: its width and height, which are never read, and itself."""
        paths = layout.animations(folder)
        data = []
        for step in sorted(paths)[:: -max(1, len(paths) // MOST_ANIMATIONS)][::-1]:
            self.blobs[key := f"{hash(paths[step]):x}"] = paths[step]
            data.append(provider.BlobSequenceDatum(step, self.began, (provider.BlobReference(key),) * 3))
        return data


def _state(folder: Path) -> object:
    files = (folder / name for name in (layout.CONFIG, layout.RESULT, layout.METRICS))
    return tuple((stat.st_mtime_ns, stat.st_size) for stat in (path.stat() for path in files if path.exists()))


def _judged(root: Path) -> tuple[str, Literal["final", "auc"]]:
    """What the sweep's closing comparison is to judge."""
    with contextlib.suppress(UsageError, KeyError, TypeError):
        judged = read_sweep(root)["compare"]
        return str(judged["metric"]), judged["stat"]
    return RETURN, "final"


def _select(series: Mapping[str, Mapping[str, Any]], wanted: Any, convert: Callable[[Any], Any]) -> Any:
    runs, tags = (wanted.runs, wanted.tags) if wanted else (None, None)
    if runs is not None:  # on Windows, HParams asks for a run with a backslash after its name
        series = {run: series.get(run) or series.get(run.removesuffix("\\"), {}) for run in runs}
    chosen = {
        run: {tag: convert(each) for tag, each in by_tag.items() if tags is None or tag in tags}
        for run, by_tag in series.items()
    }
    return {run: by_tag for run, by_tag in chosen.items() if by_tag}


def _hparams(view: Overview) -> dict[str, dict[str, bytes]]:
    """A row for each method. The experiment's summary makes its columns the swept keys and each env's score."""
    data = HParamsPluginData(experiment={"name": "sweep"})
    rows: dict[str, dict[str, Any]] = {name: dict(values) for name, values in view.settings.items()}
    for key in next(iter(rows.values()), {}):
        info = data.experiment.hparam_infos.add(name=key, type=api_pb2.DATA_TYPE_FLOAT64, differs=True)
        try:
            numbers = [float(row[key]) for row in rows.values()]
        except ValueError:
            info.type = api_pb2.DATA_TYPE_STRING
            info.domain_discrete.extend(sorted({row[key] for row in rows.values()}))
        else:
            info.domain_interval.min_value, info.domain_interval.max_value = min(numbers), max(numbers)
            for row, number in zip(rows.values(), numbers, strict=True):
                row[key] = number
    for tag, title in view.scores.items():
        data.experiment.metric_infos.add(name={"tag": tag}, display_name=title)
    contents = {name: {metadata.SESSION_START_INFO_TAG: session_start(row)} for name, row in rows.items()}
    return contents | {".": {metadata.EXPERIMENT_TAG: data.SerializeToString()}}
