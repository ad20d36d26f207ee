"""The kinds of case that the oracle has. Each function runs PyTorch and returns what oracle.c compares Ingot with.

PyTorch works in float64 on float32 inputs, so that an expected value is the true one, rounded once.
"""

import math
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import twins
from torch import Tensor, nn

STEPS = 5
NAMES = "xyzw"

# An input is a shape (of normal random values), a function that draws it, or its values as nested lists.
Input = tuple[int, ...] | Callable[[], Tensor] | list[Any]
# Lua source and its Python twin, or one string if the twin is its translation.
Source = str | tuple[str, str]
# An entry and its inputs by key. The key of a lone input is x.
Call = tuple[str, dict[str, Input]]


@dataclass
class Case:
    name: str
    settings: dict[str, Any]
    tensors: dict[str, Tensor] = field(default_factory=dict)


def positive(*shape: int) -> Input:
    return lambda: torch.rand(shape) * 3 + 0.1


def scaled(scale: float, *shape: int, offset: float = 0) -> Input:
    return lambda: torch.randn(shape) * scale + offset


def ties(*shape: int) -> Input:
    """Floats with only three distinct values, one of them zero."""
    return lambda: torch.randint(-1, 2, shape).float()


def chances(*shape: int) -> Input:
    return lambda: torch.rand(shape)


def ints(limit: int, *shape: int) -> Input:
    return lambda: torch.randint(limit, shape)


def draw(source: Input) -> Tensor:
    if isinstance(source, tuple):
        value = torch.randn(source)
    else:
        value = torch.tensor(source) if isinstance(source, list) else source()
    return value.double() if value.is_floating_point() else value


def translate(lua: str) -> str:
    """The Python for simple Lua: methods, powers, booleans, lists, and a last table of keywords."""
    text = lua.replace(":", ".").replace("^", "**").replace("true", "True").replace("false", "False")
    text = text.replace("nil", "None").replace("math.huge", "math.inf")
    inner = r"((?:[^{}]|\{[^{}]*\})*)"
    text = re.sub(r"(?<=\w) \{ (?=\w+ =)" + inner + r"\}", r"(\1)", text)
    text = re.sub(r"\{ (?=\w+ =)" + inner + r"\}", r"\1", text)
    return text.replace("{", "[").replace("}", "]")


def both(source: Source) -> tuple[str, str]:
    return (source, translate(source)) if isinstance(source, str) else source


def evaluate(python: str) -> Any:
    return eval(python, twins.NAMESPACE)


def harnessed(python: str) -> nn.Module:
    """The layer under the name that harness.lua gives it."""
    return twins.Named(lambda self, *inputs: self.layer(*inputs), layer=evaluate(python))


def seed(name: str) -> None:
    torch.manual_seed(zlib.crc32(name.encode()))


def leaves(value: Any) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else [leaf for item in value for leaf in leaves(item)]


def lua_list(items: Sequence[Any]) -> str:
    return "{" + ",".join(map(str, items)) + "}"


def lua_type(value: Tensor, skip: int = 0) -> str:
    return f"nn.{'float' if value.is_floating_point() else 'int'}{lua_list(value.shape[skip:])}"


def state(prefix: str, module: nn.Module) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": value.clone() for name, value in module.state_dict().items()}


def perturb(module: nn.Module) -> nn.Module:
    """Moves what starts as a constant, such as a norm's gain, so that leaving it out would show."""
    for value in module.state_dict().values():
        if value.is_floating_point() and bool((value == value.flatten()[0]).all()):
            value += torch.rand(value.shape) - 0.4
    return module.double()


def cotangent(like: Tensor) -> Tensor:
    """The gradient that arrives at an output. oracle.c has the same formula."""
    return (((torch.arange(like.numel()) * 37 + 11) % 101 - 50.5) / 32).double().reshape(like.shape)


def start(lua: str, inputs: Sequence[Input], training: bool) -> tuple[str, list[Tensor]]:
    seed(lua)
    values = [draw(source) for source in inputs]
    shapes = " ".join(str(list(value.shape)).replace(" ", "") for value in values)
    return f"{lua} on {shapes}{' in training' if training else ''}", values


def wrap(lua: str, values: Sequence[Tensor], outputs: Sequence[Tensor]) -> str:
    kinds = [lua_list([str(value.is_floating_point()).lower(), lua_list(value.shape)]) for value in values]
    return f"harness.model({lua_list(kinds)},{lua_list([lua_list(y.shape) for y in outputs])},{lua})"


def layer(lua: str, twin: str, *inputs: Input, training: bool = False, title: str = "") -> Case:
    """A layer's results, the gradients of its inputs and parameters, and its buffers afterwards."""
    name, values = start(title or lua, inputs, training)
    module = perturb(harnessed(twin)).train(training)
    tensors = state("state", module)
    outputs = leaves(module(*(value.requires_grad_(value.is_floating_point()) for value in values)))
    loss = torch.stack([(output * cotangent(output)).sum() for output in outputs]).sum()
    if loss.requires_grad:
        loss.backward()
    ports = {f"input.{key}": value for key, value in zip(NAMES, values, strict=False)}
    tensors |= ports | {f"value/target.{index}": y for index, y in zip("abcdef", outputs, strict=False)}
    for key, value in (ports | dict(module.named_parameters(remove_duplicate=False))).items():
        if value.is_floating_point():
            tensors[f"gradient/{key}"] = torch.zeros_like(value) if value.grad is None else value.grad
    tensors |= {f"final/{key}": value for key, value in module.named_buffers()}
    return Case(name, {"kind": "function", "training": training, "model": wrap(lua, values, outputs)}, tensors)


def op(source: Source, *inputs: Input) -> Case:
    """An expression in x, y, z and w: its value and gradients."""
    lua, python = both(source)
    names = ",".join(NAMES[: len(inputs)])
    return layer(f"function({names}) return {lua} end", f"Apply(lambda {names}: ({python}))", *inputs, title=lua)


def moments(lua: str, twin: str, *inputs: Input, training: bool = True) -> Case:
    """The distribution of each freshly initialised tensor and of each result."""
    name, values = start(lua, inputs, training)
    module = harnessed(twin).train(training)
    tensors = state("moments", module)
    outputs = leaves(module.double()(*values))
    tensors |= {f"moments/target.{index}": y for index, y in zip("abcdef", outputs, strict=False)}
    for key, value in tensors.items():
        x = value.detach().double()
        tensors[key] = torch.stack([x.mean(), x.std(correction=0), (x - x.mean()).abs().mean()])
    tensors |= {f"input.{key}": value for key, value in zip(NAMES, values, strict=False)}
    settings = {"kind": "moments", "training": training, "model": wrap(lua, values, outputs)}
    return Case(f"distribution of {name}", settings, tensors)


def fit(net: nn.Module, loss: Any, optimizer: Any, inputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
    """Takes a step on each batch, and records what came before, during and after."""
    tensors = state("state", net) | {"input": inputs, "target": targets}
    tensors["output"] = net.eval()(inputs[0]).detach().clone()
    losses = []
    for x, y in zip(inputs, targets, strict=True):
        optimizer.zero_grad()
        losses.append(loss(net.train()(x), y))
        losses[-1].backward()
        optimizer.step()
    tensors["losses"] = torch.stack(losses)
    tensors["last loss"] = loss(net.eval()(inputs[0]), targets[0])
    return tensors | state("final", net)


def batches(source: Input) -> Tensor:
    return torch.stack([draw(source) for _ in range(STEPS)])


def train(
    net: Source,
    inputs: Input,
    targets: Input,
    loss: Source = ("nn.mse()", "MSELoss()"),
    optimizer: Source = ("nn.sgd { lr = 0.1 }", "SGD(p, lr=0.1)"),
    fields: str = "",
    **settings: Any,
) -> Case:
    """A model trained for five steps. With `bad_input` or `bad_target`, a sixth step that holds each must fail."""
    (lua_net, python_net), (lua_loss, python_loss), (lua_step, python_step) = both(net), both(loss), both(optimizer)
    text = f"net={lua_net},loss={lua_loss},optimizer={lua_step},{fields}"
    seed(text)
    module, x, y = perturb(evaluate(python_net)), batches(inputs), batches(targets)
    stepper = evaluate(f"lambda p: {python_step}")(list(module.parameters()))
    model = f"nn.model{{batch={x.shape[1]},input={lua_type(x, 2)},target={lua_type(y, 2)},{text}}}"
    tensors = fit(module, evaluate(python_loss), stepper, x, y)
    return Case(f"train {text}", {"kind": "training", "model": model} | settings, tensors)


def optimizer(lua: str, twin: str, fields: str = "", **settings: Any) -> Case:
    """An optimizer given the same gradients as PyTorch's, in whole steps and in parts."""
    net = ("nn.linear(3)", "Linear(7, 3)")
    loss = ("function(y, t) return (y * t):sum() end", "lambda y, t: (y * t).sum()")
    return train(net, (1, 7), (1, 3), loss, (lua, twin), fields, **({"parts": True} | settings))


def workload(script: str, batch: int, **sizes: Any) -> Case:
    """One of tests/workloads/ trained for five steps."""
    defines = [f"{key}={value}" for key, value in sizes.items()]
    name = f"workload {script} batch={batch} {' '.join(defines)}"
    seed(name)
    twin = twins.WORKLOADS[script](**sizes)
    net = perturb(twin.net)
    inputs, targets = twin.data(STEPS, batch)
    tensors = fit(net, twin.loss, twin.optimizer(net.parameters()), draw(lambda: inputs), draw(lambda: targets))
    return Case(name, {"kind": "training", "workload": script, "batch": batch, "defines": defines}, tensors)


def make_calls(twin: nn.Module, sequence: Sequence[Call], dtype: torch.dtype) -> dict[str, Tensor]:
    tensors = state("state", perturb(twin).to(dtype))
    for number, (entry, sources) in enumerate(sequence):
        inputs = {key: draw(sources[key]) for key in sorted(sources)}
        inputs = {key: value.to(dtype) if value.is_floating_point() else value for key, value in inputs.items()}
        tensors |= {f"{number}/input.{key}": value for key, value in inputs.items()}
        tensors |= {f"{number}/{key}": value.detach() for key, value in getattr(twin, entry)(**inputs).items()}
    return tensors | state("final", twin)


def calls(name: str, make: Callable[[], nn.Module], *sequence: Call, **settings: Any) -> Case:
    """Calls entries of a `model` or a `workload` in turn, and the twin's methods of the same names.

    Adam magnifies the rounding of a gradient near its eps, so PyTorch in float32 must keep to a tenth of the tolerance.
    """
    seed(name)
    exact = make_calls(make(), sequence, torch.float64)
    seed(name)
    for key, value in make_calls(make(), sequence, torch.float32).items():
        if not torch.allclose(value.double(), exact[key].double(), rtol=1e-5, atol=1e-6):
            raise ValueError(f"{name}: {key} hangs on rounding; another name draws other numbers")
    listed = [
        {"entry": entry, "rows": len(exact[f"{number}/input.{min(sources)}"])}
        for number, (entry, sources) in enumerate(sequence)
    ]
    return Case(name, {"kind": "calls", "calls": listed} | settings, exact)


def refused(lua: str, message: str, *shapes: tuple[int, ...]) -> Case:
    """A layer that must not compile, with a part of the message that it must give."""
    values = [torch.zeros(shape) for shape in shapes]
    return Case(f"refuse {lua}", {"kind": "refusal", "model": wrap(lua, values, [torch.zeros(())]), "message": message})


def rounding(kind: str, dtype: torch.dtype) -> Case:
    """A checksum, for each sign and exponent, of what a 16-bit cast makes of the floats that oracle.c lists: every
    value of the top 19 bits, with the other 13 at each end of their range and around its middle."""
    low = torch.tensor([0, 1, 0xFFF, 0x1000, 0x1001, 0x1FFF])
    bits = (torch.arange(1 << 19)[:, None] << 13 | low).to(torch.uint32)
    rounded = bits.view(torch.float32).to(dtype).float()
    rounded = torch.where(rounded.isnan(), math.nan, rounded).reshape(512, -1)
    sums = [zlib.crc32(block.numpy().tobytes()) for block in rounded]
    model = (
        f'nn.model{{batch=1,input=nn.float{{{rounded.shape[1] * 8}}},net=nn.cast_output("{kind}",harness.identity)}}'
    )
    return Case(f"rounding to {kind}", {"kind": "rounding", "model": model, "checksums": sums})
