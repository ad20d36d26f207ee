"""Prediction in ncnn, in float32, on what pnnx makes of the PyTorch twin's trace."""

import subprocess
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
from jobs import Call


def convert(folder: Path, shape: tuple[int, ...]) -> None:
    """Writes model.ncnn.param and model.ncnn.bin. Left to itself, pnnx rounds the weights to 16 bits."""
    pnnx = str(distribution("pnnx").locate_file("pnnx/pnnx"))
    command = [pnnx, "model.pt", f"inputshape=[{','.join(map(str, shape))}]", "fp16=0"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"pnnx: {done.stderr}")


def bound_call(net: Any, row: Any) -> Call:
    x = ncnn.Mat(row).clone()

    def call() -> Any:
        extractor = net.create_extractor()
        extractor.input("in0", x)
        return extractor.extract("out0")[1]

    return call


def variant(folder: Path, row: Any, threads: int, winograd: bool) -> Call:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_arithmetic = net.opt.use_fp16_packed = net.opt.use_fp16_storage = False
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    net.opt.use_winograd_convolution = winograd
    if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
        raise RuntimeError(f"ncnn cannot load the model in {folder}")
    return bound_call(net, row)


def variants(folder: Path, threads: int) -> list[Call]:
    """ncnn takes one row at a time, so it sits out a larger batch. Winograd's method is not always the quicker."""
    x = np.load(folder / "input.npy")
    if len(x) > 1:
        return []
    convert(folder, x.shape)
    return [variant(folder, x[0], threads, winograd) for winograd in ([True, False] if x.ndim == 4 else [True])]


def empty_call() -> Call:
    """A model that passes one float on: its time is what any call from Python costs."""
    net = ncnn.Net()
    net.load_param_mem("7767517\n2 2\nInput in0 0 1 in0\nNoop out0 1 1 in0 out0\n")
    net.load_model_mem(b"")
    return bound_call(net, np.zeros(1, np.float32))
