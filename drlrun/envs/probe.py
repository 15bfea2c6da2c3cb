"""Trying an env out for a few steps, to learn how its copies must be handled. It changes no random stream."""

import contextlib
import copy
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from drlrun.core.errors import UsageError, require
from drlrun.core.text import printable
from drlrun.envs.ids import find_spec
from drlrun.envs.make import RUNNING_STATISTICS, Spaces, checked_row, make_env
from drlrun.envs.masks import MASK
from drlrun.envs.old_api import explained
from drlrun.envs.remote import RemoteEnv
from drlrun.envs.rewards import OWN_REWARD, as_number
from drlrun.envs.settings import EnvConfig
from drlrun.envs.streams import (
    UNSEEDED,
    OwnStreams,
    Streams,
    generator_states,
    generators,
    own_generators,
    own_spaces,
    seed_generators,
)
from drlrun.envs.wrappers import is_shipped, layers, read_entry

CALLS = 16  # of reset or step, in a trial
MOST_COLUMNS = 256  # of an observation that are compared
# Whether another copy plays alongside, in each trial. The order has no period for an env's own cycle to match. Noise
# puts all 16 of one kind above all 16 of the other with a chance of 3 in a billion.
TOGETHER = [bin(number).count("1") % 2 for number in range(32)]
SINGLE = "If it can only exist once, as a robot or an outside simulator can, add env.single=true."


@dataclass(frozen=True)
class Habits:
    streams: tuple[str, ...] = ()  # the generators that it draws from, and that its reset does not seed
    repeats: bool = True  # whether a seed and the actions decide an episode, whatever came before


_known: dict[object, Habits] = {}


def habits_of(config: EnvConfig) -> Habits:
    """Refuses an env whose copies disturb each other, or whose wrappers adapt its observations as they go."""
    if not config.probe:
        return Habits()
    spec = find_spec(config.id)
    wrappers = [*(x.entry_point for x in spec.additional_wrappers), *(read_entry(x)[0] for x in config.wrappers)]
    code = spec.entry_point, *wrappers
    if all(map(is_shipped, code)):
        return Habits()
    if config.single:  # a robot is not to be played with
        return Habits(tuple(generators()))
    key = code, repr((spec.kwargs, replace(config, num_envs=1)))
    if key not in _known:
        with Streams(generators()), explained():
            seed_generators(0, generators())
            _known[key] = _probe(config)
    return _known[key]


def _probe(config: EnvConfig) -> Habits:
    with _copy_of(config, local=True) as env:
        spaces, before = Spaces.of(env, config), generator_states()
        _trial(env, spaces)
        streams = tuple(name for name, state in generator_states().items() if state != before.get(name))
        repeats = _repeats(OwnStreams(env, streams), spaces)
        *wrappers, _ = layers(env)
        wrapped = any(not is_shipped(type(layer)) for layer in wrappers)
        noisy = any(own_generators(vars(layer).values()) for layer in wrappers)
    if not repeats:
        with _copy_of(config, (*streams, UNSEEDED), local=True) as env:
            _trial(env, spaces)  # so that any state of its own has moved on just as far
            if repeats := _repeats(env, spaces):
                streams = (*streams, UNSEEDED)
    adapts = wrapped and not (repeats or noisy) and _wrappers_adapt(config, spaces, streams)
    require(not adapts, RUNNING_STATISTICS.format(f"A wrapper of {config.id}"))
    with _copy_of(config, streams) as env, _copy_of(config, streams) as other:
        require(
            not _disturbs(other, env, spaces),
            f"Copies of {config.id} disturb each other: one plays differently while another is in use. If they share "
            f"a global or class variable, set it on self in __init__, or add env.subprocesses=true. {SINGLE} "
            "If what they share does no harm, set env.probe=false.",
        )
    return Habits(streams, repeats)


def _copy_of(config: EnvConfig, streams: tuple[str, ...] = (), local: bool = False) -> contextlib.closing[Any]:
    """The env has been made once already, to learn its spaces."""
    with contextlib.ExitStack() as stack:
        try:
            if local or not config.subprocesses:
                return contextlib.closing(make_env(config, streams))
            stack.callback((env := RemoteEnv(config, streams, seed=0)).close)
            env.wait_until_made()
        except UsageError:
            raise
        except Exception as error:
            cause = printable(f"{type(error).__name__}: {error}".strip().splitlines()[-1])
            raise UsageError(f"A second copy of {config.id} could not be made ({cause}). {SINGLE}") from None
        stack.pop_all()
        return contextlib.closing(env)


def _calls(env: Any, spaces: Spaces, seed: int) -> Iterator[np.ndarray]:
    """Random play that follows from the seed. For each reset or step: what is observed, paid, and whether it ended."""
    random, actions = np.random.default_rng(seed), spaces.actions
    ended, info = True, dict[str, Any]()
    while True:
        episode, scores = int(random.integers(2**31)), random.uniform(-1, 1, actions.width)
        if ended:
            (observation, info), reward, ended = env.reset(seed=episode), 0.0, False
        else:
            if not actions.continuous:
                legal = scores + 2 * (info[MASK] > 0 if spaces.observations.mask_size else 0)
                scores = np.array([part.argmax() for part in np.split(legal, np.cumsum(actions.counts)[:-1])])
            action = actions.to_env(scores.astype(actions.dtype).reshape(1, *actions.shape))[0]
            observation, reward, terminated, truncated, info = env.step(action)
            reward, ended = (info or {}).get(OWN_REWARD, reward), bool(terminated or truncated)
        row = checked_row(spaces, observation, info)
        yield np.array([*row[:: len(row) // MOST_COLUMNS + 1], as_number(reward), ended], np.float64)


def _trial(env: gym.Env, spaces: Spaces, between: Callable[[], object] = lambda: None) -> np.ndarray:
    calls = _calls(env, spaces, seed=0)
    return np.array([(next(calls), between())[0] for _ in range(CALLS)])


def _repeats(env: gym.Env, spaces: Spaces) -> bool:
    return np.array_equal(_trial(env, spaces), _trial(env, spaces), equal_nan=True)


def _disturbs(other: gym.Env, env: gym.Env, spaces: Spaces) -> bool:
    """Whether some number is always higher, or always lower, while the other copy plays too."""
    low, high = [np.inf, np.inf], [-np.inf, -np.inf]
    for number, together in enumerate(TOGETHER):
        for _ in range(number % 3):  # copies may take turns at one list of starts, which must not fall into step
            env.reset(seed=0)
        trial = _trial(env, spaces, _turns_of(other, spaces)) if together else _trial(env, spaces)
        low[together], high[together] = np.minimum(low[together], trial), np.maximum(high[together], trial)
        if number and not np.any((low[0] > high[1]) | (low[1] > high[0])):
            return False
    return True


def _turns_of(env: gym.Env, spaces: Spaces) -> Callable[[], None]:
    """Each call plays one step, and leaves alone any generator that all copies share: that does them no harm."""
    own_spaces(env.unwrapped)
    holders = [holder for layer in layers(env) for holder in (layer, type(layer), inspect.getmodule(type(layer)))]
    calls = _calls(env, spaces, seed=1)

    def turn() -> None:
        shared = [
            (holder, name, value, generator, generator.__getstate__())
            for holder in holders
            for name, value in getattr(holder, "__dict__", {}).items()
            for generator in own_generators([value])
        ]
        next(calls)
        for holder, name, value, generator, state in shared:
            generator.__setstate__(state)
            setattr(holder, name, value)  # a reset may have made a new one

    return turn


def _wrappers_adapt(config: EnvConfig, spaces: Spaces, streams: tuple[str, ...]) -> bool:
    """Whether they show the same states differently, by what a copy has seen before. Counting episodes is not that."""

    def after(seed: int) -> tuple[np.ndarray, list[Any], list[Any]]:
        with _copy_of(config, streams, local=True) as env:
            seen = _spy_on(env.unwrapped)
            for episode in range(CALLS // 2):  # a reset and a step each, so that any counter ends up the same
                list(itertools.islice(_calls(env, spaces, seed + episode), 2))
            split = len(seen)
            return _trial(env, spaces)[:, :-2], seen[:split], seen[split:]

    (shown, past, states), (other, other_past, other_states) = after(1), after(1 + CALLS)
    if data_equivalence(past, other_past, exact=True):  # every episode begins alike, so compare with having no past
        with _copy_of(config, streams, local=True) as env:
            other_states = _spy_on(env.unwrapped)
            other = _trial(env, spaces)[:, :-2]
    differs = data_equivalence(states, other_states, exact=True) and (shown != other).any(1).mean() > 0.5
    return bool(differs and np.array_equal(shown, after(1)[0]))  # and not by chance


def _spy_on(env: gym.Env) -> list[Any]:
    """A list that grows by each observation of this env."""
    seen = []

    def spied(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        seen.append(copy.deepcopy(result[0]))
        return result

    vars(env).update({name: functools.partial(spied, getattr(env, name)) for name in ("reset", "step")})
    return seen
