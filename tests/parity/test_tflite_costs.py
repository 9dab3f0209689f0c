"""`:cost`, `:memory` and `:quantization` on .tflite files, against TensorFlow's converter and its interpreter."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import flatbuffers
import pytest
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """The folder, and by model the counts in the converter's log."""
    folder = tmp_path_factory.mktemp("tflite")
    command = [sys.executable, Path(__file__).with_name("tflite_costs.py"), folder]
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0"}
    log = subprocess.run(command, env=environment, check=True, stderr=subprocess.PIPE, text=True).stderr
    parts = log.split("\nconverting ")[1:]
    return folder, {part.split()[0]: re.findall(r"count of arithmetic ops: (.*?) +ops", part) for part in parts}


@pytest.fixture
def ask(tfx, converted):
    return lambda name, command: json.loads(tfx("explore", converted[0] / f"{name}.tflite", "--json", "-c", command))


def flops_by_opcode(ask, name):
    return {row["name"]: row["per_run"]["flops"] for row in ask(name, ":cost opcode")["rows"]}


@pytest.mark.parametrize("name", ["convolutional", "attention", "upsampling", "half", "looping"])
def test_the_converters_count_is_the_one_in_its_log(ask, converted, name):
    cost = ask(name, ":cost")
    count, differences = cost["converter"]["count"], cost["converter"]["differences"]
    assert count == int(converted[1][name][-1])
    assert count == cost["per_run"]["flops"] + sum(each["by"] for each in differences)


def test_an_open_size_is_marked_and_leaves_the_converter_without_a_count(ask, converted):
    cost = ask("open", ":cost")
    assert converted[1]["open"] == [] and cost["converter"]["count"] is None
    assert cost["partial"] and cost["missing"][0]["ops"] == ["fully_connected.0"]
    assert cost["total"]["flops"] == 2 * 64 * 32


def test_batched_products_count(ask):
    assert flops_by_opcode(ask, "attention")["BATCH_MATMUL"] == 2 * (2 * 2 * 3 * 3 * 8)


def test_a_counted_loop_is_multiplied_out_and_another_is_marked(ask):
    assert flops_by_opcode(ask, "looping")["FULLY_CONNECTED"] == len(range(0, 7, 2)) * 2 * 8 * 8
    assert ask("looping", ":cost")["per_run"]["unknown_loops"] == ["while.1"]


def write_one_op(path, code, inputs, output, options=None):
    """An input is a shape, or `None` if it is left out. A name for a code makes a custom op."""
    model, graph, op, kind = schema.ModelT(), schema.SubGraphT(), schema.OperatorT(), schema.OperatorCodeT()
    kind.builtinCode, kind.customCode = (schema.BuiltinOperator.CUSTOM, code) if isinstance(code, str) else (code, None)
    graph.tensors = [schema.TensorT() for _ in [*inputs, output]]
    for tensor, shape in zip(graph.tensors, [*inputs, output], strict=True):
        tensor.shape = shape
    op.inputs, op.outputs = [index if shape else -1 for index, shape in enumerate(inputs)], [len(inputs)]
    if options:
        op.builtinOptions2Type = getattr(schema.BuiltinOptions2, type(options).__name__.removesuffix("T"))
        op.builtinOptions2 = options
    graph.operators, model.subgraphs, model.operatorCodes = [op], [graph], [kind]
    write(path, model)


def write(path, model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def test_lstms_and_stablehlo_count_and_what_is_unknown_is_marked(ask, converted):
    def cost(*op):
        write_one_op(converted[0] / "one.tflite", *op)
        return ask("one", ":cost")

    steps, features, cells = 2 * 7, 3, 5
    inputs = [[2, 7, features], *4 * [[cells, features]], *4 * [[cells, cells]], *3 * [None], *4 * [[cells]]]
    lstm = cost(schema.BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM, inputs, [2, 7, cells])
    # Each gate has a product and a bias. The state takes two products and a sum, and the output one product.
    assert lstm["total"]["flops"] == steps * cells * (4 * (2 * (features + cells) + 1) + 4)
    assert lstm["converter"]["count"] == 0

    dot = schema.StablehloDotGeneralOptionsT()
    dot.lhsContractingDimensions, dot.rhsContractingDimensions = [0], [1]
    product = cost(schema.BuiltinOperator.STABLEHLO_DOT_GENERAL, [[7, 3], [5, 7]], [3, 5], dot)
    assert product["total"]["flops"] == 2 * 3 * 5 * 7

    for code, mark in [("ADD", "opaque_calls"), (schema.BuiltinOperator.SKIP_GRAM, "uncounted")]:
        unknown = cost(code, [[4]], [4])
        assert unknown["partial"] and unknown["total"][mark] == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["convolutional", "attention", "upsampling", "half"])
def test_the_arena_is_as_large_as_the_interpreters(ask, converted, name):
    kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    path = str(converted[0] / f"{name}.tflite")
    interpreter = tf.lite.Interpreter(path, num_threads=1, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    arrays = [interpreter.tensor(each["index"])() for each in interpreter.get_tensor_details() if each["shape"].size]
    # The arena starts with the input, and no gap in it is wider than its alignment.
    start = end = interpreter.tensor(interpreter.get_input_details()[0]["index"])().ctypes.data
    for address, size in sorted((array.ctypes.data, array.nbytes) for array in arrays):
        if start <= address < end + 64 and (address - start) % 64 == 0:
            end = max(end, address + size)
    memory = ask(name, ":memory")
    assert memory["estimated_arena_bytes"] == end - start
    assert sum(each["bytes"] for each in memory["buffers"]) == max(memory["live_bytes"]) <= end - start


def test_an_island_has_its_ops_its_cost_and_its_conversions(ask):
    found = ask("upsampling", ":quantization")
    [island] = found["islands"]

    def codes(ops):
        return [op["name"].split(".")[0] for op in ops]

    assert (codes(island["ops"]), codes(island["conversions"])) == (["sin", "round"], ["dequantize", "quantize"])
    assert (island["flops"], island["transcendentals"], island["converted_bytes"]) == (64, 64, 2 * 64 * 4)
    assert codes(found["other_conversions"]) == ["quantize", "dequantize"]
    assert found["methods"] == {"integer": 3}


@pytest.mark.parametrize(
    ("name", "method", "weights"),
    [("open", "dynamic_range", ("INT8", "per channel", 64 * 32)), ("half", "float16", ("FLOAT16", None, 2 * 64 * 32))],
)
def test_weights_that_are_quantized_alone_make_no_island(ask, name, method, weights):
    found = ask(name, ":quantization")
    assert (found["methods"], found["islands"]) == ({method: 1}, [])
    stored = [each for each in found["types"] if each["role"] == "weights"]
    assert [(each["dtype"], each["quantized"], each["bytes"]) for each in stored] == [weights]


def test_weights_that_share_a_buffer_count_once(ask, converted):
    model = schema.ModelT.InitFromPackedBuf((converted[0] / "half.tflite").read_bytes())
    model.subgraphs *= 2
    write(converted[0] / "twice.tflite", model)
    found = ask("twice", ":quantization")
    assert (found["methods"], found["weight_bytes"]) == ({"float16": 2}, 2 * 64 * 32)
