"""Tunes a parametrised matmul and a stencil with `warpwise tune` and with Kernel Tuner.

Kernel Tuner searches exhaustively, which is its default, so its table also says how far our choice
is from the best. Needs a GPU, and `pip install kernel_tuner cupy-cuda13x`.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

KNOBS = Path(__file__).resolve().parent / "knobs"

Point = tuple[int, ...]


@dataclass
class Problem:
    """A kernel, the side of its matrices, their number, and the values of its knobs."""

    name: str
    side: int
    matrices: int
    space: dict[str, list[int]]


PROBLEMS = [
    Problem(
        "matmul",
        2048,
        3,
        {
            "BX": [8, 16, 32],
            "BY": [8, 16, 32],
            "TX": [1, 2, 4, 8],
            "TY": [1, 2, 4, 8],
            "DEPTH": [16],
        },
    ),
    Problem(
        "stencil",
        4096,
        2,
        {
            "BX": [16, 32, 64, 128, 256],
            "BY": [1, 2, 4, 8, 16],
            "TX": [1, 2, 4, 8],
            "TY": [1, 2, 4, 8],
        },
    ),
]


def run_warpwise(warpwise: Path, problem: Problem, scratch: Path) -> tuple[Point, int, float]:
    """Our choice, the number of variants built, and the seconds that it took."""
    folder = Path(shutil.copytree(KNOBS, scratch / problem.name))
    command = [str(warpwise), "tune", f"{problem.name}.cu", "--backend=gpu", "--edits=param"]
    command += [
        f"--param={name}={','.join(map(str, each))}" for name, each in problem.space.items()
    ]
    start = time.perf_counter()
    done = subprocess.run(
        [*command, "--apply", "--json=-"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        check=True,
    )
    seconds = time.perf_counter() - start
    values = dict(re.findall(r"#define (\w+) (\d+)", (folder / f"{problem.name}.cu").read_text()))
    choice = tuple(int(values[name]) for name in problem.space)
    return choice, json.loads(done.stdout)["variants_built"], seconds


def run_kernel_tuner(problem: Problem) -> tuple[dict[Point, float], float]:
    """The milliseconds of every point that runs, and the seconds that the search took."""
    import kernel_tuner  # type: ignore[import-not-found]
    import numpy  # type: ignore[import-not-found]

    generator = numpy.random.default_rng(1)
    shape = (problem.side, problem.side)
    arguments = [generator.random(shape, dtype=numpy.float32) for _ in range(problem.matrices)]
    start = time.perf_counter()
    results, _ = kernel_tuner.tune_kernel(
        problem.name,
        (KNOBS / f"{problem.name}.cuh").read_text(),
        shape,
        [*arguments, numpy.int32(problem.side)],
        problem.space,
        grid_div_x=["BX", "TX"],
        grid_div_y=["BY", "TY"],
        block_size_names=["BX", "BY"],
        lang="cupy",
        quiet=True,
    )
    seconds = time.perf_counter() - start
    return {
        tuple(row[name] for name in problem.space): float(row["time"])
        for row in results
        if isinstance(row.get("time"), (float, numpy.floating))
    }, seconds


def main() -> None:
    """Prints a line for each problem."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpwise", type=Path, help="the command")
    parser.add_argument("--tables", type=Path, help="a folder for Kernel Tuner's times")
    parser.add_argument("--only", choices=[each.name for each in PROBLEMS])
    options = parser.parse_args()
    problems = [each for each in PROBLEMS if options.only in (None, each.name)]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_CACHE_HOME": scratch, "CUPY_CACHE_DIR": scratch}
        # Ours go first: once Kernel Tuner has run, this process holds the GPU.
        ours = [run_warpwise(options.warpwise.resolve(), each, Path(scratch)) for each in problems]
        for problem, (choice, built, seconds) in zip(problems, ours, strict=True):
            table, their_seconds = run_kernel_tuner(problem)
            best = min(table, key=table.__getitem__)
            if options.tables:
                (options.tables / f"{problem.name}.json").write_text(
                    json.dumps(list(table.items()))
                )
            print(
                f"{problem.name}: warpwise chose {choice} from {built} in {seconds:.1f} s; "
                f"Kernel Tuner chose {best} from {len(table)} in {their_seconds:.1f} s; "
                f"{table[choice]:.4f} ms against {table[best]:.4f} ms "
                f"({table[choice] / table[best] - 1:+.1%})",
                flush=True,
            )


if __name__ == "__main__":
    main()
