#!/usr/bin/env python3
"""Times the calibration variants, an empty CUDA process and nanoflann, and prints Markdown tables.

`make benchmark` builds what it needs and runs it; docs/performance.md has the results.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tables import format_median_and_range, format_milliseconds, print_table

PROGRAMS = Path(__file__).resolve().parent.parent / "build/bin"
CPU_VARIANTS = ["nanoflann", "cpu"]
GPU_VARIANTS = ["unfused", "fused", "resident"]
SETTLE_SECONDS = 0.3  # the idle time before each GPU run, as in an experiment
KITTI_ROW_BYTES = 16


@dataclass
class Run:
    whole_seconds: float
    peak_bytes: int
    result: dict[str, Any]
    measurement: dict[str, Any]

    @property
    def api_seconds(self) -> float:
        return float(self.measurement["api_seconds"])

    @property
    def warm_seconds(self) -> float:
        """The median time of the evaluations after the first, or that of the only one."""
        return float(statistics.median(self.measurement["repeat_seconds"] or [self.api_seconds]))

    @property
    def device_bytes(self) -> int:
        counters = self.measurement["counters"]
        return sum(value for name, value in counters.items() if name.endswith("device_bytes"))


class Runner:
    def __init__(self, directory: Path, headline_options: list[str], has_gpu: bool) -> None:
        self.directory = directory
        self.headline_options = headline_options
        self.has_gpu = has_gpu
        self.variants = CPU_VARIANTS + GPU_VARIANTS * has_gpu

    def run_program(self, program: str, options: list[str], cold: bool, threads: int | None) -> Run:
        files = [self.directory / "result.json", self.directory / "measurement.json"]
        for file in files:
            file.write_text("{}")
        cache = tempfile.mkdtemp(dir=self.directory) if cold else f"{self.directory}/retained"
        environment = {
            **os.environ,
            "CUDA_CACHE_PATH": cache,
            "PAIRBENCH_RESULT": str(files[0]),
            "PAIRBENCH_MEASUREMENT": str(files[1]),
            "OMP_NUM_THREADS": str(threads or len(os.sched_getaffinity(0))),
        }
        time.sleep(SETTLE_SECONDS * self.has_gpu)
        with tempfile.TemporaryFile("w+") as log:
            start = time.perf_counter()
            with subprocess.Popen(
                [PROGRAMS / program, *options], env=environment, stdout=log, stderr=log
            ) as child:
                _, status, usage = os.wait4(child.pid, 0)
                whole_seconds = time.perf_counter() - start
            if status:
                log.seek(0)
                raise SystemExit(f"{program} failed:\n{log.read()}")
        return Run(
            whole_seconds, usage.ru_maxrss * 1024, *(json.loads(file.read_text()) for file in files)
        )

    def run_variant(
        self, variant: str, options: list[str], cold: bool = False, threads: int | None = None
    ) -> Run:
        return self.run_program(f"calibration-{variant}", options, cold, threads)

    def write_subsampled_scans(self, point_count: int) -> list[str]:
        """Subsamples the simulated centre scans to `point_count` points, and returns options that
        select them.
        """
        listing = subprocess.check_output(
            [PROGRAMS / "calibration-cpu", "--prepare", "--half-window", "0"]
        )
        directory = self.directory / f"thinned-{point_count}"
        directory.mkdir(exist_ok=True)
        for name, path in json.loads(listing).items():
            scan = Path(path).read_bytes()
            starts = sorted(
                random.Random(name).sample(range(0, len(scan), KITTI_ROW_BYTES), point_count)
            )
            (directory / name).write_bytes(b"".join(scan[i : i + KITTI_ROW_BYTES] for i in starts))
        return ["--sequence", str(directory), "--half-window", "0"]


def format_sample_options(count: int) -> list[str]:
    """Returns options that select `count` samples, two for each centre frame."""
    return ["--centers", ",".join(str(10 + 20 * i) for i in range(count // 2))]


def time_gpu_headlines(runner: Runner) -> None:
    if not runner.has_gpu:
        return
    warm = runner.run_variant("resident", [*runner.headline_options, "--repeat", "201"])
    repetitions = [
        (
            runner.run_program("empty-process", [], cold=False, threads=None),
            runner.run_variant("resident", runner.headline_options),
            runner.run_variant("resident", runner.headline_options, cold=True),
        )
        for _ in range(15)
    ]
    floor, retained, cold = zip(*repetitions, strict=True)
    print_table(
        "resident: median (min to max), ms",
        ["Case", "Time"],
        [
            ["warm", format_median_and_range(warm.measurement["repeat_seconds"])],
            ["empty process", format_median_and_range(run.whole_seconds for run in floor)],
            [
                "whole process, retained cache",
                format_median_and_range(run.whole_seconds for run in retained),
            ],
            [
                "whole process, cold cache",
                format_median_and_range(run.whole_seconds for run in cold),
            ],
        ],
    )
    for run in retained + cold:
        phases = run.measurement["phases"]
        phases["start and exit"] = run.whole_seconds - sum(phases.values())
    print_table(
        "resident: median phases, ms",
        ["Phase", "Retained", "Cold"],
        (
            [name]
            + [
                format_milliseconds(
                    statistics.median(run.measurement["phases"][name] for run in runs)
                )
                for runs in (retained, cold)
            ]
            for name in retained[0].measurement["phases"]
        ),
    )


def time_cpu_headlines(runner: Runner) -> None:
    rows = []
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        repetitions = [
            [
                runner.run_variant(variant, runner.headline_options, threads=threads).api_seconds
                for variant in CPU_VARIANTS
            ]
            for _ in range(3 if threads == 1 else 7)
        ]
        nanoflann_times, cpu_times = zip(*repetitions, strict=True)
        ratio = statistics.median(nanoflann_times) / statistics.median(cpu_times)
        rows.append(
            [
                str(threads),
                format_median_and_range(cpu_times),
                format_median_and_range(nanoflann_times),
                f"{ratio:.1f}",
            ]
        )
    print_table(
        "cpu: API time of a fresh process, ms", ["Threads", "cpu", "nanoflann", "Ratio"], rows
    )


def time_input_cases(runner: Runner) -> None:
    inputs = {
        "2,000 points": runner.write_subsampled_scans(2000),
        "12,000 points": runner.write_subsampled_scans(12000),
        "120,000 points": runner.write_subsampled_scans(120000),
        "half-window 0": ["--half-window", "0"],
        "half-window 1": [],
        "half-window 5": ["--half-window", "5"],
        "standing still": ["--centers", "910,920,930"],
        "60 samples": format_sample_options(60),
    }
    repeats = {"resident": 12}
    runs = {
        name: [
            runner.run_variant(variant, [*options, "--repeat", str(repeats.get(variant, 3))])
            for variant in runner.variants
        ]
        for name, options in inputs.items()
    }
    print_table(
        "Simulated drive: one evaluation, ms",
        ["Case", "Map rows", "Query rows", *runner.variants],
        (
            [name]
            + [f"{row[0].result['work'][count]:,}" for count in ("map_rows", "query_rows")]
            + [format_milliseconds(run.warm_seconds) for run in row]
            for name, row in runs.items()
        ),
    )
    print_table(
        "Simulated drive: peak host memory + device memory, MiB",
        ["Case", *runner.variants],
        (
            [name]
            + [
                f"{run.peak_bytes >> 20:,} + {run.device_bytes >> 20:,}".removesuffix(" + 0")
                for run in row
            ]
            for name, row in runs.items()
        ),
    )


def find_crossover(runner: Runner) -> None:
    """Times whole processes over a range of sample counts, to show where the GPU is faster."""
    variants = ["cpu"] + ["resident"] * runner.has_gpu
    rows = []
    for count in 6, 12, 18, 24, 36, 60:
        runner.run_variant(
            variants[-1], format_sample_options(count)
        )  # writes the scans, and fills the cache
        repetitions = [
            [runner.run_variant(variant, format_sample_options(count)) for variant in variants]
            for _ in range(3)
        ]
        times = [
            format_milliseconds(statistics.median(run.whole_seconds for run in runs))
            for runs in zip(*repetitions, strict=True)
        ]
        rows.append([str(count), f"{repetitions[0][0].result['work']['map_rows']:,}", *times])
    print_table("Simulated drive: whole process, ms", ["Samples", "Map rows", *variants], rows)


def main() -> None:
    sections = {
        "gpu_headlines": time_gpu_headlines,
        "cpu_headlines": time_cpu_headlines,
        "cases": time_input_cases,
        "crossover": find_crossover,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequence", help="KITTI scans for the headlines (the simulated drive)")
    parser.add_argument("--centers", help="their centre frames")
    parser.add_argument("--only", choices=list(sections), action="append")
    arguments = parser.parse_args()
    scan_options = {"sequence": arguments.sequence, "centers": arguments.centers}
    headline_options = [f"--{name}={value}" for name, value in scan_options.items() if value]
    floor = PROGRAMS / "empty-process"
    has_gpu = floor.exists() and subprocess.run([floor], check=False).returncode == 0
    with tempfile.TemporaryDirectory() as directory:
        for name in arguments.only or sections:
            sections[name](Runner(Path(directory), headline_options, has_gpu))


if __name__ == "__main__":
    main()
