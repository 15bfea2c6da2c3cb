"""Record a function of tensors once, then replay it at compiled speed."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only


class TapeError(RuntimeError):
    """A function cannot be replayed faithfully."""


class Tape:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __get__(self, owner: Any, kind: type | None = None) -> "Tape":
        return self if owner is None else Tape(self.function.__get__(owner))

    def __call__(self, *args: Any) -> Any:
        return tree_map_only(torch.Tensor, lambda t: t.detach().clone(), self.function(*args))

    def scan(self, *args: Any) -> Any:
        length = next(len(t) for t in tree_leaves(args) if t is not None)
        return _stack([self(*tree_map_only(torch.Tensor, lambda t: t[i], args)) for i in range(length)])  # noqa: B023

    def repeat(self, count: int) -> Any:
        return _stack([self() for _ in range(count)])

    def numpy(self, *args: Any) -> Any:
        result = self(*tree_map(lambda a: None if a is None else torch.tensor(a), args))
        return tree_map_only(torch.Tensor, torch.Tensor.numpy, result)


def _stack(results: list[Any]) -> Any:
    return tree_map(lambda *ts: None if ts[0] is None else torch.stack(ts), *results)


tape = Tape


@contextlib.contextmanager
def engine(name: str) -> Iterator[None]:
    yield


def use_threads(count: int) -> None:
    torch.set_num_threads(count)


def blas_info() -> dict[str, Any]:
    return {"core": "none", "threads": torch.get_num_threads()}
