"""The tape changes how fast every algorithm runs, and nothing else."""

from dataclasses import dataclass

import pytest
import torch
from torch import nn

from drlrun.core.registry import register
from drlrun.nets.encoders import Encoder, NetworkConfig
from drlrun.run.state import agent_state, restore_agent, weights_sha256
from drlrun.tape import engine
from tests.algos.every import SAMPLING
from tests.support import ALGOS, build, tiny, tiny_algo, trained


def moving(algo):
    """With every schedule and running statistic on the move."""
    return [*tiny(algo), "algo.lr_schedule=linear", "env.normalize_observations=true", "total_steps=400"]


@pytest.mark.parametrize("algo", SAMPLING)
def test_each_taped_iteration_matches_the_eager_one(algo, caplog, monkeypatch):
    # At 1e-8, Adam turns a gradient that cancels down to its rounding error into a third of a whole step.
    monkeypatch.setattr("drlrun.parts.optimizer.EPSILON", 1e-5)
    taped, eager = build(*moving(algo)), build(*moving(algo))
    iterations = 0
    while taped.steps < taped.blueprint.total_steps:
        compared = iterations < 3 or iterations % 23 == 0 or taped.steps > 380
        if compared:  # from the same state each time, since rounding differences would grow
            assert restore_agent(eager, {key: array.copy() for key, array in agent_state(taped).items()}) == []
            with engine("eager"):
                expected = eager.iterate()
        metrics = taped.iterate()
        if compared:
            torch.testing.assert_close(metrics, expected, rtol=2e-3, atol=2e-4)
            torch.testing.assert_close(
                dict(taped.named_parameters()), dict(eager.named_parameters()), rtol=1e-3, atol=1e-4
            )
        iterations += 1
    assert taped.updates > 0
    assert not caplog.records  # nothing fell back to torch


@pytest.mark.parametrize("algo", SAMPLING)
def test_the_seed_decides_the_weights(algo):
    first, again, other = (trained(*tiny(algo), "total_steps=150", f"seed={seed}") for seed in (1, 1, 2))
    assert weights_sha256(first) == weights_sha256(again) != weights_sha256(other)


@dataclass(frozen=True, kw_only=True)
class RegularisedConfig(NetworkConfig):
    hidden: list[int]


@register("network", "regularised")
class Regularised(Encoder):
    config: RegularisedConfig

    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        [self.width] = config.hidden
        self.layers = nn.Sequential(
            nn.Linear(inputs.size, self.width), nn.BatchNorm1d(self.width), nn.Dropout(0.2), nn.Mish()
        )

    def forward(self, features):
        return self.layers(features)


@pytest.mark.parametrize("algo", ["ppo", "dqn", "sac"])
def test_dropout_and_batch_norm_apply_to_updates_but_not_to_acting(algo):
    env = "cartpole" if "Discrete" in ALGOS[algo].action_kinds else "pendulum"
    agent = trained(*tiny_algo(algo), f"env={env}", "network=regularised", "env.num_envs=1", "total_steps=64")
    assert agent.policy.encoder.layers[1].num_batches_tracked > 0
    rows = torch.ones(1, agent.blueprint.spaces.observations.size)
    assert torch.equal(agent.policy.outputs(rows), agent.policy.outputs(rows))
