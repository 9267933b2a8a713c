"""Runs the commands of a page of the manual, and compares what they print with what it shows.

Each line of an `sh` block is a command. In a `console` block a command follows `$ `, and the lines
under it must be among those that it prints, in order; `...` stands for any text, and a number for
any number. A command must succeed, unless its comment says `exits with N`.
"""

import re
import subprocess
from dataclasses import dataclass, field

from conftest import TIMEOUT_SECONDS


@dataclass
class Step:
    command: str
    shown: list[str] = field(default_factory=list)


def steps_of(page):
    steps = []
    for kind, block in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.M | re.S):
        assert kind in ("sh", "console", "cuda"), f"a block of {page.name} would not be run"
        for line in block.splitlines():
            if kind == "sh" or (kind == "console" and line.startswith("$ ")):
                steps.append(Step(line.removeprefix("$ ")))
            elif kind == "console" and line.strip():
                steps[-1].shown.append(line)
    return steps


def shape_of(line):
    return re.sub(r"\d[\d,.]*( [num]?s\b)?", "0", " ".join(line.split()))


def check(step, env, folder):
    done = subprocess.run(
        ["bash", "-c", step.command],
        env=env,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    status = re.search(r"#.*exits with (\d)", step.command)
    assert done.returncode == (int(status[1]) if status else 0), f"{step.command}\n{done.stdout}"
    printed = map(shape_of, done.stdout.splitlines())
    for line in step.shown:
        pattern = ".*".join(re.escape(shape_of(part)) for part in line.split("..."))
        found = any(re.fullmatch(pattern, each) for each in printed)
        assert found, f"{step.command} did not print\n{line}\nbut\n{done.stdout}"
