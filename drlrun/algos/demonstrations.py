"""What the algorithms that learn from fixed demonstrations share: a dataset, or else an expert's episodes."""

from dataclasses import dataclass

from drlrun.algos.agent import AlgoConfig, Blueprint
from drlrun.core.errors import require
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Count
from drlrun.data.experts import demonstrate
from drlrun.data.transitions import Transitions


@dataclass(frozen=True, kw_only=True)
class DemonstrationsConfig(AlgoConfig):
    dataset: str | None
    expert: str | None
    expert_episodes: Count

    def __post_init__(self) -> None:
        require(self.dataset or self.expert, f"{self.name} needs demonstrations: set algo.dataset or algo.expert.")

    def unused(self) -> dict[str, str]:
        keys = ("algo.expert", "algo.expert_episodes") if self.dataset else ()
        return dict.fromkeys(keys, "algo.dataset gives the demonstrations")


def demonstrations(blueprint: Blueprint) -> Transitions:
    if blueprint.dataset:
        return blueprint.dataset
    assert blueprint.expert
    seed = child_seed(blueprint.seed, "demonstrations")
    return demonstrate(blueprint.expert, blueprint.env, blueprint.algo.expert_episodes, seed)
