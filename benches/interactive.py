"""The benchmarks of a session: what a user at the keyboard waits for."""

import itertools
import json
import os
import shutil
import statistics
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import inputs
from measure import MODELS, PEERS, ROOT, TFX, Cost, duration, probe, repeat, row, table
from terminal import BUSY, Terminal

DEBOUNCE = 0.15
WARM = 3
CTRL_C, ESCAPE = "\x03", "\x1b"
FIRST_FRAME_TARGET, KEY_TARGET = 0.1, 0.05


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
                lowered, compiled = terminal.until("] parameter(") - saved, terminal.until("#2 ·") - saved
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
            terminal.content()
            terminal.settle(1)
            return statistics.median(terminal.press("\x15")[1] for _ in range(100))

    small = inputs.repeated_hlo(1)
    large = inputs.repeated_hlo(1_000_000 // small.read_text().count("\n") + 2)
    table(*(f"{path.read_bytes().count(10):,} lines" for path in (small, large)), "Ratio")
    times = [seconds(small), seconds(large)]
    row(*map(duration, times), f"{times[1] / times[0]:.2f}x")


def large_graphs() -> list[Path]:
    """At a tenth, and of 110,000 nodes."""
    return [inputs.graph("blocks", 1_000), inputs.graph("blocks", 10_000)]


def large_modules() -> list[Path]:
    """At a tenth, and of 300 MB."""
    copies = 300_000_000 // inputs.repeated_hlo(30).stat().st_size * 3 + 3
    return [inputs.repeated_hlo(copies), inputs.repeated_hlo(10 * copies)]


def size() -> None:
    def measure(path: Path) -> dict[str, float]:
        with Terminal(path) as terminal:
            shown = terminal.content() - terminal.started
            terminal.settle(1)
            return {"seconds": shown, "megabytes": terminal.megabytes()}

    table("Until the content shows", "At a tenth", "At full size", "Time ratio", "Memory ratio")
    for name, paths in [
        ("110,000 nodes", large_graphs()),
        ("A frozen model of 1 GB", [inputs.graph("dense", 24), inputs.graph("dense", 240)]),
        ("300 MB of HLO", large_modules()),
        ("A dump of 20,000 files", [inputs.dump(40), inputs.dump(400)]),
    ]:
        small, large = (Cost(**repeat(partial(measure, path))) for path in paths)
        ratios = (f"{ratio:.1f}x" for ratio in (large.seconds / small.seconds, large.megabytes / small.megabytes))
        row(name, small, large, *ratios)


@dataclass
class Subject:
    """A large input, with a slow command that ends in a page, and the start of a node's name."""

    name: str
    path: Path
    command: str
    node: str

    def gestures(self) -> list[str]:
        """Each character is a key. Each gesture gets a tfx of its own, so that it finds nothing done by another."""
        moves = ["jjklh", "Gg\x04\x15", "vjGv", f"i{ESCAPE}", f"f{ESCAPE}", "/add\rnn", "jo", "u", "jz", "MM"]
        return [*moves, f"Z{CTRL_C}", f"]{CTRL_C}", f":node {self.node}\t\r", f"{self.command}\r     G"]


@dataclass
class Press:
    key: str
    sent: float
    seconds: float


def pressed_while(text: str, terminal: Terminal, presses: list[Press]) -> list[Press]:
    """Those that overlap the time for which the screen had `text`. A prompt may hide it for a while in between."""
    terminal.listen(0)
    frames = [(came, text in screen) for came, screen in terminal.replay()]
    showing = [index for index, (_, shows) in enumerate(frames) if shows]
    if not showing:
        return []
    start, end = frames[showing[0]][0], min((came for came, _ in frames[showing[-1] + 1 :]), default=float("inf"))
    return [press for press in presses if start <= press.sent + press.seconds and press.sent < end]


def while_opening(terminal: Terminal, _: Subject, gesture: str) -> list[Press]:
    terminal.frame()
    # Ctrl-c would end the opening.
    presses = [Press(key, *terminal.press(key)) for key in gesture.replace(CTRL_C, "")]
    return pressed_while("Opening", terminal, presses)


def at_rest(terminal: Terminal, _: Subject, gesture: str) -> list[Press]:
    terminal.content()
    presses = []
    for key in gesture:
        # Ctrl-c is to meet the work that the key before it started.
        if key != CTRL_C:
            terminal.rest()
        presses.append(Press(key, *terminal.press(key)))
    return presses


def while_working(terminal: Terminal, subject: Subject, gesture: str) -> list[Press]:
    terminal.content()
    terminal.rest()
    terminal.press(subject.command)
    terminal.settle(0.1)
    terminal.send("\r")
    # An older tfx works on the thread that draws. It has no frame for Enter, and the first key waits for the work.
    is_blocked = not terminal.has_output(KEY_TARGET)
    presses = [Press(key, *terminal.press(key)) for key in gesture]
    return pressed_while(BUSY, terminal, presses) if terminal.binary == TFX or not is_blocked else presses[:1]


def responsiveness(released: Path | None) -> None:
    subjects = [
        Subject("110,000 nodes", large_graphs()[1], ":shapes", "stage_50/block_50"),
        Subject("300 MB of HLO", large_modules()[1], ":cost", "c7_convolution"),
    ]
    respond(subjects, {"now": TFX} | ({"released": released} if released else {}))


def respond(subjects: list[Subject], binaries: dict[str, Path]) -> None:
    def opening(subject: Subject, binary: Path) -> dict[str, float]:
        with Terminal(subject.path, binary=binary) as terminal:
            return {"frame": terminal.frame() - terminal.started, "content": terminal.content() - terminal.started}

    table("Input", "tfx", f"First frame (target {duration(FIRST_FRAME_TARGET)})", "Content")
    for subject in subjects:
        for label, binary in binaries.items():
            times = repeat(partial(opening, subject, binary))
            row(subject.name, label, duration(times["frame"]), duration(times["content"]))

    table("Input", "State", "tfx", "Keys", "Median key", f"Slowest key (target {duration(KEY_TARGET)})")
    for subject in subjects:
        states = [("opening", while_opening), ("at rest", at_rest), (f"`{subject.command}` works", while_working)]
        for (state, measure), (label, binary) in itertools.product(states, binaries.items()):
            timed = []
            for gesture in subject.gestures():
                with Terminal(subject.path, binary=binary) as terminal:
                    timed += [(press.seconds, press.key, gesture) for press in measure(terminal, subject, gesture)]
            if timed:
                seconds, key, gesture = max(timed)
                median = statistics.median(each[0] for each in timed)
                slowest = f"{duration(seconds)}, {key!r} of {gesture!r}"
                row(subject.name, state, label, len(timed), duration(median), slowest)
            elif label == "released":
                row(subject.name, state, label, 0, "no frame shows this state", "")
            else:
                raise RuntimeError(f"{subject.name}, {state}: the status line did not show it during any key")
