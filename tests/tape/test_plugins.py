"""Whole agents, written as researchers write them, on the default engine and on eager."""

import random

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core import registry
from drlrun.run.driver import driver
from drlrun.tape import engine, history
from tests.support import build, tiny

PLUGIN = """
import random
import numpy as np, torch
from drlrun import register
from drlrun.algos.dqn import DQN
from drlrun.algos.ppo import PPO
from drlrun.nets.encoders import MLP
from drlrun.tape import tape

SETTINGS, LOG, RNG, ARRAY = dict(beta=1.0), [], np.random.default_rng(0), np.ones(1)

class Shared:
    rate, flag, calls = 1.0, False, 0

def count():
    Shared.calls += 1
    return 1 + Shared.calls % 2

@register("network", "plugin")
class Net(MLP):
    def forward(self, features):
        return super().forward(features) * ({forward})

class Schedules:
    rounds = 0

    def learn(self):
        self.rounds += 1
        {learn}
        return super().learn()

    @tape
    def act(self, observations):
        return super().act(observations * ({act}))

@register("algo", "plugin_ppo")
class PluginPPO(Schedules, PPO):
    @tape
    def update(self, batch):
        return super().update(batch._replace(advantages=batch.advantages * ({update})))

@register("algo", "plugin_dqn")
class PluginDQN(Schedules, DQN):
    def sample(self):
        batch = super().sample()
        return batch._replace(rewards=batch.rewards * ({update}))
"""
READS = ["1", "SETTINGS['beta']", "Shared.rate", "ARRAY[0]", "0.5 if Shared.flag else 1", "0.5 + self.training"]
EFFECTS = ["random.random()", "RNG.uniform()", "np.random.rand()", "torch.rand(())", "count()", "LOG.append(0) or 1"]
OF_AGENT = ["1 + (self.steps > 60)", "1 + self.updates % 2", "1 / self.rounds", "1 + self.progress"]
CHANGES = ["SETTINGS['beta'] *= 0.9", "Shared.rate = 1 + self.rounds // 3", "ARRAY[0] = RNG.uniform(1, 2)"]
CHANGES += ["Shared.flag = not Shared.flag", "LOG.append(random.random())"]


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setattr(registry, "_entries", {kind: dict(entries) for kind, entries in registry._entries.items()})

    def load(forward="1", act="1", update="1", learn=("pass",)):
        scope = {"__name__": __name__}
        exec(PLUGIN.format(forward=forward, act=act, update=update, learn="; ".join(learn)), scope)
        return scope

    return load


def overrides(algo, *more):
    small = [*tiny(algo), f"algo=plugin_{algo}", "network=plugin", "+network.activation=tanh", *more]
    return list({override.partition("=")[0]: override for override in small}.values())


@settings(max_examples=16)
@given(
    algo=st.sampled_from(["ppo", "dqn"]),
    forward=st.sampled_from(READS + EFFECTS),
    act=st.sampled_from(READS + EFFECTS + OF_AGENT),
    update=st.sampled_from(READS + EFFECTS + OF_AGENT),
    learn=st.lists(st.sampled_from(CHANGES), min_size=1, max_size=4, unique=True),
)
@example(algo="ppo", forward="1", act="1", update=OF_AGENT[0], learn=["pass"])
def test_a_random_plugin_gives_eagers_result(load, algo, **lines):
    def train(name):
        scope = load(**lines)
        random.seed(0), np.random.seed(0)
        with engine(name):
            agent = build(*overrides(algo, "env.num_envs=1", "total_steps=96", "algo.optimizer=sgd", "algo.lr=0.03"))
            iterate = driver(agent)
            while agent.steps < 96:
                iterate(96)
        draws = random.random(), np.random.rand(), scope["RNG"].random(), torch.rand(()).item()
        return (agent.rounds, scope["Shared"].calls, scope["LOG"], draws), dict(agent.named_parameters())

    (python, weights), (expected_python, expected_weights) = train("tape"), train("eager")
    assert python == expected_python
    torch.testing.assert_close(weights, expected_weights, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_a_counter_in_learn_costs_no_notice(load, algo, caplog):
    load()
    agent = build(*overrides(algo))
    iterate = driver(agent)
    while agent.rounds < 20:
        iterate(10**6)
    assert agent.update._recordings.past.replays > 0 and not caplog.records


def test_a_schedule_in_python_resumes_exactly_before_and_after_it_turns_eager(load, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(history, "MOST_RECORDINGS", 3)

    def weights(name, stops):
        load(forward="Shared.rate if self.training else 1", learn=["Shared.rate = 1 + 1 / self.rounds"])
        config = compose_run(overrides("ppo", "env.num_envs=1", "total_steps=192", "eval.every=0"))
        result = run.train(config, tmp_path / name, lambda progress: progress.steps in stops)
        for stop in stops:
            assert result["steps"] == stop
            result = run.resume(tmp_path / name, lambda progress: progress.steps in stops)
        return result["weights_sha256"]

    assert weights("whole", ()) == weights("stopped", (16, 48, 96, 160))
    assert {"`rate`, which keeps changing" in message for message in caplog.messages} == {True}
