"""Whatever Python a taped function reaches, the default engine gives eager's result."""

import signal
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from drlrun.tape import History, tape
from drlrun.tape.history import MOST_RECORDINGS, PAYBACK
from drlrun.tape.watching import trust
from tests.tape.plugin import BODY_LINE, FILE, check, run, runs_eagerly


def table(text):
    return [[part.strip().replace("\\n", "\n") for part in line.split("<-")] for line in text.strip().splitlines()]


# A factor, and a statement that gives it the value V.
FACTORS = table("""
self.beta                                    <- self.beta = V
self.rate                                    <- Base.rate = V
self.rate                                    <- Part.rate = V
self.rate                                    <- self.rate = V
self.inherited                               <- Base.rate = V
type(self).rate                              <- Base.rate = V
self.box.beta                                <- self.box.beta = V
self.box()                                   <- Box.beta = V
1 * self.box                                 <- self.box.beta = V
self.box()                                   <- Box.__call__ = lambda _: V
self.box()                                   <- self.box.__class__ = type("Other", (Box,), {"beta": V})
len(repr(self.space))                        <- self.space.beta = V / 8
torch.FloatTensor([self.beta])               <- self.beta = V
self.box["key"]                              <- self.box.beta = V
Box().beta                                   <- Box.beta = V
Box.of_class()                               <- Box.beta = V
self.box.of_module()                         <- BETA = V
self.boxes[0].beta                           <- self.boxes[0].beta = V
sum(box.beta for box in self.boxes)          <- self.boxes[0].beta = V
[box.beta for box in self.boxes][0]          <- self.boxes[0].beta = V
pick(self.box).beta                          <- self.box.beta = V
(self.box if self.n == 0 else self).beta     <- self.box.beta = V
(lambda: self.beta)()                        <- self.beta = V
self.slotted.beta                            <- self.slotted.beta = V
self.forwarding.beta                         <- self.forwarding.table["beta"] = V
self.space.beta                              <- self.space.beta = V
self.weak().beta                             <- self.box.beta = V
self.schedule()                              <- self.box.beta = V
self.options.beta                            <- self.options.beta = V
dataclasses.replace(self.options).beta       <- self.options.beta = V
vars(self.options)["beta"]                   <- self.options.beta = V
self.space.__dict__.get("beta")              <- self.space.beta = V
getattr(self, self.name)                     <- self.beta = V
getattr(self.box, f"b{self.name[1]}ta")      <- Box.beta = V
getattr(self, self.name + "")                <- self.beta = V
vars(Box)["beta"]                            <- Box.beta = V
self.hidden.inner.beta                       <- self.box.beta = V
getattr(self, "later", 1.0)                  <- self.later = V
(self.later if hasattr(self, "later") else 1)<- self.later = V
(self.maybe or 1)                            <- self.maybe = V
self.mode.value                              <- self.mode = Mode(min(V, 2))
BETA                                         <- BETA = V
SETTINGS["beta"]                             <- SETTINGS["beta"] = V
SETTINGS.get("new", 1.0)                     <- SETTINGS["new"] = V
max(SETTINGS.values())                       <- SETTINGS["beta"] = V
default(**{"beta": SETTINGS["be" + self.name[2:]]}) <- SETTINGS["beta"] = V
NESTED["a"][0]["b"]                          <- NESTED["a"][0]["b"] = V
other.beta                                   <- other.beta = V
Pair(1.0).scaled()                           <- BETA = V
decorated()                                  <- BETA = V
decorated()                                  <- decorated.__wrapped__.__defaults__ = (V,)
read()                                       <- write(V)
default()                                    <- default.__defaults__ = (V,)
default()                                    <- default.__kwdefaults__["named"] = V
default()                                    <- default = lambda: V
default()                                    <- default.__code__ = (lambda beta, *, named: V).__code__
abs(-1)                                      <- abs = lambda x: V
self.array[0]                                <- self.array[0] = V
float(np.mean(self.array))                   <- self.array[:] = V
self.items[-1]                               <- self.items.append(V)
len(self.seen)                               <- self.seen.add(V)
sum(self.recent)                             <- self.recent.append(V)
math.cos(self.beta)                          <- self.beta = V
float(f"{self.beta:.1f}")                    <- self.beta = V
""")

# A statement in `forward`, and a change to the network around it.
NETWORKS = table("""
x = F.dropout(x, 0.5, self.training)         <- self.train(not self.training)
self.drop.p = self.drop.p                    <- self.drop.p = 0.5 - self.drop.p
pass                                         <- self.act.negative_slope /= 2
pass                                         <- self.act = nn.Tanh()
pass                                         <- self.layer.forward = lambda x: x.sin() * self.layer.bias
pass                                         <- self.layer.bias.requires_grad_(not self.layer.bias.requires_grad)
pass                                         <- self.layer.register_forward_hook(lambda _, x, y: y * BETA * 2)
pass                                         <- self.layer.register_forward_pre_hook(lambda _, x: x[0] * 2)
pass                                         <- self.layer.register_full_backward_pre_hook(lambda _, g: (g[0] * 2,))
pass                                         <- self.layer.weight.register_hook(lambda gradient: gradient * 3)
for block in self.blocks: x = block(x)       <- self.blocks.append(nn.Linear(3, 3))
x = Scale.apply(x)                           <- BETA *= 2
with frozen(self.blocks): x = self.blocks[0](x) <- self.blocks[0].weight.data.mul_(2)
self.eval(); x = self.drop(x); self.train()  <- self.drop.p = 0.5
self.total += 1                              <- self.total.mul_(2)
self.items.append(x); x = self.items.pop() * len(self.items) <- self.items.append(0)
out = {}; out["x"] = x; out = Options(out["x"]); out.beta += 1; x = out.beta <- pass
if self.flag: print(random.random())         <- self.rounds = 1
from math import pi; x = x * pi              <- pass
x = torch.func.functional_call(self.layer, {"bias": x[0]}, x) <- self.layer.weight.data.mul_(2)
x = torch.distributions.Normal(x, 1.0, validate_args=False).rsample() <- pass
x = x * kl_divergence(Normal(x, 1.0, False), self.prior) <- self.prior.loc = 2.0
x = nn.Softmax(1)(x) * nn.MSELoss()(x, x.detach() + 1) <- pass
""")

EFFECTS = table("""
x = x * random.random()
if random.random() < 0.5: x = -x
x = x * random.choice([1, 2])
x = x * draw()
x = x * max(map(operator.call, [draw]))
x = x * random.Random(self.n).random() * PYTHON_RNG.gauss(0, 1)
x = x * np.random.rand()
x = x * RNG.normal()
x = x * pick(RNG).uniform()
x = x * LEGACY.beta(1, 1)
x = x + torch.as_tensor(RNG.normal(size=3), dtype=x.dtype)
from random import random as uniform; x = x * uniform()
import numpy.random; x = x * numpy.random.rand()
x = x * __import__("importlib").import_module("random").random()
import importlib; x = x * importlib.import_module("random").random()
x = x * (time.time() > 0)
x = x * next(TICKS)
for tick in TICKS: x = x * tick; break
x = x * next(STREAM)
x = x * bump()
x = x * remember(1)
write(read() + 1); x = x * read()
self.n += 1
self.n += 1; x = x * self.n
self.flag = not self.flag
setattr(self, "n", self.n + 1)
self.__dict__["n"] += 1
self.slotted.beta += 1
self.boxes[0].beta += 1; x = x * self.boxes[0].beta
Base.rate += 1
SETTINGS["other"] += 1
self.array[0] += 1
self.view.base[1] += 1
x = x * float("{0.beta}".format(self))
self.items.append(x.detach())
log = LOG; log += [1]
self.recent.append(1.0)
self.seen.add(len(self.seen))
self.counts["calls"] += 1
self.coefficient = self.coefficient * 0.9; x = x * self.coefficient
x = x * self.lazy
x = x * float(self.shared)
self.drop.eval()
print("step")
once("first")
self.n += 1; print(self.n); self.n += 1
with Timer(): x = x * random.random()
try: x = x * random.random()\\nfinally: self.n += 1; print("done")
try: x = x * random.random()\\nexcept: print("swallowed")
try: x = x * x.sum().item()\\nexcept BaseException: self.n += 1
try: x = x * torch.linalg.cholesky(x[:1, :1])\\nexcept RuntimeError: x = -x
logging.getLogger("researcher").debug("step")
self.total.copy_(x.sum())
x = x * operator.attrgetter("beta")(self)
x = x * eval("BETA") * globals()["BETA"]
x = x * copy.deepcopy(self.box).beta * bump()
thread = threading.Thread(target=bump); thread.start(); thread.join()
torch.manual_seed(self.n); x = x * torch.rand(3)
self.generator.manual_seed(3); x = x * torch.rand(3, generator=self.generator)
x = x * torch.rand(3, generator=torch.Generator().manual_seed(3))
x = Clip.apply(x)
x.register_hook(lambda gradient: LOG.append(1))
self.layer.bias.register_hook(lambda gradient: gradient / 2)
self.layer.bias.data = self.layer.bias.data + 1
self.total.numpy()[...] += 1
x = torch.utils.checkpoint.checkpoint(F.dropout, x, use_reentrant=False)
x = torch.distributions.Normal(x, 1.0).rsample()
""")


@pytest.mark.parametrize(("factor", "change"), FACTORS)
def test_a_changed_value_counts_from_the_next_call_and_stays_replayed(factor, change, capsys):
    script = [1, 2, change.replace("V", "2.0"), 1, 2, change.replace("V", "3.0"), 1]
    assert not runs_eagerly(check(f"x = x * {factor}", script, capsys))


@pytest.mark.parametrize(("body", "change"), NETWORKS)
def test_a_changed_network_counts_from_the_next_call_and_stays_replayed(body, change, capsys):
    assert not runs_eagerly(check(body, [1, 2, change, 1, 2], capsys))


@pytest.mark.parametrize("body", [body for [body] in EFFECTS])
def test_effects_and_draws_happen_as_often_as_in_eager_and_the_notice_names_the_users_file(body, capsys):
    [notice] = runs_eagerly(check(body, [1, 1, 3, 1], capsys))
    assert f"{FILE}:" in notice


def test_a_notice_names_the_line_and_the_remedy(capsys):
    [notice] = check("pass\nx = x * self.beta", ["self.beta += 1", 1] * 20, capsys).notices
    assert notice.startswith(f"runs eagerly: {FILE}:{BODY_LINE + 1} reads `beta`, which keeps changing. Keep it in a")


def test_state_that_no_recorded_line_reads_costs_no_recording(capsys):
    changes = "learner.rounds += 1; self.n += 1; SETTINGS['other'] += 1; self.options.unused += 1; LOG.append(draw())"
    changes += "; learner.mean = learner.beta = learner.layer = draw(); self.beta = float('1')"
    update = check("x = x * SETTINGS['beta'] * self.options.beta * self.beta", [changes, 1] * 20, capsys)
    assert not update.notices
    assert vars(update._recordings.past).items() >= {"recordings": 1, "replays": 20}.items()


def test_a_flag_that_flips_has_two_recordings(capsys):
    update = check("x = x if self.training else -x", ["self.train(not self.training)", 1] * 40, capsys)
    assert vars(update._recordings.past).items() >= {"recordings": 2, "replays": 40}.items()


def test_only_the_mode_that_draws_runs_eagerly(capsys):
    update = check("if self.training: x = x * draw()", ["self.train(not self.training)", 1] * 6, capsys)
    assert update._recordings.past.replays == 3


@pytest.mark.parametrize("change", ["self.beta += 1", "self.coefficient = self.coefficient + 1"])
def test_rare_changes_pay_for_their_recordings(change):
    update, *_ = run("tape", "x = x * self.beta * self.coefficient", [PAYBACK, change] * (MOST_RECORDINGS + 3))
    assert not update.notices


@pytest.mark.parametrize(
    "change",
    [
        "self.coefficient = self.coefficient + 1",
        "self.coefficient.data = self.coefficient + 1",
        "self.layer.weight.data = self.layer.weight.data * 2",
        "self.layer = copy.deepcopy(self.layer)",
        "self.layer.bias = nn.Parameter(torch.rand(3))",
        "self.layer.share_memory()",
        "torch.nn.utils.weight_norm(self.layer) if hasattr(self.layer.weight, 'grad_fn') and bump() == 1 else None",
        "torch.nn.utils.parametrizations.weight_norm(self.layer) if bump() == 1 else None",
        "torch.nn.utils.parametrizations.spectral_norm(self.layer) if bump() == 1 else None",
        "self.layer = torch.jit.script(self.layer)",
    ],
)
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_replaced_tensors_and_layers(change, capsys):
    check("x = x * self.coefficient", [1, change, 1, 2] * 2, capsys)


statements = st.sampled_from(
    [(f"x = x * {factor}", change) for factor, change in FACTORS] + NETWORKS + [(body, "pass") for [body] in EFFECTS]
)
conditions = st.sampled_from(["True", "self.training", "self.flag", "learner.rounds % 3 == 0", "x.sum() > 0"])
switches = ["self.train(not self.training)", "self.flag = not self.flag", "learner.rounds += 1", "draw()"]


@settings(max_examples=60)
@given(lines=st.lists(st.tuples(conditions, statements), min_size=1, max_size=4), data=st.data())
def test_random_plugins_give_eagers_result(lines, data, capsys):
    body = "\n".join(f"if {condition}:\n    " + line.replace("\n", "\n    ") for condition, (line, _) in lines)
    changes = [change.replace("V", value) for _, (_, change) in lines for value in ("1.0", "2.0")]
    steps = st.one_of(st.integers(1, 3), st.sampled_from(changes), st.sampled_from(switches))
    check(body, [1, *data.draw(st.lists(steps, min_size=6, max_size=14)), 1], capsys)


@pytest.mark.parametrize("stop", [0, 1, 5, MOST_RECORDINGS, MOST_RECORDINGS + 1])
def test_with_its_history_a_resumed_function_gives_up_at_the_same_call(stop):
    def replayed(calls, state):
        history, scale = History(), [0]
        history.restore(state)
        with history:
            fast = tape(lambda x: x * scale[0])
            return [fast.replays(torch.ones(2)) for scale[0] in calls], history.state()

    values = [index // 2 for index in range(2 * MOST_RECORDINGS + 6)]
    whole, _ = replayed(values, {})
    for cut in 2 * stop, 2 * stop + 1:
        first, state = replayed(values[:cut], {})
        assert first + replayed(values[cut:], state)[0] == whole
    assert whole == [True] * 2 * MOST_RECORDINGS + [False] * 6


def test_asking_whether_it_replays_leaves_no_trace(capsys, caplog):
    log, total = [], torch.zeros(())
    noisy = tape(lambda: (total.add_(1), log.append(1), print("called")))
    quiet = tape(lambda: total.add_(1))
    assert (noisy.replays(), quiet.replays()) == (False, True)
    assert (log, total, capsys.readouterr().out, caplog.text) == ([], 0, "", "")


def test_the_parts_of_an_eager_function_are_still_replayed():
    calls, inner = [], tape(lambda x: x * 2)
    outer = tape(lambda x: calls.append(1) or inner(x))
    assert outer.scan(torch.ones(3, 1)).tolist() == [[2]] * 3
    assert (len(calls), inner._recordings.past.replays) == (3, 3)


def test_an_error_comes_once_after_the_effects_before_it():
    total, divisor = torch.zeros(()), [0]
    fast = tape(lambda: total.add_(1) * (1 / divisor[0]))
    with pytest.raises(ZeroDivisionError):
        fast()
    divisor[0] = 1
    assert (fast(), fast._recordings.past.replays) == (2, 1)


def test_a_signal_that_arrives_during_a_recording_is_handled_and_is_no_obstacle(capsys, monkeypatch):
    monkeypatch.setattr(trust, "PURE", trust.PURE | {"signal"})  # so that the function can be the one to send it
    previous, send = signal.signal(signal.SIGINT, lambda number, frame: print("saving")), signal.raise_signal
    try:
        assert tape(lambda: send(2)).replays()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert capsys.readouterr().out == "saving\n"


def test_a_debuggers_tracer_is_put_back():
    def tracer(*_):
        return None

    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        tape(lambda: print(end=""))()
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(previous)
