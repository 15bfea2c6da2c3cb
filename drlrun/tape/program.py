"""One signature's replay, with the checks that it still stands for the function."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from drlrun.tape.guard import Guard
from drlrun.tape.record import Recording
from drlrun.tape.replay import Replay
from drlrun.tape.trees import TapeError, unflatten

RECHECK_FACTOR = 128  # a function is recorded again, and compared, at calls 2, 256, 32768, ...
REMEDY = "Keep what changes in a tensor, and change it in place (with copy_ or fill_); or use engine=eager."


class Program:
    """The checks. A subclass does the replaying."""

    def __init__(
        self, function: Callable[..., Any], name: str, recording: Recording, record_again: Callable[[], Recording]
    ) -> None:
        self.function, self.name, self.recording, self.record_again = function, name, recording, record_again
        self.guard = Guard(function, recording)
        self.written = {value.buffer.address for call in recording.calls for value in call.written}
        self.calls, self.next_recheck = 0, 2

    def run(self, leaves: list[torch.Tensor], batch: tuple[int, ...]) -> Any:
        """`batch` is () for one call, and (count,) for a loop."""
        raise NotImplementedError

    def writes_to(self, leaves: list[torch.Tensor]) -> bool:
        return not self.written.isdisjoint([leaf.untyped_storage().data_ptr() or None for leaf in leaves])

    def check(self) -> None:
        """Before each call. A whole loop is one call, since no Python runs between its turns."""
        self.calls += 1
        if self.calls >= self.next_recheck:
            self._inspect(record_again=True)
            self.next_recheck *= RECHECK_FACTOR
        elif not self.guard.holds():
            self._inspect(record_again=False)

    def _inspect(self, record_again: bool) -> None:
        """Recording again is the backstop, for what no walk reaches: another module's global, an array's contents."""
        old, new = self.guard, Guard(self.function, self.recording)
        if path := old.snapshot.changed_in(new.snapshot) or ("A tensor's address" if old.moved() else None):
            raise TapeError(f"{path} has changed since {self.name} was recorded. {REMEDY}")
        doubtful = record_again or old.snapshot.added_in(new.snapshot)
        if doubtful and self.record_again().fingerprint != self.recording.fingerprint:
            raise TapeError(
                f"{self.name} no longer does what was recorded: it depends on Python state, such as a global, "
                f"or on gradients that it does not clear. {REMEDY}"
            )
        self.guard = new


class Interpreted(Program):
    """On the CPU, whatever torch's default device is."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        with torch.device("cpu") if torch.get_default_device().type != "cpu" else contextlib.nullcontext():
            self.replay = Replay(self.recording)
        self.batch: tuple[int, ...] | None = None
        self.templates: list[torch.Tensor] = []  # of the results: `empty_like` takes half the time of `empty`

    def run(self, leaves: list[torch.Tensor], batch: tuple[int, ...]) -> Any:
        if batch != self.batch:
            self.batch = batch
            self.templates = [torch.empty(batch + x.shape, dtype=x.dtype, device="cpu") for x in self.recording.outputs]
        outputs = list(map(torch.empty_like, self.templates))
        tensors = [*map(torch.Tensor.contiguous, leaves), *outputs]
        self.replay.run(list(map(torch.Tensor.data_ptr, tensors)), batch[0] if batch else 1)
        return unflatten(self.recording.structure, iter(outputs))
