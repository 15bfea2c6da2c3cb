"""Learning a reward from demonstrations, and training on it."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.core.records import read_metrics
from drlrun.data.datasets import write_dataset
from drlrun.data.experts import demonstrate
from drlrun.evaluation.episodes import evaluate
from drlrun.run.diagnostics import exact_scores
from drlrun.run.inputs import check_inputs
from drlrun.run.state import weights_sha256
from tests.support import ALGOS, NEED_EXPERTS, NEED_TABLES, build, tiny, tiny_algo, trained

OPTIMUM = 0.542026
OTHER_REWARDS = "env.kwargs.reward_schedule=[-5,3,1]"
NOISY_ENV = ["env.id=tests.toy_envs:Noisy-v0", "env.kwargs.actions=Box"]
NOISY_AIRL = [*tiny_algo("airl"), *NOISY_ENV, "algo.expert=constant_Box", "total_steps=256"]
TAKE_REWARDS = [name for name in ALGOS if name not in (*NEED_EXPERTS, "maml")]


def train(folder, *overrides, progress=None):
    run.train(compose_run(list(overrides)), folder, progress)
    return folder


@pytest.fixture(scope="module")
def lake_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("lake"), "algo=maxent_irl", "env=frozen_lake", "eval.every=0")


@pytest.fixture(scope="module")
def noisy_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("noisy"), *NOISY_AIRL, "env.normalize_observations=true", "eval.every=0")


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    """The same steps in three files: with their rewards, with others, and with none."""
    blueprint, folder = build(*tiny("maxent_irl")).blueprint, tmp_path_factory.mktemp("demos")
    steps = demonstrate(blueprint.expert, blueprint.env, 5, 0)
    write_dataset(folder / "own.npz", steps, blueprint.spaces)
    write_dataset(folder / "other.npz", steps._replace(rewards=-1 - steps.rewards), blueprint.spaces)
    np.savez(folder / "none.npz", **{key: x for key, x in np.load(folder / "own.npz").items() if key != "rewards"})
    return folder


@pytest.mark.parametrize("algo", ["airl", "maxent_irl"])
def test_the_envs_reward_changes_no_weight(algo, demos):
    def weights(dataset, *overrides):
        small = [text for text in tiny_algo(algo) if "expert" not in text]
        agent = trained(
            *small, "env=frozen_lake", f"algo.dataset={demos / dataset}", f"total_steps={length}", *overrides
        )
        assert agent.reward.network.head.weight.any()
        return weights_sha256(agent), exact_scores(agent)["exact/policy_value"]

    length = 20 if algo in NEED_TABLES else 400
    (own, value), (other, other_value) = weights("own.npz"), weights("other.npz", OTHER_REWARDS)
    assert own == other == weights("none.npz")[0]
    assert value != other_value


def test_maxent_irl_matches_the_expert_and_planning_on_its_reward_does_too(lake_run):
    assert read_metrics(lake_run)[-1]["exact/policy_value"] > 0.95 * OPTIMUM
    planner = trained("algo=policy_iteration", "env=frozen_lake", f"reward_from={lake_run}")
    assert exact_scores(planner)["exact/policy_value"] == pytest.approx(OPTIMUM, rel=0.05)  # in the env's units
    assert exact_scores(planner)["exact/value_error"] < 1e-6  # in the learned reward's


def test_airl_does_not_end_episodes_to_escape_its_reward():
    agent = trained("algo=airl", "env=cartpole", "total_steps=30000", "algo.expert_episodes=2")
    assert np.mean(evaluate(agent.policy, agent.blueprint.env, 5, 0, 1).returns) > 200


@pytest.mark.parametrize("algo", TAKE_REWARDS)
def test_with_reward_from_the_envs_reward_changes_no_weight(algo, lake_run, noisy_run):
    if "Discrete" in ALGOS[algo].action_kinds:
        setup, other = ["env=frozen_lake", f"reward_from={lake_run}"], OTHER_REWARDS
    else:
        setup, other = [*NOISY_ENV, "env.kwargs.reward=1", f"reward_from={noisy_run}"], "env.kwargs.reward=-7"
    setup += ["total_steps=20" if algo in NEED_TABLES else "total_steps=150"]
    setup += [] if algo in (*NEED_TABLES, "mpc") else ["env.normalize_rewards=true"]
    first, second = trained(*tiny_algo(algo), *setup), trained(*tiny_algo(algo), *setup, other)
    assert first.updates > 0 and weights_sha256(first) == weights_sha256(second)


def test_steps_on_a_compiled_twin_are_stored_with_the_learned_reward(tmp_path):
    source = train(tmp_path, *tiny("airl"), "eval.every=0")
    agent = trained(*tiny("dqn"), "total_steps=150", f"reward_from={source}")
    steps, reward = agent.replay.stored, agent.blueprint.reward
    torch.testing.assert_close(steps.rewards, reward(steps.observations, steps.actions, steps.next_observations))
    assert all(episode.total == episode.length for episode in agent.experience.tally.take_episodes())


def test_a_dataset_without_rewards_gets_the_learned_ones(lake_run, demos):
    blueprint = build(
        "algo=fqi", "env=frozen_lake", f"algo.dataset={demos}/none.npz", f"reward_from={lake_run}"
    ).blueprint
    torch.testing.assert_close(blueprint.dataset.rewards, blueprint.reward.network(blueprint.dataset.next_observations))


def test_a_run_resumes_after_the_source_of_its_reward_has_gone(noisy_run, tmp_path):
    source = shutil.copytree(noisy_run, tmp_path / "source")
    overrides = [*tiny_algo("ppo"), *NOISY_ENV, "env.kwargs.reward=2", "env.normalize_rewards=true", "total_steps=640"]
    overrides += [f"reward_from={source}", "eval.episodes=1"]
    straight = train(tmp_path / "straight", *overrides)
    stopped = train(tmp_path / "stopped", *overrides, progress=lambda progress: progress.steps >= 256)
    shutil.rmtree(source)
    assert run.resume(stopped)["weights_sha256"] == run.resume(straight)["weights_sha256"]
    assert {row[tag] for row in read_metrics(stopped) for tag in ("train/return", "eval/return")} == {12}


def test_the_saved_reward_is_the_one_that_was_learned(noisy_run):
    learner = trained(*NOISY_AIRL, "env.normalize_observations=true")
    loaded = build("algo=sac", *NOISY_ENV, f"reward_from={noisy_run}").blueprint.reward
    moves = learner.demonstrated[:3]
    assert learner.reward(*moves).any() and torch.equal(loaded(*moves), learner.reward(*moves))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env=cartpole", "reward_from={lake}"], "learned on FrozenLake-v1, with other observations"),
        (["env=frozen_lake", "reward_from={lake}/checkpoints"], "is not a run's folder"),
        (["env=frozen_lake", "algo=bc", "reward_from={lake}"], "reward_from would have no effect"),
        (["env=frozen_lake", "algo=airl", "reward_from={lake}"], "learns from demonstrations"),
        (["algo=airl", "env.normalize_rewards=true"], "learns from demonstrations"),
        (["algo=airl", "algo.expert=null"], "airl needs demonstrations"),
        (["algo=maxent_irl", "env=cartpole"], "needs a transition table"),
        (["algo=maxent_irl", "env=frozen_lake", "algo.gamma=1"], "gamma below 1"),
    ],
)
def test_refusals(overrides, message, lake_run):
    with pytest.raises(UsageError, match=message):
        check_inputs([compose_run([text.format(lake=lake_run) for text in overrides])])


@pytest.mark.parametrize(("algo", "message"), [("ppo", "learns no reward"), ("airl", "no reward yet")])
def test_a_run_without_a_reward_is_refused(algo, message, tmp_path):
    run.create(compose_run([f"algo={algo}"]), tmp_path)
    with pytest.raises(UsageError, match=message):
        check_inputs([replace(compose_run([]), reward_from=str(tmp_path))])
