"""Builds a function again with constants for its variables, and saves it as a model that has no start-up op."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import tensorflow as tf
from gradient_replay import Built, Obstacle, Replay
from tensorflow.core.protobuf import saved_model_pb2

TABLES = ("HashTable", "MutableHashTable", "MutableDenseHashTable")


class Frozen(Replay):
    """A variable's value is passed around in place of its handle."""

    def plain(self, node: Any, inputs: list[Any], ports: list[int]) -> Built:
        if node.op.startswith(TABLES):
            raise Obstacle("table", node.name, node.op)
        if node.op in ("ReadVariableOp", "DisableCopyOnRead"):
            return {0: inputs[0]}, []
        if node.op == "TensorListFromTensor" and inputs[0].shape[1:].is_fully_defined():
            # The saved shape of its elements lacks the sizes that the user has given.
            inputs = [inputs[0], tf.constant(inputs[0].shape[1:].as_list(), inputs[1].dtype)]
        if node.op == "TensorListReserve" and (sizes := tf.get_static_value(inputs[0])) is not None and -1 in sizes:
            # The converter refuses a shape that is partly known, and takes an unknown one from the first write.
            inputs = [tf.constant(-1, inputs[0].dtype), inputs[1]]
        if node.op == "ResourceGather":
            batch = node.attr["batch_dims"].i
            result = tf.gather(*inputs, axis=batch, batch_dims=batch, name=node.name)
        elif node.op == "ResourceGatherNd":
            result = tf.gather_nd(*inputs, name=node.name)
        elif node.op == "VariableShape":
            result = tf.shape(inputs[0], tf.as_dtype(node.attr["out_type"].type or tf.int32), name=node.name)
        elif node.op == "VarIsInitializedOp":
            result = tf.constant(True, name=node.name)
        else:
            return super().plain(node, inputs, ports)
        return {0: result}, [result.op]

    def invariants(self, node: Any, body: Any, inputs: list[Any], carried: list[int]) -> list[Any]:
        """The sizes that the user has given hold in a loop whose body keeps them. Its lists need Flex otherwise."""
        once = tf.function(lambda: self.inline(body, inputs, carried)[0], autograph=False).get_concrete_function()
        shapes = [inputs[index].shape for index in carried]
        if all(after.is_subtype_of(before) for before, after in zip(shapes, once.output_shapes)):
            return shapes
        return super().invariants(node, body, inputs, carried)

    def bound(self, node: Any, condition: Any, body: Any, inputs: list[Any]) -> None:
        """Only a gradient needs one, and it would add ops to each iteration."""


def save(folder: Path, definition: Any, key: str, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta_graph = model.meta_graphs.add(graph_def=definition)
    meta_graph.meta_info_def.tags.append("serve")
    signature = meta_graph.signature_def[key]
    for ports, tensors in [(signature.inputs, inputs), (signature.outputs, outputs)]:
        for name, tensor in tensors.items():
            ports[name].name, ports[name].dtype = tensor.name, tensor.dtype.as_datatype_enum
            ports[name].tensor_shape.CopyFrom(tensor.shape.as_proto())
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())


def all_nodes(definition: Any) -> list[Any]:
    return [*definition.node, *(node for function in definition.library.function for node in function.node_def)]


def weight_bytes(definition: Any) -> int:
    """Those of the constants that something reads."""
    nodes = all_nodes(definition)
    read = {name.partition(":")[0] for node in nodes for name in node.input}
    tensors = [node.attr["value"].tensor for node in nodes if node.op == "Const" and node.name in read]
    return sum(
        math.prod(dim.size for dim in tensor.tensor_shape.dim) * tf.as_dtype(tensor.dtype).size for tensor in tensors
    )
