"""`tfx convert`, held against the model and TensorFlow's interpreter. Each conversion costs a start of Python."""

import json
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

pytestmark = pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter is deprecated")

RANDOM = np.random.default_rng(0)
WIDTH = 256
SAMPLES = {
    "x": RANDOM.normal(size=(12, WIDTH)).astype(np.float32),
    "token": RANDOM.integers(16, size=12).astype(np.int32),
}


def weights(*shape):
    return RANDOM.normal(0, 0.06, shape).astype(np.float32)


class Network(tf.Module):
    def __init__(self):
        self.first, self.table = tf.Variable(weights(WIDTH, WIDTH)), tf.Variable(weights(16, WIDTH))
        # A constant this large stays in the file until it is needed.
        self.second = weights(WIDTH, WIDTH)
        self.calls = tf.Variable(0.0)

    def score(self, x, token):
        hidden = tf.nn.relu(x @ self.first + tf.gather(self.table, token), name="hidden")
        return {"scores": hidden @ self.second, "hidden": hidden}

    def looped(self, x, token):
        results = self.score(x, token)
        step = lambda index, state: (index + 1, tf.tanh(state + self.table[index]))  # noqa: E731
        return results | {"state": tf.while_loop(lambda index, _: index < 3, step, (0, x))[1]}

    def scanned(self, x, token):
        """Its lists are saved with an open batch, for which the converter would need Flex."""
        states = tf.scan(lambda state, each: tf.tanh(state + each), tf.stack([x, -x, x]), tf.zeros_like(x))
        return self.score(x, token) | {"states": tf.transpose(states, [1, 0, 2])}

    def odd(self, x):
        return {"y": tf.math.erf(x, name="gauss")}

    def counted(self, x):
        return {"y": x + self.calls.assign_add(1.0)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("convert"), Network()
    x, token = tf.TensorSpec((None, WIDTH)), tf.TensorSpec((None,), tf.int32)
    specs = dict(score=[x, token], looped=[x, token], scanned=[x, token], odd=[x], counted=[x])
    specs["single"] = [tf.TensorSpec((1, WIDTH)), tf.TensorSpec((1,), tf.int32)]
    network.single = network.score
    signatures = {name: tf.function(getattr(network, name)).get_concrete_function(*specs[name]) for name in specs}
    tf.saved_model.save(network, folder / "model", signatures)
    for name, array in SAMPLES.items():
        np.save(folder / f"{name}.npy", array)
    return folder, network


@pytest.fixture(scope="module")
def convert(binary, saved):
    def run(file, *options):
        command = [binary, "convert", "model", "-o", file, *options]
        return subprocess.run(command, cwd=saved[0], capture_output=True, text=True)

    return run


VALUES = ["--value", "x=@x.npy", "--value", "token=@token.npy"]
CASES = {
    "plain": ["--fn", "looped", *VALUES],
    "dynamic": ["--fn", "scanned", "--quantize", "dynamic", "--dim", "batch=4", *VALUES],
    "float16": ["--fn", "__inference_score", "--quantize", "float16", "--output", "hidden"],
    # More samples than the input takes, and none for `token`.
    "int8": ["--fn", "single", "--quantize", "int8", *VALUES[:2]],
    "refused": ["--fn", "odd"],
}


@pytest.fixture(scope="module")
def results(binary, saved, convert):
    """Each case's exit status and JSON."""
    info = json.loads(subprocess.check_output([binary, "info", "--json", saved[0] / "model"]))
    names = [function["name"] for function in info["functions"]]
    CASES["float16"][1] = min(name for name in names if name.startswith("__inference_score"))
    with ThreadPoolExecutor(3) as pool:
        done = pool.map(lambda name: convert(f"{name}.tflite", "--json", *CASES[name]), CASES)
    return {
        name: (each.returncode, json.loads(each.stdout or "null") or each.stderr)
        for name, each in zip(CASES, done, strict=True)
    }


def interpreter(saved, name):
    return tf.lite.Interpreter(str(saved[0] / f"{name}.tflite"))


def test_the_plain_file_gives_the_original_s_results(saved, results):
    assert results["plain"][0] == 0, results["plain"]
    lite = interpreter(saved, "plain")
    signature = lite.get_signature_list()["looped"]
    assert [sorted(signature[side]) for side in signature] == [["token", "x"], ["hidden", "scores", "state"]]
    # The batch is still open, though there were samples.
    converted = lite.get_signature_runner("looped")(**SAMPLES)
    for name, expected in saved[1].looped(**SAMPLES).items():
        np.testing.assert_allclose(converted[name], expected, atol=1e-5)
    report = results["plain"][1]
    assert (report["samples"], report["random"], report["ops"]["WHILE"]) == (12, [], 1)


@pytest.mark.parametrize(
    "name, matrices, weight, activation",
    [
        ("plain", 2, np.float32, np.float32),
        ("dynamic", 2, np.int8, np.float32),
        ("float16", 1, np.float16, np.float32),
        ("int8", 2, np.int8, np.int8),
    ],
)
def test_each_quantization_has_its_types_and_size(saved, results, name, matrices, weight, activation):
    status, report = results[name]
    assert status == 0, report
    lite = interpreter(saved, name)
    tensors = {tensor["index"]: tensor for tensor in lite.get_tensor_details()}
    square = Counter(tensor["dtype"] for tensor in tensors.values() if [*tensor["shape"]] == [WIDTH, WIDTH])
    assert square[weight] == matrices
    products = [op for op in lite._get_ops_details() if op["op_name"] == "FULLY_CONNECTED"]
    assert [tensors[op["outputs"][0]]["dtype"] for op in products] == [activation] * matrices
    elements = (matrices * WIDTH + 16) * WIDTH
    assert report["bytes"] == (saved[0] / f"{name}.tflite").stat().st_size
    # The rest is the graph, and a scale for each channel.
    assert 0 < report["bytes"] - elements * np.dtype(weight).itemsize < 32_000
    assert report["original_weight_bytes"] == pytest.approx(4 * elements, rel=0.001)


def test_an_inner_tensor_has_the_checkpoint_s_weights(saved, results):
    assert results["float16"][0] == 0, results["float16"]
    (converted,) = interpreter(saved, "float16").get_signature_runner()(**SAMPLES).values()
    np.testing.assert_allclose(converted, saved[1].score(**SAMPLES)["hidden"], atol=5e-3)


def test_the_reported_error_is_the_real_one(saved, results):
    report = results["dynamic"][1]
    signature = interpreter(saved, "dynamic").get_signature_runner()
    assert [*signature.get_input_details()["x"]["shape_signature"]] == [4, WIDTH]
    batches = [signature(**{name: array[at : at + 4] for name, array in SAMPLES.items()}) for at in (0, 4, 8)]
    assert report["samples"] == 3 and len(report["outputs"]) == 3
    for output in report["outputs"]:
        expected = saved[1].scanned(**SAMPLES)[output["name"]].numpy()
        error = np.concatenate([batch[output["name"]] for batch in batches]) - expected
        assert output["difference"] == pytest.approx(np.abs(error).max(), rel=1e-3, abs=1e-6)
        relative = np.linalg.norm(error) / np.linalg.norm(expected)
        assert output["relative_error"] == pytest.approx(relative, rel=1e-3, abs=1e-6)


def test_calibration_takes_the_samples_and_flags_random_data(saved, results, convert):
    report = results["int8"][1]
    assert (report["samples"], report["random"], report["unfit_to_ship"]) == (12, ["token"], True)
    assert not results["float16"][1]["unfit_to_ship"]
    lite = interpreter(saved, "int8")
    (quantize,) = [op for op in lite._get_ops_details() if [*op["inputs"]] == [x_of(lite)]]
    scale, _ = next(each for each in lite.get_tensor_details() if each["index"] in quantize["outputs"])["quantization"]
    assert scale == pytest.approx(np.ptp(SAMPLES["x"]) / 255, rel=1e-3)
    text = convert("again.tflite", *CASES["int8"]).stdout
    assert "unfit to ship" in text and "--value token=@FILE.npy" in text


def x_of(lite):
    return lite.get_signature_runner().get_input_details()["x"]["index"]


def test_a_refusal_names_the_op_that_needs_flex(saved, results, convert):
    status, report = results["refused"]
    assert (status, report["flex_ops"]) == (1, [{"op": "Erf", "nodes": ["gauss"]}])
    done = convert("refused.tflite", *CASES["refused"])
    assert done.returncode == 1 and "Erf" in done.stdout and "--output NODE" in done.stdout
    assert not (saved[0] / "refused.tflite").exists()


@pytest.mark.parametrize(
    "file, options, message",
    [
        ("model/saved_model.pb", ["--fn", "score"], "is the model itself"),
        ("model/variables/variables.index", ["--fn", "score"], "is the model itself"),
        ("out.tflite", ["--fn", "counted"], "updates variables"),
        ("out.tflite", ["--fn", "score", "--value", "x=@token.npy"], "holds no sample"),
        ("out.tflite", ["--fn", "score", *VALUES[:2], "--value", "token=1,2"], "`x` has 12 samples, and `token` has 2"),
    ],
)
def test_what_cannot_work_is_refused_before_python_starts(convert, file, options, message):
    done = convert(file, "--python", "/no/python", *options)
    assert done.returncode == 2 and message in done.stderr, done.stderr
