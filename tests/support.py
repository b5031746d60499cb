"""Shared test code: program paths, a temporary directory for each test, and synthetic scans."""

import atexit
import functools
import hashlib
import json
import os
import random
import re
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "build/bin"
# The programs under test. `make test-all` sets TEST_BUILD to build-sanitized.
PROGRAMS = ROOT / os.environ.get("TEST_BUILD", "build") / "bin"

IS_TEST_ALL = "TEST_BUILD" in os.environ

# KITTI raw drive 2011_09_26_drive_0005_sync, or at least its frames 24-26, 74-76 and 124-126.
DRIVE_0005 = Path(os.environ.get("KITTI_0005", "/nonexistent")).absolute()
needs_real_scans = unittest.skipUnless(
    DRIVE_0005.is_dir(), "set KITTI_0005 to the directory of KITTI's 2011_09_26_drive_0005_sync"
)


# A directory of PCD files from PCL, pypcd4 and SensorsCalibration.
PCD_FILES = Path(os.environ.get("PCD_FILES", "/nonexistent")).absolute()
EXAMPLE_RIG = ROOT / "examples/rig/samples.json"
FORMAT_1 = ROOT / "tests/fixtures/format1"
FORMAT_2 = ROOT / "tests/fixtures/format2"

# Debian's directory of links to ccache. An experiment compiles its workload in a new workspace, so
# without the cache many tests would compile the same sources.
CCACHE_LINKS = "/usr/lib/ccache"
CCACHE_DIRECTORY = os.environ.get("CCACHE_DIR") or str(
    Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ccache")
)


@functools.cache
def unpack_fixture(name):
    """Extracts the format 1 fixture `name`. Tests share the directory and must not modify it."""
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    with tarfile.open(FORMAT_1 / f"{name}.tar.gz") as packed:
        packed.extractall(directory)
    return Path(directory, name)


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def load_json(path):
    return json.loads(Path(path).read_text())


def hash_file(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def rehash_bag(bag):
    files = [path for path in sorted(bag.glob("data/**/*")) if path.is_file()]
    lines = [f"{hash_file(path)}  {path.relative_to(bag)}\n" for path in files]
    (bag / "manifest-sha256.txt").write_text("".join(lines))


def generate_room_scan(seed, count=900):
    """Returns a KITTI scan of `count` points on a floor and two walls."""
    rng = random.Random(seed)
    rows = []
    for row in range(count):
        point = [rng.uniform(-2, 2), rng.uniform(-2, 2)]
        point.insert(row % 3, rng.gauss(-2, 0.003))
        rows.append(struct.pack("<4f", *point, 0))
    return b"".join(rows)


class CommandCase(unittest.TestCase):
    program = PROGRAMS / "pairbench"
    repository = "."

    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name).resolve()
        self.environment = {
            **os.environ,
            "XDG_CACHE_HOME": str(self.directory / "cache"),
            "XDG_STATE_HOME": str(self.create_external_directory()),
            "XDG_DATA_HOME": str(self.directory / "data"),
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
            "MAKEFLAGS": "",
            "PATH": f"{CCACHE_LINKS}:{os.environ['PATH']}",
            "CCACHE_DIR": CCACHE_DIRECTORY,
            # The baseline runs first, so that a test can identify a worker by its index.
            "PAIRBENCH_ORDER_SEED": "0",
            "OMP_WAIT_POLICY": "passive",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }

    def create_external_directory(self):
        """Creates a directory outside `self.directory`, so that no arm's workspace hides it."""
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        return Path(directory.name).resolve()

    def run_command(self, *command, status=0, cwd=None, stdin="", **variables):
        completed = subprocess.run(
            [str(part) for part in command],
            cwd=cwd or self.directory,
            env={**self.environment, **variables},
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        self.assertEqual(completed.returncode, status, completed.stdout + completed.stderr)
        return completed

    def run_pairbench(self, *arguments, **options):
        return self.run_command(self.program, *arguments, **options)

    def create_venv(self, directory):
        """Returns the new interpreter. It uses the system's pip, as ensurepip takes seconds."""
        options = "--without-pip", "--system-site-packages"
        self.run_command(sys.executable, "-m", "venv", *options, directory)
        return directory / "bin/python"

    def run_git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return self.run_command("git", "-C", self.repository, *identity, *arguments).stdout.strip()

    def commit_all(self):
        self.run_git("init", "-q")
        self.run_git("add", ".")
        self.run_git("commit", "-qm", "Add everything")

    def write_file(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def write_sequence(self, directory="scans", digits=10):
        """Writes frames 0 to 4, and returns the options that select three windows of them."""
        for frame in range(5):
            self.write_file(f"{directory}/{frame:0{digits}}.bin", generate_room_scan(frame))
        return ["--sequence", directory.split("/")[0], "--centers", "1,2,3"]

    def run_library_example(self, device):
        """Builds and runs the program in docs/library.md on `device`, with that page's commands."""
        (program,) = read_code_blocks("docs/library.md", "c")
        self.write_file("example.c", program.replace("CAL_CPU", device))
        (commands,) = read_code_blocks("docs/library.md", "sh")
        strict = commands.replace("cc ", "cc -Wall -Wextra -Werror ")
        return self.run_command("sh", "-ec", strict, PAIRBENCH=str(ROOT))

    def run_compute_sanitizer(self, tool, *command):
        completed = self.run_command(
            "compute-sanitizer", "--tool", tool, "--error-exitcode", 1, *command
        )
        self.assertRegex(completed.stdout, r"SUMMARY: 0 (errors|hazards)")

    def run_calibration(self, variant, *options):
        completed = self.run_pairbench(
            "run", "calibration", "--variant", variant, "--json", *options
        )
        return json.loads(completed.stdout)
