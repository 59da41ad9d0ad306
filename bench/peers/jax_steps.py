"""Training steps of a described network in JAX, one a call or many. Usage: jax_steps.py FOLDER jit|scan"""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
from described import CACHE, Description, serve

ACTIVATIONS = {"linear": lambda x: x, "relu": jax.nn.relu, "sigmoid": jax.nn.sigmoid, "silu": jax.nn.silu}
DEAD_SHARE = 0.03

jax.config.update("jax_compilation_cache_dir", f"{CACHE}/jax")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
described, setting = Description(sys.argv[1]), sys.argv[2]
batch = described.batchSize
steps = 1 if setting == "jit" else 256 if described.parameters < 50_000 else 32


def through(layers, weights, x):
    for layer in layers:
        name, kind = layer["name"], layer["kind"]
        weight = weights[f"{layer['tiedTo']}.weight"].T if "tiedTo" in layer else weights[f"{name}.weight"]
        if kind == "dense":
            x = x.reshape(batch, -1) @ weight
        elif kind == "conv":
            axes = ("NHWC", "HWIO", "NHWC")
            x = jax.lax.conv_general_dilated(x, weight, [layer["stride"]] * 2, "SAME", dimension_numbers=axes)
        else:
            x = jax.lax.conv_transpose(x, weight, [layer["stride"]] * 2, "SAME", transpose_kernel=True)
        x = ACTIVATIONS[layer["activation"]](x + weights[f"{name}.bias"]).reshape(batch, *layer["output"])
    return x


def snap(code, codebook, noise):
    """The nearest entries, and the next codebook: an entry follows the mean of its vectors, and a dead one restarts."""
    (entries, use), decay = codebook, described.codebook["decay"]
    vectors = code.reshape(-1, entries.shape[1])
    codes = (vectors @ entries.T - 0.5 * jnp.square(entries).sum(1)).argmax(1)
    counts, sums = jnp.zeros_like(use).at[codes].add(1), jnp.zeros_like(entries).at[codes].add(vectors)
    gain = (1 - decay) * len(entries) / len(vectors)
    use = decay * use + gain * counts
    dead, picks = use < DEAD_SHARE, (noise * len(vectors)).astype(int)
    moved = jnp.where(dead, vectors[picks], entries + (sums - counts * entries) * gain / use)
    return entries[codes].reshape(code.shape), (moved, jnp.where(dead, 1.2 * DEAD_SHARE, use))


def loss_of(weights, codebook, x, noise):
    code_of, extra = functools.partial(through, described.encoder + described.heads[:1], weights), 0
    if described.is_vae:
        features = through(described.encoder, weights, x)
        mean, log_var = (through([head], weights, features) for head in described.heads)
        z = mean + noise * jnp.exp(0.5 * log_var)
        extra = 0.5 * (jnp.square(mean) + jnp.exp(log_var) - log_var - 1).sum()
    elif described.is_probed:
        z, pull_back = jax.vjp(code_of, x)
        extra = described.contractive * jnp.square(pull_back(jnp.sign(noise - 0.5))[0]).sum()
    else:
        z = code_of(x)
    if described.contractive and not described.is_probed:
        norms = jnp.square(weights[f"{described.heads[0]['name']}.weight"]).sum(0)
        extra = described.contractive * (jnp.square(z * (1 - z)).sum(0) @ norms)
    if described.codebook:
        snapped, codebook = snap(jax.lax.stop_gradient(z), codebook, noise)
        extra = described.codebook["commitment"] * jnp.square(z - snapped).sum()
        z = z + jax.lax.stop_gradient(snapped - z)
    y = through(described.decoder, weights, z)
    error = jax.nn.softplus(y) - x * y if described.likelihood == "bernoulli" else jnp.square(y - x)
    return (error.sum() + extra) / batch, codebook


def step(rows, state, feeds):
    (weights, first, second, codebook, count), (indices, noise) = state, feeds
    gradients, codebook = jax.grad(loss_of, has_aux=True)(weights, codebook, rows[indices], noise)
    count += 1
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradients)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradients)
    rate = 1e-3 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    weights = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), weights, first, second)
    return (weights, first, second, codebook, count), None


@functools.partial(jax.jit, donate_argnums=1)
def run(rows, state, feeds):
    if setting == "jit":
        return step(rows, state, jax.tree.map(lambda feed: feed[0], feeds))[0]
    return jax.lax.scan(functools.partial(step, rows), state, feeds)[0]


def call():
    """NumPy draws the noise, which is quicker on a CPU than JAX's generator."""
    global state
    draw = random.standard_normal if described.is_vae else random.random
    noises = None if noise is None else draw((steps, *noise.shape), np.float32)
    indices = random.integers(len(rows), size=(steps, batch), dtype=np.int32)
    state = jax.block_until_ready(run(rows, state, (indices, noises)))


weights = {name: described.tensor(name) for name in described.tensors if name.endswith((".weight", ".bias"))}
rows, noise, entries = jnp.asarray(described.tensor("rows")), described.tensor("noise"), described.tensor("entries")
codebook = described.codebook and (entries, np.full((len(entries), 1), 1.2 * DEAD_SHARE, np.float32))
loss, _ = jax.jit(loss_of)(weights, codebook, rows[:batch], noise)
described.check(sum(weight.size for weight in weights.values()), float(loss))

moments = [jax.tree.map(np.zeros_like, weights) for _ in range(2)]
state, random = jax.device_put((weights, *moments, codebook, np.float32(0))), np.random.default_rng(0)
call()
serve(call, steps)
