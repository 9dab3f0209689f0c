"""Writes the TensorFlow Lite samples: one small network, as floats and as int8. Needs TensorFlow."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

random = np.random.default_rng(0)
IMAGE = (1, 16, 16, 3)


def weights(*shape: int) -> np.ndarray:
    return random.normal(scale=0.2, size=shape).astype(np.float32)


FILTERS, BIAS, DENSE = weights(3, 3, 3, 8), weights(8), weights(512, 10)


def network(image: tf.Tensor) -> dict[str, tf.Tensor]:
    features = tf.nn.relu(tf.nn.conv2d(image, FILTERS, 1, "SAME", name="conv") + BIAS, name="features")
    pooled = tf.nn.max_pool2d(features, 2, 2, "VALID", name="pooled")
    # The runtime has this for floats alone, so it stays an island in the int8 model.
    levels = tf.round(pooled, name="levels")
    return {"classes": tf.nn.softmax(tf.reshape(levels, (1, 512)) @ DENSE, name="classes")}


def images() -> Iterator[list[np.ndarray]]:
    return ([5 * weights(*IMAGE)] for _ in range(20))


def main() -> None:
    module = tf.Module()
    module.network = tf.function(network, input_signature=[tf.TensorSpec(IMAGE)])
    for name in ("cnn", "cnn_int8"):
        converter = tf.lite.TFLiteConverter.from_concrete_functions([module.network.get_concrete_function()], module)
        if name == "cnn_int8":
            converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], images
        (Path(__file__).parent / f"{name}.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main()
