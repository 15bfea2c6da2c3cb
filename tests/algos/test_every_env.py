"""Whatever an env hands over, every algorithm takes it."""

import pytest
import torch

from drlrun.config.jobs import compose_run
from drlrun.core.errors import RunError, UsageError
from drlrun.evaluation.episodes import evaluate
from drlrun.run.state import weights_sha256
from tests.algos.every import SAMPLING, WITH_KINDS, on
from tests.support import ALGOS, NEED_EXPERTS, build, tiny_algo, trained
from tests.toy_envs import OBSERVATION_SPACES


def noisy(algo, actions=None, observations="vector", **kwargs):
    return [*tiny_algo(algo), "total_steps=150", *on("Noisy", algo, actions, observations=observations, **kwargs)]


def assert_trains(*overrides, moves=True):
    agent = build(*overrides)
    before = weights_sha256(agent)
    while agent.steps < agent.blueprint.total_steps:
        assert all(value.isfinite().all() for value in agent.iterate().values())
    assert all(parameter.isfinite().all() for parameter in agent.parameters())
    assert (weights_sha256(agent) != before) == moves
    return agent


@pytest.mark.parametrize("algo", SAMPLING)
def test_a_dict_of_every_observation_space_trains(algo):
    assert_trains(*noisy(algo, observations="everything"), "env.normalize_observations=true")


@pytest.mark.parametrize("observations", [name for name in OBSERVATION_SPACES if name != "everything"])
@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_each_observation_space_trains_alone(algo, observations):
    assert_trains(*noisy(algo, observations=observations))


@pytest.mark.parametrize("algo", SAMPLING)
def test_an_env_may_edit_the_array_that_it_returned(algo):
    assert weights_sha256(trained(*noisy(algo, quirk="same_array"))) == weights_sha256(trained(*noisy(algo)))


@pytest.mark.parametrize("quirk", ["float64", "int", "0-d", "1-d", "float32"])
def test_the_types_of_numbers_do_not_change_the_run(quirk):
    assert weights_sha256(trained(*noisy("ppo", quirk=quirk))) == weights_sha256(trained(*noisy("ppo")))


@pytest.mark.parametrize("algo", SAMPLING)
def test_one_step_episodes_without_reward_stay_finite(algo):
    raw = ["env.normalize_observations=false"] if algo == "maml" else []  # the statistics count as weights
    assert_trains(*noisy(algo, quirk="one_step", reward=0), *raw, moves=algo != "maml")  # it has no critic


def test_a_leftover_minibatch_of_one_stays_finite():
    assert_trains(*noisy("ppo"), "env.num_envs=1", "algo.rollout_steps=17")


@pytest.mark.parametrize("algo", [a for a, kind in WITH_KINDS if kind == "Discrete" and a in SAMPLING])
def test_no_masked_action_is_taken(algo):
    overrides = noisy(algo, quirk="masked")
    if algo in NEED_EXPERTS:  # their expert must keep to the mask too
        overrides = [*tiny_algo(algo), "env=taxi", "algo.expert=pick_legal", "total_steps=50"]
    agent = assert_trains(*overrides)
    rows = evaluate(agent.policy, agent.blueprint.env, 3, 0, 1).first_observations[:1].numpy().repeat(2, 0)
    width = agent.blueprint.spaces.actions.width
    rows[:, -width:] = torch.eye(width)[:2]
    assert agent.policy.greedy(torch.from_numpy(rows)).tolist() == [0, 1]


@pytest.mark.parametrize("algo", [algo for algo, kind in WITH_KINDS if kind == "Box"])
def test_unbounded_actions_run_or_are_refused_with_the_remedy(algo):
    if algo in ("sac", "td3", "ddpg", "mpc"):
        with pytest.raises(UsageError, match="bounds"):
            compose_run(noisy(algo, "Unbounded"))
    else:
        assert_trains(*noisy(algo, "Unbounded"))


@pytest.mark.parametrize(("quirk", "culprit"), [("bad_reward", "reward"), ("none", "observation")])
@pytest.mark.parametrize("algo", [algo for algo in SAMPLING if algo != "bc"])
def test_a_number_that_is_not_finite_stops_the_run_at_its_step(algo, quirk, culprit):
    with pytest.raises(RunError, match=f"At step 9, the env's {culprit} is not finite"):
        trained(*noisy(algo, quirk=quirk, broken_at=9), "env.num_envs=1")


@pytest.mark.parametrize("algo", [name for name, algo in ALGOS.items() if "MultiBinary" not in algo.action_kinds])
def test_actions_that_it_does_not_take_are_refused(algo):
    with pytest.raises(UsageError, match="has MultiBinary ones"):
        compose_run([f"algo={algo}", *on("Quiz", algo, "MultiBinary")])
