"""Git repository configurations, and the baseline commit that a gate compares with."""

import errno
import json
import shutil
import sys

from cli.test_own_code import ProjectCase
from cli.toy import ExperimentCase
from support import load_json

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


class Configurations(ProjectCase):
    def test_reftable_default_format_is_supported(self):
        self.commit_and_modify("app", "cat version >&2; echo N", self.write_project_script)
        self.run_git("tag", "7")
        build = "--build", "git describe --tags >version"
        self.assert_arms_isolated("./app", *build, GIT_DEFAULT_REF_FORMAT="reftable")

    def test_blobless_clone_is_supported(self):
        self.commit_and_modify("app", "echo N", self.write_project_script)
        self.run_git("commit", "-qam", "Second")
        self.run_git("config", "uploadpack.allowFilter", "true")
        self.run_command(
            "git", "clone", "-q", "--filter=blob:none", f"file://{self.project}", "clone"
        )
        options = "--baseline-commit", "HEAD~", "--stdout", "json", "--out", self.directory / "out"
        build = "--build", "git diff HEAD~ >/dev/null || git show HEAD:app"
        completed = self.run_compare(
            "./app", *options, *build, cwd=self.directory / "clone", status=1
        )
        self.assertIn("is 1 in baseline but 2 in current", completed.stderr)

    def test_git_describe_works_in_rerun_without_repository(self):
        self.write_project_script("app", "cat version")
        self.commit_and_modify("README", "N")
        self.run_git("tag", "7")
        self.compare_revisions("./app", "--build", "git describe --tags >version")
        shutil.rmtree(self.project)
        completed = self.run_pairbench(
            "rerun", self.directory / "out", "--yes", "--json", cwd=self.create_external_directory()
        )
        self.assertEqual(json.loads(completed.stdout)["rerun"]["results"], "hold")

    def test_reading_lfs_pointer_is_rejected(self):
        self.write_project_file("unused.bin", LFS_POINTER)
        self.write_project_file("data.bin", LFS_POINTER)
        self.write_project_script("app", 'wc -c <"$1"')
        self.commit_and_modify("README", "N")
        self.assert_rejected("./app data.bin", fragments=["data.bin", "Git LFS pointer"])
        self.compare_revisions("./app app")

    def test_error_names_ignored_module_that_import_needs(self):
        self.write_project_file(".gitignore", "_version.py\n")
        self.write_project_file("pkg/__init__.py", "from pkg._version import VERSION\n")
        self.write_project_file("pkg/_version.py", "VERSION = 1\n")
        self.commit_and_modify("bench.py", "import pkg\nprint(1)  # N\n")
        completed = self.compare_revisions(f"{sys.executable} bench.py", status=1)
        self.assertIn("It looked for pkg/_version.py", completed.stderr)

    def test_stale_binary_is_rejected_as_input(self):
        self.write_project_file(".gitignore", "*.so\n")
        self.write_project_file(
            "bench.py", "import ctypes\nprint(ctypes.CDLL('./work.so').work())\n"
        )
        self.commit_and_modify("work.c", "int work(void) { return N; }")
        self.run_command("cc", "-shared", "work.c", "-o", "work.so", cwd=self.project)
        command = f"{sys.executable} bench.py"
        self.assert_rejected(command, "--input", "work.so", fragments=["work.so", "--build"])

    def test_io_uring_is_unavailable_in_the_traced_run(self):
        errors = self.create_external_directory() / "errors"
        self.write_project_file(
            "bench.py",
            "import ctypes\n"
            "SYS_IO_URING_SETUP = 425\n"
            "ctypes.CDLL(None, use_errno=True).syscall(SYS_IO_URING_SETUP, 1, None)\n"
            f"print(ctypes.get_errno(), file=open('{errors}', 'a'))\n"
            "print(1)\n",
        )
        self.commit_and_modify("README", "N")
        self.compare_revisions(f"{sys.executable} bench.py")
        self.assertGreaterEqual(errors.read_text().split().count(str(errno.ENOSYS)), 2)


class MergeBase(ExperimentCase):
    def setUp(self):
        """The branch doubles the time. Meanwhile trunk has quadrupled it."""
        super().setUp()
        self.write_reporting_command("app", 0.00001)
        self.write_file(".gitignore", "/out*\n/tmp/\n")
        self.commit_all()
        self.merge_base = self.run_git("rev-parse", "HEAD")
        for branch, seconds in ("trunk", 0.00004), ("topic", 0.00002):
            self.run_git("checkout", "-qb", branch, self.merge_base)
            self.write_reporting_command("app", seconds)
            self.run_git("commit", "-qam", f"Change {branch}")

    def compare_with_trunk(self, *options, **expected):
        options = "--baseline-commit", "trunk", "--judge", "api", *options
        completed = self.run_compare("./app", *options, pairs=8, **expected)
        protocol = load_json(self.directory / "out/data/protocol.json")
        return completed.stdout, protocol["arms"]["baseline"]["commit"]

    def test_gate_compares_with_the_merge_base_and_names_both_commits(self):
        table, commit = self.compare_with_trunk("--fail-if-slower", 5, status=3)
        self.assertEqual(commit, self.merge_base)
        for named in self.merge_base, self.run_git("rev-parse", "trunk"):
            self.assertIn(named[:10], table)

    def test_given_commit_is_used_without_gate_or_with_no_merge_base(self):
        for options in (), ("--fail-if-slower", 5, "--no-merge-base"):
            self.assertEqual(
                self.compare_with_trunk(*options)[1], self.run_git("rev-parse", "trunk")
            )
