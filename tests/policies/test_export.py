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


@pytest.fixture
def exports_alike(tmp_path, monkeypatch):
    """Checks that a run's files give the live policy's actions: in torch, and in ONNX Runtime."""
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    runtime = pytest.importorskip("onnxruntime")

    def check(run, formats=("onnx",)):
        batch, infos, expected = played(run)
        masked = Playback(run, best=False).spaces.observations.mask_size > 0
        masks = np.array([info["action_mask"] for info in infos], np.int8) if masked else None
        for suffix in formats:
            assert drlrun("export", run, "--out", tmp_path / f"policy.{suffix}") == 0
        if "pt2" in formats:
            module = torch.export.load(tmp_path / "policy.pt2").module()
            exported = module(*tree_map(torch.tensor, [batch, masks][: 1 + masked]))
            torch.testing.assert_close(exported, torch.tensor(expected))

        def named(name):
            value = {"observations": batch, "action_masks": masks}
            for key in name.split("/"):
                value = value[int(key) if key.isdigit() else key]
            return value

        model = runtime.InferenceSession(tmp_path / "policy.onnx", providers=["CPUExecutionProvider"])
        [exported] = model.run(["actions"], {given.name: named(given.name) for given in model.get_inputs()})
        np.testing.assert_allclose(exported, expected, atol=1e-4, strict=True)

    return check


def brief(algo):
    return *tiny(algo), "total_steps=50", "eval.every=0", "engine=eager"


@pytest.mark.parametrize("algo", ALGOS)
def test_every_algorithm_exports(algo, exports_alike, tmp_path):
    exports_alike(train(tmp_path / "run", *brief(algo)))


@pytest.mark.parametrize(
    "setting",
    [
        "dqn algo.dueling=true network.activation=gelu env=taxi",
        "dqn algo.dueling=false network.activation=silu env.normalize_observations=false",
        "ppo env=pendulum network.activation=elu env.finite_horizon=true",
        "ppo env.wrappers=[{FrameStackObservation:{stack_size:2}}] env.normalize_observations=true",
        "mpc env=pendulum algo.iterations=1",
        "mpc env=taxi",
        "value_iteration env=taxi",
    ],
)
def test_each_option_that_changes_the_policy_exports(setting, exports_alike, tmp_path):
    algo, *options = setting.split()
    exports_alike(train(tmp_path / "run", *brief(algo), *options), ["onnx", "pt2"])


@pytest.mark.parametrize(
    ("observations", "actions", "network"),
    [
        ("dict", "Discrete", "mlp"),
        ("scalar", "Box", "mlp"),
        ("image", "MultiDiscrete", "cnn"),
        ("image", "Discrete", "mlp"),
        ("tuple", "MultiBinary", "mlp"),
        ("everything", "Unbounded", "cnn"),
    ],
)
def test_every_kind_of_space_exports(observations, actions, network, exports_alike, tmp_path):
    spaces = f"env.kwargs.observations={observations}", f"env.kwargs.actions={actions}"
    options = f"env.kwargs.quirk={'masked' if actions == 'Discrete' else 'null'}", f"network={network}", "algo.lr=0.1"
    exports_alike(brief_run(tmp_path / "run", NOISY, *spaces, *options), ["onnx", "pt2"])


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
