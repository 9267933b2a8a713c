"""Every bug program has exactly the findings that its comments mark."""

import re
import sys

import pytest
from conftest import ROOT

sys.path.insert(0, str(ROOT / "scripts"))
import sanitizer
from bug_corpus import all_cases, flags_of

CASES = all_cases()
CORRECTNESS_RULES = {
    path.stem.replace("_", "-")
    for path in (ROOT / "src" / "rules").rglob("*.c")
    if re.search(r"\.finds_errors = true", path.read_text())
}
RECORDED = sanitizer.read(sanitizer.RECORDED)
# The rules that answer to each kind of error that compute-sanitizer reports.
ANSWERS = {
    "access": {"out-of-bounds", "misaligned-address", "use-after-free", "host-pointer"},
    "free": {"invalid-free"},
    "leak": {"leak"},
    "status": CORRECTNESS_RULES - {"leak"},
    "trap": {"unchecked-error"},
    "race": {"shared-race"},
    "uninitialized": {"uninitialized-read"},
    "barrier": {"barrier-divergence"},
}


@pytest.fixture(scope="module")
def run_case(analyse, compile_cuda, library_flags):
    """run_case("RULE:CASE") -> Run. Each case runs once."""
    runs = {}

    def run(name):
        (case,) = [each for each in CASES if str(each) == name]
        if name not in runs:
            runs[name] = analyse(
                compile_cuda(case.source, flags=[*library_flags, *flags_of(case.source)]), case.name
            )
        return runs[name]

    return run


def is_judged(case, finding):
    if finding["rule"] == "leak":
        return case.source.stem == "leak"
    return finding["rule"] in CORRECTNESS_RULES


@pytest.mark.parametrize("case", CASES, ids=str)
def test_findings_are_those_marked(run_case, case):
    run = run_case(str(case))
    findings = [each for each in run.findings() if is_judged(case, each)]
    found = sorted((each["rule"], each["severity"], each["line"] or 0) for each in findings)
    assert found == list(case.expected), run.stderr
    assert all(each["file"].endswith(case.source.name) for each in findings)
    assert run.status == any(severity == "error" for _, severity, _ in found), run.stderr


@pytest.mark.parametrize(
    "name", [name for name, row in RECORDED.items() if sanitizer.reported(row)]
)
def test_all_that_compute_sanitizer_finds_is_found(run_case, name):
    ours = {each["rule"] for each in run_case(name).findings()}
    kinds = " ".join(sanitizer.reported(RECORDED[name]).values()).split()
    missed = [kind for kind in kinds if not ours & ANSWERS[kind]]
    assert bool(missed) == (name in sanitizer.DISPUTED), missed


def test_the_page_of_bugs_is_fresh():
    page = (ROOT / "docs" / "bugs.md").read_text()
    assert page == sanitizer.page(), "scripts/sanitizer.py page >docs/bugs.md"


@pytest.mark.parametrize(
    ("name", "words", "labels"),
    [
        ("use-after-free:kernel", "of 256 bytes that has been freed", ["allocated", "freed"]),
        ("host-pointer:stack", "points into the host's stack", ["launched"]),
        ("host-pointer:heap", "points into the host's heap", ["launched"]),
        ("host-pointer:static_array", "points into the host's static data", ["launched"]),
        ("invalid-free:twice", "is already freed", ["allocated", "freed"]),
        ("invalid-free:pinned_as_device", "which `cudaFreeHost` releases", ["allocated"]),
        ("invalid-launch:much_shared", "65536 bytes of dynamic shared memory", []),
        ("invalid-launch:many_registers", "cannot hold 1024 threads of", []),
        ("bad-copy:past_static_array", "room for at most 512", []),
        ("bad-copy:doubles", "look like doubles", ["allocated", "read"]),
        ("stream-race:one_element_shared", "byte 2048 of a device allocation", ["the other work"]),
        ("leak:every_step", "10 buffers made here (2,560 bytes)", []),
    ],
)
def test_findings_say_what_and_where(run_case, name, words, labels):
    finding = run_case(name).findings(name.split(":")[0])[0]
    assert words in finding["message"]
    for label in labels:
        assert any(each["label"].startswith(label) for each in finding["related"]), label
