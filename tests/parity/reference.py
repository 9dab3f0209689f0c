"""The Python route to a model's HLO and MLIR, which the parity tests and the benchmark hold tfx against.

python tests/parity/reference.py MODEL STAGE
"""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import tensorflow as tf


def load(path: Path, signature: str) -> tf.types.experimental.ConcreteFunction:
    if path.is_dir():
        model = tf.saved_model.load(str(path))
        function = model.signatures[signature]
        function.keeps_variables_alive = model
        return function
    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    read = {name for node in graph.node for name in node.input}
    feeds = [f"{node.name}:0" for node in graph.node if node.op == "Placeholder"]
    fetches = [f"{node.name}:0" for node in graph.node if node.name not in read]
    return tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph, name=""), []).prune(feeds, fetches)


def compiler_ir(
    path: Path, signature: str = "serving_default", size: int = 1, values: Mapping[str, list[int]] | None = None
) -> Callable[[str], str | bytes]:
    """A function from a stage's name to its IR. Each open dimension gets `size`."""
    function = load(path, signature)
    inputs = {tensor.op.name: tensor for tensor in function.inputs if tensor.dtype != tf.resource}
    arguments = [
        tf.constant((values or {}).get(name, 0), tensor.dtype, [size if dim is None else dim for dim in tensor.shape])
        for name, tensor in inputs.items()
    ]
    compiled = tf.function(
        lambda *tensors: function(**dict(zip(inputs, tensors, strict=True))) if path.is_dir() else function(*tensors),
        jit_compile=True,
    )
    stages: Callable[[str], str | bytes] = compiled.experimental_get_compiler_ir(*arguments)
    return stages


if __name__ == "__main__":
    model, stage = Path(sys.argv[1]), sys.argv[2]
    if stage == "tf_mlir":
        print(tf.mlir.experimental.convert_function(load(model, "serving_default"), show_debug_info=True))
    else:
        print(compiler_ir(model)(stage))
