"""What every algorithm builds on. An agent acts and learns; it never touches files, logs or the terminal."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.core.errors import require
from drlrun.core.registry import lookup
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Configurable, Fraction, Positive, Settings
from drlrun.data.collector import Collector
from drlrun.data.experts import Expert
from drlrun.data.relabel import Relabeller
from drlrun.data.transitions import Transitions
from drlrun.envs.actions import ALL_KINDS
from drlrun.envs.batch import Actor
from drlrun.envs.make import Spaces
from drlrun.envs.settings import EnvConfig
from drlrun.envs.tabular import Table, transition_table
from drlrun.envs.twins import training_envs
from drlrun.estimators.settings import EstimatorConfig
from drlrun.evaluation.episodes import Evaluator
from drlrun.evaluation.exact import always, probabilities, start_value, value_error
from drlrun.maths.noise import Noise
from drlrun.maths.schedules import Schedule, decay
from drlrun.nets.encoders import NetworkConfig
from drlrun.nets.features import Features
from drlrun.nets.network import Architecture
from drlrun.nets.policies import Policy, StochasticPolicy
from drlrun.nets.rewards import Reward
from drlrun.nets.state import arrays_of, load_arrays
from drlrun.parts.optimizer import Method, Optimizer
from drlrun.tape import tape

Metrics = dict[str, Tensor]


@dataclass(frozen=True, kw_only=True)
class AlgoConfig(Settings):
    name: str
    gamma: Fraction


@dataclass(frozen=True, kw_only=True)
class GradientConfig(AlgoConfig):
    lr: Positive
    lr_schedule: Schedule
    optimizer: Method
    max_grad_norm: Positive | None


@dataclass(frozen=True)
class Blueprint:
    """All that an agent is built from."""

    tape_opaque = True

    algo: Any
    env: EnvConfig
    network: NetworkConfig
    estimator: EstimatorConfig | None
    spaces: Spaces
    seed: int
    total_steps: int
    dataset: Transitions | None = None
    expert: Expert | None = None
    weights: dict[str, Tensor] | None = None  # entries of the policy's state to start from
    frozen_encoder: bool = False
    reward: Reward | None = None  # to learn from, in place of the env's

    def architecture(self) -> Architecture:
        features = Features(self.spaces.observations, self.env.normalize_observations)
        return Architecture(self.network, features, self.spaces.actions)

    @cached_property
    def table(self) -> Table | None:
        return transition_table(self.env, self.spaces)

    @cached_property
    def task(self) -> Table | None:
        """The table with the rewards to learn from."""
        return self.reward.in_table(self.table) if self.reward and self.table else self.table


class Agent(nn.Module, Configurable):
    """A subclass writes `learn`. Whatever it keeps in modules, parameters and buffers is saved and resumed."""

    config: AlgoConfig
    action_kinds: ClassVar[tuple[str, ...]] = ALL_KINDS
    uses_estimator: ClassVar[bool] = False
    unit: ClassVar[str] = "env steps"
    judged_greedily: ClassVar[bool] = True  # or exact/policy_value is that of the policy as it samples
    # What it reads of `algo.dataset`, beside observations and actions.
    dataset_fields: ClassVar[tuple[str, ...]] = ("rewards", "next_observations", "terminated")

    optimizer: Optimizer  # the main one, whose steps count as `updates`
    progress: Tensor  # the fraction of total_steps taken before this iteration, for schedules
    reward_scale: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint, self.config = blueprint, blueprint.algo
        envs = training_envs(blueprint.env, child_seed(blueprint.seed, "envs"))
        self.collector = Collector(envs, self.config.gamma)
        self.relabel = Relabeller(blueprint.reward.forward, len(envs), self.config.gamma) if blueprint.reward else None
        self.acting_noise = Noise(child_seed(blueprint.seed, "acting"))
        self.learning_noise = Noise(child_seed(blueprint.seed, "learning"))
        self.register_buffer("progress", torch.tensor(0.0), persistent=False)
        self.register_buffer("reward_scale", torch.tensor(1.0))

        torch.manual_seed(child_seed(blueprint.seed, "weights"))  # layers initialise from the global generator
        policy: Any = self.make_policy(blueprint)
        # Before any subclass copies the policy into a target network or hands it to an optimiser.
        policy.load_state_dict(policy.state_dict() | (blueprint.weights or {}))
        if blueprint.frozen_encoder:
            policy.freeze_encoder()
        self.policy = policy
        self.architecture = Architecture(blueprint.network, self.policy.features, blueprint.spaces.actions)

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        """Refuse, before any work, a setup that the algorithm cannot run."""
        name, kind = blueprint.algo.name, blueprint.spaces.actions.kind
        require(
            kind in cls.action_kinds,
            f"{name} takes {' or '.join(cls.action_kinds)} actions, but {blueprint.env.id} has {kind} ones. "
            "`drlrun list` shows which algorithms take them.",
        )
        require(
            blueprint.spaces.observations.of_kind("image")
            or not lookup("network", blueprint.network.name).needs_images,
            f"network={blueprint.network.name} needs image observations, and {blueprint.env.id} has none.",
        )

    @classmethod
    def unused(cls, blueprint: Blueprint) -> dict[str, str]:
        """Keys that this env or estimator leaves without effect, each with the reason."""
        if blueprint.spaces.observations.of_kind("numbers"):
            return {}
        return {"env.normalize_observations": "only numbers are normalised, not images or categories"}

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> Policy:
        return StochasticPolicy(blueprint.architecture())

    @classmethod
    def make_evaluator(
        cls, policy: Policy, blueprint: Blueprint, env: EnvConfig, episodes: int, stochastic: bool
    ) -> Evaluator:
        return Evaluator(policy, env, episodes, blueprint.algo.gamma, stochastic)

    @tape
    def act(self, observations: Tensor) -> Tensor:
        """The behaviour policy."""
        with torch.no_grad():
            return self.policy(observations).sample(self.acting_noise)

    def learn(self) -> Metrics:
        """One iteration: collect, estimate, update. Returns what to log."""
        raise NotImplementedError

    def value(self, observations: Tensor) -> Tensor | None:
        """The critic's estimate of the return, in the env's units."""
        return None

    def diagnostics(self) -> dict[str, float]:
        """Figures that are too costly for every iteration, and are logged with each evaluation."""
        table, estimator, gamma = self.blueprint.table, self.blueprint.estimator, self.config.gamma
        if table is None:
            return {}
        with torch.no_grad():
            distribution, values = self.policy(table.observations), self.value(table.observations)
        policy, greedy = probabilities(distribution, table), always(distribution.mode(), table)
        exact = {"exact/policy_value": start_value(table, greedy if self.judged_greedily else policy, gamma)}
        if values is not None and (task := self.blueprint.task):
            monte_carlo = estimator is not None and estimator.value_target == "monte_carlo"
            limit = self.blueprint.spaces.time_limit
            exact["exact/value_error"] = value_error(task, policy, values, gamma, limit, monte_carlo)
        return {tag: value for tag, value in exact.items() if math.isfinite(value)}  # at γ = 1, a loop has no value

    def iterate(self, until: int | None = None) -> Metrics:
        """One iteration, or several that end by step `until` where that is quicker and changes nothing."""
        self.progress.fill_(self.steps / self.blueprint.total_steps)
        self._set_training(True)
        metrics = self.learn()
        self._set_training(False)
        return metrics

    @property
    def steps(self) -> int:
        return self.collector.envs.steps

    @property
    def updates(self) -> int:
        return int(self.optimizer.count)

    @property
    def done(self) -> bool:
        """Whether it has converged, and so stops before total_steps."""
        return False

    def collect_steps(self, length: int, act: Actor | None = None) -> Transitions:
        """`length` steps of each env, as [time, env], with rewards that are not yet scaled."""
        return self._collect(lambda: self.collector.steps(act or self.act, length), self._observe)

    def collect_episodes(self, count: int = 0, min_steps: int = 0, act: Actor | None = None) -> Transitions:
        """Whole episodes, one after another, with rewards that are not yet scaled."""
        observe = self.architecture.features.observe  # untaped, as the length changes every time
        return self._collect(lambda: self.collector.episodes(act or self.act, count, min_steps), observe)

    def scaled(self, batch: Transitions) -> Transitions:
        """With the rewards that the algorithm learns from."""
        if self.blueprint.env.normalize_rewards:
            return batch._replace(rewards=batch.rewards / self.reward_scale)
        return batch

    def make_optimizer(self, *modules: nn.Module | None, lr: float | None = None) -> Optimizer:
        """For these modules, as a `GradientConfig` says."""
        config, progress = self.blueprint.algo, self.progress
        return Optimizer(
            nn.ModuleList(module for module in modules if module is not None).parameters(),
            lambda: (lr or config.lr) * decay(config.lr_schedule, progress),
            config.optimizer,
            config.max_grad_norm,
        )

    def state(self) -> dict[str, np.ndarray]:
        return arrays_of(self) | {f"collector.{key}": value for key, value in self.collector.state().items()}

    def restore(self, state: dict[str, np.ndarray]) -> list[str]:
        """Returns notices of what could not come back."""
        load_arrays(self, {key: value for key, value in state.items() if not key.startswith("collector.")})
        return self.collector.restore({key: state[f"collector.{key}"] for key in self.collector.state()})

    def weights_sha256(self) -> str:
        digest = hashlib.sha256()
        for tensor in (*self.parameters(), *self.policy.buffers()):
            digest.update(tensor.numpy(force=True).tobytes())
        return digest.hexdigest()

    def close(self) -> None:
        self.collector.envs.close()

    def _collect(self, gather: Callable[[], Transitions], observe: Callable[[Tensor], None]) -> Transitions:
        env, is_first = self.blueprint.env, self.collector.envs.steps == 0
        if env.normalize_observations:
            self._refresh()
        self._set_training(False)
        batch = self.relabel(gather()) if self.relabel else gather()
        self._set_training(True)
        if env.normalize_observations:
            observe(batch.observations)
            if is_first:  # the untrained policy barely reads its input, so it is still the one that acted
                self._refresh()
        if env.normalize_rewards:
            scale = self.relabel.reward_scale(batch) if self.relabel else self.collector.tally.reward_scale()
            self.reward_scale.fill_(scale)
        return batch

    def _set_training(self, training: bool) -> None:
        """Dropout and batch normalisation apply to updates only. `train()` would visit every module, which is slow."""
        for layer in self._layers_with_modes:
            layer.training = training

    @cached_property
    def _layers_with_modes(self) -> tuple[nn.Module, ...]:
        kinds = nn.modules.dropout._DropoutNd, nn.modules.batchnorm._NormBase
        return tuple(module for module in self.modules() if isinstance(module, kinds))

    @tape
    def _observe(self, observations: Tensor) -> None:
        self.architecture.features.observe(observations)

    @tape
    def _refresh(self) -> None:
        self.architecture.features.refresh()
