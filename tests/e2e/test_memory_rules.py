"""The rules about memory fire only where they should, with the right cause and weight."""

import re

import pytest
from conftest import PROGRAMS, REFERENCE
from marks import related

RULES = {
    "uncoalesced-access",
    "bank-conflict",
    "local-memory",
    "global-accumulator",
    "missed-reuse",
    "memory-placement",
    "constant-serialized",
    "atomic-contention",
    "narrow-access",
}
SOURCE = (PROGRAMS / "rules_memory.cu").read_text()
EXPECTED = [
    (match[2], match[3], match[4], line + bool(match[1]))
    for line, text in enumerate(SOURCE.splitlines(), 1)
    if (match := re.search(r"// fires( below)?: (\w+) ([\w-]+) (.*)", text))
]


def of_memory(run, kernel=None):
    return [each for each in run.findings(kernel=kernel) if each["rule"] in RULES]


@pytest.fixture(scope="module")
def run(analyse, compile_cuda):
    result = analyse(compile_cuda("rules_memory.cu"))
    assert (result.status, result.stdout) == (0, "cudaSuccess\n"), result.stderr
    return result


@pytest.mark.parametrize(("kernel", "rule", "cause", "line"), EXPECTED)
def test_fires_once_on_its_line(run, kernel, rule, cause, line):
    (finding,) = run.findings(rule, kernel)
    assert (finding["cause"], finding["line"]) == (cause, line)
    assert finding["file"].endswith("rules_memory.cu")


def test_fixed_kernels_and_near_misses_are_silent(run):
    assert len(run.report["kernels"]) == SOURCE.count("__global__")
    found = {(each["kernel"], each["rule"]) for each in of_memory(run)}
    assert found == {each[:2] for each in EXPECTED}
    assert {rule for _, rule in found} == RULES


def test_no_kernel_is_warned_twice_of_one_cause(run):
    warned = [each["kernel"] for each in of_memory(run) if each["severity"] == "warning"]
    assert len(warned) == len(set(warned))


@pytest.mark.parametrize(
    ("kernel", "least"),
    [
        ("swapped_product", 8),
        ("own_rows", 2),
        ("repeated_gather", 1.2),
        ("column_read", 1.2),
        ("indexed_array", 2),
        ("sum_in_place", 1.2),
        ("one_result", 2),
        ("one_byte", 2),
        ("four_floats", 1.05),
        ("global_taps", 1.2),
        ("may_alias", 1.2),
        ("host_lookups", 2),
        ("constant_lookup", 2),
        ("total_by_thread", 50),
        ("global_bins", 20),
    ],
)
def test_a_fix_that_pays_is_a_warning(run, kernel, least):
    (finding,) = of_memory(run, kernel)
    assert finding["severity"] == "warning"
    assert max(finding["gain"], finding["gain_at_scale"]) >= least


@pytest.mark.parametrize("kernel", ["shifted", "five_points"])
def test_a_fix_that_does_not_is_a_note(run, kernel):
    (finding,) = of_memory(run, kernel)
    assert finding["severity"] == "note"
    assert 0 < finding["gain_at_scale"] < 1.05


@pytest.mark.parametrize("kernel", ["gather", "left_edge"])
def test_no_gain_is_promised_for_a_fix_that_costs_more_elsewhere(run, kernel):
    (finding,) = of_memory(run, kernel)
    assert (finding["severity"], finding["gain"]) == ("note", None)


def test_waste_is_counted(run):
    (finding,) = of_memory(run, "strided")
    assert (finding["waste"], finding["waste_unit"]) == (128 * 128 // 32 * (32 - 4), "sectors")


def test_one_cause_on_two_lines_is_one_finding(run):
    (finding,) = of_memory(run, "structures")
    assert related(finding) == {"the same cause": finding["line"] + 1}


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("structures", "`bodies`"),
        ("own_rows", "give each row to a warp"),
        ("own_series", "store the data transposed"),
        ("ranked_bins", "add what that returns"),
        ("own_runs", "interleave"),
        ("sum_in_place", "write it to `out` once"),
        ("one_byte", "`uchar4`"),
        ("four_floats", "`float4`"),
        ("global_taps", "make `taps` a `__constant__` array"),
        ("constant_lookup", "declare `constant_table` `__device__`"),
        ("global_bins", "the same 64 elements of `bins`"),
    ],
)
def test_advice_is_in_the_users_names(run, kernel, words):
    (finding,) = of_memory(run, kernel)
    assert words in finding["message"] + finding["help"]


def test_bank_advice_is_the_fix_that_the_silent_kernels_have(run):
    (padded,) = of_memory(run, "column_read")
    assert "32 passes to read `tile`; 1 would do" in padded["message"]
    assert "`tile[32][32 + 1]`" in padded["help"]
    assert padded["help"].endswith("no conflict is left); `warpwise tune` can do it")
    (reused,) = of_memory(run, "column_pieces")
    assert "store it transposed" in reused["help"]
    assert related(padded)["declared here"] == padded["line"] - 4
    (swizzled,) = of_memory(run, "small_tile")
    assert "`[r][c ^ (r % 16)]`" in swizzled["help"]
    assert swizzled["help"].endswith("no conflict is left)")


def first_causes(run):
    causes = {}
    for each in run.findings():
        if each["severity"] == "warning":
            causes.setdefault(each["kernel"], each["cause"])
    return causes


def test_each_transpose_is_told_of_the_next(analyse, compile_cuda):
    run = analyse(compile_cuda(REFERENCE / "programs" / "transpose.cu"))
    assert first_causes(run) == {"transpose_naive": "swapped axes", "transpose_tiled": "padding"}
    assert "`tile[TILE][TILE + PAD + 1]`" in run.stderr
    assert "`__shared__` tile" in run.stderr


def test_each_product_is_told_of_the_next(analyse, compile_cuda):
    run = analyse(compile_cuda(REFERENCE / "programs" / "matmul.cu"))
    causes = {
        each["kernel"]: each["cause"] for each in of_memory(run) if each["severity"] != "note"
    }
    assert causes == {
        "matmul_swapped": "swapped axes",
        "matmul_naive": "shared tile",
        "matmul_tiled": "register tile",
    }


def test_without_line_information_findings_name_the_kernel(analyse, compile_cuda):
    run = analyse(compile_cuda(REFERENCE / "programs" / "transpose.cu", lineinfo=False))
    assert {(each["kernel"], each["file"], each["line"]) for each in of_memory(run)} == {
        ("transpose_tiled", None, None),
        ("transpose_naive", None, None),
    }
    assert "`-lineinfo`" in run.stderr
