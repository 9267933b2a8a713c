"""The stated limits that only a running program meets. tests/unit/test_limits.c has the others."""

import os
import resource
import subprocess

import pytest
from conftest import WARPWISE, cmake_setting

MEMORY_CAP_BYTES = 4 << 30


def cap_memory():
    if not cmake_setting("WARPWISE_SANITIZER"):  # which reserves terabytes
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


@pytest.fixture(scope="module")
def descend(compile_cuda):
    program = compile_cuda("limits.cu", flags=["-rdc=true"])

    def run(case, depth):
        return subprocess.run(
            [WARPWISE, "run", "--backend=cpu", "--threads=1", program, case, str(depth)],
            preexec_fn=cap_memory,
            env=os.environ | {"WARPWISE_HISTORY": "off"},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


@pytest.mark.parametrize(
    ("case", "depth"),
    [
        ("calls", 2000),
        ("stack", 100),
        ("launches", 16384),
        ("tail", 20000),
        ("graphs", 256),
        ("inwards", 256),
        ("loops", 300),
    ],
)
def test_what_is_within_the_limits_runs(descend, case, depth):
    run = descend(case, depth)
    assert (run.returncode, run.stdout) == (0, f"{depth}\n"), run.stderr


@pytest.mark.parametrize(
    ("case", "status", "limit"),
    [
        ("calls", 3, "2048 on the depth of calls"),
        ("stack", 3, "512 KiB on a thread's stack"),
        ("launches", 2, "16384 on the nesting of launches"),
        ("graphs", 2, "256 on the nesting of child graphs"),
        ("inwards", 2, "256 on the nesting of child graphs"),
    ],
)
def test_endless_nesting_is_refused(descend, case, status, limit):
    run = descend(case, 2**31 - 1)
    assert f"is over the limit of {limit}" in run.stderr
    assert run.returncode == status
