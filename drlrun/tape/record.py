"""Run a function once, note every ATen op that it reaches, and undo what it did."""

import dataclasses
import functools
import gc
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from drlrun.tape.lowering.primitives import Value
from drlrun.tape.trees import flatten
from drlrun.tape.views import Buffer

aten = torch.ops.aten

# Ways into Python that never reach the dispatcher.
READERS = {"tolist", "numpy", "__array__", "__dlpack__", "data_ptr", "apply_", "map_"}
BUILDERS = {"tensor", "as_tensor", "asarray", "new_tensor"}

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
    state: dict[int, torch.Tensor] = dataclasses.field(default_factory=dict)  # a tensor of each outside storage used
    extents: dict[int, tuple[int, int]] = dataclasses.field(default_factory=dict)  # the addresses used within each
    constants: dict[Buffer, torch.Tensor] = dataclasses.field(default_factory=dict)  # from `torch.tensor(...)`
    gradients: list[tuple[torch.Tensor, torch.Tensor]] = dataclasses.field(default_factory=list)  # left in `.grad`
    devices: set[torch.device] = dataclasses.field(default_factory=set)
    obstacle: str | None = None  # why it cannot be replayed
    leaks: bool = False  # whether a tensor that it made outlives it
    fingerprint: Any = None  # equal for two recordings that replay alike

    @property
    def on_gpu(self) -> bool:
        return any(device.type == "cuda" for device in self.devices)

    def touches(self, tensor: torch.Tensor) -> bool:
        """A storage is too coarse a test: one optimiser's networks all lie in the same."""
        if tensor.layout != torch.strided or _key(tensor) not in self.extents:
            return False
        (first, last), (start, end) = self.extents[_key(tensor)], Value.of(tensor).extent()
        return start < last and first < end


def record(function: Callable[..., Any], args: tuple[Any, ...]) -> Recording:
    """`args` must be private, contiguous copies."""
    recorder = _Recorder()
    recording = recorder.recording
    recording.inputs = [recorder.adopt(tensor) for tensor in flatten(args)[0]]
    given, random_state = set(recorder.buffers), torch.get_rng_state()
    try:
        with _Reads(recording), recorder:
            results, recording.structure = flatten(function(*args))
        recording.outputs = [recorder.value(tensor) for tensor in results]
        del results
    finally:
        with torch.no_grad():
            for undo in reversed(recorder.undo):
                undo()
        recorder.undo.clear()
    if not torch.equal(random_state, torch.get_rng_state()):
        torch.set_rng_state(random_state)
        recording.obstacle = "seeds torch's generator"
    arguments = {value.buffer for value in recording.inputs}
    if any(value.buffer in arguments for call in recording.calls for value in call.written):
        recording.obstacle = "writes to an argument"
    if not recording.obstacle and (len(recording.devices) > 1 or (recording.on_gpu and recording.constants)):
        recording.obstacle = "uses values from more than one device, as torch.tensor(...) does on a GPU"
    recording.fingerprint = _fingerprint(recording)
    if not recording.obstacle:
        recorder.keep_gradients()
        made = [key for key, buffer in recorder.buffers.items() if buffer.owner is None and key not in given]
        recording.leaks = recorder.any_alive(made)
    return recording


def _fingerprint(recording: Recording) -> list[Any]:
    names: dict[Buffer, Any] = {buffer: repr(tensor.tolist()) for buffer, tensor in recording.constants.items()}

    def describe(x: Any) -> Any:
        if type(x) is Value:
            name = x.buffer.address or names.setdefault(x.buffer, -len(names))
            return name, x.dtype, x.shape, x.strides, x.offset
        if type(x) is list:
            return [*map(describe, x)]
        return getattr(x, "_cdata", None) or repr(x)  # a generator is known by its address

    calls = [(call.op, *map(describe, (*call.args, *call.kwargs.values(), *call.outputs))) for call in recording.calls]
    return [recording.obstacle, recording.structure, describe(recording.inputs), calls, describe(recording.outputs)]


class _Reads(TorchFunctionMode):
    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in READERS or (name in BUILDERS and any(map(_lists_tensors, [*args, *(kwargs or {}).values()]))):
            self.recording.obstacle = f"reads a tensor into Python ({name})"
        elif name == "__set__" and getattr(func.__self__, "__name__", "") == "data":
            self.recording.obstacle = "assigns to a tensor's .data"
        return func(*args, **(kwargs or {}))


def _lists_tensors(data: Any) -> bool:
    return isinstance(data, list | tuple) and any(isinstance(x, torch.Tensor) or _lists_tensors(x) for x in data)


class _Traits(NamedTuple):
    only_views: bool
    random: bool
    dynamic_shape: bool
    written: list[tuple[int, str]]  # the arguments' positions and names


@functools.cache
def _traits(op: Any) -> _Traits:
    hidden = ("running_mean", "running_var") if op is aten.native_batch_norm.default else ()
    arguments = enumerate(op._schema.arguments)
    return _Traits(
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
    def __init__(self) -> None:
        super().__init__()
        self.recording = Recording()
        self.buffers: dict[int, Buffer] = {}
        self.made: dict[int, StorageWeakRef] = {}  # a weak reference also keeps its key from being reused
        self.leaves: dict[int, torch.Tensor] = {}
        self.undo: list[Callable[[], Any]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the mode would import dynamo, which takes a second

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, recording = kwargs or {}, self.recording
        if torch.is_inference_mode_enabled():  # composite ops would arrive whole, and some only pose as views
            recording.obstacle = "uses inference_mode, where no_grad would do"
        if op is aten.lift_fresh.default:
            return self.lift(args[0])
        traits = _traits(op)
        if traits.only_views:
            if op.overloadpacket in (aten.resize_, aten.resize_as_, aten.set_):
                recording.obstacle = f"changes a tensor's storage ({op})"
            elif op.is_view and args[0].is_leaf and args[0].requires_grad:
                self.value(args[0])
            return op(*args, **kwargs)
        targets = [args[i] if i < len(args) else kwargs.get(name) for i, name in traits.written]
        targets = [t for target in targets for t in (target if isinstance(target, list) else [target]) if t is not None]
        keywords = {name: self.value(x) for name, x in kwargs.items()}
        call = Call(op, self.value(args), keywords, [], self.value(targets))
        if targets or traits.random:
            self.prepare_undo(op, args, kwargs, targets)
        result = op(*args, **kwargs)
        for x in result if isinstance(result, (tuple, list)) else [result]:
            if x is not None and not isinstance(x, torch.Tensor):
                recording.obstacle = f"reads a tensor into Python ({op})"
            elif x is not None and self.is_plain(x) and _key(x) not in self.buffers:
                call.outputs.append(self.adopt(x))
        resized = targets and any(t.shape != v.shape for t, v in zip(targets, call.written, strict=True))
        if resized or (traits.dynamic_shape and not _indexes_by_numbers(op, args)):
            recording.obstacle = f"makes a tensor whose shape depends on values ({op})"
        if call.outputs or call.written or result is None:
            recording.calls.append(call)
        return result

    def is_plain(self, tensor: torch.Tensor) -> bool:
        dense = tensor.layout == torch.strided and not (tensor.is_complex() or tensor.is_quantized)
        if dense and (tensor.is_cpu or tensor.is_cuda):
            self.recording.devices.add(tensor.device)
            return True
        self.recording.obstacle = "uses a tensor that is not a plain one on the CPU or CUDA"
        return False

    def adopt(self, tensor: torch.Tensor) -> Value:
        """Take note of a tensor that lives only as long as the call."""
        storage = tensor.untyped_storage()
        self.made[storage._cdata] = StorageWeakRef(storage)
        buffer = self.buffers[storage._cdata] = Buffer(storage.nbytes())
        return Value.of(tensor, buffer)

    def lift(self, tensor: torch.Tensor) -> torch.Tensor:
        """`torch.tensor(...)` fills its result unseen. Each replay starts from a copy, in case it is written to."""
        if not tensor.untyped_storage().resizable():
            self.recording.obstacle = "reads a NumPy array"
        elif self.is_plain(tensor) and _key(tensor) not in self.buffers:
            out = self.adopt(tensor)
            self.recording.constants[out.buffer] = tensor.clone()
            self.recording.calls.append(Call(aten.lift_fresh.default, [], {}, [out], []))
        return tensor

    def value(self, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return [*map(self.value, x)] if isinstance(x, (list, tuple)) else x
        if not self.is_plain(x):
            return Value.empty(tuple(x.shape), x.dtype)
        key = _key(x)
        if key not in self.buffers:
            self.buffers[key], self.recording.state[key] = Value.of(x).buffer, x
        if x.requires_grad and x.is_leaf and key not in self.made:
            self.leaves[id(x)] = x
        value, extents = Value.of(x, self.buffers[key]), self.recording.extents
        if key in self.recording.state:
            start, end = value.extent()
            first, last = extents.get(key, (start, end))
            extents[key] = min(first, start), max(last, end)
        return value

    def prepare_undo(self, op: Any, args: Any, kwargs: Any, targets: list[torch.Tensor]) -> None:
        if _traits(op).random:
            given = (x for x in (*args, *kwargs.values()) if isinstance(x, torch.Generator))
            generator = next(given, torch.default_generator)
            self.undo.append(functools.partial(generator.set_state, generator.get_state()))
            if torch.cuda.is_initialized():
                self.undo.append(functools.partial(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))
        for target in targets:
            if target.layout == torch.strided and _key(target) in self.made:
                continue
            count, read, write = PARTIAL_WRITES.get(op.overloadpacket.__name__, (0, aten.clone, aten.copy_))
            place = [_frozen(x) for x in args[1 : 1 + count]]
            self.undo.append(functools.partial(write, target.detach(), *place, read(target, *place)))

    def keep_gradients(self) -> None:
        """What `backward` left in `.grad` becomes lasting memory, which replays fill."""
        for leaf in self.leaves.values():
            if leaf.grad is not None and _key(leaf.grad) in self.made:
                buffer, storage = self.buffers[_key(leaf.grad)], leaf.grad.untyped_storage()
                buffer.owner, buffer.address = storage, storage.data_ptr()
                self.recording.gradients.append((leaf, leaf.grad))

    def any_alive(self, keys: list[int]) -> bool:
        for generation in range(3):  # garbage in a cycle does not count; a full collection is slow, so it comes last
            if all(self.made[key].expired() for key in keys):
                return False
            gc.collect(generation)
        return not all(self.made[key].expired() for key in keys)


def _indexes_by_numbers(op: Any, args: Any) -> bool:
    return op is aten.index.Tensor and all(x is None or x.dtype not in (torch.bool, torch.uint8) for x in args[1])
