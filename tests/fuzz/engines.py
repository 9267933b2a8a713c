"""The ways in which the engine can run a kernel, which must all give the same."""

from pathlib import Path

# By name: the build, the flag that a CPU needs for it, and the passes before it compiles.
ENGINES = {
    "portable": ("portable", "", ""),
    "avx2": ("avx2", "avx2", ""),
    "avx512": ("avx512", "avx512vl", "0"),
    "compiled": ("avx512", "avx512vl", "1"),
}


def can_run(build: Path, name: str) -> bool:
    variant, flag, _ = ENGINES[name]
    built = any(build.glob(f"lib*/warpwise/{variant}/libcudart.so.13"))
    return built and flag in Path("/proc/cpuinfo").read_text()


def environment(name: str) -> dict[str, str]:
    """With no name, warpwise chooses."""
    variant, _, passes = ENGINES[name] if name else ("", "", "")
    return {"WARPWISE_SIMD": variant, "WARPWISE_COMPILE_AFTER": passes}
