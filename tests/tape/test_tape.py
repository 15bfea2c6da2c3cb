"""The ways to call a tape, and what it does with tensors that it cannot replay."""

import copy
import pickle
import subprocess
import sys
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from drlrun.parts.optimizer import Optimizer
from drlrun.tape import TapeError, engine, scan, tape
from drlrun.tape.machine import native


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


def test_replays_run_no_python_and_eager_does():
    learner, calls = Learner(), []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
    try:
        for name in "tape", "tape", "tape", "eager":
            with engine(name):
                learner.act(torch.ones(2, 3))
    finally:
        sys.setprofile(None)
    assert calls.count(nn.Tanh.forward.__code__) == 2  # the recording, and the eager call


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
    fast = tape(lambda x: ((x.to(dtype) * 2).mT, x.to(dtype).float() + torch.tensor(1, dtype=dtype)))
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


def test_large_arguments_are_not_copied_into_a_recording():
    fast, rows = tape(lambda x: x[0] + 1), torch.zeros(1, 4).expand(2**40, 4)  # a copy could not be allocated
    assert (fast(rows).tolist(), fast.replays(rows), fast.replays(rows[:9]), fast.notices) == ([1] * 4, False, True, [])


def test_recordings_are_bounded():
    fast = tape(lambda x: x.sum())
    assert [fast(torch.ones(size)) for size in range(30)] == list(range(30))
    assert "kinds of arguments" in fast.notices[-1]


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


@pytest.mark.parametrize("used", range(3))
@pytest.mark.parametrize("name", ["weight", "bias"])
def test_of_networks_in_one_storage_only_the_one_that_is_used_is_watched(used, name):
    nets, x = nn.ModuleList(nn.Linear(3, 3) for _ in range(3)), torch.ones(3)
    Optimizer(nets.parameters(), lambda: 0.1)
    fast = tape(lambda x: nets[used](x))
    for moved in used - 1, used - 2, used:
        fast(x)
        assert not fast.notices
        getattr(nets[moved], name).data = getattr(nets[moved], name).detach() * 2
    torch.testing.assert_close(fast(x), nets[used](x))


def accumulating(weight, x):
    (weight * x).sum().backward()


def replacing(weight, x):
    weight.grad = None
    accumulating(weight, x)


def zeroing(weight, x):
    if weight.grad is not None:
        weight.grad.zero_()
    accumulating(weight, x)


def stepping(weight, x):
    accumulating(weight, x)
    weight.data.sub_(weight.grad)
    weight.grad = None


@pytest.mark.parametrize("step", [accumulating, replacing, zeroing, stepping])
@pytest.mark.parametrize("clears", [False, True])
def test_grad_is_left_as_eager_leaves_it(step, clears):
    def gradients(wrap):
        weight, kept = torch.zeros(1, requires_grad=True), []
        function = wrap(partial(step, weight))
        for turns in 1, 3, 1, 2, 3:
            weight.grad = None if clears else weight.grad
            scan(function, 10.0 ** torch.arange(turns)[:, None] + len(kept))
            kept.append(weight.grad)
        return (weight, kept), function

    (expected, _), (found, fast) = gradients(lambda function: function), gradients(tape)
    torch.testing.assert_close(found, expected)
    named = ["test_tape.py" in notice and "`.grad`" in notice for notice in fast.notices]
    assert named == [True] * (clears and step in (accumulating, zeroing))


@pytest.mark.parametrize("kind", [torch.optim.SGD, partial(torch.optim.SGD, momentum=0.9), torch.optim.Adam])
def test_torchs_optimisers_work_inside(kind):
    def train(wrap):
        weight = torch.ones(2, requires_grad=True)
        optimizer = kind([weight], lr=0.1)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)

        def update(x):
            optimizer.zero_grad()
            (weight * x).square().sum().backward()
            optimizer.step()
            schedule.step()

        scan(function := wrap(update), torch.rand(4, 2, generator=torch.Generator().manual_seed(0)))
        return weight, function

    (expected, _), (found, fast) = train(lambda function: function), train(tape)
    assert torch.equal(found, expected)
    assert "test_tape.py" in fast.notices[0] and "make_optimizer" in fast.notices[0]


def test_numbers_strings_and_keywords_go_in_and_out():
    @tape
    def mix(x, scale=1, *, how="sum"):
        return {"y": getattr(x * scale, how)(), "rows": len(x), "how": how, "shape": x.shape}

    x = torch.arange(3)
    for arguments in {}, {"scale": 2}, {"scale": 2.0}, {"scale": True}, {"scale": x, "how": "max"}, {}:
        found, expected = mix(x, **arguments), mix.function(x, **arguments)
        assert found == expected and found["y"].dtype == expected["y"].dtype
    for name in "tape", "eager":
        with engine(name):
            found = mix.scan(torch.ones(2, 3), 2.0, how="mean")
        assert (found["y"].tolist(), found["rows"].tolist(), found["how"]) == ([2, 2], [3, 3], ["mean"] * 2)
    assert not mix.notices


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda x: {"metric": x.sum().item()}, torch.ones(2)),
        (lambda x: SimpleNamespace(rows=len(x)), torch.ones(2)),
        (lambda box: box.rows + 1, SimpleNamespace(rows=2)),
        (lambda x: float(x.sum()), np.ones(2)),
    ],
)
def test_any_other_argument_or_result_works_eagerly(function, argument):
    fast = tape(function)
    assert fast(argument) == fast(argument) == function(argument)
    assert len(fast.notices) == 1


def test_an_argument_can_be_changed():
    fast, metrics = tape(lambda x, metrics: metrics.update(total=x.sum())), {}
    fast(torch.ones(2), metrics)
    assert metrics == {"total": 2}


def test_a_loop_stacks_floats_and_keys_that_only_some_turns_give():
    found = scan(lambda x: {"all": x.item()} | ({"odd": x} if x % 2 else {}), torch.arange(4))
    assert (found["all"].tolist(), found["odd"].tolist()) == ([0, 1, 2, 3], [1, 3])


@pytest.mark.parametrize("name", ["tape", "eager"])
def test_gradients_pass_through_a_loss_a_forward_and_a_part_of_a_taped_function(name):
    class Net(nn.Linear):
        @tape
        def forward(self, x):
            return super().forward(x)

    net, x = Net(2, 1), torch.ones(3, 2)
    part, double = tape(lambda x: F.linear(x, net.weight)), tape(lambda y: y * 2)

    def gradient(y):
        return torch.autograd.grad(y.sum(), net.weight)[0]

    with engine(name):
        found = [gradient(net(x)), gradient(tape(lambda x: net(x).sum())(x)), gradient(double(net(x))) / 2]
        found += [tape(lambda x: gradient(part(x)))(x), tape(lambda x: print(end="") or gradient(part(x)))(x)]
    assert [each.tolist() for each in found] == [[[3, 3]]] * 5


def test_cutting_off_a_gradient_gets_one_notice(caplog):
    net, x = nn.Linear(2, 1), torch.ones(3, 2)
    losses = tape(lambda x: net(x).square())
    with torch.no_grad():
        losses(x)
    tape(lambda x: torch.autograd.grad(losses(x).sum(), net.weight))(x)
    assert not caplog.records
    assert not losses(x).requires_grad and not losses(x).requires_grad
    assert ["detached" in message for message in caplog.messages] == [True]


def test_autocast_is_obeyed():
    layer, x = nn.Linear(2, 2), torch.ones(2)
    fast = tape(layer)
    with torch.no_grad():
        assert fast(x).dtype == torch.float32
        with torch.autocast("cpu"):
            assert fast(x).dtype == torch.bfloat16


def test_methods_with_one_name_have_their_own_tapes():
    def decorate(method):
        return lambda self, x: method(self, x)

    class Both:
        double, negate = tape(decorate(lambda _, x: 2 * x)), tape(decorate(lambda _, x: -x))

    both, x = Both(), torch.tensor(3.0)
    assert (both.double(x), both.negate(x)) == (6, -3)


def test_a_method_is_replayed_under_another_decorator_and_through_its_class():
    class Net(nn.Linear):
        @torch.no_grad()
        @tape
        def act(self, x):
            return self(x)

    x, method = torch.ones(2), Net.act.__wrapped__
    for net in Net(2, 2), Net(2, 2):
        torch.testing.assert_close([net.act(x), method(net, x)], [net(x)] * 2)
        assert method.__get__(net)._recordings.past.replays == 2


def test_bad_loops_are_refused():
    fast = tape(lambda *args: None)
    with pytest.raises(TapeError, match="first dimension"):
        fast.scan(torch.ones(2), torch.ones(3))
    with pytest.raises(TapeError, match="at least 1"):
        fast.repeat(0)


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
