"""`--grad`, held against `GradientTape`. Each gradient costs a start of Python, so one function has many layers."""

import json
import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(0, 0.4, shape).astype(np.float32)


@tf.custom_gradient
def halved_gradient(x):
    y = tf.sin(x)
    return y, lambda upstream: upstream * y / 2


class Layers(tf.Module):
    def __init__(self):
        shapes = dict(dense=(4, 4), filter=(3, 3, 1, 2), query=(4, 4), key=(4, 4), embedding=(5, 4), recurrent=(4, 4))
        shapes |= dict(taken=(4,), untaken=(4,), scanned=(4, 4), custom=(4,))
        self.trained = {name: tf.Variable(weights(*shape), name=name) for name, shape in shapes.items()}
        self.fixed = tf.Variable(weights(4), trainable=False, name="fixed")
        self.written = tf.Variable(0.0, trainable=False, name="written")

    @tf.function(input_signature=[tf.TensorSpec([None, 6, 4], name="x")])
    def all(self, x):
        w = self.trained
        dense = tf.nn.gelu(x @ w["dense"] + self.fixed) + tf.gather(w["embedding"], [0, 3, 3, 1, 4, 0])
        convolved = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x[..., None], w["filter"], 1, "SAME")), 2, 2, "VALID")
        attended = tf.nn.softmax(tf.matmul(x @ w["query"], x @ w["key"], transpose_b=True)) @ dense

        def step(count, state):
            return count + 1, tf.tanh(state @ w["recurrent"])

        _, looped = tf.while_loop(lambda count, _: count < 3, step, (0, x[:, 0]), maximum_iterations=5)
        steps = tf.transpose(x, [1, 0, 2])
        scanned = tf.scan(lambda state, row: tf.tanh(state @ w["scanned"] + row), steps, steps[0])
        chosen = tf.cond(tf.reduce_max(x) > 0, lambda: tf.exp(looped * w["taken"]), lambda: looped * w["untaken"])
        custom = halved_gradient(x * w["custom"])
        if tf.reduce_max(x) > 0:
            self.written.assign(7.0)
        tf.while_loop(
            lambda _: self.written < 9, lambda _: [self.written.assign_add(1.0) * 0], [0.0], maximum_iterations=4
        )
        custom += w["custom"] * self.written
        floats = dict(attended=attended, convolved=convolved, chosen=chosen, scanned=scanned, custom=custom)
        return floats | {"label": tf.argmax(dense)}

    @tf.function(input_signature=[tf.TensorSpec([2, 4], name="x")])
    def unbounded(self, x):
        return tf.while_loop(lambda y: tf.norm(y) < 9, lambda y: [y * y + self.trained["taken"]], [x], name="grow")[0]

    @tf.function(input_signature=[tf.TensorSpec([4, 4], name="x")])
    def no_rule(self, x):
        return tf.raw_ops.Lu(input=x @ self.trained["dense"], name="factor").lu


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gradients")
    model = Layers()
    signatures = {"serving_default": model.all, "unbounded": model.unbounded, "no_rule": model.no_rule}
    tf.saved_model.save(model, folder / "model", signatures)
    return model, folder / "model"


def assert_agrees(report, expected):
    assert report["random"] == []
    assert [output["name"] for output in report["outputs"]] == [*expected]
    for output in report["outputs"]:
        wanted = tf.convert_to_tensor(expected[output["name"]]).numpy()
        assert output["shape"] == [*wanted.shape]
        assert output["values"] == pytest.approx(wanted.ravel(), rel=1e-3, abs=1e-4), output["name"]


def run(tfx, folder, path, name, value, *options):
    np.save(folder / "value.npy", value)
    report = json.loads(tfx("run", path, "--grad", "--value", f"{name}=@{folder}/value.npy", "--json", *options))
    report["outputs"].sort(key=lambda output: output["name"])
    return report


def test_each_kind_of_layer_agrees_with_the_tape(tfx, saved, tmp_path):
    model, path = saved
    x = weights(3, 6, 4)
    with tf.GradientTape() as tape:
        outputs = model.all.python_function(tf.constant(x))
        total = sum(tf.reduce_sum(output) for output in outputs.values() if output.dtype.is_floating)
    expected = tape.gradient(total, model.trained, unconnected_gradients="zero")
    assert_agrees(run(tfx, tmp_path, path, "x", x), dict(sorted(expected.items())))


def test_a_keras_file_leaves_out_what_is_not_trained(tfx, tmp_path):
    layers = [keras.layers.Dense(3, trainable=False), keras.layers.BatchNormalization(), keras.layers.LSTM(2)]
    model = keras.Sequential([keras.Input((5, 4), name="x"), *layers])
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "exported", verbose=False)
    x = weights(2, 5, 4)
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(model(x))
    expected = tape.gradient(total, {variable.path: variable for variable in model.trainable_variables})
    assert_agrees(run(tfx, tmp_path, tmp_path / "model.keras", "x", x), dict(sorted(expected.items())))
    exported = json.loads(tfx("info", tmp_path / "exported", "--grad", "--json"))
    assert len(exported["gradient"]["with_respect_to"]) == len(expected)


def test_a_frozen_tf1_graph_is_differentiated_between_its_cuts(tfx, tmp_path):
    # Large enough to stay in the file.
    matrix, x = weights(40, 40), weights(2, 40)

    def part(x):
        y = tf.tanh(x @ matrix)
        y = tf.cond(tf.reduce_max(y) > 0, lambda: tf.cond(y[0, 0] > 2, lambda: y, lambda: y * y), lambda: -y)

        def step(count, state):
            return count + 1, tf.cond(count > 0, lambda: tf.sin(state @ matrix), lambda: state * state)

        y = tf.while_loop(lambda count, _: count < 3, step, (0, y), maximum_iterations=4)[1]
        y = tf.scan(lambda state, row: tf.tanh(state * row), tf.stack([y, x]), y)
        return tf.identity(y, name="end")

    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            tf.nn.softmax(part(tf.exp(tf.compat.v1.placeholder(tf.float32, [None, 40]), name="start")))
    finally:
        tf.compat.v1.enable_control_flow_v2()
    (tmp_path / "frozen.pb").write_bytes(graph.as_graph_def().SerializeToString())
    with tf.GradientTape() as tape:
        tape.watch(start := tf.constant(x))
        total = tf.reduce_sum(part(start))
    report = run(tfx, tmp_path, tmp_path / "frozen.pb", "start", x, "--output", "end")
    assert_agrees(report, {"start": tape.gradient(total, start)})


@pytest.mark.parametrize(
    ("function", "words"),
    [("unbounded", ["`grow`", "maximum_iterations"]), ("no_rule", ["Lu", "`factor`", "tf.stop_gradient"])],
)
def test_an_obstacle_is_named(binary, saved, function, words):
    done = subprocess.run([binary, "shapes", saved[1], "--fn", function, "--grad"], capture_output=True, text=True)
    assert done.returncode == 2
    assert all(word in done.stderr for word in words), done.stderr


def test_making_a_gradient_runs_no_op(tfx, tmp_path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, scale = (
            tf.compat.v1.placeholder(tf.float32, [4]),
            tf.compat.v1.Variable(weights(4), name="scale", use_resource=False),
        )
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "called"), "")]):
            y = x * scale * tf.compat.v1.Variable(2.0, trainable=False)
        session.run(tf.compat.v1.global_variables_initializer())
        builder = tf.compat.v1.saved_model.Builder(str(tmp_path / "model"))
        signatures = {"serving_default": tf.compat.v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        start_up = tf.io.write_file(str(tmp_path / "loaded"), "")
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=start_up)
        builder.save()
    lines = tfx("explore", tmp_path / "model", "--json", "-c", ":grad", "-c", ":grad off").splitlines()
    assert [json.loads(line) for line in lines] == [
        {"function": "grad(serving_default)", "gradient": {"of": ["y"], "with_respect_to": ["scale"], "notes": []}},
        {"function": "serving_default", "gradient": None},
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    # TensorFlow's loader does run it.
    tf.saved_model.load(tmp_path / "model")
    assert (tmp_path / "loaded").exists()


def test_what_cannot_have_one_is_told(binary, models, tmp_path):
    for arguments, words in [
        ([models("jax_dump")], "jax_dump is HLO"),
        ([models("mlp.pb"), "--python", tmp_path / "none"], "needs a Python with TensorFlow"),
    ]:
        done = subprocess.run([binary, "compile", "--grad", *arguments], capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n"), words in done.stderr) == (2, 1, True), done.stderr
