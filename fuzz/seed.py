"""Writes the inputs that each fuzz target starts from: python3 fuzz/seed.py FOLDER"""

import gzip
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "benches"))

from wire import field  # noqa: E402

OPTIMIZED = "samples/recording/*/module_0002.jit_recur.cpu_after_optimizations"


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def checkpoint() -> bytes:
    """The first block of an index. It ends with a checksum, where the footer says that the second block starts."""
    (index,) = files("samples/cnn/variables/variables.index")
    low, high = index[-48:-46]
    return index[: low - 128 + 128 * high - 4]


def commands() -> list[bytes]:
    typed = re.findall(rb"`(:[^`]+)`", b"".join(files("docs/*.md")))
    return [b"\n".join(typed[start : start + 3]) for start in range(0, len(typed), 3)]


def dump() -> bytes:
    ends = ["assignment", "range", "before_small-while-loop-hoisting", "before_fusion-wrapper", "optimizations"]
    paths = [path for end in ends for path in sorted(ROOT.glob(f"samples/jax_dump/module_0002*{end}.txt"))]
    return b"\f".join(path.name.encode() + b"\n" + path.read_bytes()[:3000] for path in paths)


def object_file() -> bytes:
    code = b"pub fn f(a: &mut [f32; 64]) { for x in a.iter_mut() { *x = *x * *x + 1.0 } a[0] = a[1].sin() }"
    line = ["rustc", "-O", "--crate-type=lib", "-Clink-dead-code", "--emit=obj=-", "-"]
    return subprocess.check_output(line, input=code)


def profile(plane: str, lines: Iterable[str], hlo: bytes) -> bytes:
    """An XSpace in which each line has an event of each kind."""
    stats = ["hlo_op", "hlo_module", "program_id", "device_ordinal", "run_id", "_p", "_c", "Hlo Proto"]
    kinds = ["dot.1", "end: dot.1", "dense/MatMul:MatMul", "jit_recur(2)"]

    def stat(name: str, value: str | int) -> bytes:
        return field(4, field(1, stats.index(name)), field(5 if isinstance(value, str) else 3, value))

    own = [stat("hlo_op", "dot.1"), stat("hlo_module", "jit_recur"), stat("program_id", 2), stat("_p", 7)]
    each = [(0, 0, own), (1, 9000, [stat("_c", 7)]), (2, 2000, []), (3, 0, [stat("run_id", 1)])]
    events = [field(4, field(1, kind), field(2, start), field(3, 5000), *more) for kind, start, more in each]
    proto = {3: field(5, field(1, stats.index("Hlo Proto")), field(6, hlo))} if hlo else {}
    return field(
        1,
        field(2, plane),
        *(field(3, field(2, line), field(3, 1000), *events) for line in lines),
        *(field(4, field(1, key), field(2, field(2, name), proto.get(key, b""))) for key, name in enumerate(kinds)),
        *(field(5, field(1, key), field(2, field(2, name))) for key, name in enumerate(stats)),
    )


def options() -> list[bytes]:
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2), }\n"
    return [
        b"n\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + bytes(8),
        *(b"c" + config for config in files("tests/released/inputs/config.pbtxt")),
        *(b"d" + card for card in files("assets/devices/[ab]?00.txtpb")),
        b'f--xla_dump_to="a \\" b" --x=\'1 2\' --tf_xla_persistent_cache_read_only stray',
        b"sf32[batch,?,2*n+1,8]",
        b"v[[1.5, -2], [true, 1e9]]",
        b"ltfx diff a b --max peak=+5% --timeout 1.5 --cache-size 2GB --plugin cuda=a --stage hlo --quantize int8",
        *(b"t" + settings for settings in files("tests/released/settings.toml")),
    ]


def seeds() -> dict[str, list[bytes]]:
    (manifest,), (text, proto) = files("samples/recording/*.json"), files(f"{OPTIMIZED}.txt", f"{OPTIMIZED}.hlo.pb")
    planes = {"/host:CPU": ["a", "b"], "/device:GPU:0": ["Stream #1"], "/device:TPU:0": ["XLA Modules", "XLA Ops"]}
    hlo = files("samples/jax_dump/*optimizations.txt", "tests/cases/cost/*")
    return {
        "checkpoint": [checkpoint()],
        "commands": commands(),
        "dump": [dump()],
        "flexbuffer": [b"a\0b\0\2\5\4\2\1\2\7\1\4\x68\4\x24\1", b"\1\xff\4\2\x28\1"],
        "hlo": [*hlo, proto],
        "kernel": [object_file(), text + b'\fdefine ptr @"dot.1"(ptr %0) {\n}\n.visible .entry copy_1(\n}\n'],
        "log": [],
        "mlir": files("samples/recording/*/*2.jit_recur/*.mlir", "tests/cases/*/*.mlir"),
        "model": files("samples/*.pb*", "samples/loop/*.pb", "tests/cases/check/*", "tests/cases/keras/*.[kh]*"),
        "options": options(),
        "paste": [*files("tests/cases/paste/*", "samples/layer.jax"), proto, gzip.compress(hlo[-1], mtime=0)],
        "profile": [profile(name, lines, hlo) for name, lines in planes.items() for hlo in [b"", proto]],
        "recording": [manifest + b"\f" + each for each in files("samples/recording/*/*.jsonl", "fuzz/seeds/*.jsonl")],
        "reports": [b"\n".join(files(f"{OPTIMIZED}-*.txt"))],
        "shapes": [bytes(range(256))],
        "tflite": files("samples/*.tflite"),
    }


if __name__ == "__main__":
    for target, made in seeds().items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(made + files(f"fuzz/seeds/{target}/*")):
            (folder / f"seed{number}").write_bytes(seed)
