"""Random generators that an env's reset does not seed, such as `np.random`: each copy's own, seeded by episode."""

import copy
import pickle
import random
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from drlrun.core.seeds import child_seed

UNSEEDED = "unseeded"  # the name for the generators that an env holds itself, or in its spaces


class Access(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]
    seed: Callable[[int], object]


def generators() -> dict[str, Access]:
    """Torch's only counts once it is loaded, which an env's process may never need."""
    found = {
        "numpy": Access(np.random.get_bit_generator, np.random.set_bit_generator, np.random.seed),  # type: ignore[attr-defined]
        "python": Access(random.getstate, random.setstate, random.seed),
    }
    if torch := sys.modules.get("torch"):
        own = torch.default_generator
        found["torch"] = Access(own.get_state, own.set_state, own.manual_seed)
    return found


def seed_generators(seed: int, chosen: dict[str, Access]) -> None:
    for name, access in chosen.items():
        access.seed(child_seed(seed, name) % 2**32)


def generator_states() -> dict[str, bytes]:
    """Equal as long as nothing is drawn."""
    states = {name: access.get() for name, access in generators().items()}
    return {name: pickle.dumps(state.numpy() if name == "torch" else state) for name, state in states.items()}


class Streams:
    """Inside `with`, the named generators go on from where they were at the end of the last one."""

    def __init__(self, names: Iterable[str]) -> None:
        self.chosen = {name: access for name, access in generators().items() if name in names}
        self.states = {name: copy.deepcopy(access.get()) for name, access in self.chosen.items()}

    def swap(self, *_: object) -> None:
        for name, access in self.chosen.items():
            state, self.states[name] = self.states[name], access.get()
            access.set(state)

    __enter__ = __exit__ = swap


class OwnStreams(gym.Wrapper):
    """Each episode's draws follow from its seed, as those from `np_random` do."""

    def __init__(self, env: gym.Env, names: tuple[str, ...]) -> None:
        super().__init__(env)
        self.streams = Streams(names)
        self.spaces = own_spaces(env.unwrapped) if UNSEEDED in names else None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self.spaces:
            gym.Env.reset(self.unwrapped, seed=seed)  # which its own may forget
            for number, held in enumerate([*self.spaces, *own_generators(vars(self.unwrapped).values())]):
                _seed(held, child_seed(seed or 0, UNSEEDED, number) % 2**32)
        with self.streams:
            seed_generators(seed or 0, self.streams.chosen)
            return self.env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        with self.streams:
            return self.env.step(action)


def own_spaces(env: gym.Env) -> list[gym.Space]:
    """Each space has a generator, so give the env copies of any that its class holds for all."""
    names = "observation_space", "action_space"
    vars(env).update({name: copy.deepcopy(getattr(env, name)) for name in names})
    return [getattr(env, name) for name in names]


def own_generators(values: Iterable[Any]) -> list[Any]:
    """Those of these objects that are random generators, in a form with `__getstate__` and `__setstate__`."""
    kinds = np.random.Generator, np.random.RandomState, random.Random
    chosen = [value for value in values if isinstance(value, kinds) and not isinstance(value, random.SystemRandom)]
    return [getattr(value, "bit_generator", value) for value in chosen]


def _seed(held: Any, seed: int) -> None:
    if isinstance(held, np.random.BitGenerator):
        held.state = type(held)(seed).state
    else:
        held.seed(seed)
