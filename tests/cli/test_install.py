"""make install, help, completion and doctor. scripts/check-install tests the packages."""

import json
import os
import re
import shutil

from cli.toy import ExperimentCase
from support import RELEASE, ROOT, load_json


def list_subcommands():
    """Returns the names in main.c's table, whose rows start with a name and a description."""
    (source,) = ROOT.glob("harness/**/cli/main.c")
    return re.findall(r'{(?:\.\w+ = )?"(\w+)",\s+(?:\.\w+ = )?"', source.read_text())


class Installation(ExperimentCase):
    def run_make(self, goal, **options):
        # `-o all` prevents a rebuild while other tests run the programs in the build directory.
        variables = [f"DESTDIR={self.directory}/it's staged", "PREFIX=/opt/p"]
        self.prefix = self.directory / "it's staged/opt/p"
        self.program = self.prefix / "bin/pairbench"
        return self.run_command("make", "-C", ROOT, "-o", "all", goal, *variables, **options)

    def list_installed_files(self):
        return {path for path in self.prefix.rglob("*") if not path.is_dir()}

    def test_uninstall_removes_only_installed_files(self):
        self.run_make("install")
        self.run_make("install")
        for name in "share/man/man1/pairbench.1", "include/paircal.h", "lib/libpaircal.so":
            self.assertTrue((self.prefix / name).is_file(), name)
        user_files = {
            self.write_file(self.prefix / name, "mine")
            for name in ("bin/x", "lib/pairbench/manifests/x")
        }
        self.run_make("uninstall")
        self.assertEqual(self.list_installed_files(), user_files)

    def test_checkout_at_install_path_is_not_modified(self):
        user_file = self.write_file("it's staged/opt/p/lib/pairbench/Makefile", "mine")
        self.assertIn("make install did not write it", self.run_make("install", status=2).stderr)
        self.run_make("uninstall")
        self.assertEqual(user_file.read_text(), "mine")

    def test_enclosing_git_repository_is_ignored(self):
        self.write_file(".gitignore", "*\n!.gitignore\n")
        self.commit_all()
        self.run_make("install")
        self.run_pairbench("bench", "raytrace", "--size", 16, "--pairs", 1, "--out", "out")
        self.assertNotIn(
            "commit", load_json(self.directory / "out/data/protocol.json")["arms"]["current"]
        )
        completed = self.run_pairbench("bench", "raytrace", "--baseline-commit", "HEAD", status=2)
        self.assertIn("no git history", completed.stderr)

    def test_missing_variant_is_built_once_in_user_cache(self):
        self.run_make("install")
        (self.prefix / "lib/pairbench/build/bin/raytrace-cpu").unlink()
        before = self.list_installed_files()
        runs = [self.run_pairbench("run", "raytrace", "--size", 16) for _ in range(2)]
        self.assertEqual(["building cpu" in run.stderr for run in runs], [True, False])
        self.assertEqual(self.list_installed_files(), before)

    def test_library_version_matches_program_version(self):
        self.run_make("install")
        search_path = str(self.prefix / "lib/pkgconfig")
        version = self.run_command(
            "pkg-config", "--modversion", "paircal", PKG_CONFIG_PATH=search_path
        )
        self.assertIn(
            f"pairbench {version.stdout.strip()},", self.run_pairbench("--version").stdout
        )


class Help(ExperimentCase):
    def test_every_command_has_an_example_and_its_options_are_in_the_man_page(self):
        page = (ROOT / "build/man/pairbench.1").read_text().replace("\\-", "-")
        subcommands = list_subcommands()
        self.assertIn("compare", subcommands)
        self.assertEqual(
            re.findall(r"^  (\w+)", self.run_pairbench("--help").stdout, re.M), subcommands
        )
        for command in subcommands:
            output = self.run_pairbench(command, "--help").stdout
            self.assertIn(f"\nexample: pairbench {command}", output)
            part = page.split(f".SS {command}\n")[1].split("\n.S")[0]
            for option in set(re.findall(r"^  (--\S+)", output, re.M)) - {"--help"}:
                self.assertIn(f"\\fB{option}\\fR", part)
            self.assertIn(
                "did you mean --help?", self.run_pairbench(command, "--hlep", status=2).stderr
            )
        if not shutil.which("mandoc"):
            self.skipTest("mandoc is not installed; make deps test installs it")
        self.run_command("mandoc", "-Tlint", "-Wwarning", ROOT / "build/man/pairbench.1")

    def test_options_may_precede_workload(self):
        completed = self.run_pairbench("run", "--json", "--size", 16, "--threads=1", "raytrace")
        self.assertIn("arrays", json.loads(completed.stdout))

    def test_bash_completes_commands_workloads_options_and_values(self):
        script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _pairbench "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}" """
        for command_line, completions in (
            ("re", "report rerun resume"),
            ("bench ca", "calibration"),
            ("bench calibration --se", "--sequence"),
            ("bench calibration --cache r", "retained"),
            ("run calibration --variant re", "reference resident"),
            ("report --format h", "html"),
            ("audit x", ""),
        ):
            argv = [RELEASE / "pairbench", *command_line.split()]
            completed = self.run_command(
                "bash", "-c", script, ROOT / "packaging/completion.bash", *argv
            )
            self.assertEqual(completed.stdout.strip(), completions)


class Doctor(ExperimentCase):
    def run_doctor(self, **options):
        diagnosis = json.loads(self.run_pairbench("doctor", "--json", **options).stdout)
        return diagnosis, {check["name"]: check for check in diagnosis["checks"]}

    def mock_toolkit(self, release):
        self.write_script("cuda/bin/nvcc", f"echo 'Cuda compilation tools, release {release}, V1'")
        self.environment["CUDA_HOME"] = str(self.directory / "cuda")

    def test_without_cuda_the_cpu_variants_are_ready(self):
        diagnosis, checks = self.run_doctor(CUDA_HOME="/nonexistent")
        self.assertEqual((diagnosis["ready"], diagnosis["gpu_ready"]), (True, False))
        self.assertIn("set CUDA_HOME", checks["toolkit"]["detail"])
        self.assertEqual(checks["calibration"]["detail"], "CPU variants only")
        self.assertRegex(self.run_pairbench("doctor").stdout, r"MISSING +GPU")

    def test_gpu_is_ready_only_with_a_driver_and_toolkit_that_fit(self):
        self.mock_gpu()
        for release, variables, missing in (
            ("12.8", {"DRIVER_CUDA": "12100"}, set()),
            ("13.0", {"DRIVER_CUDA": "12090"}, {"driver"}),
            ("12.4", {}, {"toolkit"}),
            ("13.0", {"CAPABILITY": "61"}, {"GPU"}),
            ("13.0", {"CUDA_VISIBLE_DEVICES": ""}, {"GPU"}),
        ):
            self.mock_toolkit(release)
            diagnosis, checks = self.run_doctor(**variables)
            self.assertEqual(
                {name for name in checks if not checks[name]["ok"]} - {"CUPTI", "namespaces"},
                missing,
            )
            self.assertEqual(diagnosis["gpu_ready"], not missing)

    def test_missing_header_or_tool_is_reported(self):
        self.write_file("include/zlib.h", "#error no zlib.h here")
        include_path = f"{self.directory}/include:{os.environ.get('CPATH', '')}"
        diagnosis, checks = self.run_doctor(CPATH=include_path, status=1)
        self.assertEqual((checks["raytrace"]["ok"], checks["geodetic"]["ok"]), (False, True))
        self.assertIn("no zlib.h here", checks["raytrace"]["detail"])
        diagnosis, checks = self.run_doctor(PATH="/nonexistent", status=1)
        self.assertEqual((diagnosis["ready"], checks["git"]["ok"]), (False, False))
