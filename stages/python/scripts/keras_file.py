"""Turns a Keras file into a graph and a checkpoint. A file that is refused costs no import of TensorFlow."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import keras_load


def run(output: Path, file: str, stem: str, trust: bool, custom_objects: list[str]) -> dict[str, Any]:
    saved = keras_load.read(Path(file).absolute())
    loaded = keras_load.load(saved, trust, custom_objects)
    import keras_trace

    versions = {"saved_by": saved.version and str(saved.version), "loaded_by": loaded.keras.__version__}
    return versions | keras_trace.write(output / stem, loaded)
