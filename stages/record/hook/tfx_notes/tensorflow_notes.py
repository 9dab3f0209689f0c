"""The user's own line for each of TensorFlow's ops, and the call behind each trace."""

from __future__ import annotations

import functools
import inspect
import os
import sys
import threading
import time
from types import FrameType
from typing import Any

from . import before_first_run, is_users, note
from .calls import described, function_numbers, hlo_shape


def start_stacks_at_users_frame(tf_stack: Any) -> None:
    """An HLO instruction gets the innermost frame of its op, which would always be one of TensorFlow's own."""
    extract_stack, filters = tf_stack.extract_stack, tf_stack._source_filter_stacks
    is_own = functools.lru_cache(maxsize=None)(is_users)

    def from_users_frame(stacklevel: int = 1) -> Any:
        # TensorFlow drops the frames of these files before it counts the levels.
        dropped = filters[threading.get_ident()][-1].get_filtered_filenames()
        frame: FrameType | None = sys._getframe(1)
        level = 2
        while frame is not None and not is_own(frame.f_code.co_filename):
            level += frame.f_code.co_filename not in dropped
            frame = frame.f_back
        return extract_stack(stacklevel + 1 if frame is None else level)

    tf_stack.extract_stack = from_users_frame


def tensorflow_call(concrete: Any, number: int) -> dict[str, object]:
    nest = sys.modules["tensorflow.python.util.nest"]
    args, kwargs = concrete.structured_input_signature
    inputs, values = [], []
    for name, value in [*zip(concrete.function_type.parameters, args), *kwargs.items()]:
        for path, leaf in nest.flatten_with_tuple_paths(value):
            whole = name + "".join(f"[{step!r}]" for step in path)
            if type(leaf).__name__ == "TensorSpec":
                inputs.append(
                    {"name": whole, "shape": hlo_shape(leaf.dtype.name, leaf.shape if leaf.shape.rank else ())}
                )
            elif leaf is None or isinstance(leaf, (int, float, str)):
                values.append(described("python", whole, leaf))
    return {"function": number, "inputs": inputs, "values": values}


def clusters_automatically() -> bool:
    context = sys.modules["tensorflow.python.eager.context"].context()
    return bool(context._optimizer_jit) or "tf_xla_auto_jit" in os.environ.get("TF_XLA_FLAGS", "")


def watch_traces(tracing: Any) -> None:
    create, numbers = tracing._create_concrete_function, {}

    def create_and_note(*args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        concrete = create(*args, **kwargs)
        micros = round((time.perf_counter() - start) * 1e6)
        try:
            options = args[-1]
            if options.attributes.get("_XlaMustCompile") or clusters_automatically():
                before_first_run("tensorflow")
            if options.attributes.get("_XlaMustCompile"):
                # Each `tf.function` has a cache of its own, which is empty only at its first trace.
                if not options.function_cache:
                    numbers[id(options.function_cache)] = next(function_numbers)
                call = tensorflow_call(concrete, numbers[id(options.function_cache)])
                code = getattr(inspect.unwrap(options.python_function), "__code__", None)
                place = code and f"{code.co_filename}:{code.co_firstlineno}"
                number = int(concrete.name.rpartition(b"_")[2])
                note(event="trace", number=number, trace_micros=micros, defined_at=place, call=call)
        except Exception:
            pass
        return concrete

    tracing._create_concrete_function = create_and_note
