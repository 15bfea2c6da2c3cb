import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map

from drlrun.envs.make import make_env
from drlrun.tools.playback import Playback
from drlrun.tools.standalone import Standalone
from tests.commands import NOISY, brief_run, drlrun, train
from tests.support import ALGOS, tiny


def one_algo_for_each_kind_of_policy():
    return sorted({kind.make_policy.__func__: name for name, kind in ALGOS.items()}.values())


def played(run):
    """A batch of raw observations with their infos, and the actions that the live policy would hand the env."""
    playback = Playback(run, best=False)
    env = make_env(playback.config.env)
    starts = [env.reset(seed=seed) for seed in range(7)]
    layout = playback.spaces.observations
    rows = np.array([np.ravel(layout.row(*start)) for start in starts], layout.dtype)
    actions = playback.spaces.actions.to_env(playback.policy.greedy(torch.from_numpy(rows)).detach().numpy())
    assert all(env.action_space.contains(action) for action in actions)
    observations, infos = zip(*starts, strict=True)
    space = env.observation_space
    return (
        gym.vector.utils.concatenate(space, observations, gym.vector.utils.create_empty_array(space, 7)),
        infos,
        actions,
    )


def onnx_model(path):
    return pytest.importorskip("onnx.reference").ReferenceEvaluator(str(path))


@pytest.mark.parametrize("algo", one_algo_for_each_kind_of_policy())
def test_every_kind_of_policy_exports(algo, tmp_path):
    run = train(tmp_path / "run", *tiny(algo), "total_steps=60", "eval.every=0")
    observations, _, actions = played(run)
    assert drlrun("export", run, "--out", tmp_path / "policy.pt2") == 0
    exported = torch.export.load(tmp_path / "policy.pt2").module()(torch.tensor(observations))
    torch.testing.assert_close(exported, torch.tensor(actions))


@pytest.mark.parametrize(
    ("observations", "actions"),
    [("dict", "Discrete"), ("scalar", "Box"), ("image", "MultiDiscrete"), ("tuple", "MultiBinary")],
)
def test_every_space_exports_to_both_formats(observations, actions, tmp_path):
    pytest.importorskip("onnxscript")
    masked = actions == "Discrete"
    settings = [f"env.kwargs.observations={observations}", f"env.kwargs.actions={actions}", f"env.action_mask={masked}"]
    normalizing = [] if observations == "image" else ["env.normalize_observations=true"]  # refused for images alone
    run = brief_run(tmp_path / "run", NOISY, *normalizing, "algo.lr=0.1", *settings)
    batch, infos, expected = played(run)
    masks = np.array([info["action_mask"] for info in infos])
    for suffix in ("pt2", "onnx"):
        assert drlrun("export", run, "--out", tmp_path / f"policy.{suffix}") == 0

    module = torch.export.load(tmp_path / "policy.pt2").module()
    torch.testing.assert_close(module(*tree_map(torch.tensor, [batch, masks][: 1 + masked])), torch.tensor(expected))

    def named(name):
        value = {"observations": batch, "action_masks": masks}
        for key in name.split("/"):
            value = value[int(key) if key.isdigit() else key]
        return value

    model = onnx_model(tmp_path / "policy.onnx")
    [exported] = model.run(["actions"], {name: named(name) for name in model.input_names})
    np.testing.assert_allclose(exported, expected, atol=1e-4, strict=True)


def test_the_file_balances_the_pole_without_drlrun(tmp_path):
    run = train(tmp_path / "run", "algo=bc", "env.normalize_observations=true", "eval.every=0", "eval.episodes=1")
    assert drlrun("export", run, "--out", tmp_path / "policy.pt2") == 0
    script = """if True:
        import sys
        sys.modules["drlrun"] = None
        import gymnasium, torch
        policy, env = torch.export.load("policy.pt2").module(), gymnasium.make("CartPole-v1")
        observation, _ = env.reset(seed=0)
        for _ in range(400):
            observation, _, fell, _, _ = env.step(policy(torch.tensor(observation[None]).double())[0].numpy())
            assert not fell
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_file_that_differs_from_the_policy_is_not_kept(tmp_path, monkeypatch, capsys):
    run, forward = brief_run(tmp_path / "run", "env=pendulum"), Standalone.forward
    (tmp_path / "policy.pt2").write_text("the one before")
    monkeypatch.setattr(Standalone, "forward", lambda self, observations: forward(self, observations) + 0.01)
    assert drlrun("export", run, "--out", tmp_path / "policy.pt2", "--overwrite") == 1
    assert "differs" in capsys.readouterr().err and (tmp_path / "policy.pt2").read_text() == "the one before"
