"""The workloads in PyTorch, under the same parameter names. They also make the weights and batch that all share."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jobs import Call, Job, Sizes
from safetensors.torch import load_file, save_file
from torch import Tensor, nn


class Recurrent(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.rnn = {"lstm": nn.LSTM, "gru": nn.GRU}[sizes["cell"]](sizes["inputs"], sizes["hidden"], batch_first=True)
        self.head = nn.Linear(sizes["hidden"], sizes["outputs"])

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.rnn(x)[0])


class Decoder(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, hidden = sizes["width"], sizes["hidden"]
        self.head_size = width // sizes["heads"]
        self.norm1, self.norm2 = (nn.RMSNorm(width, eps=1e-5) for _ in range(2))
        self.q, self.o = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.k, self.v = (nn.Linear(width, sizes["kv_heads"] * self.head_size, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)
        half = self.head_size // 2
        angles = torch.arange(sizes["tokens"])[:, None] * 10000 ** (torch.arange(half) / -half)
        self.register_buffer("cos", angles.cos().repeat(1, 2), persistent=False)
        self.register_buffer("sin", torch.cat([-angles.sin(), angles.sin()], -1), persistent=False)

    def rope(self, x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return x * self.cos + torch.cat([second, first], -1) * self.sin

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm1(x)
        q, k, v = (layer(h).unflatten(-1, (-1, self.head_size)).transpose(1, 2) for layer in (self.q, self.k, self.v))
        mixed = F.scaled_dot_product_attention(self.rope(q), self.rope(k), v, is_causal=True, enable_gqa=True)
        x = x + self.o(mixed.transpose(1, 2).reshape(x.shape))
        h = self.norm2(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


def image_layers(name: str, sizes: Sizes) -> list[nn.Module]:
    if name == "cnn":
        return [
            *(nn.Conv2d(sizes["channels"], sizes["first"], 3, padding=1), nn.ReLU(True), nn.MaxPool2d(2)),
            *(nn.Conv2d(sizes["first"], sizes["second"], 3, padding=1), nn.ReLU(True), nn.MaxPool2d(2)),
        ]
    width, kernel = sizes["width"], sizes["kernel"]
    return [
        *(nn.Conv2d(sizes["channels"], width, 3, 2, 1), nn.ReLU(True)),
        *(nn.Conv2d(width, width, kernel, sizes["stride"], kernel // 2, groups=sizes["groups"]), nn.ReLU(True)),
        *(nn.Conv2d(width, width, 1), nn.ReLU(True)),
    ]


def make(job: Job) -> tuple[nn.Module, Tensor]:
    """A fresh model and a batch for it."""
    sizes, batch = job.sizes, job.batch
    if job.name in ("mlp", "policy"):
        hidden = sizes["hidden"]
        if job.name == "mlp":
            rest = [nn.ReLU(True), nn.Linear(hidden, sizes["classes"])]
        else:
            rest = [nn.Tanh(), nn.Linear(hidden, hidden), nn.Tanh(), nn.Linear(hidden, sizes["outputs"])]
        return nn.Sequential(nn.Linear(sizes["inputs"], hidden), *rest), torch.randn(batch, sizes["inputs"])
    if job.name == "rnn":
        return Recurrent(sizes), torch.randn(batch, sizes["steps"], sizes["inputs"])
    if job.name == "block":
        return Decoder(sizes), torch.randn(batch, sizes["tokens"], sizes["width"])
    if job.name == "llama":
        vocab, width = sizes["vocab"], sizes["width"]
        blocks = [Decoder(sizes) for _ in range(sizes["depth"])]
        head = [nn.RMSNorm(width, eps=1e-5), nn.Linear(width, vocab, bias=False)]
        return nn.Sequential(nn.Embedding(vocab, width), *blocks, *head), torch.randint(vocab, (batch, sizes["tokens"]))
    x = torch.randn(batch, sizes["channels"], sizes["side"], sizes["side"])
    model = nn.Sequential(*image_layers(job.name, sizes), nn.Flatten())
    return model.append(nn.Linear(model(x[:1]).shape[1], sizes["classes"])), x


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
        torch.onnx.export(model.eval(), (x,), folder / "model.onnx", input_names=["input"], dynamo=False)


def variant(job: Job, folder: Path, compiled: bool, channels_last: bool) -> Call:
    model, _ = make(job)
    model.load_state_dict(load_file(folder / "weights.safetensors"))
    x, target = (torch.from_numpy(np.load(folder / name)) for name in ("input.npy", "target.npy"))
    if channels_last:
        model, x = model.to(memory_format=torch.channels_last), x.to(memory_format=torch.channels_last)
    if job.mode == "predict":
        model.eval().requires_grad_(False)
        forward = torch.compile(model, dynamic=False, options={"freezing": True}) if compiled else model
        return lambda: forward(x)

    def loss_of(x: Tensor, target: Tensor) -> Tensor:
        if job.workload.loss == "mse":
            return F.mse_loss(model(x), target)
        return F.cross_entropy(model(x).flatten(0, -2), target.flatten())

    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[job.workload.optimizer]
    optimizer = kind(model.parameters(), lr=job.workload.rate, fused=True)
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
    layouts = [False] if job.name not in ("cnn", "convs") else [True] if compiled else [True, False]
    return [variant(job, folder, compiled, channels_last) for channels_last in layouts]
