"""Random modules, read and costed by tfx and by XLA."""

import json
import re

import pytest
import random_hlo
from jax.extend.backend import get_backend
from jaxlib import _hlo, _jax

FIGURES = {"flops": "flops", "transcendentals": "transcendentals", "bytes": "bytes accessed"}


def bare(shape):
    return re.sub(r"\s|\{.*?\}", "", re.sub(r"/\*.*?\*/|//.*", "", shape), flags=re.DOTALL).replace("{}", "")


@pytest.mark.parametrize("seed", range(150))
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
