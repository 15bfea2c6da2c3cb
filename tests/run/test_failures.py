import errno
import json
import re
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drlrun import run
from drlrun.core.errors import RunError, UsageError
from drlrun.core.records import read_result
from drlrun.run import checkpoints
from tests.support import ALGOS, tiny


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_that_holds_a_run_is_refused_and_untouched(small, train):
    folder = train("run", *small)
    before = contents(folder)
    with pytest.raises(UsageError, match="already holds a run"):
        train("run", *small, "seed=1")
    assert contents(folder) == before


@pytest.mark.parametrize("algo", [name for name, agent in ALGOS.items() if "lr" in agent.Config.__dataclass_fields__])
def test_divergence_names_the_step_and_loss_and_keeps_a_good_checkpoint(algo, train, tmp_path, monkeypatch):
    agent_class = ALGOS[algo]
    iterate = agent_class.iterate

    def overflow_after_an_update(agent, *progress):
        for weights in agent.parameters() if agent.updates else ():
            weights.data.fill_(np.inf)
        return iterate(agent, *progress)

    with monkeypatch.context() as patch, pytest.raises(RunError, match=r"diverged at step \d+.*loss/"):
        patch.setattr(agent_class, "iterate", overflow_after_an_update)
        train("run", *tiny(algo))
    result = read_result(tmp_path / "run")
    assert result["status"] == "failed" and "diverged" in result["error"] and result["eval_return"] is None
    assert all(weights.isfinite().all() for weights in run.load_policy(tmp_path / "run").parameters())


def test_a_huge_learning_rate_fails_the_run(small, train, tmp_path):
    with pytest.raises(RunError, match=r"diverged at step \d+.*loss/"):
        train("run", *small, "algo.lr=1e30", "checkpoint.every=20")
    assert all(weights.isfinite().all() for weights in run.load_policy(tmp_path / "run").parameters())


@pytest.mark.parametrize(
    ("fault", "raised", "error"),
    [(lambda: 1 / 0, ZeroDivisionError, "ZeroDivisionError: division"), (lambda: sys.exit(0), RunError, "sys.exit(0)")],
)
def test_a_failing_env_is_recorded_and_the_run_can_go_on(fault, raised, error, small, train, at_step, tmp_path):
    at_step(50, fault)
    with pytest.raises(raised):
        train("run", *small)
    result = read_result(tmp_path / "run")
    assert result["status"] == "failed" and error in result["error"]
    result = run.resume(tmp_path / "run")
    assert (result["status"], result["error"]) == ("finished", None)


def test_a_disk_that_fills_during_a_save_leaves_the_previous_checkpoint(small, train, at_step, tmp_path, outcome):
    resource = pytest.importorskip("resource")
    straight = train("straight", *small, "checkpoint.every=100")
    half = checkpoints.saved(straight)[-1].stat().st_size // 2
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    at_step(150, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (half, limits[1])))
    try:
        with pytest.raises(RunError, match=r"Could not write .*step_0+200") as raised:
            train("run", *small, "checkpoint.every=100")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    folder = tmp_path / "run"
    assert raised.value.__cause__.errno == errno.EFBIG
    assert read_result(folder)["status"] == "failed" and checkpoints.last_step(folder) == 100
    assert not list(folder.rglob(".partial"))
    run.resume(folder)
    assert outcome(folder) == outcome(straight)


def test_a_damaged_checkpoint_is_named_and_the_previous_one_used(small, train, outcome, caplog):
    straight = train("straight", *small, "checkpoint.every=40")
    folder = train("run", *small, "checkpoint.every=40", progress=lambda progress: progress.steps >= 100)
    previous, newest = checkpoints.saved(folder)
    newest.write_bytes(newest.read_bytes()[:-100])
    run.resume(folder)
    assert re.search(f"{newest.name} is damaged.*Using {previous.name}", caplog.text)
    assert outcome(folder) == outcome(straight)


def test_with_every_checkpoint_damaged_nothing_is_overwritten(small, train):
    folder = train("run", *small, progress=lambda progress: progress.steps >= 100)
    for path in checkpoints.saved(folder):
        path.write_bytes(b"")
    before = contents(folder)
    with pytest.raises(UsageError, match="delete the damaged files"):
        run.resume(folder)
    assert contents(folder) == before


@settings(max_examples=150)
@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_no_flipped_bit_changes_a_checkpoint_unnoticed(tmp_path_factory, place, bit):
    path = tmp_path_factory.getbasetemp() / "flipped.npz"
    arrays = {"a": np.arange(20.0), "b/c": np.ones((2, 3), np.uint8)}
    checkpoints.write(path, checkpoints.Checkpoint({"step": 3}, arrays))
    data = bytearray(path.read_bytes())
    data[int(place * len(data))] ^= 1 << bit
    path.write_bytes(data)
    try:
        read = checkpoints.read(path)
    except checkpoints.DamagedError:
        return
    assert read.header["step"] == 3
    np.testing.assert_equal(read.arrays, arrays)


def test_a_newer_run_or_checkpoint_is_refused(small, train, monkeypatch):
    folder = train("run", *small, progress=lambda progress: True)
    with monkeypatch.context() as later_release:
        later_release.setattr("drlrun.core.layout.FORMAT", 99)
        checkpoints.save(folder, 40, checkpoints.Checkpoint({}, {}))
    with pytest.raises(UsageError, match=r"step_0+40.npz has format 99.*Upgrade"):
        run.resume(folder)
    (folder / "result.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UsageError, match=r"result.json has format 99.*Upgrade"):
        run.load_policy(folder)
