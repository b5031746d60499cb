"""Runs the manual's commands as they are written, a page at a time, in a copy of the checkout."""

import os
import re
import shutil
import sys

import pytest

import slurm
from cli.toy import ExperimentCase
from support import DRIVE_0005, ROOT, needs_real_scans, read_code_blocks
from workloads import GRID

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]
# Whole blocks: the examples that tests/gpu runs, and the one that test_rig does.
RUN_ELSEWHERE = re.compile("examples/heat|examples/smooth|examples/gelu|example.c")
# Single commands: these tests themselves, a benchmark of minutes, and changes to the system.
NOT_RUN = re.compile(r"^(make deps (test|benchmark)|sudo)\b.*", re.M)
NOT_COPIED = ".* build-sanitized lint-tools actionlint mypy pytest fuzz fixtures deb *.deb *.whl"


def extract_commands(page):
    blocks = [block for block in read_code_blocks(page, "sh") if not RUN_ELSEWHERE.search(block)]
    return NOT_RUN.sub("", "".join(blocks)).strip()


class Manual(ExperimentCase):
    def run_page(self, page, **variables):
        """Runs the commands of `page`. Make reads `variables` too, which shortens experiments."""
        home = str(self.directory / "home")
        path = f"{home}/.local/bin:{self.directory}/build/bin:{self.environment['PATH']}"
        return self.run_command(
            "bash", "-ec", extract_commands(page), PATH=path, HOME=home, PAIRS="1", **variables
        ).stdout

    def setUp(self):
        super().setUp()
        ignored = shutil.ignore_patterns(*NOT_COPIED.split())
        shutil.copytree(ROOT, self.directory, symlinks=True, ignore=ignored, dirs_exist_ok=True)
        self.write_file(".gitignore", "/build/\n/tmp/\n/home/\n")
        # A test installs no package.
        self.write_script("scripts/deps", f'[ "$1" != --list ] || exec "{ROOT}/scripts/deps" "$@"')

    @pytest.mark.slow
    def test_readme(self):
        # Equal programs would take the whole budget to be found equivalent on a busy machine.
        self.write_script("old", "seq 5000000 >/dev/null; echo same")
        self.write_script("new", "echo same")
        self.write_sequence()
        output = self.run_page("README.md", SEQUENCE="scans", CENTERS="1,2,3")
        for text in "archives/cold-cpu passes its audit", "archives/cold passes its audit":
            self.assertIn(text, output)
        self.assertIn("<h1>Faster", (self.directory / "report.html").read_text())

    @pytest.mark.extended
    def test_install(self):
        if not shutil.which("dpkg-shlibdeps"):
            self.skipTest("dpkg-dev is not installed; make deps test-all installs it")
        self.commit_all()
        self.assertRegex(self.run_page("docs/install.md"), r"found +calibration")
        (package,) = self.directory.glob("build/*.deb")
        self.assertIn(
            "libjansson-dev", self.run_command("dpkg-deb", "-f", package, "Depends").stdout
        )
        (sources,) = self.directory.glob("build/pairbench-*.tar.gz")
        self.assertIn("/packaging/install\n", self.run_command("tar", "-tf", sources).stdout)
        self.assertFalse((self.directory / "home/.local/bin/pairbench").exists())

    def write_app(self):
        """Writes the programs that the pages name. Each baseline takes twice as long."""
        # These pages need no sources, and each arm would get a copy of them.
        for name in "archives", "baseline", "harness", "kernels", "tests", "workloads":
            shutil.rmtree(self.directory / name)
        self.write_file("input.dat", "data")
        self.write_file("GNUmakefile", "app: app.sh\n\tcp app.sh app\n")
        self.write_mock_command("old", 0.2, 'cat "$1"')
        self.write_mock_command("new", 0.1, 'cat "$1"')
        self.write_mock_command("app.sh", 0.2, "echo 1")
        self.commit_all()
        self.run_git("update-ref", "refs/remotes/origin/main", "HEAD")
        self.write_mock_command("app.sh", 0.1, "echo 1")

    def test_your_program(self):
        self.write_app()
        self.assertRegex(self.run_page("docs/your-program.md"), r"verdict +faster")

    def test_method(self):
        ratios = re.search(r"pair ratios, whole +(.*)", self.run_page("docs/method.md"))[1].split()
        self.assertEqual(max(ratios, key=float), ratios[0])

    def test_statistics(self):
        self.assertRegex(
            self.run_page("docs/statistics.md"),
            r"(?s)verdict +faster.*verdict +equivalent.*verdict +slower.*status 3",
        )

    def test_isolation(self):
        self.write_app()
        self.assertRegex(self.run_page("docs/isolation.md"), r"verdict +faster")

    def test_outputs(self):
        (self.directory / "build/bin/python3").symlink_to(sys.executable)
        self.assertEqual(self.run_page("docs/outputs.md").count("results agree in every pair"), 2)

    def test_manifests(self):
        self.assertRegex(self.run_page("docs/manifests.md"), r"(?s)results agree.*verdict +better")

    def test_ci(self):
        self.write_app()
        self.assertRegex(self.run_page("docs/ci.md"), r"gate +passes")
        self.assertIn("passes its audit", (self.directory / "comment.md").read_text())
        self.assertIn('failures="0"', (self.directory / "junit.xml").read_text())

    def test_bisect(self):
        self.write_app()
        self.run_git("tag", "v1.0")
        self.run_git("commit", "-qam", "Halve the time")
        self.run_git("commit", "-q", "--allow-empty", "-m", "Change nothing")
        self.assertRegex(self.run_page("docs/bisect.md"), r"Found: \w+ \(Halve the time\)")

    @pytest.mark.extended
    def test_clusters(self):
        if slurm.get_skip_reason():
            self.skipTest(slurm.get_skip_reason())
        self.mock_gpu()
        self.environment.update(self.enterContext(slurm.Cluster()).environment)
        for name in "old", "new":
            self.write_script(name, 'echo "$1"')
        output = self.run_page("docs/clusters.md", GPUS="2")
        for archive in "here", "cluster":
            self.assertIn(f"{archive} passes its audit", output)

    @pytest.mark.slow
    def test_steps(self):
        output = self.run_page("docs/steps.md", PAIRBENCH_PYTHON=sys.executable)
        self.assertEqual(output.count("results agree in every pair"), 2)

    @pytest.mark.slow
    def test_suites(self):
        self.assertRegex(
            self.run_page("docs/suites.md"),
            r"(?s)3 arms in 2 cells.*verdict +better.*verdict +faster",
        )
        self.assertIn("Scaling", (self.directory / "suite.html").read_text())

    def test_reports(self):
        self.assertIn("Whole time by phase", self.run_page("docs/reports.md"))
        self.assertIn("### Faster", (self.directory / "comment.md").read_text())

    def test_rerun(self):
        self.assertRegex(self.run_page("docs/rerun.md"), "the archive's results +hold")

    def test_archive(self):
        self.assertIn("passes its audit", self.run_page("docs/archive.md"))

    def test_rig(self):
        self.assertIn("pass", self.run_page("docs/rig.md"))

    @needs_real_scans
    def test_calibration(self):
        (self.directory / "2011_09_26_drive_0005_sync").symlink_to(DRIVE_0005)
        output = self.run_page("docs/calibration.md", BASELINE="cpu")
        self.assertIn('"policy_status": "pass"', output)

    def test_workloads(self):
        shutil.copy(ROOT / "tests/expected/seed-finding-points.csv", self.directory / "points.csv")
        self.assertIn(
            "raytrace-cold-cpu.tar.gz passes", self.run_page("docs/workloads.md", SIZE="64")
        )
        self.assertEqual(len((self.directory / "seeds.csv").read_text().splitlines()), 1 + 5786)

    def test_geodetic(self):
        if not GRID.exists():
            self.skipTest("proj-data is not installed; make deps test installs it")
        self.write_file("points.csv", "x,y,z\n3500000,5500000,0\n")
        self.run_page("docs/geodetic.md")
        x, y, _ = map(float, (self.directory / "mercator.csv").read_text().split()[1].split(","))
        self.assertIn(f"({x:.4f}, {y:.4f})", (ROOT / "docs/geodetic.md").read_text())

    def test_raytrace(self):
        self.run_page("docs/raytrace.md")
        self.assertEqual((self.directory / "picture.png").read_bytes()[1:4], b"PNG")

    def test_seed_finding(self):
        shutil.copy(ROOT / "kernels/seed-finding/hooks.h", self.directory / "my-hooks.h")
        self.run_page("docs/seed-finding.md")
        self.assertIn(
            "seeds", self.run_command("build/mine/bin/seed-finding-cpu", "--size", 99).stdout
        )


class Pages(ExperimentCase):
    def test_every_page_with_commands_has_a_test(self):
        for page in filter(extract_commands, PAGES):
            name = os.path.basename(page).removesuffix(".md").replace("-", "_").lower()
            self.assertTrue(hasattr(Manual, f"test_{name}"), page)

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", (ROOT / page).read_text()):
                target = (ROOT / page).parent / file if file else ROOT / page
                self.assertTrue(target.exists(), f"{page}: {file}")
                if anchor:
                    headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                    self.assertIn(anchor, [h.lower().replace(" ", "-") for h in headings], page)

    def test_the_example_manifest_is_valid(self):
        self.write_file("m.json", read_code_blocks("docs/manifests.md", "json")[0])
        self.assertIn("--pairs", self.run_pairbench("bench", "m.json", "--help").stdout)
