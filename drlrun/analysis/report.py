"""The files of a comparison."""

from pathlib import Path

from drlrun.analysis.bands import write_bands
from drlrun.analysis.comparison import Comparison
from drlrun.analysis.painter import Painter
from drlrun.analysis.tables import write_tables
from drlrun.core.errors import UsageError

FOLDER = "comparison"
FIGURES = ("curves.png", "curves.pdf")


def write_report(comparison: Comparison, out: Path, painter: Painter) -> None:
    """The figure, the CSV tables and the TensorBoard bands, in place of an earlier comparison's."""
    figures = [out / name for name in FIGURES]
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path in figures:
            path.unlink(missing_ok=True)
        painter.begin(comparison, figures)
        write_tables(comparison, out)
        write_bands(comparison, out)
        painter.finish()
    except OSError as error:
        raise UsageError(f"Cannot write in {out}: {error.strerror}. Choose another folder with --out.") from error
