"""Runs of TensorFlow Lite models, beside TensorFlow's own."""

import json
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

WEIGHTS = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)


def mix(x, shift):
    return {"sum": tf.tanh(x) @ WEIGHTS + shift, "largest": tf.argmax(x, axis=2)}


def double(x):
    return tf.while_loop(lambda x: x < 100.0, lambda x: [x * 2], [x])[0]


def flatten(x):
    return tf.nn.softmax(tf.reshape(x, [tf.shape(x)[0], 4]) @ WEIGHTS)


def find(x):
    return tf.where(x > 0.5)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """One file, with a signature for each function."""
    specs = {mix: [(None, None, 4), (None, 1, 3)], double: [()], find: [(8,)], flatten: [(None, 2, 2)]}
    module = tf.Module()
    module.functions = [tf.function(each, input_signature=list(map(tf.TensorSpec, specs[each]))) for each in specs]
    functions = [function.get_concrete_function() for function in module.functions]
    path = tmp_path_factory.mktemp("litert") / "model.tflite"
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions(functions, module).convert())
    return path


def given(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        yield f"--value={name}=@{folder / name}.npy"


def results(answer):
    return {each["name"]: np.reshape(each["values"], each["shape"]) for each in json.loads(answer)["outputs"]}


def refusal(binary, *arguments):
    ran = subprocess.run([binary, *arguments], capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout) == (2, "")
    return ran.stderr


def test_a_quantized_model_gives_the_results_of_the_interpreter(tfx, models, tmp_path):
    path, image = models("cnn_int8.tflite"), np.random.default_rng(1).normal(size=(1, 16, 16, 3)).astype(np.float32)
    expected = tf.lite.Interpreter(str(path)).get_signature_runner()(image=image)["classes"]
    answer = tfx("run", path, "--json", *given(tmp_path, image=image))
    np.testing.assert_allclose(results(answer)["classes"], expected, atol=1 / 256)
    assert all(json.loads(answer)["litert"][way]["calls"] >= 5 for way in ("xnnpack", "builtin"))


def test_values_set_the_open_sizes_of_a_signature(tfx, model, tmp_path):
    random = np.random.default_rng(2)
    inputs = {"x": random.random((2, 5, 4), np.float32), "shift": random.random((2, 1, 3), np.float32)}
    ours = results(tfx("run", model, "--fn", "mix", "--json", *given(tmp_path, **inputs)))
    for name, expected in mix(**inputs).items():
        np.testing.assert_allclose(ours[name], expected, atol=1e-5, strict=False)


def test_a_result_grows_with_a_shape_that_is_computed(tfx, model, tmp_path):
    x = np.random.default_rng(3).random((100, 2, 2), np.float32)
    answer = tfx("run", model, "--fn", "flatten", "--json", *given(tmp_path, x=x))
    [ours] = results(answer).values()
    assert json.loads(answer)["litert"]["xnnpack"]
    np.testing.assert_allclose(ours, flatten(x), atol=1e-5)


def test_options_set_the_open_sizes(tfx, binary, model):
    answer = tfx("run", model, "--fn", "mix", "--input", "shift=3,1,3", "--dim", "x_1=7", "--json")
    assert results(answer)["sum"].shape == (3, 7, 3)
    assert sorted(json.loads(answer)["random"]) == ["shift", "x"]
    misfit = ["--input", "shift=3,1,3", "--input", "x=2,2,4"]
    assert "at these sizes" in refusal(binary, "run", model, "--fn", "mix", *misfit)


@pytest.mark.parametrize("command", [":cost", ":memory"])
def test_the_figures_of_a_file_say_that_they_take_no_size(tfx, model, command):
    # The file starts with a batch of 1.
    for dim, is_unused in [("batch=8", True), ("batch=1", False)]:
        arguments = ["explore", model, "--fn", "flatten", "--dim", dim, "-c", command]
        assert json.loads(tfx(*arguments, "--json"))["sizes_unused"] == is_unused
        assert (b"take `x` as [1,2,2]" in tfx(*arguments)) == is_unused


def test_a_profile_counts_the_turns_of_a_loop(tfx, model):
    profile = json.loads(tfx("profile", model, "--fn", "double", "--value", "x=3", "--json"))
    # 3 is doubled six times, to 192.
    assert {row["opcode"]: row["calls"] for row in profile["rows"]} == {"WHILE": 1, "LESS": 7, "MUL": 6}
    assert profile["nanos"] == sum(row["nanos"] for row in profile["rows"]) > 0


def test_an_endless_loop_is_stopped(binary, tfx, model):
    tfx("engine", "install", "litert")
    assert "--timeout" in refusal(binary, "run", model, "--fn", "double", "--value", "x=0", "--timeout", "1")


def test_a_result_of_open_size_is_explained(binary, model):
    assert "known only during the run" in refusal(binary, "run", model, "--fn", "find")


def test_the_ops_of_a_composite_are_timed(tfx, models, tmp_path):
    model = flatbuffer_utils.read_model(str(models("cnn.tflite")))
    inner, outer, op = model.subgraphs[0], schema.SubGraphT(), schema.OperatorT()
    outer.name, outer.inputs, outer.outputs = "outer", [0], [1]
    outer.tensors = [inner.tensors[inner.inputs[0]], inner.tensors[inner.outputs[0]]]
    op.opcodeIndex, op.inputs, op.outputs = len(model.operatorCodes), [0], [1]
    op.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    op.builtinOptions2 = options = schema.StableHLOCompositeOptionsT()
    options.name, options.decompositionSubgraphIndex, options.compositeAttributes = "my.network", 1, [0, 0, 1]
    code = schema.OperatorCodeT()
    code.builtinCode, code.deprecatedBuiltinCode = schema.BuiltinOperator.STABLEHLO_COMPOSITE, 127
    model.operatorCodes.append(code)
    outer.operators, model.subgraphs, model.signatureDefs = [op], [outer, inner], []
    flatbuffer_utils.write_model(model, str(tmp_path / "composite.tflite"))
    rows = json.loads(tfx("profile", tmp_path / "composite.tflite", "--json"))["rows"]
    assert [(row["module"], row["calls"]) for row in rows] == [("main", 1)] * len(inner.operators)


def as_custom(code):
    def change(model):
        last = model.operatorCodes[-1]
        last.builtinCode = last.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
        last.customCode = code

    return change


def with_state(model):
    subgraph = model.subgraphs[0]
    subgraph.tensors[subgraph.operators[0].outputs[0]].isVariable = True


@pytest.mark.parametrize(
    ("change", "words"),
    [(as_custom("Mine"), "custom op `Mine`"), (as_custom("FlexErf"), "delegate for `Erf`"), (with_state, "its state")],
)
def test_a_model_that_litert_cannot_run_says_why(binary, models, tmp_path, change, words):
    model = flatbuffer_utils.read_model(str(models("cnn.tflite")))
    change(model)
    flatbuffer_utils.write_model(model, str(tmp_path / "odd.tflite"))
    assert words in refusal(binary, "run", tmp_path / "odd.tflite")
