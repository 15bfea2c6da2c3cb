"""What makes two runs repeats of one method: equal settings, apart from those that follow the seed, and equal code."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from drlrun.analysis.runs import Run
from drlrun.core.added_keys import ADDED, meaning
from drlrun.core.text import short_id

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Settings = dict[str, str]  # dotted key -> value as text

# These bring many other values with them, so they are the first choice for a label.
NAMES = ("arm", "algo.name", "estimator.name", "network.name")
CHOICES = (*NAMES, "experiment", "preset")
CODE = "code."  # the prefix under which a module's hash counts as a setting
SEED = "${seed}"
_NUMBER = re.compile(r"([0-9]+)")


def partition(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return dict(parts)


def abbreviations(texts: Iterable[str], shorten: Callable[[str], str]) -> dict[str, str]:
    """Each text's short form, or the text itself where another has the same one."""
    parts = partition(set(texts), shorten)
    return {text: short if len(same) == 1 else text for short, same in parts.items() for text in same}


def alike(runs: Iterable[Run]) -> list[tuple[Settings, list[Run]]]:
    """Each distinct setup, with its runs."""
    settings = {run: _settings(run) for run in runs}
    _fill_added_keys(settings)
    for key in "env.id", "env.wrappers":
        short = abbreviations((each[key] for each in settings.values() if key in each), short_id)
        for each in settings.values():
            each |= {key: short[each[key]]} if key in each else {}

    def by_settings() -> Iterable[list[Run]]:
        return partition(settings, lambda run: frozenset(settings[run].items())).values()

    alone = [run for same in by_settings() if len({run.seed for run in same}) == 1 for run in same]
    for similar in partition(alone, lambda run: _without_numbers(run, settings[run])).values():
        _write_seed_as_such({run: settings[run] for run in similar})
    return [(settings[part[0]] | _code(*part), part) for same in by_settings() for part in _by_code(same)]


def _settings(run: Run) -> Settings:
    return {key: _as_text(value) for key, value in run.config.items() if key not in ("seed", "preset_keys", "trackers")}


def _fill_added_keys(settings: dict[Run, Settings]) -> None:
    """An older run lacks some keys that a newer one of its kind spells out, and that alone is no difference."""
    for kind in partition(settings, lambda run: (run.config["algo.name"], settings[run].get("network.name"))).values():
        keys = [key for key in ADDED if any(key in settings[run] for run in kind)]
        for run in kind:
            settings[run] |= {key: _as_text(meaning(key, run.config)) for key in keys if key not in run.config}


def _as_text(value: object) -> str:
    if isinstance(value, list | bool | None):
        return json.dumps(value, separators=(",", ":"), default=str, ensure_ascii=False, skipkeys=True)
    return str(value)


def _may_follow_seed(run: Run, key: str) -> bool:
    """Paths, the env's arguments and other seeds may. A hyperparameter that equals the seed is a coincidence."""
    value = run.config[key]
    if key in (*CHOICES, "env.id") or isinstance(value, float):
        return False
    return isinstance(value, str) or "kwargs." in key or key.endswith("seed")


def _without_numbers(run: Run, settings: Settings) -> Hashable:
    return frozenset(
        (key, tuple(_NUMBER.split(text)[::2]) if _may_follow_seed(run, key) else text) for key, text in settings.items()
    )


def _write_seed_as_such(similar: dict[Run, Settings]) -> None:
    """A stored config has `init_from=runs/3` for `runs/${seed}`. Restore that where most runs show the pattern."""
    if len({run.seed for run in similar}) == 1:
        return
    first = next(iter(similar))
    for key in [key for key in similar[first] if _may_follow_seed(first, key)]:
        pieces = {run: _NUMBER.split(settings[key]) for run, settings in similar.items()}
        for place in range(1, len(pieces[first]), 2):
            following = [run for run in similar if pieces[run][place].lstrip("0") == str(run.seed).lstrip("0")]
            if 2 * len(following) > len(similar) and len({run.seed for run in following}) > 1:
                for run in following:
                    pieces[run][place] = SEED
        for run, settings in similar.items():
            settings[key] = "".join(pieces[run])


def _code(*runs: Run) -> Settings:
    hashes = (run.result.get("code_sha256") or {} for run in runs)
    return {f"{CODE}{module}": str(digest)[:8] for each in hashes for module, digest in each.items()}


def _by_code(runs: list[Run]) -> Iterable[list[Run]]:
    """Split by the modules that were edited. A run that ended before it recorded its code joins the newest."""
    versions = Counter(module for module, _ in {item for run in runs for item in _code(run).items()})
    edited = [module for module, count in versions.items() if count > 1]
    if not edited:
        return [runs]
    newest = _code(*sorted(runs, key=lambda run: run.folder))
    codes = {run: _code(run) or ({} if run.finished else newest) for run in runs}
    return partition(runs, lambda run: tuple(map(codes[run].get, edited))).values()
