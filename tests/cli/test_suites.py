"""Several arms, sweeps, reported metrics, and resumption."""

import csv
import io
import json
import signal
import subprocess
import time

from cli.toy import ExperimentCase
from support import load_json

# It takes $1 nanoseconds, times $FACTOR, and says so in several ways.
REPORTER = """t=$(($1 * ${FACTOR:-1})); echo "$2"
cat >$PAIRBENCH_MEASUREMENT <<END
{"api_seconds": ${t}e-9, "phases": {"solve": ${t}e-10},
 "metrics": {"rate": {"value": $((6000 / t)), "unit": "tokens/s", "better": "higher"}}}
END"""


class SuiteCase(ExperimentCase):
    def setUp(self):
        super().setUp()
        self.write_script("app", REPORTER)

    def read_verdicts(self, archive="out"):
        return {
            (*c["parameters"].values(), c["arm"], c["metric"]): (round(c["ratio"], 6), c["verdict"])
            for c in self.read_summary(archive)["comparisons"]
        }


class Suites(SuiteCase):
    def test_three_arms_in_a_sweep_are_one_table(self):
        commands = "./app 20 {n}{m}", "./app {n} {n}{m}", "./app 20 '{n}{m}'"
        sweeps = "--sweep", "n=10,40", "--sweep", "m=a,b c"
        completed = self.run_compare(
            *commands, *sweeps, "--judge", "api", "--stdout", "bytes", pairs=0
        )
        expected = {}
        for m in "a", "b c":
            expected["10", m, "arm-2", "api"] = 2, "faster"
            expected["40", m, "arm-2", "api"] = 0.5, "slower"
            expected.update({(n, m, "arm-3", "api"): (1, "equivalent") for n in ("10", "40")})
        self.assertEqual(self.read_verdicts(), expected)
        self.assertRegex(completed.stdout, r"40 +b c +arm-2 +20.00 ns +40.00 ns +0.500 .* slower")
        self.assertEqual(self.read_summary()["conclusion"]["verdict"], "mixed")
        report = self.run_pairbench("report", "out", "--format", "csv").stdout
        rows = [r for r in csv.DictReader(io.StringIO(report)) if r["table"] == "comparisons"]
        self.assertEqual(
            (len(rows), rows[0]["arm"], rows[0]["parameters"]), (8, "arm-2", "n=10 m=a")
        )
        self.assertEqual(
            self.run_pairbench("report", "out", "--format", "html").stdout.count("along the sweep"),
            4,
        )
        self.assertIn(
            "| 40 | b c | arm-2 |",
            self.run_pairbench("report", "out", "--format", "markdown").stdout,
        )
        again = json.loads(self.run_pairbench("rerun", "out", "--yes", "--json").stdout)["rerun"]
        self.assertEqual((again["results"], again["verdict"]), ("hold", "holds"))

    def test_parity_error_names_arm_and_cell(self):
        completed = self.run_compare(
            "echo {n}", "echo {n}", "echo 1", "--sweep", "n=1,2", "--stdout", "json", status=1
        )
        self.assertIn(
            "n=2: parity: result stdout is 2 in baseline but 1 in arm-3", completed.stderr
        )

    def test_parameters_are_substituted_in_input_and_output_paths(self):
        for n in 1, 2:
            self.write_file(f"in{n}", str(n))
        command = "cp in{n} made{n}"
        self.run_compare(
            command, command, "--sweep", "n=1,2", "--input", "in{n}", "--file", "made{n}"
        )
        cells = load_json(self.directory / "out/data/protocol.json")["cells"]
        self.assertEqual([list(cell["inputs"]) for cell in cells], [["in1"], ["in2"]])

    def test_each_distinct_tree_and_command_is_built_once(self):
        log = self.create_external_directory() / "builds"
        commands = "./app 1 {n}", "./app 2 {n}", "./app 3 {n}", "--sweep", "n=1,2,3,4"
        for word, builds in ("x", "x\n"), ("{n}", "1\n2\n3\n4\n"):
            log.write_text("")
            completed = self.run_compare(*commands, "--build", f"echo {word} >>{log}", pairs=1)
            self.assertEqual(log.read_text(), builds)
            self.assertNotIn("shell's start-up", completed.stdout)

    def test_env_option_can_apply_to_one_arm(self):
        self.run_compare(
            "./app 10", "--env", "current:FACTOR=3", "--env", "FACTOR=6", "--judge", "api", pairs=6
        )
        self.assertEqual(self.read_verdicts(), {("current", "api"): (2, "faster")})

    def test_manifest_supports_arms_sweeps_and_variables(self):
        variants = {
            name: {"command": "./app {n}", "env": {"FACTOR": f}}
            for name, f in zip("abc", (2, 1, 4), strict=True)
        }
        self.write_file(
            "m.json", json.dumps({"name": "m", "sweep": {"n": [10, 20]}, "variants": variants})
        )
        self.run_pairbench("bench", "m.json", "--judge", "api", "--out", "out")
        self.assertEqual(self.read_verdicts()["20", "c", "api"], (0.5, "slower"))
        self.assertEqual(len(self.read_verdicts()), 4)
        self.run_pairbench("bench", "m.json", "--sweep", "n=5", "--current", "b", "--out", "out")
        self.assertEqual(list(self.read_verdicts()), [("5", "current", "whole")])

    def test_workload_option_can_be_swept(self):
        self.run_pairbench(
            "bench", "raytrace", "--sweep", "size=8,16", "--pairs", 1, "--out", "out"
        )
        self.assertEqual(
            [observation["arrays"][0]["rows"] for observation in self.read_observations()],
            [40, 40, 144, 144],
        )

    def test_invalid_options_are_rejected(self):
        for arguments, cause in (
            (["--sweep", "size=1,2", "--sweep", "n=1"], "would change nothing"),
            (["--sweep", "n=1,1"], "repeated value"),
            (["--sweep", "n"], "NAME=A,B"),
            (["--sweep", "n=1", "--sweep", "n=2"], "given twice"),
            (["--sweep", "n=a;b", "--shell"], "shell would misread"),
            (["env A=1 sh -ec 'echo {n}'", "--sweep", "n=$(id)"], "shell would misread"),
            (["--sweep", "n=1", "--env", "third:A=1"], "names no arm"),
            (["--sweep", "n=1", "--fail-if-worse", "memory"], "METRIC=PERCENT"),
            (["--sweep", "n=1", "--judge", "kernel"], "no NVIDIA GPU"),
            (["--sweep", "m=1"], "needs a --sweep of that name"),
        ):
            self.assertIn(
                cause, self.run_compare("echo {n}", "echo {n}", *arguments, status=2).stderr
            )


class Metrics(SuiteCase):
    def test_phases_and_reported_metrics_are_judged(self):
        completed = self.run_compare(
            "./app 10", "./app 20", "--judge", "rate", "--fail-if-worse", "solve=150", pairs=8
        )
        self.assertEqual(
            self.read_verdicts(),
            {("current", "rate"): (0.5, "worse"), ("current", "solve"): (0.5, "slower")},
        )
        self.assertIn("rate: baseline 600 tokens/s, current 300 tokens/s", completed.stderr)
        for percent, status in (45, 3), (55, 0):
            gate = "--judge", "api", "--fail-if-worse", f"rate={percent}"
            self.run_compare("./app 10", "./app 20", *gate, pairs=8, status=status)
        self.assertIn(
            "no such metric",
            self.run_compare("./app 1", "./app 1", "--judge", "rat", status=1).stderr,
        )

    def test_memory_regression_fails_gate(self):
        commands = [f"dd if=/dev/zero of=/dev/null bs={size}M count=1" for size in (20, 40)]
        completed = self.run_compare(*commands, "--fail-if-worse", "memory=20", pairs=8, status=3)
        self.assertIn("more than 20% worse in peak memory", completed.stderr)


class Resumption(SuiteCase):
    def test_undecided_experiment_is_resumed_and_earlier_archive_is_kept(self):
        self.run_compare(
            "./app 20",
            "./app 10",
            "--judge",
            "api",
            "--budget",
            0.001,
            "--cache",
            "retained",
            pairs=0,
        )
        first = self.read_observations()
        self.assertEqual(self.read_summary()["conclusion"]["verdict"], "inconclusive")
        self.run_pairbench("resume", "out")
        self.assertEqual(
            (self.read_verdicts(), self.read_summary()["pairs"]),
            ({("current", "api"): (2, "faster")}, 8),
        )
        self.assertEqual(self.read_observations()[: len(first)], first)
        (earlier,) = self.directory.glob("out.replaced-*")
        self.assertEqual(self.read_summary(earlier)["pairs"], len(first) // 2)
        self.assertIn(
            "the experiment has its verdict", self.run_pairbench("resume", "out", status=2).stderr
        )

    def test_archive_of_another_user_runs_only_after_confirmation(self):
        self.run_compare("./app 20", "./app 10", "--judge", "api", "--budget", 0.001, pairs=0)
        other_user = {"XDG_STATE_HOME": str(self.create_external_directory())}
        completed = self.run_pairbench("resume", "out", status=2, **other_user)
        self.assertIn("You did not make this archive", completed.stderr)
        self.assertIn("./app 20", completed.stderr)
        self.assertNotIn("resuming", completed.stderr)
        self.run_pairbench("resume", "out", "--yes", **other_user)

    def test_changed_data_file_prevents_resume(self):
        data = self.write_file("data.txt", "1")
        self.run_compare("cat data.txt", "cat data.txt", "--budget", 0.001, pairs=0)
        data.write_text("2")
        self.assertIn("data.txt has changed", self.run_pairbench("resume", "out", status=2).stderr)

    def test_resume_is_rejected_where_it_would_invalidate_result(self):
        self.run_compare("./app 1", "./app 1", pairs=2)
        self.assertIn("fixed count", self.run_pairbench("resume", "out", status=2).stderr)
        self.write_file("lib.sh", "true")
        self.run_compare("sh lib.sh", "./app 1", "--budget", 0.001, pairs=0)
        for name, cause in ("lib.sh", "lib.sh has changed"), ("app", "./app has changed"):
            self.write_script(name, "true changed")
            self.assertIn(cause, self.run_pairbench("resume", "out", status=2).stderr)
        self.mock_gpu()
        self.assertIn("other cores or GPUs", self.run_pairbench("resume", "out", status=2).stderr)
        self.run_compare("true", "false", status=1)
        self.assertIn(
            "more pairs would not undo", self.run_pairbench("resume", "out", status=2).stderr
        )

    def test_interrupted_or_killed_suite_is_resumed(self):
        marker = self.create_external_directory() / "mark"
        self.write_script(
            "slow", f'echo >>runs; [ "$STOP" != $(wc -l <runs) ] || {{ : >{marker}; sleep 99; }}'
        )
        arguments = [
            "compare",
            "./slow {n}",
            "true",
            "--sweep",
            "n=1,2,3",
            "--pairs",
            "10",
            "--source",
            "slow",
        ]
        for signal_number in signal.SIGINT, signal.SIGKILL:
            out = f"out{signal_number}.tar.gz"
            with subprocess.Popen(
                [self.program, *arguments, "--out", out],
                cwd=self.directory,
                env={**self.environment, "STOP": "17"},
                stderr=subprocess.DEVNULL,
            ) as parent:
                while not marker.exists() and parent.poll() is None:
                    time.sleep(0.01)
                self.assertIn("still running", self.run_pairbench("resume", out, status=2).stderr)
                parent.send_signal(signal_number)
            marker.unlink()
            self.assertRegex(self.run_pairbench("resume", out).stderr, "resuming after 26 runs")
            self.assertEqual([c["pairs"] for c in self.read_summary(out)["comparisons"]], [10] * 3)
