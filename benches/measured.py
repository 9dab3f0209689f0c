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
        for _ in range(2 * ROUNDS):
            profile, apart = report("profile", cache), report("run", cache)["xla"]["mean_nanos"]
            instructions = sum(each["nanos"] for each in profile["rows"])
            rounds.append((instructions, profile["nanos"], profile["unprofiled_nanos"], apart))

    def against(first: int, second: int) -> float:
        return float(statistics.median(each[first] / each[second] for each in rounds)) - 1

    instructions, profiled, plain, apart = (
        duration(statistics.median(each) / 1e9) for each in zip(*rounds, strict=True)
    )
    table("ResNet-50", "One run", "The profiled run against it")
    row("Under the profiler, the mean", profiled, "")
    row("The sum of its instructions", instructions, f"{against(1, 0):+.1%}")
    row("Without the profiler in the same process, the mean", plain, f"{against(1, 2):+.1%}")
    row("`tfx run`, the mean", apart, f"{against(1, 3):+.1%}")
    if abs(against(1, 0)) > 0.10 or max(abs(against(1, 2)), abs(against(1, 3))) > 0.05:
        sys.exit("a figure is past its limit")


if __name__ == "__main__":
    main()
