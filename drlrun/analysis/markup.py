"""Pages and tables as plain text, HTML, Markdown and LaTeX. Whatever they hold stays text."""

import base64
import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Set
from typing import Literal, NamedTuple

from drlrun.core.text import printable

LONGEST = 2000  # characters of a line or a cell
WIDEST_NAME = 40


class Heading(NamedTuple):
    title: str
    remark: str = ""


class Line(NamedTuple):
    text: str
    tone: Literal["plain", "dim", "warning", "bad"] = "plain"


class Table(NamedTuple):
    """The first column holds names, and the others figures."""

    header: list[str]
    rows: list[list[str]]
    bold: Set[tuple[int, int]] = frozenset()  # row, column


class Listing(NamedTuple):
    title: str
    rows: list[tuple[str, str]]  # a name, and a sentence or items that are two spaces apart


Block = Heading | Line | Table | Listing

LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at a row's start, it or a star would belong to the \\ before it
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
}
LATEX |= {
    letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}


def page_as_text(blocks: Iterable[Block], width: int = 120) -> str:
    lines = []
    for block in blocks:
        match block:
            case Heading(title, remark):
                lines += ["", _plain(f"{title}  {remark}").strip()]
            case Line(text):
                lines.append(_plain(text))
            case Table():
                lines += ["  " + "  ".join(row) for row in _aligned(_cells(block, _plain, "{}"))]
            case Listing(title):
                lines += [*(["", title] if title else []), *listing_lines(block, width)]
    return "\n".join(lines).lstrip("\n")


def listing_lines(listing: Listing, width: int) -> Iterator[str]:
    """Names in a column, and beside them their texts, broken between items where they are too wide."""
    column = min(max((len(printable(name)) for name, _ in listing.rows), default=0), WIDEST_NAME)
    for name, text in listing.rows:
        gap = "  " if "  " in text else " "
        first, *others = _plain(text).split(gap)
        line = f"  {printable(name):<{column}}  {first}"
        for item in others:
            if len(line + gap + item) > width:
                yield line
                line = " " * (column + 4 - len(gap))
            line += gap + item
        yield line


def page_as_html(blocks: Iterable[Block], pictures: Iterable[bytes] = ()) -> str:
    """The pictures follow the verdict, which is the page's first section."""
    parts, sections = [], 0
    images = [f'<img width="760" alt="" src="data:image/png;base64,{base64.b64encode(p).decode()}">' for p in pictures]
    for block in blocks:
        match block:
            case Heading(title, remark):
                sections += 1
                parts += images if sections == 2 else []
                parts.append(f'<p style="margin:1em 0 .3em"><b>{_html(title)}</b> <small>{_html(remark)}</small></p>')
            case Line(text, tone):
                colour = {"bad": "#D55E00", "warning": "#B07A00", "dim": "gray"}.get(tone, "inherit")
                parts.append(f'<div style="color:{colour}">{_html(text)}</div>')
            case Table():
                header, *rows = _cells(block, _html, "<b>{}</b>")
                parts += ["<table>", _html_row(header, "th", 1), *(_html_row(row, "td", 1) for row in rows), "</table>"]
            case Listing(title, entries):
                cells = (
                    _html_row([_html(name), _html(text).replace("  ", "&emsp;")], "td", 2) for name, text in entries
                )
                table = f"<table>{''.join(cells)}</table>"
                parts.append(f"<details><summary>{_html(title)}</summary>{table}</details>" if title else table)
    return "\n".join(["<div>", *parts, "</div>"])


def table_as_markdown(table: Table, caption: str) -> str:
    header, *rows = _aligned(_cells(table, _markdown, "**{}**"))
    rule = [":".rjust(len(cell), "-") if i else ":".ljust(len(cell), "-") for i, cell in enumerate(header)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows)) + f"\n{_markdown(caption)}\n"


def table_as_latex(table: Table, caption: str) -> str:
    header, *rows = (f"    {' & '.join(row)} \\\\" for row in _aligned(_cells(table, _latex, "\\textbf{{{}}}")))
    lines = [
        "% Needs \\usepackage{booktabs}.",
        "\\begin{table}",
        "  \\centering",
        f"  \\caption{{{_latex(caption)}}}",
        "  \\small\\smallskip",
        f"  \\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *("    \\toprule", header, "    \\midrule", *rows, "    \\bottomrule"),
        "  \\end{tabular}",
        "\\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _cells(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    rows = (
        [bold.format(escape(cell)) if (i, j) in table.bold else escape(cell) for j, cell in enumerate(row)]
        for i, row in enumerate(table.rows)
    )
    return [list(map(escape, table.header)), *rows]


def _aligned(rows: list[list[str]]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    return [[cell.rjust(widths[i]) if i else cell.ljust(widths[i]) for i, cell in enumerate(row)] for row in rows]


def _html_row(cells: list[str], tag: str, names: int) -> str:
    """The first so many cells keep to the left."""
    styles = (f"padding:.2em .6em;text-align:{'left' if i < names else 'right'}" for i in range(len(cells)))
    row = "".join(f'<{tag} style="{style}">{cell}</{tag}>' for style, cell in zip(styles, cells, strict=True))
    return f"<tr>{row}</tr>"


def _plain(text: str) -> str:
    return printable(text, LONGEST)


def _html(text: str) -> str:
    """A notebook would typeset what lies between two dollar signs in one piece of text."""
    return html.escape(_plain(text)).replace("$", "<span>$</span>")


def _markdown(text: str) -> str:
    """An underscore inside a word is safe as it is."""
    return re.sub(r"[][\\`*|$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", html.escape(_plain(text), quote=False))


def _latex(text: str) -> str:
    return "".join(LATEX.get(char, char) for char in _plain(text))
