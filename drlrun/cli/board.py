"""Show the runs under a folder in TensorBoard, to this machine only.

A sweep, or any folder with several seeds of a setting, opens on each setting's mean curve, with a chart for each env.

examples:
  drlrun board                          everything in outputs/
  drlrun board SWEEP                    while it runs, or after
  drlrun board SWEEP --runs             a line for each run, named by its folder
  drlrun board --port 6100              from another machine: ssh -L 6100:127.0.0.1:6100 HOST
"""

import threading
from pathlib import Path

from drlrun.cli import make_parser
from drlrun.core.errors import require


def main(argv: list[str]) -> int:
    parser = make_parser("board", __doc__)
    parser.add_argument("path", nargs="?", default="outputs", type=Path, metavar="PATH", help="default: outputs/")
    parser.add_argument("--runs", action="store_true", help="show the event files as they are, with no means")
    parser.add_argument("--port", type=int, help="default: the first free one from 6006")
    arguments = parser.parse_args(argv)
    require(arguments.path.is_dir(), f"There is no folder {arguments.path}. Name one, or start with `drlrun train`.")
    require(arguments.port is None or 0 <= arguments.port < 2**16, "--port must be from 0 to 65535.")
    from drlrun.analysis.board.server import has_seeds, serve

    address = serve(arguments.path, arguments.port, means=not arguments.runs and has_seeds(arguments.path))
    print(f"TensorBoard shows {arguments.path} at {address} (Ctrl-C stops it)", flush=True)
    while not threading.Event().wait(1):  # on Windows, Ctrl-C does not end a wait that has no limit
        pass
    return 0
