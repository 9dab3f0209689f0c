"""Graphs of the shapes that make drawing and inference grow faster than the file."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from measure import MODELS, TFX, Cost, repeat, row, run, table
from terminal import Terminal

ARRAY = "f32[8]{0}"
FLOAT, INTEGER = (f'attr {{ key: "T" value {{ type: {name} }} }}' for name in ("DT_FLOAT", "DT_INT32"))
NODES_PER_FUNCTION = 300


def tuple_type(size: int) -> str:
    return f"({', '.join([ARRAY] * size)})"


def elements(size: int) -> Iterator[str]:
    yield f"  state = {tuple_type(size)} parameter(0)"
    yield from (f"  part.{i} = {ARRAY} get-tuple-element(state), index={i}" for i in range(size))


def root_tuple(name: str, size: int) -> str:
    return f"  ROOT all = {tuple_type(size)} tuple({', '.join(f'{name}.{i}' for i in range(size))})"


def fan_out(size: int) -> Iterator[str]:
    yield from ["HloModule fan_out", "ENTRY main {", *elements(size), "}"]


def fan_in(size: int) -> Iterator[str]:
    yield from ["HloModule fan_in", "ENTRY main {"]
    yield from (f"  iota.{i} = {ARRAY} iota(), iota_dimension=0" for i in range(size))
    yield from [root_tuple("iota", size), "}"]


def there_and_back(size: int, first: str, weight: Callable[[int], str]) -> Iterator[str]:
    """A chain, and a second one that reads it in reverse."""
    yield f"  forward.0 = {ARRAY} tanh({first})"
    yield from (f"  forward.{i} = {ARRAY} multiply(forward.{i - 1}, {weight(i)})" for i in range(1, size))
    yield f"  back.{size} = {ARRAY} negate(forward.{size - 1})"
    yield from (f"  back.{i} = {ARRAY} divide(back.{i + 1}, forward.{i})" for i in reversed(range(size)))


def backward(size: int) -> Iterator[str]:
    yield from ["HloModule backward", "ENTRY main {", f"  x = {ARRAY} parameter(0)"]
    yield from [*there_and_back(size, "x", lambda i: f"forward.{i - 1}"), "}"]


def training(size: int) -> Iterator[str]:
    """A loop whose body takes the weights out of a tuple, runs there and back, and puts new weights in."""
    state = tuple_type(size)
    yield from ["HloModule training", "body {", *elements(size), *there_and_back(size, "part.0", "part.{}".format)]
    yield from (f"  new.{i} = {ARRAY} subtract(part.{i}, back.{i})" for i in range(size))
    yield from [root_tuple("new", size), "}"]
    yield from ["test {", f"  held = {state} parameter(0)", "  ROOT go = pred[] constant(true)", "}"]
    yield from ["ENTRY main {", f"  start = {state} parameter(0)"]
    yield from [f"  ROOT loop = {state} while(start), condition=test, body=body", "}"]


def skips(size: int) -> Iterator[str]:
    """Each op also reads the one 20 before it, so each long wire overlaps the last."""
    yield from ["HloModule skips", "ENTRY main {", f"  add.0 = {ARRAY} parameter(0)"]
    yield from (f"  add.{i} = {ARRAY} add(add.{i - 1}, add.{max(i - 20, 0)})" for i in range(1, size))
    yield "}"


def nested(depth: int, counts: bool) -> Iterator[str]:
    """Each function calls the next twice. If it `counts`, no two calls get the same `n`."""
    yield 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }'
    yield '  attr { key: "shape" value { shape { dim { size: -1 } dim { size: 8 } } } } }'
    one = 'op: "Const" attr { key: "dtype" value { type: DT_INT32 } }'
    one += ' attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape {} int_val: 1 } } }'
    yield from [f'node {{ name: "one" {one} }}', 'node { name: "y" op: "f0" input: ["x", "one"] }', "library {"]
    for level in range(depth):
        yield f'function {{ signature {{ name: "f{level}"'
        for side, names in [("input", "xn"), ("output", "ym")]:
            yield f'  {side}_arg {{ name: "{names[0]}" type: DT_FLOAT }}'
            yield f'  {side}_arg {{ name: "{names[1]}" type: DT_INT32 }}'
        yield "}"
        x, n = "x", "n"
        for i in range(NODES_PER_FUNCTION):
            yield f'node_def {{ name: "t{i}" op: "Tanh" input: "{x}" {FLOAT} }}'
            x = f"t{i}:y:0"
        if counts:
            yield f'node_def {{ name: "one" {one} }}'
            yield f'node_def {{ name: "next" op: "AddV2" input: ["n", "one:output:0"] {INTEGER} }}'
            n = "next:z:0"
        for call in "ab" if level + 1 < depth else "":
            yield f'node_def {{ name: "{call}" op: "f{level + 1}" input: ["{x}", "{n}"] }}'
            x, n = f"{call}:y:0", f"{call}:m:0"
        yield f'ret {{ key: "y" value: "{x}" }} ret {{ key: "m" value: "{n}" }} }}'
    yield "} versions { producer: 1800 }"


def equal_calls(depth: int) -> Iterator[str]:
    return nested(depth, counts=False)


def different_calls(depth: int) -> Iterator[str]:
    return nested(depth, counts=True)


def written(lines: Callable[[int], Iterator[str]], size: int, suffix: str = ".hlo") -> list[Path]:
    """At a tenth, and at full size."""
    paths = {each: MODELS / f"{lines.__name__}_{each}{suffix}" for each in (size // 10, size)}
    for each, path in paths.items():
        with path.open("w") as file:
            file.writelines(f"{line}\n" for line in lines(each))
    return list(paths.values())


def script(path: Path, *commands: str) -> Cost:
    """The cache stays, so only the first `:check` waits for the engine's list of kernels."""
    command = [str(TFX), "explore", str(path), *(word for each in commands for word in ("-c", each))]
    return Cost(**repeat(lambda: asdict(run(command, str(MODELS / "cache")))))


def browse(path: Path, start: str) -> Cost:
    """Opens the drawing, follows edges, scrolls, and goes to the end."""
    with Terminal(path) as terminal:
        terminal.content()
        for keys in [f":node {start}\r", ":draw\r", *"jjlj\x04\x04Gkk"]:
            terminal.send(keys)
            terminal.rest()
        if "┃" not in terminal.look():
            raise RuntimeError(f"no drawing of {path.name}:\n{terminal.look()}")
        # The worker is left out, and the threads that have ended are counted.
        user, system = Path(f"/proc/{terminal.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return Cost((int(user) + int(system)) / os.sysconf("SC_CLK_TCK"), terminal.megabytes())


def graph_growth() -> None:
    def report(name: str, small: Cost, large: Cost) -> None:
        ratios = large.seconds / small.seconds, large.megabytes / small.megabytes
        row(name, small, large, *(f"{ratio:.1f}x" for ratio in ratios))

    table("Command", "At a tenth", "At full size", "Time ratio", "Memory ratio")
    for name, paths, start in [
        ("50,000 reads of a tuple", written(fan_out, 50_000), "state"),
        ("a tuple of 50,000 operands", written(fan_in, 50_000), "all"),
        ("a training loop with 10,000 weights", written(training, 10_000), "forward.0"),
        ("20,000 ops that are read back in reverse", written(backward, 20_000), "x"),
        ("20,000 ops with overlapping skips", written(skips, 20_000), "add.0"),
    ]:
        report(f"`:draw` of {name}", *(script(path, f":node {start}", ":draw") for path in paths))
        report("The same in the UI, by CPU time", *(browse(path, start) for path in paths))
    for name, lines in [("equal", equal_calls), ("different", different_calls)]:
        paths = written(lines, 90, ".pbtxt")
        for command in [":shapes", ":check"]:
            costs = (script(path, command) for path in paths)
            report(f"`{command}` of 90 functions that each call the next twice, with {name} arguments", *costs)
