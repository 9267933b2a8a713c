"""What the report says of time: bounds, the roofline, gains, and where each figure comes from."""

import re

import pytest
from conftest import REFERENCE, ROOT


@pytest.fixture(scope="module")
def program(compile_cuda):
    return compile_cuda("speed.cu")


@pytest.fixture(scope="module")
def run(analyse, program):
    return analyse("--all", program)


def test_intensity_is_that_of_the_textbook(run):
    saxpy, iterate = (run.kernel(name)["roofline"] for name in ("saxpy", "iterate"))
    assert saxpy["flops_per_byte"] == pytest.approx(2 / 12, rel=0.02)
    assert saxpy["flops_per_access"] == pytest.approx(2 / 3, rel=1e-4)
    assert iterate["flops_per_byte"] == pytest.approx(800 / 8, rel=0.02)
    assert (saxpy["side"], iterate["side"]) == ("memory", "compute")
    assert saxpy["ridge"] == pytest.approx(66.9e12 / 3.352e12, rel=0.01)
    assert iterate["roof_flops_per_second"] == pytest.approx(66.9e12, rel=0.01)
    assert 0 < iterate["flops_per_second"] < iterate["roof_flops_per_second"]
    assert run.kernel("halves")["roofline"] is None
    assert re.search(r"^saxpy +memory +0\.667 +0\.167 +20\.0 ", run.stderr, re.MULTILINE)


def test_times_come_with_their_reasons(run):
    kernels = run.report["kernels"]
    assert sum(each["time"]["share"] for each in kernels) == pytest.approx(1, abs=1e-4)
    for kernel in kernels:
        terms = kernel["bounds_ns"]
        assert kernel["time"]["source"] == "predicted"
        assert kernel["time"]["bound"] == max(terms, key=terms.get)
    iterate = run.kernel("iterate")
    assert iterate["waves"] == pytest.approx(1024 / (132 * 8), rel=1e-4)
    assert iterate["instruction_mix"]["fp32"] == 400 * 8192
    assert run.kernel("halves")["time"]["bound"] == "launch"
    assert re.search(r"^iterate +fp32 9\d%", run.stderr, re.MULTILINE)


def test_the_source_of_the_times_is_named(run, analyse, program):
    assert run.report["calibrated"] is True
    assert "an emulated h100; times are predicted\n" in run.stderr
    saved = analyse("--gpu", ROOT / "tests" / "saved" / "format-1.gpu", program)
    assert saved.report["calibrated"] is False
    assert "(uncalibrated)" in saved.stderr
    assert saved.kernel("iterate")["time"]["ns"] > 3 * run.kernel("iterate")["time"]["ns"]


def test_a_warning_gives_its_gain(analyse, compile_cuda):
    run = analyse(compile_cuda(REFERENCE / "programs" / "transpose.cu"))
    (finding,) = run.findings("uncoalesced-access")
    ns = run.kernel("transpose_naive")["time"]["ns"]
    assert finding["saved_ns"] == pytest.approx(ns * (1 - 1 / finding["gain"]), rel=1e-3)
    assert finding["gain_at_scale"] > finding["gain"] > 1.5
    line = r"= gain: [\d.]+x for this kernel, [\d.]+ us of all kernels' [\d.]+ us; [\d.]+x at scale"
    assert re.search(line + r" \(predicted for h100\)", run.stderr)
    assert "warp instr" not in run.stderr


def test_notes_wait_for_all_and_name_the_consumer_gpu(analyse, tmp_path):
    source = tmp_path / "scale.cu"
    source.write_text(
        "__global__ void scale(float* x) {\n"
        "  float v = x[blockIdx.x * 256 + threadIdx.x];\n"
        "  v = ((((((0.3 * v + 0.1) * v + 0.7) * v + 0.9) * v + 0.2) * v + 0.6) * v + 0.4) * v;\n"
        "  x[blockIdx.x * 256 + threadIdx.x] = v;\n"
        "}\n"
        "int main() { float* x; cudaMalloc(&x, 1 << 20); cudaMemset(x, 0, 1 << 20);\n"
        "  scale<<<1024, 256>>>(x); return cudaFree(x); }\n"
    )
    short, whole = analyse(source), analyse("--all", source)
    (finding,) = short.findings("double-precision")
    assert (finding["severity"], finding["gain_on_consumer"] > 1.05) == ("note", True)
    assert "note[" not in short.stderr
    assert re.search(r"--all shows \d notes? \(1 would be a warning on a consumer", short.stderr)
    assert "note[double-precision]" in whole.stderr
    assert "= this would be a warning on a consumer GPU" in whole.stderr
