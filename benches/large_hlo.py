"""How the time and memory of `:cost` grow with the size of a module."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import inputs
from measure import MODELS, STEPS, TFX, Command, duration, medians, probe, row, table

Shape = Callable[[int], Iterator[str]]


def fused(instructions: int) -> Iterator[str]:
    """Copies of ResNet-50's optimized HLO, each of which the entry calls."""
    text = inputs.repeated_hlo(1).read_text()
    start = text.index("\n%")
    entry = text[text.index("\nENTRY ") :]
    [(name, result)] = re.findall(r"^ENTRY %(\S+) .* -> (.*) \{$", entry, re.MULTILINE)
    numbered = re.findall(r" = (\S+) parameter\((\d+)\)", entry)
    parameters = [f"  %p{number} = {shape} parameter({number})\n" for shape, number in numbered]
    arguments = ", ".join(f"%p{number}" for number in range(len(parameters)))
    body = text[start:].replace("\nENTRY ", "\n")
    copies = range(round(instructions / body.count(" = ")))
    yield text[:start]
    yield from (body.replace("%", f"%c{copy}_") for copy in copies)
    yield "ENTRY %main {\n" + "".join(parameters)
    yield from (f"  %call{copy} = {result} call({arguments}), to_apply=%c{copy}_{name}\n" for copy in copies)
    yield "}\n"


def flat(instructions: int) -> Iterator[str]:
    """One computation of short lines."""
    yield "HloModule flat\n\nENTRY %main {\n  %v0 = f32[8,8]{1,0} parameter(0)\n"
    for number in range(1, instructions):
        opcode = ("add", "multiply", "maximum")[number % 3]
        yield f"  %v{number} = f32[8,8]{{1,0}} {opcode}(%v{number - 1}, %v0)\n"
    yield "}\n"


def doubled(computations: int) -> Iterator[str]:
    """Each computation calls the next twice."""
    parameter = "  %x = f32[8] parameter(0)\n"
    yield f"HloModule doubled\n\n%c0 {{\n{parameter}  ROOT %y = f32[8] negate(%x)\n}}\n\n"
    for number in range(1, computations):
        calls = f"  %a = f32[8] call(%x), to_apply=%c{number - 1}\n  %b = f32[8] call(%a), to_apply=%c{number - 1}\n"
        yield f"{'ENTRY ' if number == computations - 1 else ''}%c{number} {{\n{parameter}{calls}}}\n\n"


def written(shape: Shape, size: int) -> Path:
    path = MODELS / f"{shape.__name__}_{size}.hlo"
    if not path.exists():
        unfinished = path.with_suffix(".part")
        with unfinished.open("w") as file:
            file.writelines(shape(size))
        unfinished.rename(path)
    return path


def explore(path: Path, command: str, *options: str) -> Command:
    return [TFX, "explore", path, *options, "-c", command]


def hlo_growth() -> None:
    millions = [("a million instructions in fusions", fused), ("a million instructions in one computation", flat)]
    table("Command", "At a tenth", "At full size", "Time ratio", "Memory ratio")
    cases: list[tuple[str, Shape, int, list[str]]] = [(name, shape, 1_000_000, []) for name, shape in millions]
    cases.append(("the same, with `--json`", flat, 1_000_000, ["--json"]))
    cases.append(("100,000 calls that each call the next twice", doubled, 100_000, []))
    for name, shape, size, options in cases:
        small, large = medians(*(explore(written(shape, each), ":cost", *options) for each in (size // 10, size)))
        ratios = large.seconds / small.seconds, large.megabytes / small.megabytes
        row(f"`:cost` of {name}", small, large, *(f"{ratio:.1f}x" for ratio in ratios))

    # Opening a file only reads it. The first command that needs the module parses it.
    table("Text", "Size", "Reading", "Parsing", "Both, and `:cost`", "Time to that of both", "Memory to size")
    for name, shape in millions:
        path = written(shape, 1_000_000)
        megabytes, parsing = path.stat().st_size / 1e6, probe(STEPS, path, rounds=21)["parse"]
        opened, counted = medians(explore(path, ":quit"), explore(path, ":cost"), rounds=21)
        ratios = counted.seconds / (opened.seconds + parsing), counted.megabytes / megabytes
        steps = duration(opened.seconds), duration(parsing), counted
        row(name.capitalize(), f"{megabytes:.0f} MB", *steps, *(f"{ratio:.2f}x" for ratio in ratios))
