"""The config files on disk, seen without Hydra or torch, so that help and completion answer at once."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

RUN_GROUPS = ("algo", "env", "network", "estimator", "preset")  # chosen anew for each run of an experiment
GROUPS = (*RUN_GROUPS, "experiment")

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the configs inside the package; an editable install reads the checkout's.
BUILT_IN = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def option_files(group: str, folders: Sequence[Path] = ()) -> dict[str, Path]:
    """A group's options by name. Earlier folders win, and a file starting with `_` is only a base for others."""
    found = {
        file.relative_to(folder / group).with_suffix("").as_posix(): file
        for folder in reversed([*folders, BUILT_IN])
        for file in (folder / group).rglob("[!_.]*.yaml")
    }
    return dict(sorted(found.items()))


def description(file: Path) -> str:
    """The first line of the comment that opens a file."""
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        text = line.lstrip("# ").strip()
        if text and not text.startswith("@"):
            return text.removesuffix(".") if line.startswith("#") else ""
    return ""


def documented_keys(file: Path, package: str = "") -> dict[str, str]:
    """The dotted keys that a file sets, each with the comment at the end of its line."""
    text = file.read_text(encoding="utf-8-sig")
    lines = text.splitlines()

    def walk(node: yaml.Node, prefix: str) -> Iterator[tuple[str, str]]:
        for name, value in node.value:
            key = f"{prefix}{name.value}"
            if isinstance(value, yaml.MappingNode) and not key.endswith("kwargs"):
                yield from walk(value, f"{key}.")
            elif not name.value.startswith("default"):
                yield key, lines[name.start_mark.line].partition("  # ")[2]

    root = yaml.compose(text, yaml.CSafeLoader)
    return dict(walk(root, f"{package}." if package and "@package _global_" not in text else "")) if root else {}


def all_keys() -> dict[str, str]:
    """The groups and every built-in key, each with the first meaning that a file gives it."""
    keys = dict.fromkeys(GROUPS, "") | documented_keys(BUILT_IN / "config.yaml")
    for group in ("algo", "network", "estimator"):
        for file in sorted((BUILT_IN / group).glob("*.yaml")):
            keys |= {key: keys.get(key) or meaning for key, meaning in documented_keys(file, group).items()}
    return keys
