"""Runs programs of random kernels on every route through the engine, and prints what differs.

    python tests/fuzz/compare.py BUILD FOLDER cooperating-{1..200} faulty-{1..20} flow-{1..20}

Programs are built in FOLDER, once. With --gpu each also runs on this machine's GPU, and
FOLDER/h100-random.txt gets the lines that tests/reference keeps.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cooperating
import engines
import kernels

RECORDING = Path(__file__).resolve().parents[1] / "reference" / "h100-random.txt"
FLAGS = ["-w", "-fmad=false", "-maxrregcount=64", "-Xptxas=-O1"]
GENERATORS = {
    "cooperating": partial(cooperating.program, count=24),
    "faulty": partial(cooperating.program, count=24, faulty=True),
    "flow": partial(kernels.program, count=40),
}
PLAINEST = ["--threads=1", "--no-fast-paths"]


def source(name: str) -> str:
    kind, seed = name.split("-")
    return GENERATORS[kind](int(seed))


def flags(name: str) -> list[str]:
    """The host's side of a `flow` program is large, and runs briefly."""
    return FLAGS + ["-Xcompiler=-O0"] * name.startswith("flow")


def recording() -> dict[str, list[str]]:
    rows = [line.split() for line in RECORDING.read_text().splitlines() if line[0] != "#"]
    return {row[0]: row[1:] for row in rows}


def routes(build: Path, name: str) -> list[tuple[list[str], str]]:
    """Options and an engine. Only one thread runs a race in a repeatable order."""
    found = [(["--threads=1"], each) for each in engines.ENGINES if engines.can_run(build, each)]
    if not name.startswith("faulty"):
        found += [(["--threads=3"], ""), (["--threads=2", "--no-checks"], "")]
    return found


def outcome(stdout: str, report: dict) -> dict:
    """What must not depend on the route, by a name that says where to look."""
    found: dict = {f"output line {i}": line for i, line in enumerate(stdout.splitlines())}
    for kernel in report["kernels"]:
        launch = f"{kernel['name']} {kernel['grid']} {kernel['block']}"
        for line in [*kernel["lines"], kernel | {"line": "all"}]:
            found[f"counters of {launch}, line {line['line']}"] = line["counters"]
    for each in report["findings"]:
        if each["gain_of"] == "run":  # that depends on the host's own time
            continue
        where = f"finding {each['rule']} in {each['kernel']}, line {each['line']}"
        found.setdefault(where, []).append(each)
    return found


def differences(wanted: dict, got: dict, checked: bool = True) -> list[str]:
    found = []
    for key in wanted | got:
        a, b = wanted.get(key), got.get(key)
        if a == b or (key.startswith("finding") and not checked):
            continue
        if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
            a, b = next(pair for pair in zip(a, b, strict=True) if pair[0] != pair[1])
        if isinstance(a, dict) and isinstance(b, dict):
            a, b = ({k: v for k, v in x.items() if a.get(k) != b.get(k)} for x in (a, b))
        found.append(f"{key}: {a} became {b}")
    return found


def faults(name: str, emulate, build: Path, reference: list[str] | None) -> list[str]:
    """emulate(options, variant) gives a run's output and report."""
    stdout, report = emulate(PLAINEST, "")
    wanted, found = outcome(stdout, report), []
    if report["program"]["exit_status"] != 0 or reference not in (None, stdout.split()):
        found.append(f"printed {stdout.split()}, not {reference}")
    errors = {(f["rule"], f["kernel"]) for f in report["findings"] if f["severity"] == "error"}
    if name.startswith("cooperating") and errors:
        found.append(f"false alarms: {sorted(errors)}")
    if name.startswith("faulty") and not errors:
        found.append("no error was found")
    for options, variant in routes(build, name):
        got = outcome(*emulate(options, variant))
        changes = differences(wanted, got, "--no-checks" not in options)
        found += [f"{' '.join(options)} {variant}: {change}" for change in changes[:3]]
    return found


def check(name: str, given: argparse.Namespace) -> tuple[list[str], list[str] | None]:
    program, report = given.folder / name, given.folder / f"{name}-{os.getpid()}.json"
    if not program.exists():
        program.with_suffix(".cu").write_text(source(name))
        nvcc = ["nvcc", "-O3", "-arch=sm_90", "-lineinfo", "-cudart=shared", *flags(name)]
        subprocess.run([*nvcc, program.with_suffix(".cu"), "-o", program], check=True)
    run = partial(subprocess.run, capture_output=True, text=True, timeout=600, check=False)

    def emulate(options: list[str], variant: str) -> tuple[str, dict]:
        command = [given.build / "bin/warpwise", "run", "--gpu=h100", "--json", report, *options]
        ours = engines.environment(variant) | {"WARPWISE_BACKEND": "cpu", "WARPWISE_HISTORY": "off"}
        stdout = run([*command, program], env=os.environ | ours).stdout
        document = json.loads(report.read_text())
        report.unlink()
        return stdout, document

    on_gpu = given.gpu and not name.startswith("faulty")
    reference = run([program]).stdout.split() if on_gpu else recording().get(name)
    return faults(name, emulate, given.build, reference), reference


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="warpwise's build folder")
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="+", help="KIND-SEED, of " + ", ".join(GENERATORS))
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    failed = False
    with ProcessPoolExecutor(given.jobs) as pool:
        results = pool.map(partial(check, given=given), given.names)
        for name, (found, reference) in zip(given.names, results, strict=True):
            print(name, *found or ["agrees"], sep="\n  " if found else " ", flush=True)
            failed |= bool(found)
            if given.gpu and name.startswith("cooperating"):
                with (given.folder / RECORDING.name).open("a") as file:
                    print(name, *reference, file=file)
    return failed


if __name__ == "__main__":
    sys.exit(main())
