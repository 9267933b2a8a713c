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
LONG_SIZES = {"matmul_naive": 1024, "matmul_tiled": 1024, "reduction": 2**26, "mandelbrot": 4096}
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
LONG_APPLICATIONS = {
    "alignment": 1024,
    "bfs": 2**19,
    "bitonic": 2048,
    "black_scholes": 4_000_000,
    "heat": 200,
    "histogram": 2**26,
    "kmeans": 2**19,
    "monte_carlo": 2**17,
    "nbody": 20_000,
    "raytrace": 512,
    "softmax": 16384,
    "spmv": 2**20,
}
LONG_ROUNDS = 5  # at least 3, since the first two launches also feed the cache models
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


class Crowd(Runner):
    """Runners that all work at once, timed per launch: what this machine's cores are worth."""

    def __init__(self, runners: list[Runner]) -> None:
        self.runners = runners

    def time(self, kernel: str, size: int) -> tuple[float, str]:
        with ThreadPoolExecutor(len(self.runners)) as pool:
            answers = list(pool.map(lambda runner: runner.time(kernel, size), self.runners))
        return sum(time for time, _ in answers) / len(answers) ** 2, answers[0][1]

    def close(self) -> None:
        for runner in self.runners:
            runner.close()


def build(folder: Path, toolkit: Path, with_opencl: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    fma = ["-mfma"] if platform.machine() == "x86_64" else []
    # Where its short loops happen to lie would otherwise halve scalar C's speed.
    scalar = ["-O2", *fma, "-fno-tree-vectorize", "-falign-loops=32"]
    nvcc: list[str | Path] = [toolkit / "bin/nvcc", "-O3", "-lineinfo", "-arch=sm_90"]
    commands: dict[str, list[str | Path]] = {
        "scalar": ["cc", *scalar, HERE / "scalar.c", "-lm"],
        "opencl": ["cc", "-O2", HERE / "opencl.c", "-lOpenCL"],
        "cuda": [*nvcc, HERE / "cuda.cu"],
        "applications": [*nvcc, HERE / "applications/main.cu"],
    }
    if not with_opencl:
        del commands["opencl"]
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


def time_all_cores(program: Path, sizes: dict[str, int], rounds: int) -> None:
    cores = len(os.sched_getaffinity(0))
    runners = {
        "1 thread": Emulated(program),
        f"{cores} threads": Emulated(program, threads=cores),
        f"{cores} processes": Crowd([Emulated(program) for _ in range(cores)]),
    }
    one, *others = race(runners, sizes, rounds).values()
    print_row("long launches, gain (measured)", ["1 thread, ms", *list(runners)[1:]])
    for kernel in sizes:
        gains = [f"{one[kernel] / times[kernel]:.2f}" for times in others]
        print_row(kernel, [f"{one[kernel] / 1e6:.0f}", *gains])
    means = [geometric_mean(one[kernel] / times[kernel] for kernel in sizes) for times in others]
    print_row("geometric mean", ["", *(f"{mean:.2f}" for mean in means)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="warpwise's build folder")
    parser.add_argument("toolkit", type=Path, help="the CUDA toolkit's folder")
    parser.add_argument("--rounds", type=int, default=20)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--quick", action="store_true", help="only the six kernels beside plain C")
    only.add_argument("--applications", action="store_true", help="only the dozen applications")
    only.add_argument("--cores", action="store_true", help="only the gain from all the cores")
    options = parser.parse_args()
    folder = options.build.resolve() / "bench"
    everything = not (options.quick or options.applications or options.cores)
    build(folder, options.toolkit.resolve(), everything)
    if everything or options.quick:
        compare_with_peers(folder, options.rounds, options.quick)
        print()
    if everything or options.applications:
        time_applications(folder, options.rounds)
        print()
    if everything or options.cores:
        time_all_cores(folder / "cuda", LONG_SIZES, min(options.rounds, LONG_ROUNDS))
        print()
    if options.cores:
        time_all_cores(folder / "applications", LONG_APPLICATIONS, min(options.rounds, LONG_ROUNDS))


if __name__ == "__main__":
    main()
