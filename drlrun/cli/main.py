"""The `drlrun` program: find the command, run it, and turn its outcome into an exit status."""

import importlib
import sys
from typing import NoReturn

from drlrun.cli import COMMANDS
from drlrun.core.errors import RunError, UsageError, require, suggestion
from drlrun.core.exits import exit_after
from drlrun.core.shell import survive_any_encoding
from drlrun.core.text import printable

HELP = """\
usage: drlrun COMMAND [ARGUMENT...]

Deep reinforcement learning experiments, from a config to a verdict with error bars.

commands:
{commands}

examples:
  drlrun train                                    PPO on CartPole
  drlrun train algo=dqn env=acrobot algo.lr=1e-3
  drlrun train -m algo=ppo,a2c "seed=range(5)"    a sweep on all cores, then the comparison
  drlrun board                                    the curves of everything in outputs/
  eval "$(drlrun -sc install=bash)"               tab completion; also zsh and fish

`drlrun COMMAND --help` describes a command."""


def main(argv: list[str] | None = None) -> int:
    survive_any_encoding()
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except (UsageError, RunError) as error:
        text = "\n".join(printable(line.expandtabs(), 1000) for line in str(error).split("\n"))
        print(f"error: {text}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `drlrun list | head`
        return 141


def console() -> NoReturn:
    """The installed program."""
    exit_after(main)


def _dispatch(argv: list[str]) -> int:
    command, *arguments = argv or ["--help"]
    if command == "help" and arguments:
        return _dispatch([arguments[0], "--help"])
    if command in ("-h", "--help", "help"):
        print(HELP.format(commands="\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())))
        return 0
    if command == "--version":
        print("drlrun", importlib.import_module("importlib.metadata").version("drlrun"))
        return 0
    if command in ("-sc", "--shell-completion"):
        return importlib.import_module("drlrun.cli.completion").main(arguments)
    require("=" not in command and command != "-m", f"Name a command first: drlrun train {' '.join(argv)}")
    require(command in COMMANDS, f"Unknown command {command!r}. {suggestion(command, COMMANDS)}")
    return importlib.import_module(f"drlrun.cli.{command}").main(arguments)
