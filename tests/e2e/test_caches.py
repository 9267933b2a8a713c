"""The cache models, through the two counters that they give."""

import csv
from statistics import median

import pytest
from conftest import REFERENCE

KIB, MIB = 2**10, 2**20

# The bytes from DRAM, and from L2 to L1. What these kernels write stays in L2.
EXPECTED = {
    "product": (512 * KIB, 256 * 32 * KIB),
    "row_sums": (8 * MIB, 8 * MIB),
    "sweeps": (64 * KIB, 64 * KIB),
    "stencil_3d": (4 * 96**3, None),
    "stencil_flat": (4 * MIB, 12 * MIB),
    "every_32nd": (2 * MIB, MIB),
    "look_up": (8 * KIB, None),
    "bypass_l1": (128, MIB),
    "frontier": (KIB, KIB),
    "generic": (MIB, MIB),
    "copy_async": (MIB, MIB),
    "filtered": (MIB, 1024 * 17 * 3 * 32),
    "from_surface": (MIB, MIB),
    "from_host": (0, 64 * KIB),
    "shrinking": (4 * sum(range(32, 32001, 32)),) * 2,
}


def traffic(run):
    """Each kernel's bytes from DRAM and from L2, over all its shapes."""
    sums = {}
    for kernel in run.report["kernels"]:
        dram, l2 = sums.get(kernel["name"], (0, 0))
        counters = kernel["counters"]
        sums[kernel["name"]] = dram + counters["dram_bytes"], l2 + 32 * counters["l2_read_sectors"]
    return sums


@pytest.fixture(scope="module")
def plain(analyse, compile_cuda):
    run = analyse("--threads=1", compile_cuda("caches.cu"))
    assert run.stdout == "cudaSuccess\n"
    return run


def test_traffic_follows_from_the_kernels_arithmetic(plain):
    found = traffic(plain)
    assert found.keys() == EXPECTED.keys()
    for name, (dram, l2) in EXPECTED.items():
        assert found[name][0] == pytest.approx(dram, rel=0.06), name
        assert l2 is None or found[name][1] == pytest.approx(l2, rel=0.06), name


def test_each_sm_reads_a_small_table_once(plain):
    assert traffic(plain)["look_up"][1] == pytest.approx(132 * 8 * KIB, rel=0.3)


def test_a_texture_is_traffic_of_its_line_but_no_global_load(plain):
    kernel = plain.kernel("filtered")
    assert kernel["counters"]["global_load_sectors"] == 0
    assert [line["counters"]["dram_bytes"] for line in kernel["lines"]].count(MIB) == 1


@pytest.mark.parametrize(
    ("options", "simd"),
    [
        (["--threads=3", "--no-checks"], ""),
        (["--no-fast-paths"], ""),
        (["--no-checks"], "portable"),
    ],
    ids=["three-threads", "no-fast-paths", "portable"],
)
def test_every_route_gives_the_same_traffic(analyse, compile_cuda, plain, options, simd):
    other = analyse(*options, compile_cuda("caches.cu"), env={"WARPWISE_SIMD": simd})
    assert traffic(other) == traffic(plain)


@pytest.mark.large
def test_dram_bytes_agree_with_an_h100(analyse, compile_cuda):
    """With -s, prints the figures of docs/caches.md."""
    with (REFERENCE / "h100-large.csv").open(encoding="utf-8") as file:
        measured = {
            (row["program"], row["kernel"]): int(row["dram__bytes_read.sum"])
            + int(row["dram__bytes_write.sum"])
            for row in csv.DictReader(file)
        }
    measured = {key: moved for key, moved in measured.items() if moved > MIB}
    ratios = {}
    for program in sorted({program for program, _ in measured}):
        built = compile_cuda(REFERENCE / "programs" / f"{program}.cu")
        for name, (dram, _) in traffic(analyse("--no-checks", built, "large")).items():
            if (program, name) in measured:
                ratios[name] = dram / measured[program, name]
    errors = [abs(ratio - 1) for ratio in ratios.values()]
    far = {name: round(ratio, 2) for name, ratio in ratios.items() if abs(ratio - 1) > 0.1}
    print(f"{len(errors)} kernels; median error {median(errors):.1%}; beyond 10%: {far}")
    assert median(errors) < 0.05
    assert len(far) <= 5
