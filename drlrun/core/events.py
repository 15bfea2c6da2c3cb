"""TensorBoard's event files, written from its protobufs: its own writers take longer to import than a run to train."""

import struct
import time
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.types_pb2 import DT_STRING
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from drlrun.core import layout


class EventWriter:
    """Starts a folder's events afresh, also for a TensorBoard that is already following the folder."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.glob(f"{layout.EVENTS}*"):
            stale.unlink()
            stale.touch()  # TensorBoard never leaves a file that has vanished, but it does leave an empty one
        self.file = (folder / f"{layout.EVENTS}{time.time():.6f}").open("xb")
        self._write(Event(wall_time=time.time(), file_version="brain.Event:2"))
        for _ in range(2):  # it drops the points that it has read at every start but the first that it sees
            self._write(Event(wall_time=time.time(), session_log=SessionLog(status=SessionLog.START)))

    def scalars(self, step: int, values: dict[str, float], seconds_ago: float = 0) -> None:
        summary = Summary()
        for tag, value in values.items():
            summary.value.add(tag=tag, simple_value=value)
        self.summary(summary, step, seconds_ago)

    def text(self, tag: str, markdown: str) -> None:
        tensor = {"dtype": DT_STRING, "string_val": [markdown.encode()]}
        self.summary(Summary(value=[{"tag": tag, "tensor": tensor, "metadata": _plugin("text")}]))

    def hparams(self, values: dict[str, Any]) -> None:
        metadata = _plugin("hparams", session_start(values))
        self.summary(Summary(value=[{"tag": "_hparams_/session_start_info", "metadata": metadata}]))

    def summary(self, summary: Summary, step: int = 0, seconds_ago: float = 0) -> None:
        self._write(Event(wall_time=time.time() - seconds_ago, step=step, summary=summary))

    def flush(self) -> None:
        self.file.flush()

    def close(self) -> None:
        self.file.close()

    def _write(self, event: Event) -> None:
        record = event.SerializeToString()
        length = struct.pack("<Q", len(record))
        self.file.write(length + _checksum(length) + record + _checksum(record))


def session_start(values: dict[str, Any]) -> bytes:
    """A row of the HParams tab."""
    data = HParamsPluginData()
    for key, value in values.items():
        entry = data.session_start_info.hparams[key]
        if isinstance(value, int | float) and not isinstance(value, bool):
            entry.number_value = value
        else:
            entry.string_value = str(value)
    return data.SerializeToString()


def _plugin(name: str, content: bytes = b"") -> dict[str, Any]:
    return {"plugin_data": {"plugin_name": name, "content": content}}


def _checksum(data: bytes) -> bytes:
    """CRC-32C, rotated and offset as the TFRecord format asks."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
