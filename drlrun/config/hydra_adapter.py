"""All that drlrun takes from Hydra's private API, which no other file may touch."""

import contextlib
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import Overrides, _create_defaults_list, create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.default_element import GroupDefault, InputDefault, ResultDefault
from hydra.core.override_parser.types import Override, OverrideType, ValueType
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus, setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from drlrun.config.catalog import BUILT_IN, RUN_GROUPS
from drlrun.config.values import Values, dotted
from drlrun.core.errors import UsageError, require

_PACKAGE_LINE = re.compile(r"^\s*#\s*@package\s+(\S+)", re.MULTILINE)


@contextlib.contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn what Hydra, OmegaConf and YAML raise on bad input into a short refusal."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError, RecursionError) as error:
        reason = re.split(r"\n+(?:Config search path|\s+full_key)", str(error) or str(error.__cause__))[0]
        raise UsageError(f"{where}: {reason.strip()}") from None


class _TextSource(FileConfigSource):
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


class _Choosing(Overrides):
    """Notes the option that a defaults list picks for a run's groups, and goes no further: it may not be a file."""

    groups = (*RUN_GROUPS, "hydra/launcher")

    def is_deleted(self, default: InputDefault) -> bool:
        return isinstance(default, GroupDefault) and default.get_override_key() in self.groups

    def delete(self, default: InputDefault) -> None:
        self.set_known_choice(default)
        default.deleted = True  # type: ignore[attr-defined]


class SearchPath:
    """The given folders, then the built-in configs, read with Hydra's defaults lists and packages."""

    def __init__(self, folders: Sequence[Path]) -> None:
        version.setbase("1.3")
        setup_globals()
        Plugins.instance().register(_TextSource)
        search_path = create_config_search_path(f"text://{BUILT_IN}")
        for folder in folders:
            search_path.prepend("command-line", f"text://{folder}", SearchPathQuery(provider="main"))
        self._loader = ConfigLoaderImpl(search_path)
        self._repository = CachingConfigRepository(self._loader.repository)

    def has_group(self, group: str) -> bool:
        return self._repository.group_exists(group)

    def names(self, group: str) -> list[str]:
        return self._repository.get_group_options(group)

    def read(self, path: str) -> Values:
        """A file's values, over those of the files in its defaults list."""
        return self._merged(create_defaults_list(self._repository, path, [], False, False).defaults)

    def read_primary(self, primary: str, chosen: Values, usual: Values) -> Values:
        """The values of the user's files under `primary`, and the options they pick that are not the `usual` ones."""
        listed = self._list(primary, [], skip_missing=True)[1].known_choices
        kinds = {group: OverrideType.CHANGE if group in listed else OverrideType.ADD for group in chosen}
        overrides = [Override(kinds[group], group, ValueType.ELEMENT, name) for group, name in chosen.items()]
        defaults, noted = self._list(primary, overrides, skip_missing=False)
        noted.ensure_overrides_used()
        picked = {
            group: name
            for group, name in noted.known_choices.items()
            if group in noted.groups and (name != usual.get(group, name) or group in noted.override_choices)
        }
        return picked | self._merged([default for default in defaults if not self._is_built_in_frame(default)])

    def hydra_node(self, overrides: list[str]) -> DictConfig:
        """A config that holds only Hydra's own settings."""
        return self._loader.load_configuration(None, overrides, RunMode.MULTIRUN)

    def show_info(self, topic: str, primary: str, overrides: list[str]) -> None:
        Hydra("train", self._loader).show_info(topic, primary, overrides)
        logging.getLogger().handlers.pop()  # each call adds a handler, and the next would print every line twice

    def _list(self, primary: str, overrides: list[Override], skip_missing: bool) -> tuple[list, _Choosing]:
        noted = _Choosing(self._repository, overrides)
        return _create_defaults_list(self._repository, primary, noted, True, skip_missing)[0], noted

    def _load(self, default: ResultDefault) -> ConfigResult:
        loaded = self._repository.load_config(str(default.config_path))
        assert loaded is not None
        return loaded

    def _is_built_in_frame(self, default: ResultDefault) -> bool:
        provider = self._load(default).provider
        return provider == "hydra" or (provider, default.config_path) == ("main", "config")

    def _merged(self, defaults: list[ResultDefault]) -> Values:
        values: Values = {}
        for default in defaults:
            tree: Any = OmegaConf.to_container(self._load(default).config)
            tree.pop("defaults", None)
            arms = {"arms": tree.pop("arms")} if "arms" in tree else {}  # kept whole, since their names may hold dots
            values |= dotted(tree, f"{default.package}." if default.package else "") | arms
        return values


def sanitized(master: DictConfig) -> DictConfig:
    """As `--cfg hydra` shows it."""
    return Hydra.get_sanitized_hydra_cfg(master)


def make_launcher(master: DictConfig, task: Callable[[DictConfig], None]) -> Launcher:
    """The launcher that `master` names. Its jobs see none of our config files."""
    context = HydraContext(ConfigLoaderImpl(create_config_search_path(None)), Callbacks())
    return Plugins.instance().instantiate_launcher(context, task, master)


def failure(outcome: JobReturn) -> str | None:
    """Why a launcher's job failed, if it did."""
    return str(outcome._return_value) if outcome.status is JobStatus.FAILED else None
