"""Each rule fires where it should, with the right cause, and nowhere else."""

import re

import pytest
from conftest import PROGRAMS, REFERENCE, ROOT
from marks import marks, related


def expectations(word, severity):
    found = marks("rules_speed.cu", word)
    return [(*text.split(" ", 2), line, severity) for text, line in found]


EXPECTED = expectations("fires", "warning") + expectations("notes", "note")
RULES = {rule for _, rule, *_ in EXPECTED}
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


def mistakes(run):
    return [each for each in run.findings() if each["severity"] == "error"]


def warnings(run, kernel=None):
    return [each for each in run.findings(kernel=kernel) if each["severity"] == "warning"]


@pytest.mark.parametrize(("kernel", "rule", "cause", "line", "severity"), EXPECTED)
def test_fires_once_on_its_line(speed, kernel, rule, cause, line, severity):
    (finding,) = speed.findings(rule, kernel)
    assert (finding["cause"], finding["line"], finding["severity"]) == (cause, line, severity)
    assert finding["file"].endswith("rules_speed.cu")
    best = max(finding["gain"] or 0, finding["gain_at_scale"] or 0)
    assert (best >= 1.05) == (severity == "warning")


def test_fixed_kernels_and_near_misses_draw_no_warning(speed):
    assert len(RULES) == 11
    warned = {(each["kernel"], each["rule"]) for each in warnings(speed) if each["rule"] in RULES}
    assert warned == {each[:2] for each in EXPECTED if each[-1] == "warning"}


@pytest.mark.parametrize("kernel", ["tiny_product", "tiny_map", "single_thread", "one_big_block"])
def test_a_small_input_is_no_small_grid(speed, kernel):
    assert kernel in {each["name"] for each in speed.report["kernels"]}
    assert speed.findings("small-grid", kernel) == []


def test_the_shape_of_a_small_grid_has_no_gain_at_scale(speed):
    found = speed.findings("small-grid") + speed.findings("tail-wave")
    assert {each["gain_at_scale"] for each in found} == {1}


@pytest.mark.parametrize(
    ("kernel", "rule", "words"),
    [
        ("much_shared", "low-occupancy", "writes only 512 bytes"),
        ("rare_path", "low-occupancy", "`__launch_bounds__(256, 4)` caps them at 64"),
        ("capped", "register-spill", "`__launch_bounds__(256)`"),
        ("few_strides", "small-grid", "about 64 blocks of 256 threads"),
        ("round_number", "tail-wave", "launch 264 blocks"),
        ("bare_literal", "double-precision", "write `0.5f`"),
        ("integer_power", "double-precision", "call `powf`"),
        ("cube", "slow-math", "`x * x * x`"),
        ("sine", "slow-math", "`__sinf`"),
        ("over_root", "slow-math", "`rsqrtf(x)`"),
        ("any_radius", "loop-overhead", "make `radius` a compile-time constant"),
    ],
)
def test_advice_is_in_the_users_terms(speed, kernel, rule, words):
    (finding,) = speed.findings(rule, kernel)
    assert words in finding["help"]


def test_33_registers_are_told_what_32_would_give(speed):
    (finding,) = speed.findings("low-occupancy", "just_over")
    assert re.match("33 registers .* 48 of an SM's 64 warps; 32 would give 64", finding["message"])
    assert re.match(
        r"`__launch_bounds__\(256, 8\)` .* spills \d+ bytes a thread to local memory, "
        "or nothing with .*enable_smem_spilling.* not worth it",
        finding["help"],
    )
    lines = (PROGRAMS / "rules_speed.cu").read_text().splitlines()
    assert "state[" in lines[related(finding)["most values are live here"] - 1]


def test_doubles_cost_more_on_a_consumer_gpu(speed):
    (finding,) = speed.findings("double-precision", "bare_literal")
    assert finding["gain_on_consumer"] > 2 * finding["gain_at_scale"]


def test_each_rung_of_a_ladder_is_told_the_next(speed, analyse, compile_cuda):
    ladder = analyse(compile_cuda(REFERENCE / "programs" / "reduction.cu"))
    for run, kernel, rule in [
        (speed, "flip_alone", "small-grid"),
        (speed, "flip_by_row", "small-grid"),
        (speed, "sum_alone", "small-grid"),
        (ladder, "reduce_interleaved", "divergent-branch"),
        (ladder, "reduce_strided", "bank-conflict"),
        (ladder, "reduce_sequential", "barrier-wait"),
        (ladder, "reduce_shuffle", "exposed-latency"),
    ]:
        assert warnings(run, kernel)[0]["rule"] == rule, kernel
    assert warnings(speed, "sum_of_vectors") == []


def test_debug_build_is_the_only_speed_finding(analyse, compile_cuda):
    program = compile_cuda(REFERENCE / "programs" / "transpose.cu", flags=["-G"], lineinfo=False)
    (finding,) = analyse(program).findings()
    assert (finding["rule"], finding["severity"]) == ("debug-build", "warning")
    assert finding["gain"] > 1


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
    (finding,) = mistakes(run)
    assert (run.status, finding["rule"], finding["severity"]) == (1, "out-of-bounds", "error")
    assert (finding["kernel"], finding["line"]) == (kernel, LINE[kernel])
    assert words in finding["message"]


def test_out_of_bounds_names_the_thread_and_the_host_lines(errors):
    (finding,) = mistakes(errors("fill"))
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
    assert (run.status, mistakes(run)) == (0, [])
    assert all("never launched" in each["message"] for each in run.report["notices"])


def test_the_page_of_rules_is_fresh(warpwise):
    page = warpwise("explain", "--all").stdout
    assert page == (ROOT / "docs" / "rules.md").read_text(), "warpwise explain --all >docs/rules.md"


def test_every_rule_is_explained(warpwise):
    names = re.findall(r"^([a-z-]+) +[A-Z`]", warpwise("explain").stdout, re.MULTILINE)
    assert len(names) == (ROOT / "src" / "rules" / "rules.def").read_text().count("WW_RULE(")
    for name in names:
        text = warpwise("explain", name).stdout
        assert all(part in text for part in (name, "Why:", "Fix:", "Before:", "After:"))
    unknown = warpwise("explain", "conflict")
    assert unknown.status == 2
    assert "there is no rule `conflict`" in unknown.stderr
