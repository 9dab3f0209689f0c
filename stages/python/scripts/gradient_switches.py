"""Rewrites TF1's conditionals, which are `Switch` and `Merge` nodes, as `If` nodes with a function for each branch."""

from __future__ import annotations

from collections import defaultdict
from graphlib import TopologicalSorter
from typing import Any

from tensorflow.core.framework import function_pb2, node_def_pb2

# The predicates under which a value exists, each with the port of its `Switch`.
Guards = frozenset[tuple[str, int]]


def producer(name: str) -> str:
    return name[1:] if name.startswith("^") else name.rpartition(":")[0]


def in_order(nodes: dict[str, Any]) -> list[Any]:
    order = TopologicalSorter({name: [*map(producer, node.input)] for name, node in nodes.items()})
    return [nodes[name] for name in order.static_order() if name in nodes]


def add_function(functions: dict[str, Any], arguments: list[str], body: list[Any], results: list[str]) -> str:
    """Gives its name, which no function of a file can have."""
    name = f"part {len(functions)}"
    ports = {"input_arg": [{"name": each} for each in arguments], "output_arg": [{"name": each} for each in results]}
    functions[name] = function_pb2.FunctionDef(signature=ports, node_def=body)
    return name


class Conditionals:
    def __init__(self, nodes: list[Any]) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.guards: dict[str, Guards] = defaultdict(frozenset)
        # The outermost `Merge` nodes, with their inputs by branch. Those that do not feed each other share an `If`.
        self.groups: dict[tuple[str, int], list[tuple[Any, list[str]]]] = defaultdict(list)
        depths: dict[str, int] = defaultdict(int)
        for node in nodes:
            each = [self.guards_of(name) for name in node.input]
            depths[node.name] = max((depths[producer(name)] for name in node.input), default=0)
            self.guards[node.name] = frozenset().union(*each)
            if node.op.endswith("Merge") and len(each) > 1:
                choices = sorted((pred, port) for pred, port in each[0] if (pred, 1 - port) in each[1])
                self.guards[node.name] = each[0] & each[1]
                if choices and not self.guards[node.name]:
                    pred, port = choices[0]
                    self.groups[pred, depths[node.name]].append((node, [node.input[port], node.input[1 - port]]))
                    depths[node.name] += 1

    def is_switch(self, name: str) -> bool:
        return producer(name) in self.nodes and self.nodes[producer(name)].op.endswith("Switch")

    def guards_of(self, name: str) -> Guards:
        if name.startswith("^") or not self.is_switch(name):
            return self.guards[producer(name)]
        pred = self.nodes[producer(name)].input[1]
        while producer(pred) in self.nodes and self.nodes[producer(pred)].op == "Identity":
            pred = self.nodes[producer(pred)].input[0]
        return self.guards[producer(name)] | {(pred, int(name[-1]))}

    def branch(self, outputs: list[str]) -> tuple[list[Any], set[str]]:
        """Its nodes, and the tensors that it takes from outside."""
        inside, outside, pending = set(), set(), [*outputs]
        for name in pending:
            if not self.guards[producer(name)]:
                outside |= set() if name.startswith("^") else {name}
            elif producer(name) not in inside:
                inside.add(producer(name))
                pending += self.nodes[producer(name)].input
        return [node for name, node in self.nodes.items() if name in inside], outside


def rewrite(nodes: list[Any], functions: dict[str, Any]) -> list[Any]:
    """Adds the branches to `functions`. A conditional within one of them is left for when that is read."""
    found = Conditionals(nodes)
    rewritten = dict(found.nodes)
    for (pred, _), merges in found.groups.items():
        outputs = [[inputs[port] for _, inputs in merges] for port in (0, 1)]
        branches = [found.branch(each) for each in outputs]
        taken = sorted(branches[0][1] | branches[1][1])
        operands = [found.nodes[producer(name)].input[0] if found.is_switch(name) else name for name in taken]
        call = node_def_pb2.NodeDef(name=f"{merges[0][0].name}/if", op="If", input=[pred, *operands])
        for attr, (body, _), results in zip(["else_branch", "then_branch"], branches, outputs):
            call.attr[attr].func.name = add_function(functions, taken, body, results)
        rewritten[call.name] = call
        for port, (merge, _) in enumerate(merges):
            result = node_def_pb2.NodeDef(name=merge.name, op="Identity", input=[f"{call.name}:{port}"])
            rewritten[merge.name] = result
    return in_order(rewritten)
