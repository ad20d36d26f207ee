"""Runs the workloads in PyTorch. It also makes the weights, the batch and the exports that all contenders share."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jobs import IMAGE_WORKLOADS, Call, Job
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch_models import Residual, make


class Wrapped(nn.Module):
    """pnnx fails on a top-level layer whose name is a number."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Tensor) -> Tensor:
        return self.net(x)


def write_exports(model: nn.Module, x: Tensor, folder: Path) -> None:
    """Writes input.npy, model.onnx, and a trace as model.pt."""
    np.save(folder / "input.npy", x.numpy())
    torch.onnx.export(model.eval(), (x,), folder / "model.onnx", input_names=["input"], dynamo=False)
    torch.jit.trace(Wrapped(model).eval(), x).save(folder / "model.pt")


def write_fixture(job: Job, folder: Path) -> None:
    torch.manual_seed(0)
    model, x = make(job)
    with torch.no_grad():
        output = model(x)
    classifies = job.workload.loss == "cross_entropy"
    target = torch.randint(output.shape[-1], output.shape[:-1]) if classifies else torch.randn(output.shape)
    save_file(model.state_dict(), folder / "weights.safetensors")
    np.save(folder / "input.npy", x.numpy())
    np.save(folder / "target.npy", target.numpy())
    if job.mode == "predict":
        write_exports(model, x, folder)


def fold_batch_norms(model: nn.Module) -> None:
    for block in [layer for layer in model.modules() if isinstance(layer, Residual)]:
        for index, layer in enumerate(list(block)):
            if isinstance(layer, nn.BatchNorm2d):
                block[index - 1], block[index] = fuse_conv_bn_eval(block[index - 1], layer), nn.Identity()


def variant(job: Job, folder: Path, compiled: bool, channels_last: bool) -> Call:
    model, _ = make(job)
    model.load_state_dict(load_file(folder / "weights.safetensors"))
    x, target = (torch.from_numpy(np.load(folder / name)) for name in ("input.npy", "target.npy"))
    if job.mode == "predict":
        fold_batch_norms(model.eval())
    if channels_last:
        model, x = model.to(memory_format=torch.channels_last), x.to(memory_format=torch.channels_last)
    if job.mode == "predict":
        model.requires_grad_(False)
        forward = torch.compile(model, dynamic=False, options={"freezing": True}) if compiled else model
        return lambda: forward(x)

    def loss_of(x: Tensor, target: Tensor) -> Tensor:
        if job.workload.loss == "mse":
            return F.mse_loss(model(x), target)
        return F.cross_entropy(model(x).flatten(0, -2), target.flatten())

    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[job.workload.optimizer]
    sparse = job.name == "table"  # neither the fused optimizers nor the compiler take sparse gradients
    optimizer = kind(model.parameters(), lr=job.workload.rate, fused=not sparse)
    if sparse and compiled:
        model[0].forward = torch.compiler.disable(model[0].forward)
    objective = torch.compile(loss_of, dynamic=False) if compiled else loss_of

    def step() -> Any:
        optimizer.zero_grad()
        loss = objective(x, target)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def variants(job: Job, folder: Path, threads: int, compiled: bool) -> list[Call]:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.set_grad_enabled(job.mode == "train")
    if compiled:
        torch.compiler.reset()
    # The compiler chooses layouts for itself.
    layouts = [False] if job.name not in IMAGE_WORKLOADS else [True] if compiled else [True, False]
    return [variant(job, folder, compiled, channels_last) for channels_last in layouts]


def stft_loss_step(folder: Path) -> Call:
    """The twin of stft_loss.lua."""
    torch.set_num_threads(1)
    x, target = (torch.from_numpy(np.load(folder / f"{name}.npy")) for name in ("input", "target"))
    gain = torch.tensor(0.5, requires_grad=True)
    sizes = [(1024, 120, 600), (2048, 240, 1200), (512, 50, 240)]
    resolutions = [(*size, torch.hann_window(size[2])) for size in sizes]

    def term(output: torch.Tensor, resolution: tuple[int, int, int, torch.Tensor]) -> torch.Tensor:
        spectra = (torch.stft(sound, *resolution, return_complex=True) for sound in (output, target))
        actual, wanted = ((part.real.square() + part.imag.square()).clamp(1e-8).sqrt() for part in spectra)
        convergence = torch.linalg.matrix_norm(actual - wanted) / torch.linalg.matrix_norm(wanted)
        return convergence.mean() + (actual / wanted).log().abs().mean()

    def step() -> float:
        output, gain.grad = x * gain, None
        loss = torch.stack([term(output, resolution) for resolution in resolutions]).mean()
        loss.backward()
        return loss.item()

    return step
