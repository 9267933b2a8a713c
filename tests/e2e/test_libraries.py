"""The stand-ins for cuBLAS, cuFFT and cuRAND, NVTX and MPI, and building programs that use them."""

import os
import re
import shutil
import subprocess
import zipfile

import pytest
from conftest import BUILD, MPI_ENVIRONMENT, PROGRAMS, REFERENCE, STAND_INS

LIBRARIES = ["-lcublas", "-lcublasLt", "-lcufft", "-lcurand"]


def line_of(program, words):
    lines = (PROGRAMS / program).read_text().splitlines()
    (number,) = [index for index, line in enumerate(lines, 1) if words in line]
    return number


def messages(run):
    return "\n".join(notice["message"] for notice in run.report["notices"])


def read_cases(text):
    """(label, status, digest, tolerance) for each line of library_conformance.cu's output."""
    rows = (line.rsplit(" | ", 2) for line in text.splitlines())
    return [
        ("".join(label.split()), int(status), *map(float, numbers.split()))
        for label, status, numbers in rows
    ]


def test_results_and_statuses_equal_those_of_nvidias_libraries(warpwise):
    run = warpwise("exec", PROGRAMS / "library_conformance.cu", "-O0", *LIBRARIES)
    ours = read_cases(run.stdout)
    recorded = read_cases((REFERENCE / "h200-libraries.txt").read_text())
    assert [case[0] for case in ours] == [case[0] for case in recorded], run.stderr
    different = [
        (mine, theirs)
        for mine, theirs in zip(ours, recorded, strict=True)
        if mine[1] != theirs[1] or not abs(mine[2] - theirs[2]) <= theirs[3]
    ]
    assert not different


@pytest.fixture(scope="module")
def cases(compile_cuda, library_flags):
    """library_cases.cu, with an RPATH to other libraries of the same names, which must lose."""
    decoys = BUILD / "test-programs" / "decoys"
    decoys.mkdir(parents=True, exist_ok=True)
    for library in STAND_INS.glob("libcu*.so.*"):
        (decoys / library.name).write_text("not a library")
    flags = ["-g", "-O0", *library_flags, *LIBRARIES]
    flags += ["-Xlinker=--disable-new-dtags", f'-Xlinker="-rpath={decoys}"']
    return compile_cuda("library_cases.cu", flags=flags, cudart="static")


@pytest.mark.parametrize("case", ["first_interface", "xt", "lt", "prime_fft"])
def test_self_checking_case(warpwise, cases, case):
    run = warpwise("exec", cases, case)
    assert (run.status, run.stdout) == (0, "PASS\n"), run.stderr


def test_calls_are_reported_as_library_work(analyse, cases):
    run = analyse(cases, "work")
    assert (run.status, run.stdout) == (0, "PASS\n"), run.stderr
    work = {each.pop("function"): each for each in run.report["library_work"]}
    assert work["cublasSgemm"] == {
        "library": "cuBLAS",
        "shape": "m=32 n=32 k=16",
        "calls": 3,
        "flops": 3 * 2 * 32 * 32 * 16,
        "bytes": 3 * 4 * (2 * 32 * 16 + 32 * 32),
    }
    assert work["cufftExecC2C"]["shape"] == "n=8x16 batch=1"
    assert work["cufftExecC2C"]["flops"] == 5 * 128 * 7
    assert work["curandGenerateUniform"]["bytes"] == 400
    assert "cublasSgemm" in run.stderr


def test_values_that_differ_from_nvidias_are_announced(analyse, cases):
    run = analyse(cases, "other_values")
    assert (run.status, run.stdout) == (0, "PASS\n"), run.stderr
    for words in ("Mersenne Twister", "scrambled Sobol", "higher dimensions"):
        assert words in messages(run)


def test_bad_ranges_fail_the_call_and_are_found_at_its_line(analyse, cases):
    run = analyse(cases, "bad_ranges")
    assert (run.status, run.stdout) == (1, "PASS\n"), run.stderr
    errors = [each for each in run.findings() if each["severity"] == "error"]
    found = {each["line"]: each["message"] for each in errors}
    assert [each["rule"] for each in errors if each["rule"] != "out-of-bounds"] == [
        "use-after-free",
        "host-pointer",
    ]
    expected = {
        "short C": "cublasSgemm: `C` needs 256 bytes, but its allocation ends after 252",
        "host x": "`x` points to host memory",
        "freed y": "`y` points to device memory that is freed",
        "device alpha": "`alpha` is used on the host",
        "short copy": "needs 256 bytes",
        "vast x": "`x` needs 4611686014132420612 bytes",
        "no padding": "`odata` needs 264 bytes",
        "floats for doubles": "`outputPtr` needs 512 bytes",
        "member": "in member 1 of the batch: `A` needs 256 bytes",
    }
    assert len(found) == len(expected)
    for comment, words in expected.items():
        assert words in found[line_of("library_cases.cu", f"// {comment}")]


def test_a_missing_function_is_named(analyse, cases):
    run = analyse(cases, "missing")
    assert (run.status, run.stdout) == (2, "PASS\n")
    assert "cublasSgeqrfBatched" in run.stderr
    assert "cufftXtSetGPUs" in run.stderr


def test_stand_ins_can_be_opened_by_the_names_of_cuda_12(warpwise, cases):
    assert warpwise("exec", cases, "opened").stdout.splitlines() == [
        "libcublas.so.12 12",
        "libcublasLt.so.12 12",
        "libcufft.so.11 11",
        str(STAND_INS / "libcublas.so.13"),
        "PASS",
    ]


@pytest.mark.parametrize(
    ("library", "table"),
    [
        ("cublas", "cublas/functions.def"),
        ("cublasLt", "cublas/lt_functions.def"),
        ("cufft", "cufft/functions.def"),
        ("curand", "curand/functions.def"),
    ],
)
def test_a_stand_in_exports_its_table_and_nothing_else(library, table):
    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    rows = ["-DWW_FUNCTION(n)=n", "-DWW_MISSING(n)=n", "-DWW_ROUTINE(n,suffix,...)=n##suffix"]
    path = PROGRAMS.parents[1] / "src" / "capture" / table
    listed = output("cc", "-E", "-P", "-xc", *rows, path).split()
    symbols = output("nm", "-D", "--defined-only", STAND_INS / f"lib{library}.so")
    exported = re.findall(rf"^\w+ [^A] (\w+)(?:@@lib{library}\.so\.\d+)$", symbols, re.MULTILINE)
    assert sorted(exported) == sorted(listed)
    assert len(symbols.splitlines()) == len(listed) + 1


def test_nvtx_ranges_nest_and_hold_their_launches(analyse, cases):
    run = analyse(cases, "ranges")
    assert (run.status, run.stdout) == (0, "PASS\n"), run.stderr
    ranges = {each["name"]: each for each in run.report["ranges"]}
    assert set(ranges) == {"outer", "wïde", "solver:step", "done"}
    assert run.report["ranges"][ranges["wïde"]["parent"]]["name"] == "outer"
    assert ranges["wïde"]["launches"] == 1
    assert (ranges["solver:step"]["count"], ranges["solver:step"]["launches"]) == (2, 2)
    assert ranges["done"]["mark"]


@pytest.fixture(scope="module")
def ranks(compile_cuda):
    return compile_cuda("mpi_ranks.cu", flags=["-g", "-ccbin=mpicxx"], cudart="static")


def test_ranks_exchange_device_memory_and_merge_into_one_report(analyse, ranks):
    run = analyse("mpirun", "-n", 4, ranks, env=MPI_ENVIRONMENT)
    assert (run.status, run.stdout) == (0, "PASS\n" * 4), run.stderr
    assert run.kernel("add")["launches"] == 10
    launches = {each["rank"]: each["launches"] for each in run.report["processes"]}
    assert launches == {0: 1, 1: 2, 2: 3, 3: 4}
    assert run.report["imbalance"] == pytest.approx(4 / 2.5)
    assert "imbalance" in run.stderr


def test_forked_children_merge_into_one_report(analyse, cases):
    run = analyse(cases, "children")
    assert (run.status, run.stdout) == (0, "PASS\n"), run.stderr
    assert run.kernel("fill")["launches"] == 4
    assert [each["calls"] for each in run.report["library_work"]] == [4]
    assert run.report["imbalance"] == pytest.approx(3 / 2)


def test_a_short_buffer_given_to_mpi_is_found(analyse, ranks):
    run = analyse("mpirun", "-n", 2, ranks, "short", env=MPI_ENVIRONMENT)
    (finding,) = run.findings("out-of-bounds")
    assert "MPI_Sendrecv: the buffer needs 32 bytes" in finding["message"]
    assert finding["line"] == line_of("mpi_ranks.cu", "MPI_Sendrecv(few")


@pytest.fixture
def bare_toolkit(toolkit, tmp_path):
    """The environment of a toolkit without cuRAND, whose pip sees only the folder `wheels`."""
    bare = tmp_path / "toolkit"
    for folder in ("bin", "include", "lib64"):
        (bare / folder).mkdir(parents=True)
        for path in (toolkit / folder).iterdir():
            if "curand" not in path.name:
                (bare / folder / path.name).symlink_to(path)
    (bare / "nvvm").symlink_to(toolkit / "nvvm")
    # nvcc finds the rest of the toolkit from its own place.
    (bare / "bin" / "nvcc").unlink()
    shutil.copy(toolkit / "bin" / "nvcc", bare / "bin")
    (tmp_path / "wheels").mkdir()
    # The system's own include folders may have curand.h, so the test's wheel has another name.
    (tmp_path / "app.cu").write_text(
        "#include <curand_x.h>\nint main() { int v; curandGetVersion(&v); return v != 10400; }\n"
    )
    return {
        "WARPWISE_TOOLKIT": str(bare),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(tmp_path / "wheels"),
    }


def test_headers_are_fetched_once_and_a_forgotten_library_is_linked(
    warpwise, bare_toolkit, tmp_path
):
    failed = warpwise("exec", tmp_path / "app.cu", env=bare_toolkit)
    assert failed.status == 2
    assert "cannot get the headers of cuRAND: pip failed" in failed.stderr
    assert not list((tmp_path / "cache" / "warpwise" / "headers").iterdir())

    name = "nvidia_curand-10.4.0.35"
    with zipfile.ZipFile(tmp_path / "wheels" / f"{name}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("nvidia/cu13/include/curand_x.h", 'extern "C" int curandGetVersion(int *);')
        wheel.writestr("nvidia/cu13/lib/libcurand.so.10", "large")
        wheel.writestr(
            f"{name}.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: nvidia-curand\nVersion: 10.4.0.35\n",
        )
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}.dist-info/RECORD", "")
    first = warpwise("exec", tmp_path / "app.cu", env=bare_toolkit)
    assert first.status == 0, first.stderr
    assert "Downloading nvidia-curand 10.4.0.35" in first.stderr
    assert "built with -lcurand" in first.stderr
    assert not list((tmp_path / "cache").rglob("*.so.10"))

    again = warpwise("exec", tmp_path / "app.cu", "-lcurand_static", "-lculibos", env=bare_toolkit)
    assert again.status == 0, again.stderr
    assert "Downloading" not in again.stderr
