"""Holds tfx against a folder of models and TensorFlow's answers for them, and prints the totals.

python benches/corpus.py FOLDER [opens|shapes|cases|compiles|checks|stages|reads|tflite]...

FOLDER/expected.jsonl has a line for each file: its `path` and `format`; `main_nodes`, `library` and `signatures`;
the `shapes` of its top-level tensors; and in `compiles`, a function with the opcode counts of its optimized HLO.
An HLO file has its totals of `computations` and `instructions`.
FOLDER/expected-tflite.jsonl has, for each .tflite file, its `subgraphs`, `ops`, `dtypes`, `signatures` and
`quantized_tensors`.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

TFX = os.environ.get("TFX", Path(__file__).parents[1] / "target/release/tfx")

# Why a compile fails, by the words of its error.
CAUSES = {
    "no shape": "does not give the shape",
    "no value": "needs the value of",
    "no results": "has no results",
    "no op library": "has no op",
    "XLA refuses strings": "takes no argument|returns no value",
    "XLA has no kernel": "no CPU kernel",
    "XLA refuses the graph": "XLA refuses",
}
MOST_ADVICE = 20

Answer = dict[str, Any]
Measure = Callable[[Path, Answer], Counter[str]]


def tfx(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([TFX, *arguments], capture_output=True, text=True)


def opens(path: Path, answer: Answer) -> Counter[str]:
    functions = json.loads(tfx("info", path, "--json").stdout)["functions"]
    nodes = {
        kind: {function["name"]: function["nodes"] for function in functions if function["kind"] == kind}
        for kind in ("graph", "signature", "library")
    }
    ours = nodes["graph"]["main"], nodes["library"], sorted(nodes["signature"])
    is_equal = ours == (answer["main_nodes"], answer["library"], sorted(answer["signatures"]))
    return Counter(["equal counts" if is_equal else f"other counts: {path}"])


def reads(path: Path, answer: Answer) -> Counter[str]:
    info = json.loads(tfx("info", path, "--json").stdout)
    totals = len(info["functions"]), sum(function["nodes"] for function in info["functions"])
    if info["problems"]:
        return Counter([f"{path}: {info['problems'][0]}"])
    if answer["computations"] is None:
        return Counter(["read, with no answer to compare"])
    return Counter(
        ["equal totals" if totals == (answer["computations"], answer["instructions"]) else f"{path}: {totals}"]
    )


def compare(ours: list[int | str | None] | None, theirs: list[int | None] | None) -> str:
    if ours is None or theirs is None:
        return "as precise" if ours == theirs else "less precise" if ours is None else "more precise"
    pairs = list(zip(ours, theirs, strict=False))
    if len(ours) != len(theirs) or any(None not in (a, b) and a != b for a, b in pairs):
        return "contradicted"
    if any(a is None and b is not None for a, b in pairs):
        return "less precise"
    return "as precise" if ours == theirs else "more precise"


def shapes(path: Path, answer: Answer) -> Counter[str]:
    tensors = json.loads(tfx("shapes", path, "--fn", "main:graph", "--no-stored-shapes", "--json").stdout)["tensors"]
    verdicts = Counter(compare(tensors[name]["shape"], shape) for name, shape in (answer["shapes"] or {}).items())
    if behind := verdicts["less precise"] + verdicts["contradicted"]:
        print(f"  {path}: behind on {behind} of {verdicts.total()}")
    return verdicts


def options_of(case: Answer) -> list[str]:
    inputs = [f"--input={name}={','.join(map(str, shape))}" for name, shape in case["inputs"].items()]
    return ["--fn", case["fn"], *inputs, *(f"--output={name}" for name in case.get("outputs") or [])]


def cases(path: Path, answer: Answer) -> Counter[str]:
    if not (case := answer["compiles"]):
        return Counter()
    hlo = tfx("ir", path, "--stage", "optimized_hlo", *options_of(case)).stdout
    ours, theirs = (
        Counter(re.findall(r"^ .*? = .*? ([a-z][a-z-]*)\(", hlo, re.MULTILINE)),
        Counter(case["optimized_opcodes"]),
    )
    return Counter(["equal opcodes" if ours == theirs else f"{path}: +{dict(ours - theirs)} -{dict(theirs - ours)}"])


def cause_of(ran: subprocess.CompletedProcess[str]) -> str:
    if ran.returncode:
        return next((cause for cause, pattern in CAUSES.items() if re.search(pattern, ran.stderr)), "other")
    assumed = json.loads(ran.stdout)["assumed"]
    if any("left out" in each for each in assumed):
        return "compiled, with a part left out"
    if any("[" in each or not each.startswith("batch=") and not each.endswith("=1") for each in assumed):
        return "compiled, with a shape assumed"
    return "compiled"


def advised(error: str) -> list[str]:
    """The options that an error gives in full. Where it offers a choice, those of the last."""
    advice = re.split(", or ", error.partition(". Type ")[2])[-1]
    return [f"{option}={argument}" for option, argument in re.findall(r"(--[a-z]+) ([^` ]+)", advice)]


def compiles(path: Path, _: Answer) -> Counter[str]:
    """With no options, and then with each piece of advice, until it compiles or there is no more."""
    options: list[str] = []
    ran = tfx("compile", path, "--json")
    first = cause_of(ran)
    for _step in range(MOST_ADVICE):
        if not ran.returncode or not (more := advised(ran.stderr)):
            break
        replaces_outputs = any(option.startswith("--output") for option in more)
        options = [option for option in options if not (replaces_outputs and option.startswith("--output"))] + more
        ran = tfx("compile", path, "--json", *options)
    if ran.returncode:
        print(f"  {path}, after {len(options)} advised options: {ran.stderr.strip()}")
    return Counter([f"{first}, and as advised: {cause_of(ran)}" if options else first])


def checks(path: Path, _: Answer) -> Counter[str]:
    """An input that has no shape is given none but a scalar's, which is enough for XLA to judge the ops."""
    options: list[str] = []
    while wanted := re.search(r"`--input (\S+)=` for (a )?scalar", (compiled := tfx("compile", path, *options)).stderr):
        if f"--input={wanted[1]}=" in options:
            break
        options.append(f"--input={wanted[1]}=")
    blockers = json.loads(tfx("check", path, "--json", *options).stdout)["blockers"]
    if compiled.returncode == 0 and " left out)" in compiled.stdout:
        return Counter(["compiles in part, and the rest is listed" if blockers else f"{path}: missed what is left out"])
    if compiled.returncode == 0:
        return Counter([f"{path}: false blockers" if blockers else "compiles, with no blockers"])
    if not re.search(
        "no CPU kernel|has no op|constant|the value of|takes no argument|returns no value", compiled.stderr
    ):
        return Counter(["fails for another reason"])
    names = [re.sub(r"\W", "_", name) for name in re.findall("`([^`]+)`", compiled.stderr)]
    ours = [re.sub(r"\W", "_", blocker.get("input", blocker["node"] or "")) for blocker in blockers]
    is_listed = any(name.endswith(node) or node.endswith(name) for name in names for node in ours)
    return Counter(["refused, and listed" if is_listed else f"{path}: missed {compiled.stderr}"])


def stages(path: Path, answer: Answer) -> Counter[str]:
    """Each function that compiles is to give these stages too, or to say why not."""
    verdicts = Counter[str]()
    for options in [[], *([options_of(answer["compiles"])] if answer["compiles"] else [])]:
        if tfx("compile", path, *options).returncode:
            continue
        for stage in ("grappler", "grappler_passes", "tf_mlir", "stablehlo", "asm"):
            ran = tfx("ir", path, "--stage", stage, *options)
            if ran.returncode:
                print(f"  {path}, {stage}: {ran.stderr.strip()}")
            verdicts[f"{stage} {'given' if ran.stdout and not ran.returncode else 'refused'}"] += 1
    return verdicts


def tflite(path: Path, answer: Answer) -> Counter[str]:
    """Each subgraph is to be listed op by op, and drawn."""
    info = json.loads(tfx("info", path, "--json").stdout)
    subgraphs = [{"name": each["name"], "ops": each["nodes"], "tensors": each["tensors"]} for each in info["functions"]]
    ours = info | {"path": answer["path"], "subgraphs": subgraphs}
    wrong = [field for field in answer if ours[field] != answer[field]]
    is_drawn = True
    for each in info["functions"]:
        ran = tfx("explore", path, "--fn", each["unambiguous_name"], "-c", ":stage tflite", "-c", ":draw")
        listing = ran.stdout.split("\n\n")[0]
        is_listed = len(re.findall(r"^  \S+\.\d+ = ", listing, re.MULTILINE)) == each["nodes"]
        is_drawn &= ran.returncode == 0 and is_listed and "╭" in ran.stdout
    return Counter(
        [f"{path}: other {wrong}" if wrong else "equal counts", "drawn" if is_drawn else f"{path}: not drawn"]
    )


def answers_for(measure: Measure, folder: Path) -> list[Answer]:
    lines = (folder / ("expected-tflite.jsonl" if measure is tflite else "expected.jsonl")).read_text().splitlines()
    return [answer for answer in map(json.loads, lines) if (answer.get("format") == "hlo") == (measure is reads)]


def main(folder: str, *names: str) -> None:
    measures: list[Measure] = [opens, shapes, cases, compiles, checks, stages, reads, tflite]
    for measure in (measure for measure in measures if measure.__name__ in names or not names):
        each = (measure(Path(folder) / answer["path"], answer) for answer in answers_for(measure, Path(folder)))
        totals = sum(each, Counter[str]())
        print(f"{measure.__name__}:", *(f"{count:7}  {verdict}" for verdict, count in sorted(totals.items())), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
