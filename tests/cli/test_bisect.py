"""Bisections of real repositories. The programs report their own cost, so no clock is involved."""

import json
import sys

from cli.toy import ExperimentCase
from support import load_json, rehash_bag

APP = """#!/bin/sh
echo "{\\"metrics\\": {\\"rate\\": {\\"value\\": $((1000000 / COST)), \\"unit\\": \\"1/s\\",
    \\"better\\": \\"higher\\"}, \\"cost\\": {\\"value\\": $((COST)), \\"unit\\": \\"seconds\\",
    \\"better\\": \\"lower\\"}}}" >"$PAIRBENCH_MEASUREMENT"
cat answer
"""
BUILD = """mktemp -p "$BUILDS"
[ ! -e broken ]
sed "s/COST/($(cat costs/* | tr '\\n' +)0)/" app.in >app
chmod +x app
"""


class Bisect(ExperimentCase):
    def setUp(self):
        super().setUp()
        self.build_log_directory = self.create_external_directory()
        self.environment["BUILDS"] = str(self.build_log_directory)
        for name, text in {
            "app.in": APP,
            "build": BUILD,
            "answer": "42",
            "costs/base": "100\n",
            ".gitignore": "/out*\n/tmp/\n",
        }.items():
            self.write_file(name, text)
        self.commit_all()
        self.run_git("tag", "good")
        self.commit_count = 0

    def add_commit(self, cost=0, **files):
        self.commit_count += 1
        self.write_file(f"costs/{self.commit_count}", f"{cost}\n")
        (self.directory / "broken").unlink(missing_ok=True)
        for name, text in files.items():
            self.write_file(name, text)
        self.run_git("add", "-A")
        self.run_git("commit", "-qm", f"Change <{self.commit_count}>")
        return self.run_git("rev-parse", "HEAD")

    def add_commits(self, count, **files):
        return [self.add_commit(**files) for _ in range(count)]

    def run_bisect(self, *options, status=0, judge="cost"):
        default_options = (
            "--build",
            "sh -e build",
            "--stdout",
            "bytes",
            "--judge",
            judge,
            "--out",
            "out",
        )
        endpoints = "--good", "good", "--bad", "HEAD"
        completed = self.run_pairbench(
            "bisect", "./app", *endpoints, *default_options, "--json", *options, status=status
        )
        bisection = json.loads(completed.stdout)
        self.assertEqual(json.loads(self.run_pairbench("audit", "out", "--json").stdout), bisection)
        return bisection

    def test_bisect_builds_each_commit_once_and_leaves_working_tree_unchanged(self):
        self.add_commits(10)
        culprit = self.add_commit(10)
        self.add_commits(5)
        self.write_file("answer", "unfinished work")
        before = self.run_git("status", "--porcelain", "--branch"), self.run_git("reflog")
        bisection = self.run_bisect()
        self.assertEqual((bisection["commit"], bisection["outcome"]), (culprit, "found"))
        self.assertAlmostEqual(bisection["tests"][-1]["cost_ratio"], 1.1)
        self.assertEqual(len(list(self.build_log_directory.iterdir())), 6)
        self.assertEqual(len(list(self.directory.glob("out/**/sources.tar.gz"))), 6)
        self.assertEqual(
            (self.run_git("status", "--porcelain", "--branch"), self.run_git("reflog")), before
        )
        for report_format in "table", "markdown", "csv", "json", "html", "junit":
            self.assertIn(
                culprit[:10], self.run_pairbench("report", "out", "--format", report_format).stdout
            )
        page = self.run_pairbench("report", "out", "--format", "html").stdout
        self.assertEqual(page.count("<circle"), 6)
        self.assertNotIn("<11>", page)
        self.assertIn("holds a bisection", self.run_pairbench("rerun", "out", status=2).stderr)

    def test_bisect_finds_improvement_in_higher_is_better_metric(self):
        self.add_commits(2)
        culprit = self.add_commit(-20)
        self.add_commits(2)
        self.assertEqual(self.run_bisect(judge="rate")["commit"], culprit)
        self.assertIn("changes rate by +25.0%", self.run_pairbench("report", "out").stdout)

    def test_bisect_skips_commits_that_fail_build_or_parity(self):
        self.add_commits(2)
        self.add_commit(50, answer="wrong")
        self.add_commit(-50, answer="42", broken="")
        self.add_commit()
        culprit = self.add_commit(10)
        self.add_commits(2)
        bisection = self.run_bisect()
        self.assertEqual(bisection["commit"], culprit)
        self.assertIn("the build failed", bisection["tests"][1]["cause"])

    def test_change_among_skipped_commits_has_outcome_hidden(self):
        self.add_commit()
        suspects = [self.add_commit(broken=""), self.add_commit(10, broken=""), self.add_commit()]
        self.add_commit()
        bisection = self.run_bisect(status=4)
        self.assertEqual(
            (bisection["commit"], bisection["outcome"], bisection["candidates"]),
            (None, "hidden", suspects),
        )

    def test_no_change_has_outcome_unchanged_and_gradual_change_has_outcome_spread(self):
        self.add_commits(2)
        self.assertEqual(self.run_bisect(status=4)["outcome"], "unchanged")
        for cost in 6, 0, 4:
            self.add_commit(cost)
        self.assertEqual(self.run_bisect(status=4)["outcome"], "spread")

    def merge_branch(self, fork, *costs):
        trunk = self.run_git("rev-parse", "HEAD")
        self.run_git("checkout", "-q", fork)
        commits = [self.add_commit(cost) for cost in costs]
        self.run_git("checkout", "-q", trunk)
        self.run_git("merge", "-q", "--no-ff", "--no-edit", commits[-1])
        return commits

    def test_branch_older_than_good_commit_is_searched_from_its_fork_point(self):
        fork = self.add_commit(100)
        self.add_commit(-100)
        self.run_git("tag", "-f", "good")
        self.merge_branch("HEAD", 0, 0)
        culprit = self.merge_branch(fork, 0, 30, 0)[1]
        self.add_commit()
        self.assertEqual(self.run_bisect()["commit"], culprit)

    def test_bisect_finds_merge_commit_that_introduces_change(self):
        self.add_commit()
        self.merge_branch("good", 0, 0)
        self.write_file("costs/merge", "10\n")
        self.run_git("add", "costs")
        self.run_git("commit", "-q", "--amend", "--no-edit")
        culprit = self.run_git("rev-parse", "HEAD")
        self.add_commit()
        self.assertEqual(self.run_bisect()["commit"], culprit)

    def test_bisect_finds_first_commit_with_different_results(self):
        self.add_commit(30)
        self.add_commit(broken="")
        self.add_commit()
        culprit = self.add_commit(answer="43")
        self.add_commits(2)
        bisection = self.run_bisect()
        self.assertEqual((bisection["commit"], bisection["metric"]), (culprit, "results"))

    def test_nondeterministic_results_have_outcome_unstable(self):
        self.add_commit(**{"app.in": APP + "echo $$"})
        self.run_git("tag", "-f", "good")
        self.add_commits(3)
        self.assertEqual(self.run_bisect(status=4)["outcome"], "unstable")

    def test_bisect_runs_function_from_untracked_benchmark_file(self):
        self.add_commit(**{"work.py": "def work(x):\n    return x * 2"})
        self.run_git("tag", "-f", "good")
        self.add_commit()
        culprit = self.add_commit(**{"work.py": "def work(x):\n    return x * 3"})
        self.add_commit()
        self.write_file("bench.py", "from work import work\ndef inputs(seed):\n    return seed")
        endpoints = "--good", "good", "--bad", "HEAD", "--python", sys.executable
        completed = self.run_pairbench("bisect", "bench.py:work", *endpoints, status=2)
        self.assertIn("name it with --input", completed.stderr)
        self.assertIn(
            culprit,
            self.run_pairbench("bisect", "bench.py:work", *endpoints, "--input", "bench.py").stdout,
        )

    def test_audit_detects_changed_commit_or_missing_test(self):
        other_commit = self.add_commit()
        self.add_commit(10)
        self.add_commit()
        self.run_bisect()
        path = self.directory / "out/data/summary.json"
        summary = load_json(path)
        for forged, text in (
            ({**summary, "commit": other_commit}, "claim commit is"),
            ({**summary, "tests": summary["tests"][:-1]}, "calls for another test"),
            (
                {
                    **summary,
                    "tests": [{**test, "ending": "different"} for test in summary["tests"]],
                },
                "do not differ",
            ),
        ):
            path.write_text(json.dumps(forged))
            rehash_bag(self.directory / "out")
            self.assertIn(text, self.run_pairbench("audit", "out", status=1).stderr)

    def test_bisect_rejects_invalid_arguments(self):
        diverged_commit = self.add_commit()
        self.run_git("checkout", "-q", "good")
        self.add_commit(broken="")
        for status, text, good, bad, *options in (
            (2, "the same commit", "HEAD", "HEAD"),
            (2, "swap them", "HEAD", "good"),
            (2, "they fork at", diverged_commit, "HEAD"),
            (2, "knows no commit 'v9'", "v9", "HEAD"),
            (2, "at least", "good", "HEAD", "--pairs", 3),
            (2, "one cell", "good", "HEAD", "--sweep", "n=1,2", "--env", "N={n}"),
            (1, "the build failed", "good", "HEAD", "--build", "sh -e build"),
        ):
            completed = self.run_pairbench(
                "bisect", "./app", "--good", good, "--bad", bad, *options, status=status
            )
            self.assertIn(text, completed.stderr)

    def test_bisect_finds_first_commit_that_times_out(self):
        self.add_commits(2)
        culprit = self.add_commit(**{"app.in": APP + "sleep 99\n"})
        self.add_commits(2)
        bisection = self.run_bisect("--timeout", 3)
        self.assertEqual((bisection["commit"], bisection["outcome"]), (culprit, "found"))
        for report_format in "table", "markdown", "csv", "json", "html", "junit":
            report = self.run_pairbench("report", "out", "--format", report_format).stdout
            self.assertIn(culprit[:10], report)
            self.assertNotIn("(null)", report)

    def test_audit_detects_edited_command(self):
        self.add_commit(10)
        self.run_bisect()
        path = self.directory / "out/data/protocol.json"
        path.write_text(json.dumps({**load_json(path), "command": "./other"}))
        rehash_bag(self.directory / "out")
        self.assertIn("./other", self.run_pairbench("audit", "out", status=1).stderr)
