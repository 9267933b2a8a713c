"""`warpwise tune`: what it keeps, the traps that it avoids, and its care for files.

Each variant costs a run of nvcc, so most tests name the kinds of edit to try.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time

import pytest
from conftest import ROOT, WARPWISE
from test_gpu_mock import MACHINE, MOCK, SOURCE

CASES = ROOT / "tests" / "tuning" / "cases"
ONE_SIZE = ("--edits=param", "--param=BLOCK=256")


@pytest.fixture
def project(tmp_path):
    """A copy of the cases, in a folder with a blank in its name."""
    return shutil.copytree(CASES, tmp_path / "my project")


@pytest.fixture
def tune(warpwise, project, tmp_path):
    """tune(*arguments) -> Run, in the project and with a cache of its own, with the JSON."""

    def run(*arguments, env=None):
        path = tmp_path / "tune.json"
        path.unlink(missing_ok=True)
        result = warpwise(
            "tune",
            "--backend=cpu",
            "--budget=10m",
            f"--json={path}",
            *arguments,
            cwd=project,
            env={"XDG_CACHE_HOME": str(tmp_path / "cache")} | (env or {}),
        )
        result.report = json.loads(path.read_text()) if path.exists() else None
        return result

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def reasons(result, ending):
    return [
        each["reason"] for each in result.report["rejected"] if each["description"].endswith(ending)
    ]


@pytest.mark.parametrize(
    ("program", "kinds", "edit", "reason"),
    [
        ("tail", "block-size", "-> 256", "drops the tail"),
        ("literal_array", "block-size", "-> 256", "out-of-bounds"),
        ("one_warp", "block-size", "-> 256", "results differ"),
        ("problem_size", "block-size", "-> 64", "changes the problem's size"),
        ("aliased", "restrict,accumulator", "", "point into one buffer"),
        ("meant_doubles", "single-precision", "", "results differ"),
        ("race", "block-size", "-> 256", "shared-race"),
        ("overwritten", "block-size", "-> 64", "what `first` writes"),
    ],
)
def test_traps_are_rejected(tune, program, kinds, edit, reason):
    result = tune(f"{program}.cu", f"--edits={kinds}")
    assert result.status == 0, result.stderr
    assert reasons(result, edit)
    assert all(reason in each for each in reasons(result, edit))
    assert result.report["edits"] == []
    assert result.stdout == ""


def test_edits_to_several_kernels_share_their_builds(tune, project):
    before = contents(project)
    result = tune("several.cu", "--edits=constant-memory,padding,swap-axes,power,accumulator")
    report = result.report
    assert {(each["kind"], *each["kernels"]) for each in report["edits"]} >= {
        ("constant-memory", "look_up"),
        ("padding", "transpose"),
        ("swap-axes", "add"),
        ("power", "shape"),
        ("accumulator", "gather"),
    }
    assert [each["kind"] for each in report["edits"] if each["changes_rounding"]] == ["power"]
    assert {each["kind"] for each in report["edits"] if each["assumes"]} == {"accumulator"}
    assert (report["format"], report["version"], report["source"]) == (
        "warpwise-tune",
        1,
        "predicted",
    )
    assert report["gain"] > 1.5
    assert 0 < report["deviation"] <= report["tolerance"]
    assert report["variants_built"] < len(report["edits"]) + len(report["rejected"])
    assert result.stdout == report["patch"]
    assert contents(project) == before


def test_exact_leaves_out_what_rounds(tune):
    result = tune("several.cu", "--edits=power", "--exact")
    assert (result.report["edits"], result.report["variants_built"]) == ([], 0)


def test_copies_are_pinned(tune):
    result = tune("copies.cu", "--edits=pinned-memory")
    assert "+    cudaMallocHost((void **)&host, bytes);" in result.stdout
    assert "+    cudaFreeHost(host);" in result.stdout


def test_tuned_code_has_nothing_to_gain(tune):
    result = tune("tuned.cu")
    assert "nothing to gain" in result.stderr
    assert (result.status, result.stdout, result.report["gain"]) == (0, "", 1)


@pytest.mark.parametrize(
    ("how", "status", "words"),
    [("random", 2, "vary from run to run"), ("zeros", 2, "only zeros"), ("fail", 3, "status 1")],
)
def test_a_program_that_proves_nothing_is_refused(tune, how, status, words):
    result = tune("tuned.cu", "--", how)
    assert (result.status, result.report) == (status, None)
    assert words in result.stderr


def test_files_keep_their_bytes_and_a_second_search_resumes(tune, project, tmp_path):
    header = project / "my sizes.h"
    saved = b"\xef\xbb\xbf// \xbf\xe9\xb4\xf3\xd0\xa1\r\n#define\tBLOCK\t8 /* \xcf\xdf */\r\n//"
    header.write_bytes(saved)
    header.chmod(0o640)
    (project / "sizes.h").write_text('#include "my sizes.h"\n')
    first = tune("slow.cu", "--edits=block-size", f"--patch={tmp_path / 'tune.patch'}")
    (edit,) = first.report["edits"]
    assert (edit["file"], edit["line"], edit["from"]) == ("my sizes.h", 2, "8")
    assert header.read_bytes() == saved
    assert not (project / "written.txt").exists()

    wanted = saved.replace(b"\t8", b"\t" + edit["to"].encode())
    for command in (["patch", "-p1", "-i"], ["git", "apply"]):
        if shutil.which(command[0]):
            subprocess.run([*command, tmp_path / "tune.patch"], cwd=project, check=True)
            assert header.read_bytes() == wanted
            header.write_bytes(saved)
    header.chmod(0o640)

    second = tune("slow.cu", "--edits=block-size", "--apply")
    assert (second.report["variants_built"], second.report["applied"]) == (0, True)
    assert header.read_bytes() == wanted
    assert header.stat().st_mode & 0o777 == 0o640


def test_a_file_that_changed_meanwhile_is_not_written(tune, project, tmp_path):
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\necho "// saved" >> "{project}/sizes.h"\nexec "$@"\n')
    launcher.chmod(0o755)
    result = tune("slow.cu", *ONE_SIZE, "--apply", f"--launcher={launcher}", "--jobs=2")
    assert result.status == 2
    assert "sizes.h changed while it was being tuned" in result.stderr
    assert "+#define BLOCK 256" in result.stdout
    assert "BLOCK 8" in (project / "sizes.h").read_text()


def test_a_long_program_is_judged_over_a_window(tune):
    result = tune("slow.cu", *ONE_SIZE, "--budget=64", "--", "1000000000")
    assert result.report["window_launches"] > 1
    assert len(result.report["edits"]) == 1


def test_a_failed_build_names_the_users_file(tune, project):
    (project / "broken.cu").write_text("int main() { return nonesuch; }")
    result = tune(project / "broken.cu", f"-I{project}")
    assert result.status == 2
    assert "nonesuch" in result.stderr
    assert "/tree/" not in result.stderr


def test_an_interruption_leaves_nothing_behind(project, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    process = subprocess.Popen(
        [WARPWISE, "tune", "slow.cu", "--backend=cpu", "--", "1000000000"],
        cwd=project,
        env=os.environ | {"TMPDIR": str(scratch), "XDG_CACHE_HOME": str(tmp_path / "cache")},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not list(scratch.glob("*/*/first.out")):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate()[1]
    assert process.returncode == 2
    assert not list(scratch.iterdir())


@pytest.mark.skipif(not MOCK.exists(), reason="built with no CUPTI")
def test_knobs_are_searched_by_measured_times(tune, toolkit, tmp_path):
    code = tmp_path / "sampled.fatbin"
    target = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
    subprocess.run([toolkit / "bin" / "nvcc", target, "-fatbin", SOURCE, "-o", code], check=True)
    knobs = ("--param=WIDTH=1,2,4", "--param=DEPTH=1,2", "--backend=gpu", "--jobs=3")
    result = tune("pretend.cpp", *knobs, "--", MOCK / "play_tape", code, env=MACHINE)
    assert result.report["source"] == "measured", result.stderr
    assert "+#define WIDTH 4\n+#define DEPTH 2\n" in result.stdout
    (edit,) = result.report["edits"]
    assert edit["description"] == "`WIDTH`, `DEPTH`: 1, 1 -> 4, 2"
    assert [result.report["gain"], edit["gain"]] == pytest.approx([900 / 500] * 2, rel=0.01)


@pytest.mark.gpu
def test_on_a_gpu_edits_are_measured_and_traps_rejected(tune):
    result = tune("several.cu", "--backend=gpu")
    assert (result.report["source"], result.report["gain"] > 1.3) == ("measured", True)
    for trap in ("tail", "literal_array", "one_warp", "problem_size", "race"):
        edits = tune(f"{trap}.cu", "--backend=gpu", "--edits=block-size").report["edits"]
        assert all(int(each["to"]) < int(each["from"]) for each in edits)


class TestOwnBuild:
    @pytest.fixture
    def project(self, tmp_path):
        folder = tmp_path / "project"
        folder.mkdir()
        for name in ("slow.cu", "sizes.h", "case.cuh"):
            shutil.copy(CASES / name, folder)
        return folder

    def test_a_cmake_tree_is_configured_afresh(self, tune, project, toolkit):
        (project / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(slow NONE)\n"
            "add_custom_command(OUTPUT slow DEPENDS slow.cu\n"
            f'  COMMAND "{toolkit}/bin/nvcc" -arch=sm_90 ${{CMAKE_SOURCE_DIR}}/slow.cu -o slow)\n'
            "add_custom_target(program ALL DEPENDS slow)\n"
        )
        subprocess.run(["cmake", "-G", "Ninja", "-B", "build"], cwd=project, check=True)
        before = contents(project)
        result = tune("--build=cmake --build build", "--run=build/slow 2", *ONE_SIZE)
        assert "+#define BLOCK 256" in result.stdout, result.stderr
        assert contents(project) == before

    def test_an_edit_must_reach_the_program(self, tune, compile_cuda):
        program = compile_cuda(CASES / "slow.cu")
        result = tune("--build=true", f"--run={shlex.quote(str(program))}", *ONE_SIZE)
        assert ["did not reach the program" in each for each in reasons(result, "")] == [True]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "give a source file"),
        (("./app",), "tuning needs the source"),
        (("missing.cu",), "cannot read missing.cu"),
        (("slow.cu", "--budget=soon"), "--budget takes"),
        (("slow.cu", "--tolerance=-1"), "--tolerance takes"),
        (("slow.cu", "--exact", "--tolerance=0.1"), "cannot go with"),
        (("slow.cu", "--param=BLOCK"), "--param takes"),
        (("slow.cu", "--param=NONESUCH=1,2"), "--param NONESUCH"),
        (("slow.cu", "--edits=magic"), "no kind `magic`"),
        (("slow.cu", "--patch=sizes.h"), "--patch needs"),
        (("--build=make",), "go together"),
    ],
)
def test_bad_input_is_refused_at_once(tune, arguments, words):
    result = tune(*arguments)
    assert result.status == 2
    assert words in result.stderr
