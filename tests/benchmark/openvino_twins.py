"""Prediction in OpenVINO, in float32, tuned for latency and with its buffers bound."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino
from jobs import Call, Job


def variant(model: Any, x: Any, threads: int) -> Call:
    """On a CPU that has bfloat16, OpenVINO computes in it unless told otherwise."""
    settings = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32", "CPU_DENORMALS_OPTIMIZATION": True}
    settings |= {"PERFORMANCE_HINT": "LATENCY", "NUM_STREAMS": "1", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    request.get_input_tensor().data[:] = x
    output = request.get_output_tensor().data

    # The base class's method leaves out the wrapper's conversion of inputs, which costs tens of microseconds.
    infer = super(openvino.InferRequest, request).infer

    def call() -> Any:
        infer({}, True, False)
        return output

    return call


def variants(folder: Path, threads: int) -> list[Call]:
    return [variant(openvino.Core().read_model(folder / "model.onnx"), np.load(folder / "input.npy"), threads)]


def fused_attention(_job: Job, folder: Path, threads: int) -> Call:
    """The ONNX export spells attention out. OpenVINO's own conversion of the trace keeps it one operation."""
    import torch

    x, trace = np.load(folder / "input.npy"), torch.jit.load(folder / "model.pt")
    return variant(openvino.convert_model(trace, input=list(x.shape), example_input=torch.from_numpy(x)), x, threads)


def empty_call() -> Call:
    """A model that copies one float: its time is what any call from Python costs."""
    port = openvino.opset13.parameter([1], np.float32)
    return variant(openvino.Model([openvino.opset13.result(port)], [port]), np.zeros(1, np.float32), 1)
