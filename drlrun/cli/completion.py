"""Tab completion of commands, groups and keys, installed as Hydra's is: `eval "$(drlrun -sc install=bash)"`."""

import os
from itertools import pairwise
from pathlib import Path

from drlrun.cli import COMMANDS
from drlrun.config.catalog import GROUPS, all_keys, option_files
from drlrun.core.errors import require

_BASH = "complete -o nospace -o default -C 'drlrun -sc query=bash' drlrun"
SCRIPTS = {
    "install=bash": _BASH,
    "install=zsh": f"autoload -U +X bashcompinit && bashcompinit && {_BASH}",
    "install=fish": "complete -c drlrun -a '(COMP_LINE=(commandline -cp) drlrun -sc query=fish)'",
    "uninstall=bash": "complete -r drlrun",
    "uninstall=zsh": "compdef -d drlrun",
    "uninstall=fish": "complete -e -c drlrun",
}
TAKE_OVERRIDES = ("train", "tune", "variance")
SPECIAL = {"preset": ["none"], "network": ["auto"], "engine": ["tape", "eager"]}


def main(argv: list[str]) -> int:
    request = argv[0] if argv else ""
    if not request.startswith("query="):
        require(request in SCRIPTS, f"-sc takes one of: {', '.join(SCRIPTS)}.")
        print(SCRIPTS[request])
        return 0
    line = os.environ.get("COMP_LINE", "")
    line = line[: int(os.environ.get("COMP_POINT", len(line)))]
    # Bash breaks words at "=", and passes the piece that it will replace.
    kept = len(line.split(" ")[-1]) - len(argv[2]) if len(argv) > 2 else 0
    for match in complete(line):
        print(match[max(kept, 0) :] + ("" if match.endswith(("=", ".")) or request == "query=fish" else " "))
    return 0


def complete(line: str) -> list[str]:
    """The ways to finish the last word of a command line. With none, the shell offers file names."""
    *before, word = line.lstrip().split(" ")
    before = [earlier for earlier in before if earlier]
    if len(before) == 1:
        return [command for command in COMMANDS if command.startswith(word)]
    if len(before) < 2 or before[1] not in TAKE_OVERRIDES or before[-1] in ("--config-dir", "-cd"):
        return []
    key, equals, value = word.partition("=")
    if equals:
        folders = [Path(path) for flag, path in pairwise(before) if flag in ("--config-dir", "-cd")]
        options = [*(option_files(key, folders) if key in GROUPS else ()), *SPECIAL.get(key, ())]
        last = value.rpartition(",")[2]
        return [word + option[len(last) :] for option in options if option.startswith(last)]
    depth = word.count(".") + 1
    names = [name.split(".") for name in all_keys() if name.startswith(word) and not name.endswith(".name")]
    return sorted({".".join(name[:depth]) + ("." if len(name) > depth else "=") for name in names})
