"""LiteRT's reference kernels, which define what a TFLite file computes."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def random_rows(path: Path, count: int) -> np.ndarray:
    """Rows for a file's one input: noise on a smooth ramp, over the whole range of a quantized one."""
    port = Interpreter(str(path)).get_input_details()[0]
    generator = np.random.default_rng(0)
    shape, dtype = (count, *port["shape"][1:]), port["dtype"]
    size = int(np.prod(shape[1:]))
    waves = np.sin(np.arange(size) * generator.uniform(0, 0.2, (count, 1)) + generator.uniform(0, 6, (count, 1)))
    share = generator.uniform(0, 1, (count, 1))
    values = (share * waves + (1 - share) * generator.uniform(-1, 1, (count, size))).reshape(shape)
    if dtype == np.float32:
        return values.astype(dtype)
    least, most = (0, 9) if dtype == np.int32 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.rint((values + 1) / 2 * (most - least) + least).astype(dtype)


def predict(path: Path, rows: np.ndarray) -> np.ndarray:
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    results = []
    for row in rows:
        interpreter.reset_all_variables()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], row[None])
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    return np.stack(results)
