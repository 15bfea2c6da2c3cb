"""What a function does with tensors without going through the dispatcher, where the recorder would see it."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from drlrun.tape.gradients import Gradients
from drlrun.tape.watching.watch import Watch

READERS = {"tolist", "numpy", "__array__", "__dlpack__", "data_ptr", "apply_", "map_", "__repr__", "__format__"}
READERS |= {"__reduce_ex__", "__deepcopy__", "share_memory_"}
BUILDERS = {"tensor", "as_tensor", "asarray", "new_tensor"}
STAY_IN_TENSORS = (
    "Compute with tensors instead: torch.where in place of `if`, self.progress in place of self.steps, "
    "metrics without .item(), and torch.distributions with validate_args=False"
)


class Bypasses(TorchFunctionMode):
    def __init__(self, watch: Watch, gradients: Gradients) -> None:
        self.watch, self.gradients = watch, gradients

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs, stop = getattr(func, "__name__", ""), kwargs or {}, self.watch.stop
        if name in READERS or (name in BUILDERS and any(map(_lists_tensors, [*args, *kwargs.values()]))):
            stop(f"reads a tensor into Python ({name})", STAY_IN_TENSORS)
        elif name in ("__get__", "__set__", "__delete__"):
            field = getattr(func.__self__, "__name__", "")
            if field == "grad":
                self.gradients.involve()
            elif field == "data" and name == "__set__":
                stop("assigns to a tensor's .data", "Use .data.copy_(...)")
        elif name.startswith("register_") and args[0].is_leaf:
            stop("adds a hook to a parameter", "Add it once, outside the taped code")
        elif name in ("backward", "grad"):
            if any(tensor.grad_fn for tensor in self.watch.state.tensors):
                stop("backpropagates while it uses a tensor computed before the call", "Detach that tensor")
            if name == "backward":
                self.gradients.involve()
            self.gradients.spent |= not kwargs.get("create_graph")
            if hasattr(torch.overrides, "redispatch_function"):  # not in torch 2.9, which ARM is tried with
                with self:  # for hooks, and the `backward` of an autograd.Function
                    return torch.overrides.redispatch_function(func, types, args, kwargs)
        return func(*args, **kwargs)


def _lists_tensors(data: Any) -> bool:
    return isinstance(data, list | tuple) and any(isinstance(x, torch.Tensor) or _lists_tensors(x) for x in data)
