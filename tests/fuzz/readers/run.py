"""Runs the libFuzzer targets side by side, and says how far each got.

What a target has learnt stays in FUZZ_BUILD/corpus, and an input that broke it in FUZZ_BUILD/found.
`FUZZ_BUILD/fuzz/TARGET FILE` runs one input again.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import seeds

# The longest input of each, in bytes.
TARGETS = {
    "record": 1 << 17,
    "ptx": 1 << 13,
    "saved": 1 << 15,
    "source": 1 << 12,
    "cubin": 1 << 16,
    "fatbin": 1 << 13,
}
# One input may take this long, and ask for this much memory at once.
BOUNDS = ["-timeout=30", "-malloc_limit_mb=512", "-rss_limit_mb=2048"]
SANITIZER_OPTIONS = {
    # Its records of freed memory, and its own strcspn, would take most of the time.
    "ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=2:intercept_strspn=0"
    ":allocator_may_return_null=1",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}


def write_seeds(options):
    shutil.rmtree(options.fuzz_build / "seeds", ignore_errors=True)
    with tempfile.TemporaryDirectory() as work:
        for target, data in seeds.make(options.warpwise, options.toolkit, Path(work)):
            path = options.fuzz_build / "seeds" / target / hashlib.sha1(data).hexdigest()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def command_for(options, target):
    build = options.fuzz_build
    corpus, found = build / "corpus" / target, build / "found"
    for folder in (corpus, found):
        folder.mkdir(parents=True, exist_ok=True)
    command = [build / "fuzz" / target, corpus, build / "seeds" / target]
    command += [f"-max_len={TARGETS[target]}", f"-artifact_prefix={found}/{target}-", *BOUNDS]
    if words := seeds.dictionary(target):
        (build / f"{target}.dict").write_text(words)
        command.append(f"-dict={build / target}.dict")
    return command


def run_once(command, log):
    """Returns the exit status and the seconds of CPU. The targets write many small files."""
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=memory) as scratch, log.open("wb") as output:
        settings = os.environ | SANITIZER_OPTIONS | {"TMPDIR": scratch}
        process = subprocess.Popen(command, stderr=output, env=settings, cwd=scratch)
        _, status, usage = os.wait4(process.pid, 0)
    return status, usage.ru_utime + usage.ru_stime


def fuzz(options, target):
    """Returns whether it ran clean. libFuzzer goes by the clock, so on a busy machine it is started
    again until it has had its seconds of CPU."""
    command, log = command_for(options, target), options.fuzz_build / f"{target}.log"
    inputs, seconds, edges = 0, 0.0, 0
    while (left := round(options.seconds - seconds)) > 0:
        seed = options.seed and options.seed + inputs
        status, spent = run_once([*command, f"-max_total_time={left}", f"-seed={seed}"], log)
        text = log.read_text(errors="replace")
        if status:
            cause = re.sub(r"(?m)^#\d+\t.*\n", "", text)[-6000:]
            print(f"{target} FAILED; all of its output is in {log}\n{cause}", flush=True)
            return False
        more, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", text)[-1]
        inputs, seconds = inputs + int(more), seconds + spent
    print(f"{target:7} clean: {inputs:,} inputs, {seconds:.0f} s of CPU, {edges} edges", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("fuzz_build", "warpwise", "toolkit"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--seconds", type=int, default=600, help="of CPU, for each target")
    parser.add_argument("--seed", type=int, default=0, help="0 picks one at random")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    options = parser.parse_args()
    write_seeds(options)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(partial(fuzz, options), options.targets))) else 1


if __name__ == "__main__":
    sys.exit(main())
