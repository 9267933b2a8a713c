"""Each rule fires where it should, with the right cause, and nowhere else."""

import re

import pytest
from conftest import PROGRAMS, REFERENCE, ROOT


def marks(name, word):
    """The text after each `// WORD: ` in a program, with its line."""
    lines = (PROGRAMS / name).read_text().splitlines()
    found = [(re.search(f"// {word}: (.*)", text), line) for line, text in enumerate(lines, 1)]
    return [(match[1], line) for match, line in found if match]


def expectation(text, line):
    kernel, rule, *cause = text.split(" ", 2)
    return kernel, rule, cause[0] if cause else None, line


EXPECTED = [expectation(*mark) for mark in marks("rules_speed.cu", "fires")]
LINE = dict(marks("rules_errors.cu", "at"))


@pytest.fixture(scope="module")
def speed(analyse, compile_cuda):
    run = analyse(compile_cuda("rules_speed.cu"))
    assert (run.status, run.stdout) == (0, "cudaSuccess\n"), run.stderr
    return run


@pytest.fixture(scope="module")
def errors(analyse, compile_cuda):
    program = compile_cuda("rules_errors.cu", flags=["-g"])
    return lambda *arguments: analyse(program, *arguments)


def related(finding):
    return {each["label"]: each["line"] for each in finding["related"]}


@pytest.mark.parametrize(("kernel", "rule", "cause", "line"), EXPECTED)
def test_fires_once_on_its_line(speed, kernel, rule, cause, line):
    (finding,) = speed.findings(kernel=kernel)
    assert (finding["rule"], finding["cause"], finding["line"]) == (rule, cause, line)
    assert finding["file"].endswith("rules_speed.cu")
    assert (finding["severity"], finding["gain"]) == ("note", None)


def test_fixed_kernels_and_near_misses_are_silent(speed):
    source = (PROGRAMS / "rules_speed.cu").read_text()
    assert len(speed.report["kernels"]) == source.count("__global__")
    assert {each["kernel"] for each in speed.findings()} == {each[0] for each in EXPECTED}


def test_occupancy_names_the_cliff(speed):
    (finding,) = speed.findings(kernel="much_shared")
    assert "10 of an SM's 64 warps" in finding["message"]
    assert "37,888 bytes of shared memory a block give 12 warps" in finding["help"]


def test_debug_build_is_the_only_speed_finding(analyse, compile_cuda):
    program = compile_cuda(REFERENCE / "programs" / "transpose.cu", flags=["-G"], lineinfo=False)
    assert [each["rule"] for each in analyse(program).findings()] == ["debug-build"]


@pytest.mark.parametrize(
    ("case", "kernel", "words"),
    [
        ("fill", "fill", "4-byte write just past the end of `out`, a device allocation of 4,000"),
        ("previous", "previous", "4-byte read 4 bytes before the start of `in`"),
        ("previous_unsigned", "previous_unsigned", "unsigned 32-bit index went below zero"),
        ("last_row", "last_row", "index overflowed 32 bits"),
        ("small_tile", "small_tile", "past the end of `tile`, a shared array of 256 bytes"),
        ("count", "count", "4-byte update just past the end of `bins`"),
        ("null", "fill", "null pointer"),
    ],
)
def test_out_of_bounds(errors, case, kernel, words):
    run = errors(case)
    (finding,) = run.findings()
    assert (run.status, finding["rule"], finding["severity"]) == (1, "out-of-bounds", "error")
    assert (finding["kernel"], finding["line"]) == (kernel, LINE[kernel])
    assert words in finding["message"]


def test_out_of_bounds_names_the_thread_and_the_host_lines(errors):
    (finding,) = errors("fill").findings()
    assert "thread (232,0,0) of block (3,0,0)" in finding["evidence"]
    assert related(finding) == {
        "allocated here": LINE["cudaMalloc"],
        "launched here": LINE["launch"],
    }
    assert related(errors("previous").findings()[0])["allocated here"] == LINE["second cudaMalloc"]
    assert related(errors("last_row").findings()[0])["allocated here"] == LINE["third cudaMalloc"]
    assert related(errors("small_tile").findings()[0])["declared here"] == LINE["tile"]


def test_misaligned_address(errors):
    run = errors("wide_load")
    (finding,) = run.findings()
    assert (run.status, finding["rule"]) == (1, "misaligned-address")
    assert finding["line"] == LINE["wide_load"]
    assert "not a multiple of 16" in finding["message"]


def test_deadlock(errors):
    run = errors("two_barriers")
    assert (run.status, [each["rule"] for each in run.findings()]) == (1, ["deadlock"])


def test_accesses_at_the_very_edge_are_silent(errors):
    run = errors("good")
    assert (run.status, run.findings(), run.report["notices"]) == (0, [], [])


def test_the_page_of_rules_is_fresh(warpwise):
    page = warpwise("explain", "--all").stdout
    assert page == (ROOT / "docs" / "rules.md").read_text(), "warpwise explain --all >docs/rules.md"


def test_every_rule_is_explained(warpwise):
    names = re.findall(r"^([a-z-]+)  ", warpwise("explain").stdout, re.MULTILINE)
    assert len(names) == (ROOT / "src" / "rules" / "rules.def").read_text().count("WW_RULE(")
    for name in names:
        text = warpwise("explain", name).stdout
        assert all(part in text for part in (name, "Why:", "Fix:", "Before:", "After:"))
    unknown = warpwise("explain", "conflict")
    assert unknown.status == 2
    assert "there is no rule `conflict`" in unknown.stderr
