"""Loaded at the start of each Python that a recorded command runs, since its folder is first on PYTHONPATH.

It gives the process a dump folder of its own, and notes there what a dump does not say. It imports no framework, and a
framework that has changed its insides loses only the note that needed them.
"""

from __future__ import annotations

import atexit
import itertools
import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow each start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

RECORDING = os.environ.get("TFX_RECORDING", "")
DUMP_FLAGS = os.environ.get("TFX_RECORDING_FLAGS", "")
LIBRARY = os.path.dirname(os.__file__) + os.sep
HOOK = os.path.dirname(__file__)


def process_folder() -> str:
    return os.path.join(RECORDING, f"process_{os.getpid()}")


def note(**event: object) -> None:
    import json

    try:
        os.makedirs(process_folder(), exist_ok=True)
        with open(os.path.join(process_folder(), "events.jsonl"), "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")
    except OSError:
        pass  # A full disk is no reason to end the user's program.


def is_users(file: str) -> bool:
    return not (file.startswith((LIBRARY, HOOK, "<")) or "/site-packages/" in file or "/dist-packages/" in file)


# XLA's flags. Scripts often assign XLA_FLAGS or give it a default, so `os.environ` holds only the user's own flags.
# Those of the recording are added on the way to the C library, where XLA reads them.


def users_flags(flags: str) -> str:
    head, found, tail = flags.partition(f'{DUMP_FLAGS} --xla_dump_to="')
    return (head + tail.partition('" --xla_dump_include_timestamp=')[2].partition(" ")[2]).strip() if found else flags


def with_dump_flags(flags: str) -> str:
    flags = users_flags(flags)
    if not flags.lstrip().startswith("-") and os.path.isfile(flags):
        with open(flags, encoding="utf-8") as file:
            flags = file.read()
    folder = process_folder().replace("\\", "\\\\").replace('"', '\\"')
    return f'{flags} {DUMP_FLAGS} --xla_dump_to="{folder}" --xla_dump_include_timestamp=false'.lstrip()


def keep_dump_flags() -> None:
    putenv, unsetenv = os.putenv, os.unsetenv

    def put(name: Any, value: Any) -> None:
        putenv(name, with_dump_flags(os.fsdecode(value)) if os.fsdecode(name) == "XLA_FLAGS" else value)

    def unset(name: Any) -> None:
        put(name, "") if os.fsdecode(name) == "XLA_FLAGS" else unsetenv(name)

    os.putenv, os.unsetenv = put, unset
    os.environ["XLA_FLAGS"] = users_flags(os.environ.get("XLA_FLAGS", ""))
    if not os.environ["XLA_FLAGS"]:
        del os.environ["XLA_FLAGS"]
    os.register_at_fork(after_in_child=lambda: put("XLA_FLAGS", os.environ.get("XLA_FLAGS", "")))


# The user's files, which `--watch` watches.

noted_modules: set[str] = set()


def note_files() -> None:
    names = [name for name in list(sys.modules) if name not in noted_modules]
    noted_modules.update(names)
    # `getattr` would make a lazy module load itself.
    modules = [sys.modules.get(name) for name in names]
    files = [module.__dict__.get("__file__") for module in modules if type(module) is type(sys)]
    own = [os.path.abspath(file) for file in files if isinstance(file, str) and is_users(file)]
    if own:
        note(event="files", files=own)


# JAX.


def watch_jax(jax: Any) -> None:
    import logging
    import weakref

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
            note_files()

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
    jax.config.update("jax_explain_cache_misses", True)


def guard_explanations(partial_eval: Any) -> None:
    """Explaining a miss compares the user's own objects, which may raise. The program would not have done that."""
    compare = partial_eval.diff_tracing_cache_keys

    def guarded(*keys: object) -> Any:
        try:
            return compare(*keys)
        except Exception:
            return 9, 0, "cache miss explanation unavailable"

    partial_eval.diff_tracing_cache_keys = guarded


def bypass_cache(compilation_cache: Any) -> None:
    """A hit in the persistent cache compiles nothing. The program can turn the cache on again after the environment."""
    compilation_cache._is_cache_enabled = lambda: False


# TensorFlow gives each HLO instruction the innermost frame of its op, which is always one of TensorFlow's own.


def start_stacks_at_users_frame(tf_stack: Any) -> None:
    import threading

    extract_stack, filters = tf_stack.extract_stack, tf_stack._source_filter_stacks

    def from_users_frame(stacklevel: int = 1) -> Any:
        # TensorFlow drops the frames of these files before it counts the levels.
        dropped = filters[threading.get_ident()][-1].get_filtered_filenames()
        frame: FrameType | None = sys._getframe(1)
        level = 2
        while frame is not None and not is_users(frame.f_code.co_filename):
            level += frame.f_code.co_filename not in dropped
            frame = frame.f_back
        if len(sys.modules) > len(noted_modules):
            note_files()
        return extract_stack(stacklevel + 1 if frame is None else level)

    tf_stack.extract_stack = from_users_frame


# The call that led to a compile. JAX's explanation is not enough: it prefers an earlier call with another static
# argument to one that differs only in a type, and it says nothing where only a device has changed.

HLO_TYPES = {"bool": "pred", "bfloat": "bf", "float": "f", "uint": "u", "int": "s", "complex": "c"}
JIT_OPTIONS = ("donate_argnames", "compiler_options_kvs", "in_shardings_leaves", "out_shardings_leaves")
UNSET_OPTIONS = ("()", "(UnspecifiedValue,)")
function_numbers = itertools.count()


def hlo_shape(dtype: str, sizes: Any) -> str:
    kind = next((kind for kind in HLO_TYPES if dtype.startswith(kind)), "")
    element = HLO_TYPES.get(kind, "") + "".join(filter(str.isalnum, dtype[len(kind) :]))
    return f"{element}[{','.join('?' if size is None else str(size) for size in sizes)}]"


def described(role: str, name: str, value: object, key: object = None) -> dict[str, object]:
    """Two objects can be equal at two addresses, and unequal though they print alike. Their hashes tell."""
    import re

    text = re.sub(r" at 0x[0-9a-f]+", "", repr(value))[:2000].encode(errors="replace").decode()
    return {"role": role, "name": name, "text": text, "hash": 0 if key is None else hash(key)}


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


def tensorflow_call(concrete: Any, number: int) -> dict[str, object]:
    nest = sys.modules["tensorflow.python.util.nest"]
    args, kwargs = concrete.structured_input_signature
    inputs, values = [], []
    for name, value in [*zip(concrete.function_type.parameters, args, strict=False), *kwargs.items()]:
        for path, leaf in nest.flatten_with_tuple_paths(value):
            whole = name + "".join(f"[{step!r}]" for step in path)
            if type(leaf).__name__ == "TensorSpec":
                inputs.append(
                    {"name": whole, "shape": hlo_shape(leaf.dtype.name, leaf.shape if leaf.shape.rank else ())}
                )
            elif leaf is None or isinstance(leaf, (int, float, str)):
                values.append(described("python", whole, leaf))
    return {"function": number, "inputs": inputs, "values": values}


def watch_traces(tracing: Any) -> None:
    import inspect
    import time

    create, numbers = tracing._create_concrete_function, {}

    def create_and_note(*args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        concrete = create(*args, **kwargs)
        micros = round((time.perf_counter() - start) * 1e6)
        try:
            options = args[-1]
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


AFTER_IMPORT: dict[str, Callable[[Any], None]] = {
    "jax": watch_jax,
    "jax._src.interpreters.partial_eval": guard_explanations,
    "jax._src.compilation_cache": bypass_cache,
    "tensorflow.python.eager.polymorphic_function.tracing_compilation": watch_traces,
    "tensorflow.python.util.tf_stack": start_stacks_at_users_frame,
}


class AfterImport:
    """A finder that leaves the finding to the others, and acts once the module has run."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in AFTER_IMPORT:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if not hasattr(loader, "exec_module"):
            return spec
        run = loader.exec_module

        def run_then_act(module: Any) -> None:
            run(module)
            try:
                AFTER_IMPORT.pop(module.__name__)(module)
            except (AttributeError, KeyError):
                pass

        loader.exec_module = run_then_act
        return spec


def load_the_hidden_sitecustomize() -> None:
    this = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != HOOK]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        # The import that is under way expects to find a module of this name.
        sys.modules.setdefault(__name__, this)


if RECORDING:
    keep_dump_flags()
    sys.meta_path.insert(0, AfterImport())
    atexit.register(note_files)
load_the_hidden_sitecustomize()
