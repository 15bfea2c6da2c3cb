"""Whether a function is worth another recording. That depends on its past, which a checkpoint therefore holds."""

import collections
import contextvars
import dataclasses
from typing import Any, Self

MOST_RECORDINGS = 16  # that a function keeps, and that it gets before any has paid for itself
PAYBACK = 200  # replays that surely save the time of one recording


@dataclasses.dataclass
class Past:
    """Of one function."""

    replays: int = 0
    recordings: int = 0
    kept: list[str] = dataclasses.field(default_factory=list)  # the digests of the latest recordings
    replaced_at: int = 0  # the number of replays when an object that it uses was last replaced
    cause: str = ""  # of the latest recording that was not the first
    given_up: bool = False  # whether it runs eagerly from now on

    def allows(self, digest: str, replaced: bool) -> bool:
        """Count a new recording. One that a resumed run only makes again has a known digest, and is free."""
        if replaced:
            age, self.replaced_at = self.replays - self.replaced_at, self.replays
            return age >= PAYBACK
        if digest not in self.kept:
            self.kept = [*self.kept, digest][-MOST_RECORDINGS:]
            self.recordings += 1
        return self.recordings <= MOST_RECORDINGS + self.replays // PAYBACK


class History:
    """Of all functions of a run, by name. A replay and an eager call round differently, so exact resume needs it."""

    def __init__(self) -> None:
        self.pasts: dict[str, Past] = collections.defaultdict(Past)
        self.logged: set[str] = set()  # one line of a network can make several functions eager, and is named once

    def __enter__(self) -> Self:
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._token)

    def state(self) -> dict[str, Any]:
        return {name: dataclasses.asdict(past) for name, past in self.pasts.items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, fields in state.items():
            vars(self.pasts[name]).update(fields)


_CURRENT: contextvars.ContextVar[History | None] = contextvars.ContextVar("history", default=None)


def current_history() -> History:
    """Outside a run, each function has its own."""
    return _CURRENT.get() or History()
