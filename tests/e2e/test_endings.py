"""Programs that are killed, fork or run short of something, and the command itself when it is.

After each test, `place` checks that no process and no temporary file is left.
"""

import contextlib
import fcntl
import mmap
import os
import shutil
import signal
import struct
import subprocess
import termios

import pytest
from conftest import PROGRAMS, ROOT, TIMEOUT_SECONDS
from endings import STOPPING, Place, on_small_disk, start_lengthy, wait_until

MEGABYTE = 1 << 20
TUNE = ["tune", "--edits=param", "--param=BLOCK=256", "--budget=10m", "slow.cu"]
# A compiler that leaves a temporary file and a child, and never ends.
STUCK_COMPILER = '#!/bin/sh\ntouch "$TMPDIR/half-written"\nsleep 1000\n'


@pytest.fixture(scope="module")
def program(compile_cuda):
    return compile_cuda("endings.cu")


@pytest.fixture
def place(tmp_path):
    with Place(tmp_path).left_clean() as own:
        yield own


@pytest.fixture
def sources(place):
    for name in ("slow.cu", "sizes.h", "case.cuh"):
        shutil.copy(ROOT / "tests" / "tuning" / "cases" / name, place.folder)
    return {path: path.read_bytes() for path in place.folder.iterdir() if path.is_file()}


def flops(run):
    return run.kernel("lengthy")["counters"]["fp32_flops"]


def tuners_logs(place):
    return [path.read_text() for path in place.cache.glob("warpwise/tune/*.json")]


def is_full(pipe):
    (waiting,) = struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))
    return waiting > fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) - 2 * mmap.PAGESIZE


class TestTheProgramEnds:
    @pytest.mark.parametrize(
        ("how", "status"), [("abort", 134), ("throw", 134), ("segv", 139), ("callback", 7)]
    )
    @pytest.mark.parametrize("checks", [[], ["--no-checks"]])
    def test_the_running_launch_keeps_its_counts(self, place, program, how, status, checks):
        run = place.analyse(*checks, program, "die", how)
        assert (run.status, run.report["program"]["exit_status"]) == (3, status), run.stderr
        assert not run.report["program"]["complete"]
        assert flops(run) > 0
        assert not run.findings()

    @pytest.mark.parametrize(("how", "words"), [("kill", "signal 9"), ("_exit", "status 7")])
    def test_with_no_warning_the_launch_is_named(self, place, program, how, words):
        run = place.analyse(program, "die", how)
        assert run.status == 3
        assert run.kernel("brief")["counters"]["global_store_sectors"] == 4
        assert words in run.stderr
        assert "a launch of lengthy was still running" in run.stderr

    @pytest.mark.parametrize("number", STOPPING)
    @pytest.mark.parametrize("send", [os.kill, os.killpg])
    def test_a_signal_keeps_the_counts(self, place, program, send, number):
        process = start_lengthy(place, "run", "--json=report.json", program)
        send(process.pid, number)
        run = place.finish(process)
        assert (run.status, run.report["program"]["signal"]) == (3, number), run.stderr
        assert flops(run) > 0

    def test_a_signal_reaches_what_a_script_started(self, place, program):
        script = ["sh", "-c", '"$@"; echo after', "sh", program]
        process = start_lengthy(place, "run", "--json=report.json", *script)
        process.terminate()
        assert flops(place.finish(process)) > 0

    def test_a_signal_ends_a_program_that_nobody_reads(self, place, program):
        process = place.start("run", "--json=report.json", program, "die", "chatter")
        assert [process.stdout.readline() for _ in range(2)] == ["brief\n", "ready\n"]
        wait_until(lambda: is_full(process.stdout))
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == 3
        assert flops(place.finish(process)) > 0

    def test_a_thread_that_exits_gives_the_status(self, place, program):
        run = place.analyse(program, "thread")
        assert run.report["program"]["exit_status"] == 7, run.stderr
        assert flops(run) >= 2 * 32 * 200000

    def test_a_closed_pipe_still_gives_the_report(self, place, program):
        reading, writing = os.pipe()
        os.close(reading)
        run = place.analyse(program, "plain", stdout=writing, stderr=writing)
        assert (run.status, run.report["program"]["signal"]) == (3, signal.SIGPIPE)
        run = place.run("run", "--json=-", "true", stdout=writing)
        assert (run.status, "Broken pipe" in run.stderr) == (2, True)
        os.close(writing)


class TestTheProgramForks:
    def test_before_cuda_starts(self, place, program):
        run = place.analyse(program, "fork_first")
        assert (run.status, run.stdout.count("brief")) == (0, 3)
        assert run.kernel("brief")["launches"] == 3

    def test_with_a_launch_in_flight(self, place, program):
        run = place.analyse(program, "fork_in_flight")
        assert run.status == 0, run.stderr
        assert "cudaErrorInitializationError\n" in run.stdout
        assert "2 children" in run.stdout
        assert (run.kernel("brief")["launches"], run.kernel("lengthy")["launches"]) == (4, 1)

    def test_a_child_that_outlives_it_is_in_the_report(self, place, program):
        run = place.analyse("--fail-on=error", "--time-limit=600", program, "leave", "late")
        assert (run.status, run.kernel("brief")["launches"]) == (0, 1), run.stderr

    def test_daemons_are_stopped(self, place, program):
        idle = place.start("exec", program, "leave", "deaf")
        busy = place.analyse("--fail-on=error", program, "leave", "busy")
        assert (busy.status, busy.report["program"]["complete"]) == (2, False)
        assert flops(busy) > 0
        idle = place.finish(idle)
        assert idle.status == 0
        assert "stopped `endings`, which the program left running" in idle.stderr

    def test_a_build_may_leave_a_server(self, place):
        assert place.run("build", "--", "sh", "-c", "sleep 1000 >&- 2>&- &").status == 0
        place.await_process("sleep")
        (server,) = place.processes()
        os.kill(server, signal.SIGKILL)


def test_descriptors_folder_and_environment_are_the_programs(place, program):
    """Another GPU's registers need ptxas, which the program must not meet as a child either."""
    run = place.analyse("--gpu=rtx5090", program, "rearrange", "own.txt")
    assert (run.status, run.stdout) == (0, "0 children\nbrief\n"), run.stderr
    assert run.report["gpu"] == "rtx5090"
    assert [bool(each["registers"]) for each in run.report["kernels"]] == [True, True]


def test_closed_standard_streams(place, program):
    run = place.analyse(program, "plain", before=["sh", "-c", '"$@" <&- >&- 2>&-', "sh"])
    assert (run.status, run.kernel("brief")["launches"]) == (0, 1)


class TestTheCommandEnds:
    @pytest.mark.parametrize("send", [os.kill, os.killpg])
    def test_killed_while_the_program_runs(self, place, program, send):
        script = ["sh", "-c", 'setsid sleep 1000 & "$@"; true', "sh", program]
        process = start_lengthy(place, "run", "--json=report.json", *script)
        send(process.pid, signal.SIGKILL)
        assert place.finish(process).report is None

    @pytest.mark.parametrize("number", [*STOPPING, signal.SIGKILL])
    @pytest.mark.parametrize(
        "command",
        [
            ["run", "slow.cu", "-ccbin", "./g++"],
            ["tune", "slow.cu", "--apply", "-ccbin", "./g++"],
            ["build", "--", "sh", "-c", "nvcc -ccbin ./g++ slow.cu; true"],
        ],
        ids=["run", "tune", "build"],
    )
    def test_stopped_while_building(self, place, sources, command, number):
        (place.folder / "g++").write_text(STUCK_COMPILER)
        (place.folder / "g++").chmod(0o755)
        process = place.start(*command)
        place.await_process("sleep")
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        run = place.finish(process)
        if number != signal.SIGKILL:
            assert run.status == 2
            assert ("by signal" if command[0] == "build" else "interrupted") in run.stderr

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
    def test_stopped_while_a_variant_is_tried(self, place, sources, program, number):
        build = "grep -q 256 sizes.h && sleep 1000; true"
        process = place.start(*TUNE[:-1], "--apply", f"--build={build}", f"--run='{program}' plain")
        place.await_process("sleep")
        os.killpg(process.pid, number)
        assert place.finish(process).status == (2 if number == signal.SIGINT else -number)
        assert {path: path.read_bytes() for path in sources} == sources
        assert ["failure" in log for log in tuners_logs(place)] == [False]

    def test_its_own_crash_is_told(self, place, program):
        process = start_lengthy(place, "exec", program)
        worker = max(
            pid
            for pid, name in place.processes().items()
            if name == "warpwise" and pid != process.pid
        )
        os.kill(worker, signal.SIGSEGV)
        run = place.finish(process)
        assert (run.status, "warpwise itself was ended" in run.stderr) == (2, True)

    def test_the_next_run_sweeps_only_what_is_abandoned(self, place, program):
        process = start_lengthy(place, "run", program)
        (abandoned,) = place.leftovers()
        doomed = place.processes()
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in doomed:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        place.finish(process)
        assert abandoned.exists()

        own = place.temporary / "warpwise-results"
        own.mkdir()
        process = start_lengthy(place, "run", "--json=report.json", program)
        assert place.run("run", "true").status == 0
        assert (abandoned.exists(), len(place.leftovers())) == (False, 2)
        process.terminate()
        assert flops(place.finish(process)) > 0
        own.rmdir()

    def test_a_terminal_that_hangs_up_ends_the_run(self, place, program):
        ours, theirs = os.openpty()
        leader = ["sh", "-c", f'exec "$@" <{os.ttyname(theirs)}', "sh"]
        process = start_lengthy(place, "run", "--json=report.json", program, before=leader)
        os.close(theirs)
        os.close(ours)
        assert place.finish(process).report["program"]["signal"] == signal.SIGHUP

    def test_under_nohup_a_hangup_is_ignored(self, place):
        process = place.start("run", "head", "-1", before=["nohup"], stdin=subprocess.PIPE)
        place.await_process("head")
        os.killpg(process.pid, signal.SIGHUP)
        process.stdin.write("still here\n")
        run = place.finish(process)
        assert (run.status, run.stdout) == (0, "still here\n")


class TestTheDiskIsFull:
    @pytest.mark.parametrize(
        ("size", "words"), [("4k", "could not write its record"), ("128k", "could not grow")]
    )
    def test_under_the_records(self, place, program, size, words):
        disk = on_small_disk(place.temporary, size, then='ls -A "$0"')
        run = place.analyse(program, "shapes", before=disk)
        assert (run.status, run.stdout) == (2, "brief\n")
        assert run.report["program"]["exit_status"] == 0
        assert words in run.stderr

    @pytest.mark.parametrize("command", ["run", "tune"])
    def test_under_the_build(self, place, sources, command):
        run = place.run(command, "slow.cu", before=on_small_disk(place.temporary, "256k"))
        assert (run.status, "the disk is full" in run.stderr) == (2, True), run.stderr

    def test_a_variant_is_not_blamed_for_it(self, place, sources, program):
        build = "grep -q 256 sizes.h && exec cat sizes.h >/dev/full; true"
        run = place.run(*TUNE[:-1], f"--build={build}", f"--run='{program}' plain")
        assert (run.status, "the disk is full" in run.stderr) == (2, True), run.stderr
        assert ["failure" in log for log in tuners_logs(place)] == [False]

    def test_under_the_cache(self, place, sources):
        place.cache.mkdir()
        disk = on_small_disk(place.cache, "4k")
        run = place.run(*TUNE, before=disk)
        assert (run.status, "+#define BLOCK 256" in run.stdout) == (0, True), run.stderr

    @pytest.mark.parametrize("form", ["json", "html", "sarif", "markdown", "trace"])
    def test_an_old_report_stays_whole(self, place, program, form):
        assert place.analyse(program, "plain").status == 0
        (place.folder / "old").write_text("old")
        run = place.run("report", "report.json", f"--{form}=old", limits={"FSIZE": 16})
        assert (run.status, "cannot write old: File too large" in run.stderr) == (2, True)
        assert (place.folder / "old").read_text() == "old"
        run = place.run("report", "report.json", f"--{form}=/dev/full")
        assert (run.status, "No space left" in run.stderr) == (2, True)

    def test_a_limit_on_files_raises_no_signal(self, place, program):
        run = place.run("run", "--gpu=rtx5090", program, "plain", limits={"FSIZE": 1000})
        assert (run.status, run.stdout) == (2, "brief\n")
        assert "could not write its record: File too large" in run.stderr

    def test_sources_are_changed_together_or_not_at_all(self, place, sources):
        (place.folder / "project").mkdir()
        fill = 'cd project && cp ../*.cu ../*h . && cat /dev/zero >rest 2>&-; "$@"'
        then = 'cd "$0" && ls -A && cat slow.cu sizes.h'
        disk = [*on_small_disk(place.folder / "project", "64k", then), "sh", "-c", fill, "sh"]
        run = place.run(*TUNE, "--apply", "--patch=../tune.patch", before=disk)
        assert (run.status, "no file was written" in run.stderr) == (2, True), run.stderr
        texts = [sources[place.folder / name].decode() for name in ("slow.cu", "sizes.h")]
        assert run.stdout == "case.cuh\nrest\nsizes.h\nslow.cu\n" + "".join(texts)
        assert "+#define BLOCK 256" in (place.folder / "tune.patch").read_text()


class TestLimits:
    @pytest.mark.parametrize("limit", ["AS", "DATA"])
    def test_most_of_the_memory_is_the_programs(self, place, program, limit):
        run = place.analyse(program, "memory", 350, limits={limit: 1024 * MEGABYTE})
        assert (run.status, run.kernel("touch")["launches"]) == (0, 2), run.stderr
        run = place.analyse(program, "memory", 2000, limits={limit: 1024 * MEGABYTE})
        assert (run.status, "raise `ulimit -v`" in run.stderr) == (2, True)

    def test_out_of_memory(self, place, program):
        run = place.analyse("--threads=1", program, "starve", limits={"AS": 256 * MEGABYTE})
        assert (run.status, "warpwise ran out of memory" in run.stderr) == (2, True), run.stderr
        assert run.kernel("brief")["launches"] == 1

    @pytest.mark.parametrize("count", range(4, 10))
    def test_few_descriptors(self, place, program, count):
        run = place.run("run", program, "plain", limits={"NOFILE": count})
        assert (run.status, "brief" in run.stderr) == (0, True) or (
            (run.status, "Too many open files" in run.stderr) == (2, True)
        ), run.stderr

    def test_no_home_and_no_temporary_folder(self, place, program):
        nowhere = {"HOME": "/proc/nowhere", "XDG_CACHE_HOME": ""}
        run = place.analyse("--gpu=rtx5090", program, "plain", env=nowhere)
        assert (run.status, bool(run.kernel("brief")["registers"])) == (0, True)
        run = place.run("run", program, "plain", env={"TMPDIR": "/proc/nowhere"})
        assert (run.status, "TMPDIR names another place" in run.stderr) == (2, True)


def test_a_temporary_folder_where_no_program_may_run(place):
    disk = on_small_disk(place.temporary, "4k,noexec")
    run = place.run("build", "--", "sh", "-c", 'ls "$XDG_CACHE_HOME/warpwise/drafts"', before=disk)
    assert (run.status, run.stdout[:9]) == (0, "warpwise-")


class TestAtOnce:
    def test_runs_of_one_source_with_one_output(self, place):
        shutil.copy(PROGRAMS / "lifecycle.cu", place.folder)
        command = ["run", "--json=report.json", "--record-dir=records", "lifecycle.cu"]
        for process in [place.start(*command) for _ in range(2)]:
            run = place.finish(process)
            assert (run.status, run.stdout, run.kernel("number")["launches"]) == (0, "42\n", 1)
        merged = place.run("report", "records", "--json=report.json")
        assert merged.kernel("number")["launches"] == 2

    def test_tuners_that_apply_the_same_edit(self, place, sources):
        for process in [place.start(*TUNE, "--apply") for _ in range(2)]:
            run = place.finish(process)
            assert run.status == 0, run.stderr
        edited = {path: text.replace(b"BLOCK 8", b"BLOCK 256") for path, text in sources.items()}
        assert {path: path.read_bytes() for path in sources} == edited != sources
