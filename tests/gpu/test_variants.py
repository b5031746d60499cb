"""The GPU variants of calibration."""

import json

from agreement import AgreementCase
from support import EXAMPLE_RIG, RELEASE, load_json, needs_real_scans

VARIANTS = "unfused", "fused", "resident"


class Variants(AgreementCase):
    program = RELEASE / "pairbench"

    @needs_real_scans
    def test_real_scans_give_expected_values_with_half_window_1(self):
        self.check_real_scans(1, "cpu", *VARIANTS)

    @needs_real_scans
    def test_real_scans_give_expected_values_with_half_window_0(self):
        self.check_real_scans(0, "cpu", *VARIANTS)

    def test_stationary_vehicle_matches_cpu_result(self):
        options = ["--centers", "910,920,930", "--half-window", 2]
        expected = self.run_calibration("cpu", *options)
        for variant in VARIANTS:
            self.assert_strictly_equal(self.run_calibration(variant, *options), expected)

    def test_example_rig_matches_cpu_result_in_run_and_bench(self):
        expected = self.run_calibration("cpu", "--samples", EXAMPLE_RIG)
        for variant in VARIANTS:
            self.assert_strictly_equal(
                self.run_calibration(variant, "--samples", EXAMPLE_RIG), expected
            )
        options = ["--samples", EXAMPLE_RIG, "--current", "fused", "--pairs", 1]
        self.assertIn(
            "passes its audit", self.run_pairbench("bench", "calibration", *options).stdout
        )

    def test_library_example_runs_on_gpu(self):
        self.assertEqual(
            self.run_library_example("CAL_GPU").stdout, "pass: x 0.100, y -0.050, z 0.020\n"
        )

    def test_resident_gives_the_same_bytes_for_any_thread_count_within_a_gibibyte(self):
        first = self.run_calibration("resident", "--measurement", "m.json")
        self.assertLess(
            load_json(self.directory / "m.json")["counters"]["retained_device_bytes"], 1 << 30
        )
        for threads in 1, 3, 16:
            self.assertEqual(
                self.run_calibration("resident", "--threads", threads, "--repeat", 3), first
            )

    def test_retained_experiment_compiles_once_and_cupti_agrees(self):
        options = ["--cache", "retained", "--pairs", 2, "--json", "--half-window", 0]
        summary = json.loads(self.run_pairbench("bench", "calibration", *options).stdout)["summary"]
        for arm in summary["baseline"], summary["current"]:
            compiled = arm["compiled_programs"]
            self.assertGreater(compiled["most"], 2 * compiled["least"])
            self.assertEqual(arm["census"]["own_launches"], arm["launches"]["median"])

    def test_compute_sanitizer_is_clean_on_small_scans(self):
        options = self.write_sequence()
        for variant in VARIANTS:
            for tool in "memcheck", "racecheck":
                self.run_compute_sanitizer(tool, RELEASE / f"calibration-{variant}", *options)

    def test_compute_sanitizer_is_clean_on_resident_edge_cases(self):
        for tool in "memcheck", "racecheck", "synccheck":
            self.run_compute_sanitizer(tool, RELEASE / "gpu_variant", "resident")

    def test_memcheck_is_clean_at_full_size(self):
        for variant in VARIANTS:
            self.run_compute_sanitizer("memcheck", RELEASE / f"calibration-{variant}")
