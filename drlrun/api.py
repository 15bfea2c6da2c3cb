"""Training and using policies from Python, as in a notebook."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from drlrun import run
from drlrun.analysis.runs import PathLike, Run, load_results
from drlrun.config.files import ConfigFiles
from drlrun.config.folders import run_folder
from drlrun.config.jobs import plan
from drlrun.core.errors import require
from drlrun.display.run import watch
from drlrun.envs.make import Spaces, describe
from drlrun.nets.policies import Policy
from drlrun.run.inputs import check_inputs


def train(*overrides: str, config_dirs: Sequence[str | Path] = (), quiet: bool = False) -> Run:
    """One run, as `drlrun train OVERRIDE...` would make it. Returns its folder, config, result and curves."""
    planned = plan(overrides, files=ConfigFiles(config_dirs))
    require(not planned.multirun, "These overrides describe a sweep. Run it with `drlrun train`, then load_results.")
    config = planned.jobs[0].config
    check_inputs([config])
    folder = run_folder(planned)
    with contextlib.nullcontext() if quiet else watch(config, folder) as progress:
        run.train(config, folder, progress)
    return load_results(folder)[0]


class TrainedPolicy:
    """Maps one observation, as the env gives it, to the env's greedy action. Call `reset` between episodes."""

    def __init__(self, module: Policy, spaces: Spaces) -> None:
        self.module, self.spaces = module, spaces
        self.reset()

    def reset(self) -> None:
        """Clear its memory, if it has one."""
        self.memory = torch.zeros(1, self.module.features.memory_size)

    def __call__(self, observation: Any, info: dict[str, Any] | None = None) -> Any:
        layout, info = self.spaces.observations, info or {}
        require(not layout.mask_size or "action_mask" in info, "This policy masks actions: pass the env's info too.")
        row = np.array(layout.row(observation, info), layout.dtype).reshape(1, -1)
        require(row.size == layout.size, f"This policy takes one observation from {layout.space}.")
        rows = torch.from_numpy(row)
        if self.memory.numel():
            rows = torch.cat([rows, self.memory], 1)
            self.memory = self.module.remember(rows)
        with torch.no_grad():
            return self.spaces.actions.to_env(self.module.greedy(rows).numpy())[0]


def load_policy(folder: Run | PathLike, best: bool = False) -> TrainedPolicy:
    """A run's latest policy, or the one that scored best in its evaluations."""
    path = folder.folder if isinstance(folder, Run) else Path(folder)
    return TrainedPolicy(run.load_policy(path, best), describe(run.load_config(path).env))
