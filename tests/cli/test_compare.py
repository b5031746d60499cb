"""pairbench compare and init, on uninstrumented commands."""

import json
import os

from cli.toy import ExperimentCase
from support import RELEASE, hash_file, load_json


class Commands(ExperimentCase):
    def test_defaults_leave_working_directory_unchanged_and_compare_no_results(self):
        completed = self.run_pairbench("compare", "true", "echo other", "--pairs", 1)
        self.assertIn("results were not compared", completed.stdout)
        self.assertEqual(sorted(os.listdir(self.directory)), ["data", "tmp"])
        (archive,) = self.directory.glob("data/pairbench/compare-*.tar.gz")
        audit = json.loads(self.run_pairbench("audit", archive, "--json").stdout)
        self.assertEqual(audit["summary"]["results"], "not compared")

    def test_shell_syntax_without_shell_option_is_rejected(self):
        for command in (
            "a | b",
            "a > f",
            "a && b",
            "a; b",
            "a $X",
            'a "$X"',
            "a *.c",
            "X=1 a",
            "a ~",
            "a `b`",
        ):
            self.assertIn("--shell", self.run_compare("true", command, status=2).stderr)
        self.assertIn("not closed", self.run_compare("true", "echo 'a", status=2).stderr)
        self.assertIn("two commands", self.run_compare("true", status=2).stderr)

    def test_command_is_split_into_arguments_by_shell_quoting_rules(self):
        command = r"""printf '<%s>' 'a | b' "it's" c\ d '' x=1 "\$é" """
        self.run_compare(command, f"sh {self.write_script('same', command)}", "--stdout", "bytes")
        self.assertEqual(self.read_summary()["results"], "agree")

    def test_shell_runs_only_with_shell_option_and_is_reported(self):
        self.run_compare("true", "true")
        self.assertEqual(
            load_json(self.directory / "out/data/current/seal.json")["executable"]["path"], "true"
        )
        completed = self.run_compare("yes | head -n 1", "echo y", "--shell", "--stdout", "bytes")
        self.assertIn("shell's start-up is part", completed.stdout)

    def test_failing_command_fails_experiment(self):
        self.assertIn("exited with status 1", self.run_compare("true", "false", status=1).stderr)
        self.assertIn(
            "exited with status 1",
            self.run_compare("true", "false | cat", "--shell", status=1).stderr,
        )
        self.assertIn(
            "no such program", self.run_compare("true", "absent-program", status=2).stderr
        )
        self.assertFalse((self.directory / "out").exists())

    def test_before_hook_runs_before_every_run_of_both_arms(self):
        """The second `.b.c` is from the untimed runs."""
        self.run_compare(
            "printf b >>log", "printf c >>log", "--shell", "--before", "printf . >>log"
        )
        self.assertEqual((self.directory / "log").read_text(), ".b.c" + ".b.c" + ".c.b")

    def test_peak_memory_is_measured_per_run(self):
        self.program = RELEASE / "pairbench"
        self.run_compare("dd if=/dev/zero of=/dev/null bs=200M count=1", "true")
        self.assertGreater(self.read_summary()["baseline"]["peak_memory_bytes"]["least"], 200 << 20)
        self.assertLess(self.read_summary()["current"]["peak_memory_bytes"]["most"], 4 << 20)


class Parity(ExperimentCase):
    def compare_outputs(self, first, second, *options, **expected):
        self.write_file("a", first)
        self.write_file("b", second)
        return self.run_compare("cat a", "cat b", *options, **expected)

    def test_binary_output_is_compared_and_kept_on_mismatch(self):
        self.compare_outputs(b"\xff\0\xfe", b"\xff\0\xfe", "--stdout", "bytes")
        completed = self.compare_outputs(b"\xff\0", b"\xff\1", "--stdout", "bytes", status=1)
        self.assertIn("parity: result stdout", completed.stderr)
        kept = sorted(self.directory.glob("out.incomplete-*/*-outputs/*"))
        self.assertEqual([path.read_bytes() for path in kept], [b"\xff\0", b"\xff\1"])

    def test_json_tolerances_apply_per_field(self):
        first = '{"loss": 1.0, "rows": [{"x": 5, "at": "noon"}]}'
        second = '{"rows": [{"at": "dusk", "x": 6}], "loss": 1.001}'
        options = ["--stdout", "json", "--relative", 0.01, "--ignore", "rows.*.at"]
        self.assertIn(
            "stdout.rows.0.x is 5", self.compare_outputs(first, second, *options, status=1).stderr
        )
        options += ["--absolute", "rows.*.x=1"]
        self.compare_outputs(first, second, *options)
        for extra, cause in ("loss=1e-9", "stdout.loss is 1.0"), ("los=1e-9", "no such field"):
            self.assertIn(
                cause,
                self.compare_outputs(first, second, *options, "--absolute", extra, status=1).stderr,
            )
        self.assertIn(
            "not valid JSON", self.compare_outputs("1", "nan", "--stdout", "json", status=1).stderr
        )
        self.assertIn(
            "no output to compare", self.compare_outputs("1", "1", "--absolute", 1, status=2).stderr
        )

    def test_output_file_of_other_arm_is_not_reused(self):
        self.write_file("a", '{"x": 1.0}')
        self.write_file("b", '{"x": 1e0}')
        self.run_compare("cp a made", "cp b made", "--json-file", "made")
        self.assertIn(
            "parity", self.run_compare("cp a made", "cp b made", "--file", "made", status=1).stderr
        )
        self.assertIn(
            "did not write made",
            self.run_compare("cp a made", "true", "--file", "made", status=1).stderr,
        )


class Verdicts(ExperimentCase):
    def compare_api_times(self, baseline, current, *options, pairs=0, **expected):
        commands = (
            self.write_reporting_command("b", f"{baseline}e-9"),
            self.write_reporting_command("c", f"{current}e-9"),
        )
        completed = self.run_compare(*commands, "--judge", "api", *options, pairs=pairs, **expected)
        return self.read_summary()["conclusion"], completed

    def test_experiment_runs_until_verdict(self):
        for current, verdict in (50, "faster"), (200, "slower"), (101, "equivalent"):
            conclusion, completed = self.compare_api_times(100, current)
            self.assertEqual(
                (conclusion["verdict"], conclusion["stopped_by"]), (verdict, "verdict")
            )
            self.assertAlmostEqual(conclusion["paired_ratio"], 100 / current)
            self.assertRegex(completed.stdout, f"verdict +{verdict}")
        self.assertEqual(self.read_summary()["pairs"], 8)
        self.assertEqual(self.read_summary()["current"]["counters"]["rows"]["median"], 7)

    def test_exhausted_budget_is_inconclusive_and_suggests_next_step(self):
        commands = self.write_mock_command("slow", 2), self.write_mock_command("fast", 1)
        completed = self.run_compare(*commands, "--budget", 0.001, pairs=0)
        self.assertEqual(self.read_summary()["conclusion"]["stopped_by"], "budget")
        self.assertRegex(
            completed.stdout, r"inconclusive.*\nnext +run a new experiment.* --pairs 8"
        )

    def test_gate_fails_only_on_established_regression(self):
        for current, status, gate in (10, 0, "clear"), (104, 0, "clear"), (106, 3, "regression"):
            for options in ["--pairs", 6], ["--budget", 0.001]:
                conclusion, _ = self.compare_api_times(
                    100, current, "--fail-if-slower", 5, *options, status=status
                )
                self.assertEqual(conclusion["gate"], gate)
        self.assertIn(
            "could never fail",
            self.run_compare("true", "true", "--fail-if-slower", 5, status=2).stderr,
        )

    def test_judging_api_time_requires_valid_api_seconds(self):
        self.assertIn(
            "no api_seconds", self.run_compare("true", "true", "--judge", "api", status=1).stderr
        )
        self.assertIn(
            "not within the whole time",
            self.run_compare("true", self.write_reporting_command("c", 1e6), status=1).stderr,
        )


class Projects(ExperimentCase):
    repository = "my prøject's"

    def setUp(self):
        super().setUp()
        self.project = self.directory / self.repository
        self.write_file(f"{self.repository}/Makefile", "app: app.sh\n\tinstall app.sh app\n")
        self.write_file(f"{self.repository}/app.sh", "#!/bin/sh\ncat 'in put'/*\n")
        self.commit_all()
        self.write_file(f"{self.repository}/app.sh", "#!/bin/sh\nexec cat 'in put'/*\n")
        self.write_file(f"{self.repository}/in put/é.txt", "data")
        self.options = ["./app", "--build", "make", "--input", "in put", "--stdout", "bytes"]

    def hash_project_files(self):
        return {path: hash_file(path) for path in self.project.rglob("*") if path.is_file()}

    def test_two_revisions_are_built_outside_working_tree(self):
        before = self.hash_project_files()
        self.run_compare(
            *self.options, "--baseline-commit", "HEAD", "--out", "../out", cwd=self.project
        )
        self.assertEqual(self.hash_project_files(), before)
        self.assertNotIn(b"exec", self.read_source_archive("baseline")["app.sh"])
        self.assertIn(b"exec", self.read_source_archive("current")["app.sh"])
        inputs = load_json(self.directory / "out/data/protocol.json")["inputs"]
        self.assertEqual(inputs, {"in put/é.txt": hash_file(self.project / "in put/é.txt")})

    def test_earlier_archives_are_excluded_from_sources(self):
        for _ in range(3):
            self.run_compare(
                *self.options,
                "--baseline-commit",
                "HEAD",
                "--out",
                "./out/",
                cwd=self.project,
                pairs=1,
            )
        sources = load_json(self.project / "out/data/current/seal.json")["sources"]
        self.assertEqual(sorted(sources), ["Makefile", "app.sh"])

    def test_init_manifest_runs_with_crlf_and_bom_but_not_utf16(self):
        self.run_pairbench("init", *self.options, cwd=self.project)
        self.assertIn("File exists", self.run_pairbench("init", cwd=self.project, status=2).stderr)
        path = self.project / "pairbench.json"
        text = path.read_text()
        bench = ["bench", path, "--pairs", 1, "--out", "out"]
        path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        self.run_pairbench(*bench)
        self.assertNotEqual(
            self.read_source_archive("baseline")["app.sh"],
            self.read_source_archive("current")["app.sh"],
        )
        path.write_bytes(text.encode("utf-16"))
        self.assertIn("save it as UTF-8", self.run_pairbench(*bench, status=2).stderr)
        path.write_text(text.replace('"inputs"', '"imputs"'))
        self.assertIn("imputs is not allowed", self.run_pairbench(*bench, status=2).stderr)

    def test_init_without_arguments_writes_template(self):
        self.assertIn("pairbench bench pairbench.json", self.run_pairbench("init").stdout)
        self.assertEqual(load_json(self.directory / "pairbench.json")["baseline_commit"], "HEAD")
