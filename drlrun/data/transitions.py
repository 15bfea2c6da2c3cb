"""The one form in which algorithms see experience."""

import functools
from collections import namedtuple
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import torch
from torch import Tensor

Rows = TypeVar("Rows", bound=tuple[Any, ...])


class Transitions(NamedTuple):
    observations: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor  # the true one, also at the end of an episode
    terminated: Tensor  # the task ended, so there is no future value
    truncated: Tensor  # only the data ends here, so the future value still counts

    @classmethod
    def of(cls, fields: dict[str, Tensor]) -> Self:
        """From the six fields by name, and any extras."""
        extras = dict(fields)
        return with_fields(cls(*map(extras.pop, Transitions._fields)), extras)

    @property
    def ends(self) -> Tensor:
        return self.terminated | self.truncated

    @property
    def extras(self) -> dict[str, Tensor]:
        return dict(list(self._asdict().items())[len(Transitions._fields) :])

    def with_extras(self, **extras: Tensor) -> Self:
        """With more named fields, each with a row for each step. They go wherever the other fields go."""
        return with_fields(self, extras)

    def map(self, function: Callable[[Tensor], Tensor]) -> "Transitions":
        return Transitions.of({name: function(field) for name, field in self._asdict().items()})

    def take(self, rows: Tensor | slice) -> "Transitions":
        return self.map(lambda field: field[rows])

    def flat(self) -> "Transitions":
        """From [time, env] to one env's steps after another's, each truncated where the rollout cut it."""
        truncated = torch.cat([self.truncated[:-1], ~self.terminated[-1:]])
        return self._replace(truncated=truncated).map(lambda field: field.transpose(0, 1).flatten(0, 1))


class Episodes(Transitions):
    """Whole episodes, one after another."""

    __slots__ = ()
    tape_eagerly = True  # every batch has another length, so a recording would never be replayed


def with_fields(rows: Rows, fields: dict[str, Any]) -> Rows:
    """A named tuple with these fields set. It grows by those that it lacks, and is still of its own class."""
    if not fields:
        return rows
    merged = rows._asdict() | fields  # type: ignore[attr-defined]
    return _with_names(type(rows), tuple(merged))(*merged.values())


@functools.cache
def _with_names(kind: Any, names: tuple[str, ...]) -> Any:
    if names == kind._fields:
        return kind
    return type(kind.__name__, (namedtuple(kind.__name__, names), kind), {"__slots__": ()})
