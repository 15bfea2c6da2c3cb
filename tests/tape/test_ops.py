"""Every lowered op is held to torch, over shapes, strides, broadcasts, aliasing and special values."""

import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from drlrun.tape import tape

FLOATS = torch.float32, torch.float64
NUMBERS = *FLOATS, torch.int64
EVERY = *NUMBERS, torch.bool, torch.uint8
SPECIAL = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0, 1e-30, 3e30, 95.0, -120.0]

quick = settings(max_examples=6, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
seeds = st.integers(0, 2**31)
sizes = st.sampled_from([1, 2, 3, 7, 33, 70])
shapes = st.lists(sizes, max_size=4).filter(lambda shape: math.prod(shape) < 6000)
matrices = shapes.map(lambda shape: [*shape, 5, 2][: max(2, min(len(shape), 3))])


def pick(options):
    return options[torch.randint(len(options), ()).item()]


def random(shape, dtype=torch.float32, special=False):
    """Random values in a random layout: permuted, and strided or offset."""
    order, step = torch.randperm(len(shape)).tolist(), pick([1, 1, 2])
    count = math.prod(shape) * step + 1
    values = torch.randn(count, dtype=torch.float64) * 3
    if special and dtype.is_floating_point:
        rare = torch.tensor(SPECIAL, dtype=torch.float64)[torch.randint(len(SPECIAL), (count,))]
        values = torch.where(torch.rand(count) < 0.3, rare, values)
    values = values > 0 if dtype == torch.bool else (values.abs() * 20 if dtype == torch.uint8 else values).to(dtype)
    return values[1::step].view([shape[dim] for dim in order]).permute([order.index(dim) for dim in range(len(shape))])


def broadcastable(shape):
    return [pick([size, size, 1]) for size in shape[pick([0, 0, 1, 4]) :]]


def check(function, *tensors, tolerance=3e-6):
    """The tensors are closed over, so that the tape meets their real strides."""
    twins = [torch.empty_strided(x.shape, x.stride(), dtype=x.dtype).copy_(x) for x in tensors]
    fast = tape(lambda: function(*tensors))
    expected = function(*twins)
    exact = all(x.dtype != torch.float32 for x in tensors) and getattr(expected, "dtype", None) != torch.float32
    tolerance = tolerance * 1e-6 if exact else tolerance
    torch.testing.assert_close((fast(), tensors), (expected, twins), rtol=tolerance, atol=tolerance, equal_nan=True)
    assert not fast.notices


def with_gradients(function):
    def run(*tensors):
        leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]
        result = function(*leaves)
        weights = torch.arange(result.numel(), dtype=result.dtype).view(result.shape).cos()
        return result, torch.autograd.grad((result * weights).sum(), [x for x in leaves if x.requires_grad])

    return run


def cases(source):
    """Expressions in x, y and z, which also name the tests."""
    return [part.strip() for line in source.strip().splitlines() for part in line.split(";")]


def compiled(expression):
    return eval(f"lambda x, y=None, z=None: {expression}", {"torch": torch, "F": F})


SMOOTH = cases("""
    x.exp(); x.log(); x.tanh(); x.sigmoid(); x.sqrt(); x.rsqrt(); x.log1p(); x.expm1(); x.erf(); x.reciprocal()
    x.sin(); x.cos(); x.atan(); -x; x.abs(); x**2; x**3; x**-0.5; x**1.7; 1.5**x; 2 - x; x / 3; x.relu()
    F.elu(x, 0.7); F.selu(x); F.leaky_relu(x, 0.2); F.softplus(x); F.softplus(x, 2, 5); F.logsigmoid(x)
    x.clamp(-1, 2); x.clamp(min=0.5); F.hardtanh(x)
""")
SMOOTH_WHEN_FINITE = cases("""
    F.gelu(x); F.silu(x); x.lerp(y, 0.1); x.lerp(y, 0.9); x.lerp(y, z.sigmoid()); x.addcmul(y, z, value=0.3)
    x.addcdiv(y, z.abs() + 1, value=-2); x.add(y, alpha=0.3); x.sub(y, alpha=2); x * y - z; x / (y.abs() + 1)
    x.maximum(y); x.minimum(y); torch.where(z > 0, x, y); x.masked_fill(y > 0, 2.0) + y; x.clamp(y, z); x.atan2(y)
""")
ANY_TYPE = cases("""
    x + y; x * y; x / y; x == y; x != y; x < y; x <= y; x > 1; x >= 0.5; x.maximum(y); x.minimum(y); x * 2.5; x + 3
    x.logical_and(y); x.logical_or(y); x.logical_xor(y); x.logical_not(); torch.where(z > 0, x, y); x.isnan()
    x.isfinite(); x.bool(); x.double(); x.float(); x.clone(); torch.full_like(x, 1); x.new_zeros(2, 3)
""")
SIGNED = cases("""
    x.sign(); x.abs(); x - y; x % 3; x % -2.5; x // 3; x // -2; x % (y.abs() + 1); x.clamp(-1, 1).square()
""")
BITS = cases("x & y; x | y; x ^ y; ~x")
IN_PLACE = cases("""
    x.add_(y); x.mul_(x); x.lerp_(y, 0.25); x.addcmul_(y, z); x.copy_(y); x.zero_(); x.fill_(2); x.clamp_(-1, 1)
    x.copy_(x * 2 + x.sum()); x.copy_(x.flip(0) + 1); x[1:].copy_(x[:-1].clone()); x[0].add_(x[-1] * 2)
    (x + 1, x.neg_(), x * 2); (x.clone(), x.copy_(y * 2), x.clone()); torch.add(y, z.expand_as(x), out=x)
    ((w := x * 2), x.copy_(w), w.add_(1)); ((w := x * 2), x + 1, x.copy_(w)); x.copy_(x.mT.contiguous().view(x.shape))
""")
REDUCTIONS = cases("""
    x.sum(y, z); x.mean(y, z); x.amax(y, z); x.amin(y, z); x.logsumexp(y, z); x.norm(2, y, z); x.norm(1, y, z)
    x.max(y, z).values; x.min(y, z).values; x.softmax(y); x.log_softmax(y); x.cumsum(y); x.sum(); x.max(); x.min()
    x[..., None].expand(*x.shape, 3).sum((0, -1), z)
    (x + torch.arange(2).view([2] + [1] * x.ndim)).std((0, y % x.ndim + 1), keepdim=z)
    x.var(y, keepdim=z, correction=0)
""")
ORDERINGS = cases("""
    x.argmax(y, z); x.argmin(y, z); x.argmax(); tuple(x.max(y, z)); x.amin(y, z); x.max(); x.any(y, z); x.all(y, z)
    x.any(); (x > 0).sum(y, z); (x > 0).cumsum(y)
""")
MOVES = cases("""
    torch.cat([x, x * 2, x[:0]]); torch.cat([x, x], -1); torch.stack([x, x + 1], 1); x.flip(0, -1); x[-1]; x[..., ::2]
    F.pad(x, (1, 2), value=3.0); F.pad(x, (0, 1, 2, 0)); x.mT.reshape(-1); x.expand(2, 3, *x.shape).contiguous()
    x[y]; x[y - len(x)]; x[y[:, None], y[None] % x.shape[1]]; x[..., y % x.shape[-1]]; x[y, ..., y % x.shape[-1]]
    x.index_select(0, y); x.index_select(-1, y % x.shape[-1]); x.gather(0, z); x.gather(-1, z[: len(x)] % x.shape[-1])
    x.scatter_add(0, z, x[:1].expand(z.shape)); x.index_add(0, y, x[y], alpha=2); x.scatter(0, z[:1], 1.5)
    x.index_copy(0, y[:1], x[:1] * 2); x.index_put((y[:1],), x[0] + 1); x.index_put((y,), x[y], accumulate=True)
""")
LOSSES = cases("""
    F.mse_loss(x, y); F.mse_loss(x, y, reduction="none"); F.huber_loss(x, y, delta=2.0); F.smooth_l1_loss(x, y)
    F.smooth_l1_loss(x, y, reduction="sum", beta=0.5); x.flatten().dot(y.flatten())
""")


@pytest.mark.parametrize("expression", SMOOTH)
@quick
@given(seeds, shapes, st.sampled_from(FLOATS))
def test_functions_and_their_gradients(expression, seed, shape, dtype):
    torch.manual_seed(seed)
    check(compiled(expression), random(shape, dtype, special=True))
    check(with_gradients(compiled(expression)), random(shape, dtype), tolerance=1e-5)


@pytest.mark.parametrize("expression", SMOOTH_WHEN_FINITE)
@quick
@given(seeds, shapes, st.sampled_from(FLOATS))
def test_broadcasting_functions_and_their_gradients(expression, seed, shape, dtype):
    torch.manual_seed(seed)
    function = compiled(f"({expression}) + 0 * (y + z)")
    operands = [random(each, dtype) for each in (shape, broadcastable(shape), broadcastable(shape))]
    check(with_gradients(function), *operands, tolerance=3e-4)


@pytest.mark.parametrize(
    ("expression", "dtypes"),
    [(e, EVERY) for e in ANY_TYPE] + [(e, NUMBERS) for e in SIGNED] + [(e, EVERY[2:]) for e in BITS],
)
@quick
@given(seeds, shapes)
def test_mixed_types(expression, dtypes, seed, shape):
    torch.manual_seed(seed)
    operands = [random(broadcastable(shape), pick(dtypes), special=True) for _ in range(3)]
    check(compiled(expression), *operands)


@pytest.mark.parametrize("expression", [*ANY_TYPE, *SMOOTH, "x.long()", "x.sum(0)", "x.cumsum(1)", "x.mT @ y"])
@pytest.mark.parametrize("kept", [(1, 1), (1, 40), (3, 1)])
def test_expanded_operands(expression, kept):
    torch.manual_seed(0)
    x, y, z = (torch.rand(3, 40)[: kept[0], : kept[1]].expand(3, 40) for _ in range(3))
    function = compiled(expression)
    torch.testing.assert_close(tape(lambda: function(x, y, z))(), function(x, y, z))


@pytest.mark.parametrize("expression", cases("x.floor(); x.ceil(); x.round(); x.long(); x.abs().byte()"))
def test_rounding(expression):
    check(compiled(expression), torch.arange(-40, 40) / 4)


@pytest.mark.parametrize(
    "expression",
    cases("""
    x.any(dim=()); x.all(dim=()); x.logsumexp(1); x // -2; x % -2; y.addcmul(x, x, value=2)
    y.double().addcmul(y, y, value=0.1); y.double().addcdiv(y, y + 1)
    """),
)
def test_operands_are_promoted_before_any_arithmetic(expression):
    x, y = torch.tensor([[0, 1, 2, 3], [255, 0, 9, 200]], dtype=torch.uint8), torch.linspace(0.1, 7, 4)
    expected = compiled(expression)(x, y)
    tolerance = 1e-14 if expected.dtype == torch.float64 else 1e-6
    torch.testing.assert_close(tape(compiled(expression))(x, y), expected, rtol=tolerance, atol=0)


def test_integers_wrap_and_shift():
    x = torch.randint(-(2**63), 2**63 - 1, (100,), generator=torch.Generator().manual_seed(0))
    check(lambda x: ((x ^ (x >> 30)) * -4658895280553007687 + x, x << 7, x // 1000, x % -7), x)


@pytest.mark.parametrize("expression", IN_PLACE)
@quick
@given(seeds, matrices, st.booleans())
def test_writes_and_aliases(expression, seed, shape, dense):
    torch.manual_seed(seed)
    x = random(shape).contiguous() if dense else random(shape)
    check(compiled(expression), x, random(broadcastable(shape)), random(broadcastable(shape)), tolerance=1e-4)


@pytest.mark.parametrize(
    "expression",
    cases("""
    (x * y + z).tanh().double() > x; (x.mul_(y), z.add_(x), x.sub_(z)); (x[1:].add_(1), x[:-1] * 2)
    (x.add_(1), y * x[-1]); (y * x[0], x.add_(1)); (x[:-1] * 2, x[1:].add_(1))
    """),
)
def test_long_arrays_that_are_taken_a_block_at_a_time(expression):
    torch.manual_seed(0)
    check(compiled(expression), *(torch.randn(70_001) for _ in range(3)))


@pytest.mark.parametrize("order", [(0, 2, 1), (2, 1, 0), (1, 2, 0), (2, 0, 1)])
@pytest.mark.parametrize("shape", [(3, 16, 40), (17, 33, 20), (2, 3, 18, 19)])
def test_transposes_of_many_planes(order, shape):
    dims = [*range(len(shape) - 3), *(dim + len(shape) - 3 for dim in order)]
    check(lambda x: (x.permute(dims).contiguous(), x.flip(0).mT.contiguous()), torch.rand(shape))


@pytest.mark.parametrize("expression", REDUCTIONS)
@quick
@given(seeds, shapes.filter(len), st.sampled_from(FLOATS), st.integers(-4, 3), st.booleans())
def test_reductions_and_their_gradients(expression, seed, shape, dtype, dim, keepdim):
    torch.manual_seed(seed)
    dim = dim % len(shape) - len(shape) * (dim < 0)
    function = compiled(expression)
    check(with_gradients(lambda x: function(x, dim, keepdim)), random(shape, dtype), tolerance=2e-4)


@pytest.mark.parametrize("expression", [*ORDERINGS, "x.float().logsumexp(y, z)", "x.float().softmax(y)"])
@quick
@given(seeds, shapes.filter(len), st.sampled_from(NUMBERS), st.integers(0, 3), st.booleans())
def test_ties_and_special_values_in_reductions(expression, seed, shape, dtype, dim, keepdim):
    torch.manual_seed(seed)
    function = compiled(expression)
    check(lambda x: function(x, dim % len(shape), keepdim), random(shape, dtype, special=True))


@pytest.mark.parametrize("expression", MOVES)
@quick
@given(seeds, matrices, sizes)
def test_moving_elements_and_the_gradients(expression, seed, shape, count):
    torch.manual_seed(seed)
    indices = torch.randint(shape[0], (count,)), torch.randint(shape[0], (count, *shape[1:]))
    check(with_gradients(compiled(expression)), random(shape, pick(FLOATS)), *indices, tolerance=2e-4)
    check(compiled(expression.replace("1.5", "1")), random(shape, pick([torch.int64, torch.uint8])), *indices)


@pytest.mark.parametrize("expression", LOSSES)
@quick
@given(seeds, shapes, st.sampled_from(FLOATS))
def test_losses_and_their_gradients(expression, seed, shape, dtype):
    torch.manual_seed(seed)
    check(with_gradients(compiled(expression)), random(shape, dtype), random(shape, dtype), tolerance=1e-4)


@settings(quick, max_examples=80)
@given(seeds, *[st.sampled_from([1, 2, 5, 32, 45, 100, 260])] * 3, st.sampled_from(FLOATS), st.sampled_from([(), (2,)]))
def test_products_and_their_gradients(seed, m, n, k, dtype, batch):
    torch.manual_seed(seed)
    operands = [random(shape, dtype) for shape in (broadcastable([*batch, m, n]), [*batch, m, k], [*batch, k, n])]
    check(with_gradients(torch.baddbmm if batch else torch.addmm), *operands, tolerance=1e-3)


@pytest.mark.parametrize("depth", [3, 16, 17, 300, 512, 513])
@pytest.mark.parametrize("width", [15, 32, 70, 96, 130])
def test_linear_layers_and_transposes_of_any_size(depth, width):
    torch.manual_seed(0)
    x, weight = torch.randn(21, depth), torch.randn(width, depth + 2)[:, 1:-1]
    check(lambda x, weight: (F.linear(x, weight), weight.mT.contiguous()), x, weight, tolerance=1e-4)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("seed", range(4))
def test_large_products(dtype, seed):
    torch.manual_seed(seed)
    check(with_gradients(torch.mm), random([500, 610], dtype), random([610, 450], dtype), tolerance=1e-3)


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (torch.exp, torch.linspace(-87, 88.7, 100_001)),
        (torch.log, torch.logspace(-44, 38, 100_001)),
        (torch.log, torch.linspace(0.5, 2, 100_001)),
        (torch.tanh, torch.linspace(-12, 12, 100_001)),
        (torch.tanh, torch.logspace(-30, 0, 100_001)),
    ],
)
def test_exp_log_and_tanh_are_within_a_millionth(function, x):
    torch.testing.assert_close(tape(function)(x).double(), function(x.double()), rtol=1e-6, atol=0)


def test_tanh_saturates_at_exactly_one():
    fast, x = tape(torch.tanh), torch.cat([torch.linspace(0, 9.1, 100_001), torch.tensor([50, 1e20, 3e38, math.inf])])
    assert fast(x).max() == 1 and fast(x)[-5:].eq(1).all() and fast(-x).equal(-fast(x))


@pytest.mark.parametrize("activation", ["Tanh", "ReLU", "ELU", "SiLU", "LeakyReLU", "GELU"])
def test_double_backward(activation):
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(4, 16), getattr(torch.nn, activation)(), torch.nn.Linear(16, 3))

    def hessian_vector_product(x):
        weights = list(net.parameters())
        gradients = torch.autograd.grad(net(x).log_softmax(-1).square().mean(), weights, create_graph=True)
        return torch.autograd.grad(torch.cat([g.flatten() for g in gradients]).sin().sum(), weights)

    check(hessian_vector_product, torch.randn(20, 4), tolerance=1e-4)


@settings(quick, max_examples=20)
@given(seeds, st.sampled_from(FLOATS), st.booleans())
def test_convolutions_and_their_gradients(seed, dtype, has_bias):
    torch.manual_seed(seed)
    channels, filters, options = pick([1, 3, 16]), pick([1, 5, 16]), {"stride": pick([1, 2]), "padding": pick([0, 1])}
    shapes = [pick([1, 4]), channels, 7, 6], [filters, channels, pick([1, 3]), pick([2, 3])], [filters]
    operands = [random(shape, dtype) for shape in shapes[: 2 + has_bias]]
    check(with_gradients(lambda *tensors: F.conv2d(*tensors, **options)), *operands, tolerance=1e-3)


@pytest.mark.parametrize("expression", cases("(x @ y).relu(); ((w := x @ y).relu(), w); (x @ y)[:3].relu(); y.mT + 0"))
def test_fused_relu_and_square_transposes(expression):
    torch.manual_seed(0)
    x, y = torch.randn(40, 48), torch.randn(64, 48).mT
    x[1, 2] = math.nan
    check(compiled(expression), x, y, tolerance=1e-4)
