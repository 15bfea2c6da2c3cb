"""A whole run's config, typed and checked."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from drlrun.algos.agent import AlgoConfig, Blueprint
from drlrun.config.plugins import load_plugins
from drlrun.config.typed import build, convert, marked
from drlrun.config.values import overlaid
from drlrun.core.errors import require
from drlrun.core.registry import Kind, lookup
from drlrun.core.settings import Count, CountOrZero, Location, Positive, Range, Settings, StartsPolicy
from drlrun.envs.make import Spaces
from drlrun.envs.settings import EnvConfig
from drlrun.estimators.settings import EstimatorConfig
from drlrun.nets.encoders import NetworkConfig

CHANGEABLE = ("total_steps", "stop.score", "stop.minutes", "device", "trackers")  # when a run is resumed
USUAL_EPISODES = 10
FINAL_EVAL_STEPS = 10_000  # or a tenth of a longer run

Seed = Annotated[int, Range(0, 2**63 - 1, "a whole number, 0 or more")]


@dataclass(frozen=True, kw_only=True)
class InitConfig(Settings):
    part: Literal["policy", "encoder"]
    freeze: bool


@dataclass(frozen=True, kw_only=True)
class EvalConfig(Settings):
    every: CountOrZero | None
    episodes: Count | None
    seed: Seed | None
    stochastic: bool
    env_kwargs: dict[str, Any]
    animate: bool
    advice: bool

    @property
    def usual_episodes(self) -> int:
        return self.episodes or USUAL_EPISODES


@dataclass(frozen=True, kw_only=True)
class StopConfig(Settings):
    score: float | None
    minutes: Positive | None

    def reached(self, score: float | None, seconds: float) -> str | None:
        """The key whose limit a run with this score and training time has reached, if any."""
        if self.score is not None and score is not None and score >= self.score:
            return "stop.score"
        return "stop.minutes" if self.minutes and seconds >= 60 * self.minutes else None


@dataclass(frozen=True, kw_only=True)
class CheckpointConfig(Settings):
    every: CountOrZero | None


@dataclass(frozen=True, kw_only=True)
class RunConfig(Settings):
    seed: Seed
    total_steps: Count
    device: str
    threads: Annotated[int, Range(1, 256, "a whole number from 1 to 256")] | None
    engine: Literal["tape", "eager"]
    init_from: Location | None
    reward_from: Location | None
    plugins: list[str]
    trackers: list[Literal["wandb", "mlflow"]]
    init: InitConfig
    algo: AlgoConfig
    env: EnvConfig
    network: NetworkConfig
    estimator: EstimatorConfig | None
    eval: EvalConfig
    stop: StopConfig
    checkpoint: CheckpointConfig
    # Where the values came from. Composing fills these in.
    experiment: str | None
    arm: str | None
    preset: str | None
    preset_keys: list[str]

    def __post_init__(self) -> None:
        known = re.fullmatch("auto|cpu|cuda(:[1-9]?[0-9])?", self.device)
        require(known, f"device must be auto, cpu, cuda or cuda:N, not {self.device!r}.")
        require(
            not (self.env.single and (self.eval.env_kwargs or self.eval.animate)),
            "env.single=true leaves no second copy for eval.env_kwargs or eval.animate. Use `drlrun eval` later.",
        )

    def unused(self) -> dict[str, str]:
        sections = [value for value in vars(self).values() if isinstance(value, Settings)]
        unused = {key: reason for section in sections for key, reason in section.unused().items()}
        if self.eval.every == 0:
            unused["stop.score"] = "with eval.every=0, the only evaluation comes at the end"
        if not self.init_from:
            return unused | {"init": "init_from is not set"}
        loaded = marked(type(self.algo), StartsPolicy()) if self.init.part == "policy" else []
        return unused | {f"algo.{key}": "init_from brings the policy" for key in loaded}

    @property
    def evaluation_env(self) -> EnvConfig:
        return dataclasses.replace(self.env, kwargs=overlaid(self.env.kwargs, self.eval.env_kwargs))

    @property
    def evaluation_seed(self) -> int:
        return self.seed if self.eval.seed is None else self.eval.seed

    @property
    def final_eval_steps(self) -> int:
        """The budget within which the final evaluation plays more episodes than the others."""
        return 0 if self.eval.episodes else max(FINAL_EVAL_STEPS, self.total_steps // 10)

    def blueprint(self, spaces: Spaces, **loaded: Any) -> Blueprint:
        """All that an agent is built from. `loaded` holds its dataset, expert and reward, if it has them."""
        return Blueprint(
            algo=self.algo,
            env=self.env,
            network=self.network,
            estimator=self.estimator,
            spaces=spaces,
            seed=self.seed,
            total_steps=self.total_steps,
            **loaded,
        )


def parse(plain: Any) -> RunConfig:
    """Check plain data, such as a stored config.yaml. Its text stays text: nothing is interpolated or called."""
    require(isinstance(plain, dict), "A config must hold `key: value` lines.")
    load_plugins(plain.get("plugins", []))
    algo, network = _registered_section("algo", plain), _registered_section("network", plain)
    uses_estimator = lookup("algo", algo.name).uses_estimator
    estimator = build(EstimatorConfig, plain.get("estimator"), "estimator.") if uses_estimator else None
    return build(RunConfig, plain, algo=algo, network=network, estimator=estimator)


def to_plain(config: RunConfig) -> dict[str, Any]:
    """What config.yaml holds."""
    return _plain(dataclasses.asdict(config))


def _registered_section(kind: Kind, plain: dict[str, Any]) -> Any:
    section = plain.get(kind)
    name = convert(str, section.get("name", "???") if isinstance(section, dict) else "???", f"{kind}.name")
    return build(lookup(kind, name).Config, section, f"{kind}.")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
