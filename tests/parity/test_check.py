"""`check` against the compiler: a blocker where XLA refuses, and none where it compiles."""

import json
import re
import subprocess

import pytest
import tensorflow as tf

raw = tf.raw_ops
X = tf.TensorSpec([4, 6], name="x")
SIZE = tf.Variable(2)
IMAGE, KERNEL = tf.ones([1, 4, 4, 2]), tf.ones([1, 1, 2, 2])

# Each uses the integer `n` as an operand that TensorFlow marks as a constant.
USERS = [
    lambda n, x: tf.reshape(x, [n, -1]),
    lambda n, x: tf.fill([n], x[0, 0]),
    lambda n, x: tf.tile(x, [n, 1]),
    lambda n, x: tf.pad(x, [[0, n], [0, 0]]),
    lambda n, x: tf.pad(x, [[n, 0], [0, 0]], "REFLECT"),
    lambda n, x: tf.range(n),
    lambda n, x: tf.range(n, 9),
    lambda n, x: tf.range(0, 9, n),
    lambda n, x: tf.one_hot([1], n),
    lambda n, x: tf.slice(x, [n, 0], [1, 2]),
    lambda n, x: tf.slice(x, [0, 0], [n, 2]),
    lambda n, x: x[n],
    lambda n, x: x[:n],
    lambda n, x: x[::n],
    lambda n, x: x[:n:2],
    lambda n, x: raw.StridedSliceGrad(shape=[8, 6], begin=[n], end=[n + 4], strides=[1], dy=x),
    lambda n, x: raw.StridedSliceGrad(shape=[n + 2, 6], begin=[0], end=[4], strides=[1], dy=x),
    lambda n, x: tf.math.top_k(x, n)[0],
    lambda n, x: tf.math.in_top_k([0, 0, 0, 0], x, n),
    lambda n, x: tf.broadcast_to(x[0], [n, 6]),
    lambda n, x: tf.reduce_sum(x, n - 1),
    lambda n, x: tf.random.uniform([n]),
    lambda n, x: tf.random.normal([n]),
    lambda n, x: tf.random.truncated_normal([n]),
    lambda n, x: tf.random.stateless_uniform([n], [1, 2]),
    lambda n, x: tf.random.stateless_normal([2], [n, 2]),
    lambda n, x: tf.random.categorical(x, n),
    lambda n, x: tf.scatter_nd([[0]], [1.0], [n]),
    lambda n, x: tf.math.unsorted_segment_sum(x, [0, 0, 0, 0], n),
    lambda n, x: raw.SparseToDense(sparse_indices=[[0]], output_shape=[n], sparse_values=[1.0], default_value=0.0),
    lambda n, x: tf.split(x, [n, -1])[0],
    lambda n, x: tf.image.resize(IMAGE, [n, n]),
    lambda n, x: tf.TensorArray(tf.float32, n).write(0, x).stack(),
    lambda n, x: raw.BroadcastGradientArgs(s0=[n, 3], s1=[3])[0],
    lambda n, x: raw.ConcatOffset(concat_dim=0, shape=[[n], [n]])[1],
    lambda n, x: tf.linalg.diag(x, padding_value=tf.cast(n, tf.float32)),
    lambda n, x: tf.nn.conv2d_transpose(IMAGE, KERNEL, [n - 1, 4, 4, 2], 1),
]

SOURCES = {
    "data": lambda x: tf.cast(x[0, 0], tf.int32),
    "dynamic size": lambda x: tf.shape(tf.where(x[:2, 0] > 0))[0],
    "static size": lambda x: tf.stack([tf.size(x[:2, 0] * 2), tf.cast(x[0, 0], tf.int32)])[0],
}


def through_text(x):
    return tf.strings.to_number(tf.strings.as_string(x))


def loop(body):
    return lambda x: tf.while_loop(lambda i, *_: i < 3, body, (0, x, tf.size(x)))[1]


OTHERS = {
    "folded": lambda x: x * through_text(2.0),
    "from a shape": lambda x: x * through_text(raw.Shape(input=x)[0]),
    "from a constant's shape": lambda x: x * through_text(raw.Shape(input=[1, 2])[0]),
    "from a computed constant's shape": lambda x: x * through_text(raw.Shape(input=tf.unique([1, 1])[0])[0]),
    "from a rank": lambda x: x * through_text(raw.Rank(input=x)),
    "read for its shape": lambda x: raw.Shape(input=tf.strings.as_string(x)),
    "dead": lambda x: (through_text(x), x)[1],
    "ignored result": lambda x: tf.function(lambda y: (y, through_text(y)))(x)[0],
    "used result": lambda x: tf.function(lambda y: (y, through_text(y)))(x)[1],
    "untaken branch": lambda x: tf.cond(tf.shape(x)[0] > 99, lambda: through_text(x), lambda: x),
    "untaken case": lambda x: tf.switch_case(tf.constant(1), [lambda: through_text(x), lambda: x]),
    "loop counter": loop(lambda i, y, n: (i + 1, y + tf.reduce_sum(tf.ones([i])), n)),
    "loop invariant": loop(lambda i, y, n: (i + 1, y + tf.reduce_sum(tf.ones([n])), n)),
    "loop gradient": lambda x: tf.gradients(loop(lambda i, y, n: (i + 1, y * y, n))(x), x)[0],
    "assigned size": lambda x: tf.tile(x, [SIZE.assign(tf.cast(tf.random.uniform([]), tf.int32)), 1]),
    "saved size": lambda x: tf.tile(x, [SIZE, 1]),
    "print": lambda x: (tf.print(x), x)[1],
    "assert": lambda x: (tf.debugging.assert_positive(x, "message"), x)[1],
    "type": lambda x: tf.nn.conv2d(tf.cast(x[None, ..., None], tf.int32), tf.ones([1, 1, 1, 1], tf.int32), 1, "SAME"),
    "other type": lambda x: raw.Bucketize(input=x, boundaries=[0.0]) + tf.nn.top_k(tf.cast(x, tf.uint16), 6)[1],
    "complex": lambda x: tf.linalg.det(tf.cast(x[:, :4], tf.complex64)),
    "string result": lambda x: tf.constant("text"),
    "random size": lambda x: tf.ones([tf.random.uniform([], 1, 4, tf.int32)]),
    "python": lambda x: tf.py_function(lambda y: y, [x], tf.float32),
    "mask": lambda x: tf.reshape(tf.boolean_mask(x, x[:, 0] > 0), [-1]),
}


def refusal(function):
    """None if XLA compiles the function."""
    try:
        tf.function(function, jit_compile=True, autograph=False).experimental_get_compiler_ir(tf.ones(X.shape))("hlo")
    except ValueError as error:
        return str(error)


def blockers(binary, folder, functions):
    module = tf.Module()
    module.size = SIZE
    signatures = {
        f"f{index}": tf.function(function, input_signature=[X], autograph=False)
        for index, function in enumerate(functions)
    }
    tf.saved_model.save(module, str(folder), signatures)
    script = "".join(f":fn {name}\n:check\n" for name in signatures)
    ran = subprocess.run([binary, "explore", folder, "--json"], input=script, capture_output=True, text=True)
    return [report["blockers"] for report in map(json.loads, ran.stdout.splitlines()[1::2])]


def read_blockers(binary, folder, functions):
    """Those that reading the graph finds. XLA refuses each function for an added op, so it cannot correct them."""

    def refused(function):
        return lambda x: (raw.Timestamp(), function(x))[1]

    found = blockers(binary, folder, map(refused, functions))
    assert all(any(blocker["op"] == "Timestamp" for blocker in each) for each in found)
    return [[blocker for blocker in each if blocker["op"] != "Timestamp"] for each in found]


def disagreements(binary, folder, functions):
    found = read_blockers(binary, folder, functions.values())
    for (name, function), ours in zip(functions.items(), found, strict=True):
        theirs = refusal(function)
        named = theirs and re.search(r"XLA_CPU_JIT: (\w+) \(|with op (\w+) must be", theirs)
        op = named and (named[1] or named[2])
        if bool(ours) != bool(theirs) or op not in [None, "_Retval", *(blocker["op"] for blocker in ours)]:
            yield name, [blocker["reason"] for blocker in ours], theirs and theirs[:200]


@pytest.mark.parametrize("source", SOURCES)
def test_each_constant_operand(binary, tmp_path, source):
    def using(user):
        # Python would pass `x` as a constant. The noise keeps it a run-time value there too.
        return lambda x: user(SOURCES[source](x + tf.random.uniform([])), x)

    assert list(disagreements(binary, tmp_path, dict(enumerate(map(using, USERS))))) == []


def test_dead_folded_and_nested_nodes(binary, tmp_path):
    assert list(disagreements(binary, tmp_path, OTHERS)) == []


def test_three_blockers_show_at_once(binary, tmp_path):
    def function(x):
        tf.print(x[0, 0])
        return tf.reshape(through_text(x), [tf.cast(x[0, 0], tf.int32), -1])

    [found] = blockers(binary, tmp_path, [function])
    assert {"PrintV2", "AsString", "Reshape"} <= {blocker["op"] for blocker in found}
    [chain] = [blocker["chain"] for blocker in found if blocker["op"] == "Reshape"]
    assert [step["op"] for step in chain] == ["Pack", "Cast", "StridedSlice", "Placeholder"]
