"""`warpwise calibrate`. Without a GPU, a mock driver and an H100's recorded lines stand in."""

import json
import shutil
import subprocess

import pytest
from conftest import PROGRAMS, ROOT

H100 = (ROOT / "src" / "hardware" / "gpus" / "h100.gpu").read_text()
RECORDED = H100[H100.index("device_name") :]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """driver(answers) -> the environment in which the mock gives them."""
    folder = tmp_path_factory.mktemp("driver")
    library = folder / "libcuda.so.1"
    subprocess.run(
        ["cc", "-shared", "-fPIC", PROGRAMS / "mock_driver.c", "-o", library], check=True
    )
    return lambda answers="0 13000 90": {"LD_LIBRARY_PATH": str(folder), "MOCK_DRIVER": answers}


@pytest.fixture
def calibrate(warpwise, driver, tmp_path):
    """Runs the command with an nvcc whose benchmarks print `lines`."""
    toolkit = tmp_path / "a toolkit"
    for name in ("bin/nvcc", "lib/libcudart.so.13"):
        (toolkit / name).parent.mkdir(parents=True)
        (toolkit / name).touch(0o755)

    def run(*arguments, lines=RECORDED):
        script = f"#!/bin/sh\ncat <<'END'\n{lines}END\n"
        (toolkit / "bin/nvcc").write_text(
            f"#!/bin/sh\ncat >benchmarks <<'OUTER'\n{script}OUTER\nchmod +x benchmarks\n"
        )
        environment = driver() | {"WARPWISE_TOOLKIT": str(toolkit)}
        return warpwise("calibrate", *arguments, env=environment, cwd=tmp_path)

    return run


def described(warpwise, gpu):
    return json.loads(warpwise("device", gpu, "--json").stdout)


def test_the_description_holds_what_was_measured(warpwise, calibrate, tmp_path):
    assert calibrate().status == 0
    assert described(warpwise, tmp_path / "local.gpu") == described(warpwise, "h100") | {
        "name": "local"
    }
    assert calibrate(lines=RECORDED + "l2_cycles = 123.5\n").status == 0
    assert described(warpwise, tmp_path / "local.gpu")["l2_cycles"] == 123.5
    assert calibrate("-").stdout.startswith("format = warpwise-gpu 1\n")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (RECORDED.replace("\nl2_cycles", "\n#"), "l2_cycles is missing"),
        (RECORDED + "l2_cycles = -nan\n", "`-nan` is not a number"),
    ],
    ids=["missing", "nan"],
)
def test_unusable_measurements_leave_the_last_ones(calibrate, tmp_path, lines, cause):
    calibrate("my card.gpu")
    before = (tmp_path / "my card.gpu").read_text()
    run = calibrate("my card.gpu", lines=lines)
    assert (run.status, cause in run.stderr) == (2, True)
    assert (tmp_path / "my card.gpu").read_text() == before


def test_other_files_are_not_replaced(calibrate, tmp_path):
    (tmp_path / "local.gpu").write_text("mine")
    assert "not an earlier calibration" in calibrate().stderr
    assert "ends in .gpu" in calibrate("notes.txt").stderr
    assert "cannot write" in calibrate("nowhere/x.gpu").stderr
    assert (tmp_path / "local.gpu").read_text() == "mine"


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ("100", "sees no GPU"),
        ("803", "warpwise explain 803"),
        ("0 12040 90", "is for CUDA 12.4"),
        ("0 13000 70", "is sm_70"),
        ("0 13000 90", "no nvcc"),
    ],
)
def test_what_is_missing_is_named(warpwise, driver, tmp_path, answers, cause):
    run = warpwise("calibrate", env=driver(answers) | {"WARPWISE_TOOLKIT": "/"}, cwd=tmp_path)
    assert (run.status, cause in run.stderr) == (2, True), run.stderr


def test_the_benchmarks_build_and_say_why_they_cannot_run(warpwise, driver, tmp_path):
    run = warpwise("calibrate", env=driver("0 13000 75"), cwd=tmp_path)
    assert "the benchmarks failed: status 1: cudaGetDeviceProperties" in run.stderr
    assert (run.status, list(tmp_path.iterdir())) == (2, [])


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
def test_a_real_gpu_comes_near_its_data_sheet(warpwise, tmp_path):
    assert warpwise("calibrate", cwd=tmp_path).status == 0
    gpu = described(warpwise, tmp_path / "local.gpu")
    assert gpu["calibrated"]
    assert gpu["fp32_lanes"] == pytest.approx(gpu["cores_per_sm"], rel=0.15)
    assert gpu["l1_cycles"] < gpu["l2_cycles"] < gpu["dram_cycles"]
