"""`tfx recompiles` on programs whose recompiles are known, run by the real frameworks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

JAX_PROGRAM = Path(__file__).with_name("recompiling.py")

KERAS = """
import keras, numpy as np
x, y = np.ones((100, 16), "f"), np.ones((100, 3), "f")
def fit(*data, **options):
    model = keras.Sequential([keras.Input((16,)), keras.layers.Dense(3)])
    model.compile("sgd", "mse", jit_compile=True)
    model.fit(*data, epochs=2, verbose=0, **options)
"""

TENSORFLOW = """
import sys, tensorflow as tf
FIXED = sys.argv[1:] == ["fixed"]
if FIXED:
    fit(tf.data.Dataset.from_tensor_slices((x, y)).batch(32, drop_remainder=True), shuffle=False)
else:
    fit(x, y, batch_size=32, validation_data=(x[:32], y[:32]))

@tf.function(jit_compile=True)
def decay(x, rate): return x * rate
for rate in [0.1, 0.2]:
    decay(tf.ones(3), tf.constant(rate) if FIXED else rate)

once = tf.function(lambda x: x + x, jit_compile=True)
for _ in range(2):
    (once if FIXED else tf.function(lambda x: x + x, jit_compile=True))(tf.ones(3))
"""

WORKERS = """
import subprocess, sys
for batch in [2, 8]:
    program = f"import jax, numpy; jax.jit(lambda x: x * x + 1)(numpy.ones({batch}))"
    subprocess.run([sys.executable, "-c", program], check=True)
"""


def python(*arguments, before=(), **variables):
    environment = {**os.environ, "KERAS_BACKEND": "tensorflow", **variables}
    subprocess.run([*before, sys.executable, *arguments], env=environment, check=True)


@pytest.fixture(scope="module")
def record(binary, tmp_path_factory):
    def run(*arguments, **variables):
        folder = tmp_path_factory.mktemp("recording")
        python(*arguments, before=[binary, "record", "-o", folder, "--"], **variables)
        return folder

    return run


@pytest.fixture(scope="module")
def functions(tfx):
    return lambda path: json.loads(tfx("recompiles", path, "--json"))["functions"]


@pytest.fixture(scope="module")
def causes(functions):
    def of(path):
        again = [each for each in functions(path) if each["causes"] and not each["small"]]
        assert all(each["compiles"] == 1 + len(each["causes"]) for each in again)
        assert len({each["function"] for each in again}) == len(again)
        return {each["function"]: [(cause["kind"], cause["detail"]) for cause in each["causes"]] for each in again}

    return of


@pytest.fixture(scope="module")
def jax_recording(record):
    return record(JAX_PROGRAM)


@pytest.fixture(scope="module")
def tensorflow_recording(record):
    return record("-c", KERAS + TENSORFLOW)


LAST_BATCH = "x: f32[32,4] -> f32[8,4], and likewise y, as for a smaller last batch"
ANEW = "the same program again; the function was defined anew"


def test_four_causes_get_four_reasons(jax_recording, causes):
    found = causes(jax_recording)
    assert found["jit_step"] == [
        ("shape", LAST_BATCH),
        ("constant", "static argument rate: 0.1 -> 0.2"),
        ("dtype", "decay: weak f32[] -> f32[]"),
    ]
    assert found["jit__lambda"] == [("same", ANEW)]


def test_a_recording_tells_the_rarer_causes(jax_recording, causes):
    found = {name: each for name, each in causes(jax_recording).items() if name not in ["jit_step", "jit__lambda"]}
    assert found == {
        "jit_cast": [("dtype", "x: f32[5] -> f16[5]")],
        "jit_total": [("arguments", "batch['mask'] is a new argument")],
        "jit_branch": [("program", "static argument training: True -> False")],
        "jit_moved": [("arguments", "x: f32[5] on cpu:0 -> f32[5] on cpu:1")],
        "jit_keyword": [("same", "y is now passed by keyword; the same program again")],
        "jit_product": [("same", "jax_default_matmul_precision: 'float32' -> 'highest'; the same program again")],
        "jit_held": [("same", "state has another structure, or another static field; the same program again")],
        "jit_scan": [("same", "the same program again")],
    }


def test_a_recording_has_measured_times_and_what_jax_says(jax_recording, functions, tfx):
    found = functions(jax_recording)
    times = [each["micros"] for each in found]
    assert times == sorted(times, reverse=True) and min(times) > 0
    [step] = [each for each in found if each["function"] == "jit_step"]
    assert not step["estimated"] and step["micros"] > sum(cause["micros"] for cause in step["causes"])
    assert "now f32[8,4] and before f32[32,4]" in step["causes"][0]["explanation"]

    page = tfx("recompiles", jax_recording).decode()
    assert "JAX says: different input types: at x, now f32[8,4]" in page
    assert "jit_add compiled" not in page and "small modules" in page
    assert max(map(len, page.splitlines())) <= 80
    assert "jit_add compiled 3 times" in tfx("recompiles", jax_recording, "add").decode()


def test_a_plain_dump_tells_what_the_compiler_saw(tmp_path, causes):
    python(JAX_PROGRAM, XLA_FLAGS=f"--xla_dump_to={tmp_path}")
    found = causes(tmp_path)
    line = next(number for number, text in enumerate(JAX_PROGRAM.read_text().splitlines(), 1) if "rate * y" in text)
    assert found["jit_step"] == [
        ("shape", LAST_BATCH),
        ("constant", f"a constant went from 0.1 to 0.2 at recompiling.py:{line}"),
        ("dtype", "decay: weak f32[] -> f32[]"),
    ]
    assert found["jit__lambda"] == [("same", "the same program again")]
    assert found["jit_branch"] == [("program", "another program: +1 cosine and -1 sine")]


def test_keras_names_its_smaller_last_batch(tensorflow_recording, causes, functions):
    detail = "data[0]: f32[32,16] -> f32[4,16], and likewise data[1], as for a smaller last batch"
    assert causes(tensorflow_recording)["one_step_on_data"] == [("shape", detail)]
    # The step that validates has the same name, and is no recompile of the one that trains.
    steps = [each["compiles"] for each in functions(tensorflow_recording) if each["function"] == "one_step_on_data"]
    assert sorted(steps) == [1, 2]


def test_tensorflow_names_a_python_value_and_a_new_function(tensorflow_recording, causes):
    found = causes(tensorflow_recording)
    assert found["decay"] == [("constant", "Python argument rate: 0.1 -> 0.2")]
    assert [each for name, each in found.items() if "lambda" in name] == [[("same", ANEW)]]


@pytest.mark.parametrize(("program", "own"), [([JAX_PROGRAM], 14), (["-c", KERAS + TENSORFLOW], 3)], ids=["jax", "tf"])
def test_the_next_steps_end_every_recompile(record, functions, program, own):
    found = functions(record(*program, "fixed"))
    assert [each["compiles"] for each in found if not each["small"]] == [1] * own


def test_a_compile_in_another_process_is_no_recompile(record, functions):
    first, second = functions(record("-c", WORKERS))
    assert first["function"] == second["function"] and first["process"] != second["process"]
    assert first["causes"] == second["causes"] == []
