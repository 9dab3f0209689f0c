"""The inputs, outputs and labels of a Keras model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf
from runner import Refusal

# Sizes that a model is unlikely to make of one another.
PROBES = [211, 223, 227, 229, 233, 239, 241, 251]


@dataclass
class Port:
    name: str
    shape: list[int | None]
    dtype: str
    # By axis, the input's dimension that an open one is equal to.
    equals: dict[int, str] = field(default_factory=dict)


def inputs(model: Any, notes: list[str]) -> Any:
    """Ports, nested as the model takes them."""
    tensors = getattr(model, "inputs", None)
    if not tensors:
        return built_inputs(model, notes)
    if any(getattr(tensor, "sparse", False) or getattr(tensor, "ragged", False) for tensor in tensors):
        raise Refusal("has a sparse or ragged input, which XLA does not take")
    is_sequential = any(kind.__name__ == "Sequential" for kind in type(model).__mro__)
    nested = tensors[0] if is_sequential and len(tensors) == 1 else model.input
    # A Sequential model with no Input records the size of the first batch that it saw.
    opens_batch = is_sequential and not any(getattr(layer, "stateful", False) for layer in model._flatten_layers())

    def port(key: str | None, tensor: Any) -> Port:
        shape = [None if axis == 0 and opens_batch else size for axis, size in enumerate(tensor.shape)]
        return Port(key or tensor._keras_history[0].name, shape, tf.as_dtype(tensor.dtype).name)

    return named(nested, port)


def built_inputs(model: Any, notes: list[str]) -> Any:
    """A subclassed model records only the shapes that it was built with."""

    def ports(name: str, shape: Any) -> Any:
        if isinstance(shape, dict):
            return {key: ports(key, each) for key, each in shape.items()}
        if any(isinstance(each, (list, tuple, dict)) for each in shape):
            return [ports(f"{name}_{index}", each) for index, each in enumerate(shape)]
        return Port(name, [None, *shape[1:]], "float32")

    shape = (model.get_build_config() or {}).get("input_shape")
    if not shape:
        raise Refusal("does not say what its inputs are. Give the model a `keras.Input`, or call it before you save it")
    notes.append("the file does not give the inputs' types, so they are assumed to be f32")
    return ports("inputs", shape)


def outputs(model: Any, nested: Any) -> Any:
    """Ports for what the model has returned."""
    count = len(tf.nest.flatten(nested))
    names = list(getattr(model, "output_names", None) or [])
    if len(set(names)) != count:
        names = ["output"] if count == 1 else [f"output_{index}" for index in range(count)]
    unused = iter(names)

    def port(key: str | None, tensor: Any) -> Port:
        name = next(unused)
        return Port(key or name, list(tensor.shape) if tensor.shape.rank is not None else [None], tensor.dtype.name)

    return named(nested, port)


def named(nested: Any, port: Any) -> Any:
    """A dict's keys are names."""
    is_flat_dict = isinstance(nested, dict) and not any(map(tf.nest.is_nested, nested.values()))
    keys = iter(sorted(nested) if is_flat_dict else [])
    return tf.nest.map_structure(lambda tensor: port(next(keys, None), tensor), nested)


def labels(model: Any, results: Any) -> Any:
    """The file does not describe them, so they are what each output's loss usually takes."""
    flat: list[Port] = tf.nest.flatten(results)
    losses = model.loss

    def label(index: int, output: Port) -> Port:
        if isinstance(losses, dict) and output.name in losses:
            loss = losses[output.name]
        else:
            each = tf.nest.flatten(losses)
            loss = each[index] if len(each) == len(flat) else each[0]
        kinds = [loss] if isinstance(loss, str) else [getattr(loss, "__name__", ""), type(loss).__name__]
        kinds.append(getattr(getattr(loss, "fn", None), "__name__", ""))
        kind = " ".join(kinds).lower().replace("_", "")
        name = "labels" if len(flat) == 1 else f"{output.name}_labels"
        if "sparsecategorical" in kind or "circle" in kind:
            return Port(name, output.shape[:-1], "int32", output.equals)
        if "ctc" in kind.split():
            return Port(name, [output.shape[0], None], "int32")
        return Port(name, output.shape, "float64" if output.dtype == "float64" else "float32", output.equals)

    return tf.nest.pack_sequence_as(results, [label(index, output) for index, output in enumerate(flat)])


def link_open_sizes(call: Any, arguments: Any, results: Any) -> None:
    """Finds the outputs' open sizes that are an input's, such as a sequence's length, by a trace with sizes put in."""
    if not any(None in port.shape[1:] for port in tf.nest.flatten(results)):
        return
    # Inputs often must agree, so all get the same size on the same axis.
    names: dict[int, str] = {}

    def probe(port: Port) -> tf.TensorSpec:
        shape = list(port.shape)
        for axis in range(1, min(len(shape), len(PROBES))):
            if shape[axis] is None:
                shape[axis] = PROBES[axis]
                names.setdefault(PROBES[axis], f"{port.name}_{axis}")
        return tf.TensorSpec(shape, port.dtype)

    try:
        traced = tf.function(call, autograph=False).get_concrete_function(tf.nest.map_structure(probe, arguments))
    except Exception:
        return
    for port, tensor in zip(tf.nest.flatten(results), traced.outputs):
        sizes = list(tensor.shape) if tensor.shape.rank == len(port.shape) else []
        port.equals = {axis: names[size] for axis, size in enumerate(sizes) if size in names and not port.shape[axis]}
