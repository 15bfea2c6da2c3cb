"""At one fixed policy, draw many batches, and measure every estimator's gradient on each."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from drlrun.algos.reinforce import Reinforce
from drlrun.analysis.spread import Measured, Spread
from drlrun.core.errors import RunError
from drlrun.data.collector import EPISODE_CAP
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import policy_gradient
from drlrun.evaluation.exact import probabilities
from drlrun.maths.exact import policy_values
from drlrun.maths.gradients import flat_gradient
from drlrun.maths.losses import explained_variance
from drlrun.run.build import build_agent
from drlrun.run.stored import load_weights
from drlrun.tape import engine, use_threads
from drlrun.tools.variance_setup import Setup

JUDGED_BATCHES = 200  # the most on which the critic is judged

Reporter = Callable[[str, float], None]  # the stage, and the share of it that is done


@dataclass(frozen=True)
class Measurement:
    env: str
    gamma: float
    batches: int
    episodes_per_batch: float
    mean_return: float
    critic_explained_variance: float | None  # of the measured batches' Monte Carlo returns
    exact_gradient_norm: float | None
    estimators: list[Measured]


def measure(setup: Setup, batches: int, progress: Reporter = lambda stage, done: None) -> Measurement:
    config, estimators = setup.config, setup.estimators
    needs = set().union(*(estimator.needs for estimator in estimators.values()))
    use_threads(config.threads)
    agent = build_agent(config)
    assert isinstance(agent, Reinforce)
    with engine(config.engine), closing(agent.experience):
        if config.init_from:
            load_weights(agent.policy, Path(config.init_from))
        fewest = 2 if "other_episodes" in needs else 1
        while "critic" in needs and agent.steps < config.total_steps:
            agent.progress.fill_(agent.steps / config.total_steps)
            batch = _draw(agent, fewest)
            with agent.modes(training=True):
                agent.fit_critic(batch)
            progress("Fitting the critic", agent.steps / config.total_steps)
        agent.experience.tally.take_episodes()

        spreads = {name: Spread() for name in estimators}
        judged: deque[Tensor] = deque(maxlen=JUDGED_BATCHES)
        for number in range(1, batches + 1):
            sample = agent.sample(_draw(agent, fewest))
            for name, estimator in estimators.items():
                gradient, _ = policy_gradient(replace(sample, config=estimator))
                if not gradient.isfinite().all():
                    raise RunError(f"The gradient of {name} is not finite. A lower algo.value_lr may help its critic.")
                spreads[name].add(gradient.numpy())
            judged.append(torch.stack([sample.values, sample.targets]))
            progress("Measuring", number / batches)
        returns, exact = [episode.total for episode in agent.experience.tally.take_episodes()], exact_gradient(agent)
    return Measurement(
        env=config.env.id,
        gamma=config.algo.gamma,
        batches=batches,
        episodes_per_batch=len(returns) / batches,
        mean_return=float(np.mean(returns)),
        critic_explained_variance=float(explained_variance(*torch.cat(list(judged), 1))) if "critic" in needs else None,
        exact_gradient_norm=None if exact is None else float(np.linalg.norm(exact)),
        estimators=sorted((s.summary(name, exact) for name, s in spreads.items()), key=lambda row: -row.variance),
    )


def exact_gradient(agent: Reinforce) -> np.ndarray | None:
    """∇J of the time-limited, discounted return, on an env with a transition table."""
    table, horizon = agent.blueprint.table, agent.blueprint.spaces.time_limit or EPISODE_CAP
    if table is None or agent.policy.features.memory_size:
        return None
    values = policy_values(table, probabilities(agent.policy(table.observations), table), agent.config.gamma, horizon)
    return flat_gradient(values @ table.start, agent.optimizer.trained).numpy()


def _draw(agent: Reinforce, fewest: int) -> Transitions:
    """Straight from the collector, since `agent.collect` would move the normalisers, and with them the policy."""
    return agent.experience.collector.episodes(agent.act, max(fewest, agent.size.episodes), agent.size.steps)
