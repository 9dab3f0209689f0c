"""Writes the tables of TensorFlow Lite's schema, from the reader that TensorFlow ships in its place."""

import inspect
import json
import re
from typing import Any

from tensorflow.lite.python import schema_py_generated as generated

# The generated reader has an enum's field as a plain number, so it does not tell these.
ENUM_FIELDS = {
    "ActivationFunctionType": ["fused_activation_function"],
    "CombinerType": ["combiner"],
    "FullyConnectedOptionsWeightsFormat": ["weights_format"],
    "LSHProjectionType": ["LSHProjectionOptions.type"],
    "LSTMKernelType": ["kernel_type"],
    "MirrorPadMode": ["MirrorPadOptions.mode"],
    "Padding": [f"{op}Options.padding" for op in ("Conv2D", "Conv3D", "DepthwiseConv2D", "Pool2D", "TransposeConv")],
    "ReduceWindowFunction": ["reduce_function"],
    "RngAlgorithm": ["algorithm"],
    "StablehloComparisonDirection": ["comparison_direction"],
    "StablehloComparisonType": ["compare_type"],
    "StablehloPrecisionConfig": ["precision_config"],
    "TensorType": [
        *("idx_out_type", "in_data_type", "key_dtype", "out_data_type", "out_type", "output_type"),
        *("quantized_bias_type", "value_dtype"),
    ],
}


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def kind_of(body: str) -> str:
    if "bool(" in body or "BoolFlags" in body:
        return "bool"
    scalar = re.search(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", body)
    return scalar[1].lower() if scalar else "string" if "_tab.String(" in body else "table"


def fields(name: str, table: type) -> list[dict[str, Any]]:
    found: dict[int, dict[str, Any]] = {}
    for accessor, method in vars(table).items():
        body = inspect.getsource(method) if inspect.isfunction(method) else ""
        if not (offset := re.search(r"_tab\.Offset\((\d+)\)", body)):
            continue
        index, default = "(self, j)" in body, body.split()[-1]
        field: dict[str, Any] = {"name": snake_case(accessor), "slot": int(offset[1]) // 2 - 2, "kind": kind_of(body)}
        named = {field["name"], f"{name}.{field['name']}"}
        field |= {"is_list": True} if index else {}
        if enum := next((enum for enum, users in ENUM_FIELDS.items() if named.intersection(users)), None):
            field["enum"] = enum
        # A list's other accessors come after its first.
        if found.setdefault(field["slot"], field) is field and default not in ("0", "0.0", "None", "False"):
            field["default"] = float(default == "True" or default)
    return list(found.values())


def schema() -> str:
    """One line for each enum and each table, so that a new version has a short diff."""
    classes = {name: each for name, each in vars(generated).items() if inspect.isclass(each)}
    tables = {name: fields(name, each) for name, each in classes.items() if hasattr(each, "Init")}
    enums = {
        name: {value: key for key, value in vars(each).items() if isinstance(value, int)}
        for name, each in classes.items()
        if not hasattr(each, "Init") and not hasattr(each, "Pack")
    }

    def lines(entries: dict[str, Any]) -> str:
        return ",\n".join(f'"{name}":{json.dumps(each, separators=(",", ":"))}' for name, each in entries.items())

    return f'{{"enums":{{\n{lines(enums)}\n}},"tables":{{\n{lines(tables)}\n}}}}\n'
