"""Nested tuples, lists and dicts of arrays. torch's pytree would cost more than a whole replay."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

PLAIN = type(None), bool, int, float, complex, str, bytes, np.number, np.bool_, torch.dtype, torch.device
ARRAYS = torch.Tensor, np.ndarray
Arguments = tuple[tuple[Any, ...], dict[str, Any]]  # by position, and by name


def flatten(tree: Any) -> tuple[list[Any], Any]:
    """The leaves of a tree, and a hashable description of it with the arrays' shapes and types.

    Numbers and strings belong to the description. Any object that is not understood is a leaf.
    """
    leaves: list[Any] = []
    return leaves, _describe(tree, leaves)


def _describe(tree: Any, leaves: list[Any]) -> Any:
    if isinstance(tree, ARRAYS):
        leaves.append(tree)
        return None, tree.shape, tree.dtype
    kind = type(tree)
    if kind is tuple or kind is list or _is_record(kind):
        return kind, None, tuple([_describe(item, leaves) for item in tree])
    if kind is dict or kind is OrderedDict:
        return kind, tuple(tree), tuple([_describe(item, leaves) for item in tree.values()])
    if isinstance(tree, PLAIN) or kind is torch.Size:
        return repr(tree), tree, None  # the text tells 1 from 1.0 and True
    leaves.append(tree)
    return None, kind, None


def _is_record(kind: type) -> bool:
    """A NamedTuple, or what `x.max(0)` returns."""
    return issubclass(kind, tuple) and hasattr(kind, "__match_args__")


def unflatten(structure: Any, leaves: Iterator[Any], turns: int = 0) -> Any:
    """For a loop's results, each number or string is stacked as if it had come from every one of the `turns`."""
    kind, keys, children = structure
    if kind is None:
        return next(leaves)
    if children is None:
        return stack([keys] * turns) if turns else keys
    items = [next(leaves) if child[0] is None else unflatten(child, leaves, turns) for child in children]
    return _build(kind, keys, items)


def _build(kind: Any, keys: Any, items: list[Any]) -> Any:
    if keys is not None:
        return kind(zip(keys, items, strict=True))
    return kind._make(items) if hasattr(kind, "_make") else kind(items)


def map_arrays(function: Callable[[Any], Any], tree: Any, kinds: Any = torch.Tensor) -> Any:
    leaves, structure = flatten(tree)
    return unflatten(structure, (function(leaf) if isinstance(leaf, kinds) else leaf for leaf in leaves))


def stack(results: list[Any]) -> Any:
    """Several calls' results as one. Numbers become a tensor, and a key or tensor that some calls lack is left out."""
    results = [result for result in results if result is not None]
    if not results:
        return None
    first, kind = results[0], type(results[0])
    if all(isinstance(result, dict) for result in results):
        keys = dict.fromkeys(key for result in results for key in result)
        return {key: stack([result.get(key) for result in results]) for key in keys}
    if (kind in (tuple, list) or _is_record(kind)) and all(type(x) is kind and len(x) == len(first) for x in results):
        return _build(kind, None, [stack([*column]) for column in zip(*results, strict=True)])
    if all(isinstance(result, (*ARRAYS, int, float, np.number)) for result in results):
        return torch.stack([torch.as_tensor(result).detach() for result in results])
    return results
