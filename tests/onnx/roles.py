"""Models whose exports blur what trains: each takes rows of WIDTH floats to as many."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

WIDTH = 6


def dense() -> nn.Linear:
    return nn.Linear(WIDTH, WIDTH)


class Buffers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.dense = dense()
        self.register_buffer("mean", torch.rand(WIDTH))
        self.register_buffer("std", torch.rand(WIDTH) + 0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.dense((x - self.mean) / self.std)


class Table(nn.Module):
    """A buffer and a parameter that are used alike."""

    def __init__(self) -> None:
        super().__init__()
        self.dense, self.learned = dense(), nn.Parameter(torch.randn(WIDTH))
        self.register_buffer("fixed", torch.randn(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        return self.dense(x + self.fixed).tanh() + self.learned


class Scalar(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.dense, self.gain = dense(), nn.Parameter(torch.tensor(0.7))

    def forward(self, x: Tensor) -> Tensor:
        return self.dense(x * 0.3) * self.gain


class Tied(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table, self.head = nn.Embedding(WIDTH, 4), nn.Linear(4, WIDTH, bias=False)
        self.head.weight = self.table.weight

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.table((x * WIDTH).long()).tanh()).mean(1)


class Twice(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.dense, self.norm = nn.Linear(3, 3), nn.LayerNorm(3)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.dense(self.norm(self.dense(x.unflatten(1, (2, 3)))))).flatten(1)


def norms() -> nn.Module:
    return nn.Sequential(dense(), nn.LayerNorm(WIDTH), dense(), nn.LayerNorm(WIDTH), dense(), nn.LayerNorm(WIDTH))


def statistics() -> nn.Module:
    """The norm's gain equals its variance, and its bias its mean."""
    return nn.Sequential(dense(), nn.Tanh(), nn.BatchNorm1d(WIDTH))


def encoder() -> nn.Module:
    """The layers begin as copies of one, with biases of zero."""
    layer = nn.TransformerEncoderLayer(8, 2, 12, 0.0, batch_first=True)
    layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    return nn.Sequential(nn.Linear(WIDTH, 24), nn.Unflatten(1, (3, 8)), layers, nn.Flatten(), nn.Linear(24, WIDTH))


MAKERS: dict[str, Callable[[], nn.Module]] = {
    "buffers": Buffers,
    "table": Table,
    "scalar": Scalar,
    "tied": Tied,
    "twice": Twice,
    "norms": norms,
    "statistics": statistics,
    "encoder": encoder,
}

# What `train` asks about the older exporter's files. The newer one's need no answers.
ANSWERS = {"table": ["-D", "trained=learned", "-D", "frozen=fixed"], "scalar": ["-D", "trained=gain"]}
