"""A change of units leaves what an algorithm learns alone."""

import numpy as np
import pytest
import torch

from drlrun.config.jobs import compose_run
from drlrun.data.transitions import Episodes
from drlrun.run.build import build_agent
from tests.algos.every import SAMPLING
from tests.support import NEED_EXPERTS, build, tiny, trained
from tests.units import FACTORS, SHIFTS


def learned(agent):
    while agent.steps < agent.blueprint.total_steps and not agent.done:
        agent.iterate()
    return torch.cat([weights.detach().flatten() for weights in agent.parameters()])


def in_units(algo, changed, reward_factor, *more):
    wrapper = f"env.wrappers=[{{tests.units\\:InUnits: {{changed: {changed}, reward_factor: {reward_factor}}}}}]"
    expert = ["algo.expert=in_units"] if changed and algo in NEED_EXPERTS else []
    short = [] if algo == "maml" else ["total_steps=256"]
    return build(
        *(word for word in tiny(algo) if not (short and "total_steps" in word)), wrapper, *expert, *short, *more
    )


def gap(algo, reward_factor, *more):
    """Between the weights learned in the two units, as a share of how far learning moved them."""
    agent = in_units(algo, False, 1, *more)
    start = torch.cat([weights.detach().flatten() for weights in agent.parameters()])
    plain, other = learned(agent), learned(in_units(algo, True, reward_factor, *more))
    return (plain - other).norm() / (plain - start).norm()


@pytest.mark.parametrize(("algo", "reward_factor"), [(algo, (1e-3, 1e4)[k % 2]) for k, algo in enumerate(SAMPLING)])
def test_the_same_weights_are_learned(algo, reward_factor):
    assert gap(algo, reward_factor) < 0.02


@pytest.mark.parametrize("key", ["normalize_observations=false", "normalize_rewards=false"])
def test_which_takes_both_normalisers(key):
    assert gap("dqn", 1e-3, f"env.{key}") > 0.1


@pytest.mark.parametrize("algo", ["policy_iteration", "value_iteration"])
def test_planning_finds_the_same_policy(algo):
    agents = [
        trained(f"algo={algo}", "env=frozen_lake", f"env.kwargs.reward_schedule=[{reward},0,0]")
        for reward in (1e-3, 1e4)
    ]
    assert torch.equal(*(agent.policy.chosen for agent in agents))


def test_a_dataset_sets_the_scales():
    steps = build("algo=reinforce", "preset=none").collect_episodes(10)
    observations = {
        name: torch.tensor(np.float32((getattr(steps, name).numpy() + SHIFTS) * FACTORS))
        for name in ("observations", "next_observations")
    }
    datasets = steps, Episodes(*steps._replace(rewards=1e4 * steps.rewards, **observations))
    config = compose_run(["algo=fqi", "preset=none", "total_steps=3", "algo.updates_per_train=10"])
    torch.testing.assert_close(*(learned(build_agent(config, dataset=data)) for data in datasets), atol=1e-3, rtol=0)
