"""Writes layer.jax, a file of `jax.export`. Needs the JAX of tests/requirements.txt."""

from pathlib import Path

import jax
import jax.numpy as jnp


def layer(x: jax.Array, w: jax.Array) -> jax.Array:
    return jnp.maximum(x @ w, 0)


if __name__ == "__main__":
    # The export is not to hold this file's path.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 2", constraints=["batch >= 2"]), jnp.float32)
    w = jax.ShapeDtypeStruct((2, 3), jnp.float32)
    exported = jax.export.export(jax.jit(layer), platforms=["cpu", "cuda"])(x, w)
    Path(__file__).with_name("layer.jax").write_bytes(exported.serialize())
