"""Each group's mean curve and its band, as TensorBoard runs."""

from pathlib import Path

from tensorboard.compat.proto.summary_pb2 import Summary as Proto
from tensorboard.compat.proto.types_pb2 import DT_STRING
from tensorboard.plugins.custom_scalar.layout_pb2 import Layout

from drlrun.analysis.comparison import Comparison
from drlrun.analysis.curves import mean_band
from drlrun.core import layout
from drlrun.core.events import EventWriter
from drlrun.core.text import folder_name

FOLDER = "bands"
PARTS = ("mean", "mean_low", "mean_high")


def write_bands(comparison: Comparison, out: Path) -> None:
    """The Custom Scalars tab draws the bands. The tags have a prefix, to keep them off the charts of single runs."""
    folders = {out / FOLDER / f"{i + 1}_{folder_name(s.label, 100)}": s for i, s in enumerate(comparison.scored)}
    for stale in out.glob(f"{FOLDER}/*/{layout.EVENTS}*"):
        if stale.parent not in folders:
            stale.unlink()
    charts = {env: {part: f"{part}/{env}/{comparison.metric}" for part in PARTS} for env in comparison.by_env}
    for number, (folder, summary) in enumerate(folders.items()):
        writer = EventWriter(folder)
        if number == 0:
            writer.summary(_layout(comparison.metric, charts))
        for step, *values in zip(*mean_band(summary.curves), strict=True):
            writer.scalars(int(step), dict(zip(charts[summary.group.env].values(), values, strict=True)))
        writer.close()


def _layout(metric: str, charts: dict[str, dict[str, str]]) -> Proto:
    page = Layout()
    category = page.category.add(title="Mean over seeds, with its 95% interval")
    for env, tags in charts.items():
        chart = category.chart.add(title=f"{metric} on {env}")
        chart.margin.series.add(value=tags["mean"], lower=tags["mean_low"], upper=tags["mean_high"])
    tensor = {"dtype": DT_STRING, "string_val": [page.SerializeToString()]}
    metadata = {"plugin_data": {"plugin_name": "custom_scalars"}}
    return Proto(value=[{"tag": "custom_scalars__config__", "tensor": tensor, "metadata": metadata}])
