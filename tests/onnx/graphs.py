"""Whole files in ONNX's text form: control flow, padded results, and ONNX Runtime's own operators."""

from pathlib import Path

import onnx
import wheels

HEADER = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1, "ai.onnx.ml" : 1]> case'


def ints(**values: object) -> str:
    return " ".join(
        f"{name} = Constant <value_int{'s' * isinstance(value, list)} = {value}> ()" for name, value in values.items()
    )


def int32(name: str, shape: str, values: str) -> str:
    return f"{name} = Constant <value = int32{shape} {{{values}}}> ()"


def recurrent(kind: str, gates: int, attributes: str, more: str = "") -> str:
    ports = f"float[5,3,4] x, float[2,{2 * gates},4] W, float[2,{2 * gates},2] R, float[2,{4 * gates}] B, float[2,6] P"
    return (
        f"({ports}, int32[3] bits) => (float[] y, float[] h) {{ {int32('few', '[3]', '0, 2, 4')} n = Add (bits, few)"
        f' y, h = {kind} <hidden_size = 2, direction = "bidirectional" {attributes}> (x, W, R, B, n {more}) }}'
    )


def image(text: str, more: str = "") -> str:
    return f"(float[2,4,7,9] x {more}) => (float[] y) {{ {text} }}"


def fused(ports: str, text: str, outputs: str = "float[] y") -> str:
    return f"({ports}) => ({outputs}) {{ {text.replace('ms.', 'com.microsoft.')} }}"


STEP = "body = b (int64 i, bool go, float[3] s) => (bool on, float[3] t, float[3] o)"
ROIS = "r = Constant <value = float[3,4] {0.5, 1, 8, 6, -2, -1, 3.3, 4.1, 2, 2, 2.4, 9}> () " + ints(n=[1, 0, 1])
BYTES = "a = Abs (raw) k = Constant <value_float = 255.0> () m = Mul (a, k) w = Cast <to = 2> (m)"
HEADS = "float[2,3,8] q, float[2,5,8] k, float[2,5,8] v"
GROUPED = "float[1,{0},64] q, float[1,{0},32] k, float[1,{0},32] v, float[1,2,{1},16] pk, float[1,2,{1},16] pv"
CACHES = "float[] y, float[] keys, float[] vals"

CONTROL = [
    "(float[2,3] x) => (float[] y) { s = ReduceSum <keepdims = 0> (x) z = Constant <value_float = 0.0> ()"
    " c = Less (s, z) y = If (c) <then_branch = a () => (float[] p) { p = Exp (x) },"
    " else_branch = b () => (float[] q) { q = Neg (x) }> }",
    f"(float[4] x) => (float[] y) {{ {ints(far=9, n=4)} at = ArgMax <keepdims = 0> (x) i = Add (at, far)"
    " c = Less (i, n) y = If (c) <then_branch = a () => (float[] p) { p = Gather (x, i) },"
    " else_branch = b () => (float[] q) { q = Gather (x, at) }> }",
    f"(float[3] x, float[9,3] w) => (float[] y, float[] z) {{ {ints(n=9)} y, z = Loop (n, , x) <{STEP}"
    " { on = Identity (go) r = Gather (w, i) m = Mul (s, r) t = Cos (m) o = Neg (t) }> }",
    f"(float[3] x) => (float[] y, float[] z) {{ {ints(six=6)} yes = Constant <value = bool {{1}}> ()"
    f" y, z = Loop (, yes, x) <{STEP} {{ on = Less (i, six) t = Sin (s) o = Add (s, t) }}> }}",
    f"(float[3] x) => (float[] y, float[] z) {{ {ints(n=50)} yes = Constant <value = bool {{1}}> ()"
    f" most = Constant <value_float = 40.0> () y, z = Loop (n, yes, x) <{STEP}"
    " { t = Add (s, s) o = Abs (t) top = ReduceMax <keepdims = 0> (o) on = Less (top, most) }> }",
    f"(float[2] x) => (float[] y) {{ {ints(n=4)} y = Loop (n, , x) <body = b (int64 i, bool go, float[] s) =>"
    " (bool on, float[] t) { on = Identity (go) e = Exp (x) u = Sin (s) t = Concat <axis = 0> (u, e) }> }",
    f"(float[3,2] x) => (float[] y) {{ {ints(n=3)} none = SequenceEmpty () all = Loop (n, , none) <body = b"
    " (int64 i, bool go, seq(float) s) => (bool on, seq(float) t) { on = Identity (go) r = Gather (x, i)"
    " t = SequenceInsert (s, r) }> y = ConcatFromSequence <axis = 1, new_axis = 1> (all) }",
    f"(float[3] x) => (float[] y) {{ {ints(n=5)} y = Loop (n, , x) <body = b (int64 i, bool go, float[3] s) =>"
    " (bool on, float[3] t) { on = Identity (go) t = Loop (n, , s) <body = c (int64 j, bool g, float[3] u) =>"
    " (bool h, float[3] v) { h = Identity (g) a = Add (u, x) v = Sin (a) }> }> }",
    "(float[2] h, float[2,5] x, float[5,2] w) => (float[] y, float[] z) { y, z = Scan (h, x, w) <num_scan_inputs = 2,"
    " scan_input_axes = [1, 0], scan_input_directions = [1, 0], scan_output_axes = [-1], scan_output_directions = [1],"
    " body = b (float[2] s, float[2] a, float[2] c) => (float[2] t, float[2] o) { m = Mul (s, a) t = Add (m, c)"
    " o = Tanh (t) }> }",
    "(float[3,2] x) => (float[] y) { s = SplitToSequence (x) t = SequenceMap (s, x) <body = b (float[] a, float[] c) =>"
    " (float[] o) { o = Mul (a, c) }> y = ConcatFromSequence <axis = 0> (t) }",
    "(float[3,4] x) => (int64[] y, float[] z) { r = Relu (x) y = NonZero (r) t = Transpose (y) z = GatherND (x, t) }",
    "(float[1,40,4] boxes, float[1,3,40] scores) => (int64[] picks, float[] y) {"
    f" {ints(n=[7], last=2)} iou = Constant <value_floats = [0.2]> () least = Constant <value_floats = [0.7]> ()"
    " picks = NonMaxSuppression (boxes, scores, n, iou, least) i = Gather <axis = 1> (picks, last)"
    " y = Gather <axis = 1> (boxes, i) }",
]

OPERATORS = [
    recurrent("LSTM", 4, ""),
    recurrent("LSTM", 4, ", clip = 0.6, input_forget = 1", ", , , P"),
    recurrent(
        "GRU",
        3,
        ', activations = ["HardSigmoid", "Relu", "Sigmoid", "LeakyRelu"], linear_before_reset = 1,'
        " activation_alpha = [0.3, 0.1], activation_beta = [0.4]",
    ),
    recurrent("GRU", 3, ", clip = 0.5"),
    recurrent("RNN", 1, ', activations = ["Relu", "Softsign"]'),
    image(ints(n=[2, 4, 3, 20]) + ' y = Resize <mode = "cubic", antialias = 1> (x, , , n)'),
    image(ints(n=[2, 4, 3, 4]) + ' y = Resize <mode = "linear", antialias = 1, exclude_outside = 1> (x, , , n)'),
    image(
        ints(n=[2, 4, 11, 5]) + ' y = Resize <mode = "cubic", coordinate_transformation_mode = "asymmetric"> (x, , , n)'
    ),
    *(
        image(
            f'a = Add (g, g) y = GridSample <mode = "{mode}", padding_mode = "{padding}"> (x, a)', ", float[2,3,5,2] g"
        )
        for mode in ("linear", "nearest", "cubic")
        for padding in ("zeros", "reflection")
    ),
    image(ROIS + " y = RoiAlign <output_height = 2, output_width = 3> (x, r, n)"),
    image(ROIS + ' y = RoiAlign <output_height = 2, sampling_ratio = 2, mode = "max", spatial_scale = 0.7> (x, r, n)'),
    image("y = LRN <size = 3, alpha = 0.9, beta = 0.6> (x)"),
    image(ints(p=[0, 0, 9, -2, 0, 0, -1, 3]) + " v = ReduceMax <keepdims = 0> (x) y = Pad (x, p, v)"),
    image(ints(p=[0, 0, 2, -2, 0, 0, -1, 3]) + ' y = Pad <mode = "reflect"> (x, p)'),
    image('y = ScatterElements <axis = 3, reduction = "mul"> (x, i, u)', ", int64[2,3,7,5] i, float[2,3,7,5] u"),
    image('y = ScatterND <reduction = "max"> (x, i, u)', ", int64[6,2] i, float[6,7,9] u"),
    image("i = Constant <value = int64[2,2] {1, 3, 0, -2}> () y = ScatterND (x, i, u)", ", float[2,7,9] u"),
    "(float[1,2,3,4,5] x, float[2,3,2,3,2] w) => (float[] y) { y = ConvTranspose <strides = [2, 1, 2]> (x, w) }",
    "(float[4,3] x) => (float[] y) { s = ai.onnx.ml.Scaler <offset = [1.0], scale = [2.0]> (x)"
    " y = ai.onnx.ml.Normalizer (s) }",
]

FUSED = [
    fused(
        "float[2,5] x, float[5] b", "a = ms.Gelu (x) c = ms.BiasGelu (a, b) d = ms.FastGelu (c, b) y = ms.QuickGelu (d)"
    ),
    fused("float[3,2,4] a, float[2,5,4] b", "y = ms.FusedMatMul <alpha = 0.5, transB = 1, transBatchA = 1> (a, b)"),
    fused("float[3,4] a, float[4,2] b", 'y = ms.FusedGemm <activation = "LeakyRelu", activation_alpha = 0.2> (a, b)'),
    fused(
        "float[1,2,5,5] x, float[3,2,3,3] w",
        'y = ms.FusedConv <activation = "Clip", activation_params = [-0.5, 0.6]> (x, w)',
    ),
    fused(
        "float[2,3,8] x, float[2,3,8] s, float[8] g, float[8] b",
        "y, , , z = ms.SkipLayerNormalization (x, s, g, b, g)",
        "float[] y, float[] z",
    ),
    fused(
        "float[2,3,8] x, float[2,3,8] s, float[8] g",
        "a = ms.SkipSimplifiedLayerNormalization (x, s, g) y = SimplifiedLayerNormalization (a, g)",
    ),
    fused(
        "int32[2,3] i, int32[2,3] s, float[2,8] w, float[5,8] p, float[2,8] k, float[8] g",
        "y, n = ms.EmbedLayerNormalization (i, s, w, p, k, g, g, s)",
        "float[] y, int32[] n",
    ),
    fused("float[2,3,8] x, float[8,24] w, float[24] b, int32[2,3] m", "y = ms.Attention <num_heads = 2> (x, w, b, m)"),
    fused(
        "float[2,3,8] x, float[8,20] w, float[20] b, float[1,2,3,3] s",
        int32("m", "[4]", "3, 2, 1, 0")
        + " y = ms.Attention <num_heads = 2, qkv_hidden_sizes = [8, 8, 4]> (x, w, b, m, , s)",
    ),
    fused(
        "float[2,3,8] x, float[8,24] w, float[24] b, float[2,2,2,4,4] p",
        "y, z = ms.Attention <num_heads = 2, unidirectional = 1> (x, w, b, , p)",
        "float[] y, float[] z",
    ),
    fused(
        HEADS + ", float[24] b",
        int32("m", "[2]", "5, 2") + " y = ms.MultiHeadAttention <num_heads = 2, scale = 0.7> (q, k, v, b, m)",
    ),
    fused(
        "float[2,3,8] q, float[2,2,4,4] p",
        "y, keys, vals = ms.MultiHeadAttention <num_heads = 2, unidirectional = 1> (q, q, q, , , , p, p)",
        CACHES,
    ),
    fused("float[2,3,8] x, int64[1] p, float[9,2] c, float[9,2] s", "y = ms.RotaryEmbedding (x, p, c, s)"),
    fused(
        "float[2,2,3,8] x, int64[2,3] p, float[9,2] c, float[9,2] s",
        "y = ms.RotaryEmbedding <interleaved = 1, num_heads = 2, rotary_embedding_dim = 4> (x, p, c, s)",
    ),
    *(
        fused(
            GROUPED.format(steps, past) + ", float[16,8] c, float[16,8] s",
            f"{int32('last', '[1]', str(steps + past - 1))} {int32('total', '', str(steps + past))} y, keys, vals ="
            f" ms.GroupQueryAttention <num_heads = 4, kv_num_heads = 2 {more}> (q, k, v, pk, pv, last, total, c, s)",
            CACHES,
        )
        for steps, past, more in [(1, 4, ", do_rotary = 1"), (3, 5, ", local_window_size = 2, softcap = 1.5")]
    ),
    fused(
        "float[2,20] x, float[3,2,8] raw, float[6] s",
        BYTES + " y = ms.MatMulNBits <K = 20, N = 3, bits = 4, block_size = 16> (x, w, s)",
    ),
    fused(
        "float[2,6] x, float[6,3] raw, float[3] s, float[3] b", BYTES + " y = ms.DynamicQuantizeMatMul (x, w, s, , b)"
    ),
]

GRAPHS = [*CONTROL, *OPERATORS, *FUSED]


def make(text: str, folder: Path) -> wheels.Published:
    model = onnx.parser.parse_model(f"{HEADER} {text}")
    onnx.save(model, folder / "graph.onnx")
    return wheels.with_inputs(folder / "graph.onnx", {})
