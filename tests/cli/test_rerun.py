"""pairbench rerun, which repeats an archived experiment from its source archives."""

import json
import shutil

from cli.toy import ExperimentCase, ToyCase
from support import FORMAT_1, ROOT, load_json


class RerunCase(ExperimentCase):
    def run_rerun(self, *arguments, **options):
        completed = self.run_pairbench(
            "rerun", "--yes", self.directory / "out", "--json", *arguments, **options
        )
        return json.loads(completed.stdout)["rerun"], completed.stderr


class SelfVerifyingPrograms(ToyCase, RerunCase):
    def test_both_arms_are_rebuilt_from_source_archives_only(self):
        self.write_file("toy/src/note.txt", "note two")
        self.run_bench(
            "--baseline-commit", "HEAD", "--cache", "retained", "--threads", 3, "--margin", 7
        )
        shutil.rmtree(self.directory / "toy")
        (self.directory / "data.txt").rename(self.directory / "moved.txt")
        outcome, _ = self.run_rerun("--data", "moved.txt", "--out", "again")
        self.assertEqual((outcome["results"], outcome["same_executables"]), ("hold", True))
        first, second = (
            load_json(self.directory / f"{name}/data/protocol.json") for name in ("out", "again")
        )
        root = json.loads(self.run_pairbench("audit", "out", "--json").stdout)["root_sha256"]
        self.assertEqual(second, {**first, "started": second["started"], "rerun_of": root})
        self.assertNotEqual(*(arm["capsule_sha256"] for arm in first["arms"].values()))

    def test_unrecorded_path_option_is_required(self):
        self.run_bench()
        self.assertIn("had --data", self.run_pairbench("rerun", "out", "--yes", status=2).stderr)
        self.assertIn("--data FILE", self.run_pairbench("rerun", "out", "--help").stdout)

    def test_different_inputs_are_rejected_before_any_timed_run(self):
        self.run_bench()
        self.write_file("data.txt", "other")
        completed = self.run_pairbench("rerun", "out", "--yes", "--data", "data.txt", status=2)
        self.assertIn("these are not the archive's inputs", completed.stderr)
        self.assertNotIn("pair 1", completed.stderr)

    def test_rerun_ignores_archive_path_of_manifest(self):
        self.manifest["archive"] = "out"
        self.run_bench()
        self.run_rerun("--data", "data.txt")
        self.assertEqual(len(list(self.directory.glob("out*"))), 1)
        self.assertEqual(len(list(self.directory.glob("data/pairbench/toy-*.tar.gz"))), 1)


class Confirmation(RerunCase):
    def setUp(self):
        super().setUp()
        self.marker = self.create_external_directory() / "ran"
        self.long_argument = "x" * 3000 + "-end"
        self.write_script("src/app", "echo same")
        self.run_compare(
            f"src/app {self.long_argument}",
            "src/app",
            "--source",
            "src",
            "--build",
            f"touch {self.marker}",
            "--before",
            "true first",
            pairs=1,
        )
        self.marker.unlink()

    def test_nothing_runs_without_confirmation(self):
        for stdin in "", "n\n", "\n", "yellow\n":
            completed = self.run_pairbench("rerun", "out", stdin=stdin, status=2)
            self.assertIn("nothing was run", completed.stderr)
        self.run_pairbench("rerun", "out", "--dry-run", "--yes")
        self.run_pairbench("rerun", "out", "--yes", "--expect", "0" * 64, status=1)
        self.assertFalse(self.marker.exists())
        self.run_pairbench("rerun", "out", stdin="y\n")
        self.assertTrue(self.marker.exists())

    def test_every_command_is_printed_in_full_before_confirmation(self):
        output = self.run_pairbench("rerun", "out", "--dry-run").stdout
        for text in f"touch {self.marker}", f"src/app {self.long_argument}", "true first", "1 file":
            self.assertIn(text, output)
        self.assertIn(output, self.run_pairbench("rerun", "out", status=2).stderr)
        plan = json.loads(self.run_pairbench("rerun", "out", "--dry-run", "--json").stdout)["plan"]
        self.assertIn(f"src/app {self.long_argument}", [row["text"] for row in plan])

    def test_archive_that_fails_its_audit_is_not_run(self):
        self.write_file("out/data/current/sources.tar.gz", "other")
        self.assertIn(
            "fails its audit", self.run_pairbench("rerun", "out", "--yes", status=1).stderr
        )
        self.assertFalse(self.marker.exists())


class Outcomes(RerunCase):
    def write_command_reporting_variable(self, name, variable):
        return self.write_reporting_command(name, f"'${variable}'e-7")

    def test_verdict_holds_differs_or_is_not_confirmed(self):
        self.write_script("before", 'echo x >>"$COUNT"')
        alternating = self.write_reporting_command(
            "b", "'$((B + AMPLITUDE * ($(wc -l <\"$COUNT\") / 4 % 2)))'e-7"
        )
        self.environment.update(A="20", B="10", AMPLITUDE="0", COUNT=str(self.directory / "count"))
        self.run_compare(
            self.write_command_reporting_variable("a", "A"),
            alternating,
            "--judge",
            "api",
            "--before",
            "./before",
            pairs=6,
        )
        for variables, verdict, overlap, status in (
            ({}, "holds", True, 0),
            ({"A": "30"}, "holds", False, 0),
            ({"A": "5"}, "differs", False, 3),
            ({"AMPLITUDE": "30"}, "not confirmed", True, 3),
        ):
            outcome, _ = self.run_rerun(status=status, **variables)
            self.assertEqual((outcome["verdict"], outcome["intervals_overlap"]), (verdict, overlap))

    def test_results_are_compared_with_archive_within_its_tolerances(self):
        app = self.write_script("app", 'echo "{\\"x\\": $X}"')
        self.run_compare(app, app, "--stdout", "json", "--absolute", 0.1, X="1.0")
        outcome, _ = self.run_rerun(X="1.05")
        self.assertEqual((outcome["results"], outcome["verdict"]), ("hold", "none to hold"))
        outcome, log = self.run_rerun(X="1.5", status=1)
        self.assertEqual(outcome["results"], "differ")
        self.assertIn("stdout.x is 1.0 in the archive but 1.5 in the rerun", log)

    def test_changed_program_without_sources_is_reported(self):
        self.run_compare(self.write_script("app", "true"), "./app")
        self.write_script("app", "true again")
        output = self.run_pairbench("rerun", "out", "--yes").stdout
        self.assertIn("NOT the archive's", output)
        self.assertRegex(output, "results +not compared")

    def test_recorded_variables_replace_inherited_ones(self):
        app = self.write_script("app", 'echo "$OMP_PLACES/$OMP_DYNAMIC"')
        self.run_compare(app, app, "--stdout", "bytes", OMP_PLACES="cores")
        self.assertEqual(self.run_rerun(OMP_DYNAMIC="true")[0]["results"], "hold")

    def test_built_in_workload_rebuilds_same_executables_and_arrays(self):
        self.run_pairbench("bench", "raytrace", "--size", 16, "--pairs", 1, "--out", "out")
        # Cached objects would be equal by construction.
        outcome, _ = self.run_rerun(CCACHE_DISABLE="1")
        self.assertEqual((outcome["results"], outcome["same_executables"]), ("hold", True))

    def test_ptx_does_not_depend_on_build_directory(self):
        kernel = "build/ptx/seed-finding/sorted_seeds.ptx"
        if not (ROOT / kernel).exists():
            self.skipTest("there is no CUDA toolkit")
        for name in "Makefile", "scripts", "harness", "workloads", "kernels":
            self.run_command("cp", "-r", ROOT / name, ".")
        self.run_command("make", kernel)
        self.assertEqual((self.directory / kernel).read_text(), (ROOT / kernel).read_text())

    def test_gpu_variants_are_rejected_without_gpu(self):
        completed = self.run_pairbench(
            "rerun", FORMAT_1 / "cold.tar.gz", "--sequence", ".", status=2
        )
        self.assertIn("make build/bin/calibration-resident", completed.stderr)
        self.assertIn("unfused is a GPU variant", completed.stderr)


class Placeholders(RerunCase):
    def record_archive(self, *arguments):
        self.write_file("one/data/a.txt", "a")
        self.run_pairbench(
            "compare",
            *arguments,
            "--stdout",
            "bytes",
            "--pairs",
            1,
            "--out",
            "../out",
            cwd=self.directory / "one",
        )

    def move_project(self, name):
        return (self.directory / "one").rename(self.directory / name)

    def test_placeholders_expand_to_user_directories(self):
        path = self.directory / "one/data/a.txt"
        self.record_archive(f"cat {path}", f"head {path}", "--input", path)
        self.assertEqual(
            self.run_rerun(cwd=self.move_project("two's $place"))[0]["results"], "hold"
        )

    def test_input_below_home_is_found_when_working_directory_is_home(self):
        self.environment["HOME"] = str(self.directory)
        path = self.write_file("b.txt", "b")
        self.record_archive(f"cat {path}", f"cat {path}", "--input", path)
        self.assertEqual(self.run_rerun()[0]["results"], "hold")

    def test_directory_name_with_shell_syntax_is_rejected(self):
        command = f"cat {self.directory}/one/data/a.txt | cat"
        self.record_archive(command, command, "--shell")
        self.assertEqual(self.run_rerun(cwd=self.move_project("two"))[0]["results"], "hold")
        for name in "a;touch b", "a>b", "a<b>c":
            directory = self.write_file(f"{name}/data/a.txt", "a").parents[1]
            completed = self.run_pairbench("rerun", "../out", "--yes", cwd=directory, status=2)
            self.assertIn("a shell would misread", completed.stderr)

    def test_missing_changed_and_extra_inputs_are_reported(self):
        self.record_archive("cat data/a.txt", "cat data/a.txt", "--input", "data")
        self.assertEqual(self.run_rerun("--root", "one")[0]["results"], "hold")
        (self.directory / "one/data/a.txt").rename(self.directory / "one/data/b.txt")
        log = self.run_pairbench("rerun", "out", "--yes", "--root", "one", status=2).stderr
        self.assertRegex(log, "data/a.txt is .* but nothing in your inputs")
        self.assertIn("data/b.txt is nothing in the archive", log)
