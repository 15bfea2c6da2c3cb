"""Config files as they once were. A search keeps its own, so that later defaults and presets do not change it."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

from drlrun.config.typed import build
from drlrun.core import layout
from drlrun.core.records import read_sweep


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    built_in: dict[str, str]  # each file's text, by its path among the configs
    own: dict[str, str] = field(default_factory=dict)  # from the user's folders
    is_format1: bool = False  # a variant then took no preset from its parent, and the file of its parent's last name


def format1() -> Snapshot:
    """What runs and searches were made with before searches kept a snapshot."""
    return build(Snapshot, yaml.load(Path(__file__).with_name("format1.yaml").read_bytes(), yaml.CSafeLoader))


def of_search(folder: Path) -> Snapshot | None:
    """None for a folder that holds no search."""
    record = read_sweep(folder)
    if "config_dirs" not in record:
        return None
    layout.check_format(record.get("format"), folder / layout.SWEEP)
    return build(Snapshot, record["config_files"], "config_files.") if "config_files" in record else format1()
