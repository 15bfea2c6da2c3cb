"""Where a run's tensors live. A GPU is torch's default device while the run lasts, so algorithms never name one."""

import contextlib
import os
from collections.abc import Iterator

import torch

from drlrun.config.schema import RunConfig
from drlrun.core.errors import require
from drlrun.core.processes import never_fork
from drlrun.envs.make import describe
from drlrun.nets.network import Value
from drlrun.run.generators import globals_aside

LARGE = 1_000_000  # weights in one network, from which `auto` takes a GPU


def require_device(name: str) -> None:
    if name.startswith("cuda"):
        count = _gpus()
        found = f"can use {count or 'none'}" if torch.backends.cuda.is_built() else "was built without CUDA"
        require(
            int(name.partition(":")[2] or 0) < count,
            f"device={name} needs {'GPU number ' + name[5:] if count else 'a GPU'}, and torch {torch.__version__} "
            f"{found}. Set device={'cuda' if count else 'cpu'}.",
        )


def choose_device(config: RunConfig) -> torch.device:
    require_device(config.device)
    name = config.device
    if name == "auto":
        wanted = torch.backends.cuda.is_built() and _weights(config) >= LARGE
        name = "cuda" if wanted and _gpus() and _computes() else "cpu"
    return torch.device("cuda:0" if name == "cuda" else name)


@contextlib.contextmanager
def on_device(config: RunConfig) -> Iterator[None]:
    device = choose_device(config)
    if device.type == "cpu":  # a default device adds Python to every torch call
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS's condition for repeatable results
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(before or "warn")
    try:
        with torch.cuda.device(device), device:
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


def device_info() -> dict[str, str | None]:
    device = torch.get_default_device()
    return {"device": str(device), "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None}


def _gpus() -> int:
    """`device_count` alone also counts those whose driver is too old. Asking starts CUDA, which no fork can use."""
    if not torch.cuda.is_available():
        return 0
    never_fork()
    return torch.cuda.device_count()


def _computes() -> bool:
    """A GPU may be too old for this build of torch, or taken by another program."""
    try:
        return torch.ones(1, device="cuda:0").sum().item() == 1
    except RuntimeError:
        return False


def _weights(config: RunConfig) -> int:
    with globals_aside():
        network = Value(config.blueprint(describe(config.env)).architecture())
    return sum(weights.numel() for weights in network.parameters())
