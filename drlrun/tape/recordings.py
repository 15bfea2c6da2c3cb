"""A function's recordings: find the one that holds for a call, make another, or give up."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import torch

from drlrun.core.text import printable
from drlrun.tape.engines import engine
from drlrun.tape.gradients import GRAD
from drlrun.tape.graph import Graph
from drlrun.tape.history import MOST_RECORDINGS, Past, current_history
from drlrun.tape.program import Interpreted, Program
from drlrun.tape.record import Recording, record
from drlrun.tape.trees import Arguments, flatten, map_arrays
from drlrun.tape.watching.guard import Check, Guard
from drlrun.tape.watching.state import USE_A_TENSOR
from drlrun.tape.watching.watch import explain

LARGE_BYTES = 2**24  # of arguments: a replay would copy them, which costs more than Python does, and keep the memory
HEAVY = ("convolution", "pool")  # torch is the right place for these, so they deserve no notice


class Entry(NamedTuple):
    """While the guard holds, the call is replayed by the program, or runs eagerly because of the obstacle."""

    guard: Guard
    digest: str
    program: Program | None
    obstacle: str | None


class Recordings:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.function, self.name = function, name
        self.entries: dict[Any, list[Entry]] = {}  # by signature, with the last one used first
        self.notices: list[str] = []
        self.warned: set[str] = set()
        self.latest: Entry

    @cached_property
    def past(self) -> Past:
        return current_history().pasts[self.name]

    def find(self, signature: Any, arguments: Arguments) -> Entry | None:
        """None if the function has been given up, has just raised an exception, or is quicker without."""
        if self.past.given_up:
            self.entries.clear()
            return None
        entries = self.entries.get(signature, [])
        for index, entry in enumerate(entries):
            if entry.guard.holds():
                if index:
                    entries.insert(0, entries.pop(index))
                self.latest = entry
                return entry
        if sum(leaf.nbytes for leaf in flatten(arguments)[0]) > LARGE_BYTES:
            return None
        gradients = torch.is_grad_enabled()
        # Under "eager", the taped functions that this one calls are inlined.
        with engine("eager"), torch.inference_mode(False), torch.set_grad_enabled(gradients):
            return self._add(signature, arguments)

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)
            self.warn(text)

    def warn(self, text: str) -> None:
        if text not in self.warned:
            self.warned.add(text)
            if text not in (logged := current_history().logged):
                logged.add(text)
                logging.getLogger("drlrun").warning("%s %s.", self.name, printable(text, 600))

    def _add(self, signature: Any, arguments: Arguments) -> Entry | None:
        example = map_arrays(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), arguments)
        recording, entries = record(self.function, example), self.entries.setdefault(signature, [])
        digest = recording.guard.digest((signature, recording.failed and self.past.recordings))
        replaced = [entry for entry in entries if entry.digest == digest]
        if recording.obstacle or any(self.entries.values()):
            self.past.cause = recording.obstacle or _what_changed(replaced or entries)
        self.past.given_up = recording.changes_state or not self.past.allows(digest, bool(replaced))
        if self.past.given_up or recording.failed:
            return None
        program = None if recording.obstacle else self._compile(recording, example)
        for others in self.entries.values():
            others[:] = [entry for entry in others if entry.digest != digest and entry.digest in self.past.kept]
        self.latest = Entry(recording.guard, digest, program, recording.obstacle)
        entries.insert(0, self.latest)
        return self.latest

    def _compile(self, recording: Recording, example: Arguments) -> Program | None:
        if recording.on_gpu:
            try:
                return Graph(recording, self.function, example)
            except RuntimeError as error:
                recording.obstacle = f"CUDA cannot capture it ({str(error).partition(chr(10))[0]})"
                return None
        program = Interpreted(recording)
        names = {pause.op.overloadpacket.__name__ for pause in program.replay.alone.pauses.values()}
        if slow := sorted(name for name in names if not any(word in name for word in HEAVY)):
            self.notice(f"leaves the tape for {', '.join(slow)}, which torch runs. That costs only speed")
        return program


def _what_changed(entries: list[Entry]) -> str:
    culprit = entries[0].guard.culprit() if entries else None
    if culprit is None:
        what = f"has had more than {MOST_RECORDINGS} kinds of arguments"
        return explain("", what, "Give it tensors of fixed shapes, and a changing number as a tensor")
    if culprit.name == GRAD:
        return explain(culprit.place, "uses a `.grad` that is replaced elsewhere", "Clear it in the same function")
    if culprit.check is Check.ADDRESS or isinstance(culprit.value, torch.Tensor | torch.nn.Module):
        remedy = "Change tensors in place, as with copy_, and make layers and optimisers only once"
        return explain(culprit.place, f"uses `{culprit.name}`, which keeps being replaced", remedy)
    return explain(culprit.place, f"reads `{culprit.name}`, which keeps changing", USE_A_TENSOR)
