"""The PEP 517 build backend. `make wheel-tree` stages the package, and this module archives it."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

SUMMARY = "A/B benchmarks of GPU programs, with evidence that can be audited"


def read_version() -> str:
    return str(re.findall(r'PB_VERSION "(.*)"', Path("harness/base/version.h").read_text())[0])


def format_metadata_files(version: str, tag: str) -> dict[str, str]:
    """Returns the contents of the .dist-info files by name, except RECORD."""
    metadata = {
        "Metadata-Version": "2.4",
        "Name": "pairbench",
        "Version": version,
        "Summary": SUMMARY,
        "License-Expression": "Apache-2.0",
        "Requires-Python": ">=3.9",
        "Description-Content-Type": "text/markdown",
    }
    header = "".join(f"{key}: {value}\n" for key, value in metadata.items())
    return {
        "METADATA": f"{header}\n{Path('README.md').read_text(encoding='utf-8')}",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: pairbench\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": "[console_scripts]\npairbench = pairbench.__main__:main\n",
    }


def write_wheel(root: Path, record_name: str, target: Path) -> None:
    """Zips the files below `root` into `target`, and lists their hashes in `record_name`."""
    record = io.StringIO()
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for path in sorted(filter(Path.is_file, root.rglob("*"))):
            name, content = str(path.relative_to(root)), path.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            csv.writer(record).writerow([name, f"sha256={digest.decode()}", len(content)])
            wheel.write(path, name)
        wheel.writestr(record_name, f"{record.getvalue()}{record_name},,\r\n")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Builds a wheel in `wheel_directory`, and returns its file name.

    The C library is the only dynamic dependency, so the tag has this machine's glibc version.
    """
    version = read_version()
    glibc = platform.libc_ver()[1].replace(".", "_")
    tag = f"py3-none-manylinux_{glibc}_{platform.machine()}"
    name, dist_info = f"pairbench-{version}-{tag}.whl", f"pairbench-{version}.dist-info"
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        environment = {**os.environ, "MAKEFLAGS": f"-j{len(os.sched_getaffinity(0))}"}
        environment.update(WHEEL_ROOT=directory, WHEEL_INFO=dist_info)
        subprocess.run(["make", "wheel-tree"], env=environment, check=True)
        for file_name, text in format_metadata_files(version, tag).items():
            (root / dist_info / file_name).write_text(text, encoding="utf-8")
        write_wheel(root, f"{dist_info}/RECORD", Path(wheel_directory, name))
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Archives the last commit in `sdist_directory`, like `make dist`. Returns the file name."""
    stem = f"pairbench-{read_version()}"
    metadata = format_metadata_files(read_version(), "")["METADATA"]
    add_metadata = f"--add-virtual-file={stem}/PKG-INFO:{metadata}"
    target = Path(sdist_directory, f"{stem}.tar.gz")
    command = ["git", "archive", f"--prefix={stem}/", add_metadata, f"--output={target}", "HEAD"]
    subprocess.run(command, check=True)
    return target.name


if __name__ == "__main__":
    print(Path(sys.argv[1], build_wheel(sys.argv[1])))
