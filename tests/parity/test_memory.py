"""`:memory` and `tfx diff` on a JAX scan, before and after an edit that adds `jax.checkpoint` and donation."""

import json
import subprocess
import sys

import pytest

LAYERS, BATCH, WIDTH, HIDDEN = 16, 64, 8, 128
BEFORE = f"""import jax, jax.numpy as jnp, numpy as np
def block(h, w):
    wide = jnp.exp(h @ w)
    h = wide @ w.T
    return h, None
def loss(weights, h):
    return jax.lax.scan(block, h, weights)[0].sum()
def step(weights, h):
    return weights - jax.grad(loss)(weights, h)
jax.jit(step)(np.zeros(({LAYERS}, {WIDTH}, {HIDDEN}), "f"), np.zeros(({BATCH}, {WIDTH}), "f"))
"""
AFTER = "# Two lines\n# more.\n" + BEFORE.replace("(block,", "(jax.checkpoint(block),")
AFTER = AFTER.replace("jit(step)", "jit(step, donate_argnums=0)")
WIDE_LINE, SCAN_LINE, SHIFT = 3, 7, 2
STACK_BYTES = LAYERS * BATCH * HIDDEN * 4
WEIGHT_BYTES = LAYERS * WIDTH * HIDDEN * 4


@pytest.fixture(scope="module")
def recordings(binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("edit")
    for name, text in {"before": BEFORE, "after": AFTER}.items():
        (folder / "main.py").write_text(text)
        command = [binary, "record", "-o", name, "--", sys.executable, "main.py"]
        subprocess.run(command, cwd=folder, check=True)
    return folder / "before", folder / "after"


def memory(tfx, folder, *arguments):
    return json.loads(tfx("explore", folder, "--json", "-c", " ".join([":memory", *arguments])))


def test_what_a_scan_stacks_belongs_to_the_line_that_computes_it(tfx, recordings):
    usage = memory(tfx, recordings[0])
    assert usage["lines"][0]["line"] == WIDE_LINE and usage["lines"][0]["bytes"] >= STACK_BYTES
    held = [step for step, live in enumerate(usage["live_bytes"]) if live >= STACK_BYTES]
    # Before the first loop, in it and in the second, XLA has a different name for that memory.
    for step in [held[0], held[len(held) // 3], held[-1]]:
        at = memory(tfx, recordings[0], "line", str(step))
        assert (at["buffers"][0]["bytes"], at["buffers"][0]["line"]) == (STACK_BYTES, WIDE_LINE)
        assert sum(each["bytes"] for each in at["lines"]) == usage["live_bytes"][step]


def test_donating_what_could_be_donated_frees_the_result(tfx, recordings):
    before, after = (memory(tfx, folder) for folder in recordings)
    told = [[(each["name"], each["donation"]) for each in usage["arguments"]] for usage in [before, after]]
    assert told == [[("weights", "possible"), ("h", "impossible")], [("weights", "donated"), ("h", "impossible")]]
    assert (before["allocated"]["results"], after["allocated"].get("results", 0)) == (WEIGHT_BYTES, 0)


def test_a_diff_follows_lines_through_an_edit(binary, recordings):
    done = subprocess.run([binary, "diff", *recordings, "--json"], capture_output=True)
    diff = json.loads(done.stdout)
    assert done.returncode == 1 and diff["lines_matched_by"] == "text"
    lines = {each["old_line"]: each for each in diff["lines"]}
    assert [lines[line]["line"] for line in [WIDE_LINE, SCAN_LINE]] == [WIDE_LINE + SHIFT, SCAN_LINE + SHIFT]
    # The backward pass does the line's product once more in each layer.
    old, new = lines[WIDE_LINE]["flops"]
    assert new - old == pytest.approx(2 * LAYERS * BATCH * WIDTH * HIDDEN, rel=0.05)
    for figure in ["flops", "bytes", "peak_bytes"]:
        old, new = diff["per_run"][figure]
        assert sum(each[figure][1] - each[figure][0] for each in diff["lines"]) == new - old
    held = diff["per_run"]["peak_bytes"]
    assert held[0] > STACK_BYTES > held[1]
