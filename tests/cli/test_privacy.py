"""No secret reaches an archive, and no input is modified. All secrets here are fake."""

import gzip
import json
import random

from cli.test_own_code import ProjectCase
from cli.toy import ExperimentCase
from support import RELEASE, load_json


class Secrets(ExperimentCase):
    def assert_no_canary(self):
        for path in self.directory.glob("out*/**/*"):
            content = path.read_bytes() if path.is_file() else b""
            self.assertNotIn(
                b"CANARY", gzip.decompress(content) if path.suffix == ".gz" else content
            )

    def test_only_tracked_public_files_are_archived_and_rerun_requires_others(self):
        self.write_script("app", "cat new.txt vault.key >/dev/null && echo 1")
        self.write_file(".gitattributes", "*.key filter=crypt\n")
        for name in "vault.key", "own.conf":
            self.write_file(name, "CANARY").chmod(0o600 if name == "own.conf" else 0o644)
        self.commit_all()
        for name in "new.txt", ".env", "deep/.aws/credentials", "id":
            self.write_file(name, "CANARY").chmod(0o600 if name == "id" else 0o644)
        completed = self.run_compare(
            "./app", "./app", "--build", "true", "--stdout", "bytes", pairs=1
        )
        self.assertIn("3 untracked, private or encrypted files were hashed", completed.stdout)
        build_digests = load_json(self.directory / "out/data/current/seal.json")
        self.assertEqual(build_digests["withheld"], ["new.txt", "own.conf", "vault.key"])
        self.assertFalse({".env", "id", "deep/.aws/credentials"} & set(build_digests["sources"]))
        self.assert_no_canary()
        self.run_pairbench("rerun", "out", "--yes", "--out", "out2")
        self.assert_no_canary()
        self.write_file("new.txt", "other")
        self.assertIn(
            "hash of new.txt", self.run_pairbench("rerun", "out", "--yes", status=2).stderr
        )

    def test_private_and_skip_worktree_files_are_withheld_from_every_arm(self):
        self.write_script("app", "echo 1")
        self.write_file("private.conf", "CANARY").chmod(0o600)
        for name in "skipped.conf", "assumed.conf":
            self.write_file(name, "template")
        self.commit_all()
        self.run_git("update-index", "--skip-worktree", "skipped.conf")
        self.run_git("update-index", "--assume-unchanged", "assumed.conf")
        for name in "skipped.conf", "assumed.conf":
            self.write_file(name, "CANARY")
        self.run_compare("./app", "--baseline-commit", "HEAD", pairs=1)
        self.assert_no_canary()

    def test_credentials_in_variables_reach_the_runs_and_not_the_archive(self):
        command = self.write_script("app", 'echo "$HF_TOKEN$DATABASE" | sha256sum')
        secrets = {"HF_TOKEN": "CANARY", "DATABASE": "postgres://user:CANARY@example.invalid/db"}
        options = [f"--env={name}={value}" for name, value in secrets.items()]
        completed = self.run_compare(
            command, command, *options, "--env=EOS_TOKEN=2", "--stdout", "bytes"
        )
        self.assertNotIn("CANARY", completed.stdout + completed.stderr)
        self.assertIn("EOS_TOKEN=2", completed.stdout)
        self.assert_no_canary()
        completed = self.run_pairbench("rerun", "out", "--yes", status=2)
        self.assertRegex(completed.stderr, "set (HF_TOKEN|DATABASE) in your environment")
        completed = self.run_pairbench(
            "rerun", "out", "--yes", "--json", "--out", "out2", **secrets
        )
        self.assertEqual(json.loads(completed.stdout)["rerun"]["results"], "hold")
        self.assert_no_canary()

    def test_source_option_archives_named_paths_but_not_nested_dot_files(self):
        self.write_script("src/app", "true")
        self.write_file("src/.env", "CANARY")
        self.write_file(".tool", "expected")
        self.run_compare("src/app", "src/app", "--source", "src", "--source", ".tool", pairs=1)
        self.assertEqual(set(self.read_source_archive("current")), {".tool", "src/app"})

    def test_log_is_printed_but_not_archived(self):
        failing = self.write_script("app", "echo $TOKEN; echo $TOKEN >&2; exit 1")
        printing_arguments = ["printenv TOKEN", "true", "--stdout", "json"]
        for arguments in (
            [failing, "true"],
            ["true", "true", "--build", failing],
            printing_arguments,
        ):
            completed = self.run_compare(*arguments, "--json", status=1, TOKEN="CANARY")
            self.assertIn("CANARY", completed.stderr)
            self.assertNotIn("CANARY", completed.stdout)
            self.assert_no_canary()

    def test_other_archives_are_excluded_from_sources(self):
        self.write_script("app", "true")
        for name in "results/a", "b.tgz", "b.tgz":
            self.run_compare("true", "true", "--out", name, pairs=1)
        self.run_compare("true", "false", "--out", "c", status=1)
        self.run_compare("./app", "./app", "--source", ".", pairs=1)
        self.assertEqual(
            set(load_json(self.directory / "out/data/current/seal.json")["sources"]), {"app"}
        )


class Inputs(ProjectCase):
    def test_builds_and_runs_cannot_modify_inputs(self):
        self.write_project_script("app", "cat data/in")
        self.commit_all()
        outside = self.write_file("far/in", "far")
        expected = {
            self.write_project_file("data/in", "1"): "1",
            self.write_project_file("data/b", "2"): "2",
            outside: "far",
        }
        (self.project / "data/link").symlink_to(outside)
        expected[self.project / "data/link"] = "far"
        for modification in "rm data/b", "echo 3 >data/in", ": >data/new", f"echo 3 >{outside}":
            for arguments in ["./app", "--build", modification], [f"sh -c '{modification}'"]:
                for source_options in ["--source", "app"], []:
                    compare_arguments = [
                        arguments[0],
                        *arguments,
                        *source_options,
                        "--input",
                        "data",
                        "--out",
                        "../o",
                    ]
                    self.run_command(
                        "sh",
                        "-c",
                        '"$@"; true',
                        "",
                        *self.build_argv_prefix(),
                        "compare",
                        *compare_arguments,
                        "--pairs",
                        1,
                        cwd=self.project,
                    )
                    paths = [outside, *(self.project / "data").iterdir()]
                    self.assertEqual(
                        {path: path.read_text() for path in paths},
                        expected,
                        (compare_arguments, modification),
                    )

    def test_output_inside_input_is_rejected(self):
        self.write_project_file("data/in", "1")
        for option in "--file", "--tensors", "--out":
            arguments = "true", "true", "--input", "data", option, "./data/in"
            completed = self.run_compare(*arguments, cwd=self.project, status=2)
            self.assertIn("in the input", completed.stderr)
        self.assertEqual([path.name for path in self.project.rglob("*")], ["data", "in"])


class InputsWithoutNamespaces(Inputs):
    forbidden = "namespaces"


class Sizes(ExperimentCase):
    def test_large_equal_results_are_stored_once(self):
        rng = random.Random(1)
        self.write_file("big.json", json.dumps([rng.random() for _ in range(9000)]))
        self.run_compare("cat big.json", "cat big.json", "--stdout", "json", pairs=4)
        self.assertEqual(len(list(self.directory.glob("out/data/workers/*/result.json"))), 1)
        self.assertEqual(self.read_summary()["results"], "agree")

    def test_experiment_near_archive_size_limit_stops_early(self):
        """Each cell gets a hundredth of the size limit, which the results of cell 0 exceed."""
        self.program = RELEASE / "pairbench"
        self.write_script(
            "app", """printf '{"x": 1, "pad": "%*s"}' $(($1 == 0 ? 2000000 : 0)) $$"""
        )
        values = ",".join(map(str, range(100)))
        options = "--sweep", f"n={values}", "--stdout", "json", "--ignore", "pad", "--json"
        completed = self.run_compare("./app {n}", "./app {n}", *options, "--no-trace", pairs=3)
        comparisons = json.loads(completed.stdout)["summary"]["comparisons"]
        self.assertEqual(
            [(c["stopped_by"], c["pairs"]) for c in comparisons[:2]], [("size", 2), ("pairs", 3)]
        )
