"""Writes a CUDA program of random kernels whose threads work together; it prints a checksum each.

They are structured C++, so nvcc shapes them as it shapes users' kernels: nested branches and loops,
barriers, shuffles, atomics and calls. They are free of races, and built with -fmad=false their
results are defined to the bit, so a GPU's output is the reference. With `faulty` they lack some
barriers, share some slots and store NaNs, which gives the checkers something to find.

    python tests/fuzz/cooperating.py SEED COUNT [faulty] > random.cu
"""

import random
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from expressions import INTEGERS, REACH, SMALL, TILE, TYPES, Expressions, Index

HELPERS = 4  # the first two are never inlined
SLOTS = 4
OWN_TYPES = ["u8", "s16", "u32", "u32", "u64", "f32", "f32", "f64"]
# Where a thread's slot K lies; no two threads share one.
OWN_LAYOUTS = [
    *["K * 4096 + id"] * 3,
    "id * 4 + K",
    "(size_t)K * 4096 + (4095 - id)",
    "(id * 1237 & 4095) * 4 + K",
    "K * 4096 + (id ^ 5)",
    "K * 4096 + ((tz * gridDim.y * ny + row) * gridDim.x * nx + column)",
]
TILE_LAYOUTS = [
    *["linear"] * 3,
    "linear + 3",
    "linear * 2",
    "threads - 1 - linear",
    "linear ^ 9",
    "linear + linear / 32",
    "linear * 37 & 1023",
    "(tz * ny + ty) * (nx + 1) + tx",
    "(tz * nx + tx) * ny + ty",
]
VECTORS = {"uchar4": "u8", "short2": "s16", "uint2": "u32", "int4": "s32", "ulonglong2": "u64"}
VECTORS |= {"float2": "f32", "float4": "f32", "double2": "f64"}
# Whatever their order, these leave the same behind.
ATOMICS = [
    *["atomicAdd(&C.sum[I], V)"] * 4,
    "atomicSub(&C.sum[I], V)",
    "atomicOr(&C.bits[I], 1U << V % 32)",
    "atomicXor(&C.flips[I], V)",
    "atomicInc(&C.wraps[I], ~0U)",
    "atomicMax(&C.most[I], (s32)V)",
    "atomicMin(&C.least[I], (s32)V)",
    "atomicAdd(&C.wide_sum[I], (u64)V << 9)",
]
GLOBAL_ATOMICS = ["atomicAdd(&C.float_sum[I], V % 2)", "atomicAdd(&C.double_sum[I], V % 1024)"]


@dataclass(frozen=True)
class Place:
    """What a statement may do where it stands."""

    whole_block: bool = False  # every thread that has not left comes here together
    lanes: str = ""  # the mask of the lanes that come here together, if it is known
    exits: tuple[str, ...] = ()  # how a single thread may jump away
    depth: int = 0


@dataclass
class Function(Expressions):
    faulty: bool = False
    callees: int = 0
    is_kernel: bool = True
    lines: list[str] = field(default_factory=list)
    layouts: dict[str, str] = field(default_factory=dict)
    names: int = 0

    def emit(self, *lines: str) -> None:
        self.lines += lines

    def name(self) -> str:
        self.names += 1
        return f"v{self.names}"

    def mistake(self) -> bool:
        return self.faulty and self.sometimes(0.12)

    def barrier(self, text: str = "__syncthreads();") -> str:
        return "" if self.mistake() else text

    @contextmanager
    def scope(self, head: str, *indices: Index):
        outer = self.variables, self.indices
        self.variables, self.indices = list(self.variables), [*self.indices, *indices]
        self.emit(head + " {")
        yield
        self.emit("}")
        self.variables, self.indices = outer

    def define(self, kind: str, text: str) -> None:
        name = self.name()
        self.emit(f"{kind} {name} = {text};")
        self.variables.append((name, kind))
        if self.sometimes(0.6):
            self.emit(f"OBSERVE({name});")

    def guard(self) -> str:
        return f"if ({self.condition(0)}) " if self.sometimes(0.4) else ""

    def compute(self, _: Place) -> None:
        kind = self.pick(*TYPES)
        self.define(kind, self.value(kind))

    def assign(self, _: Place) -> None:
        name, kind = self.pick(*self.variables)
        self.emit(f"{self.guard()}{name} = {self.value(kind)};")

    def name_index(self, _: Place) -> None:
        a, name = self.index(), self.name()
        if max(-a.low, a.high) < 10000:  # so that arithmetic on it cannot overflow
            self.emit(f"const s32 {name} = {a.text};", f"OBSERVE({name});")
            self.indices.append(replace(a, text=name))

    def load_vector(self, _: Place) -> None:
        (vector, kind), name = self.pick(*VECTORS.items()), self.name()
        at = f"((const {vector} *){self.table(kind)})[{self.index_within(-REACH, REACH - 1)}]"
        self.emit(f"{vector} {name} = {{}};", f"{self.guard()}{name} = {at};")
        for part in "xyzw"[: int(vector[-1])]:
            self.define(kind, f"{name}.{part}")

    def slot(self) -> str:
        return str(self.pick(0, 1, 3, self.index_within(0, SLOTS - 1)))

    def own_cell(self, kind: str) -> str:
        layout = self.layouts.setdefault(kind, self.pick(*OWN_LAYOUTS))
        if self.mistake():
            layout = self.pick(*OWN_LAYOUTS, "id / 2", "linear", "id + 1", "16380 + tx % 8")
        return f"m.own_{kind}[{layout.replace('K', self.slot())}]"

    def own_memory(self, _: Place) -> None:
        kind = self.pick(*OWN_TYPES)
        cell, value = self.own_cell(kind), self.value(kind)
        if self.sometimes(0.25):
            kind, value = "u32", self.value("u32")
            layout = self.layouts.setdefault("shared", self.pick("K * threads + L", "L * 4 + K"))
            cell = f"own_shared[{layout.replace('L', 'linear').replace('K', self.slot())}]"
        if self.sometimes(0.4):
            self.define(kind, cell)
        elif kind in ("u32", "u64") and self.sometimes(0.3):
            compared = self.pick(f"Add(&{cell}", f"Exch(&{cell}", f"CAS(&{cell}, 0")
            self.define(kind, f"atomic{compared}, {value})")
        else:
            tamed = kind[0] == "f" and not self.mistake()
            self.emit(f"{self.guard()}{cell} = {f'tame({value})' if tamed else value};")

    def store_vector(self, _: Place) -> None:
        count = self.pick(2, 4)
        parts = ", ".join(self.value("u32", 0) for _ in range(count))
        self.emit(f"{self.guard()}{self.own_cell(f'uint{count}')} = make_uint{count}({parts});")

    def local_array(self, _: Place) -> None:
        cell = f"array[{self.index_within(0, 7)}]"
        if self.sometimes(0.5):
            self.emit(f"{self.guard()}{cell} = {self.value('u32', 1)};")
        else:
            self.emit(f"OBSERVE({cell});")

    def atomic(self, _: Place) -> None:
        shared = self.sometimes(0.5)
        form = self.pick(*ATOMICS, *[] if shared else GLOBAL_ATOMICS)
        form = form.replace("C.", "shared_counters." if shared else "m.counters->")
        at = self.pick("0", *[self.index_within(0, 63)] * 3)
        form = form.replace("[I]", "[{0}]").replace("V", "{1}")
        self.emit(self.guard() + form.format(at, self.value("u32", 1)) + ";")

    def call(self, _: Place) -> None:
        if not self.callees or self.sometimes(0.15):
            self.define("u32", f"recurse({self.value('u32', 0)}, {self.index_within(0, 3)})")
            return
        callee = f"helper{self.chance.randrange(self.callees)}"
        if self.callees > 1 and self.sometimes(0.2):
            callee = f"({self.condition(0)} ? helper0 : helper1)"
        spaces = ["(const u32 *)m.integers", "(const u32 *)shared_tile"]
        pointer = self.pick(*spaces, f"{self.condition(0)} ? {spaces[0]} : {spaces[1]}")
        self.define("u64", f"{callee}(m, {self.value('u32', 1)}, n, {pointer})")

    def jump(self, place: Place) -> None:
        self.emit(f"if ({self.condition()} && {self.condition(0)}) {self.pick(*place.exits)};")

    def branch(self, place: Place) -> None:
        inner = replace(place, depth=place.depth + 1)
        condition, masks = self.condition(), ["", ""]
        if self.sometimes(0.2):
            condition, masks = self.uniform_condition(), [place.lanes] * 2
        else:
            inner = replace(inner, whole_block=False)
            if place.lanes and self.sometimes(0.4):
                mask = self.name()
                self.emit(f"const u32 {mask} = __ballot_sync({place.lanes}, {condition});")
                condition, masks = f"{mask} >> lane & 1", [mask, f"({place.lanes} & ~{mask})"]
        for head, mask in zip(
            [f"if ({condition})", "else"][: self.pick(1, 2)], masks, strict=False
        ):
            with self.scope(head):
                self.statements(replace(inner, lanes=mask), 4)

    def switch(self, place: Place) -> None:
        with self.scope(f"switch ({self.index_within(0, 7)})"):
            for case in range(self.pick(3, 6)):
                with self.scope(f"case {case}:"):
                    self.statements(Place(exits=place.exits, depth=3), 2)
                self.emit(self.pick("break;", "break;", ""))

    def loop(self, place: Place) -> None:
        i, unroll = self.name(), self.pick("", '_Pragma("unroll 1") ', '_Pragma("unroll 1") ')
        inner = Place(exits=(*place.exits, "break", "continue"), depth=place.depth + 1)
        trips = self.index_within(0, self.pick(3, 5))
        heads = [
            (f"for (s32 {i} = 0, end = {trips}; {i} < end; {i}++)", 0, 5),
            (f"for (s32 {i} = {trips}; {i} > -2; {i} -= 2)", -1, 5),
            (f"for (s32 {i} = 0; {i} < 4 && {self.condition(0)}; {i}++)", 0, 3),
        ]
        if not place.depth:
            heads += [(f"for (s32 {i} = linear; {i} < n; {i} += threads)", 0, 255)] * 2
            heads += [(f"for (s32 {i} = lane; {i} < n; {i} += 32)", 0, 255)]
        if self.sometimes(0.35):
            heads = [(f"for (s32 {i} = 0; {i} < (n + block) % 4; {i}++)", 0, 2)]
            heads += [(f"for (s32 {i} = 1; {i} < n % 16; {i} *= 2)", 1, 8)]
            inner = replace(place, depth=inner.depth) if place.lanes else inner
        head, low, high = self.pick(*heads)
        with self.scope(unroll + head, Index(i, low, high)):
            self.statements(inner, 5)

    def shuffle(self, place: Place) -> None:
        kind, mask = self.pick("u32", "s32", "f32", "f64", "u64"), place.lanes
        by, width = self.pick(1, 2, 3, 8, 16), self.pick(32, 32, 32, 16, 8)
        wanted, name = self.index_within(0, 31), self.name()
        form, argument, source = self.pick(
            ("", wanted, f"(lane & -{width} | {wanted} % {width})"),
            ("_xor", by % width, f"(lane ^ {by % width})"),
            ("_up", by, f"(lane % {width} >= {by} ? lane - {by} : lane)"),
            ("_down", by, f"(lane % {width} + {by} < {width} ? lane + {by} : lane)"),
        )
        value = self.value(kind, 1)
        self.emit(f"{kind} {name} = __shfl{form}_sync({mask}, {value}, {argument}, {width});")
        self.define(kind, f"{mask} >> {source} & 1 ? {name} : 0")

    def vote(self, place: Place) -> None:
        forms = [(name, self.condition()) for name in ("ballot", "ballot", "any", "all")]
        forms += [(f"reduce_{self.pick('add', 'min', 'max', 'xor')}", self.value("u32", 1))]
        name, operand = self.pick(*forms, ("match_any", self.index().text))
        self.define("u32", f"__{name}_sync({place.lanes}, {operand})")

    def exchange_in_warp(self, place: Place) -> None:
        wait = f"__syncwarp({place.lanes});"
        self.emit(f"warp_cells[linear] = {self.value('u32', 1)};", self.barrier(wait))
        self.define("u32", f"warp_cells[linear ^ {self.pick(1, 2, 7, 16)}]")
        self.emit(self.barrier(wait))

    def exchange(self, _: Place) -> None:
        """The tiles are written only here and in `reduce`, between two barriers."""
        kind, tile = self.pick(*INTEGERS), self.pick("shared_tile", "shared_tile", "global_tile")
        cells, value = f"(({kind} *){tile})", self.name()
        layout = "linear / 2" if self.mistake() else self.pick(*TILE_LAYOUTS)
        self.emit(f"{kind} {value} = {self.value(kind)};", f"bool {value}_on = {self.condition()};")
        guard = self.pick("", "", f"if ({value}_on) ")
        self.emit(self.barrier(), f"{guard}{cells}[{layout}] = {value};", self.barrier())
        self.define(kind, f"{cells}[{self.pick(*TILE_LAYOUTS)}]")
        self.define(kind, f"{cells}[{self.index_within(0, TILE - 1)}]")

    def reduce(self, _: Place) -> None:
        kind, value = self.pick("u32", "u32", "u64", "u16"), self.name()
        cells, wait = f"(({kind} *)shared_tile)", self.barrier()
        upward = "for (s32 s = 1; s < threads; s *= 2)"
        head, active, left, right = self.pick(
            ("for (s32 s = 512; s; s >>= 1)", "linear < s", "linear", "linear + s"),
            (upward, "linear % (2 * s) == 0", "linear", "linear + s"),
            (upward, "true", "2 * s * linear", "2 * s * linear + s"),
            (upward, "(linear ^ s) > linear", "linear", "(linear ^ s)"),
        )
        step = f"if ({active} && {right} < threads) {cells}[{left}] += {cells}[{right}];"
        self.emit(f"{kind} {value} = {self.value(kind)};", self.barrier())
        self.emit(f"{cells}[linear] = {value};", self.barrier(), f"{head} {{ {step} {wait} }}")
        self.define(kind, f"{cells}[{self.pick('0', 'linear')}]")

    def count_at_barrier(self, _: Place) -> None:
        self.define("u32", f"__syncthreads_{self.pick('count', 'or')}({self.condition()})")

    def collect_counters(self, _: Place) -> None:
        self.emit(self.barrier(), "for (u32 i = linear; i < sizeof(Counters) / 4; i += threads)")
        self.emit("OBSERVE(((u32 *)&shared_counters)[i]);", self.barrier())

    def statements(self, place: Place, most: int, least: int = 1) -> None:
        kinds = [self.compute, self.assign] * 3 + [self.name_index] * 2 + [self.local_array]
        kinds += [self.load_vector, self.call][: 1 + (place.depth < 2)]
        if self.is_kernel:
            kinds += [self.own_memory] * 4 + [self.atomic] * 2 + [self.store_vector]
        if place.depth < 3:
            kinds += [self.branch, self.loop] * (3 - place.depth) + [self.switch] * (
                not place.depth
            )
        kinds += [self.jump] * 2 * bool(place.exits)
        kinds += [self.shuffle, self.shuffle, self.vote] * bool(place.lanes)
        if place.whole_block:
            kinds += [self.exchange] * 3 + [self.reduce, self.exchange_in_warp]
            kinds += [self.count_at_barrier]
        for _ in range(self.chance.randint(least, most)):
            self.pick(*kinds)(place)

    def begin(self, head: str) -> None:
        self.emit(head + " {", "BEGIN", f"{self.pick(*INTEGERS)} array[8] = {{1, 2, 3}};")
        for kind in ("u32", "s32", self.pick(*TYPES), self.pick(*TYPES)):
            self.define(kind, f"({kind}){self.index().text}")

    def observe_variables(self) -> None:
        self.emit(*(f"OBSERVE({name});" for name, _ in self.variables[:4] + self.variables[-3:]))

    def helper(self, number: int) -> None:
        inlining = "__noinline__" if number < 2 else "__forceinline__"
        parameters = "const Memory &m, u32 argument, s32 n, const u32 *generic"
        self.begin(f"__device__ {inlining} u64 helper{number}({parameters})")
        self.define("u32", f"generic[{self.index_within(0, TILE - 1)}]")
        self.statements(Place(exits=("return hash",), depth=2), 4)
        self.observe_variables()
        self.emit("return hash; }")

    def kernel(self, number: int) -> None:
        """Threads work together first, and then each may leave on its own."""
        self.begin(
            f"__global__ void kernel{number}(const __grid_constant__ Memory m, u32 argument, s32 n)"
        )
        if not self.mistake():
            self.emit("CLEAR(shared_tile);", "CLEAR(warp_cells);", "CLEAR(shared_counters);")
        self.emit(f"for (s32 k = 0; k < {SLOTS}; k++) own_shared[k * threads + linear] = k;")
        self.emit("__syncthreads();", "u32 lanes = ALL_LANES;")
        if self.sometimes(0.25):
            stays = self.pick("id < n * 3", "column < n", f"linear < {self.pick(*SMALL)}")
            self.emit(f"lanes = __ballot_sync(lanes, {stays});", f"if (!({stays})) LEAVE;")
        together = Place(whole_block=True, lanes="lanes")
        self.statements(together, 10, 4)
        if any("shared_counters." in line for line in self.lines):
            self.collect_counters(together)
        alone = len(self.lines)
        self.statements(Place(exits=("LEAVE",)), 5)
        self.lines[alone:] = [
            line.replace("shared_counters.", "m.counters->") for line in self.lines[alone:]
        ]
        self.observe_variables()
        self.emit("LEAVE; }")


def program(seed: int, count: int, faulty: bool = False) -> str:
    chance = random.Random(seed)
    lines = [Path(__file__).with_name("cooperating.cuh").read_text(encoding="utf-8")]
    for number in range(HELPERS):
        Function(chance, lines=lines, callees=min(number, 2), is_kernel=False).helper(number)
    for number in range(count):
        function = Function(chance, faulty=faulty, callees=HELPERS)
        function.kernel(number)
        lines += function.lines
    runs = [f"run({number}, kernel{number}, {int(faulty)});" for number in range(count)]
    return "\n".join([*lines, "int main() {", "make_inputs();", *runs, "}\n"])


if __name__ == "__main__":
    sys.stdout.write(program(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] == ["faulty"]))
