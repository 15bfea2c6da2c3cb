import dataclasses
import os
import sys

import pytest

from drlrun.analysis.runs import load_results
from drlrun.cli.main import main
from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import compose_run
from drlrun.core.trust import fence
from drlrun.run import load_config
from tests.analysis.fake_runs import write_run
from tests.launch.unruly_env import OVERRIDES

pytest.importorskip("optuna")

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from drlrun.launch.pool import Ended, Pool
from drlrun.launch.search import Search
from drlrun.launch.space import read_space, remember


def search(root, *overrides):
    return Search(read_space([*OVERRIDES, *overrides]), ConfigFiles(), root, seed=0)


def finish(study):
    with Pool(1) as pool:
        list(study.run(pool))
    return study.ended()


def test_the_winner_is_scored_on_fresh_seeds_and_written_as_an_experiment(tmp_path, capsys):
    space = ["env.kwargs.reward=interval(0,1)", "algo.lr=tag(log,interval(1e-4,1e-2))", "network.hidden=[4],[4,4]"]
    settings = ["tune.trials=2", "tune.seeds=2", "tune.fresh_seeds=1", f"hydra.sweep.dir={tmp_path}"]
    assert main(["tune", *OVERRIDES, "estimator=td", *space, *settings]) == 0
    trials = load_results(tmp_path / "trials")
    (rematch,) = tmp_path.glob("winner=*")
    fresh = load_results(rematch / "tuned")
    assert [run.seed for run in trials] == [0, 1, 0, 1] and [run.seed for run in fresh] == [2]
    assert fresh[0].config["env.kwargs.reward"] == max(run.config["env.kwargs.reward"] for run in trials)
    assert "untuned" in capsys.readouterr().out

    from_file = compose_run(["experiment=tuned", "seed=2"], [tmp_path])
    assert dataclasses.replace(from_file, experiment=None, arm="tuned") == load_config(fresh[0].folder)

    assert main(["resume", str(tmp_path), "tune.trials=3"]) == 0
    assert len(load_results(tmp_path / "trials")) == 6
    assert [run.result for run in load_results(tmp_path / "trials")[:4]] == [run.result for run in trials]


def test_a_trial_that_lags_is_pruned_before_its_other_seeds(tmp_path):
    study = search(tmp_path, "env.kwargs.reward=interval(0,9)", "tune.trials=7", "tune.seeds=2", "total_steps=16")
    for reward in (5, 5, 5, 5, 5, 1, 9):
        study.study.enqueue_trial({"env.kwargs.reward": reward})
    assert [trial.state.name for trial in finish(study)[5:]] == ["PRUNED", "COMPLETE"]
    assert not (tmp_path / "trials" / "trial=5" / "seed=1").exists()
    assert study.best().score == 36


def test_a_run_that_reached_its_stop_score_is_held_there_for_the_area(tmp_path):
    write_run(tmp_path / "run", {0: 0, 200: 100}, stopped="stop.score")
    study = search(tmp_path, "env.kwargs.reward=interval(0,1)", "tune.stat=auc")
    assert study._score(tmp_path / "run", 1000) == 90


def test_a_failed_trial_costs_only_itself(tmp_path):
    study = search(tmp_path, "env.kwargs.fault=kill,none", "tune.trials=2", "tune.seeds=1")
    for fault in ("kill", "none"):
        study.study.enqueue_trial({"env.kwargs.fault": fault})
    failed, finished = finish(study)
    assert "signal 9" in failed.user_attrs["error"] and study.best().number == finished.number


def test_a_trial_cut_short_goes_on_in_its_own_folders(tmp_path):
    overrides = ["algo.lr=interval(1e-4,1e-2)", "tune.trials=1", "tune.seeds=2"]
    first = search(tmp_path, *overrides)
    with Pool(1) as pool:
        next(event for _, event in first.run(pool) if isinstance(event, Ended))
    (done,) = load_results(tmp_path / "trials")
    (trial,) = finish(search(tmp_path, *overrides))
    runs = load_results(tmp_path / "trials")
    assert [run.config["algo.lr"] for run in runs] == [trial.params["algo.lr"]] * 2
    assert runs[0].result == done.result and runs[1].finished


def test_a_damaged_log_costs_only_its_trial(tmp_path):
    space = "env.kwargs.reward=interval(0,1)", "tune.trials=2", "tune.seeds=1"
    finish(search(tmp_path, *space))
    (tmp_path / "study.log").unlink()  # so that the same trials are asked again, and find their runs finished
    (tmp_path / "trials" / "trial=0" / "seed=0" / "metrics.jsonl").write_text("")
    damaged, sound = finish(search(tmp_path, *space))
    assert "cut short" in damaged.user_attrs["error"] and sound.value is not None


def test_a_trial_with_a_seed_that_diverges_cannot_win(tmp_path, monkeypatch):
    monkeypatch.setenv("UNRULY_ONCE_THERE_IS", str(tmp_path / "trials/trial=0/seed=1"))
    space = "env.kwargs.fault=diverge,none", "env.kwargs.reward=1,9"
    study = search(tmp_path, *space, "env.normalize_rewards=false", "tune.trials=2", "tune.seeds=2")
    study.study.enqueue_trial({"env.kwargs.fault": "diverge", "env.kwargs.reward": "9"})
    study.study.enqueue_trial({"env.kwargs.fault": "none", "env.kwargs.reward": "1"})
    assert "diverged" in finish(study)[0].user_attrs["error"]
    assert load_results(tmp_path / "trials")[0].result["eval_return"] == 36 and study.best().score == 4


def test_a_full_disk_uses_up_no_trial(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("UNRULY_FULL", "1")
    settings = ["tune.trials=3", "tune.seeds=1", "tune.fresh_seeds=1", f"hydra.sweep.dir={tmp_path}"]
    assert main(["tune", *OVERRIDES, "env.kwargs.fault=disk", "algo.lr=interval(1e-4,1e-2)", *settings]) == 1
    shown = capsys.readouterr()
    assert "No space left" in shown.err and "drlrun resume" in shown.out
    monkeypatch.delenv("UNRULY_FULL")
    (tmp_path / "trials/trial=0/seed=0/result.json").write_bytes(b"")
    assert main(["resume", str(tmp_path)]) == 0
    assert [run.status for run in load_results(tmp_path / "trials")] == ["finished"] * 3


@pytest.mark.parametrize("kept", [0.3, 0.5, 0.7, 0.99])
@pytest.mark.parametrize("tail", [b"", b"\0\0\n{}\n"])
def test_a_search_goes_on_from_a_torn_journal_and_scores_each_trial_by_its_own_runs(tmp_path, kept, tail):
    overrides = ["env.kwargs.reward=interval(0,9)", "tune.trials=2", "tune.seeds=1", "total_steps=8"]
    finish(search(tmp_path, *overrides))
    journal = tmp_path / "study.log"
    journal.write_bytes(journal.read_bytes()[: int(kept * journal.stat().st_size)] + tail)
    finish(search(tmp_path, *overrides))
    trials = optuna.load_study(study_name="drlrun", storage=JournalStorage(JournalFileBackend(str(journal)))).trials
    scored = [trial for trial in trials if trial.value is not None]
    assert [trial.value for trial in scored] == pytest.approx([4 * t.params["env.kwargs.reward"] for t in scored])
    assert len(scored) == 2 and (tmp_path / "study.log.damaged").exists() == bool(tail)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ([], "nothing to search"),
        (["algo.lr=interval(0.1,0.2)", "tune.trails=3"], "tune.trials"),
        (["algo.lr=interval(0.1,0.2)", "tune.seeds=0"], "tune.seeds"),
        (["algo.lr=tag(log,interval(0,1))"], "above 0"),
        (["algo.lrr=interval(0.1,0.2)"], "algo.lr?"),
        (["algo.gamma=interval(0.5,1.5)"], "algo.gamma"),
        (["algo.epochs=interval(1,8)"], "int(interval"),
        (["seed=1,2"], "tune.seeds"),
        (["env=cartpole,acrobot"], "different envs"),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, overrides, words):
    monkeypatch.chdir(tmp_path)
    assert main(["tune", *overrides]) == 2
    assert words in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.fixture
def received(tmp_path, monkeypatch):
    """Makes someone else's search, in the folder that the user works in."""
    monkeypatch.setattr(fence, "folders", set())
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    root = tmp_path / "search"
    (root / "env").mkdir(parents=True)
    (root / "env" / "theirs.yaml").write_text("id: this:CartPole-v1")
    (root / "trap.py").write_text("print('sprung')")
    (root / "study.log").touch()

    def store(*overrides):
        files = ConfigFiles([root])
        files.read("env", "theirs")  # a search keeps the files that it has read
        remember(root, [*overrides, "algo.lr=interval(1e-4,1e-2)"], files)
        return root

    return store


@pytest.mark.parametrize(
    "override",
    ["plugins=[this]", "env=theirs", "env.id=${oc.env:UNSET_NAME,this}:CartPole-v1", "plugins=[search.trap]"],
)
def test_a_stored_search_imports_no_more_than_a_stored_run(received, capsys, override):
    assert main(["resume", str(received(override))]) == 2
    shown = capsys.readouterr()
    assert shown.out == "" and ("not a module of envs" in shown.err or "runs no code" in shown.err)


def test_a_stored_search_writes_through_no_link(received, tmp_path):
    root = received(*OVERRIDES)
    (tmp_path / "mine").touch()
    (root / "study.log").unlink()
    (root / "study.log").symlink_to(tmp_path / "mine")
    assert main(["resume", str(root)]) == 2 and (tmp_path / "mine").read_text() == ""


def test_a_stored_search_sets_no_environment_variable(received):
    brief = "tune.trials=1", "tune.seeds=1", "tune.fresh_seeds=1"
    assert main(["resume", str(received(*OVERRIDES, *brief, "+hydra.job.env_set.THEIR_VARIABLE=x"))]) == 0
    assert "THEIR_VARIABLE" not in os.environ
