"""Base classes for experiments on small scripts, and on a toy workload in a git repository."""

import ctypes
import json
import os
import sys
import tarfile
from pathlib import Path

from support import RELEASE, CommandCase, load_json, rehash_bag

IPC_PRIVATE = IPC_RMID = 0


def select_default_options(arguments, default_options):
    return [
        part
        for pair in default_options.items()
        if pair[1] and pair[0] not in arguments
        for part in pair
    ]


class ExperimentCase(CommandCase):
    """Hides every GPU, and writes the archive to `out` by default."""

    def setUp(self):
        super().setUp()
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        self.environment["TMPDIR"] = str(self.write_file("tmp/.keep", "").parent)

    def run_compare(self, *arguments, pairs=2, **options):
        default_options = select_default_options(arguments, {"--out": "out", "--pairs": pairs})
        return self.run_pairbench("compare", *default_options, *arguments, **options)

    def read_summary(self, archive="out"):
        return json.loads(self.run_pairbench("audit", archive, "--json").stdout)["summary"]

    def read_observations(self, archive="out"):
        files = self.directory.glob(f"{archive}/data/workers/*/observation.json")
        return [load_json(path) for path in sorted(files)]

    def edit_observations(self, edit):
        """Applies `edit` to every observation, and recomputes the archive's hashes."""
        for path in self.directory.glob("out/data/workers/*/observation.json"):
            run = load_json(path)
            edit(run)
            path.write_text(json.dumps(run))
        rehash_bag(self.directory / "out")

    def read_source_archive(self, arm):
        with tarfile.open(self.directory / f"out/data/{arm}/sources.tar.gz") as source_archive:
            return {
                member.name: source_archive.extractfile(member).read() for member in source_archive
            }

    def write_script(self, name, text):
        self.write_file(name, f"#!/bin/sh\n{text}\n").chmod(0o755)
        return f"./{name}"

    def write_mock_command(self, name, seconds, text=""):
        """Selects the mock executor, and writes a script that takes `seconds` and runs `text`."""
        self.environment["PAIRBENCH_EXECUTOR"] = "mock"
        return self.write_script(name, f'echo {seconds} >"$PAIRBENCH_MOCK_SECONDS"\n{text}')

    def simulate_clock(self):
        """Preloads simulated_clock.c: only sleeps take time, and no timeout expires."""
        libc = ctypes.CDLL(None)
        segment = libc.shmget(IPC_PRIVATE, 8, 0o600)
        self.assertGreaterEqual(segment, 0)
        self.addCleanup(libc.shmctl, segment, IPC_RMID, None)
        self.environment["SIMULATED_CLOCK_SEGMENT"] = str(segment)
        self.environment["LD_PRELOAD"] = str(RELEASE.parent / "mocks/simulated_clock.so")
        self.environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"

    def mock_gpu(self):
        """Loads tests/unit/mock_nvml.c in place of NVML. Variables set its readings."""
        library_path = os.environ.get("LD_LIBRARY_PATH", "")
        self.environment["LD_LIBRARY_PATH"] = f"{RELEASE.parent}/mocks:{library_path}".rstrip(":")
        del self.environment["CUDA_VISIBLE_DEVICES"]

    def require_cupti_collector(self):
        self.mock_gpu()
        self.program = RELEASE / "pairbench"
        if not (RELEASE / "../lib/pairbench-cupti.so").exists():
            self.skipTest("there is no CUDA toolkit")

    def write_profiled_command(self, name, kernels, suffix="", **gpu_profile):
        """Writes a command that, when profiled, reports `kernels` from each of two processes."""
        counts = {k: {"launches": n, "device_ns": ns} for k, (n, ns) in kernels.items()}
        self.write_file(f"{name}.json", json.dumps({"kernels": counts, **gpu_profile}))
        copy = f'do cp {name}.json "$PAIRBENCH_CENSUS/$pid"; done'
        return self.write_script(name, f"for pid in ${{PAIRBENCH_CENSUS:+1 2}}\n{copy}\n{suffix}")

    def write_reporting_command(self, name, seconds):
        """Writes a command that reports `seconds` as its API time, independent of any clock."""
        measurement = f'{{"api_seconds": {seconds}, "counters": {{"rows": 7}}}}'
        return self.write_script(name, f"echo '{measurement}' >\"$PAIRBENCH_MEASUREMENT\"")


class ToyCase(ExperimentCase):
    repository = "toy"

    def setUp(self):
        super().setUp()
        worker = Path(__file__).with_name("toy_worker.py").read_text()
        self.write_file("toy/src/worker.py", f"#!{sys.executable} -S\n{worker}").chmod(0o755)
        self.write_file("toy/src/note.txt", "note one")
        self.write_file("toy/.gitignore", ".env\n")
        self.write_file("toy/src/.env", "SECRET=hunter2")
        self.write_file("data.txt", "input")
        build = ["cp", "src/worker.py", "worker"]
        self.manifest = {
            "name": "toy",
            "worker": True,
            "sources": ["src"],
            "options": {"data": {"placeholder": "FILE", "help": "what to read", "path": True}},
            "prepare": ["--prepare"],
            "toolchain": ["sh", "-c", "echo -I${TMPDIR%/*}/include -I$HOME/include"],
            "defaults": {"cpu": {"baseline": "old", "current": "new"}},
            "variants": {v: {"build": build, "command": ["./worker", v]} for v in ("old", "new")},
            "parity": {"counters": ["repairs"]},
            "rules": ["launches.k.launches == 2"],
        }
        self.commit_all()

    def build_bench_arguments(self, *options):
        self.write_file("toy/toy.json", json.dumps(self.manifest))
        default_options = select_default_options(
            options, {"--data": "data.txt", "--pairs": "2", "--out": "out"}
        )
        return ["bench", "toy/toy.json", *default_options, *options]

    def run_bench(self, *options, **variables):
        return self.run_pairbench(*self.build_bench_arguments(*options), **variables)
