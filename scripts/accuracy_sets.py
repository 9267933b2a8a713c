"""Each set of measurements: the runs that it needs, its rows, and the figures that sum them up.

An error is |predicted / measured - 1|. What warpwise does not predict counts as an error of 100%,
and a fix that no finding suggests as a predicted gain of 1.
"""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from accuracy_programs import REFERENCE, AccuracyError, Case, Fix, Row, read_table

Report = dict[str, Any]
Recording = dict[tuple[str, str], list[Row]]

WORTH_A_WARNING, LARGE_GAIN, MUST_NOT_MISS = 1.05, 1.2, 1.5
TUNED_REFERENCES = {"transpose": "transpose_padded", "copy": "copy_float4"}
WAVEFRONTS = {
    f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{op}.sum": 1 for op in ("ld", "st", "atom")
}
FP32_OPERATIONS = {
    f"smsp__sass_thread_inst_executed_op_{op}_pred_on.sum": weight
    for op, weight in (("fadd", 1), ("fmul", 1), ("ffma", 2))
}


@dataclass(frozen=True)
class Run:
    """One run in the emulator."""

    source: Path
    arguments: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.source.stem if self.is_reference else self.arguments[0]

    @property
    def is_reference(self) -> bool:
        return self.source.is_relative_to(REFERENCE)


@dataclass(frozen=True)
class Comparison:
    """One row: a kernel's time or count, or a pair's gain."""

    name: str
    measured: float
    predicted: float
    remark: str = ""
    warned: bool = False

    @property
    def error(self) -> float:
        return abs(self.predicted / self.measured - 1) if self.measured else 1.0


@dataclass(frozen=True)
class Figure:
    """A percentage or a count, `over` so many rows. The goal is a ceiling if `at_most`."""

    name: str
    value: float
    unit: str
    over: int
    goal: float | None = None
    at_most: bool = True


@dataclass
class Table:
    unit: str
    rows: list[Comparison]
    figures: list[Figure] = field(default_factory=list)

    def add_median(self, name: str, rows: list[Comparison], goal: float | None) -> None:
        if rows:
            median = 100 * statistics.median(row.error for row in rows)
            self.figures.append(Figure(name, median, "%", len(rows), goal))

    def add_share(self, name: str, passes: Iterable[bool], goal: float | None) -> None:
        if each := list(passes):
            share = 100 * sum(each) / len(each)
            self.figures.append(Figure(name, share, "%", len(each), goal, at_most=False))

    def add_faults(self, name: str, faults: Iterable[bool]) -> None:
        if each := list(faults):
            self.figures.append(Figure(name, sum(each), "", len(each), 0))


@dataclass(frozen=True)
class Set:
    runs: list[Run]
    table: Callable[[dict[Run, Report]], Table]


# ---- Matching a report with a recording ----


def shape_of(kernel: Report) -> tuple[str, ...]:
    return tuple("x".join(map(str, kernel[side])) for side in ("grid", "block"))


def matched(run: Run, report: Report, rows: list[Row]) -> list[tuple[Report, Row]]:
    """Kernels with their measurements. Both are in order of first launch."""
    ours = [(*shape_of(kernel), kernel["launches"]) for kernel in report["kernels"]]
    theirs = [(row["grid"], row["block"], int(row.get("launches", 1))) for row in rows]
    if ours != theirs:
        raise AccuracyError(
            f"{run.name} launches {ours} (grid, block, launches), but was measured with {theirs}: "
            "measure it again with scripts/accuracy_measure.py"
        )
    return list(zip(report["kernels"], rows, strict=True))


def with_reference(reports: dict[Run, Report], name: str) -> list[tuple[Report, Row]]:
    rows = read_table(REFERENCE / name)
    return [
        pair
        for run, report in reports.items()
        for pair in matched(run, report, [row for row in rows if row["program"] == run.name])
    ]


def measured_us(rows: Iterable[Row]) -> float:
    return sum(int(row["ns"]) for row in rows) / 1000


def predicted_us(kernel: Report) -> float:
    return float(kernel["time"]["ns"] or 0) / 1000


def bound_of(kernel: Report) -> str:
    return str(kernel["time"].get("bound") or "")


# ---- Times ----


def time_table(rows: list[Comparison], median: float | None, within: float | None) -> Table:
    table = Table("us", rows)
    table.add_median("time: median error", rows, median)
    table.add_share("time: kernels within 40%", (row.error <= 0.4 for row in rows), within)
    return table


def reference_times(reports: dict[Run, Report]) -> Table:
    rows = [
        Comparison(
            row["kernel"],
            float(row["gpu__time_duration.sum"]) / 1000,
            predicted_us(kernel),
            bound_of(kernel),
        )
        for kernel, row in with_reference(reports, "h100-large.csv")
    ]
    return time_table(rows, median=15, within=90)


def case_times(reports: dict[Run, Report], recording: Recording, goal: float | None) -> Table:
    """A row for each kernel of each case, over all its launches."""
    launches = defaultdict(list)
    for run, report in reports.items():
        for kernel, row in matched(run, report, recording[run.name, "before"]):
            launches[f"{run.name}: {row['kernel']}"].append((kernel, row))
    rows = [
        Comparison(
            name,
            measured_us(row for _, row in shapes),
            sum(predicted_us(kernel) for kernel, _ in shapes),
            bound_of(shapes[0][0]),
        )
        for name, shapes in launches.items()
    ]
    return time_table(rows, median=goal, within=None)


# ---- Gains ----


def gain_over_kernels(gain: float, kernel: str, report: Report) -> float:
    """What a gain for one kernel comes to over all of them."""
    total = sum(map(predicted_us, report["kernels"]))
    own = sum(predicted_us(each) for each in report["kernels"] if each["name"] == kernel)
    return total / (total - own + own / gain) if own else gain


def gain_row(name: str, measured: float, predicted: float, findings: list[Report]) -> Comparison:
    remark = findings[0]["severity"] if findings else "no finding"
    warned = remark == "warning"
    if warned and measured < WORTH_A_WARNING:
        remark += ", FALSE"
    if not warned and measured >= MUST_NOT_MISS:
        remark += ", MISSED"
    return Comparison(name, measured, predicted, remark, warned)


def pair_row(case: Case, run: Run, report: Report, recording: Recording) -> Comparison:
    if case.kind == "PAIR":
        matched(run, report, recording[case.name, "before"])
    before, after = (measured_us(recording[case.name, side]) for side in ("before", "after"))
    findings = [each for each in report["findings"] if each["rule"] == case.rule]
    predicted = (findings[0]["gain"] or 1) if findings else 1
    if findings and case.kind == "PAIR":
        predicted = gain_over_kernels(predicted, findings[0]["kernel"], report)
    return gain_row(f"{case.rule}: {case.name}", before / after, predicted, findings)


def fix_row(fix: Fix, run: Run, report: Report, recording: Recording) -> Comparison:
    """Of the one kernel. When a case has no other, the fix may give it another name."""
    before = matched(run, report, recording[fix.case.name, "before"])
    others = {row["kernel"] for _, row in before} - {fix.kernel}
    names = {kernel["name"] for kernel, row in before if row["kernel"] == fix.kernel}
    measured = measured_us(row for _, row in before if row["kernel"] == fix.kernel) / measured_us(
        row for row in recording[fix.name, "after"] if row["kernel"] not in others
    )
    findings = [f for f in report["findings"] if f["rule"] == fix.rule and f["kernel"] in names]
    predicted = (findings[0]["gain"] or 1) if findings else 1
    return gain_row(f"{fix.rule}: {fix.case.name}: {fix.kernel}", measured, predicted, findings)


def gain_table(rows: list[Comparison]) -> Table:
    table = Table("x", sorted(rows, key=lambda row: row.name))
    table.add_median("gain: median error", rows, 15)
    large = [row for row in rows if row.measured >= LARGE_GAIN]
    table.add_median("gain of 1.2x or more: median error", large, 20)
    paying = (row.measured >= WORTH_A_WARNING for row in rows if row.warned)
    table.add_share("warnings that gain 5% or more", paying, 90)
    missed = (not row.warned for row in rows if row.measured >= MUST_NOT_MISS)
    table.add_faults("gains of 1.5x or more with no warning", missed)
    return table


# ---- Counts ----


def count_rows(reports: dict[Run, Report], counter: str, metrics: dict[str, int]) -> Table:
    """The kernels for which either side counts something."""
    rows = [
        Comparison(
            row["kernel"],
            sum(weight * int(row[metric]) for metric, weight in metrics.items()),
            kernel["counters"].get(counter) or 0,
        )
        for kernel, row in with_reference(reports, "h100.csv")
    ]
    return Table("", [row for row in rows if row.measured or row.predicted])


def wavefronts(reports: dict[Run, Report]) -> Table:
    table = count_rows(reports, "shared_wavefronts", WAVEFRONTS)
    table.add_share("kernels within 5%", (row.error <= 0.05 for row in table.rows), 90)
    tiled = (row.error <= 0.05 for row in table.rows if row.name.startswith("matmul"))
    table.add_share("tiled matmuls within 5%", tiled, 100)
    return table


def operations(reports: dict[Run, Report]) -> Table:
    table = count_rows(reports, "fp32_flops", FP32_OPERATIONS)
    table.add_share("kernels within 10%", (row.error <= 0.1 for row in table.rows), 90)
    return table


# ---- Kernels that should be left alone ----


def tuned_warnings(reports: dict[Run, Report]) -> Table:
    rows = []
    for run, report in reports.items():
        names = [kernel["name"] for kernel in report["kernels"]]
        for name in [TUNED_REFERENCES[run.name]] if run.is_reference else dict.fromkeys(names):
            rules = [
                finding["rule"]
                for finding in report["findings"]
                if finding["kernel"] == name and finding["severity"] != "note"
            ]
            title = f"{' '.join(run.arguments) or 'small'}: {name.split('<')[0].split('::')[-1]}"
            rows.append(Comparison(title, 0, len(rules), ", ".join(rules), bool(rules)))
    table = Table("warnings", rows)
    table.add_faults("kernels that draw a warning", (row.warned for row in rows))
    return table


def all_sets(cases: list[Case], fixes: list[Fix], recording: Recording) -> dict[str, Set]:
    sources = sorted((REFERENCE / "programs").glob("*.cu"))
    small, large = [Run(each) for each in sources], [Run(each, ("large",)) for each in sources]
    by_name = {case.name: case for case in cases}

    def runs_of(wanted: Callable[[Case], bool]) -> list[Run]:
        return [Run(case.source, (case.name,)) for case in cases if wanted(case)]

    def folder(name: str) -> list[Run]:
        return runs_of(lambda case: case.source.parent.name == name)

    def pairs(reports: dict[Run, Report]) -> Table:
        return gain_table([pair_row(by_name[r.name], r, reports[r], recording) for r in reports])

    def followed(reports: dict[Run, Report]) -> Table:
        own = [(fix, run) for fix in fixes for run in reports if run.name == fix.case.name]
        return gain_table([fix_row(fix, run, reports[run], recording) for fix, run in own])

    tuned = [run for run in small + large if run.name in TUNED_REFERENCES]
    return {
        "reference": Set(large, reference_times),
        "development": Set(folder("development"), lambda r: case_times(r, recording, None)),
        "held-out": Set(folder("held-out"), lambda r: case_times(r, recording, 20)),
        "pairs": Set(folder("pairs"), pairs),
        "followed": Set(runs_of(lambda case: any(fix.case == case for fix in fixes)), followed),
        "wavefronts": Set(small, wavefronts),
        "fp32": Set(small, operations),
        "tuned": Set(tuned + runs_of(lambda case: case.kind == "TUNED"), tuned_warnings),
    }
