"""What the tests need when warpwise was built with a sanitizer (`make test-asan`, `test-tsan`).

A program's failure is often what a test expects, so the sanitizers write their reports to files,
and a test fails when it leaves one.
"""

import os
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


class Watch:
    """A pytest plugin."""

    def __init__(self, sanitizer, build):
        self.sanitizer = sanitizer
        self.folder = Path(build, "sanitizer-reports", str(os.getpid()))
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, own in OWN_OPTIONS.items():
            os.environ[name] = f"{OPTIONS}:{own}:log_path='{self.folder}/report'"
        if sanitizer == "thread":
            # With LD_AUDIT, the loader sizes thread-local storage before it sees what is preloaded.
            os.environ["GLIBC_TUNABLES"] = f"glibc.rtld.optional_static_tls={1 << 20}"

    def pytest_runtest_setup(self, item):
        for mark in item.iter_markers("unsanitized"):
            if mark.kwargs.get("only", self.sanitizer) == self.sanitizer:
                pytest.skip(f"not under this sanitizer: {mark.args[0]}")

    @pytest.fixture(autouse=True)
    def no_sanitizer_report(self):
        yield
        reports = sorted(self.folder.iterdir())
        text = "".join(each.read_text(errors="replace") for each in reports)
        for each in reports:
            each.unlink()
        if text:
            pytest.fail(text, pytrace=False)
