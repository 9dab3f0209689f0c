"""How soon a large profile opens, beside XProf's own op table.

XProf needs another protobuf than TensorFlow does, so it gets an environment of its own under target/.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import MODELS, ROOT, TFX, medians, row, speedup, table

XPROF = "xprof==2.24.4"
XPROF_FOLDER = ROOT / "target/xprof"
MEGABYTES = 500

# A real trace of a loop of small kernels, each of which leaves two events.
TRACE = """
import sys, jax, jax.numpy as jnp
def layer(x, _):
    for _ in range(8):
        x = jnp.tanh(x @ x + 1)
    return x, None
step, x = jax.jit(lambda x: jax.lax.scan(layer, x, length=100)[0]), jnp.ones((32, 32))
step(x).block_until_ready()
def trace(steps):
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    session = jax._src.lib._profiler.ProfilerSession(options)
    for _ in range(steps):
        step(x).block_until_ready()
    return session.stop()
open(sys.argv[1], "wb").write(trace(int(int(sys.argv[2]) * 1e6 * 20 / len(trace(20))) + 1))
"""

# It keeps what it has worked out beside the profile, so each round gives it a folder with only a link in it.
OP_TABLE = """
import os, sys, tempfile
from xprof.convert import raw_to_tool_data
with tempfile.TemporaryDirectory() as folder:
    os.symlink(sys.argv[1], link := os.path.join(folder, "host.xplane.pb"))
    table, _ = raw_to_tool_data.xspace_to_tool_data([link], "hlo_stats", {})
assert table
"""


def profile() -> None:
    python, file = XPROF_FOLDER / "bin/python", MODELS / "large.xplane.pb"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", XPROF_FOLDER], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", XPROF], check=True)
    if not file.exists():
        with tempfile.TemporaryDirectory(dir=MODELS) as folder:
            part = Path(folder) / file.name
            subprocess.run([sys.executable, "-c", TRACE, part, str(MEGABYTES)], check=True)
            part.rename(file)
    peer, ours = medians([python, "-c", OP_TABLE, file], [TFX, "profile", file])
    megabytes = file.stat().st_size / 1e6
    table("Profile", "XProf's `hlo_stats`", "tfx", "Time ratio", "tfx's memory over the file's size")
    row(f"{megabytes:.0f} MB, from a CPU", peer, ours, speedup(peer, ours), f"{ours.megabytes / megabytes:.2f}x")
