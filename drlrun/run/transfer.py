"""`init_from`: the weights that a run takes from another. They fit exactly, or the run is refused."""

import logging
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from drlrun.config.schema import RunConfig
from drlrun.core.errors import UsageError, require
from drlrun.core.text import printable
from drlrun.envs.actions import Actions
from drlrun.envs.make import describe
from drlrun.nets.network import Network
from drlrun.nets.policies import Policy
from drlrun.run.results import update_result
from drlrun.run.stored import load_config, load_policy, load_spaces, new_policy

ENCODER = ("features.", "encoder.")  # an encoder is of no use without the normaliser that fed it
ONLY_ENCODER = "To take only the encoder, set init.part=encoder."


def starting_weights(config: RunConfig) -> dict[str, Tensor]:
    """Entries of the policy's state, from the last checkpoint of the run that `init_from` names."""
    if not config.init_from:
        return {}
    try:
        return _fitting_weights(Path(config.init_from), config)
    except UsageError as error:
        raise UsageError(f"init_from={config.init_from} does not fit.\n{error}") from None


def report_start(config: RunConfig, folder: Path, policy: Policy, weights: dict[str, Tensor]) -> None:
    """Say what was loaded and what was not, to the user and in result.json."""
    loaded = list(dict.fromkeys(map(_part, weights)))
    fresh = dict.fromkeys(part for part in map(_part, policy.state_dict()) if part not in loaded)
    frozen = [part for part in loaded if config.init.freeze and part in ("normaliser", "encoder")]
    lists = {
        f"Loaded from {printable(str(config.init_from), 1000)}": loaded,
        "Frozen": frozen,
        "Fresh": [*fresh, "any critics", "optimisers"],
    }
    sentences = [f"{title}: {', '.join(parts)}." for title, parts in lists.items() if parts]
    logging.getLogger("drlrun").warning("%s", " ".join(sentences))
    update_result(folder, loaded=list(weights))


def _part(key: str) -> str:
    name = key.partition(".")[0]
    return "normaliser" if name == "features" else name


def _fitting_weights(run: Path, config: RunConfig) -> dict[str, Tensor]:
    source, theirs, ours = load_config(run), load_policy(run), new_policy(replace(config, init_from=None))
    trained, spaces, origin = load_spaces(run), describe(config.env), f"It was trained on {source.env.id}"
    require(
        trained.observations.parts == spaces.observations.parts, f"{origin}, with other observations than this env has."
    )
    _require_same_encoding(source, config)
    if config.init.part == "encoder" or config.init.freeze:
        for name, policy in ((source.algo.name, theirs), (config.algo.name, ours)):
            require(isinstance(policy, Network), f"{name}'s policy has no encoder to load or freeze.")
    if config.init.part == "policy":
        _require_same_outputs(source, config, theirs, ours, trained.actions, spaces.actions)

    prefixes = ENCODER if config.init.part == "encoder" else ""
    weights, places = ({k: x for k, x in p.state_dict().items() if k.startswith(prefixes)} for p in (theirs, ours))
    require(weights, f"Its {config.init.part} has no weights.")
    require(not config.init.freeze or any(key.startswith(ENCODER) for key in weights), "Its encoder has no weights.")
    for name in sorted(weights | places):
        their, our = (tuple(state[name].shape) if name in state else "missing" for state in (weights, places))
        require(their == our, f"Its {name} is {their}, and here it is {our}.")

    return weights


def _require_same_encoding(source: RunConfig, config: RunConfig) -> None:
    """Equal shapes are not enough: under another activation or scaling, the same weights mean something else."""
    theirs, ours = (
        {f"network.{key}": value for key, value in vars(each.network).items()}
        | {"env.normalize_observations": each.env.normalize_observations, "env.normalizer": each.env.normalizer}
        for each in (source, config)
    )
    for key, value in theirs.items():
        require(
            ours.get(key) == value,
            f"Its {key} is {value}, and here it is {ours.get(key)}. Leave that setting out, and it is taken over.",
        )


def _require_same_outputs(
    source: RunConfig, config: RunConfig, theirs: Policy, ours: Policy, *actions: Actions
) -> None:
    remedy = ONLY_ENCODER if isinstance(theirs, Network) and isinstance(ours, Network) else ""
    require(
        type(theirs) is type(ours),
        f"{source.algo.name} has a {type(theirs).__name__}, and {config.algo.name} a {type(ours).__name__}. {remedy}",
    )
    their, our = ((a.kind, a.shape, a.counts) for a in actions)
    require(their == our, f"It was trained on {source.env.id}, with other actions than this env has. {remedy}")
