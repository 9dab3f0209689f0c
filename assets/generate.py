"""Regenerates the assets that come from the TensorFlow of tests/requirements.txt, on Linux."""

import ctypes
import importlib
import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path

import tensorflow as tf
import tflite_schema
from google.protobuf import descriptor, descriptor_pb2
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

SCHEMA_MODULES = [
    "tensorflow.core.framework.kernel_def_pb2",
    "tensorflow.core.protobuf.saved_model_pb2",
    "tensorflow.core.protobuf.tensor_bundle_pb2",
    "tensorflow.core.protobuf.trackable_object_graph_pb2",
    "tensorflow.compiler.tf2xla.tf2xla_pb2",
    "tensorflow.compiler.xla.service.hlo_pb2",
]

LIBRARY = Path(tf.__file__).parent / "libtensorflow_cc.so.2"

# These have no Python module, so each is read from the library that it is compiled into.
EMBEDDED_SCHEMAS = {
    "xla/stream_executor/device_description.proto": LIBRARY.with_name("libtensorflow_framework.so.2"),
    "xla/pjrt/proto/compile_options.proto": LIBRARY,
}

CONSTANT_INPUTS_SYMBOL = (
    "_ZN10tensorflow13XlaOpRegistry32CompileTimeConstantInputArgNames"
    "ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
)


def embedded_schema(name: str, path: Path) -> descriptor_pb2.FileDescriptorProto:
    """A serialized descriptor begins with its name and its package's tag, and ends with its syntax."""
    head = descriptor_pb2.FileDescriptorProto(name=name).SerializeToString() + b"\x12"
    tail = descriptor_pb2.FileDescriptorProto(syntax="proto3").SerializeToString()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
        start = library.find(head)
        if start < 0:
            raise LookupError(f"{path} has no {name}")
        return descriptor_pb2.FileDescriptorProto.FromString(library[start : library.find(tail, start) + len(tail)])


def type_names(scope: str, messages: Sequence[descriptor_pb2.DescriptorProto]) -> Iterator[str]:
    for message in messages:
        name = f"{scope}.{message.name}"
        yield name
        yield from (f"{name}.{enum.name}" for enum in message.enum_type)
        yield from type_names(name, message.nested_type)


def keep_fields(messages: Sequence[descriptor_pb2.DescriptorProto], types: set[str]) -> None:
    """Drops each field whose message or enum is not among `types`."""
    for message in messages:
        for field in [field for field in message.field if field.type_name and field.type_name not in types]:
            message.field.remove(field)
        keep_fields(message.nested_type, types)


def schemas() -> descriptor_pb2.FileDescriptorSet:
    """Each schema file once, after the files that it imports."""
    files: dict[str, descriptor_pb2.FileDescriptorProto] = {}

    def add(file: descriptor.FileDescriptor) -> None:
        for dependency in file.dependencies:
            add(dependency)
        files.setdefault(file.name, descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb))

    for module in SCHEMA_MODULES:
        add(importlib.import_module(module).DESCRIPTOR)

    # Their other imports, such as all of XLA's debug options, would more than double the schemas, and tfx uses none.
    for name, path in EMBEDDED_SCHEMAS.items():
        files[name] = embedded_schema(name, path)
    types: set[str] = set()
    for file in files.values():
        types.update(f".{file.package}.{enum.name}" for enum in file.enum_type)
        types.update(type_names(f".{file.package}", file.message_type))
    for name in EMBEDDED_SCHEMAS:
        files[name].dependency[:] = [each for each in files[name].dependency if each in files]
        keep_fields(files[name].message_type, types)
    return descriptor_pb2.FileDescriptorSet(file=files.values())


def ops() -> op_def_pb2.OpList:
    """The op registry without its prose, sorted by name."""
    buffer = pywrap_tf_session.TF_GetAllOpList()
    registry = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(buffer))
    for op in registry.op:
        op.ClearField("summary")
        op.ClearField("description")
        for part in [*op.input_arg, *op.output_arg, *op.attr]:
            part.ClearField("description")
    return op_def_pb2.OpList(op=sorted(registry.op, key=lambda op: op.name))


def constant_operands(op: str) -> Iterator[str]:
    """The arguments that XLA wants as constants. Only C++ tells, so this follows libstdc++'s layouts."""
    library = ctypes.CDLL(str(LIBRARY))
    lookup = library[CONSTANT_INPUTS_SYMBOL]
    lookup.restype = ctypes.c_void_p
    name = ctypes.create_string_buffer(op.encode())
    names = lookup((ctypes.c_size_t * 4)(ctypes.addressof(name), len(op)))
    node = (ctypes.c_size_t * 3).from_address(names)[2] if names else 0
    while node:
        node, characters, length = (ctypes.c_size_t * 3).from_address(node)
        yield ctypes.string_at(characters, length).decode()


def main() -> None:
    here = Path(__file__).parent
    (here / "schemas.binpb").write_bytes(schemas().SerializeToString(deterministic=True))
    (here / "ops.binpb").write_bytes(ops().SerializeToString(deterministic=True))
    (here / "tflite_schema.json").write_text(tflite_schema.schema())
    lines = sorted(f"{op.name} {argument}\n" for op in ops().op for argument in constant_operands(op.name))
    (here / "constant_operands.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
