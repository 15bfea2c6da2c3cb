"""One recording, ready to be replayed."""

import contextlib
from typing import Any

import torch

from drlrun.tape.record import Recording
from drlrun.tape.replay import Replay
from drlrun.tape.trees import unflatten


class Program:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.gradients = recording, recording.gradients
        self.written = {value.buffer.address for call in recording.calls for value in call.written}

    def run(self, leaves: list[torch.Tensor], batch: tuple[int, ...]) -> Any:
        """`batch` is () for one call, and (count,) for a loop."""
        raise NotImplementedError

    def writes_to(self, leaves: list[torch.Tensor]) -> bool:
        return not self.written.isdisjoint([leaf.untyped_storage().data_ptr() or None for leaf in leaves])

    def finish(self, outputs: list[torch.Tensor], batch: tuple[int, ...]) -> Any:
        """Set `.grad`, to copies that the caller may keep, and return the result."""
        for leaf, gradient in self.gradients:
            leaf.grad = None if gradient is None else gradient.clone()
        return unflatten(self.recording.structure, iter(outputs), *batch)


class Interpreted(Program):
    """On the CPU, whatever torch's default device is."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        with torch.device("cpu") if torch.get_default_device().type != "cpu" else contextlib.nullcontext():
            self.replay = Replay(recording)
        self.batch: tuple[int, ...] | None = None
        self.templates: list[torch.Tensor] = []  # of the results: `empty_like` takes half the time of `empty`

    def run(self, leaves: list[torch.Tensor], batch: tuple[int, ...]) -> Any:
        if batch != self.batch:
            self.batch = batch
            self.templates = [torch.empty(batch + x.shape, dtype=x.dtype, device="cpu") for x in self.recording.outputs]
        outputs = list(map(torch.empty_like, self.templates))
        tensors = [*map(torch.Tensor.contiguous, leaves), *outputs]
        self.replay.run(list(map(torch.Tensor.data_ptr, tensors)), batch[0] if batch else 1)
        return self.finish(outputs, batch)
