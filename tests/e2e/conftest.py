"""Fixtures for the tests that drive the built command.

`warpwise(...)` runs the command, `analyse(...)` runs `warpwise run` and reads its JSON report, and
`compile_cuda(...)` builds a program once and keeps it under the build folder. WARPWISE_BUILD names
that folder when it is not `build`.
"""

import hashlib
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import engines
import pytest
import sanitizers

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WARPWISE_BUILD", ROOT / "build")).resolve()
PROGRAMS = ROOT / "tests" / "programs"
REFERENCE = ROOT / "tests" / "reference"
WARPWISE = BUILD / "bin" / "warpwise"
STAND_INS = BUILD / "lib" / "warpwise" / "libraries"
TIMEOUT_SECONDS = 900
CLEAN_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("WARPWISE_")
}
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_btl": "self,vader",
}
# `make test-aarch64` puts NVIDIA's runtime here. The command and the programs then run under qemu.
AARCH64_RUNTIME = BUILD / "cuda" / "nvidia" / "cu13" / "lib"
QEMU = (
    ["qemu-aarch64-static", "-R", "32G", "-L", "/usr/aarch64-linux-gnu"]
    if AARCH64_RUNTIME.exists()
    else []
)


@dataclass
class Run:
    """What one run of the command did."""

    status: int
    stdout: str
    stderr: str
    report: dict | None = None

    def kernel(self, name):
        """The report's one kernel of that name."""
        (kernel,) = [each for each in self.report["kernels"] if each["name"] == name]
        return kernel

    def findings(self, rule=None, kernel=None):
        """The report's findings, or those of one rule or kernel."""
        return [
            each
            for each in self.report["findings"]
            if rule in (None, each["rule"]) and kernel in (None, each["kernel"])
        ]


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also run the tests marked `large`")
    parser.addoption("--gpu", action="store_true", help="run the tests marked `gpu`")


def cmake_setting(name):
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next((each.split("=", 1)[1] for each in lines if each.startswith(f"{name}:")), "")


def pytest_configure(config):
    if (BUILD / "CMakeCache.txt").exists() and (sanitizer := cmake_setting("WARPWISE_SANITIZER")):
        watch = sanitizers.Watch(sanitizer, BUILD)
        config.pluginmanager.register(watch)
        os.environ.update(watch.environment)
        CLEAN_ENVIRONMENT.update(watch.environment)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--large"):
        items[:] = [item for item in items if not item.get_closest_marker("large")]
    for item in items:
        if item.get_closest_marker("gpu") and not config.getoption("--gpu"):
            item.add_marker(pytest.mark.skip(reason="needs a GPU: `make test-gpu`"))


@pytest.fixture(scope="session")
def toolkit():
    """The folder of the CUDA toolkit that warpwise was built with."""
    return Path(cmake_setting("WARPWISE_TOOLKIT"))


def engine_environment(name):
    """Skips the test where the engine of this name, in tests/fuzz/engines.py, cannot run."""
    if name and not engines.can_run(BUILD, name):
        pytest.skip(f"the {name} engine was not built, or this CPU cannot run it")
    return engines.environment(name)


def words_for(argument):
    is_ours = isinstance(argument, Path) and BUILD in argument.parents and not argument.suffix
    return [*QEMU, str(argument)] if is_ours else [str(argument)]


@pytest.fixture(scope="session")
def warpwise():
    """warpwise(*arguments, env={}, cwd=None, stdin="") -> Run. `env` adds to the environment."""
    clean = dict(CLEAN_ENVIRONMENT)
    clean["WARPWISE_BACKEND"] = "cpu"
    clean["WARPWISE_HISTORY"] = "off"
    clean["XDG_CACHE_HOME"] = str(BUILD / "test-cache")

    def run(*arguments, env=None, cwd=None, stdin=""):
        done = subprocess.run(
            [word for each in (WARPWISE, *arguments) for word in words_for(each)],
            env=clean | (env or {}),
            cwd=cwd,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        return Run(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def analyse(warpwise, tmp_path_factory):
    """analyse(*options, program, *arguments, ...) -> Run, with the JSON report in `report`."""

    def run(*arguments, **keywords):
        path = tmp_path_factory.mktemp("report") / "report.json"
        result = warpwise("run", "--json", path, *arguments, **keywords)
        assert path.exists(), result.stderr
        result.report = json.loads(path.read_text(encoding="utf-8"))
        return result

    return run


def build_key(sources, command):
    """Changes with the command, the sources and the headers beside them."""
    headers = {path for source in sources for path in source.parent.glob("*.*h")}
    digest = hashlib.sha256(repr(command).encode())
    for path in [*sources, *sorted(headers)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@pytest.fixture(scope="session")
def compile_cuda(toolkit):
    """compile_cuda(*sources, flags=(), arch="sm_90", cudart="shared", lineinfo=True) -> Path.

    A relative source is in tests/programs.
    """

    def build(*sources, flags=(), arch="sm_90", cudart="shared", lineinfo=True):
        paths = [PROGRAMS / source for source in sources]
        command = [str(toolkit / "bin" / "nvcc"), "-O3", f"-cudart={cudart}", *map(str, paths)]
        command += [f"-arch={arch}"] if arch else []
        command += ["-lineinfo"] if lineinfo else []
        command += map(str, flags)
        if QEMU:
            command += ["-ccbin=aarch64-linux-gnu-g++", f"-L{AARCH64_RUNTIME}"]
            command += ["--target-directory=x86_64-linux"] if (toolkit / "targets").exists() else []
        program = BUILD / "test-programs" / build_key(paths, command) / paths[0].stem
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            draft = program.with_name(f"draft-{os.getpid()}")
            subprocess.run([*command, "-o", draft], check=True, timeout=TIMEOUT_SECONDS)
            draft.rename(program)
        return program

    return build


@pytest.fixture(scope="session")
def library_flags(warpwise, toolkit, tmp_path_factory):
    """Where nvcc finds the headers of cuBLAS, cuFFT and cuRAND, and their stand-ins."""
    # Building through warpwise fetches the headers that the toolkit lacks.
    if not all(
        (toolkit / "include" / f"{name}.h").exists() for name in ("cublas", "cufft", "curand")
    ):
        source = tmp_path_factory.mktemp("headers") / "headers.cu"
        source.write_text(
            "#include <cublas.h>\n#include <cufft.h>\n#include <curand.h>\nint main() {}"
        )
        assert warpwise("exec", source).status == 0
    headers = (BUILD / "test-cache" / "warpwise" / "headers").glob("*/nvidia/cu13/include")
    return [*(f"-I{folder}" for folder in headers), f"-L{STAND_INS}"]
