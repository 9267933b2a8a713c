"""A place of one's own in which to start the command, end it rudely, and see what is left.

Every process that it starts has the place's path in its environment, and is found by that. Tests
wait for what a process says or does, never for a time.
"""

import contextlib
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import CLEAN_ENVIRONMENT, TIMEOUT_SECONDS, WARPWISE, Run

STOPPING = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS / 10
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Place:
    def __init__(self, folder, backend="cpu"):
        self.folder = folder
        self.temporary, self.cache = folder / "temporary", folder / "cache"
        self.temporary.mkdir()
        self.environment = CLEAN_ENVIRONMENT | {
            "WARPWISE_BACKEND": backend,
            "TMPDIR": str(self.temporary),
            "XDG_CACHE_HOME": str(self.cache),
            "PLACE_OF_TEST": str(folder),
        }

    def start(self, *arguments, limits=None, env=None, before=(), **keywords):
        """`limits` are like {"AS": bytes}, and `before` is a command to start it through."""

        def prepare():
            for number in STOPPING:
                signal.signal(number, signal.SIG_DFL)
            for name, value in ({"CORE": 0} | (limits or {})).items():
                resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*map(str, before), WARPWISE, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            text=True,
            start_new_session=True,
            preexec_fn=prepare,
            **(pipes | keywords),
        )

    def finish(self, process, report="report.json"):
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        path = self.folder / report
        saved = json.loads(path.read_text()) if path.exists() else None
        return Run(process.returncode, stdout, stderr, saved)

    def run(self, *arguments, **keywords):
        return self.finish(self.start(*arguments, **keywords))

    def analyse(self, *arguments, **keywords):
        return self.run("run", "--json=report.json", *arguments, **keywords)

    def processes(self):
        """Their names, by their numbers."""
        mark, found = f"PLACE_OF_TEST={self.folder}\0".encode(), {}
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (path / "environ").read_bytes():
                    found[int(path.name)] = (path / "comm").read_text().strip()
        return found

    def await_process(self, name):
        wait_until(lambda: name in self.processes().values())

    def leftovers(self):
        drafts = self.cache / "warpwise" / "drafts"
        return [*self.temporary.iterdir(), *drafts.glob("*"), *self.folder.rglob(".warpwise-*")]

    @contextlib.contextmanager
    def left_clean(self):
        try:
            yield self
            wait_until(lambda: not self.processes())
            assert not self.leftovers()
        finally:
            for pid in self.processes():
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)


def on_small_disk(folder, size, then="true"):
    """For `before`: the command sees a disk of that size there. `then` is run after it."""
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "mount", "-t", "tmpfs", "none", folder], check=False).returncode:
        pytest.skip("this user cannot mount a disk of their own")
    script = f'mount -t tmpfs -o size={size} none "$0" && "$@"; status=$?; {then}; exit $status'
    return [*private, "sh", "-c", script, folder]


def start_lengthy(place, *command, **keywords):
    """Returns once the long kernel of endings.cu is running."""
    process = place.start(*command, "die", "await", **keywords)
    assert [process.stdout.readline() for _ in range(2)] == ["brief\n", "ready\n"]
    return process
