"""What a user's classes keep outside `state_dict`: torch's optimisers and schedulers, counters, arrays, generators.

Building an agent makes the same objects every time, so each is known by the path that first leads to it. A checkpoint
holds those of their slots that have changed since, and a resume writes them into the newly built objects.
"""

import hashlib
import pickle
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from drlrun.algos.agent import Agent
from drlrun.algos.on_policy import Estimates
from drlrun.core.user_code import is_library
from drlrun.data.transitions import Episodes, Transitions
from drlrun.run.encoding import UnsavableError, decode, encode
from drlrun.run.slots import Slots


class Saved(NamedTuple):
    changes: list[Any]  # JSON
    arrays: dict[str, np.ndarray]
    unsaved: list[str]  # the names of what has changed and cannot be saved


class Belongings:
    """Make it right after the agent is built."""

    def __init__(self, agent: Agent) -> None:
        kinds = {kind.__module__ for module in agent.modules() for kind in type(module).__mro__}
        self.slots = Slots(agent, {name.partition(".")[0] for name in kinds if not is_library(name)})
        self.known: dict[str, Any] = {}
        self.names: dict[int, str] = {}
        waiting = deque([("self", agent)] if self.slots.packages else [])
        while waiting:
            path, item = waiting.popleft()
            if id(item) not in self.names and not isinstance(item, str | int | float | np.generic | None):
                self.known[path], self.names[id(item)] = item, path
                waiting += self.slots.children(path, item)
        for kind in Transitions, Episodes, Estimates, type(agent.config):  # so that new ones can be saved
            self.known[self.names.setdefault(id(kind), kind.__name__)] = kind
        self.first = {(path, slot): self._digest(value) for path, slot, value in self._contents()}
        self.first_pickles = {path: _pickled(item) for path, item in self.known.items() if self.slots.is_closed(item)}

    def state(self) -> Saved:
        saved = Saved([], {}, [])
        for path, slot, value in self._contents():
            if self._digest(value) != self.first.get((path, slot), b""):
                try:
                    saved.changes.append([path, slot, encode(value, self.names, saved.arrays)])
                except UnsavableError as error:
                    saved.unsaved.append(f"{_shown(path, slot or self._unsavable_key(value))} ({error})")
        for path, first in self.first_pickles.items():
            if isinstance(item := self.known[path], Iterator) or _pickled(item) != first:
                saved.unsaved.append(f"{_shown(path, '')} ({type(item).__name__})")
        return saved

    def restore(self, changes: list[Any], arrays: dict[str, Any]) -> list[str]:
        """Returns the names of what has no place any more, as the user's code has been edited."""
        homeless = []
        for path, slot, tree in changes:
            try:
                self.slots.write(self.known[path], slot, decode(tree, self.known, arrays))
            except KeyError:
                homeless.append(_shown(path, slot))
        return homeless

    def _contents(self) -> Iterator[tuple[str, str, Any]]:
        return ((path, *pair) for path, item in self.known.items() for pair in self.slots.read(item).items())

    def _unsavable_key(self, value: Any) -> str:
        """Of a dict, such as that of a module's submodules, the name of the first entry that cannot be saved."""
        for key, entry in value.items() if isinstance(value, dict) else ():
            try:
                encode(entry, self.names, {})
            except UnsavableError:
                return key if isinstance(key, str) and key.isidentifier() else ""
        return ""

    def _digest(self, value: Any) -> bytes | None:
        arrays: dict[str, np.ndarray] = {}
        try:
            digest = hashlib.sha256(repr(encode(value, self.names, arrays)).encode())
        except UnsavableError:
            return _pickled(value)
        for array in arrays.values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.digest()


def _pickled(item: Any) -> bytes | None:
    """Only to see whether another library's object changes. One that cannot be pickled, such as a file, is let be."""
    try:
        return hashlib.sha256(pickle.dumps(item)).digest()
    except Exception:  # each class fails in its own way
        return None


def _shown(path: str, slot: str) -> str:
    name = f"{path}.{slot}" if slot else path
    return re.sub(r"\._(modules|buffers|parameters)\b", "", name)
