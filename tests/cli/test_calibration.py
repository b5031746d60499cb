"""The calibration workload's results, and its KITTI reader."""

import json
import math
import os
import struct

import jsonschema

from agreement import AgreementCase
from support import (
    PROGRAMS,
    ROOT,
    CommandCase,
    generate_room_scan,
    hash_file,
    load_json,
    needs_real_scans,
    unpack_fixture,
)

SCHEMA = load_json(ROOT / "manifests/schemas/calibration-result.json")


class Results(AgreementCase):
    @needs_real_scans
    def test_real_scans_give_expected_values_with_half_window_1(self):
        self.check_real_scans(1, "cpu")

    @needs_real_scans
    def test_real_scans_give_expected_values_with_half_window_0(self):
        self.check_real_scans(0, "cpu")

    def test_result_has_same_keys_as_first_release(self):
        released = load_json(unpack_fixture("cold") / "data/workers/00000/result.json")
        jsonschema.validate(released, SCHEMA)
        self.assertEqual(set(self.run_calibration("cpu", *self.write_sequence())), set(released))

    def test_simulated_drive_is_written_once_and_calibrates(self):
        result = self.run_calibration("cpu", "--half-window", 0)
        jsonschema.validate(result, SCHEMA)
        self.assertEqual(result["input"]["source"], "simulated")
        self.assertEqual(result["policy_status"], "pass")
        for axis in result["dofs"]:
            self.assertLess(abs(axis["value"]), 5 * axis["std_reported"])
        scans = sorted(self.directory.glob("cache/pairbench/*/*.bin"))
        self.assertEqual({scan.name: hash_file(scan) for scan in scans}, result["input"]["scans"])
        for scan in scans:
            self.assertAlmostEqual(scan.stat().st_size / 16, 120000, delta=3000)
        written = scans[0].stat().st_mtime_ns
        scans[1].unlink()
        self.assertEqual(self.run_calibration("cpu", "--half-window", 0, "--threads", 3), result)
        self.assertEqual(scans[0].stat().st_mtime_ns, written)
        self.assert_strictly_equal(self.run_calibration("reference", "--half-window", 0), result)

    def test_repeats_are_timed_and_do_not_change_result(self):
        options = self.write_sequence()
        repeated = self.run_calibration("cpu", *options, "--repeat", 3, "--measurement", "m.json")
        self.assertEqual(repeated, self.run_calibration("cpu", *options))
        self.assertEqual(len(load_json(self.directory / "m.json")["repeat_seconds"]), 2)

    def test_run_command_prints_verdict_and_axes(self):
        completed = self.run_pairbench("run", "calibration", *self.write_sequence())
        self.assertRegex(completed.stdout, r"policy +pass")
        self.assertRegex(completed.stdout, r"yaw .* estimated +detected")
        self.assertIn("API time", completed.stderr)

    def test_gpu_variant_without_gpu_is_rejected(self):
        for command, option in ("run", "--variant"), ("bench", "--current"):
            arguments = [command, "calibration", option, "fused", *self.write_sequence()]
            completed = self.run_pairbench(*arguments, status=2, CUDA_VISIBLE_DEVICES="")
            self.assertIn("NVIDIA GPU", completed.stderr)
            self.assertEqual(completed.stdout, "")


class Inputs(CommandCase):
    """Runs the calibration program directly."""

    program = PROGRAMS / "calibration-cpu"

    def compute_result(self, *options, status=0):
        return json.loads(self.run_pairbench("--json", *options, status=status).stdout)

    def assert_rejected(self, options, *parts):
        message = self.run_pairbench(*options, status=2).stderr
        for part in parts:
            self.assertIn(part, message)

    def test_raw_odometry_and_plain_directory_layouts_give_same_result(self):
        plain = self.compute_result(*self.write_sequence("a directory"))
        self.assertEqual(plain["input"]["source"], "sequence")
        self.write_file("raw/velodyne_points/data/._0000000001.bin", "AppleDouble metadata")
        self.assertEqual(
            self.compute_result(*self.write_sequence("raw/velodyne_points/data")), plain
        )
        self.assertEqual(self.compute_result(*self.write_sequence("00/velodyne", digits=6)), plain)

    def test_rows_without_return_are_skipped_and_counted(self):
        options = self.write_sequence()
        clean = self.compute_result(*options)
        invalid_rows = [(math.nan, 1, 1, 0), (1, -math.inf, 1, 0), (0, -0.0, 0, 0.5)]
        invalid_bytes = b"".join(struct.pack("<4f", *row) for row in invalid_rows)
        self.write_file(
            "scans/0000000002.bin",
            invalid_bytes
            + generate_room_scan(2)[:160]
            + invalid_bytes
            + generate_room_scan(2)[160:],
        )
        actual = self.compute_result(*options)
        self.assertEqual(actual.pop("input")["no_return_rows"], 6)
        self.assertEqual(clean.pop("input")["no_return_rows"], 0)
        self.assertEqual(actual, clean)

    def test_corrupt_scan_is_rejected(self):
        options = self.write_sequence()
        for content, cause in [
            (b"", "is empty"),
            (generate_room_scan(1)[:-3], "is truncated"),
            (bytes(160), "no row has a return"),
            (b"not a scan, text" * 20, "is not a KITTI scan"),
        ]:
            self.write_file("scans/0000000004.bin", content)
            self.assert_rejected(options, "scans/0000000004.bin", cause)
            self.assert_rejected([*options, "--prepare"], "scans/0000000004.bin", cause)

    def test_oversized_or_non_regular_scan_is_rejected_without_reading(self):
        options = self.write_sequence()
        scan = self.directory / "scans/0000000004.bin"
        os.truncate(scan, 1 << 31)
        self.assert_rejected(options, scan.name, "the limit is")
        scan.unlink()
        os.mkfifo(scan)
        self.assert_rejected(options, scan.name, "not a regular file")

    def test_missing_frame_error_lists_existing_frames(self):
        options = self.write_sequence(digits=6)
        (self.directory / "scans/000003.bin").unlink()
        self.assert_rejected(options, "scans/000003.bin is missing", "frames 0-2, 4;")
        self.assert_rejected(options[:2], "000114.bin is missing", "frames 0-2, 4;", "--centers")

    def test_invalid_options_are_rejected(self):
        self.write_file("other/notes.txt", "")
        for options, cause in [
            (["--sequence", "absent"], "cannot open the sequence directory absent"),
            (["--sequence", "other"], "has no KITTI scans"),
            (["--centers", "1,,2"], "such as 25,75,125"),
            (["--centers", "5"], "at least two"),
            (["--centers", "0,5"], "frames before 0"),
            (["--centers", "5,1000"], "has frames 0-999"),
            (["--half-window", "-1"], "from 0 to 100"),
        ]:
            self.assert_rejected(options, cause)

    def test_scans_without_correspondences_give_valid_failed_result(self):
        for frame in range(3):
            self.write_file(f"scans/{frame}.bin", struct.pack("<4f", 1, 2, 3, 0) * 50)
        result = self.compute_result(
            "--sequence", "scans", "--centers", "0,1,2", "--half-window", 0, status=1
        )
        jsonschema.validate(result, SCHEMA)
        self.assertEqual(result["status"], "insufficient_samples")
        self.assertEqual(result["policy_status"], "fail")
        self.assertIsNone(result["transform"])
