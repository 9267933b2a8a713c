"""What keeps programs of many calls and much code quick must not change what they see."""

import pytest


@pytest.fixture(scope="module")
def program(compile_cuda):
    return compile_cuda("many.cu", flags=["-g"])


@pytest.mark.parametrize("threads", [1, 16])
@pytest.mark.parametrize("case", ["polled", "chained"])
def test_brief_work_runs_in_order_and_unasked(warpwise, program, case, threads):
    run = warpwise("run", "--threads", threads, program, case)
    assert (run.status, run.stdout) == (0, ""), run.stderr


def test_cleared_buffers_take_memory_only_where_they_are_touched(warpwise, program):
    run = warpwise("run", program, "sparse")
    assert run.status == 0, run.stderr
    assert int(run.stdout) < 200


def test_frames_of_varying_size_make_one_call_site(analyse, program):
    (leak,) = analyse(program, "stacks").findings("leak")
    assert "12 " in leak["message"]


def test_kernels_compiled_alone_take_what_they_take_together(
    warpwise, compile_cuda, program, tmp_path
):
    """The first are compiled alone, and the rest of the module at once."""
    bare = compile_cuda("many.cu", arch="compute_90")
    run = warpwise("exec", bare, "registers", env={"XDG_CACHE_HOME": str(tmp_path)})
    assert run.stdout == warpwise("exec", program, "registers").stdout
    assert len(run.stdout.splitlines()) == 8
    assert 1 < len(list(tmp_path.glob("warpwise/cubins/*.cubin"))) < 8
