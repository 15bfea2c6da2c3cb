"""A tracker's process: copy the rows of a run's log as they come, until its standard input says that the run ended."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from drlrun.core import layout
from drlrun.core.errors import UsageError
from drlrun.core.records import flatten, read_config, read_metrics, read_result
from drlrun.trackers.consent import record_id
from drlrun.trackers.mirrors import PATIENCE_SECONDS
from drlrun.trackers.records import RECORDS, Heading

POLL_SECONDS = 1
RESULTS = ("status", "steps", "eval_return", "stopped", "error", "weights_sha256")


def follow(name: str, folder: Path, ended: threading.Event) -> None:
    record = RECORDS[name](_heading(folder))
    last_step = record.last_step()  # a resume plays again what came after the checkpoint
    while True:
        over = ended.wait(POLL_SECONDS)
        if rows := [row for row in read_metrics(folder) if row["step"] > last_step]:
            last_step = rows[-1]["step"]
            record.add({int(row.pop("step")): row for row in rows})
        if over:
            break
    result = read_result(folder)
    record.finish({key: result.get(key) for key in RESULTS})


def _heading(folder: Path) -> Heading:
    path, config = folder.resolve(), flatten(read_config(folder))
    sweep = next((parent for parent in path.parents if (parent / layout.SWEEP).exists()), None)
    name = path.relative_to(sweep).as_posix() if sweep else f"{config['algo.name']} {path.name}"
    return Heading(record_id(folder), name, sweep.name if sweep else None, config)


def _await_end(pipe: int, ended: threading.Event) -> None:
    """The pipe also breaks if the run is killed, and then nobody else would end a tracker that hangs."""
    os.read(pipe, 1)
    ended.set()
    time.sleep(2 * PATIENCE_SECONDS)
    os._exit(1)


def main(name: str, folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions to keep Ctrl-C away
    pipe, ended = os.dup(0), threading.Event()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # so that no library waits on the pipe
    threading.Thread(target=_await_end, args=(pipe, ended), daemon=True).start()
    try:
        follow(name, Path(folder), ended)
    except Exception as error:
        reason = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
        print("\n", *reason.split(), file=sys.stderr, flush=True)  # the run shows the last line
        os._exit(1)  # a library's own exit handlers could hang, or print more


if __name__ == "__main__":
    main(*sys.argv[1:])
