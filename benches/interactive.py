"""The benchmarks of a session: what a user at the keyboard waits for."""

import json
import os
import shutil
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import inputs
from measure import MODELS, PEERS, ROOT, Cost, duration, probe, repeat, row, table
from terminal import Terminal

DEBOUNCE = 0.15
WARM = 3
# The last starts a compile, and the screen is not still again until that ends.
KEYS = ["j", "k", "G", "g", "\x04", "v", "v", "i", "q", "f", "\x1b", "/", "add", "\r", "n", "]"]


def own_seconds(phases: list[dict[str, Any]]) -> float:
    return float(sum(each["micros"] for each in phases if each["name"] in ("lowering", "passes", "codegen"))) / 1e6


def first_frame() -> None:
    def measure(model: Path) -> dict[str, float]:
        times = {}
        for name, variables in [("without", {"VIRTUAL_ENV": "", "TFX_ENGINE_DIR": "/nonexistent"}), ("with", {})]:
            with Terminal(model, variables=variables) as terminal:
                times[name] = terminal.frame() - terminal.started
        return times

    table("Model", "With no engine", "With an engine", "Ratio")
    for name, model in [("MLP", ROOT / "samples/mlp.pb"), ("ResNet-50", MODELS / "resnet50")]:
        # So short a time varies by a fifth from one start to the next.
        times = repeat(partial(measure, model), count=41)
        row(name, duration(times["without"]), duration(times["with"]), f"{times['with'] / times['without']:.2f}x")


def session() -> None:
    def measure(model: Path) -> dict[str, float]:
        with Terminal(model, "--repl", "--json") as terminal:
            terminal.settle(WARM)
            terminal.send(":compile\r")
            output = terminal.answer("waited_micros")
        report, _ = json.JSONDecoder().raw_decode(output, output.index('{"'))
        return {"waited": report["waited_micros"] / 1e6, "own": own_seconds(report["phases"])}

    table("Model", "`:compile`", "XLA's own phases", "Ratio", "A warm Python", "Ratio")
    for name, model in [("Transformer", ROOT / "samples/transformer"), ("ResNet-50", MODELS / "resnet50")]:
        times, peer = repeat(partial(measure, model)), probe(*PEERS, "compile", model)["compile"]
        waited, own = times["waited"], times["own"]
        row(name, duration(waited), duration(own), f"{waited / own:.2f}x", duration(peer), f"{waited / peer:.2f}x")


def watch() -> None:
    def measure() -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(shutil.copy(MODELS / "resnet50/saved_model.pb", folder))
            edited = file.read_bytes().replace(b"Relu", b"Selu")
            with Terminal(folder, "--watch") as terminal:
                terminal.frame()
                terminal.send(":stage hlo\r")
                terminal.until("#1 ·")
                terminal.settle(1)
                file.write_bytes(edited)
                saved = time.perf_counter()
                terminal.until("compiling")
                lowered, compiled = terminal.until("} parameter(") - saved, terminal.until("#2 ·") - saved
                terminal.settle(1)
                file.write_bytes(edited)
                saved = time.perf_counter()
                same = terminal.until("cache hit") - saved
                record = max(Path(terminal.cache.name).glob("compiles/*/tfx.json"), key=os.path.getmtime)
                own = own_seconds(json.loads(record.read_text())["timeline"]["phases"])
        return {"hlo": lowered, "optimized": compiled, "same": same, "own": own}

    times = repeat(measure)
    allowed = times["own"] + DEBOUNCE
    table("After a save of ResNet-50", "Time", f"Ratio to XLA's time plus the debounce, {duration(allowed)}")
    for name, label in [("hlo", "New `hlo`"), ("optimized", "New `optimized_hlo`"), ("same", "Unchanged: a cache hit")]:
        row(label, duration(times[name]), f"{times[name] / allowed:.2f}x")


def idle() -> None:
    table("10 idle seconds", "CPU time of tfx and its worker", "Of one core")
    for name, path, options in [
        ("ResNet-50", MODELS / "resnet50", ""),
        ("ResNet-50, watched", MODELS / "resnet50", "--watch"),
        ("20,000 files, watched", inputs.dump(400), "--watch"),
    ]:
        with Terminal(path, *options.split()) as terminal:
            terminal.settle(WARM)
            before = terminal.cpu_seconds()
            time.sleep(10)
            used = terminal.cpu_seconds() - before
        row(name, duration(used), f"{used / 10:.2%}")


def frames() -> None:
    def seconds(path: Path) -> float:
        with Terminal(path) as terminal:
            terminal.frame()
            return statistics.median(terminal.press("\x15") for _ in range(100))

    small = inputs.repeated_hlo(1)
    large = inputs.repeated_hlo(1_000_000 // small.read_text().count("\n") + 2)
    table(*(f"{path.read_bytes().count(10):,} lines" for path in (small, large)), "Ratio")
    times = [seconds(small), seconds(large)]
    row(*map(duration, times), f"{times[1] / times[0]:.2f}x")


def size() -> None:
    def measure(path: Path) -> dict[str, float]:
        with Terminal(path) as terminal:
            opened = terminal.frame() - terminal.started
            terminal.settle(1.5)
            megabytes, times = terminal.megabytes(), dict[str, float]()
            for key in KEYS:
                terminal.settle(0.1)
                times[key] = max(terminal.press(key), times.get(key, 0))
        return {"opened": opened, "megabytes": megabytes} | times

    table("First frame of", "At a tenth", "At full size", "Time ratio", "Memory ratio", "Median key", "Slowest key")
    copies = 300_000_000 // inputs.repeated_hlo(30).stat().st_size * 3 + 3
    for name, paths in [
        ("110,000 nodes", [inputs.graph("blocks", 1_000), inputs.graph("blocks", 10_000)]),
        ("A frozen model of 1 GB", [inputs.graph("dense", 24), inputs.graph("dense", 240)]),
        ("300 MB of HLO", [inputs.repeated_hlo(copies), inputs.repeated_hlo(10 * copies)]),
        ("A dump of 20,000 files", [inputs.dump(40), inputs.dump(400)]),
    ]:
        figures = [repeat(partial(measure, path)) for path in paths]
        small, large = (Cost(each.pop("opened"), each.pop("megabytes")) for each in figures)
        keys = figures[1]
        slowest = max(keys, key=lambda key: keys[key])
        ratios = (f"{ratio:.1f}x" for ratio in (large.seconds / small.seconds, large.megabytes / small.megabytes))
        row(
            name,
            small,
            large,
            *ratios,
            duration(statistics.median(keys.values())),
            f"{duration(keys[slowest])}, {slowest!r}",
        )
