"""Cases for angles, bits, products, sorting, scattering, sampling and rows of unequal length."""

import math

from case import Case, Input, chances, ints, layer, moments, op, refused, scaled, ties, train, translate

NAN, INF = math.nan, math.inf
EDGES: Input = [NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e4, -1e4, 2e7, -2e7, 1e30, -1e30, 3e38, -3e38]
NEAR_ONE: Input = [0.99999994, -0.99999994, 0.9999, -0.9999, 1.0000001, 1.0001]
TINY: Input = [1e-30, -1e-30, 1e-10, -1e-7, 1e-4, -1e-3]
UNORDERED: Input = [[1.0, NAN, -INF, 0.0, INF, -NAN, -0.0, 1.0, 0.0, -3e38, 1e-30, INF, -1.0]]


def angles() -> list[Case]:
    names = ["atan", "asin", "acos", "sinh", "cosh", "asinh", "acosh", "atanh"]
    axes = [0.0, -0.0, 1.0, -1.0, INF, -INF, NAN]
    far = [1e-30, -3e-25, 1e-10, -1.0, 2e19, -3e38]
    return [
        *(op(f"x:{name}()", source) for name in names for source in (scaled(0.6, 19), scaled(9, 19), EDGES, NEAR_ONE)),
        *(op(f"(x:{name}() / x):detach()", TINY) for name in ("atan", "asin", "sinh", "asinh", "atanh")),
        *(op(f"(1 / x:{name}()):detach()", [0.0, -0.0]) for name in ("atan", "asin", "sinh", "asinh", "atanh")),
        op("(x:acos() * 1e3):detach(), (x:acosh() * 1e3):detach()", NEAR_ONE),
        op("(x:sinh() * 0.5):detach(), (x:cosh() * 0.5):detach()", [88.0, 89.4, -89.4, 90.2, -200.0]),
        op("x:arctan(), x:arcsin(), x:arccos(), x:arcsinh(), x:arctanh(), (x + 1):arccosh()", chances(5)),
        op("x:atan(), x:sinh(), x:atan2(y), F.arctan2(y, x)", ints(5, 9), ints(5, 9)),
        op("F.atan2(x, y)", (2, 1, 19), (3, 1)),
        op("x:atan2(y)", [y for y in axes for _ in axes], axes * len(axes)),
        op("x:atan2(y)", [y for y in far for _ in far], far * len(far)),
        op("(1 / x:atan2(y)):detach()", [0.0, -0.0, 0.0, -0.0, 1.0, -1.0], [0.0, 0.0, 2.0, 2.0, INF, INF]),
        *(op(f"F.grad((x:{name}() * y):sum(), x)", chances(9), (9,)) for name in names if name != "acosh"),
        op("F.grad((x:acosh() * y):sum(), x)", scaled(0.2, 9, offset=2), (9,)),
        op("F.grad(x:atan2(y):square():sum(), x)", (9,), (9,)),
    ]


def bits() -> list[Case]:
    """Fixtures are floats, so a result of 32 bits is compared in halves."""
    words = [0, 1, -1, 5, -6, 0x5A5A5A00, -0x12345600, -(2**31), 0x7FFFFF80]
    counts = [0, 1, 2, 7, 16, 21, 30, 31, 32, 33, 64, 1000, -1, -32, -(2**31)]

    def whole(lua: str, python: str, *inputs: Input) -> Case:
        python = python.replace("x", "x.int()", 1).replace("y", "y.int()")
        return op((f"({lua}) // 65536, ({lua}) % 65536", f"({python}) // 65536, ({python}) % 65536"), *inputs)

    column: Input = [[word] for word in words]
    return [
        *(whole(f"x {lua} y", f"x {python} y", column, words) for lua, python in ("&&", "||", "~^")),
        *(whole(f"x {sign} y", f"x {sign} y", column, counts) for sign in ("<<", ">>")),
        *(whole(text, text, words) for text in ("~x", "x << 31", "x >> 31", "x >> 40", "x << -1", "255 & x")),
        whole("1 << x", "1 << x", counts),
        op(", ".join(f"x:bitwise_{name}(y)" for name in ("and", "or", "xor")), ints(999, 19), ints(999, 19)),
        op("x:bitwise_not(), x:bitwise_left_shift(y), F.bitwise_right_shift(x, 2)", ints(999, 19), ints(9, 19)),
        op("x:gt(0):bitwise_xor(y:gt(0)), x:gt(0) & y:gt(0), x:gt(0) | y:gt(0), ~x:gt(0)", (19,), (19,)),
        op("x:gt(0) & y, y | x:gt(0), x:gt(0) << y", (19,), ints(9, 19)),
        *(
            refused(f"function(x) return {text} end", "takes ints and bools, not floats", (3,))
            for text in ("x & 1", "~x", "x:int() << 1.5", "x:bitwise_xor(x)")
        ),
    ]


def products() -> list[Case]:
    zeros: Input = [[2.0, 3.0, -1.0, 0.5, 4.0], [2.0, 0.0, 3.0, 4.0, 5.0], [0.0, 2.0, 0.0, 3.0, 1.0], [1.0] * 4 + [0.0]]
    return [
        op("x:prod(), x:prod(0), x:prod(-1, { keepdim = true }), x:prod(1)", scaled(0.3, 2, 1, 19, offset=1)),
        op(("x:prod({ 0, 2 })", "x.prod(2).prod(0)"), (3, 2, 5)),
        *(op(f"x:{name}(0), x:{name}(1)", zeros) for name in ("prod", "cumprod")),
        *(op(f"x:{name}(0), x:gt(1):{name}(1)", ints(5, 3, 4)) for name in ("prod", "cumprod")),
        *(op(f"x:{name}(1):detach()", [[1.0, NAN], [INF, 0.0], [-INF, 2.0]]) for name in ("prod", "cumprod")),
        *(op(f"F.grad(x:{name}(1):square():sum(), x)", (2, 5)) for name in ("prod", "cumprod")),
        op("x:prod(), x:cumprod(0)", ()),
        op("x:prod(), x:cumprod(0)", scaled(0.02, 300, offset=1)),
        op("x:prod()", [1e10, 1e-10] * 16),
        op("x:cross(y, -1), F.cross(x, y)", (2, 5, 3), (2, 5, 3)),
        op("x:cross(y, { dim = 0 }), x:cross(y, 1)", (3, 3), (3, 3)),
        op("x:cross(y)", (2, 3, 4), (2, 3, 4)),
        op(("x:cross(y)", "torch.linalg.cross(x, y[None])"), (3, 3), (3,)),
        op("x:cross(y, 1)", ints(9, 4, 3), ints(9, 1, 3)),
        refused("function(x) return x:cross(x) end", "an extent of 3 along some axis of both [2, 4]", (2, 4)),
        refused("function(x, y) return x:cross(y, 0) end", "along axis 0 of both [3, 2] and [2]", (3, 2), (2,)),
        refused("function(x) return x:cumprod() end", "needs an axis", (2, 4)),
    ]


def sorting() -> list[Case]:
    """PyTorch leaves the order of ties open unless a sort is stable, so with ties that is what topk is compared to."""
    stable = "{ x:sort { dim = -1, stable = true } }, x:sort { dim = -1, descending = true, stable = true }"
    first = "[part[..., :{}] for part in x.sort(dim=-1, descending={}, stable=True)]".format
    step = "function(h, item) local n = (h + item):sort() return n, n end"
    return [
        *(op(f"x:argsort({axis}), {{ x:sort({axis}) }}, x:sort({axis}, true)", (3, 5, 7)) for axis in (0, 1, -1)),
        op("F.argsort(x, { descending = true }), x:sort()", (300,)),
        *(op(stable, source) for source in (ties(3, 19), UNORDERED, ints(4, 2, 9), [5, -(2**31), 2**30, -1, 0])),
        op("x:gt(0):sort { dim = 0, stable = true }", (9, 2)),
        op("{ x:sort() }, x:topk(1)", ()),
        op("{ x:sort() }, x:topk(1)", (3, 1)),
        op("{ x:topk(3) }, { x:topk(2, 0) }, x:topk(1, 1, false)", (3, 4, 19)),
        op("{ x:topk(19) }, F.topk(x, { k = 4, dim = 0, largest = false, sorted = true })", (5, 19)),
        op("x:topk(7)", (2, 1000)),
        *(
            op((f"x:topk({k}, -1, {str(largest).lower()})", first(k, largest)), source)
            for k, source in ((9, ties(3, 19)), (1, UNORDERED), (7, UNORDERED))
            for largest in (True, False)
        ),
        op("x:permute(2, 0, 1):flip(2):reshape(2, -1):topk(4)", (3, 5, 2)),
        op("x:matmul(y):softmax(-1):topk(2)", (7, 5), (5, 19)),
        op((f"select(2, F.scan({step}, y, x))", "scan(lambda h, item: (h + item).sort()[0], y, x)"), (4, 2, 5), (2, 5)),
        op("F.grad((x:gather(1, x:argsort()) * y):square():sum(), x)", (2, 5), (5,)),
        refused("function(x) return x:topk(5) end", "cannot take 5 along axis 1 of [2, 4]", (2, 4)),
        refused("function(x) return x:topk(0) end", "k must be at least 1, not 0", (2, 4)),
        refused("function(x) return x:topk() end", "k must be a whole number, not nil", (2, 4)),
        refused("function(x) return x:sort(2) end", "axis 2 is out of range", (2, 4)),
        refused("function(x) return x:sort(0, 1) end", "descending must be true or false", (2, 4)),
    ]


def scattering() -> list[Case]:
    placed = "function(y, t) return y:scatter(1, t, y:narrow(1, 0, 2) * 2):square():mean() end"
    return [
        op("x:scatter(1, y, z)", (2, 5), [[4, 0, 2], [1, 2, 3]], (2, 3)),
        op("x:scatter(1, y, z)", (3, 4), ints(4, 3, 19), (3, 19)),
        op("F.scatter(x, 0, y, z)", (4, 2, 19), ints(4, 5, 2, 19), (5, 2, 19)),
        op("x:scatter(-1, y, z:detach())", (3, 5), [[4, 4], [0, 1]], (3, 4)),
        op("x:scatter(1, y, 2.5), F.zeros_like(x):scatter(1, y, 1)", (3, 5), ints(5, 3, 4)),
        op("x:scatter(0, y, z)", (3, 2), [[2, 0]], (1, 2)),
        op("x:scatter { dim = 1, index = y, src = z }, x:scatter(1, y, { value = -1 })", (2, 3), [[2], [0]], (2, 1)),
        op("x:scatter(0, y, z), x:gt(4):scatter(0, y, z:gt(4))", ints(9, 7), ints(7, 9), ints(9, 9)),
        op("x:scatter(0, y, z)", [NAN, INF, 1.0, -INF, NAN], [0, 1, 2, 2, 0, 1], [NAN, -INF, INF, 2.0, 3.0, INF]),
        op("(1 / x:scatter(0, y, z)):detach()", [1.0, -0.0, 0.0, 1.0], [0, 3, 0, 3], [0.0, -0.0, -0.0, 0.0]),
        op("F.full_like(x, -math.huge):scatter(1, y, x:gather(1, y)):softmax(1)", (2, 9), [[3, 1], [0, 8]]),
        train(
            ("nn.linear(5)", "Linear(3, 5)"),
            (4, 3),
            ints(5, 4, 2),
            (placed, "lambda y, t: y.scatter(1, t, y[:, :2] * 2).square().mean()"),
            bad_target=[-1, 5],
        ),
        refused("function(x) return x:scatter(0, { 0 }) end", "needs either a tensor, src, or a number", (3,)),
        refused("function(x) return x:scatter(0, x, x) end", "indices must be ints", (3,)),
        refused("function(x) return x:scatter(0, { 0, 1, 2, 1 }, x) end", "indices [4] do not fit [3]", (3,)),
    ]


def sampling() -> list[Case]:
    def drawn(lua: str, python: str, weights: Input) -> Case:
        return moments(f"function(x) return {lua} end", f"Apply(lambda x: {python})", weights)

    def certain(weights: str, arguments: str, bad: list[int]) -> Case:
        """Inputs of 1 leave one index to draw, and each bad one makes weights that must fail the call."""
        index = f"({weights}):multinomial({arguments})"
        lua = f"nn.sequential {{ function(x) return {index} end, nn.embedding(2, 1) }}"
        python = f"Sequential(Apply(lambda x: {translate(index)}), Embedding(2, 1))"
        return train((lua, python), [[1], [1]], (2, 1, 1), bad_input=bad)

    weights: Input = [0.0, 5.0, 1.0, 0.0, 2.5, 0.5, 3.0]
    return [
        drawn("x:multinomial(20000, true)", "x.multinomial(20000, True)", weights),
        drawn("x:expand(20000, -1):multinomial(3):unbind(1)", "x.expand(20000, -1).multinomial(3).unbind(1)", weights),
        op("x:multinomial(1), F.multinomial(x, 3, { replacement = true })", [[0.0, 1e-30, 0.0], [0.0, 0.0, 3e38]]),
        op("x:multinomial(1), x:multinomial(2, true)", [0.5]),
        op("x:multinomial(3):argsort():sum(), x:multinomial(3):prod()", [0.0, 1e-30, 3e38, 0.0, 3e38]),
        *(
            certain(f"F.cat({{ {pair} }}, 1)", arguments, bad)
            for arguments in ("1", "1, true")
            for pair, bad in (("x * 0.0, x", [0, -1]), ("x - 1, 1 / x:abs()", [0, -1]), ("(x - 1):sqrt(), x + 1", [0]))
        ),
        refused("function(x) return x:multinomial(4) end", "cannot draw 4 of 3 without replacement", (3,)),
        refused("function(x) return x:multinomial() end", "num_samples must be a whole number", (3,)),
        refused("function(x) return x:int():multinomial(1) end", "the weights must be floats", (3,)),
    ]


def lengths() -> list[Case]:
    def model(layer: str, arguments: str) -> str:
        return (
            f"nn.module {{ rnn = nn.{layer}, forward = function(self, x, n, h, c) return self.rnn({arguments}) end }}"
        )

    def twin(layer: str, arguments: str = "x, n") -> str:
        return f"Named(lambda self, x, n=None, h=None, c=None: packed(self.rnn, {arguments}), rnn={layer})"

    deep, rows, given = "(3, { num_layers = 2, bidirectional = true })", [2, 4, 1], "x, { lengths = n }"
    both = "(2, 3, 2, bidirectional=True, batch_first=True)"
    state, padded = (4, 3, 3), [[[0.5, -1.0], [NAN, INF]], [[1.0, 2.0], [0.3, 0.1]]]
    steps = "n:reshape(-1, 1, 1) * F.linspace(-1, 1, 4):reshape(4, 1)"
    return [
        *(
            layer(model(name + lua, given), twin(name.upper() + python), (3, 4, 2), rows)
            for name in ("rnn", "lstm", "gru")
            for lua, python in (("(9)", "(2, 9, batch_first=True)"), (deep, both))
        ),
        layer(
            model("lstm" + deep, "x, { h, c }, { lengths = n }"),
            twin("LSTM" + both, "x, n, (h, c)"),
            *((3, 4, 2), rows, state, state),
        ),
        layer(model("gru" + deep, "x, h, { lengths = n }"), twin("GRU" + both, "x, n, h"), (3, 4, 2), rows, state),
        layer(model("gru(3, { batch_first = false })", given), twin("GRU(2, 3)"), (5, 3, 2), rows),
        layer(model("lstm" + deep, "x, nil, { lengths = { 1, 2 } }"), twin("LSTM" + both, "x, [1, 2]"), padded),
        train(
            (
                f"nn.module {{ rnn = nn.lstm(2), forward = function(self, n) "
                f"return (self.rnn({steps}, {{ lengths = n }})) end }}",
                f"Named(lambda self, n: packed(self.rnn, ({translate(steps)}).double(), n)[0], "
                "rnn=LSTM(1, 2, batch_first=True))",
            ),
            rows,
            (3, 4, 2),
            bad_input=[0, 5, -1, -(2**31)],
        ),
        refused(model("gru(3)", "x, { lengths = { 0, 2 } }"), "each length must be from 1 to 4, not 0", (2, 4, 2)),
        refused(model("gru(3)", "x, { lengths = { 1, 5 } }"), "each length must be from 1 to 4, not 5", (2, 4, 2)),
        refused(model("gru(3)", "x, { lengths = { 1 } }"), "lengths is [1] but must be [2]", (2, 4, 2)),
        refused(model("gru(3)", given), "lengths must be ints, not floats", (2, 4, 2), (2,)),
        refused(model("gru(3)", "x, { length = n }"), "did you mean 'lengths'", (2, 4, 2), (2,)),
    ]


def jacobians() -> list[Case]:
    rows = ["x:atan2(x:flip({ 1 }))", "x:tanh():asin():sinh()", "x:cumprod(1)", "x:cross(x:exp(), 1)"]
    return [
        *(op(f"F.jacobian({expression}, x)", (2, 3)) for expression in rows),
        op("F.hessian(x:prod(1), x)", [[2.0, 0.0, 3.0], [0.0, 0.0, 1.5], [1.0, -2.0, 0.5]]),
        op(("F.jacobian(x:topk(2):square(), x)", "F.jacobian(x.topk(2)[0].square(), x)"), (3, 5)),
        op("F.jacobian(x:scatter(1, y, z):square(), { x, z })", (2, 4), [[3, 0], [1, 2]], (2, 2)),
    ]


def functions() -> list[Case]:
    return [*angles(), *bits(), *products(), *sorting(), *scattering(), *sampling(), *lengths(), *jacobians()]
