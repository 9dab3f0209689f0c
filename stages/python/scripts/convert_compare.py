"""Runs a function in TensorFlow and its converted file in TensorFlow Lite's interpreter, on the same samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from runner import cause

Sample = dict[str, Any]
Samples = Callable[[str], Iterator[Sample]]


class Failure(Exception):
    """Its text says which side did not run."""


@dataclass
class Gap:
    largest: float = 0.0
    squared_error: float = 0.0
    squared_norm: float = 0.0

    def add(self, original: Any, converted: Any) -> None:
        original, converted = np.asarray(original), np.asarray(converted)
        if original.shape != converted.shape or original.dtype.kind in "OS":
            self.largest = self.largest if np.array_equal(original, converted) else math.inf
            return
        wide = np.complex128 if original.dtype.kind == "c" else np.float64
        original, converted = original.astype(wide), converted.astype(wide)
        is_same = (original == converted) | np.isnan(original) & np.isnan(converted)
        apart = np.where(is_same, 0.0, np.abs(original - converted))
        self.largest = max(self.largest, float(np.where(np.isnan(apart), math.inf, apart).max(initial=0.0)))
        self.squared_error += float(np.square(apart).sum())
        self.squared_norm += float(np.square(np.abs(original[np.isfinite(original)])).sum())

    def as_json(self) -> dict[str, float | None]:
        relative = math.sqrt(self.squared_error / self.squared_norm) if self.squared_norm else math.nan
        if not math.isfinite(self.largest):
            return {"difference": None, "relative_error": None}
        return {"difference": self.largest, "relative_error": relative if math.isfinite(relative) else None}


def compare(graph: Any, inputs: Sample, outputs: Sample, content: bytes, samples: Samples) -> dict[str, Any]:
    def gaps(resolver: Any) -> list[dict[str, Any]]:
        found = {name: Gap() for name in outputs}
        interpreter = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
        signature = interpreter.get_signature_runner()
        for sample in samples("comparing"):
            try:
                original = session.run(outputs, {inputs[name]: value for name, value in sample.items()})
            except tf.errors.OpError as error:
                reason = cause(Exception(error.message.partition("[[")[0]))
                raise Failure(f"the original fails on a sample: {reason}") from error
            converted = signature(**sample)
            for name, gap in found.items():
                gap.add(original[name], converted[name])
        return [{"name": name, **gap.as_json()} for name, gap in found.items()]

    resolvers = tf.lite.experimental.OpResolverType
    with tf.compat.v1.Session(graph=graph) as session:
        try:
            try:
                return {"outputs": gaps(resolvers.AUTO)}
            except RuntimeError as error:
                return {"outputs": gaps(resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES), "without_xnnpack": cause(error)}
        except Failure as failure:
            return {"failure": str(failure)}
        except (RuntimeError, ValueError) as error:
            return {"failure": f"the interpreter fails on the file: {cause(error)}"}
