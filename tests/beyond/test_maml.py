"""The meta-gradient against a closed form, held-out tasks, the controls, and evaluation before and after adapting."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.core.records import read_metrics, read_result
from drlrun.envs.compass import Compass
from drlrun.maths.gradients import flat_gradient
from drlrun.run.state import weights_sha256
from tests.commands import drlrun, train
from tests.support import build, trained

BRIEF = "algo=maml", "env=compass", "total_steps=480", "algo.tasks_per_batch=1", "algo.eval_tasks=3", "eval.episodes=2"


class Lever(gym.Env):
    """One step, in which action 1 pays `prize`."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, prize=1.0):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.prize * action, True, False, {}


gym.register("Lever-v0", Lever)


def test_the_meta_gradient_is_that_of_the_return_after_adapting():
    """With p = σ(z), J = p. A step moves two weights and two biases, so z′ = z + 4αp(1 − p)."""
    lever = "env.id=Lever-v0", "algo.tasks.prize=[0.999,1.001]", "network=linear", "estimator=mean_baseline"
    agent = build("algo=maml", *lever, "algo.episodes_per_batch=8000", "env.num_envs=50", "algo.adapt_lr=1")
    with torch.no_grad():
        agent.optimizer.weights.zero_()
        agent.policy.head.bias[1] = z = -1.0
    p = 1 / (1 + np.exp(-z))
    adapted = 1 / (1 + np.exp(-z - 4 * p * (1 - p)))
    first_order = adapted * (1 - adapted)
    exact = first_order * (1 + 4 * p * (1 - p) * (1 - 2 * p))
    gradient = flat_gradient(agent.visit_task()[0], [agent.policy.head.bias])
    assert gradient[1].item() == pytest.approx(exact, rel=0.03) and exact > 1.3 * first_order


@pytest.fixture
def bearings(monkeypatch):
    """That of the task at each env step."""
    seen, step = [], Compass.step
    monkeypatch.setattr(Compass, "step", lambda self, action: seen.append(self.bearing) or step(self, action))
    return seen


def evaluation_of(agent, seed=0):
    return agent.make_evaluator(agent.policy, agent.blueprint, agent.blueprint.env, 2, False).run(seed)


def test_training_counts_its_steps_on_tasks_in_the_range_and_evaluation_draws_others(bearings):
    agent = trained(*BRIEF, "algo.tasks.bearing=[1,2]")
    assert len(bearings) == agent.steps == 480
    before, in_training = weights_sha256(agent), set(bearings)
    bearings.clear()
    evaluation_of(agent)
    assert (len(in_training), len(set(bearings))) == (2, 3) and in_training.isdisjoint(bearings)
    assert all(1 < bearing < 2 for bearing in (*in_training, *bearings))
    assert (weights_sha256(agent), agent.steps) == (before, 480)


def test_the_controls_differ_in_training_and_get_the_same_tasks_and_adaptation():
    raw = *BRIEF, "env.normalize_observations=false"  # the hash covers the statistics, which always move
    agents = [build(*raw, f"algo.start={start}") for start in ("maml", "joint", "random")]
    first = weights_sha256(agents[0])
    maml, joint, random = (evaluation_of(agent) for agent in agents)
    assert maml.returns == joint.returns == random.returns
    assert np.mean(random.returns) > np.mean(random.returns_before)
    for agent in agents:
        agent.iterate()
    assert [agent.steps for agent in agents] == [240, 120, 120]
    assert len({weights_sha256(agent) for agent in agents}) == 3 and weights_sha256(agents[2]) == first


def test_eval_repeats_the_run_s_returns_before_and_after_and_can_pin_the_task(tmp_path, capsys, bearings):
    run = train(tmp_path, *BRIEF)
    capsys.readouterr()
    assert drlrun("eval", run, "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert report["mean_return"] == pytest.approx(read_result(run)["eval_return"])
    assert report["mean_return_before"] == pytest.approx(read_metrics(run)[-1]["eval/return_before"])
    bearings.clear()
    assert drlrun("eval", run, "env.kwargs.bearing=5") == 0
    assert set(bearings) == {5} and "after adapting" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("env=cartpole", "family of tasks"),
        ("env=pendulum algo.tasks.gg=[5,15]", "The keys it takes"),
        ("env=pendulum algo.tasks.g=5", "must be a range"),
        ("env=pendulum algo.tasks.g=[15,5]", "must be a range"),
        ("env=pendulum algo.tasks.g=[a,b]", "must be a range"),
        ("env=compass estimator=gae", "no critic"),
        ("env=compass algo.episodes_per_batch=1", "2 or more"),
        ("env=compass algo.start=random algo.lr=0.1", "no effect"),
    ],
)
def test_refusals(overrides, reason):
    with pytest.raises(UsageError, match=reason):
        compose_run(["algo=maml", *overrides.split()])


def test_the_compass_keeps_to_gymnasium_s_rules_and_rewards_progress_along_its_bearing():
    check_env(Compass(), skip_render_check=True)
    env = Compass(bearing=2.0)
    env.heading = 1.2
    assert [env.step(turn)[1] for turn in (1, 0, -1)] == pytest.approx([1, 1, np.cos(0.8)])
