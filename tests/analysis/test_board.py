"""TensorBoard's own server and readers, on a sweep and across a resume."""

import json
import ntpath
import posixpath
import re
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
from tensorboard.backend.application import TensorBoardWSGIApp
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.program import TensorBoard
from werkzeug.test import Client

from drlrun.analysis.board import provider
from drlrun.analysis.board.server import QUERY, has_seeds
from drlrun.core.events import EventWriter
from tests.analysis.fake_runs import DIVERGED, DQN, HIGH, LOW, write_group, write_run

SCORE = "1 Mean/A-v0/eval/return"


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.setattr(provider, "FRESH_SECONDS", 0)
    board = TensorBoard()
    board.configure(logdir=str(tmp_path))
    client = Client(TensorBoardWSGIApp(board.flags, board.plugin_loaders, provider.SweepProvider(tmp_path)))

    def answer(path, **query):
        response = client.get(f"/data/{path}", query_string=query)
        assert response.status_code == 200
        return response.json if response.is_json else response.data

    return answer


def curve(get, run, tag):
    return [(step, value) for _, step, value in get("plugin/scalars/scalars", run=run, tag=tag)]


def test_each_setting_is_one_run_with_a_chart_for_each_env_and_its_seeds_in_its_colour(tmp_path, get):
    for env, scale in ("A-v0", 1), ("B-v0", 100):
        write_group(tmp_path, [scale * score for score in LOW], {"env.id": env})
        write_group(tmp_path, [scale * score for score in HIGH], {"env.id": env} | DQN)
    charts = get("plugin/timeseries/tags")["scalars"]["runTagInfo"]
    opening = {run: [tag for tag in sorted(tags) if tag < "2"] for run, tags in charts.items() if min(tags) < "3"}
    assert opening == {name: [SCORE, "1 Mean/B-v0/eval/return"] for name in ("dqn", "ppo")}
    assert curve(get, "dqn", SCORE) == [(0, 0), (1000, 51)]
    assert curve(get, "ppo", "1 Mean/B-v0/eval/return") == [(0, 0), (1000, 1100)]
    assert curve(get, "↳ ppo | seed 1", "3 Seeds/A-v0/eval/return") == [(0, 0), (1000, 12)]
    colour = parse_qs(QUERY)["runColorGroup"][0].removeprefix("regex:")
    assert sorted(re.match(colour, run)[1] for run in charts) == ["dqn"] * 6 + ["ppo"] * 6
    assert "dqn is higher than ppo" in get("plugin/text/text", run="⇒ verdict", tag="Verdict")[0]["text"]


def test_the_mean_follows_a_sweep_as_it_runs_resumes_and_diverges(tmp_path, get):
    def log(seed, points, **result):
        write_run(tmp_path / ".new", points, seed=seed, **result)
        (tmp_path / str(seed)).mkdir(exist_ok=True)
        for path in (tmp_path / ".new").iterdir():
            path.replace(tmp_path / str(seed) / path.name)
        (tmp_path / ".new").rmdir()
        return curve(get, "ppo", SCORE)

    assert log(0, {}, status="running") == []
    assert log(0, {0: 2, 500: 10, 1000: 20}) == [(0, 2), (500, 10), (1000, 20)]
    assert log(1, {0: 4, 500: 30}, status="running") == [(0, 3), (500, 20), (1000, 20)]
    assert log(1, {0: 4}, status="running") == [(0, 3), (500, 10), (1000, 20)]
    assert log(1, {0: 4, 500: 50}, **DIVERGED)[-1] == (1000, 11)


@pytest.mark.parametrize("paths", [posixpath, ntpath])
def test_hparams_opens_on_the_swept_keys_and_the_final_score(tmp_path, get, monkeypatch, paths):
    monkeypatch.setattr("tensorboard.plugins.hparams.metrics.os", SimpleNamespace(path=paths))
    for lr, epochs, scores in (0.1, 2, LOW), (0.2, 4, HIGH):
        write_group(tmp_path, scores, {"algo.lr": lr, "algo.epochs": epochs, "algo.gamma": 0.9})
    experiment = get("plugin/hparams/experiment", request="{}")
    assert [info["name"] for info in experiment["hparamInfos"]] == ["algo.epochs", "algo.lr"]
    assert [info["displayName"] for info in experiment["metricInfos"]] == ["eval/return on A-v0"]
    request = json.dumps({"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10})
    rows = get("plugin/hparams/session_groups", request=request)["sessionGroups"]
    assert [(row["hparams"]["algo.lr"], row["metricValues"][0]["value"]) for row in rows] == [(0.1, 11), (0.2, 51)]


def test_hparams_has_the_searched_keys_of_a_search_but_not_what_a_preset_brought(tmp_path, get):
    for lr, epochs in (0.1, 2), (0.2, 4):
        write_group(tmp_path, LOW, {"algo.lr": lr, "algo.epochs": epochs, "algo.clip": 1})
    write_group(tmp_path, LOW, {"algo.epochs": 9, "algo.clip": 2, "preset": "p", "preset_keys": ["algo.epochs"]})
    names = [info["name"] for info in get("plugin/hparams/experiment", request="{}")["hparamInfos"]]
    assert names == ["algo.epochs", "algo.lr", "preset"]


def test_a_seed_that_is_run_again_can_be_watched(tmp_path, get):
    write_group(tmp_path, LOW)
    write_run(tmp_path / "again", {0: 7}, status="running")
    assert curve(get, "↳ ppo | seed 0, again", "3 Seeds/A-v0/eval/return") == [(0, 7)]
    assert curve(get, "ppo", SCORE) == [(0, 0), (1000, 11)]


def test_a_seeds_animations_are_served(tmp_path, get):
    write_group(tmp_path, LOW)
    (tmp_path / "group0" / "1" / "animations").mkdir()
    (tmp_path / "group0" / "1" / "animations" / "step_0500.gif").write_bytes(b"GIF89a....")
    [image] = get("plugin/images/images", run="↳ ppo | seed 1", tag="6 Episodes/A-v0")
    assert image["step"] == 500 and get("plugin/images/individualImage", **parse_qs(image["query"])) == b"GIF89a...."


def test_means_are_shown_for_a_sweep_or_several_seeds(tmp_path):
    write_run(tmp_path / "a", 1)
    write_run(tmp_path / "b", 1, DQN, seed=1)
    assert not has_seeds(tmp_path)
    write_run(tmp_path / "c", 1, DQN, seed=2)
    (tmp_path / "queued").mkdir()
    (tmp_path / "queued" / "multirun.yaml").touch()
    assert has_seeds(tmp_path) and has_seeds(tmp_path / "queued")


def test_a_reader_that_stays_open_follows_every_resume_and_shows_each_step_once(tmp_path):
    live = EventAccumulator(str(tmp_path))
    for looks, steps in (True, [1, 2, 3]), (True, [1, 2]), (False, [1, 2, 3]), (True, [1, 2, 3, 4]):
        writer = EventWriter(tmp_path)
        for step in steps:
            writer.scalars(step, {"x": step})
        writer.close()
        if looks:
            assert [point.step for point in live.Reload().Tensors("x")] == steps
    stored = [event for path in tmp_path.iterdir() for event in EventFileLoader(str(path)).Load()]
    assert [event.step for event in stored if event.HasField("summary")] == [1, 2, 3, 4]
