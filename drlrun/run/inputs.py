"""What an algorithm takes from outside the config: `algo.expert`, `algo.dataset` and `reward_from`.

A run copies them into its own folder and reads the copies ever after, so that it can be resumed wherever the originals
have gone.
"""

from pathlib import Path
from typing import Any

import torch
from gymnasium.envs.registration import parse_env_id

from drlrun.config.schema import RunConfig
from drlrun.config.values import dotted
from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.files import write_text
from drlrun.core.records import read_config
from drlrun.core.registry import lookup, registered
from drlrun.data.datasets import fit_dataset, read_npz
from drlrun.data.experts import Expert, FunctionExpert, OptimalExpert, PolicyExpert
from drlrun.data.minari import PREFIX, find_minari, read_minari
from drlrun.data.relabel import relabelled
from drlrun.data.transitions import Transitions
from drlrun.envs.make import Spaces, describe
from drlrun.envs.tabular import transition_table
from drlrun.nets.rewards import Reward
from drlrun.run import checkpoints
from drlrun.run.devices import require_device
from drlrun.run.results import code_sha256
from drlrun.run.rewards import load_reward, reward_checkpoint
from drlrun.run.stored import load_config, load_policy, load_spaces, policy_checkpoint
from drlrun.run.transfer import starting_weights

EXPERT = Path(layout.INPUTS, "expert")
REWARD = Path(layout.INPUTS, "reward")
STEPS = Path(layout.INPUTS, "steps.npz")
FITTED = "fitted/"  # the copy is in the agent's units, so its arrays must not pass for a dataset's


def load_inputs(config: RunConfig, folder: Path | None = None) -> dict[str, Any]:
    """The Blueprint's `reward`, and its `dataset` or else `expert`, where the config names them.

    `folder` may hold copies.
    """
    reward = _load_reward(_copy_or(config.reward_from, folder, REWARD), config) if config.reward_from else None
    inputs: dict[str, Any] = {"reward": reward} if reward else {}
    if name := getattr(config.algo, "dataset", None):
        if folder and (folder / STEPS).exists():
            arrays = checkpoints.read(folder / STEPS).section(FITTED)
            return inputs | {"dataset": Transitions(**{field: torch.as_tensor(x) for field, x in arrays.items()})}
        fields = set(lookup("algo", config.algo.name).dataset_fields) - ({"rewards"} if reward else set())
        dataset = _load_dataset(name, describe(config.env), fields)
        return inputs | {"dataset": relabelled(dataset, reward) if reward else dataset}
    if name := getattr(config.algo, "expert", None):
        return inputs | {"expert": _load_expert(_copy_or(name, folder, EXPERT), config)}
    return inputs


def keep_inputs(config: RunConfig, folder: Path, inputs: dict[str, Any]) -> None:
    if "dataset" in inputs and not (folder / STEPS).exists():
        arrays = {field: tensor.numpy(force=True) for field, tensor in inputs["dataset"]._asdict().items()}
        checkpoints.write(folder / STEPS, checkpoints.Checkpoint({}, checkpoints.prefixed(FITTED, arrays)))
    if isinstance(inputs.get("expert"), PolicyExpert):
        _keep_run(vars(config.algo)["expert"], folder / EXPERT, policy_checkpoint(inputs["expert"].policy, {}))
    if config.reward_from:
        _keep_run(config.reward_from, folder / REWARD, reward_checkpoint(inputs["reward"]))


def check_inputs(configs: list[RunConfig]) -> None:
    """Refuse before a sweep starts what its jobs would refuse one by one."""
    for device in {config.device for config in configs}:
        require_device(device)
    for config in {repr([c.env, c.algo.name, c.network.name, c.estimator]): c for c in configs}.values():
        code_sha256(config)  # now, as the files may be edited before a job that is forked from here starts
    keys = "name", "dataset", "expert"
    for config in {repr([c.env, c.reward_from, *map(vars(c.algo).get, keys)]): c for c in configs}.values():
        load_inputs(config)
    for config in {repr([c.env, c.algo, c.network, c.init_from, c.init]): c for c in configs}.values():
        starting_weights(config)


def _keep_run(original: str, copy: Path, weights: checkpoints.Checkpoint) -> None:
    if not layout.is_run(copy):
        checkpoints.save(copy, 0, weights)
        for name in layout.POLICY, layout.CONFIG:  # the config last, as it marks a run
            if Path(original, name).exists():
                write_text(copy / name, Path(original, name).read_text("utf-8"))


def _copy_or(name: str, folder: Path | None, copy: Path) -> str:
    return str(folder / copy) if folder and layout.is_run(folder / copy) else name


def _load_reward(name: str, config: RunConfig) -> Reward:
    require(layout.is_run(Path(name)), f"reward_from={name} is not a run's folder: it has no {layout.CONFIG}.")
    theirs = load_config(name)
    reward, origin = load_reward(Path(name), theirs), f"The reward in {name} was learned on {theirs.env.id}"
    require_same_spaces(load_spaces(name), describe(config.env), origin)
    return reward


def _load_dataset(name: str, spaces: Spaces, fields: set[str]) -> Transitions:
    path = Path(name)
    try:
        require(not layout.is_run(path), "It is a run. Give it as algo.expert, or record it with `drlrun collect`.")
        if name.startswith(PREFIX) or path.is_dir():
            return fit_dataset(read_minari(find_minari(name)), spaces, fields)
        require(path.is_file(), f"There is no such file. For a local Minari dataset, write {PREFIX}ID.")
        return fit_dataset(read_npz(path), spaces, fields)
    except UsageError as error:
        raise UsageError(f"Cannot use algo.dataset={name}\n{error}") from None


def _load_expert(name: str, config: RunConfig) -> Expert:
    spaces, functions = describe(config.env), registered("expert")
    if name == "auto":
        env_name = parse_env_id(config.env.id.rpartition(":")[2])[1].lower()
        name = next((known for known in functions if known.replace("_", "").lower() == env_name), name)
    if name in functions:
        return FunctionExpert(functions[name], spaces)
    if name == "auto" and (table := transition_table(config.env, spaces)):
        return OptimalExpert(table)
    problem = f"No expert is registered for {config.env.id}" if name == "auto" else f"There is no expert {name}"
    other_way = " Or give algo.dataset=FILE." if hasattr(config.algo, "dataset") else ""
    require(
        layout.is_run(Path(name)),
        f"{problem}. Set algo.expert to a run's folder or a registered expert ({', '.join(functions)}).{other_way}",
    )
    policy, trained_on = load_policy(name), dotted(read_config(Path(name))).get("env.id")
    require_same_spaces(load_spaces(name), spaces, f"The expert in {name} was trained on {trained_on}")
    require(not policy.features.memory_size, f"The policy in {name} has a memory, so it cannot label single steps.")
    return PolicyExpert(policy, spaces)


def require_same_spaces(theirs: Spaces, ours: Spaces, origin: str) -> None:
    """Refuse an env whose observations or actions a trained policy would misread."""
    facts: dict[str, list[Any]] = {
        "observations": [spaces.observations.parts for spaces in (theirs, ours)],
        "action masks": [spaces.observations.mask_size for spaces in (theirs, ours)],
        "actions": [(s.actions.kind, s.actions.low.tolist(), s.actions.high.tolist()) for s in (theirs, ours)],
    }
    for what, (their, our) in facts.items():
        remedy = "Set env.action_mask as it was there." if what == "action masks" else "Both need the same spaces."
        require(their == our, f"{origin}, with other {what} than this env has. {remedy}")
