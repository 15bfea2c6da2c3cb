"""What all figures share: the look of a paper's, a colour for each method, one legend and the notes under it."""

import contextlib
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import matplotlib
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from drlrun.core.text import printable

# Okabe and Ito's colours and three more, with markers and dashes that also tell the groups apart in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#7A3CC8", "#8C510A", "#9AAE00")
MARKERS = "osD^vP*<>"
DASHES = ("-", "--", ":")
GREY = "#555555"
LETTERS_PER_INCH = 15.5  # at the legend's size
NOTE_SIZE = 6.5
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "legend.columnspacing": 1.5,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "text.parse_math": False,  # labels are the user's text
    "text.usetex": False,
}


@contextlib.contextmanager
def styled(changes: dict[str, Any] | None = None) -> Iterator[None]:
    with matplotlib.rc_context(STYLE | (changes or {})), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def pens(methods: Iterable[str]) -> dict[str, dict[str, Any]]:
    """How each method's lines are drawn, on every env and in every figure."""
    return {
        method: {
            "color": COLOURS[i % len(COLOURS)],
            "marker": MARKERS[i % len(MARKERS)],
            "ls": DASHES[i // len(COLOURS) % len(DASHES)],
            "lw": 1.3,
            "ms": 3.2,
        }
        for i, method in enumerate(methods)
    }


def framed(
    width: float, height: float, legend: list[tuple[str, dict[str, Any]]], notes: str
) -> tuple[Figure, SubFigure]:
    """A figure with a legend and notes at its foot, and the part above them, of that height, to draw in."""
    names = [label(name) for name, _ in legend]
    fitting = int(width * LETTERS_PER_INCH // (7 + max(map(len, names))))
    rows = math.ceil(len(names) / max(1, fitting))
    lines = textwrap.wrap(printable(notes, 1000), int(width * 19), break_on_hyphens=False)
    foot = 0.1 + 0.17 * rows + 0.115 * len(lines)
    figure = Figure(figsize=(width, height + foot), layout="constrained")
    body = figure.add_subfigure(figure.add_gridspec(2, height_ratios=(height, foot), hspace=0)[0])
    handles = [Line2D([], [], **pen) for _, pen in legend]
    top = (0.5, foot / (height + foot))
    figure.legend(
        handles, names, loc="upper center", bbox_to_anchor=top, ncols=math.ceil(len(names) / rows), borderaxespad=0
    )
    figure.text(0.5, 0.04 / (height + foot), "\n".join(lines), ha="center", va="bottom", size=NOTE_SIZE, color=GREY)
    return figure, body


def label(text: str) -> str:
    return printable(text, 80)
