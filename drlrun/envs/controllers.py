"""Small hand-written experts. Each maps one raw observation to the env's action."""

import math

import numpy as np

from drlrun.core.registry import register


@register("expert", "cartpole")
def cartpole(observation: np.ndarray) -> int:
    """Push the cart under the pole, which it first leans toward the middle of the track."""
    position, velocity, angle, spin = observation.tolist()
    return int(0.03 * position + 0.1 * velocity + angle + 0.3 * spin > 0)


@register("expert", "pendulum")
def pendulum(observation: np.ndarray) -> np.ndarray:
    """Pump or drain energy until the pendulum would just reach the top, then hold it there."""
    cos, sin, spin = observation.tolist()
    if cos > 0.85:
        torque = -10 * math.atan2(sin, cos) - 2 * spin
    else:
        surplus = spin**2 / 2 + 15 * (cos - 1)  # the energy beyond that of resting upright
        torque = -surplus * math.copysign(1, spin)
    return np.array([min(max(torque, -2), 2)], np.float32)
