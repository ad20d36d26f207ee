"""Prediction in ONNX Runtime, on the PyTorch twin's export, with every optimisation on and buffers bound."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from jobs import Call


def bound_call(model: bytes, x: Any, threads: int) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    output = np.zeros_like(session.run(None, {"input": x})[0])
    binding = session.io_binding()
    binding.bind_ortvalue_input("input", onnxruntime.OrtValue.ortvalue_from_numpy(x))
    binding.bind_output(session.get_outputs()[0].name, "cpu", 0, np.float32, output.shape, output.ctypes.data)

    # The binding does not keep the input alive, so the call has to.
    def call(_input: Any = x) -> Any:
        session.run_with_iobinding(binding)
        return output

    return call


def variants(folder: Path, threads: int) -> list[Call]:
    return [bound_call((folder / "model.onnx").read_bytes(), np.load(folder / "input.npy"), threads)]


def empty_call() -> Call:
    """A model that copies one float: its time is what any call from Python costs."""
    ports = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1])] for name in ("input", "output")]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["input"], ["output"])], "empty", *ports)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    return bound_call(model.SerializeToString(), np.zeros(1, np.float32), 1)
