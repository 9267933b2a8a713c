"""The programs that accuracy is judged on, their builds, and what a GPU measured for them.

tests/accuracy/cases.cuh has the convention for a case. A set is a folder beside it. In
`followed`, CASE.KERNEL.RULE.patch makes the fix that a warning asked for in another set's case.
"""

import csv
import hashlib
import os
import re
import shutil
import subprocess
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "tests" / "accuracy"
REFERENCE = ROOT / "tests" / "reference"
RECORDING = FOLDER / "h100.csv"
COLUMNS = ("case", "side", "kernel", "grid", "block", "launches", "ns", "spread")
NVCC_FLAGS = ("-O3", "-lineinfo", "-arch=sm_90", "-cudart=shared")
DECLARATION = re.compile(r'^(CASE|TUNED|PAIR|HOST_PAIR)\((\w+)(?:,\s*"([\w-]+)")?\)', re.M)

Row = dict[str, str]


class AccuracyError(Exception):
    """Something stops a figure from being worked out."""


@dataclass(frozen=True)
class Case:
    """`kind` is the macro that declares it. Only a pair has a `rule`."""

    source: Path
    kind: str
    name: str
    rule: str


def all_cases() -> list[Case]:
    cases = [
        Case(source, *declaration)
        for source in sorted(FOLDER.glob("*/*.cu"))
        for declaration in DECLARATION.findall(source.read_text(encoding="utf-8"))
    ]
    names = [case.name for case in cases]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise AccuracyError(f"more than one case is named {', '.join(repeated)}")
    return cases


@dataclass(frozen=True)
class Fix:
    """A patch that follows what `rule` said about one kernel of a case."""

    patch: Path
    case: Case
    kernel: str
    rule: str

    @property
    def name(self) -> str:
        return self.patch.stem

    def apply(self, folder: Path) -> Path:
        """A copy of the case's source with the fix made, in a folder where it can be built."""
        source = folder / "fixed" / f"{self.name}.cu"
        source.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(FOLDER / "cases.cuh", folder)
        run("patch", "--fuzz=0", "--output", source, self.case.source, self.patch)
        return source


def all_fixes() -> list[Fix]:
    cases = {case.name: case for case in all_cases()}
    fixes = []
    for patch in sorted(FOLDER.glob("followed/*.patch")):
        words = patch.stem.split(".")
        if len(words) != 3 or words[0] not in cases:
            raise AccuracyError(f"{patch} is not named CASE.KERNEL.RULE.patch after a known case")
        fixes.append(Fix(patch, cases[words[0]], words[1], words[2]))
    return fixes


def recorded_sides() -> list[tuple[str, str]]:
    """The name and side of all that is measured, in the order of the sources."""
    return [
        (case.name, side)
        for case in all_cases()
        for side in (("before", "after") if case.rule else ("before",))
    ] + [(fix.name, "after") for fix in all_fixes()]


def flags_of(source: Path, side: str) -> tuple[str, ...]:
    given = re.findall(rf"^// nvcc {side}: (.*)", source.read_text(encoding="utf-8"), re.M)
    return (*NVCC_FLAGS, *" ".join(given).split())


class Builder:
    """Builds each program once, and keeps it under a name that changes with its text."""

    def __init__(self, toolkit: Path, folder: Path) -> None:
        self.toolkit, self.folder = toolkit, folder
        self.locks: dict[Path, threading.Lock] = {}

    def path_of(self, source: Path, side: str) -> Path:
        digest = hashlib.sha256(repr(flags_of(source, side)).encode())
        headers = {*source.parent.glob("*.cuh"), *source.parent.parent.glob("*.cuh")}
        for path in (source, *sorted(headers)):
            digest.update(path.read_bytes())
        return self.folder / f"{source.stem.replace('.', '-')}-{digest.hexdigest()[:16]}"

    def build(self, source: Path, side: str = "before") -> Path:
        program = self.path_of(source, side)
        with self.locks.setdefault(program, threading.Lock()):
            if not program.exists():
                self.folder.mkdir(parents=True, exist_ok=True)
                draft = self.folder / f"draft-{os.getpid()}-{program.name}"
                run(self.toolkit / "bin" / "nvcc", *flags_of(source, side), source, "-o", draft)
                draft.rename(program)
        return program


def run(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """The standard output of a command that must succeed."""
    try:
        done = subprocess.run(
            command, env=env, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise AccuracyError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        output = (done.stdout + done.stderr)[-2000:]
        words = " ".join(map(str, command))
        raise AccuracyError(f"`{words}` ended with status {done.returncode}:\n{output}")
    return done.stdout


def read_table(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_recording(path: Path) -> dict[tuple[str, str], list[Row]]:
    """By case and side: a row for each kernel and shape, in order of first launch."""
    sides = defaultdict(list)
    for row in read_table(path):
        sides[row["case"], row["side"]].append(row)
    return dict(sides)
