import dataclasses
import shutil
import signal
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from drlrun import run
from drlrun.cli import resume as resume_command
from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.core.records import read_config, read_metrics, read_result
from drlrun.run import checkpoints, signals
from tests.support import ALGOS, tiny


def stop_at(step):
    return lambda progress: progress.steps >= step


def interrupt_twice(config, folder, steps):
    """Stop after a third and after two thirds of `steps`, and move the folder in between."""
    first = run.train(config, folder, stop_at(steps // 3))
    moved = folder.rename(folder.with_name("moved"))
    second = run.resume(moved, stop_at(2 * steps // 3))
    assert first["status"] == second["status"] == "interrupted"
    assert 0 < first["steps"] < second["steps"] < steps
    run.resume(moved)
    return moved


def recordings(folder):
    return {name: past["recordings"] for name, past in checkpoints.latest(folder).header["tapes"].items()}


@pytest.mark.parametrize("algo", ALGOS)
def test_interruptions_and_periods_change_nothing_and_a_finished_run_extends(algo, tmp_path, outcome, caplog):
    config = compose_run(tiny(algo))
    straight = run.train(config, tmp_path / "straight")
    assert straight["status"] == "finished" and straight["updates"] > 0

    resumed = interrupt_twice(config, tmp_path / "first", straight["steps"])
    assert outcome(resumed) == outcome(tmp_path / "straight")
    assert recordings(resumed) == recordings(tmp_path / "straight")  # or enough resumes would turn a function eager
    assert not caplog.records

    period = max(straight["steps"] // 4, 1)
    busy = dataclasses.replace(
        config,
        eval=dataclasses.replace(config.eval, every=period, stochastic=True),
        checkpoint=dataclasses.replace(config.checkpoint, every=period + 1),
    )
    assert run.train(busy, tmp_path / "busy")["weights_sha256"] == straight["weights_sha256"]

    run.change([resumed], {"total_steps": max(config.total_steps, straight["steps"]) + period})
    extended = run.resume(resumed)
    converged = straight["steps"] < config.total_steps
    assert extended["status"] == "finished" and (converged or extended["updates"] > straight["updates"])


@pytest.mark.parametrize(("env", "module"), [("lunar_lander", "Box2D"), ("hopper", "mujoco")])
def test_physics_envs_resume_in_the_middle_of_an_episode(env, module, tmp_path, outcome, caplog):
    pytest.importorskip(module)
    sizes = ["env.num_envs=2", "algo.rollout_steps=50", "algo.batch_size=50", "algo.epochs=1", "total_steps=900"]
    config = compose_run(["algo=ppo", f"env={env}", "eval.every=0", "eval.episodes=1", *sizes])
    run.train(config, tmp_path / "straight")
    assert outcome(interrupt_twice(config, tmp_path / "first", 900)) == outcome(tmp_path / "straight")
    assert not caplog.records


@pytest.mark.parametrize(("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_a_signal_saves_first(number, stop, small, train, at_step, tmp_path, outcome):
    straight = train("straight", *small)
    handler = signal.getsignal(number)
    at_step(65, lambda: signal.raise_signal(number))
    with pytest.raises(stop) as raised:
        train("run", *small)
    assert getattr(raised.value, "code", 143) == 143
    assert signal.getsignal(number) is handler
    result = read_result(tmp_path / "run")
    assert (result["status"], result["steps"], result["eval_return"]) == ("interrupted", 80, None)

    seen = []
    run.resume(tmp_path / "run", seen.append)
    assert seen[0].steps == 100
    assert outcome(tmp_path / "run") == outcome(straight)


def test_a_second_ctrl_c_stops_at_once_and_saves_no_half_iteration(
    small, train, at_step, tmp_path, outcome, monkeypatch
):
    straight = train("straight", *small)
    monkeypatch.setattr(signals, "ECHO_SECONDS", -1)
    at_step(65, lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    with pytest.raises(KeyboardInterrupt):
        train("run", *small)
    assert read_result(tmp_path / "run")["status"] == "interrupted"
    assert read_metrics(tmp_path / "run")[-1]["step"] == 60
    run.resume(tmp_path / "run")
    assert outcome(tmp_path / "run") == outcome(straight)


@pytest.mark.parametrize("killed_at", [7, 152])
def test_after_a_kill_each_tag_has_one_value_a_step(killed_at, small, train, at_step, tmp_path, outcome, scalars):
    killed = tmp_path / "killed"
    at_step(killed_at, lambda: shutil.copytree(tmp_path / "straight", killed))  # what a kill would leave on the disk
    straight = train("straight", *small, "checkpoint.every=100")
    with (killed / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 16')
    assert read_result(killed)["status"] == "running"

    run.resume(killed)
    assert outcome(killed) == outcome(straight)
    assert [step for step, _ in scalars(killed)["loss/value"]] == list(range(20, 201, 20))
    assert scalars(killed)["loss/value"] == scalars(straight)["loss/value"]


def test_a_killed_process_drops_its_lock_and_resumes_in_another(tmp_path, outcome):
    overrides = ["algo=dqn", "total_steps=1500", "checkpoint.every=500", "eval.episodes=1", "algo.warmup_steps=100"]
    script = f"""
import os, pathlib
from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.run import checkpoints
run.train(compose_run({overrides}), pathlib.Path("killed"), lambda p: p.steps > 700 and os.kill(os.getpid(), 9))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    run.resume(tmp_path / "killed")
    run.train(compose_run(overrides), tmp_path / "straight")
    assert outcome(tmp_path / "killed") == outcome(tmp_path / "straight")


def test_a_run_that_never_started_resumes_from_its_config(small, train, tmp_path, outcome):
    run.create(compose_run(small), tmp_path / "planned")
    run.resume(tmp_path / "planned")
    assert outcome(tmp_path / "planned") == outcome(train("straight", *small))


def test_global_generators_are_seeded_saved_and_untouched_by_evaluation(small, train):
    noisy = [*small, "env.kwargs.global_noise=true"]
    straight = read_result(train("straight", *noisy))
    assert read_result(train("evaluated", *noisy, "eval.every=20"))["weights_sha256"] == straight["weights_sha256"]
    stopped = train("stopped", *noisy, progress=stop_at(100))
    assert run.resume(stopped)["weights_sha256"] == straight["weights_sha256"]
    assert read_result(train("quiet", *small))["weights_sha256"] != straight["weights_sha256"]


def test_a_second_resume_is_refused_while_the_first_runs(small, train):
    folder = train("run", *small, progress=stop_at(40))

    def compete(progress):
        with pytest.raises(UsageError, match="in use by another drlrun"):
            run.resume(folder)
        run.mark_failed(folder, "refused")
        assert read_result(folder)["status"] == "running"

    assert run.resume(folder, compete)["status"] == "finished"


def test_the_command_extends_a_finished_run(small, train, capsys):
    folder = train("run", *small)
    before = read_metrics(folder)
    assert resume_command.main([str(folder)]) == 0
    assert "Nothing to resume" in capsys.readouterr().out

    assert resume_command.main([str(folder), "total_steps=3e2"]) == 0
    assert read_result(folder)["steps"] == read_config(folder)["total_steps"] == 300
    assert read_metrics(folder)[: len(before)] == before


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algo.lr=1", "keeps its config"),
        ("total_steps=300,400", "keeps its config"),
        ("total_steps=100", "already at step 200"),
        ("total_steps=many", "total_steps"),
        ("hydra.launcher.jobs=2", "keeps its config"),
    ],
)
def test_an_override_that_cannot_apply_is_refused(override, message, small, train):
    folder = train("run", *small)
    before = read_result(folder), read_config(folder)
    with pytest.raises(UsageError, match=message):
        resume_command.main([str(folder), override])
    assert (read_result(folder), read_config(folder)) == before


def test_the_command_finishes_a_sweep(small, train, tmp_path, outcome):
    finished = train("sweep/finished", *small, "seed=0")
    train("sweep/interrupted", *small, "seed=1", progress=stop_at(60))
    run.create(compose_run([*small, "seed=2"]), tmp_path / "sweep/never_started")
    written = (finished / "result.json").stat().st_mtime_ns

    assert resume_command.main([str(tmp_path / "sweep"), "hydra.launcher.jobs=1"]) == 0
    assert (finished / "result.json").stat().st_mtime_ns == written
    assert outcome(tmp_path / "sweep/interrupted") == outcome(train("one", *small, "seed=1"))
    assert outcome(tmp_path / "sweep/never_started") == outcome(train("two", *small, "seed=2"))


def test_other_libraries_and_an_edited_config_are_named(small, train, caplog):
    folder = train("run", *small, progress=stop_at(40))
    run.results.update_result(folder, versions={"torch": "0.1"})
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("epochs: 1", "epochs: 2"))
    run.resume(folder)
    assert "versions.torch 0.1 → " in caplog.text and "algo.epochs 1 → 2" in caplog.text


@pytest.mark.parametrize("env", ["cartpole", "minatar_breakout"])
def test_large_arrays_go_from_the_disk_straight_into_place(env, train, outcome, monkeypatch):
    overrides = *tiny("dqn"), f"env={env}", "total_steps=200"
    straight = train("straight", *overrides)
    stopped = train("stopped", *overrides, progress=lambda progress: progress.steps >= 100)
    monkeypatch.setattr("drlrun.run.checkpoints.CHUNK", 512)
    monkeypatch.setattr("drlrun.run.on_disk.CHUNK", 512)
    unread = run.checkpoints.latest(stopped, in_memory=False).arrays
    assert not isinstance(unread["agent/replay._extra_state/observations"], np.ndarray)
    run.resume(stopped)
    assert outcome(stopped) == outcome(straight)


def test_a_resume_that_cannot_start_changes_nothing(small, train, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}

    folder = train("run", *small)
    before = contents()
    monkeypatch.setattr("drlrun.run.state.load_arrays", mock.Mock(side_effect=MemoryError))
    run.change([folder], {"total_steps": 400})
    run.change([folder], {"device": "cpu"})
    with pytest.raises(MemoryError):
        run.resume(folder)
    assert contents() == before
