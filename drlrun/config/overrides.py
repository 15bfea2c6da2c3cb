"""Read `key=value` arguments: Hydra's grammar, and plain text where that grammar would refuse a path."""

import contextlib
import functools
import itertools
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, OverrideType, ValueType
from hydra.core.override_parser.types import Override as HydraOverride
from hydra.errors import HydraException

from drlrun.config.values import DELETE, dotted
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
    text: str = ""  # as it was typed

    @classmethod
    def of(cls, key: str, value: Any, sweep: bool = False) -> Self:
        """From a Python value, or for a sweep from any iterable of them."""
        require(isinstance(key, str) and _KEY.fullmatch(key), f"{key!r} is not a key. Keys look like algo.lr.")
        values = [_plain(key, item) for item in (itertools.islice(value, MAX_JOBS + 1) if sweep else [value])]
        require(values, f"{key} is given no values to sweep over.")
        require(len(values) <= MAX_JOBS, f"{key} is given more values than a sweep's limit of {MAX_JOBS:,} jobs.")
        return cls(key, values, sweep, f"{key}={','.join(map(_written, values))}")

    def narrowed(self, value: Any) -> str:
        """As Hydra writes it for one job of a sweep."""
        return self.text if value is DELETE else f"{self.text.partition('=')[0] or self.key}={_written(value)}"


Overrides = Sequence[str | Override | Mapping[str, Any]] | Mapping[str, Any]


def read_overrides(overrides: Overrides, options: Callable[[str], list[str]]) -> list[Override]:
    """A mapping gives each key one value, and may be nested."""
    items = []
    for item in [overrides] if isinstance(overrides, Mapping) else overrides:
        if isinstance(item, Mapping):
            items += [Override.of(key, value) for key, value in dotted(item).items()]
        else:
            items.append(item if isinstance(item, Override) else parse_override(item, options))
    return items


def parse_override(text: str, options: Callable[[str], list[str]] = lambda group: []) -> Override:
    """`+key` and `++key` mean the same as `key`. `options` lists a group's files, for `glob(...)`."""
    head, equals, value = text.partition("=")
    key = head.strip().lstrip("+~")
    require(_KEY.fullmatch(key), f"Cannot read {text!r}. Write KEY=VALUE, as in algo.lr=1e-3.")
    if head.startswith("~"):
        return Override(key, [DELETE], text=text)
    require(equals, f"{text!r} has no value. Write {key}=VALUE, with no spaces around the = sign.")
    values, sweep = _values(key, value, options)
    require(values, f"{text} gives no values to sweep over.")
    return Override(key, values, sweep, text)


def check_size(jobs: float) -> None:
    require(jobs <= MAX_JOBS, f"This sweep has {jobs:,.0f} jobs, and the limit is {MAX_JOBS:,}. Sweep fewer values.")


def _values(key: str, text: str, options: Callable[[str], list[str]]) -> tuple[list[Any], bool]:
    """The values, and whether they are a sweep."""
    if "," in text and (os.path.lexists(text) or key in ("hydra.run.dir", "hydra.sweep.dir")):
        return [text.strip("'\"")], False  # the folders of a sweep's runs have commas in their names
    try:
        parsed = _parser().parse_override(f"key={text}")
    except (HydraException, ValueError, RecursionError):
        remedy = "Check its brackets, and quote any text inside them that holds special characters."
        require(not _STRUCTURED.match(text), f"Cannot read {key}={text}. {remedy}")
        return [_element(part) for part in text.split(",")], "," in text
    return (_expand(key, parsed, options), True) if parsed.is_sweep_override() else ([parsed.value()], False)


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
    return [_holding(value).value() for value in parsed.sweep_iterator()]


def _holding(value: Any) -> HydraOverride:
    return HydraOverride(OverrideType.CHANGE, "key", ValueType.ELEMENT, value)


def _written(value: Any) -> str:
    return _holding(value).get_value_element_as_str()


def _plain(key: str, value: Any) -> Any:
    """A Python value as config.yaml can store it."""
    if isinstance(value, Mapping):
        return {_plain(key, name): _plain(key, item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(key, item) for item in value]
    if hasattr(value, "tolist"):  # NumPy's and torch's numbers and arrays
        return _plain(key, value.tolist())
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    remedy = "A config holds only numbers, text, true, false, None, and lists and dicts of those."
    require(type(value) in (type(None), bool, int, float, str), f"{key} is given a {type(value).__name__}. {remedy}")
    return value
