"""Notes, beside a process's dump, what the dump does not say. Each note is one line of JSON."""

from __future__ import annotations

import os

RECORDING = os.environ.get("TFX_RECORDING", "")
IS_PROFILED = os.environ.get("TFX_RECORDING_PROFILE") == "1"
LIBRARY = os.path.dirname(os.__file__) + os.sep
HOOK = os.path.dirname(os.path.dirname(__file__))

noted_files: set[str] = set()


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


def before_first_run(framework: str) -> None:
    """Something new is about to run under XLA."""
    if IS_PROFILED:
        from .traces import on_compile

        on_compile(framework)


def is_users(file: str) -> bool:
    return not (file.startswith((LIBRARY, HOOK, "<")) or "/site-packages/" in file or "/dist-packages/" in file)


def note_file(file: str) -> None:
    """`--watch` watches the user's own files that Python has begun to load."""
    # AutoGraph writes each function that it converts to a temporary file, and removes that at the end.
    if file not in noted_files and is_users(file) and "__autograph_generated_file" not in file:
        noted_files.add(file)
        note(event="files", files=[os.path.abspath(file)])
