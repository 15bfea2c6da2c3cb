"""Reading and writing a run's config, result and metrics as plain data."""

import json
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import yaml

from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.files import write_text


def read_config(folder: Path) -> dict[str, Any]:
    require(layout.is_run(folder), f"{folder} is not a run's folder: it has no {layout.CONFIG}.")
    return _read_mapping(folder / layout.CONFIG, lambda text: yaml.load(text, yaml.CSafeLoader))


def read_sweep(root: Path) -> dict[str, Any]:
    """What a sweep or a search noted of itself; empty for any other folder."""
    path = root / layout.SWEEP
    return _read_mapping(path, lambda text: yaml.load(text, yaml.CSafeLoader)) if path.exists() else {}


def config_text(config: dict[str, Any]) -> str:
    return yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)


def read_result(folder: Path) -> dict[str, Any]:
    """The contents of result.json; empty for a run that has not started."""
    path = folder / layout.RESULT
    if not path.exists():
        return {}
    result = _read_mapping(path, json.loads)
    layout.check_format(result.get("format"), path)
    return result


def write_result(folder: Path, result: dict[str, Any]) -> None:
    write_text(folder / layout.RESULT, json.dumps({"format": layout.FORMAT} | result, indent=2) + "\n")


def read_metrics(folder: Path, tags: Collection[str] = ()) -> list[dict[str, float]]:
    """The rows of metrics.jsonl, without a last line that is still being written or was cut short by a kill.

    Given tags, only the rows that hold one of them.
    """
    path = folder / layout.METRICS
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    if tags:
        lines = list(filter(re.compile("|".join(re.escape(json.dumps(tag)) for tag in tags).encode()).search, lines))
    try:
        return json.loads(b"[" + b",".join(lines) + b"]")  # one parse is much faster than one a line
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {error}") from error


def flatten(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested sections as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _read_mapping(path: Path, parse: Callable[[bytes], Any]) -> dict[str, Any]:
    try:
        mapping = parse(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UsageError(f"Could not read {path}: {error}") from error
    require(isinstance(mapping, dict), f"Could not read {path}: it does not hold keys and values.")
    return mapping
