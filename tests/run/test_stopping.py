"""Runs that end before total_steps: at a score, after a time, or when a callback says so."""

import pytest

from drlrun import load_results, run
from drlrun.analysis.comparison import compare
from drlrun.analysis.runs import RETURN
from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.core.records import read_config, read_metrics, read_result, write_result
from drlrun.run.evaluations import Evaluations
from tests.commands import drlrun

SCORED = "eval.every=60", "stop.score=10"  # every evaluation scores 10


def ending(folder):
    [loaded] = load_results(folder)  # which would say "damaged" if the log did not end with the final evaluation
    steps = [row["step"] for row in read_metrics(folder)]
    assert steps == sorted(set(steps))
    return loaded.status, loaded.result["steps"], loaded.result["stopped"]


def test_a_run_finishes_at_the_first_evaluation_that_reaches_the_score(train, small):
    assert ending(train("reached", *small, *SCORED)) == ("finished", 60, "stop.score")
    assert ending(train("missed", *small, *SCORED, "stop.score=10.5")) == ("finished", 200, None)


def test_a_run_that_is_out_of_time_still_gets_its_evaluation(small, tmp_path, capsys):
    assert drlrun("train", *small, "stop.minutes=1e-9", f"hydra.run.dir={tmp_path}") == 0
    assert ending(tmp_path) == ("finished", 20, "stop.minutes")
    assert read_result(tmp_path)["eval_return"] == 10
    assert "on reaching stop.minutes" in capsys.readouterr().out


def test_a_score_that_no_evaluation_could_see_is_refused(small):
    with pytest.raises(UsageError, match=r"stop\.score would have no effect"):
        compose_run([*small, "stop.score=10"])


def test_a_callback_sees_every_row(small, tmp_path):
    rows = []
    run.train(compose_run(small), tmp_path, callbacks=[rows.append])
    assert rows == read_metrics(tmp_path)


def test_a_run_that_a_callback_stopped_can_go_on_to_the_same_weights(train, small, tmp_path):
    straight, folder = train("straight", *small), tmp_path / "stopped"
    run.train(compose_run(small), folder, callbacks=[lambda row: row["step"] >= 80])
    assert ending(folder) == ("finished", 80, "callback")
    assert "loss/policy" in read_metrics(folder)[-1]
    assert drlrun("resume", folder) == 0
    assert ending(folder) == ("finished", 80, "callback")
    assert drlrun("resume", folder, "total_steps=200") == 0
    assert ending(folder) == ("finished", 200, None)
    assert read_result(folder)["weights_sha256"] == read_result(straight)["weights_sha256"]


@pytest.mark.parametrize("limit", [SCORED, ("stop.minutes=1e-9",)])
def test_more_steps_do_not_lift_a_limit(train, small, limit, capsys, caplog):
    folder, key = train("run", *small, *limit), limit[-1].partition("=")[0]
    before = ending(folder), read_config(folder)
    assert drlrun("resume", folder, "total_steps=300") == 2
    assert f"{key}=null" in capsys.readouterr().err
    assert (ending(folder), read_config(folder)) == before
    assert drlrun("resume", folder, f"{key}=null") == 0
    assert ending(folder) == ("finished", 200, None)
    assert not caplog.messages


def test_a_kill_just_after_the_stop_does_not_undo_it(train, small):
    folder = train("run", *small, *SCORED)
    write_result(folder, read_result(folder) | {"status": "running", "stopped": None})
    run.resume(folder)
    assert ending(folder) == ("finished", 60, "stop.score")


def test_a_longer_sweep_goes_on_only_with_the_runs_that_have_not_stopped(train, small, tmp_path):
    stopped, short = train("a", *small, *SCORED), train("b", *small, *SCORED, "eval.env_kwargs.reward=1")
    assert drlrun("resume", tmp_path, "total_steps=240") == 0
    assert [ending(stopped), ending(short)] == [("finished", 60, "stop.score"), ("finished", 240, None)]
    assert read_config(stopped)["total_steps"] == 240


def test_a_comparison_keeps_a_stopped_run_at_its_score(train, small, tmp_path):
    train("a", *small, *SCORED), train("b", *small, *SCORED, "eval.env_kwargs.reward=1")
    comparison = compare(load_results(tmp_path), stat="auc")
    assert sorted(summary.mean for summary in comparison.summaries) == [5, 10]
    assert any("stop.score" in note for note in comparison.notes)


def test_a_lucky_evaluation_does_not_stop_a_run(train, small, monkeypatch):
    evaluate = Evaluations.run
    monkeypatch.setattr(Evaluations, "run", lambda self, final: evaluate(self, final) | ({} if final else {RETURN: 99}))
    assert ending(train("run", *small, "eval.every=60", "stop.score=50")) == ("finished", 200, None)
