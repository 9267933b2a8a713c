"""Reports for the tests of the formats: the saved ones, and hostile and large ones made of them."""

import copy
import json

from conftest import ROOT

SAVED = ROOT / "tests" / "saved"
COUNTS_ONLY = SAVED / "report-counts-only.json"
WITH_TIMES = SAVED / "report-with-times.json"
FORMATS = ("json", "sarif", "html", "markdown", "trace")

HOSTILE = (
    '</script><script>alert(1)</script><img src=x onerror="alert(2)"><!-- '
    "'\" `|` [a](b) {0} %s%n \x1b[2J\x1b]0;title\x07 \x9b \u202e\n# heading\\"
)
TEXT_KEYS = {
    *("name", "kernel", "file", "message", "help", "label", "evidence", "gpu", "call", "bound"),
    *("before", "marked", "after", "lines", "command", "function", "shape", "rule", "limiter"),
}


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


def save(path, report):
    path.write_text(json.dumps(report))
    return path


def every_format(folder):
    """The options that write each format into the folder."""
    folder.mkdir(exist_ok=True)
    return [word for name in FORMATS for word in (f"--{name}", folder / f"report.{name}")]


def hostile(value, key=None):
    """The report with an attempt to break out at the end of each name, path and line."""
    if isinstance(value, dict):
        return {name: hostile(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [hostile(each, key) for each in value]
    return value + HOSTILE if isinstance(value, str) and key in TEXT_KEYS else value


def multiplied(report, times):
    """The report with that many copies of each kernel and its findings, each in its own file."""
    large = report | {"kernels": [], "findings": []}
    for number in range(times):
        for key, name in (("kernels", "name"), ("findings", "kernel")):
            for each in copy.deepcopy(report[key]):
                if each[name]:
                    large[key].append(
                        each | {name: f"{each[name]}{number}", "file": f"{number}.cu"}
                    )
    large["findings"].sort(key=lambda each: ["error", "warning", "note"].index(each["severity"]))
    return large
