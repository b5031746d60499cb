"""PAIRBENCH_EXECUTOR=mock, which takes each run's duration from the command itself."""

import json

from cli.toy import ExperimentCase
from support import load_json, rehash_bag


class MockExecutor(ExperimentCase):
    def compare_durations(self, baseline_seconds, current_seconds, *options, **keywords):
        baseline = self.write_mock_command("baseline", baseline_seconds, "echo same")
        current = self.write_mock_command("current", current_seconds, "echo same")
        return self.run_compare(baseline, current, *options, **keywords)

    def test_verdict_follows_reported_durations(self):
        for seconds, verdict in (0.5, "faster"), (2, "slower"), (1.01, "equivalent"):
            self.compare_durations(1, seconds, pairs=None)
            conclusion = self.read_summary()["conclusion"]
            self.assertEqual(
                (conclusion["verdict"], conclusion["stopped_by"]), (verdict, "verdict")
            )
            self.assertAlmostEqual(conclusion["paired_ratio"], 1 / seconds)

    def test_duration_is_both_whole_time_and_cpu_time(self):
        for metric in "whole", "cpu":
            self.compare_durations(300, 200, "--judge", metric)
            (comparison,) = self.read_summary()["comparisons"]
            self.assertEqual((comparison["baseline"], comparison["current"]), (300, 200))

    def test_gate_fails_on_simulated_regression(self):
        for seconds, status in (1.04, 0), (1.06, 3):
            self.compare_durations(1, seconds, "--fail-if-slower", 5, pairs=None, status=status)

    def test_durations_are_charged_to_budget(self):
        """A pair takes 150 s. The budget is checked after every second pair."""
        for budget, pairs, stopped_by in (
            (250, 2, "budget"),
            (550, 4, "budget"),
            (9999, 8, "verdict"),
        ):
            self.compare_durations(100, 50, "--budget", budget, pairs=None)
            summary = self.read_summary()
            self.assertEqual(
                (summary["pairs"], summary["conclusion"]["stopped_by"]), (pairs, stopped_by)
            )

    def test_results_are_still_compared(self):
        commands = [self.write_mock_command(name, 1, f"echo {name}") for name in ("a", "b")]
        completed = self.run_compare(*commands, "--stdout", "bytes", status=1)
        self.assertIn("parity: result stdout", completed.stderr)

    def test_archive_and_reports_are_labelled_as_simulated(self):
        self.assertRegex(self.compare_durations(2, 1).stdout, "(?i)simulated")
        self.assertRegex(self.run_pairbench("audit", "out").stdout, "(?i)simulated")
        for report_format in "table", "markdown", "html", "csv", "json", "junit":
            report = self.run_pairbench("report", "out", "--format", report_format).stdout
            self.assertRegex(report, "(?i)simulated")

    def test_audit_detects_removed_label(self):
        self.compare_durations(2, 1)
        path = self.directory / "out/data/protocol.json"
        protocol = load_json(path)
        self.assertTrue(protocol.pop("simulated"))
        path.write_text(json.dumps(protocol))
        rehash_bag(self.directory / "out")
        self.run_pairbench("audit", "out", status=1)

    def test_real_experiment_has_no_label_and_no_duration_file(self):
        command = self.write_script("app", 'test -z "$PAIRBENCH_MOCK_SECONDS"')
        self.assertNotRegex(self.run_compare(command, command).stdout, "(?i)simulated")
        self.assertNotIn("simulated", load_json(self.directory / "out/data/protocol.json"))

    def test_run_without_valid_duration_fails(self):
        baseline = self.write_mock_command("baseline", 1)
        invalid = [self.write_mock_command(f"app{text}", text) for text in ("0", "-1", "text")]
        for current in "true", *invalid:
            completed = self.run_compare(baseline, current, status=1)
            self.assertIn("PAIRBENCH_MOCK_SECONDS", completed.stderr)

    def test_steps_are_rejected(self):
        command = self.write_mock_command("app", 1)
        completed = self.run_compare(command, command, "--steps", status=2)
        self.assertIn("PAIRBENCH_EXECUTOR", completed.stderr)

    def test_unknown_executor_is_rejected(self):
        completed = self.run_compare("true", "true", status=2, PAIRBENCH_EXECUTOR="absent")
        self.assertIn("PAIRBENCH_EXECUTOR", completed.stderr)
