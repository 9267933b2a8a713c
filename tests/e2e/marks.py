"""The lines that a test's program marks in its comments, and those that a finding relates."""

import re

from conftest import PROGRAMS


def marks(program, word):
    """The text after each `// WORD: `, with its line. A relative path is in tests/programs."""
    lines = (PROGRAMS / program).read_text().splitlines()
    found = [(re.search(f"// {word}: (.*)", text), line) for line, text in enumerate(lines, 1)]
    return [(match[1], line) for match, line in found if match]


def related(finding):
    """A line for each label."""
    return {each["label"]: each["line"] for each in finding["related"]}


def all_related(finding, label):
    return [each["line"] for each in finding["related"] if each["label"] == label]
