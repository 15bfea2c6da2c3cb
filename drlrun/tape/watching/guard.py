"""The check, before every replay, that Python's state is as the recording found it."""

import enum
import hashlib
import itertools
import types
from collections.abc import Callable
from operator import call, is_
from typing import Any, NamedTuple

from torch.utils.hooks import RemovableHandle

from drlrun.tape.trees import PLAIN

MISSING: Any = object()


class Check(enum.StrEnum):
    """The quickest way to see that a value has not changed."""

    ENTRY = "a dict holds the same object under this key"
    OBJECT = "it is the same object"
    ITEMS = "it holds the same objects"
    EMPTY = "it is still empty"
    NUMBER = "it is equal"
    ADDRESS = "it is equal, though it differs between processes"
    HOOKS = "no hook has been registered anywhere"


class Read(NamedTuple):
    name: str
    place: str  # the file and line
    get: Callable[[], Any]
    value: Any
    check: Check
    put: Callable[[Any], Any] | None
    source: Any  # for Check.ENTRY the dict and the key; for ITEMS and EMPTY, a live view

    def changed(self) -> bool:
        return not _same(self.value, self.get())


class Guard:
    def __init__(self, reads: list[Read]) -> None:
        self.reads = reads
        self._views = [read.source for read in reads if read.check is Check.ITEMS]
        self._empty = [read.source for read in reads if read.check is Check.EMPTY]
        self._numbers = [read.get for read in reads if read.check in (Check.NUMBER, Check.ADDRESS)]
        self._remember()

    def holds(self) -> bool:
        if self._untouched():
            return True
        if self.culprit():
            return False
        self._remember()
        return True

    def culprit(self) -> Read | None:
        return next(filter(Read.changed, self.reads), None)

    def digest(self, signature: Any) -> str:
        """Equal in any process for equal values. It cannot tell an object from another of its class."""
        values = [_describe(read.value) for read in self.reads if read.check is not Check.ADDRESS]
        return hashlib.sha256(repr((signature, values)).encode()).hexdigest()[:12]

    def _untouched(self) -> bool:
        """The usual case, in a few microseconds. False means only that a closer look is needed."""
        for table, key, value in self._entries:
            if table.get(key, MISSING) is not value:
                return False
        for get, value in self._objects:
            if get() is not value:
                return False
        return (
            [*map(call, self._numbers)] == self._numbers_seen
            and not any(self._empty)
            and all(map(is_, itertools.chain(*self._views), self._items))
            and RemovableHandle.next_id == self._hooks_made
        )

    def _remember(self) -> None:
        self._entries = [(*read.source, read.get()) for read in self.reads if read.check is Check.ENTRY]
        self._objects = [(read.get, read.get()) for read in self.reads if read.check is Check.OBJECT]
        self._numbers_seen, self._items = [*map(call, self._numbers)], [*itertools.chain(*self._views)]
        self._hooks_made = RemovableHandle.next_id


def _same(old: Any, new: Any) -> bool:
    if old is new or type(old) is not type(new):
        return old is new
    if isinstance(old, tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    return isinstance(old, (*PLAIN, slice, range)) and repr(old) == repr(new)  # which tells 0.0 from -0.0


def _describe(value: Any) -> Any:
    if isinstance(value, tuple):
        return [*map(_describe, value)]
    if type(value) is types.FunctionType:
        value = value.__code__
    if type(value) is types.CodeType:
        return value.co_qualname, value.co_code, _describe(value.co_consts)
    return value if isinstance(value, (*PLAIN, enum.Enum, type)) else type(value).__name__
