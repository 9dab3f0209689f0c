"""Tries each limit of docs/limits.md under a cap on memory and time: python benches/limits.py [TFX [WORD]]

It fails if an input within a limit is refused, if one past it is not, or if any crashes tfx or uses up a cap.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import oversized as make
from flatbuffers import flexbuffers
from measure import ROOT, TFX, Cost, environment, row, table
from wire import varint

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
CAP_BYTES, CAP_SECONDS = 6 * GIB, int(os.environ.get("TFX_TEST_PATIENCE", 60))
DEEP = 100_000

Arguments = list[str]


@dataclass
class Case:
    limit: str
    size: str
    # It writes the input into the current folder.
    arguments: Callable[[], Arguments]
    # With `None`, any status but that of a crash will do.
    status: int | None
    words: str = ""


def script(path: str, *commands: str) -> Arguments:
    return ["explore", path, *(word for command in commands for word in ["-c", command])]


def both(limit: str, most: int, words: str, arguments: Callable[[int], Arguments], step: int = 1) -> Iterator[Case]:
    yield Case(limit, f"{most:,}", lambda: arguments(most), 0)
    yield Case(limit, f"{most + step:,}", lambda: arguments(most + step), 2, words)


def past(limit: str, size: str, words: str, arguments: Callable[[], Arguments]) -> Case:
    return Case(limit, size, arguments, 2, words)


def sizes() -> Iterator[Case]:
    mlp, negate = str(ROOT / "samples/mlp.pb"), lambda *shape: make.graph("Neg", shape)
    text = b"HloModule m\nENTRY e {\nROOT p = f32[] parameter(0)\n}\n//"

    def given(value: str) -> Arguments:
        return ["shapes", negate(-1), "--value", value]

    def sweep(count: int) -> Arguments:
        return script(negate(-1), "sweep batch=" + ",".join(str(size + 1) for size in range(count)))

    def source(length: int) -> Arguments:
        return ["source", make.recording("recur.py", length)]

    def tables(tensors: int, length: int) -> Arguments:
        # A name counts twice, since it is read and is shown.
        return ["info", make.tflite(name_bytes=1_000_000, tensors=tensors, length=length)]

    def arena(buffers: int) -> Arguments:
        return script(make.tflite(tensors=buffers, inputs=buffers), "memory")

    def options(length: int) -> Arguments:
        return ["ir", make.tflite(options=bytes(flexbuffers.Dumps({"key": 7})).rjust(length, b"\0"))]

    def ranked(rank: int) -> Arguments:
        return ["shapes", mlp, "--input", "activation=" + ",".join("1" * rank), "--output", "activation"]

    yield from both("Bytes of a protobuf", 2 * GIB - 1, "limit of 2 GiB", lambda n: ["info", make.frozen_graph(n)])
    yield from both("Bytes of HLO text", 4 * GIB - 1, "limit of 4 GiB", lambda n: ["info", make.sparse(text, n)])
    yield past("Bytes of a pipe", "endless", "limit of 2 GiB", lambda: ["info", "/dev/zero"])
    yield past("Bytes that gzip holds", f"{2 * GIB:,}", "2 GiB", lambda: ["info", make.packed_zeros(2048)])
    yield from both("Bytes of a `--value`", 2 * GIB, "limit of 2 GiB", lambda n: given(make.array("f4", n // 4)), 4)
    yield Case("Bytes of a `--value`", "20 MB, of another type", lambda: given(make.array("i1", 20_000_000)), 0)
    yield past("Bytes of a run's arguments", f"{2 * GIB:,}", "limit of 2 GiB", lambda: ["run", negate(GIB // 2)])
    yield past("Bytes of a part of a profile", f"{2 * GIB:,}", "2 GiB", lambda: ["info", make.profile_part(2 * GIB)])
    yield from both("Bytes of a manifest", 64 * MIB, "64 MiB", lambda n: ["info", make.recording("recording.json", n)])
    for option, value in [("--config", "/dev/zero"), ("--device", "cuda:/dev/zero")]:
        yield Case(f"Bytes of a `{option}` file", "endless", ["shapes", mlp, option, value].copy, 2, "limit of 64 MiB")
    yield Case("Bytes of a source file", f"{8 * MIB:,}", lambda: source(8 * MIB), 0, "jnp.tanh")
    yield Case("Bytes of a source file", f"{8 * MIB + 1:,}", lambda: source(8 * MIB + 1), 0, "8 MiB")
    yield from both("MB of TensorFlow Lite tables", 510, "limit of 512 MB", lambda n: tables(n // 2, GIB), 4)
    yield from both("The same, in times the file", 254, "limit of 256 times", lambda n: tables(n // 2, 0), 4)
    yield Case("Buffers of an arena", "30,000", lambda: arena(30_000), 0, "an estimated")
    yield Case("Buffers of an arena", "30,001", lambda: arena(30_001), 0, "too many")
    yield Case("Bytes of an op's options", f"{MIB:,}", lambda: options(MIB), 0, "key=7")
    yield Case("Bytes of an op's options", f"{MIB + 1:,}", lambda: options(MIB + 1), 0, f"({MIB + 1} bytes)")
    yield from both("Dimensions, in TensorFlow Lite", 254, "limit of 254", lambda n: ["info", make.tflite(rank=n)])
    yield from both("Dimensions of an `--input`", 254, "at most 254", ranked)
    yield from both("Levels of a text proto", 100, "limit of 100", lambda n: ["info", make.nested_text(n)])
    yield from both("Levels of calls", 100, "limit of 100", lambda n: ["compile", make.nested_calls(n)])
    yield past("Compiles of a sweep", "257", "at most 256", lambda: sweep(257))
    yield past(
        "Kernels of a profile", "a billion turns", "limit of 10000000", lambda: ["profile", make.hlo_loop(10**9)]
    )
    yield past("Bytes of an input", "2^68", "overflows", lambda: ["compile", negate(2**33, 2**33)])
    yield past("Elements of a result", "2^66", "limit of 2^63", lambda: ["compile", make.outer_sum(2**22)])


def claims() -> Iterator[Case]:
    """Small files that stand for much. Only a crash or a cap fails these, unless they give words."""
    reading = ["info", "cost", "draw", "outline", "source", "advise"]
    long_key = varint(0) + varint(DEEP) + varint(0) + b"k" * DEEP
    vast, inline = "f32[4294967296,4294967296,4]", "f32[] call(p), to_apply={ROOT a = "

    def case(what: str, arguments: Callable[[], Arguments], words: str = "") -> Case:
        return Case("None" if not words else words, what, arguments, 2 if words else None, words)

    def given(value: str) -> Arguments:
        return ["shapes", make.graph("Neg", [-1]), "--value", value]

    def weights(model: str) -> Arguments:
        return script(model, "info", "run")

    def root(text: str) -> Arguments:
        return script(make.hlo("p = f32[] parameter(0)", f"ROOT r = {text}"), *reading)

    def mlir(argument: str) -> Arguments:
        text = f"func.func @main(%a: {argument}) -> tensor<f32> {{\n  %b = stablehlo.abs %a : {argument}\n}}"
        return script(make.file(text), "stage stablehlo", "signature")

    yield case("A .npy header of 4 GiB", lambda: given(make.npy("{}", claimed=2**32 - 1)), "limit of 10000 bytes")
    yield case("A .npy header of 60 levels", lambda: given(make.npy("{(" * 30 + "\n")))
    yield case("An index block that unpacks to 4 GiB", lambda: weights(make.checkpoint(varint(2**32 - 1) + b"\0\1")))
    yield case("An index of one block, 50,000 times", lambda: weights(make.checkpoint(long_key + bytes(5), 50_000)))
    yield case(
        "An index of 80,000 long keys",
        lambda: weights(make.checkpoint(long_key + (varint(DEEP) + b"\0\0") * 80_000 + bytes(5))),
    )
    yield case("A profile of 300,000 events at once", lambda: ["info", make.profile(1, 300_000, 1)])
    yield case("A profile of a 1 MB name, 20,000 times", lambda: ["info", make.profile(MIB, 20_000, 20_000)])
    yield case(
        "An object file of a 1 MB name, 20,000 times",
        lambda: ["ir", make.object_dump(MIB, 20_000), "--stage", "asm"],
        "limit of 64 times",
    )
    yield case("Events of 100 GiB", lambda: ["recompiles", make.recording("events.jsonl", 100 * GIB)])
    yield case("An event of 100,000 levels", lambda: ["recompiles", make.nested_event(DEEP)])
    yield case("A binary graph of 100,000 levels", lambda: ["info", make.nested_binary(DEEP // 3)], "recursion limit")
    yield case("A graph of 10,000 nested calls", lambda: script(make.nested_calls(10_000), "shapes", "draw", "check"))
    yield case("HLO of 100,000 nested calls", lambda: script(make.hlo_calls(DEEP), *reading))
    yield case("HLO of 100,000 nested operands", lambda: root("f32[] " + "negate(f32[] " * DEEP + "p" + ")" * DEEP))
    yield case("HLO of 10,000 nested computations", lambda: root(inline * 10_000 + "}" * 10_000))
    yield case("HLO of 100,000 nested tuples", lambda: root("(" * DEEP + "f32[]" + ")" * DEEP + " tuple(p)"))
    yield case(
        "HLO of 100,000 nested scopes", lambda: root(f'f32[] negate(p), metadata={{op_name="{"jvp(a/" * DEEP}"}}')
    )
    yield case("HLO of 2^66 elements", lambda: root(f"{vast} broadcast(p), dimensions={{}}"))
    yield case("HLO of 2^66 elements, compiled", lambda: ["compile", make.hlo(f"ROOT p = {vast} parameter(0)")])
    yield case(
        "HLO for 2^40 devices",
        lambda: [*root(f"f32[] all-reduce(p), replica_groups=[1,{2**40}]<=[{2**40}]"), "-c", "collectives"],
    )
    yield case("StableHLO of 100,000 nested tuples", lambda: mlir("tuple<" * DEEP + ">" * DEEP))
    yield case(
        "A size of 10,000 nested brackets", lambda: ["shapes", make.graph("Neg", [-1]), "--input", "x=" + "(" * 10_000]
    )


def attempt(tfx: Path, case: Case, cache: str) -> tuple[int, str, Cost]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), tempfile.TemporaryFile() as output:
        capped = ["sh", "-c", f'ulimit -v {CAP_BYTES // KIB}; exec timeout -k 5 {CAP_SECONDS} "$@"', "sh"]
        line = [*capped, str(tfx), *case.arguments(), "--offline"]
        start = time.perf_counter()
        process = subprocess.Popen(line, env=environment(cache), stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - start, usage.ru_maxrss / 1000)
        output.seek(max(0, output.tell() - 16 * MIB))
        return os.waitstatus_to_exitcode(status), output.read().decode(errors="replace"), cost


def limits(tfx: Path = TFX, word: str = "") -> None:
    table("Limit", "Input", "Outcome", "Time and memory")
    failures = []
    with tempfile.TemporaryDirectory() as cache:
        for case in (case for case in [*sizes(), *claims()] if word in f"{case.limit} {case.size}"):
            status, output, cost = attempt(tfx, case, cache)
            outcome = {0: "works", 1: "a finding", 2: "refused", 124: "out of time"}.get(status, "crashed")
            is_expected = status in (0, 1, 2) if case.status is None else status == case.status
            if not is_expected or case.words not in output or "panicked" in output:
                failures.append(f"{case.limit}, {case.size}: {outcome}: {output[-300:].strip()}")
                outcome += ", **wrongly**"
            row(case.limit, case.size, outcome, cost)
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    limits(Path(sys.argv[1]).absolute() if sys.argv[1:] else TFX, "".join(sys.argv[2:]))
