"""Prediction in ONNX Runtime, on the PyTorch twin's export, with every optimisation on and buffers bound."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from jobs import STREAM_STEPS, Call, Job
from safetensors.numpy import load_file


def open_session(model: bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def bound_call(model: bytes, x: Any, threads: int) -> Call:
    session = open_session(model, threads)
    name = session.get_inputs()[0].name
    output = np.zeros_like(session.run(None, {name: x})[0])
    binding = session.io_binding()
    binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(x))
    binding.bind_output(session.get_outputs()[0].name, "cpu", 0, np.float32, output.shape, output.ctypes.data)

    # The binding does not keep the input alive, so the call has to.
    def call(_input: Any = x) -> Any:
        session.run_with_iobinding(binding)
        return output

    return call


def bound_file(path: str, inputs: dict[str, Any], threads: int) -> Call:
    session = open_session(Path(path).read_bytes(), threads)
    binding, names = session.io_binding(), [port.name for port in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, inputs), strict=True))
    for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, array in arrays.items():
            bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)

    def call(_inputs: Any = inputs) -> Any:
        session.run_with_iobinding(binding)
        return outputs

    return call


def variants(folder: Path, threads: int) -> list[Call]:
    return [bound_call((folder / "model.onnx").read_bytes(), np.load(folder / "input.npy"), threads)]


def fused_attention(job: Job, folder: Path, threads: int) -> Call:
    """The export spells attention out. This is the node that ONNX Runtime's tools for transformers put in its place."""
    x, weights = np.load(folder / "input.npy"), load_file(folder / "weights.safetensors")
    options = {"domain": "com.microsoft", "num_heads": job.sizes["heads"], "unidirectional": 1}
    nodes = [
        onnx.helper.make_node("Attention", ["input", "qkv.weight", "qkv.bias"], ["mixed"], **options),
        onnx.helper.make_node("MatMul", ["mixed", "out.weight"], ["product"]),
        onnx.helper.make_node("Add", ["product", "out.bias"], ["output"]),
    ]
    ports = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape)] for name in ("input", "output")
    ]
    tensors = [onnx.numpy_helper.from_array(value.T.copy(), name) for name, value in weights.items()]
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("com.microsoft", 1)]
    graph = onnx.helper.make_graph(nodes, "attention", *ports, tensors)
    return bound_call(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString(), x, threads)


def lstm_with_state(weights: dict[str, Any], shapes: dict[str, tuple[int, ...]]) -> bytes:
    """One fused LSTM node and the head, with time first so that nothing is transposed."""

    def gates(name: str) -> Any:
        i, f, g, o = np.split(weights[f"rnn.{name}_l0"], 4)
        return np.concatenate([i, o, f, g])[None]

    def ports(*names: str) -> list[Any]:
        return [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shapes[name]) for name in names]

    constants = {"W": gates("weight_ih"), "R": gates("weight_hh"), "B": np.hstack([gates("bias_ih"), gates("bias_hh")])}
    constants |= {"head": weights["head.weight"].T.copy(), "bias": weights["head.bias"]}
    sources, results = ["input", "W", "R", "B", "", "h", "c"], ["sequence", "next_h", "next_c"]
    nodes = [
        onnx.helper.make_node("LSTM", sources, results, hidden_size=shapes["h"][-1]),
        onnx.helper.make_node("MatMul", ["sequence", "head"], ["product"]),
        onnx.helper.make_node("Add", ["product", "bias"], ["output"]),
    ]
    tensors = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = onnx.helper.make_graph(nodes, "lstm", ports("input", "h", "c"), ports("output", *results[1:]), tensors)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()


def streaming_lstm(job: Job, folder: Path) -> tuple[Call, list[float]]:
    """A call of STREAM_STEPS, and its outputs on the fixture. Two bindings swap the state's buffers."""
    x = np.zeros((STREAM_STEPS, 1, job.sizes["inputs"]), np.float32)
    output = np.zeros((STREAM_STEPS, 1, 1, job.sizes["outputs"]), np.float32)
    states = np.zeros((2, 2, 1, 1, job.sizes["hidden"]), np.float32)
    shapes = {"input": x.shape, "output": output.shape} | dict.fromkeys(
        ("h", "c", "next_h", "next_c"), states.shape[2:]
    )
    session = open_session(lstm_with_state(load_file(folder / "weights.safetensors"), shapes), 1)
    bindings = [session.io_binding(), session.io_binding()]
    for binding, (h, c), (next_h, next_c) in zip(bindings, states, states[::-1], strict=True):
        for name, array in {"input": x, "h": h, "c": c}.items():
            binding.bind_input(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        for name, array in {"output": output, "next_h": next_h, "next_c": next_c}.items():
            binding.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
    turns = cycle(bindings)

    def call(_buffers: Any = (x, states)) -> Any:
        session.run_with_iobinding(next(turns))
        return output

    outputs = []
    for piece in np.load(folder / "input.npy").reshape(-1, *x.shape):
        x[:] = piece
        outputs += call().ravel().tolist()
    return call, outputs


def empty_call() -> Call:
    """A model that copies one float: its time is what any call from Python costs."""
    ports = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1])] for name in ("input", "output")]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["input"], ["output"])], "empty", *ports)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    return bound_call(model.SerializeToString(), np.zeros(1, np.float32), 1)
