"""Experiments whose results are typed arrays, and the workloads' published archives."""

import json
import unittest

from cli.toy import ExperimentCase
from support import FORMAT_1, RELEASE, ROOT, load_json, rehash_bag

WORKLOADS = "geodetic", "raytrace", "seed-finding", "track-fit"


class Arrays(ExperimentCase):
    def test_list_shows_every_workload(self):
        lines = self.run_pairbench("list").stdout.splitlines()
        self.assertEqual([line.split()[0] for line in lines[::2]], ["calibration", *WORKLOADS])

    def test_make_runs_workload_by_name(self):
        completed = self.run_command(
            "make",
            "bench-cold",
            "WORKLOAD=raytrace",
            "SIZE=50",
            "PAIRS=1",
            f"ARCHIVE={self.directory}/out",
            cwd=ROOT,
        )
        self.assertIn("rechecked a sample", completed.stdout)
        self.assertEqual(self.read_observations()[1]["arrays"][0]["comparison"]["mismatches"], 0)

    @unittest.skipUnless((RELEASE / "raytrace-composed").exists(), "needs the CUDA toolkit")
    def test_recorded_flags_match_kernel_build_flags(self):
        for name in "calibration", *WORKLOADS:
            manifest = load_json(ROOT / f"manifests/{name}.json")
            build = manifest["variants"][manifest["defaults"]["gpu"]["current"]]["build"]
            commands = self.run_command(*build, "-nB", cwd=ROOT).stdout
            recorded = self.run_command(*manifest["toolchain"], cwd=ROOT).stdout
            self.assertIn(recorded.splitlines()[-1], commands)

    def test_parity_rejects_float32(self):
        completed = self.run_pairbench(
            "bench", "geodetic", "--current", "cpu-float32", "--size", 500, "--out", "out", status=1
        )
        self.assertRegex(
            completed.stderr,
            r"array points differs in 49\d of 500 rows .*, where 0 may; row \d+ is \[",
        )

    def test_each_published_archive_is_from_an_h100_and_passes(self):
        for name in WORKLOADS:
            audit = json.loads(
                self.run_pairbench("audit", FORMAT_1 / f"{name}-cold.tar.gz", "--json").stdout
            )
            self.assertIn("H100", audit["protocol"]["machine"]["gpus"][0])
            self.assertGreater(audit["summary"]["current"]["census"]["own_launches"], 0)

    def test_audit_rechecks_sampled_and_worst_rows(self):
        self.run_command("tar", "xf", FORMAT_1 / "geodetic-cold.tar.gz")
        bag = self.directory / "geodetic-cold"
        path = bag / "data/workers/00003/observation.json"
        original = path.read_text()
        for change, cause in [
            (lambda array: array["sample"][5].__setitem__(0, 1.0), "contradict its 0 mismatches"),
            (lambda array: array["comparison"].update(mismatches=1), "differs in 1 of"),
            (lambda array: array["comparison"].update(current=[[0, 0, 0]]), "contradict"),
            (lambda array: array.pop("comparison"), "was not compared"),
        ]:
            observation = load_json(path)
            change(observation["arrays"]["points"])
            path.write_text(json.dumps(observation))
            rehash_bag(bag)
            self.assertIn(cause, self.run_pairbench("audit", bag, status=1).stderr)
            path.write_text(original)
