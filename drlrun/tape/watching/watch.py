"""Follow the Python that runs during a recording, and stop it before it does anything that cannot be undone."""

import functools
import gc
import sys
import sysconfig
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NoReturn

from torch import nn

from drlrun.tape.engines import run_eagerly
from drlrun.tape.trees import Arguments
from drlrun.tape.watching.attributes import Attributes
from drlrun.tape.watching.instructions import Follower
from drlrun.tape.watching.state import MOVE_IT, Obstacle, State
from drlrun.tape.watching.trust import Role, is_standard, role_of

INSTALLED = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<frozen", "<string")
OUR_OPTIMIZER = "Use self.make_optimizer, whose steps can be replayed"
# Code is known by its id throughout, as hashing it is slow.
MODULE_CALL = id(nn.Module.__call__.__code__)
MODULE_ACCESS = {id(x.__code__) for x in (nn.Module.__getattr__, nn.Module.__setattr__, nn.Module.__delattr__)}
PASSAGES = {id(x.__code__) for x in (nn.Module._call_impl, functools.cached_property.__get__)}  # they only hand on


class Watch:
    def __init__(self) -> None:
        self.root: FrameType | None = None
        self.aside: FrameType | None = None  # until this frame returns, nothing is watched
        self.obstacle: str | None = None
        self.may_catch = False
        self.ignored = set(PASSAGES)
        self.state = State(self.place, self.stop)
        self.attributes = Attributes(self.state)

    def run(self, function: Callable[..., Any], arguments: Arguments) -> Any:
        self.state.use(self.state.reach(function, getattr(function, "__name__", "self")))
        self.root, tracer, collecting = sys._getframe(), sys.gettrace(), gc.isenabled()
        self.root.f_trace_opcodes = True  # Python 3.12 looks for this when tracing starts
        gc.disable()  # or other objects' finalisers would seem to be part of the function
        sys.settrace(self.enter)
        try:
            return run_eagerly(function, arguments)
        finally:
            sys.settrace(tracer)
            self.root = None
            if collecting:
                gc.enable()

    def unwatched(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """For the recorder's own work, which would take twice as long under a tracer."""
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            return function(*args, **kwargs)
        finally:
            sys.settrace(tracer)

    def stop(self, what: str, remedy: str = "", place: str = "") -> NoReturn:
        self.obstacle = self.obstacle or explain(place or self.place(), what, remedy)
        raise Obstacle

    def before_op(self) -> None:
        """An op may fail on other values, and a replay would not go on in the `except` block."""
        for frame in self._followed() if self.may_catch else ():
            if frame.f_trace.catches:
                self.stop("computes with tensors in a function that catches exceptions", "Leave out `try`")

    def place(self) -> str:
        """The innermost line that the user wrote; failing that, the innermost of a package or of ours."""
        fallback = ""
        for frame in self._followed():
            if frame.f_trace.by_user and not frame.f_code.co_filename.startswith(INSTALLED):
                return f"{frame.f_code.co_filename}:{frame.f_lineno}"
            if not (fallback or frame.f_trace.by_library or is_standard(frame.f_globals.get("__name__"))):
                fallback = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        return fallback

    def enter(self, frame: FrameType, event: str, _: Any) -> Any:
        """Python calls this as each frame begins or resumes, and calls what it returns at the frame's instructions."""
        if self.aside or id(frame.f_code) in self.ignored:
            return None
        try:
            return frame.f_trace or self._tracer_for(frame)
        except (Obstacle, Exception) as error:
            self.abort(frame, error)

    def abort(self, frame: Any, error: BaseException) -> NoReturn:
        """From inside a tracer."""
        self.obstacle = self.obstacle or explain(self.place(), f"does what the tape cannot follow ({error!r})")
        frame.f_trace = _Restart(self, frame)
        raise Obstacle from None

    def _followed(self) -> Iterator[Any]:
        frame: Any = sys._getframe()
        while self.root and frame and frame is not self.root:
            if type(frame.f_trace) is Follower:
                yield frame
            frame = frame.f_back

    def _tracer_for(self, frame: FrameType) -> Any:
        code, module, state = frame.f_code, frame.f_globals.get("__name__"), self.state
        role = role_of(module)
        if role is Role.ASIDE or id(code) in state.cached:
            return self._set_aside(frame)
        if role is Role.SILENT:
            return self.ignored.add(id(code))
        state.strict, variables = role is Role.USER, frame.f_locals
        if id(code) == MODULE_CALL:
            return self.attributes.call_module(variables["self"])
        if id(code) in MODULE_ACCESS:
            state.use(self.attributes.read(variables["self"], variables["name"]))
            return self._set_aside(frame)
        if not self._matters(frame, role, [*variables.values()]):
            return None
        if role is Role.IMPURE or (module == "torch" and code.co_name.startswith(("set_", "use_"))):
            wrapped = variables.get("fn") or variables.get("func")  # torch's decorators would hide the name
            name = f"{wrapped.__module__}.{wrapped.__qualname__}" if wrapped else f"{module}.{code.co_qualname}"
            self.stop(f"calls {name}", OUR_OPTIMIZER if name.startswith("torch.optim.") else MOVE_IT)
        if any(value is frame.f_back for value in variables.values()):  # a signal's handler
            return self._set_aside(frame)
        if not state.enter(code) and role is Role.USER:
            self.stop(f"calls {code.co_qualname}, and the tape cannot tell where that is kept")
        frame.f_trace, frame.f_trace_lines = Follower(code, role, self.attributes, self.abort), False
        frame.f_trace_opcodes = True
        self.may_catch |= frame.f_trace.catches
        return frame.f_trace

    def _matters(self, frame: Any, role: Role, values: list[Any]) -> bool:
        """torch needs no watching, and nor does what it calls for its own ends, unless it is given a lasting object."""
        module, code, caller = frame.f_globals.get("__name__"), frame.f_code, frame.f_back
        if role is Role.LIBRARY and module != "torch":
            return not self.state.objects.isdisjoint(map(id, values))
        if role in (Role.USER, Role.TRUSTED) and (id(code) in self.state.functions or not is_standard(module)):
            return True
        if type(caller.f_trace) is Follower and not caller.f_trace.by_library:
            return True
        return caller.f_code is run_eagerly.__code__ or not self.state.objects.isdisjoint(map(id, values[:1]))

    def _set_aside(self, frame: FrameType) -> Any:
        self.aside, frame.f_trace_lines = frame, False
        return self._await_return

    def _await_return(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "return":
            self.aside = None


def explain(place: str, what: str, remedy: str = "") -> str:
    return f"{place or 'it'} {what}" + (f". {remedy}" if remedy else "")


class _Restart:
    """When a tracer raises, Python stops tracing and drops the frame's tracer. Dropping this one starts it again.

    So `finally` and `except` blocks are watched too, while an obstacle passes through them.
    """

    def __init__(self, watch: Watch, frame: FrameType) -> None:
        self.watch, self.frame, self.tracer = watch, frame, frame.f_trace

    def __del__(self) -> None:
        if self.watch.root:
            sys.settrace(self.watch.enter)
            self.frame.f_trace = self.tracer
