"""Times every rung of the recipes, and their peers, on this machine's GPU.

    python3 bench/recipes.py [LADDER...] [--output recipes/h100.tsv]

It needs nvcc, cuBLAS, cuFFT, NPP, cuDNN (from the toolkit or its wheel) and MPI. With --output,
the rows of the ladders that ran replace those in that file.
"""

import argparse
import csv
import importlib.util
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COLUMNS = ["ladder", "rung", "size", "us", "spread", "error"]
RESULT = re.compile(r"PASS (\w+) +error (\S+) +([\d.]+) us  spread ([\d.]+)%")
NPP = ["-lnppif", "-lnppc"]
LIBRARIES = {
    "sgemm": ["-lcublas"],
    "correlation": ["-lcufft"],
    "convolution": [*NPP, "-l:libcudnn.so.9"],
    "median": NPP,
}
# The arguments of each run. With no rung named, it times them all.
RUNS = {
    "transpose": [
        "1024x1024 one_thread per_row",
        "4096x4096 per_row per_element shared_tile padded smaller_blocks vector",
        "8192x8192 vector device_copy",
    ],
    "reduction": [
        "1048576 one_thread divergent",
        "16777216 divergent conflicting sequential shuffle vector_grid_stride",
        "268435456 vector_grid_stride cub",
    ],
    "sgemm": ["2048x2048x512", "4096x4096x4096 double_buffered cublas"],
    "wave": ["381x384x96", "509x512x512 marching device_copy"],
    "convolution": ["2048x2048", "4096x4096 separable npp_square npp_separable cudnn"],
    "median": ["1536x1024", "4096x4096 shared_tile npp"],
    "correlation": [f"4194304x{taps}" for taps in (1024, 64, 128, 256, 384, 512, 768, 4096)],
    "resize": ["1600x1600"],
    "registers": ["2097152"],
    "transfers": ["4194304", "33554432 stream_pipeline copies_alone"],
    "wave_mpi": ["509x512x512 7 --in-turn", "509x512x512 7"],
}


def cudnn_flags() -> list[str]:
    wheel = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.cudnn")
    folders = (wheel and wheel.submodule_search_locations) or []
    return [
        flag
        for folder in folders
        for flag in (f"-I{folder}/include", f"-L{folder}/lib", f"-Xlinker=-rpath={folder}/lib")
    ]


def build(ladder: str, folder: Path) -> Path:
    with_peers = ROOT / "bench" / "recipes" / f"{ladder}.cu"
    source = with_peers if with_peers.exists() else ROOT / "recipes" / f"{ladder}.cu"
    flags = {"convolution": cudnn_flags(), "wave_mpi": ["-ccbin=mpicxx"]}.get(ladder, [])
    command = ["nvcc", "-O3", "-lineinfo", "-arch=native", str(source), "-o", str(folder / ladder)]
    subprocess.run([*command, *flags, *LIBRARIES.get(ladder, [])], check=True)
    return folder / ladder


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def measure(ladder: str, program: Path, words: list[str]) -> list[list[str]]:
    if ladder == "wave_mpi":
        ranks = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
        times = re.findall(r"([\d.]+) us", output_of([*ranks, str(program), *words]))
        rung = "in_turn" if "--in-turn" in words else "overlapped"
        return [[ladder, rung, words[0], max(times, key=float), "", ""]]
    found = RESULT.findall(output_of([str(program), *words, "--time"]))
    return [[ladder, rung, words[0], us, spread, error] for rung, error, us, spread in found]


def save(path: Path, rows: list[list[str]]) -> None:
    ladders = {row[0] for row in rows}
    lines = path.read_text(encoding="utf-8").splitlines()[1:] if path.exists() else []
    kept = [row for row in csv.reader(lines, delimiter="\t") if row[0] not in ladders]
    ordered = sorted(kept + rows, key=lambda row: list(RUNS).index(row[0]))
    path.write_text("".join("\t".join(row) + "\n" for row in [COLUMNS, *ordered]), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ladders", nargs="*", metavar="LADDER", help=", ".join(RUNS))
    parser.add_argument("--output", type=Path)
    options = parser.parse_args()
    if unknown := set(options.ladders) - set(RUNS):
        parser.error(f"no such ladder: {', '.join(sorted(unknown))}")
    rows, failures = [], 0
    with tempfile.TemporaryDirectory() as folder:
        with ThreadPoolExecutor() as pool:
            builds = {
                each: pool.submit(build, each, Path(folder)) for each in options.ladders or RUNS
            }
        for ladder, program in builds.items():
            try:
                measured = [
                    row
                    for run in RUNS[ladder]
                    for row in measure(ladder, program.result(), run.split())
                ]
            except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
                print(error, file=sys.stderr)
                failures += 1
                continue
            for _, rung, size, us, spread, _ in measured:
                print(
                    f"{ladder:12} {rung:19} {size:15} {us:>10} us", f"±{spread}%" if spread else ""
                )
            rows += measured
    if options.output:
        save(options.output, rows)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
