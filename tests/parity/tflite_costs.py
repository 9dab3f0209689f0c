"""Converts the models of test_tflite_costs.py into a folder. It is a process of its own, for the converter's log."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

random = np.random.default_rng(0)


def weights(*shape: int) -> np.ndarray:
    return random.normal(scale=0.2, size=shape).astype(np.float32)


def convolutional(image: Any) -> Any:
    wide = tf.nn.relu(tf.nn.conv2d(image, weights(3, 3, 3, 8), 2, "SAME") + weights(8))
    deep = tf.nn.depthwise_conv2d(wide, weights(3, 3, 8, 1), [1, 1, 1, 1], "SAME") + weights(8)
    pooled = tf.nn.avg_pool2d(wide + tf.sigmoid(deep), 2, 2, "VALID")
    return tf.nn.softmax(tf.reshape(pooled, (-1, 8)) @ weights(8, 5))


def attention(tokens: Any) -> Any:
    query, key, value = (tf.reshape(tokens @ weights(8, 8) + weights(8), (2, 3, 8)) for _ in range(3))
    mixed = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) / 3) @ value
    return tf.tanh(tf.math.l2_normalize(mixed, -1) - query)


def upsampling(image: Any) -> Any:
    large = tf.nn.conv2d_transpose(image, weights(3, 3, 4, 3), (1, 8, 8, 4), 2) + weights(4)
    # These two have no kernels for integers.
    waves = tf.round(tf.sin(tf.nn.max_pool2d(large, 2, 2, "VALID")))
    return tf.nn.conv2d(waves, weights(1, 1, 4, 6), 1, "SAME")


def dense(row: Any) -> Any:
    return row @ weights(64, 32)


def looping(row: Any) -> Any:
    matrix = weights(8, 8)
    row = tf.while_loop(lambda turn, _: turn < 7, lambda turn, row: (turn + 2, row @ matrix), (0, row))[1]
    return tf.while_loop(lambda row: row[0, 0] < 9, lambda row: (tf.exp(row),), (row,))[0]


# The log has the exact count only below 10,000.
MODELS: dict[str, tuple[Callable[[Any], Any], tuple[int | None, ...], str]] = {
    "convolutional": (convolutional, (1, 4, 4, 3), ""),
    "attention": (attention, (6, 8), ""),
    "upsampling": (upsampling, (1, 4, 4, 3), "int8"),
    "open": (dense, (None, 64), "dynamic"),
    "half": (dense, (1, 64), "float16"),
    "looping": (looping, (1, 8), ""),
}


def convert(network: Callable[[Any], Any], shape: Any, quantize: str) -> bytes:
    function = tf.function(network, autograph=False).get_concrete_function(tf.TensorSpec(shape))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if quantize else []
    if quantize == "int8":
        converter.representative_dataset = lambda: ([5 * weights(*shape)] for _ in range(4))
    if quantize == "float16":
        converter.target_spec.supported_types = [tf.float16]
    return bytes(converter.convert())


if __name__ == "__main__":
    for name, model in MODELS.items():
        print(f"\nconverting {name}", file=sys.stderr, flush=True)
        (Path(sys.argv[1]) / f"{name}.tflite").write_bytes(convert(*model))
