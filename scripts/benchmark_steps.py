#!/usr/bin/env python3
"""Compares verdicts on steps with triton.testing.do_bench, on the same kernels and GPU.

usage: benchmark_steps.py [SECTION=REPEATS]...   where SECTION is a key of SECTIONS
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SUBJECTS = ROOT / "scripts/steps/subjects.py"
# By kind of input, the function of subjects.py that is timed as the current arm.
FUNCTIONS = {"softmax": "softmax", "small": "add_one", "product": "square_matrix"}
BUILD_DIRECTORY = tempfile.TemporaryDirectory()


def run_comparison(*arguments: object) -> dict[str, Any]:
    """Runs `pairbench compare`. Returns its first comparison, with the wall time as "seconds"."""
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as out:
        command = [ROOT / "build/bin/pairbench", "compare", *arguments, "--json", "--out", out]
        process = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, check=False
        )
        seconds = time.monotonic() - start
    if process.returncode:
        print(process.stderr[-600:], file=sys.stderr)
        return {"verdict": "failed", "ratio": float("nan"), "seconds": seconds}
    comparison = json.loads(process.stdout)["summary"]["comparisons"][0]
    print(
        *(comparison[key] for key in ("verdict", "ratio", "pairs")),
        f"{seconds:.1f} s",
        file=sys.stderr,
    )
    return {**comparison, "seconds": seconds}


def compare_functions(kind: str, baseline: str, current: str, *options: object) -> dict[str, Any]:
    arms = f"{SUBJECTS}:{baseline}", f"{SUBJECTS}:{current}"
    return run_comparison(*arms, "--sweep", f"kind={kind}", *options)


def run_do_bench(kind: str, baseline: str, current: str) -> list[float]:
    """Returns 20 ratios from do_bench at its most accurate: warm medians, in a single process."""
    command = [sys.executable, str(SUBJECTS), kind, baseline, current, "20"]
    return list(map(float, json.loads(subprocess.check_output(command))))


def format_comparisons(comparisons: list[dict[str, Any]]) -> str:
    verdicts = dict(Counter(comparison["verdict"] for comparison in comparisons))
    seconds = [comparison["seconds"] for comparison in comparisons]
    return (
        f"{verdicts}, {comparisons[0].get('current', 0) * 1e6:.1f} µs, "
        f"{format_ratios([comparison['ratio'] for comparison in comparisons])}, "
        f"in {statistics.median(seconds):.1f} s (at most {max(seconds):.1f})"
    )


def format_ratios(ratios: list[float]) -> str:
    """Formats the median, the range and the RMS distance from 1, which includes bias."""
    rms_error = statistics.fmean((ratio - 1) ** 2 for ratio in ratios) ** 0.5
    return (
        f"ratio {statistics.median(ratios):.4f} ({min(ratios):.4f} to {max(ratios):.4f}; "
        f"{100 * rms_error:.3f}% from 1)"
    )


def compare_with_do_bench(kind: str, baseline: str, repeats: int, *options: object) -> None:
    comparisons = [
        compare_functions(kind, baseline, FUNCTIONS[kind], *options) for _ in range(repeats)
    ]
    print(f"  pairbench {format_comparisons(comparisons)}")
    print(f"  do_bench  {format_ratios(run_do_bench(kind, baseline, FUNCTIONS[kind]))}")


def make_null_section(kind: str) -> Callable[[int], None]:
    """Returns a section that compares the function for `kind` with itself."""
    return lambda repeats: compare_with_do_bench(
        kind, FUNCTIONS[kind], repeats, "--judge", "kernel", "--pairs", 8
    )


def time_launch_bound_step(repeats: int) -> None:
    program = Path(BUILD_DIRECTORY.name, "launches")
    source = SUBJECTS.with_name("launches.cu")
    build = ["nvcc", "-O2", "-arch=native", f"-I{ROOT}/build/include", source, "-o", program]
    subprocess.run(list(map(str, build)), check=True)
    options = "--steps", "--pairs", 6, "--no-trace"
    comparisons = [run_comparison(program, program, *options) for _ in range(repeats)]
    print(f"  pairbench {format_comparisons(comparisons)}")


def time_transformer_block(repeats: int) -> None:
    arms = [f"{ROOT}/examples/steps/block.py:{name}" for name in ("eager", "compiled")]
    comparisons = [run_comparison(*arms) for _ in range(repeats)]
    call_count = comparisons[0].get("pay_back_calls")
    print(f"  pairbench {format_comparisons(comparisons)}, pays back after {call_count} calls")


# By name: the function that runs a section, and its default number of repeats.
SECTIONS: dict[str, tuple[Callable[[int], None], int]] = {
    "seven": (
        lambda repeats: compare_with_do_bench("softmax", "softmax_plus_7_percent", repeats),
        3,
    ),
    "one": (
        lambda repeats: compare_with_do_bench(
            "softmax", "softmax_plus_1_percent", repeats, "--judge", "kernel"
        ),
        10,
    ),
    "small": (make_null_section("small"), 5),
    "softmax": (make_null_section("softmax"), 5),
    "product": (make_null_section("product"), 5),
    "launches": (time_launch_bound_step, 100),
    "block": (time_transformer_block, 1),
}

if __name__ == "__main__":
    for name, _, count in (argument.partition("=") for argument in sys.argv[1:] or SECTIONS):
        print(name, flush=True)
        section, default_count = SECTIONS[name]
        section(int(count or default_count))
