"""A researcher's file, with every kind of Python state. Tests fill in `BODY`, and load it afresh for each engine."""

import linecache
import random
import textwrap
import types

import numpy as np
import torch

from drlrun.tape import engine

SOURCE = """
import collections, contextlib, copy, dataclasses, enum, functools, itertools, logging, math, operator, os, random
import threading, time, types, typing, weakref
import numpy as np, torch, torch.nn.functional as F
from torch import nn
from torch.distributions import Normal, kl_divergence
from drlrun.tape import tape

BETA, COUNT, SETTINGS, NESTED, LOG = 1.0, 0, {"beta": 1.0, "other": 0}, {"a": [{"b": 1.0}]}, []
RNG, LEGACY, PYTHON_RNG = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
draw, TICKS = PYTHON_RNG.random, itertools.count()
other = types.ModuleType("other")
other.beta = 1.0

class Box:
    beta = 1.0
    def __call__(self): return self.beta
    def __rmul__(self, x): return x * self.beta
    def __getitem__(self, key): return self.beta
    @classmethod
    def of_class(cls): return cls.beta
    @staticmethod
    def of_module(): return BETA

class Slotted:
    __slots__ = ("beta",)
    def __init__(self): self.beta = 1.0

class Forwarding:
    def __init__(self): self.table = {"beta": 1.0}
    def __getattr__(self, name): return self.table[name]

class Hidden:
    def __init__(self, box): self.inner, self.real = Box(), box
    def __getattribute__(self, name): return object.__getattribute__(self, "real")

class Mode(enum.Enum):
    ONE, TWO = 1.0, 2.0

@dataclasses.dataclass
class Options:
    beta: float = 1.0
    unused: int = 0

class Pair(typing.NamedTuple):
    left: object
    right: object = None
    def scaled(self): return self.left * BETA

class Timer:
    def __enter__(self): LOG.append("in")
    def __exit__(self, *_): print("out")

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x): return x.clone()
    @staticmethod
    def backward(ctx, gradient): return gradient * BETA

class Clip(Scale):
    @staticmethod
    def backward(ctx, gradient): return gradient / (1 + abs(gradient.tolist()[0][0]))

def closure():
    beta = 1.0
    def read(): return beta
    def write(value):
        nonlocal beta
        beta = value
    return read, write
read, write = closure()

def default(beta=1.0, *, named=1.0): return beta * named
def remember(x, seen=[]): seen.append(x); return len(seen)
def pick(x): return x
def bump():
    global COUNT
    COUNT += 1
    return COUNT
def forever():
    while True: yield bump()
STREAM = forever()

@functools.cache
def once(text): print(text)

@torch.no_grad()
def decorated(beta=1.0): return beta * BETA

@contextlib.contextmanager
def frozen(module):
    module.requires_grad_(False)
    try: yield
    finally: module.requires_grad_(True)

class Base(nn.Module):
    rate = 1.0
    @property
    def inherited(self): return self.rate

class Part(Base):
    def __init__(self):
        super().__init__()
        self.layer, self.drop, self.act = nn.Linear(3, 3), nn.Dropout(0.0), nn.LeakyReLU(0.5)
        self.blocks = nn.ModuleList([nn.Linear(3, 3)])
        self.beta, self.n, self.flag, self.mode, self.name, self.maybe = 1.0, 0, False, Mode.ONE, "beta", None
        self.box, self.boxes, self.slotted, self.forwarding = Box(), [Box()], Slotted(), Forwarding()
        self.options, self.space, self.weak = Options(), types.SimpleNamespace(beta=1.0), weakref.ref(self.box)
        self.array, self.items, self.recent, self.seen = np.ones(2), [1.0], collections.deque([1.0], 3), set()
        self.counts, self.schedule = collections.defaultdict(int), functools.partial(lambda box: box.beta, self.box)
        self.generator, self.coefficient = torch.Generator().manual_seed(0), torch.tensor(1.0)
        self.register_buffer("total", torch.zeros(()))
        self.hidden, self.prior = Hidden(self.box), Normal(0.0, 1.0)
        self.shared, self.view = self.total.numpy(), self.array[:1]

    @property
    def inherited(self): return super().inherited

    @functools.cached_property
    def lazy(self): return self.total + 1

    def forward(self, x):
        x = self.act(self.drop(self.layer(x)))
BODY
        return x

class Learner(nn.Module):
    def __init__(self):
        super().__init__()
        self.part, self.rounds = Part(), 0

    @tape
    def update(self, x):
        self.part.total.add_(1)
        loss = self.part(x).tanh().mean()
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        with torch.no_grad():
            for weight, gradient in zip(weights, gradients):
                weight -= 0.1 * gradient
        return loss.detach()
"""
FILE = "researcher.py"
BODY_LINE = SOURCE.splitlines().index("BODY") + 1


def run(name, body, script):
    """Each entry of `script` is a statement, or a number of turns. Returns the tape, and all that could be observed."""
    source = SOURCE.replace("BODY", textwrap.indent(body, " " * 8))
    linecache.cache[FILE] = len(source), None, source.splitlines(True), FILE
    random.seed(0), np.random.seed(0), torch.manual_seed(0)
    scope = vars(types.ModuleType("researcher")) | {}
    exec(compile(source, FILE, "exec"), scope)
    learner = scope["Learner"]()
    part = scope["self"] = learner.part
    scope["learner"], losses, inputs = learner, [], torch.Generator().manual_seed(1)
    with engine(name):
        for step in script:
            if isinstance(step, str):
                exec(step, scope)
            else:
                x = torch.randn(step, 2, 3, generator=inputs)
                losses += learner.update.scan(x) if step > 1 else [learner.update(x[0])]
    python = [scope[key] for key in ("COUNT", "LOG", "SETTINGS", "BETA")], scope["read"](), scope["remember"](0)
    python += part.n, part.beta, part.flag, part.rate, part.slotted.beta, part.box.beta, part.array.tolist()
    python += len(part.items), len(part.recent), part.seen, part.counts, [x.training for x in part.modules()]
    generators = random, np.random, scope["RNG"], scope["LEGACY"], scope["PYTHON_RNG"]
    python += [generator.random() for generator in generators], next(scope["TICKS"])
    tensors = losses, learner.state_dict(), part.coefficient, torch.rand(1), torch.rand(1, generator=part.generator)
    return learner.update, python, tensors


def check(body, script, capsys):
    """The tape's run is the eager one's, in results, in Python's state and in what it prints."""
    _, *expected = *run("eager", body, script), capsys.readouterr().out
    update, python, tensors, printed = *run("tape", body, script), capsys.readouterr().out
    assert (python, printed) == (expected[0], expected[2])
    torch.testing.assert_close(tensors, expected[1], rtol=1e-4, atol=1e-5)
    return update


def runs_eagerly(update):
    return [notice for notice in update.notices if "eagerly" in notice]
