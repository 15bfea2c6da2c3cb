"""Writing the file that a command was asked for."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from drlrun.core.errors import UsageError, require
from drlrun.core.files import patiently, writing


@contextlib.contextmanager
def new_file(path: Path, suffixes: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """A draft to write, which becomes `path` only if the block succeeds. A bad path is refused before the block."""
    require(path.suffix in suffixes, f"The name of {path} must end in {' or '.join(suffixes)}.")
    try:
        require(not path.is_dir(), f"{path} is a folder. Name a file.")
        _require_free(path, overwrite)
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        drafts = tempfile.TemporaryDirectory(prefix=".drlrun-", dir=nearest)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    with drafts as folder:
        draft = Path(folder, "draft" + path.suffix)
        yield draft
        _require_free(path, overwrite)  # another command may have taken it since
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            patiently(draft.replace, path)


def _require_free(path: Path, overwrite: bool) -> None:
    require(overwrite or not path.exists(), f"{path} already exists. Choose another name, or add --overwrite.")
