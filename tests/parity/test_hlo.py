"""Cost, memory and diff, held against XLA's own figures."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import xla


def dump(folder, *flags):
    flags = [f"--xla_dump_to={folder}", "--xla_dump_hlo_as_text", "--xla_dump_hlo_pass_re=.*", *flags]
    command = [sys.executable, Path(__file__).with_name("train_step.py")]
    return json.loads(subprocess.check_output(command, env=os.environ | {"XLA_FLAGS": " ".join(flags)}))


@pytest.fixture(scope="module")
def transformer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    return folder, dump(folder)


def ask(tfx, path, *commands):
    script = [part for command in commands for part in ("-c", command)]
    return json.loads(tfx("explore", path, "--json", *script).splitlines()[-1])


def reported_bytes(folder):
    [report] = folder.rglob("*after_optimizations-memory-usage-report.txt")
    return int(re.search(r"Total bytes: (\d+)", report.read_text())[1])


@pytest.mark.parametrize("stage", ["hlo", "optimized_hlo"])
@pytest.mark.parametrize("model", ["resnet50", "transformer"])
def test_flops_are_those_of_xla(tfx, models, transformer, model, stage):
    path = transformer[0] if model == "transformer" else models(model)
    expected = xla.flops(tfx("ir", path, "--stage", stage).decode())
    cost = ask(tfx, path, f":stage {stage}", ":cost")
    assert cost["stage"] == stage
    assert cost["total"]["flops"] == pytest.approx(expected, rel=0.01)


def test_the_memory_of_a_dump_is_that_of_xla(tfx, transformer):
    folder, expected = transformer
    memory = ask(tfx, folder, ":memory")
    assert {kind: memory["allocated"][kind] for kind in expected} == expected
    assert memory["total_bytes"] == reported_bytes(folder)
    assert memory["peak_live_bytes"] == sum(buffer["bytes"] for buffer in memory["buffers"]) <= memory["total_bytes"]


def test_the_memory_of_a_compile_is_that_of_xla(tfx, models, tmp_path):
    memory = ask(tfx, models("resnet50"), f":flags --xla_dump_to={tmp_path}", ":memory")
    assert memory["total_bytes"] == reported_bytes(tmp_path)


@pytest.mark.parametrize("disabled", ["algsimp", "cse", "fusion"])
def test_a_diff_names_the_disabled_pass(binary, transformer, tmp_path, disabled):
    dump(tmp_path, f"--xla_disable_hlo_passes={disabled}")
    for pair in [(transformer[0], tmp_path), (tmp_path, transformer[0])]:
        ran = subprocess.run([binary, "diff", *pair, "--json"], stdout=subprocess.PIPE)
        assert (ran.returncode, json.loads(ran.stdout)["first_divergence"]) == (1, disabled)


def test_a_second_compile_makes_no_diff(tfx, transformer, tmp_path):
    dump(tmp_path)
    assert json.loads(tfx("diff", transformer[0], tmp_path, "--json"))["equal"]
