"""Each kind of package analyses a program, once the checkout that it came from is gone.

They are built from a copy of the checkout, with the settings of the main build, so that ccache has
nearly every file already.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pages
import pytest
from conftest import BUILD, ROOT, TIMEOUT_SECONDS, WARPWISE

EXAMPLE = ROOT / "examples" / "transpose.cu"
CMAKE_CACHE = (BUILD / "CMakeCache.txt").read_text()
APP = """#include <cstdio>
__global__ void answer(int *out) { *out = 42; }
int main() {
    int *out;
    cudaMallocManaged(&out, sizeof *out);
    answer<<<1, 1>>>(out);
    cudaDeviceSynchronize();
    std::printf("%d\\n", *out);
}
"""
NOT_SOURCE = re.compile(r"\.(git|venv|toolkit.*|\w+_cache|carry)|build.*|dist")


def setting(name):
    return re.search(rf"^{name}:\w+=(.*)$", CMAKE_CACHE, re.MULTILINE)[1]


def call(*command, env=None, cwd=None, status=0):
    done = subprocess.run(
        command,
        env=env,
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def runner_variables(folder):
    """What GitHub's runner gives the steps of an action."""
    files = ("GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")
    return {"RUNNER_TEMP": str(folder), **{name: str(folder / name) for name in files}}


@pytest.fixture(scope="module")
def copy(tmp_path_factory, toolkit):
    """A copy of the checkout, and the environment to build it in."""
    folder = tmp_path_factory.mktemp("packages")
    checkout = folder / "checkout"
    shutil.copytree(
        ROOT,
        checkout,
        ignore=lambda at, names: [*filter(NOT_SOURCE.fullmatch, names)] if at == str(ROOT) else [],
    )
    variant = setting("WARPWISE_VARIANTS").split(";")[0]
    flags = f"-DWARPWISE_WERROR={setting('WARPWISE_WERROR')} -DWARPWISE_VARIANTS={variant}"
    env = os.environ | runner_variables(folder)
    env |= {"WARPWISE_TOOLKIT": str(toolkit), "CMAKE_ARGS": flags, "MAKEFLAGS": ""}
    env |= {"CC": setting("CMAKE_C_COMPILER"), "CXX": setting("CMAKE_CXX_COMPILER")}
    return SimpleNamespace(folder=folder, checkout=checkout, env=env | {"CMAKE_FLAGS": flags})


@pytest.fixture(scope="module")
def readme(copy, compile_cuda):
    """The README's commands, after they have been run in a fresh virtual environment."""
    call(sys.executable, "-m", "venv", copy.folder / "venv")
    (copy.checkout / "app.cu").write_text(APP)
    shutil.copy(compile_cuda(EXAMPLE, cudart="static"), copy.checkout / "app")
    env = copy.env | {"PATH": f"{copy.folder}/venv/bin:{copy.env['PATH']}", "BUILD": "build"}
    env |= {"WARPWISE_BACKEND": "cpu", "XDG_CACHE_HOME": str(copy.folder / "cache")}
    env |= {"CCACHE_DIR": call("ccache", "-k", "cache_dir").strip()}
    steps = pages.steps_of(ROOT / "README.md")
    for step in steps:
        # That one is running now.
        if not step.command.startswith("make test"):
            pages.check(step, env, copy.checkout)
    return [step.command for step in steps]


@pytest.fixture(scope="module")
def made(copy, readme):
    """The folder of every package, and the checkout's new place."""
    folder, checkout, env = copy.folder, copy.checkout, copy.env
    call(
        "make",
        "package",
        "install",
        "BUILD=build",
        f"PREFIX={folder}/installed",
        env=env,
        cwd=checkout,
    )
    shutil.move(checkout / "dist", folder)
    call(checkout / "scripts" / "action.sh", "key", env=env)
    call(checkout / "scripts" / "action.sh", "install", env=env)

    for words in ("init", "add .", "-c user.name=test -c user.email=test commit -m test"):
        call("git", *words.split(), cwd=checkout)
    call(sys.executable, "-m", "venv", "--without-pip", folder / "from-git")
    pip = [sys.executable, "-m", "pip", "--python", folder / "from-git" / "bin" / "python"]
    call(*pip, "install", f"git+{checkout.as_uri()}", env=env)
    return SimpleNamespace(folder=folder, checkout=checkout.rename(folder / "moved"))


def test_the_readme_installs_and_runs(readme):
    for start in ("pip install", "make demo", "warpwise run"):
        assert any(command.startswith(start) for command in readme)


def unpack_tarball(folder):
    call("tar", "-xf", *folder.glob("dist/*.tar.gz"), "-C", folder)
    (prefix,) = folder.glob("warpwise-*-linux-*")
    return prefix.rename(folder / "my tools")


def unpack_deb(folder):
    (package,) = folder.glob("dist/*.deb")
    assert re.search(r"g\+\+.*libc6 \(>= ", call("dpkg-deb", "--field", package, "Depends"))
    call("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root" / "usr"


PREFIXES = {
    "cmake-install": lambda folder: folder / "installed",
    "tarball": unpack_tarball,
    "deb": unpack_deb,
    "wheel": lambda folder: folder / "warpwise" / "python",
    "git-url": lambda folder: folder / "from-git",
}


def bare_environment(folder):
    """That of a user who has no toolkit in PATH."""
    return {"PATH": "/usr/bin:/bin", "HOME": str(folder), "WARPWISE_BACKEND": "cpu"}


@pytest.mark.parametrize("kind", PREFIXES)
def test_a_package_analyses_a_program(made, compile_cuda, tmp_path, kind):
    prefix = PREFIXES[kind](made.folder)
    program = compile_cuda(EXAMPLE, cudart="static")
    command = [prefix / "bin" / "warpwise", "run", program]
    printed = call(*command, env=bare_environment(tmp_path), cwd=tmp_path)
    assert "PASS: all three" in printed
    assert "warning[bank-conflict]" in printed
    for path in (
        "lib/warpwise/libraries/libcublas.so",
        "lib/warpwise/libraries/libcufft.so",
        "share/man/man1/warpwise.1",
        "share/bash-completion/completions/warpwise",
        "share/doc/warpwise/examples/transpose.cu",
        "share/doc/warpwise/licences/libzstd-dev",
    ):
        assert (prefix / path).stat().st_size


def test_the_extra_brings_the_pinned_compiler():
    wanted = re.findall(r"^nvidia.*", (ROOT / "scripts/requirements-toolkit.txt").read_text(), re.M)
    build, extra = (ROOT / "pyproject.toml").read_text().split("[project.optional-dependencies]")
    assert re.findall(r'"(nvidia.*)"', extra) == wanted
    assert set(re.findall(r'"(nvidia.*)"', build)) < set(wanted)


def test_the_command_finds_the_compiler_that_pip_brought(made, tmp_path):
    command = [made.folder / "warpwise" / "bin" / "warpwise", "doctor", "--json"]
    answer = json.loads(call(*command, env=bare_environment(tmp_path)))
    parts = {part["name"]: part for part in answer["parts"]}
    assert re.search(r"/warpwise/python/.*/nvidia/cu13/bin/nvcc$", parts["nvcc"]["detail"])
    assert parts["trial"]["ok"]


def test_the_action_gates_a_job_and_leaves_its_reports(made, tmp_path):
    assert (made.folder / "GITHUB_PATH").read_text() == f"{made.folder}/warpwise/bin\n"
    shutil.copy(EXAMPLE, tmp_path / "my $app.cu")
    env = bare_environment(tmp_path) | runner_variables(made.folder)
    env |= {"INPUT_RUN": "--gpu h100\n'my $app.cu'", "INPUT_FAIL_ON": "warning"}
    step = [made.checkout / "scripts" / "action.sh", "run"]
    call(*step, env=env | {"INPUT_BASELINE": ""}, cwd=tmp_path, status=1)
    assert "bank-conflict" in (made.folder / "GITHUB_STEP_SUMMARY").read_text()

    lines = (made.folder / "GITHUB_OUTPUT").read_text().splitlines()
    outputs = dict(line.split("=", 1) for line in lines)
    used = re.findall(r"steps\.\w+\.outputs\.(\w+)", (ROOT / "action.yml").read_text())
    assert set(used) == set(outputs)
    assert all((made.folder / outputs[name]).stat().st_size for name in ("sarif", "html"))
    call(*step, env=env | {"INPUT_BASELINE": outputs["json"]}, cwd=tmp_path)


def test_the_ctest_example_passes_until_it_is_asked_for_speed(toolkit, tmp_path):
    env = os.environ | {"PATH": f"{WARPWISE.parent}:{toolkit}/bin:{os.environ['PATH']}"}
    env |= {"WARPWISE_BACKEND": "cpu", "XDG_CACHE_HOME": str(BUILD / "test-cache")}
    call("cmake", "-S", ROOT / "examples" / "ctest", "-B", tmp_path, "-G", "Ninja", env=env)
    call("cmake", "--build", tmp_path, env=env)
    test = ["ctest", "--test-dir", tmp_path, "--output-on-failure"]
    assert "100% tests passed" in call(*test, env=env)
    call("cmake", tmp_path, "-DFAIL_ON=warning", env=env)
    assert "warning[bank-conflict]" in call(*test, env=env, status=8)
