"""Random CUDA expressions for cooperating.py, with no undefined behaviour and no approximation.

The names that they use are those of cooperating.cuh.
"""

import random
from dataclasses import dataclass, field

INTEGERS = ["u8", "s8", "u16", "s16", *["u32", "s32"] * 4, "u64", "s64", "u64"]
TYPES = [*INTEGERS, *["f32", "f32", "f64"] * 2]
SMALL = [1, 1, 2, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 48, 63, 64, 100, 255, 256]
EDGES = [1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 63, 1 << 64]
COMPARISONS = ["<", "<", "<", "<=", ">", ">=", "==", "!="]
REACH = 32768
TILE = 2304


@dataclass(frozen=True)
class Index:
    """An `int` whose bounds are known, so that it can address memory with no mask."""

    text: str
    low: int
    high: int


UNIFORM_INDICES = [Index("block", 0, 11), Index("n", 5, 256), Index("nx", 1, 1000)]
THREAD_INDICES = [
    *[Index("tx", 0, 999), Index("linear", 0, 1023), Index("id", 0, 4095)] * 3,
    *[Index("ty", 0, 69), Index("tz", 0, 4), Index("lane", 0, 31), Index("warp", 0, 31)],
    *[Index("column", 0, 1999), Index("row", 0, 209), Index("(ty * nx + tx)", 0, 1023)],
]


@dataclass
class Expressions:
    """Writes expressions over the variables and indices that are in scope."""

    chance: random.Random
    variables: list[tuple[str, str]] = field(default_factory=list)  # name and type
    indices: list[Index] = field(default_factory=lambda: THREAD_INDICES + UNIFORM_INDICES)

    def pick(self, *choices):
        return self.chance.choice(choices)

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    def index(self, depth: int = 2) -> Index:
        if not depth or self.sometimes(0.3):
            return self.pick(*self.indices[-3:] if self.sometimes(0.3) else self.indices)
        a, b, c = self.index(depth - 1), self.index(depth - 1), self.pick(*SMALL)
        size, shift = max(-a.low, a.high), self.pick(1, 2, 3, 4, 5)
        low, high = min(a.low, b.low), max(a.high, b.high)
        return self.pick(
            *[Index(f"({a.text} + {b.text})", a.low + b.low, a.high + b.high)] * 2,
            Index(f"({a.text} - {b.text})", a.low - b.high, a.high - b.low),
            Index(f"({a.text} + {c})", a.low + c, a.high + c),
            Index(f"({a.text} - {c})", a.low - c, a.high - c),
            Index(f"({c} - {a.text})", c - a.high, c - a.low),
            Index(f"({a.text} * {c} + {b.text})", a.low * c + b.low, a.high * c + b.high),
            Index(f"({a.text} * {shift})", a.low * shift, a.high * shift),
            Index(f"({a.text} >> {shift})", a.low >> shift, a.high >> shift),
            Index(f"({a.text} / {c})", min(a.low // c, 0), max(a.high // c, 0)),
            Index(f"({a.text} % {c})", 1 - c if a.low < 0 else 0, c - 1),
            Index(f"({a.text} {self.pick('/', '%')} n)", min(a.low, 0), size),
            Index(f"({a.text} & {c})", 0, c),
            Index(f"({a.text} ^ {c})", -2 * (size + c) if a.low < 0 else 0, 2 * (size + c)),
            Index(f"{self.pick('min', 'max')}({a.text}, {b.text})", low, high),
            Index(f"({a.text} < {c} ? {a.text} : {b.text})", low, high),
        )

    def index_within(self, low: int, high: int) -> str:
        """`low` is 0 or less. The index may depend on data, or wrap around within a block."""
        a = self.index()
        if low <= a.low and a.high <= high and self.sometimes(0.8):
            return a.text
        wild = self.pick(a.text, f"({a.text} + argument)", self.value("u32", 0))
        forms = [
            f"({wild} & {(1 << (high + 1).bit_length() - 1) - 1})",
            f"((u32){wild} % {high + 1})",
            f"min(max((s32){wild}, {low}), {high})",
        ]
        forms += [f"(u8){wild}"] * (high >= 255)
        forms += [f"(s8){wild}", f"(s16){wild}", f"((s32){wild} % n)"] * (low <= -REACH)
        return self.pick(*forms)

    def uniform_condition(self) -> str:
        a = self.pick("block", "n", "threads", "(s32)argument", "argument", "(block & 1)")
        return f"{a} {self.pick(*COMPARISONS)} {self.pick(*SMALL)}"

    def condition(self, depth: int = 1) -> str:
        sign, kind = self.pick(*COMPARISONS), self.pick(*TYPES)
        form = self.chance.randrange(8 if depth else 6)
        if form < 2:
            return f"{self.index().text} {sign} {self.pick('n', '0', *SMALL)}"
        if form == 2:
            cast = self.pick(*INTEGERS)
            return f"({cast})({self.index().text} + argument) {sign} ({cast}){self.index().text}"
        if form == 3:
            return f"({self.pick(self.index(1).text, self.value('u32', 0))} & {self.pick(*SMALL)})"
        if form < 6:
            return f"{self.value(kind, depth)} {sign} {self.value(kind, 0)}"
        return f"({self.condition(0)} {self.pick('&&', '||')} {self.condition(0)})"

    def constant(self, kind: str) -> str:
        if kind[0] == "f":
            return f"({kind}){self.pick(0.5, -1.0, 0.1, 3.0, 1e-20, 1e20, 0.0, 255.5)}"
        value = self.pick(*EDGES) - self.pick(*SMALL) if self.sometimes(0.3) else self.pick(*SMALL)
        return f"({kind}){value % (1 << 64)}ULL"

    def convert(self, text: str, source: str, kind: str) -> str:
        if source[0] == "f" and kind[0] != "f":
            name = "float" if source == "f32" else "double"
            to = self.pick("int", "uint", "ll")
            text = f"__{name}2{to}_{self.pick('rz', 'rz', 'rn', 'rd')}(tame({text}))"
        return text if source == kind else f"({kind}){text}"

    def leaf(self, kind: str) -> str:
        if self.variables and self.sometimes(0.55):
            alike = [each for each in self.variables if each[1] == kind]
            name, source = self.pick(*alike if alike and self.sometimes(0.7) else self.variables)
            return self.convert(name, source, kind)
        return f"({kind}){self.pick(self.index(1).text, self.index(1).text, 'argument')}"

    def table(self, kind: str) -> str:
        return {"f32": "m.floats", "f64": "m.doubles"}.get(kind, "m.integers")

    def load(self, kind: str) -> str:
        """From memory that nothing writes now."""
        table = f"((const {kind} *){self.table(kind)})"
        form = self.chance.randrange(9)
        if form < 3:
            return f"{table}[{self.index_within(-REACH, REACH - 1)}]"
        if form == 3:
            return f"__ldg({table} + {self.index_within(-REACH, REACH - 1)})"
        if form == 4:
            wide = self.pick("u32", "s32", "u64", "s64")
            at = f"({wide})({self.index().text} + argument)"
            return f"({at} >= 0 && {at} < n ? {table}[{at}] : {self.constant(kind)})"
        if form == 5:
            return f"({kind})constants[{self.index_within(0, 255)}]"
        tile, item = self.pick("shared_tile", "shared_tile", "global_tile"), self.pick(*INTEGERS)
        return f"({kind})(({item} *){tile})[{self.index_within(0, TILE - 1)}]"

    def integer(self, kind: str, a: str, b: str) -> str:
        bits = 64 if kind[1:] == "64" else 32
        wide, by = f"u{bits}", self.pick(self.chance.randrange(bits), f"({b} & {bits - 1})")
        divisor = self.pick(self.pick(*SMALL), "n", f"(({b} & 1023) + 1)")
        forms = [f"({wide}){a} {sign} ({wide}){b}" for sign in "+++--**&|^"]
        forms += [f"({wide}){a} << {by}", f"{a} >> {by}", f"{a} / {divisor}", f"{a} % {divisor}"]
        forms += [f"min({a}, {b})", f"max({a}, {b})", f"~{a}", f"0 - ({wide}){a}"]
        rare = [f"__popcll({a})", f"__clz({a})", f"__ffs({a})", f"__brev({a})"]
        rare += [f"__umulhi({a}, {b})", f"__mulhi({a}, {b})", f"__umul64hi({a}, {b})"]
        rare += [f"__byte_perm({a}, {b}, 0x5217)", f"__funnelshift_l({a}, {b}, {by})"]
        return f"({kind})({self.pick(*forms, *self.chance.sample(rare, 3))})"

    def real(self, kind: str, a: str, b: str) -> str:
        forms = [f"({a} {sign} {b})" for sign in "++--***/"]
        forms += [f"fma({a}, {b}, {self.leaf(kind)})"] * 3
        forms += [f"fmin({a}, {b})", f"fmax({a}, {b})", f"sqrt(fabs({a}))", f"(1 / {a})"]
        return self.pick(*forms, f"(-{a})", f"{self.pick('floor', 'rint', 'trunc')}({a})")

    def value(self, kind: str, depth: int = 2) -> str:
        form = self.chance.randrange(12) if depth else 0
        if form < 2:
            return self.leaf(kind)
        if form < 4:
            return self.load(kind)
        if form == 4:
            source = self.pick(*TYPES)
            return self.convert(self.value(source, depth - 1), source, kind)
        a = self.value(kind, depth - 1)
        b = self.constant(kind) if self.sometimes(0.35) else self.value(kind, depth - 1)
        if form == 5:
            return f"({self.condition(0)} ? {a} : {b})"
        return self.real(kind, a, b) if kind[0] == "f" else self.integer(kind, a, b)
