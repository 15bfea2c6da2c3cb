"""The text of one config file."""

import io
import re

import yaml
from omegaconf import DictConfig, OmegaConf

from drlrun.core.yaml_size import check_yaml_size

MOST_ALIASED = 20_000  # characters; OmegaConf is slow to build each value
_PACKAGE_LINE = re.compile(r"^\s*#\s*@package\s+(\S+)", re.MULTILINE)


def read_config_text(name: str, text: str) -> tuple[DictConfig, str | None]:
    """Its values and its package. Unlike in Hydra, a comment does not hide the `@package` line. Raises ValueError."""
    if name.startswith("experiment/") and not text.strip():
        raise ValueError("it is empty. Has it been saved?")
    try:
        check_yaml_size(text, MOST_ALIASED)
        root = yaml.compose(text, yaml.CSafeLoader)
        if root and not isinstance(root, yaml.MappingNode):
            raise ValueError("it must hold `key: value` lines, not a list or plain text.")
        _refuse_empty(root, ())
        config = OmegaConf.load(io.StringIO(text))
    except yaml.MarkedYAMLError as error:
        raise ValueError(_located(error, text.split("\n"))) from None
    assert isinstance(config, DictConfig)
    package = _PACKAGE_LINE.search(text)
    return config, package[1] if package else "_global_" if name.startswith(("experiment/", "preset/")) else None


def _located(error: yaml.MarkedYAMLError, lines: list[str]) -> str:
    """With the lines quoted, which shows a tab or an odd space."""
    numbers = sorted(
        {mark.line for mark in (error.context_mark, error.problem_mark) if mark and mark.line < len(lines)}
    )
    return "\n".join([f"{error.problem}.", *(f"  line {number + 1}: {lines[number][:200]!r}" for number in numbers)])


def _refuse_empty(node: yaml.Node | None, path: tuple[str, ...]) -> None:
    """YAML reads a forgotten value, or a section whose keys lost their indent, as null. An arm may be empty."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            _refuse_empty(value, (*path, str(key.value)))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_empty(item, path)
    elif node and node.tag.endswith(":null") and not node.value and path[:-1] != ("arms",):
        where = f"{'.'.join(path)} is left empty, on line {node.start_mark.line + 1}"
        raise ValueError(f"{where}. Give it a value, or null if you mean that, or delete the line.")
