"""Makes each fuzz target's first inputs, and its dictionary. They are not stored, so that they
follow the toolkit, the record's layout and the report's fields as those change."""

import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PROGRAM = HERE / "seeds.cu"
CASES = ["transpose", "sum", "wrong", "host"]
PTX_HEADER = ".version 9.0\n.target sm_90\n"
RECORD_LENGTH_AT = 32
# The words that a target's readers look for are in the string literals of these.
VOCABULARY = {
    "ptx": ["ptx", "engine"],
    "saved": ["report/formats", "report/view", "hardware"],
    "source": ["tune/source", "tune/edits"],
}

sys.path.insert(0, str(ROOT / "tests" / "conformance"))
import forms  # noqa: E402
import program  # noqa: E402


def run(*words):
    subprocess.run(list(map(str, words)), check=True)


def compiled_seeds(toolkit, work):
    nvcc = [toolkit / "bin" / "nvcc", "-lineinfo", "-arch=sm_90"]
    run(*nvcc, "-DSPILL", "-cudart=shared", "-keep", "-keep-dir", work, PROGRAM, "-o", work / "run")
    ptx, cubin = work / "seeds.ptx", work / "seeds.sm_90.cubin"
    yield "cubin", cubin.read_bytes()
    head, *kernels = re.sub(r"//.*|(?<=\s)\s+", "", ptx.read_text()).split(".visible .entry")
    for kernel in kernels:
        yield "ptx", f'{head}.visible .entry{kernel}.file 1 "a.cu"'.encode()

    small = work / "small.ptx"
    small.write_text(
        f"{PTX_HEADER}.address_size 64\n.visible .entry k() {{ ret; }}\n" + "//\n" * 99
    )
    run(toolkit / "bin" / "ptxas", "-arch=sm_90", "-lineinfo", small, "-o", work / "small.cubin")
    yield "cubin", (work / "small.cubin").read_bytes()
    images = [
        f"--image3=kind=ptx,sm=90,file={small}",
        f"--image3=kind=elf,sm=90,file={work / 'small.cubin'}",
    ]
    for mode in ("none", "speed", "size"):
        path = work / f"{mode}.fatbin"
        options = ["-64", "--compress-all", f"--compress-mode={mode}", f"--create={path}"]
        run(toolkit / "bin" / "fatbinary", *options, *images)
        yield "fatbin", path.read_bytes()


def shortened(node):
    """With only the first items of each list, since short inputs are fuzzed much faster."""
    if isinstance(node, dict):
        return {key: shortened(value) for key, value in node.items()}
    if isinstance(node, list):
        return [shortened(each) for each in node[: 2 if node and isinstance(node[0], dict) else 4]]
    return node[:40] if isinstance(node, str) else node


def compact(path):
    return json.dumps(shortened(json.loads(path.read_bytes())), separators=(",", ":")).encode()


def run_seeds(warpwise, work):
    settings = os.environ | {"WARPWISE_BACKEND": "cpu", "WARPWISE_HISTORY": "off"}
    for case in CASES:
        folder, report = work / case, work / f"{case}.json"
        for words in (
            ["run", "--record-dir", folder, work / "run", case],
            ["report", folder, "--json", report],
        ):
            subprocess.run([warpwise, *words], env=settings, capture_output=True, check=False)
        (record,) = (each.read_bytes() for each in folder.glob("*.record"))
        yield "record", record[: struct.unpack_from("<Q", record, RECORD_LENGTH_AT)[0]]
        yield "saved", compact(report)


def form_seeds():
    """One form of each arithmetic instruction."""
    by_opcode = {form.name.split(".")[0]: form for form in forms.recorded_forms()}
    for form in by_opcode.values():
        code = program.statement(form, 0, form.code).split('"')[1].replace("%1", "%0")
        yield "ptx", f"{PTX_HEADER}.entry k() {{ .reg .b64 %0; {code} }}".encode()


def stored_seeds():
    reports = [compact(path) for path in sorted(ROOT.glob("tests/saved/*.json"))]
    yield "saved", b"\f".join(reports)
    for target, pattern in [
        ("ptx", "tests/fuzz/readers/*.ptx"),
        ("saved", "tests/saved/*.gpu"),
        ("source", "tests/tuning/cases/*.cu"),
        ("source", "tests/fuzz/readers/*.cu"),
    ]:
        yield from ((target, path.read_bytes()) for path in sorted(ROOT.glob(pattern)))


def dictionary(target):
    words = set()
    for folder in VOCABULARY.get(target, []):
        for path in (ROOT / "src" / folder).rglob("*"):
            text = path.read_text() if path.suffix in (".c", ".def") else ""
            for literal in re.findall(r'(?<!#include )"([^"\\\n]+)"', text):
                words.update(word for word in literal.split() if len(word) < 40)
    return "".join(f'"{word}"\n' for word in sorted(words) if word.isascii())


def make(warpwise, toolkit, work):
    """Each target's seeds, as pairs of its name and bytes."""
    yield from compiled_seeds(toolkit, work)
    yield from run_seeds(warpwise, work)
    yield from form_seeds()
    yield from stored_seeds()
