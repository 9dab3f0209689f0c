"""Writes traced functions as the signatures of a MetaGraphDef, with a checkpoint whose keys are its variables' nodes.

A SavedModel would add functions that save and restore, which take longer to trace than the model does.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import variable_pb2
from tensorflow.core.protobuf import meta_graph_pb2


@dataclass
class Signature:
    name: str
    function: Any
    # For each argument, its name and, by axis, the names that its open dimensions share with another argument's.
    inputs: list[tuple[str, dict[int, str]]]
    outputs: list[str]


def write(
    prefix: Path, signatures: list[Signature], names: dict[int, str], trainable: set[int], tables: list[Any]
) -> None:
    """`names` and `trainable` know a variable by the id of its handle."""
    meta_graph = meta_graph_pb2.MetaGraphDef()
    meta_graph.meta_info_def.tensorflow_version = tf.__version__
    variables = {id(each.handle): each for signature in signatures for each in signature.function.variables}
    tables_by_handle = {id(table.resource_handle): table for table in tables}
    captured: dict[int, Any] = {}

    def capture(tensor: Any) -> Any:
        if (variable := variables.get(id(tensor))) is not None:
            name = node_name(names.get(id(tensor), variable.name.split(":")[0]))
            return tf.raw_ops.VarHandleOp(dtype=variable.dtype, shape=variable.shape, shared_name=name, name=name)
        if (table := tables_by_handle.get(id(tensor))) is not None:
            return tf.raw_ops.HashTableV2(key_dtype=table.key_dtype, value_dtype=table.value_dtype, name="table")
        return tf.constant(tensor.numpy(), tensor.dtype, name="captured")

    with tf.Graph().as_default() as graph:
        for signature in signatures:
            for tensor in signature.function.captured_inputs:
                if id(tensor) not in captured:
                    captured[id(tensor)] = capture(tensor)
            add_call(signature, captured, meta_graph.signature_def[signature.name])
    meta_graph.graph_def.CopyFrom(graph.as_graph_def(add_shapes=True))
    for function in meta_graph.graph_def.library.function:
        if any(function.signature.name == signature.function.name.decode() for signature in signatures):
            # They were traced as for XLA. Left so, they could neither be clustered nor be run without it.
            for attr in ["_XlaMustCompile", "_noinline"]:
                function.attr.pop(attr, None)
    listed = meta_graph.collection_def["trainable_variables"].bytes_list
    listed.SetInParent()
    for key in (key for key in captured if key in trainable):
        listed.value.append(variable_pb2.VariableDef(variable_name=captured[key].name).SerializeToString())
    prefix.with_suffix(".meta").write_bytes(meta_graph.SerializeToString())

    used = [(captured[key].op.name, variable) for key, variable in variables.items() if key in captured]
    keys, values = [key for key, _ in used], [variable.value() for _, variable in used]
    if used:
        tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=keys, shape_and_slices=[""] * len(keys), tensors=values)


def add_call(signature: Signature, captured: dict[int, Any], definition: Any) -> None:
    function = signature.function
    arguments = []
    for (name, shared), tensor in zip(signature.inputs, function.inputs):
        argument = tf.compat.v1.placeholder(tensor.dtype, tensor.shape, node_name(f"{signature.name}_{name}"))
        if shared:
            dims = [shared.get(axis, "").encode() for axis in range(tensor.shape.rank)]
            argument.op._set_attr("_dim_names", tf.compat.v1.AttrValue(list={"s": dims}))
        describe(definition.inputs, name, argument, tensor.shape)
        arguments.append(argument)
    function.add_to_graph()
    results = tf.raw_ops.StatefulPartitionedCall(
        args=arguments + [captured[id(tensor)] for tensor in function.captured_inputs],
        Tout=[tensor.dtype for tensor in function.outputs],
        f=tf.compat.v1.NameAttrList(name=function.name),
        name=signature.name,
    )
    for name, result, tensor in zip(signature.outputs, results, function.outputs):
        describe(definition.outputs, name, result, tensor.shape)


def describe(ports: Any, name: str, tensor: Any, shape: tf.TensorShape) -> None:
    while name in ports:
        name += "_"
    tensor.set_shape(shape)
    ports[name].name = tensor.name
    ports[name].dtype = tensor.dtype.as_datatype_enum
    ports[name].tensor_shape.CopyFrom(shape.as_proto())


def node_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_./-]", "_", name).lstrip("_/-") or "unnamed"
