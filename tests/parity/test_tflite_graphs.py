"""What tfx shows of a TensorFlow Lite file is what TensorFlow wrote into it."""

import json
import subprocess
import zipfile

import flatbuffers
import numpy as np
import pytest
import tensorflow as tf
from flatbuffers import flexbuffers
from tensorflow.lite.python import schema_py_generated as lite

OPTIONS = {"anchors": [1.5, -2.0], "big": 1 << 40, "mode": "fast", "nested": {"depth": -3}, "on": True, "raw": b"\xff"}


def code(builtin, custom=None):
    return lite.OperatorCodeT(deprecatedBuiltinCode=min(builtin, 127), builtinCode=builtin, customCode=custom)


def flex_options():
    node = tf.compat.v1.NodeDef(op="TopKV2")
    node.attr["T"].type = tf.float32.as_datatype_enum
    node.attr["sorted"].b = True
    return flexbuffers.Dumps(["TopKV2", node.SerializeToString().decode()])


def made(custom_options=(), readers=1):
    """A custom op, a Flex op and a composite, whose subgraph has weights in blocks."""
    composite = lite.StableHLOCompositeOptionsT(
        name="odml.norm", decompositionSubgraphIndex=1, compositeAttributes=list(flexbuffers.Dumps({"name": 0.25}))
    )
    ops = [
        lite.OperatorT(0, [0], [1], customOptions=list(flexbuffers.Dumps(OPTIONS))),
        lite.OperatorT(1, [1], [2], customOptions=list(flex_options())),
        lite.OperatorT(2, [2] * readers, [3], builtinOptions2=composite),
        *(lite.OperatorT(0, [0], [], customOptions=list(options)) for options in custom_options),
    ]
    ops[2].builtinOptions2Type = lite.BuiltinOptions2.StableHLOCompositeOptions
    tensors = [lite.TensorT([1, 64], name=name, shapeSignature=[-1, 64]) for name in ("x\x1b[2J", "", "", "y")]
    blocks = lite.QuantizationParametersT(detailsType=lite.QuantizationDetails.BlockwiseQuantization)
    blocks.details = lite.BlockwiseQuantizationT(scales=2, zeroPoints=-1, blockSize=32)
    inner = [
        lite.TensorT([1, 64]),
        lite.TensorT([64, 64], lite.TensorType.INT4, 1, quantization=blocks),
        lite.TensorT([64, 2], lite.TensorType.FLOAT16, 2),
        lite.TensorT([1, 64]),
    ]
    builtin = lite.BuiltinOperator
    return lite.ModelT(
        version=3,
        operatorCodes=[
            code(builtin.CUSTOM, "Detect"),
            code(builtin.CUSTOM, "FlexTopKV2"),
            code(builtin.STABLEHLO_COMPOSITE),
            code(builtin.FULLY_CONNECTED),
        ],
        subgraphs=[
            lite.SubGraphT(tensors, [0], [3], ops),
            lite.SubGraphT(inner, [0], [3], [lite.OperatorT(3, [0, 1, -1], [3])]),
        ],
        buffers=[lite.BufferT(), lite.BufferT([0] * 2048), lite.BufferT([0] * 256)],
    )


@pytest.fixture
def write(tmp_path):
    def write(model, name="model.tflite"):
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        (tmp_path / name).write_bytes(builder.Output())
        return tmp_path / name

    return write


def node(tfx, path, *names):
    return json.loads(tfx("explore", path, "--json", "-c", " ".join([":node", *names])))


def test_each_tensor_is_as_the_interpreter_has_it(tfx, models):
    path = models("cnn_int8.tflite")
    ours = {each["index"]: each for each in json.loads(tfx("shapes", path, "--json"))["tensors"].values()}
    theirs = tf.lite.Interpreter(str(path)).get_tensor_details()
    assert len(ours) == len(theirs)
    for tensor in theirs:
        own, wanted = ours[tensor["index"]], tensor["quantization_parameters"]
        dtype, found = np.dtype(tensor["dtype"]), own["quantization"] or {"scales": [], "zero_points": []}
        assert (own["tensor"], own["shape"]) == (tensor["name"], list(tensor["shape"]))
        assert own["dtype"] == f"{dtype.kind}{8 * dtype.itemsize}"
        assert list(np.float32(found.get("scales", [found.get("scale")]))) == list(wanted["scales"])
        assert found.get("zero_points", [found.get("zero_point")]) == list(wanted["zero_points"])
        assert found.get("axis", 0) == wanted["quantized_dimension"]


def test_options_outside_the_schema_are_decoded(tfx, write):
    path = write(made())
    assert node(tfx, path, "0")["attributes"] == {
        "anchors": "[1.5,-2.0]",
        "big": str(1 << 40),
        "mode": "fast",
        "nested": "{depth=-3}",
        "on": "true",
        "raw": "(1 bytes)",
    }
    assert node(tfx, path, "flextopkv2.1")["attributes"] == {"T": "f32", "sorted": "true"}
    assert node(tfx, path, "2")["attributes"].items() >= {("name", "odml.norm"), ("composite_attributes.name", "0.25")}
    weights = node(tfx, path, "fully_connected.0", "subgraph.1")["reads"][1]
    assert weights["quantization"] == {"per": "block", "block_size": 32, "scales_tensor": 2, "zero_points_tensor": None}
    listing = tfx("ir", path).decode()
    assert "f32[?,64] STABLEHLO_COMPOSITE(flextopkv2.1) decomposition=@subgraph.1" in listing
    assert "FULLY_CONNECTED(input.0, i4[64,64] per_block=32, none)" in listing
    assert "\x1b" not in listing


def test_damaged_options_are_only_counted(tfx, write):
    wholes = [bytes(flexbuffers.Dumps(OPTIONS)), bytes(flex_options())]
    changed = [
        whole[:at] + bytes([byte]) + whole[at + 1 :]
        for whole in wholes
        for at in range(len(whole))
        for byte in (0, 1, 9 << 2, 10 << 2 | 3, 255)
    ]
    listing = tfx("ir", write(made([*changed, wholes[0][:-1]]))).decode()
    assert listing.count(" Detect(") == len(changed) + 2
    assert f"custom_options=({len(wholes[0]) - 1} bytes)" in listing


def test_a_small_file_cannot_stand_for_a_huge_listing(binary, write):
    model = made(readers=20_000)
    model.subgraphs[0].tensors[2].name = "x" * 100_000
    ran = subprocess.run([binary, "info", write(model)], capture_output=True, text=True)
    assert ran.returncode == 2
    assert "damaged or too large" in ran.stderr


def test_associated_files_are_listed(tfx, write):
    path = write(made())
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert json.loads(tfx("info", path, "--json"))["associated_files"] == [{"name": "labels.txt", "bytes": 8}]


def test_a_diff_sees_a_wire_that_moved_and_no_name(binary, write):
    renamed, rewired = made(), made()
    renamed.subgraphs[0].tensors[1].name = "other"
    rewired.subgraphs[0].operators[2].inputs = [1]

    def changes(other):
        ran = subprocess.run([binary, "diff", write(made()), write(other, "b"), "--json"], capture_output=True)
        return ran.returncode, [(each["new"], each["kind"]) for each in json.loads(ran.stdout)["changes"]]

    assert changes(renamed) == (0, [])
    assert changes(rewired) == (1, [("stablehlo_composite.2", "changed")])
