"""The one copy of an env that can only exist once. Whoever needs the env borrows this copy."""

import atexit
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from drlrun.core.errors import require

_made: list[tuple[object, gym.Env]] = []  # the copy, after the settings that it was made with
_loans: set["Loan"] = set()


class Loan(gym.Wrapper):
    """The copy stays open between loans, until `release`."""

    def __init__(self, settings: object, make: Callable[[], gym.Env]) -> None:
        if _made and _made[0][0] != settings:
            require(not _loans, "This needs a second copy of the env, with other settings, but env.single is true.")
            release()
        if not _made:
            _made.append((settings, make()))
        super().__init__(_made[0][1])
        _loans.add(self)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.env.reset(seed=seed)  # a bare env may take no options

    def close(self) -> None:
        _loans.discard(self)


def on_loan() -> bool:
    return bool(_loans)


def release() -> None:
    """Close the copy, unless it is in use."""
    if _made and not _loans:
        _made.pop()[1].close()


@atexit.register
def _close() -> None:
    _loans.clear()
    release()
