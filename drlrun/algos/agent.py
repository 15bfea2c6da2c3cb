"""What every algorithm builds on. An agent acts and learns; it never touches files, logs or the terminal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar, cast

import torch
from torch import Tensor, nn

from drlrun.core.errors import require
from drlrun.core.registry import lookup
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Configurable, Fraction, NonNegative, Positive, Settings
from drlrun.data.collector import Actor
from drlrun.data.experience import Batch, Experience
from drlrun.data.experts import Expert
from drlrun.data.metrics import Metrics
from drlrun.data.transitions import Episodes, Transitions
from drlrun.envs.actions import ALL_KINDS
from drlrun.envs.make import Spaces
from drlrun.envs.settings import EnvConfig
from drlrun.envs.tabular import Table, transition_table
from drlrun.estimators.settings import EstimatorConfig
from drlrun.evaluation.episodes import Evaluator
from drlrun.maths.noise import Noise
from drlrun.maths.schedules import Schedule, decay
from drlrun.nets.encoders import NetworkConfig
from drlrun.nets.network import Architecture
from drlrun.nets.policies import Policy, StochasticPolicy
from drlrun.nets.rewards import Reward
from drlrun.parts.exploration import Explorer
from drlrun.parts.modes import Modes
from drlrun.parts.optimizer import Method, Optimizer
from drlrun.tape import tape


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
    weight_decay: NonNegative


Config = TypeVar("Config", bound=AlgoConfig, covariant=True)


@dataclass(frozen=True)
class Blueprint(Generic[Config]):
    """All that an agent is built from. Checking a config needs only the fields without a default."""

    algo: Config
    env: EnvConfig
    network: NetworkConfig
    estimator: EstimatorConfig | None
    spaces: Spaces
    seed: int
    total_steps: int
    dataset: Transitions | None = None  # `algo.dataset`, or `algo.expert_episodes` of the expert
    expert: Expert | None = None
    reward: Reward | None = None  # to learn from, in place of the env's
    policy: Policy | None = None  # from `make_policy`, with any weights of `init_from`
    experience: Experience | None = None

    def architecture(self) -> Architecture:
        return Architecture.of(self.network, self.spaces, self.env)

    @cached_property
    def table(self) -> Table | None:
        return transition_table(self.env, self.spaces)

    @cached_property
    def task(self) -> Table | None:
        """The table with the rewards to learn from."""
        return self.reward.in_table(self.table) if self.reward and self.table else self.table


class Agent(nn.Module, Configurable):
    """A subclass writes `learn`. docs/plugins.md describes every member."""

    config: AlgoConfig
    action_kinds: ClassVar[tuple[str, ...]] = ALL_KINDS
    needs_bounded_actions: ClassVar[bool] = False
    takes_memory: ClassVar[bool] = False  # whether its policy may have one
    uses_estimator: ClassVar[bool] = False
    collects: ClassVar[bool] = True  # or it gets no envs, and its steps are its updates
    unit: ClassVar[str] = "env steps"
    scaled_values: ClassVar[bool] = False  # whether `value` is learned from scaled rewards
    judged_greedily: ClassVar[bool] = True  # or exact/policy_value is that of the policy as it samples
    # What it reads of `algo.dataset`, beside observations and actions.
    dataset_fields: ClassVar[tuple[str, ...]] = ("rewards", "next_observations", "terminated")

    policy: Any
    optimizer: Optimizer
    main_optimizer: Any = None  # whose steps count as `updates`: `optimizer`, or else the first that it has

    def __init__(self, blueprint: Blueprint[Any]) -> None:
        super().__init__()
        assert blueprint.policy and blueprint.experience, "run.build.build_agent hands these over"
        self.blueprint, self.config = blueprint, blueprint.algo
        self.policy, self.experience = blueprint.policy, blueprint.experience
        self.architecture = Architecture(blueprint.network, self.policy.features, blueprint.spaces.actions)
        self.acting_noise = Noise(child_seed(blueprint.seed, "acting"))
        self.learning_noise = Noise(child_seed(blueprint.seed, "learning"))
        self.explorer = Explorer(self.architecture, self.acting_noise)
        self.progress = nn.Buffer(torch.tensor(0.0), persistent=False)  # the fraction of total_steps that is done
        self.modes = Modes(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, torch.optim.Optimizer):  # it may replace one of ours, where torch would want a module
            self._modules.pop(name, None)
        super().__setattr__(name, value)

    @classmethod
    def check(cls, blueprint: Blueprint[Any]) -> None:
        """Refuse, before any work, a setup that the algorithm cannot run."""
        name, env, actions, network = blueprint.algo.name, blueprint.env.id, blueprint.spaces.actions, blueprint.network
        encoder = lookup("network", network.name)
        require(
            actions.kind in cls.action_kinds,
            f"{name} takes {' or '.join(cls.action_kinds)} actions, but {env} has {actions.kind} ones. "
            "`drlrun list` shows which algorithms take them.",
        )
        require(
            actions.bounded or not cls.needs_bounded_actions,
            f"{name} keeps its actions within the env's bounds, and {env} has none. "
            "Give its action space finite bounds, or use algo=ppo.",
        )
        require(
            blueprint.spaces.observations.of_kind("image") or not encoder.needs_images,
            f"network={network.name} needs image observations, and {env} has none.",
        )
        require(
            cls.takes_memory or not encoder.memory_size(network),
            f"network={network.name} has a memory, which {name} cannot carry. Choose another network, or algo=ppo.",
        )

    @classmethod
    def unused(cls, blueprint: Blueprint[Any]) -> dict[str, str]:
        """Keys that this env or estimator leaves without effect, each with the reason."""
        if any(part.kind != "categories" for part in blueprint.spaces.observations.parts):
            return {}
        return {"env.normalize_observations": "only numbers and images are normalised, not categories"}

    @classmethod
    def make_policy(cls, blueprint: Blueprint[Any]) -> Policy:
        return StochasticPolicy(blueprint.architecture())

    @classmethod
    def make_evaluator(
        cls, policy: Policy, blueprint: Blueprint[Any], env: EnvConfig, episodes: int, stochastic: bool
    ) -> Evaluator:
        return Evaluator(policy, env, episodes, blueprint.algo.gamma, stochastic)

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        """The behaviour policy."""
        return self.policy(observations).sample(self.acting_noise)

    def learn(self) -> Metrics:
        """One iteration: collect, estimate, update. Returns what to log."""
        raise NotImplementedError

    def value(self, observations: Tensor) -> Tensor | None:
        """The critic's estimate of the return, if there is a critic."""
        return None

    def diagnostics(self) -> dict[str, float]:
        """Figures that are too costly for every iteration, and are logged with each evaluation."""
        return {}

    def iterate(self, progress: Tensor | None = None) -> Metrics:
        self.progress.fill_(self.steps / self.blueprint.total_steps if progress is None else progress)
        with self.modes(training=True):
            return self.learn()

    @property
    def steps(self) -> int:
        return self.experience.steps if self.collects else self.updates

    @property
    def updates(self) -> int:
        return int(self.main_optimizer.count) if self.main_optimizer else 0

    @property
    def done(self) -> bool:
        """Whether it has converged, and so stops before total_steps."""
        return False

    def collect_steps(self, length: int, act: Actor | None = None) -> Transitions:
        """`length` steps of each env, as [time, env], with rewards that are not yet scaled."""
        with self.modes(training=False):
            return self.experience.rollout(act or self.act, length)

    def collect_episodes(self, count: int = 0, min_steps: int = 0, act: Actor | None = None) -> Episodes:
        """Whole episodes, one after another, with rewards that are not yet scaled."""
        with self.modes(training=False):
            return self.experience.episodes(act or self.act, count, min_steps)

    def scaled(self, batch: Batch) -> Batch:
        """With the rewards that the algorithm learns from."""
        return self.experience.scaled(batch)

    def make_optimizer(
        self, *parts: nn.Module | nn.Parameter | None, lr: float | None = None, decays: bool = True
    ) -> Optimizer:
        """For modules and parameters, as a `GradientConfig` says. Unless it `decays`, there is no weight decay."""
        config, progress = cast(GradientConfig, self.config), self.progress
        return Optimizer(
            nn.ModuleList(x if isinstance(x, nn.Module) else nn.ParameterList([x]) for x in parts).parameters(),
            lambda: (lr or config.lr) * decay(config.lr_schedule, progress),
            config.optimizer,
            config.max_grad_norm,
            config.weight_decay if decays else 0.0,
        )
