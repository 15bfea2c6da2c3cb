"""What an algorithm takes from outside the config: `algo.expert` and `algo.dataset`.

A run copies them into its own folder and reads the copies ever after, so that it can be resumed wherever the originals
have gone.
"""

from pathlib import Path
from typing import Any

from drlrun.config.schema import RunConfig
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.files import write_text
from drlrun.core.registry import registered
from drlrun.run import checkpoints
from drlrun.run.stored import load_policy, policy_checkpoint

EXPERT = Path(layout.INPUTS, "expert")


def load_inputs(config: RunConfig, folder: Path) -> dict[str, Any]:
    """The Blueprint's `expert` and `dataset`, where the config names them."""
    loaders = {"expert": _load_expert}
    return {key: load(name, folder) for key, load in loaders.items() if (name := getattr(config.algo, key, None))}


def keep_inputs(config: RunConfig, folder: Path, inputs: dict[str, Any]) -> None:
    name = getattr(config.algo, "expert", None)
    if name and name not in registered("expert") and not layout.is_run(folder / EXPERT):
        checkpoints.save(folder / EXPERT, 0, policy_checkpoint(inputs["expert"], {}))
        write_text(
            folder / EXPERT / layout.CONFIG, Path(name, layout.CONFIG).read_text("utf-8")
        )  # last: it marks a run


def _load_expert(name: str, folder: Path) -> Any:
    if layout.is_run(folder / EXPERT):
        return load_policy(folder / EXPERT)
    functions = registered("expert")
    require(
        name in functions or layout.is_run(Path(name)),
        f"algo.expert={name} is neither a run's folder nor a registered expert ({', '.join(functions) or 'none'}).",
    )
    return functions[name] if name in functions else load_policy(name)
