"""The tutorial works, and the manual's links and headline figures hold. test_packages.py runs the
README's commands."""

import re
import shutil

import pages
import pytest
from conftest import CLEAN_ENVIRONMENT, ROOT, WARPWISE

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def links_of(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_tutorial_goes_as_it_says(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    env = dict(CLEAN_ENVIRONMENT)
    env |= {"PATH": f"{WARPWISE.parent}:{env['PATH']}", "WARPWISE_BACKEND": "cpu"}
    env |= {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    steps = pages.steps_of(ROOT / "docs" / "tutorial.md")
    assert steps
    for step in steps:
        pages.check(step, env, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    listed = set(links_of(README))
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in listed] == []


def test_the_readmes_figures_are_those_of_their_pages():
    section = README.read_text().split("## Figures")[1].split("\n## ")[0]
    figures = section.split("\n- ")[1:]
    assert figures
    for figure in figures:
        source = "".join((ROOT / path).read_text() for path in re.findall(r"docs/\w+\.md", figure))
        numbers = re.findall(r"(?<![\w.])\d+(?:[.,]\d+)*%?", figure)
        assert [number for number in numbers if number not in source] == [], figure
