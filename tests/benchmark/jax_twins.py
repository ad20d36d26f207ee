"""The workloads in JAX: the whole step jitted, buffers donated, channels last, and recurrences as `lax.scan`."""

from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jobs import Call, Job, Sizes, predict
from safetensors.numpy import load_file

jax.config.update("jax_cpu_enable_async_dispatch", False)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

type Params = dict[str, Array]


def native_layout(job: Job, weights: dict[str, Any]) -> Params:
    """Matrices become [in, out] and filters [height, width, in, out]. A flattened image has its channels last."""
    params = {}
    for name, weight in weights.items():
        if weight.ndim == 4:
            weight = weight.transpose(2, 3, 1, 0)
        elif weight.ndim == 2 and job.name in ("cnn", "convs"):
            channels = job.sizes["second" if job.name == "cnn" else "width"]
            weight = weight.reshape(len(weight), channels, -1).transpose(2, 1, 0).reshape(-1, len(weight))
        elif weight.ndim == 2 and (job.name, name) != ("llama", "0.weight"):
            weight = weight.T
        params[name] = jnp.array(np.ascontiguousarray(weight))
    return params


def linear(params: Params, name: str, x: Array) -> Array:
    y = (x.reshape(-1, x.shape[-1]) @ params[f"{name}.weight"]).reshape(*x.shape[:-1], -1)
    return y + params[f"{name}.bias"] if f"{name}.bias" in params else y


def conv_relu(params: Params, name: str, x: Array, stride: int = 1) -> Array:
    weight = params[f"{name}.weight"]
    y = lax.conv_general_dilated(
        x,
        weight,
        (stride, stride),
        [(len(weight) // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // weight.shape[2],
    )
    return jax.nn.relu(y + params[f"{name}.bias"])


def pool(x: Array, by_reshape: bool) -> Array:
    if not by_reshape:
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    half = x.shape[1] // 2
    return x[:, : 2 * half, : 2 * half].reshape(len(x), half, 2, half, 2, -1).max((2, 4))


def recurrent(params: Params, sizes: Sizes, x: Array, unroll: int) -> Array:
    def from_state(h: Array) -> Array:
        return h @ params["rnn.weight_hh_l0"] + params["rnn.bias_hh_l0"]

    def lstm(state: tuple[Array, Array], projected: Array) -> tuple[tuple[Array, Array], Array]:
        i, f, g, o = jnp.split(projected + from_state(state[0]), 4, -1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    def gru(h: Array, projected: Array) -> tuple[Array, Array]:
        ours, theirs = jnp.split(projected, 3, -1), jnp.split(from_state(h), 3, -1)
        reset, update = jax.nn.sigmoid(ours[0] + theirs[0]), jax.nn.sigmoid(ours[1] + theirs[1])
        h = (1 - update) * jnp.tanh(ours[2] + reset * theirs[2]) + update * h
        return h, h

    zeros = jnp.zeros((len(x), sizes["hidden"]))
    projected = x.swapaxes(0, 1) @ params["rnn.weight_ih_l0"] + params["rnn.bias_ih_l0"]
    if sizes["cell"] == "lstm":
        _, sequence = lax.scan(lstm, (zeros, zeros), projected, unroll=unroll)
    else:
        _, sequence = lax.scan(gru, zeros, projected, unroll=unroll)
    return linear(params, "head", sequence).swapaxes(0, 1)


def rms_norm(params: Params, name: str, x: Array) -> Array:
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * params[f"{name}.weight"]


def decoder(params: Params, sizes: Sizes, prefix: str, x: Array) -> Array:
    size = sizes["width"] // sizes["heads"]
    angles = np.arange(sizes["tokens"])[:, None, None] * 10000 ** (np.arange(size // 2) / -(size // 2))
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)

    def rope(x: Array) -> Array:
        first, second = jnp.split(x, 2, -1)
        return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)

    h = rms_norm(params, prefix + "norm1", x)
    q, k, v = (linear(params, prefix + name, h).reshape(*x.shape[:2], -1, size) for name in "qkv")
    mixed = jax.nn.dot_product_attention(rope(q), rope(k), v, is_causal=True)
    x = x + linear(params, prefix + "o", mixed.reshape(x.shape))
    h = rms_norm(params, prefix + "norm2", x)
    gated = jax.nn.silu(linear(params, prefix + "gate", h)) * linear(params, prefix + "up", h)
    return x + linear(params, prefix + "down", gated)


def forward(job: Job, other_way: bool, params: Params, x: Array) -> Array:
    sizes = job.sizes
    match job.name:
        case "mlp":
            return linear(params, "2", jax.nn.relu(linear(params, "0", x)))
        case "policy":
            return linear(params, "4", jnp.tanh(linear(params, "2", jnp.tanh(linear(params, "0", x)))))
        case "cnn":
            x = pool(conv_relu(params, "3", pool(conv_relu(params, "0", x), other_way)), other_way)
            return linear(params, "7", x.reshape(len(x), -1))
        case "convs":
            x = conv_relu(params, "4", conv_relu(params, "2", conv_relu(params, "0", x, 2), sizes["stride"]))
            return linear(params, "7", x.reshape(len(x), -1))
        case "rnn":
            return recurrent(params, sizes, x, 4 if other_way else 1)
        case "block":
            return decoder(params, sizes, "", x)
    x, depth = params["0.weight"][x], sizes["depth"]
    for layer in range(1, depth + 1):
        x = decoder(params, sizes, f"{layer}.", x)
    return linear(params, str(depth + 2), rms_norm(params, str(depth + 1), x))


def train_step(job: Job, other_way: bool, state: Any, x: Array, target: Array) -> tuple[Any, Array]:
    def loss_of(params: Params) -> Array:
        output = forward(job, other_way, params, x)
        if job.workload.loss == "mse":
            return jnp.square(output - target).mean()
        return -jnp.take_along_axis(jax.nn.log_softmax(output), target[..., None], -1).mean()

    rate = job.workload.rate
    loss, gradients = jax.value_and_grad(loss_of)(state[0])
    if job.workload.optimizer == "sgd":
        return (jax.tree.map(lambda p, g: p - rate * g, state[0], gradients),), loss
    params, means, squares, count = state
    count += 1
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
    squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, gradients)
    kept = 1 - rate * 0.01 if job.workload.optimizer == "adamw" else 1
    size, scale = rate / (1 - 0.9**count), lax.rsqrt(1 - 0.999**count)
    params = jax.tree.map(lambda p, m, s: p * kept - size * m / (jnp.sqrt(s) * scale + 1e-8), params, means, squares)
    return (params, means, squares, count), loss


def variant(job: Job, folder: Path, other_way: bool) -> Call:
    params = native_layout(job, load_file(folder / "weights.safetensors"))
    x, target = (jnp.array(np.load(folder / name)) for name in ("input.npy", "target.npy"))
    if x.ndim == 4:
        x = x.transpose(0, 2, 3, 1)
    if job.mode == "predict":
        compiled = jax.jit(partial(forward, job, other_way, params))
        return lambda: compiled(x).block_until_ready()
    state: Any = (params,)
    if job.workload.optimizer != "sgd":
        state += (jax.tree.map(jnp.zeros_like, params), jax.tree.map(jnp.zeros_like, params), jnp.zeros(()))
    jitted = jax.jit(partial(train_step, job, other_way), donate_argnums=0)

    def step() -> Any:
        nonlocal state
        state, loss = jitted(state, x, target)
        return loss.block_until_ready()

    return step


def variants(job: Job, folder: Path) -> list[Call]:
    """Pooling and scans can each be written in two ways, and which is quicker depends on the sizes."""
    return [variant(job, folder, other_way) for other_way in ([False, True] if job.name in ("cnn", "rnn") else [False])]


def jacobians(folder: Path) -> Call:
    """jacobians.lua, whose net is the policy's at other sizes. The call gives the values and their derivatives."""
    job = predict("policy")
    params = native_layout(job, load_file(folder / "weights.safetensors"))
    x = jnp.array(np.fromfile(folder / "input", np.float32).reshape(-1, len(params["0.weight"])))
    both = jax.jit(jax.vmap(jax.jacrev(lambda row: (forward(job, False, params, row),) * 2, has_aux=True)))

    def call() -> Any:
        derivative, value = both(x)
        return value, derivative.block_until_ready()

    return call
