"""Loaded at the start of each Python that a recorded command runs, since its folder is first on PYTHONPATH.

It gives the process a dump folder of its own, and notes there what a dump does not say. It imports no framework, and a
framework that has changed its insides loses only the note that needed them.
"""

from __future__ import annotations

import sys

from tfx_notes import HOOK, IS_PROFILED, RECORDING, note_file
from tfx_notes.flags import keep_dump_flags

TYPE_CHECKING = False  # Importing `typing` would slow each start.
if TYPE_CHECKING:
    from typing import Any

# By module, the function of `tfx_notes` that is given it once it is loaded.
AFTER_IMPORT = {
    "subprocess": ("flags", "give_children_the_flags"),
    "jax": ("jax_notes", "watch_jax"),
    "jax._src.interpreters.partial_eval": ("jax_notes", "guard_explanations"),
    "jax._src.compilation_cache": ("jax_notes", "bypass_cache"),
    "tensorflow.python.eager.polymorphic_function.tracing_compilation": ("tensorflow_notes", "watch_traces"),
    "tensorflow.python.util.tf_stack": ("tensorflow_notes", "start_stacks_at_users_frame"),
}
if IS_PROFILED:
    AFTER_IMPORT["jax._src.profiler"] = ("traces", "trace_jax")
    AFTER_IMPORT["tensorflow.python.profiler.profiler_v2"] = ("traces", "trace_tensorflow")
    AFTER_IMPORT["tensorflow.python.saved_model.function_deserialization"] = ("traces", "trace_loaded_functions")


def note_each_source() -> None:
    """A file counts from when Python looks at it, since the one to watch may be the one that fails to load."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    get_filename = loader.get_filename

    def get_and_note(self: Any, *arguments: Any, **named: Any) -> Any:
        note_file(self.path)
        return get_filename(self, *arguments, **named)

    loader.get_filename = get_and_note
    script = (getattr(sys, "argv", None) or [""])[0]
    if script.endswith(".py"):
        note_file(script)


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
            except (AttributeError, ImportError, KeyError):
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
    note_each_source()
load_the_hidden_sitecustomize()
