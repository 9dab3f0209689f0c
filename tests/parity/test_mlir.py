"""The stages in MLIR against Python's, and what other tools make of their exports."""

import json
import mmap
import re
import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest
import tensorflow as tf
from jax._src.interpreters.mlir import make_ir_context
from jax.experimental import jax2tf
from jaxlib.mlir import ir
from screen import started
from test_engines import installed

WEIGHTS = np.random.default_rng(0).random([32, 32], np.float32)


def dense(x, w):
    return tf.nn.relu(tf.nn.bias_add(x @ w, tf.ones([32]))) @ tf.constant(WEIGHTS)


def convolution(x, w):
    return tf.nn.max_pool(tf.nn.conv2d(x, tf.reshape(w, [2, 2, 8, 32]), 1, "SAME"), 2, 2, "VALID")


def attention(x, w):
    return tf.einsum("bqk,bkd->bqd", tf.nn.softmax(tf.einsum("bqd,bkd->bqk", x @ w, x) / 4), x)


def loop(x, w):
    return tf.while_loop(lambda x: tf.reduce_sum(x) < 9, lambda x: [tf.tanh(x @ w) + 1], [x], maximum_iterations=5)[0]


SHAPES = {dense: [2, 32], convolution: [1, 6, 6, 8], attention: [2, 5, 32], loop: [2, 32]}


def saved(body, shape, folder):
    """The function, and the arguments with which tfx opens the same one."""
    module = tf.Module()
    module.w = tf.Variable(WEIGHTS)

    def model(x):
        return body(x, module.w)

    module.model = tf.function(model, input_signature=[tf.TensorSpec(shape)], autograph=False)
    tf.saved_model.save(module, folder, signatures={})
    return module.model, [folder, "--fn", "model"]


def ops(text):
    """Each line without its locations and the names of arguments, and with functions numbered as they first appear."""
    numbers = {}
    text = re.sub(r' loc\((?:"[^"]*"|[^()])*\)', "", text)
    text = re.sub(r"@[\w.]+", lambda name: f"@{numbers.setdefault(name[0], len(numbers))}", text)
    # Only the saved file says that a variable's handle in a loop is a scalar.
    text = text.replace("<*x!tf_type.resource>", "<!tf_type.resource>")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#loc")]
    # A function's attributes name its inputs and outputs, and say how Python made it.
    return [re.sub(r" attributes \{.*| \{tf\.[^{}]*\}", "", line) if "func.func" in line else line for line in lines]


def parsed_by_jaxlib(text):
    with make_ir_context():
        module = ir.Module.parse(text)
        assert module.operation.verify()
        return str(module)


@pytest.mark.parametrize("body", SHAPES)
def test_each_stage_is_what_python_gives(tfx, tmp_path, body):
    function, model = saved(body, SHAPES[body], tmp_path / "m")
    files = {stage: tmp_path / f"{stage}.mlir" for stage in ["tf_mlir", "stablehlo"]}
    tfx("explore", *model, *(f"-c:export {file} {stage}" for stage, file in files.items()))
    tf_mlir, stablehlo = (file.read_text() for file in files.values())

    assert ops(tf_mlir) == ops(tf.mlir.experimental.convert_function(function.get_concrete_function()))
    compiled = tf.function(function.python_function, jit_compile=True, autograph=False)
    assert ops(stablehlo) == ops(compiled.experimental_get_compiler_ir(tf.zeros(SHAPES[body]))("stablehlo"))

    for text in [tf.mlir.experimental.run_pass_pipeline(tf_mlir, ""), parsed_by_jaxlib(stablehlo)]:
        assert (WEIGHTS.tobytes().hex().upper() in text) == (body is dense)


def test_hlo_text_says_that_its_elided_constants_are_zeros(tfx, tmp_path):
    body = "c = f32[99] constant({...})\nROOT n = f32[99] negate(c)"
    (tmp_path / "m.hlo").write_text(f"HloModule m\nENTRY e {{\n{body}\n}}\n")
    text = tfx("ir", tmp_path / "m.hlo", "--stage", "stablehlo").decode()
    assert text.startswith("// Note: zeros stand for 1 constant")
    assert "stablehlo.negate" in parsed_by_jaxlib(text)


def test_hlo_with_a_wrong_shape_is_marked_as_invalid(tfx, tmp_path):
    (tmp_path / "m.hlo").write_text("HloModule m\nENTRY e {\na = f32[4] parameter(0)\nROOT n = f32[9] negate(a)\n}\n")
    assert tfx("ir", tmp_path / "m.hlo", "--stage", "stablehlo").startswith(b"// Note: MLIR's verifier rejects")


def test_each_call_module_node_opens_into_its_own_stablehlo(binary, tfx, tmp_path):
    sine, cosine = (jax2tf.convert(each, with_gradient=False) for each in [jax.numpy.sin, jax.numpy.cos])
    _, model = saved(lambda x, _: cosine(sine(x)), [3], tmp_path / "m")
    nodes = [each["node"] for each in json.loads(tfx("explore", *model, "--json", "-c:find XlaCallModule"))["nodes"]]
    for node, op in zip(nodes, ["stablehlo.sine", "stablehlo.cosine"], strict=True):
        tfx("explore", *model, f"-c:node {node}", f"-c:export {tmp_path / 'held.mlir'} call_module")
        assert re.findall(r"stablehlo\.\w*sine", parsed_by_jaxlib((tmp_path / "held.mlir").read_text())) == [op]
    with started([binary, "explore", *model]) as screen:
        screen.sees("[graph]")
        screen.send(f":node {nodes[1]}\r\r")
        screen.sees("stablehlo.cosine")


def offline(binary, engine, tmp_path, monkeypatch):
    """Gives a stage of a small model, where there is no engine but this one."""
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("TFX_ENGINE_DIR", str(tmp_path / "none"))
    command = [binary, "ir", Path(__file__).parents[2] / "samples/mlp.pb", "--engine", engine, "--offline", "--stage"]
    return lambda stage: subprocess.run([*command, stage], capture_output=True, text=True)


def test_a_library_that_lacks_a_symbol_loses_that_stage_alone(binary, tmp_path, monkeypatch):
    own, copy = Path(tf.__file__).parent, tmp_path / "tensorflow"
    copy.mkdir()
    for each in own.parent.glob("tensorflow*.dist-info"):
        (tmp_path / each.name).symlink_to(each)
    (copy / "libtensorflow_framework.so.2").symlink_to(own / "libtensorflow_framework.so.2")
    library = Path(shutil.copy(own / "libtensorflow_cc.so.2", copy))
    # The new name has the same ELF hash, so the library still finds the function itself.
    with library.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        at = content.find(b"_ZN10tensorflow14ImportFunctionE")
        content[at : at + 32] = b"_ZN10tensorflow14ImqNrtFunctionE"
    stage = offline(binary, tmp_path, tmp_path, monkeypatch)
    lost, kept = stage("tf_mlir"), stage("stablehlo")
    library.unlink()
    assert lost.returncode == 2
    assert re.search("`tf_mlir`.* does not export .*ImportFunction.*tfx engine install", lost.stderr)
    assert "stablehlo.dot" in kept.stdout, kept.stderr


def test_an_older_engine_loses_only_these_stages(binary, tmp_path, monkeypatch):
    stage = offline(binary, installed("2.19.1"), tmp_path, monkeypatch)
    for name in ["tf_mlir", "stablehlo"]:
        lost = stage(name)
        assert lost.returncode == 2
        assert f"`{name}` needs TensorFlow 2.22.0" in lost.stderr
    assert " dot(" in stage("hlo").stdout
