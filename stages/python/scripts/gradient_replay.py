"""Builds a saved function again, op by op, with its calls inlined and its control flow through TensorFlow's own API.

So its loops and conditionals are differentiated as in the program that made them, which imported ones are not.
Each function comes with its nodes in order, and names a tensor as `node:port`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gradient_frames
import gradient_switches
import tensorflow as tf
from gradient_arrays import as_list_op
from gradient_loops import bound_of, varying_state
from runner import cause
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops import handle_data_util

# Marks a constant whose contents are still in the model's file.
STORED = "_stored"
# A saved `tf.custom_gradient`: its function and the tensors that it captures, and which operands it has a result for.
RULE = "_rule"
TF1_CONTROL_FLOW = {"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"}
VARIABLE_WRITES = ("Assign", "ResourceApply", "ResourceScatter", "ResourceSparseApply", "ResourceStridedSliceAssign")
# The port of the result that a loop or a conditional gives once it has written its variables.
WRITTEN = -1

# A node's results by port, and the ops that stand for it in a control edge.
Built = tuple[dict[int, Any], list[Any]]


class Obstacle(Exception):
    """Why there is no gradient. tfx has the words for each kind."""

    def __init__(self, kind: str, node: str = "", op: str = "", detail: str = "") -> None:
        self.kind, self.node, self.op, self.detail = kind, node, op, detail


def split(tensor: str) -> tuple[str, int]:
    node, _, port = tensor.rpartition(":")
    return node, int(port)


def operands(node: Any) -> list[str]:
    return [name for name in node.input if not name.startswith("^")]


def arguments(function: Any) -> list[str]:
    return [argument.name for argument in function.signature.input_arg]


def results(function: Any, ports: Iterable[int]) -> list[str]:
    return [function.signature.output_arg[port].name for port in ports]


def rule_of(node: Any) -> list[str]:
    return [name.decode() for name in node.attr[RULE].list.s] if RULE in node.attr else []


def demand(body: Iterable[Any], wanted: Iterable[str]) -> dict[str, set[int]]:
    """The nodes that `wanted` needs, each with the ports that are read."""
    nodes = {node.name: node for node in body}
    read: dict[str, set[int]] = defaultdict(set)
    pending = list(wanted)
    while pending:
        name = pending.pop()
        node, ports = (name[1:], []) if name.startswith("^") else (split(name)[0], [split(name)[1]])
        if node not in read and node in nodes:
            pending += [*nodes[node].input, *rule_of(nodes[node])[1:]]
        read[node].update(ports)
    return read


class Replay:
    def __init__(self, graph: Any, library: Any) -> None:
        self.graph = graph
        self.functions = {function.signature.name: function for function in library.function}
        # By the name of the placeholder that stands for each.
        self.stored: dict[str, Any] = {}
        self.unbounded: list[tuple[str, Any]] = []
        # The nodes whose `tf.custom_gradient` is replaced by the gradient of the ops inside.
        self.lost_rules: list[str] = []
        self.rules = 0

    def entry(self, function: Any) -> tuple[dict[str, Any], list[Any]]:
        """Its first nodes are its inputs. Gives those by name, and its outputs."""
        inputs, values = {}, []
        for node in function.node_def[: len(function.signature.input_arg)]:
            inputs[node.name] = self.graph.create_op(node.op, [], name=node.name, attrs=dict(node.attr)).outputs[0]
        for argument, (name, tensor) in zip(function.signature.input_arg, inputs.items()):
            # TF1's variables are read without an op.
            is_read = tensor.dtype == tf.resource and argument.type != tf.resource.as_datatype_enum
            dtype = tensor.op.get_attr("dtype")
            read = tf.raw_ops.ReadVariableOp
            values.append(read(resource=tensor, dtype=dtype, name=f"{name}/value") if is_read else tensor)
        del function.node_def[: len(inputs)]
        return inputs, self.inline(function, values, range(len(function.signature.output_arg)))[0]

    def inline(self, function: Any, given: Sequence[Any], ports: Iterable[int]) -> tuple[list[Any], list[Any]]:
        """Gives the results at these ports, and the function's side effects."""
        wanted, effects = results(function, ports), list(function.signature.control_output)
        roots = wanted + [f"^{name}" for name in effects]
        read = demand(function.node_def, roots)
        nodes = [node for node in function.node_def if node.name in read]
        if first := next((node for node in nodes if node.op.removeprefix("Ref") in TF1_CONTROL_FLOW), None):
            try:
                nodes = gradient_frames.rewrite(nodes, roots, self.functions)
                nodes = gradient_switches.rewrite(nodes, self.functions)
            except Exception as error:
                raise Obstacle("tf1_control_flow", first.name, first.op) from error
            read = demand(nodes, roots)
        values = dict(zip(arguments(function), given))
        done: dict[str, list[Any]] = {}
        for node in (node for node in nodes if node.name in read):
            if node.op.removeprefix("Ref") in TF1_CONTROL_FLOW:
                raise Obstacle("tf1_control_flow", node.name, node.op)
            after = [op for name in node.input if name.startswith("^") for op in done.get(name[1:], [])]
            graph = tf.compat.v1.get_default_graph()
            try:
                with graph.name_scope(None), graph.control_dependencies(after):
                    built, done[node.name] = self.node(node, values, read[node.name])
            except Obstacle:
                raise
            except Exception as error:
                raise Obstacle("unreadable", node.name, node.op, cause(error)) from error
            for port, tensor in built.items():
                values.setdefault(f"{node.name}:{port}", tensor)
        return [values[name] for name in wanted], [op for name in effects for op in done.get(name, [])]

    def node(self, node: Any, values: dict[str, Any], read: set[int]) -> Built:
        inputs, ports = [values[name] for name in operands(node)], sorted(read)
        if node.op.endswith("PartitionedCall") or node.op in self.functions:
            callee = self.functions[node.op if node.op in self.functions else node.attr["f"].func.name]
            outputs, effects = self.inline(callee, inputs, ports)
            return dict(zip(ports, outputs)), effects + [tensor.op for tensor in outputs]
        if node.op.removeprefix("Stateless") in ("While", "If", "Case"):
            build = self.loop if node.op.endswith("While") else self.conditional
            built = build(node, inputs, ports) if ports or self.writes_variables(node) else {}
            return built, [tensor.op for tensor in built.values()]
        if node.op.startswith("TensorArray") and node.op.endswith("V3"):
            return dict(enumerate(as_list_op(node, inputs))), []
        if STORED in node.attr:
            return {0: self.stored_constant(node)}, []
        if RULE in node.attr:
            with tf.compat.v1.get_default_graph().gradient_override_map({node.op: self.register_rule(node, values)}):
                return self.plain(node, inputs, ports)
        if "_gradient_op_type" in node.attr:
            self.lost_rules.append(node.name)
        return self.plain(node, inputs, ports)

    def writes_variables(self, node: Any) -> bool:
        """Whether it does, or any function that it calls."""
        pending, seen = [node], set[str]()
        while pending:
            each = pending.pop()
            if each.op.startswith(VARIABLE_WRITES):
                return True
            names = {callee.name for attr in each.attr.values() for callee in (attr.func, *attr.list.func)} | {each.op}
            for name in (names & self.functions.keys()) - seen:
                seen.add(name)
                pending += self.functions[name].node_def
        return False

    def inline_with_writes(self, node: Any, function: Any, given: Sequence[Any], ports: list[int]) -> list[Any]:
        """A branch or a body keeps only what its results need. So if `node` writes, one more result waits for that."""
        outputs, effects = self.inline(function, given, ports)
        if not self.writes_variables(node):
            return outputs
        with tf.control_dependencies(effects):
            return [*outputs, tf.constant(0)]

    def register_rule(self, node: Any, values: dict[str, Any]) -> str:
        function, *captures = rule_of(node)
        returns = node.attr[RULE].list.b

        def rule(op: Any, *upstream: Any) -> list[Any]:
            def zeros(like: Any) -> Any:
                return like if like.dtype == tf.resource else tf.zeros_like(like)

            given = [
                zeros(like) if each is None else tf.convert_to_tensor(each) for each, like in zip(upstream, op.inputs)
            ]
            given += [values[name] for name in captures]
            gradients = iter(self.inline(self.functions[function], given, range(sum(returns)))[0])
            return [next(gradients) if is_returned else None for is_returned in returns]

        self.rules += 1
        tf.RegisterGradient(f"SavedRule{self.rules}")(rule)
        return f"SavedRule{self.rules}"

    def plain(self, node: Any, inputs: list[Any], ports: list[int]) -> Built:
        definition = op_def_registry.get(node.op)
        if definition is None:
            raise Obstacle("no_rule", node.name, node.op)
        if any(argument.is_ref for argument in definition.input_arg) and not ports:
            return {}, []
        attrs = {attr.name: node.attr[attr.name] for attr in definition.attr if attr.name in node.attr}
        if node.op == "Identity":
            # What was a tensor array has another type now.
            attrs = {}
        op = tf.compat.v1.get_default_graph().create_op(node.op, inputs, name=node.name, attrs=attrs)
        if node.op == "Identity":
            handle_data_util.copy_handle_data(op.inputs[0], op.outputs[0])
        return dict(enumerate(op.outputs)), [op]

    def stored_constant(self, node: Any) -> Any:
        """It is made outside any loop, which would otherwise keep a copy of it from each iteration."""
        tensor = node.attr["value"].tensor
        with self.graph.as_default(), self.graph.name_scope(None):
            placeholder = tf.compat.v1.placeholder(tensor.dtype, tensor.tensor_shape, node.name)
        self.stored[placeholder.op.name] = node
        return placeholder

    def conditional(self, node: Any, inputs: list[Any], ports: list[int]) -> dict[int, Any]:
        def branch(callee: Any) -> Callable[[], list[Any]]:
            return lambda: self.inline_with_writes(node, self.functions[callee.name], inputs[1:], ports)

        if node.op.endswith("Case"):
            outputs = tf.switch_case(inputs[0], [*map(branch, node.attr["branches"].list.func)], name=node.name)
        else:
            branches = [branch(node.attr[name].func) for name in ("then_branch", "else_branch")]
            outputs = tf.cond(tf.cast(inputs[0], tf.bool), *branches, name=node.name)
        return dict(zip([*ports, WRITTEN], tf.nest.flatten(outputs)))

    def invariants(self, node: Any, body: Any, inputs: list[Any], carried: list[int]) -> list[Any]:
        """The shapes that a loop's state has in every iteration."""
        stated = node.attr["output_shapes"].list.shape
        shapes = [inputs[index].shape for index in carried]
        if len(stated) == len(inputs):
            shapes = [tf.TensorShape(stated[index]) for index in carried]
            shapes = [inputs[index].shape if shape.rank is None else shape for index, shape in zip(carried, shapes)]
        return shapes

    def bound(self, node: Any, condition: Any, body: Any, inputs: list[Any]) -> Any:
        return bound_of(condition, body, inputs, was_frame=gradient_frames.FRAME in node.attr)

    def loop(self, node: Any, inputs: list[Any], ports: list[int]) -> dict[int, Any]:
        condition, body = (self.functions[node.attr[name].func.name] for name in ("cond", "body"))
        varying = varying_state(body)

        def reads(function: Any, outputs: Iterable[int]) -> set[int]:
            effects = [f"^{name}" for name in function.signature.control_output]
            read = demand(function.node_def, results(function, outputs) + effects)
            return {index for index, name in enumerate(arguments(function)) if split(name)[0] in read} & varying

        # A loop that was saved after a gradient was taken has lists that nothing reads.
        needed = reads(condition, [0]) | varying & set(ports)
        while more := reads(body, needed) - needed:
            needed |= more
        carried = sorted(needed)
        shapes = self.invariants(node, body, inputs, carried)

        def fitted(state: list[Any]) -> list[Any]:
            for tensor, shape in zip(state, shapes):
                tensor.set_shape(shape)
            return state

        def whole(state: Sequence[Any]) -> list[Any]:
            by_index = dict(zip(carried, state))
            return [by_index.get(index, tensor) for index, tensor in enumerate(inputs)]

        bound = self.bound(node, condition, body, inputs)
        graph = tf.compat.v1.get_default_graph()
        earlier = len(graph.get_operations())
        written = [tf.constant(0)] if self.writes_variables(node) else []
        state = tf.while_loop(
            lambda *state: self.inline(condition, whole(state), [0])[0][0],
            lambda *state: fitted(self.inline_with_writes(node, body, whole(state), carried)),
            fitted([inputs[index] for index in carried]) + written,
            shape_invariants=shapes + [each.shape for each in written],
            maximum_iterations=bound,
            name=node.name,
        )
        if bound is None:
            self.unbounded += [(node.name, op) for op in graph.get_operations()[earlier:] if op.type.endswith("While")]
        return {port: whole(state)[port] for port in ports} | ({WRITTEN: state[-1]} if written else {})
