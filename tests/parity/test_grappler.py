"""Grappler's graph and its steps, against those of a real call of the same SavedModel from Python."""

import json
import os
import re
import subprocess
import sys
from collections import Counter

import pytest
import tensorflow as tf

MODELS = """
import os, sys, numpy as np, tensorflow as tf

def weights(*shape):
    module.weights.append(tf.Variable(np.random.normal(size=shape).astype("float32")))
    return module.weights[-1]

def dense():
    w, b, v = weights(8, 8), weights(8), weights(8, 2)
    return [None, 8], lambda x: tf.nn.softmax(tf.nn.relu(tf.nn.bias_add(x @ w, b)) @ v * (tf.sqrt(4.0) + 1))

def convolution():
    w, b = weights(3, 3, 2, 4), weights(4)
    layer = lambda x: tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, w, 1, "SAME"), b))
    return [2, 8, 8, 2], lambda x: tf.reshape(tf.nn.max_pool2d(layer(x), 2, 2, "VALID"), [tf.shape(x)[0], -1])

def attention():
    q, k, v = (weights(8, 8) for _ in range(3))
    project = lambda x, w: tf.einsum("btd,de->bte", x, w)
    scores = lambda x: project(x, q) @ tf.transpose(project(x, k), [0, 2, 1]) / tf.sqrt(8.0)
    return [None, 4, 8], lambda x: tf.nn.gelu(tf.nn.softmax(scores(x)) @ project(x, v))

def loop():
    w, b = weights(8, 8), weights(8)
    body = lambda i, x: (i + 1, tf.nn.relu(tf.nn.bias_add(x @ w, b)))
    return [None, 8], lambda x: tf.while_loop(lambda i, x: i < 3, body, (0, x))[1]

for make in dense, convolution, attention, loop:
    module = tf.Module()
    module.weights = []
    shape, compute = make()
    def model(x):
        return compute(x)
    module.model = tf.function(model, input_signature=[tf.TensorSpec(shape)], autograph=False)
    tf.saved_model.save(module, make.__name__)
    loaded = tf.saved_model.load(make.__name__)
    os.environ["TF_DUMP_GRAPH_PREFIX"] = make.__name__ + ".dump"
    print("call of", make.__name__, file=sys.stderr, flush=True)
    loaded.model.concrete_functions[0](tf.zeros([size or 1 for size in shape]))
    print("end of call", file=sys.stderr, flush=True)
    os.environ["TF_DUMP_GRAPH_PREFIX"] = "saving"
"""


@pytest.fixture(scope="module")
def called(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grappler")
    dumps = {"TF_CPP_VMODULE": "meta_optimizer=1", "TF_DUMP_GRAPH_FMT": "BIN", "TF_DUMP_GRAPH_PREFIX": "saving"}
    environment = os.environ | dumps | {"TF_CPP_MIN_LOG_LEVEL": "0"}
    ran = subprocess.run([sys.executable, "-c", MODELS], cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-2000:]
    return folder, ran.stderr


def structure(nodes):
    """Each node's op, with all that it reads, however far back. `nodes` gives each name its op and its inputs."""
    labels = {name: op for name, (op, _) in nodes.items()}

    def label(name):
        op, inputs = nodes[name]
        read = [re.fullmatch(r"(\^?)([^:]*):?(\d*)", each).groups() for each in inputs]
        data = tuple((labels[source], port or "0") for control, source, port in read if not control)
        return hash((op, data, frozenset(labels[source] for control, source, _ in read if control)))

    for _ in nodes:
        labels = {name: label(name) for name in nodes}
    return Counter((nodes[name][0], label) for name, label in labels.items())


@pytest.mark.parametrize("name", ["dense", "convolution", "attention", "loop"])
def test_the_graph_and_the_steps_are_those_of_a_call(tfx, called, name):
    folder, log = called

    def explore(*commands):
        script = [word for command in (":stage grappler", *commands) for word in ("-c", command)]
        return list(map(json.loads, tfx("explore", folder / name, "--fn", "model", "--json", *script).splitlines()))[1:]

    [dump] = (folder / f"{name}.dump").glob("after_MetaOptimizer_*")
    theirs = {}
    for node in tf.compat.v1.GraphDef.FromString(dump.read_bytes()).node:
        theirs[node.name] = ((node.op, *map(bytes.decode, node.attr["fused_ops"].list.s)), node.input)
    found, steps = explore(":find device=", ":pass")
    ours = {}
    for node in explore(*(f":node {each['node']}" for each in found["nodes"])):
        ours[node["node"]] = ((node["op"], *json.loads(node["attributes"].get("fused_ops", "[]"))), node["inputs"])
    assert structure(ours) == structure(theirs)

    log = log.split(f"call of {name}")[1].split("end of call")[0]
    sizes = re.findall(r"\] (\w+): Graph size after: (\d+) nodes \((-?[1-9]\d*)\)", log)
    listed = [(step["pass"], str(step["instructions"]), str(step["change"])) for step in steps["passes"]]
    assert sizes and [step for step in listed if step[2] != "0"] == sizes
