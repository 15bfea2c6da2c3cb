"""Global random generators of a copy's own, for an env that calls `np.random`, `random` or `torch.rand`."""

import copy
import pickle
import random
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from drlrun.core.seeds import child_seed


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

    def __init__(self, env: gym.Env, names: Iterable[str]) -> None:
        super().__init__(env)
        self.streams = Streams(names)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        with self.streams:
            seed_generators(seed or 0, self.streams.chosen)
            return self.env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        with self.streams:
            return self.env.step(action)


def own_generators(values: Iterable[Any]) -> list[Any]:
    """Those of these objects that are random generators, in a form with `__getstate__` and `__setstate__`."""
    kinds = np.random.Generator, np.random.RandomState, random.Random
    chosen = [value for value in values if isinstance(value, kinds) and not isinstance(value, random.SystemRandom)]
    return [getattr(value, "bit_generator", value) for value in chosen]
