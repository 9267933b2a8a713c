"""`warpwise run` on source files."""

import pytest
from conftest import PROGRAMS, ROOT


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def lines_by_kernel(run):
    return {(each["rule"], each["kernel"]): each["line"] for each in run.findings()}


def test_the_demo_tells_the_transposes_apart_however_it_was_saved(analyse, tmp_path):
    source = (ROOT / "examples" / "transpose.cu").read_text()
    saved = source.replace("    ", "\t").replace("\n", "\r\n").encode()
    path = tmp_path / "my files" / "转置 (1), it's.CU"
    path.parent.mkdir()
    path.write_bytes(b"\xef\xbb\xbf" + saved.replace(b"Three", "三种".encode("gbk")))
    (tmp_path / "temporary").mkdir()
    run = analyse(path, env={"TMPDIR": str(tmp_path / "temporary")})
    assert (run.status, run.report["gpu"]) == (0, "h100")
    assert run.stdout.startswith("PASS")
    assert lines_by_kernel(run)["uncoalesced-access", "transpose_naive"] == 11
    assert lines_by_kernel(run)["bank-conflict", "transpose_tiled"] == 21
    assert not run.findings("bank-conflict", "transpose_padded")
    assert not run.findings("uncoalesced-access", "transpose_padded")
    assert list(path.parent.iterdir()) == [path]
    assert not list((tmp_path / "temporary").iterdir())


def test_a_program_of_several_files_and_languages_just_builds(analyse, tmp_path):
    files = {
        "inc/parts.h": '__device__ int twice(int);\nextern "C" int from_c();\nint from_cpp();\n',
        "main.cu": """#include <cstdio>
            #include "parts.h"
            __global__ void child(int x) { printf("%d %d\\n", twice(x), __CUDA_ARCH_LIST__); }
            __global__ void parent(int x) { child<<<1, 1>>>(x); }
            int main(int, char **words) {
                parent<<<1, 1>>>(from_c() + from_cpp() + N);
                cudaDeviceSynchronize();
                puts(words[1]);
            }""",
        "twice.cu": "__device__ int twice(int x) { return 2 * x; }\n",
        "a.c": "int from_c(void) { int class = 100; return class; }\n",
        "b.cpp": "int from_cpp() { return M; }\n",
    }
    write(tmp_path, files)
    arguments = ["main.cu", "twice.cu", "-I", "inc", "a.c", "b.cpp", "-DN=1", "-arch=sm_86"]
    run = analyse(*arguments, "--nvcc-flags", "-D 'M=20' -O2", "--", "--all", cwd=tmp_path)
    assert (run.status, run.stdout, run.report["gpu"]) == (0, "242 860\n--all\n", "rtx3090")
    assert "-rdc=true" in run.stderr


def test_kernels_in_a_cpp_file_are_built_as_cuda(warpwise, tmp_path):
    source = "__global__ void nothing() {}\nint main() { nothing<<<1, 1>>>(); }\n"
    write(tmp_path, {"app.cpp": source})
    run = warpwise("exec", "app.cpp", cwd=tmp_path)
    assert (run.status, len(run.stderr.splitlines())) == (0, 1), run.stderr
    assert "built with -x cu" in run.stderr


def test_an_old_tutorial_is_bridged_with_a_note(analyse):
    run = analyse(PROGRAMS / "old_tutorial.cu", "-gencode", "arch=compute_35,code=sm_35", "-G")
    assert (run.status, run.stdout) == (0, "NVIDIA H100 80GB HBM3 1980000 2619000 0 1 0\n496\n")
    notes = [line for line in run.stderr.splitlines() if line.startswith("warpwise: note:")]
    assert len(notes) == 2
    assert "sm_35" in notes[0]
    for name in ("cudaThreadSynchronize", "clockRate", "kernelExecTimeoutEnabled", "cudaMemAdvise"):
        assert name in notes[1]


def test_an_old_benchmark_with_its_own_atomic_and_huge_arrays_is_built(warpwise):
    run = warpwise("exec", PROGRAMS / "old_benchmark.cu")
    assert (run.status, run.stdout) == (0, "128\n"), run.stderr
    for words in ("atomicAdd for double", "int_as_float", "-mcmodel=large"):
        assert words in run.stderr


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("int main() { return undeclared; }", 'identifier "undeclared" is undefined'),
        ("texture<float, 2> image;\nint main() {}", "cudaCreateTextureObject"),
        ("#include <helper_cuda.h>\n", "name the folder with -I"),
        ("int alone() { return 0; }", "there is no main function"),
    ],
    ids=["error", "texture-reference", "header", "no-main"],
)
def test_a_failed_build_gives_the_cause_and_status_2(warpwise, tmp_path, source, words):
    write(tmp_path, {"app.cu": source})
    run = warpwise("run", "app.cu", cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert (run.status, run.stdout) == (2, "")
    assert words in run.stderr
    assert run.stderr.count("warpwise: error: nvcc could not build app.cu") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["app.cu"]


def test_host_code_that_only_works_unoptimised_still_runs(warpwise, tmp_path):
    source = """#include <cstdio>
        int show(int n) { for (int i = 0; i < n; i++) printf("%d", i); }
        int main() { show(3); }"""
    write(tmp_path, {"app.cpp": source})
    run = warpwise("exec", "app.cpp", "-Wall", cwd=tmp_path)
    assert (run.status, run.stdout) == (0, "012")
    assert "host code is built with -O0" in run.stderr


def test_a_source_in_utf16_gets_one_message(warpwise, tmp_path):
    (tmp_path / "app.cu").write_text("int main() {}", encoding="utf-16")
    run = warpwise("run", "app.cu", cwd=tmp_path)
    assert run.status == 2
    (line,) = run.stderr.splitlines()
    assert "app.cu is in UTF-16" in line


def test_without_nvcc_there_is_one_message(warpwise, tmp_path):
    run = warpwise("run", PROGRAMS / "lifecycle.cu", env={"WARPWISE_TOOLKIT": str(tmp_path)})
    assert run.status == 2
    (line,) = run.stderr.splitlines()
    assert "no nvcc" in line


def test_a_path_never_reaches_nvccs_shell(warpwise, tmp_path):
    source = "#include <cstdio>\nint main() { puts(__FILE__); }"
    write(tmp_path, {"$(touch ran).cu": source, '";touch ran;".cu': source})
    run = warpwise("exec", "$(touch ran).cu", cwd=tmp_path)
    assert (run.status, run.stdout) == (0, f"{tmp_path}/$(touch ran).cu\n")
    run = warpwise("exec", '";touch ran;".cu', cwd=tmp_path)
    assert run.status == 2
    assert "nvcc cannot take the punctuation" in run.stderr
    assert not (tmp_path / "ran").exists()
