import io
import shlex

import numpy as np
import pytest
import torch
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.core.records import read_metrics, read_result
from drlrun.core.registry import lookup
from drlrun.display.run import Display, watch
from drlrun.run import checkpoints, loop
from drlrun.run.metrics import Averages


def steps_of(folder, tag):
    return [row["step"] for row in read_metrics(folder) if tag in row]


def test_the_result_and_both_logs(small, train, scalars):
    folder = train(
        "run", *small, "eval.every=70", "env.normalize_rewards=true", "algo.gamma=0.5", "seed=3", "env.log_info=[time]"
    )
    result, rows = read_result(folder), read_metrics(folder)
    expected = {"format": 1, "status": "finished", "algo": "ppo", "env": "Drifting-v0", "seed": 3, "error": None}
    assert result | expected | {"steps": 200, "updates": 20, "eval_return": 10} == result
    assert 0 < result["train_seconds"] < result["wall_seconds"] and result["versions"]["torch"] == torch.__version__
    assert {row["train/return"] for row in rows} == {row["train/episode_length"] for row in rows} == {5}
    assert {row["info/time"] for row in rows} == {3}
    assert rows[-1]["train/discounted_return"] == 1.9375 and rows[-1]["eval/discounted_return"] == 3.875
    assert steps_of(folder, "eval/return") == steps_of(folder, "eval/start_value") == [80, 140, 200]

    logged = {tag: [(row["step"], np.float32(row[tag])) for row in rows if tag in row] for tag in rows[-1]}
    assert scalars(folder) == {tag: points for tag, points in logged.items() if tag != "step"}
    events = EventAccumulator(str(folder)).Reload()
    [hparams] = map(parse_session_start_info_plugin_data, events.PluginTagToContent("hparams").values())
    assert hparams.hparams["algo.gamma"].number_value == 0.5 and hparams.hparams["algo.name"].string_value == "ppo"
    assert b"id: Drifting-v0" in events.Tensors("config")[0].tensor_proto.string_val[0]


def test_a_row_is_the_mean_of_the_iterations_since_the_last(small, train, monkeypatch):
    each = [row["loss/value"] for row in read_metrics(train("each", *small))]
    monkeypatch.setattr(loop, "ROWS", 2)
    halves = read_metrics(train("halves", *small, "eval.every=30", "checkpoint.every=30"))
    means = {row["step"]: row["loss/value"] for row in halves if "loss/value" in row}
    assert means == pytest.approx({100: np.mean(each[:5]), 200: np.mean(each[5:])})


def test_averages_start_again_after_each_row():
    averages = Averages({}, [])
    for value in (1.0, 2.0, 6.0):
        averages.add("x", value)
    assert (averages.take(), averages.take()) == ({"x": 3}, {})


def test_checkpoints_follow_the_clock_by_default_and_two_are_kept(small, train, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_SHARE", np.inf)
    seen = []
    folder = train("run", *small, progress=lambda _: seen.append(checkpoints.last_step(tmp_path / "run")))
    assert seen == list(range(0, 200, 20))
    assert [int(path.stem[5:]) for path in checkpoints.saved(folder)] == [180, 200]


def test_no_two_env_streams_are_alike_across_seeds_envs_and_evaluation(small, train, drifting):
    drifting.starts = []
    for seed in range(3):
        train(f"run{seed}", *small, "env.num_envs=4", "total_steps=80", f"seed={seed}")
    training, evaluation = ([start for reward, start in drifting.starts if reward == kind] for kind in (1, 2))
    assert len(set(training)) == len(training) == 3 * 80 // 5 and len(set(evaluation)) == 3 * 2
    assert not set(training) & set(evaluation)


def test_a_loaded_policy_acts_as_the_trained_one_did(small, train, monkeypatch):
    agents, ppo = [], lookup("algo", "ppo")
    monkeypatch.setattr(ppo, "diagnostics", lambda agent: agents.append(agent) or {})
    folder = train("run", *small, "env.kwargs.centre=1000", "network.activation=tanh", "network.rms_norm=false")
    observations = 1000 + torch.randn(200, 2, generator=torch.Generator().manual_seed(0))
    actions = run.load_policy(folder).greedy(observations)
    assert torch.equal(actions, agents[0].policy.greedy(observations)) and len(actions.unique()) == 2


def test_the_best_policy_is_kept_apart_from_the_final_one(small, train, drifting, monkeypatch):
    halfway = train("halfway", *small, progress=lambda progress: progress.steps >= 100)
    step, rewards = drifting.step, {"evaluation": 3}

    def worsening(env, action):
        observation, reward, *rest = step(env, action)
        return observation, rewards["evaluation"] if reward == 2 else reward, *rest

    monkeypatch.setattr(drifting, "step", worsening)
    folder = train("run", *small, "eval.every=100", progress=lambda p: rewards.update(evaluation=3 - (p.steps >= 100)))
    assert read_result(folder)["eval_return"] == 10
    torch.testing.assert_close(run.load_policy(folder, best=True).state_dict(), run.load_policy(halfway).state_dict())
    with pytest.raises(UsageError, match="no evaluated policy"):
        run.load_policy(halfway, best=True)


def test_the_display_names_the_preset_and_commands_that_a_shell_can_take(small, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("drlrun.display.run.LINE_SECONDS", (0, 0))
    config, folder = compose_run(small), tmp_path / "[red]a b$x"
    with watch(config, folder) as progress:
        run.train(config, folder, progress)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "Training ppo on Drifting-v0 for 200 env steps (seed 0, no preset)"
    assert lines[1].startswith("40/200") and "return 5" in lines[1] and "\x1b" not in "".join(lines)
    assert any(shlex.split(line)[1:] == ["drlrun", "board", str(folder)] for line in lines)


def test_the_live_bar_fits_a_terminal():
    console = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, width=80, record=True)
    display = Display(console)
    display(run.Progress(250_000, 1_000_000, "env steps", 12_500.0, -1234.5, -1200.0, 200_000))
    assert "250,000/1,000,000  12,500/s  return -1,234  eval -1,200  0:01:00 left" in console.export_text()
    display.close()
