"""The parts of the benchmarks that need TensorFlow or jaxlib in the process.

python benches/peers.py TASK PATH
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import flatbuffers
import numpy as np
import tensorflow as tf
from jaxlib import _hlo
from tensorflow.lite.python import schema_py_generated as lite
from tensorflow.python.framework import graph_to_function_def

tf1 = tf.compat.v1


def time_import(path: Path) -> None:
    """Importing is how TensorFlow infers a graph's shapes. Reading and parsing the file are not counted."""
    content = path.read_bytes()
    graph = (
        tf1.MetaGraphDef.FromString(content).graph_def if path.suffix == ".meta" else tf1.GraphDef.FromString(content)
    )
    with tf.Graph().as_default():
        start = time.perf_counter()
        tf.import_graph_def(graph, name="")
        print(json.dumps({"import": time.perf_counter() - start}))


def time_compile(path: Path) -> None:
    """The function is traced already, and XLA has compiled another."""
    sys.path.append(str(Path(__file__).parents[1] / "tests/parity"))
    import reference

    tf.function(lambda x: x + 1, jit_compile=True)(tf.ones([1]))
    stages = reference.compiler_ir(path)
    start = time.perf_counter()
    stages("optimized_hlo")
    print(json.dumps({"compile": time.perf_counter() - start}))


def time_parse(path: Path) -> None:
    text = path.read_text()
    start = time.perf_counter()
    module = _hlo.hlo_module_from_text(text)
    print(json.dumps({"parse": time.perf_counter() - start, "module": module.name}))


def write_blocks(path: Path) -> None:
    """A chain of residual blocks of 11 nodes, as many as the file's name says, each with a computed reshape."""
    with tf.Graph().as_default() as template:
        x = tf1.placeholder(tf.float32, [None, None, 8], "x")
        flat = tf.nn.bias_add(tf.reshape(x, [-1, 8]) @ tf.ones([8, 8]), tf.ones([8]))
        tf.add(x, tf.reshape(tf.tanh(tf.nn.relu(flat)), tf.shape(x)), "y")
    graph, last = template.as_graph_def(), "x"
    del graph.node[1:]
    body = template.as_graph_def().node[1:]
    for block in range(int(path.stem.split("_")[1])):
        scope = f"stage_{block // 100}/block_{block}"
        for node in body:
            inputs = [last if name == "x" else f"{scope}/{name}" for name in node.input]
            graph.node.add(name=f"{scope}/{node.name}", op=node.op, input=inputs, attr=node.attr)
        last = f"{scope}/y"
    path.write_bytes(graph.SerializeToString())


def write_dense(path: Path) -> None:
    """A frozen chain of dense layers of 4 MiB, as many as the file's name says."""
    with tf.Graph().as_default() as graph:
        x, random = tf1.placeholder(tf.float32, [None, 1024], "x"), np.random.default_rng(0)
        for _ in range(int(path.stem.split("_")[1])):
            x = tf.tanh(x @ tf.constant(random.random([1024, 1024], np.float32)))
    path.write_bytes(graph.as_graph_def().SerializeToString())


def write_function(path: Path) -> None:
    """The chain of `write_dense` with as many layers, as the `FunctionDef` that `library.py` compiles."""
    source = path.with_name(path.name.replace("function", "dense"))
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf1.GraphDef.FromString(source.read_bytes()), name="")
    ops = graph.get_operations()
    function = graph_to_function_def.graph_to_function_def(graph, ops, ops[0].outputs, ops[-1].outputs)
    function.signature.name = "main"
    path.write_bytes(function.SerializeToString())


def write_mobilenet(path: Path) -> None:
    """MobileNetV2 as TensorFlow Lite, with random weights, for images as wide as the file's name says."""
    width = int(path.stem.split("_")[1])
    model = tf.keras.applications.MobileNetV2((width, width, 3), weights=None)
    path.write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())


def write_layers(path: Path) -> None:
    """TensorFlow Lite's chain of dense layers of 4 MiB, as many as the file's name says, in one FlatBuffer."""
    count, random = int(path.stem.split("_")[1]), np.random.default_rng(0)
    weights = (random.random(1024 * 1024, np.float32).view(np.uint8) for _ in range(count))
    tensors = [lite.TensorT(name=f"x{layer}", shape=[1, 1024]) for layer in range(count + 1)]
    tensors += [lite.TensorT(name=f"w{layer}", shape=[1024, 1024], buffer=layer + 1) for layer in range(count)]
    ops = [lite.OperatorT(inputs=[layer, count + 1 + layer, -1], outputs=[layer + 1]) for layer in range(count)]
    dense = lite.BuiltinOperator.FULLY_CONNECTED
    model = lite.ModelT(
        version=3,
        operatorCodes=[lite.OperatorCodeT(deprecatedBuiltinCode=dense, builtinCode=dense)],
        subgraphs=[lite.SubGraphT(name="main", tensors=tensors, operators=ops, inputs=[0], outputs=[count])],
        buffers=[lite.BufferT(), *(lite.BufferT(data=data) for data in weights)],
    )
    builder = flatbuffers.Builder((count + 1) << 22)
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(memoryview(builder.Bytes)[builder.Head() :])


TASKS: dict[str, Callable[[Path], None]] = {
    "import": time_import,
    "compile": time_compile,
    "parse": time_parse,
    "blocks": write_blocks,
    "dense": write_dense,
    "function": write_function,
    "mobilenet": write_mobilenet,
    "layers": write_layers,
}

if __name__ == "__main__":
    TASKS[sys.argv[1]](Path(sys.argv[2]))
