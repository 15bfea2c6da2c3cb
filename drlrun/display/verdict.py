"""A comparison in the terminal."""

from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from drlrun.analysis import markup
from drlrun.analysis.comparison import Comparison
from drlrun.analysis.page import page
from drlrun.core.text import printable
from drlrun.display.terminal import make_console, shell_path

TONES = {"plain": "", "dim": "dim", "warning": "yellow", "bad": "red"}
HIGHLIGHTS = {
    r"is (higher|(more often )?lower) than": "bold green",
    r"no clear difference|too few seeds to tell": "yellow",
    r"\((by |p [<=] |\d+%)[^()]*\)$|(?<=  )\d+:(?= )": "dim",
    r"\bdiverged\b|^\d+/\d+": "red",
}


def print_comparison(comparison: Comparison) -> None:
    console = make_console()
    for block in page(comparison):
        for part in _render(block, console.width):
            console.print(part, soft_wrap=isinstance(part, Text))


def print_files(out: Path, runs: Path | None = None) -> None:
    """Where the report is, and how to see the curves of the runs that it is about."""

    def present(*names: str) -> list[Path]:
        return [out / name for name in names if (out / name).exists()]

    lines = [("Figure", shell_path(path), " and .pdf") for path in present("curves.png", "across_envs.png")]
    lines += [("Tables", shell_path(path), " and .tex, and the .csv files") for path in present("table.md")]
    lines += [("Curves", f"drlrun board {shell_path(runs)}", "")] if runs and lines else []
    console = make_console()
    console.print()
    for name, path, remark in lines:
        console.print(Text.assemble((f"{name} ", "dim"), path, (remark, "dim")), soft_wrap=True)


def grid(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", border_style="dim", padding=(0, 1, 0, 0))
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _render(block: markup.Block, width: int) -> Iterator[RenderableType]:
    match block:
        case markup.Heading(title, remark):
            yield Text.assemble("\n", (printable(title), "bold"), "  " * bool(title and remark), _text(remark, "dim"))
        case markup.Line(text, tone):
            yield _text(text, TONES[tone])
        case markup.Table(header, rows, bold):
            table = grid(*header)
            for i, row in enumerate(rows):
                table.add_row(*(_text(cell, "bold" * ((i, j) in bold), 200) for j, cell in enumerate(row)))
            yield table
        case markup.Listing(title):
            if title:
                yield Text(f"\n{title}", "dim")
            yield from map(_text, markup.listing_lines(block, width))


def _text(words: str, style: str = "", limit: int = markup.LONGEST) -> Text:
    text = Text(printable(words, limit), style)
    for pattern, highlight in HIGHLIGHTS.items():
        text.highlight_regex(pattern, highlight)
    return text
