"""The GPU variants of track-fit, seed-finding, geodetic and raytrace."""

import random

from support import RELEASE
from workloads import WorkloadCase

HELMERT = ["--helmert", "598.1,73.7,418.2,0.202,0.045,-2.455,6.7"]


class Workloads(WorkloadCase):
    program = RELEASE / "pairbench"

    def assert_parity(self, workload, baseline, current, *options, **expected):
        arms = ["--baseline", baseline, "--current", current]
        return self.run_pairbench(
            "bench", workload, *arms, "--pairs", 1, "--out", "out", *options, **expected
        )

    def test_track_fit_matches_reference_cases_and_cpu(self):
        for variant in "chunked", "fused":
            self.check_track_cases(RELEASE / f"track-fit-{variant}")
        self.assert_parity("track-fit", "cpu", "fused", "--size", 300001)

    def test_seed_finding_matches_reference_seeds_and_cpu_bitwise(self):
        self.write_dense_event()
        for variant in "dense", "sorted":
            self.check_reference_event(RELEASE / f"seed-finding-{variant}")
            for options in (
                ["--input", "dense.csv", "--radius", 250],
                ["--size", 30000],
                ["--size", 1],
            ):
                self.assertEqual(
                    self.run_workload(RELEASE / f"seed-finding-{variant}", *options),
                    self.run_workload(RELEASE / "seed-finding-cpu", *options),
                )

    def test_seed_finding_handles_more_neighbours_than_one_block_iteration(self):
        rng = random.Random(5)
        rows = [
            f"{r},{rng.uniform(-0.02, 0.02) * r},{rng.uniform(-0.3, 0.3) * r},0.01,0.01\n"
            for r in [35] * 9000 + [80] * 5 + [140] * 40
        ]
        self.write_file("wedge.csv", "x,y,z,var_r,var_z\n" + "".join(rows))
        for variant in "cpu", "sorted":
            options = "--input", "wedge.csv", "--output", f"{variant}.csv"
            self.run_command(RELEASE / f"seed-finding-{variant}", *options)
        actual = (self.directory / "sorted.csv").read_text()
        self.assertEqual(actual, (self.directory / "cpu.csv").read_text())
        self.assertGreater(actual.count("\n"), 5)

    def test_geodetic_agrees_with_the_cpu_by_grid(self):
        self.assert_parity("geodetic", "cpu", "fused", "--size", 100001)

    def test_large_copies_through_copier_are_complete(self):
        self.assert_parity("geodetic", "cpu", "staged", "--size", 5000001, "--threads", 3)
        self.run_compute_sanitizer("memcheck", RELEASE / "geodetic-fused", "--size", 2200001)

    def test_geodetic_agrees_with_the_cpu_by_helmert(self):
        for variant in "staged", "fused":
            self.assert_parity("geodetic", "cpu", variant, "--size", 100001, *HELMERT)

    def test_parity_rejects_geodetic_in_float32(self):
        self.assertIn(
            "array points differs",
            self.assert_parity("geodetic", "fused", "float32", "--size", 1000, status=1).stderr,
        )

    def test_raytrace_matches_analytic_sphere_and_cpu_image(self):
        for variant in "stepwise", "composed":
            self.check_analytic_sphere(RELEASE / f"raytrace-{variant}")
        self.assert_parity("raytrace", "cpu", "composed", "--size", 1001, "--seed", 7)

    def sanitize_all(self, *programs, options=(), tools=("memcheck", "racecheck")):
        for program in programs:
            for tool in tools:
                self.run_compute_sanitizer(tool, RELEASE / program, *options)

    def test_compute_sanitizer_is_clean_on_track_fit(self):
        self.sanitize_all("track-fit-chunked", "track-fit-fused", options=["--size", 70001])

    def test_compute_sanitizer_is_clean_on_seed_finding(self):
        self.write_dense_event()
        for options in ["--size", 1500], ["--input", "dense.csv", "--radius", 250]:
            self.sanitize_all("seed-finding-dense", "seed-finding-sorted", options=options)

    def test_compute_sanitizer_is_clean_on_geodetic(self):
        for shift in [], HELMERT:
            self.sanitize_all(
                "geodetic-staged",
                "geodetic-fused",
                "geodetic-float32",
                options=["--size", 5001, *shift],
                tools=["memcheck"],
            )

    def test_compute_sanitizer_is_clean_on_raytrace(self):
        self.sanitize_all("raytrace-stepwise", "raytrace-composed", options=["--size", 131])
