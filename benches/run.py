"""Times tfx beside its peers, in one run, and prints the tables of docs/performance.md.

python benches/run.py [--graph InceptionV3.meta] [--released PATH] [BENCHMARK]...
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import inputs
import interactive
import large_graphs
import large_hlo
import profiles
import recording
from measure import (
    MODELS,
    PEERS,
    ROOT,
    ROUNDS,
    STEPS,
    TFX,
    Command,
    duration,
    environment,
    figures,
    medians,
    probe,
    repeat,
    row,
    run,
    speedup,
    table,
)


def active_engine(kind: str) -> str:
    engines = json.loads(subprocess.check_output([TFX, "engine", "list", "--json"], env=environment("")))["engines"]
    return str(next(engine["library"] for engine in engines if engine["kind"] == kind and engine["active"]))


def stage_row(name: str, model: Path, stage: str) -> None:
    ours: Command = [TFX, "ir", model, "--stage", stage]
    python, cold, cached = medians([sys.executable, ROOT / "tests/parity/reference.py", model, stage], ours, ours)
    row(name, python, cold, speedup(python, cold), cached, speedup(python, cached))


def optimized_hlo() -> None:
    table("Model", "Python", "tfx, cold", "Ratio", "tfx, cached", "Ratio")
    for name, model in [("MLP", ROOT / "samples/mlp.pb"), ("ResNet-50", MODELS / "resnet50")]:
        stage_row(name, model, "optimized_hlo")


def mlir() -> None:
    table("Stage of ResNet-50", "Python", "tfx, cold", "Ratio", "tfx, cached", "Ratio")
    for stage in ["tf_mlir", "stablehlo"]:
        stage_row(f"`{stage}`", MODELS / "resnet50", stage)


def info() -> None:
    table("Model", "Model Explorer", "tfx", "Time ratio", "Memory ratio")
    for name, model, converter in [
        ("ResNet-50, frozen", MODELS / "resnet50_frozen.pb", "GraphDef"),
        ("ResNet-50, SavedModel", MODELS / "resnet50", "SavedModel"),
    ]:
        script = f"import ai_edge_model_explorer_adapter as a; a.Convert{converter}DirectlyToJson(a.VisualizeConfig(), '{model}')"  # noqa: E501
        peer, ours = medians([sys.executable, "-c", script], [TFX, "info", model], rounds=21)
        row(name, peer, ours, speedup(peer, ours), f"{peer.megabytes / ours.megabytes:.0f}x")


def tflite() -> None:
    """The listing is the fairer match for the converter's JSON, since both describe each op."""
    table("Model", "Model Explorer", "`tfx info`", "Ratio", "`tfx ir`", "Ratio")
    model, large = inputs.graph("mobilenet", 224, ".tflite"), inputs.graph("layers", 240, ".tflite")
    script = (
        f"import ai_edge_model_explorer_adapter as a; a.ConvertFlatbufferDirectlyToJson(a.VisualizeConfig(), '{model}')"  # noqa: E501
    )
    peer, opened, listed = medians([sys.executable, "-c", script], [TFX, "info", model], [TFX, "ir", model])
    row("MobileNetV2", peer, opened, speedup(peer, opened), listed, speedup(peer, listed))
    table("File", "`tfx info`", "`tfx ir`", "`:draw`")
    costs = medians([TFX, "info", large], [TFX, "ir", large], [TFX, "explore", large, "-c", ":draw"])
    row(f"{large.stat().st_size / 1e9:.1f} GB", *costs)


def inference() -> None:
    peer, ours = probe(*PEERS, "import", options.graph)["import"], probe(STEPS, options.graph)["inference"]
    table("Graph", "`import_graph_def`", "tfx's inference", "Ratio")
    row(options.graph.name, duration(peer), duration(ours), f"{peer / ours:.0f}x")


def scaling() -> None:
    table("Command", "At a tenth", "At full size", "Time ratio", "Memory ratio")
    graphs = [inputs.graph("blocks", size) for size in (1_000, 10_000)]
    for command in [":shapes", ":unfold"]:
        small, large = medians([TFX, "explore", graphs[0], "-c", command], [TFX, "explore", graphs[1], "-c", command])
        ratios = large.seconds / small.seconds, large.megabytes / small.megabytes
        row(f"`{command}` of 110,000 nodes", small, large, *(f"{ratio:.1f}x" for ratio in ratios))


def weights() -> None:
    """The peer makes the same calls of the same library, on a function that is already in the form that it takes."""
    model, function = inputs.graph("dense", 240), inputs.graph("function", 240)
    library: Command = [sys.executable, ROOT / "benches/library.py", active_engine("cpu"), function]
    with tempfile.TemporaryDirectory() as dump:
        dumping: Command = ["env", f"XLA_FLAGS=--xla_dump_to={dump} --xla_dump_hlo_as_text", *library]
        *peers, ours = medians(library, dumping, [TFX, "explore", model, "-c", ":compile"], rounds=3)
    table(f"{model.stat().st_size / 1e9:.1f} GB of weights", "The peer", "`:compile`", "Time ratio", "Memory ratio")
    for name, peer in zip(["The library alone", "The same, when it writes its HLO"], peers, strict=True):
        ratios = ours.seconds / peer.seconds, ours.megabytes / peer.megabytes
        row(name, peer, ours, *(f"{ratio:.2f}x" for ratio in ratios))


def check() -> None:
    table("Model", "`tfx compile`", "`tfx check`, first", "Ratio", "`tfx check`, later", "Ratio")
    model = MODELS / "resnet50"
    compiled, first, later = medians(
        [TFX, "compile", model, "--no-cache"], [TFX, "check", model], [TFX, "check", model]
    )
    row("ResNet-50", compiled, first, speedup(compiled, first), later, speedup(compiled, later))


def drawing() -> None:
    table("Graph", "Loading", "Loading and the first view", "Ratio")
    load, view = medians([TFX, "explore", options.graph, "-c", ":quit"], [TFX, "explore", options.graph, "-c", ":draw"])
    row(options.graph.name, load, view, speedup(view, load))
    table("Graph", "Graphviz", "tfx's layout", "Ratio")
    model, source = MODELS / "resnet50", MODELS / "resnet50.dot"
    run([TFX, "ir", model, "--stage", "graph_dot", "-o", source], "")
    [peer] = medians(["dot", "-Tplain", source])
    ours = probe(TFX, "explore", model, "--json", "-c", ":unfold")["micros"] / 1e6
    row("ResNet-50, unfolded", duration(peer.seconds), duration(ours), f"{peer.seconds / ours:.0f}x")


def parsing() -> None:
    def measure(path: Path) -> dict[str, float]:
        """They take turns, since a machine's speed drifts."""
        return {"peer": figures(*PEERS, "parse", path)["parse"], "ours": figures(STEPS, path)["parse"]}

    table("Text", "`hlo_module_from_text`", "tfx's parser", "Ratio")
    for path, rounds in [(inputs.repeated_hlo(30), 21), (inputs.repeated_hlo(300), ROUNDS)]:
        megabytes, times = path.stat().st_size / 1e6, repeat(partial(measure, path), rounds)
        speeds = (f"{megabytes / times[name]:.0f} MB/s" for name in ("peer", "ours"))
        row(f"{megabytes:.0f} MB", *speeds, f"{times['peer'] / times['ours']:.0f}x")


def dumps() -> None:
    folder = inputs.dump(100)
    peer, ours = medians(["wc", "-l", *folder.iterdir()], [TFX, "info", folder])
    gigabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e9
    table("Dump", "`wc -l`", "`tfx info`", "Ratio")
    row(f"5,000 files, {gigabytes:.1f} GB", duration(peer.seconds), duration(ours.seconds), speedup(peer, ours))


def card() -> None:
    module = MODELS / "resnet50.hlo.pb"
    run([TFX, "ir", MODELS / "resnet50", "--stage", "hlo_serialized", "-o", module], str(MODELS / "cache"))
    run([TFX, "engine", "install", "cuda"], "")
    description = ROOT / "assets/devices/h100.txtpb"
    peer = probe(sys.executable, ROOT / "benches/plugin.py", active_engine("cuda"), description, module)
    [ours] = medians([TFX, "compile", module, "--device", "cuda:h100"])
    table("Model", "The plugin alone", "`tfx compile`", "Added")
    row("ResNet-50", duration(peer["seconds"]), duration(ours.seconds), f"{ours.seconds / peer['seconds'] - 1:.0%}")


def responsiveness() -> None:
    interactive.responsiveness(options.released)


BENCHMARKS: list[Callable[[], None]] = [
    optimized_hlo,
    mlir,
    check,
    card,
    interactive.first_frame,
    interactive.session,
    interactive.watch,
    interactive.idle,
    interactive.frames,
    info,
    tflite,
    inference,
    drawing,
    parsing,
    dumps,
    interactive.size,
    responsiveness,
    scaling,
    large_graphs.graph_growth,
    large_hlo.hlo_growth,
    weights,
    recording.overhead,
    recording.live,
    profiles.profile,
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--graph", type=Path, default=MODELS / "resnet50_frozen.pb", help="a large TF1 graph")
    parser.add_argument("--released", type=Path, metavar="PATH", help="an older tfx, the peer in `responsiveness`")
    parser.add_argument("names", nargs="*", metavar="BENCHMARK")
    options = parser.parse_args()
    subprocess.run(["cargo", "build", "--quiet", "--release", "--bins", "--examples"], cwd=ROOT, check=True)
    if not (MODELS / "resnet50_frozen.pb").exists():
        subprocess.run([sys.executable, ROOT / "samples/make.py", "--large", MODELS], check=True)
    for benchmark in BENCHMARKS:
        if benchmark.__name__ in options.names or not options.names:
            benchmark()
