"""Random kernels give the host's or an H100's results, and the same counts and findings on every
route through the engine. tests/fuzz has the generators."""

import subprocess

import compare
import pytest
from conftest import BUILD, engine_environment

USUAL = ["cooperating-1", "cooperating-2", "faulty-1", "flow-1"]
RECORDED = list(compare.recording())
MORE = [*RECORDED, *(f"{kind}-{seed}" for kind in ("faulty", "flow") for seed in range(1, 20))]


@pytest.fixture
def build(compile_cuda):
    def program(name):
        source = BUILD / "test-programs" / f"{name}.cu"
        source.parent.mkdir(exist_ok=True)
        source.write_text(compare.source(name))
        return compile_cuda(source, flags=compare.flags(name))

    return program


@pytest.mark.parametrize(
    "name",
    [*USUAL, *(pytest.param(name, marks=pytest.mark.large) for name in MORE if name not in USUAL)],
)
def test_every_route_agrees(analyse, build, name):
    program = build(name)

    def emulate(options, variant):
        run = analyse("--gpu=h100", *options, program, env=engine_environment(variant))
        return run.stdout, run.report

    assert name in RECORDED or not name.startswith("cooperating")
    assert compare.faults(name, emulate, BUILD, compare.recording().get(name)) == []


@pytest.mark.gpu
def test_the_gpu_prints_what_was_recorded(build):
    printed = subprocess.check_output([build(RECORDED[0])], text=True)
    assert printed.split() == compare.recording()[RECORDED[0]]
