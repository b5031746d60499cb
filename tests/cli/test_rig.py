"""Rig calibration: the example rig, the library example, the simulator and ROS bags."""

import json
import math
import re
import shutil
import sys

import jsonschema
import numpy as np
import pytest

from support import EXAMPLE_RIG, RELEASE, ROOT, CommandCase, load_json


def convert_to_matrix(pose):
    *axis, scalar = pose["quaternion_xyzw"]
    cross, matrix = np.cross(np.eye(3), axis), np.eye(4)
    matrix[:3, :3] += 2 * scalar * cross + 2 * cross @ cross
    matrix[:3, 3] = pose["translation"]
    return matrix


class Example(CommandCase):
    def test_example_matches_ground_truth_and_prints_every_representation(self):
        result = self.run_calibration("cpu", "--samples", EXAMPLE_RIG)
        jsonschema.validate(result, load_json(ROOT / "manifests/schemas/calibration-result.json"))
        truth = load_json(EXAMPLE_RIG)["check"]
        self.assertLess(
            math.dist([row[3] for row in result["transform"][:3]], truth["translation"]), 0.01
        )
        self.assertLess(math.dist(result["quaternion_xyzw"], truth["quaternion_xyzw"]), 4e-4)
        self.assertEqual((result["check"]["status"], result["places"]), ("agrees", 6))
        text = self.run_pairbench("run", "calibration", "--samples", EXAMPLE_RIG).stdout
        self.assertIn("takes points from side_lidar to roof_lidar", text)
        origin = " ".join(re.search('<origin xyz="(.*)" rpy="(.*)"/>', text).groups()).split()
        values = [axis["value"] for axis in result["dofs"]]
        self.assertLess(
            math.dist(map(float, origin), values[3:] + [math.radians(v) for v in values[:3]]), 2e-6
        )

    def test_inconclusive_calibration_fails_run_command_but_not_experiment(self):
        shutil.copytree(EXAMPLE_RIG.parent, self.directory / "my rig")
        samples_file = {**load_json(EXAMPLE_RIG), "clock_uncertainty": 0.1}
        options = ["--samples", self.write_file("my rig/samples.json", json.dumps(samples_file))]
        self.assertIn(
            "do not use this transform",
            self.run_pairbench("run", "calibration", *options, status=1).stderr,
        )
        completed = self.run_pairbench(
            "bench", "calibration", *options, "--pairs", 1, "--out", "out", CUDA_VISIBLE_DEVICES=""
        )
        self.assertRegex(completed.stdout, 'policy_status +"inconclusive"')
        self.assertIn(
            "samples.json", load_json(self.directory / "out/data/protocol.json")["inputs"]
        )
        self.assertNotIn(
            "my rig", "".join(p.read_text() for p in self.directory.glob("out/**/*.json"))
        )

    def test_poses_in_another_convention_are_diagnosed(self):
        camera = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
        shutil.copytree(EXAMPLE_RIG.parent, self.directory / "rig")
        conversions = {
            "seem to be inverted": np.linalg.inv,
            "seem to be a camera's": lambda pose: camera @ pose @ camera.T,
            "take the map frame into a camera's": lambda pose: camera @ np.linalg.inv(pose),
        }
        for message, convert in conversions.items():
            samples_file = {**load_json(EXAMPLE_RIG), "clock_uncertainty": 0.1}
            for sample in samples_file["samples"]:
                for posed in sample, *sample["references"]:
                    posed["pose"] = convert(convert_to_matrix(posed["pose"])).tolist()
            samples = self.write_file("rig/samples.json", json.dumps(samples_file))
            completed = self.run_pairbench("run", "calibration", "--samples", samples, status=1)
            self.assertIn(message, " ".join(completed.stdout.split()))
        samples_file = {**load_json(EXAMPLE_RIG), "clock_uncertainty": 0.1}
        samples = self.write_file("rig/samples.json", json.dumps(samples_file))
        completed = self.run_pairbench("run", "calibration", "--samples", samples, status=1)
        self.assertNotIn("seem to", completed.stdout)

    def test_library_example_builds_with_pkg_config_and_library_prints_nothing(self):
        completed = self.run_library_example("CAL_CPU")
        self.assertEqual(
            (completed.stdout, completed.stderr), ("pass: x 0.100, y -0.050, z 0.020\n", "")
        )
        symbols = self.run_command(
            "nm", "-D", "--defined-only", "-j", ROOT / "build/lib/libpaircal.so"
        )
        self.assertEqual(symbols.stdout.split(), ["cal_calibrate", "cal_close", "cal_open"])

    @pytest.mark.extended
    def test_no_simulated_rig_passes_with_wrong_transform(self):
        table = self.run_command(RELEASE / "rig-truth", "--draws", 20, "--thinning", 6).stdout
        for start in "3°, 0.2 m", "45°, 1 m", "none":
            self.assertIn(f"| street | {start} | 4 | 4, 0, 0, 0 | 0 | 4 |", table)

    @pytest.mark.extended
    def test_scan_rings_break_fit_unless_clouds_are_thinned(self):
        def count_passes(*options):
            return sum(
                "| ringed lane | 3°, 0.2 m | 1 | 1, 0, 0, 0 | 0 | 1 |"
                in self.run_command(
                    RELEASE / "rig-truth", "--first", seed, "--draws", 1, *options
                ).stdout
                for seed in (1001, 1008, 1011, 1018)
            )

        self.assertEqual(count_passes(), 4)
        self.assertLessEqual(count_passes("--unthinned"), 1)

    def test_merged_clouds_are_aligned_and_have_two_colours(self):
        result = self.run_calibration("cpu", "--samples", EXAMPLE_RIG, "--merged", "both.ply")
        header, _, data = (self.directory / "both.ply").read_bytes().partition(b"end_header\n")
        rows = np.frombuffer(data, [("at", "<f8", 3), ("colour", "u1", 3)])
        self.assertIn(b"element vertex %d\n" % len(rows), header)
        orange = rows["colour"][:, 0] > 0
        counts = [result["work"][key] for key in ("target_rows", "map_rows")]
        self.assertEqual([orange.sum(), (~orange).sum()], counts)
        road = rows["at"][(abs(rows["at"][:, 1]) < 3) & orange]
        self.assertLess(np.median(abs(road[:, 2])), 0.01)
        options = "run", "calibration", "--samples", EXAMPLE_RIG, "--merged", "both.pcd"
        self.assertIn("must end in .ply", self.run_pairbench(*options, status=2).stderr)


@pytest.mark.extended
class Bags(CommandCase):
    def test_ros_1_and_2_bags_give_transform_and_clock_offset(self):
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.run_command(sys.executable, "-m", "venv", "--without-pip", "venv")
        python = self.directory / "venv/bin/python"
        pip = sys.executable, "-m", "pip", "--python", python
        self.run_command(*pip, "install", "--no-compile", "rosbags", "kiss-icp", "scipy")
        for bag in "drive.bag", "drive":
            truth = json.loads(
                self.run_command(python, ROOT / "tests/rig/write_bag.py", bag).stdout
            )
            command = [python, EXAMPLE_RIG.with_name("from_bag.py"), bag, "--out", f"{bag}-rig"]
            command += ["--pairbench", self.program, "--reference", "/roof", "--target"]
            self.assertIn("has: /roof, /side", self.run_command(*command, "/sied", status=1).stderr)
            self.run_command(*command, "/side")
            result = self.run_calibration("cpu", "--samples", f"{bag}-rig/samples.json")
            shift = [row[3] for row in result["transform"][:3]]
            self.assertLess(math.dist(shift, truth["translation"]), 0.015)
            self.assertLess(math.dist(result["quaternion_xyzw"], truth["quaternion_xyzw"]), 1e-3)
            self.assertAlmostEqual(result["clock"]["offset_s"], 0.02, delta=0.003)
