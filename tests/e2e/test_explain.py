"""`warpwise explain`, for all but the rules."""

import csv
import re

import pytest
from conftest import REFERENCE, ROOT

TABLES = ROOT / "src" / "report" / "explain"


@pytest.mark.parametrize(
    ("question", "parts"),
    [
        (["occupancy"], ["limiter", "See also: low-occupancy"]),
        (["Compute", "to", "memory", "ratio"], ["compute-to-memory ratio\n"]),
        (["sectors"], ["32 bytes"]),
        (["l2-writes"], ["bound by L2 writes", "What helps:"]),
        (["dram_cycles"], ["idle DRAM"]),
        (["700"], ["cudaErrorIllegalAddress (CUDA 700)", "Usual cause:", "Fix:"]),
        (["13"], ["cudaErrorInvalidSymbol", "CUBLAS_STATUS_EXECUTION_FAILED"]),
        (["CUDA_ERROR_OUT_OF_MEMORY"], ["cudaErrorMemoryAllocation"]),
        (["CUBLAS_STATUS_INVALID_VALUE"], ["(cuBLAS 7)", "leading dimension"]),
        (["a.cu:9: too many resources requested for launch"], ["(CUDA 701)"]),
        (["misaligned address"], ["misaligned-address (error)", "(CUDA 716)"]),
        (["gld_transactions"], ["global_load_sectors\n"]),
        (["smsp__inst_executed.sum"], ["ptx_warp_instructions\n"]),
        (["fp32_flops"], ["op_ffma_pred_on", "nvprof: flop_count_sp"]),
    ],
)
def test_answers(warpwise, question, parts):
    text = warpwise("explain", *question).stdout
    assert all(part in text for part in parts), text


def test_a_number_can_name_its_library(warpwise):
    assert "cudaError" not in warpwise("explain", "cublas", "13").stdout
    assert "CUBLAS_" not in warpwise("explain", "cuda", "error", "13").stdout


@pytest.mark.parametrize("question", ["", "?", "12345", "7.00", "汉字", "x" * 5000], ids=len)
def test_what_is_unknown_is_refused(warpwise, question):
    run = warpwise("explain", question)
    assert (run.status, run.stdout, "there is no" in run.stderr) == (2, "", True)


def test_a_part_of_a_name_brings_suggestions(warpwise):
    assert "try " in warpwise("explain", "illegal").stderr


def test_every_term_and_bound_is_explained_and_leads_somewhere(warpwise):
    terms, bounds = (
        " ".join(part.split()[1:]).split(", ")
        for part in warpwise("explain", "terms").stdout.split("\n\n")
    )
    references = set()
    for name in terms + bounds:
        text = warpwise("explain", name).stdout
        assert (f"bound by {name}\n" in text and "What helps:" in text) or name in terms
        for found in re.findall(r"See also: (.*?)(?:\n\n|\n$)", text, re.DOTALL):
            references.update(" ".join(found.split()).split(", "))
    assert len(references) > 30
    assert [name for name in references if warpwise("explain", name).status] == []


def test_advice_is_for_errors_that_exist(warpwise):
    known = warpwise("explain", "errors").stdout.split()
    advised = re.findall(r"\b(?:cudaError|CUBLAS_STATUS_)\w+", (TABLES / "errors.def").read_text())
    assert len(advised) > 50
    assert set(advised) <= set(known)


def test_the_traffic_that_ncu_counted_is_known_by_its_names(warpwise):
    with (REFERENCE / "h100.csv").open() as file:
        names = [name for name in next(csv.reader(file)) if "_lsu_" in name]
    assert len(names) > 10
    unknown = [name for name in names if warpwise("explain", name).status]
    assert unknown == []
