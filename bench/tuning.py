"""Tunes the programs of tests/tuning/programs, and times the patches on a GPU.

Each is tuned twice, with the GPU and without. Then the original and both patched versions are built
by plain nvcc and run in turn, with nothing else on the GPU, and must pass their own checks. Patches
that are in the results folder already are not made again, so the tuning without a GPU can be done
elsewhere, with `--only cpu`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parents[1] / "tests" / "tuning" / "programs"
BACKENDS = {"gpu": ["--backend=gpu"], "cpu": ["--backend=cpu", "--gpu=h100"]}


def tune(options: argparse.Namespace, name: str, backend: str) -> None:
    """Leaves NAME.BACKEND.json, which holds the patch, and the summary beside it."""
    result = options.results / f"{name}.{backend}.json"
    if result.exists():
        return
    command = [options.warpwise, "tune", f"{name}.cu", "--all", f"--jobs={options.jobs}"]
    with result.with_suffix(".txt").open("w") as summary:
        subprocess.run(
            [*command, *BACKENDS[backend], f"--json={result}", f"--budget={options.budget}"],
            cwd=PROGRAMS,
            stdin=subprocess.DEVNULL,
            stdout=summary,
            stderr=summary,
            check=True,
        )


def build(name: str, patch: str, scratch: Path) -> Path:
    """The program with that patch."""
    folder = Path(shutil.copytree(PROGRAMS, tempfile.mkdtemp(dir=scratch), dirs_exist_ok=True))
    subprocess.run(["patch", "-s", "-p1"], input=patch, text=True, cwd=folder, check=True)
    subprocess.run(["nvcc", "-O3", "-arch=sm_90", f"{name}.cu", "-o", name], cwd=folder, check=True)
    return folder / name


def kernel_ns(warpwise: Path, program: Path) -> float:
    """The time of all its kernels in one run, which must pass."""
    report = program.with_suffix(".json")
    command = [str(warpwise), "run", "--backend=gpu", "--sample-time=0", f"--json={report}"]
    done = subprocess.run([*command, program], capture_output=True, text=True, check=True)
    if "PASS" not in done.stdout:
        raise SystemExit(f"{program.name} fails its own check")
    return float(sum(each["time"]["ns"] for each in json.loads(report.read_text())["kernels"]))


def measure(options: argparse.Namespace, names: list[str], scratch: Path) -> None:
    """Prints the table. Versions that are the same are timed as one."""
    tuned = {
        (name, backend): json.loads((options.results / f"{name}.{backend}.json").read_text())
        for name in names
        for backend in BACKENDS
    }
    versions = sorted(
        {(name, patch) for (name, _), each in tuned.items() for patch in ("", each["patch"])}
    )
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        built = dict(
            zip(
                versions,
                pool.map(lambda each: build(each[0], each[1], scratch), versions),
                strict=True,
            )
        )
    gains: dict[str, list[float]] = {backend: [] for backend in BACKENDS}
    print(f"{'program':16}{'original':>12}{'with a GPU':>12}{'without':>10}{'predicted':>11}")
    for name in names:
        samples: dict[str, list[float]] = {patch: [] for each, patch in versions if each == name}
        for _ in range(options.runs):
            for patch, times in samples.items():
                times.append(kernel_ns(options.warpwise, built[name, patch]))
        original = statistics.median(samples[""])
        for backend, found in gains.items():
            found.append(original / statistics.median(samples[tuned[name, backend]["patch"]]))
        print(
            f"{name:16}{original / 1e3:9.1f} us{gains['gpu'][-1]:12.2f}{gains['cpu'][-1]:10.2f}"
            f"{tuned[name, 'cpu']['gain']:11.2f}",
            flush=True,
        )
    for backend, found in gains.items():
        mean = statistics.geometric_mean(found)
        print(f"{backend}: geometric mean {mean:.2f}, least {min(found):.2f}")


def main() -> None:
    """Tunes, and then measures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpwise", type=lambda text: Path(text).resolve(), help="the command")
    parser.add_argument("results", type=lambda text: Path(text).resolve(), help="a folder")
    parser.add_argument("names", nargs="*", help="of programs (default: all)")
    parser.add_argument("--only", choices=BACKENDS, help="tune this way, and measure nothing")
    parser.add_argument("--tuners", type=int, default=1, help="programs tuned at a time")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="for each of them")
    parser.add_argument("--budget", default="2m")
    parser.add_argument("--runs", type=int, default=3, help="of each version")
    options = parser.parse_args()
    names = options.names or sorted(path.stem for path in PROGRAMS.glob("*.cu"))
    options.results.mkdir(parents=True, exist_ok=True)
    work = [(name, each) for each in BACKENDS if options.only in (None, each) for name in names]
    with ThreadPoolExecutor(options.tuners) as pool:
        list(pool.map(lambda each: tune(options, *each), work))
    if not options.only:
        with tempfile.TemporaryDirectory() as scratch:
            measure(options, names, Path(scratch))


if __name__ == "__main__":
    main()
