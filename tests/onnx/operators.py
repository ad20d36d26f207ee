"""Small graphs for the operators and forms that the backend cases leave out, or have only in types that we lack."""

from pathlib import Path

import numpy as np
import onnx
from exports import Export

SHAPE = (2, 4, 5, 6)
WEIGHTS = {"w4": [4], "w6": [6], "mask": [5, 5], "k": [4, 3, 3, 3], "W": [2, 9, 6], "R": [2, 9, 3], "B": [2, 18]}
WEIGHTS |= {"W4": [1, 12, 6], "R4": [1, 12, 3], "B4": [1, 24]}

# Each makes y from x, which has SHAPE, and from WEIGHTS. `s` is x as a sequence [20, 2, 6], as tf2onnx would make it.
GRAPHS = [
    "y = Attention <is_causal = 1> (x, x, x)",
    "y = Attention <scale = 0.3> (x, x, x, mask)",
    "a = Flatten <axis = 2> (x) n = Constant <value_ints = [2, 10, 12]> () q = Reshape (a, n)"
    " y = Attention <q_num_heads = 3, kv_num_heads = 3> (q, q, q)",
    "a = Constant <value_int = 3> () b = CastLike (a, x) y = Mul (x, b)",
    "a = Constant <value_int = -2> () y = CumSum <exclusive = 1, reverse = 1> (x, a)",
    'y = Einsum <equation = "bcij,bckj->bik"> (x, x)',
    "y = Gelu (x)",
    'y = Gelu <approximate = "tanh"> (x)',
    "y = GroupNormalization <num_groups = 2> (x, w4, w4)",
    "y = LpNormalization <p = 1, axis = 1> (x)",
    "y = LpNormalization (x)",
    "y = Mish (x)",
    "y = Swish <alpha = 1.5> (x)",
    "y = RMSNormalization (x, w6)",
    "a = Constant <value_ints = [1, -1]> () y = ReduceLogSumExp <keepdims = 0> (x, a)",
    "y = ReduceSumSquare <noop_with_empty_axes = 1> (x)",
    "n = Constant <value_int = 4> () i = Constant <value_int = -1> () a = SplitToSequence <axis = -1> (x, n)"
    " y = SequenceAt (a, i)",
    "i = Constant <value_int = 2> () a = SplitToSequence <axis = 1, keepdims = 0> (x) y = SequenceAt (a, i)",
    "a, y = Split <axis = 2, num_outputs = 2> (x)",
    'p = Constant <value_ints = [1, 2]> () a = Constant <value_ints = [-1]> () y = Pad <mode = "wrap"> (x, p, , a)',
    "y = AveragePool <kernel_shape = [2, 2], dilations = [2, 2], strides = [2, 2], ceil_mode = 1> (x)",
    "y = AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1,"
    " count_include_pad = 1> (x)",
    'y = MaxPool <kernel_shape = [3, 2], strides = [2, 3], auto_pad = "SAME_UPPER"> (x)',
    "y = MaxPool <kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1> (x)",
    'y = ConvTranspose <strides = [2, 2], auto_pad = "SAME_LOWER", group = 2> (x, k)',
    'n = Constant <value_ints = [7, 4]> () y = Resize <mode = "linear", axes = [2, 3]> (x, , , n)',
    "n = Constant <value_floats = [1.0, 1.0, 1.7, 0.6]> () y = Resize (x, , n)",
    "n = Constant <value_floats = [1.0, 1.0, 1.1, 1.1]> () y = Resize (x, , n)",
    'a = GRU <hidden_size = 3, direction = "bidirectional"> (s, W, R, B) y = Transpose <perm = [2, 0, 1, 3]> (a)',
    'a, h = LSTM <hidden_size = 3, direction = "reverse"> (s, W4, R4, B4) y = Transpose <perm = [1, 0, 2]> (h)',
    "n = Constant <value_float = 9.0> () a = Mul (x, n) i = Cast <to = 7> (a) d = Constant <value_int = -4> ()"
    " q = Div (i, d) r = Mod <fmod = 1> (i, d) b = Add (q, r) y = Cast <to = 1> (b)",
]
SEQUENCE = (
    "rows = Constant <value_ints = [0, 20, 6]> () flat = Reshape (x, rows) s = Transpose <perm = [1, 0, 2]> (flat)"
)


def make(text: str, folder: Path) -> Export:
    random = np.random.default_rng(0)
    opset = 21 if "LpNormalization" in text else 24  # ONNX Runtime lacks its latest version
    header = f'<ir_version: 10, opset_import: ["" : {opset}]> case (float{list(SHAPE)} x) => (float[] y)'
    model = onnx.parser.parse_model(f"{header} {{ {SEQUENCE} {text} }}")
    for name, shape in WEIGHTS.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(size=shape).astype("f"), name))
    onnx.save(model, folder / "operator.onnx")
    return Export(folder / "operator.onnx", {"x": random.normal(size=SHAPE).astype("f")})
