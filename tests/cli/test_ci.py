"""CI integration: JUnit reports and the GitHub action."""

import unittest

from cli.toy import ExperimentCase
from support import ROOT, read_code_blocks

try:
    import junitparser
    import yaml
except ImportError as missing:
    raise unittest.SkipTest(f"{missing}; make deps test installs it") from None

HOSTILE = "$(touch pwned)`touch pwned`; \"'<&>]]>\uffff"


def read_junit_outcomes(path):
    suites = junitparser.JUnitXml.fromfile(str(path))
    return {
        case.name: [type(fault).__name__ for fault in case.result]
        for suite in suites
        for case in suite
    }


class Junit(ExperimentCase):
    def test_each_comparison_is_junit_case_that_fails_with_its_gate(self):
        arms = (
            self.write_reporting_command("a", 0.00002),
            self.write_reporting_command("b", 0.00002),
            self.write_reporting_command("c", 0.00003),
        )
        options = (
            "--judge",
            "api",
            "--fail-if-slower",
            5,
            "--sweep",
            f"n={HOSTILE}",
            "--env",
            "N={n}",
        )
        self.run_compare(*arms, *options, pairs=8, status=3)
        self.run_compare(*arms[:2], "--out", "open")
        self.run_compare("true", "false", "--out", "failed", status=1)
        self.run_pairbench("report", "out", "open", "failed", "--out", "junit.xml")
        output = HOSTILE.replace("\uffff", "???")
        self.assertEqual(
            read_junit_outcomes(self.directory / "junit.xml"),
            {
                f"arm-2, n={output}: api": [],
                f"arm-3, n={output}: api": ["Failure"],
                "current: whole": ["Skipped"],
                "cohort": ["Error"],
            },
        )


class Action(ExperimentCase):
    repository = "origin"

    def setUp(self):
        """Creates a shallow clone of a pull request's merge into a base with a newer commit."""
        super().setUp()
        self.write_reporting_command("origin/app", 0.00001)
        self.commit_all()
        self.stale_commit = self.run_git("rev-parse", "HEAD")
        self.run_git("checkout", "-qb", "pull")
        self.write_file("origin/feature", "")
        self.run_git("add", ".")
        self.run_git("commit", "-qm", "Add a feature")
        self.run_git("checkout", "-qb", "trunk", self.stale_commit)
        self.write_reporting_command("origin/app", 0.00002)
        self.run_git("commit", "-qam", "Move on")
        self.run_git("checkout", "-qb", "merged")
        self.run_git("merge", "-q", "--no-edit", "pull")
        self.run_command(
            "git", "clone", "-q", "--depth=1", f"file://{self.directory}/origin", "clone"
        )
        self.action = yaml.safe_load((ROOT / "action.yml").read_text())

    def run_step(self, status=0, pull=True, **overrides):
        """Runs the action's first step with its script and variables, as a GitHub runner does."""
        step = self.action["runs"]["steps"][0]
        inputs = {
            name: definition.get("default") for name, definition in self.action["inputs"].items()
        }
        inputs.update({"command": "./app", "pairbench": str(self.program), **overrides})
        context = {f"inputs.{name}": value for name, value in inputs.items()}
        context["github.event.pull_request.base.sha"] = self.stale_commit * pull
        context["github.event.pull_request.head.sha"] = self.run_git("rev-parse", "pull") * pull
        variables = {name: context[text.strip("${ }")] for name, text in step["env"].items()}
        files = {
            "GITHUB_OUTPUT": self.write_file("output", ""),
            "GITHUB_STEP_SUMMARY": self.write_file("summary", ""),
        }
        variables.update(files, GITHUB_ACTION_PATH=ROOT, RUNNER_TEMP=self.directory / "tmp")
        completed = self.run_command(
            "bash", "-ec", step["run"], cwd=self.directory / "clone", status=status, **variables
        )
        self.outputs = dict(
            line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines()
        )
        return completed.stderr + files["GITHUB_STEP_SUMMARY"].read_text()

    def test_pull_request_is_compared_with_first_parent_of_merge(self):
        output = self.run_step(options="--judge api\r\n\n  --fail-if-slower=5\n--no-trace\n")
        self.assertIn("### Equivalent", output)
        self.run_pairbench("audit", f"{self.outputs['folder']}/archive.tar.gz")
        self.assertEqual(
            read_junit_outcomes(f"{self.outputs['folder']}/junit.xml"), {"current: api": []}
        )

    def test_action_propagates_exit_status_and_report(self):
        gate = "--judge api\n--fail-if-slower 5"
        self.assertIn("### Slower", self.run_step(3, base="pull", options=gate))
        self.assertEqual(self.outputs["status"], "3")
        self.assertIn("### Failed", self.run_step(1, options="--build false"))
        self.assertIn("refused the comparison", self.run_step(2, options="--cache hot"))
        self.assertIn("give the input base", self.run_step(2, pull=False))

    def test_reused_runner_fetches_stale_local_branch(self):
        clone = self.directory / "clone"
        self.run_command(
            "git", "fetch", "-q", "origin", "trunk:refs/remotes/origin/trunk", cwd=clone
        )
        self.run_command("git", "branch", "trunk", "origin/trunk", cwd=clone)
        self.run_git("checkout", "-q", "trunk")
        self.write_reporting_command("origin/app", 0.000005)
        self.run_git("commit", "-qam", "Speed up")
        self.run_git("checkout", "-q", "merged")
        self.run_git("merge", "-q", "--no-edit", "-s", "ours", "trunk")
        self.run_command("git", "pull", "-q", "origin", "merged", cwd=clone)
        for base in "trunk", "origin/trunk", "refs/heads/trunk":
            self.run_step(3, base=base, options="--judge api\n--fail-if-slower 5")

    def test_relative_base_is_resolved_in_shallow_clone(self):
        gate = "--judge api\n--fail-if-slower 5"
        self.assertIn("### Equivalent", self.run_step(base="HEAD~1", options=gate))
        self.assertIn("### Slower", self.run_step(3, base="origin/trunk~1", options=gate))

    def test_two_options_on_one_line_are_rejected(self):
        for line in (
            "--build true --fail-if-slower 5",
            "--build=true --fail-if-worse=api=5",
            "--env A=1 --stdout bytes",
            "--no-trace --fail-if-slower 5",
        ):
            self.assertIn("a line of its own", self.run_step(2, options=line))
        self.run_step(options="--build true --build directory\n--pairs 1")

    def test_action_inputs_are_not_evaluated_by_shell(self):
        self.assertFalse(
            [step for step in self.action["runs"]["steps"] if "${{" in step.get("run", "")]
        )
        attack = HOSTILE.replace("pwned", f"{self.directory}/pwned")
        self.run_step(2, command=attack)
        self.run_step(2, options=attack)
        self.run_step(options=f"--env NOTE={attack}\n--pairs 1")
        for base in attack, f"--upload-pack=touch {self.directory}/pwned":
            self.run_step(2, base=base)
        self.assertFalse((self.directory / "pwned").exists())

    def test_documented_gitlab_job_runs(self):
        job = yaml.safe_load(read_code_blocks("docs/ci.md", "yaml")[1])["benchmark"]
        self.write_script("bin/make", "true")
        self.write_script(
            "bin/pairbench", f'exec "{self.program}" "$@" $([ "$1" = report ] || echo --judge api)'
        )
        script = "\n".join(job["script"] + job["after_script"]).replace("--stdout bytes", "")
        variables = {
            "PATH": f"{self.directory}/bin:{self.environment['PATH']}",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.run_git("rev-parse", "trunk"),
        }
        self.run_command("sh", "-ec", script, cwd=self.directory / "clone", **variables)
        self.assertEqual(
            read_junit_outcomes(self.directory / "clone" / job["artifacts"]["reports"]["junit"]),
            {"current: api": []},
        )
