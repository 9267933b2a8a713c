"""Checks that each folder of src/ includes only what the table in docs/architecture.md allows.

A layer may use `base`, those that its row names, and whatever they may use.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROW = re.compile(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", re.M)
INCLUDE = re.compile(r'^#include "([\w.]+)/', re.M)


def allowed_layers() -> dict[str, set[str]]:
    """By layer. A row names only layers above it, so the table can have no cycle."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    allowed: dict[str, set[str]] = {}
    for name, uses in ROW.findall(page.split("\n## Layers\n")[1].split("\n## ")[0]):
        named = list(allowed) if "all of the above" in uses else re.findall(r"`(\w+)`", uses)
        allowed[name] = {name, "base"}.union(*(allowed.get(each, set()) for each in named))
    return allowed


def main() -> int:
    allowed = allowed_layers()
    faults = [
        f"{path.relative_to(ROOT)} includes {used}/, which docs/architecture.md does not allow"
        for folder in sorted((ROOT / "src").iterdir())
        for path in sorted(folder.rglob("*.*"))
        for used in sorted(set(INCLUDE.findall(path.read_text(encoding="utf-8"))))
        if used not in allowed.get(folder.name, set())
    ]
    print(*faults, f"layers: {len(faults)} includes point the wrong way", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
