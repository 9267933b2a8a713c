"""Textures, surfaces and matrix instructions, against results recorded on an H100."""

import pytest
from conftest import REFERENCE, engine_environment

DETAIL_TOLERANCE = 2  # in 256ths of a mipmap level


def recorded(program):
    return (REFERENCE / f"h100-{program}.txt").read_text().splitlines()


def format_cases():
    return [line for line in recorded("texel-formats") if not line.startswith("#")]


@pytest.fixture(scope="module", params=["fast", "no-fast-paths", "portable", "avx2"])
def printed(request, warpwise, compile_cuda):
    """printed(source) -> its lines of output, by each of the engine's routes."""
    options = ["--no-fast-paths"] if request.param == "no-fast-paths" else []
    env = engine_environment(request.param if request.param in ("portable", "avx2") else "")

    def run(source, stdin=""):
        result = warpwise(
            "exec", "--gpu", "h100", *options, compile_cuda(source), stdin=stdin, env=env
        )
        assert result.status == 0, result.stdout[-500:] + result.stderr
        return result.stdout.splitlines()

    return run


def split_detail(lines):
    exact = [line for line in lines if not line.startswith("detail ")]
    details = [line.split(":")[1] for line in lines if line.startswith("detail ")]
    return exact, [int(number) for line in details for number in line.split()]


def test_textures_and_surfaces_match_the_hardware(printed):
    exact, details = split_detail(printed("textures.cu"))
    wanted_exact, wanted_details = split_detail(recorded("textures"))
    assert exact == wanted_exact
    assert details == pytest.approx(wanted_details, abs=DETAIL_TOLERANCE)


def test_each_texel_format_is_filtered_as_on_the_hardware(printed):
    lines = format_cases()
    assert printed("texel_formats.cu", stdin="\n".join(lines)) == lines[::4]


def test_filtering_at_centres_is_the_same_without_the_shortcut(warpwise, compile_cuda):
    cases = "\n".join(format_cases())
    program = compile_cuda("texel_formats.cu")
    fast = warpwise("exec", program, "centres", stdin=cases)
    plain = warpwise("exec", "--no-fast-paths", program, "centres", stdin=cases)
    assert fast.stdout.count("\n") == len(format_cases()) // 4
    assert fast.stdout == plain.stdout


def test_matrix_instructions_match_the_hardware(printed):
    assert printed("matrices.cu") == recorded("matrices")


def test_array_and_object_calls_match_the_hardware(printed):
    assert printed("texture_api.cu") == recorded("texture-api")


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        ("destroyed", "ErrorIllegalAddress", "destroyed"),
        ("never-made", "ErrorIllegalAddress", "never made"),
        ("freed", "ErrorIllegalAddress", "was freed"),
        ("freed-array", "ErrorIllegalAddress", "was freed"),
        ("overhang", "ErrorIllegalAddress", "larger than its allocation"),
        ("outside", "ErrorIllegalAddress", "(16, 0, 0) is outside its 4 x 4 x 1 array"),
        ("misaligned", "ErrorMisalignedAddress", "x counts bytes"),
        ("row-misaligned", "ErrorMisalignedAddress", "not aligned to 16 bytes"),
        ("row-outside", "Success", "tile"),
    ],
)
def test_misuse_is_an_error_that_says_why(analyse, compile_cuda, fault, error, words):
    result = analyse(compile_cuda("texture_faults.cu"), fault)
    assert result.stdout == f"cuda{error}\n"
    assert result.status == 1
    assert words in " ".join(result.stderr.split())


def test_an_object_outlives_the_launches_before_its_destruction(analyse, compile_cuda):
    result = analyse(compile_cuda("texture_faults.cu"))
    assert (result.status, result.stdout) == (0, "cudaSuccess\n")


def test_sparse_products_are_refused_by_name(warpwise, compile_cuda):
    result = warpwise("run", compile_cuda("texture_faults.cu"), "sparse")
    assert result.status == 2
    assert "mma.sp" in result.stderr
