"""`doctor`, and what is made from the tables of commands: help, the man page and completion."""

import json
import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from conftest import ROOT, WARPWISE

ENVIRONMENT = os.environ | {"PATH": f"{WARPWISE.parent}:{os.environ['PATH']}", "TERM": "dumb"}
PATIENCE_SECONDS = 60


@pytest.fixture(scope="module")
def helps(warpwise):
    commands = re.findall(r"^  (\w+)  ", warpwise("--help").stdout, re.MULTILINE)
    assert {"run", "doctor"} < set(commands)
    return {command: warpwise(command, "--help").stdout for command in commands}


def options_in(text):
    return set(re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE))


def test_each_command_has_help_that_fits_a_terminal_with_examples_of_real_options(helps):
    known = set().union(*map(options_in, helps.values()))
    for command, text in helps.items():
        examples = text.split("\nExamples:\n")[1].split("\n\n")[0]
        assert f"warpwise {command}" in examples
        for ours in re.findall(r"warpwise \w+((?: --[a-z-]+(?: [^- ]\S*)?)+)", examples):
            assert set(re.findall(r"--[a-z-]+", ours)) <= known
        assert [
            line for line in text.splitlines() if len(line) > 80 and "warpwise" not in line
        ] == []


def test_the_manual_has_every_command_and_option(warpwise, helps):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for command, text in helps.items():
        assert f"warpwise {command}" in (ROOT / "docs" / "commands.md").read_text()
        assert [option for option in options_in(text) if option not in manual] == []
    assert re.fullmatch(r"warpwise \d+\.\d+\.\d+\n", warpwise("--version").stdout)


def test_the_man_page_has_every_command_option_rule_and_variable(warpwise, helps):
    done = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou"],
        input=warpwise("manual").stdout,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stderr == ""
    variables = re.findall(r"^\| `([A-Z_]+)` ", (ROOT / "docs/commands.md").read_text(), re.M)
    wanted = [f"warpwise {command}" for command in helps]
    wanted += [*set().union(*map(options_in, helps.values())), *variables, "bank-conflict"]
    assert "WARPWISE_GPU" in wanted
    assert [words for words in wanted if words not in done.stdout] == []


def test_every_option_is_completed(warpwise, helps):
    for command, text in helps.items():
        lines = warpwise("__complete", command, "--").stdout.splitlines()
        assert {line.split("\t")[0] for line in lines} == options_in(text)
    assert warpwise("__complete", "run", "./app", "--j").stdout == ":files\n"
    assert warpwise("__complete", "run", "app.cu", "--", "--j").stdout == ":files\n"


TYPED = {
    "occ": "occupancy",
    "run app.cu --no-ch": "--no-checks",
    "run --gpu rtx50": "rtx5090",
    "run --gpu=rtx50": "--gpu=rtx5090",
    "run --fail-on w": "warning",
    "run --json saved": "saved-report.json",
    "run --all only-th": "only-this.cu",
    "explain bank-c": "bank-conflict",
    "recipes sge": "sgemm",
    "completion z": "zsh",
}


@pytest.fixture
def folder(tmp_path):
    for name in ("saved-report.json", "only-this.cu"):
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("shell", "setup"),
    [("bash --norc -i", ":"), ("zsh -f -i", "bindkey -e; autoload compinit; compinit -u -D")],
    ids=["bash", "zsh"],
)
def test_tab_finishes_the_word(folder, shell, setup):
    terminal, theirs = pty.openpty()
    with subprocess.Popen(
        shell.split(),
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=folder,
        env=ENVIRONMENT | {"HISTFILE": os.devnull},
        start_new_session=True,
    ) as process:

        def answer(keys):
            os.write(terminal, keys.encode())
            seen = b""
            while not (line := re.search(rb"<<(\w.*)>>", seen)):
                assert select.select([terminal], [], [], PATIENCE_SECONDS)[0], seen
                seen += os.read(terminal, 4096)
            return line[1].decode()

        try:
            answer(
                f"{setup}; source <(warpwise completion {shell.split()[0]}); "
                'say() { printf "<<%s>>\\n" "$*"; }; say ready\n'
            )
            # Ctrl-A goes back to the start of the finished line.
            lines = {typed: answer(f"warpwise {typed}\t\x01say \n") for typed in TYPED}
        finally:
            process.kill()
            os.close(terminal)
            os.close(theirs)
    assert {typed: line.split()[-1] for typed, line in lines.items()} == TYPED


def test_fish_offers_the_word(folder):
    script = "warpwise completion fish | source; for typed in $argv; complete -C $typed; end"
    offered = subprocess.check_output(
        ["fish", "--no-config", "-c", script, *(f"warpwise {typed}" for typed in TYPED)],
        cwd=folder,
        env=ENVIRONMENT,
        text=True,
    )
    assert [line.split("\t")[0] for line in offered.splitlines()] == list(TYPED.values())


def parts_of(run):
    return {part["name"]: part for part in json.loads(run.stdout)["parts"]}


def test_doctor_tries_a_program(warpwise, tmp_path):
    run = warpwise("doctor", "--json", env={"TMPDIR": str(tmp_path)})
    assert run.status == 0, run.stdout
    assert parts_of(run)["nvcc"]["detail"].startswith("13.")
    assert parts_of(run)["trial"]["ok"]
    assert not list(tmp_path.iterdir())


def test_doctor_says_what_is_missing_and_how_to_get_it(warpwise, tmp_path):
    run = warpwise("doctor", env={"PATH": str(tmp_path), "WARPWISE_TOOLKIT": str(tmp_path)})
    assert run.status == 1
    assert re.search(r"MISSING +nvcc .*which WARPWISE_TOOLKIT names", run.stdout)
    assert re.search(r"MISSING +g\+\+ .*\n +to get it: install the package g\+\+", run.stdout)
    assert re.search(r"absent +addr2line .*\n +only for the lines of host calls", run.stdout)


def test_doctor_notices_a_compiler_that_does_not_work(warpwise, tmp_path):
    for name in ("gcc", "g++"):
        (tmp_path / name).symlink_to(shutil.which("false"))
    run = warpwise("doctor", "--json", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert run.status == 1
    assert "nvcc could not build" in parts_of(run)["trial"]["detail"]
