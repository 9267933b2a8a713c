"""The GPU backend on a real GPU: `make test-gpu`. What is compared with tests/reference needs an
H100. Each figure is printed, and with RECORD_TAPES=FOLDER the tapes for CI are made again."""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BUILD, PROGRAMS, REFERENCE, WARPWISE, Run
from endings import Place, start_lengthy
from test_gpu_mock import line_of, notices, sectors_within
from test_reference import NAMES, table

pytestmark = pytest.mark.gpu

NOBODY = 65534
SCRIPTS = PROGRAMS / "gpu"
MPI = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]


@pytest.fixture(scope="module")
def built(compile_cuda):
    """Every program by name, linked statically as nvcc does by default."""
    sources = {name: (REFERENCE / "programs" / f"{name}.cu", []) for name in NAMES}
    sources["features"] = ("gpu/features.cu", ["-g"])
    sources["endings"] = ("endings.cu", [])
    sources["windows"] = ("gpu/windows.cu", [])
    sources["flood"] = ("gpu/flood.cu", [])
    sources["libraries"] = ("gpu/libraries.cu", ["-lcublas", "-lcufft"])
    sources["ranks"] = ("gpu/ranks.cu", ["-ccbin=mpicxx"])

    def build(name):
        source, flags = sources[name]
        return compile_cuda(source, flags=flags, arch="native", cudart="static")

    with ThreadPoolExecutor() as pool:
        return dict(zip(sources, pool.map(build, sources), strict=True))


@pytest.fixture(scope="module")
def on_gpu(analyse):
    def run(*arguments, status=0):
        result = analyse("--backend=gpu", *arguments)
        assert result.status == status, result.stdout + result.stderr
        assert "PASS" in result.stdout
        assert "FAIL" not in result.stdout
        return result

    return run


@pytest.fixture(scope="module")
def large(on_gpu, built):
    runs = {name: on_gpu(built[name], "large") for name in NAMES}
    if runs["copy"].report["gpu"] != "h100":
        pytest.skip("the reference figures are an H100's")
    return runs


def findings(runs, *severities):
    return {
        (name, each["rule"], each["kernel"], each["line"])
        for name, run in runs.items()
        for each in run.findings()
        if each["severity"] in severities
    }


def test_kernel_times_are_those_of_ncu(large):
    errors = []
    for row in table("h100-large.csv"):
        measured = large[row["program"]].kernel(row["kernel"])["time"]
        assert measured["source"] == "measured"
        errors.append(abs(measured["ns"] / float(row["duration_without_cache_flush"]) - 1))
    within = sum(error <= 0.05 for error in errors)
    print(f"\ntimes: median error {statistics.median(errors):.2%}, worst {max(errors):.1%}")
    print(f"times: {within} of {len(errors)} within 5%")
    assert statistics.median(errors) <= 0.05


def test_scaled_sectors_are_those_of_ncu(large):
    errors = sectors_within(large)
    print(f"\nsectors: {sum(e <= 0.05 for e in errors.values())} of {len(errors)} within 5%")
    print("sectors: worst", sorted(errors.items(), key=lambda pair: -pair[1])[:5])
    assert sum(error <= 0.05 for error in errors.values()) >= 0.9 * len(errors)


def test_the_warnings_are_those_of_the_cpu_backend(large, analyse, built):
    with ThreadPoolExecutor(4) as pool:
        emulated = pool.map(lambda name: analyse("--no-checks", built[name], "large"), NAMES)
    emulated = dict(zip(NAMES, emulated, strict=True))
    on_cpu, measured = (findings(runs, "error", "warning") for runs in (emulated, large))
    print(f"\nwarnings: {len(on_cpu & measured)} on both backends")
    print(f"warnings: only on the CPU {on_cpu - measured}; only on the GPU {measured - on_cpu}")
    # The host's copies are measured on one side, so a gain near the bar may make only a note.
    assert not [kernel for _, _, kernel, _ in on_cpu ^ measured if kernel]
    assert on_cpu - measured <= findings(large, "note")
    assert measured - on_cpu <= findings(emulated, "note")


@pytest.fixture(scope="module", params=["this user", "an ordinary user"])
def kinds(request, built, tmp_path_factory):
    """Six kinds of program, run at once. An ordinary user gets a copy of all that is needed."""
    user = NOBODY if request.param == "an ordinary user" else None
    if user and os.geteuid():
        pytest.skip("this user is an ordinary one")
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o777)
        shutil.copytree(BUILD / "lib", home / "lib", symlinks=True)
        shutil.copytree(WARPWISE.parent, home / "bin")
        for path in [built["transpose"], built["libraries"], built["ranks"], *SCRIPTS.glob("*.py")]:
            shutil.copy(path, home)
        python = os.environ.get("GPU_PYTHON", sys.executable)
        commands = {
            "static": ["./transpose", "large"],
            "libraries": ["./libraries"],
            "ranks": [*MPI, "./ranks"],
            **{each: [python, f"{each}.py"] for each in ("training", "with_triton", "with_cupy")},
        }

        def run(kind):
            done = subprocess.run(
                ["bin/warpwise", "run", "--json", f"{kind}.json", *commands[kind]],
                cwd=home,
                env=os.environ | {"HOME": name, "XDG_CACHE_HOME": name, "USER": "tester"},
                user=user,
                group=user,
                capture_output=True,
                text=True,
                check=False,
            )
            print(f"\n{kind}, as {request.param}:\n{done.stderr}")
            report = json.loads((home / f"{kind}.json").read_text())
            return Run(done.returncode, done.stdout, done.stderr, report)

        with ThreadPoolExecutor() as pool:
            runs = dict(zip(commands, pool.map(run, commands), strict=True))

    def passed(kind):
        assert (runs[kind].status, runs[kind].report["backend"]) == (0, "gpu"), runs[kind].stderr
        assert "PASS" in runs[kind].stdout
        assert all(kernel["time"]["ns"] > 0 for kernel in runs[kind].report["kernels"])
        return runs[kind]

    return passed


def test_a_statically_linked_program(kinds):
    assert kinds("static").findings("uncoalesced-access", "transpose_naive")


def test_a_program_of_cublas_and_cufft(kinds):
    run = kinds("libraries")
    (finding,) = run.findings("uncoalesced-access")
    assert finding["line"] == line_of(SCRIPTS / "libraries.cu", "strided")
    reasons = {kernel["sampling"]["why_not"] for kernel in run.report["kernels"]}
    assert not run.findings("pageable-copy")
    assert reasons == {None, "cuBLAS's own code", "cuFFT's own code"}
    assert all(kernel["occupancy"]["theoretical"] for kernel in run.report["kernels"])


def test_a_pytorch_training_loop(kinds):
    run = kinds("training")
    (step,) = run.report["ranges"]
    assert (step["name"], step["count"]) == ("step", 10)
    assert sum(kernel["launches"] for kernel in run.report["kernels"]) > 100
    assert "PyTorch's own code" in notices(run, "not-analysed")
    assert not [each for each in run.findings() if each["severity"] == "error"]


def test_a_triton_kernel_gets_python_lines(kinds):
    (finding,) = kinds("with_triton").findings("uncoalesced-access", "transposed")
    assert finding["file"] == "with_triton.py"
    assert finding["line"] == line_of(SCRIPTS / "with_triton.py", "strided")


def test_a_cupy_kernel_gets_lines_where_it_has_ptx(kinds):
    run = kinds("with_cupy")
    assert [each["line"] for each in run.findings("uncoalesced-access", "with_lines")] == [3]
    assert "-lineinfo" in run.kernel("without_lines")["sampling"]["why_not"]


def test_two_mpi_ranks(kinds):
    run = kinds("ranks")
    launches = {each["rank"]: each["launches"] for each in run.report["processes"]}
    assert (launches[0], launches[1]) == (1, 2)
    assert run.kernel("add_one")["counters"]["global_load_sectors"] == 3 * 4096 * 32


@pytest.fixture(scope="module")
def feature(analyse, built):
    cases = "graphs managed variables textures waiting_blocks waiting_streams objects fault "
    cases = (cases + "refused threads reset children").split()
    with ThreadPoolExecutor(4) as pool:
        started = pool.map(lambda case: analyse("--backend=gpu", built["features"], case), cases)
    runs = dict(zip(cases, started, strict=True))

    def passed(case, status=0):
        assert runs[case].stdout.endswith("PASS\n"), runs[case].stdout + runs[case].stderr
        assert runs[case].status == status, runs[case].stderr
        return runs[case]

    return passed


def test_graphs_are_timed_and_never_sampled(feature):
    run = feature("graphs")
    assert run.kernel("add_one")["launches"] == 6
    assert run.kernel("add_one")["counters"]["global_load_sectors"] == 6 << 19
    assert run.kernel("in_graph")["sampling"]["timed_launches"] == 5
    assert run.kernel("in_graph")["sampling"]["why_not"] == "launched only through graphs"


def test_managed_memory_is_read_and_its_moves_are_seen(feature):
    run = feature("managed")
    assert run.kernel("add_step")["sampling"]["launches"] == 1
    assert run.kernel("add_one")["sampling"]["all_zero_launches"] == 0
    assert run.findings("managed-migration")


def test_variables_and_textures_come_from_the_driver(feature):
    assert feature("variables").kernel("by_variable")["counters"]["global_store_sectors"] == 32
    for name in "through_array", "through_line", "through_surface":
        assert feature("textures").kernel(name)["counters"]["global_store_requests"] == 16


def test_blocks_and_streams_that_wait(feature):
    assert all(each["sampling"]["launches"] for each in feature("waiting_blocks").report["kernels"])
    reasons = notices(feature("waiting_streams"), "not-analysed")
    assert "awaits_flag: its blocks wait for the host" in reasons
    assert "add_one: its stream stayed busy" in reasons


def test_a_fault_is_reported_only_when_the_gpu_has_it_too(feature):
    assert (
        "where the GPU did not" in feature("objects").kernel("calls_object")["sampling"]["why_not"]
    )
    assert feature("fault", status=1).findings("out-of-bounds", "wild")
    assert feature("refused", status=1).findings("invalid-launch")


def test_the_programs_own_timer_leaves_out_the_sample(on_gpu, built):
    run = on_gpu(built["features"], "timer")
    print(f"\ntimer: {run.stdout.split()[0]} ms")
    assert float(run.stdout.split()[0]) < 1
    assert [(each["name"], each["launches"]) for each in run.report["ranges"]] == [("timed", 1)]


def test_threads_resets_and_children(feature):
    assert feature("threads").kernel("add_one")["sampling"]["timed_launches"] == 1000
    assert [each["sampling"]["launches"] for each in feature("reset").report["kernels"]] == [1, 1]
    assert [each["launches"] for each in feature("children").report["processes"]] == [1, 1]


def test_a_source_file_is_built_and_run_with_nvidias_libraries(on_gpu):
    assert on_gpu(SCRIPTS / "libraries.cu").findings("uncoalesced-access")


def seconds_of(*command):
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


@pytest.mark.parametrize("name", os.environ.get("NCU_PROGRAMS", " ".join(NAMES)).split())
def test_it_takes_a_fifth_of_the_time_of_ncu(built, name):
    if not shutil.which("ncu") or os.geteuid():
        pytest.skip("this needs ncu, and permission to read counters")
    ours, _ = seconds_of(WARPWISE, "run", built[name])
    theirs, _ = seconds_of("ncu", "--clock-control", "none", "--set", "full", built[name])
    print(f"\n{name}: {ours:.2f} s, ncu {theirs:.2f} s, {theirs / ours:.1f} times as long")
    assert ours <= theirs / 5


def test_a_flood_of_launches_is_cheap_in_time_and_memory(built):
    def flood(launches, *before):
        seconds, output = seconds_of(*before, built["flood"], str(launches))
        return seconds, float(output.split()[0]), int(output.split()[1]) / 1024

    pairs = [(flood(100_000), flood(100_000, WARPWISE, "run")) for _ in range(5)]
    alone, ours = (
        [*map(statistics.median, zip(*side, strict=True))] for side in zip(*pairs, strict=True)
    )
    longer = flood(1_000_000, WARPWISE, "run")
    for name, figures in ("alone", alone), ("with us", ours), ("ten times as many", longer):
        print(
            "\nflood, {}: {:.3f} s in all, {:.3f} s of launches, {:.0f} MB".format(name, *figures)
        )
    assert ours[0] <= 1.25 * alone[0]
    assert longer[2] <= ours[2] + 16


@pytest.mark.skipif("RECORD_TAPES" not in os.environ, reason="RECORD_TAPES is not set")
def test_tapes_are_recorded(built):
    commands = {name: [built[name], "large"] for name in NAMES}
    commands["training"] = [os.environ.get("GPU_PYTHON", sys.executable), SCRIPTS / "training.py"]
    for name, command in commands.items():
        tape = Path(os.environ["RECORD_TAPES"]) / f"{name}.tape"
        recorder = BUILD / "tests" / "gpu" / "librecord_tape.so"
        variables = {"CUDA_INJECTION64_PATH": str(recorder), "TAPE": str(tape)}
        subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
        assert "\nlaunch " in tape.read_text()


class TestEndings:
    """What test_endings.py tries on the emulator, where the driver could make a difference."""

    @pytest.fixture
    def place(self, tmp_path):
        with Place(tmp_path, backend="gpu").left_clean() as own:
            yield own

    @pytest.mark.parametrize(
        ("options", "launches", "complete"),
        [
            (["--launch-skip=8"], 2, True),
            (["--launch-limit=4"], 4, False),
            (["--range=solve"], 3, True),
            ([], 5, True),
        ],
    )
    def test_windows(self, place, built, options, launches, complete):
        run = place.analyse(*options, built["windows"])
        assert (run.status, run.report["program"]["complete"]) == (0, complete), run.stderr
        kernel = run.kernel("strided")
        assert (kernel["launches"], kernel["sampling"]["timed_launches"]) == (launches, launches)
        assert kernel["counters"]["global_load_requests"] == 32 * launches

    @pytest.mark.parametrize(
        ("options", "send", "number"),
        [
            ([], os.killpg, signal.SIGINT),
            ([], os.kill, signal.SIGTERM),
            ([], os.kill, signal.SIGKILL),
            (["--time-limit=3"], os.kill, 0),
        ],
    )
    def test_stopped_while_a_kernel_runs(self, place, built, options, send, number):
        command = ["run", "--json=report.json", "--kernel=brief", *options, built["endings"]]
        process = start_lengthy(place, *command)
        send(process.pid, number)
        run = place.finish(process)
        if number == signal.SIGKILL:
            assert run.report is None
            return
        assert run.status == (3 if number else 0), run.stderr
        assert run.report["program"]["signal"] == (number or signal.SIGTERM)
        assert run.kernel("brief")["time"]["ns"] > 0
        assert run.report["other_kernels"] == [{"name": "lengthy", "launches": 1}]
        assert "a launch of lengthy was still running" in notices(run, "not-analysed")

    @pytest.mark.parametrize(("how", "status"), [("abort", 134), ("segv", 139), ("kill", 137)])
    def test_a_crash_while_a_kernel_runs(self, place, built, how, status):
        run = place.analyse("--kernel=brief", built["endings"], "die", how)
        assert (run.status, run.report["program"]["exit_status"]) == (3, status), run.stderr
        assert run.kernel("brief")["time"]["ns"] > 0
        assert run.kernel("brief")["counters"]["global_store_sectors"] == 4

    def test_forks_in_two_runs_at_once(self, place, built):
        modes = {"fork_first": 3, "fork_in_flight": 4}
        started = [place.start("run", f"--json={mode}", built["endings"], mode) for mode in modes]
        for process, (mode, launches) in zip(started, modes.items(), strict=True):
            run = place.finish(process, report=mode)
            assert run.status == 0, run.stderr
            assert run.kernel("brief")["sampling"]["timed_launches"] == launches
            assert run.kernel("brief")["counters"]["global_store_sectors"] == 4 * launches
