"""Trains a small GPT with JAX for three steps. Try `tfx explore --watch -- python samples/train.py`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

LAYERS, WIDTH, HEADS, VOCABULARY, BATCH, LENGTH = 12, 64, 4, 2048, 4, 32


def norm(h: jax.Array) -> jax.Array:
    return h / jnp.sqrt((h * h).mean(-1, keepdims=True) + 1e-5)


def block(h: jax.Array, w: dict[str, jax.Array]) -> tuple[jax.Array, None]:
    q, k, v = jnp.split(norm(h) @ w["qkv"], 3, axis=-1)
    q, k, v = (x.reshape(BATCH, LENGTH, HEADS, -1) for x in (q, k, v))
    scores = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k))
    h += jnp.einsum("bhqk,bkhd->bqhd", scores, v).reshape(h.shape) @ w["out"]
    h += jax.nn.gelu(norm(h) @ w["up"]) @ w["down"]
    return h, None


def loss(weights: dict[str, Any], tokens: jax.Array) -> jax.Array:
    h, _ = jax.lax.scan(jax.checkpoint(block), weights["embed"][tokens], weights["layers"])
    logits = norm(h) @ weights["embed"].T
    targets = jnp.roll(tokens, -1, axis=1)[..., None]
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), targets, -1).mean()


@jax.jit(donate_argnums=0)
def step(weights: dict[str, Any], tokens: jax.Array) -> tuple[dict[str, Any], jax.Array]:
    value, gradients = jax.value_and_grad(loss)(weights, tokens)
    return jax.tree.map(lambda w, g: w - 0.1 * g, weights, gradients), value


def initial(*shape: int) -> jax.Array:
    return jnp.asarray(np.random.default_rng(0).normal(size=shape), jnp.float32) * 0.02


if __name__ == "__main__":
    sizes = {"qkv": (WIDTH, 3 * WIDTH), "out": (WIDTH, WIDTH), "up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}
    weights = {"embed": initial(VOCABULARY, WIDTH), "layers": {name: initial(LAYERS, *sizes[name]) for name in sizes}}
    tokens = np.random.default_rng(0).integers(VOCABULARY, size=(BATCH, LENGTH), dtype=np.int32)
    for turn in range(3):
        weights, value = step(weights, tokens)
        print(f"step {turn}: loss {value:.3f}")
