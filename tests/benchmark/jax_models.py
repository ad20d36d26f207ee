"""The workloads' nets in JAX, with channels last and recurrences as `lax.scan`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jobs import Job, Sizes

# Pooling, scans, causal attention and depthwise convolutions can each be written in two ways, and which is quicker
# depends on the sizes.
HAVE_OTHER_WAY = ["cnn", "rnn", "amp", "attention", "mobile"]
QUERY_BLOCK = 256

type Params = dict[str, Array]


def native_layout(job: Job, weights: dict[str, Any]) -> Params:
    """Matrices become [in, out] and filters [height, width, in, out]. A flattened image has its channels last."""
    params = {}
    for name, weight in weights.items():
        if name.endswith("num_batches_tracked") or (job.mode == "train" and ".running_" in name):
            continue
        if weight.ndim == 4:
            weight = weight.transpose(2, 3, 1, 0)
        elif weight.ndim == 2 and job.name in ("cnn", "convs"):
            channels = job.sizes["second" if job.name == "cnn" else "width"]
            weight = weight.reshape(len(weight), channels, -1).transpose(2, 1, 0).reshape(-1, len(weight))
        elif weight.ndim == 2 and not (job.name in ("llama", "table") and name == "0.weight"):
            weight = weight.T
        params[name] = jnp.array(np.ascontiguousarray(weight))
    return params


def linear(params: Params, name: str, x: Array) -> Array:
    y = (x.reshape(-1, x.shape[-1]) @ params[f"{name}.weight"]).reshape(*x.shape[:-1], -1)
    return y + params[f"{name}.bias"] if f"{name}.bias" in params else y


def conv(params: Params, name: str, x: Array, stride: int = 1) -> Array:
    weight = params[f"{name}.weight"]
    y = lax.conv_general_dilated(
        x,
        weight,
        (stride, stride),
        [(len(weight) // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // weight.shape[2],
    )
    return y + params[f"{name}.bias"] if f"{name}.bias" in params else y


def conv_relu(params: Params, name: str, x: Array, stride: int = 1) -> Array:
    return jax.nn.relu(conv(params, name, x, stride))


def depthwise_by_shifts(params: Params, name: str, x: Array) -> Array:
    """3x3, as a sum of nine shifted images. XLA's own grouped convolution is slow on a CPU."""
    weight, (height, width) = params[f"{name}.weight"], x.shape[1:3]
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    terms = (padded[:, i : i + height, j : j + width] * weight[i, j, 0] for i, j in np.ndindex(3, 3))
    return sum(terms, params[f"{name}.bias"])


def batch_norm(params: Params, name: str, x: Array) -> Array:
    """Training is spared the update of the running statistics."""
    if f"{name}.running_mean" in params:
        mean, variance = params[f"{name}.running_mean"], params[f"{name}.running_var"]
    else:
        mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
    return (x - mean) * (lax.rsqrt(variance + 1e-5) * params[f"{name}.weight"]) + params[f"{name}.bias"]


def residual(params: Params, x: Array) -> Array:
    def block(name: str, x: Array) -> Array:
        h = jax.nn.relu(batch_norm(params, f"{name}.1", conv(params, f"{name}.0", x)))
        return x + batch_norm(params, f"{name}.4", conv(params, f"{name}.3", h))

    return linear(params, "6", block("3", jax.nn.relu(block("1", conv(params, "0", x)))).mean((1, 2)))


def mobile(params: Params, x: Array, by_shifts: bool) -> Array:
    depthwise = depthwise_by_shifts if by_shifts else conv
    x = conv(params, "0", x, 2)
    for name in "12":
        h = jax.nn.relu(depthwise(params, f"{name}.2", conv_relu(params, f"{name}.0", x)))
        x = x + conv(params, f"{name}.4", h)
    rows, height, width, channels = x.shape
    return conv(params, "4", jax.image.resize(x, (rows, 2 * height, 2 * width, channels), "linear"))


def pool(x: Array, by_reshape: bool) -> Array:
    if not by_reshape:
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    half = x.shape[1] // 2
    return x[:, : 2 * half, : 2 * half].reshape(len(x), half, 2, half, 2, -1).max((2, 4))


def recurrent(params: Params, sizes: Sizes, name: str, layer: int, x: Array, unroll: int) -> Array:
    """One layer, with time as the first axis."""

    def from_state(h: Array) -> Array:
        return h @ params[f"{name}.weight_hh_l{layer}"] + params[f"{name}.bias_hh_l{layer}"]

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

    zeros = jnp.zeros((x.shape[1], sizes["hidden"]))
    projected = x @ params[f"{name}.weight_ih_l{layer}"] + params[f"{name}.bias_ih_l{layer}"]
    if sizes["cell"] == "lstm":
        _, sequence = lax.scan(lstm, (zeros, zeros), projected, unroll=unroll)
    else:
        _, sequence = lax.scan(gru, zeros, projected, unroll=unroll)
    return sequence


def attend_in_blocks(q: Array, k: Array, v: Array) -> Array:
    """Causal attention in which a block of queries never meets the keys after it."""
    q, k, v = (x.swapaxes(1, 2) for x in (q * q.shape[-1] ** -0.5, k, v))
    blocks = []
    for start in range(0, q.shape[2], QUERY_BLOCK):
        end = min(start + QUERY_BLOCK, q.shape[2])
        scores = q[:, :, start:end] @ k[:, :, :end].swapaxes(2, 3)
        seen = jnp.arange(end) <= jnp.arange(start, end)[:, None]
        blocks.append(jax.nn.softmax(jnp.where(seen, scores, -jnp.inf)) @ v[:, :, :end])
    return jnp.concatenate(blocks, 2).swapaxes(1, 2)


def attention(params: Params, sizes: Sizes, x: Array, in_blocks: bool) -> Array:
    q, k, v = jnp.split(linear(params, "qkv", x).reshape(*x.shape[:2], 3 * sizes["heads"], -1), 3, 2)
    mixed = attend_in_blocks(q, k, v) if in_blocks else jax.nn.dot_product_attention(q, k, v, is_causal=True)
    return linear(params, "out", mixed.reshape(x.shape))


def table_head(params: Params, picked: Array) -> Array:
    return linear(params, "4", jax.nn.relu(linear(params, "2", picked.reshape(len(picked), -1))))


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
        case "residual":
            return residual(params, x)
        case "mobile":
            return mobile(params, x, other_way)
        case "rnn" | "amp":
            name, head = ("rnn", "head") if job.name == "rnn" else ("0", "1")
            x = x.swapaxes(0, 1)
            for layer in range(sizes.get("layers", 1)):
                x = recurrent(params, sizes, name, layer, x, 4 if other_way else 1)
            return linear(params, head, x).swapaxes(0, 1)
        case "attention":
            return attention(params, sizes, x, other_way)
        case "table":
            return table_head(params, params["0.weight"][x])
        case "block":
            return decoder(params, sizes, "", x)
    x, depth = params["0.weight"][x], sizes["depth"]
    for layer in range(1, depth + 1):
        x = decoder(params, sizes, f"{layer}.", x)
    return linear(params, str(depth + 2), rms_norm(params, str(depth + 1), x))
