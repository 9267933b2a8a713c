"""The engine's core: against an H100's results, the host's, and its own plainest route."""

import compare
import pytest
from conftest import REFERENCE, ROOT, engine_environment

RECORDED = (REFERENCE / "h100-engine.txt").read_text().splitlines()
NEED_LINKING = {"child_launches", "copies_from_kernels"}
NEED_SM_90 = {
    "bulk_copies",
    "copies_with_zero_fill",
    "global_atomics",
    "mbarrier_counts",
    "reductions_and_elections",
    "shared_atomics",
    "vector_atomics",
    "wide_atomics",
}


def recorded(without=()):
    return [line for line in RECORDED if line.split(":")[0] not in without]


@pytest.mark.parametrize(
    ("options", "simd"),
    [
        (["--threads=1"], ""),
        (["--threads=2"], ""),
        (["--threads=2", "--no-fast-paths"], ""),
        (["--threads=2"], "portable"),
        (["--threads=2"], "avx2"),
        (["--threads=2"], "compiled"),
    ],
    ids=["one-thread", "two-threads", "no-fast-paths", "portable", "avx2", "compiled"],
)
def test_every_case_matches_the_hardware(warpwise, compile_cuda, options, simd):
    program = compile_cuda("engine.cu", flags=["-rdc=true"])
    run = warpwise("exec", "--gpu=h100", *options, program, env=engine_environment(simd))
    assert run.stdout.splitlines() == RECORDED, run.stderr


@pytest.mark.parametrize(
    ("arch", "flags", "without"),
    [
        ("sm_90", ["-G"], NEED_LINKING),
        ("sm_75", ["--use_fast_math"], NEED_LINKING | NEED_SM_90),
        ("sm_120", [], NEED_LINKING),
    ],
    ids=["debug", "sm_75-fast-math", "sm_120"],
)
def test_other_builds_give_the_same(warpwise, compile_cuda, arch, flags, without):
    program = compile_cuda("engine.cu", arch=arch, flags=flags, lineinfo=False)
    run = warpwise("exec", program)
    # Among the special registers is the number of SMs, which is the modelled GPU's.
    differs = {"special_registers"} if arch != "sm_90" else set()
    printed = [line for line in run.stdout.splitlines() if line.split(":")[0] not in differs]
    assert printed == recorded(without | differs), run.stderr


def test_the_checkers_change_no_result_and_blame_only_the_one_race(analyse, compile_cuda):
    run = analyse("--gpu=h100", compile_cuda("engine.cu", flags=["-rdc=true"]))
    assert run.stdout.splitlines() == RECORDED, run.stderr
    blamed = {each["kernel"] for each in run.findings() if each["severity"] == "error"}
    assert blamed == {"stores_to_one_address"}


def test_a_failed_assertion_names_its_thread_and_fails_the_launch(warpwise, compile_cuda):
    run = warpwise("exec", compile_cuda("engine.cu", flags=["-rdc=true"]), "assertion")
    assert run.stdout == "cudaErrorAssert\n"
    assert "block: [1,0,0], thread: [3,2,0] Assertion `place() != 1035` failed." in run.stderr


def test_compiled_pieces_change_no_result_count_or_finding(analyse, compile_cuda):
    program = compile_cuda("compiled.cu")
    compiled = analyse("--threads=1", program, env=engine_environment("compiled"))
    plain = analyse("--threads=1", "--no-fast-paths", program)
    assert "generated code: yes" in compiled.stderr
    assert "generated code: no" in plain.stderr
    assert len(plain.stdout.splitlines()) == 4
    errors = {(f["rule"], f["kernel"]) for f in plain.findings() if f["severity"] == "error"}
    assert errors == {("out-of-bounds", "overrun"), ("uninitialized-read", "unwritten")}
    wanted, got = (compare.outcome(run.stdout, run.report) for run in (plain, compiled))
    assert compare.differences(wanted, got) == []


def test_programs_that_overrun_harmlessly_get_their_results(analyse, compile_cuda):
    run = analyse(compile_cuda("overruns.cu"))
    assert run.stdout == "10 11 0 0\n20 21 22 23\n20 21 7 8\n", run.stderr
    assert {each["kernel"] for each in run.findings("out-of-bounds")} == {"vector_tail", "one_more"}


def test_nvidias_header_libraries_work_and_raise_no_alarm(analyse):
    # Building through warpwise fetches cuRAND's headers if the toolkit lacks them.
    run = analyse("--fail-on=warning", ROOT / "tests" / "programs" / "headers.cu")
    assert [line.split()[0] for line in run.stdout.splitlines()] == ["PASS"] * 12, run.stdout
    assert run.status == 0, run.stderr
