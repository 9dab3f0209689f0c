"""The advice to change a program works, and `check` agrees with XLA where sizes or shapes are the trouble."""

import tensorflow as tf
from test_check import blockers, loop, read_blockers, refusal, through_text

raw = tf.raw_ops


def count(x):
    """A size that only a run tells. The noise keeps Python from passing `x` as a constant."""
    return tf.shape(tf.where(x[:, 0] + tf.random.uniform([]) > 0))[0]


def squares(limit):
    def function(x):
        y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * y), (0, x), maximum_iterations=limit)[1]
        return tf.gradients(y, x)[0]

    return function


def masked(size):
    return tf.cast(tf.range(4) < size, tf.float32)


def random_size():
    return tf.random.uniform([], 1, 4, tf.int32)


def top(dtype):
    return lambda x: raw.Bucketize(input=x, boundaries=[0.0]) + tf.nn.top_k(tf.cast(x, dtype), 6)[1]


# By words of the advice: a function that gets it, and the same one after following it.
REWRITES = {
    "`maximum_iterations`": (squares(None), squares(3)),
    "Cast to a type": (top(tf.uint16), top(tf.float32)),
    "Remove `tf.print`": (lambda x: (tf.print(x), x)[1], lambda x: x),
    "with TensorFlow's ops": (lambda x: tf.py_function(lambda y: y * 2, [x], tf.float32), lambda x: x * 2),
    "Move it out": (lambda x: through_text(x) * 2, lambda x: x * 2),
    "a fixed size and a mask": (lambda x: tf.ones([random_size()]), lambda x: masked(random_size())),
    "holds for all turns": (
        loop(lambda i, y, n: (i + 1, y + tf.reduce_sum(tf.ones([i])), n)),
        loop(lambda i, y, n: (i + 1, y + tf.reduce_sum(masked(i)), n)),
    ),
    "Pad the tensor": (
        lambda x: tf.linspace(0.0, 1.0, count(x)),
        lambda x: tf.where(tf.range(4) < count(x), tf.range(4.0) / tf.cast(count(x) - 1, tf.float32), 0.0),
    ),
}

# Each makes a size from one that has an upper bound.
SIZES = {
    "add": lambda n: n + 1,
    "subtract": lambda n: 9 - n,
    "multiply": lambda n: n * 2,
    "floor divide": lambda n: n // 2,
    "floor mod": lambda n: n % 3,
    "truncate divide": lambda n: tf.truncatediv(n, 2),
    "truncate mod": lambda n: tf.truncatemod(n, 3),
    "maximum": lambda n: tf.maximum(n, 2),
    "abs": tf.abs,
    "sign": tf.sign,
    "power": lambda n: n**2,
    "clip": lambda n: raw.ClipByValue(t=n, clip_value_min=1, clip_value_max=3),
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "select by it": lambda n: tf.where(n > 1, n, 1),
    "select from it": lambda n: tf.where(True, n, 1),
    "ceil": lambda n: tf.cast(tf.math.ceil(tf.cast(n, tf.float32) / 2), tf.int32),
    "round": lambda n: tf.cast(tf.round(tf.cast(n, tf.float32) / 2), tf.int32),
    "no nan": lambda n: tf.cast(tf.math.divide_no_nan(8.0, tf.cast(n + 1, tf.float32)), tf.int32),
    "product": lambda n: tf.reduce_prod([n, 2]),
    "running sum": lambda n: tf.cumsum([n, 2])[1],
    "running product": lambda n: tf.math.cumprod([n, 2])[1],
    "gather from it": lambda n: tf.gather([n, 2], 0),
    "gather by it": lambda n: tf.gather([1, 2, 3, 4, 5], n),
    "dot": lambda n: tf.matmul([[n]], [[2]])[0, 0],
    "scatter": lambda n: tf.tensor_scatter_nd_update([1, 2], [[0]], [n])[0],
}

SHAPES = {
    "a growing loop": lambda x: tf.while_loop(
        lambda y: tf.reduce_sum(y) < 99, lambda y: [tf.concat([y, y], 0)], [x], [tf.TensorShape([None, 6])]
    )[0],
    "branches of two ranks": lambda x: tf.cond(tf.random.uniform([]) > 0.5, lambda: x, lambda: x[0]),
    "branches of two sizes": lambda x: tf.cond(tf.random.uniform([]) > 0.5, lambda: x, lambda: x[:2]),
    "a list that grows": lambda x: tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x).stack(),
    "a list with no shape": lambda x: tf.TensorArray(tf.float32, 2).stack(),
    "a transform of a dynamic size": lambda x: tf.signal.fft(tf.cast(tf.range(count(x)), tf.complex64)),
    "a sort of a dynamic size": lambda x: tf.sort(tf.range(count(x))),
    "pooling with explicit padding": lambda x: tf.nn.max_pool2d(
        x[None, ..., None], 2, 1, [[0, 0], [1, 1], [1, 1], [0, 0]]
    ),
}


def test_each_rewrite_that_is_advised_compiles(binary, tmp_path):
    found = iter(blockers(binary, tmp_path, [function for pair in REWRITES.values() for function in pair]))
    for words, (before, after) in REWRITES.items():
        assert refusal(before) and any(words in blocker["next_step"] for blocker in next(found)), words
        assert (refusal(after), next(found)) == (None, []), words


def test_a_lost_bound_is_found_without_the_compiler(binary, tmp_path):
    def using(size):
        return lambda x: tf.range(size(count(x)))

    found = read_blockers(binary, tmp_path, map(using, SIZES.values()))
    ours = [name for name, each in zip(SIZES, found, strict=True) if each]
    assert ours == [name for name, size in SIZES.items() if refusal(using(size))]


def test_refusals_that_come_from_shapes(binary, tmp_path):
    def is_refused(function):
        try:
            tf.function(function, jit_compile=True, autograph=False).experimental_get_compiler_ir(tf.ones([4, 6]))(
                "optimized_hlo"
            )
        except ValueError:
            return True
        return False

    ours = [name for name, each in zip(SHAPES, blockers(binary, tmp_path, SHAPES.values()), strict=True) if each]
    assert len(ours) > 1 and ours == [name for name, function in SHAPES.items() if is_refused(function)]
