"""What a saved `While` node's functions tell of its state and of its length."""

from __future__ import annotations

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

    def is_one(self, tensor: str) -> bool:
        node = self.nodes.get(tensor)
        return bool(node and node.op == "Const" and node.attr["value"].tensor.int_val == [1])


def varying_state(function: Any) -> set[int]:
    body = Reader(function)
    return {index for index, argument in enumerate(body.arguments) if body.results[index] != argument}


def bound_of(condition: Any, body: Any, inputs: list[Any]) -> Any:
    """The `maximum_iterations` that the loop has under `jit_compile=True`, or `None`."""
    reader = Reader(body)
    # `tf.while_loop` puts a counter and the bound first, and the bound is -1 if there is none.
    if len(inputs) > 1 and "loop_counter" in reader.arguments[0] and tf.get_static_value(inputs[1]) != -1:
        return inputs[1]
    return sequence_length(Reader(condition), reader, inputs)


def sequence_length(condition: Reader, body: Reader, inputs: list[Any]) -> Any:
    """Keras 2 bounds a recurrent layer only when it is traced for XLA. Such a loop reads a list from start to end."""
    compared = condition.operands(condition.results[0], "Less")
    if not compared or not set(compared) <= set(condition.arguments):
        return None
    time, limit = map(condition.arguments.index, compared)
    added = body.operands(body.results[time], "Add", "AddV2")
    counts = added[:1] == [body.arguments[time]] and body.is_one(added[1]) and tf.get_static_value(inputs[time]) == 0
    reads = any(body.operands(tensor, "TensorListGetItem")[1:2] == [body.arguments[time]] for tensor in body.nodes)
    return inputs[limit] if counts and reads and body.results[limit] == body.arguments[limit] else None
