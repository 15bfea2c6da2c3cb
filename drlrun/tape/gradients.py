"""`.grad`, which is state that neither Python's instructions nor the dispatcher show."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from drlrun.tape.watching.guard import Check, Read
from drlrun.tape.watching.state import State

GRAD = ".grad"


class Gradients:
    def __init__(self, state: State, was_used: Callable[[Tensor], bool]) -> None:
        self.state, self.before, self.was_used = state, state.gradients, was_used
        self.place: str | None = None  # where the call first read or set a `.grad`
        self.spent = False  # whether it has backpropagated, so that no caller expects to

    def involve(self) -> None:
        self.place = self.place or self.state.place()

    def changes(self) -> list[tuple[Tensor, Tensor | None]]:
        return [(leaf, leaf.grad) for leaf, old in self.before.items() if leaf.grad is not old]

    def steady(self) -> bool:
        """Whether a second call would find what the first did: it only throws gradients away, to make new ones."""
        pairs = [(self.before[leaf], new) for leaf, new in self.changes()]
        return all(old is not None and new is not None and not self.was_used(old) for old, new in pairs)

    def undo(self) -> None:
        for leaf, _ in self.changes():
            leaf.grad = self.before[leaf]

    def guard(self) -> None:
        """A gradient that is only thrown away may be any tensor, which spares a recording for each."""
        for leaf, old in self.before.items() if self.place is not None else ():
            exact = old is None or self.was_used(old)
            get: Any = partial(getattr, leaf, "grad") if exact else partial(_lacks_gradient, leaf)
            self.state.reads[GRAD, id(leaf)] = Read(GRAD, self.place or "", get, get(), Check.OBJECT, None, None)


def _lacks_gradient(leaf: Tensor) -> bool:
    return leaf.grad is None
