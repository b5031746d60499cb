#!/usr/bin/env python3
"""Times the four small workloads on one core, and finds geodetic's CPU/GPU crossover size.

`make benchmark-workloads` runs it; each workload's page has the results.
"""

import csv
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tables import format_median_and_range, format_milliseconds, print_table

ROOT = Path(__file__).resolve().parent.parent
GRID = os.environ.get("BETA2007", "/usr/share/proj/BETA2007.gsb")
PIPELINE = (
    "+proj=pipeline +step +inv +proj=tmerc +lon_0=9 +x_0=3500000 +ellps=bessel "
    f"+step +proj=hgridshift +grids={GRID} +step +proj=merc +ellps=WGS84"
)
OPTIMIZED_VARIANTS = {
    "track-fit": "fused",
    "seed-finding": "sorted",
    "geodetic": "fused",
    "raytrace": "composed",
}


def time_process(command: str, **variables: str) -> float:
    """Runs `command` with the environment `variables`, and returns its wall time in seconds."""
    program, *options = command.split()
    start = time.perf_counter()
    subprocess.run(
        [ROOT / "build/bin" / program, *options],
        env={**os.environ, **variables},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


def time_evaluations(command: str, count: int, **variables: str) -> list[float]:
    """Evaluates `count` times. Returns the API times after the first, or the only one."""
    time_process(f"{command} --repeat {count}", PAIRBENCH_MEASUREMENT="m.json", **variables)
    measurement = json.loads(Path("m.json").read_text())
    return list(measurement["repeat_seconds"] or [measurement["api_seconds"]])


def write_pileup_event() -> None:
    """Writes 25 copies of the reference event, rotated about the beam axis: 100,000 points."""
    with (
        open(ROOT / "tests/expected/seed-finding-points.csv") as source,
        open("pileup.csv", "w") as pileup,
    ):
        header, *rows = csv.reader(source)
        writer = csv.writer(pileup)
        writer.writerow(header)
        for copy in range(25):
            rotation = complex(math.cos(2.4 * copy), math.sin(2.4 * copy))
            for x, y, *rest in rows:
                point = complex(float(x) + 0.5, float(y) + 0.5) * rotation
                writer.writerow([point.real - 0.5, point.imag - 0.5, *rest])


def time_single_core() -> None:
    write_pileup_event()
    counts = {
        "track-fit-cpu --hits 4": 4,
        "track-fit-cpu": 4,
        "seed-finding-cpu": 1,
        "seed-finding-cpu --input pileup.csv": 1,
        f"geodetic-cpu --grid {GRID}": 4,
        f"geodetic-proj --grid {GRID}": 4,
        "raytrace-cpu": 2,
    }
    print_table(
        "One core: an evaluation, ms",
        ["Command", "Time"],
        (
            [
                command,
                format_median_and_range(
                    time_evaluations(command, count, OMP_NUM_THREADS="1", GEO_PIPELINE=PIPELINE)
                ),
            ]
            for command, count in counts.items()
        ),
    )


def time_warm_gpu() -> None:
    write_pileup_event()
    commands = [
        "track-fit-chunked",
        "track-fit-fused",
        "seed-finding-dense",
        "seed-finding-sorted",
        "seed-finding-sorted --input pileup.csv",
        "geodetic-staged",
        "geodetic-fused",
        "raytrace-stepwise",
        "raytrace-composed",
    ]
    print_table(
        "GPU: a later evaluation, with its copies, ms",
        ["Command", "Time"],
        ([command, format_median_and_range(time_evaluations(command, 4))] for command in commands),
    )


def time_scaling(variants: dict[str, str]) -> None:
    """Times `variants` at three sizes, with a non-default seed. An image's size is its width."""
    sizes = {
        "track-fit": (200_000, 2_000_000, 20_000_000),
        "seed-finding": (10_000, 100_000, 1_000_000),
        "geodetic": (1_000_000, 10_000_000, 100_000_000),
        "raytrace": (1214, 3840, 12143),
    }

    def time_size(name: str, size: int) -> str:
        # A million spacepoints take the CPU many minutes.
        if (name, variants[name], size) == ("seed-finding", "cpu", 1_000_000):
            return ""
        command = f"{name}-{variants[name]} --size {size} --seed 2027"
        return format_milliseconds(statistics.median(time_evaluations(command, 3)))

    print_table(
        "A later evaluation, ms",
        ["Workload", "Variant", "A tenth", "The default size", "Ten times"],
        ([name, variants[name], *(time_size(name, n) for n in row)] for name, row in sizes.items()),
    )


def find_crossover() -> None:
    def time_variant(variant: str, size: int, cache: str = "", **variables: str) -> str:
        times = []
        for _ in range(3):
            time.sleep(0.3 * (variant != "cpu"))  # as in an experiment
            directory = os.path.abspath(cache) if cache else tempfile.mkdtemp(dir=os.getcwd())
            times.append(
                time_process(
                    f"geodetic-{variant} --size {size}", CUDA_CACHE_PATH=directory, **variables
                )
            )
        return format_milliseconds(statistics.median(times))

    rows = (
        [
            f"{size:,}",
            time_variant("cpu", size, OMP_NUM_THREADS="1") if size < 1e7 else "",
            time_variant("cpu", size),
            time_variant("fused", size),
            time_variant("fused", size, "retained"),
        ]
        for size in (1_000_000, 3_000_000, 10_000_000, 100_000_000)
    )
    print_table(
        "geodetic: whole process, ms",
        ["Points", "cpu, one core", "cpu", "fused, cold", "fused, retained"],
        rows,
    )


if __name__ == "__main__":
    sections: dict[str, Callable[[], None]] = {
        "one_core": time_single_core,
        "cpu_sizes": lambda: time_scaling(dict.fromkeys(OPTIMIZED_VARIANTS, "cpu")),
        "warm_gpu": time_warm_gpu,
        "gpu_sizes": lambda: time_scaling(OPTIMIZED_VARIANTS),
        "crossover": find_crossover,
    }
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        for name in sys.argv[1:] or sections:
            sections[name]()
