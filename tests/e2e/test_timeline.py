"""The predicted timeline, the program's timers, and the rules about the host's calls."""

import pytest
from conftest import PROGRAMS

SOURCE = PROGRAMS / "rules_host.cu"

# The case, its rule, its cause, and the user's own words that the finding must use.
CASES = [
    ("pageable_copy", "pageable-copy", "large", "cudaHostRegister(image.data(), bytes, 0)"),
    ("redundant_copy", "redundant-copy", "resent", "copy `table` once"),
    ("output_uploaded", "redundant-copy", "overwritten", "in `d_out` is overwritten"),
    ("relayed", "redundant-copy", "round trip", "`field` only carries data"),
    ("small_copies", "small-copies", "burst", "the pieces of `image` lie end to end"),
    ("no_overlap", "no-overlap", "batches", "16 batches of `data`"),
    ("default_stream", "default-stream", "call", "`cudaMemsetAsync` in the stream whose data"),
    ("serial_kernels", "serial-kernels", "loop", "`slow` fills"),
    ("alloc_in_loop", "alloc-in-loop", "device", "allocate `scratch` once"),
    ("sync_in_loop", "sync-in-loop", "wait", "waits for `slow` 100 times"),
    ("tiny_kernels", "tiny-kernels", "graph", "320 launches of `slow`"),
    ("managed_migration", "managed-migration", "first touch", "cudaMemPrefetchAsync(field,"),
    (
        "prefetched_back",
        "managed-migration",
        "prefetched back",
        "`field` is prefetched to the host",
    ),
    ("managed_flag", "managed-migration", "flag", "allocate `counter` with `cudaMalloc`"),
]
HOST_RULES = {rule for _, rule, _, _ in CASES}


@pytest.fixture(scope="module")
def program(compile_cuda):
    return compile_cuda(SOURCE, flags=["-g"])


@pytest.fixture(scope="module")
def case(analyse, program):
    def run(name, variant="flawed", *options):
        result = analyse(*options, program, name, variant)
        assert result.report["program"]["exit_status"] == 0, result.stderr
        return result

    return run


def line_tagged(name):
    tag = "// " + name.replace("_", "-")
    lines = SOURCE.read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if line.endswith(tag)]
    return number


def host_findings(run, severity=None):
    return [
        each
        for each in run.findings()
        if each["rule"] in HOST_RULES and severity in (None, each["severity"])
    ]


def phase_ns(run):
    return run.report["timeline"]["gpu_phase_ns"]


def times_us(run):
    return {name: float(us) for name, us in map(str.split, run.stdout.splitlines())}


@pytest.mark.parametrize(("name", "rule", "cause", "words"), CASES, ids=[row[0] for row in CASES])
def test_rule_fires_and_its_fix_gains_what_it_said(case, name, rule, cause, words):
    flawed, fixed, near = (case(name, variant) for variant in ("flawed", "fixed", "near"))
    (finding,) = flawed.findings(rule)
    assert (finding["severity"], finding["cause"], finding["kernel"]) == ("warning", cause, None)
    assert line_tagged(name) in [finding["line"], *(each["line"] for each in finding["related"])]
    assert words in finding["message"] + finding["help"]
    assert host_findings(flawed)[0] == finding
    assert phase_ns(flawed) / phase_ns(fixed) == pytest.approx(finding["gain"], rel=0.2)
    assert fixed.findings(rule) == []
    assert near.findings(rule) == []


def test_findings_do_not_depend_on_threads_or_checks(case):
    for name in ("no_overlap", "serial_kernels", "managed_flag"):
        one, many = case(name, "flawed", "--threads=1"), case(name, "flawed", "--no-checks")
        assert host_findings(one) == host_findings(many) != []


def test_benchmarks_draw_no_warning(case):
    run = case("benchmarks")
    assert host_findings(run, "warning") == []
    assert {each["rule"] for each in host_findings(run)} == {"sync-in-loop", "tiny-kernels"}


def test_a_test_for_convergence_is_a_note(case):
    (finding,) = host_findings(case("convergence"))
    assert (finding["severity"], finding["cause"]) == ("note", "flag")
    assert "`change`" in finding["message"]


def test_the_hosts_time_counts_in_loops_and_not_in_set_up(case):
    busy, slow_start = case("busy_host"), case("busy_host", "near")
    assert host_findings(busy, "warning") == []
    assert phase_ns(busy) > 20 * phase_ns(slow_start)
    assert slow_start.findings("sync-in-loop")[0]["severity"] == "warning"
    assert slow_start.report["timeline"]["host_ns"] > 20 * phase_ns(slow_start)


def test_a_folded_log_keeps_its_totals_and_its_loops(case):
    long, short = case("long_loop", "flawed", "--no-checks"), case("long_loop", "near")
    for key in ("kernel_ns", "downloaded_bytes"):
        assert long.report["timeline"][key] == pytest.approx(
            100 * short.report["timeline"][key], rel=0.01
        )
    assert phase_ns(long) == pytest.approx(100 * phase_ns(short), rel=0.05)
    gains = [run.findings("tiny-kernels")[0]["gain"] for run in (long, short)]
    assert gains[0] == pytest.approx(gains[1], rel=0.05)


def test_timers_follow_streams_and_engines(case):
    run = case("timers", "flawed", "--no-checks")
    us = times_us(run)
    assert us["nothing"] < 5
    assert us["small_in_turn"] == pytest.approx(2 * us["small"], rel=0.1)
    assert us["small_at_once"] == pytest.approx(us["small"], rel=0.1)
    assert us["small_around_legacy"] == pytest.approx(2 * us["small"], rel=0.1)
    assert us["branches"] == pytest.approx(us["small"], rel=0.1)
    assert us["full_at_once"] > 1.4 * us["full"]
    assert us["up_and_up"] == pytest.approx(2 * us["up"], rel=0.1)
    assert us["up_and_down"] == pytest.approx(us["up"], rel=0.1)
    assert us["host"] > 1000
    assert run.report["timeline"]["predicted_event_times"]
    assert "cudaEventElapsedTime gave the program predicted times" in run.stderr

    again = times_us(case("timers", "flawed", "--threads=1"))
    assert [again[name] for name in ("small", "up_and_down")] == [us["small"], us["up_and_down"]]


def test_a_kernel_that_is_not_analysed_counts_as_empty(case):
    run = case("serial_kernels", "flawed", "--kernel", "add_one")
    assert run.report["timeline"]["untimed_launches"] == 8
    assert "8 launches not analysed, and taken as empty" in run.stderr
    assert host_findings(run) == []


def test_devices_and_threads_work_at_once(case):
    two, one = (case("devices", variant, "--devices=2") for variant in ("flawed", "near"))
    assert phase_ns(one) > 1.7 * phase_ns(two)
    timeline = case("threads").report["timeline"]
    assert timeline["kernel_ns"] > 3 * timeline["gpu_phase_ns"]


def test_a_program_without_host_lines_still_gets_advice(analyse, compile_cuda):
    run = analyse(compile_cuda(SOURCE), "redundant_copy", "flawed")
    (finding,) = run.findings("redundant-copy")
    assert (finding["severity"], finding["line"]) == ("warning", None)
    assert "build with `-g`" in run.stderr


def test_names_are_read_from_a_source_as_people_save_it(analyse, tmp_path):
    lines = [
        "#include <cublas_v2.h>",
        "#include <cstdio>",
        "int main() {",
        "\tstatic float rows[64][256]; float *d_rows, one = 1, ms; cublasHandle_t blas;",
        "\tcudaEvent_t start, end; cudaEventCreate(&start); cudaEventCreate(&end);",
        "\tcublasCreate(&blas); cudaMalloc(&d_rows, 32 << 20); cudaMemset(d_rows, 0, 32 << 20);",
        "\tfor (int y = 0; y < 64; y++)",
        "\t\tcudaMemcpy(d_rows + 256 * y, // 行",
        "\t\t\t(void *)rows[y], 1024, cudaMemcpyHostToDevice);",
        "\tfor (int y = 0; y < 64; y++)",
        "\t\tcudaMemcpy((void *)rows[y],",
        "\t\t\td_rows + 256 * y, 1024, cudaMemcpyDeviceToHost);",
        "\tcudaEventRecord(start); cublasSscal(blas, 8 << 20, &one, d_rows, 1);",
        "\tcudaEventRecord(end);",
        '\tcudaEventSynchronize(end); cudaEventElapsedTime(&ms, start, end); printf("%f", ms);',
        "}",
    ]
    source = tmp_path / "my rows.cu"
    source.write_bytes("\r\n".join(lines).encode("gbk"))
    run = analyse(source)
    (finding,) = run.findings("small-copies")
    assert "the pieces of `rows` lie end to end" in finding["help"]
    dram_ms = run.report["library_work"][0]["bytes"] / 3e9
    assert dram_ms < float(run.stdout) < 2 * dram_ms
