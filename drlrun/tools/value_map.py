"""A picture of a tabular run's values and greedy actions, beside the exact ones."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from torch import Tensor

from drlrun.core.errors import UsageError, require
from drlrun.core.files import writing
from drlrun.core.registry import lookup
from drlrun.core.text import printable
from drlrun.envs.grids import GAP, Grid, grid_of
from drlrun.envs.tabular import Table, transition_table
from drlrun.evaluation.exact import probabilities
from drlrun.maths.exact import action_values, always, greedy_actions, occupancy, optimal_values, policy_values, uniform
from drlrun.run import checkpoints
from drlrun.run.build import build_agent
from drlrun.run.diagnostics import predicted_returns
from drlrun.run.inputs import load_inputs
from drlrun.run.state import AGENT, restore_agent
from drlrun.run.stored import load_config
from drlrun.tools.playback import Playback

SHADES = ListedColormap(colormaps["YlGnBu"](np.linspace(0, 0.6, 256))).with_extremes(bad="0.85")  # text reads on all
WRONG = "#d00000"
CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
MOST_NUMBERS = 100  # with more cells than this, colour alone gives the values


@dataclass(frozen=True)
class Panel:
    title: str
    values: Tensor
    actions: Tensor | None


def draw_values(playback: Playback, path: Path) -> None:
    config = playback.config
    table = transition_table(config.env, playback.spaces)
    if table is None:
        raise UsageError(f"--values needs an env with a transition table, like FrozenLake. {config.env.id} has none.")
    require(not playback.policy.features.memory_size, "--values draws one action for each state, so no memory.")
    gamma, grid = config.algo.gamma, grid_of(config.env)
    reachable = (occupancy(table, uniform(table), len(table.start)).sum(0) > 0).numpy()
    panels = value_panels(playback, table)
    optimal = panels[-1]
    shown = np.concatenate([panel.values.numpy()[reachable] for panel in (panels[0], optimal)])
    colours = ScalarMappable(Normalize(*np.nanquantile(shown, [0, 1])), SHADES)

    rows, columns = grid.states.shape
    cell = min(0.8, 5.5 / columns if rows * columns > MOST_NUMBERS else 7.5 / columns)  # inches
    down, across = (len(panels), 1) if columns > 2 * rows else (1, len(panels))
    size = max(across * columns * cell + 1.2, 7.5), down * (rows * cell + 0.4) + 1
    figure = Figure(figsize=size, layout="constrained")
    all_axes = figure.subplots(down, across, gridspec_kw={"wspace": 0.06})
    for axes, panel in zip(all_axes, panels, strict=True):
        _draw(axes, panel, optimal, grid, reachable, colours, cell)
    figure.colorbar(colours, ax=all_axes, shrink=0.8, extend="min")
    figure.suptitle(printable(f"{config.algo.name} on {config.env.id}, γ = {gamma:g}"), parse_math=False)
    note = "Red actions are not optimal. No action is ever taken in a grey state."
    figure.supxlabel(f"{note}\n{grid.caption}".strip(), fontsize=9)
    with writing(path):
        figure.savefig(path, dpi=120)


def value_panels(playback: Playback, table: Table) -> list[Panel]:
    """The last is the optimum. Where several actions are optimal it shows the policy's, so any other is a mistake."""
    gamma = playback.config.algo.gamma
    with torch.no_grad():
        distribution = playback.policy(table.observations)
        estimates = None if playback.best else _estimates(playback, table)
    actions, optimal = distribution.mode(), optimal_values(table, gamma)
    if lookup("algo", playback.config.algo.name).judged_greedily:
        exact = Panel("Exact values of the greedy policy", policy_values(table, always(actions, table), gamma), actions)
    else:
        exact = Panel(
            "Exact values of the policy", policy_values(table, probabilities(distribution, table), gamma), None
        )
    return [
        *([] if estimates is None else [Panel("Learned values", estimates, exact.actions)]),
        exact,
        Panel(
            "Optimal values and actions", optimal, greedy_actions(table, action_values(table, optimal, gamma), actions)
        ),
    ]


def _estimates(playback: Playback, table: Table) -> Tensor | None:
    """The critic is saved only with the whole agent, in the latest checkpoint."""
    config, checkpoint = load_config(playback.run), checkpoints.latest(playback.run, AGENT, in_memory=False)
    assert checkpoint
    agent = build_agent(config, **load_inputs(config, playback.run))
    with closing(agent.experience):
        restore_agent(agent, checkpoint.section(AGENT))
        return predicted_returns(agent, table.observations)


def _draw(
    axes: Axes, panel: Panel, optimal: Panel, grid: Grid, reachable: np.ndarray, colours: ScalarMappable, cell: float
) -> None:
    values = np.where(reachable, panel.values.numpy(), np.nan)[grid.states]
    pixels = colours.to_rgba(values)
    pixels[grid.states == GAP] = 1
    axes.imshow(pixels)
    axes.set_axis_off()
    axes.set_title(panel.title, fontsize=11)
    numbered = grid.states.size <= MOST_NUMBERS
    size = 72 * cell * (0.33 if numbered else 0.65)  # points
    for (row, column), state in np.ndenumerate(grid.states):
        if state == GAP or not reachable[state]:
            continue
        if panel.actions is not None and optimal.actions is not None:
            action = panel.actions[state]
            colour = "black" if action == optimal.actions[state] else WRONG
            axes.text(column, row - 0.13 * numbered, grid.actions[action], color=colour, size=size, **CENTRED)
        if numbered:
            axes.text(column, row + 0.28, f"{values[row, column]:.3g}", size=size / 2, **CENTRED)
