"""Whether a profile of ResNet-50 adds up, and what the profiler costs: python benches/measured.py [TFX]

It fails unless the instructions are within 10% of the profiled run, and that is within 5% of a plain one.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from typing import Any

from measure import MODELS, ROUNDS, TFX, duration, environment, row, table


def report(command: str, cache: str) -> Any:
    line = [sys.argv[1] if sys.argv[1:] else str(TFX), command, str(MODELS / "resnet50"), "--json"]
    return json.loads(subprocess.check_output(line, env=environment(cache), stderr=subprocess.DEVNULL))


def main() -> None:
    rounds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(ROUNDS):
            profile, plain = report("profile", cache), report("run", cache)["xla"]["median_nanos"]
            rounds.append((sum(each["nanos"] for each in profile["rows"]), profile["nanos"], plain))
    instructions, profiled, plain = (statistics.median(each) for each in zip(*rounds, strict=True))
    table("ResNet-50", "One run", "Against the next row")
    row("Its instructions", duration(instructions / 1e9), f"{instructions / profiled - 1:+.1%}")
    row("Under the profiler", duration(profiled / 1e9), f"{profiled / plain - 1:+.1%}")
    row("Without it", duration(plain / 1e9), "")
    if abs(instructions / profiled - 1) > 0.10 or abs(profiled / plain - 1) > 0.05:
        sys.exit("a figure is past its limit")


if __name__ == "__main__":
    main()
