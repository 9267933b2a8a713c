"""The accuracy command: that its measurements are complete, and that it is a working gate."""

import re
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

sys.path.insert(0, str(ROOT / "scripts"))

from accuracy_programs import RECORDING, all_cases, all_fixes, read_recording, recorded_sides
from accuracy_sets import WORTH_A_WARNING, measured_us

PAGE = "| `fp32` | kernels within 10% | 16 | **{}%** |  |\n"


def accuracy(*arguments):
    command = [sys.executable, ROOT / "scripts" / "accuracy.py", "--build", BUILD, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_every_case_is_measured():
    assert set(read_recording(RECORDING)) == set(recorded_sides())


def test_every_fix_still_applies(tmp_path):
    assert all_fixes()
    for fix in all_fixes():
        assert fix.apply(tmp_path).read_text() != fix.case.source.read_text()


def test_the_pairs_cover_every_rule_about_speed():
    rules = re.findall(r"^WW_RULE\((\w+)\)", (ROOT / "src/rules/rules.def").read_text(), re.M)
    about_bugs = {path.stem for path in (ROOT / "tests/programs/bugs").glob("*.cu")}
    about_speed = {rule.replace("_", "-") for rule in rules} - about_bugs
    assert {case.rule for case in all_cases() if case.rule} == about_speed


def test_a_third_of_the_pairs_gain_nothing():
    recording = read_recording(RECORDING)
    gains = [
        measured_us(recording[case.name, "before"]) / measured_us(recording[case.name, "after"])
        for case in all_cases()
        if case.rule
    ]
    assert len(gains) >= 40
    assert 3 * sum(gain < WORTH_A_WARNING for gain in gains) >= len(gains)


def test_a_figure_worse_than_the_recorded_one_fails(tmp_path):
    page = tmp_path / "accuracy.md"
    page.write_text(PAGE.format(0))
    assert accuracy("--page", page, "--record", "fp32").returncode == 0
    now = float(re.search(r"\*\*([\d.]+)%", page.read_text())[1])
    assert now > 50
    assert accuracy("--page", page, "fp32").returncode == 0
    page.write_text(PAGE.format(now + 3))
    done = accuracy("--page", page, "fp32")
    assert done.returncode == 1
    assert "WORSE" in done.stdout


def test_a_case_that_changed_since_it_was_measured_is_refused(tmp_path):
    recording = tmp_path / "h100.csv"
    recording.write_text(RECORDING.read_text().replace("saxpy,20x1x1", "saxpy,21x1x1"))
    done = accuracy("--recording", recording, "saxpy_tiny")
    assert done.returncode == 2
    assert "measure it again" in done.stderr


@pytest.mark.parametrize("names", [["nothing"], ["pairs", "saxpy_tiny"]])
def test_a_choice_of_nothing_is_an_error(names):
    done = accuracy(*names)
    assert done.returncode == 2
    assert "program or case" in done.stderr
