"""Traces the functions that a Keras model's `predict` and `fit` compile with `jit_compile=True`. Neither is run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import keras_patches
import keras_ports
import meta_graph
import tensorflow as tf
from keras_load import Loaded, needs_objects, unknown_name
from keras_ports import Port
from meta_graph import Signature
from runner import Refusal, cause, step


def write(prefix: Path, loaded: Loaded) -> dict[str, list[str]]:
    model = loaded.model
    notes: list[str] = []
    keras_patches.apply()
    problems = [loaded.problem] if loaded.problem else []
    step("tracing predict")
    inputs = keras_ports.inputs(model, notes)
    try:
        function = trace("predict", lambda x: model.predict_step((x,)), inputs)
    except Exception as error:
        advice = "`--custom-objects FILE.py` runs the file that defines it"
        advice = advice if "is not defined" in str(error) else "tfx needs a model that works on the TensorFlow backend"
        raise Refusal(f"cannot be traced: {cause(error)}. {advice}") from error
    outputs = keras_ports.outputs(model, function.structured_outputs)
    signatures = [signature("predict", function, inputs, [port.name for port in tf.nest.flatten(outputs)])]

    if getattr(model, "optimizer", None) is not None:
        step("tracing train_step")
        try:
            signatures.append(train_step(model, inputs, outputs, notes))
            if loaded.has_new_optimizer:
                notes.append("the optimizer's state is new, since Keras 3 does not restore it")
        except Exception as error:
            name = unknown_name(error)
            problems.append(f"it {needs_objects([name])}" if name else f"it cannot be traced: {cause(error)}")
    elif not problems:
        notes.append("there is no train_step, since the model was saved without `compile`")

    step("writing its graph")
    layers = list(model._flatten_layers())
    tables = [each for layer in layers for each in vars(layer).values() if isinstance(each, tf.lookup.StaticHashTable)]
    trainable = {id(getattr(each, "_value", each).handle) for each in model.trainable_variables}
    meta_graph.write(prefix, signatures, variable_names(model), trainable, tables)
    return {"notes": notes, "problems": [f"there is no train_step, since {problem}" for problem in problems]}


def train_step(model: Any, inputs: Any, outputs: Any, notes: list[str]) -> Signature:
    data: tuple[Any, ...] = (inputs,)
    # With no loss for its outputs, a model may still add its own.
    if model.loss:
        keras_ports.link_open_sizes(lambda x: model.predict_step((x,)), inputs, outputs)
        data += (keras_ports.labels(model, outputs),)
    function = trace("train_step", model.train_step, data if model.loss else inputs)
    if model.loss:
        notes.append("the labels' types and shapes are assumed from the loss")
    results = keras_ports.named(function.structured_outputs, lambda key, _: key or "result")
    return signature("train_step", function, data, tf.nest.flatten(results))


def trace(name: str, body: Any, ports: Any) -> Any:
    """The gradient of a loop is built in another way for XLA, so `jit_compile` matters even to a trace."""
    flat = tf.nest.flatten(ports)

    @tf.autograph.experimental.do_not_convert
    def function(*tensors: Any) -> Any:
        # Keras calls its steps in this way, which turns AutoGraph on inside.
        return tf.distribute.get_strategy().run(body, args=(tf.nest.pack_sequence_as(ports, tensors),))

    function.__name__ = name
    specs = [tf.TensorSpec(port.shape, port.dtype, meta_graph.node_name(port.name)) for port in flat]
    return tf.function(function, jit_compile=True).get_concrete_function(*specs)


def signature(name: str, function: Any, inputs: Any, outputs: list[str]) -> Signature:
    ports: list[Port] = tf.nest.flatten(inputs)
    return Signature(name, function, [(port.name, port.equals) for port in ports], outputs)


def variable_names(model: Any) -> dict[int, str]:
    """Keras 3 keeps a variable's path outside TensorFlow's variable."""
    optimizer = getattr(model, "optimizer", None)
    variables = [*model.variables, *getattr(model, "metrics_variables", []), *getattr(optimizer, "_variables", [])]
    return {id(each._value.handle): each.path for each in variables if hasattr(each, "path")}
