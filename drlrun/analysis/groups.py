"""Sort runs into groups that differ only in seed, and name each group by what sets it apart."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from drlrun.analysis.identity import CHOICES, CODE, NAMES, Settings, abbreviations, alike, partition
from drlrun.analysis.runs import Run


@dataclass(eq=False)
class Group:
    settings: Settings
    runs: list[Run]  # one for each seed
    repeats: list[Run]  # further runs of those seeds
    named_by: list[str] = field(default_factory=list)
    rounded: dict[str, str] = field(default_factory=dict)  # the values in the groups' names, as people read them

    @property
    def env(self) -> str:
        return self.settings["env.id"]

    @property
    def preset_keys(self) -> list[str]:
        return self.runs[0].config.get("preset_keys") or []

    @property
    def method(self) -> str:
        """The label without the env. It is the same for the same choices on another env."""
        keys = self.named_by or ["algo.name"]
        return " ".join(f"{key.removesuffix('.name')}={self.shown(key)}" for key in keys)

    @property
    def name(self) -> str:
        """The method for people: a name such as ppo or gae needs no key before it."""
        values = {key: self.shown(key) for key in self.named_by or ["algo.name"]}
        if self.settings.get("arm") == "null":  # such as a search's trial, beside its tuned and untuned arms
            values.pop("arm", None)
        words = (value if key in NAMES else f"{key}={self.rounded.get(value, value)}" for key, value in values.items())
        return " ".join(words) or "no arm"

    def shown(self, key: str) -> str:
        value = self.settings.get(key, "unset")
        if key == "preset" and value.startswith(f"{self.settings['algo.name']}_"):
            return "auto"  # its name changes with the env
        return "none" if key in CHOICES and value == "null" else value


def group_runs(runs: Iterable[Run]) -> list[Group]:
    groups = [_group(settings, same) for settings, same in alike(runs)]
    keys = dict.fromkeys([*CHOICES, *(key for group in groups for key in group.settings)])
    from_presets = {key for group in groups for key in group.preset_keys}
    _name(groups, sorted(keys, key=lambda key: (key.startswith(CODE), key not in CHOICES and key in from_presets)))
    rounded = abbreviations((group.shown(key) for group in groups for key in group.named_by), _round)
    for group in groups:
        group.rounded = rounded
    return sorted(groups, key=_in_reading_order)


def other_differences(groups: list[Group]) -> dict[Group, dict[str, str]]:
    """For each group, the settings that its label hides although another group on its env has another value."""
    hidden: dict[Group, dict[str, str]] = {}
    for rivals in partition(groups, lambda group: group.env).values():
        values = defaultdict(set)
        for group in rivals:
            for key, value in group.settings.items():
                values[key].add(value)
        for group in rivals:
            differing = [key for key in group.settings if len(values[key]) > 1 and key != "preset"]
            hidden[group] = {key: group.settings[key] for key in differing if key not in group.named_by}
    return hidden


def _group(settings: Settings, runs: list[Run]) -> Group:
    """Of several runs of one seed, one that finished or diverged counts, and then the last by path (the newest)."""
    ordered = sorted(runs, key=lambda run: (run.seed, run.finished or run.diverged, run.folder))
    by_seed = partition(ordered, lambda run: run.seed)
    repeats = [run for same in by_seed.values() for run in same[:-1]]
    return Group(settings, [same[-1] for same in by_seed.values()], repeats)


def _name(groups: list[Group], keys: list[str]) -> None:
    """Split by the first key that tells two groups on one env apart, then do the same within each part."""
    key = next((key for key in keys if _tells_apart(key, groups)), None)
    if key is not None:
        for group in groups:
            group.named_by.append(key)
        for part in partition(groups, lambda group: group.shown(key)).values():
            _name(part, keys)


def _tells_apart(key: str, groups: list[Group]) -> bool:
    """Most settings follow the env, so they only count within one. Two algorithms are never the same method."""
    leagues = [groups] if key == "algo.name" else list(partition(groups, lambda group: group.env).values())
    if key.startswith(CODE):  # nor are two versions of a module
        leagues.append([group for group in groups if key in group.settings])
    return any(len({group.shown(key) for group in league}) > 1 for league in leagues)


def _round(value: str) -> str:
    """A number that a search drew has 16 digits, which nobody would type."""
    return f"{float(value):.3g}" if re.fullmatch(r"-?\d+\.\d{12,}(e-\d+)?", value) else value


def _in_reading_order(group: Group) -> list[str | float]:
    """Numbers by size, so that n=4 comes before n=16."""
    pieces = re.split(r"(\d+\.?\d*(?:e-?\d+)?)", f"{group.env} {group.method}")
    return [float(piece) if i % 2 else piece for i, piece in enumerate(pieces)]
