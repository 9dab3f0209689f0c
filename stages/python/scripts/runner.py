"""Runs one of tfx's scripts in a private folder: reads request.json there, and writes answer.json.

Any Python may be tried with this file, so it keeps to what Python 3.8 has.
"""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import json
import os
import re
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import Any

FOLDER = Path.cwd()
LONGEST_CAUSE = 300


class Refusal(Exception):
    """Its text is the rest of a sentence that begins with the name of the user's file."""


def step(words: str) -> None:
    """Tells the user what is going on."""
    (FOLDER / "step").write_text(words, encoding="utf-8")


def cause(error: BaseException) -> str:
    """One short line. Keras wraps an error in others, each of which quotes a whole config."""
    while error.__context__ is not None and str(error.__context__) in str(error):
        error = error.__context__
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    text = re.split(r"Full (?:object )?config|Please ensure|(?:Call a|A)rguments received by", text)[0]
    # AutoGraph puts a traceback before the error.
    text = " ".join(re.split(r'File ".*", line \d+, in .*\n.*\n', text)[-1].split()).rstrip(".")
    return (text if len(text) <= LONGEST_CAUSE else text[:LONGEST_CAUSE] + "…") or type(error).__name__


def end_with_tfx() -> None:
    """tfx holds the other end of standard input, which so closes however tfx ends."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        os.read(pipe, 1)
        if FOLDER.name.startswith("tfx-scratch-"):
            shutil.rmtree(FOLDER, ignore_errors=True)
        if hasattr(os, "killpg"):
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def lack(module: str, oldest: list[int]) -> str | None:
    """Imports nothing, since that takes seconds."""
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        return f"no {module}"
    for name in [module, f"{module}-cpu"]:
        try:
            version = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
        return f"{module} {version}" if [int(part) for part in re.findall(r"\d+", version)] < oldest else None
    return None


def code_files() -> list[str]:
    """The files whose change outdates the result. One file stands for a whole installed package."""
    files = {sys.executable}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and ("." not in name or "-packages" not in file):
            files.add(file)
    return sorted(file for file in files if os.path.isabs(file) and FOLDER not in Path(file).parents)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    lacks = [found for module, oldest in request["needs"] if (found := lack(module, oldest))]
    if lacks:
        return {"unsuitable": {"lacks": lacks, "files": [path for path in sys.path if path.endswith("-packages")]}}
    step("starting Python")
    try:
        value = importlib.import_module(request["script"]).run(FOLDER / request["output"], **request["arguments"])
    except Refusal as refusal:
        return {"refused": str(refusal)}
    except BaseException as error:
        return {"failed": cause(error)}
    return {"done": {"value": value, "files": code_files()}}


def main() -> None:
    end_with_tfx()
    request = json.loads((FOLDER / "request.json").read_text(encoding="utf-8"))
    (FOLDER / "answer.json").write_bytes(json.dumps(answer(request), ensure_ascii=False).encode(errors="replace"))
    # TensorFlow takes a second to shut down.
    os._exit(0)
