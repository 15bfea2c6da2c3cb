"""The failures that drlrun explains in a few lines, without a traceback."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """A bad config, path or dataset, refused before any work. Exit status 2."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a page of drlrun's own frames."""
        return [f"UsageError: {self}"]


class RunError(Exception):
    """A run that cannot go on, such as one whose env gave a reward of NaN. Exit status 1."""


class DivergedError(RunError):
    """A run whose losses, weights or actions are no longer finite. It counts against its settings."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UsageError(message)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The sentence that follows "unknown X": the nearest right spelling, or else all of them."""
    by_lowercase = {choice.lower(): choice for choice in sorted(choices)}
    nearest = difflib.get_close_matches(word.lower(), by_lowercase, n=1)
    return (
        f"Did you mean {by_lowercase[nearest[0]]}?" if nearest else f"Choose from: {', '.join(by_lowercase.values())}."
    )
