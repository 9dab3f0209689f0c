"""Writes the files here, and what their own Keras predicts for an input of ones. It needs tf_keras and JAX."""

import json
import os
from pathlib import Path

os.environ["KERAS_BACKEND"] = "jax"

import keras  # noqa: E402
import numpy as np  # noqa: E402
import tf_keras  # noqa: E402

HERE = Path(__file__).parent

keras.utils.set_random_seed(0)
new = keras.Sequential([keras.Input([4], name="x"), keras.layers.Dense(3, "tanh"), keras.layers.Dense(2)])
new.save(HERE / "jax.keras")

tf_keras.utils.set_random_seed(0)
layers = tf_keras.layers
old = tf_keras.Sequential([tf_keras.Input([4, 1], name="x"), layers.SeparableConv1D(2, 2), layers.LSTM(2)])
old.compile("adam", "mse", metrics=["mae"])
old.save(HERE / "keras2.h5")

predicted = {"jax.keras": new(np.ones([1, 4])), "keras2.h5": old(np.ones([1, 4, 1]))}
(HERE / "predicted.json").write_text(json.dumps({name: np.ravel(y).tolist() for name, y in predicted.items()}) + "\n")
