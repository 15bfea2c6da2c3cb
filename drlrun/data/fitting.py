"""Checking arrays from outside against an env's spaces, and turning them into the agent's units.

Each function takes the array's `name`, so that a refusal can give the field and the row.
"""

import numpy as np

from drlrun.core.errors import UsageError, require
from drlrun.envs.actions import Actions
from drlrun.envs.observations import Part

SLACK = 1e-5  # of a Box's range: rounding may put a recorded action just outside it


def fit_leaf(name: str, values: np.ndarray, part: Part) -> np.ndarray:
    """One leaf of the observations, as [row, size]. A Box's bounds are not held to, as many envs exceed their own."""
    values = fit_numbers(name, values, part.shape)
    if part.kind == "categories":
        _require_whole(name, values, np.array(part.starts), np.add(part.starts, part.counts) - 1)
    elif part.pixel_max:
        _require_whole(name, values, np.array(0), np.array(part.pixel_max))
    return values


def fit_actions(name: str, values: np.ndarray, actions: Actions) -> np.ndarray:
    values = fit_numbers(name, values, actions.env_shape)
    if actions.continuous:
        slack = SLACK * actions.scale
        outside = (values < actions.low - slack) | (values > actions.high + slack)
        _refuse_any(name, values, outside, f"the env takes {_span(actions.low, actions.high)}")
    else:
        _require_whole(name, values, actions.low, actions.high)
    return actions.from_env(values)


def fit_flags(name: str, values: np.ndarray, shape: tuple[int, ...] = ()) -> np.ndarray:
    values = fit_numbers(name, values, shape)
    _require_whole(name, values, np.array(0), np.array(1))
    return values.astype(bool)


def fit_numbers(name: str, values: np.ndarray, shape: tuple[int, ...] = ()) -> np.ndarray:
    """Finite numbers, as [row, size]. Axes of length one are not held to, so (N, 1) passes for (N,)."""
    require(values.dtype.kind in "biuf", f"{name} must hold numbers, but its dtype is {values.dtype}.")
    require(
        values.ndim and [n for n in values.shape[1:] if n != 1] == [n for n in shape if n != 1],
        f"Each row of {name} has shape {values.shape[1:]}, but the env's has shape {shape}.",
    )
    values = values.reshape(len(values), -1)
    if values.dtype.kind == "f":
        _refuse_any(name, values, ~(abs(values) <= np.finfo(np.float32).max), "it must be finite")
    return values


def require_allowed(name: str, chosen: np.ndarray, rows: np.ndarray, actions: Actions) -> None:
    """Refuse an action, in the agent's units, that the mask at the end of its observation's row rules out."""
    columns = chosen.reshape(len(chosen), -1) + np.cumsum([0, *actions.counts[:-1]])
    masked = np.take_along_axis(rows[:, -actions.width :], columns, 1) == 0
    _refuse_any(name, actions.to_env(chosen).reshape(columns.shape), masked, "the action mask rules that out")


def _require_whole(name: str, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    wrong = (values < low) | (values > high)
    if values.dtype.kind == "f":
        wrong |= values != values.round()
    _refuse_any(name, values, wrong, f"it must be a whole number from {_span(low, high)}")


def _refuse_any(name: str, values: np.ndarray, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise UsageError(f"Row {row} of {name} holds {values[row, column]:g}, but {rule}.")


def _span(low: np.ndarray, high: np.ndarray) -> str:
    return " to ".join(f"{ends.flat[0]:g}" if len(set(ends.flat)) == 1 else str(ends) for ends in (low, high))
