"""On a GPU, the replay is a CUDA graph: the function's kernels, launched again on the same memory."""

import gc
from collections.abc import Callable
from typing import Any

import torch

from drlrun.tape.engines import run_eagerly
from drlrun.tape.program import Program
from drlrun.tape.record import Recording, record
from drlrun.tape.trees import Arguments, flatten


class Graph(Program):
    def __init__(self, recording: Recording, function: Callable[..., Any], arguments: Arguments) -> None:
        """`arguments` become the memory that every replay reads. Raises RuntimeError if CUDA refuses."""
        super().__init__(recording)
        [device] = recording.devices
        self.inputs, self.graph, stream = flatten(arguments)[0], torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
        before = [(leaf, leaf.grad) for leaf, _ in self.gradients]
        torch.cuda.synchronize(device)
        collecting = gc.isenabled()
        gc.disable()  # an old graph that is freed during a capture spoils it
        try:
            with torch.cuda.stream(stream):  # `torch.cuda.graph` alone would not leave the stream after a failure
                record(function, arguments)  # a warm-up that undoes itself: cuBLAS and cuDNN set up per stream
                # cuBLAS keeps a workspace for each stream. Streams are reused, and a dying graph frees its stream's.
                # Dropped before and after, the workspace comes from this graph's own memory, which only it can free.
                torch._C._cuda_clearCublasWorkspaces()
                with torch.cuda.graph(self.graph, stream=stream):  # runs no kernel, so it changes no state
                    results = run_eagerly(function, arguments)
            self.gradients = [(leaf, leaf.grad) for leaf, _ in self.gradients]
        finally:
            torch._C._cuda_clearCublasWorkspaces()
            for leaf, gradient in before:
                leaf.grad = gradient
            if collecting:
                gc.enable()
            torch.cuda.synchronize(device)
        self.outputs = [tensor.detach() for tensor in flatten(results)[0]]

    def run(self, leaves: list[torch.Tensor], batch: tuple[int, ...]) -> Any:
        results = [output.new_empty(batch + output.shape) for output in self.outputs]
        for turn in range(batch[0]) if batch else [...]:
            for place, leaf in zip(self.inputs, leaves, strict=True):
                place.copy_(leaf[turn])
            self.graph.replay()
            for result, output in zip(results, self.outputs, strict=True):
                result[turn].copy_(output)
        return self.finish(results, batch)
