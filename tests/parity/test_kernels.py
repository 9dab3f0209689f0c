"""Which fusions share a kernel, against XLA's own log."""

import json
import os
import re
import subprocess
import sys

from conftest import ROOT


def test_each_fusion_that_xla_gives_anothers_kernel_leads_to_that_one(binary, tmp_path):
    command = [binary, "record", "-o", tmp_path / "run", "--", sys.executable, ROOT / "samples/train.py"]
    logging = {"TF_CPP_VMODULE": "thunk_emitter=1", "TF_CPP_MIN_LOG_LEVEL": "0"}
    log = subprocess.run(command, env=os.environ | logging, capture_output=True, text=True, check=True).stderr
    hlo = next((tmp_path / "run").glob("*/*jit_step.cpu_after_optimizations.txt")).read_text()
    reused = dict(pair[::-1] for pair in re.findall(r"Reusing kernel: (\S+) for fusion: (\S+)", log))
    assert len(reused) > 5

    fusions = re.findall(r"%(\S+) = .* fusion\(.*kind=kLoop", hlo)
    script = "\n".join(f":kernel {name}" for name in fusions)
    answers = subprocess.check_output([binary, "explore", tmp_path / "run", "--json"], input=script, text=True)
    shared = {
        each["instruction"]: each["symbols"] for each in map(json.loads, answers.splitlines()) if each["is_shared"]
    }
    assert shared.keys() == reused.keys()
    assert all(reused[name] in symbols for name, symbols in shared.items())


TWO_LAYERS = """
import jax, jax.numpy as jnp
def loss(w, x):
    h = jnp.tanh(x @ w)
    h = jnp.tanh(h @ w)
    return h.sum()
jax.jit(jax.grad(loss))(jnp.ones((64, 64)), jnp.ones((32, 64)))
"""


def test_each_product_leads_to_a_kernel_of_its_own_line(binary, tmp_path):
    (tmp_path / "layers.py").write_text(TWO_LAYERS)
    subprocess.run([binary, "record", "-o", tmp_path / "run", "--", sys.executable, tmp_path / "layers.py"], check=True)

    def explore(script):
        output = subprocess.check_output([binary, "explore", tmp_path / "run", "--json"], input=script, text=True)
        return [json.loads(line) for line in output.splitlines()]

    hlo = next((tmp_path / "run").glob("*/*jit_loss.before_optimizations.txt")).read_text()
    dots = re.findall(r"%(\S+) = \S+ dot\(", hlo)
    answers = explore("".join(f":stage hlo\n:node {name}\n:kernel\n" for name in dots))
    kernels = [each["instruction"] for each in answers[2::3]]
    assert len(dots) == len(set(kernels)) == 5
    optimized = explore(":stage optimized_hlo\n" + "".join(f":node {name}\n" for name in kernels))[1:]
    assert [each["source"] for each in optimized] == [each["source"] for each in answers[1::3]]
