"""A JAX program that recompiles for each reason. With the argument `fixed`, it follows each of tfx's next steps."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

FIXED = sys.argv[1:] == ["fixed"]
jax.config.update("jax_num_cpu_devices", 2)
x: Any = np.ones(5, np.float32)


# One function has three of the causes, since that is where the closest earlier call is hard to find.
@functools.partial(jax.jit, static_argnums=() if FIXED else 3)
def step(x: Any, y: Any, decay: Any, rate: Any) -> Any:
    return jnp.tanh(x).sum(1) * decay - rate * y


def train(batch: int, decay: Any, rate: float) -> None:
    inputs: Any = np.ones((batch, 4), np.float32)
    labels: Any = np.ones(batch, np.float32)
    if FIXED:
        inputs, labels = np.pad(inputs, [(0, 32 - batch), (0, 0)]), np.pad(labels, (0, 32 - batch))
        decay = jnp.float32(decay)
    step(inputs, labels, decay, rate)


train(32, 0.9, 0.1)
train(8, 0.9, 0.1)
train(32, 0.9, 0.2)
train(32, jnp.float32(0.9), 0.1)

once = jax.jit(lambda x: jnp.exp(x) * 3)
for _ in range(2):
    (once if FIXED else jax.jit(lambda x: jnp.exp(x) * 3))(x)
jax.jit(lambda x: jnp.log(x) - 1)(x)


@jax.jit
def cast(x: Any) -> Any:
    return jnp.sin(x) + 1


cast(x)
cast(x.astype(np.float16).astype(np.float32) if FIXED else x.astype(np.float16))


@jax.jit
def total(batch: dict[str, Any]) -> Any:
    return sum(each.sum() for each in batch.values())


total({"image": x, "mask": np.zeros_like(x)} if FIXED else {"image": x})
total({"image": x, "mask": x})


@functools.partial(jax.jit, static_argnames=() if FIXED else "training")
def branch(x: Any, training: Any) -> Any:
    if FIXED:
        return jax.lax.cond(training, jnp.sin, jnp.cos, x)
    return jnp.sin(x) if training else jnp.cos(x)


branch(x, training=True)
branch(x, training=False)


@jax.jit
def moved(x: Any) -> Any:
    return jnp.cos(x) + 1


moved(jax.device_put(x, jax.devices()[0]))
moved(jax.device_put(x, jax.devices()[0 if FIXED else 1]))


@jax.jit
def keyword(x: Any, y: Any) -> Any:
    return jnp.cos(x) + y


keyword(x, x)
keyword(x, x) if FIXED else keyword(x, y=x)


@jax.jit
def product(x: Any) -> Any:
    return x @ x


with jax.default_matmul_precision("highest" if FIXED else "float32"):
    product(x)
with jax.default_matmul_precision("highest"):
    product(x)


@functools.partial(jax.tree_util.register_dataclass, data_fields=["weights"], meta_fields=["apply"])
@dataclasses.dataclass
class State:
    weights: Any
    apply: Callable[[Any], Any]


@jax.jit
def held(state: State) -> Any:
    return state.apply(state.weights)


for _ in range(2):
    held(State(x, jnp.tanh if FIXED else lambda x: jnp.tanh(x)))


def roll(x: Any) -> Any:
    return jax.lax.scan(lambda carry, _: (carry * 2, None), x, length=3)


for _ in range(2):
    (jax.jit(roll) if FIXED else roll)(x)


# Its forward and its backward half are no recompiles of it.
@jax.jit
def loss(weights: Any, x: Any) -> Any:
    return jnp.tanh(weights * x).sum()


loss(x, x)
jax.grad(loss)(x, x)

# Ops outside any `jit`.
for size in range(1, 4):
    jnp.ones(size) + 1
