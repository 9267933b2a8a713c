"""--quick, windows and limits, on the emulator and on the mock of a GPU."""

import signal
import subprocess

import pytest
from conftest import WARPWISE
from test_gpu_mock import BUFFERS, COPY, check_schema, code, notices, play  # noqa: F401


@pytest.fixture(scope="module")
def program(compile_cuda, library_flags):
    return compile_cuda("workflows.cu", flags=["-g", *library_flags])


def launches(run):
    return [(each["name"], each["launches"]) for each in run.report["kernels"]]


def problems(run):
    return {(each["rule"], each["kernel"]) for each in run.findings() if each["severity"] != "note"}


def errors(run):
    return {each["rule"] for each in run.findings() if each["severity"] == "error"}


def test_quick_agrees_with_a_full_run_from_a_small_part_of_it(analyse, program):
    full = analyse("--no-checks", program, "benchmark")
    quick = analyse("--quick", program, "benchmark")
    check_schema(quick.report)
    assert launches(quick) == launches(full)
    assert problems(quick) == problems(full)
    for name, tolerance in ("strided", 0), ("uneven", 0.05):
        sampled, counted = quick.kernel(name), full.kernel(name)
        assert (sampled["counters_source"], counted["counters_source"]) == ("sampled", "counted")
        assert sampled["sampling"]["blocks"] < sampled["launches"] * sampled["grid"][0] / 10
        for counter in "ptx_thread_instructions", "global_store_sectors":
            assert sampled["counters"][counter] == pytest.approx(
                counted["counters"][counter], rel=tolerance
            )
        assert sampled["time"]["ns"] == pytest.approx(counted["time"]["ns"], rel=0.05)
    assert quick.report["timeline"]["kernel_ns"] == pytest.approx(
        full.report["timeline"]["kernel_ns"], rel=0.05
    )
    assert (full.stdout, quick.stdout.lstrip("-")) == ("1\n", "nan\n")
    assert (full.status, quick.status) == (0, 0)
    assert not quick.report["results_valid"]
    assert "results are invalid" in quick.stderr
    assert analyse("--quick", "--fail-on", "error", program, "benchmark").status == 2


def test_quick_runs_a_small_program_whole(analyse, program):
    run = analyse("--quick", program, "phases")
    assert (run.status, run.stdout) == (0, "set up\n12\n")
    assert run.report["results_valid"]
    assert {each["counters_source"] for each in run.report["kernels"]} == {"counted"}


def test_quick_does_not_blame_the_program_for_the_data_that_it_spoilt(analyse, program):
    run = analyse("--quick", program, "stale")
    assert (run.status, errors(run)) == (0, set())
    assert "scatter: it failed, perhaps only on data" in notices(run, "not-analysed")
    assert run.kernel("step")["counters"]["global_load_requests"] == 16384 * 8


def test_quick_still_finds_races_and_overruns(analyse, program):
    run = analyse("--quick", program, "wrong")
    assert (run.status, errors(run)) == (1, {"shared-race", "out-of-bounds"})


def test_quick_samples_blocks_that_wait_for_each_other_or_share_a_queue(analyse, program):
    run = analyse("--quick", program, "together")
    assert run.status == 0, run.stderr
    assert run.kernel("chained")["sampling"]["blocks"] < 16384 / 10
    assert run.kernel("queued")["counters"]["global_store_requests"] == 16384 * 8


@pytest.mark.parametrize(
    ("options", "case", "expected", "outside"),
    [
        ([], "phases", [("set_up", 1), ("step", 10), ("step", 1)], 0),
        (["--launch-skip", 8], "phases", [("step", 3), ("step", 1)], 8),
        (["--range", "early"], "phases", [("step", 4)], 8),
        (["--range", "late", "--launch-skip", 1], "phases", [("step", 5)], 7),
        (["--launch-limit", 12], "phases", [("set_up", 1), ("step", 10), ("step", 1)], 0),
        ([], "profiled", [("step", 10)], 2),
        (["--launch-skip", 0], "profiled", [("set_up", 1), ("step", 10), ("step", 1)], 0),
        (["--quick", "--range", "inner"], "profiled", [("step", 10)], 2),
    ],
)
def test_a_window_is_analysed_and_the_rest_only_runs(
    analyse, program, options, case, expected, outside
):
    run = analyse(*options, program, case)
    assert (run.status, run.stdout, errors(run)) == (0, "set up\n12\n", set())
    assert launches(run) == expected
    assert run.report["launches_outside_window"] == outside
    assert run.report["program"]["complete"]
    assert "forgotten" in run.report["never_launched"]
    assert not {"set_up", "step"} & set(run.report["never_launched"])
    assert "never launched" in run.stderr


def test_a_range_that_is_never_entered_is_an_error(analyse, program):
    run = analyse("--range", "erly", program, "phases")
    assert run.status == 2
    assert "no NVTX range named `erly`; it has `early`" in run.stderr


def test_the_launch_limit_stops_the_program_and_fails_a_gate(analyse, program):
    options = ["--launch-skip", 1, "--launch-limit", 3, program, "phases"]
    run = analyse(*options)
    assert (run.status, run.stdout, launches(run)) == (0, "set up\n", [("step", 3)])
    assert not run.report["program"]["complete"]
    assert analyse("--fail-on", "error", *options).status == 2
    assert analyse("--fail-on", "error", "--allow-incomplete", *options).status == 0


def test_the_time_limit_reports_a_launch_that_had_not_ended(analyse, program):
    run = analyse("--time-limit", 1.5, "--no-checks", "--threads", 1, program, "long")
    assert (run.status, run.stdout) == (0, "began\n")
    assert "--time-limit" in notices(run, "cut-short")
    assert run.kernel("endless")["counters"]["fp32_flops"] == pytest.approx(
        (1 << 24) * 256 * 2000 * 2, rel=0.05
    )


def test_the_time_limit_ends_a_command_and_its_children(warpwise):
    run = warpwise("exec", "--time-limit", 0.2, "sh", "-c", "sleep 600 | cat; echo late")
    assert (run.status, run.stdout) == (0, "")
    assert "stopped at --time-limit" in run.stderr


def test_quick_is_suggested_for_a_long_run(program):
    command = [WARPWISE, "run", "--backend", "cpu", "--threads", "1", program, "long"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
        line = run.stderr.readline().decode()
        run.send_signal(signal.SIGTERM)
        run.stderr.read()
    assert "minutes or more; --quick" in line


@pytest.mark.parametrize(
    "options",
    [["--time-limit", "0"], ["--time-limit", "1s"], ["--launch-limit", "0"], ["--range", ""]],
)
def test_a_bad_limit_is_refused(warpwise, options):
    run = warpwise("run", *options, "true")
    assert run.status == 2
    assert options[0] in run.stderr


@pytest.mark.parametrize(
    ("options", "before", "after", "expected", "complete"),
    [
        (["--launch-skip", 4], [], [], 2, True),
        (["--launch-limit", 4], [], [], 4, False),
        (["--range", "solve"], ["range solve"], ["range"], 3, True),
        ([], ["profiler start"], ["profiler stop"], 3, True),
    ],
)
def test_a_gpu_has_the_same_windows(play, options, before, after, expected, complete):  # noqa: F811
    tape = [*BUFFERS, COPY, COPY, *before, f"repeat 3 {COPY}", *after, COPY, "wait"]
    run = play(*tape, options=options)
    assert run.status == 0, run.stderr
    strided = run.kernel("strided")
    assert (strided["launches"], strided["time"]["ns"]) == (expected, 1000 * expected)
    assert strided["counters"]["global_load_requests"] == 32 * expected
    assert run.report["program"]["complete"] == complete
    assert run.report["never_launched"]
    assert "strided" not in run.report["never_launched"]
