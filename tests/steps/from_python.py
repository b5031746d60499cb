"""Tests the installed pairbench module, using only the standard library."""

import random
import time
import unittest

import pairbench


def inputs(seed, n=10):
    return ([random.random() for _ in range(n)],)


def sort_values(values):
    return sorted(values)


def sort_after_sleep(values):
    time.sleep(0.005)
    return sort_values(values)


def return_unsorted(values):
    return values


if __name__ == "__main__":
    test_case = unittest.TestCase()
    result = pairbench.compare(sort_after_sleep, sort_values, pairs=6)
    test_case.assertEqual((result.verdict, result.results), ("faster", "agree"))
    test_case.assertTrue(result.interval[0] > 1 and result.archive.exists())
    swept = pairbench.compare(
        sort_values, "from_python.py:sort_values", pairs=1, sweep={"n": [2, 3]}
    )
    test_case.assertEqual(
        [comparison.parameters for comparison in swept.comparisons], [{"n": "2"}, {"n": "3"}]
    )
    with test_case.assertRaisesRegex(pairbench.GateError, "^the gate fails"):
        pairbench.compare(sort_values, sort_after_sleep, pairs=6, fail_if_slower=5)
    with test_case.assertRaisesRegex(pairbench.Error, "differs"):
        pairbench.compare(sort_values, return_unsorted, no_trace=True)
    with test_case.assertRaisesRegex(pairbench.Error, "no name at the top level"):
        pairbench.compare(sort_values, lambda values: values)
    test_case.assertTrue((pairbench.include_folder() / "pairbench.h").exists())
    print("all as expected")
