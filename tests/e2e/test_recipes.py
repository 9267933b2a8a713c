"""The ladders of recipes/: they are right, and warpwise's advice climbs them."""

import functools
import sys

import pytest
from conftest import MPI_ENVIRONMENT, ROOT

sys.path.insert(0, str(ROOT / "scripts"))
import recipe_pages as pages

# 1, primes, just off a tile, and just off it but still fit for vectors.
AWKWARD_SIZES = {
    "transpose": ["1", "67x131", "33x31", "68x60"],
    "reduction": ["1", "3", "257", "4099", "70001"],
    "sgemm": ["1", "37x131x67", "129x127x9", "132x68x20"],
    "wave": ["1", "7x11x13", "33x17x33", "71x19x11"],
    "convolution": ["1", "67x131", "33x65", "5x3"],
    "median": ["1", "37x19", "33x9", "2x3"],
    "correlation": ["1", "2053x67", "1025x65", "7x31"],
    "resize": ["1", "37x19", "13x13"],
    "registers": ["1", "257", "1031"],
    "transfers": ["1", "257", "10007"],
}


@pytest.fixture(scope="module")
def program_of(compile_cuda, library_flags):
    @functools.cache
    def build(ladder):
        flags = [*library_flags, "-lcufft"] if ladder == "correlation" else []
        return compile_cuda(ROOT / "recipes" / f"{ladder}.cu", flags=["-g", *flags])

    return build


@pytest.fixture(scope="module")
def rungs_of(warpwise, program_of):
    return lambda ladder: pages.rungs_of(
        ladder, warpwise("exec", program_of(ladder), "--list").stdout
    )


@pytest.mark.parametrize("ladder", pages.TITLES)
def test_every_rung_is_right_at_awkward_sizes(analyse, program_of, rungs_of, ladder):
    for size in AWKWARD_SIZES[ladder]:
        run = analyse(program_of(ladder), size)
        passed = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("PASS")]
        assert passed == [rung.name for rung in rungs_of(ladder)], run.stdout
        assert run.status == 0, run.stderr
        assert not run.findings("leak")


@pytest.mark.parametrize("ladder", pages.TITLES)
def test_the_first_finding_asks_for_the_next_rung(analyse, program_of, rungs_of, ladder):
    @functools.cache
    def findings(name, size):
        return analyse("--no-checks", program_of(ladder), name, size).report["findings"]

    rungs = rungs_of(ladder)
    for rung in rungs[1:]:
        size, _ = pages.step_of(rung)
        if pages.pays(rung) and rung.answers:
            assert findings(rung.after, size)[0]["rule"] == rung.answers, rung.name
    top = findings(rungs[-1].name, pages.size_of(rungs[-1], rungs))
    assert [each["message"] for each in top if each["severity"] != "note"] == []


@pytest.mark.parametrize("arguments", [["33x17x4"], ["7x5x13", "2", "--in-turn"]])
def test_the_stencil_is_right_over_three_ranks(analyse, compile_cuda, arguments):
    program = compile_cuda(ROOT / "recipes" / "wave_mpi.cu", flags=["-ccbin=mpicxx"])
    run = analyse("mpirun", "-n", 3, program, *arguments, env=MPI_ENVIRONMENT)
    assert run.stdout.count("PASS") == 3, run.stdout + run.stderr
    assert run.status == 0, run.stderr


def test_the_table_of_rungs_is_fresh(rungs_of):
    rungs = [rung for ladder in pages.TITLES for rung in rungs_of(ladder)]
    assert (ROOT / "recipes" / "rungs.tsv").read_text(encoding="utf-8") == pages.table_of(rungs)


def test_a_ladder_is_copied_out_and_runs(warpwise, tmp_path):
    listing = warpwise("recipes").stdout
    assert [line.split()[0] for line in listing.splitlines()[:10]] == list(pages.TITLES)
    folder = tmp_path / "my work"
    assert "marching" in warpwise("recipes", "wave", folder).stdout
    names = sorted(path.name for path in folder.iterdir())
    assert names == ["recipe.cuh", "wave.cu", "wave.cuh", "wave_mpi.cu"]
    assert warpwise("recipes", "median", cwd=folder).status == 0
    run = warpwise("run", "median.cu", "--", "shared_tile", 9, cwd=folder)
    assert (run.status, run.stdout.split()[:2]) == (0, ["PASS", "shared_tile"])


def test_an_edited_copy_is_never_replaced(warpwise, tmp_path):
    (tmp_path / "sgemm.cu").write_text("// mine\n")
    run = warpwise("recipes", "sgemm", tmp_path)
    assert run.status == 2
    assert "sgemm.cu exists and differs" in run.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["// mine\n"]


def test_an_unknown_ladder_is_refused(warpwise, tmp_path):
    run = warpwise("recipes", "sgem", cwd=tmp_path)
    assert run.status == 2
    assert "sgemm" in run.stderr
    assert not list(tmp_path.iterdir())


def test_explain_names_the_rungs_of_a_rule(warpwise):
    gain = pages.step_of(pages.Rung("transpose", "padded", "shared_tile", "", ""))[1]
    assert (
        f"transpose: shared_tile to padded, {gain:.2f}x\n"
        in warpwise("explain", "bank-conflict").stdout
    )
