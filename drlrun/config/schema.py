"""A whole run's config, typed and checked."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from drlrun.algos.agent import AlgoConfig
from drlrun.core.settings import Count, CountOrZero, Range, Settings
from drlrun.envs.settings import EnvConfig
from drlrun.estimators.settings import EstimatorConfig
from drlrun.nets.encoders import NetworkConfig


@dataclass(frozen=True, kw_only=True)
class EvalConfig(Settings):
    every: CountOrZero | None  # None: a tenth of the run
    episodes: Count
    stochastic: bool
    env_kwargs: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class CheckpointConfig(Settings):
    every: CountOrZero | None  # None: by the clock


@dataclass(frozen=True, kw_only=True)
class RunConfig(Settings):
    seed: Annotated[int, Range(0, 2**63 - 1, "a whole number, 0 or more")]
    total_steps: Count
    device: Literal["auto", "cpu"]
    threads: Annotated[int, Range(1, 256, "a whole number from 1 to 256")]
    engine: Literal["tape", "eager"]
    plugins: list[str]
    preset: str | None
    algo: AlgoConfig
    env: EnvConfig
    network: NetworkConfig
    estimator: EstimatorConfig | None
    eval: EvalConfig
    checkpoint: CheckpointConfig
