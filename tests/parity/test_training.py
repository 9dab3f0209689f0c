"""Training steps and captured tensors, against what `jit_compile=True` makes of them."""

import json
from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.xla.service import hlo_pb2

SPECS = [tf.TensorSpec([16, 8, 8, 3], name="images"), tf.TensorSpec([16], tf.int32, name="labels")]


def save(folder, body, specs, variables=()):
    module = tf.Module()
    module.state = list(variables)
    module.function = tf.function(body, input_signature=specs)
    tf.saved_model.save(module, str(folder), {"serving_default": module.function})
    return folder


def outline(serialized):
    proto = hlo_pb2.HloProto.FromString(serialized)
    module = proto.hlo_module
    return {
        "parameters": [(each.element_type, list(each.dimensions)) for each in module.host_program_shape.parameters],
        "aliases": sorted(
            (list(each.output_shape_index), each.parameter_number) for each in module.input_output_alias.entries
        ),
        "opcodes": Counter(each.opcode for computation in module.computations for each in computation.instructions),
        "bytes": sum(each.size for each in proto.buffer_assignment.buffer_allocations),
    }


def both(tfx, model, body, specs):
    stage = "optimized_hlo_proto_serialized"
    arguments = [tf.zeros(spec.shape, spec.dtype) for spec in specs]
    python = tf.function(body, jit_compile=True).experimental_get_compiler_ir(*arguments)(stage)
    return outline(tfx("ir", model, "--stage", stage)), outline(python)


def test_a_keras_step_with_adam(tfx, tmp_path):
    layers = keras.layers
    network = keras.Sequential(
        [keras.Input([8, 8, 3]), layers.Conv2D(4, 3), layers.BatchNormalization(), layers.Flatten(), layers.Dense(5)]
    )
    adam = keras.optimizers.Adam()
    adam.build(network.trainable_variables)

    def step(images, labels):
        with tf.GradientTape() as tape:
            logits = network(images, training=True)
            loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(labels, logits, from_logits=True))
        adam.apply(tape.gradient(loss, network.trainable_variables), network.trainable_variables)
        return loss

    model = save(tmp_path, step, SPECS, [variable.value for variable in network.variables + adam.variables])
    ours, python = both(tfx, model, step, SPECS)
    # Six weights with two moments each, two running statistics, and the count of steps.
    assert len(python["aliases"]) == 6 * 3 + 2 + 1
    assert ours == python
    report = json.loads(tfx("compile", model, "--json"))
    assert (report["peak_bytes"], report["notes"]) == (python["bytes"], [])


def test_the_gradient_of_a_loop_makes_no_weight_a_constant(tfx, tmp_path):
    weights = tf.Variable(tf.ones([4, 4]))
    specs = [tf.TensorSpec([3, 2, 4], name="x")]

    @tf.function(jit_compile=True)
    def step(x):
        with tf.GradientTape() as tape:
            rows = tf.TensorArray(tf.float32, 3).unstack(x @ weights)
            _, state = tf.while_loop(
                lambda i, _: i < 3,
                lambda i, state: (i + 1, tf.tanh(state @ weights + rows.read(i))),
                (0, tf.zeros([2, 4])),
                maximum_iterations=3,
            )
        weights.assign_sub(tape.gradient(state, weights))
        return state

    ours, python = both(tfx, save(tmp_path, lambda x: step(x), specs, [weights]), step.python_function, specs)
    assert len(python["aliases"]) == 1
    assert ours == python


def test_a_step_takes_captures_and_constant_variables_in_pythons_order(tfx, tmp_path):
    total, axis, table = tf.Variable(tf.zeros([300])), tf.Variable(0), tf.random.uniform([300])
    specs = [tf.TensorSpec([2, 300], name="x")]

    def step(x):
        return total.assign_add(tf.reduce_sum(x, axis) * table)

    ours, python = both(tfx, save(tmp_path, step, specs, [total, axis]), step, specs)
    assert (len(python["parameters"]), len(python["aliases"])) == (4, 1)
    assert ours == python


def test_a_capture_is_a_parameter_unless_xla_needs_its_value(tfx, tmp_path):
    table, sizes = tf.range(300.0), tf.constant([1] * 200 + [100])
    specs = [tf.TensorSpec([300], name="x")]

    def body(x):
        return tf.split(x * table, sizes, num=201)[-1]

    model = save(tmp_path, body, specs)
    ours, python = both(tfx, model, body, specs)
    assert len(python["parameters"]) == 2
    assert ours == python
    np.save(tmp_path / "x.npy", np.full(300, 2, np.float32))
    report = json.loads(tfx("run", model, "--value", f"x=@{tmp_path}/x.npy", "--json"))
    assert (report["random"], report["outputs"][0]["values"]) == ([], list(range(400, 600, 2)))


@pytest.mark.parametrize("options", [{"jit_compile": True}, {"experimental_attributes": {"_noinline": True}}])
def test_the_reference_of_a_run_rewrites_no_inner_function(tfx, tmp_path, options):
    inner = tf.function(lambda x: ((x + 1e8) - 1e8) * 3, **options)
    model = save(tmp_path, lambda x: inner(x), [tf.TensorSpec([1], name="x")])
    [output] = json.loads(tfx("run", model, "--value", "x=1", "--json"))["outputs"]
    # Op by op the result is 0, since 1e8 + 1 rounds to 1e8.
    assert (output["values"], output["difference"]) == ([3], 3)
