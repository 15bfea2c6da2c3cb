"""Whole runs on a GPU. The simulated one computes with the CPU's kernels, so it must give eager torch's bits."""

import sys
import threading

import pytest
import torch

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core import processes
from drlrun.core.records import read_result
from drlrun.run.devices import choose_device, require_device
from tests.commands import NOISY, drlrun, train
from tests.support import ALGOS, NEED_TABLES, tiny, tiny_algo

BRIEF = ["env.max_episode_steps=4", "eval.every=0", "eval.episodes=1"]
IMAGES = [*tiny_algo("dqn"), NOISY, "env.kwargs.observations=image", *BRIEF]
IMAGES += ["algo.buffer_size=20", "algo.warmup_steps=8", "algo.prioritized=true", "algo.n_step=3"]


def brief(algo):
    steps = 2 if algo in [*NEED_TABLES, "fqi", "bc"] else 12
    smaller = {"warmup_steps": 8, "dataset_steps": 12, "rollout_steps": 4, "train_every": 4, "steps_per_batch": 8}
    overrides = dict(text.split("=", 1) for text in [*tiny(algo), *BRIEF, f"total_steps={steps}"])
    overrides |= {f"algo.{key}": value for key, value in smaller.items() if f"algo.{key}" in overrides}
    return [f"{key}={value}" for key, value in overrides.items()]


def trained_on(device, folder, *overrides):
    return run.train(compose_run([*overrides, f"device={device}"]), folder)


@pytest.mark.parametrize("algo", ALGOS)
def test_every_algorithm_trains_in_graphs(algo, gpu, tmp_path, caplog, monkeypatch):
    result = trained_on("cuda", tmp_path / "graphs", *brief(algo))
    assert (result["status"], result["device"]) == ("finished", "cuda:0") and result["updates"]
    assert "eagerly" not in caplog.text
    monkeypatch.undo()
    eager = trained_on("cuda" if gpu == "real" else "cpu", tmp_path / "eager", *brief(algo), "engine=eager")
    assert result["weights_sha256"] == eager["weights_sha256"]


@pytest.mark.parametrize("setup", [IMAGES, brief("dagger")], ids=lambda s: s[0])
def test_a_run_resumes_exactly_and_moves_between_devices(setup, gpu, tmp_path):
    config = compose_run([*setup, "device=cuda", "total_steps=32", "checkpoint.every=4"])
    straight = run.train(config, tmp_path / "straight")
    folder = tmp_path / "broken"
    assert run.train(config, folder, lambda progress: progress.steps >= 12)["status"] == "interrupted"
    assert run.resume(folder)["weights_sha256"] == straight["weights_sha256"]
    for steps, device in ((64, "cpu"), (68, "cuda:0")):
        assert drlrun("resume", folder, f"device={device}", f"total_steps={steps}") == 0
        result = read_result(folder)
        assert (result["device"], result["status"]) == (device, "finished") and result["steps"] >= steps


def test_a_gpu_run_is_of_use_without_a_gpu(gpu, tmp_path, monkeypatch, capsys):
    folder = train(tmp_path / "run", *brief("ppo"), "device=cuda")
    train(tmp_path / "pupil", *brief("dagger"), f"algo.expert={folder}", f"init_from={folder}", "device=cuda")
    monkeypatch.undo()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert drlrun("eval", folder, "--episodes", 1) == 0
    train(tmp_path / "other", *brief("bc"), f"algo.expert={folder}")
    assert drlrun("resume", folder, "total_steps=100") == 2
    assert "Set device=cpu" in capsys.readouterr().err and read_result(folder)["status"] == "finished"


@pytest.mark.parametrize("words", [["device=cuda:99"], ["-m", "seed=0,1", "device=cuda:99"], ["device=gpu"]])
def test_a_missing_device_is_refused_before_a_folder_is_made(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert drlrun("train", *words) == 2
    assert "device" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.fixture
def cuda_build(monkeypatch):
    """A torch that counts one GPU."""
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(processes, "_fork_spoilt", False)
    monkeypatch.delenv(processes.METHOD, raising=False)


@pytest.mark.usefixtures("cuda_build")
@pytest.mark.parametrize(
    ("fault", "width", "device"),
    [(None, 512, "cpu"), (None, 1024, "cuda:0"), ("driver", 1024, "cpu"), ("gpu", 1024, "cpu")],
)
def test_auto_takes_a_gpu_only_if_it_works_and_the_network_is_large(fault, width, device, monkeypatch):
    def ones(*shape, device=None, **options):
        if device == "cuda:0" and fault:
            raise RuntimeError("no kernel image is available")
        return real_ones(*shape, **options)

    real_ones = torch.ones
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: fault != "driver")
    assert str(choose_device(compose_run([f"network.hidden=[{width},{width}]"]))) == device


@pytest.mark.usefixtures("cuda_build")
def test_no_process_is_forked_once_cuda_has_been_asked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(processes, "_thread_ids", set)
    monkeypatch.setattr(threading, "enumerate", list)
    assert processes.spawns() == (sys.platform != "linux")
    require_device("cuda")
    assert processes.spawns()
