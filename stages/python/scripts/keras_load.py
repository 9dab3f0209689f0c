"""Loads a .keras or .h5 file, and runs no code from it unless the user trusts it."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import json
import re
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras_code
import keras_h5
from runner import Refusal, cause, step

# How Keras says that it does not know a class or a function.
UNKNOWN = re.compile(r"(?:Unknown [a-z ]+: |Could not (?:locate \w+|interpret [\w ]+ identifier:) )'?(?:[\w.]+>)?(\w+)")


@dataclass
class Saved:
    """What the file says of itself."""

    path: Path
    version: str | None
    model: dict[str, Any]
    training: Any


@dataclass
class Loaded:
    model: Any
    # Keras 3, or tf_keras.
    keras: Any
    # Why the model has lost the loss that it was saved with.
    problem: str | None = None
    has_new_optimizer: bool = False


def read(path: Path) -> Saved:
    try:
        if path.suffix == ".keras":
            with zipfile.ZipFile(path) as archive:
                model, metadata = (json.loads(archive.read(name)) for name in ["config.json", "metadata.json"])
            return Saved(path, metadata.get("keras_version"), model, model.pop("compile_config", None))
        import h5py

        with h5py.File(path, "r") as file:
            version, attrs = file.attrs.get("keras_version"), file.attrs
            version = version.decode() if isinstance(version, bytes) else version
            return Saved(
                path, version, json.loads(attrs["model_config"]), json.loads(attrs.get("training_config", "0"))
            )
    except Exception as error:
        raise Refusal(f"is a damaged Keras file: {cause(error)}. Copy or save it again") from error


def load(saved: Saved, trust: bool, sources: list[str]) -> Loaded:
    names = run_sources(sources)
    objects = {name: value for name, value in names.items() if callable(value)}
    given = {*objects, *importlib.import_module("keras").saving.get_custom_objects()} if sources else set()
    if need := needs(saved.model, given, trust):
        raise Refusal(need)
    step("importing TensorFlow")
    import keras
    import tensorflow as tf

    if trust:
        # A lambda is saved without the globals that it uses.
        usual = {"tf": tf, "keras": keras, "ops": keras.ops, "np": importlib.import_module("numpy")}
        usual |= {"K": tf.keras.backend, "math": importlib.import_module("math")}
        vars(builtins).update({name: value for name, value in (usual | names).items() if not hasattr(builtins, name)})
    step("loading it in Keras")
    training_need = needs(saved.training, given, trust)
    is_h5, is_old = saved.path.suffix == ".h5", str(saved.version).startswith("2.")
    try:
        if is_h5 and is_old:
            keras_h5.update(saved.path, saved.model, saved.training)
        loaded = load_with(keras, saved, objects, trust, training_need)
        if is_h5 and getattr(loaded.model, "optimizer", None) is not None:
            keras_h5.renew_optimizer(loaded.model)
            loaded.has_new_optimizer = True
        return loaded
    except Exception as error:
        if not is_old or unknown_name(error) not in [None, "TFOpLambda", "SlicingOpLambda"]:
            raise Refusal(explain(error, keras)) from error
        has_old_keras = importlib.util.find_spec("tf_keras") is not None
        if not (trust and has_old_keras):
            series = ".".join(tf.__version__.split(".")[:2])
            install = "" if has_old_keras else f"run `{sys.executable} -m pip install 'tf_keras=={series}.*'` and "
            raise Refusal(
                f"is from Keras {saved.version}, and Keras 3 cannot load it: {cause(error)}. The package tf_keras may, "
                f"but has no safe mode. If you trust the file, {install}start tfx with `--trust`"
            ) from error
    old_keras = importlib.import_module("tf_keras")
    try:
        return load_with(old_keras, saved, objects, trust, training_need)
    except Exception as error:
        raise Refusal(explain(error, old_keras)) from error


def load_with(keras: Any, saved: Saved, objects: dict[str, Any], trust: bool, training_need: str | None) -> Loaded:
    """Inference needs no loss and no optimizer, so a model opens without them if it must."""

    def attempt(compile: bool) -> Any:
        return keras.models.load_model(str(saved.path), custom_objects=objects, compile=compile, safe_mode=not trust)

    if saved.training and training_need is None:
        try:
            return Loaded(attempt(True), keras)
        except Exception as error:
            training_need = explain(error, keras)
    return Loaded(attempt(False), keras, training_need and f"its training setup {training_need}")


def run_sources(sources: list[str]) -> dict[str, Any]:
    """Imports the files that the user has named, and gives what they define."""
    names: dict[str, Any] = {}
    for source in map(Path, sources):
        step(f"running {source.name}")
        sys.path.append(str(source.parent))
        sys.argv = [str(source)]
        module = type(sys)(source.stem)
        module.__file__ = str(source)
        sys.modules.setdefault(source.stem, module)
        try:
            exec(compile(source.read_bytes(), source, "exec"), vars(module))
        except BaseException as error:
            raise Refusal(
                f"cannot be opened, since {source.name} raises {type(error).__name__}: {cause(error)}"
            ) from error
        names |= {name: value for name, value in vars(module).items() if not name.startswith("__")}
    return names


def needs(config: Any, given: set[str], trust: bool) -> str | None:
    code = keras_code.find(config, given)
    parts = [needs_objects(code.missing)] if code.missing else []
    if code.held and not trust:
        parts.append(
            f"holds {' and '.join(code.held)}, which can run any code. If you trust the file, start tfx with `--trust`"
        )
    return ". It also ".join(parts) or None


def needs_objects(names: list[str]) -> str:
    listed = ", ".join(f"`{name}`" for name in names[:5]) + (" and more" if len(names) > 5 else "")
    return (
        f"needs {listed}, which Keras does not have. Start tfx with `--custom-objects FILE.py`, "
        f"to run the file that defines {'it' if len(names) == 1 else 'them'}"
    )


def unknown_name(error: Exception) -> str | None:
    match = UNKNOWN.search(str(error))
    return match.group(1) if match else None


def explain(error: Exception, keras: Any) -> str:
    if name := unknown_name(error):
        return needs_objects([name])
    if "safe_mode=False" in str(error):
        return "does not load in Keras's safe mode. If you trust the file, start tfx with `--trust`"
    return (
        f"does not load in Keras {keras.__version__}: {cause(error)}. "
        "Name the Python that saved it with `--python`, or save it again"
    )
