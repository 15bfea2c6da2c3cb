"""Run a function once, note every ATen op that it reaches, and undo what it did."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from drlrun.tape.bypasses import STAY_IN_TENSORS, Bypasses
from drlrun.tape.gradients import Gradients
from drlrun.tape.lowering.primitives import Value
from drlrun.tape.trees import Arguments, flatten
from drlrun.tape.views import Buffer
from drlrun.tape.watching.guard import Guard
from drlrun.tape.watching.state import MODES, USE_A_TENSOR, Obstacle
from drlrun.tape.watching.watch import Watch, explain

aten = torch.ops.aten

# For an op that writes a few places of what may be a huge buffer: how to read those places, and how to put them back.
_SLICES, _ELEMENTS = (2, aten.index_select, aten.index_copy_), (2, aten.gather, aten.scatter_)
PARTIAL_WRITES = {
    "index_copy_": _SLICES,
    "index_add_": _SLICES,
    "scatter_": _ELEMENTS,
    "scatter_add_": _ELEMENTS,
    "index_put_": (1, aten.index, aten.index_put_),
}


class Call(NamedTuple):
    op: Any
    args: list[Any]
    kwargs: dict[str, Any]
    outputs: list[Value]  # the new tensors among its results
    written: list[Value]


@dataclasses.dataclass
class Recording:
    calls: list[Call] = dataclasses.field(default_factory=list)
    inputs: list[Value] = dataclasses.field(default_factory=list)
    outputs: list[Value] = dataclasses.field(default_factory=list)
    structure: Any = None  # of the result
    constants: dict[Buffer, torch.Tensor] = dataclasses.field(default_factory=dict)  # from `torch.tensor(...)`
    gradients: list[tuple[torch.Tensor, torch.Tensor | None]] = dataclasses.field(default_factory=list)  # to `.grad`
    steady: bool = True  # whether a replay leaves every `.grad` as the next one expects it
    differentiable: list[Value] = dataclasses.field(default_factory=list)  # results that can still be backpropagated
    devices: set[torch.device] = dataclasses.field(default_factory=set)
    guard: Guard = dataclasses.field(init=False)  # while it holds, the function would do the same again
    obstacle: str | None = None  # why it cannot be replayed
    changes_state: bool = False  # Python's
    failed: bool = False  # by an exception, which other tensors may not raise

    @property
    def on_gpu(self) -> bool:
        return any(device.type == "cuda" for device in self.devices)


def record(function: Callable[..., Any], arguments: Arguments) -> Recording:
    """The arguments must be private, contiguous copies. The call leaves no trace, even if it meets an obstacle."""
    watch = Watch()
    recorder = _Recorder(watch)
    recording = recorder.recording
    try:
        recorder.run(function, arguments)
    except Obstacle:
        pass
    except Exception as error:  # an eager call will raise it again, after its side effects
        recording.failed = not watch.obstacle
        watch.obstacle = watch.obstacle or f"it raises {type(error).__name__} while it is being recorded"
    finally:
        changed = watch.state.undo()
        recorder.undo()
    recording.obstacle, recording.changes_state = watch.obstacle, bool(changed) and not recording.failed
    if changed and not watch.obstacle:
        remedy = f"{USE_A_TENSOR}; or change it outside the taped code"
        recording.obstacle = explain(changed.place, f"changes `{changed.name}`", remedy)
    recorder.gradients.guard()
    recording.guard = Guard([*watch.state.reads.values()])
    return recording


class _Traits(NamedTuple):
    standard: bool
    mutable: bool
    only_views: bool
    random: bool
    dynamic_shape: bool
    written: list[tuple[int, str]]  # the arguments' positions and names


@functools.cache
def _traits(op: Any) -> _Traits:
    hidden = ("running_mean", "running_var") if op is aten.native_batch_norm.default else ()
    arguments = enumerate(op._schema.arguments)
    return _Traits(
        op.namespace == "aten",
        op._schema.is_mutable,
        op.is_view or torch.Tag.inplace_view in op.tags,
        torch.Tag.nondeterministic_seeded in op.tags,
        torch.Tag.dynamic_output_shape in op.tags,
        [(i, arg.name) for i, arg in arguments if arg.name in hidden or (arg.alias_info and arg.alias_info.is_write)],
    )


def _frozen(x: Any) -> Any:
    if isinstance(x, list):
        return [_frozen(item) for item in x]
    return x.clone() if isinstance(x, torch.Tensor) else x


def _key(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage()._cdata


class _Recorder(TorchDispatchMode):
    def __init__(self, watch: Watch) -> None:
        super().__init__()
        self.watch, self.stop, self.recording = watch, watch.stop, Recording()
        self.gradients = Gradients(watch.state, self.has_seen)
        self.buffers: dict[int, Buffer] = {}
        self.made: dict[int, StorageWeakRef] = {}  # a weak reference also keeps its key from being reused
        self.undoing: list[Callable[[], Any]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the mode would import dynamo, which takes a second

    def run(self, function: Callable[..., Any], arguments: Arguments) -> None:
        recording, (given, structure) = self.recording, flatten(arguments)
        if any(mode() for mode in MODES):
            self.stop("is called under autocast or a transform of torch.func")
        recording.inputs = [self.adopt(tensor) for tensor in given]
        # On a GPU, autograd would run the user's hooks in a thread that is not watched.
        with torch.autograd.set_multithreading_enabled(False), Bypasses(self.watch, self.gradients), self:
            result = self.watch.run(function, arguments)
        results, recording.structure = flatten(result)
        if strange := [type(x).__name__ for x in results if not isinstance(x, torch.Tensor)]:
            self.stop(f"returns a {strange[0]}", "Return tensors and numbers, or tuples and dicts of them")
        recording.outputs = [self.value(tensor) for tensor in results]
        if not self.gradients.spent:
            recording.differentiable = [self.value(tensor) for tensor in results if tensor.requires_grad]

        kept, now = flatten(arguments)
        if now != structure or any(x is not y or x.grad is not None for x, y in zip(given, kept, strict=True)):
            self.stop("changes an argument", "Change a copy")
        if len(recording.devices) > 1 or (recording.on_gpu and recording.constants):
            self.stop("uses values from more than one device, as torch.tensor(...) does on a GPU")
        written = {value.buffer for call in recording.calls for value in call.written}
        if not written.isdisjoint(value.buffer for value in recording.inputs):
            self.stop("writes to an argument", "Write to a clone")
        for array, name, place in self.watch.state.arrays:
            start, end = np.lib.array_utils.byte_bounds(array)
            if any(start < buffer.address + buffer.size and buffer.address < end for buffer in written if buffer.owner):
                self.stop(f"reads `{name}`, the memory of a tensor that it writes", "Read the tensor", place)
        recording.gradients, recording.steady = self.gradients.changes(), self.gradients.steady()
        for _, gradient in recording.gradients:
            if gradient is not None:  # it becomes lasting memory, which replays fill
                if _key(gradient) not in self.made:
                    self.stop("sets .grad to a tensor that it did not make", "Set it to a clone")
                buffer, storage = self.buffers[_key(gradient)], gradient.untyped_storage()
                buffer.owner, buffer.address = storage, storage.data_ptr()

    def undo(self) -> None:
        self.gradients.undo()
        with torch.no_grad():
            while self.undoing:
                self.undoing.pop()()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return self.watch.unwatched(self.note, op, args, kwargs or {})

    def note(self, op: Any, args: Any, kwargs: Any) -> Any:
        if torch.is_inference_mode_enabled():  # composite ops would arrive whole, and some only pose as views
            self.stop("uses inference_mode", "Use no_grad")
        if op is aten.lift_fresh.default:
            return self.lift(args[0])
        if not (traits := _traits(op)).standard:
            self.stop(f"calls {op}, which is not one of torch's own ops")
        if traits.only_views:
            resizes = op.overloadpacket in (aten.resize_, aten.resize_as_, aten.set_)
            if resizes or (not op.is_view and id(args[0]) in self.watch.state.used):
                self.stop(f"changes a tensor's shape or storage ({op})")
            return op(*args, **kwargs)
        if traits.dynamic_shape and not _indexes_by_numbers(op, args):
            self.stop(f"makes a tensor whose shape depends on values ({op})", "Use torch.where, or multiply by a mask")
        self.watch.before_op()
        targets = [args[i] if i < len(args) else kwargs.get(name) for i, name in traits.written]
        targets = [t for target in targets for t in (target if isinstance(target, list) else [target]) if t is not None]
        if traits.mutable and any(map(self.is_lasting, targets)) and _needs_gradient(args):
            self.stop("writes a value with its graph into a lasting tensor", "Detach it, or use no_grad")
        keywords = {name: self.value(x) for name, x in kwargs.items()}
        call = Call(op, self.value(args), keywords, [], self.value(targets))
        if targets or traits.random:
            self.prepare_undo(op, args, kwargs, targets)
        result = op(*args, **kwargs)
        for x in result if isinstance(result, (tuple, list)) else [result]:
            if x is not None and not isinstance(x, torch.Tensor):
                self.stop("reads a tensor into Python", STAY_IN_TENSORS)
            elif x is not None and _key(self.plain(x)) not in self.buffers:
                call.outputs.append(self.adopt(x))
        if targets and any(t.shape != v.shape for t, v in zip(targets, call.written, strict=True)):
            self.stop(f"resizes a tensor ({op})")
        if call.outputs or call.written or result is None:
            self.recording.calls.append(call)
        return result

    def plain(self, tensor: torch.Tensor) -> torch.Tensor:
        dense = tensor.layout == torch.strided and not (tensor.is_complex() or tensor.is_quantized)
        if not (dense and (tensor.is_cpu or tensor.is_cuda)):
            self.stop("uses a tensor that is not a plain one on the CPU or CUDA")
        self.recording.devices.add(tensor.device)
        return tensor

    def is_lasting(self, tensor: torch.Tensor) -> bool:
        return id(tensor if tensor._base is None else tensor._base) in self.watch.state.used

    def has_seen(self, tensor: torch.Tensor) -> bool:
        return tensor.layout == torch.strided and _key(tensor) in self.buffers

    def adopt(self, tensor: torch.Tensor) -> Value:
        """Take note of a tensor that lives only as long as the call."""
        storage = self.plain(tensor).untyped_storage()
        self.made[storage._cdata] = StorageWeakRef(storage)
        buffer = self.buffers[storage._cdata] = Buffer(storage.nbytes())
        return Value.of(tensor, buffer)

    def lift(self, tensor: torch.Tensor) -> torch.Tensor:
        """`torch.tensor(...)` fills its result unseen. Each replay starts from a copy, in case it is written to."""
        if not tensor.untyped_storage().resizable():
            self.stop("makes a tensor of a NumPy array", "Make it once, outside the taped code")
        if _key(tensor) not in self.buffers:
            out = self.adopt(tensor)
            self.recording.constants[out.buffer] = tensor.clone()
            self.recording.calls.append(Call(aten.lift_fresh.default, [], {}, [out], []))
        return tensor

    def value(self, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return [*map(self.value, x)] if isinstance(x, (list, tuple)) else x
        key = _key(self.plain(x))
        if key not in self.buffers:
            self.buffers[key] = Value.of(x).buffer
        return Value.of(x, self.buffers[key])

    def prepare_undo(self, op: Any, args: Any, kwargs: Any, targets: list[torch.Tensor]) -> None:
        if _traits(op).random:
            given = (x for x in (*args, *kwargs.values()) if isinstance(x, torch.Generator))
            generator = next(given, torch.default_generator)
            self.undoing.append(functools.partial(generator.set_state, generator.get_state()))
            if torch.cuda.is_initialized():
                self.undoing.append(functools.partial(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))
        for target in targets:
            if _key(target) in self.made:
                continue
            count, read, write = PARTIAL_WRITES.get(op.overloadpacket.__name__, (0, aten.clone, aten.copy_))
            place = [_frozen(x) for x in args[1 : 1 + count]]
            self.undoing.append(functools.partial(write, target.detach(), *place, read(target, *place)))


def _needs_gradient(args: Any) -> bool:
    return torch.is_grad_enabled() and any(isinstance(x, torch.Tensor) and x.requires_grad for x in args)


def _indexes_by_numbers(op: Any, args: Any) -> bool:
    return op is aten.index.Tensor and all(x is None or x.dtype not in (torch.bool, torch.uint8) for x in args[1])
