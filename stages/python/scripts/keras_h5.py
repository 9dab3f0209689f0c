"""Makes up for what Keras 3 gets wrong in .h5 files. The file is tfx's own copy."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import keras_code

# Arguments that Keras 2 saved and Keras 3 rejects, each with the value at which it does nothing.
RECURRENT = {"time_major": False}
UNGROUPED = {"groups": 1}
IDLE_ARGUMENTS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(["RNN", "SimpleRNN", "GRU", "LSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"], RECURRENT),
    **dict.fromkeys(["DepthwiseConv1D", "DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D"], UNGROUPED),
    **dict.fromkeys(["Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose"], UNGROUPED),
}

# Older versions of Keras 3 do not find these losses by their short names.
LONG_NAMES = {
    "mse": "mean_squared_error",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "msle": "mean_squared_logarithmic_error",
    "kld": "kl_divergence",
}


def update(path: Path, model: dict[str, Any], training: Any) -> None:
    """Rewrites the configs of a file from Keras 2."""
    import h5py

    for layer in keras_code.objects(model):
        kind, config = str(layer["class_name"]), layer.get("config")
        if kind in IDLE_ARGUMENTS and isinstance(config, dict):
            idle = [name for name, value in IDLE_ARGUMENTS[kind].items() if config.get(name) == value]
            # These layers have no weight called `kernel`.
            if kind.startswith(("Depthwise", "Separable")):
                idle += [
                    name for name in config if name in ["kernel_initializer", "kernel_regularizer", "kernel_constraint"]
                ]
            for name in idle:
                del config[name]
    for metric in keras_code.objects(training):
        if metric["class_name"] == "MeanMetricWrapper" and isinstance(name := metric["config"].get("fn"), str):
            metric["config"]["fn"] = {"module": "keras.metrics", "class_name": "function", "config": name}
    with h5py.File(path, "r+") as file:
        if training:
            # Keras 2 has a list of metrics for each output, even where there is only one.
            if isinstance(metrics := training.get("metrics"), list) and [type(each) for each in metrics] == [list]:
                training["metrics"] = metrics[0]
            file.attrs["training_config"] = json.dumps(training | {"loss": spelled_out(training.get("loss"))})
        file.attrs["model_config"] = json.dumps(model)


def spelled_out(loss: Any) -> Any:
    if isinstance(loss, list):
        return [spelled_out(each) for each in loss]
    if isinstance(loss, dict) and "class_name" not in loss:
        return {output: spelled_out(each) for output, each in loss.items()}
    return LONG_NAMES.get(loss, loss) if isinstance(loss, str) else loss


def renew_optimizer(model: Any) -> None:
    """Keras 3 builds the optimizer for no weights, so it drops the saved state and could not train."""
    model.optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
