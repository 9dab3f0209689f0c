"""Builds a function's gradient as a graph. Nothing is run: there is no session, and no variable has a value."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import tensorflow as tf
from gradient_replay import STORED, Obstacle, Replay
from runner import cause, step
from tensorflow.core.framework import function_pb2
from tensorflow.python.ops.control_flow_ops import XLAControlFlowContext

# The ops among which a dead end is looked for.
SEARCHED = 200


def run(output: Path, file: str, sources: list[str], prefix: str) -> dict[str, Any]:
    """The file's last function is differentiated with respect to the input nodes that `sources` names."""
    library = function_pb2.FunctionDefLibrary.FromString(Path(file).read_bytes())
    with tf.Graph().as_default() as graph:
        # As under `jit_compile=True`, which changes how the gradients of loops and conditionals are built.
        XLAControlFlowContext().Enter()
        replay = Replay(graph, library)
        try:
            step("reading the function")
            inputs, outputs = replay.entry(library.function[-1])
            step("applying the gradient rules")
            results = differentiate(replay, outputs, {name: inputs[name] for name in sources})
        except Obstacle as obstacle:
            return {"obstacle": vars(obstacle)}
    definition = graph.as_graph_def()
    for node in definition.node:
        if node.name in replay.stored:
            node.op = "Const"
            del node.attr["shape"]
            node.attr["value"].CopyFrom(replay.stored[node.name].attr["value"])
            node.attr.pop(STORED, None)
    rename_functions(definition, prefix)
    (output / "gradient.pb").write_bytes(definition.SerializeToString())
    return {"made": {"results": results, "lost_rules": replay.lost_rules, "softmaxes": [*map(is_softmax, outputs)]}}


def differentiate(replay: Replay, outputs: list[Any], sources: dict[str, Any]) -> list[str | None]:
    sizes = [len(loop.inputs) for _, loop in replay.unbounded]
    try:
        gradients = tf.gradients(outputs, [*sources.values()])
    except Exception as error:
        if found := re.search(r"No gradient defined for operation ?'([^']+)' \(op type: (\w+)\)", str(error)):
            raise Obstacle("no_rule", found[1], found[2]) from error
        raise Obstacle("failed_rule", detail=cause(error)) from error
    for size, (name, loop) in zip(sizes, replay.unbounded):
        # It has gained lists that keep a value from each iteration, and XLA needs their length.
        if len(loop.inputs) > size:
            raise Obstacle("unbounded_loop", name)
    if all(gradient is None for gradient in gradients):
        raise dead_end(outputs)
    # An embedding's gradient is sparse, and a compiled function returns only tensors.
    return [
        None if gradient is None else tf.identity(tf.convert_to_tensor(gradient), name=f"gradients/{name}").name
        for name, gradient in zip(sources, gradients)
    ]


def is_softmax(tensor: Any) -> bool:
    while tensor.op.type in ("Identity", "Reshape", "Squeeze"):
        tensor = tensor.op.inputs[0]
    return bool(tensor.op.type == "Softmax")


def dead_end(outputs: list[Any]) -> Obstacle:
    """Names the op nearest to the outputs that passes no gradient on."""
    pending, seen = [tensor.op for tensor in outputs], set()
    for op in pending:
        operands = [each for each in op.inputs if each.dtype.is_floating or each.dtype in (tf.resource, tf.variant)]
        results = [each for each in op.outputs if each.dtype.is_floating][:1]
        try:
            passed = tf.gradients(results, operands) if operands and results else []
            blocks = all(each is None for each in passed) if passed else op.type == "Cast"
        except Exception:
            blocks = False
        if blocks:
            return Obstacle("no_flow", op.name, op.type)
        fresh = [each.op for each in operands if each.op not in seen]
        seen.update(fresh)
        pending += fresh[: SEARCHED - len(pending)]
    return Obstacle("no_flow")


def rename_functions(graph: Any, prefix: str) -> None:
    """The gradient's functions join those of the file, which TensorFlow has named in the same way."""
    nodes, names = [*graph.node], {function.signature.name for function in graph.library.function}
    for function in graph.library.function:
        function.signature.name = prefix + function.signature.name
        nodes += function.node_def
    for attr in (attr for node in nodes for attr in node.attr.values()):
        for callee in [attr.func] if attr.HasField("func") else attr.list.func:
            if callee.name in names:
                callee.name = prefix + callee.name
