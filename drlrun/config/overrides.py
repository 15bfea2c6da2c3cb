"""Read `key=value` arguments: Hydra's grammar, and plain text where that grammar would refuse a path."""

import contextlib
import functools
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, ValueType
from hydra.core.override_parser.types import Override as HydraOverride
from hydra.errors import HydraException

from drlrun.config.values import DELETE
from drlrun.core.errors import UsageError, require

MAX_JOBS = 10_000
_KEY = re.compile(r"[^\W\d][\w-]*([./][\w-]+)*")
_STRUCTURED = re.compile(r"""['"\[{]|\w+\(""")
_parser = functools.cache(OverridesParser.create)


@dataclass(frozen=True)
class Override:
    key: str
    values: list[Any]  # one, unless it is a sweep
    sweep: bool = False


def parse_override(text: str, options: Callable[[str], list[str]] = lambda group: []) -> Override:
    """`+key` and `++key` mean the same as `key`. `options` lists a group's files, for `glob(...)`."""
    head, equals, value = text.partition("=")
    key = head.strip().lstrip("+~")
    require(_KEY.fullmatch(key), f"Cannot read {text!r}. Write KEY=VALUE, as in algo.lr=1e-3.")
    if head.startswith("~"):
        return Override(key, [DELETE])
    require(equals, f"{text!r} has no value. Write {key}=VALUE, with no spaces around the = sign.")
    if "," in value and (os.path.lexists(value) or key in ("hydra.run.dir", "hydra.sweep.dir")):
        return Override(key, [value.strip("'\"")])  # the folders of a sweep's runs have commas in their names
    try:
        parsed = _parser().parse_override(f"key={value}")
    except (HydraException, ValueError, RecursionError):
        return _parse_loosely(key, value)
    if not parsed.is_sweep_override():
        return Override(key, [parsed.value()])
    values = _expand(key, parsed, options)
    require(values, f"{text} gives no values to sweep over.")
    return Override(key, values, sweep=True)


def check_size(jobs: float) -> None:
    require(jobs <= MAX_JOBS, f"This sweep has {jobs:,.0f} jobs, and the limit is {MAX_JOBS:,}. Sweep fewer values.")


def _parse_loosely(key: str, text: str) -> Override:
    require(
        not _STRUCTURED.match(text),
        f"Cannot read {key}={text}. Check its brackets, and quote any text inside them that holds special characters.",
    )
    parts = text.split(",")
    return Override(key, [_element(part) for part in parts], sweep=len(parts) > 1)


def _element(text: str) -> Any:
    with contextlib.suppress(HydraException, ValueError, RecursionError):
        return _parser().parse_override(f"key={text}").value()
    return text


def _expand(key: str, parsed: HydraOverride, options: Callable[[str], list[str]]) -> list[Any]:
    sweep: Any = parsed.value()
    if parsed.is_interval_sweep():
        raise UsageError(f"{key} is given an interval, which only `drlrun tune` searches. To sweep, list the values.")
    if isinstance(sweep, Glob):
        return sweep.filter(options(key))
    if parsed.is_range_sweep():
        finite = all(abs(end) < math.inf for end in (sweep.start, sweep.stop, sweep.step))
        require(finite and sweep.step, f"The range of {key} needs finite ends and a step other than 0.")
        check_size(-((sweep.start - sweep.stop) // sweep.step))
    return [HydraOverride(parsed.type, key, ValueType.ELEMENT, value).value() for value in parsed.sweep_iterator()]
