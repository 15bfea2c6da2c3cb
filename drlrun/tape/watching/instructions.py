"""What each of Python's instructions reads, just before it runs. This is the one file that knows about bytecode.

Python's stack cannot be seen, so a `Follower` mirrors its top: the values loaded since the last instruction that is
not listed here. Such an instruction may do anything with them, so they count as used. An attribute of a value that is
not in the mirror counts as that attribute of every lasting object. Either way, too much is guarded, never too little.
"""

import dis
import importlib.util
import sys
from collections.abc import Callable
from dis import EXTENDED_ARG
from types import CodeType, FrameType, ModuleType, SimpleNamespace
from typing import Any

from drlrun.tape.trees import PLAIN
from drlrun.tape.watching.attributes import UNKNOWN, Attributes
from drlrun.tape.watching.guard import MISSING
from drlrun.tape.watching.state import Obstacle
from drlrun.tape.watching.trust import Role

ACCESSORS = {id(function) for function in (getattr, hasattr, setattr, delattr, vars)}
ACCESSOR_NAMES = {"__getattribute__", "__setattr__", "__delattr__"}
CHECK_EXC_MATCH, PUSH_EXC_INFO, POP_TOP = map(dis.opmap.__getitem__, ("CHECK_EXC_MATCH", "PUSH_EXC_INFO", "POP_TOP"))
PLUS = 0  # as the argument of BINARY_OP
METHOD_BIT = int(sys.version_info >= (3, 12))  # in the argument of LOAD_ATTR


class Follower:
    """The tracer of one frame."""

    def __init__(self, code: CodeType, role: Role, attributes: Attributes, abort: Callable[..., Any]) -> None:
        self.code, self.bytes, self.abort = code, code.co_code, abort
        self.attributes, self.state = attributes, attributes.state
        self.by_user, self.by_library = role is Role.USER, role is Role.LIBRARY
        self.catches = self.by_user and _catches(self.bytes)
        self.at = -1  # the latest instruction
        self.loaded: list[Any] = []

    def __call__(self, frame: FrameType, event: str, _: Any) -> None:
        at, code, argument = frame.f_lasti, self.bytes, 0
        if event != "opcode" or (at == self.at and code[at - 2] == EXTENDED_ARG):  # some versions report both
            return
        while code[at] == EXTENDED_ARG:
            argument, at = (argument | code[at + 1]) << 8, at + 2
        self.at, self.state.strict = at, self.by_user
        try:
            STEPS[code[at]](self, frame, argument | code[at + 1])
        except (Obstacle, Exception) as error:
            self.abort(frame, error)

    def other(self, frame: FrameType, argument: int) -> None:
        self._use(-1)

    def nothing(self, frame: FrameType, argument: int) -> None:
        pass

    def operator(self, frame: FrameType, argument: int) -> None:
        self._use(1 - dis.stack_effect(self.bytes[self.at], argument if self.bytes[self.at] in HAVE_ARGUMENT else None))
        self.loaded.append(UNKNOWN)

    def binary(self, frame: FrameType, kind: int) -> None:
        left, right = [UNKNOWN, UNKNOWN, *self.loaded][-2:]
        if kind == PLUS and type(left) is type(right) is str:  # it may be the name of an attribute
            self.loaded[-2:] = [left + right]
        else:
            self.operator(frame, kind)

    def constant(self, frame: FrameType, index: int) -> None:
        self.loaded.append(self.code.co_consts[index])
        if type(self.loaded[-1]) is CodeType:  # of a function that the call defines, so it has no lasting closure
            self.state.functions.setdefault(id(self.loaded[-1]), [])

    def variable(self, frame: FrameType, index: int) -> None:
        self.loaded.append(frame.f_locals.get(self.code._varname_from_oparg(index), UNKNOWN))  # type: ignore[attr-defined]

    def two_variables(self, frame: FrameType, indices: int) -> None:
        self.variable(frame, indices >> 4)
        self.variable(frame, indices & 15)

    def copy(self, frame: FrameType, depth: int) -> None:
        self.loaded.append(self.loaded[-depth] if depth <= len(self.loaded) else UNKNOWN)

    def load_global(self, frame: FrameType, argument: int) -> None:
        name = self.code.co_names[argument >> 1]
        if self.by_library:
            self.loaded.append(frame.f_globals.get(name, frame.f_builtins.get(name)))
        else:
            value = self.state.entry(frame.f_globals, name, shared=True)
            self.loaded.append(self.state.reach(frame.f_builtins.get(name), name) if value is MISSING else value)

    def store_global(self, frame: FrameType, index: int) -> None:
        self.other(frame, index)
        self.state.entry(frame.f_globals, self.code.co_names[index])

    def load_attribute(self, frame: FrameType, argument: int) -> None:
        self._load(self.code.co_names[argument >> METHOD_BIT], called=bool(argument & METHOD_BIT))

    def load_method(self, frame: FrameType, index: int) -> None:
        self._load(self.code.co_names[index], called=True)

    def load_from_super(self, frame: FrameType, argument: int) -> None:
        self._use(3)
        self.loaded.append(UNKNOWN)
        self._load(self.code.co_names[argument >> 2], called=bool(argument & 1))

    def store_attribute(self, frame: FrameType, index: int) -> None:
        """A store is guarded like a read: if it changes nothing now, it changes nothing while the guard holds."""
        self._load(self.code.co_names[index], maybe_absent=True)
        self.other(frame, index)

    def subscript(self, frame: FrameType, argument: int) -> None:
        table, key = [UNKNOWN, UNKNOWN, *self.loaded][-2:]
        if self._is_lasting_dict(table) and type(key) in PLAIN:  # its other entries may change freely
            self.loaded[-2:] = [self.state.entry(table, key)]
        else:
            self.operator(frame, argument)

    def call(self, frame: FrameType, count: int) -> None:
        """`getattr(x, name)` and its kin count as `x.name`, and `table.get(key)` as `table[key]`."""
        mirrored = self.loaded[-count - 1 :] if len(self.loaded) > count else []
        function, first, second = [*mirrored, None, None, None][:3]
        if id(function) in ACCESSORS and (first is not UNKNOWN or type(second) is str):
            owner, name = (UNKNOWN, first) if type(first) is str else (first, second)  # as in `super().__setattr__`
            self.loaded.append(owner)
            self._load(name if type(name) is str else "__dict__", maybe_absent=True)
            self.loaded[-count - 1] = self.loaded.pop()
        elif type(function) is _Getter and type(first) in PLAIN:
            self.loaded[-count - 1] = self.state.entry(function.table, first)
        self._use(count + 1)
        self.loaded.append(UNKNOWN)

    def import_name(self, frame: FrameType, index: int) -> None:
        name = "." * self.loaded[-2] + self.code.co_names[index]
        name = importlib.util.resolve_name(name, frame.f_globals.get("__package__"))
        self.other(frame, index)
        for each in name, name.partition(".")[0]:
            self.state.use(self.state.reach(importlib.import_module(each), each))

    def import_from(self, frame: FrameType, index: int) -> None:
        self.attributes.read_of_any(self.code.co_names[index])

    def unsupported(self, frame: FrameType, argument: int) -> None:
        self.state.stop("defines a class, or matches one", "Move that out of the taped code")

    def _load(self, name: str, called: bool = False, maybe_absent: bool = False) -> None:
        owner = self.loaded.pop() if self.loaded else UNKNOWN
        value: Any = UNKNOWN
        if name in ACCESSOR_NAMES:
            self.state.use(owner)
            value = getattr
        elif name == "get" and self._is_lasting_dict(owner):
            value = self.state.reach(_Getter(owner), self.state.name_of(owner))
        elif self.by_library and type(owner) is ModuleType:
            value = vars(owner).get(name)
        elif owner is UNKNOWN:
            self.attributes.read_of_any(name, called, maybe_absent)
        else:
            value = self.attributes.read(owner, name)
        self.loaded.append(value)

    def _use(self, count: int) -> None:
        """The top `count` values, or all of them."""
        while self.loaded and count:
            value, count = self.loaded.pop(), count - 1
            if type(value) is SimpleNamespace:  # its `==` and `repr` read it all
                self.attributes.read(value, "__dict__")
            elif id(value) not in ACCESSORS:
                self.state.use(value)
            elif not self.by_library:
                self.state.stop("looks up an attribute in a way that the tape cannot follow", "Write it as x.name")

    def _is_lasting_dict(self, x: Any) -> bool:
        return type(x) is dict and id(x) in self.state.reached


def _catches(code: bytes) -> bool:
    """Whether it has an `except`, typed or bare."""
    return CHECK_EXC_MATCH in code[::2] or bytes([PUSH_EXC_INFO, POP_TOP]) in code[::2]


class _Getter:
    """Stands for a dict's `get`. If it is used without a known key, all of the dict is."""

    def __init__(self, table: dict[Any, Any]) -> None:
        self.table = self.__wrapped__ = table


INSTRUCTIONS: dict[Callable[[Follower, FrameType, int], None], str] = {
    Follower.nothing: "NOP PUSH_NULL PRECALL KW_NAMES",
    Follower.binary: "BINARY_OP",
    Follower.operator: "BUILD_LIST BUILD_MAP BUILD_STRING BUILD_TUPLE FORMAT_VALUE FORMAT_SIMPLE",
    Follower.constant: "LOAD_CONST",
    Follower.variable: "LOAD_FAST LOAD_FAST_CHECK LOAD_DEREF",
    Follower.two_variables: "LOAD_FAST_LOAD_FAST",
    Follower.copy: "COPY",
    Follower.load_global: "LOAD_GLOBAL",
    Follower.store_global: "STORE_GLOBAL DELETE_GLOBAL",
    Follower.load_attribute: "LOAD_ATTR",
    Follower.load_method: "LOAD_METHOD",
    Follower.load_from_super: "LOAD_SUPER_ATTR",
    Follower.store_attribute: "STORE_ATTR DELETE_ATTR",
    Follower.subscript: "BINARY_SUBSCR",
    Follower.call: "CALL",
    Follower.import_name: "IMPORT_NAME",
    Follower.import_from: "IMPORT_FROM",
    Follower.unsupported: "LOAD_NAME LOAD_BUILD_CLASS MATCH_CLASS",
}
BY_NAME = {name: step for step, names in INSTRUCTIONS.items() for name in names.split()}
STEPS = [BY_NAME.get(name, Follower.other) for name in dis.opname]
HAVE_ARGUMENT = range(dis.HAVE_ARGUMENT, 256)
