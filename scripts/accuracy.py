"""Compares warpwise's predictions with what an H100 measured. It needs no GPU.

Prints the figures of docs/accuracy.md, and ends with status 1 when one is worse than that page
says. Figures are compared only for sets that ran whole. Programs and reports are kept under the
build folder, and made again when their sources or warpwise change.
"""

import argparse
import hashlib
import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accuracy_programs import (
    RECORDING,
    ROOT,
    AccuracyError,
    Builder,
    all_cases,
    all_fixes,
    read_recording,
    recorded_sides,
    run,
)
from accuracy_sets import Figure, Report, Run, Set, Table, all_sets

PAGE = ROOT / "docs" / "accuracy.md"
PAGE_ROW = re.compile(r"^\| `([\w-]+)` \| ([^|]+) \| \d+ \| \*\*([\d.]+)%?\*\* \|.*\n", re.M)
SLACK_POINTS = 2  # for a percentage; a count has none


class Emulator:
    """Runs programs on one thread each, so that their reports repeat exactly."""

    def __init__(self, build: Path, programs: Path) -> None:
        self.command = build / "bin" / "warpwise"
        if not self.command.exists():
            raise AccuracyError(f"{self.command} is missing: run `make` first")
        cache = (build / "CMakeCache.txt").read_text(encoding="utf-8")
        toolkit = re.findall(r"^WARPWISE_TOOLKIT:\w+=(.*)", cache, re.M)[0]
        self.builder = Builder(Path(toolkit), programs)
        self.reports = build / "accuracy" / "reports"
        self.reports.mkdir(parents=True, exist_ok=True)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("WARPWISE_")}
        self.env["XDG_CACHE_HOME"] = str(build / "test-cache")
        self.digest = hashlib.sha256()
        for path in [self.command, *sorted(build.glob("lib/warpwise/*/libcudart.so.13"))]:
            self.digest.update(path.read_bytes())

    def report(self, each: Run) -> Report:
        program = self.builder.build(each.source)
        digest = self.digest.copy()
        digest.update(program.name.encode())
        name = "-".join([each.source.stem, *each.arguments])
        path = self.reports / f"{name}.{digest.hexdigest()[:16]}.json"
        if not path.exists():
            for outdated in self.reports.glob(f"{name}.*"):
                outdated.unlink()
            draft = path.with_suffix(".draft")
            options = ("--gpu=h100", "--no-checks", "--threads=1", f"--json={draft}")
            run(self.command, "run", *options, program, *each.arguments, env=self.env)
            draft.rename(path)
        report: Report = json.loads(path.read_text(encoding="utf-8"))
        return report


def chosen_runs(name: str, whole: Set, words: list[str], sets: dict[str, Set]) -> list[Run]:
    """Those of a set. Names of sets narrow the choice, and so do those of programs and cases."""
    set_names = [word for word in words if word in sets]
    others = set(words) - set(set_names)
    if set_names and name not in set_names:
        return []
    return [each for each in whole.runs if not others or others & {each.source.stem, each.name}]


def work_out(options: argparse.Namespace) -> tuple[dict[str, Table], set[str]]:
    """The chosen sets' tables, and which of them are whole."""
    recording = read_recording(options.recording)
    if missing := sorted(
        {name for name, side in recorded_sides() if (name, side) not in recording}
    ):
        raise AccuracyError(f"not measured yet (scripts/accuracy_measure.py): {', '.join(missing)}")
    sets = all_sets(all_cases(), all_fixes(), recording)
    known = {
        word for s in sets.values() for each in s.runs for word in (each.source.stem, each.name)
    }
    if unknown := [word for word in options.names if word not in known | set(sets)]:
        raise AccuracyError(
            f"no set, program or case is named {unknown[0]}; sets: {', '.join(sets)}"
        )
    chosen = {name: chosen_runs(name, whole, options.names, sets) for name, whole in sets.items()}
    runs = list(dict.fromkeys(each for runs in chosen.values() for each in runs))
    if not runs:
        raise AccuracyError("the chosen sets have no such program or case")
    emulator = Emulator(options.build.resolve(), options.programs or options.build / "accuracy")
    with ThreadPoolExecutor(options.jobs) as pool:
        reports = dict(zip(runs, pool.map(emulator.report, runs), strict=True))
    tables = {
        name: sets[name].table({each: reports[each] for each in runs})
        for name, runs in chosen.items()
        if runs
    }
    return tables, {name for name in tables if chosen[name] == sets[name].runs}


def value_of(figure: Figure) -> str:
    return f"{figure.value:.1f}%" if figure.unit else f"{figure.value:.0f}"


def goal_of(figure: Figure) -> str:
    if figure.goal is None:
        return ""
    met = figure.value <= figure.goal if figure.at_most else figure.value >= figure.goal
    bound = "at most" if figure.at_most else "at least"
    return f"{bound} {figure.goal:g}{figure.unit}{'' if met else ': not met'}"


def is_worse(figure: Figure, recorded: float) -> bool:
    loss = figure.value - recorded if figure.at_most else recorded - figure.value
    return loss > (SLACK_POINTS if figure.unit else 0)


def print_rows(name: str, table: Table) -> None:
    width = max((len(row.name) for row in table.rows), default=0)
    title = f"{name} ({table.unit})" if table.unit else name
    print(f"{title:{width}} {'measured':>12} {'predicted':>12} {'error':>7}")
    digits = 2 if table.unit in ("us", "x") else 0
    for row in table.rows:
        error = f"{row.predicted / row.measured - 1:+.0%}" if row.measured else ""
        values = f"{row.measured:12.{digits}f} {row.predicted:12.{digits}f}"
        print(f"{row.name:{width}} {values} {error:>7}  {row.remark}".rstrip())
    print()


def print_figures(tables: dict[str, Table], recorded: dict[tuple[str, str], float]) -> int:
    """Returns how many are worse than recorded."""
    print(f"{'set':12} {'figure':38} {'of':>4} {'now':>7} {'recorded':>9}  goal")
    worse = 0
    for name, table in tables.items():
        for figure in table.figures:
            before = recorded.get((name, figure.name))
            shown = "" if before is None else f"{before:g}{figure.unit}"
            line = f"{name:12} {figure.name:38} {figure.over:4} {value_of(figure):>7} {shown:>9}"
            failed = before is not None and is_worse(figure, before)
            print(f"{line}  {goal_of(figure)}{'  WORSE' if failed else ''}".rstrip())
            worse += failed
    return worse


def rewrite_page(page: Path, tables: dict[str, Table]) -> None:
    """Replaces the rows of these sets in the page's table, and keeps the others."""
    text = page.read_text(encoding="utf-8")
    rows = list(PAGE_ROW.finditer(text))
    if not rows:
        raise AccuracyError(f"{page} has no table of figures")
    lines = {name: "".join(r[0] for r in rows if r[1] == name) for name in (r[1] for r in rows)}
    for name, table in tables.items():
        lines[name] = "".join(
            f"| `{name}` | {each.name} | {each.over} | **{value_of(each)}** | {goal_of(each)} |\n"
            for each in table.figures
        )
    text = text[: rows[0].start()] + "".join(lines.values()) + text[rows[-1].end() :]
    page.write_text(text, encoding="utf-8")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="sets, programs or cases to run; default: all")
    add("--rows", action="store_true", help="also print each kernel and pair")
    add("--record", action="store_true", help="write the figures of whole sets to the page")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="runs at a time")
    add("--build", type=Path, default=ROOT / "build", help="warpwise's build folder")
    add("--programs", type=Path, help="where built programs are kept; default: BUILD/accuracy")
    add("--recording", type=Path, default=RECORDING, help="the measurements of the cases")
    add("--page", type=Path, default=PAGE, help="the page that holds the recorded figures")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    try:
        rows = PAGE_ROW.findall(options.page.read_text(encoding="utf-8"))
        tables, whole = work_out(options)
        for name, table in tables.items() if options.rows else ():
            print_rows(name, table)
        recorded = {(name, figure): float(value) for name, figure, value in rows if name in whole}
        worse = print_figures(tables, recorded)
        if options.record:
            rewrite_page(options.page, {name: tables[name] for name in tables if name in whole})
            return 0
    except (AccuracyError, OSError) as error:
        print(f"accuracy: {error}", file=sys.stderr)
        return 2
    if worse:
        print(f"accuracy: worse than {options.page.name} records: {worse}", file=sys.stderr)
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
