"""JAX's compile times, its explanations of cache misses, and the call behind each compile.

The explanation is not enough: it prefers an earlier call with another static argument to one that differs only in a
type, and it says nothing where only a device has changed.
"""

from __future__ import annotations

import logging
import os
import sys
import weakref
from types import FrameType
from typing import Any

from . import before_first_run, note
from .calls import described, function_numbers, hlo_shape

EXPLAIN = "jax_explain_cache_misses"
JIT_OPTIONS = ("donate_argnames", "compiler_options_kvs", "in_shardings_leaves", "out_shardings_leaves")
UNSET_OPTIONS = ("()", "(UnspecifiedValue,)")
# JAX holds each miss against all earlier calls of the function, which would take quadratic time.
MAX_COMPARISONS = 10


def watch_jax(jax: Any) -> None:
    explanations: dict[str, str] = {}
    trace_seconds: dict[str, float] = {}
    numbers: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()
    defaults = jax_settings()
    was_asked_for = jax.config.jax_explain_cache_misses

    def on_duration(event: str, seconds: float, fun_name: object = "", **_: object) -> None:
        # Tracing names the function `step`, and the later steps name it `jit(step)`.
        name = str(fun_name)
        function = name[name.find("(") + 1 : -1] if name.endswith(")") else name
        if event.endswith("/jaxpr_trace_duration"):
            trace_seconds[function] = seconds
        elif event.endswith("/jaxpr_to_mlir_module_duration"):
            trace_seconds[function] = trace_seconds.get(function, 0) + seconds
        elif event.endswith("/backend_compile_duration"):
            traced = trace_seconds.pop(function, None)
            try:
                call = jax_call(jax, numbers, defaults)
            except Exception:  # It prints and hashes the user's own objects.
                call = {}
            note(
                event="compile",
                name=name,
                compile_micros=round(seconds * 1e6),
                trace_micros=None if traced is None else round(traced * 1e6),
                explanation=explanations.pop(function, None),
                **call,
            )
            before_first_run("jax")

    def keep_explanation(record: logging.LogRecord) -> bool:
        if not str(record.msg).startswith("TRACING CACHE MISS"):
            return True
        text = record.getMessage()
        words = text.partition("\n")[2].replace("never seen function:", "for").split()
        if words[:1] == ["for"] and len(words) > 1:
            explanations[words[1]] = text
        return bool(was_asked_for)

    jax.monitoring.register_event_duration_secs_listener(on_duration)
    for logger in ("jax._src.interpreters.partial_eval", "jax._src.pjit", "jax._src.api_util"):
        logging.getLogger(logger).addFilter(keep_explanation)
    update = jax.config.update
    update(EXPLAIN, True)

    def update_but_keep_explaining(name: str, val: object) -> None:
        nonlocal was_asked_for
        was_asked_for = val if name == EXPLAIN else was_asked_for
        update(name, True if name == EXPLAIN else val)

    jax.config.update = update_but_keep_explaining


def guard_explanations(partial_eval: Any) -> None:
    """Explaining a miss compares the user's own objects, which may raise. The program would not have done that."""
    compare = partial_eval.diff_tracing_cache_keys

    unavailable = 9, 0, "cache miss explanation unavailable"
    latest, comparisons = None, 0

    def guarded(new: object, old: object) -> Any:
        nonlocal latest, comparisons
        latest, comparisons = new, comparisons + 1 if new is latest else 1
        try:
            return compare(new, old) if comparisons <= MAX_COMPARISONS else unavailable
        except Exception:
            return unavailable

    partial_eval.diff_tracing_cache_keys = guarded


def bypass_cache(compilation_cache: Any) -> None:
    """A hit in the persistent cache compiles nothing. The program can turn the cache on again after the environment."""
    compilation_cache._is_cache_enabled = lambda: False


def structure_of(tree: Any) -> object:
    """The hash of a tree's definition leaves out its static fields."""
    kind, fields = tree.node_data() or (None, None)
    try:
        own = hash(tuple(fields) if isinstance(fields, list) else fields)
    except TypeError:
        own = 0
    return kind, own, tuple(map(structure_of, tree.children()))


def jax_argument(jax: Any, name: str, leaf: Any) -> dict[str, object]:
    kind = jax.typeof(leaf)
    placement = ""
    if isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer) and getattr(leaf, "committed", False):
        where = leaf.sharding
        if isinstance(where, jax.sharding.NamedSharding):
            placement = f"as {where.spec} over {dict(where.mesh.shape)}"
        else:
            placement = "on " + ", ".join(sorted(map(str, where.device_set)))
        if where.memory_kind not in (None, "device"):
            placement += f" in {where.memory_kind}"
    shape = hlo_shape(str(kind.dtype), kind.shape)
    return {"name": name, "shape": shape, "weak": kind.weak_type, "placement": placement}


def jax_settings() -> dict[str, object]:
    """Those that are part of each cache key. An older JAX does not name them."""
    try:
        config = sys.modules["jax._src.config"]
        return dict(zip(config.trace_context_names(), config.trace_context(), strict=True))
    except Exception:
        return {}


def jax_call(jax: Any, numbers: Any, defaults: dict[str, object]) -> dict[str, object]:
    """Fields for a compile's note, from the frame in which `jit` missed its cache. An explicit compile has none."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not (frame.f_code.co_name == "cache_miss" and "jit_info" in frame.f_code.co_freevars):
        frame = frame.f_back
    if frame is None:
        return {}
    function, info, args, kwargs = (frame.f_locals[name] for name in ("fun", "jit_info", "args", "kwargs"))
    place = info.fun_sourceinfo.partition(" at ")[2]
    if place.startswith(os.path.dirname(jax.__file__) + os.sep):
        return {}

    parameters = info.fun_signature.parameters.values() if info.fun_signature else ()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    rest = next((each.name for each in parameters if each.kind == each.VAR_POSITIONAL), "args")
    names += [f"{rest}[{index}]" for index in range(len(args))]
    static = [index + len(args) if index < 0 else index for index in info.static_argnums]
    given = [(names[index], value, index in static) for index, value in enumerate(args)]
    given += [(name, value, name in info.static_argnames) for name, value in kwargs.items()]

    arguments, values = [], [described("keyword", name, None) for name in kwargs]
    for name, value, is_static in given:
        if is_static:
            values.append(described("static", name, value, value))
            continue
        leaves, tree = jax.tree_util.tree_flatten_with_path(value)
        arguments += [jax_argument(jax, name + jax.tree_util.keystr(path), leaf) for path, leaf in leaves]
        if tree.node_data():
            values.append(described("structure", name, None, structure_of(tree)))
    options = [(name, getattr(info, name, ())) for name in JIT_OPTIONS]
    values += [described("setting", *option) for option in options if repr(option[1]) not in UNSET_OPTIONS]
    values += [described("setting", *each) for each in jax_settings().items() if each[1] != defaults.get(each[0])]
    number = numbers.setdefault(function, next(function_numbers))
    return {"defined_at": place or None, "call": {"function": number, "arguments": arguments, "values": values}}
