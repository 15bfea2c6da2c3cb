"""All that drlrun takes from Hydra's private API, which no other file may touch."""

import contextlib
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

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
from hydra.core.object_type import ObjectType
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
from drlrun.config.snapshot import Snapshot
from drlrun.config.text import read_config_text
from drlrun.config.values import Values, dotted, stacked
from drlrun.core.errors import UsageError

_BUILT_IN, _OWN = "main", "command-line"  # Hydra's names for who provides a file


@contextlib.contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn what Hydra, OmegaConf and YAML raise on bad input into a short refusal."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError, RecursionError) as error:
        reason = re.split(r"\n+(?:Config search path|\s+full_key)", str(error) or str(error.__cause__))[0]
        raise UsageError(f"{where}: {reason.strip()}") from None


class File(NamedTuple):
    name: str  # its path among the configs, as in algo/ppo
    values: Values
    built_in: bool


class _FolderSource(FileConfigSource):
    """Hydra's file source, with our way of reading a file."""

    @staticmethod
    def scheme() -> str:
        return "text"

    def text(self, name: str) -> str:
        return Path(self.path, name).read_text(encoding="utf-8-sig")

    def load_config(self, config_path: str) -> ConfigResult:
        name = self._normalize_file_name(config_path)
        with explained(f"Cannot read {Path(self.path, name)}"):
            text = self.text(name)
            config, package = read_config_text(name, text)
        return ConfigResult(self.provider, f"file://{self.path}", config, {"package": package, "text": text})


class _SnapshotSource(_FolderSource):
    def __init__(self, provider: str, texts: dict[str, str]) -> None:
        super().__init__(provider, "text://snapshot")
        self.texts = texts

    def text(self, name: str) -> str:
        return str(self.texts[name])

    def available(self) -> bool:
        return True

    def is_config(self, config_path: str) -> bool:
        return self._normalize_file_name(config_path) in self.texts

    def is_group(self, config_path: str) -> bool:
        return any(name.startswith(f"{config_path}/") for name in self.texts)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        prefix, found = f"{config_path}/", []  # type: ignore[var-annotated]
        for entry in {name.removeprefix(prefix).split("/")[0] for name in self.texts if name.startswith(prefix)}:
            self._list_add_result(found, prefix + entry, entry, results_filter)
        return found


class _Choosing(Overrides):
    """Notes the option that a defaults list picks for a run's groups, and goes no further: it may not be a file."""

    groups = (*RUN_GROUPS, "hydra/launcher")

    def is_deleted(self, default: InputDefault) -> bool:
        return isinstance(default, GroupDefault) and default.get_override_key() in self.groups

    def delete(self, default: InputDefault) -> None:
        self.set_known_choice(default)
        default.deleted = True  # type: ignore[attr-defined]


class SearchPath:
    """The given folders, then the built-in configs or a snapshot, read with Hydra's defaults lists and packages."""

    def __init__(self, folders: Sequence[Path], snapshot: Snapshot | None) -> None:
        version.setbase("1.3")
        setup_globals()
        Plugins.instance().register(_FolderSource)
        search_path = create_config_search_path(f"text://{BUILT_IN}")
        for folder in folders:
            search_path.prepend(_OWN, f"text://{folder}", SearchPathQuery(provider=_BUILT_IN))
        self._loader = ConfigLoaderImpl(search_path)
        if snapshot:
            sources = self._loader.get_sources()
            at = [source.provider for source in sources].index(_BUILT_IN)
            sources[at : at + 1] = _SnapshotSource(_OWN, snapshot.own), _SnapshotSource(_BUILT_IN, snapshot.built_in)
        self._repository = CachingConfigRepository(self._loader.repository)

    def has_group(self, group: str) -> bool:
        return self._repository.group_exists(group)

    def names(self, group: str) -> list[str]:
        """Its files, also those in folders within it."""
        folders = self._repository.get_group_options(group, ObjectType.GROUP)
        inner = [f"{folder}/{name}" for folder in folders for name in self.names(f"{group}/{folder}")]
        return [*self._repository.get_group_options(group), *inner]

    def own_texts(self) -> dict[str, str]:
        """The user's files that have been read so far."""
        read = {key.partition("=")[2].removesuffix(".yaml"): file for key, file in self._repository.cache.items()}
        return {
            f"{name}.yaml": str(file.header["text"]) for name, file in read.items() if file and file.provider == _OWN
        }

    def read(self, path: str) -> list[File]:
        """A file and those in its defaults list, in the order of merging."""
        return list(map(self._file, create_defaults_list(self._repository, path, [], False, False).defaults))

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
        files = [self._file(default) for default in defaults if self._load(default).provider != "hydra"]
        return stacked(picked, *(file.values for file in files if (file.name, file.built_in) != ("config", True)))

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

    def _file(self, default: ResultDefault) -> File:
        loaded = self._load(default)
        tree: Any = OmegaConf.to_container(loaded.config)
        tree.pop("defaults", None)
        arms = {"arms": tree.pop("arms")} if "arms" in tree else {}  # kept whole, since their names may hold dots
        values = dotted(tree, f"{default.package}." if default.package else "") | arms
        return File(str(default.config_path).removesuffix(".yaml"), values, loaded.provider == _BUILT_IN)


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
