"""Checkpoints: NumPy archives of arrays and a JSON header. Nothing is pickled, and the zip's CRCs reveal damage."""

import contextlib
import json
import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.files import replacing
from drlrun.run.on_disk import CHUNK, OnDisk

HEADER = "header"
STRAY = "allow_pickle"  # an array that drlrun 0.1.0 added by mistake under NumPy 2.0 and 2.1
DIGITS = 13  # of the step in a file's name, so that names sort by step


class DamagedError(UsageError):
    """A checkpoint that cannot be read back as it was written."""


@dataclass(frozen=True)
class Checkpoint:
    header: dict[str, Any]
    arrays: dict[str, Any]  # each an array, or one that is `OnDisk`

    def section(self, prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): array for name, array in self.arrays.items() if name.startswith(prefix)}


def prefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def write(path: Path, checkpoint: Checkpoint) -> None:
    header = checkpoint.header | {"format": layout.FORMAT, "arrays": len(checkpoint.arrays)}
    arrays = checkpoint.arrays | {HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read(path: Path, prefix: str = "", in_memory: bool = True) -> Checkpoint:
    """The header, and the arrays whose names start with `prefix`. Unless `in_memory`, large ones stay on the disk."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(_array(archive, HEADER).tobytes())
            layout.check_format(header["format"], path)
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            names = [name for name in names if name not in (HEADER, STRAY)]
            if len(names) != header["arrays"]:
                raise ValueError("arrays are missing")
            wanted = [name for name in names if name.startswith(prefix)]
            large = [] if in_memory else [name for name in wanted if archive.getinfo(f"{name}.npy").file_size > CHUNK]
            arrays = {name: OnDisk(path, name) if name in large else _array(archive, name) for name in wanted}
            return Checkpoint(header, arrays)
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # zipfile and NumPy answer damaged bytes with a dozen kinds of error
        raise DamagedError(f"{path} is damaged ({error}).") from error


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        member.read()  # the CRC is checked on reaching the end
    return array


def saved(folder: Path) -> list[Path]:
    """A run's checkpoints, oldest first."""
    return sorted((folder / layout.CHECKPOINTS).glob(f"step_{'[0-9]' * DIGITS}.npz"))


def last_step(folder: Path) -> int:
    return max((int(path.stem.removeprefix("step_")) for path in saved(folder)), default=0)


def save(folder: Path, step: int, checkpoint: Checkpoint) -> None:
    """Add a checkpoint, and keep only the one before it. Any later one was passed over as damaged."""
    path = folder / layout.CHECKPOINTS / f"step_{step:0{DIGITS}}.npz"
    write(path, checkpoint)
    paths = saved(folder)
    position = paths.index(path)
    for spare in paths[:position][:-1] + paths[position + 1 :]:
        with contextlib.suppress(PermissionError):  # on Windows, while `eval` reads it; the next save tries again
            spare.unlink()


def latest(folder: Path, prefix: str = "", in_memory: bool = True) -> Checkpoint | None:
    """The newest sound checkpoint, or None if the run has saved none."""
    damage = []
    for path in reversed(saved(folder)):
        try:
            checkpoint = read(path, prefix, in_memory)
        except DamagedError as error:
            damage.append(str(error))
            continue
        if damage:
            logging.getLogger("drlrun").warning("%s Using %s instead.", " ".join(damage), path.name)
        return checkpoint
    require(not damage, "\n".join([*damage, "Restore a copy, or delete the damaged files to start the run again."]))
    return None
