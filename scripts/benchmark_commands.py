#!/usr/bin/env python3
"""Times each subcommand on an input and on one ten times its size. It needs no GPU."""

import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import print_table

ROOT = Path(__file__).resolve().parent.parent
PAIRBENCH = ROOT / "build/bin/pairbench"
REPETITIONS = 3


def time_command(directory: Path, arguments: list[str]) -> str:
    """Runs pairbench with `arguments` in `directory`, and formats the median time in ms."""
    times = []
    for _ in range(REPETITIONS):
        (directory / "pairbench.json").unlink(missing_ok=True)
        start = time.perf_counter()
        process = subprocess.run(
            [PAIRBENCH, *arguments], cwd=directory, capture_output=True, check=False
        )
        times.append(time.perf_counter() - start)
        # By chance, a rerun of `true` against itself may not confirm its verdict.
        if process.returncode not in (0, 3):
            raise SystemExit(process.stderr.decode())
    return f"{1e3 * statistics.median(times):,.0f}"


def write_sources(directory: Path, count: int) -> None:
    """Writes `count` files of 10 KB that compress about as well as source code."""
    generator = random.Random(1)
    tokens = [f"{generator.getrandbits(24):x}" for _ in range(300)]
    for number in range(count):
        path = directory / f"src/{number // 100}/{number}.c"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(" ".join(generator.choices(tokens, k=1450)))


def write_history(directory: Path, count: int) -> None:
    """Creates `count` commits of a script whose output changes after two thirds of them."""
    stream = ""
    for number in range(count):
        script = f"#!/bin/sh\necho {int(3 * number > 2 * count)} # {number}\n"
        stream += (
            f"commit refs/heads/main\ncommitter A <a@example.org> {number} +0000\ndata 0\n"
            f"M 100755 inline app\ndata {len(script)}\n{script}\n"
        )
    subprocess.run(["git", "init", "-qb", "main"], cwd=directory, check=True)
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=directory, input=stream.encode(), check=True
    )
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=directory, check=True)


def write_step(directory: Path) -> None:
    (directory / "step.py").write_text(
        "import numpy\n"
        "def inputs(seed, n): return (numpy.random.default_rng(seed).random(n),)\n"
        "def scale(x): return 2 * x\n"
    )


def list_repository_cases(scale: int) -> dict[tuple[str, str], list[str]]:
    """Returns the arguments of the cases that run in a git repository, by (command, input)."""
    values = ",".join(map(str, range(20 * scale)))
    return {
        ("`bisect`, for a changed result", "100 commits"): [
            *("bisect", "./app", "--stdout", "bytes", "--out", "../search"),
            *("--good", f"HEAD~{100 * scale - 1}", "--bad", "HEAD"),
        ],
        ("`compare --sweep`, 16 pairs", "20 cells"): [
            *("compare", "true {n}", "true {n}", "--sweep", f"n={values}"),
            *("--pairs", "16", "--out", "../suite"),
        ],
        ("`report`, html", "20 cells"): ["report", "../suite", "--format", "html"],
        ("`compare` of NumPy steps, 8 pairs", "1 M values"): [
            *("compare", "../step.py:scale", "../step.py:scale", "--sweep", f"n={scale}000000"),
            *("--python", sys.executable, "--pairs", "8", "--out", "../steps"),
        ],
    }


def list_basic_cases(scale: int) -> dict[tuple[str, str], list[str]]:
    """Returns the arguments of the other cases, by (command, input). Some read earlier outputs."""
    compare = ["compare", "true", "true", "--pairs"]
    run = ["run", "geodetic"]
    pairs, files = "1,000 pairs", "1,000 sources of 10 KB"
    return {
        ("`compare true true`", pairs): [*compare, f"{1000 * scale}", "--out", "pairs.tar.gz"],
        ("`audit`", pairs): ["audit", "pairs.tar.gz"],
        **{
            (f"`report`, {report_format}", pairs): [
                "report",
                "pairs.tar.gz",
                "--format",
                report_format,
            ]
            for report_format in ("table", "markdown", "csv", "json", "html", "junit")
        },
        ("`rerun`", pairs): ["rerun", "pairs.tar.gz", "--yes", "--out", "again.tar.gz"],
        ("`compare`, one pair", files): [*compare, "1", "--source", "src", "--out", "files"],
        ("`audit`", files): ["audit", "files"],
        ("`rerun`", files): ["rerun", "files", "--yes", "--out", "again"],
        ("`bench geodetic`, one pair", "1 M points"): [
            *("bench", "geodetic", "--current", "cpu", "--baseline", "cpu", "--pairs", "1"),
            *("--size", f"{scale}000000", "--out", "geodetic"),
        ],
        ("`run geodetic`, to CSV", "1 M points"): [
            *run,
            "--size",
            f"{scale}000000",
            "--output",
            "a.csv",
        ],
        ("`run geodetic`, from CSV", "1 M points"): [
            *run,
            "--input",
            "a.csv",
            "--helmert",
            "0,0,0,0,0,0,0",
            "--zone",
            "0,1,1e6,1e6",
        ],
        ("`init`", "1,000 inputs"): [
            *("init", "true"),
            *itertools.chain(*(("--input", f"{n}.bin") for n in range(1000 * scale))),
        ],
    }


def main() -> None:
    rows: dict[tuple[str, str], list[str]] = {}
    for scale in 1, 10:
        with tempfile.TemporaryDirectory() as name:
            write_sources(Path(name), 1000 * scale)
            for case, arguments in list_basic_cases(scale).items():
                rows.setdefault(case, []).append(time_command(Path(name), arguments))
            project = Path(name, "project")
            project.mkdir()
            write_history(project, 100 * scale)
            write_step(Path(name))
            for case, arguments in list_repository_cases(scale).items():
                rows.setdefault(case, []).append(time_command(project, arguments))
            for command in "list", "doctor":
                rows[f"`{command}`", ""] = [time_command(Path(name), [command]), ""]
    header = ["Command", "Input", "ms", "With ten times the input"]
    print_table("Subcommands", header, [[*case, *times] for case, times in rows.items()])


if __name__ == "__main__":
    main()
