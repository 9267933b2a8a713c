"""Measures the cases of tests/accuracy on the local GPU, and updates the recording.

Each case runs several times. A kernel's time is the median over those runs, from CUPTI's activity
records; `spread` is the range of the middle runs over that median. Host pairs are timed by their
own clock in a process without CUPTI. Needs a CUDA toolkit that has CUPTI.
"""

import argparse
import csv
import os
import statistics
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from accuracy_programs import (
    COLUMNS,
    FOLDER,
    RECORDING,
    ROOT,
    AccuracyError,
    Builder,
    Case,
    Fix,
    Row,
    all_cases,
    all_fixes,
    flags_of,
    read_recording,
    recorded_sides,
    run,
)

KERNEL_REPEATS, HOST_REPEATS = 5, 11
Shape = tuple[str, str, str]  # symbol, grid, block
Sides = dict[tuple[str, str], list[Row]]


def summary(times: list[int]) -> Row:
    median = statistics.median(times)
    low, _, high = statistics.quantiles(times, method="inclusive")
    return {"ns": f"{median:.0f}", "spread": f"{(high - low) / median:.3f}"}


def runs_in(times: Path) -> list[dict[Shape, list[int]]]:
    """The durations of each run's launches. The kernel `between_cases` starts a run."""
    runs: list[dict[Shape, list[int]]] = []
    launches = [line.split() for line in times.read_text(encoding="utf-8").splitlines()]
    for _, duration, grid, block, symbol in sorted(launches, key=lambda words: int(words[0])):
        if "between_cases" in symbol:
            runs.append(defaultdict(list))
        else:
            runs[-1][symbol, grid, block].append(int(duration))
    return runs


def kernel_rows(runs: list[dict[Shape, list[int]]]) -> list[Row]:
    names = run("c++filt", "--no-params", *(symbol for symbol, _, _ in runs[0])).splitlines()
    return [
        {"kernel": name.split("<")[0].split("::")[-1], "grid": shape[1], "block": shape[2]}
        | {"launches": str(len(runs[0][shape]))}
        | summary([sum(each[shape]) for each in runs])
        for name, shape in zip(names, runs[0], strict=True)
    ]


def time_kernels(program: Path, names: list[str], timer: Path, env: dict[str, str]) -> Sides:
    times = program.with_suffix(".times")
    env = env | {"CUDA_INJECTION64_PATH": str(timer), "KERNEL_TIMES": str(times)}
    lines = run(program, "--repeat", str(KERNEL_REPEATS), "kernels", *names, env=env).splitlines()
    runs = defaultdict(list)
    for line, launches in zip(lines, runs_in(times), strict=True):
        _, name, side, _ = line.split()
        runs[name, side].append(launches)
    return {key: kernel_rows(each) for key, each in runs.items()}


def time_host(program: Path, names: list[str], env: dict[str, str]) -> Sides:
    times = defaultdict(list)
    for line in run(program, "--repeat", str(HOST_REPEATS), "host", *names, env=env).splitlines():
        _, name, side, wall_ns = line.split()
        times[name, side].append(int(wall_ns))
    return {key: [summary(each)] for key, each in times.items()}


def measure(program: Path, cases: list[Case], timer: Path, env: dict[str, str]) -> Sides:
    hosts = [case.name for case in cases if case.kind == "HOST_PAIR"]
    kernels = [case.name for case in cases if case.kind != "HOST_PAIR"]
    sides = time_kernels(program, kernels, timer, env) if kernels else {}
    return sides | (time_host(program, hosts, env) if hosts else {})


def build_timer(builder: Builder) -> tuple[Path, dict[str, str]]:
    """The library that times kernels, and an environment in which it and the programs load."""
    roots = [builder.toolkit, builder.toolkit / "extras" / "CUPTI"]
    libraries = [root / name for root in roots for name in ("lib64", "lib")]
    timer = builder.folder / "kernel_times.so"
    folders = [*(f"-I{root}/include" for root in roots), *(f"-L{each}" for each in libraries)]
    source = FOLDER / "kernel_times.c"
    run("cc", "-O2", "-shared", "-fPIC", source, *folders, "-l:libcupti.so.13", "-o", timer)
    search = filter(None, [*map(str, libraries), os.environ.get("LD_LIBRARY_PATH")])
    return timer, os.environ | {"LD_LIBRARY_PATH": ":".join(search)}


def write_recording(path: Path, sides: Sides) -> None:
    """What was measured for a case that is gone is dropped."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for name, side in recorded_sides():
            rows = sides.get((name, side), [])
            writer.writerows(row | {"case": name, "side": side} for row in rows)


@dataclass
class Job:
    """A program, the cases to run in it, and the name under which each side is recorded."""

    source: Path
    side: str
    cases: list[Case]
    names: dict[tuple[str, str], tuple[str, str]]


def jobs_for(cases: list[Case], fixes: list[Fix], folder: Path) -> list[Job]:
    jobs = []
    for source in sorted({case.source for case in cases}):
        own = [case for case in cases if case.source == source]
        is_one_build = flags_of(source, "before") == flags_of(source, "after")
        for sides in [("before", "after")] if is_one_build else [("before",), ("after",)]:
            keys = [(case.name, side) for case in own for side in sides]
            jobs.append(Job(source, sides[0], own, {key: key for key in keys}))
    for fix in fixes:
        names = {(fix.case.name, "before"): (fix.name, "after")}
        jobs.append(Job(fix.apply(folder), "after", [fix.case], names))
    return jobs


def record(jobs: list[Job], builder: Builder, recording: Path) -> bool:
    """A program that fails is reported, and the others are still measured."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        programs = list(pool.map(lambda job: builder.build(job.source, job.side), jobs))
    timer, env = build_timer(builder)
    sides = read_recording(recording) if recording.exists() else {}
    complete = True
    for job, program in zip(jobs, programs, strict=True):
        try:
            measured = measure(program, job.cases, timer, env)
        except AccuracyError as error:
            print(error, file=sys.stderr, flush=True)
            complete = False
            continue
        sides |= {job.names[key]: rows for key, rows in measured.items() if key in job.names}
        write_recording(recording, sides)
    return complete


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="sets, files or cases; default: all")
    parser.add_argument("--toolkit", type=Path, default=Path("/usr/local/cuda"))
    parser.add_argument("--programs", type=Path, default=ROOT / "build" / "accuracy")
    parser.add_argument("--recording", type=Path, default=RECORDING)
    options = parser.parse_args()

    def is_chosen(path: Path, case: Case) -> bool:
        return not options.names or bool(
            {path.parent.name, path.stem, case.name} & {*options.names}
        )

    try:
        builder = Builder(options.toolkit, options.programs.resolve())
        cases = [case for case in all_cases() if is_chosen(case.source, case)]
        fixes = [fix for fix in all_fixes() if is_chosen(fix.patch, fix.case)]
        jobs = jobs_for(cases, fixes, builder.folder)
        if not jobs:
            raise AccuracyError("no set, file or case has such a name")
        return 0 if record(jobs, builder, options.recording) else 1
    except AccuracyError as error:
        print(f"accuracy: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
