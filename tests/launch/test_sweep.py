import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from drlrun.analysis.runs import load_results
from drlrun.cli.main import main
from drlrun.config.jobs import compose_run, plan
from drlrun.core.errors import RunError
from drlrun.launch import sizing
from drlrun.launch import sweep as launching
from drlrun.launch.worker import GRACE_SECONDS
from drlrun.run import create, train
from drlrun.run.signals import ECHO_SECONDS
from tests.launch.unruly_env import OVERRIDES
from tests.support import tiny

PROGRAM = [sys.executable, "-c", "from drlrun.cli.main import console; console()"]
CHECKOUT = Path(__file__).parents[2]


def sweep(root, *overrides):
    return main(["train", "-m", *overrides, f"hydra.sweep.dir={root}"])


def statuses(root):
    return sorted(run.status for run in load_results(root))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("launcher", ["parallel", "submitit_local"])
def test_a_job_has_the_weights_of_the_same_job_alone(tmp_path, capsys, launcher):
    if launcher != "parallel":
        pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    seeds = "seed=0,1,2" if launcher == "parallel" else "seed=2"
    assert sweep(tmp_path / "sweep", *tiny("ppo"), seeds, f"hydra/launcher={launcher}") == 0
    alone = train(compose_run([*tiny("ppo"), "seed=2"]), tmp_path / "alone")
    seeds_by_weights = {run.result["weights_sha256"]: run.seed for run in load_results(tmp_path / "sweep")}
    assert len(seeds_by_weights) == len(seeds.split(","))
    assert seeds_by_weights[alone["weights_sha256"]] == 2
    assert "95% interval" in capsys.readouterr().out
    assert (tmp_path / "sweep" / "comparison" / "curves.png").exists()


@pytest.mark.usefixtures("start_method")
def test_a_job_that_raises_exits_or_is_killed_costs_only_itself(tmp_path, capfd):
    assert sweep(tmp_path, *OVERRIDES, "env.kwargs.fault=raise,exit,vanish,kill,print,child") == 1
    runs = {run.config["env.kwargs.fault"]: run for run in load_results(tmp_path)}
    shown = capfd.readouterr().out
    summary = shown.split("Left out")[1]
    for fault, words in {"raise": "boom", "exit": "sys.exit(0)", "vanish": "status 0", "kill": "signal 9"}.items():
        assert runs[fault].status == "failed" and words in runs[fault].result["error"]
        assert words in summary and runs[fault].folder.name in summary
    assert runs["child"].finished and runs["print"].finished
    assert "unruly_env.py" in (runs["raise"].folder / "output.log").read_text()
    assert "chatter" in (runs["print"].folder / "output.log").read_text() and "chatter" not in shown


def test_an_experiment_chooses_what_the_comparison_judges(tmp_path, capsys):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text("compare: {metric: loss/value, stat: final}")
    assert sweep(tmp_path / "sweep", *OVERRIDES, f"--config-dir={tmp_path}", "experiment=mine", "compare.stat=auc") == 0
    assert "auc loss/value" in capsys.readouterr().out
    assert main(["train", "compare.stat=auc"]) == 2


def test_no_job_starts_if_the_last_ones_config_is_bad(tmp_path):
    assert sweep(tmp_path / "sweep", *OVERRIDES, "algo.gamma=0.9,1.5") == 2
    assert not (tmp_path / "sweep").exists()


def test_swept_text_stays_inside_the_sweeps_folder(tmp_path):
    root = tmp_path / "a" / "b" / "sweep"
    assert sweep(root, *OVERRIDES, f"env.kwargs.fault='../../x','[red]','$x$','=1',{'y' * 300}") == 0
    assert [run.folder.parent for run in load_results(tmp_path)] == [root] * 5


@pytest.mark.parametrize(
    ("method", "number", "whole_group", "status"),
    [
        ("fork", signal.SIGINT, True, 130),
        ("fork", signal.SIGTERM, False, 143),
        ("fork", 9, False, -9),
        ("spawn", signal.SIGINT, True, 130),
        ("spawn", 9, False, -9),
    ],
)
def test_a_stopped_sweep_saves_its_jobs_leaves_no_process_and_resumes(tmp_path, method, number, whole_group, status):
    job = [*OVERRIDES, "env.kwargs.fault=slow", "total_steps=240"]
    root = tmp_path / "sweep"
    command = [*PROGRAM, "train", "-m", *job, "seed=0,1,2", "hydra.launcher.jobs=2", f"hydra.sweep.dir={root}"]
    settings = os.environ | {"UNRULY_SLOW": "1", "DRLRUN_START_METHOD": method}
    with psutil.Popen(command, cwd=CHECKOUT, env=settings, start_new_session=True, stderr=subprocess.PIPE) as parent:
        wait_for(
            lambda: has_ended(parent) or sum(path.stat().st_size > 0 for path in root.glob("*/metrics.jsonl")) == 2
        )
        children = parent.children(recursive=True)
        (os.killpg if whole_group else os.kill)(parent.pid, number)
        assert b"Traceback" not in parent.stderr.read()
        assert parent.wait() == status
    wait_for(lambda: all(map(has_ended, children)))
    assert statuses(root) == ["interrupted", "interrupted", "not started"]
    assert load_results(root)[0].result["steps"] > 0

    if number == signal.SIGINT:
        assert main(["resume", str(root)]) == 0
        assert statuses(root) == ["finished"] * 3
        straight = train(compose_run(job), tmp_path / "straight")
        assert load_results(root)[0].result["weights_sha256"] == straight["weights_sha256"]


def test_a_second_ctrl_c_ends_a_stuck_job_with_all_that_it_started(tmp_path):
    command = [*PROGRAM, "train", "-m", *OVERRIDES, "env.kwargs.fault=hang", f"hydra.sweep.dir={tmp_path}"]
    with psutil.Popen(command, cwd=CHECKOUT, stderr=subprocess.PIPE) as parent:
        wait_for(lambda: has_ended(parent) or any(log.stat().st_size for log in tmp_path.glob("*/output.log")))
        children = parent.children(recursive=True)
        parent.send_signal(signal.SIGINT)
        time.sleep(2 * ECHO_SECONDS)
        parent.send_signal(signal.SIGINT)
        assert parent.wait(GRACE_SECONDS / 2) == 130 and b"Traceback" not in parent.stderr.read()
    wait_for(lambda: all(map(has_ended, children)))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("cores", "gigabytes", "overrides", "workers"),
    [
        (8, 64, [], 8),
        (8, 64, ["threads=4"], 2),
        (8, 0.5, [], 2),
        (8, 0.01, [], 1),
        (8, 3, ["algo=dqn", "algo.buffer_size=2e7", "total_steps=2e7"], 2),
        (8, 3, ["algo=dqn", "algo.buffer_size=2e7", "total_steps=1e4"], 8),
    ],
)
def test_the_pool_fits_the_cores_and_the_free_memory(monkeypatch, cores, gigabytes, overrides, workers):
    config = compose_run(overrides)
    monkeypatch.setattr(sizing, "usable_cores", lambda: cores)
    monkeypatch.setattr(sizing, "free_memory", lambda: int(gigabytes * 1e9))
    assert sizing.usable_workers([config]) == workers


def test_a_misspelt_common_metric_is_refused_before_the_sweep(tmp_path, capsys):
    assert sweep(tmp_path / "sweep", *OVERRIDES, "compare.metric=eval/retrun") == 2
    assert "Did you mean eval/return?" in capsys.readouterr().err and not (tmp_path / "sweep").exists()


def test_a_metric_that_no_job_logged_still_leaves_a_verdict(tmp_path, capsys):
    assert sweep(tmp_path, *OVERRIDES, "compare.metric=loss/valeu") == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "final eval/return" in shown and "Did you mean loss/value?" in shown


def test_a_jobs_output_is_not_written_through_a_link(tmp_path):
    job, mine = tmp_path / "sweep" / "job", tmp_path / "mine"
    create(compose_run([*OVERRIDES, "env.kwargs.fault=print"]), job)
    mine.write_text("mine")
    (job / "output.log").symlink_to(mine)
    assert main(["resume", str(job.parent)]) == 0
    assert mine.read_text() == "mine" and "chatter" in (job / "output.log").read_text()


def test_launching_prints_nothing_and_returns_the_comparison(tmp_path, capfd):
    done = launching.run_sweep(plan([*OVERRIDES, "env.kwargs.reward=1,2", f"hydra.sweep.dir={tmp_path}"], True))
    assert done.finished and sorted(summary.mean for summary in done.comparison.summaries) == [4, 8]
    assert capfd.readouterr() == ("", "")


def test_a_sweep_whose_folders_cannot_all_be_written_leaves_no_part_to_resume(tmp_path, monkeypatch):
    def create_until_full(config, folder):
        if config.seed == 2:
            raise RunError("No space left on device")
        create(config, folder)

    monkeypatch.setattr(launching, "create", create_until_full)
    assert sweep(tmp_path, *OVERRIDES, "seed=0,1,2") == 1
    assert main(["resume", str(tmp_path)]) == 2


def test_a_node_checks_its_own_device_and_a_task_that_is_ended_costs_only_itself(tmp_path, monkeypatch, capsys):
    submitit = pytest.importorskip("submitit")
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 1)  # for a result that will never come
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text(
        "arms: {a: {env.kwargs.fault: kill_task}, b: {env.kwargs.fault: terminate_task}, c: {device: 'cuda:99'}, d: {}}"
    )
    root, study = tmp_path / "sweep", [f"--config-dir={tmp_path}", "experiment=mine", "hydra/launcher=submitit_local"]
    assert sweep(root, *OVERRIDES, *study, "total_steps=800", "eval.every=400") == 1
    runs = {run.config["arm"]: run for run in load_results(root)}
    assert runs["d"].finished and "95% interval" in capsys.readouterr().out
    assert "device=cuda:99" in runs["c"].result["error"]
    assert {runs["a"].status, runs["b"].status} <= {"interrupted", "finished"}


def test_a_sweep_resumes_past_an_empty_result(tmp_path):
    assert sweep(tmp_path, *OVERRIDES, "seed=0,1") == 0
    before = load_results(tmp_path)[0]
    (before.folder / "result.json").write_bytes(b"")
    assert main(["resume", str(tmp_path)]) == 0
    after = load_results(tmp_path)[0].result
    assert all(after[key] == before.result[key] for key in ("status", "steps", "eval_return", "weights_sha256"))


def test_a_job_that_cannot_be_extended_fails_the_sweep_and_keeps_its_result(tmp_path, capsys):
    assert sweep(tmp_path, *OVERRIDES, "seed=0,1") == 0
    for checkpoint in tmp_path.glob("seed=0/checkpoints/step_*"):
        checkpoint.write_bytes(b"")
    assert main(["resume", str(tmp_path), "total_steps=64"]) == 1
    assert "is damaged" in capsys.readouterr().out
    assert [(run.status, run.result["steps"]) for run in load_results(tmp_path)] == [("finished", 32), ("finished", 64)]
