"""Cases for tensor methods, activations and losses. The inputs are called x, y, z and w."""

import math

import torch
from case import Case, Input, chances, ints, layer, moments, op, positive, rounding, scaled, ties

NAN, INF = math.nan, math.inf
ROW = (19,)  # more than any vector's lanes, and no multiple of them
SPECIAL: Input = [NAN, INF, -INF, 0.0, 1.0, -1.0, 0.5, -2.5, 1e4, -1e4]
FINITE: Input = [0.0, 1e-6, -1e-6, 1.0, -1.0, 19.0, 21.0, -21.0, 80.0, -80.0, 100.0, -100.0, 1e4, -1e4]
LOGITS: Input = [[1e4, -1e4, 0.0], [-1e4, -1e4, -1e4], [1e4, 1e4, 9999.0], [0.0, -1e4, 1.0]]
HOLES: Input = [[1.0, NAN, 2.0], [-INF, 0.0, 1.0], [INF, 1.0, 2.0], [-INF, -INF, -INF]]

ACTIVATIONS = {
    "nn.relu()": "ReLU()",
    "nn.leaky_relu()": "LeakyReLU()",
    "nn.leaky_relu { negative_slope = 0.2 }": "LeakyReLU(0.2)",
    "nn.elu()": "ELU()",
    "nn.elu { alpha = 0.7 }": "ELU(0.7)",
    "nn.sigmoid()": "Sigmoid()",
    "nn.tanh()": "Tanh()",
    "nn.silu()": "SiLU()",
    "nn.gelu()": "GELU()",
    'nn.gelu { approximate = "tanh" }': "GELU('tanh')",
    "nn.softplus()": "Softplus()",
    "nn.softplus { beta = 2, threshold = 3 }": "Softplus(2, 3)",
    "nn.log_sigmoid()": "LogSigmoid()",
    "nn.identity()": "Identity()",
}


def arithmetic() -> list[Case]:
    return [
        *(
            op(f"x:{name}()", scaled(2, 19))
            for name in ["neg", "abs", "exp", "expm1", "sin", "cos", "erf", "tanh", "sigmoid", "relu"]
        ),
        *(
            op(f"x:{name}()", positive(19))
            for name in ["log", "log1p", "sqrt", "rsqrt", "reciprocal", "square", "floor"]
        ),
        *(op(f"x:{name}()", SPECIAL) for name in ["exp", "log", "sqrt", "rsqrt", "erf", "tanh", "sigmoid", "relu"]),
        op("x:sin() + x:cos()", SPECIAL),
        op("x:abs()", [0.0, INF, -INF, -1.0]),
        op("x:abs():detach()", SPECIAL),
        *(op(f"x {sign} y", (2, 1, 9), positive(3, 1)) for sign in "+-*/"),
        *(op(f"x {sign} y", SPECIAL, [1.0, INF, INF, 0.0, NAN, 0.0, -INF, 2.0, 0.0, 1.0]) for sign in "+-*/"),
        op("-x + 2 * x - (1 - x) / 3 + 2 / (x * x + 1)", ROW),
        op("x * 0 + (x - x)", SPECIAL),
        op("x * y", (), ROW),
        op("x * y", (), ()),
        op("x * y + z", (2, 1, 2, 1, 2, 3), (3, 1, 2, 1, 1), (3,)),
        op("x * x + x:exp() * x", ROW),
        op("x ^ y", positive(2, 9), (9,)),
        op("x ^ y", [0.0, 0.0, 0.0, 2.0, 1.0], [0.0, 1.0, 2.0, 0.0, 5.0]),
        op("2 ^ x", ROW),
        *(op(f"x ^ {power}", [0.0, -1.5, 2.0, 0.3, NAN]) for power in (0, 1, 2, 3, 7, -1, -2, 0.5, 1.7)),
        op("x:pow(-0.5)", positive(19)),
        op("x:clamp(-0.5, 0.7)", ROW),
        op("x:clamp(-1, 1)", SPECIAL),
        op("x:clamp(0)", SPECIAL),
        op("x:clamp(nil, 0.5)", SPECIAL),
        op("x:clamp(y, y + 1)", (2, 9), (9,)),
        *(op(f"F.{name}(x, y)", ties(2, 9), ties(9)) for name in ("minimum", "maximum")),
        *(op(f"x:{name}(y)", [NAN, 1.0, NAN, INF, -INF], [1.0, NAN, NAN, 0.0, 0.0]) for name in ("minimum", "maximum")),
        *(op(f"x:{name}(y), x:{name}(0)", SPECIAL, ties(10)) for name in ["lt", "le", "gt", "ge", "eq", "ne"]),
        op("F.where(x:gt(0), y, z)", (2, 9), (9,), (2, 1)),
        op("F.where(x:gt(0), x, 0.5)", SPECIAL),
        op("x:gt(0):logical_and(y:lt(0)), x:gt(0):logical_or(y:lt(0)), x:gt(0):logical_not()", ROW, ROW),
        op("x:masked_fill(y:gt(0), -2)", (2, 9), (9,)),
        op("x * x:detach()", ROW),
        op("x:ceil(), x:round(), x:sign(), x:int()", [0.5, 1.5, 2.5, -0.5, -1.5, 0.0, 2.7, -2.7]),
        op("x:tan(), x:log2(), x:log10()", chances(19)),
        op("x:isnan(), x:isinf(), x:isfinite()", SPECIAL),
        op("x % y, x:floor_divide(y)", [7, -7, 7, -7, 0], [2, 2, -2, -2, 3]),
        op("x % y", scaled(4, 19), positive(19)),
        op("x:fmod(y)", [7, -7, 7, -7, 0, 6], [2, 2, -2, -2, 3, -3]),
        op("x % y, x:fmod(y)", [1.0, -1.0, 1.0, 12345.678, -3e7, 6.0], [0.1, 0.1, -0.1, 6.2831855, 0.7, -3.0]),
        op("x:floor_divide(y):detach()", [1.0, -1.0, 1.0, 5.0, -5.0, 0.0, 2.0], [0.1, 0.1, -0.1, 0.0, INF, 0.0, INF]),
        op("(x % y):detach()", [1e20, -1e20, 3e-20, 1.0, -1.0, INF, 1.0], [3.0, 7.0, 2e-20, INF, INF, 2.0, 0.0]),
        op("x:lerp(y, 0.3)", ROW, ROW),
        op("x + y, x * y - 3, x / (y + 1)", ints(9, 19), ints(9, 19)),
        op("x * y", ints(9, 19), ROW),
    ]


def activations() -> list[Case]:
    return [
        *(layer(lua, twin, source) for lua, twin in ACTIVATIONS.items() for source in (scaled(2, 19), FINITE)),
        *(op(f"F.{name}(x):detach()", [NAN, INF, -INF]) for name in ["leaky_relu", "elu", "softplus", "logsigmoid"]),
        *(op(f"F.{name}(x):detach()", [NAN, 1.0]) for name in ("silu", "gelu")),
        op("F.leaky_relu(x, 0.3) + F.elu(x, 2) + F.softplus(x, { beta = 3 })", ROW),
        layer("nn.prelu()", "PReLU()", FINITE),
        layer("nn.prelu { num_parameters = 3, init = 0.1 }", "PReLU(3, 0.1)", (2, 3, 5)),
        *(op(f"x:{name}({axis})", (2, 3, 5)) for name in ("softmax", "log_softmax") for axis in (0, 1, -1)),
        *(op(f"F.{name}(x, -1)", source) for name in ("softmax", "log_softmax") for source in (LOGITS, HOLES, (2, 37))),
        layer("nn.softmax(1)", "Softmax(1)", (2, 3, 4)),
        layer("nn.log_softmax { dim = -1 }", "LogSoftmax(-1)", (2, 19)),
        op("F.normalize(x), F.normalize(x, { dim = 0 })", (3, 5)),
    ]


def losses() -> list[Case]:
    labels, weight = [2, 0, -100, 2, 1], "weight = { 0.5, 2, 1 }"
    options = [weight, "label_smoothing = 0.2", f"{weight}, label_smoothing = 0.2", 'reduction = "sum"']
    options += [f'{weight}, label_smoothing = 0.1, reduction = "none"']
    regressions = ["mse_loss", "l1_loss", "huber_loss", "smooth_l1_loss"]
    return [
        op("F.cross_entropy(x, y)", (3, 19), ints(19, 3)),
        op("F.cross_entropy(x, y)", (2, 3, 5), ints(5, 2, 3)),
        op("F.cross_entropy(x, y)", (5,), lambda: torch.tensor(3)),
        op("F.cross_entropy(x, y)", LOGITS, [1, 0, 2, 1]),
        op("F.cross_entropy(x, y)", (5, 3), labels),
        op("F.cross_entropy(x, y)", (2, 3), [-100, -100]),
        op("F.cross_entropy(x, y)", [[0.0, -INF, 1.0]], [2]),
        op('F.cross_entropy(x, y, { reduction = "none" })', HOLES, [0, 0, 1, 2]),
        *(op(f"F.cross_entropy(x, y, {{ {text} }})", (5, 3), labels) for text in options),
        *(op(f"F.cross_entropy(x, y:softmax(-1), {{ {text} }})", (4, 3), (4, 3)) for text in options),
        op("F.cross_entropy(x, y, { ignore_index = 1 })", (5, 3), [2, 1, 0, 1, 2]),
        op("F.nll_loss(x, y)", (2, 3, 5), ints(5, 2, 3)),
        op("F.nll_loss(x, y)", [[-INF, -1.0], [-2.0, NAN]], [1, 0]),
        op(f"F.nll_loss(x, y, {{ {weight} }})", (5, 3), labels),
        op('F.nll_loss(x, y, { ignore_index = 0, reduction = "none" })', (4, 3), [0, 1, 2, 0]),
        *(op(f"F.{name}(x, y)", scaled(2, 3, 7), (3, 7)) for name in regressions),
        *(op(f'F.{name}(x, y, {{ reduction = "none" }})', ties(19), ties(19)) for name in regressions),
        *(op(f'F.{name}(x, y, {{ reduction = "none" }})', SPECIAL, (10,)) for name in regressions[2:]),
        op('F.huber_loss(x, y, { delta = 0.3, reduction = "sum" })', ROW, ROW),
        op("F.smooth_l1_loss(x, y, { beta = 0.3 }), F.smooth_l1_loss(x, y, { beta = 0 })", ROW, ROW),
        op("F.binary_cross_entropy_with_logits(x, y)", scaled(3, 3, 7), chances(3, 7)),
        op('F.binary_cross_entropy_with_logits(x, y, { reduction = "none" })', FINITE, [0.0, 1.0] * 7),
        op("F.binary_cross_entropy_with_logits(x, y, { weight = z:detach() })", (4, 3), chances(4, 3), positive(3)),
        op("F.binary_cross_entropy_with_logits(x, y, { pos_weight = z:detach() })", (4, 3), chances(4, 3), positive(3)),
        op("F.binary_cross_entropy(x, y)", chances(19), chances(19)),
        op("F.binary_cross_entropy(x, y:detach())", [0.0, 0.0, 1.0, 1.0], [0.0, 1.0, 0.0, 1.0]),
    ]


def elementwise() -> list[Case]:
    return [*arithmetic(), *activations(), *losses(), rounding("bf16", torch.bfloat16), rounding("f16", torch.float16)]


def reductions() -> list[Case]:
    names = ["sum", "mean", "var", "std", "amax", "amin", "logsumexp"]
    forms = "x:{0}(0), x:{0}(-1, {{ keepdim = true }}), x:{0}({{ 0, 2 }}), x:{0}({{ 0, 1, 2 }})"
    return [
        *(op(forms.format(name), (3, 2, 9)) for name in names),
        *(op(f"x:{name}()", (3, 19)) for name in ["sum", "mean", "var", "amax", "amin", "argmax"]),
        *(op(f"x:{name}(-1)", HOLES) for name in ["sum", "mean", "amax", "amin", "logsumexp", "argmax"]),
        *(op(f"x:{name}(-1), x:{name}(0)", ties(4, 9)) for name in ["amax", "amin", "argmax", "argmin"]),
        op("x:argmax(1, { keepdim = true })", (3, 19, 2)),
        op("x:sum(), x:mean()", ()),
        *(op(f"x:{name}(1)", ties(4, 9)) for name in ("max", "min", "cumsum")),
        op("x:max(), x:min(), x:gt(0):any(0), x:ge(0):all(0)", ties(2, 9)),
        op("x:norm(), x:norm(1, 0), x:norm(3, { dim = -1, keepdim = true }), x:norm(math.huge)", (3, 5)),
        op("x:sum({ 1, 3, 5 })", (2, 2, 1, 3, 2, 3)),
        op("x:var(1, { correction = 0 })", (3, 19)),
        op("x:var(-1)", scaled(1, 2, 19, offset=30)),
        op("x:logsumexp(-1)", [[1e4, -1e4, 0.0], [-1e4, -2e4, -3e4]]),
        op("x:sum(0), x:amax(1)", ints(9, 3, 5)),
        op("x - x:mean(0) * x:sum(1, { keepdim = true })", (3, 19)),
    ]


def products() -> list[Case]:
    shapes = [((7, 5), (5, 19)), ((19,), (19,)), ((5,), (5, 3)), ((3, 5), (5,)), ((2, 3, 5), (5, 4)), ((4, 1), (1, 3))]
    shapes += [((2, 3, 5), (2, 5, 4)), ((2, 1, 3, 4), (3, 4, 2)), ((4,), (2, 4, 3)), ((1, 2, 1, 2, 2, 3), (2, 1, 3, 2))]
    return [
        *(op("x:matmul(y)", a, b) for a, b in shapes),
        op("x:matmul(x:transpose(0, 1))", (5, 9)),
        op("x:matmul(y)", HOLES, [[1.0, 0.0], [2.0, 1.0], [-1.0, 1.0]]),
        op('F.einsum("bij,bkj->kbi", x, y), F.einsum("...j,...j", x, x), F.einsum("iij->j", y)', (2, 3, 5), (2, 2, 5)),
        op("x:outer(y), x:dot(x)", (3,), (5,)),
        op("F.linear(x, y, z)", (2, 3, 5), (4, 5), (4,)),
    ]


def movement() -> list[Case]:
    cube = (2, 3, 5)
    pads = ["{ 2, 1 }", "{ 1, 2, 2, 0 }", "{ -1, 2 }"]
    return [
        op("x:reshape(5, -1), x:reshape({ 30 }), x:flatten(), x:flatten(1), x:flatten(0, 1)", cube),
        op("x:squeeze(), x:squeeze(1), x:squeeze(0), x:unsqueeze(0), x:unsqueeze(-1)", (3, 1, 2, 1)),
        op("x:expand(2, 3, 4), x:expand(-1, 5)", (3, 1)),
        op("x:transpose(0, 2), x:transpose(-1, 1), x:transpose(1, 1)", cube),
        op("x:transpose(0, 0), x:transpose(0, -1), x:flatten(), x:unsqueeze(0)", ()),
        op("x:permute(2, 0, 1), x:permute(1, 2, 0):reshape(5, 6)", cube),
        op("x:permute(5, 3, 0, 1, 4, 2)", (2, 1, 3, 2, 2, 3)),
        op("x:flip(0), x:flip({ 1, -1 })", cube),
        op("x:narrow(2, 1, 3), x:narrow(1, -2, 2), x:select(1, 2), x:select(-1, -1)", cube),
        op("x:tile({ 2, 3 }), x:tile({ 2 }), x:tile({ 2, 1, 2 })", (2, 3)),
        op("x:chunk(3, 1)", (2, 7)),
        op("x:chunk(4)", (6, 2)),
        op("x:split(3, -1)", (2, 7)),
        op("x:split({ 1, 4, 2 }, 1)", (2, 7)),
        op("F.cat({ x, y, x }, -1)", (2, 9), (2, 3)),
        op("F.cat({ x, y })", (2, 9), (1, 9)),
        op("F.stack({ x, y }), F.stack({ x, y, x }, -1)", (2, 3), (2, 3)),
        *(
            op(f'F.pad(x, {pad}, {{ mode = "{mode}" }})', (1, 3, 4))
            for pad in pads
            for mode in ("constant", "reflect", "replicate", "circular")
        ),
        *(
            op(f'F.pad(x, {{ 2, -1, -1, 2 }}, {{ mode = "{mode}" }})', (1, 3, 4))
            for mode in ("reflect", "replicate", "circular")
        ),
        op("F.pad(x, { 1, 0, 0, 1 }, { value = 2.5 })", (2, 3)),
        op("x:gather(1, y)", (3, 5), ints(5, 3, 9)),
        op("x:gather(0, y)", (3, 5), [[0, 0], [0, 2], [0, 0]]),
        op("x:gather(1, y)", cube, ints(3, 2, 4, 5)),
        op("x:index_select(0, y), x:index_select(-1, y)", (3, 19), [2, 0, 2, 2]),
        op("x:gather(1, x:argmax(1, { keepdim = true }))", (3, 5)),
        op("x:flip(1):transpose(0, 2):narrow(0, 1, 3):reshape(-1, 3):tile({ 1, 2 }):select(0, 4)", cube),
        op("x:tril(), x:triu(1)", (3, 4)),
        op("x:roll(2, 1), x:movedim(0, -1), x:repeat_interleave(2, 1), x:unfold(2, 3, 2)", cube),
        op("x:unbind(1)", (2, 3)),
        op("x:scatter_add(1, y, z)", (2, 3), ints(3, 2, 5), (2, 5)),
        op("F.linspace(-1, 2, 5) * x", (5,)),
        op("F.one_hot(x, 5)", [4, 0, 4]),
    ]


def sources() -> list[Case]:
    backward = "scan(lambda h, item: (h * y + item).tanh(), z, x.transpose(0, 1).flip(0)).flip(0).transpose(0, 1)"
    scan = "select(2, F.scan(function(h, item) local n = (h * y + item):tanh() return n, n end, z, x{}))"
    return [
        op("x + F.arange(5), F.arange(2, 11, 3), F.arange(0, 1, 0.25)", (5,)),
        op(
            "x * F.ones(2, 3) + F.zeros({ 3 }) + F.full({ 2, 1 }, 2.5) + F.tensor({ { 1, 2, 3.5 }, { 4, 5, 6 } })", (3,)
        ),
        moments(
            "function(x) return x * 0 + F.randn(9000), F.rand(9000) end",
            "Apply(lambda x: (F.randn(9000), F.rand(9000)))",
            (),
        ),
        moments(
            "function(x) return F.randn(9000) * F.randn(9000) end", "Apply(lambda x: F.randn(9000) * F.randn(9000))", ()
        ),
        op((scan.format(""), "scan(lambda h, item: (h * y + item).tanh(), z, x)"), (4, 2, 9), (9,), (2, 9)),
        op((scan.format(", { dim = 1, reverse = true }"), backward), (2, 4, 9), (9,), (2, 9)),
        op("F.grad((x * y):sin():sum(), x)", ROW, ROW),
        op("F.grad(F.grad(x:matmul(y):tanh():sum(), x):sum(), x)", (3, 2), (2, 5)),
        *(op(f"F.grad((F.{call} * y):square():sum(), x)", (2, 5), (2, 5)) for call in TWICE),
        op("F.grad(F.cross_entropy(x, y), x)", (3, 5), ints(5, 3)),
        op("F.grad(F.conv1d(x, y):square():sum(), x)", (1, 2, 6), (3, 2, 3)),
    ]


TWICE = ["softmax(x, -1)", "log_softmax(x, -1)", "layer_norm(x, { 5 })", "rms_norm(x, { 5 }, { eps = 1e-5 })"]
TWICE += ["silu(x)", "gelu(x)", "softplus(x)", "elu(x)"]


def structural() -> list[Case]:
    return [*reductions(), *products(), *movement(), *sources()]
