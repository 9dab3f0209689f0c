"""What a saved `While` node's functions tell of its state and of its length."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tensorflow as tf


class Reader:
    """Looks at a function's tensors through its `Identity` nodes."""

    def __init__(self, function: Any) -> None:
        self.nodes = {f"{node.name}:0": node for node in function.node_def}
        self.arguments = [argument.name for argument in function.signature.input_arg]
        self.results = [self.origin(result.name) for result in function.signature.output_arg]

    def origin(self, tensor: str) -> str:
        for _ in self.nodes:
            if tensor not in self.nodes or self.nodes[tensor].op != "Identity":
                break
            tensor = self.nodes[tensor].input[0]
        return tensor

    def operands(self, tensor: str, *ops: str) -> list[str]:
        """Empty unless one of these ops makes the tensor."""
        node = self.nodes.get(tensor)
        return [self.origin(name) for name in node.input if name[0] != "^"] if node and node.op in ops else []

    def constant(self, tensor: str) -> Any:
        node = self.nodes.get(tensor)
        return tf.make_ndarray(node.attr["value"].tensor).tolist() if node and node.op == "Const" else None


def varying_state(function: Any) -> set[int]:
    body = Reader(function)
    return {index for index, argument in enumerate(body.arguments) if body.results[index] != argument}


def bound_of(condition: Any, function: Any, inputs: list[Any], was_frame: bool) -> Any:
    """The `maximum_iterations` that the loop has under `jit_compile=True`, or `None`."""
    body = Reader(function)
    # `tf.while_loop` puts a counter and the bound first, and the bound is -1 if there is none.
    if len(inputs) > 1 and "loop_counter" in body.arguments[0] and tf.get_static_value(inputs[1]) != -1:
        return inputs[1]
    # TF1 keeps the bound only in the condition. Keras 2 gives none to a recurrent layer unless it is traced for XLA.
    indices = [body.operands(tensor, "TensorListGetItem")[1:2] for tensor in body.nodes]
    found = counters(Reader(condition), body, inputs)
    return next((limit for counter, limit in found if was_frame or [counter] in indices), None)


def counters(condition: Reader, body: Reader, inputs: list[Any]) -> Iterator[tuple[str, Any]]:
    """The arguments of the body that count from 0 and must stay below a fixed limit, each with that."""
    terms = condition.results[:1]
    for term in terms:
        terms += condition.operands(term, "LogicalAnd")
        counter, limit = condition.operands(term, "Less") or ["", ""]
        if counter not in condition.arguments:
            continue
        index = condition.arguments.index(counter)
        before, step = body.operands(body.results[index], "Add", "AddV2") or ["", ""]
        start = tf.get_static_value(inputs[index])
        if before != body.arguments[index] or body.constant(step) != 1 or start is None or start.tolist() != 0:
            continue
        if isinstance(condition.constant(limit), int):
            yield before, condition.constant(limit)
        elif (
            limit in condition.arguments and body.results[at := condition.arguments.index(limit)] == body.arguments[at]
        ):
            yield before, inputs[at]
