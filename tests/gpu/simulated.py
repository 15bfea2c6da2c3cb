"""A stand-in for CUDA, for machines without it.

Its tensors are CPU tensors whose storage is marked. Like CUDA's, they refuse `.numpy()` and mixing with the CPU's.
Its graphs replay ATen ops on fixed memory without running Python, and refuse to capture a transfer or a read.
"""

import contextlib

import torch
from torch.utils import _device
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from drlrun.tape.watching import watch
from drlrun.tape.watching.trust import Role, role_of

aten, real = torch.ops.aten, torch._C.TensorBase
CPU, GPU = torch.device("cpu"), torch.device("cuda:0")
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}  # these take indices from the CPU


def is_cuda(tensor):
    with torch._C.DisableTorchFunction():
        return hasattr(tensor.untyped_storage(), "simulated")


def mark(tensor):
    tensor.untyped_storage().simulated = True
    return tensor


def tensors(*items):
    flat = (x for item in items for x in (item if isinstance(item, list | tuple) else [item]))
    return [x for x in flat if isinstance(x, torch.Tensor)]


class Simulation(TorchDispatchMode):
    target = None  # the device that the torch function in progress was asked for
    graph = None  # being captured

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunction():
            given = tensors(*args, *kwargs.values())
            checked = tensors(args[0], *args[2:]) if op.overloadpacket in INDEXING else given
            on_gpu = any(map(is_cuda, given))
            if on_gpu and op is not aten.copy_.default and any(x.ndim and not is_cuda(x) for x in checked):
                raise RuntimeError(f"Expected all tensors to be on the same device, in {op}")
            if self.graph and (op is aten._local_scalar_dense.default or not all(map(is_cuda, given))):
                raise RuntimeError("operation not permitted when stream is capturing")
            if self.graph and op._schema.is_mutable:
                self.graph.before += [(x.detach(), x.clone()) for x in tensors(args[0])]
            result = op(*args, **kwargs)
            # An op without inputs and without a target is one that torch's C++ calls, with its operands' device.
            device = self.target or (GPU if on_gpu or not given else CPU)
            if device == GPU and not (op.is_view or op._schema.is_mutable):
                for tensor in tensors(result):
                    mark(tensor)
            if self.graph and not (op.is_view or torch.Tag.inplace_view in op.tags):
                self.graph.calls.append((op, *tree_map_only(torch.Tensor, aten.detach, (args, kwargs, result))))
            return result

    def place(self, default, func, args, kwargs):
        """Takes the place of torch's default-device mode, which sees every torch function last."""
        kwargs = dict(kwargs or {})
        asked = kwargs.get("device") or (default if func in _device._device_constructors() else None)
        if func is real.to and isinstance(args[1], torch.device):
            func, asked, args = torch.as_tensor, args[1], args[:1]
        if func is real.cpu:
            func, asked = torch.as_tensor, CPU
        if asked is None:
            return func(*args, **kwargs)
        self.target = GPU if torch.device(asked).type == "cuda" else CPU
        try:
            result = func(*args, **kwargs | {"device": CPU})
            return result if result.device == self.target else result.clone()
        finally:
            self.target = None


class Graph:
    replays = 0

    def __init__(self):
        self.calls, self.before = [], []

    def replay(self):
        Graph.replays += 1
        with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
            for op, args, kwargs, result in self.calls:
                new = op(*args, **kwargs)
                if not op._schema.is_mutable:
                    for place, value in zip(tensors(result), tensors(new), strict=True):
                        place.copy_(value)


def numpy(tensor, force=False):
    if is_cuda(tensor) and not force:
        raise TypeError("can't convert cuda:0 device type tensor to numpy")
    array = real.numpy(tensor, force=force)
    return array.copy() if is_cuda(tensor) else array


def install(monkeypatch):
    """Give the machine one GPU. Its tensors work inside `torch.cuda.device`."""
    simulation = Simulation()

    @contextlib.contextmanager
    def capturing(graph, stream):
        simulation.graph = graph
        try:
            yield
        finally:
            simulation.graph = None
            for tensor, value in reversed(graph.before):
                tensor.data.copy_(value)

    @contextlib.contextmanager
    def default_device(device):
        with simulation:
            yield

    for name, value in {
        "is_cuda": property(is_cuda),
        "is_cpu": property(lambda tensor: not is_cuda(tensor)),
        "device": property(lambda tensor: GPU if is_cuda(tensor) else CPU),
        "numpy": numpy,
    }.items():
        monkeypatch.setattr(torch.Tensor, name, value)
    for name, value in {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "device": default_device,
        "get_device_name": lambda device: "simulated",
        "get_rng_state": torch.get_rng_state,
        "set_rng_state": torch.set_rng_state,
        "manual_seed": torch.default_generator.manual_seed,
        "synchronize": lambda device: None,
        "Stream": lambda device: None,
        "stream": contextlib.nullcontext,
        "CUDAGraph": Graph,
        "graph": capturing,
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)

    monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", lambda: None, raising=False)
    monkeypatch.setattr(watch, "role_of", lambda module: Role.SILENT if module == __name__ else role_of(module))

    def place(mode, func, types, args=(), kwargs=None):
        return simulation.place(mode.device, func, args, kwargs)

    monkeypatch.setattr(_device.DeviceContext, "__torch_function__", place)
