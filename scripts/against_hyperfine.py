#!/usr/bin/env python3
"""Compares pairbench itself with hyperfine: false verdicts, and the time that each adds to a run.

`make benchmark-harness` runs it; docs/statistics.md has the results.
"""

import json
import math
import multiprocessing
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from tables import format_median_and_range, print_table

PAIRBENCH = Path(__file__).resolve().parent.parent / "build/bin/pairbench"
COMMAND = "awk 'BEGIN { for (i = 0; i < 500000; i++) sum += i }'"
TRIAL_COUNT = 100
PAIR_COUNT = 20


def run_pairbench(command: str, *options: str) -> dict[str, Any]:
    """Compares `command` with itself, and returns the summary."""
    arguments = [
        str(PAIRBENCH),
        "compare",
        command,
        command,
        "--json",
        "--out",
        "out.tar.gz",
        *options,
    ]
    return dict(
        json.loads(subprocess.check_output(arguments, stderr=subprocess.DEVNULL))["summary"]
    )


def run_hyperfine(command: str, run_count: int) -> list[list[float]]:
    """Times `command` twice, and returns both lists of `run_count` times in seconds."""
    arguments = [
        "hyperfine",
        "-N",
        "--runs",
        str(run_count),
        "--export-json",
        "out.json",
        command,
        command,
    ]
    subprocess.run(arguments, capture_output=True, check=True)
    return [result["times"] for result in json.loads(Path("out.json").read_text())["results"]]


def compute_welch_p_value(first: list[float], second: list[float]) -> float:
    """Returns the two-sided p-value of Welch's t-test, integrating by the midpoint rule."""
    a, b = (statistics.variance(times) / len(times) for times in (first, second))
    t = abs(statistics.mean(first) - statistics.mean(second)) / math.sqrt(a + b)
    dof = (a + b) ** 2 / (a * a / (len(first) - 1) + b * b / (len(second) - 1))
    peak = math.exp(math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2)) / math.sqrt(dof * math.pi)
    step_count = 2000
    densities = (
        math.pow(1 + ((i + 0.5) * t / step_count) ** 2 / dof, -(dof + 1) / 2)
        for i in range(step_count)
    )
    return 1 - 2 * peak * sum(densities) * t / step_count


def generate_intermittent_load() -> None:
    """Alternates busy and idle periods of 0.2 to 2 s. The fixed seed synchronizes all processes."""
    generator = random.Random(1)
    deadline = time.monotonic()
    while True:
        deadline += generator.uniform(0.2, 2)
        while time.monotonic() < deadline:
            pass
        deadline += generator.uniform(0.2, 2)
        time.sleep(max(deadline - time.monotonic(), 0))


def count_false_verdicts() -> None:
    load_processes = [
        multiprocessing.Process(target=generate_intermittent_load, daemon=True)
        for _ in os.sched_getaffinity(0)
    ]
    for process in load_processes:
        process.start()
    trials = [
        (run_pairbench(COMMAND, "--pairs", str(PAIR_COUNT)), run_hyperfine(COMMAND, PAIR_COUNT))
        for _ in range(TRIAL_COUNT)
    ]
    for process in load_processes:
        process.terminate()
        process.join()
    false_verdict_count = sum(
        summary["conclusion"]["verdict"] in ("faster", "slower") for summary, _ in trials
    )
    disturbed_count = sum(bool(summary["conditions"]["disturbed_by"]) for summary, _ in trials)
    print_table(
        f"A command against itself, {TRIAL_COUNT} times, {PAIR_COUNT} runs per arm, "
        "under a changing load",
        ["Tool", "Declared different"],
        [
            [
                "pairbench",
                f"{false_verdict_count}; {disturbed_count} experiments flagged as disturbed",
            ],
            [
                "hyperfine, Welch's test at 5%",
                str(sum(compute_welch_p_value(*times) < 0.05 for _, times in trials)),
            ],
        ],
    )


def measure_overhead() -> None:
    times: dict[str, list[float]] = {"pairbench": [], "hyperfine -N": []}
    audit_times = []
    for _ in range(9):
        whole_seconds = run_pairbench("true", "--pairs", "1000")["whole_seconds"]
        times["pairbench"].append(
            statistics.mean(whole_seconds[arm]["median"] for arm in ("baseline", "current"))
        )
        times["hyperfine -N"].append(
            statistics.mean(map(statistics.median, run_hyperfine("true", 1000)))
        )
        start = time.perf_counter()
        subprocess.run([PAIRBENCH, "audit", "out.tar.gz"], capture_output=True, check=True)
        audit_times.append(time.perf_counter() - start)
    rows = [
        [f"`true`, as {tool} times it", format_median_and_range(values)]
        for tool, values in times.items()
    ]
    print_table(
        "Median (min to max) of 9 repetitions, ms",
        ["Case", "Time"],
        [*rows, ["audit of 1,000 pairs", format_median_and_range(audit_times)]],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        measure_overhead()
        count_false_verdicts()
