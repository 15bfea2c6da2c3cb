"""Sharing a replay among threads changes no bit, whichever of them runs first."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from drlrun.parts.optimizer import Optimizer
from drlrun.run.state import weights_sha256
from drlrun.tape import blas_info, divide_cores, replay, tape, threads, use_threads
from drlrun.tape.lowering import cost, cut, share
from drlrun.tape.machine import native
from drlrun.tape.machine import opcodes as o
from tests.support import ALGOS, NEED_TABLES, tiny, trained


class AlwaysShared(threads.Race):
    def __init__(self):
        self.shared = True

    def report(self, seconds, turns):
        pass


@pytest.fixture
def hire(monkeypatch):
    """Sets the number of helpers, which then share every table. Torch keeps its one thread."""
    monkeypatch.setattr(replay, "Race", AlwaysShared)
    monkeypatch.setattr(replay, "HEAVY_TABLE", 0)
    monkeypatch.setattr(share, "HEAVY_STAGE", 0)
    return lambda count: monkeypatch.setattr(threads.CREW, "helpers", tuple(threads.Helper() for _ in range(count)))


def in_any_order(shares, mailboxes):
    """One of the orders in which threads could run a stage's rows."""
    shuffler, queues, rows = random.Random(0), [list(rows) for rows in shares if rows], []
    while queues := [queue for queue in queues if queue]:
        queue = shuffler.choice(queues)
        rows += [queue.pop(0) for _ in range(shuffler.randint(1, len(queue)))]
    return rows


def fit(batch, widths, layer, dtype=torch.float32):
    torch.manual_seed(0)
    first, second = widths
    net = nn.Sequential(nn.Linear(5, first), layer(first), nn.Linear(first, second), nn.ReLU(), nn.Linear(second, 3))
    optimizer = Optimizer(net.to(dtype).parameters(), lambda: 0.01, max_grad_norm=1.0)

    def update(x, labels):
        outputs = net(x)
        return outputs, optimizer.minimize(-outputs.log_softmax(1).gather(1, labels).mean())

    fast, data = tape(update), (torch.randn(4, batch, 5, dtype=dtype), torch.randint(3, (4, batch, 1)))
    return fast.scan(*data), fast(data[0][0], data[1][0]), optimizer.weights, fast


def fit_two(batch, widths, chained=False):
    """Two networks under one loss, as a policy and its critic are. If `chained`, the second reads the first."""
    torch.manual_seed(0)
    nets = nn.ModuleList(
        nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 4))
        for width in widths
    )
    optimizer = Optimizer(nets.parameters(), lambda: 0.01, max_grad_norm=1.0)

    def update(x):
        first = nets[0](x)
        return optimizer.minimize((first - nets[1](first.sin() if chained else x)).square().mean())

    fast = tape(update)
    return fast.scan(torch.randn(4, batch, 4)), optimizer.weights, fast


def shared_rows(fast):
    """All rows of the shared table, and those among them that are offered to helpers."""
    program = fast._recordings.latest.program
    rows = program.replay.together.rows
    return rows, [row for i, x in enumerate(rows) if x.kernel == o.RECLAIM for row in rows[i + 1 :][: x.numbers[2]]]


sizes = st.sampled_from([1, 7, 33, 64, 100, 260])
layers = st.sampled_from([lambda _: nn.Tanh(), lambda _: nn.GELU(), lambda _: nn.Dropout(), nn.LayerNorm])


@pytest.mark.parametrize("order", ["real threads", "shuffled", "no helper comes"])
def test_shared_updates_have_the_same_bits(order, hire, monkeypatch):
    if order == "shuffled":
        monkeypatch.setattr(share, "_in_parallel", in_any_order)
    if order != "real threads":
        monkeypatch.setattr(threads.Helper, "summon", lambda _: None)

    @given(sizes, st.tuples(sizes, sizes), layers, st.sampled_from([torch.float32, torch.float64]), st.integers(1, 4))
    def check(batch, widths, layer, dtype, helpers):
        hire(0)
        alone = fit(batch, widths, layer, dtype)[:3]
        hire(helpers)
        torch.testing.assert_close(fit(batch, widths, layer, dtype)[:3], alone, rtol=0, atol=0)

    check()


@pytest.mark.parametrize("order", ["real threads", "shuffled"])
def test_two_networks_side_by_side_have_the_same_bits(order, hire, monkeypatch):
    if order == "shuffled":
        monkeypatch.setattr(share, "_in_parallel", in_any_order)

    @given(sizes, sizes, st.integers(0, 3), st.booleans(), st.integers(1, 5))
    def check(batch, width, wider, chained, helpers):
        hire(0)
        alone = fit_two(batch, (width, width + wider), chained)[:2]
        hire(helpers)
        torch.testing.assert_close(fit_two(batch, (width, width + wider), chained)[:2], alone, rtol=0, atol=0)

    check()


@pytest.mark.parametrize(
    ("widths", "chained", "helpers", "lines"),
    [
        ((128, 128), False, 1, 256),
        ((128, 128), False, 3, 128),
        ((128, 128), False, 2, 88),  # a third, in whole tiles
        ((128, 256), False, 1, 128),
        ((128, 128), True, 1, 128),
    ],
    ids=["a thread each", "two threads each", "an odd number of threads", "unequal networks", "one after the other"],
)
def test_equal_independent_networks_divide_the_threads(widths, chained, helpers, lines, hire):
    hire(helpers)
    rows, offered = shared_rows(fit_two(256, widths, chained)[-1])
    first_layers = [row for row in rows if row.kernel == o.PRODUCT and row.numbers[1:3] == (128, 4)]
    assert max(row.numbers[0] for row in first_layers) == lines
    assert sum(map(cost.cost, offered)) / sum(map(cost.cost, rows)) == pytest.approx(helpers / (helpers + 1), abs=0.1)


def test_networks_that_turn_out_not_to_overlap_are_cut_by_lines(hire):
    hire(1)
    x, kept, order = torch.ones(128, 128), torch.zeros(128, 128), torch.arange(128)

    def apart():
        kept.copy_(x @ x)
        return x[order] @ x  # an index is checked only after the stores before it

    fast = tape(apart)
    fast()
    assert {row.strand for row in shared_rows(fast)[0] if row.kernel == o.PRODUCT} == {0, 1}
    assert {row.numbers[0] for row in shared_rows(fast)[0] if row.kernel == o.PRODUCT} == {64}


@pytest.mark.parametrize("algo", [algo for algo in ALGOS if algo not in NEED_TABLES])
def test_every_algorithm_learns_the_same_weights_when_shared(algo, hire, monkeypatch):
    overrides = *tiny(algo), "network.hidden=[32,32]", "total_steps=200"
    alone = weights_sha256(trained(*overrides))
    monkeypatch.setattr(cost, "HEAVY_ROW", 1)
    monkeypatch.setattr(cut, "BLOCK", 64)
    monkeypatch.setattr(share, "_in_parallel", in_any_order)
    hire(2)
    assert weights_sha256(trained(*overrides)) == alone


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_shared_convolutions_have_the_same_bits(layout, hire, monkeypatch):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 20, 3), nn.Flatten())
    images = torch.randn(24, 3, 9, 9).contiguous(memory_format=layout)

    def gradients():
        return tape(lambda: torch.autograd.grad(net(images).square().sum(), list(net.parameters())))()

    alone = gradients()
    monkeypatch.setattr(share, "_in_parallel", in_any_order)
    hire(2)
    torch.testing.assert_close(gradients(), alone, rtol=0, atol=0)


def test_the_helper_is_offered_about_half_of_a_wide_update(hire):
    hire(1)
    rows, offered = shared_rows(fit(256, (256, 256), lambda _: nn.ReLU())[-1])
    assert sum(map(cost.cost, offered)) / sum(map(cost.cost, rows)) == pytest.approx(0.5, abs=0.05)


def test_a_bad_index_stops_a_shared_replay_where_it_would_stop_alone(hire):
    hire(1)
    weights, before, after = torch.ones(128, 128), torch.zeros(128, 128), torch.zeros(())

    @tape
    def fast(rows):
        before.add_(weights @ weights)
        first = weights[rows]
        second = weights[rows + (first @ weights).sum().long() % 2 + 1]
        return second, after.add_(1)

    fast(torch.tensor([0]))
    for rows in (torch.tensor([128]), torch.tensor([127])):
        with pytest.raises(IndexError):
            fast(rows)
    assert before.eq(3 * 128).all() and after == 1
    assert fast(torch.tensor([0]))[1] == 2


def test_python_threads_may_call_one_tape():
    weights = torch.ones(128, 128)
    fast = tape(lambda x: (x @ weights).relu() @ weights)
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda n: fast(torch.full((128, 128), float(n))), range(300))
    assert all(result.eq(n * 128**2).all() for n, result in enumerate(results))


def test_random_ops_that_torch_runs_keep_their_order(hire):
    x = torch.ones(128, 128)

    def draws():
        torch.manual_seed(0)
        return tape(lambda: (torch.rand_like(x @ x), torch.rand(7)))()

    alone = draws()
    hire(1)
    torch.testing.assert_close(draws(), alone, rtol=0, atol=0)


def test_an_idle_helper_ends():
    helper = threads.Helper()
    helper.summon()
    helper.thread.join(60)
    assert not helper.thread.is_alive()


def test_a_machine_that_refuses_threads_still_replays(hire, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    hire(1)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert tape(torch.mm)(torch.ones(128, 128), torch.ones(128, 128)).eq(128).all()


@pytest.mark.parametrize("paces", [[(1.0, 0.55), (1.0, 3.0)], [(1.0, 1.5), (1.0, 0.6)]], ids=["busier", "quieter"])
def test_the_race_follows_the_quicker_way(paces):
    race = threads.Race()
    for pace in paces:
        spent = 0.0
        for _ in range(2000):
            spent += pace[race.shared]
            race.report(pace[race.shared], 1)
        assert spent < 1.05 * 2000 * min(pace)


@pytest.mark.parametrize(
    ("count", "cores", "processes", "helpers"),
    [
        (None, 2, 1, 1),
        (None, 1, 1, 0),
        (None, 64, 1, 3),
        (None, 8, 8, 0),
        (None, 8, 4, 1),
        (None, 2, 3, 0),
        (2, 1, 1, 1),
    ],
)
def test_spare_cores_go_to_the_tape_alone(count, cores, processes, helpers, monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: cores)
    try:
        divide_cores(processes)
        use_threads(count)
        assert (len(threads.CREW.helpers), torch.get_num_threads()) == (helpers, count or 1)
    finally:
        divide_cores(1)
        use_threads(1)


def test_threads_reach_openblas():
    x = torch.ones(512, 512)
    try:
        use_threads(2)
        assert tape(torch.mm)(x, x).eq(512).all()
    finally:
        use_threads(1)
    assert {pool["num_threads"] for pool in native.threadpoolctl.threadpool_info()} == {blas_info()["threads"]}
