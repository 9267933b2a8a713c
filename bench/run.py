"""Times six kernels under warpwise beside plain C, PoCL and Oclgrind, in one interleaved run, and
a dozen application-like kernels in PTX thread-instructions a second."""

import argparse
import json
import os
import platform
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
SIZES = {
    "saxpy": 2**20,
    "matmul_naive": 128,
    "matmul_tiled": 128,
    "reduction": 2**18,
    "mandelbrot": 256,
    "gather": 2**18,
}
# Large enough for a launch to take 100 ms or more.
LONG_SIZES = {"matmul_naive": 768, "matmul_tiled": 768, "reduction": 2**25, "mandelbrot": 2048}
APPLICATION_SIZES = {
    "alignment": 128,
    "bfs": 2**16,
    "bitonic": 256,
    "black_scholes": 200_000,
    "heat": 100,
    "histogram": 2**22,
    "kmeans": 2**15,
    "monte_carlo": 2**13,
    "nbody": 3000,
    "raytrace": 128,
    "softmax": 2048,
    "spmv": 2**16,
}
OCLGRIND_ROUNDS = 2  # one round of it takes longer than all the others together

Times = dict[str, dict[str, float]]


class Runner:
    """A process that times kernels on request; see protocol.h."""

    def __init__(self, *command: str | Path, env: dict[str, str] | None = None) -> None:
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | (env or {}),
            text=True,
        )

    def time(self, kernel: str, size: int) -> tuple[float, str]:
        assert self.process.stdin and self.process.stdout
        print(kernel, size, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline().split()
        if not answer:
            raise SystemExit(f"{self.process.args!r} failed on {kernel}")
        return float(answer[0]), answer[1]

    def close(self) -> None:
        self.process.communicate()


class Emulated(Runner):
    """A runner in the folder `bench` of a build, under that build's warpwise."""

    def __init__(
        self, program: Path, *flags: str | Path, threads: int = 1, env: dict[str, str] | None = None
    ) -> None:
        warpwise = program.parents[1] / "bin/warpwise"
        super().__init__(warpwise, "run", "--threads", str(threads), *flags, program, env=env)


class Pair(Runner):
    """Two runners at once, timed per launch: what this machine's second core is worth."""

    def __init__(self, first: Runner, second: Runner) -> None:
        self.runners = (first, second)

    def time(self, kernel: str, size: int) -> tuple[float, str]:
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(lambda runner: runner.time(kernel, size), self.runners)
        return (first[0] + second[0]) / 4, first[1]

    def close(self) -> None:
        for runner in self.runners:
            runner.close()


def build(folder: Path, toolkit: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    fma = ["-mfma"] if platform.machine() == "x86_64" else []
    nvcc: list[str | Path] = [toolkit / "bin/nvcc", "-O3", "-lineinfo", "-arch=sm_90"]
    commands: dict[str, list[str | Path]] = {
        "scalar": ["cc", "-O2", *fma, "-fno-tree-vectorize", HERE / "scalar.c", "-lm"],
        "opencl": ["cc", "-O2", HERE / "opencl.c", "-lOpenCL"],
        "cuda": [*nvcc, HERE / "cuda.cu"],
        "applications": [*nvcc, HERE / "applications/main.cu"],
    }
    changed = max(source.stat().st_mtime for source in HERE.rglob("*.[ch]*"))
    for name, command in commands.items():
        if not (folder / name).exists() or (folder / name).stat().st_mtime < changed:
            subprocess.run([*command, "-o", name], cwd=folder, check=True)


def count_instructions(program: Path, sizes: dict[str, int]) -> dict[str, float]:
    """The PTX thread-instructions of one run of each kernel, from warpwise's report."""
    report = program.with_suffix(".json")
    runner = Emulated(program, "--json", report, env={"BENCH_ONCE": "1"})
    for kernel, size in sizes.items():
        runner.time(kernel, size)
    runner.close()
    counts = dict.fromkeys(sizes, 0.0)
    for entry in json.loads(report.read_text())["kernels"]:
        counts[entry["name"]] += entry["counters"]["ptx_thread_instructions"]
    return counts


def race(runners: dict[str, Runner], sizes: dict[str, int], rounds: int) -> Times:
    """Each runner's best time for each kernel. All must compute the same result."""
    best: Times = {name: dict.fromkeys(sizes, float("inf")) for name in runners}
    checksums: dict[str, str] = {}
    for done in range(rounds):
        for kernel, size in sizes.items():
            for name, runner in runners.items():
                if name.startswith("Oclgrind") and done >= OCLGRIND_ROUNDS:
                    continue
                time, checksum = runner.time(kernel, size)
                if checksums.setdefault(kernel, checksum) != checksum:
                    raise SystemExit(f"{name} computes another result for {kernel}")
                best[name][kernel] = min(best[name][kernel], time)
    for runner in runners.values():
        runner.close()
    return best


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:<36}" + "".join(f"{cell:>14}" for cell in cells))


def print_times(best: Times, kernels: list[str]) -> None:
    print_row("best time, ms (measured)", kernels)
    for name, times in best.items():
        print_row(name, [f"{times[kernel] / 1e6:.3f}" for kernel in kernels])


def print_ratios(best: Times, ours: str) -> None:
    print()
    print_row(f"speed of {ours} over", [*SIZES, "mean of 5"])
    for name in (name for name in best if not name.startswith("warpwise")):
        ratios = [best[name][kernel] / best[ours][kernel] for kernel in SIZES]
        print_row(name, [f"{ratio:.2f}" for ratio in [*ratios, geometric_mean(ratios[:5])]])


def compare_with_peers(folder: Path, rounds: int, quick: bool) -> None:
    runners = {
        "warpwise --no-checks": Emulated(folder / "cuda", "--no-checks"),
        "warpwise": Emulated(folder / "cuda"),
        "scalar C": Runner(folder / "scalar"),
    }
    if not quick:
        opencl = (folder / "opencl", HERE / "kernels.cl")
        runners["PoCL"] = Runner(*opencl, env={"POCL_MAX_PTHREAD_COUNT": "1"})
        runners["Oclgrind"] = Runner("oclgrind", "--num-threads", "1", *opencl)
        runners["Oclgrind --data-races"] = Runner(
            "oclgrind", "--num-threads", "1", "--data-races", *opencl
        )
    print("One thread; the mean is geometric.\n")
    best = race(runners, SIZES, rounds)
    print_times(best, list(SIZES))
    print_ratios(best, "warpwise --no-checks")
    print_ratios(best, "warpwise")


def time_applications(folder: Path, rounds: int) -> None:
    program = folder / "applications"
    counts = count_instructions(program, APPLICATION_SIZES)
    counts |= count_instructions(folder / "cuda", SIZES)
    runners: dict[str, Runner] = {
        "default": Emulated(program),
        "--no-checks": Emulated(program, "--no-checks"),
    }
    best = race(runners, APPLICATION_SIZES, rounds)
    best |= race({"scalar C": Runner(folder / "scalar")}, SIZES, rounds)
    rates = {
        name: {kernel: counts[kernel] / time for kernel, time in times.items()}
        for name, times in best.items()
    }
    print("One thread: G PTX thread-instructions (counted) a second (measured).\n")
    print_row("application", [*runners, "default, ms"])
    for kernel in APPLICATION_SIZES:
        cells = [*(rates[name][kernel] for name in runners), best["default"][kernel] / 1e6]
        print_row(kernel, [f"{cell:.2f}" for cell in cells])
    for label, summary in (("geometric mean", geometric_mean), ("minimum", min)):
        print_row(label, [f"{summary(rates[name].values()):.2f}" for name in runners])
    print_row("scalar C on the six kernels", [f"{geometric_mean(rates['scalar C'].values()):.2f}"])


def time_two_cores(folder: Path, rounds: int) -> None:
    print("Long launches under warpwise.\n")
    program = folder / "cuda"
    runners = {
        "1 thread": Emulated(program),
        "2 threads": Emulated(program, threads=2),
        "2 processes": Pair(Emulated(program), Emulated(program)),
    }
    best = race(runners, LONG_SIZES, rounds)
    print_times(best, list(LONG_SIZES))
    for name in list(runners)[1:]:
        gains = [best["1 thread"][kernel] / best[name][kernel] for kernel in LONG_SIZES]
        print_row(f"gain of {name}", [f"{gain:.2f}" for gain in gains])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="warpwise's build folder")
    parser.add_argument("toolkit", type=Path, help="the CUDA toolkit's folder")
    parser.add_argument("--rounds", type=int, default=20)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--quick", action="store_true", help="only the six kernels beside plain C")
    only.add_argument("--applications", action="store_true", help="only the dozen applications")
    options = parser.parse_args()
    folder = options.build.resolve() / "bench"
    build(folder, options.toolkit.resolve())
    if options.quick:
        compare_with_peers(folder, options.rounds, quick=True)
    elif options.applications:
        time_applications(folder, options.rounds)
    else:
        compare_with_peers(folder, options.rounds, quick=False)
        print()
        time_applications(folder, options.rounds)
        print()
        time_two_cores(folder, options.rounds)


if __name__ == "__main__":
    main()
