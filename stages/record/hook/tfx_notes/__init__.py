"""Notes, beside a process's dump, what the dump does not say. Each note is one line of JSON."""

from __future__ import annotations

import os
import sys

RECORDING = os.environ.get("TFX_RECORDING", "")
LIBRARY = os.path.dirname(os.__file__) + os.sep
HOOK = os.path.dirname(os.path.dirname(__file__))

noted_modules: set[str] = set()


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


def note_files() -> None:
    """The user's own files that have been imported, which `--watch` watches."""
    names = [name for name in list(sys.modules) if name not in noted_modules]
    noted_modules.update(names)
    # `getattr` would make a lazy module load itself.
    modules = [sys.modules.get(name) for name in names]
    files = [module.__dict__.get("__file__") for module in modules if type(module) is type(sys)]
    own = [os.path.abspath(file) for file in files if isinstance(file, str) and is_users(file)]
    if own:
        note(event="files", files=own)
