"""`tfx advise` on real programs: each finding is raised, and goes when its advice is followed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("advised.py")

KERAS = """
import keras, numpy as np, tensorflow as tf
layers = [keras.Input((28, 28, 1)), keras.layers.Conv2D(16, 3), keras.layers.Flatten(), keras.layers.Dense(10)]
model = keras.Sequential(layers)
model.compile("adam", "mse", jit_compile=True)
model.fit(np.ones((128, 28, 28, 1), "f"), np.ones((128, 10), "f"), batch_size=32, epochs=2, verbose=0)

table = np.random.rand(4096, 600).astype("f")
variable = tf.Variable(table)
def closing(rows): return tf.gather(table, rows)
def reading(rows): return tf.gather(variable, rows)
for function in closing, reading:
    tf.function(function, jit_compile=True)(tf.range(8))
"""


@pytest.fixture(scope="module")
def record(binary, tmp_path_factory):
    def record(*arguments, options=()):
        folder = tmp_path_factory.mktemp("advice") / "recording"
        environment = {**os.environ, "KERAS_BACKEND": "tensorflow"}
        command = [binary, "record", *options, "-o", folder, "--", sys.executable, *arguments]
        subprocess.run(command, env=environment, check=True)
        return folder

    return record


@pytest.fixture(scope="module")
def findings(binary):
    def findings(path, *options):
        ran = subprocess.run([binary, "advise", path, "--json", *options], stdout=subprocess.PIPE, check=False)
        found = json.loads(ran.stdout)["findings"]
        assert ran.returncode == (1 if found else 0)
        return found

    return findings


@pytest.fixture(scope="module")
def before(record):
    return record(PROGRAM, options=["--profile"])


@pytest.fixture(scope="module")
def after(record):
    return record(PROGRAM, "fixed", options=["--profile"])


SQUARE_BYTES = 4096 * 4096 * 4


@pytest.mark.parametrize(
    ("function", "kind", "words", "size"),
    [
        ("sorting", "recompile", "jit_ragged compiled 4 times", None),
        ("sorting", "slow_kernel", "sorting f32[512,512]", None),
        ("launching", "slow_kernel", "launches", None),
        ("transposing", "copy", "Transposing", SQUARE_BYTES),
        ("returning", "copy", "Copying", SQUARE_BYTES),
        ("looping", "copy", "Copying", None),
        ("undonated", "donation", "`weights`", SQUARE_BYTES),
        ("closing", "constant", "f32[4096,600]", 4096 * 600 * 4),
        ("gathering", "collective", "all-gather", 4096 * 4095 * 4),
        ("summing", "collective", "all-reduce", SQUARE_BYTES),
        ("resharding", "collective", "all-to-all", SQUARE_BYTES // 2),
        ("folding", "constant_folding", "sort", None),
    ],
)
def test_following_the_advice_removes_the_finding(findings, before, after, function, kind, words, size):
    found = next(each for each in findings(before, "--fn", f"jit_{function}") if each["kind"] == kind)
    assert words in found["message"]
    assert found["cost"] and found["next_step"]
    assert size is None or found["bytes"] == size
    if function not in ("returning", "looping", "launching"):
        assert PROGRAM.read_text().splitlines()[found["line"] - 1].endswith(f"# {kind}")
    assert kind not in [each["kind"] for each in findings(after, "--fn", f"jit_{function}")]


def test_the_slow_line_comes_first_with_its_code(binary, before):
    ran = subprocess.run([binary, "advise", before, "--fn", "jit_sorting"], capture_output=True, text=True, check=False)
    first = next(line for line in ran.stdout.splitlines() if "advised.py:" in line)
    assert "best = h.max" in first


def test_the_collectives_of_host_devices_have_their_lines(tfx, before):
    output = tfx("explore", before, "--fn", "jit_gathering", "--json", "-c", ":collectives")
    (found,) = json.loads(output)["collectives"]
    assert (found["kind"], found["executions"], found["group_size"]) == ("all-gather", 1, 2)
    assert (found["file"], found["overlapped"]) == (str(PROGRAM), False)


def test_a_healthy_jax_program_has_no_findings(findings, record, models):
    assert findings(record(models("train.py"))) == []


def test_a_residual_layer_holds_no_state_to_donate(findings, before):
    assert "donation" not in [each["kind"] for each in findings(before, "--fn", "jit_residual")]


def test_in_tensorflow_only_a_captured_array_is_a_finding(findings, record):
    recording = record("-c", KERAS)
    assert findings(recording) == []
    assert [each["kind"] for each in findings(recording, "--fn", "closing")] == ["constant"]
    assert findings(recording, "--fn", "reading") == []
