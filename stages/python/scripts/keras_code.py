"""Finds the code that a Keras file holds or names, without Keras.

Safe mode alone is not enough: older versions of Keras ignore it for .h5 files, and import any module that a file names.
"""

from __future__ import annotations

import builtins
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

# These hold bytecode or a pickle, call a function by its name, or load another file.
CARRIERS = {
    "Lambda": "a Lambda layer",
    "__lambda__": "a Python lambda",
    "TFSMLayer": "a TFSMLayer",
    "TorchModuleWrapper": "a pickled PyTorch module",
}

# The parts of Keras that models are made of. Others can fetch files, or turn safe mode off.
PARTS = (
    "activations|constraints|dtype_policies|engine|initializers|layers|legacy|losses|metrics|mixed_precision|models"
    "|ops|optimizers|quantizers|regularizers"
)
BUILT_IN = re.compile(rf"keras|keras(\.src)?\.({PARTS})(\..*)?|keras\.src\.applications\..*|keras_(hub|cv|nlp)\..*")


@dataclass
class Code:
    # What the file itself would run, such as "a Lambda layer".
    held: list[str] = field(default_factory=list)
    # The classes and functions that it names, and that neither Keras nor the user has given.
    missing: list[str] = field(default_factory=list)


def find(config: Any, given: Collection[str]) -> Code:
    code = Code()
    for each in objects(config):
        kind, inner = str(each["class_name"]), each.get("config")
        name = inner if kind == "function" and isinstance(inner, str) else kind
        if kind in CARRIERS:
            code.held.append(CARRIERS[kind])
        elif not is_built_in(each, name) and (each.get("registered_name") if name == kind else name) not in given:
            code.missing.append(name.split(">")[-1])
    if CARRIERS["Lambda"] in code.held:
        code.held = [each for each in code.held if each != CARRIERS["__lambda__"]]
    return Code(list(dict.fromkeys(code.held)), list(dict.fromkeys(code.missing)))


def is_built_in(config: dict[str, Any], name: str) -> bool:
    # An .h5 file names no modules, and Keras then looks only among its own layers.
    module = str(config.get("module", "keras"))
    if config["class_name"] == "function" and module == "builtins":
        return ">" not in name and name not in dir(builtins)
    if config["class_name"] == "__typespec__":
        return module.startswith("tensorflow.")
    return BUILT_IN.fullmatch(module) is not None


def objects(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    while pending:
        each = pending.pop()
        if isinstance(each, dict):
            if "class_name" in each:
                yield each
            pending.extend(reversed(each.values()))
        elif isinstance(each, list):
            pending.extend(reversed(each))
