"""What recording costs the user's program, and how soon a live session shows a new module."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from measure import ROOT, TFX, duration, medians, row, table
from terminal import Terminal

KERAS_FIT = """
import keras, numpy as np
layers = keras.layers
model = keras.Sequential([keras.Input((32, 32, 3)), layers.Conv2D(16, 3, activation="relu"),
                          layers.BatchNormalization(), layers.MaxPooling2D(),
                          layers.Flatten(), layers.Dense(64), layers.Dense(10)])
model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), jit_compile=True)
model.fit(np.random.rand(1000, 32, 32, 3), np.random.randint(0, 10, 1000), batch_size=32, epochs=2, verbose=0)
"""

# The worst case: it does nothing but compile, and each module is tiny.
ONLY_COMPILES = """
import jax, numpy as np
f = jax.jit(lambda x: (x * 2).sum())
for size in range(1, 101):
    f(np.ones(size))
"""

MODULES = 12
ONE_BY_ONE = f"""
import time, jax, numpy as np
for number in range({MODULES}):
    def work(x):
        return jax.numpy.tanh(x @ x).sum()
    work.__name__ = f"work_{{number}}_"
    jax.jit(work)(np.ones((8, 8)))
    time.sleep(0.7)
print("FINISHED".lower())
"""


def overhead() -> None:
    programs: dict[str, list[str | Path]] = {
        "`samples/train.py`, 3 steps of a GPT": [ROOT / "samples/train.py"],
        "A Keras `fit` of a small CNN, 2 epochs": ["-c", KERAS_FIT],
        "100 compiles of a tiny function, and nothing else": ["-c", ONLY_COMPILES],
    }
    table("Program", "Alone", "Recorded", "Added")
    for name, arguments in programs.items():
        with tempfile.TemporaryDirectory() as folder:
            # Each round records into a new folder of the default name.
            start: list[str | Path] = ["env", "-C", folder]
            alone, recorded = medians(
                [*start, sys.executable, *arguments], [*start, TFX, "record", "--", sys.executable, *arguments]
            )
        row(name, duration(alone.seconds), duration(recorded.seconds), f"{recorded.seconds / alone.seconds - 1:.1%}")


def live() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Terminal("--", sys.executable, "-c", ONE_BY_ONE, variables={"TMPDIR": folder}) as terminal,
    ):
        # Frames are timed on another clock than files are.
        offset = time.time() - time.perf_counter()
        output = b""
        while b"finished" not in output:
            output += terminal.read()
        shown: dict[int, float] = {}
        for came, screen in terminal.replay():
            shown |= {number: came for number in range(MODULES) if f"work_{number} " in screen and number not in shown}
        dumped = [
            next(Path(folder).rglob(f"*.jit_work_{number}.before_optimizations.txt")) for number in range(MODULES)
        ]
        delays = [shown[number] + offset - file.stat().st_mtime for number, file in enumerate(dumped)]
    table("Modules", "Median", "Slowest", "Of the 300 ms allowed")
    row(MODULES, duration(statistics.median(delays)), duration(max(delays)), f"{max(delays) / 0.3:.2f}x")
