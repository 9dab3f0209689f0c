"""What `tfx extract` writes, held against jaxlib and NumPy."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xla
from jaxlib import _hlo

# The bitcast turns the axes round, so that a wrong order of them, or a plain reshape, gives other numbers.
OPTIMIZED = """HloModule secret_module
secret_body {
  secret_p = f32[2,3,4]{2,1,0} parameter(0)
  ROOT secret_n = f32[2,3,4]{2,1,0} negate(secret_p), metadata={op_name="secret/op" source_file="/secret/a.py"}
}
ENTRY secret_main {
  secret_x = f32[2,3,4]{2,1,0} parameter(0)
  secret_f = f32[2,3,4]{2,1,0} fusion(secret_x), kind=kLoop, calls=secret_body, frontend_attributes={a="secret"}
  secret_b = f32[3,4,2]{1,0,2} bitcast(secret_f)
  secret_c = f32[3,4,2]{2,1,0} copy(secret_b)
  secret_w = f32[24]{0} constant({7654321,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,/* secret */1})
  secret_r = f32[24]{0} bitcast(secret_c)
  ROOT secret_y = f32[24]{0} add(secret_r, secret_w)
}
"""

ELIDED_IN_A_LOOP = """HloModule m
add_weights {
  p = f32[12] parameter(0)
  w = f32[12] constant({...})
  ROOT sum = f32[12] add(p, w)
}
same { ROOT q = f32[12] parameter(0) }
body {
  s = (s32[], f32[12]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  v = f32[12] get-tuple-element(s), index=1
  one = s32[] constant(1)
  j = s32[] add(i, one)
  is_later = pred[] compare(j, one), direction=GT
  u = f32[12] conditional(is_later, v, v), true_computation=add_weights, false_computation=same
  ROOT t = (s32[], f32[12]) tuple(j, u)
}
goes_on {
  c = (s32[], f32[12]) parameter(0)
  k = s32[] get-tuple-element(c), index=0
  four = s32[] constant(4)
  ROOT less = pred[] compare(k, four), direction=LT
}
ENTRY e {
  x = f32[12] parameter(0)
  zero = s32[] constant(0)
  start = (s32[], f32[12]) tuple(zero, x)
  ROOT loop = (s32[], f32[12]) while(start), condition=goes_on, body=body
}
"""


def inputs(folder):
    return [np.load(file) for file in sorted(folder.glob("inputs/*.npy"), key=lambda file: int(file.stem))]


def in_jaxlib(folder):
    module = _hlo.hlo_module_from_text((folder / "module.hlo").read_text())
    return xla.execute(module.as_serialized_hlo_module_proto(), *inputs(folder))


def follow(binary, command, folder):
    """The results of a command that tfx has given."""
    environment = {**os.environ, "PATH": f"{Path(binary).parent}:{os.environ['PATH']}"}
    ran = subprocess.run(
        f"{command} --json", shell=True, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True
    )
    report = json.loads(ran.stdout)
    assert report["random"] == []
    return [output["values"] for output in report["outputs"]]


@pytest.mark.parametrize("name", ["cnn", "mlp.pb", "loop", "transformer", "layer.jax", "jax_dump", "recording"])
def test_jaxlib_compiles_the_ten_costliest_instructions(tfx, models, tmp_path, name):
    opened = [models(name), "-c", ":stage optimized_hlo"]
    cost = json.loads(tfx("explore", *opened, "-c", ":cost", "--json").splitlines()[-1])
    costliest = [row["name"] for row in cost["rows"][:10]]
    assert costliest and cost["stage"] == "optimized_hlo"
    commands = [f"--command=:extract {each} {tmp_path / each}" for each in costliest]
    tfx("explore", *opened, *commands)
    for each in costliest:
        assert in_jaxlib(tmp_path / each)
        assert f"%{each} = " in _hlo.hlo_module_from_text((tmp_path / each / "optimized.hlo").read_text()).to_string()


def test_a_stripped_extract_names_nothing_and_both_commands_repeat_it(tfx, binary, tmp_path):
    source, folder = tmp_path / "module_0.secret.cpu_after_optimizations.txt", tmp_path / "a secret"
    source.write_text(OPTIMIZED)
    flags = "--xla-flags=--xla_cpu_enable_fast_min_max=true --xla_gpu_cuda_data_dir=/secret/cuda"
    report = json.loads(tfx("extract", source, "secret_y", "-o", folder, "--depth=9", "--strip", flags, "--json"))
    for file in filter(Path.is_file, folder.rglob("*")):
        assert not re.search(rb"secret|metadata|7654321|/tmp", file.read_bytes()), file
    assert "--xla_cpu_enable_fast_min_max=true" in report["command"]
    x, weights = inputs(folder)
    expected = weights - x.transpose(1, 2, 0).ravel()
    assert in_jaxlib(folder)[0] == pytest.approx(expected)
    assert follow(binary, "sh 'a secret/repeat.sh'", tmp_path) == [pytest.approx(expected)]
    assert follow(binary, report["exact_command"], folder) == [pytest.approx(expected)]


def test_an_elided_constant_in_a_loop_becomes_a_parameter(tfx, tmp_path):
    (tmp_path / "m.hlo").write_text(ELIDED_IN_A_LOOP)
    report = json.loads(tfx("extract", tmp_path / "m.hlo", "loop", "-o", tmp_path / "out", "--json"))
    assert [each["is_constant"] for each in report["parameters"]] == [False, True]
    x, weights = inputs(tmp_path / "out")
    turns, result = in_jaxlib(tmp_path / "out")
    assert weights.any() and turns == 4 and result == pytest.approx(x + 3 * weights)


def test_depth_cuts_and_a_refusal_writes_nothing(tfx, binary, tmp_path):
    source, folder = tmp_path / "m.hlo", tmp_path / "out"
    source.write_text(OPTIMIZED)
    folder.mkdir()

    def refusal(name):
        ran = subprocess.run([binary, "extract", source, name, "-o", folder], capture_output=True, text=True)
        assert ran.returncode == 2
        return ran.stderr

    assert "no instruction `missing`" in refusal("missing") and not any(folder.iterdir())
    report = json.loads(tfx("extract", source, "secret_y", "-o", folder, "--depth=2", "--json"))
    assert [each["name"] for each in report["parameters"]] == ["secret_b"]
    before = (folder / "module.hlo").read_text()
    assert "is not empty" in refusal("secret_f") and (folder / "module.hlo").read_text() == before
