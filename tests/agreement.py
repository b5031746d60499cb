"""An independent implementation of the two sets of tolerances in docs/calibration.md."""

import math

from support import DRIVE_0005, ROOT, CommandCase, load_json

EXACT_KEYS = {"iterations", "jackknife_iterations", "passes", "jacobian_passes"}


def iterate_leaves(value, path=()):
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iterate_leaves(item, (*path, key))
    else:
        yield path, value


def get_reference_tolerance(expected, path, value):
    if path[0] == "transform":
        return 1e-6
    if path[0] == "covariance":
        matrix = expected["covariance"]
        return 5e-4 * math.sqrt(matrix[path[1]][path[1]] * matrix[path[2]][path[2]])
    if path[-1] in ("value", "std_analytic", "std_jackknife"):
        return 0.03 * expected["dofs"][path[1]]["std_analytic"]
    if EXACT_KEYS & set(path):
        return 0
    return abs(value) * (5e-5 if isinstance(value, int) else 2e-4)


class AgreementCase(CommandCase):
    def assert_strictly_equal(self, first, second):
        first, second = dict(iterate_leaves(first)), dict(iterate_leaves(second))
        self.assertEqual(first.keys(), second.keys())
        for path, value in first.items():
            absolute, relative = (1e-13, 1e-5) if path[0] == "covariance" else (1e-9, 1e-6)
            delta = max(absolute, relative * abs(value)) if isinstance(value, float) else 0
            self.assertAlmostEqual(value, second[path], delta=delta, msg=path)

    def check_real_scans(self, half_window, *variants):
        expected = load_json(ROOT / f"tests/expected/calibration-0005-window{half_window}.json")
        options = ["--sequence", DRIVE_0005, "--centers", "25,75,125", "--half-window", half_window]
        results = [self.run_calibration(variant, *options) for variant in ("reference", *variants)]
        for result in results:
            actual = dict(iterate_leaves(result))
            for path, value in iterate_leaves(expected):
                delta = (
                    0 if isinstance(value, str) else get_reference_tolerance(expected, path, value)
                )
                self.assertAlmostEqual(actual[path], value, delta=delta, msg=path)
            self.assertEqual(result["policy_status"], "pass")
            self.assert_strictly_equal(result, results[0])
