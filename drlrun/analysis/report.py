"""The files of a comparison."""

from pathlib import Path

from drlrun.analysis.board.bands import write_bands
from drlrun.analysis.comparison import Comparison
from drlrun.analysis.look import Look
from drlrun.analysis.markup import table_as_latex, table_as_markdown
from drlrun.analysis.painter import Painter
from drlrun.analysis.paper import paper_table
from drlrun.analysis.tables import write_tables
from drlrun.core.errors import UsageError

FOLDER = "comparison"
FIGURES = ("curves.png", "curves.pdf", "across_envs.png", "across_envs.pdf")
PAPER_TABLES = {"table.md": table_as_markdown, "table.tex": table_as_latex}


def write_report(comparison: Comparison, out: Path, painter: Painter | None = None, look: Look | None = None) -> None:
    """The figures, the tables and the TensorBoard bands, in place of an earlier comparison's."""
    look = look or Look()
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in (*FIGURES, *PAPER_TABLES):
            (out / name).unlink(missing_ok=True)
        if painter:
            painter.begin(comparison, out, look)
        write_tables(comparison, out)
        write_bands(comparison, out)
        if comparison.scored:
            table, caption = paper_table(comparison)
            for name, as_text in PAPER_TABLES.items():
                (out / name).write_text(as_text(table, caption), encoding="utf-8")
        if not (painter and painter.succeeded()):
            from drlrun.analysis.figure import write_figures

            write_figures(comparison, out, look)
    except OSError as error:
        raise UsageError(f"Cannot write in {out}: {error.strerror}. Choose another folder with --out.") from error
