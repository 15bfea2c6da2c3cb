"""Read config files through Hydra, with its search path, defaults lists and packages, each file only once."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.default_element import ResultDefault
from hydra.core.override_parser.types import Override, OverrideType, ValueType
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from drlrun.config.catalog import BUILT_IN, GROUPS, option_files
from drlrun.config.values import Values, dotted, within
from drlrun.core.errors import UsageError, require, suggestion

# Which file these name depends on the rest of the config, so a defaults list only records the choice.
DEFERRED = ("algo", "env", "network", "estimator", "preset", "hydra/launcher")
_PACKAGE_LINE = re.compile(r"^\s*#\s*@package\s+(\S+)", re.MULTILINE)


@contextlib.contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn what Hydra, OmegaConf and YAML raise on bad input into a short refusal."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError, RecursionError) as error:
        reason = re.split(r"\n+(?:Config search path|\s+full_key)", str(error) or str(error.__cause__))[0]
        raise UsageError(f"{where}: {reason.strip()}") from None


class TextSource(FileConfigSource):
    """Hydra's file source, but a byte-order mark or a comment does not hide the `@package` line."""

    @staticmethod
    def scheme() -> str:
        return "text"

    def load_config(self, config_path: str) -> ConfigResult:
        file = Path(self.path, self._normalize_file_name(config_path))
        with explained(f"Cannot read {file}"), file.open(encoding="utf-8-sig") as stream:
            package = _PACKAGE_LINE.search(stream.read())
            stream.seek(0)
            config = OmegaConf.load(stream)
        require(isinstance(config, DictConfig), f"{file} must hold `key: value` lines, not a list.")
        whole_run = "_global_" if config_path.startswith(("experiment/", "preset/")) else None
        header = {"package": package[1] if package else whole_run}
        return ConfigResult(config=config, path=f"file://{self.path}", provider=self.provider, header=header)


class DeferringRepository(CachingConfigRepository):
    """Shows every option of a deferred group as an empty file."""

    def config_exists(self, config_path: str) -> bool:
        return _is_deferred(config_path) or super().config_exists(config_path)

    def load_config(self, config_path: str) -> ConfigResult | None:
        if _is_deferred(config_path):
            return ConfigResult("drlrun", "", DictConfig({}), header={"package": None}, defaults_list=[])
        return super().load_config(config_path)


def _is_deferred(config_path: str) -> bool:
    return config_path.startswith(tuple(f"{group}/" for group in DEFERRED))


class ConfigFiles:
    """The built-in configs, and above them the user's `--config-dir` folders.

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
        version.setbase("1.3")
        setup_globals()
        Plugins.instance().register(TextSource)
        search_path = create_config_search_path(f"text://{BUILT_IN}")
        for folder in self.folders:
            require(folder.is_dir(), f"The config folder {folder} does not exist.")
            search_path.prepend("command-line", f"text://{folder}", SearchPathQuery(provider="main"))
        self.loader = ConfigLoaderImpl(search_path)
        self._repository = CachingConfigRepository(self.loader.repository)
        self._deferring = DeferringRepository(self.loader.repository)
        self.options = functools.cache(self._options)
        self.read = functools.cache(self._read)

    @functools.cached_property
    def base(self) -> Values:
        """The built-in config.yaml, with each group's default option under the group's name."""
        tree = yaml.load((BUILT_IN / "config.yaml").read_text(encoding="utf-8"), yaml.CSafeLoader)
        choices = [entry for entry in tree.pop("defaults") if isinstance(entry, dict)]
        return {group: name for entry in choices for group, name in entry.items()} | dotted(tree)

    def is_group(self, key: str) -> bool:
        return key in GROUPS or ("." not in key and self._repository.group_exists(key))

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

    def shared(self, group: str) -> Values:
        """The group's own keys from its base files, those whose names start with `_`."""
        bases = [self.read(group, name) for name in self._repository.get_group_options(group) if name.startswith("_")]
        return {key: value for base in bases for key, value in base.items() if within(key, group)}

    def study(self, choices: Values) -> Values:
        """What the user's own files say: the primary config, the experiment, and the options of their own groups.

        The options that these files choose for the deferred groups appear under the groups' names.
        """
        if not choices and not self.folders and self.primary == "config":
            return {}
        overrides = [self._group_override(group, name) for group, name in choices.items()]
        with explained("Cannot compose the config"):
            listed = create_defaults_list(self._deferring, self.primary, overrides, True, False)
            values = {
                group: name
                for group, name in listed.overrides.known_choices.items()
                if group in DEFERRED
                if name != self.base.get(group, name) or group in listed.overrides.override_choices
            }
            for default in listed.defaults:
                if default.override_key not in DEFERRED and not self._is_built_in_frame(default):
                    values |= self._values(default)
        return values

    def _group_override(self, group: str, name: Any) -> Override:
        with explained("Cannot compose the config"):
            known = create_defaults_list(self._deferring, self.primary, [], True, True).overrides.known_choices
        kind = OverrideType.CHANGE if group in known else OverrideType.ADD
        return Override(kind, group, ValueType.ELEMENT, self.match(group, name))

    def _is_built_in_frame(self, default: ResultDefault) -> bool:
        loaded = self._deferring.load_config(str(default.config_path))
        assert loaded is not None
        return loaded.provider in ("hydra", "drlrun") or (loaded.provider, default.config_path) == ("main", "config")

    def _options(self, group: str) -> list[str]:
        from_hydra = [name for name in self._repository.get_group_options(group) if not name.startswith(("_", "."))]
        return sorted({*from_hydra, *option_files(group, self.folders)})

    def _read(self, group: str, name: str) -> Values:
        """An option's values, over those of the files in its defaults list."""
        with explained(f"Cannot read {group}/{name}.yaml"):
            listed = create_defaults_list(self._repository, f"{group}/{name}", [], False, False)
            return {key: value for default in listed.defaults for key, value in self._values(default).items()}

    def _values(self, default: ResultDefault) -> Values:
        loaded = self._repository.load_config(str(default.config_path))
        assert loaded is not None
        tree: Any = OmegaConf.to_container(loaded.config)
        tree.pop("defaults", None)
        arms = {"arms": tree.pop("arms")} if "arms" in tree else {}  # kept whole, since their names may hold dots
        return dotted(tree, f"{default.package}." if default.package else "") | arms
