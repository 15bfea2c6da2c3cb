"""TensorBoard on this machine's loopback: on a folder's event files, or on the means of a sweep."""

import json
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from tensorboard.backend.application import TensorBoardWSGIApp
from tensorboard.program import TensorBoard, TensorBoardServerException

from drlrun.analysis.board.overview import SAME_COLOUR
from drlrun.analysis.board.provider import SweepProvider
from drlrun.analysis.groups import group_runs
from drlrun.analysis.runs import RETURN, load_run
from drlrun.core import layout
from drlrun.core.errors import UsageError

# TensorBoard's page takes its first settings from its address and the browser's storage, where the user's own choices
# win. A mean needs no smoothing, which would make it lag, and "ignoring outliers" would cut the winner's curve off.
QUERY = urlencode({"smoothing": 0, "runColorGroup": f"regex:{SAME_COLOUR}"}, quote_via=quote)
SETTINGS = {
    "autoReload": True,
    "ignoreOutliers": False,
    "stepSelectorEnabled": False,
    "timeSeriesCardMinWidth": 485,
    "timeSeriesSettingsPaneOpened": False,
}
OPENING = f"""<!doctype html><title>TensorBoard</title><script>
try {{
  const theirs = JSON.parse(localStorage._tb_global_settings || "{{}}");
  localStorage._tb_global_settings = JSON.stringify({{...{json.dumps(SETTINGS)}, ...theirs}});
}} finally {{
  location.replace("?{QUERY}" + location.hash);
}}
</script>""".encode()


def has_seeds(folder: Path) -> bool:
    """Whether it is a sweep, or holds several seeds of some setting."""
    if (folder / layout.SWEEP).exists():
        return True
    runs = (load_run(run, [RETURN]) for run in layout.find_runs(folder))
    return any(len(group.runs) > 1 for group in group_runs(run for run in runs if run.config))


def serve(folder: Path, port: int | None, means: bool) -> str:
    """Start TensorBoard on a background thread, and return its address."""
    board = TensorBoard()
    # The Python loader, since the fast one is a second process with a port of its own.
    board.configure(logdir=str(folder.absolute()), host="127.0.0.1", port=port, load_fast="false", reload_interval=2)
    try:
        address = _launch_on(board, SweepProvider(folder.absolute())) if means else board.launch()
    except TensorBoardServerException as error:
        raise UsageError(f"{error.msg}. Choose another with --port.") from None
    for name in "werkzeug", "tensorboard":  # or they print a line for every request, and a warning at every resume
        logging.getLogger(name).setLevel(logging.ERROR)
    return address


def _launch_on(board: TensorBoard, source: SweepProvider) -> str:
    app = TensorBoardWSGIApp(board.flags, board.plugin_loaders, source, board.assets_zip_provider)

    def opening(request: dict[str, Any], respond: Callable[..., Any]) -> Any:
        if request["PATH_INFO"] != "/" or request.get("QUERY_STRING"):
            return app(request, respond)
        respond("200 OK", [("Content-Type", "text/html"), ("Content-Length", str(len(OPENING)))])
        return [OPENING]

    server = board.server_class(opening, board.flags)
    threading.Thread(target=server.serve_forever, name="TensorBoard", daemon=True).start()
    return server.get_url()
