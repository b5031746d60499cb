#!/usr/bin/python3
"""Times --tensors, and numpy.allclose on the same files. It needs no GPU."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import print_table

PAIRBENCH = Path(__file__).resolve().parent.parent / "build/bin/pairbench"
REPETITIONS = 3

WRITE_SCRIPT = """import numpy, sys
kind, rows, order, packed = sys.argv[1:]
a = numpy.random.default_rng(1).standard_normal((int(rows), 16384), "f4").astype(kind)
for arm, values in ("a", a), ("b", numpy.array(numpy.nextafter(a, 9, dtype=kind), order=order)):
    with open(arm, "wb") as file:
        numpy.savez(file, x=values) if packed else numpy.save(file, values)
"""
ALLCLOSE_SCRIPT = """import numpy, sys
a, b = (numpy.load(arm)["x"] if sys.argv[1] else numpy.load(arm) for arm in "ab")
sys.exit(not numpy.allclose(a, b, 1e-2, 1e-2))
"""


def measure_command(*command: str) -> tuple[float, float]:
    """Returns the median seconds of `command`, and the peak MiB of its largest process."""
    times, peak_mib = [], 0.0
    for _ in range(REPETITIONS):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        times.append(time.perf_counter() - start)
        peak_mib = max(peak_mib, usage.ru_maxrss / 1024)
    return statistics.median(times), peak_mib


def main() -> None:
    # Each arm links to its file and touches it, so that writing is not timed.
    script = 'touch -c "$0" && ln -sf "$0" made'
    variants = {arm: {"command": ["sh", "-c", script, str(Path(arm).absolute())]} for arm in "ab"}
    manifest = {"name": "t", "sources": ["."], "variants": variants}
    Path("project").mkdir()
    Path("project/m.json").write_text(
        json.dumps({**manifest, "parity": {"files": {"made": "tensors"}}})
    )
    rows = []
    for name, *case in (
        ("1 GiB, float32", "f4", "16384", "C", ""),
        ("The same in a `.npz`", "f4", "16384", "C", "yes"),
        ("The same, C against Fortran order", "f4", "16384", "F", ""),
        ("1 GiB, float16", "f2", "32768", "C", ""),
        ("1 MiB, float32", "f4", "16", "C", ""),
    ):
        subprocess.run([sys.executable, "-c", WRITE_SCRIPT, *case], check=True)
        pairbench_cost = measure_command(
            str(PAIRBENCH), "bench", "project/m.json", "--pairs", "1", "--out", "out"
        )
        numpy_cost = measure_command(sys.executable, "-c", ALLCLOSE_SCRIPT, case[-1])
        rows.append(
            [
                name,
                *(
                    f"{seconds:.2f} s, {mib:,.0f} MiB"
                    for seconds, mib in (pairbench_cost, numpy_cost)
                ),
            ]
        )
    print_table("Tensors", ["Each arm", "pairbench, an experiment of one pair", "NumPy"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main()
