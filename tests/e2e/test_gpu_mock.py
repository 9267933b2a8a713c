"""The GPU backend with no GPU. tests/gpu has a mock of the driver and CUPTI, and a program that
plays tapes through it: those that an H100 recorded, and the short ones that are written here."""

import functools
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, PROGRAMS, REFERENCE
from test_reference import GLOBAL_COUNTERS, NAMES, table

MOCK = BUILD / "tests" / "gpu"
SOURCE = PROGRAMS / "gpu" / "sampled.cu"
MACHINE = {
    "LD_LIBRARY_PATH": str(MOCK),
    "WARPWISE_CUPTI": str(MOCK / "libcuda.so.1"),
    "WARPWISE_BACKEND": "auto",
}
OUT, IN, GIGABYTE = 1 << 40, 2 << 40, 1 << 30
BUFFERS = [f"allocate device {OUT} {GIGABYTE}", f"allocate device {IN} {64 * GIGABYTE} 0000803f"]


pytestmark = pytest.mark.skipif(not MOCK.exists(), reason="built with no CUPTI, or no tests")


def line_of(path, mark):
    lines = path.read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if line.endswith((f"// {mark}", f"# {mark}"))]
    return number


def notices(run, kind):
    return "\n".join(each["message"] for each in run.report["notices"] if each["kind"] == kind)


def sectors_within(runs):
    """For each reference kernel, the worse error of its load and its store sectors."""
    return {
        row["kernel"]: max(
            abs(runs[row["program"]].kernel(row["kernel"])["counters"][counter] - int(row[metric]))
            / max(int(row[metric]), 1)
            for counter, metric in GLOBAL_COUNTERS.items()
            if counter.endswith("sectors")
        )
        for row in table("h100-large.csv")
    }


def check_schema(report):
    """Its imports are here, because the tests on a GPU need the rest of this file without them."""
    from test_report import SCHEMA, closed, jsonschema

    jsonschema.validate(report, closed(SCHEMA))


def kernel(name, blocks=1, threads=32, ns=1000):
    return f"{name} {blocks} 1 1 {threads} 1 1 0 0 40 {ns}"


def launch(name, blocks, threads, *arguments, ns=1000, stream=0, verb="launch"):
    values = " ".join(struct.pack("<q", each).hex() for each in arguments)
    return f"{verb} {stream} 1 {kernel(name, blocks, threads, ns)} {values}".strip()


COPY = launch("strided", 4, 256, OUT, IN, 1)


@pytest.fixture(scope="module")
def code(toolkit, tmp_path_factory):
    """sampled.cu in each form that a driver takes, from one run of nvcc."""
    folder = tmp_path_factory.mktemp("code")
    tools = toolkit / "bin"
    target = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
    run = functools.partial(subprocess.run, cwd=folder, check=True)
    run([tools / "nvcc", target, "-lineinfo", "-fatbin", "-keep", SOURCE])
    ptx = (folder / "sampled.ptx").read_text()
    (folder / "bare.ptx").write_text(re.sub(r"(?m)^\s*\.(loc|file)\s.*$", "", ptx))
    run([tools / "ptxas", "-arch=sm_90a", "bare.ptx", "-o", "bare.cubin"])
    return folder


@pytest.fixture(scope="module")
def play(analyse, code, tmp_path_factory):
    def run(*lines, options=(), load="library 1 sampled.fatbin", env=None, player=None):
        tape = tmp_path_factory.mktemp("tape") / "tape"
        tape.write_text("\n".join([load, *lines]))
        player = player or [MOCK / "play_tape"]
        return analyse(*options, *player, tape, cwd=code, env=MACHINE | (env or {}))

    return run


def test_a_huge_launch_gets_its_time_its_scaled_counts_and_a_finding(play):
    run = play(*BUFFERS, launch("strided", 1 << 20, 256, OUT, IN, 32, ns=7_000_000), "wait")
    assert run.status == 0, run.stderr
    check_schema(run.report)
    assert (run.report["backend"], run.report["gpu"]) == ("gpu", "h100")
    strided = run.kernel("strided")
    assert (strided["time"]["ns"], strided["time"]["source"]) == (7_000_000, "measured")
    assert strided["counters"]["global_load_sectors"] == 1 << 28
    assert strided["counters"]["global_store_sectors"] == 1 << 25
    assert strided["counters_source"] == "sampled"
    assert 0 < strided["sampling"]["blocks"] <= 512
    (finding,) = run.findings("uncoalesced-access")
    assert (finding["line"], finding["severity"]) == (line_of(SOURCE, "strided"), "warning")
    assert finding["evidence"].startswith("sampled: ")
    assert "times are measured, counts sampled" in run.stderr
    assert "outside the sampled blocks" in notices(run, "not-analysed")


def test_the_sample_is_fair_to_blocks_of_unequal_work(play):
    run = play(*BUFFERS, launch("triangular", 100_000, 32, OUT))
    exact = sum(block // 1000 for block in range(100_000))
    stores = run.kernel("triangular")["counters"]["global_store_requests"]
    assert stores == pytest.approx(exact, rel=0.02)


def test_launches_1_10_and_100_are_sampled_and_stand_for_the_rest(play):
    step = launch("counted_rounds", 1, 32, OUT, IN)
    rounds = [f"copy sync 0 {IN} 0 4 500 {count:02x}000000" for count in (3, 6, 12)]
    run = play(
        *BUFFERS, rounds[0], step, rounds[1], f"repeat 20 {step}", rounds[2], f"repeat 99 {step}"
    )
    counted = run.kernel("counted_rounds")
    assert (counted["launches"], counted["sampling"]["launches"]) == (120, 3)
    assert counted["time"]["ns"] == 120_000
    mean_rounds = (3 + 6 + 12) / 3
    assert counted["counters"]["global_load_requests"] == 120 * (mean_rounds + 1)
    assert sum(line["counters"]["global_load_requests"] for line in counted["lines"]) == 120 * 8
    assert [
        each["calls"] for each in run.report["host_calls"] if each["function"] == "cudaMemcpy"
    ] == [3]


def test_a_sample_leaves_nothing_behind(play):
    counter = f"allocate device {IN} 4 02000000"
    run = play(BUFFERS[0], counter, f"repeat 10 {launch('increments', 1, 1, IN, OUT)}")
    assert run.stdout == ""
    assert run.kernel("increments")["counters"]["global_store_requests"] == 10 * 3


def test_data_that_is_all_zero_is_remarked_on(play):
    run = play(*BUFFERS, COPY, launch("counted_rounds", 1, 32, OUT, OUT + 4096))
    assert "the samples of counted_rounds read nothing but zeros" in notices(run, "remark")


def test_variables_and_textures_come_from_the_driver(play):
    run = play(
        *BUFFERS,
        f"variable stride_setting {3 << 40} 4 08000000",
        launch("strided_by_variable", 1, 32, OUT, IN),
        "texture 5 32 4",
        launch("textured", 4, 32, OUT, 5),
        launch("textured", 2, 32, OUT, 6),
    )
    assert run.kernel("strided_by_variable")["counters"]["global_load_sectors"] == 32
    known, unknown = run.report["kernels"][1:]
    assert known["counters"]["global_store_requests"] == 4
    assert "does not know one of its textures" in unknown["sampling"]["why_not"]


def test_the_checks_see_the_last_block_and_races(play):
    short = f"allocate device {3 << 40} {4 * (256 * 50_000 - 7)}"
    run = play(
        *BUFFERS, short, launch("unguarded", 50_000, 256, 3 << 40), launch("racing", 9000, 64, OUT)
    )
    assert run.status == 1
    assert [each["line"] for each in run.findings("out-of-bounds")] == [
        line_of(SOURCE, "unguarded")
    ]
    assert run.findings("shared-race", "racing")


def test_blocks_that_wait_for_others_are_sampled_with_them(play):
    run = play(
        *BUFFERS,
        launch("chained", 100_000, 1, OUT),
        launch("with_grid_barrier", 700, 256, OUT, verb="cooperative"),
        launch("awaits_host", 1, 1, OUT),
    )
    assert run.status == 0, run.stderr
    assert run.kernel("chained")["counters"]["global_store_requests"] == 100_000
    assert run.kernel("with_grid_barrier")["sampling"]["blocks"] == 700
    assert "awaits_host: its blocks wait for the host" in notices(run, "not-analysed")


def test_what_cannot_be_emulated_keeps_its_time_and_occupancy(play):
    long_run = launch("endless", 1, 32, OUT, 1 << 50)
    run = play(*BUFFERS, launch("unemulated", 1, 32), long_run, options=["--sample-time=1"])
    assert run.status == 0, run.stderr
    for name, reason in ("unemulated", "wgmma"), ("endless", "--sample-time"):
        entry = run.kernel(name)
        assert reason in entry["sampling"]["why_not"]
        assert (entry["time"]["ns"], entry["occupancy"]["theoretical"]) == (1000, 0.5)
        assert entry["counters"]["global_store_sectors"] is entry["lines"] is None


def test_the_budget_ends_the_sampling(play):
    long_runs = [launch("endless", blocks, 32, OUT, 1 << 50) for blocks in range(1, 7)]
    run = play(*BUFFERS, *long_runs, COPY, options=["--sample-time=1", "--threads=1"])
    assert "used up" in run.kernel("strided")["sampling"]["why_not"]


@pytest.mark.parametrize("gpu_fails", [False, True])
def test_a_fatal_fault_counts_only_if_the_gpu_has_it_too(play, gpu_fails):
    trouble = ["trouble faults"] * gpu_fails
    run = play(*BUFFERS, *trouble, launch("follows_pointer", 1, 32, IN), "wait")
    lines = [each["line"] for each in run.findings() if each["severity"] == "error"]
    assert lines == [line_of(SOURCE, "follows")] * gpu_fails
    assert ("where the GPU did not" in notices(run, "not-analysed")) != gpu_fails
    assert ("CUDA_ERROR_ILLEGAL_ADDRESS" in notices(run, "remark")) == gpu_fails


def test_a_wild_address_is_not_blamed_on_the_emulators_variables(play):
    far_above = f"allocate device {IN} 8 {struct.pack('<q', 0x7000 << 32).hex()}"
    run = play(far_above, "trouble faults", launch("follows_pointer", 1, 32, IN))
    (finding,) = run.findings("out-of-bounds")
    assert "in no allocation" in finding["message"]


def test_a_refused_launch_is_an_error_and_is_not_counted(play):
    run = play(*BUFFERS, "trouble refused", launch("strided", 1, 2000, OUT, IN, 1))
    (finding,) = run.findings("invalid-launch")
    assert "2000x1x1" in finding["message"]
    assert run.report["kernels"] == []


def test_a_stream_that_stays_busy_is_tried_again_later(play):
    busy = launch("strided", 4, 256, OUT, IN, 1, stream=1)
    run = play(*BUFFERS, "trouble blocked 1", busy, "trouble blocked 0", busy)
    assert run.kernel("strided")["sampling"]["launches"] == 1


def test_graphs_are_timed_and_captures_are_left_alone(play):
    captured = launch("unguarded", 4, 32, OUT, stream=1)
    graph = f"graph 1 {kernel('strided', 4, 256, 500)} {kernel('unguarded', 4, 32, 200)}"
    beside = launch("racing", 1, 64, OUT, stream=2)
    run = play(*BUFFERS, COPY, "capture 1", captured, beside, "capture 0", f"repeat 3 {graph}")
    assert run.status == 0, run.stderr
    assert (run.kernel("strided")["launches"], run.kernel("strided")["time"]["ns"]) == (4, 2500)
    assert run.kernel("strided")["counters"]["global_load_sectors"] == 4 * 128
    assert (run.kernel("unguarded")["time"]["ns"], run.kernel("unguarded")["registers"]) == (
        600,
        40,
    )
    assert "unguarded: launched only through graphs" in notices(run, "not-analysed")
    assert "racing: a stream was being captured" in notices(run, "not-analysed")


@pytest.mark.parametrize(
    "load",
    [
        "module 1 sampled.ptx",
        "module 1 sampled.sm_90a.cubin",
        "module 1 sampled.fatbin",
        "link sampled.ptx bare.cubin\nmodule 1 bare.cubin",
    ],
)
def test_code_that_is_loaded_at_run_time_gets_lines(play, load):
    run = play(*BUFFERS, launch("strided", 512, 256, OUT, IN, 32), "unload 1", load=load)
    assert [each["line"] for each in run.findings("uncoalesced-access")] == [
        line_of(SOURCE, "strided")
    ]
    assert run.kernel("strided")["registers"] < 40


def test_code_without_ptx_and_that_of_libraries_is_only_timed(play, tmp_path):
    bare = play(*BUFFERS, COPY, load="module 1 bare.cubin")
    assert "strided: no PTX came with its machine code" in notices(bare, "not-analysed")
    library = play(*BUFFERS, COPY, player=[shutil.copy(MOCK / "play_tape", tmp_path / "libcufft")])
    assert library.kernel("strided")["sampling"]["why_not"] == "cuFFT's own code"


@pytest.mark.parametrize("option", ["--sample-time=0", "--kernel=other"])
def test_times_alone_cannot_pass_a_gate(play, option):
    run = play(*BUFFERS, COPY, options=[option, "--fail-on=error"])
    assert run.kernel("strided")["time"]["ns"] == 1000
    assert option.split("=")[0] in run.kernel("strided")["sampling"]["why_not"]
    assert run.status == 2


def test_a_flood_is_timed_in_stretches_and_loses_no_total(play):
    run = play(*BUFFERS, f"repeat 200000 {COPY}")
    strided = run.kernel("strided")
    assert (strided["launches"], strided["sampling"]["launches"]) == (200_000, 6)
    assert strided["time"]["ns"] == pytest.approx(200_000 * 1000)
    assert strided["counters"]["global_load_sectors"] == 200_000 * 128
    assert strided["sampling"]["timed_launches"] < 200_000
    assert run.report["timeline"]["kernel_ns"] == pytest.approx(200_000 * 1000)
    assert [each["calls"] for each in run.report["host_calls"]] == [2, 200_000]
    assert "of 200,000 launches were timed" in notices(run, "remark")


def test_the_programs_own_timer_leaves_out_the_sample(play):
    long_run = launch("endless", 1, 32, OUT, 1 << 50)
    run = play(
        *BUFFERS, "event 1 0", long_run, "event 2 0", "elapsed 1 2", options=["--sample-time=1"]
    )
    true_ms, given_ms = map(float, run.stdout.split())
    assert 0 < given_ms <= true_ms - 200


def test_the_host_rules_see_measured_copies_and_migrations(play):
    upload = f"copy sync 0 {IN} 64 {8 << 20} 2000000"
    uploads = play(*BUFFERS, *[upload, COPY] * 10, "wait")
    assert uploads.report["timeline"]["source"] == "measured"
    assert uploads.report["timeline"]["copy_ns"] == pytest.approx(20e6)
    assert uploads.findings("redundant-copy")
    touch = launch("unguarded", 4096, 256, OUT, ns=3_000_000)
    moves = [touch, f"migrate in {4 << 20}", "wait", f"migrate out {4 << 20}"]
    managed = play(f"allocate managed {OUT} {4 << 20}", *moves * 3)
    assert managed.findings("managed-migration")


def test_ranges_ranks_and_a_killed_process(play):
    two = 'for r in 0 1; do OMPI_COMM_WORLD_RANK=$r "$0" "$1"; done'
    lines = ["range outer", COPY, COPY, "range", "wait", "trouble killed"]
    run = play(*BUFFERS, *lines, player=["sh", "-c", two, MOCK / "play_tape"])
    assert [(each["rank"], each["launches"]) for each in run.report["processes"]] == [
        (0, 2),
        (1, 2),
    ]
    assert [(each["name"], each["launches"]) for each in run.report["ranges"]] == [("outer", 4)]
    assert run.kernel("strided")["time"]["ns"] == 4000


def test_a_signal_keeps_the_times_and_names_what_was_running(play):
    run = play(*BUFFERS, COPY, "trouble endless", COPY, "trouble terminated")
    assert (run.status, run.kernel("strided")["sampling"]["timed_launches"]) == (3, 1)
    assert "a launch of strided was still running" in notices(run, "not-analysed")


def test_each_gpu_is_read_in_its_own_context(play):
    wider = [launch("strided", blocks, 256, OUT, IN, 1) for blocks in (600, 700)]
    run = play(*BUFFERS, COPY, "device 1", wider[0], "device 2", wider[1], options=["--threads=2"])
    sectors = [each["counters"]["global_load_sectors"] for each in run.report["kernels"]]
    assert sectors == [4 * 32, 600 * 32, 700 * 32]
    assert "also used the h200; occupancy and gains are for the h100" in notices(run, "remark")


def test_an_unknown_gpu_is_described_from_its_attributes(play):
    run = play(*BUFFERS, COPY, env={"MOCK_NAME": "NVIDIA H100 PCIe", "MOCK_SMS": "114"})
    assert (run.report["gpu"], run.report["calibrated"]) == ("h100-pcie", False)
    assert run.kernel("strided")["occupancy"]["theoretical"] == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"MOCK_VERSION": "12040"}, "for CUDA 12.4"),
        ({"MOCK_INIT_STATUS": "100"}, "sees no GPU"),
        ({"WARPWISE_CUPTI": "missing"}, "no CUPTI"),
        ({"CUDA_INJECTION64_PATH": "other.so"}, "another profiler is attached"),
    ],
)
def test_a_gpu_that_cannot_be_used_leaves_the_cpu(warpwise, tmp_path, change, reason):
    variables = MACHINE | change | {"XDG_CACHE_HOME": str(tmp_path)}
    automatic = warpwise("run", "--json=-", "true", env=variables)
    assert automatic.status == 0
    assert '"backend": "cpu"' in automatic.stdout
    assert "running on the CPU, because" in automatic.stderr
    forced = warpwise("run", "--backend=gpu", "true", env=variables)
    assert forced.status == 2
    assert reason in automatic.stderr
    assert reason in forced.stderr


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="this machine has a driver")
def test_with_no_driver_the_cpu_is_used_without_a_word(warpwise):
    variables = {"WARPWISE_BACKEND": "auto", "LD_LIBRARY_PATH": ""}
    assert "running on the CPU" not in warpwise("run", "true", env=variables).stderr
    forced = warpwise("run", "--backend=gpu", "true", env=variables)
    assert forced.status == 2
    assert "no NVIDIA driver is installed" in forced.stderr


def test_naming_a_gpu_asks_for_the_emulator(analyse):
    assert analyse("true", env=MACHINE).report["backend"] == "gpu"
    assert analyse("--gpu=t4", "true", env=MACHINE).report["backend"] == "cpu"


def test_a_profiler_within_the_program_is_an_error(play):
    run = play(*BUFFERS, COPY, env={"MOCK_SUBSCRIBED": "1"})
    assert run.status == 2
    assert "another profiler is attached" in notices(run, "unsupported")


def largest_fatbin(program, path):
    subprocess.run(["objcopy", "-Obinary", "-j.nv_fatbin", program, path], check=True)
    rest, fatbins = path.read_bytes(), []
    while rest:
        size = sum(struct.unpack_from("<HQ", rest, 6))
        fatbins.append(rest[:size])
        rest = rest[size:].lstrip(b"\0")
    path.write_bytes(max(fatbins, key=len))
    return path


@pytest.fixture(scope="module")
def replays(play, compile_cuda, tmp_path_factory):
    """The reference programs at their large size, as an H100 ran them."""
    runs = {}
    for name in NAMES:
        program = compile_cuda(REFERENCE / "programs" / f"{name}.cu")
        fatbin = largest_fatbin(program, tmp_path_factory.mktemp(name) / "code")
        tape = (REFERENCE / "tapes" / f"{name}.tape").read_text()
        runs[name] = play(tape, load=f"library 1 {fatbin}")
        assert runs[name].status == 0, runs[name].stderr
    return runs


def test_replayed_launches_have_the_hardwares_times_and_sectors(replays):
    errors = []
    for row in table("h100-large.csv"):
        measured = replays[row["program"]].kernel(row["kernel"])["time"]
        errors.append(abs(measured["ns"] / float(row["duration_without_cache_flush"]) - 1))
    assert sorted(errors)[len(errors) // 2] <= 0.05
    sectors = sectors_within(replays)
    assert sum(error <= 0.05 for error in sectors.values()) >= 0.9 * len(sectors)


def test_replayed_launches_draw_their_warnings(replays):
    warned = {
        (each["rule"], each["kernel"])
        for run in replays.values()
        for each in run.findings()
        if each["severity"] == "warning"
    }
    assert {
        ("uncoalesced-access", "transpose_naive"),
        ("bank-conflict", "transpose_tiled"),
    } < warned
    assert {("pageable-copy", None), ("no-overlap", None)} < warned
    assert not {kernel for _, kernel in warned} & {"transpose_padded", "copy_float4"}


def test_a_replayed_training_loop_lists_its_kernels(play):
    tape = (REFERENCE / "tapes" / "training.tape").read_text()
    run = play(tape, load="")
    check_schema(run.report)
    launches = [line.split() for line in tape.splitlines() if line.startswith("launch ")]
    kernels = run.report["kernels"]
    assert sum(each["launches"] for each in kernels) == len(launches)
    assert sum(each["time"]["ns"] for each in kernels) == pytest.approx(
        sum(int(words[13]) for words in launches)
    )
    assert all(each["occupancy"]["theoretical"] for each in kernels)
