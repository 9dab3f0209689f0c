"""The oldest TensorFlows that tfx takes as engines, on every stage."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

MARKS = {
    "graph": b"Conv2D",
    "graph_dot": b"digraph",
    "hlo": b" convolution(",
    "hlo_no_metadata": b" convolution(",
    "hlo_serialized": b"convolution",
    "hlo_dot": b"digraph",
    "passes": b"fusion",
    "optimized_hlo": b" fusion(",
    "optimized_hlo_serialized": b"fusion",
    "optimized_hlo_proto_serialized": b"fusion",
    "optimized_hlo_dot": b"digraph",
    "buffer_assignment": b"allocation 0",
    "llvm_ir": b"define ",
}


def installed(version):
    folder = Path(__file__).parents[2] / f"target/tensorflow-{version}"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", folder]
        subprocess.run([*pip, f"tensorflow-cpu=={version}"], check=True)
    return folder


@pytest.fixture(scope="module", params=["2.16.2", "2.19.1"])
def old(request, tfx):
    folder = installed(request.param)
    assert json.loads(tfx("engine", "list", "--json", "--engine", folder))["engines"][0]["version"] == request.param
    return lambda *arguments: tfx(*arguments, "--engine", folder)


def test_each_stage_is_there(old, models):
    assert [stage for stage, mark in MARKS.items() if mark not in old("ir", models("cnn"), "--stage", stage)] == []


def test_the_log_gives_each_phase_and_the_passes(old, models):
    report = json.loads(old("compile", models("cnn"), "--json", "--no-cache"))
    assert all(phase["micros"] > 0 for phase in report["phases"])
    assert "algsimp" in [each["name"] for each in report["passes"]]


def test_the_convolution_is_clustered(old, models):
    clusters = json.loads(old("clusters", models("cnn"), "--json"))["clusters"]
    assert re.search("conv", json.dumps([cluster["nodes"] for cluster in clusters]), re.IGNORECASE)


def test_an_updated_variable_is_aliased(old, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.identity(tf.Variable(tf.zeros([4])).assign_add(tf.compat.v1.placeholder(tf.float32, [4], "x")), "y")
    (tmp_path / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert b"may-alias" in old("ir", tmp_path / "m.pb", "--output", "y", "--stage", "optimized_hlo")


def test_a_tf1_loop_is_rewritten(old, tmp_path):
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, [], "x")
            tf.identity(tf.while_loop(lambda x: x < 9, lambda x: [x * 2], [x])[0], "y")
    finally:
        tf.compat.v1.enable_control_flow_v2()
    assert "Switch" in [node.op for node in graph.as_graph_def().node]
    (tmp_path / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert b" while(" in old("ir", tmp_path / "m.pb", "--output", "y")
