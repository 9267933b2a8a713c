"""Every form of the arithmetic instructions, against results recorded on an H100.

tests/conformance makes the program; docs/conformance.md describes it.
"""

import re
import sys

import pytest
from conftest import BUILD, REFERENCE, ROOT, engine_environment
from engines import ENGINES

sys.path.append(str(ROOT / "tests" / "conformance"))

import approximate
import forms
import microscaled
import program
import recording
import values

RECORDED = forms.recorded_forms()
MICROSCALED = list(forms.microscaled_forms())
UNFUSED = list(forms.unfused_forms())
FORMS = [*RECORDED, *MICROSCALED, *UNFUSED, forms.shared_product_form()]
DIGESTS = recording.read_digests(REFERENCE / "h100-instructions.txt")

# The engine, the threads in a block, and options. With one thread every value is uniform,
# so operations take their scalar form; with 16, half of each warp is inactive.
ROUTES = {
    **{name: (name, 256, []) for name in ENGINES},
    "compiled-half-warps": ("compiled", 16, []),
    "no-fast-paths": (None, 128, ["--no-fast-paths"]),
    "half-warps": (None, 16, []),
    "scalar": (None, 1, []),
}


@pytest.fixture(scope="module")
def run_forms(compile_cuda, warpwise, tmp_path_factory):
    """run_forms(route) -> each form's results."""
    folder = BUILD / "test-programs" / "conformance"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "conformance.cu").write_text(program.source(FORMS))
    (folder / program.MAIN.name).write_text(program.MAIN.read_text())
    flags = ["-gencode", "arch=compute_100a,code=compute_100a"]
    binary = compile_cuda(folder / "conformance.cu", flags=flags, arch=None, lineinfo=False)
    scratch = tmp_path_factory.mktemp("conformance")
    operands, results = scratch / "operands.bin", scratch / "results.bin"
    operands.write_bytes(values.all_tables())

    def run(route):
        variant, threads, options = ROUTES[route]
        environment = engine_environment(variant)
        done = warpwise("exec", *options, binary, operands, results, threads, env=environment)
        assert done.status == 0, done.stderr
        data = results.read_bytes()
        results.unlink()
        return program.results_of(FORMS, data)

    return run


@pytest.fixture(scope="module")
def plainest(run_forms):
    return run_forms("no-fast-paths")


def test_every_form_has_been_recorded():
    assert [form.name for form in RECORDED] == list(DIGESTS)


def test_every_arithmetic_opcode_has_forms():
    table = (ROOT / "src" / "engine" / "opcodes.def").read_text()
    section = table.split("/* Arithmetic */")[1].split("/*")[0]
    assert set(re.findall(r'"(\w+)"', section)) <= {name.split(".")[0] for name in DIGESTS}


def test_results_are_the_h100s(plainest):
    digests = {form.name: recording.digest(form, plainest[form]) for form in RECORDED}
    assert [name for name in digests if digests[name] != DIGESTS[name]] == []


def test_approximations_are_within_the_manuals_bounds(plainest):
    errors = {
        form.name: approximate.out_of_bounds(form, plainest[form])[:1]
        for form in RECORDED
        if form.approximate
    }
    assert errors
    assert {name: cases for name, cases in errors.items() if cases} == {}


def test_microscaled_formats_follow_the_manual(plainest):
    wrong = [
        form.name for form in MICROSCALED if list(plainest[form]) != microscaled.expected(form)
    ]
    assert wrong == []


def test_products_are_fused_only_where_it_is_safe(plainest):
    by_name = {form.name: rows for form, rows in plainest.items()}
    rounded = by_name["fusion.f32 rounded product"]
    assert rounded != by_name["fusion.f32 a*b+c"] == by_name["fused into two sums"]
    assert [form.name for form in UNFUSED if plainest[form] != rounded] == []


@pytest.mark.parametrize("route", [route for route in ROUTES if route != "no-fast-paths"])
def test_every_route_gives_the_same_bits(run_forms, plainest, route):
    results = run_forms(route)
    assert [form.name for form in results if results[form] != plainest[form]] == []
