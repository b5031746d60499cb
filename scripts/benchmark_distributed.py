#!/usr/bin/env python3
"""Times a suite on one slot and on four, and the merging of 1,000 cells. The GPUs are mocks."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

import slurm  # noqa: E402


def time_suite(
    command: str,
    cell_count: int,
    pair_count: int,
    *options: str,
    out: str = "out",
    **variables: str,
) -> list[float]:
    """Returns the total seconds, the seconds after the last cell, and the submitter's peak MiB."""
    mock_nvml = {"LD_LIBRARY_PATH": str(ROOT / "build/mocks"), "GPUS": "4"}
    environment = {**os.environ, **(mock_nvml if "--gpus" in options else {}), **variables}
    sweep = "--sweep=n=" + ",".join(map(str, range(cell_count)))
    with tempfile.TemporaryDirectory() as directory:
        arguments = [str(ROOT / "build/bin/pairbench"), "compare", command, command, sweep]
        arguments += [f"--pairs={pair_count}", "--env=N={n}", f"--out={directory}/{out}", *options]
        start = last_cell_time = time.monotonic()
        with subprocess.Popen(
            arguments, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            for line in process.stderr or ():
                last_cell_time = time.monotonic() if "cells are done" in line else last_cell_time
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"pairbench failed: {line}")
        return [time.monotonic() - start, time.monotonic() - last_cell_time, usage.ru_maxrss / 1024]


def time_slots() -> None:
    sleep_suite = "sleep 0.04", 16, 40
    print(f"16 cells, sequential  {time_suite(*sleep_suite)[0]:6.1f} s")
    print(f"  --gpus 0,1,2,3      {time_suite(*sleep_suite, '--gpus', '0,1,2,3')[0]:6.1f} s")
    if not slurm.get_skip_reason():
        with slurm.Cluster() as cluster:
            for slots in 1, 4:
                seconds = time_suite(
                    *sleep_suite, f"--slurm=--gres=gpu:1 --array=%{slots}", **cluster.environment
                )
                print(f"  --slurm, {slots} at a time {seconds[0]:6.1f} s")


def time_merging() -> None:
    for out in "out", "out.tar.gz":
        options = "--stdout=bytes", "--gpus", "0,1"
        _, seconds, mebibytes = time_suite("echo {n}", 1000, 16, *options, out=out)
        print(f"1,000 cells of 16 pairs, merged into {out}: {seconds:.1f} s, {mebibytes:.0f} MiB")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("slots", "merging"):
        {"slots": time_slots, "merging": time_merging}[name]()
