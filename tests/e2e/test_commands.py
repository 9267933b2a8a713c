"""The command line, and how the command treats the program that it runs."""

import json
import os
import re
import signal
import subprocess

import pytest
from conftest import REFERENCE, ROOT, WARPWISE


@pytest.fixture(scope="module")
def app(compile_cuda):
    return compile_cuda("lifecycle.cu", flags=["--no-compress"])


def altered(app, folder, change):
    """A copy of the program whose PTX has been changed, at the same length."""
    image = app.read_bytes()
    ptx = re.search(rb"\.visible \.entry[^\0]*\.loc[^\0]*", image)
    copy = folder / "altered"
    copy.write_bytes(image.replace(ptx[0], change(ptx[0]).ljust(len(ptx[0]))))
    copy.chmod(0o755)
    return copy


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a command"),
        ("profile", "unknown command `profile`; `warpwise --help` lists them"),
        ("rnu a.cu", "unknown command `rnu`; did you mean `run`?"),
        ("version", "did you mean `--version`?"),
        ("run --kernal=k true", "unknown option --kernal=k; did you mean `--kernel`?"),
        ("run -gpu t4 a.cu", "unknown option -gpu; did you mean `--gpu`?"),
        ("help tunee", "did you mean `tune`?"),
        ("run --gpu 4090 true", "did you mean `rtx4090`?"),
        ("device h1000", "did you mean `h100`?"),
        ("explain bank-conflcit", "did you mean `bank-conflict`?"),
        ("explain uncoalessed access", "did you mean `uncoalesced-access`?"),
        ("explain zebra", "`warpwise explain` lists them"),
        ("app.cu", "warpwise run app.cu"),
        ("run", "give a source file or a program"),
        ("run missing.cu", "cannot read missing.cu: No such file"),
        ("run ./missing", "cannot run ./missing: no such file"),
        ("run /etc/passwd", "neither a program nor"),
        ("run a.cu large", "arguments go after `--`"),
        ("run --fast true", "unknown option --fast"),
        ("run -DN=1 true", "is for the compiler"),
        ("run --threads 0 true", "--threads takes a whole number from 1"),
        ("run --devices 17 true", "--devices takes a whole number from 1 to 16"),
        ("run --gpu", "--gpu needs a value"),
        ("run --gpu radeon true", "unknown GPU `radeon`; choose from a100, "),
        ("run --gpu v100 true", "only for `warpwise occupancy`"),
        ("run --backend gpu --devices 2 true", "--devices is for the CPU backend"),
        ("run --sample-time soon true", "--sample-time"),
        ("run --fail-on note true", "takes error, warning or never"),
        ("run --kernel ( true", "not a regular expression"),
        ("run --json a.cu b.cu", "--json needs the name of a file"),
        ("run --json none/r.json true", "cannot write none/r.json"),
        ("run --nvcc-flags 'x a.cu", "quote is not closed"),
        ("run --gpu \x1b[2J true", "`?[2J`"),
        ("exec --json r.json true", "not an option of `warpwise exec`"),
        ("device t4 l4", "unexpected `l4`"),
        ("occupancy", "--block 256"),
        ("occupancy --block 64x32", "from 1 to 1024 threads"),
        ("occupancy --block 32 --registers 256", "from 0 to 255"),
        ("occupancy --gpu t4 --block 32 --shared 65K", "from 0 to 65536 bytes"),
    ],
)
def test_bad_usage_gives_one_message_and_status_2(warpwise, tmp_path, arguments, message):
    run = warpwise(*arguments.split(), cwd=tmp_path)
    assert (run.status, run.stdout) == (2, "")
    (line,) = run.stderr.splitlines()
    assert line.startswith("warpwise: error: ")
    assert message in line


def test_the_h100_is_described_as_it_was_measured(warpwise):
    lines = (REFERENCE / "h100-device.txt").read_text().splitlines()
    measured = dict(line.split(" = ") for line in lines if " = " in line)
    table = (ROOT / "src" / "hardware" / "properties.def").read_text()
    rows = re.findall(
        r"^WW_PROPERTY(?:\(\w+, (\w+)|_LIST\((\w+), \d), (\w+)\)", table, re.MULTILINE
    )
    gpu = json.loads(warpwise("device", "--json", "H100").stdout)
    assert len(rows) > 50
    for single, several, member in rows:
        values = [gpu[single]] if single else gpu[several]
        assert " ".join(map(str, values)) == measured[member], member
    assert re.search(r"CUDA cores +16896 \(128 per SM\)", warpwise("device", "h100").stdout)
    assert len(json.loads(warpwise("device", "--json").stdout)["gpus"]) == 13


def test_occupancy_names_the_limiter_and_the_cliff(warpwise, tmp_path):
    arguments = ["occupancy", "--gpu", "h100", "--block", "256", "--registers", "33"]
    assert warpwise(*arguments).stdout in (ROOT / "docs" / "gpus.md").read_text()
    warpwise(*arguments, "--block=16x16", "--shared=1K", "--json", tmp_path / "o.json")
    answer = json.loads((tmp_path / "o.json").read_text())
    assert (answer["theoretical"], answer["limiter"]) == (0.75, "registers")
    assert (answer["block"], answer["shared_bytes"]) == (256, 1024)
    assert answer["cliffs"]["fewer_registers"] == {"value": 32, "warps_per_sm": 64}


@pytest.mark.parametrize("command", ["run", "exec"])
def test_input_output_and_arguments_pass_through(warpwise, app, tmp_path, command):
    arguments = ["echo", "a b", "--json", "--", "$HOME", ""]
    run = warpwise(command, app, *arguments, stdin="typed\n", env={"TMPDIR": str(tmp_path)})
    assert (run.status, run.stdout) == (0, "42\n[a b][--json][--][$HOME][]typed\n")
    assert "number" in run.stderr if command == "run" else run.stderr == ""
    assert not list(tmp_path.iterdir())


def test_the_program_sees_the_gpus_that_were_asked_for(analyse, app, tmp_path):
    run = analyse("--devices", 2, app, "device", env={"WARPWISE_GPU": "T4"})
    assert (run.stdout, run.report["gpu"]) == ("42\n2 x Tesla T4, 40 SMs\n", "t4")

    (tmp_path / "mine.gpu").write_text("format = warpwise-gpu 1\nextends = l4\nsm_count = 7\n")
    run = analyse("--gpu", "mine.gpu", "env", "-C", "/", app, "device", cwd=tmp_path)
    assert (run.stdout, run.report["gpu"]) == ("42\n1 x NVIDIA L4, 7 SMs\n", "mine")
    assert run.kernel("number")["occupancy"]["theoretical"] == 0.5


@pytest.mark.parametrize(("action", "words"), [("fail", "7"), ("crash", "Segmentation fault")])
def test_a_program_that_fails_still_gets_its_report(analyse, app, action, words):
    run = analyse(app, action)
    assert run.status == 3
    assert words in run.stderr
    assert run.kernel("number")["counters"]["global_store_sectors"] == 4
    assert run.report["program"]["complete"] == (action == "fail")


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interrupted_program_still_gets_its_report(app, tmp_path, send, number):
    with subprocess.Popen(
        [WARPWISE, "run", "--json", "-", app, "wait"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"42\n"
        send(process.pid, number)
        report = json.load(process.stdout)
    assert process.returncode == 3
    assert [kernel["name"] for kernel in report["kernels"]] == ["number"]
    assert not report["program"]["complete"]
    assert not list(tmp_path.iterdir())


def test_a_gate_does_not_pass_on_nothing(warpwise, app):
    assert warpwise("run", "true").status == 0
    assert warpwise("run", "--fail-on", "error", "true").status == 2
    assert warpwise("run", "--fail-on", "error", "--kernel", "^other$", app).status == 2
    assert warpwise("run", "--fail-on", "error", "--kernel", "^num", app).status == 0
    assert warpwise("run", "--fail-on", "error", "--allow-incomplete", "true").status == 0


def test_a_binary_with_no_ptx_is_told_what_to_add(warpwise, compile_cuda):
    flags = ["-gencode=arch=compute_90,code=sm_90"]
    run = warpwise("run", compile_cuda("lifecycle.cu", flags=flags, arch=None, lineinfo=False))
    assert run.status == 2
    assert run.stderr.count("no PTX") == 1


@pytest.mark.parametrize("command", ["run", "exec"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda ptx: ptx[: ptx.index(b"st.global")], "PTX"),
        (lambda ptx: ptx.replace(b"add.s32", b"zap.s32"), "zap.s32"),
    ],
    ids=["truncated", "unknown-instruction"],
)
def test_bad_ptx_gives_one_message(warpwise, app, tmp_path, command, change, words):
    run = warpwise(command, altered(app, tmp_path, change))
    assert run.status == 2
    assert "42" not in run.stdout
    assert sum(words in line for line in run.stderr.splitlines()) == 1, run.stderr


def test_without_checks_memory_is_the_programs_own_and_little_more(compile_cuda):
    buffer_mib = 128
    command = [WARPWISE, "run", "--no-checks", compile_cuda("footprint.cu"), str(buffer_mib)]
    _, status, usage = os.wait4(os.posix_spawn(WARPWISE, command, os.environ), 0)
    assert status == 0
    assert 2 * buffer_mib < usage.ru_maxrss / 1024 < 1.1 * 2 * buffer_mib + 64
