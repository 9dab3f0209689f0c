"""TF1's tensor arrays as tensor lists, which TF2's loops can differentiate. An array's flow becomes the list itself."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.ops import list_ops


def counts_from_zero(indices: Any) -> bool:
    if (known := tf.get_static_value(indices)) is not None:
        return bool(known.tolist() == [*range(len(known))])
    return indices.op.type == "Range" and [tf.get_static_value(indices.op.inputs[at]) for at in (0, 2)] == [0, 1]


def as_list_op(node: Any, inputs: list[Any]) -> list[Any]:
    """The results of a `TensorArray…V3` node. Its handle, which nothing needs any more, is the array's size."""
    kind, name = node.op.removeprefix("TensorArray").removesuffix("V3"), node.name
    dtype = node.attr["dtype"].type
    shape = tf.TensorShape(node.attr["element_shape"].shape if "element_shape" in node.attr else None)
    if kind == "" and not node.attr["dynamic_size"].b:
        return [inputs[0], list_ops.tensor_list_reserve(shape, inputs[0], tf.as_dtype(dtype), name=name)]
    if kind == "Size":
        return [inputs[0]]
    if kind == "Read":
        return [list_ops.tensor_list_get_item(inputs[2], inputs[1], tf.as_dtype(dtype), name=name)]
    if kind == "Write":
        return [list_ops.tensor_list_set_item(inputs[3], inputs[1], inputs[2], name=name)]
    # XLA has no gradient of a list's gather or scatter, so these two are only what `stack` and `unstack` make.
    if kind == "Gather" and counts_from_zero(inputs[1]):
        stacked = list_ops.tensor_list_stack(inputs[2], tf.as_dtype(dtype), element_shape=shape, name=name)
        return [stacked[: tf.size(inputs[1])]]
    if kind == "Scatter" and counts_from_zero(inputs[1]):
        padding = tf.zeros(tf.concat([[inputs[0] - tf.size(inputs[1])], tf.shape(inputs[2])[1:]], 0), inputs[2].dtype)
        rows = tf.concat([inputs[2], padding], 0)
        return [list_ops.tensor_list_from_tensor(rows, inputs[2].shape[1:], name=name)]
    raise ValueError("a TF1 tensor array must have a fixed size, and be read, written, stacked or unstacked")
