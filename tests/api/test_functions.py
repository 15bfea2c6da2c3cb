"""train, sweep, resume, evaluate and compare, with classes that no module holds."""

import functools
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

import drlrun
from drlrun.core.errors import UsageError
from drlrun.core.records import read_metrics
from tests.api.cells import SMALL, SOURCE, run_cell

SCRIPT = """
gym.register("Short-v0", Walk, max_episode_steps=3)
small = {SMALL} | {{"env.wrappers": [Shifted]}}
print("started")
verdict = drlrun.sweep(small, env=[Walk, "Short-v0"], algo=Boosted, network="wave", quiet=True, folder="sweep")
alone = drlrun.train(small, env=Walk, algo=Boosted, network=Wave, quiet=True)
ends = [(run.result["eval_return"], run.result["weights_sha256"]) for run in (alone, *verdict.runs)]
print(__import__("json").dumps(ends))
"""


def train(**keys):
    return drlrun.train(SMALL, {"engine": "eager"}, **{"quiet": True} | keys)


def test_the_released_form_still_trains():
    run = drlrun.train("env.id=tests.toy_envs:Quiz-v0", "total_steps=3000", "algo.rollout_steps=8", "algo.lr=0.01")
    assert run.result["eval_return"] == run.curve("eval/return").values[-1] == 1
    assert [found.folder for found in drlrun.load_results("outputs")] == [run.folder]
    assert [drlrun.load_policy(run)(state) for state in (5, 6, 7)] == [1, -1, 0]


def test_a_run_serves_as_its_folder_and_a_bare_name_asks_for_its_keyword():
    run = train()
    assert Path(train(init_from=run).config["init_from"]) == run.folder.absolute()
    assert drlrun.load_results([run])[0].result == run.result
    with pytest.raises(UsageError, match="its keyword"):
        drlrun.train("CartPole-v1")


def test_a_run_of_a_cells_classes_needs_them_again_and_then_resumes_exactly(session):
    walk, boosted, wave = run_cell()
    classes = {"env": walk, "algo": boosted, "network": wave}
    straight = train(**classes)
    stopped = train(**classes, callback=lambda row: row["step"] == 20)
    assert (stopped.result["steps"], stopped.result["stopped"]) == (20, "callback")

    session()
    with pytest.raises(UsageError, match="as algo=CLASS"):
        drlrun.resume(stopped, total_steps=40)
    walk, boosted, _ = run_cell()
    with pytest.raises(UsageError, match="as env=Walk"):
        drlrun.resume(stopped, algo=boosted, total_steps=40)
    with pytest.raises(UsageError, match="trained with __main__:Walk"):
        drlrun.resume(stopped, env="CartPole-v1", total_steps=40)
    resumed = drlrun.resume(str(stopped.folder), env=walk, total_steps=40)
    assert resumed.result["weights_sha256"] == straight.result["weights_sha256"]


def test_evaluate_repeats_the_last_evaluation_or_plays_a_changed_env(session):
    run = train(env=run_cell()[0])
    session()
    walk = run_cell()[0]
    assert drlrun.evaluate(run, env=walk).mean == run.result["eval_return"] == 5
    assert repr(drlrun.evaluate(run.folder, "env.kwargs.pay=2", episodes=3)) == "Return 10.0 over 3 episodes"
    assert drlrun.evaluate(run, env=lambda: walk(pay=3)).returns.tolist() == [15, 15]
    with pytest.raises(UsageError, match=r"Cannot apply algo\.lr"):
        drlrun.evaluate(run, algo={"lr": 1})


def test_a_function_with_other_arguments_is_another_env(session):
    walk = run_cell()[0]
    run = train(env=functools.partial(walk, pay=2))
    assert drlrun.evaluate(run, env=functools.partial(walk, pay=3)).mean == 15
    assert drlrun.evaluate(run).mean == 10
    with pytest.raises(UsageError, match=r"trained with __main__:Walk\(pay=2\)"):
        drlrun.resume(run, env=functools.partial(walk, pay=3), total_steps=60)

    run = train(env=lambda: walk())
    session()
    assert drlrun.resume(run, env=lambda: walk(1.0), total_steps=60).result["steps"] == 60


def test_a_callback_sees_every_row_and_its_random_numbers_change_nothing():
    class Noisy(run_cell()[0]):
        def step(self, action):
            self.pay = random.random() * action
            return super().step(action)

    rows = []
    plain, watched = train(env=Noisy), train(env=Noisy, callback=lambda row: rows.append(row) or random.random())
    assert rows == read_metrics(watched.folder)
    assert watched.result["weights_sha256"] == plain.result["weights_sha256"]


def test_an_error_in_a_callback_loses_no_training():
    with pytest.raises(ZeroDivisionError):
        train(env=run_cell()[0], folder="run", callback=lambda row: 1 / (row["step"] - 30))
    [run] = drlrun.load_results("run")
    assert (run.status, run.result["steps"]) == ("interrupted", 30)
    assert drlrun.resume(run).status == "finished"


def test_a_sweep_is_compared_resumed_and_evaluated(session, capsys):
    settings = SMALL, {"engine": "eager", "env.kwargs.pay": [1, 2]}
    verdict = drlrun.sweep(*settings, env=run_cell()[0], seed=range(2))
    assert [summary.mean for summary in verdict.summaries] == [5, 10]
    assert "Verdict" in str(verdict) and "Verdict" not in capsys.readouterr().out

    session()
    longer = drlrun.resume(verdict, env=run_cell()[0], total_steps=60, quiet=True)
    assert [run.result["steps"] for run in longer.runs] == [60] * 4
    assert [s.mean for s in drlrun.evaluate(longer, "env.max_episode_steps=2", episodes=2).summaries] == [2, 4]
    assert len(drlrun.compare(longer.runs[0], "outputs", stat="auc").runs) == 4
    with pytest.raises(UsageError, match="not that of one sweep"):
        drlrun.resume(drlrun.compare(longer.runs[:2]), total_steps=80)


def test_a_script_without_a_guard_sweeps_in_spawned_processes(tmp_path, spawning):
    Path("script.py").write_text(SOURCE + SCRIPT.format(SMALL=SMALL), "utf-8")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    output = subprocess.run([sys.executable, "script.py"], env=environment, capture_output=True, text=True)
    assert output.stdout.count("started") == 1, output.stderr
    alone, *jobs = json.loads(output.stdout.splitlines()[-1])
    assert alone[0] == 3  # the class is registered with a time limit, which the workers must know too
    assert jobs == [alone, alone]


def test_results_load_and_compare_without_torch():
    code = "import sys, drlrun; drlrun.load_results, drlrun.compare; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
