"""Inputs of any size that cost little to make: sparse files, and small files that claim or expand to much."""

import json
import shutil
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path

import flatbuffers
from measure import ROOT
from wire import field, head, varint

FLOAT = 'attr { key: "%s" value { type: DT_FLOAT } }'


def sparse(start: bytes, length: int, name: str = "input") -> str:
    """Zeros follow `start`, and take no room on the disk."""
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(length)
    return name


def file(contents: str | bytes, name: str = "input") -> str:
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def sample(name: str) -> Path:
    return Path(shutil.copytree(ROOT / "samples" / name, name))


def frozen_graph(length: int) -> str:
    """One constant fills the file. The lengths around it have five bytes each, whatever `length` is."""
    start, rest = b"", length
    dtype = field(5, field(1, "dtype"), field(2, field(6, 4)))
    layers = [
        (b"", 1),
        (field(1, "c") + field(2, "Const") + dtype, 5),
        (field(1, "value"), 2),
        (b"", 8),
        (field(1, 4), 4),
    ]
    for before, number in layers:
        rest -= len(before) + 6
        start += before + head(number, rest)
    return sparse(start, length)


def packed_zeros(mebibytes: int) -> str:
    packer = zlib.compressobj(wbits=31)
    return file((packer.compress(bytes(1 << 20)) + packer.flush()) * mebibytes, "input.hlo.gz")


def npy(header: str, data_bytes: int = 0, claimed: int | None = None) -> str:
    start = b"\x93NUMPY\2\0" + struct.pack("<I", claimed or len(header)) + header.encode()
    return "x=@" + sparse(start, len(start) + data_bytes, "x.npy")


def array(element: str, count: int) -> str:
    return npy(f"{{'descr': '<{element}', 'fortran_order': False, 'shape': ({count},), }}\n", count * int(element[1:]))


def placeholder(name: str, *sizes: int) -> str:
    dims = "".join(f"dim {{ size: {size} }}" for size in sizes)
    shape = f'attr {{ key: "shape" value {{ shape {{ {dims} }} }} }}'
    return f'node {{ name: "{name}" op: "Placeholder" {FLOAT % "dtype"} {shape} }}'


def graph(op: str, *shapes: Sequence[int], more: str = "") -> str:
    """One op, with a placeholder for each shape."""
    names = "xy"[: len(shapes)]
    inputs = "".join(f'input: "{name}" ' for name in names)
    given = "".join(placeholder(name, *shape) for name, shape in zip(names, shapes, strict=True))
    return file(f'{given} node {{ name: "z" op: "{op}" {inputs} {FLOAT % "T"} }} {more}')


def outer_sum(size: int) -> str:
    """Three small inputs, whose sum has `size` cubed elements."""
    last = f'node {{ name: "sum" op: "AddV2" input: "z" input: "w" {FLOAT % "T"} }}'
    return graph("AddV2", [size, 1, 1], [size, 1], more=placeholder("w", size) + last)


def nested_text(depth: int) -> str:
    """`node` is the first level, and fields that the schema lacks are the others."""
    return file('node { name: "a" op: "NoOp" ' + "n {" * (depth - 1) + "}" * depth)


def nested_binary(depth: int) -> str:
    """Each level is an attribute that names a function with an attribute."""
    heads, length = [], 0
    for number in [2, 2, 10] * depth + [2, 5]:
        heads.append(head(number, length))
        length += len(heads[-1])
    return file(field(1, field(1, "a"), field(2, "NoOp"), *reversed(heads)))


def nested_calls(depth: int) -> str:
    def function(level: int) -> str:
        op, result = (f"f{level + 1}", "y") if level < depth else ("Neg", "y")
        ports = 'input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT }'
        node = f'node_def {{ name: "n" op: "{op}" input: "x" {FLOAT % "T"} }}'
        return (
            f'function {{ signature {{ name: "f{level}" {ports} }} {node} ret {{ key: "y" value: "n:{result}:0" }} }}'
        )

    return graph("f1", [2], more=f"library {{ {''.join(map(function, range(1, depth + 1)))} }}")


def hlo(*instructions: str, before: str = "") -> str:
    return file("\n".join(["HloModule m", before, "ENTRY e {", *instructions, "}"]))


def hlo_calls(depth: int) -> str:
    def body(level: int) -> list[str]:
        work = f"call(p{level}), to_apply=c{level - 1}" if level else "negate(p0)"
        return [f"p{level} = f32[] parameter(0)", f"ROOT r{level} = f32[] {work}"]

    return hlo(*body(depth), before="\n".join("\n".join([f"c{n} {{", *body(n), "}"]) for n in range(depth)))


def hlo_loop(turns: int) -> str:
    """Its body is too large for XLA to make one kernel of the loop."""
    state = "(s32[], f32[4096])"
    start = f"s = {state} parameter(0)\ni = s32[] get-tuple-element(s), index=0\n"
    test = f"test {{\n{start}n = s32[] constant({turns})\nROOT c = pred[] compare(i, n), direction=LT\n}}"
    work = (
        "x = f32[4096] get-tuple-element(s), index=1\ny = f32[4096] tanh(x)\no = s32[] constant(1)\nj = s32[] add(i, o)"
    )
    body = f"body {{\n{start}{work}\nROOT t = {state} tuple(j, y)\n}}"
    first = ["x = f32[4096] parameter(0)", "z = s32[] constant(0)", f"t = {state} tuple(z, x)"]
    return hlo(*first, f"ROOT w = {state} while(t), condition=test, body=body", before=f"{test}\n{body}")


def tflite(
    rank: int = 1, name_bytes: int = 1, tensors: int = 1, inputs: int = 0, length: int = 0, options: bytes = b""
) -> str:
    """All of its tensors are one table of the file. With `options`, it has an op."""
    builder = flatbuffers.Builder()

    def vector(values: Sequence[int], are_tables: bool = True) -> int:
        builder.StartVector(4, len(values), 4)
        for value in values:
            (builder.PrependUOffsetTRelative if are_tables else builder.PrependInt32)(value)
        return int(builder.EndVector())

    def table(slots: dict[int, int]) -> int:
        builder.StartObject(max(slots) + 1)
        for slot, offset in slots.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return int(builder.EndObject())

    tensor = table({0: vector([1] * rank, are_tables=False), 3: builder.CreateString("n" * name_bytes)})
    ops = [table({5: builder.CreateByteVector(options)})] if options else []
    subgraph = table({0: vector([tensor] * tensors), 1: vector(range(inputs), are_tables=False), 3: vector(ops)})
    builder.Finish(table({1: vector([table({1: builder.CreateString("")})]), 2: vector([subgraph])}), b"TFL3")
    contents = bytes(builder.Output())
    return sparse(contents, max(length, len(contents)))


def recording(name: str, length: int) -> str:
    """The sample, with one of its files padded to `length`."""
    (path,) = sample("recording").rglob(name)
    contents = path.read_bytes()
    if name == "recording.json":
        with path.open("ab") as padded:
            padded.writelines(b" " * min(1 << 20, length - at) for at in range(len(contents), length, 1 << 20))
    else:
        sparse(contents + b"#", length, str(path))
    return "recording"


def nested_event(depth: int) -> str:
    (path,) = sample("recording").rglob("events.jsonl")
    path.write_text(json.dumps({"event": "files", "files": None}).replace("null", "[" * depth + "]" * depth))
    return "recording"


def checkpoint(block: bytes, uses: int = 1) -> str:
    """The sample, with an index that names one block again and again. A block's last byte tells how it is packed."""
    contents = b""

    def append(block: bytes) -> bytes:
        nonlocal contents
        handle = varint(len(contents)) + varint(len(block) - 1)
        crc = crc32c(block)
        contents += block + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
        return handle

    data = append(block)
    footer = b"\0\0" + append((bytes([0, 0, len(data)]) + data) * uses + bytes(5))
    index = sample("cnn") / "variables/variables.index"
    index.write_bytes(contents + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57))
    return "cnn"


def crc32c(contents: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in contents:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def profile(name_bytes: int, events: int, modules: int) -> str:
    """Each event is of one instruction, and starts before the first has ended."""

    def named(number: int, key: int, name: str) -> bytes:
        return field(number, field(1, key), field(2, field(2, name)))

    def event(index: int) -> bytes:
        stats = field(4, field(1, 1), field(7, 3)) + field(4, field(1, 2), field(3, index % modules))
        return field(4, field(1, 1), field(2, index), field(3, events), stats)

    name, line = "n" * name_bytes, bytearray()
    for index in range(events):
        line += event(index)
    names = [named(4, 1, name), named(5, 1, "hlo_op"), named(5, 2, "program_id"), named(5, 3, name)]
    return file(field(1, field(2, "/host:CPU"), field(3, bytes(line)), *names))


def profile_part(length: int) -> str:
    name = field(2, "/host:CPU") + head(5, length)
    start = head(1, len(name) + length) + name
    return sparse(start, len(start) + length)


def object_dump(name_bytes: int, functions: int) -> str:
    """The sample, with an ELF file whose functions have one byte each, and all have the same name."""
    symbols = bytes(24) + b"".join(struct.pack("<IBBHQQ", 1, 0x12, 0, 1, at, 1) for at in range(functions))
    # Each has its type, its contents, the section of its names, and the size of an entry.
    sections = [(1, b"\xc3" * 8 * functions, 0, 0), (2, symbols, 3, 24), (3, b"\0" + b"n" * name_bytes + b"\0", 0, 0)]
    headers, offset = bytes(64), 5 * 64
    for kind, contents, link, entry in sections:
        headers += struct.pack("<IIQQQQIIQQ", 0, kind, 6, 0, offset, len(contents), link, 0, 1, entry)
        offset += len(contents)
    start = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HHIQQQIHHHHHH", 1, 62, 1, 0, 0, 64, 0, 64, 0, 0, 64, 4, 3)
    file(
        start + headers + b"".join(each[1] for each in sections),
        f"{sample('jax_dump')}/module_0002.jit_recur.obj-file.a.o",
    )
    return "jax_dump"
