"""Cases for layers and combinators: Lua, its PyTorch twin, and the inputs."""

import math

from case import Case, Input, ints, layer, moments, op, refused, scaled, ties, translate

NAN, INF = math.nan, math.inf
LINE, IMAGE = (2, 4, 9), (2, 2, 5, 6)
HOLES: Input = [[[[1.0, NAN, -INF, -INF], [2.0, 3.0, -INF, -INF], [INF, 1.0, 0.0, 0.0], [INF, 2.0, 0.0, 0.0]]]]


def same(name: str, twin: str, inferred: str, arguments: str, *inputs: Input, training: bool = False) -> Case:
    """A layer whose twin takes the same arguments, after the input size that Ingot infers."""
    python = translate(arguments)
    return layer(
        f"nn.{name}({arguments})", f"{twin}({', '.join(filter(None, [inferred, python]))})", *inputs, training=training
    )


def convolutions() -> list[Case]:
    lines = ["3, 3", "2, 4, { stride = 2, padding = 3 }", "6, 2, { dilation = 3, groups = 2, bias = false }"]
    lines += ["4, 3, { groups = 4, padding = 1 }", "3, 1", "2, 2, { stride = 3 }"]
    images = ["3, 3, { padding = 1 }", "3, { 2, 3 }, { stride = { 2, 1 }, padding = { 0, 2 } }", "9, 1, { stride = 2 }"]
    images += [
        "2, 3, { dilation = { 2, 1 }, padding = 1, bias = false }",
        "2, 3, { groups = 2, stride = 2, padding = 1 }",
    ]
    images += ["4, 2, { groups = 2 }"]
    wide = "F.conv2d((x * y):sin(), (z * w):sin() / 16, nil, { padding = 1 })"
    modes = [f'2, 3, {{ padding = 1, padding_mode = "{mode}" }}' for mode in ("reflect", "replicate", "circular")]
    return [
        *(same("conv1d", "Conv1d", "4", text, LINE) for text in lines),
        *(same("conv_transpose1d", "ConvTranspose1d", "4", text, (2, 4, 5)) for text in lines),
        *(same("conv2d", "Conv2d", "2", text, IMAGE) for text in images + modes),
        *(same("conv_transpose2d", "ConvTranspose2d", "2", text, (2, 2, 3, 4)) for text in images),
        same("conv1d", "Conv1d", "4", '2, 4, { padding = "same", dilation = 3 }', LINE),
        same("conv2d", "Conv2d", "2", '2, { 2, 3 }, { padding = "same" }', IMAGE),
        same("conv2d", "Conv2d", "2", '2, { 5, 6 }, { padding = "valid" }', IMAGE),
        same("conv2d", "Conv2d", "4", "6, 2, { groups = 2 }", (1, 4, 3, 4)),
        same("conv2d", "Conv2d", "1", "19, 3", (1, 1, 4, 5)),
        same("conv2d", "Conv2d", "2", "3, 2", (2, 4, 3)),
        same("conv_transpose1d", "ConvTranspose1d", "4", "2, 3, { stride = 3, output_padding = 2 }", (1, 4, 3)),
        same(
            "conv_transpose2d",
            "ConvTranspose2d",
            "2",
            "3, 3, { stride = 2, padding = 1, output_padding = 1 }",
            (1, 2, 3, 2),
        ),
        same("conv_transpose2d", "ConvTranspose2d", "4", "6, 2, { stride = 2, groups = 2 }", (1, 4, 2, 2)),
        op("F.conv2d(x, y, z, { stride = 2 })", IMAGE, (3, 2, 2, 2), (3,)),
        # Large enough for Winograd's algorithm, with tiles of 4 and of 2.
        op(wide, (2, 32, 1, 1), (2, 1, 13, 14), (40, 1, 3, 1), (1, 32, 1, 3)),
        op(wide, (1, 96, 1, 1), (1, 1, 10, 10), (96, 1, 3, 1), (1, 96, 1, 3)),
        op("F.conv_transpose2d(x, y, { stride = 2 })", (1, 2, 2, 3), (2, 3, 2, 2)),
        refused("nn.conv2d(4, 3, { groups = 4 })", "groups", IMAGE),
        refused("F.conv1d", "the bias is [1]", LINE, (3, 4, 2), (1,)),
        refused("nn.conv2d(2, 4, 3)", "inferred", IMAGE),
        refused("nn.conv2d(4, 7)", "kernel", IMAGE),
        refused("nn.conv2d(4, 3)", "[3, 5]", (3, 5)),
        refused("nn.conv2d(4, 3, { strides = 2 })", "'stride'", IMAGE),
        refused("nn.conv2d(4, { 3, 3, 3 })", "kernel_size", IMAGE),
        refused("nn.conv2d(4, 3, { stride = 0 })", "stride", IMAGE),
        refused('nn.conv2d(4, 3, { stride = 2, padding = "same" })', "stride", IMAGE),
        refused("nn.conv_transpose1d(4, 3, { output_padding = 1 })", "output_padding", LINE),
    ]


def pooling() -> list[Case]:
    windows = [
        "2",
        "3, { stride = 2, padding = 1 }",
        "2, { ceil_mode = true }",
        "3, { stride = 3, padding = 1, ceil_mode = true }",
    ]
    bare = "3, { stride = 2, padding = 1, ceil_mode = true, count_include_pad = false }"
    return [
        *(
            same("max_pool2d", "MaxPool2d", "", text, source)
            for text in windows
            for source in ((1, 2, 5, 6), ties(1, 2, 5, 6))
        ),
        *(same("max_pool1d", "MaxPool1d", "", text, ties(2, 2, 9)) for text in windows),
        same("max_pool2d", "MaxPool2d", "", "{ 2, 3 }, { stride = 1, dilation = { 2, 1 } }", ties(1, 1, 5, 6)),
        same("max_pool2d", "MaxPool2d", "", "2", HOLES),
        *(same("avg_pool2d", "AvgPool2d", "", text, (1, 2, 5, 6)) for text in [*windows, bare]),
        *(same("avg_pool1d", "AvgPool1d", "", text, (1, 2, 8)) for text in [*windows, bare]),
        same("avg_pool2d", "AvgPool2d", "", "{ 2, 3 }, { stride = 1, divisor_override = 2 }", (1, 4, 5)),
        *(
            same("adaptive_avg_pool2d", "AdaptiveAvgPool2d", "", text, (1, 2, 5, 6))
            for text in ("1", "{ 5, 3 }", "{ 3, 4 }", "7")
        ),
        *(same("adaptive_avg_pool1d", "AdaptiveAvgPool1d", "", text, (1, 2, 9)) for text in ("3", "4")),
        same("adaptive_avg_pool2d", "AdaptiveAvgPool2d", "", "{ 3, 3 }", HOLES),
        op("F.max_pool2d(x, 2), F.avg_pool2d(x, 2), F.adaptive_avg_pool2d(x, 2)", (1, 2, 4, 4)),
        refused("nn.max_pool2d(2, { padding = 2 })", "padding", IMAGE),
    ]


def resizing() -> list[Case]:
    sizes = ["scale_factor = 2", "size = { 4, 7 }", "size = { 2, 3 }", "scale_factor = 1.7"]
    modes = ['mode = "nearest"', 'mode = "bilinear"', 'mode = "bilinear", align_corners = true']
    return [
        *(same("upsample", "Upsample", "", f"{{ {size}, {mode} }}", (1, 2, 3, 4)) for size in sizes for mode in modes),
        same("upsample", "Upsample", "", "{ scale_factor = 3 }", (2, 2, 3)),
        same("upsample", "Upsample", "", '{ size = 8, mode = "linear" }', (2, 2, 3)),
        op("F.interpolate(x, { scale_factor = { 1, 2 } })", (1, 2, 3, 4)),
        # Values only: at these factors PyTorch's backward pass picks other elements than its forward pass.
        *(
            op(f"F.interpolate(x:detach(), {{ scale_factor = {factor} }})", shape)
            for factor in (1.2, 2.2)
            for shape in ((1, 1, 4), (1, 1, 4, 3), (1, 1, 4, 110 if factor < 2 else 60), (1, 1, 2, 3, 4))
        ),
        refused("nn.upsample {}", "scale_factor", IMAGE),
    ]


def norms() -> list[Case]:
    options = ["", "{ affine = false, eps = 0.1, momentum = 0.3 }", "{ track_running_stats = false }"]
    return [
        *(
            same("batch_norm2d", "BatchNorm2d", "2", text, (2, 2, 3, 3), training=mode)
            for text in options
            for mode in (False, True)
        ),
        *(
            same("batch_norm1d", "BatchNorm1d", "9", "", shape, training=mode)
            for shape in ((4, 9), (2, 9, 2))
            for mode in (False, True)
        ),
        layer("harness.twice(nn.batch_norm1d())", "twice(BatchNorm1d(3))", (5, 3), training=True),
        *(
            same("layer_norm", "LayerNorm", "19", text, (3, 19))
            for text in ("", "{ eps = 0.1, bias = false }", "{ elementwise_affine = false }")
        ),
        same("layer_norm", "LayerNorm", "19", "", scaled(1, 2, 19, offset=20)),
        same("layer_norm", "LayerNorm", "3", "", [[1.0, NAN, 2.0], [2.0, 2.0, 2.0], [0.0, 1.0, 5.0]]),
        layer("nn.layer_norm { normalized_shape = { 3, 4 } }", "LayerNorm((3, 4))", (2, 3, 4)),
        *(
            same("rms_norm", "RMSNorm", "19", text, (3, 19))
            for text in ("{ eps = 1e-5 }", "{ eps = 0.1, elementwise_affine = false }")
        ),
        layer("nn.rms_norm()", "RMSNorm(5, eps=2**-23)", scaled(1e-3, 2, 5)),
        layer("nn.rms_norm { normalized_shape = { 3, 4 } }", "RMSNorm((3, 4))", (2, 3, 4)),
        *(layer(f"nn.group_norm({groups})", f"GroupNorm({groups}, 4)", (2, 4, 2, 3)) for groups in (1, 2, 4)),
        layer("nn.group_norm(2, { affine = false, eps = 0.1 })", "GroupNorm(2, 6, 0.1, False)", (3, 6)),
        op("F.layer_norm(x, { 5 }, { weight = y, bias = z }), F.group_norm(x, 1, { weight = y })", (3, 5), (5,), (5,)),
        op("F.batch_norm(x, y:detach(), z:detach():exp(), { weight = w })", (3, 5), (5,), (5,), (5,)),
        op(("F.layer_norm(x, { eps = 0.1 })", "F.layer_norm(x, [5], eps=0.1)"), (3, 5)),
        op(("F.rms_norm(x, { eps = 0.1 })", "F.rms_norm(x, [5], eps=0.1)"), (3, 5)),
        refused("nn.group_norm(3)", "groups", LINE),
        refused("nn.batch_norm2d()", "[2, 4, 9]", LINE),
        refused("nn.layer_norm { normalized_shape = 4 }", "normalized_shape", LINE),
    ]


def others() -> list[Case]:
    wide = "function(x) return {}(x:expand(90, 100, 1, 1) * 0 + 1) end"
    return [
        *(same("linear", "Linear", "5", "19", shape) for shape in ((5,), (7, 5), (2, 3, 5))),
        same("linear", "Linear", "19", "1, { bias = false }", (3, 19)),
        layer("nn.flatten()", "Flatten()", (2, 3, 2)),
        layer("nn.flatten { start_dim = 0, end_dim = 1 }", "Flatten(0, 1)", (2, 3, 2)),
        layer("nn.unflatten(1, { 3, -1 })", "Unflatten(1, (3, -1))", (2, 6)),
        same("embedding", "Embedding", "", "5, 19", [[1, 1, 4], [0, 1, 4]]),
        same("embedding", "Embedding", "", "4, 3, { padding_idx = 1 }", [1, 2, 1, 3]),
        op("F.embedding(x, y)", ints(4, 2, 2, 3), (4, 2)),
        refused("nn.embedding(4, 3)", "int", (2, 3)),
        layer("nn.dropout(0.5)", "Dropout(0.5)", (19,)),
        *(layer(f"nn.dropout({p})", f"Dropout({p})", (19,), training=True) for p in (0, 1)),
        moments(wide.format("nn.dropout(0.3)"), "Apply(lambda x: F.dropout(F.ones(90, 100, 1, 1), 0.3))", ()),
        moments(wide.format("nn.dropout2d()"), "Apply(lambda x: F.dropout2d(F.ones(90, 100, 1, 1)))", ()),
        moments(
            "function(x) x = x:exp():expand(9000) return F.dropout(x) - F.dropout(x) end",
            "Apply(lambda x: F.dropout(x.exp().expand(9000)) - F.dropout(x.exp().expand(9000)))",
            (),
        ),
        layer(
            "function(x) local y = F.dropout(x) return F.grad(y:sum(), x) * x - y end",
            "Apply(lambda x: x * 0)",
            (37,),
            training=True,
        ),
        refused("nn.softplus { beta = 0 }", "beta", (3,)),
        refused("nn.dropout(1.5)", "1.5", (3,)),
    ]


def combinators() -> list[Case]:
    twice = "nn.module { fc = nn.linear(3), forward = function(self, x) return self.fc(self.fc(x):tanh()) end }"
    scale = (
        "nn.module { scale = nn.parameter({ 3 }, 1), shift = nn.buffer({ 3 }, 0), "
        "forward = function(self, x) return x * self.scale + self.shift end }"
    )
    listed = (
        "nn.module { blocks = { nn.linear(2), nn.linear(4) }, "
        "forward = function(self, x) return self.blocks[2](self.blocks[1](x)) end }"
    )
    forked = "nn.sequential { nn.fork { nn.linear(2), nn.linear(4) }, nn.parallel { nn.tanh(), nn.linear(1) } }"
    casts = {"bf16": "torch.bfloat16", "f16": "torch.float16"}
    return [
        layer(
            "nn.sequential { nn.linear(4), F.relu, nn.linear(2) }",
            "Sequential(Linear(3, 4), ReLU(), Linear(4, 2))",
            (5, 3),
        ),
        layer("nn.residual(nn.linear(3))", "residual(Linear(3, 3))", (5, 3)),
        layer(forked, "Sequential(fork(Linear(3, 2), Linear(3, 4)), parallel(Tanh(), Linear(4, 1)))", (5, 3)),
        layer(twice, "Named(lambda self, x: self.fc(self.fc(x).tanh()), fc=Linear(3, 3))", (5, 3)),
        layer(
            scale,
            "Named(lambda self, x: x * self.scale + self.shift, scale=Parameter(F.ones(3)), shift=Buffer(F.zeros(3)))",
            (5, 3),
        ),
        layer(
            listed,
            "Named(lambda self, x: self.blocks[1](self.blocks[0](x)), blocks=ModuleList([Linear(3, 2), Linear(2, 4)]))",
            (5, 3),
        ),
        layer("harness.tied(5, 3)", "tied(5, 3)", [[0, 4, 4], [1, 0, 2]]),
        *(
            layer(f'nn.cast_params("{kind}", nn.linear(19))', f"cast_linear({dtype}, Linear(5, 19))", (3, 5))
            for kind, dtype in casts.items()
        ),
        *(
            layer(
                f'nn.cast_output("{kind}", nn.linear(4))',
                f"around(Linear(5, 4), lambda f, x: rounded(f(x), {dtype}))",
                (3, 5),
            )
            for kind, dtype in casts.items()
        ),
    ]


def initialiser(lua: str, python: str, shape: tuple[int, ...] = (60, 30, 5), result: str = "w") -> Case:
    extents = ", ".join(map(str, shape))
    module = (
        f"nn.module {{ w = nn.parameter({{ {extents} }}, nn.init.{lua}), "
        f"forward = function(self, _) local w = self.w return {result} end }}"
    )
    return moments(
        module,
        f"Named(lambda self, x: (lambda w: {translate(result)})(self.w), "
        f"w=Parameter(init.{python.format(f'F.empty({extents})')}))",
        (),
    )


def initialisation() -> list[Case]:
    return [
        moments("nn.embedding(3, 2000, { padding_idx = 1 })", "Embedding(3, 2000, 1)", [1]),
        moments(
            "nn.sequential { nn.linear(2000), F.zeros_like }",
            "Sequential(Linear(9, 2000), Apply(F.zeros_like))",
            (1, 9),
        ),
        *(
            moments(
                f"nn.sequential {{ nn.{lua}, F.zeros_like }}",
                f"Sequential({twin}, Apply(lambda y: F.zeros_like(y[0] if isinstance(y, tuple) else y)))",
                source,
                training=False,
            )
            for lua, twin, source in [
                ("conv2d(1000, { 2, 3 }, { groups = 2 })", "Conv2d(4, 1000, (2, 3), groups=2)", (1, 4, 2, 3)),
                ("conv_transpose1d(1000, 2, { groups = 2 })", "ConvTranspose1d(4, 1000, 2, groups=2)", (1, 4, 1)),
                ("lstm(90)", "LSTM(4, 90, batch_first=True)", (1, 1, 4)),
                ("gru(90)", "GRU(4, 90, batch_first=True)", (1, 1, 4)),
                ("multihead_attention(2)", "around(MultiheadAttention(48, 2), lambda f, x: f(x, x, x))", (1, 1, 48)),
                ("batch_norm1d()", "BatchNorm1d(3)", (2, 3)),
                ("layer_norm()", "LayerNorm(3)", (2, 3)),
                ("rms_norm()", "RMSNorm(3)", (2, 3)),
                ("group_norm(1)", "GroupNorm(1, 3)", (2, 3)),
                ("prelu()", "PReLU()", (2, 3)),
            ]
        ),
        initialiser("zeros()", "zeros_({})"),
        initialiser("ones()", "ones_({})"),
        initialiser("constant(0.3)", "constant_({}, 0.3)"),
        initialiser("eye()", "eye_({})", (4, 6), "w - F.eye(4, 6)"),
        initialiser("uniform { a = -1, b = 3 }", "uniform_({}, -1, 3)"),
        initialiser("normal { mean = 1, std = 0.02 }", "normal_({}, 1, 0.02)"),
        initialiser("trunc_normal()", "trunc_normal_({})"),
        initialiser("trunc_normal { mean = 1, std = 2, a = 0, b = 5 }", "trunc_normal_({}, 1, 2, 0, 5)"),
        initialiser("xavier_uniform()", "xavier_uniform_({})"),
        initialiser('xavier_normal { gain = nn.init.calculate_gain("tanh") }', "xavier_normal_({}, 5 / 3)"),
        initialiser("kaiming_uniform { a = 2 }", "kaiming_uniform_({}, 2)"),
        initialiser(
            'kaiming_normal { mode = "fan_out", nonlinearity = "relu" }', "kaiming_normal_({}, 0, 'fan_out', 'relu')"
        ),
        initialiser("orthogonal()", "orthogonal_({})", (40, 40), "w:matmul(w:transpose(0, 1)) - F.eye(40)"),
        initialiser(
            "orthogonal { gain = 2 }", "orthogonal_({}, 2)", (70, 9), "w:transpose(0, 1):matmul(w) - 4 * F.eye(9)"
        ),
        initialiser(
            "orthogonal()", "orthogonal_({})", (9, 8, 5), "w:flatten(1):matmul(w:flatten(1):transpose(0, 1)) - F.eye(9)"
        ),
    ]


def feedforward() -> list[Case]:
    return [*convolutions(), *pooling(), *resizing(), *norms(), *others(), *combinators()]


def recurrent() -> list[Case]:
    cells = {"rnn": "RNN", "lstm": "LSTM", "gru": "GRU"}
    deep = "3, { num_layers = 2, bidirectional = true }"
    texts = ["5", "3, { bias = false }", deep, "3, { num_layers = 2, dropout = 0.5 }"]
    started = "nn.module {{ rnn = nn.{}({}), forward = function(self, x, h, c) return self.rnn(x, {}) end }}"
    twin = "Named(lambda self, x, h, c=None: self.rnn(x, {}), rnn={}(2, 3, 2, bidirectional=True, batch_first=True))"
    return [
        *(
            same(name, f"partial({cell}, batch_first=True)", "2", text, (2, 4, 2))
            for name, cell in cells.items()
            for text in texts
        ),
        *(same(name, f"partial({cell}, batch_first=True)", "2", "9", (1, 1, 2)) for name, cell in cells.items()),
        same("rnn", "partial(RNN, batch_first=True)", "2", '4, { nonlinearity = "relu" }', (2, 4, 2)),
        same("lstm", "partial(LSTM, batch_first=True)", "2", "3", scaled(1e4, 2, 3, 2)),
        same(
            "lstm",
            "partial(LSTM, batch_first=True)",
            "2",
            "2, { num_layers = 2, dropout = 1 }",
            (2, 3, 2),
            training=True,
        ),
        same("gru", "GRU", "2", "3, { batch_first = false }", (4, 2, 2)),
        *(
            layer(started.format(name, deep, "h"), twin.format("h", name.upper()), (2, 3, 2), (4, 2, 3))
            for name in ("rnn", "gru")
        ),
        layer(started.format("lstm", deep, "{ h, c }"), twin.format("(h, c)", "LSTM"), (2, 3, 2), (4, 2, 3), (4, 2, 3)),
        refused(started.format("gru", "3", "h"), "[1, 2, 3]", (2, 3, 2), (2, 3)),
        refused(started.format("lstm", "3", "h"), "{ h, c }", (2, 3, 2), (1, 2, 3)),
        refused("nn.lstm(3)", "[2, 3]", (2, 3)),
    ]


def attention() -> list[Case]:
    heads, few = (2, 2, 3, 4), (2, 2, 5, 4)
    attend = "F.scaled_dot_product_attention(x, y, z, {{ {} }})".format
    masked: Input = [[0.0, -INF, 1.0], [-INF, -INF, -INF], [0.5, 0.0, -INF]]
    module = "nn.module{{a=nn.multihead_attention(2{}), forward=function(self, x, y, z) return self.a({}) end}}".format
    twin = "Named(lambda self, x, y=None, z=None: self.a({1}), a=MultiheadAttention(4, 2, batch_first=True{0}))".format
    padding: Input = [[0, 0, 1, 0, 1], [0, 1, 0, 0, 0]]
    return [
        op("F.scaled_dot_product_attention(x, y, z)", heads, few, (2, 2, 5, 3)),
        op("F.scaled_dot_product_attention(x, x, x)", (19, 3)),
        op(
            (
                "F.scaled_dot_product_attention(x, x, x, { is_causal = true, window = 4 })",
                "F.scaled_dot_product_attention(x, x, x, torch.ones(19, 19, dtype=torch.bool).tril().triu(-3))",
            ),
            (19, 3),
        ),
        op("F.scaled_dot_product_attention(x, y, y)", heads, (1, 1, 5, 4)),
        op(attend("is_causal = true"), heads, heads, heads),
        op(attend("is_causal = true, scale = 0.9"), (2, 3, 4), (2, 5, 4), (2, 5, 4)),
        op(attend("is_causal = true"), (5, 4), (3, 4), (3, 4)),
        op(attend("is_causal = true, enable_gqa = true"), (2, 6, 3, 2), (2, 2, 3, 2), (2, 2, 3, 2)),
        op(attend("attn_mask = w, enable_gqa = true"), (1, 4, 3, 2), (1, 2, 3, 2), (1, 2, 3, 2), (4, 3, 3)),
        op(attend("attn_mask = w:gt(0), enable_gqa = true"), (2, 2, 3, 2), (2, 1, 3, 2), (2, 1, 3, 2), (2, 1, 1, 3)),
        op(attend("attn_mask = w"), heads, heads, heads, masked),
        op(attend("attn_mask = w:gt(-1)"), heads, heads, heads, masked),
        op(attend("scale = 1"), [[1e4], [-1e4]], [[1.0], [-1.0], [0.5]], (3, 2)),
        refused(
            "function(x, y) return F.scaled_dot_product_attention(x, y, y) end",
            "enable_gqa",
            (1, 4, 3, 2),
            (1, 2, 3, 2),
        ),
        op("F.rope(x)", (1, 2, 5, 6)),
        op("F.rope(x, { theta = 100, offset = 3 })", (3, 20)),
        refused("F.rope", "even", (3, 5)),
        layer(module("", "x, x, x"), twin("", "x, x, x"), (2, 3, 4)),
        layer(module("", "x, { need_weights = false }"), twin("", "x, x, x)[0].clone("), (2, 3, 4)),
        layer(
            module(", { bias = false }", "x, y, z"), twin(", bias=False", "x, y, z"), (2, 3, 4), (2, 5, 4), (2, 5, 4)
        ),
        layer(
            module(", { kdim = 3, vdim = 2 }", "x, y, z"),
            twin(", kdim=3, vdim=2", "x, y, z"),
            (2, 3, 4),
            (2, 5, 3),
            (2, 5, 2),
        ),
        layer(
            module("", "x, x, x, { is_causal = true }"),
            twin("", "x, x, x, attn_mask=F.ones(3, 3).triu(1) > 0"),
            (2, 3, 4),
        ),
        layer(
            module("", "x, y, y, { key_padding_mask = z:gt(0) }"),
            twin("", "x, y, y, z > 0"),
            (2, 3, 4),
            (2, 5, 4),
            padding,
        ),
        layer(
            module("", "x, x, x, { attn_mask = y, average_attn_weights = false }"),
            twin("", "x, x, x, attn_mask=y, average_attn_weights=False"),
            (2, 3, 4),
            (4, 3, 3),
        ),
        refused("nn.multihead_attention(3)", "heads", (2, 3, 4)),
    ]


def long_attention() -> list[Case]:
    """Long enough to be taken in tiles. Masks are made from vectors, to keep the fixtures small."""
    attend = "F.scaled_dot_product_attention(x, y, z, {{ {} }})".format
    window = "(F.arange(520):unsqueeze(1) - F.arange(520) - 250):abs():lt(200)"
    module = "nn.module{a=nn.multihead_attention(2), forward=function(self, x, y) return (self.a(x, x, x, %s)) end}"
    twin = "Named(lambda self, x, y: self.a(x, x, x, %s)[0], a=MultiheadAttention(2, 2, batch_first=True))"
    return [
        op(attend("is_causal = true"), (512, 2), (512, 2), (512, 1)),
        op(attend("scale = 3"), (2, 70, 1), (1, 3750, 1), (3750, 1)),
        op(attend("scale = 3.3e9"), (515, 3), (515, 3), (515, 3)),  # each query sees one key
        op(attend("is_causal = true"), (900, 1), (300, 1), (300, 2)),
        op(attend("is_causal = true"), (300, 1), (900, 1), (900, 1)),
        op(attend("is_causal = true, enable_gqa = true"), (4, 515, 1), (2, 515, 1), (2, 515, 1)),
        op(attend(f"attn_mask = {window}"), (520, 1), (520, 1), (520, 1)),
        op(attend("attn_mask = w"), (2, 520, 1), (1, 520, 1), (1, 520, 1), (2, 1, 520)),
        op(attend("attn_mask = w:gt(0)"), (520, 1), (520, 1), (520, 1), (520, 1)),
        op(attend("attn_mask = w:sin() * w:t()"), (520, 1), (520, 1), (520, 1), (520, 1)),
        refused(
            "function(x, y) return F.scaled_dot_product_attention(x, x, x, { attn_mask = y }) end",
            "does not fit",
            (520, 1),
            (1, 519),
        ),
        layer(module % "{ key_padding_mask = y:gt(0) }", twin % "y > 0", (1, 520, 2), (1, 520)),
    ]


def sequences() -> list[Case]:
    return [*recurrent(), *attention(), *long_attention(), *initialisation()]
