"""Writes the recipes' pages and recipes/rungs.tsv.

    python3 scripts/recipe_pages.py [BUILD]

The measured times are those of recipes/h100.tsv, from bench/recipes.py. Each rung is also run in
the emulator at the size measured, for its predicted time and warpwise's first finding.
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
RECIPES = ROOT / "recipes"
NOTICE = "<!-- Made by scripts/recipe_pages.py. -->"
TITLES = {
    "transpose": "Transpose",
    "reduction": "Sum of squares",
    "sgemm": "SGEMM",
    "wave": "3-D wave stencil",
    "convolution": "Convolution",
    "median": "Median filter",
    "correlation": "Cross-correlation",
    "resize": "Image resize",
    "registers": "Registers",
    "transfers": "Transfers",
}
PEERS = {
    "device_copy": "a device copy of the same bytes",
    "cub": "CUB",
    "cublas": "cuBLAS",
    "npp_square": "NPP's 2-D filter",
    "npp_separable": "NPP's row and column filters",
    "cudnn": "cuDNN",
    "npp": "NPP",
    "copies_alone": "perfect overlap (both copies at once, and no kernel)",
}
Report = dict[str, Any]
Analyse = Callable[[str, str], Report]  # of a rung at a size


@dataclass
class Rung:
    ladder: str
    name: str
    after: str
    answers: str
    idea: str


@dataclass
class Timing:
    us: float
    spread: str
    error: str


def read_table(name: str) -> list[dict[str, str]]:
    with (RECIPES / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def timings(ladder: str, rung: str) -> dict[str, Timing]:
    """By size, in the order measured."""
    return {
        row["size"]: Timing(float(row["us"]), row["spread"], row["error"])
        for row in read_table("h100.tsv")
        if (row["ladder"], row["rung"]) == (ladder, rung)
    }


def step_of(rung: Rung) -> tuple[str, float]:
    """The size at which a rung was compared with the one that it changes, and its gain."""
    own, before = timings(rung.ladder, rung.name), timings(rung.ladder, rung.after)
    size = next(size for size in own if size in before)
    return size, before[size].us / own[size].us


def pays(rung: Rung) -> bool:
    """Whether it gains 5% by more than the noise."""
    size, gain = step_of(rung)
    return gain - float(timings(rung.ladder, rung.name)[size].spread) / 100 >= 1.05


def size_of(rung: Rung, rungs: list[Rung]) -> str:
    """The size at which it is compared with the next, or else with the one before."""
    return step_of(next((each for each in rungs if each.after == rung.name), rung))[0]


def rungs_of(ladder: str, listing: str) -> list[Rung]:
    return [Rung(ladder, *line.split("\t")) for line in listing.splitlines()]


def say_time(us: float) -> str:
    return f"{us:.3g} µs" if us < 999.5 else f"{us / 1000:.3g} ms"


def say_gain(gain: float) -> str:
    return f"{gain:,.0f}x" if gain >= 10 else f"{gain:.2f}x"


def predicted_us(ladder: str, report: Report) -> float:
    timeline = report["timeline"]
    if ladder == "transfers":
        return float(timeline["gpu_phase_ns"] - timeline["allocation_ns"]) / 1000
    if ladder == "correlation":
        return float(timeline["kernel_ns"]) / 1000
    return float(sum(kernel["time"]["ns"] for kernel in report["kernels"])) / 1000


def say_first_finding(report: Report) -> str:
    first = next((each for each in report["findings"] if (each["gain"] or 0) >= 1.05), None)
    if not first:
        return "nothing worth doing"
    return f"{first['severity']} `{first['rule']}` ({first['cause']}), {say_gain(first['gain'])}"


def against_peers(top: Rung) -> list[str]:
    sentences = []
    for peer, words in PEERS.items():
        for size, theirs in timings(top.ladder, peer).items():
            ours = timings(top.ladder, top.name)[size]
            sentences.append(
                f"At {size}, `{top.name}` has **{theirs.us / ours.us:.2f}** times the speed of "
                f"{words}: {say_time(ours.us)} ±{ours.spread}% against {say_time(theirs.us)} "
                f"±{theirs.spread}%."
            )
    return sentences


def crossover() -> list[str]:
    direct, fft = timings("correlation", "direct"), timings("correlation", "fft")
    points = sorted((int(size.split("x")[1]), direct[size].us - fft[size].us) for size in fft)
    (low, behind), (high, ahead) = next(
        pair for pair in pairwise(points) if pair[0][1] < 0 <= pair[1][1]
    )
    taps = low + (high - low) * -behind / (ahead - behind)
    return [
        f"For a signal of {int(next(iter(fft)).split('x')[0]):,} floats, the FFT wins from "
        f"a pattern of about **{round(taps, -1):.0f}**, interpolated between {low} and {high}. "
        "Its predicted time is only a roofline figure, as cuFFT's kernels are not emulated."
    ]


def precision_lost() -> list[str]:
    by_hand, texture = (
        next(iter(timings("resize", name).values())) for name in ("by_hand", "texture_object")
    )
    return [
        f"The texture is **{say_gain(by_hand.us / texture.us)}** as fast. Its weights have 8 bits, "
        f"so on random pixels its largest error is **{float(texture.error):g}** levels of 255, "
        f"where rounding alone makes {float(by_hand.error):g}."
    ]


def winner(rungs: list[Rung]) -> list[str]:
    us = {rung.name: next(iter(timings("registers", rung.name).values())).us for rung in rungs}
    best = min(us, key=lambda name: us[name])
    return [
        f"**`{best}`** wins, by {say_gain(us[rungs[0].name] / us[best])}. A cap brings a third "
        "more warps, but its spills are written through to L2, which the links need. Shared memory "
        "takes them without that traffic. Splitting needs no spills at all, and leaves the waiting "
        "half registers for more loads in flight."
    ]


def over_ranks() -> list[str]:
    (size, in_turn), (_, overlapped) = (
        next(iter(timings("wave_mpi", name).items())) for name in ("in_turn", "overlapped")
    )
    return [
        f"[`wave_mpi.cu`](../../recipes/wave_mpi.cu) runs the top rung over MPI ranks. "
        f"With two ranks of {size} that share one GPU, a step takes {say_time(overlapped.us)} "
        f"with the halo exchange overlapped, and {say_time(in_turn.us)} without (the median of 7 "
        "steps)."
    ]


def conclusions(ladder: str, rungs: list[Rung]) -> list[str]:
    others: dict[str, Callable[[], list[str]]] = {
        "correlation": crossover,
        "resize": precision_lost,
        "registers": partial(winner, rungs),
        "wave": over_ranks,
    }
    return against_peers(rungs[-1]) + others.get(ladder, list)()


def page_of(ladder: str, rungs: list[Rung], analyse: Analyse) -> str:
    lines = [
        f"# {TITLES[ladder]}\n\n{NOTICE}\n",
        f"`warpwise recipes {ladder}` copies out [`{ladder}.cu`](../../recipes/{ladder}.cu). "
        "[Recipes](../recipes.md) has the method.\n",
        "| Rung | Idea | Measured gain | Size | Measured | Predicted | What warpwise says of it |",
        "| --- | --- | --- | --- | --- | --- | --- |",
    ]
    for index, rung in enumerate(rungs):
        size = size_of(rung, rungs)
        report, timing = analyse(rung.name, size), timings(ladder, rung.name)[size]
        gain = say_gain(step_of(rung)[1]) if rung.after else ""
        gain += f" over `{rung.after}`" if index and rung.after != rungs[index - 1].name else ""
        lines.append(
            f"| `{rung.name}` | {rung.idea} | {gain} | {size} | {say_time(timing.us)} "
            f"±{timing.spread}% | {say_time(predicted_us(ladder, report))} "
            f"| {say_first_finding(report)} |"
        )
    return "\n".join(lines) + "\n" + "".join(f"\n{each}\n" for each in conclusions(ladder, rungs))


def table_of(rungs: list[Rung]) -> str:
    rows = [["ladder", "rung", "after", "answers", "gain", "idea"]]
    for rung in rungs:
        gain = say_gain(step_of(rung)[1]) if rung.after else ""
        rows.append([rung.ladder, rung.name, rung.after, rung.answers, gain, rung.idea])
    return "".join("\t".join(row) + "\n" for row in rows)


def main() -> None:
    warpwise = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build") / "bin" / "warpwise"

    def analyse(source: Path, rung: str, size: str) -> Report:
        with tempfile.NamedTemporaryFile(suffix=".json") as saved:
            options = ["--gpu", "h100", "--no-checks", "--json", saved.name]
            subprocess.run(
                [warpwise, "run", *options, source, "--", rung, size],
                check=True,
                capture_output=True,
            )
            return dict(json.loads(Path(saved.name).read_text(encoding="utf-8")))

    every = []
    (ROOT / "docs" / "recipes").mkdir(exist_ok=True)
    for ladder in TITLES:
        source = RECIPES / f"{ladder}.cu"
        listing = subprocess.check_output([warpwise, "exec", source, "--", "--list"], text=True)
        rungs = rungs_of(ladder, listing)
        page = page_of(ladder, rungs, partial(analyse, source))
        (ROOT / "docs" / "recipes" / f"{ladder}.md").write_text(page, encoding="utf-8")
        every += rungs
    (RECIPES / "rungs.tsv").write_text(table_of(every), encoding="utf-8")


if __name__ == "__main__":
    main()
