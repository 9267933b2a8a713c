"""The race checkers on library code, and what their findings say. test_bugs.py has the lines."""

import re

import pytest


@pytest.fixture(scope="module")
def bugs(analyse, compile_cuda):
    """bugs(rule, case, *options) -> Run"""
    return lambda rule, case, *options: analyse(
        *options, compile_cuda(f"bugs/{rule}.cu", flags=["-g"]), case
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_thrust_and_cub_are_clean(analyse, compile_cuda, threads):
    run = analyse("--threads", threads, compile_cuda("algorithms.cu"))
    assert run.stdout.count(" ok\n") == 8, run.stdout
    assert (run.status, run.findings("shared-race"), run.findings("global-race")) == (0, [], [])


@pytest.mark.parametrize(
    ("rule", "case", "advice"),
    [
        ("shared-race", "reverse", "`__syncthreads()` between the two"),
        ("shared-race", "next_tile", "at the end of the body"),
        ("shared-race", "last_warp_volatile", "`__syncwarp()`"),
        ("shared-race", "wrong_barrier", "`__syncthreads()` between the two"),
        ("shared-race", "plain_increment", "`atomicAdd`"),
        ("shared-race", "one_row", "in every dimension"),
        ("global-race", "plain_sum", "`atomicAdd`"),
        ("global-race", "plain_sum_of_blocks", "`atomicAdd`"),
        ("global-race", "no_block_index", "`blockIdx`"),
        ("global-race", "in_place", "a second buffer"),
        ("global-race", "last_block", "`__threadfence()`"),
        ("global-race", "block_scope", "`_block`"),
    ],
)
def test_the_advice_fits_the_cause(bugs, rule, case, advice):
    (finding,) = bugs(rule, case).findings(rule)
    assert advice in finding["help"]


def test_a_finding_names_both_sides_and_the_buffer(bugs):
    text = bugs("global-race", "last_block", "--threads", 1).stderr
    assert "`parts`, a device allocation of 4,096 bytes" in text
    assert "thread (0,0,0) of block (7,0,0) reads the element at byte 0" in text
    assert "which thread (0,0,0) of block (0,0,0) writes" in text
    assert "the other write is here" in text
    assert "allocated here" in text


@pytest.mark.parametrize(
    ("rule", "case"),
    [("shared-race", "rare_path"), ("global-race", "overlapping_chunks"), ("global-race", "lock")],
)
def test_every_route_gives_one_verdict(bugs, rule, case):
    routes = [("--threads", 1), ("--threads", 4), ("--no-fast-paths",)]
    lines = {tuple(f["line"] for f in bugs(rule, case, *route).findings(rule)) for route in routes}
    assert len(lines) == 1


def test_no_checks_turns_them_off(bugs):
    assert bugs("shared-race", "reverse", "--no-checks").status == 0
    assert bugs("global-race", "plain_sum", "--no-checks").status == 0


@pytest.mark.parametrize("options", [[], ["--no-fast-paths"]], ids=["fast", "plain"])
def test_no_shortcut_hides_a_fault_or_makes_one_up(analyse, compile_cuda, options):
    run = analyse("--threads=1", *options, compile_cuda("shortcuts.cu"))
    errors = [each for each in run.findings() if each["severity"] == "error"]
    assert {re.split("[,>]", each["kernel"])[0] for each in errors} == set(run.stdout.split())
    assert 30 < len(run.stdout.split()) < 80
