"""`tape` itself: choose between recording, replaying and running eagerly."""

import contextlib
import contextvars
import functools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from drlrun.tape.graph import Graph
from drlrun.tape.guard import Snapshot
from drlrun.tape.program import REMEDY, Interpreted, Program
from drlrun.tape.record import Recording, record
from drlrun.tape.trees import TapeError, flatten, tree_map, unflatten

MAX_SIGNATURES = 16
HEAVY = ("convolution", "pool")  # torch is the right place for these, so they deserve no notice
NO_ARGUMENTS = flatten(())[1]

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
        self._lock = threading.RLock()  # a replay lets go of the GIL, and has one set of scratch memory
        self._programs: dict[Any, Program | None] = {}
        self._staged: dict[Any, tuple[Interpreted, list[np.ndarray], list[int], Any]] = {}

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
        with self._lock:
            program = self._program(leaves, signature)
            return program.run(leaves, ()) if program else self._eager(*args)

    def scan(self, *args: Any) -> Any:
        """One call for each slice along the arguments' first dimension, with the results stacked."""
        leaves, structure = flatten(args)
        lengths = {leaf.shape[:1] for leaf in leaves}
        if len(lengths) != 1 or lengths & {(), (0,)}:
            raise TapeError(f"{self.name}.scan needs tensors with the same, non-empty first dimension.")

        def turn(index: int) -> Any:
            return unflatten(structure, (leaf[index] for leaf in leaves))

        count = len(leaves[0])
        with self._lock:
            program = self._program(*flatten(turn(0)))
            return program.run(leaves, (count,)) if program else _stack([self._eager(*turn(i)) for i in range(count)])

    def repeat(self, count: int) -> Any:
        """`count` calls without arguments, with the results stacked."""
        if count < 1:
            raise TapeError(f"{self.name}.repeat needs a count of at least 1, not {count}.")
        with self._lock:
            program = self._program([], NO_ARGUMENTS)
            return program.run([], (count,)) if program else _stack([self._eager() for _ in range(count)])

    def numpy(self, *args: Any) -> Any:
        """The quickest call: NumPy arrays in and out. The next call may overwrite the results."""
        leaves: Sequence[Any]
        try:
            leaves, signature = args, (args[0].shape, args[0].dtype) if len(args) == 1 else None
        except AttributeError:
            signature = None
        if signature is None:
            leaves, signature = flatten(args)
        with self._lock:
            staged = self._staged.get(signature)
            if staged is None or not _TAPING.get():
                return self._stage(args, signature)
            program, inputs, addresses, result = staged
            for array, leaf in zip(inputs, leaves):  # noqa: B905
                array[...] = leaf
            program.check()
            program.replay.run(addresses, 1)
            return result

    def _stage(self, args: tuple[Any, ...], key: Any) -> Any:
        """Run the first NumPy call of a signature, and on the CPU set up lasting arrays for the later ones."""
        tensors = tree_map(lambda array: torch.as_tensor(np.array(array, order="C")), args)
        leaves, signature = flatten(tensors)
        program = self._program(leaves, signature)
        result = program.run(leaves, ()) if program else self._eager(*tensors)
        arrays = tree_map(lambda tensor: tensor.cpu().numpy(), result)
        if isinstance(program, Interpreted):
            inputs = [leaf.numpy() for leaf in leaves]
            self._staged[key] = program, inputs, [array.ctypes.data for array in inputs + flatten(arrays)[0]], arrays
        return arrays

    def _eager(self, *args: Any) -> Any:
        return tree_map(lambda tensor: tensor.detach().clone(), self.function(*args))

    def _program(self, leaves: list[torch.Tensor], signature: Any) -> Program | None:
        """The checked program for these arguments, or None if the call must run eagerly."""
        if not _TAPING.get():
            return None
        devices: tuple[torch.device, ...] = ()
        for leaf in leaves:
            if not isinstance(leaf, torch.Tensor):
                raise TapeError(f"{self.name} was given a NumPy array: call {self.name}.numpy instead.")
            if not (leaf.is_cpu or devices):
                devices = tuple(each.device for each in leaves)
            if leaf.requires_grad:
                self._notice("runs eagerly: an argument requires a gradient")
                return None
        key = signature, torch.is_grad_enabled(), devices
        if key not in self._programs:
            if any(getattr(argument[0], "tape_eagerly", False) for argument in filter(None, signature[2])):
                return None
            if len(self._programs) == MAX_SIGNATURES:
                self._notice(f"runs eagerly on new shapes: it has been recorded for {MAX_SIGNATURES} already")
                return None
            with torch.inference_mode(False), torch.set_grad_enabled(key[1]):
                self._programs[key] = self._compile(unflatten(signature, iter(leaves)))
        program = self._programs[key]
        if program and leaves and program.writes_to(leaves):
            self._notice("runs eagerly: an argument shares memory with a tensor that it writes")
            return None
        if program:
            program.check()
        return program

    def _compile(self, args: Any) -> Program | None:
        example = tree_map(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), args)
        again = functools.partial(self._record, example, torch.is_grad_enabled())
        before = Snapshot(self.function)
        recording = again()
        after = Snapshot(self.function)
        if path := before.changed_in(after) or before.added_in(after):
            raise TapeError(f"{self.name} sets {path}, which a replay would not do. {REMEDY}")
        if recording.leaks:
            raise TapeError(f"{self.name} keeps a tensor that it made. Create all state before the first call.")
        if recording.obstacle:
            self._notice(f"runs eagerly: it {recording.obstacle}")
            return None
        if recording.on_gpu:
            return self._capture(Graph(self.function, self.name, recording, again), example)
        program = Interpreted(self.function, self.name, recording, again)
        names = {pause.op.overloadpacket.__name__ for pause in program.replay.alone.pauses.values()}
        if slow := sorted(name for name in names if not any(word in name for word in HEAVY)):
            self._notice(f"leaves the tape for {', '.join(slow)}, which torch runs")
        return program

    def _capture(self, graph: Graph, example: Any) -> Graph | None:
        try:
            with engine("eager"):
                graph.capture(example)
        except RuntimeError as error:
            self._notice(f"runs eagerly: CUDA cannot capture it ({str(error).partition(chr(10))[0]})")
            return None
        return graph

    def _record(self, example: Any, gradients: bool) -> Recording:
        # Under "eager", the taped functions that this one calls are inlined.
        with engine("eager"), torch.inference_mode(False), torch.set_grad_enabled(gradients):
            return record(self.function, tree_map(torch.clone, example))

    def _notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)
            logging.getLogger("drlrun").warning(f"{self.name} {text}.")


def _stack(results: list[Any]) -> Any:
    return tree_map(lambda *tensors: torch.stack(tensors), *results)
