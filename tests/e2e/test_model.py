"""The time model on kernels whose time can be worked out by hand from an H100's rates."""

import pytest

CYCLES_PER_NS = 1.98
LAUNCH_NS = 2900


@pytest.fixture(scope="module")
def program(compile_cuda):
    return compile_cuda("model.cu")


@pytest.fixture(scope="module")
def run(analyse, program):
    return analyse("--no-checks", "--threads", 2, program)


def cycles(run, name):
    return (run.kernel(name)["time"]["ns"] - LAUNCH_NS) * CYCLES_PER_NS


def test_shared_loads_merge_only_where_they_are_aligned(run):
    aligned, padded = (run.kernel(name)["counters"] for name in ("aligned_rows", "padded_rows"))
    assert aligned["ptx_shared_wavefronts"] == padded["ptx_shared_wavefronts"] == 8 * 33
    assert aligned["shared_wavefronts"] == 8 * (1 + 8 * 2)
    assert padded["shared_wavefronts"] == 8 * 33


def test_a_division_counts_the_flops_of_its_expansion(run):
    assert run.kernel("divide")["counters"]["fp32_flops"] == 32 * 10


def test_a_chain_takes_its_latency_and_a_second_one_little_more(run):
    assert run.kernel("one_chain")["time"]["bound"] == "latency"
    assert cycles(run, "one_chain") == pytest.approx(100000 * 4.5, rel=0.15)
    assert cycles(run, "two_chains") < 1.25 * cycles(run, "one_chain")


def test_a_launch_lasts_as_long_as_its_longest_block(run):
    assert cycles(run, "one_long_block") == pytest.approx(cycles(run, "one_chain"), rel=0.1)


def test_integer_atomics_are_combined_and_float_ones_queue(run):
    assert run.kernel("count_floats")["time"]["bound"] == "atomics"
    assert cycles(run, "count_ints") == pytest.approx(1024 * 8 * 1.45, rel=0.15)
    assert cycles(run, "count_floats") == pytest.approx(1024 * 256 * 3.5, rel=0.15)


def test_a_wait_on_the_clock_takes_that_long(run):
    assert cycles(run, "wait_cycles") == pytest.approx(1980000, rel=0.15)


def test_times_do_not_depend_on_the_emulators_threads(run, analyse, program):
    alone = analyse("--no-checks", "--threads", 1, "--no-fast-paths", program)
    for kernel in run.report["kernels"]:
        expected = pytest.approx(kernel["time"]["ns"], rel=0.1 if kernel["name"] == "relay" else 0)
        assert alone.kernel(kernel["name"])["time"]["ns"] == expected
    assert cycles(run, "relay") < 5000
