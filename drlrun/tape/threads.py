"""The helper threads that share a replay's heavy rows, and the choice of whether to call on them."""

import contextlib
import os
import threading

import numpy as np

from drlrun.core.machine import usable_cores
from drlrun.tape.machine import native
from drlrun.tape.machine import opcodes as o

MOST_SPARE_CORES = 4  # a network's stages are too short to keep more busy
MAILBOX_CELLS = 32  # with the mailbox in the middle, so that nothing else shares its cache line
WINDOW_SECONDS = 0.005


class Helper:
    """A thread that waits at a mailbox, and ends once it has been idle for a few hundredths of a second."""

    def __init__(self) -> None:
        self.memory = np.zeros(MAILBOX_CELLS, np.int64)
        self.mailbox = self.memory[MAILBOX_CELLS // 2 :].ctypes.data
        self.thread = threading.Thread()

    def summon(self) -> None:
        if not self.thread.is_alive():
            self.thread = threading.Thread(target=self._serve, name="drlrun tape helper")
            with contextlib.suppress(RuntimeError):  # no thread is to be had, so its rows will be taken back
                self.thread.start()

    def _serve(self) -> None:
        interpret, row = native.interpreter(), np.zeros(o.WIDTH, np.int64)
        row[o.KERNEL] = o.SERVE
        waits = map(native.libc_address, ("sched_yield", "usleep"))
        row[o.NUMBERS :][:4] = self.mailbox, *waits, native.address_of(interpret)
        interpret(row.ctypes.data, 1, 0, 1)


class Crew:
    def __init__(self) -> None:
        self.helpers: tuple[Helper, ...] = ()
        self.busy = threading.Lock()  # they serve one replay at a time
        self.processes = 1  # that divide the cores among them


CREW = Crew()


def use_threads(count: int | None) -> None:
    """For the tape, torch and OpenBLAS. None gives the spare cores to the tape alone, which changes no bit."""
    native.use_library_threads(count or 1)
    threads = count or min(usable_cores() // CREW.processes, MOST_SPARE_CORES)
    if threads != len(CREW.helpers) + 1 and os.name == "posix":
        CREW.helpers = tuple(Helper() for _ in range(threads - 1))


def divide_cores(processes: int) -> None:
    """This process is one of several that work at once, so only its share of the cores can be spare."""
    CREW.processes = processes


class Race:
    """Whether a replay is quicker shared or alone. That depends on the machine and its load, so both are timed."""

    def __init__(self) -> None:
        self.shared = False
        self.paces: list[float] = []  # seconds a turn: alone, and shared
        self.seconds, self.turns = 0.0, 0

    def report(self, seconds: float, turns: int) -> None:
        self.seconds, self.turns = self.seconds + seconds, self.turns + turns
        if self.seconds < WINDOW_SECONDS:
            return
        pace, self.seconds, self.turns = self.seconds / self.turns, 0.0, 0
        self.paces = self.paces or [pace, 0.7 * pace]
        self.paces[self.shared] *= (pace / self.paces[self.shared]) ** 0.25  # one hiccup should not decide it
        self.paces[not self.shared] *= 0.997  # the loser gets another try, sooner if it was close
        self.shared = self.paces[True] < self.paces[False]
