"""The rules of Gymnasium's five classic-control envs as tensor functions, which the tape can replay.

A state is a float64 [variable, env] tensor. An action is in the env's own units.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

Outcome = tuple[Tensor, Tensor, Tensor]  # the next state, the reward, and whether the episode terminates


@dataclass(frozen=True)
class Physics:
    """Its fields are the env's kwargs that it models."""

    start_low: ClassVar[tuple[float, ...]]  # an episode starts uniformly in this box
    start_high: ClassVar[tuple[float, ...]]

    def step(self, state: Tensor, action: Tensor) -> Outcome:
        raise NotImplementedError

    def observe(self, state: Tensor) -> Tensor:
        return state


class CartPole(Physics):
    start_low, start_high = (-0.05,) * 4, (0.05,) * 4

    def step(self, state: Tensor, action: Tensor) -> Outcome:
        _, speed, angle, spin = state
        sin, cos = angle.sin(), angle.cos()
        mass, pole_mass, half_length = 1.1, 0.1, 0.5
        lever = pole_mass * half_length / mass
        push = (2 * action - 1) * (10 / mass) + lever * spin * spin * sin
        spin_up = (9.8 * sin - cos * push) / (half_length * 4 / 3 - lever * cos * cos)
        state = state + 0.02 * torch.stack([speed, push - lever * spin_up * cos, spin, spin_up])
        return state, torch.ones_like(angle), (state[0].abs() > 2.4) | (state[2].abs() > math.radians(12))


@dataclass(frozen=True)
class Pendulum(Physics):
    g: float = 10.0
    start_low, start_high = (-math.pi, -1), (math.pi, 1)

    def step(self, state: Tensor, action: Tensor) -> Outcome:
        angle, spin = state
        cost = _wrapped(angle).square() + 0.1 * spin.square() + 0.001 * action.square()
        spin = (spin + 0.05 * (1.5 * self.g * angle.sin() + 3 * action)).clamp(-8, 8)
        return torch.stack([angle + 0.05 * spin, spin]), -cost, torch.zeros_like(angle, dtype=torch.bool)

    def observe(self, state: Tensor) -> Tensor:
        angle, spin = state
        return torch.stack([angle.cos(), angle.sin(), spin])


class MountainCar(Physics):
    start_low, start_high = (-0.6, 0), (-0.4, 0)

    def step(self, state: Tensor, action: Tensor) -> Outcome:
        state, arrived = self.drive(state, 0.001 * (action - 1), goal=0.5)
        return state, -torch.ones_like(action), arrived

    def drive(self, state: Tensor, push: Tensor, goal: float) -> tuple[Tensor, Tensor]:
        position, speed = state
        speed = (speed + push - 0.0025 * (3 * position).cos()).clamp(-0.07, 0.07)
        position = (position + speed).clamp(-1.2, 0.6)
        speed = torch.where(position == -1.2, speed.clamp(min=0), speed)  # the wall stops it dead
        return torch.stack([position, speed]), (position >= goal) & (speed >= 0)


class ContinuousMountainCar(MountainCar):
    def step(self, state: Tensor, action: Tensor) -> Outcome:
        state, arrived = self.drive(state, 0.0015 * action, goal=0.45)
        return state, 100 * arrived.double() - 0.1 * action.square(), arrived


class Acrobot(Physics):
    start_low, start_high = (-0.1,) * 4, (0.1,) * 4

    def step(self, state: Tensor, action: Tensor) -> Outcome:
        torque, dt = action - 1, 0.2
        k1 = self.slope(state, torque)  # one step of fourth-order Runge-Kutta
        k2 = self.slope(state + dt / 2 * k1, torque)
        k3 = self.slope(state + dt / 2 * k2, torque)
        k4 = self.slope(state + dt * k3, torque)
        shoulder, elbow, shoulder_spin, elbow_spin = state + dt / 6 * (k1 + 2 * (k2 + k3) + k4)
        spins = shoulder_spin.clamp(-4 * math.pi, 4 * math.pi), elbow_spin.clamp(-9 * math.pi, 9 * math.pi)
        raised = shoulder.cos() + (shoulder + elbow).cos() < -1
        return torch.stack([_wrapped(shoulder), _wrapped(elbow), *spins]), raised.double() - 1, raised

    def slope(self, state: Tensor, torque: Tensor) -> Tensor:
        """Sutton and Barto's equations of motion, for two links of unit length, mass and moment of inertia."""
        shoulder, elbow, shoulder_spin, elbow_spin = state
        bend, reach = 0.5 * elbow.sin(), elbow.cos()
        inertia, coupling = 3.5 + reach, 1.25 + 0.5 * reach
        outer = 4.9 * (shoulder + elbow).sin()
        inner = outer + 14.7 * shoulder.sin() - bend * elbow_spin * (elbow_spin + 2 * shoulder_spin)
        share = coupling / inertia
        elbow_up = (torque + share * inner - bend * shoulder_spin.square() - outer) / (1.25 - share * coupling)
        return torch.stack([shoulder_spin, elbow_spin, -share * elbow_up - inner / inertia, elbow_up])

    def observe(self, state: Tensor) -> Tensor:
        cos, sin = state[:2].cos(), state[:2].sin()
        return torch.stack([cos[0], sin[0], cos[1], sin[1], state[2], state[3]])


def _wrapped(angle: Tensor) -> Tensor:
    return (angle + math.pi) % (2 * math.pi) - math.pi


BY_ENTRY_POINT = {
    "gymnasium.envs.classic_control.cartpole:CartPoleEnv": CartPole,
    "gymnasium.envs.classic_control.pendulum:PendulumEnv": Pendulum,
    "gymnasium.envs.classic_control.mountain_car:MountainCarEnv": MountainCar,
    "gymnasium.envs.classic_control.continuous_mountain_car:Continuous_MountainCarEnv": ContinuousMountainCar,
    "gymnasium.envs.classic_control.acrobot:AcrobotEnv": Acrobot,
}
