"""Converts a function to TensorFlow Lite. It is run only on samples, and there are none unless the user has asked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from convert_compare import Sample, Samples, compare
from convert_frozen import Frozen, all_nodes, save, weight_bytes
from gradient_replay import Obstacle
from runner import Refusal, cause, step
from tensorflow.core.framework import function_pb2, graph_pb2
from tensorflow.lite.python.convert_phase import ConverterError
from tensorflow.lite.python.lite import TFLiteSavedModelConverterV2

OBSTACLES = {
    "table": "`{node}` is a lookup table, which only the model's start-up ops fill, and tfx runs none. "
    "Save a function that takes the result of the lookup as its input, and convert that",
    "tf1_control_flow": "the TF1 control flow around `{node}` has no form as functions",
    "unreadable": "TensorFlow does not take `{node}` ({op}): {detail}",
}


def run(
    output: Path,
    key: str,
    inputs: list[list[str]],
    outputs: list[str],
    quantize: str,
    count: int,
    random: dict[str, list[int]],
    compares: bool,
) -> dict[str, Any]:
    """`inputs` has the name and the node of each, and `random` the shape of each that samples.pb lacks."""
    step("reading the function")
    library = function_pb2.FunctionDefLibrary.FromString(Path("function.pb").read_bytes())
    with tf.Graph().as_default() as graph:
        try:
            nodes, results = Frozen(graph, library).entry(library.function[-1])
        except Obstacle as obstacle:
            if obstacle.kind == "no_rule":
                return {"refused": {"custom_ops": [{"op": obstacle.op, "nodes": [obstacle.node]}]}}
            raise Refusal("cannot be made: " + OBSTACLES[obstacle.kind].format(**vars(obstacle))) from obstacle
        fed = {name: nodes[node] for name, node in inputs}
        fetched = {name: tf.identity(result, node_name(name)) for name, result in zip(outputs, results)}
    definition = graph.as_graph_def()
    save(Path("frozen"), definition, key, fed, fetched)
    samples = samples_of(fed, count, random)

    step("converting")
    # `from_saved_model` ends in this, after it has loaded the model once more.
    converter = TFLiteSavedModelConverterV2("frozen", {"serve"}, [key])
    if quantize != "none":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if quantize == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if quantize == "int8":
        converter.representative_dataset = lambda: ((key, sample) for sample in samples("calibrating"))
    try:
        content = converter.convert()
    except ConverterError as error:
        return {"refused": refusal(str(error), definition)}
    except (RuntimeError, ValueError) as error:
        if quantize != "int8":
            raise
        raise Refusal(f"cannot be calibrated: {cause(error)}. Give samples that it runs on, with `--value`") from error
    (output / "model.tflite").write_bytes(content)
    comparison = compare(graph, fed, fetched, content, samples) if compares else {}
    return {"made": {"converter": tf.__version__, "weight_bytes": weight_bytes(definition), "comparison": comparison}}


def node_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]", "_", name).lstrip("_") or "output"


def samples_of(inputs: dict[str, Any], count: int, random: dict[str, list[int]]) -> Samples:
    constants = graph_pb2.GraphDef.FromString(Path("samples.pb").read_bytes()).node
    given = {node.name: tf.make_ndarray(node.attr["value"].tensor) for node in constants}

    def samples(purpose: str) -> Iterator[Sample]:
        generator = np.random.default_rng(0)
        for index in range(count):
            step(f"{purpose}, sample {index + 1} of {count}")
            sample = {name: array[index % len(array), ...] for name, array in given.items()}
            yield sample | {name: seeded(generator, inputs[name].dtype, shape) for name, shape in random.items()}

    return samples


def seeded(generator: Any, dtype: Any, shape: list[int]) -> Any:
    """Floats lie in 0 to 1. Integers are 0 or 1, so that they can serve as indices."""
    values = generator.random(shape) if dtype.is_floating or dtype.is_complex else generator.integers(2, size=shape)
    return np.asarray(values).astype("S" if dtype == tf.string else dtype.as_numpy_dtype)


def refusal(message: str, definition: Any) -> dict[str, Any]:
    nodes = all_nodes(definition)

    def listed(heading: str) -> list[str]:
        found = re.search(rf"^{heading}: (.*)", message, re.MULTILINE)
        return found[1].split(", ") if found else []

    def described(ops: list[str]) -> list[dict[str, Any]]:
        return [{"op": op, "nodes": [node.name for node in nodes if node.op == op]} for op in ops]

    flex, custom = listed("TF Select ops"), listed("Custom ops")
    if "Lowering tensor list ops is failed" in message:
        flex = sorted({node.op for node in nodes if node.op.startswith("TensorList")})
    # Each of MLIR's errors starts with a location, which can be pages long.
    first = re.search(r"error: (?:loc\(.*?\): )?(.*)", message)
    reason = None if flex or custom else cause(Exception(first[1] if first else message))
    return {"flex_ops": described(flex), "custom_ops": described(custom), "cause": reason}
