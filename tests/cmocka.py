"""Runs cmocka programs."""

import functools
import os
import re
import subprocess

from support import ROOT


@functools.cache
def run_cmocka(*command):
    """Runs `command` at most once in this process. Its standard output is in TAP format."""
    return subprocess.run(
        [str(part) for part in command],
        cwd=ROOT,
        env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def assert_cmocka_passes(*command, case=None):
    """Checks `case`, or without one the exit status, which covers all cases and the sanitizers."""
    completed = run_cmocka(*command)
    passed = re.findall(r"^ok \d+ - (\w+)", completed.stdout, re.MULTILINE)
    succeeded = case in passed if case else completed.returncode == 0 and passed
    assert succeeded, completed.stdout[-6000:]
