"""The tape's promises, on a GPU."""

import numpy as np
import pytest
import torch

from drlrun.tape import engine, tape


@pytest.fixture(autouse=True)
def on_gpu(gpu):
    with torch.cuda.device(0), torch.device("cuda:0"):
        yield


class Learner(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weights, self.lr = torch.nn.Parameter(torch.ones(3)), 0.25

    @tape
    def update(self, x):
        self.weights.grad = None
        loss = (self.weights - x).square().sum()
        loss.backward()
        self.weights.detach().sub_(self.lr * self.weights.grad)
        return {"loss": loss, "weights": self.weights}

    @tape
    def decay(self):
        return self.weights.detach().mul_(0.5)


def every_form(learner):
    rows = torch.arange(12.0).view(4, 3)
    results = [learner.update(rows[0]), learner.update(rows[1]), learner.update.scan(rows)]
    results += [{"repeat": learner.decay.repeat(3)}, learner.update.numpy(np.full(3, 2, np.float32))]
    return [x.tolist() for result in results for x in result.values()], learner.weights.grad.tolist()


def test_every_form_equals_eager_from_the_first_call():
    with engine("eager"):
        expected = every_form(Learner())
    learner = Learner()
    assert every_form(learner) == expected
    assert learner.update.notices == learner.decay.notices == []


def test_a_changed_attribute_gets_another_graph():
    learner = Learner()
    for learner.lr in 0.25, 0.125, 0.25:
        learner.update(torch.zeros(3))
    assert learner.weights.tolist() == [0.5 * 0.75 * 0.5] * 3
    assert not learner.update.notices


@pytest.mark.parametrize(
    ("amount", "notice"),
    [(lambda x: x.sum().item(), "reads a tensor"), (lambda x: torch.tensor(2.0), "more than one device")],
)
def test_what_cannot_be_captured_runs_eagerly_and_once(amount, notice):
    total = torch.zeros(())
    add = tape(lambda x: total.add_(amount(x)))
    assert [add(torch.ones(2)).item() for _ in range(3)] == [2, 4, 6]
    assert notice in add.notices[0]


def test_a_refused_capture_falls_back(monkeypatch):
    def refuse(*args, **kwargs):
        raise RuntimeError("out of memory\nadvice")

    monkeypatch.setattr(torch.cuda, "graph", refuse)
    learner = Learner()
    assert learner.decay.repeat(2)[:, 0].tolist() == [0.5, 0.25]
    assert learner.decay.notices == ["runs eagerly: CUDA cannot capture it (out of memory)"]


def test_each_device_has_its_own_recording():
    shift = tape(lambda x: x + 1)
    for device in ("cpu", "cuda:0", "cpu"):
        result = shift(torch.zeros(2, device=device))
        assert (str(result.device), result.tolist()) == (device, [1, 1])
    assert shift.notices == []


def test_the_device_refuses_what_a_misplaced_tensor_would_do():
    with pytest.raises(TypeError, match="numpy"):
        torch.zeros(2).numpy()
    with pytest.raises(RuntimeError, match="same device"):
        torch.zeros(2) + torch.from_numpy(np.zeros(2))
