import json
import shutil

import pytest

from drlrun.core.records import read_result, write_result
from tests.commands import NOISY, brief_run, drlrun


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweep")
    for seed in range(4):
        brief_run(root / str(seed), NOISY, f"seed={seed}")
    shutil.rmtree(root / "2" / "checkpoints")
    write_result(root / "3", read_result(root / "3") | {"status": "failed", "diverged": True})
    return root


def test_a_sweeps_runs_are_scored_on_the_same_episodes_and_compared(sweep, capsys):
    def printed(path, *options):
        capsys.readouterr()
        assert drlrun("eval", path, "--episodes", 5, "--json", *options) == 0
        return json.loads(capsys.readouterr().out)

    before = [path.read_bytes() for path in sorted(sweep.glob("*/*.json*"))]
    plain = printed(sweep)
    [group], [unplayable] = plain["groups"], plain["left_out"]
    alone = [printed(sweep / str(seed), "--seed", 1_000_000)["mean_return"] for seed in range(2)]
    assert group["scores"][:2] == alone and group["scores"][2] <= min(alone) and group["diverged_seeds"] == [3]
    assert printed(sweep, "--seed", 1)["groups"][0]["scores"][:2] != alone
    assert "no checkpoint" in unplayable["why"]
    assert (sweep / "evaluation" / "table.tex").exists() and (sweep / "evaluation" / "curves.png").exists()
    assert [path.read_bytes() for path in sorted(sweep.glob("*/*.json*"))] == before


def test_a_changed_env_is_named_in_the_table(sweep, tmp_path):
    assert drlrun("eval", sweep, "env.max_episode_steps=2", "--episodes", 2, "--out", tmp_path) == 0
    assert "with env.max_episode_steps=2" in (tmp_path / "table.md").read_text("utf-8")


@pytest.mark.parametrize(("option", "words"), [("--window", "Only one run"), ("env.kwargs.typo=1", "typo")])
def test_refusals(sweep, capsys, option, words):
    assert drlrun("eval", sweep, option) == 2
    assert words in capsys.readouterr().err
