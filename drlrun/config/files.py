"""The config files: which options each group has, and what each option sets."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from drlrun.config.catalog import BUILT_IN, GROUPS
from drlrun.config.hydra_adapter import File, SearchPath, explained
from drlrun.config.snapshot import Snapshot, of_search
from drlrun.config.typed import convert, has_default
from drlrun.config.values import Values, dotted, only, stacked, without
from drlrun.core.errors import UsageError, require, suggestion
from drlrun.core.registry import lookup, registered
from drlrun.core.yaml_size import check_yaml_size


class ConfigFiles:
    """The built-in configs, and above them the user's `--config-dir` folders. Each file is read only once.

    A snapshot stands in for the built-in configs, and a search's folder brings its own. `vet` sees each config that is
    composed, and may refuse it, before any module that it names is imported.
    """

    def __init__(
        self,
        folders: Sequence[str | Path] = (),
        primary: str = "config",
        vet: Callable[[Values], None] = lambda _: None,
        snapshot: Snapshot | None = None,
    ) -> None:
        self.vet = vet
        self.folders = [Path(folder).expanduser().absolute() for folder in folders]
        self.primary = primary.removesuffix(".yaml")
        for folder in self.folders:
            require(folder.is_dir(), f"The config folder {folder} does not exist.")
        self.snapshot = snapshot or next(filter(None, map(of_search, self.folders)), None)
        self.is_format1 = bool(self.snapshot and self.snapshot.is_format1)
        self.search_path = SearchPath(self.folders, self.snapshot)
        self.options = functools.cache(self._options)
        self.parts = functools.cache(self._parts)

    @functools.cached_property
    def base(self) -> Values:
        """The built-in config.yaml, with each group's default option under the group's name."""
        text = self.snapshot.built_in.get("config.yaml") if self.snapshot else (BUILT_IN / "config.yaml").read_bytes()
        with explained("Cannot read the built-in config.yaml"):
            check_yaml_size(text or "")
            tree = convert(dict, yaml.load(text or "", yaml.CSafeLoader), "config.yaml")
        return stacked(*(entry for entry in tree.pop("defaults", []) if isinstance(entry, dict)), dotted(tree))

    def read(self, group: str, name: str) -> Values:
        """An option's values, over those of the files in its defaults list."""
        return stacked(*(file.values for file in self.parts(group, name)))

    def take_snapshot(self) -> Snapshot:
        """All built-in files, the user's options for our groups, and their other files that have been read."""
        before = self.snapshot or Snapshot(built_in=_texts(BUILT_IN, "**/*.yaml"))
        own = [_texts(folder, f"{group}/**/*.yaml") for folder in reversed(self.folders) for group in GROUPS]
        return dataclasses.replace(before, own=stacked(before.own, *own, self.search_path.own_texts()))

    def is_group(self, key: str) -> bool:
        return key in GROUPS or ("." not in key and self.search_path.has_group(key))

    def match(self, group: str, name: Any, others: Sequence[str] = ()) -> str:
        """The option that `name` means, whatever its case and separators."""
        options = [*self.options(group), *others]
        require(name is not None, f"{group} is null. Name one of its options, which `drlrun list` shows.")
        if name in options:
            return name
        for option in options:
            if re.sub(r"[-_]", "", option.lower()) == re.sub(r"[-_]|\.yaml$", "", str(name).lower()):
                return option
        for file in (file for folder in self.folders for file in folder.glob(f"{group}/*.*")):
            require(file.name.split(".")[0] != name, f"Rename {file} to {name}.yaml: no other ending is read.")
        hint = suggestion(str(name), options) if options else f"Put its file in DIR/{group}/ and pass --config-dir DIR."
        own = ' One of your own needs "plugins=[MODULE]".' if group in ("algo", "network") else ""
        raise UsageError(f"Unknown {group} {name!r}. {hint}{own}")

    def named(self, group: Any, name: str) -> Values:
        """What an algorithm, network or estimator sets. A plugin's class needs no file."""
        if name in self.options(group):
            return {f"{group}.name": name} | self.read(group, name)
        plugin = lookup(group, name)
        inherited = self._inherited(group, plugin)
        wanted = [f"{group}.{field.name}" for field in dataclasses.fields(plugin.Config) if not has_default(field)]
        return without(inherited, group) | only(inherited, *wanted) | {f"{group}.name": name}

    def class_names(self, group: Any, entry: type) -> Iterator[str]:
        """The registered names of a class and of its bases, nearest first. Of several, the class's own name leads."""
        known = registered(group)
        for base in entry.__mro__:
            names = [name for name in reversed(known) if known[name] is base]
            own = [name for name in names if name.replace("_", "") == base.__name__.lower()]
            yield from names if self.is_format1 else own + names

    def study(self, choices: Values) -> Values:
        """What the user's own files say: the primary config, the experiment, and the options of their own groups.

        The options that these files choose for a run's groups appear under the groups' names.
        """
        if not (choices or self.folders or self.snapshot) and self.primary == "config":
            return {}
        chosen = {group: self.match(group, name) for group, name in choices.items()}
        with explained("Cannot compose the config"):
            return self.search_path.read_primary(self.primary, chosen, usual=self.base)

    def _inherited(self, group: Any, plugin: type) -> Values:
        """The file of the nearest class that the plugin extends, or else the group's keys from its `_base` files."""
        if parent := next((name for name in self.class_names(group, plugin) if name in self.options(group)), None):
            return self.read(group, parent)
        bases = [name for name in self.search_path.names(group) if name.startswith("_")]
        return only(stacked(*(self.read(group, name) for name in bases)), group)

    def _options(self, group: str) -> list[str]:
        return sorted(name for name in self.search_path.names(group) if not Path(name).name.startswith(("_", ".")))

    def _parts(self, group: str, name: str) -> list[File]:
        with explained(f"Cannot read {group}/{name}.yaml"):
            return self.search_path.read(f"{group}/{name}")


def _texts(folder: Path, pattern: str) -> dict[str, str]:
    files = sorted(file for file in folder.glob(pattern) if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text("utf-8-sig", "replace") for file in files}
