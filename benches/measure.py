"""Runs processes in turn, and prints their costs as tables."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
TFX = ROOT / "target/release/tfx"
STEPS = ROOT / "target/release/examples/steps"
PEERS: list[str | Path] = [sys.executable, ROOT / "benches/peers.py"]
MODELS = ROOT / "target/models"
ROUNDS = 5

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.megabytes:.0f} MB"


def environment(cache: str) -> dict[str, str]:
    """The engine is this Python's own TensorFlow, and no setting of the user's holds."""
    private = {"TFX_CACHE_DIR": cache, "TFX_SETTINGS": os.devnull, "XDG_STATE_HOME": str(MODELS)}
    return os.environ | private | {"VIRTUAL_ENV": sys.prefix}


def run(command: Command, cache: str) -> Cost:
    # A child's peak starts at this process's own, which may be from the making of an input. This resets that.
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment(cache), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1000)


def medians(*commands: Command, rounds: int = ROUNDS) -> list[Cost]:
    """Takes the commands in turn. Each round starts with an empty compile cache, and the first only warms the disk."""
    taken = []
    for _ in range(rounds + 1):
        with tempfile.TemporaryDirectory() as cache:
            taken.append([run(command, cache) for command in commands])
    return [
        Cost(statistics.median(cost.seconds for cost in costs), statistics.median(cost.megabytes for cost in costs))
        for costs in zip(*taken[1:], strict=True)
    ]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def speedup(peer: Cost, ours: Cost) -> str:
    ratio = peer.seconds / ours.seconds
    return f"{ratio:.{int(ratio < 10)}f}x"


def repeat(measure: Callable[[], Mapping[str, float]], count: int = ROUNDS) -> dict[str, float]:
    """The median of each figure."""
    rounds = [measure() for _ in range(count)]
    numbers = (name for name, value in rounds[0].items() if isinstance(value, int | float))
    return {name: statistics.median(each[name] for each in rounds) for name in numbers}


def figures(*command: str | Path) -> dict[str, float]:
    """For a command that prints its own figures, as a JSON object."""
    return dict(json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL, env=environment(""))))


def probe(*command: str | Path, rounds: int = ROUNDS) -> dict[str, float]:
    return repeat(lambda: figures(*command), rounds)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
