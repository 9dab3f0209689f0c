"""Random modules, read and costed by tfx and by XLA, and the cost of a training step by source op."""

import json
import os
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import random_hlo
from jax.extend.backend import get_backend
from jaxlib import _hlo, _jax

FIGURES = {"flops": "flops", "transcendentals": "transcendentals", "bytes": "bytes accessed"}

TRAINING_STEP = """
import keras, numpy
layers = [keras.Input((8, 8, 3)), keras.layers.Conv2D(8, 3), keras.layers.Flatten(), keras.layers.Dense(10)]
model = keras.Sequential(layers)
model.compile("adam", "mse", jit_compile=True)
model.train_on_batch(numpy.ones((32, 8, 8, 3), "f"), numpy.ones((32, 10), "f"))
"""


def bare(shape):
    return re.sub(r"\s|\{.*?\}", "", re.sub(r"/\*.*?\*/|//.*", "", shape), flags=re.DOTALL)


def total_as_proto(tfx, folder, text):
    (folder / "m.pb").write_bytes(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
    return json.loads(tfx("explore", folder / "m.pb", "--json", "-c", ":cost"))["total"]


@pytest.mark.parametrize("seed", range(100))
def test_a_random_module_has_the_shapes_and_the_cost_that_xla_gives_it(tfx, tmp_path, seed):
    module = random_hlo.Module(seed)
    text = module.loose()
    (tmp_path / "m.hlo").write_text(text)
    expected = _jax.hlo_module_cost_analysis(get_backend("cpu"), _hlo.hlo_module_from_text(text))
    shapes = random_hlo.shapes_by_name(text)
    script = [part for command in [":cost", *(f":node {name}" for name in module.shapes)] for part in ("-c", command)]
    cost, *nodes = map(json.loads, tfx("explore", tmp_path / "m.hlo", "--json", *script).splitlines())

    assert cost["missing"] == [], text
    assert {node["node"]: bare(node["shape"]) for node in nodes} == {name: bare(shapes[name]) for name in module.shapes}
    for figure, key in FIGURES.items():
        assert cost["total"][figure] == expected.get(key, 0), f"{figure} of\n{module.plain()}"
        assert cost["total"][figure] == sum(row[figure] for row in cost["rows"])
    assert total_as_proto(tfx, tmp_path, text) == cost["total"]


def test_a_ragged_dot_counts_each_element_of_its_result(tfx, tmp_path):
    text = """ENTRY e {
      r = ragged-dot(f32[6,5] parameter(0), f32[2,5,7] parameter(1), s32[2] parameter(2)),
        lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0}
    }"""
    (tmp_path / "m.hlo").write_text(text)
    total = json.loads(tfx("explore", tmp_path / "m.hlo", "--json", "-c", ":cost"))["total"]
    assert total["flops"] == 2 * 6 * 7 * 5
    assert total_as_proto(tfx, tmp_path, text) == total


def test_xla_reads_a_printed_proto_as_the_same_module(tfx, tmp_path):
    def loss(table, tokens):
        rows, _ = jax.lax.scan(
            lambda rows, _: (jnp.tanh(rows @ np.float32([[1, 2], [3, 4]])), None), table[tokens], length=3
        )
        return jnp.sort(rows).clip(1e-30, 3e38).sum() + (tokens.astype("int16") * np.int16([1, -2, 3])).sum()

    step = jax.jit(lambda table, tokens: table - jax.grad(loss)(table, tokens), donate_argnums=0)
    lowered = step.lower(jnp.ones((5, 2)), jnp.arange(3))
    by_columns = "HloModule m\nENTRY e {\n  ROOT c = s32[2,3]{0,1} constant({{1, 2, 3}, {4, 5, 6}})\n}"

    def others(x):
        products = jnp.dot(x, x, precision="highest") + jnp.dot(x, x, precision="F32_F32_F32")
        return jnp.fft.fft(products) * (2 + 3j), jax.lax.rng_bit_generator(jnp.zeros(4, "uint32"), (2,))

    modules = [each.compiler_ir("hlo").as_hlo_module() for each in [lowered, jax.jit(others).lower(jnp.ones((4, 4)))]]
    for module in [*modules, _hlo.hlo_module_from_text(by_columns)]:
        (tmp_path / "m.pb").write_bytes(module.as_serialized_hlo_module_proto())
        printed = _hlo.hlo_module_from_text(tfx("ir", tmp_path / "m.pb", "--stage", "hlo").decode())
        options = _hlo.HloPrintOptions.canonical()
        assert printed.to_string(options) == module.to_string(options)


def test_each_flop_of_a_training_step_has_its_source_op(tfx, tmp_path):
    flags = {"XLA_FLAGS": f"--xla_dump_to={tmp_path} --xla_dump_hlo_as_text"}
    subprocess.run([sys.executable, "-c", TRAINING_STEP], env=os.environ | flags, check=True)
    [step] = tmp_path.glob("*one_step*after_optimizations.txt")
    rows = json.loads(tfx("explore", step, "--json", "-c", ":cost op"))["rows"]

    assert not any(row["flops"] for row in rows if row["name"] == "(no source op)")
    [gradient] = [row for row in rows if row["name"].endswith("Conv2DBackpropFilter")]
    # Each of the kernel's 3 * 3 * 3 * 8 elements adds up a product for each of 32 * 6 * 6 places.
    assert gradient["flops"] == 2 * (3 * 3 * 3 * 8) * (32 * 6 * 6)
    products = [row for row in rows if "MatMul" in row["name"]]
    assert len(products) == 3 and all(row["bytes"] > 0 for row in [gradient, *products])
