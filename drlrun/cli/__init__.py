"""The command line: a small module per command, which parses, calls and prints."""

import argparse
import contextlib
import gc
from collections.abc import Iterator
from typing import NoReturn

from drlrun.core.errors import UsageError, suggestion

COMMANDS = {
    "train": "one run, or with -m a sweep that ends with a comparison",
    "tune": "search for hyperparameters",
    "resume": "continue a run, or every unfinished run of a sweep",
    "eval": "evaluate a run's policy, or film it",
    "compare": "say which setting is better, and how sure that is",
    "board": "show the curves in TensorBoard",
    "variance": "measure the bias and variance of each policy-gradient estimator",
    "collect": "record a run's episodes as a dataset",
    "export": "write a run's policy as .pt2 or .onnx",
    "list": "list the algorithms, estimators, networks, envs and experiments",
}


class Parser(argparse.ArgumentParser):
    @property
    def options(self) -> list[str]:
        return [option for option in self._option_string_actions if option.startswith("--")]

    def error(self, message: str) -> NoReturn:
        flags = [word.split("=")[0] for word in message.split() if word.startswith("--")]
        if message.startswith("unrecognized") and flags:
            message = f"unknown option {flags[0]}. {suggestion(flags[0], self.options)}"
        raise UsageError(
            f"{message[0].upper()}{message[1:]}{'' if message[-1] in '.?' else '.'} See `{self.prog} --help`."
        )


def make_parser(command: str, doc: str | None) -> Parser:
    """A parser whose help is the command's docstring: a summary, then the options, then the rest."""
    summary, _, rest = (doc or "").partition("\n")
    return Parser(
        prog=f"drlrun {command}",
        description=summary,
        epilog=rest.strip("\n"),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Spare the garbage collector what the block imports. It would scan torch over and over, for half a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # recording a tape makes thousands of objects, all of them needed
        gc.enable()
