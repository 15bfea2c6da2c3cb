"""`tape` itself, and the ways to call it."""

import functools
import threading
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.tape.engines import NESTED, TAPING, run_eagerly
from drlrun.tape.program import Interpreted, Program
from drlrun.tape.recordings import Entry, Recordings
from drlrun.tape.trees import ARRAYS, Arguments, flatten, map_arrays, stack, unflatten

DETACHES = (
    "returns its results detached, so no gradient flows back through them. "
    "If one should, put @tape on its caller too, or take it off here; if not, use torch.no_grad()"
)


class TapeError(RuntimeError):
    """A tape was called in a way that has no meaning."""


class Staged(NamedTuple):
    """Lasting arrays for the NumPy calls of one recording."""

    entry: Entry
    program: Interpreted
    inputs: list[np.ndarray]
    addresses: list[int]
    result: Any


class Tape:
    """A function of tensors that is recorded, then replayed wherever that gives its result. Also a method decorator."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = self.__wrapped__ = function
        self.name = _name_of(function)
        self._recordings = Recordings(function, self.name)
        self.notices = self._recordings.notices  # why any of it runs in torch
        self._lock = threading.RLock()  # a replay lets go of the GIL, and has one set of scratch memory
        self._staged: dict[Any, Staged] = {}

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        if owner is None:
            return self
        try:
            tapes = owner.__dict__.get("__tapes__")
            if tapes is None or tapes.owner is not owner:
                tapes = owner.__dict__["__tapes__"] = _Tapes(owner)
        except (AttributeError, TypeError):  # nowhere to keep a recording
            return self.function.__get__(owner)
        return tapes.bound.get(self) or tapes.bound.setdefault(self, Tape(self.function.__get__(owner)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tape, (self.function,)  # recordings hold addresses, so a copy starts afresh

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Results are copies. They are detached, unless the caller may well want to backpropagate through them."""
        if args and isinstance(args[0], nn.Module) and type(self.function) is FunctionType:
            return self.__get__(args[0])(*args[1:], **kwargs)  # a method, under another decorator or through its class
        arguments = args, kwargs
        leaves, signature = flatten(arguments if kwargs else args)
        with self._lock:
            program = self._program(leaves, signature, arguments)
            differentiable = program.recording.differentiable if program else ()
            if differentiable and not all(self._owes_gradient([result]) for result in differentiable):
                self._recordings.warn(DETACHES)
            if differentiable and self._owes_gradient(differentiable):
                self._refuse("its results need gradients. Tape the function that backpropagates, or use no_grad")
            elif program:
                return self._replay(program, leaves, ())
        inside = any(isinstance(leaf, Tensor) and leaf.requires_grad for leaf in leaves)
        result = run_eagerly(self.function, arguments)
        return map_arrays(lambda x: x.clone() if inside or self._owes_gradient([x]) else x.detach().clone(), result)

    def scan(self, *args: Any, **kwargs: Any) -> Any:
        """One call for each slice along the tensors' first dimension, with the results stacked and detached."""
        leaves, structure = flatten((args, kwargs))
        lengths = {leaf.shape[:1] for leaf in leaves if isinstance(leaf, ARRAYS)}
        if len(lengths) != 1 or lengths & {(), (0,)}:
            raise TapeError(f"{self.name}.scan needs tensors with the same, non-empty first dimension.")

        def turn(index: int) -> Arguments:
            return unflatten(structure, (leaf[index] if isinstance(leaf, ARRAYS) else leaf for leaf in leaves))

        return self._loop(turn, leaves, lengths.pop()[0])

    def repeat(self, count: int) -> Any:
        """`count` calls without arguments, with the results stacked and detached."""
        if count < 1:
            raise TapeError(f"{self.name}.repeat needs a count of at least 1, not {count}.")
        return self._loop(lambda _: ((), {}), [], count)

    def replays(self, *args: Any) -> bool:
        """Whether this call would be a replay. Asking has no effect that shows, and gives no notice."""
        with self._lock:
            return self._program(*flatten(args), (args, {}), quiet=True) is not None

    def numpy(self, *args: Any) -> Any:
        """The quickest call: NumPy arrays in and out. The next call may overwrite the results."""
        leaves: Sequence[Any]
        if len(args) == 1 and type(args[0]) is np.ndarray:
            leaves, signature = args, (args[0].shape, args[0].dtype)
        else:
            leaves, signature = flatten(args)
        with self._lock:
            staged, past = self._staged.get(signature), self._recordings.past
            if staged is None or not TAPING.get() or past.given_up or not staged.entry.guard.holds():
                return self._stage(args, signature)
            _, program, inputs, addresses, result = staged
            for array, leaf in zip(inputs, leaves):  # noqa: B905
                array[...] = leaf
            program.replay.run(addresses, 1)
            past.replays += 1
            return result

    def _stage(self, args: tuple[Any, ...], key: Any) -> Any:
        """Run a NumPy call as one of tensors, and on the CPU set up lasting arrays for the later ones."""
        tensors = map_arrays(lambda array: torch.as_tensor(np.array(array, order="C")), args, (*ARRAYS, np.number))
        arguments: Arguments = tensors, {}
        leaves, signature = flatten(tensors)
        program = self._program(leaves, signature, arguments)
        result = self._replay(program, leaves, ()) if program else self._detached(arguments)
        arrays = map_arrays(lambda tensor: tensor.cpu().numpy(), result)
        self._staged.pop(key, None)
        if isinstance(program, Interpreted) and not program.gradients and len(leaves) == len(flatten(args)[0]):
            inputs = [leaf.numpy() for leaf in leaves]
            addresses = [array.ctypes.data for array in inputs + flatten(arrays)[0]]
            self._staged[key] = Staged(self._recordings.latest, program, inputs, addresses, arrays)
        return arrays

    def _loop(self, turn: Callable[[int], Arguments], leaves: list[Any], count: int) -> Any:
        results = []
        for index in range(count):
            arguments = turn(index)
            slices, signature = flatten(arguments if arguments[1] else arguments[0])
            with self._lock:
                program = self._program(slices, signature, arguments)
                if program and program.recording.steady and not index:
                    return self._replay(program, leaves, (count,))
                result = self._replay(program, slices, ()) if program else None
            results.append(result if program else self._detached(arguments))
        return stack(results)

    def _replay(self, program: Program, leaves: list[Tensor], batch: tuple[int, ...]) -> Any:
        self._recordings.past.replays += batch[0] if batch else 1
        return program.run(leaves, batch)

    def _detached(self, arguments: Arguments) -> Any:
        return map_arrays(lambda tensor: tensor.detach().clone(), run_eagerly(self.function, arguments))

    def _owes_gradient(self, results: Sequence[Any]) -> bool:
        """A part of another taped function, a network's `forward` and a loss are all there to be differentiated."""
        return NESTED.get() or self.name.endswith(".forward") or any(not result.shape for result in results)

    def _program(self, leaves: list[Any], signature: Any, arguments: Arguments, quiet: bool = False) -> Program | None:
        """The checked program for these arguments, or None if the call must run eagerly."""
        if not TAPING.get():
            return None
        for argument in arguments[0]:
            if type(argument) is not Tensor and getattr(type(argument), "tape_eagerly", False):
                return None
        devices: tuple[torch.device, ...] = ()
        obstacle: Any = None
        for leaf in leaves:
            if type(leaf) is not Tensor:
                obstacle = f"it was given a {type(leaf).__name__}. Give it tensors and numbers, or tuples of them"
            elif leaf.requires_grad:
                obstacle = "an argument requires a gradient. Detach it, or tape the function that backpropagates"
            elif not leaf.is_cpu:
                devices += (leaf.device,)
        if not obstacle:
            entry = self._recordings.find((signature, devices), arguments)
            past = self._recordings.past
            program, obstacle = (entry.program, entry.obstacle) if entry else (None, past.given_up and past.cause)
            if program and not (leaves and program.writes_to(leaves)):
                return program
            if program:
                obstacle = "an argument shares memory with a tensor that it writes. Give it a clone"
        if obstacle and not quiet:
            self._refuse(obstacle)
        return None

    def _refuse(self, obstacle: str) -> None:
        self._recordings.notice(f"runs eagerly: {obstacle}")


class _Tapes:
    """An object's own tape for each of its taped methods. A copy of the object starts without any."""

    def __init__(self, owner: Any = None) -> None:
        self.owner = owner
        self.bound: dict[Tape, Tape] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Tapes, ()


def _name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return _name_of(function.func)
    if isinstance(function, nn.Module):
        return f"{type(function).__name__}.forward"
    return getattr(function, "__qualname__", type(function).__name__)
