"""Runs the workloads in JAX, with the whole step jitted and its buffers donated."""

from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax_models import HAVE_OTHER_WAY, Params, forward, native_layout, table_head
from jobs import Call, Job, predict
from safetensors.numpy import load_file

jax.config.update("jax_cpu_enable_async_dispatch", False)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def table_step(job: Job, state: Any, x: Array, target: Array) -> tuple[Any, Array]:
    """JAX has no sparse gradients, so this takes the gradient of the picked rows and adds it to the table in place."""
    head = dict(state[0])
    table, rate = head.pop("0.weight"), job.workload.rate

    def loss_of(head: Params, picked: Array) -> Array:
        return jnp.square(table_head(head, picked) - target).mean()

    loss, (of_head, of_picked) = jax.value_and_grad(loss_of, (0, 1))(head, table[x])
    head = jax.tree.map(lambda p, g: p - rate * g, head, of_head)
    return (head | {"0.weight": table.at[x].add(-rate * of_picked)},), loss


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


def channels_first(x: Array) -> Array:
    return x.transpose(0, 3, 1, 2) if x.ndim == 4 else x


def variant(job: Job, folder: Path, other_way: bool) -> Call:
    params = native_layout(job, load_file(folder / "weights.safetensors"))
    x, target = (jnp.array(np.load(folder / name)) for name in ("input.npy", "target.npy"))
    x, target = (array.transpose(0, 2, 3, 1) if array.ndim == 4 else array for array in (x, target))
    if job.mode == "predict":
        compiled = jax.jit(lambda x: channels_first(forward(job, other_way, params, x)))
        return lambda: compiled(x).block_until_ready()
    state: Any = (params,)
    if job.workload.optimizer != "sgd":
        state += (jax.tree.map(jnp.zeros_like, params), jax.tree.map(jnp.zeros_like, params), jnp.zeros(()))
    update = partial(table_step, job) if job.name == "table" else partial(train_step, job, other_way)
    jitted = jax.jit(update, donate_argnums=0)

    def step() -> Any:
        nonlocal state
        state, loss = jitted(state, x, target)
        return loss.block_until_ready()

    return step


def variants(job: Job, folder: Path) -> list[Call]:
    return [variant(job, folder, other_way) for other_way in ([False, True] if job.name in HAVE_OTHER_WAY else [False])]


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
