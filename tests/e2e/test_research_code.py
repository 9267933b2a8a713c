"""One cause is one finding, in the user's own names, however the code is wrapped."""

import pytest
from marks import all_related, marks
from saved_reports import save

LINE = dict(marks("research_code.cu", "at"))


@pytest.fixture(scope="module")
def run(analyse, compile_cuda):
    program = compile_cuda("research_code.cu", flags=["-g"])
    return lambda *arguments, options=(): analyse(*options, program, *arguments)


def test_one_wrong_guard_is_one_finding(run):
    (finding,) = run("guard", 0b111).findings("out-of-bounds")
    assert (finding["line"], finding["line_count"]) == (LINE["first"], 3)
    assert sorted(all_related(finding, "the same cause")) == [LINE["second"], LINE["third"]]
    assert "more threads than elements" in finding["help"]


def test_a_helper_that_allocates_is_followed_to_its_caller(run):
    result = run("guard", 0b001)
    (finding,), (leak,) = result.findings("out-of-bounds"), result.findings("leak")
    assert all_related(finding, "allocated here") == [LINE["helper"]]
    assert all_related(finding, "which is called here") == [LINE["caller"]]
    assert (leak["line"], len(all_related(leak, "called from here"))) == (LINE["helper"], 3)


def test_other_mistakes_stay_apart_and_a_race_names_all_its_lines(run):
    result = run("others")
    causes = sorted(each["cause"] for each in result.findings("out-of-bounds"))
    assert causes == ["overrun", "underrun"]
    (race,) = result.findings("shared-race")
    assert race["line_count"] >= 3


@pytest.mark.parametrize(("now", "status"), [(0b011, 0), (0b001, 0), (0b010, 0), (0b111, 1)])
def test_a_baseline_knows_a_finding_until_it_spreads(run, tmp_path, now, status):
    baseline = save(tmp_path / "old.json", run("guard", 0b011).report)
    result = run("guard", now, options=["--baseline", baseline])
    assert result.status == status, result.stderr
    assert ("it is on 3 lines, and in the baseline on 2" in result.stderr) == bool(status)


@pytest.mark.parametrize(
    ("kernel", "rule", "words"),
    [
        ("first_column", "uncoalesced-access", "to read `matrix`"),
        ("every_eighth", "uncoalesced-access", "to write `mesh.state`"),
        ("scale", "slow-math", "`mesh.width` does not change"),
        ("classify", "local-memory", "declare `table` `const __grid_constant__`"),
    ],
)
def test_names_are_found_behind_macros_and_structures(run, kernel, rule, words):
    (finding,) = run("names").findings(rule, kernel)
    assert words in finding["message"] + finding["help"]


def test_long_chains_with_waits_are_about_the_waits(run):
    result = run("chains")
    assert [each["severity"] for each in result.findings("sync-in-loop")] == ["warning"]
    assert result.findings("serial-kernels") == []


def test_one_busy_thread_and_one_buffer_for_each_phase_draw_no_warning(run):
    result = run("phases")
    assert [each["severity"] for each in result.findings("leak")] == ["note"]
    assert "warning" not in [each["severity"] for each in result.findings("small-grid")]
