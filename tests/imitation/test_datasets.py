import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.core.records import read_result
from drlrun.run.inputs import load_inputs
from drlrun.tools.playback import Playback
from tests.commands import NOISY, QUIZ, brief_run, drlrun, train

SAMPLE = Path(__file__).with_name("sample.npz")  # of format 1: later releases must still open it
CARTPOLE = {
    "observations": np.arange(20.0).reshape(5, 4),
    "actions": [0, 1, 1, 0, 1],
    "rewards": [1, 2, 3, 4, 5],
    "next_observations": np.arange(4.0, 24).reshape(5, 4),
    "terminated": [0, 1, 0, 0, 0],
}


def load(path, *overrides, algo="fqi"):
    return load_inputs(compose_run([f"algo={algo}", "preset=none", f"algo.dataset={path}", *overrides]))["dataset"]


@pytest.fixture
def saved(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "own.npz", **{name: array for name, array in arrays.items() if array is not None})
        return tmp_path / "own.npz"

    return save


def changed(name, row, value):
    array = np.array(CARTPOLE[name], float)
    array[row] = value
    return {name: array}


def test_the_sample_of_format_1_opens():
    steps = load(SAMPLE)
    assert steps.rewards.tolist() == [1] * 6
    assert steps.truncated.tolist() == [False, False, True] * 2
    assert torch.equal(steps.observations[1:3], steps.next_observations[:2])


def test_a_users_own_arrays_load(saved):
    steps = load(saved(**CARTPOLE, notes="ignored"))
    assert steps.observations.dtype == torch.float32 and steps.observations[1].tolist() == [4, 5, 6, 7]
    assert steps.actions.tolist() == [0, 1, 1, 0, 1] and steps.rewards.tolist() == [1, 2, 3, 4, 5]
    assert steps.terminated.tolist() == [False, True, False, False, False]
    assert steps.truncated.tolist() == [False, False, False, False, True]


def test_actions_are_read_in_the_envs_units(saved):
    path = saved(observations=[5, 6, 7], actions=[[0, -10], [0.5, 10], [1, 30]])
    assert load(path, QUIZ, "env.kwargs.actions=Box", algo="bc").actions.tolist() == [[-1, -1], [0, 0], [1, 1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (changed("observations", (3, 2), np.nan), "Row 3 of observations holds nan"),
        (changed("next_observations", (1, 0), 1e300), "Row 1 of next_observations holds 1e\\+300"),
        (changed("rewards", 4, -np.inf), "Row 4 of rewards holds -inf"),
        (changed("actions", 2, 2), "Row 2 of actions holds 2, but it must be a whole number from 0 to 1"),
        (changed("actions", 1, 0.5), "Row 1 of actions holds 0.5"),
        (changed("terminated", 0, 7), "Row 0 of terminated holds 7"),
        ({"observations": np.zeros((5, 3))}, r"observations has shape \(3,\), but the env's has shape \(4,\)"),
        ({"observations": np.zeros((6, 4))}, "observations has 6 rows, but actions has 5"),
        ({"actions": np.zeros(0)}, "actions has no rows"),
        ({"actions": list("ababa")}, "actions must hold numbers"),
        ({"rewards": None}, "no array named rewards"),
        ({"format": 2}, "has format 2.*Upgrade"),
    ],
)
def test_a_misfit_is_refused_with_its_field_and_row(saved, change, message):
    with pytest.raises(UsageError, match=message):
        load(saved(**CARTPOLE | change))


@pytest.mark.parametrize(
    ("arrays", "env", "message"),
    [
        ({"observations": [5, 8], "actions": [0, 0]}, [QUIZ], "Row 1 of observations holds 8.*from 5 to 7"),
        ({"observations": np.zeros((2, 3)), "actions": [2, 2.5]}, ["env=pendulum"], "Row 1 of actions.*-2 to 2"),
        (
            {"observations": np.full((1, 10, 10, 3), 0.5), "actions": [0]},
            [NOISY, "env.kwargs.observations=image"],
            "Row 0 of observations holds 0.5.*0 to 255",
        ),
        (
            {"observations": [0, 0], "actions": [-1, -1], "action_masks": [[1, 0, 0], [0, 1, 1]]},
            [NOISY, "env.kwargs.quirk=masked"],
            "Row 1 of actions holds -1, but the action mask",
        ),
    ],
)
def test_values_outside_the_envs_spaces_are_refused(saved, arrays, env, message):
    with pytest.raises(UsageError, match=message):
        load(saved(**arrays), *env, algo="bc")


class Unpickled:
    def __init__(self, witness):
        self.witness = witness

    def __reduce__(self):
        return Path.touch, (self.witness,)


def test_nothing_is_unpickled(saved, tmp_path):
    with pytest.raises(UsageError, match="actions holds Python objects"):
        load(saved(**CARTPOLE | {"actions": np.array([Unpickled(tmp_path / "ran")])}))
    assert not (tmp_path / "ran").exists()


def test_a_missing_or_damaged_file_is_refused_before_there_is_a_run(saved, tmp_path, capsys):
    whole = saved(**CARTPOLE).read_bytes()
    (tmp_path / "cut.npz").write_bytes(whole[:300])
    (tmp_path / "flipped.npz").write_bytes(whole[:250] + bytes([whole[250] ^ 1]) + whole[251:])
    for name, message in {"none.npz": "no such file", "cut.npz": "not a .npz", "flipped.npz": "damaged"}.items():
        assert drlrun("train", "algo=bc", f"algo.dataset={tmp_path / name}", f"hydra.run.dir={tmp_path / 'run'}") == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "env",
    [
        ["env.kwargs.observations=everything", "env.kwargs.quirk=masked"],
        ["env.kwargs.observations=image"],
        ["env.finite_horizon=true"],
    ],
)
def test_what_collect_writes_loads_as_it_was_played(tmp_path, env):
    run = brief_run(tmp_path / "run", NOISY, *env)
    assert drlrun("collect", run, "--episodes", 3, "--stochastic", "--out", tmp_path / "new/steps.npz") == 0
    played, _ = Playback(run, best=False).record(3, None, stochastic=True)
    assert played.ends.sum() == 3
    torch.testing.assert_close(load(tmp_path / "new/steps.npz", NOISY, *env), played, rtol=0, atol=0)


def test_collect_writes_the_envs_own_names_shapes_and_units(tmp_path):
    run = brief_run(tmp_path / "run", NOISY, "env.kwargs.observations=dict", "env.kwargs.actions=MultiDiscrete")
    assert drlrun("collect", run, "--episodes", 2, "--out", tmp_path / "steps.npz") == 0
    with np.load(tmp_path / "steps.npz") as arrays:
        assert arrays["format"] == 1 and arrays["next_observations/position"].shape == (12, 2)
        assert arrays["observations/gear"].dtype == np.int64 and set(arrays["observations/gear"]) <= {5, 6, 7}
        assert set(arrays["actions"][:, 0]) <= {4, 5}


def test_collect_replaces_a_file_only_when_told_to(tmp_path, capsys):
    run, out = brief_run(tmp_path / "run", QUIZ), tmp_path / "steps.npz"
    out.write_text("precious")
    assert drlrun("collect", run, "--out", out) == 2
    assert "--overwrite" in capsys.readouterr().err and out.read_text() == "precious"
    assert drlrun("collect", run, "--out", out, "--overwrite") == 0
    assert len(load(out, QUIZ).actions) == 10
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "steps.npz"]


def test_a_run_goes_on_after_its_dataset_has_gone(saved, tmp_path):
    path = saved(observations=np.random.default_rng(0).normal(size=(9, 3)), actions=np.linspace(-2, 2, 9))
    settings = ["algo=bc", "env=pendulum", f"algo.dataset={path}", "algo.lr_schedule=constant", "eval.every=0"]
    straight = train(tmp_path / "straight", *settings, "total_steps=50")
    halted = train(tmp_path / "halted", *settings, "total_steps=25")
    path.unlink()
    assert drlrun("resume", halted, "total_steps=50") == 0
    assert read_result(halted)["weights_sha256"] == read_result(straight)["weights_sha256"]


@pytest.fixture
def minari_dataset(tmp_path, monkeypatch):
    """Two Blackjack episodes, whose observations are tuples."""
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=([sums, sums + 1, sums + 2], [3, 3, 3], [0, 0, 1]),
            actions=[1, 0],
            rewards=[0.0, 1.0],
            terminations=[False, ended],
            truncations=[False, False],
        )
        for sums, ended in ((4, False), (10, True))
    ]
    with pytest.warns(UserWarning):  # of the author and such being left out
        minari.create_dataset_from_buffers("cards/two-v0", episodes, gym.make("Blackjack-v1"))
    return tmp_path / "cards/two-v0"


def test_a_local_minari_dataset_loads_by_id_or_folder(minari_dataset):
    for name in ("minari:cards/two-v0", minari_dataset):
        steps = load(name, "env.id=Blackjack-v1")
        assert steps.observations.tolist() == [[4, 3, 0], [5, 3, 0], [10, 3, 0], [11, 3, 0]]
        assert steps.next_observations[:, 0].tolist() == [5, 6, 11, 12]
        assert steps.terminated.tolist() == [False, False, False, True]
        assert steps.truncated.tolist() == [False, True, False, False]
    with pytest.raises(UsageError, match="downloads nothing"):
        load("minari:cards/other-v0")


def test_the_env_that_a_minari_dataset_names_is_never_imported(minari_dataset, monkeypatch):
    (minari_dataset / "stored_env.py").write_text("")
    monkeypatch.syspath_prepend(minari_dataset)
    path = minari_dataset / "data/metadata.json"
    metadata = json.loads(path.read_text())
    metadata["env_spec"] = json.dumps(json.loads(metadata["env_spec"]) | {"entry_point": "stored_env:Env"})
    path.write_text(json.dumps(metadata))
    assert len(load(minari_dataset, "env.id=Blackjack-v1").actions) == 4
    del metadata["action_space"]
    path.write_text(json.dumps(metadata))
    with pytest.raises(UsageError, match="gives no spaces"):
        load(minari_dataset, "env.id=Blackjack-v1")
    assert "stored_env" not in sys.modules
