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
COLUMNS, WHOLE = ROWS.update(spec=P(None, "rows")), ROWS.update(spec=P())
SQUARE = jax.ShapeDtypeStruct((4096, 4096), jnp.float32)
TABLE = np.random.default_rng(0).random((4096, 600), np.float32)


@jax.jit
def ragged(x):
    return jnp.tanh(x).sum()  # recompile


@jax.jit(donate_argnums=0 if FIXED else ())
def undonated(weights, rate):
    return weights * rate  # donation


@jax.jit
def closing(rows, table):
    return jnp.asarray(table if FIXED else TABLE)[rows]  # constant


@jax.jit
def transposing(x):
    return jnp.sort(x if FIXED else x.T, axis=1).argmax(1)  # copy


@jax.jit(in_shardings=ROWS, out_shardings=ROWS if FIXED else WHOLE)
def gathering(x):
    return jnp.tanh(x[:, 1:])  # collective


@jax.jit(in_shardings=COLUMNS if not FIXED else ROWS, out_shardings=ROWS if FIXED else WHOLE)
def summing(x):
    return x @ jnp.broadcast_to(jnp.arange(4096.0), (x.shape[1], 4096))  # collective


@jax.jit(in_shardings=ROWS, out_shardings=ROWS if FIXED else COLUMNS)
def resharding(x):
    return jnp.tanh(x)  # collective


@jax.jit
def returning(x):
    return (x[0].sum(),) if FIXED else (x[0].sum(), jnp.copy(x))


@jax.jit(donate_argnums=0)
def looping(x):
    def turn(state, row):
        old, total = state
        new = old.at[row].set(0)
        return (new, total + (new if FIXED else old)[row + 1] * new[row + 2]), None

    return jax.lax.scan(turn, (x, jnp.zeros(4096)), jnp.arange(8))[0]


@jax.jit
def launching(x, rows):
    def each(row):
        return jnp.linalg.cholesky(x[row] @ x[row].T + jnp.eye(2))

    return jax.vmap(each)(rows) if FIXED else jax.lax.map(each, rows)


@jax.jit
def folding(x, keys):
    return x * jnp.sort(keys if FIXED else TABLE[:, :3].ravel())  # constant_folding


@jax.jit
def residual(x, w):
    return x + jnp.tanh(x @ w)


@jax.jit
def sorting(x, w):
    h = jnp.tanh(x @ w)
    best = h.max(axis=1) if FIXED else jnp.sort(h, axis=1)[:, -1]  # slow_kernel
    return best.mean()


for length in range(5, 9):
    ragged(np.ones(8 if FIXED else length))
vector = jax.ShapeDtypeStruct((4096 * 3,), jnp.float32)
undonated.lower(SQUARE, 0.9).compile()
residual.lower(SQUARE, SQUARE).compile()
closing.lower(np.arange(8), TABLE).compile()
for function in (transposing, gathering, resharding, returning, looping):
    function.lower(SQUARE).compile()
summing.lower(jax.ShapeDtypeStruct((4096, 8), jnp.float32)).compile()
folding.lower(vector, vector).compile()
for _ in range(3):
    sorting(TABLE[:512, :8], TABLE[:8, :512]).block_until_ready()
    launching(TABLE[:, :4].reshape(-1, 2, 2), np.arange(4096)).block_until_ready()
