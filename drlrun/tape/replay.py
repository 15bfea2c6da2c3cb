"""A recording in its final form: a table for the interpreter, with pauses for the ops that torch runs."""

import ctypes
import time
from typing import Any

import numpy as np
import torch

from drlrun.tape.lowering.cost import cost, is_heavy
from drlrun.tape.lowering.cut import in_blocks
from drlrun.tape.lowering.lower import lower
from drlrun.tape.lowering.plan import plan
from drlrun.tape.lowering.primitives import Row
from drlrun.tape.lowering.share import share
from drlrun.tape.machine import native
from drlrun.tape.machine import opcodes as o
from drlrun.tape.record import Call, Recording
from drlrun.tape.threads import CREW, Helper, Race
from drlrun.tape.views import View

HEAVY_TABLE = 20_000  # nanoseconds of heavy rows, from which helpers are worth a try


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.rows, self.memory = plan(lower(recording))
        self.alone = Table(in_blocks(self.rows))
        self.race = Race() if sum(map(cost, filter(is_heavy, self.rows))) >= HEAVY_TABLE else None
        self.helpers: tuple[Helper, ...] = ()
        self.together = self.alone  # the table for those helpers

    def run(self, addresses: list[int], turns: int) -> None:
        """The arguments, then the results, lie at `addresses`. Each is contiguous, with one slice per turn."""
        if self.race and CREW.helpers and CREW.busy.acquire(blocking=False):
            try:
                helpers = CREW.helpers if self.race.shared else ()
                table, began = self._table_for(helpers), time.perf_counter()
                for helper in helpers:
                    helper.summon()
                table.run(addresses, turns)
                self.race.report(time.perf_counter() - began, turns)
            finally:
                CREW.busy.release()
        else:
            self.alone.run(addresses, turns)

    def _table_for(self, helpers: tuple[Helper, ...]) -> "Table":
        if helpers and helpers is not self.helpers:
            self.helpers, self.together = helpers, Table(share(self.rows, [helper.mailbox for helper in helpers]))
        return self.together if helpers else self.alone


class Table:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.array = np.array([_encode(row) for row in rows], np.int64).reshape(-1)
        self.cells = memoryview(self.array.data)
        self.address, self.length, self.interpret = self.array.ctypes.data, len(rows), native.interpreter()
        self.pauses = {index: _TorchCall(row.note) for index, row in enumerate(rows) if row.kernel == o.TORCH}
        self.streams = [
            (row.note, index * o.WIDTH + (o.A if row.out else o.OUT))
            for index, row in enumerate(rows)
            if row.kernel == o.STREAM
        ]
        self.connected: list[int] = []

    def run(self, addresses: list[int], turns: int) -> None:
        if addresses is not self.connected:
            self.connected = addresses
            for index, cell in self.streams:
                self.cells[cell] = addresses[index]
        end = turns * self.length
        position = end and self.interpret(self.address, self.length, 0, end)
        while position < end:
            index = position % self.length
            if self.rows[index].kernel == o.LOCATE:
                raise IndexError(f"An index is out of range for a dimension of size {self.rows[index].numbers[2]}.")
            if self.rows[index].kernel == o.DIVIDE:
                raise ZeroDivisionError("An integer tensor was divided by zero.")
            self.pauses[index]()
            position = self.interpret(self.address, self.length, position + 1, end)


def _encode(row: Row) -> list[int]:
    inputs = [view.address for view in row.inputs[:3]]
    cells = [row.kernel, row.kind, row.out.address if row.out else 0, *inputs, *[0] * (3 - len(inputs)), *row.numbers]
    return cells + [0] * (o.WIDTH - len(cells))


class _TorchCall:
    """An op with its arguments bound to the tape's memory."""

    def __init__(self, call: Call) -> None:
        self.op, self.args, self.outputs = call.op, _tensors(call.args), _tensors(call.outputs)
        self.kwargs = {name: _tensors(x) for name, x in call.kwargs.items()}
        self.given = {id(x) for x in (*self.args, *self.kwargs.values())}

    def __call__(self) -> None:
        result = self.op(*self.args, **self.kwargs)
        results = result if isinstance(result, tuple | list) else [result]
        new = (x for x in results if x is not None and id(x) not in self.given)
        for output, x in zip(self.outputs, new, strict=False):
            output.copy_(x)


def _tensors(x: Any) -> Any:
    if isinstance(x, list):
        return [_tensors(item) for item in x]
    if not isinstance(x, View):
        return x
    if x.size == 0:
        return torch.empty(x.shape, dtype=x.dtype)
    _, start, end = x.span()
    memory = (ctypes.c_byte * (end - start)).from_address(x.address)
    strides = [stride or int(size == 1) for size, stride in zip(x.shape, x.strides, strict=True)]
    return torch.frombuffer(memory, dtype=x.dtype).as_strided(x.shape, strides)
