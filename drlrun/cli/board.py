"""Show the runs under a folder in TensorBoard, to this machine only.

examples:
  drlrun board                          everything in outputs/
  drlrun board outputs/cartpole/ppo
  drlrun board --port 6100              from another machine: ssh -L 6100:127.0.0.1:6100 HOST
"""

import logging
import threading
from pathlib import Path

from drlrun.cli import make_parser
from drlrun.core.errors import UsageError, require


def main(argv: list[str]) -> int:
    parser = make_parser("board", __doc__)
    parser.add_argument("path", nargs="?", default="outputs", type=Path, metavar="PATH", help="default: outputs/")
    parser.add_argument("--port", type=int, help="default: the first free one from 6006")
    arguments = parser.parse_args(argv)
    require(arguments.path.is_dir(), f"There is no folder {arguments.path}. Name one, or start with `drlrun train`.")
    require(arguments.port is None or 0 <= arguments.port < 2**16, "--port must be from 0 to 65535.")
    print(
        f"TensorBoard shows {arguments.path} at {serve(arguments.path, arguments.port)} (Ctrl-C stops it)", flush=True
    )
    threading.Event().wait()
    return 0


def serve(folder: Path, port: int | None) -> str:
    """Start TensorBoard on a background thread, and return its address."""
    from tensorboard.program import TensorBoard, TensorBoardServerException

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # or it prints a line for every request
    board = TensorBoard()
    # The Python loader, since the fast one is a second process with a port of its own.
    board.configure(logdir=str(folder.absolute()), host="127.0.0.1", port=port, load_fast="false", reload_interval=2)
    try:
        return board.launch()
    except TensorBoardServerException as error:
        raise UsageError(f"{error.msg}. Choose another with --port.") from None
