"""The config files: which options each group has, and what each option sets."""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from drlrun.config.catalog import BUILT_IN, GROUPS, option_files
from drlrun.config.hydra_adapter import SearchPath, explained
from drlrun.config.typed import has_default
from drlrun.config.values import Values, dotted, only, without
from drlrun.core.errors import UsageError, require, suggestion
from drlrun.core.registry import lookup, registered


class ConfigFiles:
    """The built-in configs, and above them the user's `--config-dir` folders. Each file is read only once.

    `vet` sees each config that is composed from them, and may refuse it, before any module that it names is imported.
    """

    def __init__(
        self,
        folders: Sequence[str | Path] = (),
        primary: str = "config",
        vet: Callable[[Values], None] = lambda _: None,
    ) -> None:
        self.vet = vet
        self.folders = [Path(folder).expanduser().absolute() for folder in folders]
        self.primary = primary.removesuffix(".yaml")
        for folder in self.folders:
            require(folder.is_dir(), f"The config folder {folder} does not exist.")
        self.search_path = SearchPath(self.folders)
        self.options = functools.cache(self._options)
        self.read = functools.cache(self._read)

    @functools.cached_property
    def base(self) -> Values:
        """The built-in config.yaml, with each group's default option under the group's name."""
        tree = yaml.load((BUILT_IN / "config.yaml").read_text(encoding="utf-8"), yaml.CSafeLoader)
        choices = [entry for entry in tree.pop("defaults") if isinstance(entry, dict)]
        return {group: name for entry in choices for group, name in entry.items()} | dotted(tree)

    def is_group(self, key: str) -> bool:
        return key in GROUPS or ("." not in key and self.search_path.has_group(key))

    def match(self, group: str, name: Any, others: Sequence[str] = ()) -> str:
        """The option that `name` means, whatever its case and separators."""
        options = [*self.options(group), *others]
        if name in options:
            return name
        for option in options:
            if re.sub(r"[-_]", "", option.lower()) == re.sub(r"[-_]|\.yaml$", "", str(name).lower()):
                return option
        hint = suggestion(str(name), options) if options else f"Put its file in DIR/{group}/ and pass --config-dir DIR."
        own = " One of your own needs plugins=[MODULE]." if group in ("algo", "network") else ""
        raise UsageError(f"Unknown {group} {name!r}. {hint}{own}")

    def named(self, group: Any, name: str) -> Values:
        """What an algorithm, network or estimator sets. A plugin's class needs no file."""
        if name in self.options(group):
            return {f"{group}.name": name} | self.read(group, name)
        plugin = lookup(group, name)
        inherited = self._inherited(group, plugin)
        wanted = [f"{group}.{field.name}" for field in dataclasses.fields(plugin.Config) if not has_default(field)]
        return without(inherited, group) | only(inherited, *wanted) | {f"{group}.name": name}

    def study(self, choices: Values) -> Values:
        """What the user's own files say: the primary config, the experiment, and the options of their own groups.

        The options that these files choose for a run's groups appear under the groups' names.
        """
        if not choices and not self.folders and self.primary == "config":
            return {}
        chosen = {group: self.match(group, name) for group, name in choices.items()}
        with explained("Cannot compose the config"):
            return self.search_path.read_primary(self.primary, chosen, usual=self.base)

    def _inherited(self, group: Any, plugin: type) -> Values:
        """The file of the nearest class that the plugin extends, or else the group's keys from its `_base` files."""
        names = {entry: name for name, entry in registered(group).items() if name in self.options(group)}
        if parent := next((names[base] for base in plugin.__mro__ if base in names), None):
            return self.read(group, parent)
        bases = [self.read(group, name) for name in self.search_path.names(group) if name.startswith("_")]
        return {key: value for base in bases for key, value in only(base, group).items()}

    def _options(self, group: str) -> list[str]:
        from_hydra = [name for name in self.search_path.names(group) if not name.startswith(("_", "."))]
        return sorted({*from_hydra, *option_files(group, self.folders)})

    def _read(self, group: str, name: str) -> Values:
        with explained(f"Cannot read {group}/{name}.yaml"):
            return self.search_path.read(f"{group}/{name}")
