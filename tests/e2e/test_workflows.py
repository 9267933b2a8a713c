"""A bare kernel, a project's own build, kept records and the cache of builds."""

import json
import os
import re
import shutil
import struct

import pytest
from conftest import PROGRAMS
from test_gpu_mock import check_schema, line_of, notices

BARE = PROGRAMS / "bare.cu"


def save_npy(path, kind, values, shape=None, order=False):
    header = repr({"descr": kind, "fortran_order": order, "shape": shape or (len(values),)})
    code = {"f8": "d", "i4": "i"}.get(kind[1:], "b")
    path.write_bytes(
        b"\x93NUMPY\1\0"
        + struct.pack("<H", len(header))
        + header.encode()
        + struct.pack(f"<{len(values)}{code}", *values)
    )


def test_kernels_with_no_main_get_their_resources_and_launches_that_work(analyse):
    run = analyse(BARE)
    check_schema(run.report)
    assert run.status == 0
    assert {each["name"] for each in run.report["kernels"]} == {
        "spread",
        "flip",
        "reverse",
        "tiled",
    }
    flip = run.kernel("flip")
    assert (flip["launches"], flip["block"], flip["spill_store_bytes"]) == (0, [128, 1, 1], 0)
    assert flip["occupancy"]["theoretical"] == 1
    assert f"flip: {flip['registers']} registers, no spills" in run.stderr
    launches = re.findall(r"--launch '(.*)'", run.stderr)
    assert "flip<<<16x32, 16x8>>>(double[65536], double[65536], 256)" in launches
    assert "show<float, 16><<<16x16, 16x16>>>(float[65536], 256)" in launches

    usable = [each for each in launches if "last_part" not in each]
    run = analyse(BARE, "--launch", "; ".join(usable))
    assert (run.status, len(run.report["kernels"])) == (0, 5), run.stderr
    assert run.report["synthetic_data"]
    assert "synthetic" in notices(run, "remark")
    (finding,) = run.findings("uncoalesced-access", "spread")
    assert finding["line"] == line_of(BARE, "strided")
    assert all(each["kernel"] for each in run.findings())


def test_a_launch_fills_its_buffers_as_asked(analyse, tmp_path):
    save_npy(tmp_path / "my data.npy", "<f8", [0.5, 1.5, 2.5, 3.5], (2, 2))
    save_npy(tmp_path / "whole.npy", "<i4", [7, 8, 9])
    launches = [
        ("show<float, 1><<<1, 1>>>(float[SIDE] = range, SIDE - 1)", "63"),
        ("show<unsigned char, 2><<<(2, 2), {4, 8}>>>(unsigned char[4][8] = zero, 15)", "0"),
        ("show<double, 1><<<1, 32>>>(double[2] = -2.5, 1)", "-2.5"),
        ('show<double, 1><<<1, 1>>>("my data.npy", 3)', "3.5"),
        ("show<float, 1><<<1, 1>>>(float[] = whole.npy, 2)", "9"),
        ("last_part<<<1, 1>>>(int4[2] = range)", "7"),
    ]
    text = "; ".join(launch for launch, _ in launches)
    more = (
        "; reverse<<<2, 256, 100 * 1024>>>(int[512]); spread<<<1, 64>>>(float[63], float[64], 64)"
    )
    run = analyse(BARE, "--launch", text + more, cwd=tmp_path)
    assert run.stdout.split() == [printed for _, printed in launches], run.stderr
    assert run.kernel("reverse")["dynamic_shared_bytes"] == 100 * 1024
    assert (run.status, run.findings()[0]["rule"]) == (1, "out-of-bounds")


@pytest.mark.parametrize(
    ("launch", "said"),
    [
        ("spread(float[4])", "is not a launch"),
        ("spread<<<1>>>(float[4])", "the grid, the block"),
        ("spread<<<1, 1>>>(float[4]", "is not a launch"),
        ("spread<<<1, 1>>>(float[4] = rnd)", "not `rnd`"),
        ("spread<<<1, 1>>>(float[])", "needs a number of elements"),
        ("spread<<<1, 1>>>(none.npy)", "cannot read none.npy"),
        ("spread<<<1, 1>>>(text.npy)", "not a file that numpy.save wrote"),
        ("spread<<<1, 1>>>(short.npy)", "shorter than its header"),
        ("spread<<<1, 1>>>(big.npy)", "little-endian"),
        ("spread<<<1, 1>>>(columns.npy)", "Fortran"),
        ("spread<<<1, 1>>>(float[4])", "an argument of the right type for each parameter"),
    ],
)
def test_a_bad_launch_is_explained(warpwise, tmp_path, launch, said):
    (tmp_path / "text.npy").write_text("1 2 3")
    save_npy(tmp_path / "short.npy", "<i4", [1], (2,))
    save_npy(tmp_path / "big.npy", ">i4", [1])
    save_npy(tmp_path / "columns.npy", "<i4", [1] * 4, (2, 2), order=True)
    run = warpwise("run", BARE, "--launch", launch, cwd=tmp_path)
    assert run.status == 2
    assert said in run.stderr


APP = """#include <cstdio>
#include "value.h"
__global__ void put(int *out) { out[threadIdx.x + 1] = VALUE; }
int main() {
    int *out;
    cudaMallocManaged(&out, 32 * sizeof(int));
    put<<<1, 32>>>(out);
    %s();
    printf("%%d\\n", out[1]);
}
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    (folder / "include").mkdir(parents=True)
    (folder / "app.cu").write_text(APP % "cudaDeviceSynchronize")
    (folder / "include" / "value.h").write_text("#define VALUE 1\n")
    return folder


def check_program(analyse, program, gpu):
    run = analyse(program)
    assert (run.stdout, run.report["gpu"]) == ("1\n", gpu)
    (finding,) = run.findings("out-of-bounds")
    assert (finding["line"], [each["line"] for each in finding["related"]][:1]) == (3, [6])


def test_an_old_makefile_builds_unchanged(warpwise, analyse, project, toolkit, tmp_path):
    shutil.copytree(toolkit / "bin", tmp_path / "my toolkit" / "bin", copy_function=os.symlink)
    for each in set(toolkit.iterdir()) - {toolkit / "bin"}:
        (tmp_path / "my toolkit" / each.name).symlink_to(each)
    (project / "app.cu").write_text(APP % "cudaThreadSynchronize")
    (project / "Makefile").write_text(
        "app: app.o\n\t$(CUDA_HOME)/bin/nvcc -arch=sm_$(shell __nvcc_device_query) app.o -o app\n"
        "app.o: app.cu\n\tnvcc -gencode arch=compute_35,code=sm_35 -Iinclude -c app.cu\n"
    )
    env = {
        "PATH": "/usr/bin:/bin",
        "CUDA_HOME": "/no/such/cuda",
        "WARPWISE_TOOLKIT": str(tmp_path / "my toolkit"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    options = {"cwd": project, "env": env}
    run = warpwise("build", "--gpu", "a100", "--", "make", **options)
    assert run.status == 0, run.stderr
    assert re.search(r"links/cuda-\w+/bin/nvcc -arch=sm_80 app.o", run.stdout)
    assert run.stderr.count("cannot build for sm_35") == 1
    assert "cudaThreadSynchronize" in run.stderr
    check_program(analyse, project / "app", "a100")
    assert "nvcc compiled nothing" in warpwise("build", "make", **options).stderr

    (project / "app.cu").write_text("undeclared")
    command = [toolkit / "bin" / "nvcc", "-arch=sm_20", "app.cu"]
    run = warpwise("build", "--", *command, **options)
    assert run.status == 2
    assert "app.cu(1): error" in run.stderr


def test_cmake_configures_and_builds_with_machine_code_only(warpwise, analyse, project):
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(app CUDA)\nadd_executable(app app.cu)\n"
        "target_include_directories(app PRIVATE include)\n"
        'set_target_properties(app PROPERTIES CUDA_ARCHITECTURES "52;86-real")\n'
    )
    for command in ["cmake", "-B", "build"], ["cmake", "--build", "build"]:
        run = warpwise("build", "--", *command, cwd=project)
        assert run.status == 0, run.stdout + run.stderr
    check_program(analyse, project / "build" / "app", "rtx3090")


def test_a_build_is_used_again_until_something_that_it_read_changes(warpwise, project, tmp_path):
    compiler = tmp_path / "g++"
    compiler.write_text(f'#!/bin/sh\necho >> {tmp_path}/calls\nexec g++ "$@"\n')
    compiler.chmod(0o755)

    def run(*flags):
        (tmp_path / "calls").write_text("")
        cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        words = ["app.cu", "-Iinclude", "-ccbin", compiler, "-arch=sm_60", *flags]
        done = warpwise("exec", *words, cwd=project, env=cache)
        assert "sm_60" in done.stderr
        return done.stdout, "built" if (tmp_path / "calls").read_text() else "reused"

    assert run() == ("1\n", "built")
    (project / "app.cu").touch()
    (project / "report.json").write_text("{}")
    assert run() == ("1\n", "reused")
    (project / "include" / "value.h").write_text("#ifndef VALUE\n#define VALUE 2\n#endif\n")
    assert run() == ("2\n", "built")
    assert run("-DVALUE=3") == ("3\n", "built")
    assert run() == ("2\n", "reused")
    (project / "value.h").write_text("#define VALUE 4\n")
    assert run() == ("4\n", "built")


@pytest.fixture
def kept(warpwise, compile_cuda, library_flags, tmp_path):
    """A folder with the records of two ranks, of which the second fails."""
    program = shutil.copy(compile_cuda("workflows.cu", flags=["-g", *library_flags]), tmp_path)
    folder = tmp_path / "shared" / "records"
    for rank, status in enumerate([0, 5]):
        command = ["sh", "-c", f'"$0" phases; exit {status}', program]
        run = warpwise("run", "--record-dir", folder, *command, env={"SLURM_PROCID": str(rank)})
        assert (run.status, run.stdout) == (3 if status else 0, "set up\n12\n")
        assert "launches of" not in run.stderr
    return folder


def report_on(warpwise, folder):
    run = warpwise("report", folder, "--json", "-")
    run.report = json.loads(run.stdout) if run.stdout else None
    return run


def test_the_records_of_ranks_merge(warpwise, kept):
    assert sorted(each.name.split("-")[0] for each in kept.iterdir()) == ["rank0", "rank1"]
    run = report_on(warpwise, kept)
    check_schema(run.report)
    assert (run.status, run.report["program"]["exit_status"]) == (3, 5)
    assert [each["rank"] for each in run.report["processes"]] == [0, 1]
    assert run.kernel("set_up")["launches"] == 2


def test_many_records_merge_to_the_same_report_as_few(warpwise, kept):
    few = report_on(warpwise, kept)
    for record in list(kept.iterdir()):
        for copy in range(49):
            shutil.copy(record, kept / f"{copy}-{record.name}")
    many = report_on(warpwise, kept)
    assert many.kernel("set_up")["counters"] == {
        name: 50 * count for name, count in few.kernel("set_up")["counters"].items()
    }
    assert many.report["timeline"]["kernel_ns"] == few.report["timeline"]["kernel_ns"]
    assert [(each["rule"], each["line"]) for each in many.findings()] == [
        (each["rule"], each["line"]) for each in few.findings()
    ]


def test_what_is_wrong_with_kept_records_is_said(warpwise, kept, tmp_path):
    (tmp_path / "workflows").unlink()
    assert "workflows is not here" in notices(report_on(warpwise, kept), "remark")

    first, second = sorted(kept.iterdir())
    first.write_bytes(first.read_bytes()[:1000])
    run = report_on(warpwise, kept)
    assert (run.status, run.kernel("set_up")["launches"]) == (2, 1)
    assert f"{first.name} is damaged" in notices(run, "unsupported")

    first.unlink()
    whole = second.read_bytes()
    second.write_bytes(whole[:16] + bytes(8) + whole[24:])
    assert "another release" in report_on(warpwise, kept).stderr
    second.unlink()
    run = report_on(warpwise, kept)
    assert (run.status, "has no records" in run.stderr) == (2, True)
