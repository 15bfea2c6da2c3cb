"""`tape` itself: choose between recording, replaying and running eagerly."""

import contextlib
import contextvars
import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from drlrun.tape.guard import Guard, Snapshot
from drlrun.tape.record import Recording, record
from drlrun.tape.replay import Replay
from drlrun.tape.trees import TapeError, flatten, tree_map, unflatten

MAX_SIGNATURES = 16
RECHECK_FACTOR = 128  # a function is recorded again, and compared, at calls 2, 256, 32768, ...
HEAVY = ("convolution", "pool")  # torch is the right place for these, so they deserve no notice
REMEDY = "Keep what changes in a tensor, and change it in place (with copy_ or fill_); or use engine=eager."

_TAPING = contextvars.ContextVar("taping", default=True)


@contextlib.contextmanager
def engine(name: str) -> Iterator[None]:
    """Under "eager", taped functions run untouched; "tape" is the default."""
    if name not in ("tape", "eager"):
        raise ValueError(f"The engine is 'tape' or 'eager', not {name!r}.")
    token = _TAPING.set(name == "tape")
    try:
        yield
    finally:
        _TAPING.reset(token)


class Tape:
    """A function of tensors that is recorded once for each signature, then replayed. Also a method decorator."""

    tape_opaque = True

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = getattr(function, "__qualname__", type(function).__name__)
        self.notices: list[str] = []  # why any of it runs in torch
        self._slot = f"_tape of {self.name}"
        self._programs: dict[Any, _Program | None] = {}
        self._staged: dict[Any, tuple[_Program, list[np.ndarray], list[int], Any]] = {}

    def __get__(self, owner: Any, kind: type | None = None) -> "Tape":
        if owner is None:
            return self
        bound = owner.__dict__.get(self._slot)
        if bound is None or getattr(bound.function, "__self__", None) is not owner:
            bound = owner.__dict__[self._slot] = Tape(self.function.__get__(owner))
        return bound

    def __reduce__(self) -> tuple[Any, ...]:
        return Tape, (self.function,)  # recordings hold addresses, so a copy starts afresh

    def __call__(self, *args: Any) -> Any:
        leaves, signature = flatten(args)
        program = self._program(leaves, signature, 1)
        return program.run(leaves, ()) if program else self._eager(*args)

    def scan(self, *args: Any) -> Any:
        """One call for each slice along the arguments' first dimension, with the results stacked."""
        leaves, structure = flatten(args)
        lengths = {leaf.shape[:1] for leaf in leaves}
        if len(lengths) != 1 or lengths & {(), (0,)}:
            raise TapeError(f"{self.name}.scan needs tensors with the same, non-empty first dimension.")
        return self._loop(leaves, structure, len(leaves[0]))

    def repeat(self, count: int) -> Any:
        """`count` calls without arguments, with the results stacked."""
        if count < 1:
            raise TapeError(f"{self.name}.repeat needs a count of at least 1, not {count}.")
        return self._loop(*flatten(()), count)

    def numpy(self, *args: Any) -> Any:
        """The quickest call: NumPy arrays in and out. The next call may overwrite the results."""
        try:
            leaves, signature = args, (args[0].shape, args[0].dtype) if len(args) == 1 else None
        except AttributeError:
            signature = None
        if signature is None:
            leaves, signature = flatten(args)
        staged = self._staged.get(signature)
        if staged is None or not _TAPING.get():
            return self._stage(args, signature)
        program, inputs, addresses, result = staged
        for array, leaf in zip(inputs, leaves):  # noqa: B905
            array[...] = leaf
        program.check(1)
        if program.connected is not addresses:
            program.connect(addresses)
        program.replay.run(1)
        return result

    def _stage(self, args: tuple[Any, ...], key: Any) -> Any:
        """Run the first NumPy call of a signature, and set up lasting arrays for the later ones."""
        tensors = tree_map(lambda array: torch.from_numpy(np.array(array, order="C")), args)
        leaves, signature = flatten(tensors)
        program = self._program(leaves, signature, 1)
        result = program.run(leaves, ()) if program else self._eager(*tensors)
        arrays = tree_map(lambda tensor: tensor.cpu().numpy(), result)
        if program:
            self._staged[key] = program, [leaf.numpy() for leaf in leaves], program.connected, arrays
        return arrays

    def _loop(self, leaves: list[torch.Tensor], structure: Any, count: int) -> Any:
        def turn(index: int) -> Any:
            return unflatten(structure, (leaf[index] for leaf in leaves))

        if program := self._program(*flatten(turn(0)), count):
            return program.run(leaves, (count,))
        return tree_map(lambda *results: torch.stack(results), *(self._eager(*turn(i)) for i in range(count)))

    def _eager(self, *args: Any) -> Any:
        return tree_map(lambda tensor: tensor.detach().clone(), self.function(*args))

    def _program(self, leaves: list[torch.Tensor], signature: Any, turns: int) -> "_Program | None":
        """The checked program for these arguments, or None if the call must run eagerly."""
        if not _TAPING.get():
            return None
        for leaf in leaves:
            if not isinstance(leaf, torch.Tensor):
                raise TapeError(f"{self.name} was given a NumPy array: call {self.name}.numpy instead.")
            if not leaf.is_cpu:
                return None
            if leaf.requires_grad:
                return self.notice("runs eagerly: an argument requires a gradient")
        key = signature, torch.is_grad_enabled()
        if key not in self._programs:
            if len(self._programs) == MAX_SIGNATURES:
                return self.notice(f"runs eagerly on new shapes: it has been recorded for {MAX_SIGNATURES} already")
            self._programs[key] = self._compile(unflatten(signature, iter(leaves)))
        program = self._programs[key]
        if program and any(leaf.untyped_storage()._cdata in program.written for leaf in leaves):
            return self.notice("runs eagerly: an argument shares memory with a tensor that it writes")
        if program:
            program.check(turns)
        return program

    def _compile(self, args: Any) -> "_Program | None":
        example = tree_map(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), args)
        before = Snapshot(self.function)
        recording = self.record(example)
        after = Snapshot(self.function)
        if path := before.changed_in(after) or before.added_in(after):
            raise TapeError(f"{self.name} sets {path}, which a replay would not do. {REMEDY}")
        if recording.leaks:
            raise TapeError(f"{self.name} keeps a tensor that it made. Create all state before the first call.")
        if recording.obstacle:
            return self.notice(f"runs eagerly: it {recording.obstacle}")
        program = _Program(self, example, recording)
        names = {pause.op.overloadpacket.__name__ for pause in program.replay.pauses.values()}
        if slow := sorted(name for name in names if not any(word in name for word in HEAVY)):
            self.notice(f"leaves the tape for {', '.join(slow)}, which torch runs")
        return program

    def record(self, example: Any) -> Recording:
        gradients = torch.is_grad_enabled()
        # Under "eager", the taped functions that this one calls are inlined.
        with engine("eager"), torch.inference_mode(False), torch.set_grad_enabled(gradients):
            return record(self.function, tree_map(torch.clone, example))

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)
            logging.getLogger("drlrun").warning(f"{self.name} {text}.")


class _Program:
    """One signature's replay, and the checks that it still stands for the function."""

    def __init__(self, tape: Tape, example: Any, recording: Recording) -> None:
        self.tape, self.example, self.recording = tape, example, recording
        self.gradients = torch.is_grad_enabled()
        self.guard = Guard(tape.function, recording.state)
        self.written = {v.buffer.owner._cdata for c in recording.calls for v in c.written if v.buffer.owner is not None}
        self.replay = Replay(recording)
        self.connected: list[int] = []
        self.calls, self.next_recheck = 0, 2

    def check(self, turns: int) -> None:
        if not self.guard.holds():
            self._inspect()
        self.calls += turns
        if self.calls >= self.next_recheck:
            self._inspect()  # it also sees the modules that the quick check leaves out
            self._record_again()
            while self.next_recheck <= self.calls:
                self.next_recheck *= RECHECK_FACTOR

    def _inspect(self) -> None:
        old, new = self.guard.snapshot, Guard(self.tape.function, self.recording.state)
        if path := old.changed_in(new.snapshot) or ("a tensor's address" if self.guard.moved() else None):
            raise TapeError(f"{path} has changed since {self.tape.name} was recorded. {REMEDY}")
        if old.added_in(new.snapshot):
            self._record_again()
        self.guard = new

    def _record_again(self) -> None:
        """The backstop, for state that the guard cannot reach: a global, or the contents of an array."""
        with torch.set_grad_enabled(self.gradients):
            again = self.tape.record(self.example)
        if again.fingerprint != self.recording.fingerprint:
            raise TapeError(
                f"{self.tape.name} no longer does what was recorded: it depends on Python state, such as a global, "
                f"or on gradients that it does not clear. {REMEDY}"
            )

    def connect(self, addresses: list[int]) -> None:
        self.replay.connect(addresses)
        self.connected = addresses

    def run(self, leaves: list[torch.Tensor], batch: tuple[int, ...]) -> Any:
        inputs = [leaf.contiguous() for leaf in leaves]
        outputs = [torch.empty(batch + value.shape, dtype=value.dtype) for value in self.recording.outputs]
        self.connect([tensor.data_ptr() for tensor in (*inputs, *outputs)])
        self.replay.run(batch[0] if batch else 1)
        return unflatten(self.recording.structure, iter(outputs))
