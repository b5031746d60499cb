"""The user's Python environments stay unmodified, and each arm gets its own packages."""

import sys

from cli.test_own_code import ProjectCase

PIP_INSTALL = "-m pip install --no-build-isolation --no-index"


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


class Overlays(ProjectCase):
    def test_build_installs_package_per_arm_into_project_environment(self):
        python = self.create_package()
        self.install_package(python, self.project)
        before = read_tree(self.project / "venv")
        self.assert_arms_isolated(
            "venv/bin/python bench.py", "--build", f"venv/bin/python {PIP_INSTALL} ."
        )
        self.assertEqual(read_tree(self.project / "venv"), before)

    def test_build_installs_package_per_arm_into_activated_environment(self):
        self.create_package()
        environment = self.create_external_directory()
        self.create_venv(environment)
        before = read_tree(environment)
        path = f"{environment}/bin:{self.environment['PATH']}"
        self.assert_arms_isolated(
            "python bench.py", "--build", f"python {PIP_INSTALL} .", PATH=path
        )
        self.assertEqual(read_tree(environment), before)

    def test_git_clean_in_build_deletes_no_user_files(self):
        self.write_project_script("app", "echo 1")
        self.write_project_file(".gitignore", "venv\n.cache\n")
        self.create_package()
        cached = self.write_project_file(".cache/model", "weights")
        before = read_tree(self.project / "venv")
        build = "git clean -xfd; rm -rf .cache/*; true"
        self.compare_revisions("./app", "--build", build, MODELS=str(cached.parent))
        self.assertEqual(
            (read_tree(self.project / "venv"), cached.read_text()), (before, "weights")
        )

    def test_writes_of_one_arm_are_invisible_to_other_arm(self):
        self.write_project_file(".gitignore", ".cache\n")
        self.write_project_file(".cache/value", "")
        self.commit_and_modify(
            "app",
            '[ -s "$STORE/value" ] || echo N >"$STORE/value"; cat "$STORE/value"',
            self.write_project_script,
        )
        self.assert_arms_isolated("./app", STORE=str(self.project / ".cache"))
        self.assertEqual((self.project / ".cache/value").read_text(), "")


class WithoutMounts(ProjectCase):
    forbidden = "namespaces"

    def test_build_is_stopped_before_it_changes_an_environment(self):
        python = self.create_package()
        before = read_tree(self.project / "venv")
        for build in f"{python} {PIP_INSTALL} .", "rm -r venv/bin/", "mv venv/pyvenv.cfg moved":
            self.assert_rejected(
                "venv/bin/python bench.py", "--build", build, fragments=["was stopped", "venv"]
            )
            self.assertEqual(read_tree(self.project / "venv"), before)


class Requirements(ProjectCase):
    def setUp(self):
        super().setUp()
        self.site = self.create_external_directory()
        self.environment["PYTHONPATH"] = str(self.site)
        (self.site / "my_dep.py").write_text("VALUE = 1\n")
        metadata = self.site / "my_dep-2.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: my-dep\nVersion: 2.0\n")
        (metadata / "RECORD").write_text("my_dep.py,,\n")
        self.write_project_file("bench.py", "import my_dep\nprint(my_dep.VALUE)\n")
        self.command = f"{sys.executable} bench.py"

    def test_changed_requirement_that_no_build_installs_is_rejected(self):
        for name, template in {
            "requirements.txt": "My.Dep==N.0\n",
            "pyproject.toml": '[project]\ndependencies = ["my-dep[extra] >= N"]\n',
            "uv.lock": '[[package]]\nname = "my-dep"\nversion = "N.0"\n',
        }.items():
            self.commit_and_modify(name, template)
            self.assert_rejected(self.command, fragments=[name, "my_dep", "--build"])

    def test_changed_requirement_that_no_arm_loads_is_accepted(self):
        self.commit_and_modify("requirements.txt", "my-dep==2.0  # note N\nruff==0.N\n")
        self.compare_revisions(self.command)
