"""List what a run can be made of: algorithms, estimators, networks, envs and experiments.

examples:
  drlrun list
  drlrun list algo                                     one group; `preset` is listed only when named
  drlrun list --config-dir conf "plugins=[my_module]"  with your own configs and plugins
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drlrun.cli import importing, make_parser
from drlrun.core.errors import require, suggestion

if TYPE_CHECKING:
    from drlrun.config.files import ConfigFiles

HEADINGS = {
    "algo": ("Actions", ""),
    "estimator": ("Target", "Baseline", ""),
    "network": ("",),
    "env": ("Id", ""),
    "experiment": ("",),
    "preset": ("",),
}


def main(argv: list[str]) -> int:
    parser = make_parser("list", __doc__)
    parser.add_argument("words", nargs="*", metavar="GROUP", help=f"any of: {', '.join(HEADINGS)}")
    parser.add_argument("-cd", "--config-dir", action="append", default=[], metavar="DIR", help="your own configs")
    arguments = parser.parse_intermixed_args(argv)
    plugins = [word for word in arguments.words if word.startswith("plugins=")]
    groups = [word.removesuffix("s") for word in arguments.words if word not in plugins]
    for group in groups:
        require(group in HEADINGS, f"Unknown group {group!r}. {suggestion(group, HEADINGS)}")
    with importing():
        from rich.console import Console
        from rich.table import Column, Table

        from drlrun.config.files import ConfigFiles
        from drlrun.config.overrides import parse_override
        from drlrun.config.plugins import load_plugins
        from drlrun.envs.actions import ALL_KINDS

        load_plugins(parse_override(plugins[-1]).values[0] if plugins else [])

    files = ConfigFiles(arguments.config_dir)
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200  # one line an option, for grep
    for group in groups or [group for group in HEADINGS if group != "preset"]:
        table = Table(Column(f"{group}=", style="cyan", no_wrap=True), *HEADINGS[group], box=None, pad_edge=False)
        for row in _rows(group, files):
            table.add_row(*row)
        if group == "algo":
            table.caption, table.caption_justify = f"any: {', '.join(ALL_KINDS)}", "left"
        console.print(table, "")
    return 0


def _rows(group: Any, files: "ConfigFiles") -> Iterator[tuple[str, ...]]:
    from drlrun.config.catalog import description, option_files
    from drlrun.core.registry import lookup, registered
    from drlrun.envs.actions import ALL_KINDS

    found: dict[str, Path | None] = dict.fromkeys(registered(group)) | option_files(group, files.folders)
    for name, file in sorted(found.items()):
        values = files.read(group, name) if file and group in ("algo", "estimator", "env") else {}
        about = description(file) if file else (lookup(group, name).__doc__ or "").strip().partition("\n")[0]
        if group == "algo":
            agent = registered("algo").get(values.get("algo.name", name))
            kinds = agent.action_kinds if agent else ["(needs its plugin)"]
            yield name, "any" if set(kinds) == set(ALL_KINDS) else ", ".join(kinds), about
        else:
            yield name, *(str(values.get(f"{group}.{key.lower()}", "")) for key in HEADINGS[group][:-1]), about
