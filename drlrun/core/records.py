"""Reading and writing a run's config, result and metrics as plain data."""

import json
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.files import patiently, write_text
from drlrun.core.yaml_size import check_yaml_size

COMMON_TAGS = [
    f"{when}/{what}" for when in ("train", "eval") for what in ("return", "discounted_return", "episode_length")
]


def read_config(folder: Path) -> dict[str, Any]:
    require(layout.is_run(folder), f"{folder} is not a run's folder: it has no {layout.CONFIG}.")
    return read_yaml(folder / layout.CONFIG)


def read_sweep(root: Path) -> dict[str, Any]:
    """What a sweep or a search noted of itself; empty for any other folder."""
    path = root / layout.SWEEP
    return read_yaml(path) if path.is_file() else {}


def read_yaml(path: Path) -> dict[str, Any]:
    """Keys and values from a file that may have come from anyone."""
    try:
        text = path.read_bytes()
        check_yaml_size(text)
        mapping = yaml.load(text, yaml.CSafeLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UsageError(f"Could not read {path}: {error}") from error
    require(isinstance(mapping, dict), f"Could not read {path}: it does not hold keys and values.")
    return mapping


def config_text(config: dict[str, Any]) -> str:
    return yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)


def read_result(folder: Path) -> dict[str, Any]:
    """The contents of result.json. Empty if the run has not started, or the file is torn: a resume rebuilds it."""
    path = folder / layout.RESULT
    try:
        result = json.loads(patiently(path.read_bytes)) if path.is_file() else None
    except (ValueError, RecursionError):
        return {}
    except OSError as error:
        raise UsageError(f"Could not read {path}: {error}") from error
    if not (result and isinstance(result, dict)):
        return {}
    layout.check_format(result.get("format"), path)
    return result


def diverged(result: dict[str, Any]) -> bool:
    """Whether training blew up, which is the method's doing, unlike a crash. Older results say so only in words."""
    if result.get("status") == "finished":
        return isinstance(score := result.get("eval_return"), float) and not math.isfinite(score)
    words = re.search("Training diverged|the policy's action is not finite", str(result.get("error")))
    return result.get("status") == "failed" and bool(result.get("diverged") or words)


def write_result(folder: Path, result: dict[str, Any]) -> None:
    write_text(folder / layout.RESULT, json.dumps({"format": layout.FORMAT} | result, indent=2) + "\n")


def read_metrics(folder: Path, tags: Collection[str] = ()) -> list[dict[str, float]]:
    """The rows of metrics.jsonl, without a last line that is still being written or was cut short by a kill.

    Given tags, only the rows that hold one of them are parsed, unless the file looks damaged.
    """
    path = folder / layout.METRICS
    text = path.read_bytes() if path.is_file() else b""
    lines = text.split(b"\n")[:-1]
    if tags and text.isascii() and b"\0" not in text and all(line.endswith((b"}", b"}\r")) for line in lines):
        wanted = re.compile("|".join(re.escape(json.dumps(tag)) for tag in tags).encode())
        lines = [line for line in lines if wanted.search(line) or not line.startswith(b"{")]
    try:
        return json.loads(b"[" + b",".join(lines) + b"]")  # one parse is much faster than one a line
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: some of its lines are not JSON.") from error


def flatten(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested sections as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
