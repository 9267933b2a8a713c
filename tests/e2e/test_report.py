"""The report as a whole: its JSON, its text, its exit status, and runs that are hard to record."""

import json
import os
import re
import shlex
import subprocess

import jsonschema
import pytest
from conftest import REFERENCE, ROOT, WARPWISE

SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())


def closed(schema):
    """The published schema allows later releases to add fields; this one does not."""
    if not isinstance(schema, dict):
        return schema
    copy = {key: closed(value) for key, value in schema.items()}
    return copy | {"additionalProperties": False} if "properties" in schema else copy


@pytest.fixture(scope="module")
def program(compile_cuda):
    return compile_cuda("rules_errors.cu", flags=["-g"])


@pytest.fixture(scope="module")
def valid(analyse):
    def run(*arguments, **keywords):
        result = analyse(*arguments, **keywords)
        jsonschema.validate(result.report, closed(SCHEMA))
        return result

    return run


def notices(run, kind):
    return [each for each in run.report["notices"] if each["kind"] == kind]


def test_lines_add_up_to_their_kernel(valid, compile_cuda):
    run = valid(compile_cuda(REFERENCE / "programs" / "transpose.cu"))
    assert run.report["program"] == {"exit_status": 0, "signal": None, "complete": True}
    assert len(run.report["kernels"]) == 3
    for kernel in run.report["kernels"]:
        assert kernel["time"]["ns"] > 0
        assert kernel["counters"]["dram_bytes"] == 4 * 512 * 512  # what is written stays in L2
        for name, total in kernel["counters"].items():
            if not name.endswith("_instructions"):  # the first few of a kernel have no line
                assert sum(line["counters"][name] for line in kernel["lines"]) == total, name
    (line,) = [each for each in run.kernel("transpose_tiled")["lines"] if each["line"] == 25]
    assert line["counters"]["shared_wavefronts"] == 512 * 512
    assert "\x1b" not in run.stderr


def test_the_manual_lists_every_counter():
    table = (ROOT / "src" / "record" / "counters.def").read_text()
    page = (ROOT / "docs" / "counters.md").read_text()
    rows = re.findall(r'WW_COUNTER\(\w+, "(\w+)", "(.*)"\)', table)
    assert len(rows) == table.count("WW_COUNTER(")
    for name, meaning in rows:
        assert f"| `{name}` | {meaning} |" in page


def test_a_killed_program_leaves_its_report(valid, program):
    run = valid(program, "killed", 5)
    assert run.status == 3
    assert run.report["program"] == {"exit_status": 137, "signal": 9, "complete": False}
    assert run.kernel("fill")["launches"] == 5
    assert "killed by signal 9" in run.stderr


def test_launches_of_one_shape_are_summed(valid, program):
    run = valid(program, "repeat", 50000)
    kernel = run.kernel("fill")
    assert (kernel["launches"], kernel["counters"]["global_store_sectors"]) == (50000, 200000)


def test_many_shapes_keep_their_totals(analyse, program):
    run = analyse(program, "shapes", 400)
    kernels = run.report["kernels"]
    assert [each["grid"][0] for each in kernels] == list(range(1, 401))
    assert all(each["counters"]["global_store_sectors"] == 4 for each in kernels)
    assert kernels[0]["lines"]
    assert kernels[-1]["lines"] is None
    assert len(run.stderr.splitlines()) < 30


def test_child_processes_merge(valid, program):
    run = valid(program, "children", 3)
    assert run.kernel("fill")["launches"] == 6
    assert sorted(each["launches"] for each in run.report["processes"] if each["launches"]) == [
        1,
        2,
        3,
    ]


def test_ranks_show_their_imbalance(valid, program):
    ranks = [
        f"PMI_RANK={rank} {shlex.quote(str(program))} repeat {times}"
        for rank, times in ((1, 3), (0, 1))
    ]
    run = valid("sh", "-c", "; ".join(ranks))
    assert [(each["rank"], each["launches"]) for each in run.report["processes"]] == [
        (0, 1),
        (1, 3),
    ]
    assert run.report["imbalance"] == 1.5
    assert re.search(r"rank 1 +3 +\d+ +75%", run.stderr)


def test_kernels_that_are_left_out_are_listed(valid, program):
    run = valid("--kernel", "^prev", program, "good")
    assert [each["name"] for each in run.report["kernels"]] == ["previous", "previous_unsigned"]
    assert {"name": "fill", "launches": 1} in run.report["other_kernels"]
    assert "not analysed: fill, " in run.stderr


def test_a_kernel_that_is_left_out_still_reports_its_crash(valid, program):
    run = valid("--kernel", "nothing", program, "null")
    assert (run.status, [each["rule"] for each in run.findings()]) == (1, ["out-of-bounds"])


def test_a_failed_assertion_is_placed(valid, program):
    run = valid(program, "checked")
    (notice,) = notices(run, "failed")
    assert (notice["kernel"], run.findings()) == ("checked", [])
    assert "threadIdx.x < limit" in notice["message"]
    assert "| assert(threadIdx.x < limit);" in run.stderr


def test_launches_after_a_trap_are_listed_as_not_run(valid, program):
    run = valid(program, "trapped")
    assert "trap" in notices(run, "failed")[0]["message"]
    assert [each["name"] for each in run.report["kernels"]] == ["trapped"]


@pytest.mark.parametrize(
    ("options", "case", "status"),
    [
        ("", "fill", 1),
        ("--fail-on warning", "fill", 1),
        ("--fail-on never", "fill", 0),
        ("--fail-on warning", "good", 0),
        ("", "checked", 0),
        ("--fail-on error", "checked", 3),
        ("--fail-on error", "killed", 3),
        ("", "no-launch", 0),
        ("--fail-on error", "no-launch", 2),
        ("--fail-on error --kernel nothing", "good", 2),
        ("--fail-on error --allow-incomplete", "no-launch", 0),
    ],
)
def test_exit_status(warpwise, program, options, case, status):
    assert warpwise("run", *options.split(), program, case).status == status


def test_source_is_quoted_safely(valid, tmp_path):
    source = tmp_path / "my kernel é.cu"
    lines = [
        b"\xef\xbb\xbf__global__ void spread(float* out) {",
        b"\t/* \xe6\xb1\x89\t*/ out[32 * threadIdx.x] = 1; // "
        b"\xba\xba\xd7\xd6 \x1b[2J \xe2\x80\xae",
        b"}",
        b"int main() { float* out; cudaMalloc(&out, 1 << 16); spread<<<1, 256>>>(out);",
        b"  return cudaFree(out); }",
    ]
    source.write_bytes(b"\r\n".join(lines))
    run = valid("--all", source.name, cwd=tmp_path, env={"LC_ALL": "C"})
    (finding,) = run.findings()
    assert (finding["file"], finding["line"]) == (source.name, 2)
    assert " 2 | /* 汉    */ out[32 * threadIdx.x] = 1; // ???? ?[2J ?\n" in run.stderr
    assert "   | " + " " * 12 + "^" * 21 + " lanes are 128 bytes apart\n" in run.stderr


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(program, no_colour, coloured):
    reader, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
    subprocess.run(
        [WARPWISE, "run", program, "fill"], stderr=terminal, env=environment, check=False
    )
    text = os.read(reader, 4096)
    os.close(terminal)
    os.close(reader)
    assert b"warpwise: " in text
    assert (b"\x1b[" in text) == coloured
