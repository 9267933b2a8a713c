"""What the tests need when warpwise was built with a sanitizer (`make test-asan`, `test-tsan`).

A program's failure is often what a test expects, so the sanitizers write their reports to files,
and a test fails when it leaves one.
"""

import os
import re
from pathlib import Path

import pytest

# The runtime handles faults and failed allocations itself. Leaks are not sought, since most are
# those of the programs under test, and of the tools that they start.
OPTIONS = "handle_segv=0:allocator_may_return_null=1"
OWN_OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0:detect_odr_violation=0:verify_asan_link_order=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "die_after_fork=0:exitcode=0:report_thread_leaks=0",
}
# The tests that cannot pass under a sanitizer, by a part of their names.
CANNOT_RUN = {
    "it replaces glibc's malloc, by whose blocks the host's memory is judged": [
        "bad-copy:past_host_block",
        "bad-copy:past_large_block",
        "bad-copy:count_down",
        "invalid-free:device_to_free",
        "host-pointer:heap-points",
    ],
    "it wraps dlopen, so it seems to be the caller, and it forbids RTLD_DEEPBIND": [
        "test_library_opened_twice",
        "test_stripped_static_runtime_names_the_flag",
        "test_mpi_may_look_for_the_driver",
    ],
    "it needs terabytes of addresses, and files for itself": ["TestLimits", "a_limit_on_files"],
    "its shadow memory counts as the program's": ["take_memory_only_where"],
    "it slows a sample down past its time limit": [
        "test_replayed_launches_have_the_hardwares_times_and_sectors",
    ],
}
# Races on these bytes are not ours. They are told by where the bytes came from, so a race on
# anything else is reported, even from the same code.
RACY_MEMORY = [
    # The emulated program's own memory, on which its threads race as they would on a GPU.
    "engine/backing.c",
    # What the checkers keep for each word of it, with no lock: a lost update can only hide a fault.
    "engine/written.c",
    "analysis/race/pages.c",
]


def is_expected_race(report):
    """Only backing.c maps memory that is no file's, and for that a report gives no location."""
    if "WARNING: ThreadSanitizer: data race (" not in report:
        return False
    heap = re.search(r"Location is heap block.*\n.*\n +#1 \S+ \S*src/(\S+?):", report)
    return heap[1] in RACY_MEMORY if heap else "Location is" not in report


class Watch:
    """A pytest plugin."""

    def __init__(self, sanitizer, build):
        self.folder = Path(build, "sanitizer-reports", str(os.getpid()))
        self.folder.mkdir(parents=True, exist_ok=True)
        self.environment = {
            name: f"{OPTIONS}:{own}:log_path='{self.folder}/report'"
            for name, own in OWN_OPTIONS.items()
        }
        if sanitizer == "thread":
            # With LD_AUDIT, the loader sizes thread-local storage before it sees what is preloaded.
            self.environment["GLIBC_TUNABLES"] = f"glibc.rtld.optional_static_tls={1 << 20}"

    def pytest_runtest_setup(self, item):
        for reason, names in CANNOT_RUN.items():
            if any(name in item.nodeid for name in names):
                pytest.skip(f"not under a sanitizer: {reason}")

    @pytest.fixture(autouse=True)
    def no_sanitizer_report(self):
        yield
        reports = []
        for path in sorted(self.folder.iterdir()):
            written = re.sub(
                r"ThreadSanitizer: reported .*\n", "", path.read_text(errors="replace")
            )
            reports += written.split("=" * 18 + "\n")
            path.unlink()
        text = "".join(each for each in reports if not is_expected_race(each))
        if text:
            pytest.fail(text, pytrace=False)
