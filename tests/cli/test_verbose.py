"""--verbose, which adds debug lines to standard error."""

import json

from cli.test_install import list_subcommands
from cli.toy import ExperimentCase


class Verbose(ExperimentCase):
    def get_debug_lines(self, completed):
        return [line for line in completed.stderr.splitlines() if line.startswith("debug ")]

    def test_debug_lines_appear_only_with_verbose(self):
        self.assertEqual(self.get_debug_lines(self.run_compare("true", "true")), [])
        log = "\n".join(self.get_debug_lines(self.run_compare("true", "true", "--verbose")))
        self.assertRegex(log, r"(?s)staging.*auditing.*publishing")

    def test_standard_output_and_archive_have_no_debug_lines(self):
        completed = self.run_compare("true", "true", "--verbose", "--json")
        self.assertEqual(json.loads(completed.stdout)["summary"], self.read_summary())
        for path in filter(lambda path: path.is_file(), self.directory.glob("out/**/*")):
            self.assertNotIn(b"staging the archive", path.read_bytes())

    def test_debug_lines_contain_no_credentials(self):
        options = "--verbose", "--env", "HF_TOKEN=CANARY", "--source", "app", "--build", "true"
        command = self.write_script("app", "true")
        self.assertNotIn("CANARY", self.run_compare(command, command, *options).stderr)

    def test_option_may_precede_workload(self):
        completed = self.run_pairbench("run", "--verbose", "raytrace", "--size", 16, "--json")
        self.assertIn("arrays", json.loads(completed.stdout))

    def test_every_subcommand_lists_it(self):
        for subcommand in list_subcommands():
            self.assertIn("--verbose", self.run_pairbench(subcommand, "--help").stdout, subcommand)
