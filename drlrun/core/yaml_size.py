"""Limits on YAML, in which a few lines can stand for a value without end."""

from typing import Any

import yaml

MAX_DEPTH = 50  # of lists and sections
MAX_ALIASED = 1_000_000  # characters that the aliases may stand for


def check_yaml_size(text: str | bytes, most_aliased: int = MAX_ALIASED) -> None:
    """Refuse, before building it, YAML that would fill the memory or the stack once its aliases are written out."""
    anchored: dict[str | None, tuple[int, int]] = {}  # the size and the depth of each finished value
    unfinished: list[list[Any]] = [[None, 0, 0]]  # the anchor, size and depth of each list or section that is open
    aliased = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        anchor, size, depth = None, 0, 0
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append([event.anchor, 1, 1])
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size, depth = unfinished.pop()
        elif isinstance(event, yaml.ScalarEvent):
            anchor, size = event.anchor, 1 + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise ValueError(f"the alias *{event.anchor} stands inside or before its own value.")
            size, depth = anchored[event.anchor]
            aliased += size
        if aliased > most_aliased:
            raise ValueError(f"its aliases stand for over {most_aliased:,} characters.")
        if len(unfinished) + depth > MAX_DEPTH:
            raise ValueError(f"it is nested over {MAX_DEPTH} deep.")
        anchored[anchor] = size, depth
        unfinished[-1][1] += size
        unfinished[-1][2] = max(unfinished[-1][2], depth + 1)
