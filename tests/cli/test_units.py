"""The cmocka programs of tests/unit."""

import re

import pytest

from cmocka import assert_cmocka_passes
from support import PROGRAMS, ROOT

# A program's cases share an xdist group, so that one process runs it for all of them.
CASES = [
    pytest.param(source.stem, case, marks=pytest.mark.xdist_group(source.stem))
    for source in sorted(ROOT.glob("tests/unit/test_*.c"))
    for case in ["exit_status", *re.findall(r"cmocka_unit_test\(\s*(\w+)\)", source.read_text())]
]


@pytest.mark.slow
@pytest.mark.parametrize(("program", "case"), CASES)
def test_unit(program, case):
    assert_cmocka_passes(PROGRAMS / program, case=None if case == "exit_status" else case)
