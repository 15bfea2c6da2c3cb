"""Mirroring, to stand-ins for the two libraries, so that no test can make a connection."""

import json
import os
from pathlib import Path

import pytest

from drlrun import load_results
from drlrun.analysis.comparison import compare
from drlrun.core import layout
from drlrun.core.records import read_metrics, read_result
from drlrun.trackers import mirrors
from drlrun.trackers.consent import record_id
from tests.commands import brief_run, drlrun
from tests.support import tiny_algo

HERE = Path(__file__).parent
both = pytest.mark.parametrize("tracker", ["wandb", "mlflow"])


@pytest.fixture(autouse=True)
def shelf(tmp_path, monkeypatch):
    (tmp_path / "shelf").mkdir()
    monkeypatch.setenv("SHELF", str(tmp_path / "shelf"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(HERE / "fakes"), str(HERE.parents[1])]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "shelf"


def calls(shelf, folder, call):
    entries = map(json.loads, (shelf / record_id(folder)).read_text().splitlines())
    return [entry for entry in entries if entry["call"] == call]


def mirrored_rows(shelf, folder):
    return [{"step": row["step"]} | row["values"] for row in calls(shelf, folder, "row")]


@both
def test_a_moved_and_resumed_run_goes_on_in_its_record(tracker, tmp_path, shelf):
    folder = brief_run(tmp_path / "run", f"trackers=[{tracker}]", "seed=7").rename(tmp_path / "moved")
    assert drlrun("resume", folder, "total_steps=640") == 0
    assert len(list(shelf.iterdir())) == 1
    assert mirrored_rows(shelf, folder) == read_metrics(folder)
    assert str(calls(shelf, folder, "config")[0]["values"]["seed"]) == "7"
    assert [entry["well"] for entry in calls(shelf, folder, "finish")] == [True, True]


def test_each_run_of_a_sweep_has_a_record_of_its_own(tmp_path, shelf):
    root, brief = tmp_path / "study", ["engine=eager", "total_steps=16", "eval.episodes=1", "trackers=[wandb]"]
    assert drlrun("train", "-m", "seed=0,1", *tiny_algo("ppo"), *brief, f"hydra.sweep.dir={root}") == 0
    assert drlrun("resume", root, "total_steps=640") == 0
    assert len(list(shelf.iterdir())) == 2
    for folder in layout.find_runs(root):
        assert mirrored_rows(shelf, folder) == read_metrics(folder)
        assert calls(shelf, folder, "start")[0] == {"call": "start", "name": folder.name, "sweep": "study"}


@pytest.mark.parametrize("fault", ["fail import", "fail start", "fail row", "crash row", "fail finish", "hang start"])
def test_a_tracker_that_fails_costs_nothing(fault, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("FAULT", fault)
    if fault.startswith("hang"):
        monkeypatch.setattr(mirrors, "PATIENCE_SECONDS", 0.2)
    plain, tracked = brief_run(tmp_path / "plain"), brief_run(tmp_path / "tracked", "trackers=[wandb]", "seed=0")
    assert read_result(tracked)["status"] == "finished"
    assert read_result(tracked)["weights_sha256"] == read_result(plain)["weights_sha256"]
    reason = {"fail": "ConnectionError: no route", "crash": "status 9", "hang": "not finished"}[fault.split()[0]]
    [notice] = caplog.messages
    assert "The wandb tracker failed" in notice and reason in notice


def test_someone_elses_run_is_tracked_only_when_asked(tmp_path, shelf, monkeypatch, caplog):
    folder = brief_run(tmp_path / "theirs", "trackers=[wandb]")
    (shelf / record_id(folder)).unlink()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another user's"))
    assert drlrun("resume", folder, "total_steps=640") == 0
    assert drlrun("train", "--config-dir", folder, f"hydra.run.dir={tmp_path / 'again'}") == 0
    assert not list(shelf.iterdir())
    assert "Nothing is sent to wandb" in caplog.text
    assert drlrun("resume", folder, "total_steps=1280", "trackers=[wandb]") == 0
    assert mirrored_rows(shelf, folder) == read_metrics(folder)


def test_tracking_does_not_set_runs_apart(tmp_path):
    folders = brief_run(tmp_path / "a"), brief_run(tmp_path / "b", "trackers=[mlflow]", "seed=1")
    assert len(compare(load_results(folders)).summaries) == 1
