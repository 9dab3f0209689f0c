"""Compiles for a card, held against JAX's with the same plugin."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def plugin(tfx, shared_engines):
    engines = json.loads(tfx("engine", "list", "--json"))["engines"]
    return next(Path(engine["library"]) for engine in engines if engine["kind"] == "cuda" and engine["active"])


def test_the_optimized_hlo_is_that_of_jax(tfx, plugin, tmp_path):
    command = [sys.executable, Path(__file__).with_name("aot.py"), plugin, ROOT / "assets/devices/h100.txtpb", tmp_path]
    flags = f"--xla_gpu_cuda_data_dir={plugin.parents[2]}/nvidia/cuda_nvcc"
    subprocess.run(command, env=os.environ | {"XLA_FLAGS": flags}, check=True)
    ours = tmp_path / "ours.hlo"
    tfx("ir", tmp_path / "program.mlir", "--device", "cuda:h100", "--stage", "optimized_hlo", "-o", ours)
    assert json.loads(tfx("diff", tmp_path / "expected.hlo", ours, "--json"))["equal"]


def test_resnet_compiles_for_an_h100(tfx, plugin, models):
    options = models("resnet50"), "--device", "cuda:h100", "--stage"
    assert b".target sm_90" in tfx("ir", *options, "ptx")
    # ResNet-50 has 53 convolutions, of which XLA may make the 36 of 1x1 into products.
    assert tfx("ir", *options, "optimized_hlo").count(b'custom_call_target="__cudnn$conv') in range(17, 54)
