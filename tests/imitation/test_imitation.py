import math
import shutil

import numpy as np
import pytest
import torch

from drlrun.config.jobs import compose_run
from drlrun.core.errors import RunError, UsageError
from drlrun.core.records import read_metrics
from drlrun.core.registry import register
from drlrun.data.experts import demonstrate
from drlrun.evaluation.episodes import evaluate
from drlrun.run import load_policy
from drlrun.run.inputs import load_inputs
from tests.commands import NOISY, QUIZ, brief_run, drlrun, train
from tests.support import build, trained
from tests.toy_envs import OBSERVATION_SPACES

COUNTER = "env.id=tests.toy_envs:Counter-v0"
asked = []


@register("expert", "noting")
def noting(observation):
    asked.append(observation)
    return 1


register("expert", "out_of_range")(lambda observation: 2)


@pytest.fixture(autouse=True)
def forget_questions():
    asked.clear()


def expert_of(*overrides):
    config = compose_run(["algo=dagger", *overrides])
    return load_inputs(config)["expert"], config.env


def on_arrays(tmp_path, *overrides, **arrays):
    np.savez(tmp_path / "own.npz", **arrays)
    return ["algo=bc", "preset=none", f"algo.dataset={tmp_path / 'own.npz'}", *overrides]


@pytest.mark.parametrize(("env", "episodes", "score"), [("cartpole", 5, 500), ("pendulum", 50, -185)])
def test_the_built_in_experts_are_good(env, episodes, score):
    assert demonstrate(*expert_of(f"env={env}"), episodes, seed=0).rewards.sum() / episodes >= score


@pytest.mark.parametrize("algo", ["bc", "dagger"])
def test_the_presets_solve_cartpole(algo):
    agent = trained(f"algo={algo}")
    assert np.mean(evaluate(agent.policy, agent.blueprint.env, 10, 0, 1.0).returns) >= 475


def test_a_function_gets_observations_as_the_env_gives_them():
    demonstrate(*expert_of(NOISY, "env.kwargs.observations=everything", "algo.expert=noting"), 1, seed=0)
    assert len(asked) == 6 and isinstance(asked[0]["tuple"], tuple)
    for observation in asked:
        observation["scalar"] = np.asarray(observation["scalar"])
        assert OBSERVATION_SPACES["everything"].contains(observation)


def test_an_illegal_answer_stops_the_run():
    with pytest.raises(RunError, match="holds 2, but it must be a whole number from 0 to 1"):
        trained("algo=dagger", "algo.expert=out_of_range")


@pytest.mark.parametrize(
    ("override", "message"), [("env=acrobot", "No expert is registered for Acrobot"), ("algo.expert=x", "no expert x")]
)
def test_an_unknown_expert_is_refused(override, message):
    with pytest.raises(UsageError, match=message):
        expert_of(override)


def test_a_run_is_an_expert_for_envs_with_its_spaces_and_is_copied(tmp_path):
    teacher = brief_run(tmp_path / "teacher", QUIZ, "env.kwargs.actions=Box")
    settings = [QUIZ, "env.kwargs.actions=Box", f"algo.expert={teacher}"]
    states = torch.tensor([[5.0], [6], [7]])
    torch.testing.assert_close(expert_of(*settings)[0](states), load_policy(teacher).greedy(states))
    with pytest.raises(UsageError, match="other actions"):
        expert_of(QUIZ, "env.kwargs.actions=Unbounded", f"algo.expert={teacher}")
    pupil = train(tmp_path / "pupil", "algo=dagger", *settings, "total_steps=10", "algo.updates_per_train=2")
    shutil.rmtree(teacher)
    assert drlrun("resume", pupil, "total_steps=20") == 0


def test_bc_finds_the_maximum_likelihood_probabilities(tmp_path):
    settings = [QUIZ, "network=linear", "algo.held_out=0", "algo.lr=0.1", "total_steps=1000"]
    agent = trained(*on_arrays(tmp_path, *settings, observations=[5] * 10, actions=[-1] * 6 + [0] * 3 + [1]))
    assert agent.policy(torch.tensor([[5.0]])).log_probs.exp()[0].tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.02)


def test_bc_finds_the_mean_and_spread_of_demonstrations_on_the_bounds(tmp_path):
    settings = [QUIZ, "env.kwargs.actions=Box", "network=linear", "algo.held_out=0", "algo.lr=0.03", "total_steps=1000"]
    actions = [[0, -10], [1, 30], [1, -10], [1, 30]]
    gaussian = trained(*on_arrays(tmp_path, *settings, observations=[5] * 4, actions=actions)).policy(
        torch.tensor([[5.0]])
    )
    assert gaussian.mean[0].tolist() == pytest.approx([0.5, 0], abs=0.03)
    assert gaussian.std.flatten().tolist() == pytest.approx([0.75**0.5, 1], abs=0.03)


def test_the_held_out_loss_shows_overfitting(tmp_path):
    random = np.random.default_rng(0)
    noise = {"observations": random.normal(size=(100, 4)), "actions": random.integers(2, size=100)}
    settings = on_arrays(tmp_path, "algo.held_out=0.3", "algo.lr=0.01", "total_steps=1000", "eval.every=0", **noise)
    last = read_metrics(train(tmp_path / "run", *settings))[-1]
    assert last["loss/policy"] < 0.1 and last["loss/held_out"] > math.log(2)


def test_whole_episodes_are_held_out_and_the_normaliser_never_sees_them(tmp_path):
    episodes = np.repeat(np.arange(10), 3)
    arrays = {"observations": episodes**2, "actions": episodes % 2, "truncated": [0, 0, 1] * 10}
    agent = build(*on_arrays(tmp_path, COUNTER, "algo.held_out=0.2", "env.normalize_observations=true", **arrays))
    fitted, held_out = (examples.observations.flatten() for examples in (agent.train_set, agent.held_out_set))
    assert (len(fitted), len(held_out)) == (24, 6) and set(fitted.tolist()).isdisjoint(held_out.tolist())
    assert agent.policy.features.normalizer.shift.item() == pytest.approx(fitted.mean().item())


def test_dagger_labels_each_visited_state_once_and_keeps_them_all():
    agent = trained("algo=dagger", COUNTER, "algo.expert=noting", "algo.rollout_steps=4", "total_steps=10")
    assert [observation.item() for observation in asked] == list(range(10))
    assert agent.aggregate.examples.observations.flatten().tolist() == list(range(10))


@pytest.mark.parametrize("beta", [0, 0.3, 1])
def test_the_expert_drives_a_share_beta_of_the_steps_and_labels_all(beta):
    """The expert always earns 1. The untrained learner is made to earn 0."""
    betas = [f"algo.beta_start={beta}", f"algo.beta_end={beta}"]
    agent = build("algo=dagger", QUIZ, "algo.expert=answers_MultiBinary", "env.kwargs.actions=MultiBinary", *betas)
    agent.policy.head.bias.data[:] = torch.tensor([9, 0, 9, 0])
    examples = [agent.visit_and_label() for _ in range(5)]
    assert np.mean([episode.total for episode in agent.experience.tally.take_episodes()]) == pytest.approx(
        beta, abs=0.05
    )
    assert all(visited.actions.any(1).all() for visited in examples)
