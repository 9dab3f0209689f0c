"""Two changes to how Keras uses TensorFlow, neither of which changes what a trace computes."""

from __future__ import annotations

import sys
from typing import Any

import tensorflow as tf

FUNCTION = tf.function


def apply() -> None:
    tf.name_scope = LayerScope
    tf.function = function


class LayerScope:
    """Keras opens a layer's scope more than once, so TensorFlow would name the ops of `dense` after `dense_1`."""

    numbered = tf.name_scope

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> Any:
        name = self.name
        if not tf.executing_eagerly() and not name.endswith("/"):
            # With a final slash, a name is taken as it is.
            name = f"{tf.get_current_name_scope()}/{name}/".lstrip("/")
        self.scope = self.numbered(name)
        return self.scope.__enter__()

    def __exit__(self, *details: Any) -> None:
        self.scope.__exit__(*details)


def function(*arguments: Any, **options: Any) -> Any:
    """Keras wraps a few ops, such as a mean of f16, in a function of their own. Here they stay in the caller.

    With an open batch size, the gradient of such a function would make TensorFlow take the whole batch as a constant.
    """
    if not sys._getframe(1).f_globals.get("__name__", "").startswith("keras.src.backend."):
        return FUNCTION(*arguments, **options)
    return arguments[0] if arguments else lambda body: body
