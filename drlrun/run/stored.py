"""Opening a run's folder for its config and policy, running no code that is stored there."""

from pathlib import Path
from typing import Any

import torch

from drlrun.config.older import parse_stored
from drlrun.config.plugins import load_plugins
from drlrun.config.schema import RunConfig
from drlrun.config.values import dotted
from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.records import read_config, read_result
from drlrun.core.registry import Kind, registered
from drlrun.envs.make import Spaces, describe
from drlrun.nets.policies import Policy
from drlrun.run import checkpoints
from drlrun.run.build import make_policy
from drlrun.run.checkpoints import Checkpoint
from drlrun.run.fence import check_modules, fence_off
from drlrun.run.generators import globals_aside
from drlrun.run.recipe import maker_blueprint, read_recipe
from drlrun.run.state import AGENT

POLICY = AGENT + "policy."


def load_config(run: Path | str) -> RunConfig:
    plain = _checked_config(Path(run))
    load_plugins(plain.get("plugins", []))
    _require_class(run, plain, "algo")
    _require_class(run, plain, "network")
    return parse_stored(plain)


def load_spaces(run: Path | str) -> Spaces:
    """Of the env that a run was trained on, which only an older run needs for this."""
    recipe = read_recipe(Path(run))
    return recipe.spaces if recipe else describe(load_config(run).env)


def load_policy(run: Path | str, best: bool = False) -> Policy:
    """The policy of a run's latest checkpoint, or the one that scored best in its evaluations."""
    load_plugins()
    plain, recipe = _checked_config(Path(run)), read_recipe(Path(run))
    if recipe and recipe.maker:  # only the network can be a plugin's
        if _name(plain, "network") not in registered("network"):
            load_plugins(plain.get("plugins", []))
        _require_class(run, plain, "network")
        with globals_aside():
            policy = recipe.maker.make_policy(maker_blueprint(recipe.maker, plain, recipe.spaces))
    else:
        policy = new_policy(load_config(run), load_spaces(run))
    load_weights(policy, Path(run), best)
    return policy.eval()


def new_policy(config: RunConfig, spaces: Spaces | None = None) -> Policy:
    with globals_aside():
        return make_policy(config, config.blueprint(spaces or describe(config.env)))


def load_weights(policy: Policy, run: Path, best: bool = False) -> None:
    require(not best or (run / layout.BEST).exists(), f"{run} has no evaluated policy yet.")
    checkpoint = checkpoints.read(run / layout.BEST) if best else checkpoints.latest(run, POLICY)
    if checkpoint is None:
        raise UsageError(f"{run} has saved no checkpoint yet.")
    weights = {name: torch.from_numpy(array) for name, array in checkpoint.section(POLICY).items()}
    theirs, ours = ({name: tuple(x.shape) for name, x in state.items()} for state in (weights, policy.state_dict()))
    for name in sorted(theirs | ours):
        require(
            theirs.get(name) == ours.get(name),
            f"The policy in {run} does not fit: its {name} is {theirs.get(name, 'missing')}, and here it is "
            f"{ours.get(name, 'missing')}. Both need the same kind of policy, network, spaces and normalisation.",
        )
    policy.load_state_dict(weights)


def _checked_config(folder: Path) -> dict[str, Any]:
    read_result(folder)  # a newer format is refused as such, before its unknown keys are
    plain = read_config(folder)
    fence_off(folder)
    check_modules(plain)
    return plain


def _require_class(run: Path | str, plain: dict[str, Any], kind: Kind) -> None:
    require(
        _name(plain, kind) in registered(kind),
        f"Unknown {kind} {_name(plain, kind)!r} in {run}, and a run stores no code. If its class is from a notebook or "
        f"a script, pass it again from Python, as {kind}=CLASS.",
    )


def _name(plain: dict[str, Any], kind: Kind) -> str:
    return str(dotted(plain).get(f"{kind}.name"))


def policy_checkpoint(policy: Policy, header: dict[str, Any]) -> Checkpoint:
    return Checkpoint(header, {POLICY + name: x.cpu().numpy() for name, x in policy.state_dict().items()})
