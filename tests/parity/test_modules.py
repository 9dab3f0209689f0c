"""HLO text, StableHLO bytecode and exports, held against JAX."""

import json
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export

RANDOM = np.random.default_rng(0)
pytestmark = pytest.mark.usefixtures("shared_engines")


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def spec(shape, **options):
    return jax.ShapeDtypeStruct(export.symbolic_shape(shape, **options), jnp.float32)


def step(params, x, ids):
    h, _ = jax.lax.scan(lambda h, _: (jnp.tanh(h @ params["w"]), None), x, length=3)
    return {"last": h[ids].T, "order": jnp.argsort(h.reshape(-1)), "sum": h.astype(jnp.bfloat16).max()}


def run(tfx, path, values):
    options = []
    for index, (name, value) in enumerate(values.items()):
        np.save(path.with_name(f"{index}.npy"), value)
        options.append(f"--value={name}=@{path.with_name(f'{index}.npy')}")
    return json.loads(tfx("run", path, "--json", *options))


def assert_gives(report, expected):
    assert report["random"] == []
    for ours, theirs in zip(report["outputs"], jax.tree.leaves(expected), strict=True):
        assert (ours["dtype"], tuple(ours["shape"])) == (theirs.dtype.name, theirs.shape)
        assert ours["values"] == pytest.approx(np.asarray(theirs, np.float64).ravel(), abs=1e-5)


@pytest.mark.parametrize("form", ["hlo", "proto", "stablehlo", "bytecode", "export"])
def test_each_form_gives_what_jax_gives(tfx, tmp_path, form):
    w, x, ids = floats(4, 4), floats(5, 4), np.array([3, 0], np.int32)
    function = jax.jit(step)
    lowered = function.lower({"w": w}, x, ids)
    exported = export.export(function)({"w": w}, spec("b, 4"), ids)
    content, names = {
        "hlo": (lowered.as_text("hlo").encode(), ["0", "x", "ids.1"]),
        "proto": (lowered.compiler_ir("hlo").as_serialized_hlo_module_proto(), "012"),
        "stablehlo": (lowered.as_text().encode(), ["arg0", "1", "%arg2"]),
        "bytecode": (exported.mlir_module_serialized, ["params['w']", "x", "ids"]),
        "export": (exported.serialize(), ["params['w']", "x", "2"]),
    }[form]
    (tmp_path / "program").write_bytes(content)
    report = run(tfx, tmp_path / "program", dict(zip(names, [w, x, ids], strict=True)))
    assert_gives(report, function({"w": w}, x, ids))


def test_an_export_reads_and_compiles_as_jax_has_it(tfx, tmp_path):
    function = jax.jit(lambda x, y: (x + y.sum(), y[:4]), donate_argnums=0)
    scope = export.SymbolicScope(["n >= 4", "mod(b, 3) == 0", "b >= n"])
    exported = export.export(function)(spec("b, 2*n + 1", scope=scope), spec("n", scope=scope))
    path = tmp_path / "program"
    path.write_bytes(exported.serialize())
    assert tfx("ir", path, "--stage", "stablehlo").decode() == exported.mlir_module()

    report = json.loads(tfx("compile", path, "--json"))
    assert report["assumed"] == ["b=6", "n=4"]
    memory = function.lower(floats(6, 9), floats(4)).compile().memory_analysis()
    sizes = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    # The donated argument is counted once, and the two sides differ only in a scalar or two.
    assert report["peak_bytes"] == pytest.approx(sizes - memory.alias_size_in_bytes, abs=16)
    for b, n in [(3, 4), (5, 4), (6, 3)]:
        with pytest.raises(Exception, match="constraint|out of bounds"):
            exported.call(floats(b, 2 * n + 1), floats(n))
        with pytest.raises(subprocess.CalledProcessError, match="status 1"):
            tfx("compile", path, f"--dim=b={b}", f"--dim=n={n}")


def test_each_device_gets_its_own_platform(tfx, tmp_path):
    function = jax.jit(lambda x: jax.lax.platform_dependent(x, cpu=jnp.sin, cuda=jnp.cos, default=jnp.exp))
    path, x = tmp_path / "program", floats(3)
    path.write_bytes(export.export(function, platforms=["tpu", "cuda", "cpu"])(x).serialize())
    assert_gives(run(tfx, path, {"x": x}), jnp.sin(x))
    hlo = tfx("ir", path, "--device", "cuda:h100")
    assert [opcode for opcode in [b" sine(", b" cosine(", b" exponential("] if opcode in hlo] == [b" cosine("]

    path.write_bytes(export.export(function, platforms=["tpu"])(x).serialize())
    report = run(tfx, path, {"x": x})
    assert_gives(report, jnp.exp(x))
    assert 'platforms=["cpu"]' in report["notes"][0]
