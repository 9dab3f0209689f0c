"""Variables whose saved value or shape a compile needs."""

import json
import re
import shutil

import pytest
import tensorflow as tf

X = tf.TensorSpec([4, 7], name="x")


def save(folder, body, variable):
    module = tf.Module()
    module.variable = variable
    module.function = tf.function(lambda x: body(x, variable), input_signature=[X])
    tf.saved_model.save(module, str(folder), {"serving_default": module.function})
    return folder


def outline(hlo):
    """The result's shape, and the opcodes that do work."""
    opcodes = re.findall(r"^ .* = .*? ([a-z-]+)\(", hlo, re.MULTILINE)
    return re.search(r"->(.*)\}", hlo)[1], sorted(opcode for opcode in opcodes if opcode != "parameter")


@pytest.mark.parametrize(
    ("body", "variable"),
    [
        (lambda x, k: x[:, :k], lambda: tf.Variable(5)),
        (lambda x, axis: tf.reduce_sum(x, axis), lambda: tf.Variable(1)),
        (lambda x, shape: tf.reshape(x, shape), lambda: tf.Variable([2, 14])),
        (lambda x, table: x @ tf.transpose(table), lambda: tf.Variable(tf.ones([5, 7]), shape=[None, 7])),
        (lambda x, table: x @ tf.transpose(table), lambda: tf.Variable(tf.ones([5, 7]), shape=tf.TensorShape(None))),
    ],
)
def test_the_checkpoint_gives_what_python_has(tfx, tmp_path, body, variable):
    variable = variable()
    ours = tfx("ir", save(tmp_path, body, variable), "--stage", "optimized_hlo").decode()
    python = tf.function(lambda x: body(x, variable), jit_compile=True).experimental_get_compiler_ir(tf.zeros(X.shape))
    assert outline(ours) == outline(python("optimized_hlo"))


def test_with_no_checkpoint_the_value_is_asked_for(tfx, tmp_path):
    model = save(tmp_path, lambda x, k: x[:, :k], tf.Variable(5, name="k"))
    assert json.loads(tfx("compile", model, "--json"))["notes"] == []
    shutil.rmtree(model / "variables")
    assert "`--value k=" in json.loads(tfx("compile", model, "--json"))["notes"][0]
    assert b"->f32[4,2]" in tfx("ir", model, "--value", "k=2")


def test_an_update_is_noted_only_while_a_constant_has_no_value(tfx, tmp_path):
    def body(x, k):
        with tf.control_dependencies([top := x[:, :k]]):
            k.assign_add(1)
        return top

    model = save(tmp_path, body, tf.Variable(5, name="k"))
    assert json.loads(tfx("compile", model, "--json"))["notes"] == []
    shutil.rmtree(model / "variables")
    assert "not aliased" in json.loads(tfx("compile", model, "--json"))["notes"][-1]
