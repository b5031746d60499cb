"""Compatibility with released versions: their archives, and their commits as a baseline."""

import json
import subprocess

import pytest

from cli.toy import ExperimentCase
from support import FORMAT_1, FORMAT_2, ROOT, hash_file, load_json

PINS = {
    directory / name: pin
    for directory in (FORMAT_1, FORMAT_2)
    for name, pin in load_json(directory / "pins.json").items()
}


class Fixtures(ExperimentCase):
    def test_fixtures_have_the_pinned_digests(self):
        paths = [*FORMAT_1.glob("*.tar.gz"), *FORMAT_2.glob("*.tar.gz")]
        expected = {path: pin["file_sha256"] for path, pin in PINS.items()}
        self.assertEqual({path: hash_file(path) for path in paths}, expected)

    def test_each_fixture_audits_and_reports_its_pinned_conclusion(self):
        for path, pin in PINS.items():
            with self.subTest(path):
                completed = self.run_pairbench(
                    "audit", path, "--json", "--expect", pin["root_sha256"]
                )
                document = json.loads(completed.stdout)
                report = self.run_pairbench("report", path, "--format", "markdown").stdout
                if "outcome" in pin:
                    self.assertEqual(document["outcome"], pin["outcome"])
                    self.assertIn(pin["commit"][:10], report)
                    continue
                conclusion = document["summary"]["conclusion"]
                self.assertEqual(conclusion["verdict"], pin["verdict"])
                self.assertEqual(conclusion["gate"], pin["gate"])
                self.assertIn(f"### {pin['verdict'].capitalize()}", report)

    def test_cpu_fixtures_rerun_with_same_verdict(self):
        for name in "compare-budgeted", "compare-gated", "compare-retained", "compare-revision":
            with self.subTest(name):
                completed = self.run_pairbench(
                    "rerun", FORMAT_1 / f"{name}.tar.gz", "--yes", "--json"
                )
                outcome = json.loads(completed.stdout)["rerun"]
                self.assertEqual(outcome["verdict"], "holds")
                self.assertNotEqual(outcome["results"], "differ")

    def test_counters_of_only_one_arm_are_not_reported_as_equal(self):
        for name, compared in ("cold", False), ("fusion-cold", True):
            output = self.run_pairbench("audit", FORMAT_1 / f"{name}.tar.gz").stdout
            self.assertEqual("work counters agree" in output, compared)

    def test_format_1_archive_cannot_be_resumed(self):
        completed = self.run_pairbench(
            "resume", FORMAT_1 / "compare-gate-undecided.tar.gz", status=2
        )
        self.assertIn("format 1", completed.stderr)


@pytest.mark.extended
class ReleasedCommits(ExperimentCase):
    """A released commit has the old source layout and an older worker library."""

    def check_baseline_commit(self, commit):
        lookup = ["git", "-C", ROOT, "cat-file", "-e", f"{commit}^{{commit}}"]
        if subprocess.run(lookup, stderr=subprocess.DEVNULL, check=False).returncode:
            self.skipTest(f"this clone lacks commit {commit}; git fetch --unshallow gets it")
        options = "--baseline-commit", commit, "--size", 16, "--pairs", 1, "--out", "out"
        self.run_pairbench("bench", "raytrace", *options)
        self.assertEqual(self.read_summary()["results"], "agree")
        baseline = load_json(self.directory / "out/data/protocol.json")["arms"]["baseline"]
        self.assertEqual(baseline["commit"][: len(commit)], commit)

    def test_version_0_1_0_can_be_baseline_commit(self):
        self.check_baseline_commit("baecb9f")

    def test_version_0_2_0_can_be_baseline_commit(self):
        self.check_baseline_commit("c7dea3e")
