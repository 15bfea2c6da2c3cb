"""Runs and comparisons as a notebook's user meets them."""

import base64
import re
from pathlib import Path

import pytest

from drlrun.analysis.comparison import compare
from drlrun.analysis.runs import load_results
from drlrun.core.errors import UsageError
from tests.analysis.fake_runs import DQN, HIGH, LOW, write_group, write_run


@pytest.fixture
def runs(tmp_path):
    write_group(tmp_path, LOW)
    write_group(tmp_path, HIGH, DQN | {"algo.lr": 0.5})
    write_run(tmp_path / "unreadable", 1)
    (tmp_path / "unreadable" / "config.yaml").write_text("[")
    return load_results(tmp_path, ["eval/return"])


def test_a_tag_that_was_never_logged_is_refused_by_name(runs):
    with pytest.raises(UsageError, match=r"no 'los/q'. Did you mean loss/q\?"):
        runs[0].curve("los/q")
    assert runs[1].curve("loss/q").values.tolist() == [0, -12]
    assert [len(run.curve("train/return").steps) for run in runs] == [0] * 11


def test_a_comparison_prints_as_its_verdict_and_table(runs):
    comparison = compare(runs)
    lines = [line.split() for line in str(comparison).splitlines()]
    assert lines[1][:6] == ["A-v0", "dqn", "is", "higher", "than", "ppo"]
    assert ["dqn", "5", "51.0", "49.0", "to", "53.0", "25.5", "2", "s"] in lines and repr(comparison) == str(comparison)


def test_in_a_notebook_it_shows_its_table_and_figure(runs):
    html = compare(runs, labels={"dqn": "<script>$x$"})._repr_html_()
    [picture] = re.findall(r'src="data:image/png;base64,([^"]+)"', html)
    assert base64.b64decode(picture).startswith(b"\x89PNG")
    assert "<b>51.0</b>" in html and "&lt;script&gt;" in html and "<script>" not in html and "$x$" not in html


def test_everything_converts_to_a_dataframe(runs):
    assert runs[1].curve("eval/return").to_dataframe().to_dict("list") == {"step": [0, 1000], "value": [0, 12]}
    assert runs[1].to_dataframe().to_dict("list") == {"step": [0, 1000], "eval/return": [0, 12], "loss/q": [0, -12]}
    assert runs.to_dataframe().groupby("algo.name")["seed"].count().to_dict() == {"dqn": 5, "ppo": 5}
    assert compare(runs).to_dataframe().set_index("name")["mean"].to_dict() == {"dqn": 51, "ppo": 11}
    curves = runs.curves_dataframe()
    assert list(curves) == ["folder", "env.id", "algo.name", "seed", "algo.lr", "step", "eval/return", "loss/q"]
    assert curves[curves.step == 1000].groupby("algo.lr")["eval/return"].mean().to_dict() == {0.001: 11, 0.5: 51}


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "compare.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    Path("SWEEP").mkdir()
    write_group(Path("SWEEP"), LOW)
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], {})
    assert "PPO" in Path("figures/table.md").read_text("utf-8")
