"""Gates fail closed, and parity checks that could never fail are rejected."""

import json

from cli.toy import ExperimentCase
from support import load_json


class Gates(ExperimentCase):
    def write_sequence_command(self, name, times):
        """Writes a command that reports `times` in order, in ns. Its second run is untimed."""
        self.write_file(f"{name}.times", "".join(f"{time}e-9\n" for time in [times[0], *times]))
        self.write_file(f"{name}.count", "")
        select_time = f'echo >>{name}.count; t=$(sed -n "$(wc -l <{name}.count)p" {name}.times)'
        return self.write_script(
            name, f'{select_time}\necho "{{\\"api_seconds\\": $t}}" >$PAIRBENCH_MEASUREMENT'
        )

    def run_gate(self, times, status):
        commands = (
            self.write_sequence_command("b", [100] * len(times)),
            self.write_sequence_command("c", times),
        )
        options = "--judge", "api", "--fail-if-slower", 5
        completed = self.run_compare(*commands, *options, pairs=len(times), status=status)
        return self.read_summary()["conclusion"]["gate"], completed.stderr

    def test_undecided_gate_fails_if_estimate_exceeds_threshold(self):
        self.assertEqual(self.run_gate([200, 90, 200, 200, 90, 200, 120, 120], 4)[0], "suspected")
        self.assertEqual(self.run_gate([100] * 7 + [120], 0)[0], "undecided")

    def test_recurring_stalls_fail_gate_but_single_stall_does_not(self):
        self.assertEqual(self.run_gate([100] * 11 + [9000], 0)[0], "undecided")
        self.assertIn("stalls in 3 of 12 pairs", self.run_gate([100, 100, 100, 900] * 3, 4)[1])

    def test_small_stalls_fail_gate_by_total_time(self):
        gate, log = self.run_gate([100, 100, 140] * 16, 3)
        self.assertEqual(gate, "regression")
        self.assertIn("in total", log)

    def test_either_arm_may_run_first(self):
        def get_first_arm(seed):
            self.run_compare("true", "true", "--no-trace", pairs=1, PAIRBENCH_ORDER_SEED=seed)
            return self.read_observations()[0]["side"]

        self.assertEqual([get_first_arm(seed) for seed in "01"], ["baseline", "current"])
        seeds = set()
        for _ in range(2):
            get_first_arm("")
            seeds.add(load_json(self.directory / "out/data/protocol.json")["seed"])
        self.assertEqual(len(seeds), 2)
        completed = self.run_compare("true", "true", status=2, PAIRBENCH_ORDER_SEED="x")
        self.assertIn("PAIRBENCH_ORDER_SEED is x", completed.stderr)

    def test_only_default_budget_extends_to_first_interval_and_duration_is_predicted(self):
        invocation = self.directory / "out/data/sittings/0/sitting.json"
        self.run_compare(
            self.write_reporting_command("b", 2e-9),
            self.write_reporting_command("c", 1e-9),
            "--judge",
            "api",
            pairs=0,
        )
        self.assertIn("reach_interval", invocation.read_text())
        commands = self.write_mock_command("slow", 1.3), self.write_mock_command("fast", 0.001)
        completed = self.run_compare(*commands, "--budget", 1, "--no-trace", pairs=0)
        self.assertNotIn("reach_interval", invocation.read_text())
        self.assertRegex(completed.stderr, r"at least 8 pairs, or about \d+ s .* the budget is 1 s")

    def test_failure_replaces_earlier_verdict_in_json_and_reports(self):
        for out in "out", "out.tar.gz":
            good = "echo 1", "echo 1", "--stdout", "bytes", "--out", out
            for arguments, cause in (
                (["echo 1", "echo 2", *good[2:]], "parity: result stdout"),
                ([*good, "--build", "false"], "the build failed"),
                ([*good, "--baseline-commit", "nowhere"], "no commit"),
            ):
                self.run_compare(*good)
                self.assertIn("results agree", self.run_pairbench("report", out).stdout)
                completed = self.run_compare(*arguments, "--json", status=1 + ("commit" in cause))
                self.assertIn(cause, json.loads(completed.stdout)["failure"]["cause"])
                for report_format in "table", "markdown", "csv", "json", "html":
                    report = self.run_pairbench("report", out, "--format", report_format).stdout
                    self.assertIn(cause, report)
                    self.assertNotIn("agree", report)


class Parity(ExperimentCase):
    def compare_outputs(self, first, second, *options, **expected):
        self.write_file("a", first)
        self.write_file("b", second)
        return self.run_compare("cat a", "cat b", "--stdout", "json", *options, **expected).stderr

    def test_all_empty_outputs_are_rejected(self):
        self.assertIn(
            "--stdin", self.run_compare("sort", "sort -r", "--stdout", "bytes", status=1).stderr
        )
        self.assertIn(
            "all empty", self.run_compare("touch f", "touch f", "--file", "f", status=1).stderr
        )
        for text, options in (
            ("{}", []),
            ('{"a": [], "b": null}', []),
            ('{"t": 1}', ["--ignore", "t"]),
        ):
            self.assertIn("all empty", self.compare_outputs(text, text, *options, status=1))
        self.run_compare(
            "touch f; echo 0", "touch f; echo 0", "--shell", "--file", "f", "--stdout", "json"
        )

    def test_vacuous_tolerances_are_rejected(self):
        small = '{"n": 2, "values": [1e-5, 2e-5], "residual": 1e-12}'
        for options, cause, status in (
            (["--absolute", 0.01], "zeros would agree", 1),
            (["--absolute", "values=0.01"], "zeros would agree with values", 1),
            (["--relative", 1], "lets any number agree", 2),
            (["--relative", "n=5"], "lets any number agree", 2),
            (
                ["--relative", 0.1, "--ignore", "values", "--ignore", "residual"],
                "applies to nothing",
                1,
            ),
            (["--absolute", 1e-9, "--absolute", 1e-8], "given twice", 2),
        ):
            self.assertIn(cause, self.compare_outputs(small, small, *options, status=status))
        self.compare_outputs(small, small, "--absolute", "residual=1e-6")
        completed = self.run_compare(
            "echo 1", "echo 1", "--stdout", "bytes", "--relative", 0.1, status=2
        )
        self.assertIn("no output to compare as JSON", completed.stderr)

    def test_python_json_extensions_are_compared(self):
        values = [float("nan"), float("inf"), float("-inf"), 2**64, 2**64 + 1, -(2**70), None]
        values += ["NaN", "a\0b", "\ud800", '\\u0000 "NaN" \U0001f600']
        text = json.dumps([1.5, *values])
        self.compare_outputs(text, text, "--relative", 0.5)
        log = self.compare_outputs(
            text, json.dumps([1.5, *values[1:], values[0]]), "--relative", 0.5, status=1
        )
        self.assertEqual(log.count("parity: result"), len(values))
        self.assertIn("is Infinity in baseline but -Infinity in current", log)

    def test_counter_missing_from_both_arms_is_rejected(self):
        variants = {arm: {"command": self.write_reporting_command(arm, 1e-9)} for arm in ("a", "b")}
        self.write_file(
            "m.json",
            json.dumps({"name": "m", "variants": variants, "parity": {"counters": ["row"]}}),
        )
        completed = self.run_pairbench("bench", "m.json", "--out", "out", status=1)
        self.assertIn("counter row is not reported by either arm", completed.stderr)

    def test_broken_pipe_in_shell_command_is_detected(self):
        completed = self.run_compare("true", "yes | head -1 && touch ran", "--shell", status=1)
        self.assertIn("reader left early", completed.stderr)
        self.run_compare("true", "yes | head -1; touch ran", "--shell")
        self.assertTrue((self.directory / "ran").exists())

    def test_stdin_file_is_hashed_as_input(self):
        self.write_file("in", "1\n2\n")
        self.run_compare("sort", "cat", "--stdin", "in", "--stdout", "bytes")
        self.run_compare(
            "sort", "sort -r", "--stdin", "in", "--stdout", "bytes", "--out", "o", status=1
        )
        self.write_file("in", "3\n")
        self.assertIn(
            "not the archive's inputs", self.run_pairbench("rerun", "out", "--yes", status=2).stderr
        )

    def test_accepted_exit_status_is_compared(self):
        one, zero = self.write_script("one", "echo x; exit 1"), self.write_script("zero", "echo x")
        self.run_compare(one, one, "--accept-status", 1, "--stdout", "bytes")
        self.run_compare(one, one, "--accept-status", 2, status=1)
        completed = self.run_compare(zero, one, "--accept-status", 1, "--stdout", "bytes", status=1)
        self.assertIn("exit status is 0 in baseline but 1", completed.stderr)

    def test_repeated_option_is_rejected(self):
        completed = self.run_compare(
            "true", "true", "--before", "true", "--before", "false", status=2
        )
        self.assertIn("--before is given twice", completed.stderr)
