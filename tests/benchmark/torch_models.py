"""The workloads' nets in PyTorch, under the same parameter names."""

from typing import Any

import torch
import torch.nn.functional as F
from jobs import Job, Sizes
from torch import Tensor, nn


class Recurrent(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.rnn = {"lstm": nn.LSTM, "gru": nn.GRU}[sizes["cell"]](sizes["inputs"], sizes["hidden"], batch_first=True)
        self.head = nn.Linear(sizes["hidden"], sizes["outputs"])

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.rnn(x)[0])


class SequenceLSTM(nn.LSTM):
    def forward(self, x: Tensor) -> Any:
        return super().forward(x)[0]


class Attention(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.heads = sizes["heads"]
        self.qkv = nn.Linear(sizes["width"], 3 * sizes["width"])
        self.out = nn.Linear(sizes["width"], sizes["width"])

    def forward(self, x: Tensor) -> Tensor:
        rows, tokens, width = x.shape
        q, k, v = self.qkv(x).reshape(rows, tokens, 3 * self.heads, -1).transpose(1, 2).chunk(3, 1)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(mixed.transpose(1, 2).reshape(rows, tokens, width))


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


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).add_(x)


def residual_net(channels: int) -> nn.Module:
    def conv(inputs: int = channels) -> nn.Module:
        return nn.Conv2d(inputs, channels, 3, padding=1, bias=False)

    def block() -> nn.Module:
        return Residual(conv(), nn.BatchNorm2d(channels), nn.ReLU(True), conv(), nn.BatchNorm2d(channels))

    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10)]
    return nn.Sequential(conv(3), block(), nn.ReLU(True), block(), *head)


def mobile_net(channels: int) -> nn.Module:
    def block(wide: int = 4 * channels) -> nn.Module:
        depthwise = nn.Conv2d(wide, wide, 3, padding=1, groups=wide)
        return Residual(
            nn.Conv2d(channels, wide, 1), nn.ReLU(True), depthwise, nn.ReLU(True), nn.Conv2d(wide, channels, 1)
        )

    head = [nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(channels, 2, 1)]
    return nn.Sequential(nn.Conv2d(3, channels, 3, 2, 1), block(), block(), *head)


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
    if job.name == "amp":
        lstm = SequenceLSTM(1, sizes["hidden"], sizes["layers"], batch_first=True)
        return nn.Sequential(lstm, nn.Linear(sizes["hidden"], 1)), torch.randn(batch, sizes["steps"], 1)
    if job.name == "attention":
        return Attention(sizes), torch.randn(batch, sizes["tokens"], sizes["width"])
    if job.name == "table":
        table = nn.Embedding(sizes["rows"], sizes["width"], sparse=True)
        head = [nn.Flatten(), nn.Linear(sizes["picks"] * sizes["width"], 32), nn.ReLU(True), nn.Linear(32, 1)]
        return nn.Sequential(table, *head), torch.randint(sizes["rows"], (batch, sizes["picks"]))
    if job.name in ("residual", "mobile"):
        net = residual_net if job.name == "residual" else mobile_net
        return net(sizes["channels"]), torch.randn(batch, 3, sizes["side"], sizes["side"])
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
