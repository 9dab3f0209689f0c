"""The JAX program whose dump is samples/jax_dump."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def recur(weights: jax.Array, x: jax.Array) -> jax.Array:
    state = jax.lax.fori_loop(0, 3, lambda _, state: jnp.tanh(state @ weights + 1), x)
    return jnp.exp(state * 2).sum(0)


if __name__ == "__main__":
    for batch in (2, 8):
        recur(np.ones((4, 4), np.float32), np.ones((batch, 4), np.float32))
