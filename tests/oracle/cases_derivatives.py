"""Cases for F.jacobian and F.hessian. Each also compares the gradient of the result, which is one derivative more."""

from case import Case, Input, Source, both, ints, layer, op, positive, ties

# Functions of x, which is [2, 3, 4].
EXPRESSIONS = [
    "x:sin()",
    "x:square():sum(1)",
    "x:square():sum({ 1, 2 })",
    "x:permute(0, 2, 1):tanh():narrow(1, 1, 2)",
    "x:transpose(0, 2):exp():sum(1):t()",
    "x:flip({ 2 }):select(1, 1) * x:select(1, 0)",
    "F.cat({ x:sin(), x:narrow(1, 0, 1) }, 1):sum(2)",
    "F.pad(x:sin(), { 1, 2 }):sum(1)",
    "x:unfold(2, 3, 1):square():sum(1)",
    "x:sin():cumsum(2):sum(1)",
    "x:matmul(x:transpose(1, 2))",
    "x:logsumexp(1)",
    "x:var(2)",
    "F.softmax(x, -1):select(1, 0)",
    "F.layer_norm(x, { 4 }):select(1, 0)",
    "F.rms_norm(x, { 4 }, { eps = 1e-5 }):select(1, 0)",
    "F.scaled_dot_product_attention(x, x:sin(), x:cos(), { is_causal = true }):sum(1)",
    "x:reshape(6, 4):tanh():sum(1):reshape(2, 3)",
    "F.cat({ x, x * 2 }):sin():narrow(0, 2, 2):sum(1)",
    "x:sin():sum(1) / x:detach():sum()",
    "x:floor():sum(1)",
    "x:detach():sum(1)",
]

# The 19 outputs are too many for one sweep through tensors as wide as this, and do not fill their last group.
WIDE = "F.linspace(0, 1, 9000)"
SPREAD = f"(x:unsqueeze(2) * {WIDE}):sin():mean(1):narrow(1, 0, 8550):reshape(2, 19, 450):mean(2)"

# Attention that is taken in tiles, if x is long.
TILED = "F.scaled_dot_product_attention(x, x:sin(), x:cos(), { is_causal = true })"


def through(lua: str, twin: str, x: Input, result: Source = "F.jacobian(self.inner(x), x)") -> Case:
    """An expression in x and a layer, which is self.inner."""
    lua_result, python_result = both(result)
    return layer(
        f"nn.module {{ inner = {lua}, forward = function(self, x) return {lua_result} end }}",
        f"Named(lambda self, x: {python_result}, inner={twin})",
        x,
    )


def layers() -> list[Case]:
    mlp = "nn.sequential { nn.linear(19), nn.tanh(), nn.linear(5) }", "Sequential(Linear(3, 19), Tanh(), Linear(19, 5))"
    first = ("F.jacobian((self.inner(x)), x)", "F.jacobian(self.inner(x)[0], x)")
    last = ("F.hessian(self.inner(x):sum({ 1, 2 }), x)", "F.hessian(self.inner(x)[0].sum([1, 2]), x)")
    flat = "F.jacobian(self.inner(x):tanh():flatten(1), x)"
    return [
        through(*mlp, (1, 3)),
        through(*mlp, (5, 3)),
        through(  # whole panels of weights, which one row reads in place
            "nn.sequential { nn.linear(128), nn.tanh(), nn.linear(13) }",
            "Sequential(Linear(17, 128), Tanh(), Linear(128, 13))",
            (1, 17),
        ),
        through(*mlp, (5, 3), "F.hessian(self.inner(x):square():sum(1), x)"),
        through(*mlp, (2, 3), "F.jacobian(F.jacobian(self.inner(x), x), x)"),
        through("nn.conv1d(3, 3, { padding = 1 })", "Conv1d(2, 3, 3, padding=1)", (2, 2, 4), flat),
        through("nn.conv2d(2, 3, { stride = 2, groups = 2 })", "Conv2d(2, 2, 3, 2, groups=2)", (2, 2, 5, 4), flat),
        through("nn.conv_transpose1d(2, 3, { stride = 2 })", "ConvTranspose1d(2, 2, 3, 2)", (2, 2, 3), flat),
        through("nn.max_pool2d(2)", "MaxPool2d(2)", (2, 1, 4, 4), flat),
        through("nn.group_norm(2)", "GroupNorm(2, 4)", (2, 4, 3), flat),
        through("nn.batch_norm1d()", "BatchNorm1d(3)", (4, 3)),
        through("nn.gru(3)", "GRU(2, 3, batch_first=True)", (2, 4, 2), first),
        through("nn.gru(3)", "GRU(2, 3, batch_first=True)", (2, 3, 2), last),
        through(
            "nn.lstm(2, { num_layers = 2, bidirectional = true })",
            "LSTM(2, 2, 2, batch_first=True, bidirectional=True)",
            (2, 3, 2),
            first,
        ),
        through(f"nn.checkpoint({mlp[0]})", mlp[1], (2, 3)),
    ]


def scans() -> list[Case]:
    """A scan inside a Jacobian, whole and in groups, and a Jacobian inside a scan, likewise."""
    states = "select(2, F.scan(function(h, v) h = (h + v):sin() return h, h end, F.zeros_like(S:select(1, 0)), S, "
    states += "{ dim = 1 }))"
    twin = "scan(lambda h, v: (h + v).sin(), 0, S.unbind(1)).transpose(0, 1)"
    lua_wide, python_wide = both(f"(x:unsqueeze(2) * {WIDE})")
    lua_spread, python_spread = both(SPREAD)
    in_steps = "select(2, F.scan(function(h, x) return h, F.jacobian({}, x) end, 0, x))"
    twin_steps = "torch.stack([F.jacobian({}, x) for x in x.unbind()])"
    return [
        op((f"F.jacobian({states.replace('S', 'x')}, x)", f"F.jacobian({twin.replace('S', 'x')}, x)"), (2, 3, 2)),
        op(
            (
                f"F.jacobian({states.replace('S', lua_wide)}:mean(2), x)",
                f"F.jacobian({twin.replace('S', python_wide)}.mean(2), x)",
            ),
            (2, 11),
        ),
        op((in_steps.format("x:softmax(1)"), twin_steps.format("x.softmax(1)")), (3, 2, 4)),
        op((in_steps.format(lua_spread), twin_steps.format(python_spread)), (2, 2, 3)),
    ]


def derivatives() -> list[Case]:
    return [
        *(op(f"F.jacobian({expression}, x)", (2, 3, 4)) for expression in EXPRESSIONS),
        op("F.jacobian(x:sin(), x)", (3,)),
        op("F.jacobian(x - x:mean(), x)", (1, 4)),
        op("F.jacobian(x:amax(2) * x:relu():sum(2), x)", ties(2, 3, 4)),
        op("F.jacobian(x:gather(1, y):square(), x)", (2, 4), ints(4, 2, 5)),
        op("F.jacobian(x:index_select(1, y):square(), x)", (2, 4), ints(4, 5)),
        op("F.jacobian(x:scatter_add(1, y, z):square(), { x, z })", (2, 4), ints(4, 2, 3), (2, 3)),
        op("F.jacobian({ x * y, x:sum(1) / y:sum(1) }, { x, y })", (2, 3), positive(2, 3)),
        op(("F.jacobian(x:sin(), { x, y }, { allow_unused = true })", "F.jacobian(x.sin(), [x, y])"), (2, 3), (2, 2)),
        op(f"F.jacobian({SPREAD}, x)", (2, 3)),
        op(f"F.jacobian(F.jacobian({SPREAD}, x), x)", (2, 3)),
        op("F.hessian(x:logsumexp(1), x)", (3, 4)),
        op("F.hessian(x:matmul(y):tanh():sum(1):sum(1, { keepdim = true }), x)", (2, 2, 3), (3, 4)),
        op("F.hessian(x:sum(1) * 2, x)", (2, 3)),
        op("F.hessian((x:sum(1) * y:sum(1)):sin(), { x, y })", (2, 3), (2, 2)),
        op('F.hessian(F.cross_entropy(x, y, { reduction = "none" }), x)', (3, 5), ints(5, 3)),
        op(f"F.jacobian({TILED}:mean(1), x)", (2, 512, 2)),
        op(f"F.grad({TILED}:square(), x)", (1, 520, 1)),
        *layers(),
        *scans(),
    ]
