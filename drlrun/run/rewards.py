"""The reward that an inverse RL run has learned, for `reward_from`."""

from pathlib import Path

from drlrun.config.schema import RunConfig
from drlrun.core.errors import UsageError
from drlrun.nets.rewards import Reward
from drlrun.nets.state import arrays_of, load_arrays
from drlrun.run import checkpoints
from drlrun.run.checkpoints import Checkpoint
from drlrun.run.generators import globals_aside
from drlrun.run.state import AGENT
from drlrun.run.stored import load_spaces

REWARD = AGENT + "reward."


def load_reward(run: Path, config: RunConfig) -> Reward:
    """From the latest checkpoint of the run that has this config. It is frozen, and has its own normaliser."""
    if (state_only := getattr(config.algo, "state_only", None)) is None:
        raise UsageError(f"{run} was trained by {config.algo.name}, which learns no reward. airl and maxent_irl do.")
    checkpoint = checkpoints.latest(run, REWARD)
    if checkpoint is None or checkpoint.header.get("step") == 0:
        raise UsageError(f"{run} has learned no reward yet. Let it train, or `drlrun resume` it.")
    with globals_aside():
        reward = Reward(config.blueprint(load_spaces(run)).architecture(), state_only)
    try:
        load_arrays(reward, checkpoint.section(REWARD))
    except RuntimeError:
        raise UsageError(f"The reward in {run} does not fit that run's own config. Was the config edited?") from None
    return reward.requires_grad_(False).eval()


def reward_checkpoint(reward: Reward) -> Checkpoint:
    return Checkpoint({}, checkpoints.prefixed(REWARD, arrays_of(reward)))
