"""Which fusions share a kernel, against XLA's own log."""

import json
import os
import re
import subprocess
import sys

from conftest import ROOT


def test_each_fusion_that_xla_gives_anothers_kernel_leads_to_that_one(binary, tmp_path):
    command = [binary, "record", "-o", tmp_path / "run", "--", sys.executable, ROOT / "samples/train.py"]
    logging = {"TF_CPP_VMODULE": "thunk_emitter=1", "TF_CPP_MIN_LOG_LEVEL": "0", "JAX_PLATFORMS": "cpu"}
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
