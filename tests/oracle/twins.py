"""PyTorch twins of the workloads, and of what Ingot has and PyTorch lacks. The cases' Python is read in NAMESPACE."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional

SEED = 7  # of Ingot's random numbers, as in fixture.h


class Apply(nn.Module):
    """A function as a layer."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


class Named(nn.Module):
    """Children named by keywords, with a function of the module and its inputs."""

    def __init__(self, function: Callable[..., Any], **children: Any) -> None:
        super().__init__()
        self.function = function
        for name, child in children.items():
            setattr(self, name, child)

    def forward(self, *inputs: Any) -> Any:
        return self.function(self, *inputs)


def around(module: nn.Module, function: Callable[..., Any]) -> nn.Module:
    """Makes a module compute `function(its own forward, inputs...)`, under the same parameter names."""
    module.forward = partial(function, module.forward)
    return module


def packed(rnn: nn.RNNBase, x: Tensor, lengths: Any, state: Any = None) -> tuple[Tensor, Any]:
    """A recurrent layer on rows of unequal length."""
    rows = nn.utils.rnn.pack_padded_sequence(x, lengths, rnn.batch_first, enforce_sorted=False)
    output, state = rnn(rows, state)
    steps = x.size(int(rnn.batch_first))
    return nn.utils.rnn.pad_packed_sequence(output, rnn.batch_first, total_length=steps)[0], state


def running_tanh(x: Tensor) -> Tensor:
    """Along axis 1, each sum is the step plus the tanh of the sum before."""
    return torch.stack(list(accumulate(x.unbind(1), lambda total, step: total.tanh() + step)), 1)


def residual(module: nn.Module) -> nn.Module:
    return around(module, lambda forward, x: x + forward(x))


def twice(module: nn.Module) -> nn.Module:
    return Named(lambda self, x: self.inner(self.inner(x).tanh()), inner=module)


def fork(*modules: nn.Module) -> nn.Module:
    return around(nn.ModuleList(modules), lambda _, x: [module(x) for module in modules])


def parallel(*modules: nn.Module) -> nn.Module:
    return around(nn.ModuleList(modules), lambda _, xs: [module(x) for module, x in zip(modules, xs, strict=True)])


def rounded(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.float().to(dtype).to(x.dtype)


def cast_linear(dtype: torch.dtype, module: nn.Linear) -> nn.Module:
    return around(module, lambda _, x: functional.linear(x, rounded(module.weight, dtype), rounded(module.bias, dtype)))


def tied(vocabulary: int, width: int) -> nn.Module:
    embed, head = nn.Embedding(vocabulary, width), nn.Linear(width, vocabulary, bias=False)
    head.weight = embed.weight
    return nn.Sequential(embed, nn.Tanh(), head)


def rope(x: Tensor, theta: float = 10000, offset: int = 0) -> Tensor:
    half = x.shape[-1] // 2
    frequencies = theta ** (-torch.arange(half, dtype=x.dtype) / half)
    angles = torch.outer(torch.arange(x.shape[-2], dtype=x.dtype) + offset, frequencies).repeat(1, 2)
    return x * angles.cos() + torch.cat([-x[..., half:], x[..., :half]], -1) * angles.sin()


def last_axis(loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A classification loss that reads classes from the last axis."""

    def call(x: Tensor, target: Tensor, weight: Any = None, **options: Any) -> Tensor:
        weight = None if weight is None else torch.as_tensor(weight, dtype=x.dtype)
        if x.dim() > 2:
            x, target = x.movedim(-1, 1), target.movedim(-1, 1) if target.is_floating_point() else target
        return loss(x, target, weight, **options)

    return call


def grad(y: Tensor, x: Tensor) -> Tensor:
    return torch.autograd.grad(y.sum(), x, create_graph=True)[0]


def jacobian(y: Any, x: Any) -> Any:
    """The blocks on the diagonal of the whole batch's Jacobian, an element at a time."""
    if not isinstance(y, Tensor):
        return [jacobian(item, x) for item in y]
    if not isinstance(x, Tensor):
        return [jacobian(y, item) for item in x]
    y = y + 0 * x.sum()  # PyTorch refuses an output that has no gradient
    rows = [torch.stack([grad(element, x)[row] for element in y[row].flatten()]) for row in range(len(y))]
    return torch.stack(rows).reshape(y.shape + x.shape[1:])


def hessian(y: Tensor, x: Any) -> Any:
    return jacobian(jacobian(y.flatten(), x), x)


def scan(step: Callable[[Tensor, Tensor], Tensor], state: Tensor, items: Iterable[Tensor]) -> Tensor:
    states = [state]
    for item in items:
        states.append(step(states[-1], item))
    return torch.stack(states[1:])


class Stepper:
    """An optimizer with a schedule, clipping by global norm, or accumulation over several batches."""

    def __init__(self, inner: Any, schedule: Any = None, clip: float = 0, accumulate: int = 1) -> None:
        self.inner, self.clip, self.accumulate, self.calls = inner, clip, accumulate, 0
        self.schedule = schedule and schedule(inner)

    def parameters(self) -> list[Tensor]:
        return [parameter for group in self.inner.param_groups for parameter in group["params"]]

    def minimize(self, loss: Tensor) -> None:
        self.zero_grad()
        loss.backward(inputs=self.parameters(), retain_graph=True)
        self.step()

    def zero_grad(self) -> None:
        if self.calls % self.accumulate == 0:
            self.inner.zero_grad()

    def step(self) -> None:
        self.calls += 1
        if self.calls % self.accumulate:
            return
        parameters = [parameter for parameter in self.parameters() if parameter.grad is not None]
        for parameter in parameters:
            parameter.grad /= self.accumulate
        if self.clip:
            nn.utils.clip_grad_norm_(parameters, self.clip)
        self.inner.step()
        if self.schedule:
            self.schedule.step()


def hashed(key: int, counter: int) -> int:
    """Ingot's source of random bits."""

    def mix(x: int) -> int:
        x %= 2**32
        x = (x ^ x >> 16) * 0x7FEB352D % 2**32
        x = (x ^ x >> 15) * 0x846CA68B % 2**32
        return x ^ x >> 16

    return mix(mix(mix(counter + 0x9E3779B9) ^ key) + key)


def named(key: int, text: str) -> int:
    """The key of an entry or of a draw, from the FNV-1a hash of its name."""
    name = 0x811C9DC5
    for byte in text.encode():
        name = (name ^ byte) * 0x01000193 % 2**32
    return hashed(key, name)


def uniform(key: int, like: Tensor) -> Tensor:
    return torch.tensor([(hashed(key, index) >> 8) / 2**24 for index in range(like.numel())]).reshape(like.shape)


class ShortAdamW(optim.AdamW):
    """AdamW for a linear layer, whose moments are rounded stochastically to bf16 between steps."""

    def step(self, closure: Any = None) -> None:
        super().step(closure)
        for name, weight in zip(("weight", "bias"), self.param_groups[0]["params"], strict=True):
            moments = self.state[weight]
            chance = uniform(named(hashed(SEED, int(moments["step"]) - 1), f"optimizer.{name}#1"), weight)
            for key in ("exp_avg", "exp_avg_sq"):
                near = moments[key].float().bfloat16()
                excess = moments[key] - near
                far = near.nextafter((excess.sign() * math.inf).bfloat16())
                moments[key] = torch.where(chance * (far - near).abs() < excess.abs(), far, near).double()


class Lion(optim.Optimizer):
    """The twin of the optimizer that a case writes in Lua."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        group = self.param_groups[0]
        group["count"] = group.get("count", 0) + 1
        for weight in group["params"]:
            average = self.state[weight].setdefault("average", torch.zeros_like(weight))
            weight -= group["lr"] * (average * 0.9 + weight.grad * 0.1).sign() / group["count"]
            average.lerp_(weight.grad, 0.01)


class Truncated(nn.Module):
    """A causal convolution and a recurrent layer whose training keeps their history and state, detached."""

    def __init__(self, cell: type[nn.LSTM | nn.GRU]) -> None:
        super().__init__()
        self.conv, self.rnn = nn.Conv1d(2, 3, 3, dilation=3), cell(3, 4, 2, batch_first=True)
        self.kept: tuple[Tensor, Any] | None = None

    def forward(self, x: Tensor) -> Tensor:
        history, state = self.kept if self.training and self.kept else (x.new_zeros(len(x), 2, 6), None)
        padded = torch.cat([history, x], 2)
        output, state = self.rnn(self.conv(padded).transpose(1, 2), state)
        if self.training:
            detached = state.detach() if isinstance(state, Tensor) else tuple(part.detach() for part in state)
            self.kept = padded[:, :, -6:], detached
        return output


class Decoder(nn.Module):
    def __init__(self, width: int, heads: int, kv_heads: int, hidden: int) -> None:
        super().__init__()
        linear = partial(nn.Linear, bias=False)
        self.head_size = width // heads
        self.norm1, self.norm2 = nn.RMSNorm(width, eps=1e-5), nn.RMSNorm(width, eps=1e-5)
        self.q, self.o = linear(width, width), linear(width, width)
        self.k, self.v = linear(width, kv_heads * self.head_size), linear(width, kv_heads * self.head_size)
        self.gate, self.up, self.down = linear(width, hidden), linear(width, hidden), linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm1(x)
        q, k, v = (f(h).unflatten(-1, (-1, self.head_size)).transpose(1, 2) for f in (self.q, self.k, self.v))
        mixed = functional.scaled_dot_product_attention(rope(q), rope(k), v, is_causal=True, enable_gqa=True)
        x = x + self.o(mixed.transpose(1, 2).reshape(x.shape))
        h = self.norm2(x)
        return x + self.down(functional.silu(self.gate(h)) * self.up(h))


@dataclass
class Workload:
    net: nn.Module
    optimizer: Callable[[Any], optim.Optimizer]
    input: tuple[int, ...]
    target: tuple[int, ...]
    classes: int = 0
    tokens: bool = False

    @property
    def loss(self) -> Callable[..., Tensor]:
        return last_axis(functional.cross_entropy) if self.classes else functional.mse_loss

    def data(self, *rows: int) -> tuple[Tensor, Tensor]:
        x = torch.randint(self.classes, rows + self.input) if self.tokens else torch.randn(rows + self.input)
        return x, torch.randint(self.classes, rows + self.target) if self.classes else torch.randn(rows + self.target)


def mlp(inputs: int = 784, hidden: int = 128, classes: int = 10) -> Workload:
    net = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, classes))
    return Workload(net, partial(optim.SGD, lr=0.1), (inputs,), (), classes)


def policy(inputs: int = 17, hidden: int = 64, outputs: int = 6) -> Workload:
    layers = nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, hidden), nn.Tanh(), nn.Linear(hidden, outputs)
    return Workload(nn.Sequential(*layers), optim.Adam, (inputs,), (outputs,))


def cnn(channels: int = 1, side: int = 28, first: int = 16, second: int = 32, classes: int = 10) -> Workload:
    net = nn.Sequential()
    for before, after in (channels, first), (first, second):
        net.extend([nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)])
    net.extend([nn.Flatten(), nn.Linear(second * (side // 4) ** 2, classes)])
    return Workload(net, optim.Adam, (channels, side, side), (), classes)


def rnn(cell: str = "lstm", steps: int = 128, inputs: int = 1, hidden: int = 32, outputs: int = 1) -> Workload:
    recurrent = getattr(nn, cell.upper())(inputs, hidden, batch_first=True)
    net = Named(lambda self, x: self.head(self.rnn(x)[0]), rnn=recurrent, head=nn.Linear(hidden, outputs))
    return Workload(net, optim.Adam, (steps, inputs), (steps, outputs))


def block(tokens: int = 64, width: int = 576, heads: int = 9, kv_heads: int = 3, hidden: int = 1536) -> Workload:
    return Workload(Decoder(width, heads, kv_heads, hidden), optim.AdamW, (tokens, width), (tokens, width))


def llama(
    tokens: int = 16,
    vocab: int = 65,
    depth: int = 2,
    width: int = 32,
    heads: int = 4,
    kv_heads: int = 2,
    hidden: int = 64,
) -> Workload:
    blocks = [Decoder(width, heads, kv_heads, hidden) for _ in range(depth)]
    net = nn.Sequential(nn.Embedding(vocab, width), *blocks, nn.RMSNorm(width, 1e-5), nn.Linear(width, vocab, False))
    return Workload(net, optim.AdamW, (tokens,), (tokens,), vocab, tokens=True)


def attention(tokens: int = 2048, width: int = 256, heads: int = 4) -> Workload:
    def forward(self: Any, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3 * heads, -1)).transpose(1, 2).chunk(3, 1)
        return self.out(functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))

    net = Named(forward, qkv=nn.Linear(width, 3 * width), out=nn.Linear(width, width))
    return Workload(net, optim.Adam, (tokens, width), (tokens, width))


class Shortcut(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def residual_net(channels: int = 64, side: int = 32) -> Workload:
    def conv(inputs: int = channels) -> nn.Module:
        return nn.Conv2d(inputs, channels, 3, padding=1, bias=False)

    def layers() -> nn.Module:
        return Shortcut(conv(), nn.BatchNorm2d(channels), nn.ReLU(), conv(), nn.BatchNorm2d(channels))

    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10)
    return Workload(nn.Sequential(conv(3), layers(), nn.ReLU(), layers(), *head), optim.Adam, (3, side, side), (), 10)


def mobile(channels: int = 24, side: int = 96) -> Workload:
    def layers(wide: int = 4 * channels) -> nn.Module:
        middle = nn.ReLU(), nn.Conv2d(wide, wide, 3, padding=1, groups=wide), nn.ReLU()
        return Shortcut(nn.Conv2d(channels, wide, 1), *middle, nn.Conv2d(wide, channels, 1))

    head = nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(channels, 2, 1)
    net = nn.Sequential(nn.Conv2d(3, channels, 3, 2, 1), layers(), layers(), *head)
    return Workload(net, optim.Adam, (3, side, side), (2, side, side))


WORKLOADS: dict[str, Callable[..., Workload]] = {"residual": residual_net} | {
    make.__name__: make for make in (mlp, policy, cnn, rnn, block, llama, attention, mobile)
}

F = SimpleNamespace(**(vars(torch) | vars(functional)))
F.rope, F.grad = rope, grad
F.jacobian, F.hessian = jacobian, hessian
F.cross_entropy, F.nll_loss = last_axis(functional.cross_entropy), last_axis(functional.nll_loss)

NAMESPACE = vars(nn) | vars(optim) | vars(optim.lr_scheduler) | dict(globals()) | {"math": math}
