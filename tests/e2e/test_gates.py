"""Allow comments, baselines, `diff`, and the runs that are kept for the edit loop."""

import copy
import json
import re

import pytest
from saved_reports import COUNTS_ONLY, WITH_TIMES, load, save

SLOW = """\
__global__ void scale(float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[32 * i] = i;
}
__global__ void shift(float* to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[16 * i] = 2;
}
int main() {
    float *x, *lost;
    cudaMalloc(&x, 1 << 24);
    for (int i = 0; i < 20; i++)
        cudaMalloc(&lost, 1 << 10);
    scale<<<512, 256>>>(x);
    shift<<<512, 256>>>(x);
    return cudaFree(x);
}
"""
MOVED = "// Three\n// more\n// lines\n" + SLOW.replace("out[32 * i] = i;", "\tout[32*i] = i; // so")
MOVED = MOVED.replace("to[16 * i] = 2;", "to[16 * i] = 3;").replace("512, 256", "1024, 128")
ALLOWED = (
    SLOW.replace("out[32 * i]", "out[i]")
    .replace(
        "    to[", "    // warpwise: allow(uncoalesced-access) by design\n    // more\n    to["
    )
    .replace("10);", "10); /* warpwise: allow(alloc-in-loop, leak) */")
)


@pytest.fixture(scope="module")
def edits(analyse, tmp_path_factory):
    """The runs of a file and of two edits to it, by name, with a cache of their own."""
    folder = tmp_path_factory.mktemp("edits")
    where = {"cwd": folder, "env": {"XDG_CACHE_HOME": str(folder), "WARPWISE_HISTORY": "on"}}
    runs = {"where": where}
    for name, text in (("slow", SLOW), ("moved", MOVED), ("allowed", ALLOWED)):
        (folder / "app.cu").write_text(text, newline="\r\n")
        gate = ["--baseline", "slow.json", "--fail-on", "warning"] if name == "moved" else []
        runs[name] = analyse(*gate, "app.cu", **where)
        save(folder / f"{name}.json", runs[name].report)
    (folder / "app.cu").unlink()
    return runs


def warnings(report):
    return [each for each in report["findings"] if each["severity"] == "warning"]


def test_comments_allow_kernel_and_host_findings(warpwise, edits):
    run = edits["allowed"]
    reasons = {each["rule"]: each["reason"] for each in run.report["allowed"]}
    assert (reasons["uncoalesced-access"], reasons["leak"]) == ("by design", "")
    assert not run.findings("uncoalesced-access") + run.findings("leak")
    assert f"{len(reasons)} allowed by comments" in run.stderr
    sarif = warpwise("report", "allowed.json", "--sarif", "-", **edits["where"]).stdout
    results = json.loads(sarif)["runs"][0]["results"]
    assert {each["ruleId"] for each in results if "suppressions" in each} == set(reasons)


def test_a_comment_allows_only_its_rule_and_its_line(analyse, tmp_path):
    text = SLOW.replace("threadIdx.x;", "threadIdx.x; // warpwise: allow(uncoalesced-access)")
    text = text.replace("= 2;", '= sizeof "// warpwise: allow(uncoalesced-access)";')
    (tmp_path / "app.cu").write_text(text.replace("10);", "10); // warpwise: allow(lek)"))
    run = analyse(tmp_path / "app.cu")
    assert (run.report["allowed"], len(run.findings("uncoalesced-access"))) == ([], 2)
    assert "allow(lek) names no rule; did you mean `leak`?" in run.stderr


def test_a_baseline_survives_moved_and_edited_lines(warpwise, edits):
    run, known = edits["moved"], len(warnings(edits["slow"].report))
    assert (run.status, known >= 3) == (0, True)
    assert f"no new errors or warnings; {known} in the baseline" in run.stderr
    assert warpwise("report", "moved.json", "--fail-on", "warning", **edits["where"]).status == 1
    gate = ["--baseline", "allowed.json", "--fail-on", "warning"]
    assert warpwise("report", "slow.json", *gate, **edits["where"]).status == 1


def test_a_rerun_says_what_changed(warpwise, edits):
    assert "since the last run" not in edits["slow"].stderr
    assert "since the last run: fixed 0, new 0, " in edits["moved"].stderr
    line = re.search(r"fixed 1, new \d, [\d.]+x faster \(predicted\)\n$", edits["allowed"].stderr)
    diff = warpwise("diff", **edits["where"])
    assert diff.stdout.endswith(line[0])
    assert "fixed: warning[uncoalesced-access] app.cu:6 in scale" in diff.stdout
    assert re.search(r"^scale .*x faster +1 +1024, 128 -> 512, 256$", diff.stdout, re.MULTILINE)
    assert edits["allowed"].stderr.startswith(warpwise("report", **edits["where"]).stdout)


def test_the_kept_runs_are_bounded_and_never_needed(warpwise, tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path), "WARPWISE_HISTORY": "on"}
    assert "no run has been kept" in warpwise("report", env=cache).stderr
    for number in range(53):
        warpwise("run", "true", number, env=cache)
    assert len(list((tmp_path / "warpwise" / "runs").iterdir())) == 50
    assert json.loads(warpwise("report", "--json", env=cache).stdout)["command"] == ["true", "52"]
    assert warpwise("run", "true", env=cache | {"XDG_CACHE_HOME": "/dev/null"}).status == 0


def first(report, key, name):
    return next(each for each in report[key] if name in (each.get("name"), each.get("rule")))


def add_twin(report):
    report["findings"].append(first(report, "findings", "bank-conflict") | {"line": 99})


def rewrite_line(report):
    first(report, "findings", "bank-conflict")["quote"] = {"marked": "other[lane * 64] += weight;"}


def rename_kernel(report):
    first(report, "kernels", "columns")["name"] = "sum"
    for each in report["findings"]:
        each["kernel"] = "sum" if each["kernel"] == "columns" else each["kernel"]


def make_worse(report):
    first(report, "findings", "bank-conflict")["severity"] = "error"


def slow_down(report):
    first(report, "kernels", "spread")["time"]["ns"] *= 1.08


def split_launch(report):
    kernel = first(report, "kernels", "spread")
    kernel["time"]["ns"] /= 2
    report["kernels"].append(copy.deepcopy(kernel) | {"grid": [1, 1, 1]})


def add_kernel(report):
    report["kernels"].append(first(report, "kernels", "spread") | {"name": "extra"})


def empty(report):
    report.update(kernels=[], findings=[])


def cut(report):
    report["program"]["complete"] = False


def crash(report):
    report["program"]["exit_status"] = 1


def change_gpu(report):
    report["gpu"] = "t4"


@pytest.mark.parametrize(
    ("change", "options", "status"),
    [
        (add_twin, "--fail-on warning", 1),
        (add_twin, "", 0),
        (rewrite_line, "--fail-on warning", 1),
        (rename_kernel, "--fail-on warning", 0),
        (make_worse, "", 1),
        (slow_down, "--fail-on-slowdown 5", 1),
        (slow_down, "--fail-on-slowdown 10%", 0),
        (slow_down, "--fail-on-slowdown soon", 2),
        (split_launch, "--fail-on-slowdown 1", 0),
        (add_kernel, "--fail-on-slowdown 5", 1),
        (empty, "--fail-on-slowdown 5", 2),
        (empty, "--fail-on error", 2),
        (cut, "--fail-on-slowdown 5", 2),
        (cut, "--fail-on-slowdown 5 --allow-incomplete", 0),
        (crash, "--fail-on-slowdown 5", 3),
        (change_gpu, "--fail-on-slowdown 5", 2),
    ],
)
def test_diff_as_a_gate(warpwise, tmp_path, change, options, status):
    report = load(WITH_TIMES)
    change(report)
    run = warpwise("diff", WITH_TIMES, save(tmp_path / "new.json", report), *options.split())
    assert run.status == status, run.stdout + run.stderr


def test_what_a_run_did_not_reach_is_not_fixed(warpwise, tmp_path):
    report = load(WITH_TIMES) | {"findings": []}
    cut(report)
    run = warpwise("diff", WITH_TIMES, save(tmp_path / "new.json", report), "--json")
    findings = json.loads(run.stdout)["findings"]
    assert (findings["fixed"], len(findings["unchecked"]) > 2) == ([], True)
    assert "faster" not in run.stderr.splitlines()[-1]


def test_a_report_with_no_times_is_a_baseline_but_gives_no_speed(warpwise):
    assert warpwise("report", WITH_TIMES).status == 1
    assert (
        warpwise("report", WITH_TIMES, "--baseline", COUNTS_ONLY, "--fail-on", "warning").status
        == 0
    )
    run = warpwise("diff", COUNTS_ONLY, WITH_TIMES, "--fail-on-slowdown", 5)
    assert run.status == 2
    assert "the old report has no times" in run.stderr


def test_a_baseline_does_not_pass_on_nothing(warpwise):
    assert warpwise("run", "--baseline", WITH_TIMES, "true").status == 2
