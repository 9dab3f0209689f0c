"""Keras files, against what Keras itself predicts and compiles. A first opening is slow, so tests share them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from test_training import outline

CASES = Path(__file__).parents[1] / "cases/keras"
PREDICTED = json.loads((CASES / "predicted.json").read_text())
STAGE = "optimized_hlo_proto_serialized"


@pytest.fixture
def attempt(binary):
    def run(*arguments, cwd=None, **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        return subprocess.run([binary, *arguments], capture_output=True, text=True, cwd=cwd, env=environment)

    return run


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    body = [layers.Conv1D(4, 3, name="conv"), layers.BatchNormalization(name="norm"), layers.Flatten()]
    body += [layers.Dropout(0.1), layers.Dense(5, "softmax", name="head")]
    model = keras.Sequential([keras.Input([8, 3], name="x"), *body], name="net")
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=True)
    path = tmp_path_factory.mktemp("keras") / "classifier.keras"
    model.save(path)
    return model, path


def refusal(result):
    assert result.returncode == 2 and result.stderr.count("\n") == 1, result
    return result.stderr


def signatures(report):
    functions = [each for each in json.loads(report)["functions"] if each["kind"] == "signature"]
    return {each["name"]: {port["name"]: port["shape"] for port in each["inputs"]} for each in functions}


def results(report):
    return {output["name"]: output["values"] for output in json.loads(report)["outputs"]}


def values(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [f"--value={name}=@{folder / name}.npy" for name in arrays]


def compiled_by(make_function, data):
    """The outline of what XLA makes of the step that Keras wraps in `make_function`."""
    made, function = [], tf.function
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tf, "function", lambda *args, **options: made.append(function(*args, **options)) or made[-1])
        make_function(force=True)
    # Once it has seen two sizes of batch, Keras keeps one trace for all.
    for size in [1, 2]:
        made[0].get_concrete_function(tf.nest.map_structure(lambda x, size=size: tf.constant(x[:size]), data))
    return outline(made[0].experimental_get_compiler_ir(tf.nest.map_structure(tf.constant, data))(STAGE))


def test_both_functions_are_those_that_keras_compiles(tfx, classifier):
    model, path = classifier
    x, y = np.zeros([4, 8, 3], "f"), np.zeros([4], "i")
    assert signatures(tfx("info", path, "--json")) == {
        "predict": {"x": [None, 8, 3]},
        "train_step": {"x": [None, 8, 3], "labels": [None]},
    }
    options = ["--dim", "batch=4", "--stage", STAGE]
    assert outline(tfx("ir", path, *options)) == compiled_by(model.make_predict_function, (x,))
    fit = compiled_by(model.make_train_function, (x, y))
    # Six weights with two moments each, two running statistics, the count of steps, a seed, and two sums a metric.
    assert len(fit["aliases"]) == 6 * 3 + 2 + 1 + 1 + 2 * 2
    assert outline(tfx("ir", path, "--fn", "train_step", *options)) == fit

    text = tfx("ir", path, "--fn", "train_step", "--dim", "batch=4").decode()
    for scope in ["train_step/net", "train_step/gradient_tape/net"]:
        assert {"conv", "norm", "head"} <= set(re.findall(rf'op_name="{scope}/(\w+)/', text))


def test_dicts_several_outputs_and_an_lstm_give_what_keras_gives(tfx, tmp_path):
    tokens, extra = keras.Input([None], dtype="int32", name="tokens"), keras.Input([3], name="extra")
    states = layers.LSTM(3, return_sequences=True)(layers.Embedding(5, 2)(tokens))
    pooled = layers.GlobalAveragePooling1D(dtype="float16")(states)
    outputs = [layers.Dense(5, name="tags")(states), layers.Dense(1, name="price")(layers.Add()([pooled, extra]))]
    model = keras.Model({"tokens": tokens, "extra": extra}, outputs)
    losses = {"tags": keras.losses.SparseCategoricalCrossentropy(from_logits=True), "price": "mse"}
    model.compile("sgd", losses)
    model.save(path := tmp_path / "tagger.keras")
    x = {"tokens": np.array([[1, 2, 3], [4, 0, 2]], "i"), "extra": np.array([[1, 2, 3], [4, 5, 6]], "f")}
    y = [np.array([[0, 1, 2], [3, 4, 0]], "i"), np.array([[1], [2]], "f")]

    # The labels are as long as the tokens.
    shapes = tfx("shapes", path, "--fn", "train_step").decode()
    assert re.search(r"i32\[batch,tokens_1\] +train_step_tags_labels", shapes)
    # Keras has a function of its own for a mean of f16, which must not make the tokens a constant.
    assert b"input_output_alias" in tfx("ir", path, "--fn", "train_step")
    step = ["--fn", "train_step", *values(tmp_path, **x, tags_labels=y[0], price_labels=y[1])]
    ours = results(tfx("run", path, "--json", *step))
    assert ours == {
        name: pytest.approx([loss], 1e-3) for name, loss in model.test_on_batch(x, y, return_dict=True).items()
    }


def test_a_file_from_jax_opens_whatever_its_name_and_surroundings(attempt, tmp_path):
    shutil.copy(CASES / "jax.keras", tmp_path / "model.bin")
    for module in ["keras", "json", "runner", "sitecustomize"]:
        (tmp_path / f"{module}.py").write_text("raise SystemExit('this was imported')")
    before = sorted(tmp_path.iterdir())
    homes = {name: tmp_path for name in ["HOME", "TMPDIR", "TFX_CACHE_DIR"]}
    arguments = ["run", "model.bin", "--value", "x=1,1,1,1", "--json", "--no-cache"]
    result = attempt(*arguments, cwd=tmp_path, KERAS_BACKEND="jax", PYTHONPATH=".", **homes)
    assert result.returncode == 0, result.stderr
    assert results(result.stdout) == {"output": pytest.approx(PREDICTED["jax.keras"], 1e-5)}
    assert sorted(tmp_path.iterdir()) == before


def test_an_h5_file_from_keras_2(tfx):
    path = CASES / "keras2.h5"
    assert signatures(tfx("info", path, "--json"))["train_step"] == {"x": [None, 4, 1], "labels": [None, 2]}
    ours = results(tfx("run", path, "--value", "x=1,1,1,1", "--json"))
    assert ours == {"output": pytest.approx(PREDICTED["keras2.h5"], 1e-4)}


def test_diff_and_watch(binary, attempt, classifier, tmp_path):
    report = attempt("diff", "--all", classifier[1], CASES / "keras2.h5", "--stage", "hlo")
    assert report.returncode == 1 and "while" in report.stdout, report

    shutil.copy(classifier[1], path := tmp_path / "model.keras")
    command = [binary, "explore", path, "--watch", "--fn", "train_step"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as session:
        print(":watch on", file=session.stdin, flush=True)
        assert "watching" in session.stderr.readline()
        shutil.copy(CASES / "keras2.h5", tmp_path / "next")
        os.replace(tmp_path / "next", path)
        assert "reloaded model.keras" in session.stderr.readline()
        assert "train_step(x: f32[1,4,1], labels: f32[1,2]" in session.communicate(":compile\n")[0]


CUSTOM = """
import keras, tensorflow as tf

class Loud(keras.layers.Layer):
    def call(self, x):
        tf.io.write_file(MARK, "it ran")
        return x
"""


def test_own_code_runs_only_on_request_and_the_cache_follows_it(attempt, tmp_path):
    (source := tmp_path / "mine.py").write_text(CUSTOM + f"MARK = {str(tmp_path / 'mark')!r}")
    exec(source.read_text(), names := {"__name__": "mine"})
    model = keras.Sequential([keras.Input([2]), layers.Lambda(lambda x: tf.square(x)), names["Loud"]()])
    for name in ["own.h5", "own.keras"]:
        model.save(path := tmp_path / name)
        assert "a Lambda layer" in (message := refusal(attempt("info", path))) and "`--trust`" in message
    assert re.search("`Loud`.*`--custom-objects FILE.py`", refusal(attempt("info", path, "--trust")))

    # This stands for the user's Python, and counts its starts.
    (python := tmp_path / "python").write_text(f'#!/bin/sh\necho >> {tmp_path}/starts\nexec {sys.executable} "$@"')
    python.chmod(0o755)
    cache = tmp_path / "cache"

    def opened(*options):
        (tmp_path / "starts").write_text("")
        result = attempt(*options, path, "--python", python, TFX_CACHE_DIR=cache)
        return result, len((tmp_path / "starts").read_text())

    trusting = ["--trust", "--custom-objects", source]
    for starts in [1, 0]:
        result, count = opened("info", "--json", *trusting)
        assert (list(signatures(result.stdout)), count) == (["predict"], starts), result
        assert {"Square", "WriteFile"} <= set(json.loads(result.stdout)["ops"])
    assert not (tmp_path / "mark").exists()
    assert "saved without `compile`" in refusal(opened("ir", "--fn", "train_step", *trusting)[0])
    assert "`--trust`" in refusal(opened("info")[0])

    source.write_text("raise ValueError('edited')")
    assert "mine.py raises ValueError: edited" in refusal(opened("info", *trusting)[0])


def test_an_open_model_keeps_its_weights_when_the_cache_drops_them(attempt, tfx, classifier, tmp_path):
    model, path = classifier
    tfx("info", path)
    shutil.copytree(os.environ["TFX_CACHE_DIR"], cache := tmp_path / "cache")
    assert list(cache.glob("*/*/traced.meta"))
    x = np.random.default_rng(0).random([3, 8, 3], "f")
    script = [*values(tmp_path, x=x), "--json", "--cache-size=1", "-c", ":compile", "-c", ":run"]
    report = attempt("explore", path, *script, TFX_CACHE_DIR=cache).stdout.splitlines()[-1]
    assert not list(cache.glob("*/*/traced.meta"))
    assert results(report) == {"output": pytest.approx(np.ravel(model(x)), 1e-5)}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_python_ends_with_tfx(binary, tmp_path, ending):
    os.mkfifo(pipe := tmp_path / "pipe")
    (source := tmp_path / "slow.py").write_text(f"import time\nheld = open({str(pipe)!r}, 'w')\ntime.sleep(600)")
    command = [binary, "info", CASES / "jax.keras", "--custom-objects", source]
    with subprocess.Popen(command, env=os.environ | {"TFX_CACHE_DIR": str(tmp_path)}) as process, open(pipe) as held:
        process.send_signal(ending)
        # The pipe closes when Python has ended.
        assert held.read() == ""
    assert process.returncode == (130 if ending == signal.SIGINT else -ending)
    assert not list(tmp_path.glob("*/*/model.keras"))


def test_with_no_suitable_python_one_message_says_what_to_install(attempt, tmp_path):
    venv.create(bare := tmp_path / "bare")
    path, nothing = CASES / "jax.keras", {"PATH": tmp_path, "CONDA_PREFIX": ""}
    install = f"`{bare}/bin/python -m pip install 'tensorflow>=2.16' 'keras>=3'`"
    assert install in refusal(attempt("info", path, "--python", bare))
    assert install in refusal(attempt("info", path, VIRTUAL_ENV=bare, **nothing))
    assert "None is on PATH" in refusal(attempt("info", path, VIRTUAL_ENV="", **nothing))
    assert "none at absent" in refusal(attempt("info", path, TFX_PYTHON="absent"))
    # A Python that does not suit is passed over. The next one gets as far as to run this file.
    (source := tmp_path / "where.py").write_text("import sys\nraise ValueError(sys.prefix)")
    later = attempt("info", path, "--custom-objects", source, VIRTUAL_ENV=bare, PATH=Path(sys.executable).parent)
    assert f"ValueError: {sys.prefix}" in refusal(later)


def test_a_file_that_keras_could_not_load_needs_no_python(attempt, classifier, tmp_path):
    classifier[0].save_weights(path := tmp_path / "model.weights.h5")
    assert "weights alone" in refusal(attempt("info", path, TFX_PYTHON="absent"))
    for name in PREDICTED:
        whole = (CASES / name).read_bytes()
        for length in [50, len(whole) // 2, len(whole) - 30]:
            path.write_bytes(whole[:length])
            assert "truncated" in refusal(attempt("info", path, TFX_PYTHON="absent"))
