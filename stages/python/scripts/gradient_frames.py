"""Rewrites TF1's loops, which are frames between `Enter` and `Exit` nodes, as `While` nodes with two functions."""

from __future__ import annotations

from typing import Any

from gradient_switches import add_function, in_order, producer
from tensorflow.core.framework import node_def_pb2

# Marks a `While` node that was a frame.
FRAME = "_frame"


def is_op(node: Any, op: str) -> bool:
    return bool(node is not None and node.op.removeprefix("Ref") == op)


def upstream(nodes: dict[str, Any], roots: list[str], ends: set[str]) -> list[Any]:
    found = set()
    pending = [*roots]
    for name in map(producer, pending):
        if name in nodes and name not in found and name not in ends:
            found.add(name)
            pending += nodes[name].input
    return [node for name, node in nodes.items() if name in found]


def rewrite(body: list[Any], roots: list[str], functions: dict[str, Any]) -> list[Any]:
    """Adds to `functions`. A loop within a loop is left for when that one's body is read."""
    nodes = {node.name: node for node in body}
    rewritten = dict(nodes)
    pending, seen = [*roots], set()
    for name in map(producer, pending):
        if name in rewritten and name not in seen:
            seen.add(name)
            if is_op(rewritten[name], "Exit"):
                rewritten |= {node.name: node for node in loop(nodes, nodes[name], functions)}
            pending += rewritten[name].input
    return in_order({name: node for name, node in rewritten.items() if name in seen})


def loop(nodes: dict[str, Any], an_exit: Any, functions: dict[str, Any]) -> list[Any]:
    """Gives the `While` node, and one in place of each `Exit`."""

    def operand(node: Any, op: str) -> Any:
        return next((nodes[name] for name in map(producer, node.input) if is_op(nodes.get(name), op)), None)

    pivot = operand(operand(an_exit, "Switch"), "LoopCond")
    frame = operand(operand(operand(an_exit, "Switch"), "Merge"), "Enter").attr["frame_name"].s
    enters = {name: node for name, node in nodes.items() if is_op(node, "Enter") and node.attr["frame_name"].s == frame}
    merges = [node for node in nodes.values() if is_op(node, "Merge") and enters.keys() & map(producer, node.input)]
    switches = [node for node in nodes.values() if is_op(node, "Switch") and producer(node.input[1]) == pivot.name]
    switch_of = {producer(switch.input[0]): switch.name for switch in switches}
    constants = [enter for enter in enters.values() if enter.attr["is_constant"].b]
    shared = [f"{enter.name}:0" for enter in constants]
    ends = {*enters, *switch_of.values(), *(merge.name for merge in merges)}

    entering = [operand(merge, "Enter") for merge in merges] + constants
    controls = {name for enter in entering for name in enter.input[1:]}
    inputs = [enter.input[0] for enter in entering] + sorted(controls)
    call = node_def_pb2.NodeDef(name=pivot.name.removesuffix("/LoopCond"), op="While", input=inputs)
    while call.name in nodes:
        call.name += "_"
    call.attr[FRAME].b = True
    # A variable that the body does not read has no `Switch`.
    state = [f"{switch_of.get(merge.name, merge.name)}:1" for merge in merges]
    steps = [operand(merge, "NextIteration") for merge in merges]
    parts = {
        "cond": ([f"{merge.name}:0" for merge in merges], [pivot.input[0]]),
        "body": (state, [step.input[0] for step in steps] + shared),
    }
    for attr, (arguments, results) in parts.items():
        call.attr[attr].func.name = add_function(functions, arguments + shared, upstream(nodes, results, ends), results)
    ports = {producer(name): port for port, name in enumerate(state)}
    exits = [node for node in nodes.values() if is_op(node, "Exit") and producer(node.input[0]) in ports]
    return [call] + [
        node_def_pb2.NodeDef(name=each.name, op="Identity", input=[f"{call.name}:{ports[producer(each.input[0])]}"])
        for each in exits
    ]
