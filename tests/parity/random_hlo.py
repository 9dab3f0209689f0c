"""Random HLO modules, written in every form that XLA's parser takes. That parser gives the shape of each result."""

import random
import re
from collections.abc import Callable

from jaxlib import _hlo

Dims = list[int]

SCALARS = ["x = f32[] parameter(0)", "y = f32[] parameter(1)"]
REDUCERS = ["add(x, y)", "maximum(x, tanh(y))", "f32[] multiply(f32[] add(x, y), y)"]
UNARY = "abs negate tanh exponential sqrt logistic floor sign copy erf round-nearest-even".split()
BINARY = "add multiply maximum power atan2 remainder".split()
GAPS = [" ", " ", " ", " ", "\n  ", "\t", "\r\n", ' /* ROOT x = { " */ ', " // a ' and a }\n"]
NOTES = [
    'metadata={op_name="a, b}" op_type="it\'s"}',
    "metadata={op_name='say \"}' source_line=3}",
    'backend_config={"a":["}"]}',
    'backend_config="//"',
    'frontend_attributes={a="/*"}',
    "sharding={replicated}",
]


def listed(numbers: Dims) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


def array(dims: Dims, element: str = "f32") -> str:
    return f"{element}[{','.join(map(str, dims))}]"


def shapes_by_name(text: str) -> dict[str, str]:
    """Of the entry's instructions, as XLA reads them."""
    entry = _hlo.hlo_module_from_text(text).to_string().split("\nENTRY ")[1]
    return dict(re.findall(r"^  (?:ROOT )?%?(\S+) = (.*?) [a-z][\w-]*\(", entry, re.MULTILINE))


class Module:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.computations: list[str] = []
        self.lines: list[str] = []
        self.shapes: dict[str, str] = {}
        self.parameters = 0
        for _ in range(self.random.randint(3, 7)):
            self.random.choice(OPS)(self)

    def maybe(self, chance: float = 0.5) -> bool:
        return self.random.random() < chance

    def size(self) -> int:
        return self.random.randint(2, 7)

    def dims(self, least: int = 1) -> Dims:
        return [self.size() for _ in range(self.random.randint(least, 3))]

    def shuffled(self, count: int) -> Dims:
        return self.random.sample(range(count), count)

    def laid_out(self, dims: Dims, element: str = "f32") -> str:
        return array(dims, element) + (listed(self.shuffled(len(dims))) if dims and self.maybe() else "")

    def value(self, dims: Dims, element: str = "f32") -> str:
        """An operand: a name with or without its shape, or a nested instruction."""
        shape = array(dims, element)
        known = [name for name, each in self.shapes.items() if each.split("{")[0] == shape]
        if known and self.maybe():
            name = self.random.choice(known)
        else:
            name = self.add(f"parameter({self.parameters})", self.laid_out(dims, element))
            self.parameters += 1
        nested = [f"copy({name})", f"{shape} maximum({name}, negate({name}))"] if element != "pred" else []
        return self.random.choice([name, name, f"%{name}", f"{shape} %{name}", f"{shape} {name}", *nested])

    def computation(self, *lines: str) -> str:
        """Its name, or itself inline."""
        body = "{ " + " ".join(lines) + " }"
        if self.maybe():
            return body
        name = f"c{len(self.computations)}"
        self.computations.append(f"{name} {body}")
        return self.random.choice([name, f"%{name}"])

    def reducer(self) -> str:
        return self.computation(*SCALARS, f"r = {self.random.choice(REDUCERS)}")

    def comparator(self) -> str:
        return self.computation(*SCALARS, "ROOT r = compare(x, y), direction=LT")

    def branch(self, dims: Dims) -> str:
        result = self.random.choice(["tanh(p)", "add(p, negate(p))", "copy(copy(copy(p)))"])
        return self.computation(f"p = {array(dims)} parameter(0)", f"ROOT r = {result}")

    def add(self, operation: str, shape: str = "") -> str:
        name = f"v{len(self.lines)}{self.random.choice(['', '.1', '-a', '_b'])}"
        note = f", {self.random.choice(NOTES)}" if self.maybe(0.3) else ""
        self.lines.append(f"{name} = {shape} {operation}{note}")
        self.shapes[name] = shapes_by_name(self.plain())[name]
        if not shape and self.maybe(0.3):
            self.lines[-1] = f"%{name} = {self.shapes[name]} {operation}{note}"
        return name

    def plain(self) -> str:
        return " ".join(["HloModule m", *self.computations, "ENTRY e {", *self.lines, "}"])

    def loose(self) -> str:
        """With comments and line breaks between any two tokens."""
        text = self.plain()
        if self.maybe(0.3):
            text = text.removeprefix("HloModule m ").replace("ENTRY ", "" if self.maybe() else "ENTRY ")
        parts = re.split(r"""("[^"]*"|'[^']*'|/\*.*?\*/)""", text)
        chance = self.random.choice([0, 0.1, 0.5])

        def spaced(token: re.Match[str]) -> str:
            if not self.maybe(chance):
                return token[0]
            gap = self.random.choice(GAPS)
            return token[0] + gap if token[0] == "=" else gap + token[0] + self.random.choice(GAPS)

        # A JSON value is not made of HLO's tokens.
        is_json = [index > 0 and parts[index - 1] in ('"a"', '"}"') for index in range(len(parts))]
        tokens = r"[ ,()\[\]]|(?<!config=)[{}]|(?<=\w)="
        return "".join(
            part if index % 2 or is_json[index] else re.sub(tokens, spaced, part) for index, part in enumerate(parts)
        )


OPS: list[Callable[[Module], None]] = []


def op(function: Callable[[Module], None]) -> Callable[[Module], None]:
    OPS.append(function)
    return function


@op
def elementwise(m: Module) -> None:
    dims = m.dims(0)
    m.add(f"{m.random.choice(UNARY)}({m.value(dims)})")
    m.add(f"{m.random.choice(BINARY)}({m.value(dims, 'bf16')}, {m.value(dims, m.random.choice(['f32', 'bf16']))})")
    # XLA's parser lets a scalar, or a size of 1, stand for more.
    m.add(f"subtract({m.value(m.random.choice([[], [1] * len(dims)]))}, {m.value(dims)})")


@op
def choice(m: Module) -> None:
    dims = m.dims()
    test = m.add(f"compare({m.value(dims)}, {m.value(dims)}), direction=GE")
    m.add(f"select({test}, {m.value(dims)}, {m.value(dims)})")
    m.add(f"select({m.value([], 'pred')}, {m.value(dims)}, {m.value(dims)})")
    m.add(f"clamp({m.value([])}, {m.value(dims)}, {m.value([])})")


@op
def types(m: Module) -> None:
    dims = m.dims()
    m.add(f"convert({m.value(dims)})", array(dims, m.random.choice(["s4", "f8e4m3fn", "pred", "c128", "u16"])))
    m.add(f"bitcast-convert({m.value(dims)})", array(dims, "s32"))
    m.add(f"abs(complex({m.value(dims)}, {m.value(dims)}))")


@op
def movement(m: Module) -> None:
    dims = m.dims()
    order = m.shuffled(len(dims))
    shape = m.laid_out([dims[axis] for axis in order]) if m.maybe() else ""
    m.add(f"transpose({m.value(dims)}), dimensions={listed(order)}", shape)
    m.add(f"concatenate({m.value(dims)}, {m.value([m.size(), *dims[1:]])}), dimensions={{0}}")
    m.add(f"broadcast({m.value([])}), dimensions={listed(dims)}")
    padding = "x".join(f"{m.random.randint(-1, 2)}_{m.size()}_{m.random.randint(0, 2)}" for _ in dims)
    m.add(f"pad({m.value(dims)}, f32[] constant(0)), padding={padding}")


@op
def slices(m: Module) -> None:
    size, part = m.size() + 7, m.size()
    whole, start = m.value([size]), m.value([], "s32")
    m.add(f"slice({whole}), slice={{[0:{part}]}}", array([part]))
    m.add(f"dynamic-slice({whole}, {start}), dynamic_slice_sizes={{{part}}}", array([part]))
    m.add(f"dynamic-update-slice({whole}, {m.value([part])}, {start})", array([size]))


@op
def dot(m: Module) -> None:
    batch, rows, depth, columns = (m.size() for _ in range(4))
    operands = f"{m.value([rows, batch, depth])}, {m.value([batch, depth, columns])}"
    axes = "lhs_batch_dims={1}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}"
    m.add(f"dot({operands}), {axes}")


def window(m: Module, sizes: Dims) -> str:
    fields = [f"{key}={'x'.join(str(m.random.randint(1, 4)) for _ in sizes)}" for key in ("stride", "lhs_dilate")]
    fields.append("rhs_dilate=" + "x".join(str(m.random.randint(1, 2)) for _ in sizes))
    fields.append("pad=" + "x".join(f"{m.random.randint(-1, 3)}_{m.size()}" for _ in sizes))
    return "window={" + " ".join(["size=" + "x".join(map(str, sizes)), *filter(lambda _: m.maybe(), fields)]) + "}"


@op
def convolution(m: Module) -> None:
    groups, features, kernel = m.random.randint(1, 2), m.size(), [m.random.randint(1, 3) for _ in range(2)]
    image = m.value([2, m.size() + 4, m.size() + 4, features * groups])
    operands = f"{image}, {m.value([*kernel, features, m.size() * groups])}"
    m.add(f"convolution({operands}), {window(m, kernel)}, dim_labels=b01f_01io->bf01, feature_group_count={groups}")


@op
def reductions(m: Module) -> None:
    dims = m.dims()
    axes = sorted(m.shuffled(len(dims))[: m.random.randint(1, len(dims))])
    m.add(f"reduce({m.value(dims)}, f32[] constant(0)), dimensions={listed(axes)}, to_apply={m.reducer()}")
    m.add(f"map({m.value(dims)}, {m.value(dims)}), dimensions={listed([*range(len(dims))])}, to_apply={m.reducer()}")
    m.add(f"sort({m.value(dims)}), dimensions={{0}}, to_apply={m.comparator()}")
    m.add(f"topk({m.value(dims)}), k=2")


@op
def windows(m: Module) -> None:
    rows, size = m.size(), m.size()
    whole = f"window={{size=1x{2 * size - 1} pad=0_0x{size - 1}_{size - 1}}}"
    chosen = whole if m.maybe() else window(m, [2, 2])
    m.add(f"reduce-window({m.value([rows, size])}, {m.value([])}), {chosen}, to_apply={m.reducer()}")
    operands = f"{m.value([size * 3])}, {m.value([size])}, {m.value([])}"
    m.add(f"select-and-scatter({operands}), window={{size=3 stride=3}}, select={m.comparator()}, scatter={m.reducer()}")


@op
def indexing(m: Module) -> None:
    rows, width = m.size(), m.size()
    operands = f"{m.value([50, width])}, {m.value([rows, 1], 's64')}"
    axes = f"offset_dims={{{m.random.randint(0, 1)}}}, collapsed_slice_dims={{0}}, start_index_map={{0}}"
    m.add(f"gather({operands}), {axes}, index_vector_dim=1, slice_sizes={{1,{width}}}")
    axes = "update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1"
    m.add(f"scatter({operands}, {m.value([rows, width])}), {axes}, to_apply={m.reducer()}")


@op
def algebra(m: Module) -> None:
    size = m.size()
    m.add(f"cholesky({m.value([size, size])}), lower=true")
    operands = f"{m.value([size, size])}, {m.value([size, m.size()])}"
    m.add(f"triangular-solve({operands}), left_side=true, transpose_a=NO_TRANSPOSE")
    m.add(f"fft({m.value([3, size])}), fft_type=RFFT, fft_length={{{size}}}")
    m.add(f"rng-bit-generator({m.value([2], 'u64')}), algorithm=rng_philox", f"(u64[2], {array([size], 'u32')})")


@op
def tuples(m: Module) -> None:
    pair = m.add(f"tuple({m.value(m.dims())}, tuple({m.value(m.dims())}, after-all()))")
    m.add(f"get-tuple-element({m.shapes[pair]} opt-barrier({pair})), index={m.random.randint(0, 1)}")
    m.add(f"add-dependency({m.value(m.dims())}, after-all())")


@op
def control(m: Module) -> None:
    dims = m.dims()
    each = m.value(dims)
    m.add(f"call({each}), to_apply={m.branch(dims)}")
    branches = f"true_computation={m.branch(dims)}, false_computation={m.branch(dims)}"
    m.add(f"conditional({m.value([], 'pred')}, {each}, {each}), {branches}")
    branches = ", ".join(m.branch(dims) for _ in range(3))
    m.add(f"conditional({m.value([], 's32')}, {each}, {each}, {each}), branch_computations={{{branches}}}")
    test = m.computation(f"p = {array(dims)} parameter(0)", "r = not(pred[] constant(true))")
    m.add(f"while({each}), condition={test}, body={m.branch(dims)}")


@op
def scan(m: Module) -> None:
    step = m.computation(*SCALARS, "s = add(x, y)", "r = tuple(s, s)")
    m.add(f"scan({m.value([m.size()])}, {m.value([])}), dimensions={{0}}, num_carries=1, to_apply={step}")


@op
def asynchronous(m: Module) -> None:
    dims = m.dims()
    shape = array(dims)
    m.add(f"copy-done({m.add(f'copy-start({m.value(dims)})', f'({shape}, {shape}, u32[])')})", shape)
    state = f"(({shape}), {shape}, s32[])"
    forms = [("tanh", ""), ("call", ", to_apply="), ("async", ", calls="), ("fusion", ", kind=kLoop, calls=")]
    opcode, callee = m.random.choice(forms)
    body = callee and m.computation(f"p = {shape} parameter(0)", "r = negate(p)")
    start = m.add(f"{opcode}-start({m.value(dims)}){callee}{body}", state)
    m.add(f"{opcode}-done({m.add(f'{opcode}-update({start})', state) if m.maybe() else start})", shape)


@op
def fusion(m: Module) -> None:
    size = m.size() + 2
    shape = array([size])
    inner = f"{{ q = {shape} parameter(0) r = {m.random.choice(['tanh(q)', 'abs(abs(q))'])} }}"
    uses = {
        "sliced": "f32[2] slice(p), slice={[0:2]}",
        "picked": "f32[3] dynamic-slice(p, i), dynamic_slice_sizes={3}",
        "updated": f"{shape} dynamic-update-slice(p, f32[2] constant({{1, 2}}), i)",
        "spread": f"{array([size, 2])} broadcast(p), dimensions={{0}}",
        "flat": f"{array([1, size])} reshape(p)",
        "squared": "multiply(p, p)",
        "inner": f"{shape} fusion(p), kind=kLoop, calls={inner} cut = f32[1] slice(inner), slice={{[0:1]}}",
        "element": "get-tuple-element(t), index=0 used = negate(element)",
    }
    chosen = m.random.sample(sorted(uses), m.random.randint(1, 4))
    lines = [f"p = {shape} parameter(0)", "i = s32[] parameter(1)", f"t = ({shape}, s32[]) parameter(2)"]
    lines += [f"{name} = {uses[name]}" for name in chosen] + [f"ROOT r = tuple({', '.join(chosen)})"]
    *_, result = shapes_by_name(" ".join(["HloModule m", *m.computations, "ENTRY e {", *lines, "}"])).values()
    operands = f"{m.value([size])}, {m.value([], 's32')}"
    m.add(f"fusion({operands}, tuple({operands})), kind=kLoop, calls={m.computation(*lines)}", result)
