"""Loaded at the start of each Python that a recorded command runs, since its folder is first on PYTHONPATH.

It gives the process a dump folder of its own, and notes there what a dump does not say. It imports no framework, and a
framework that has changed its insides loses only the note that needed them.
"""

from __future__ import annotations

import atexit
import os
import sys

from tfx_notes import HOOK, RECORDING, note_files, process_folder

TYPE_CHECKING = False  # Importing `typing` would slow each start.
if TYPE_CHECKING:
    from typing import Any

DUMP_FLAGS = os.environ.get("TFX_RECORDING_FLAGS", "")

# By module of a framework, the function of `tfx_notes` that is given it once it is loaded.
AFTER_IMPORT = {
    "jax": ("jax_notes", "watch_jax"),
    "jax._src.interpreters.partial_eval": ("jax_notes", "guard_explanations"),
    "jax._src.compilation_cache": ("jax_notes", "bypass_cache"),
    "tensorflow.python.eager.polymorphic_function.tracing_compilation": ("tensorflow_notes", "watch_traces"),
    "tensorflow.python.util.tf_stack": ("tensorflow_notes", "start_stacks_at_users_frame"),
}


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
                notes, function = AFTER_IMPORT.pop(module.__name__)
                getattr(__import__(f"tfx_notes.{notes}", fromlist=[function]), function)(module)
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
