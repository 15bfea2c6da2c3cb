"""The global generators of Python, NumPy and torch, from which a user's env or network may draw."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from drlrun.core.seeds import child_seed


def seed_globals(seed: int) -> None:
    random.seed(child_seed(seed, "python"))
    np.random.seed(child_seed(seed, "numpy") % 2**32)
    torch.default_generator.manual_seed(child_seed(seed, "torch"))
    if _on_gpu():
        torch.cuda.manual_seed(child_seed(seed, "torch"))


def global_state() -> dict[str, Any]:
    name, key, *rest = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": [name, np.asarray(key).tolist(), *rest],
        "torch": torch.get_rng_state().numpy().tobytes().hex(),
    } | ({"cuda": torch.cuda.get_rng_state().numpy().tobytes().hex()} if _on_gpu() else {})


def restore_globals(state: dict[str, Any]) -> None:
    version, key, spare_gaussian = state["python"]
    random.setstate((version, tuple(key), spare_gaussian))
    np.random.set_state(tuple(state["numpy"]))
    torch.set_rng_state(_bytes(state["torch"]))
    if "cuda" in state and _on_gpu():
        torch.cuda.set_rng_state(_bytes(state["cuda"]))


@contextlib.contextmanager
def globals_aside(seed: int | None = None) -> Iterator[None]:
    """Whatever is drawn inside, from `seed` if one is given, leaves the streams outside where they were."""
    state = global_state()
    if seed is not None:
        seed_globals(seed)
    try:
        yield
    finally:
        restore_globals(state)


def _on_gpu() -> bool:
    return torch.get_default_device().type == "cuda"


def _bytes(text: str) -> torch.Tensor:
    return torch.frombuffer(bytearray.fromhex(text), dtype=torch.uint8)
