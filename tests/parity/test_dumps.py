"""Dumps that XLA itself writes, under each of its layouts."""

import json
import os
import subprocess
import sys

import pytest

START = """
import sys, jax, numpy as np
def run(folder, batch=8, name="f", **options):
    def f(x, w): return jax.numpy.tanh(x @ w).sum(0)
    f.__name__ = name
    options = {f"xla_dump_{key}": value for key, value in {"to": folder, **options}.items()}
    jax.jit(f, compiler_options=options)(np.ones((batch, 16), "f"), np.ones((16, 4), "f")).block_until_ready()
"""

LAYOUTS = """
run("two_runs", 8, include_timestamp=True)
run("plain")
run("subfolder", hlo_to_subfolder=True)
run("gzip", hlo_as_proto=True, compress_protos=True)
run("snapshots", hlo_snapshots=True)
run("snapshots_and_text", hlo_snapshots=True, hlo_as_text=True)
run("unoptimized", hlo_unoptimized_snapshots=True)
run("drawings", hlo_as_dot=True)
run("long_name", name="f" * 170, hlo_pass_re=".*")
run("all_passes", hlo_pass_re=".*")
run("packed_passes", hlo_pass_re=".*", hlo_as_proto=True, compress_protos=True)
run("copy-insertion", hlo_pass_re="copy-insertion")
run("algsimp", hlo_pass_re="algsimp")
run("fusion", hlo_pass_re="^fusion$")
run("one_pipeline", hlo_pass_re=".*", hlo_pipeline_re="simplification")
"""

# A second process uses the same numbers for its modules.
SECOND = """
run("two_runs", 32, include_timestamp=True)
run("dotted", name="Model.init")
run("dotted", name="Model.apply")
"""


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    # JAX dumps StableHLO only if the environment names a folder.
    for program, flags in [(LAYOUTS, ""), (SECOND, "--xla_dump_to=dotted")]:
        environment = {**os.environ, "XLA_FLAGS": flags}
        subprocess.run([sys.executable, "-c", START + program], cwd=folder, env=environment, check=True)
    return folder


@pytest.fixture
def ask(tfx):
    return lambda *arguments: json.loads(tfx(*arguments, "--json"))


@pytest.mark.parametrize("layout", ["subfolder", "gzip", "snapshots", "snapshots_and_text", "long_name"])
def test_each_layout_has_the_one_module(dumps, ask, layout):
    [module] = ask("info", dumps / layout)["functions"]
    assert module["function"].rstrip("f") == "jit_"
    costs = [ask("explore", dumps / name, "-c", ":cost") for name in [layout, "plain"]]
    assert costs[0]["stage"] == "optimized_hlo"
    assert costs[0]["total"] == costs[1]["total"]


def test_an_unoptimized_snapshot_has_the_first_hlo(dumps, ask):
    cost = ask("explore", dumps / "unoptimized", "-c", ":cost")
    assert (cost["stage"], cost["total"]["transcendentals"]) == ("hlo", 8 * 4)


def test_two_runs_stay_apart(dumps, ask):
    first, second = ask("info", dumps / "two_runs")["functions"]
    assert first["function"] == second["function"] == "jit_f"
    assert second["causes"] == ["x: f32[8,16]{1,0} -> f32[32,16]{1,0}"]


def test_a_name_can_have_dots(dumps, ask):
    modules = ask("info", dumps / "dotted")["functions"]
    assert [module["function"] for module in modules] == ["jit_Model.init", "jit_Model.apply"]
    assert all("stablehlo" in module["stages"] for module in modules)


def test_drawings_alone_are_refused_with_the_flag_to_add(dumps, binary):
    ran = subprocess.run([binary, "info", dumps / "drawings"], capture_output=True, text=True)
    assert ran.returncode == 2 and "--xla_dump_hlo_as_text" in ran.stderr


@pytest.mark.parametrize("has_options", [True, False])
def test_a_pass_is_blamed_only_if_it_was_dumped(dumps, ask, has_options):
    if not has_options:
        for file in dumps.glob("*/*.debug_options"):
            file.rename(file.with_suffix(".hidden"))
    try:
        makers = {
            name: ask("explore", dumps / name, "-c", ":history tanh_reduce_fusion")["events"][0]
            for name in ["all_passes", "packed_passes", "fusion", "copy-insertion", "algsimp"]
            + ["one_pipeline"] * has_options
        }
    finally:
        for file in dumps.glob("*/*.hidden"):
            file.rename(file.with_suffix(".debug_options"))
    for name, event in makers.items():
        expected = ("fusion", True) if name in ["all_passes", "packed_passes", "fusion"] else ("unknown", False)
        assert (event["pass"], event["known"]) == expected, name
