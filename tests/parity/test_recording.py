"""`tfx record` and `tfx source`, on programs of the real frameworks."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TRAIN = Path(__file__).parents[2] / "samples/train.py"


@pytest.fixture
def record(binary, tmp_path):
    """Records a script, and gives the folder and what the script printed."""

    def run(text, command=(sys.executable, "main.py"), **variables):
        (tmp_path / "main.py").write_text(text)
        shutil.rmtree(tmp_path / "rec", ignore_errors=True)
        arguments = [binary, "record", "-o", "rec", "--", *command]
        environment = os.environ | variables
        done = subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return tmp_path / "rec", done

    return run


def line_of(text, part):
    [number] = [number for number, line in enumerate(text.splitlines(), 1) if part in line]
    return number


def modules(tfx, folder):
    return [each["function"] for each in json.loads(tfx("info", folder, "--json"))["functions"]]


def test_a_scanned_gpt_shows_its_costliest_line_first(tfx, record, tmp_path):
    text = TRAIN.read_text()
    folder, done = record(text)
    assert "step 2: loss" in done.stdout and "CACHE MISS" not in done.stderr
    # As a colleague gets it: elsewhere, and with no script.
    copy = shutil.copytree(folder, tmp_path / "sent", copy_function=shutil.copy)
    shutil.rmtree(folder), (tmp_path / "main.py").unlink()

    source = json.loads(tfx("source", copy, "--json"))
    lines = {each["line"]: each for each in source["lines"]}
    assert source["module"].endswith("jit_step")
    assert source["lines"][0]["line"] == line_of(text, 'w["up"]')
    # Twelve layers multiply 128 tokens by a 64 x 192 matrix. The gradient takes two such products.
    product = 12 * 2 * 128 * 64 * 192
    qkv = lines[line_of(text, 'w["qkv"]')]
    assert [qkv[phase]["flops"] for phase in ("forward", "backward", "recomputed")] == [product, 2 * product, product]
    assert sum(each["flops"] for each in source["lines"]) == source["total"]["flops"]
    assert 'h += jax.nn.gelu(norm(h) @ w["up"])' in tfx("source", copy).decode()

    # XLA's own count, with each body once, puts the wrong line first.
    cost = json.loads(tfx("explore", copy, "--json", "-c", ":cost line"))
    assert cost["rows"][0]["name"].endswith(f":{line_of(text, 'logits = ')}")
    assert cost["per_run"]["flops"] == source["total"]["flops"] > 3 * cost["total"]["flops"]


def test_a_loop_costs_what_it_costs_unrolled(tfx, record):
    folder, _ = record("""
import jax, numpy as np
from jax import lax
def nest(x, unroll):
    inner = lambda x: lax.fori_loop(2, 7, lambda _, x: x @ x, x, unroll=unroll)
    return lax.scan(lambda x, _: (inner(x), None), x, length=3, unroll=unroll)[0]
def rolled(x): return nest(x, False)
def unrolled(x): return nest(x, True)
def open_ended(x): return lax.while_loop(lambda x: x.sum() < 9, lambda x: x @ x + 1, x)
for function in (rolled, unrolled, open_ended):
    jax.jit(function)(np.eye(64, dtype=np.float32))
""")
    for stage in ("hlo", "optimized_hlo"):

        def per_run(function, stage=stage):
            lines = tfx("explore", folder, "--fn", function, "--json", "-c", f":stage {stage}", "-c", ":cost opcode")
            cost = json.loads(lines.splitlines()[-1])
            return next(row["per_run"]["flops"] for row in cost["rows"] if row["name"] == "dot"), cost["per_run"]

        assert per_run("jit_rolled")[0] == per_run("jit_unrolled")[0] == 15 * 2 * 64**3
        assert per_run("jit_rolled")[1]["unknown_loops"] == []
        assert len(per_run("jit_open_ended")[1]["unknown_loops"]) == 1
    assert json.loads(tfx("source", folder, "--fn", "jit_open_ended", "--json"))["lines"][0]["unknown_turns"]


def test_tensorflow_gets_the_users_lines_and_keras_its_layers(tfx, record):
    text = """
import keras, numpy as np, tensorflow as tf
w = tf.Variable(tf.ones((32, 32)))
@tf.function(jit_compile=True)
def recur(x):
    with tf.GradientTape() as tape:
        for _ in tf.range(5):
            x = tf.tanh(tf.matmul(x, w))
    return tape.gradient(x, w)
recur(tf.ones((16, 32)))
Dense = keras.layers.Dense
model = keras.Sequential([keras.Input((256,)), Dense(512, name="wide"), Dense(8, name="head")])
model.compile("sgd", "mse", jit_compile=True)
model.fit(np.ones((64, 256)), np.ones((64, 8)), batch_size=64, verbose=0)
"""
    folder, _ = record(text)
    # `--watch` would start the program again when AutoGraph removes one of its own files.
    events = [json.loads(line) for file in folder.glob("*/events.jsonl") for line in file.read_text().splitlines()]
    assert [Path(file).name for each in events for file in each.get("files", [])] == ["main.py"]
    first = json.loads(tfx("source", folder, "--fn", "recur", "--json"))["lines"][0]
    assert (Path(first["file"]).name, first["line"], first["unknown_turns"]) == (
        "main.py",
        line_of(text, "tanh"),
        False,
    )
    product = 5 * 2 * 16 * 32 * 32
    assert (first["forward"]["flops"], first["backward"]["flops"]) == (product, 2 * product)

    fit = json.loads(tfx("source", folder, "--json"))["lines"][0]
    assert fit["line"] == line_of(text, "model.fit")
    assert [each["scope"] for each in fit["scopes"][:2]] == ["sequential/wide", "sequential/head"]
    # The product and the bias. The input needs no gradient.
    assert fit["scopes"][0]["forward"]["flops"] == 2 * 64 * 256 * 512 + 64 * 512
    assert tfx("source", folder).startswith(b"one_step_on_data, in one run")


@pytest.mark.parametrize(
    "line, variables",
    [
        ("", {"XLA_FLAGS": "--xla_force_host_platform_device_count=3"}),
        ("os.environ['XLA_FLAGS'] = '--xla_force_host_platform_device_count=3'", {}),
        ("os.environ.setdefault('XLA_FLAGS', '--xla_force_host_platform_device_count=3')", {}),
    ],
)
def test_the_users_flags_hold_however_they_are_set(tfx, record, line, variables):
    text = f"import os\n{line}\nimport jax\nprint(jax.device_count(), os.environ['XLA_FLAGS'])\n"
    folder, done = record(text + "jax.jit(lambda x: x + 1)(1)", **variables)
    assert done.stdout == "3 --xla_force_host_platform_device_count=3\n"
    assert modules(tfx, folder) == ["jit__lambda"]


def test_a_warm_persistent_cache_hides_nothing(tfx, record, tmp_path):
    text = """
import jax
jax.config.update("jax_compilation_cache_dir", "cache")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.config.update("jax_enable_compilation_cache", True)
def cached(x): return x * 3
jax.jit(cached)(1.0)
"""
    subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
    assert any((tmp_path / "cache").iterdir())
    assert modules(tfx, record(text)[0]) == ["jit_cached"]


def test_processes_stay_apart_with_the_hook_and_without(tfx, record):
    text = "import sys, jax, numpy as np\ndef work(x): return x + x\njax.jit(work)(np.ones(int(sys.argv[1])))"
    # Python ignores PYTHONPATH under -I, as a program in another language does.
    script = "$0 main.py 2 & $0 main.py 3 & $0 -I main.py 5 & $0 -I main.py 7; wait"
    folder, _ = record(text, command=["sh", "-c", script, sys.executable])
    costs = [tfx("explore", folder, "--fn", f"jit_work#{number}", "--json", "-c", ":cost") for number in (1, 2, 3, 4)]
    assert sorted(json.loads(cost)["total"]["flops"] for cost in costs) == [2, 3, 5, 7]


def test_the_users_own_sitecustomize_still_loads(record, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("print('own hook')")
    _, done = record("import sys; print(any('tfx' in part.rpartition('/')[2] for part in sys.path))", PYTHONPATH="own")
    assert done.stdout == "own hook\nFalse\n"


def test_a_child_without_the_hook_is_recorded_whatever_environment_it_gets(tfx, record):
    folder, _ = record("""
import os, subprocess, sys
child = [sys.executable, "-I", "-c", "import jax; jax.jit(lambda x: x + 1)(1)"]
subprocess.run(child, check=True)
subprocess.run(child, env=os.environ | {"RANK": "1"}, check=True)
""")
    assert modules(tfx, folder) == ["jit__lambda"] * 2
