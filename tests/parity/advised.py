"""One JAX function for each kind of finding. With the argument `fixed`, each follows the advice that it gets."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

FIXED = "fixed" in sys.argv
jax.config.update("jax_num_cpu_devices", 2)
ROWS = NamedSharding(jax.make_mesh((2,), ("rows",), (jax.sharding.AxisType.Auto,)), P("rows"))
SQUARE = jax.ShapeDtypeStruct((4096, 4096), jnp.float32)
TABLE = np.random.default_rng(0).random((4096, 1100), np.float32)


@jax.jit
def ragged(x):  # recompile
    return jnp.tanh(x).sum()


@jax.jit(donate_argnums=0 if FIXED else ())
def undonated(weights, rate):
    return weights * rate  # donation


@jax.jit
def closing(rows, table):
    return jnp.asarray(table if FIXED else TABLE)[rows]  # constant


@jax.jit
def transposing(x):
    return jnp.sort(x if FIXED else x.T, axis=1).argmax(1)  # copy


@jax.jit(in_shardings=ROWS, out_shardings=ROWS if FIXED else NamedSharding(ROWS.mesh, P()))
def gathering(x):
    return jnp.tanh(x[:, 1:])  # collective


@jax.jit
def folding(x, keys):
    return x * jnp.sort(keys if FIXED else TABLE[:, :10].ravel())  # constant_folding


for length in range(5, 9):
    ragged(np.ones(8 if FIXED else length))
vector = jax.ShapeDtypeStruct((40960,), jnp.float32)
undonated.lower(SQUARE, 0.9).compile()
closing.lower(np.arange(8), TABLE).compile()
transposing.lower(SQUARE).compile()
gathering.lower(SQUARE).compile()
folding.lower(vector, vector).compile()
