"""How the algorithms are put together, and what a subclass can count on."""

import dataclasses
import pkgutil

import pytest
import torch

from drlrun import algos
from drlrun.algos.agent import Agent
from drlrun.algos.off_policy import OffPolicy
from drlrun.algos.on_policy import OnPolicy
from drlrun.core.errors import RunError
from drlrun.core.registry import register
from drlrun.run.state import agent_state, restore_agent
from drlrun.tape import Tape, engine
from tests.support import ALGOS, build, tiny, trained


@pytest.mark.parametrize("algo", ALGOS)
def test_it_extends_one_base_and_so_does_its_config(algo):
    [base], [config_base] = ALGOS[algo].__bases__, ALGOS[algo].Config.__bases__
    assert base in (Agent, OnPolicy, OffPolicy) and dataclasses.is_dataclass(config_base)


def test_every_other_file_is_an_algorithm():
    files = {module.name for module in pkgutil.iter_modules(algos.__path__)}
    assert files - {kind.__module__.split(".")[-1] for kind in ALGOS.values()} == {"agent", "on_policy", "off_policy"}


@pytest.mark.parametrize("algo", ALGOS)
def test_taking_every_tape_off_changes_nothing(algo, monkeypatch):
    overrides = *tiny(algo), "total_steps=60"
    with engine("eager"):
        expected = agent_state(trained(*overrides))
        for kind in ALGOS[algo].__mro__:
            for name, member in vars(kind).items():
                if isinstance(member, Tape):
                    monkeypatch.setattr(kind, name, member.function)
        torch.testing.assert_close(agent_state(trained(*overrides)), expected, rtol=0, atol=0)


class Noting:
    """Keeps with each step a number that can be checked against that step."""

    def act(self, observations):
        return super().act(observations), {"position": observations[:, 0]}

    def act_randomly(self, observations):
        return super().act_randomly(observations), {"position": observations[:, 0]}


@register("algo", "noting_ppo")
class NotingPPO(Noting, ALGOS["ppo"]):
    def update(self, batch):
        return super().update(batch) | {"mismatch": (batch.position - batch.observations[:, 0]).abs().max()}


@register("algo", "noting_dqn")
class NotingDQN(Noting, ALGOS["dqn"]):
    pass


@pytest.mark.parametrize("more", [[], ["env.compiled=false"], ["estimator=value_baseline"]])
def test_extras_reach_the_minibatches_beside_their_steps(more):
    assert build(*tiny("noting_ppo"), *more).iterate()["mismatch"].max() == 0


def test_extras_go_through_replay_and_a_checkpoint():
    overrides = *tiny("noting_dqn"), "algo.n_step=3", "total_steps=100"
    agent, resumed = trained(*overrides), build(*overrides)
    restore_agent(resumed, agent_state(agent))
    batch = resumed.sample()
    assert torch.equal(batch.extras["position"], batch.observations[:, 0]) and batch.position.any()


def test_replay_refuses_steps_that_lack_its_extras(monkeypatch):
    monkeypatch.delattr(Noting, "act_randomly")
    with pytest.raises(RunError, match="same extras"):
        trained(*tiny("noting_dqn"))


@pytest.mark.parametrize("compiled", ["true", "false"])
def test_whole_episodes_after_a_rollout_are_whole(compiled):
    agent = build("env.max_episode_steps=5", "env.num_envs=2", f"env.compiled={compiled}")
    agent.collect_steps(3)
    assert agent.collect_episodes(2).ends.nonzero().flatten().tolist() == [4, 9]
    assert [episode.length for episode in agent.experience.tally.take_episodes()] == [5, 5]
