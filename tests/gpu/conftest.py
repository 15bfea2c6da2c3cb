import pytest
import torch

from tests.gpu import simulated

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.device_count(), reason="needs a CUDA GPU")


@pytest.fixture(params=["simulated", pytest.param("real", marks=NEEDS_GPU)])
def gpu(request, monkeypatch):
    """`monkeypatch.undo()` takes the simulated one away again."""
    if request.param == "simulated":
        simulated.install(monkeypatch)
    return request.param
