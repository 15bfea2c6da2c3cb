"""Nested tuples, lists and dicts of arrays. torch's pytree would cost more than a whole replay."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch


class TapeError(RuntimeError):
    """A function cannot be replayed faithfully."""


def flatten(tree: Any) -> tuple[list[Any], Any]:
    """The arrays of a tree, and a hashable description of it that includes their shapes and types."""
    leaves: list[Any] = []
    return leaves, _describe(tree, leaves)


def _describe(tree: Any, leaves: list[Any]) -> Any:
    if isinstance(tree, (torch.Tensor, np.ndarray)):
        leaves.append(tree)
        return None, tree.shape, tree.dtype
    if isinstance(tree, (tuple, list)):
        return type(tree), None, tuple([_describe(item, leaves) for item in tree])
    if isinstance(tree, dict):
        return dict, tuple(tree), tuple([_describe(item, leaves) for item in tree.values()])
    if tree is None:
        return None
    raise TapeError(
        f"A taped function takes and returns tensors, tuples or dicts of them, or None, not a {type(tree).__name__}: "
        "a replay would not see it change. Wrap it in a tensor."
    )


def unflatten(structure: Any, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return None
    kind, keys, children = structure
    if kind is None:
        return next(leaves)
    items = [next(leaves) if child and child[0] is None else unflatten(child, leaves) for child in children]
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def tree_map(function: Callable[..., Any], *trees: Any) -> Any:
    leaves, structures = zip(*map(flatten, trees), strict=True)
    return unflatten(structures[0], map(function, *leaves))
