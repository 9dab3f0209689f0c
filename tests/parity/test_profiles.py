"""XProf's files and `tfx record --profile`, on traces that the real frameworks take."""

import json
import os
import signal
import subprocess
import sys

import pytest
from tensorflow.tsl.profiler.protobuf import xplane_pb2

# It compiles one function twice, traces a part of its run by itself, has a worker do the same work, and then fails.
PROGRAM = """
import multiprocessing, time, jax, jax.numpy as jnp, numpy as np
@jax.jit
def step(x):
    x = jax.lax.fori_loop(0, 3, lambda _, x: jnp.tanh(x @ x), x * 2)
    return jnp.sort(x, axis=0).sum()
def run(size, count):
    x = np.random.rand(size, size).astype("float32")
    for _ in range(count):
        step(x).block_until_ready()
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        work = pool.starmap_async(run, [(128, 7)])
        run(512, 1)
        with jax.profiler.trace("log"):
            start = time.perf_counter_ns()
            run(512, 4)
            print(time.perf_counter_ns() - start)
        run(64, 2)
        for _ in range(3):
            jnp.sort(np.ones((9, 9))).block_until_ready()
        work.get()
    raise ValueError
"""


def record(binary, folder, text):
    (folder / "main.py").write_text(text)
    arguments = [binary, "record", "--profile", "-o", "rec", "--", sys.executable, "main.py"]
    return subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def traced(binary, tmp_path_factory):
    """The folder, and the wall clock of the four runs that the program traced by itself."""
    folder = tmp_path_factory.mktemp("traced")
    process = record(binary, folder, PROGRAM)
    printed, _ = process.communicate()
    assert process.returncode == 1
    return folder, int(printed)


def profile(tfx, *arguments):
    return json.loads(tfx("profile", *arguments, "--json"))


def refusal(binary, path):
    done = subprocess.run([binary, "profile", path], capture_output=True, text=True)
    assert done.returncode == 2
    return done.stderr


def test_each_module_of_a_recording_has_its_own_runs(tfx, traced):
    folder = traced[0] / "rec"
    modules = [each for each in json.loads(tfx("info", folder, "--json"))["functions"] if "step" in each["name"]]
    runs = {}
    for module in modules:
        times = profile(tfx, folder, "--fn", module["name"])
        product = max(times["rows"], key=lambda row: row["flops"] if row["calls"] == 3 else 0)
        assert (product["line"], product["file"].endswith("main.py")) == (5, True)
        runs[round((product["flops"] / 3 / 2) ** (1 / 3))] = times["runs"]
    assert runs == {512: 5, 64: 2, 128: 7}
    assert profile(tfx, folder)["runs"] == 5
    # It first copies its argument, which leaves a second event of the same name.
    sort = profile(tfx, folder, "--fn", "jit_sort")
    assert (sort["runs"], sort["rows"][0]["calls"]) == (3, 1)


def test_a_log_folder_gives_totals_with_no_time_counted_twice(tfx, traced):
    folder, wall = traced
    times = profile(tfx, folder / "log")
    assert (times["device"], times["runs"], times["totals"]) == ("/host:CPU", 4, True)
    assert times["nanos"] == sum(row["nanos"] for row in times["rows"]) <= wall

    [file] = (folder / "log").rglob("*.xplane.pb")
    [host] = [plane for plane in xplane_pb2.XSpace.FromString(file.read_bytes()).planes if plane.name == "/host:CPU"]
    [sort] = [row for row in times["rows"] if row["opcode"] == "sort"]
    events = [each for line in host.lines for each in line.events]
    picos = [each.duration_ps for each in events if host.event_metadata[each.metadata_id].name == sort["name"]]
    assert (sort["calls"], sort["line"]) == (4, 6)
    # Its copy of the operand can go on in the pool, after its event.
    assert sort["nanos"] >= 0.9 * sum(picos) / 1000 > 0

    lines = json.loads(tfx("explore", folder / "log", "--json", "-c", ":time line flops"))["rows"]
    assert lines[0]["line"] == 5 and sum(row["nanos"] for row in lines) == times["nanos"]


def test_a_profile_opens_by_its_content_and_a_cut_one_says_so(binary, tfx, traced, tmp_path):
    [file] = (traced[0] / "log").rglob("*.xplane.pb")
    whole, copy = file.read_bytes(), tmp_path / "trace.txt"
    copy.write_bytes(whole)
    assert profile(tfx, copy) == profile(tfx, file)
    copy.write_bytes(whole[: len(whole) // 2])
    assert "cut short" in refusal(binary, copy)


class Space:
    """Writes the planes of devices that are not at hand, with TensorFlow's own schema."""

    def __init__(self):
        self.space = xplane_pb2.XSpace()

    def line(self, plane_name, name, events, in_metadata=False):
        known = [plane for plane in self.space.planes if plane.name == plane_name]
        plane = known[0] if known else self.space.planes.add(name=plane_name)
        line = plane.lines.add(name=name)
        for event_name, start, nanos, stats in events:
            kind = plane.event_metadata[number := len(plane.event_metadata) + 1]
            kind.name = event_name
            event = line.events.add(metadata_id=number, offset_ps=start * 1000, duration_ps=nanos * 1000)
            for key, value in stats.items():
                plane.stat_metadata[stat := len(plane.stat_metadata) + 1].name = key
                field = {"str_value" if isinstance(value, str) else "int64_value": value}
                (kind if in_metadata else event).stats.add(metadata_id=stat, **field)

    def save(self, folder):
        (file := folder / "host.xplane.pb").write_bytes(self.space.SerializeToString())
        return file


def nanos(times):
    return {row["name"]: row["nanos"] for row in times["rows"]}


def test_a_gpu_has_the_sum_of_an_instructions_kernels_on_the_first_device(tfx, tmp_path):
    space, conv = Space(), {"hlo_op": "conv.1", "hlo_module": "jit_f", "program_id": 3}
    space.line("/device:GPU:10", "Stream #1", [("gemm", 0, 500, conv)])
    space.line("/device:GPU:2", "Stream #1", [("pad", 0, 10, conv), ("gemm", 10, 30, conv), ("memcpy", 50, 9, {})])
    space.line("/device:GPU:2", "XLA Ops", [("conv.1", 0, 40, conv)])
    space.line("/host:CPU", "main", [("cuLaunchKernel", 0, 700, conv)])
    times = profile(tfx, space.save(tmp_path))
    assert (times["device"], nanos(times)) == ("/device:GPU:2", {"conv.1": 40})


def test_a_loop_on_a_tpu_leaves_out_its_body(tfx, tmp_path):
    space, of_f = Space(), {"program_id": 3}
    ops = [("%while.1 = f32[] while(%a)", 0, 100, of_f), ("%fusion = f32[] fusion(%b)", 5, 90, of_f)]
    space.line("/device:TPU:0", "XLA Ops", ops, in_metadata=True)
    space.line("/device:TPU:0", "Async XLA Ops", [("copy-start", 0, 100, of_f)], in_metadata=True)
    space.line("/device:TPU:0", "XLA Modules", [("jit_f(3)", 0, 101, {})])
    times = profile(tfx, space.save(tmp_path))
    assert (nanos(times), times["runs"], times["rows"][0]["module"]) == ({"fusion": 90, "while.1": 10}, 1, "jit_f")


def test_a_profile_with_no_xla_says_so(binary, tmp_path):
    space = Space()
    space.line("/host:CPU", "main", [("dense/MatMul:MatMul", 0, 700, {})])
    message = refusal(binary, space.save(tmp_path))
    assert "no XLA" in message and "jit_compile=True" in message


def test_an_interrupted_tensorflow_program_keeps_its_times(binary, tfx, tmp_path):
    text = """
import os, time, tensorflow as tf
step = tf.function(lambda x: tf.tanh(x @ x), jit_compile=True)
for _ in range(6):
    step(tf.ones((256, 256)))
print(os.getpid(), flush=True)
time.sleep(600)
"""
    with record(binary, tmp_path, text) as process:
        os.kill(int(process.stdout.readline()), signal.SIGINT)
    times = profile(tfx, tmp_path / "rec")
    assert (times["device"], times["runs"], times["rows"][0]["line"]) == ("cpu", 6, 3)


def test_a_signal_in_the_middle_of_a_save_waits_for_it(binary, tfx, tmp_path):
    text = """
import os, signal, jax, numpy as np
from tfx_notes import traces
jax.jit(lambda x: x @ x)(np.ones((8, 8))).block_until_ready()
tracer = traces.tracers["jax"]
stop = tracer.stop
tracer.stop = lambda path: (signal.raise_signal(signal.SIGTERM), stop(path))
"""
    assert record(binary, tmp_path, text).wait() == 128 + signal.SIGTERM
    times = profile(tfx, tmp_path / "rec")
    assert (times["runs"], times["unprofiled_nanos"]) == (1, None)
