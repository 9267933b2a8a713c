"""Times the whole of `warpwise run`, and takes its peak memory, at one size and at ten times it."""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import scaling_sources as sources

HERE = Path(__file__).resolve().parent
NATIVE = ("-arch=sm_90",)


@dataclass(frozen=True)
class Case:
    """A case of scaling/host.cu, unless it has a function that writes its sources."""

    name: str
    what: str
    count: int
    write: Callable[[int], list[str]] | None = None
    flags: tuple[str, ...] = NATIVE
    is_cold: bool = False  # each run starts with an empty cache of ptxas's results


CASES = [
    Case("queued", "empty launches", 100_000),
    Case("synchronised", "empty launches, each awaited", 100_000),
    Case("threads", "empty launches from 8 threads", 100_000),
    Case("tiny", "launches of 1 to 4 blocks", 30_000),
    Case("mixed", "launches of 40 kernels in turn", 20_000),
    Case("solver", "launches among fills, events and copies", 20_000),
    Case("shapes", "launches, all of different shapes", 1_000),
    Case("sites", "call sites", 1_000),
    Case("streams", "streams", 2_000),
    Case("events", "streams chained by events", 2_000),
    Case("captured", "graph nodes in a chain", 5_000),
    Case("fanned", "graph nodes side by side", 5_000),
    Case("copies", "copies of a word, each way", 20_000),
    Case("device", "live device buffers", 10_000),
    Case("managed", "live managed buffers", 10_000),
    Case("pinned", "live pinned buffers", 10_000),
    Case("pooled", "live buffers from a pool", 10_000),
    Case("registered", "registered host buffers", 10_000),
    Case("temporaries", "buffers made, used and freed", 5_000),
    Case("heap", "mallocs in a kernel", 100_000),
    Case("lines", "lines of printf", 100_000),
    Case("input", "MB written and read", 100),
    Case("untouched", "GB allocated, 2,048 words touched", 6),
    Case("kernels", "kernels, each with a finding", 100, sources.kernels),
    Case("files", "source files", 3, sources.files),
    Case("unrolled", "loads in one kernel", 500, sources.unrolled),
    Case("stores", "strided stores in one kernel", 200, sources.stores),
    Case("branches", "branches in one kernel", 100, sources.branches),
    Case("registers", "live values in one kernel", 100, sources.registers),
    Case("loops", "loops in one kernel", 40, sources.loops),
    Case("carried", "kB of PTX that does not run", 400, sources.carried),
    Case("linked", "the same with -rdc", 400, sources.carried, (*NATIVE, "-rdc=true")),
    Case("foreign", "the same for sm_75, first run", 400, sources.carried, ("-arch=sm_75",), True),
]


def compile_program(program: Path, files: list[Path], flags: tuple[str, ...]) -> None:
    toolkit = subprocess.check_output([HERE.parent / "scripts/find-toolkit.sh"], text=True)
    nvcc = Path(toolkit.rstrip("\n"), "bin/nvcc")
    subprocess.run([nvcc, "-g", "-lineinfo", *flags, *files, "-o", program], check=True)


def command_for(case: Case, count: int, folder: Path) -> list[str | Path]:
    """Builds the program, unless the folder has it already."""
    if not case.write:
        if not (folder / "host").exists():
            compile_program(folder / "host", [HERE / "scaling/host.cu"], (*case.flags, "-O2"))
        return [folder / "host", case.name, str(count)]
    program = folder / f"{case.name}{count}"
    if not program.exists():
        texts = {Path(f"{program}_{i}.cu"): text for i, text in enumerate(case.write(count))}
        for path, text in texts.items():
            path.write_text(text)
        compile_program(program, list(texts), case.flags)
    return [program]


@dataclass(order=True)
class Cost:
    seconds: float
    megabytes: float  # of the largest process


def measure(command: list[str | Path], cache: Path, by_cpu: bool) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"XDG_CACHE_HOME": str(cache)},
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} ended with {process.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime if by_cpu else seconds, usage.ru_maxrss / 1024)


def best_cost(case: Case, count: int, options: argparse.Namespace, scratch: Path) -> Cost:
    command = [options.build / "bin/warpwise", "run", "--backend=cpu", "--gpu=h100"]
    command += [f"--threads={options.threads}"] if options.threads else []
    command += command_for(case, count, (options.programs or scratch).resolve())
    costs = []
    for _ in range(options.rounds):
        if case.is_cold:
            shutil.rmtree(scratch / "cache", ignore_errors=True)
        costs.append(measure(command, scratch / "cache", options.cpu_time))
    return min(costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--only", default="", help="the cases whose names match this")
    parser.add_argument("--threads", type=int, help="the emulator's")
    parser.add_argument("--rounds", type=int, default=3, help="the best of them counts")
    parser.add_argument(
        "--programs", type=Path, help="keep the built programs here, and reuse them"
    )
    parser.add_argument("--cpu-time", action="store_true", help="in place of the clock's")
    options = parser.parse_args()
    if options.programs:
        options.programs.mkdir(parents=True, exist_ok=True)
    print("| N | of | ms at N | at 10 N | Ratio | MB at N | at 10 N | A second, at 10 N |")
    print("| ---: | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        for case in (case for case in CASES if re.search(options.only, case.name)):
            one, ten = (best_cost(case, k * case.count, options, Path(scratch)) for k in (1, 10))
            print(
                f"| {case.count:,} | {case.what} | {1e3 * one.seconds:,.0f} "
                f"| {1e3 * ten.seconds:,.0f} | {ten.seconds / one.seconds:.1f} "
                f"| {one.megabytes:,.0f} | {ten.megabytes:,.0f} "
                f"| {10 * case.count / ten.seconds:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
