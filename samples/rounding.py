"""A JAX function whose result changes when XLA simplifies it. In f32, adding 1e8 loses a small x."""

import jax
import numpy as np


@jax.jit
def shift(x: jax.Array) -> jax.Array:
    return ((x + 1e8) - 1e8) * 3


if __name__ == "__main__":
    x: np.ndarray = np.full(4, 0.5, np.float32)
    print("compiled:", shift(x))
    with jax.disable_jit():
        print("op by op:", shift(x))
