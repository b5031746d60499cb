"""Each arm runs its own code, or the experiment is rejected, with and without namespaces."""

import os
import subprocess
import sys
import unittest

from cli.toy import ExperimentCase
from support import RELEASE

REVISION = "--baseline-commit", "HEAD"
HAS_NAMESPACES = subprocess.run(["unshare", "-Urm", "true"], check=False).returncode == 0


class ProjectCase(ExperimentCase):
    """The baseline prints 1 and the working tree prints 2, so parity shows which code ran."""

    repository = "project"
    forbidden = None

    def setUp(self):
        super().setUp()
        if not self.forbidden and not HAS_NAMESPACES:
            self.skipTest("this system forbids namespaces")
        self.project = self.directory / "project"
        self.project.mkdir()
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def build_argv_prefix(self):
        return [*([RELEASE / "forbid", self.forbidden] if self.forbidden else []), self.program]

    def run_pairbench(self, *arguments, **options):
        return self.run_command(*self.build_argv_prefix(), *arguments, **options)

    def write_project_file(self, name, text):
        return self.write_file(f"project/{name}", text)

    def write_project_script(self, name, text):
        self.write_script(f"project/{name}", text)

    def commit_and_modify(self, name, template, write=None):
        (write or self.write_project_file)(name, template.replace("N", "1"))
        self.commit_all()
        (write or self.write_project_file)(name, template.replace("N", "2"))

    def compare_revisions(self, *arguments, cwd=None, **options):
        default_options = [*REVISION, "--stdout", "json", "--out", self.directory / "out"]
        return self.run_compare(
            *arguments, *default_options, cwd=cwd or self.project, pairs=1, **options
        )

    def assert_arms_isolated(self, *arguments, **options):
        completed = self.compare_revisions(*arguments, status=1, **options)
        self.assertIn("is 1 in baseline but 2 in current", completed.stderr)

    def assert_rejected(self, *arguments, fragments, **options):
        log = self.compare_revisions(*arguments, status=2, **options).stderr
        for part in fragments:
            self.assertIn(str(part), log)

    def add_submodule(self, name, text):
        self.repository = "lib"
        self.write_file(f"lib/{name}", text.replace("N", "1"))
        self.commit_all()
        self.repository = "project"
        self.run_git("init", "-q")
        self.run_git("-c", "protocol.file.allow=always", "submodule", "add", "../lib", "third")
        self.commit_all()
        self.write_project_file(f"third/{name}", text.replace("N", "2"))

    def create_package(self):
        """Writes the package `pkg`, and returns the interpreter of a new venv in the project."""
        self.write_project_file("pyproject.toml", '[project]\nname = "pkg"\nversion = "1"\n')
        self.write_project_file("bench.py", "import pkg\nprint(pkg.VALUE)\n")
        self.commit_and_modify("src/pkg/__init__.py", "VALUE = N\n")
        return self.create_venv(self.project / "venv")

    def install_package(self, python, *arguments):
        self.run_command(
            python, "-m", "pip", "install", "--no-build-isolation", "--no-index", *arguments
        )


class Trees(ProjectCase):
    def test_project_paths_resolve_to_workspace_of_each_arm(self):
        self.commit_and_modify("bin/app", "echo N", self.write_project_script)
        self.assert_arms_isolated("app", PATH=f"{self.project}/bin:{os.environ['PATH']}")
        self.assert_arms_isolated(f"sh {self.project}/bin/app")

    def test_pythonpath_and_stale_bytecode_resolve_per_arm(self):
        self.write_project_file("bench.py", "import pkg\nprint(pkg.VALUE)\n")
        self.commit_and_modify("src/pkg.py", "VALUE = N\n")
        self.environment["PYTHONPATH"] = str(self.project / "src")
        self.run_command(sys.executable, "bench.py", cwd=self.project)
        self.assert_arms_isolated(f"{sys.executable} bench.py")

    def test_editable_install_resolves_per_arm_or_is_rejected(self):
        python = self.create_package()
        self.install_package(python, "-e", self.project)
        if self.forbidden:
            self.assert_rejected("venv/bin/python bench.py", fragments=["pkg/__init__.py", "--env"])
            self.assert_arms_isolated("venv/bin/python bench.py", "--env", "PYTHONPATH=src")
        else:
            self.assert_arms_isolated("venv/bin/python bench.py")

    def test_previously_installed_copy_is_rejected(self):
        python = self.create_package()
        self.install_package(python, self.project)
        self.assert_rejected(
            f"{python} bench.py", fragments=["site-packages/pkg/", "pip install -e"]
        )

    def test_cmake_builds_submodule_library_per_arm(self):
        self.write_project_file(
            "main.c", '#include <stdio.h>\nint f(void);\nint main() { printf("%d", f()); }'
        )
        self.write_project_file(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 4.4)\nproject(p C)\nadd_library(f SHARED third/f.c)\n"
            "add_executable(app main.c)\ntarget_link_libraries(app f)\n",
        )
        self.write_project_file(".gitignore", "build\n")
        self.add_submodule("f.c", "int f(void) { return N; }")
        self.assert_arms_isolated("build/app", "--build", "cmake -B build && cmake --build build")

    def test_builds_share_only_cache_entries_in_ccache_dir(self):
        self.write_project_script("app", "echo 1")
        self.commit_all()
        self.write_project_script("app", "echo 2")
        for subdirectory, is_named, status in ("a", True, 0), ("a", False, 2), ("lib", True, 2):
            cache = self.create_external_directory()
            (cache / subdirectory).mkdir()
            entry = cache / subdirectory / "entry"
            build = f"cat {entry} || echo object >{entry}"
            variables = {"CCACHE_DIR": str(cache)} if is_named else {}
            arguments = "./app", "--baseline-commit", "HEAD", "--build", build
            completed = self.run_compare(*arguments, status=status, cwd=self.project, **variables)
            self.assertEqual("which the build of current wrote" in completed.stderr, status == 2)

    def test_removed_submodule_is_available_to_baseline(self):
        self.write_project_script("app", ". third/lib.sh")
        self.add_submodule("lib.sh", "echo N")
        self.run_git("rm", "-qf", "third")
        self.write_project_script("app", "echo 2")
        self.assert_arms_isolated("./app")

    def test_symlinks_inside_tree_resolve_per_arm(self):
        (self.project / "relative").symlink_to("real/app")
        (self.project / "absolute").symlink_to(self.project / "real")
        self.commit_and_modify("real/app", "echo N", self.write_project_script)
        self.assert_arms_isolated("./relative")
        self.assert_arms_isolated("absolute/app")

    def test_symlink_from_outside_resolves_per_arm_or_is_rejected(self):
        self.commit_and_modify("app", "echo N", self.write_project_script)
        link = self.directory / "link"
        link.symlink_to(self.project / "app")
        if self.forbidden:
            self.assert_rejected(link, fragments=[self.project / "app"])
        else:
            self.assert_arms_isolated(link)

    def test_stale_build_product_is_rebuilt_or_rejected(self):
        self.write_project_file("Makefile", "app: main.c\n\tcc -o $@ $<\n")
        self.write_project_file("main.c", '#include <stdio.h>\nint main() { puts("1"); }')
        self.run_command("make", cwd=self.project)
        self.commit_and_modify("main.c", '#include <stdio.h>\nint main() { puts("N"); }')
        os.utime(self.project / "main.c", (1e9, 1e9))
        self.assert_arms_isolated("./app", "--build", "make")
        self.assert_rejected("./app", fragments=["main.c differs", "--build"])

    def test_extension_module_only_in_working_tree_is_rejected(self):
        self.write_project_file(".gitignore", "*.so\n")
        self.write_project_file("bench.py", "import pkg\nprint(1)\n")
        self.write_project_file("pkg/__init__.py", "")
        self.commit_and_modify("fast.c", "int f(void) { return N; }")
        build = "cc -shared fast.c -o pkg/_fast.abi3.so"
        self.run_command(*build.split(), cwd=self.project)
        command = f"{sys.executable} bench.py"
        self.assert_rejected(command, fragments=["pkg/_fast.abi3.so", "--build"])
        self.compare_revisions(command, "--build", build)

    def test_build_that_installs_outside_workspace_is_rejected(self):
        self.write_project_script("app", f". {self.directory}/installed")
        self.commit_and_modify("tool", "echo N")
        build = "--build", f"cp tool {self.directory}/installed"
        self.assert_rejected("./app", *build, fragments=[self.directory / "installed", "prefix"])
        self.run_git("commit", "-qam", "Second")
        self.write_project_file("README", "more")
        self.compare_revisions("./app", *build)

    def test_external_library_that_shadows_built_one_is_rejected(self):
        self.write_project_file(
            "main.c", '#include <stdio.h>\nint f(void);\nint main() { printf("%d", f()); }'
        )
        self.commit_and_modify("f.c", "int f(void) { return N; }")
        self.run_command("cc", "-shared", "project/f.c", "-o", "libf.so")
        build = "--build", "cc -shared f.c -o libf.so && cc main.c -L. -lf -o app"
        variables = {"LD_LIBRARY_PATH": f"{self.directory}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
        self.assert_rejected("./app", *build, fragments=[self.directory / "libf.so"], **variables)

    def test_command_that_reads_no_source_file_is_rejected(self):
        self.commit_and_modify("app", "echo N", self.write_project_script)
        self.assert_rejected("echo 1", fragments=["no file of its own tree"])

    def test_changed_file_above_working_directory_is_rejected(self):
        self.write_project_script("bench/app", f". {self.project}/lib.sh")
        self.commit_and_modify("lib.sh", "echo N")
        self.assert_rejected(
            "./app", cwd=self.project / "bench", fragments=[self.project / "lib.sh"]
        )

    def test_docs_change_is_accepted_and_git_works_in_each_build(self):
        self.write_project_script("app", "cat version")
        self.commit_and_modify("README", "N")
        self.run_git("tag", "7")
        before = sorted(self.project.rglob("*"))
        self.compare_revisions("./app", "--build", "git describe --tags >version && git tag made")
        self.assertEqual(sorted(self.project.rglob("*")), before)

    def test_sparse_checkout_gives_complete_sources(self):
        self.write_project_file("far/lib.sh", "true")
        self.commit_and_modify(
            "near/app", "test -e far/lib.sh && echo N", self.write_project_script
        )
        self.run_git("sparse-checkout", "set", "near")
        self.assertFalse((self.project / "far").exists())
        self.assert_arms_isolated("near/app")

    def test_autocrlf_does_not_break_scripts(self):
        self.run_git("init", "-q")
        self.run_git("config", "core.autocrlf", "true")
        self.commit_and_modify("app", "echo N", self.write_project_script)
        self.assert_arms_isolated("./app")

    def test_error_names_file_missing_from_snapshot(self):
        self.commit_and_modify("app", ". ./.env; echo N", self.write_project_script)
        self.write_project_file(".env", "")
        self.assertIn("It looked for .env", self.compare_revisions("./app", status=1).stderr)
        self.assert_arms_isolated("./app", "--input", ".env")

    def test_current_commit_option_compares_two_commits(self):
        self.commit_and_modify("app", "echo N", self.write_project_script)
        self.run_git("commit", "-qam", "Second")
        self.run_git("branch", "topic")
        self.run_git("checkout", "-q", "HEAD~")
        self.assert_arms_isolated("./app", "--current-commit", "topic")


class TreesWithoutNamespaces(Trees):
    forbidden = "namespaces"


class WithoutTracing(ProjectCase):
    forbidden = "ptrace"
    program = RELEASE / "pairbench"  # LeakSanitizer needs ptrace too

    def test_revisions_are_rejected_without_no_trace_option(self):
        self.write_project_script("app", "echo 1")
        self.commit_and_modify("README", "N")
        self.assert_rejected("./app", fragments=["--no-trace"])
        self.assertIn("not checked", self.compare_revisions("./app", "--no-trace").stdout)
        self.assertIn("forbids ptrace", self.run_compare("true", "true").stdout)


class InPlace(ExperimentCase):
    def test_file_shared_between_arms_is_rejected(self):
        shared_file = self.create_external_directory() / "done"
        command = self.write_script("app", f"[ -e {shared_file} ] || : >{shared_file}")
        self.assertIn(
            f"{shared_file}, which a run of", self.run_compare(command, command, status=2).stderr
        )
        self.run_compare(command, command, "--before", f"rm -f {shared_file}")
        self.assertEqual(self.read_summary()["compiler_cache"], "cold")

    def test_script_or_data_file_that_changes_between_pairs_ends_the_experiment(self):
        directory = self.create_external_directory()
        for name in "lib.sh", "data.txt":
            for path in directory / "lib.sh", directory / "data.txt", directory / "count":
                path.write_text("")
            command = self.write_script("app", f". {directory}/lib.sh; cat {directory}/data.txt")
            edit = f"cd {directory}; echo >>count; [ $(wc -l <count) != 9 ] || echo : >{name}"
            completed = self.run_compare(command, command, "--before", edit, pairs=8, status=1)
            self.assertIn(f"{directory / name} changed during the experiment", completed.stderr)

    def test_persistent_state_is_reported_as_not_cold(self):
        command = self.write_script("app", '[ -e "$1" ] || echo >"$1"')
        directory = self.create_external_directory()
        completed = self.run_compare(f"{command} {directory}/a", f"{command} {directory}/b")
        self.assertNotIn("cold", completed.stdout)
        self.assertEqual(self.read_summary()["compiler_cache"], "not cold")

    def test_program_started_by_env_is_hashed(self):
        self.run_compare(f"env A=1 {self.write_script('app', 'true')}", "env -u B ./app")
        for arm in "baseline", "current":
            self.assertIn(
                '"path": "./app"', (self.directory / f"out/data/{arm}/seal.json").read_text()
            )
            self.assertIn(
                "libc.so", (self.directory / f"out/data/{arm}/inspection.json").read_text()
            )

    @unittest.skipUnless(os.getuid() == 0, "only root can give a directory away")
    def test_unreadable_git_repository_is_rejected(self):
        self.write_script("app", "true")
        self.commit_all()
        self.run_command("chown", "-R", "65534", ".")
        self.environment.pop("SUDO_UID", None)
        without_git_config = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        completed = self.run_compare(
            "./app", "./app", "--source", ".", status=2, **without_git_config
        )
        self.assertIn("dubious ownership", completed.stderr)
