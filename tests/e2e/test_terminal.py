"""The report on a terminal: its width, the progress line, and Ctrl-C."""

import contextlib
import fcntl
import os
import re
import signal
import struct
import subprocess
import termios

import pytest
from conftest import WARPWISE
from saved_reports import WITH_TIMES, load

ENVIRONMENT = os.environ | {
    "TERM": "xterm",
    "NO_COLOR": "1",
    "WARPWISE_BACKEND": "cpu",
    "WARPWISE_HISTORY": "off",
}


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY)
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def on_terminal(*arguments, interrupt_after=None):
    """The status and all that an 80-column terminal got. Types Ctrl-C once the pattern shows."""
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 30, 80, 0, 0))
    text = b""
    with subprocess.Popen(
        [WARPWISE, *map(str, arguments)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=ENVIRONMENT,
        start_new_session=True,
        preexec_fn=take_terminal,
    ) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while more := os.read(ours, 1 << 16):
                text += more
                if interrupt_after and re.search(interrupt_after, text):
                    interrupt_after = None
                    os.write(ours, b"\x03")
    os.close(ours)
    return process.returncode, text.decode()


def test_lines_fit_the_terminal():
    _, text = on_terminal("report", WITH_TIMES)
    assert max(map(len, text.splitlines())) <= 80
    assert " ".join(load(WITH_TIMES)["findings"][1]["help"].split()) in " ".join(text.split())


@pytest.mark.parametrize(("gate", "expected"), [([], 3), (["--fail-on", "error"], 2)])
def test_ctrl_c_reports_the_launch_that_was_running(compile_cuda, tmp_path, gate, expected):
    program, path = compile_cuda("reports.cu", flags=["-g"]), tmp_path / "report.json"
    options = ["--threads", 1, "--no-checks", "--time-limit", 60, "--json", path, *gate]
    status, text = on_terminal(
        "run", *options, program, "long", interrupt_after=rb"\d+ (s|min) or more left"
    )
    assert status == expected, text
    assert text.rindex("\x1b[r") > text.rindex("\x1b[1;29r")
    assert "interrupted by signal 2 (Ctrl-C)" in text
    report = load(path)
    assert report["program"] == {"exit_status": 130, "signal": 2, "complete": False}
    assert report["kernels"][0]["counters"]["fp32_flops"] > 0


def test_there_is_no_progress_line_off_a_terminal(warpwise):
    assert "\x1b" not in warpwise("run", "sleep", "2.5", env={"TERM": "xterm"}).stderr
