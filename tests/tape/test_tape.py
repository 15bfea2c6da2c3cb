"""The ways to call a tape, and every guard that keeps it from being silently wrong."""

import copy
import pickle
import random
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import nn

from drlrun.parts.optimizer import Optimizer
from drlrun.tape import TapeError, engine, tape
from drlrun.tape.machine import native

SCALE, KEPT = 2.0, []


class Batch(NamedTuple):
    x: torch.Tensor
    y: torch.Tensor


class Learner(nn.Module):
    def __init__(self, *middle):
        super().__init__()
        torch.manual_seed(0)
        self.net = nn.Sequential(nn.Linear(3, 8), *middle, nn.Tanh(), nn.Linear(8, 1))
        self.register_buffer("lr", torch.tensor(0.1))
        self.register_buffer("count", torch.tensor(0))
        self.settings, self.weight = {"shift": [0.5]}, 1.0

    @tape
    def update(self, batch):
        self.zero_grad()
        loss = self.weight * (self.net(batch.x)[:, 0] + self.settings["shift"][0] - batch.y).square().mean()
        loss.backward()
        with torch.no_grad():
            for parameter in self.parameters():
                parameter -= self.lr * parameter.grad
        return {"loss": loss, "count": self.tick(), "nothing": None}

    @tape
    def tick(self):
        return self.count.add_(1)

    @tape
    def act(self, x):
        return self.net(x)


def batches(*shape):
    generator = torch.Generator().manual_seed(1)
    return Batch(torch.randn(*shape, 3, generator=generator), torch.randn(shape, generator=generator))


def train(learner):
    results = []
    for step in range(4):
        learner.lr.fill_(0.1 / (1 + step))
        results += [learner.update(batches(5 + step % 2)), learner.update.scan(batches(1 + step, 5))]
    return results, learner.state_dict(), [parameter.grad for parameter in learner.parameters()], torch.rand(1)


@pytest.mark.parametrize("layer", [nn.Identity, lambda: nn.BatchNorm1d(8), nn.Dropout, lambda: nn.LayerNorm(8)])
def test_training_matches_eager_whether_or_not_torch_runs_a_part(layer):
    learner = Learner(layer())
    taped = train(learner)
    with engine("eager"):
        torch.testing.assert_close(taped, train(Learner(layer())))
    assert bool(learner.update.notices) == (layer is not nn.Identity)
    assert not any("eagerly" in notice for notice in learner.update.notices)


def test_replays_run_no_python_and_eager_does(monkeypatch):
    learner, calls = Learner(), []
    monkeypatch.setattr(nn.Tanh, "forward", lambda _, x: calls.append(1) or x)
    for _ in range(100):
        learner.act(torch.ones(2, 3))
    assert len(calls) == 2  # the recording, and the backstop at the second call
    with engine("eager"):
        learner.act(torch.ones(2, 3))
    assert len(calls) == 3


def test_a_copy_that_records_later_gives_the_same_bits():
    first = Learner()
    first.update.scan(batches(3, 5))
    for second in copy.deepcopy(first), pickle.loads(pickle.dumps(first)):
        third = copy.deepcopy(second)
        second.update.scan(batches(4, 5))
        for batch in zip(*batches(4, 5), strict=True):
            third.update(Batch(*batch))
        assert (first.count, second.count) == (3, 7)
        torch.testing.assert_close(second.state_dict(), third.state_dict(), rtol=0, atol=0)


def test_first_called_under_inference_mode():
    learner, x = Learner(nn.LayerNorm(8)), batches(4).x
    with torch.inference_mode():
        first = learner.act(x)
    with torch.no_grad():
        torch.testing.assert_close([first, learner.act(-x)], [learner.net(x), learner.net(-x)])


def test_results_are_detached_copies():
    learner = Learner()
    assert [learner.tick(), learner.tick()] == [1, 2]
    assert learner.tick.repeat(3).tolist() == [3, 4, 5]
    assert not learner.act(torch.ones(1, 3)).requires_grad


@pytest.mark.parametrize("name", ["tape", "eager"])
def test_numpy_calls(name):
    learner, both = Learner(), tape(lambda parts, y: (parts["a"] + y, y > 0))
    with engine(name):
        for rows in 2, 2, 4, 2, 2:
            x = np.random.default_rng(rows).normal(size=(3, rows)).astype(np.float32).T
            learner.net[0].bias.data += 1
            np.testing.assert_allclose(learner.act.numpy(x), learner.net(torch.tensor(x)).detach(), atol=1e-6)
            np.testing.assert_allclose(learner.act(torch.tensor(-x)), learner.net(torch.tensor(-x)).detach(), atol=1e-6)
            np.testing.assert_equal(both.numpy({"a": x}, x * 2), (x + x * 2, x > 0))


def test_a_written_constant_starts_afresh():
    fast = tape(lambda x: torch.tensor([1.0, 2.0]).add_(x) + torch.zeros(2).add_(x))
    assert [fast(torch.ones(2)).tolist() for _ in range(3)] == [[3, 4]] * 3


def test_recording_leaves_a_generator_untouched():
    generator, twin = torch.Generator().manual_seed(0), torch.Generator().manual_seed(0)
    fast = tape(lambda: torch.randn(3, generator=generator) * 2)
    torch.testing.assert_close(fast.repeat(4), torch.stack([torch.randn(3, generator=twin) * 2 for _ in range(4)]))


@pytest.mark.filterwarnings("ignore:Use of index_put_ on expanded")
def test_a_huge_buffer_is_never_copied():
    rows = torch.zeros(1, 4).expand(2**40, 4)  # a copy could not be allocated
    assert tape(lambda index: rows.index_put_((index,), rows[index] + 1)[0])(torch.tensor([7])).tolist() == [1] * 4


@pytest.mark.parametrize("dtype", [torch.float16, torch.int32])
def test_other_types_run_in_torch(dtype):
    fast = tape(lambda x: ((x.to(dtype) * 2).mT, x.to(dtype).float() + 1))
    for x in torch.arange(6.0).view(2, 3), -torch.arange(6.0).view(2, 3):
        torch.testing.assert_close(fast(x), fast.function(x))
    assert "leaves the tape" in fast.notices[0]


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x * x.sum().item(),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x * x.tolist()[0],
        lambda x: x * float(x.numpy()[0]),
        lambda x: x * float(np.asarray(x)[0]),
        lambda x: torch.tensor([x[0], x[1]]),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x[x.argmax()],
        lambda x: x.add_(1),
        lambda x: (torch.manual_seed(7), x + torch.rand(2))[1],
        torch.inference_mode()(lambda x: x.expand(2, 2).reshape(4)),
    ],
)
def test_a_function_that_cannot_be_replayed_runs_eagerly_with_one_notice(read, caplog):
    count = torch.tensor(0)
    fast = tape(lambda x: (count.add_(1), read(x))[1])
    for values in [1.0, 2.0], [-3.0, 1.0], [5.0, -1.0]:
        torch.testing.assert_close(fast(torch.tensor(values)), read(torch.tensor(values)))
    assert count == 3
    assert ["runs eagerly" in message for message in caplog.messages] == [True]


def test_a_numpy_array_inside_is_read_anew():
    array = np.ones(2)
    fast = tape(lambda: torch.from_numpy(array) + torch.tensor(array))
    for value in range(5):
        array[:] = value
        assert fast().tolist() == [2 * value] * 2


def test_an_argument_that_aliases_written_state():
    state = torch.zeros(2)
    fast = tape(lambda x: (state.add_(1), x * 1)[1])
    assert (fast(torch.zeros(2)).tolist(), fast(state).tolist()) == ([0, 0], [2, 2])


def test_recordings_are_bounded():
    fast = tape(lambda x: x.sum())
    assert [fast(torch.ones(size)) for size in range(30)] == list(range(30))
    assert "new shapes" in fast.notices[-1]


@pytest.mark.parametrize(
    "lookup",
    [
        lambda x, i: x[i],
        lambda x, i: x.gather(0, i),
        lambda x, i: x.index_select(0, i),
        lambda x, i: x.index_copy(0, i, x[:1]),
        lambda x, i: x.scatter_add(0, i, x),
    ],
)
@pytest.mark.parametrize("index", [3, -4, 2**62])
def test_indices_are_checked(lookup, index):
    fast = tape(lookup)
    fast(torch.ones(3), torch.tensor([2]))
    for _ in range(2):
        with pytest.raises(IndexError, match="size 3"):
            fast(torch.ones(3), torch.tensor([index]))


def test_integer_division_by_zero():
    fast = tape(lambda x: 5 % x)
    assert fast(torch.tensor(3)) == 2
    with pytest.raises(ZeroDivisionError):
        fast(torch.tensor(0))


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda learner: setattr(learner, "weight", 2.0), "self.weight"),
        (lambda learner: learner.settings["shift"].__setitem__(0, 1.0), "shift"),
        (lambda learner: setattr(learner, "lr", torch.tensor(0.5)), "self.lr"),
        (lambda learner: setattr(learner.net[0], "bias", nn.Parameter(torch.ones(8))), "self.net.0.bias"),
        (lambda learner: setattr(learner.net[0].weight, "data", torch.ones(8, 3)), "self.net.0.weight"),
        (lambda learner: learner.net.__setitem__(1, nn.ReLU()), "self.net.1"),
        (lambda learner: learner.lr.share_memory_(), "self.lr"),
        (lambda learner: learner.eval(), "training"),
        (lambda learner: learner.net.register_forward_hook(lambda _, x, y: y * 2), "no longer does"),
    ],
)
def test_the_next_call_notices_changed_python_state(change, name):
    learner = Learner()
    for _ in range(5):
        learner.update(batches(5))
    change(learner)
    with pytest.raises(TapeError, match=name):
        learner.update(batches(5))


@pytest.mark.parametrize("used", range(3))
@pytest.mark.parametrize("name", ["weight", "bias"])
def test_of_networks_in_one_storage_each_call_watches_the_one_that_it_uses(used, name):
    nets = [nn.Linear(3, 3) for _ in range(3)]
    Optimizer(nn.ModuleList(nets).parameters(), lambda: 0.1)
    fast = tape(lambda x: nets[used](x))
    for _ in range(5):
        fast(torch.ones(3))
    (program,) = fast._programs.values()
    assert set(program.guard.tensors) == set(nets[used].parameters())
    getattr(nets[used], name).data = getattr(nets[used], name).detach().clone()
    with pytest.raises(TapeError, match=name):
        fast(torch.ones(3))


def test_harmless_changes_pass():
    class Collector:
        tape_opaque = True

    learner = Learner()
    learner.collector, learner.array = Collector(), np.zeros(3)
    for step in range(5):
        learner.collector.steps, learner.array[0], learner.weight = step, step, float("1")
        setattr(learner, f"note{step}", step)
        learner.update(batches(5))
    assert learner.count == 5


@pytest.mark.parametrize(
    "mistake",
    [
        lambda learner: setattr(learner, "weight", learner.weight + 1),
        lambda learner: setattr(learner, "lr", learner.lr * 0.5),
        lambda learner: setattr(learner, "lazy", torch.zeros(2)),
        lambda learner: learner.settings["shift"].append(1),
    ],
)
def test_recording_refuses_a_function_with_python_state(mistake):
    learner = Learner()
    with pytest.raises(TapeError, match="sets learner"):
        tape(lambda: mistake(learner))()


def test_recording_refuses_lasting_tensors():
    with pytest.raises(TapeError, match="keeps a tensor"):
        tape(lambda: KEPT.append(torch.zeros(2)))()


def test_a_changed_global_is_noticed(monkeypatch):
    fast = tape(lambda: torch.ones(1) * SCALE)
    assert fast.repeat(5).sum() == 10
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    with pytest.raises(TapeError, match="SCALE"):
        fast()


def test_the_backstop_notices_what_the_guard_cannot_reach():
    weight = torch.ones(2, requires_grad=True)
    for function in lambda: torch.ones(1) * random.random(), lambda: weight.square().sum().backward():
        fast = tape(function)
        fast()
        with pytest.raises(TapeError, match="no longer does"):
            fast()


def test_bad_calls_name_the_remedy():
    fast = tape(lambda *args: None)
    for call, remedy in [
        (lambda: fast(0.5), "Wrap it in a tensor"),
        (lambda: fast(np.ones(2)), "numpy instead"),
        (lambda: fast.scan(torch.ones(2), torch.ones(3)), "first dimension"),
        (lambda: fast.repeat(0), "at least 1"),
    ]:
        with pytest.raises(TapeError, match=remedy):
            call()


def test_a_damaged_or_unwritable_cache_is_survived(tmp_path, caplog):
    path = tmp_path / "code"
    native._write({path: b"machine code"})
    assert native._read(path) == b"machine code"
    path.write_bytes(path.read_bytes()[:-1])
    assert native._read(path) is None
    native._write({path / "below a file": b""})
    assert "XDG_CACHE_HOME" in caplog.text


def test_a_warm_process_imports_nothing_heavy():
    native.interpreter()
    script = """
import sys, torch
from drlrun.tape import tape
net = torch.nn.Linear(3, 3)
tape(lambda x: torch.autograd.grad(net(x).log_softmax(1).sum(), net.weight)).scan(torch.ones(3, 2, 3))
print({"torch._dynamo", "sympy", "numba", "scipy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
