"""Cells that are distributed over GPUs, or over the jobs of a real Slurm cluster."""

import json
import signal
import subprocess
import time
import unittest

import pytest

import slurm
from cli.toy import ExperimentCase, ToyCase
from slurm import wait_until
from support import load_json

# Slurm waits 2 s between SIGTSTP and SIGSTOP, and resumes the job only after that.
SUSPENSION_SECONDS = 3

# Logs its cell, GPU and cores, and blocks while the file block-CELL exists.
PROGRAM = """job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
cores=$(grep Cpus_allowed_list /proc/self/status)
echo "$1 $CUDA_VISIBLE_DEVICES $cores" >>"$STATE/runs"
[ ! -e "$STATE/block-$1" ] || echo "$job $SLURMD_NODENAME" >"$STATE/blocked-$1"
while [ -e "$STATE/block-$1" ]; do sleep 0.05; done
[ "$1" != "$BROKEN" ] || { echo "a private word" >&2; exit 1; }
echo "$1"
"""


class DistributedCase(ExperimentCase):
    def setUp(self):
        super().setUp()
        self.state_directory = self.create_external_directory()
        self.environment["STATE"] = str(self.state_directory)
        self.write_script("app", PROGRAM)

    def build_arguments(self, cells, *options):
        sweep = "n=" + ",".join(map(str, range(cells)))
        return [
            "./app {n}",
            "./app {n}",
            "--sweep",
            sweep,
            "--stdout",
            "bytes",
            "--no-trace",
            *options,
        ]

    def start_submitter(self, cells, *options, blocked=()):
        for cell in blocked:
            (self.state_directory / f"block-{cell}").touch()
        command = [
            self.program,
            "compare",
            "--pairs=2",
            "--out=out",
            *self.build_arguments(cells, *options),
        ]
        submitter = subprocess.Popen(
            command,
            cwd=self.directory,
            env=self.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.enterContext(submitter)
        self.addCleanup(submitter.kill)
        return submitter

    def wait_for_blocked_job(self, cell):
        path = self.state_directory / f"blocked-{cell}"
        return wait_until(lambda: path.exists() and path.read_text().split(), f"cell {cell}")

    def unblock_cell(self, cell):
        (self.state_directory / f"block-{cell}").unlink()

    def wait_for_finished_cells(self, count):
        wait_until(
            lambda: len(list(self.directory.glob("out.*/jobs/done/*[0-9]"))) >= count, "cells"
        )

    def read_run_log(self):
        return [line.split() for line in (self.state_directory / "runs").read_text().splitlines()]

    def assert_archive_complete(self, cells):
        """Returns, for each cell, the causes of its retries."""
        self.assertEqual(
            [comparison["pairs"] for comparison in self.read_summary()["comparisons"]], [2] * cells
        )
        self.assertEqual(list(self.directory.glob("out.*")), [])
        protocol = load_json(self.directory / "out/data/protocol.json")
        return [cell["host"].get("lost", []) for cell in protocol["cells"]]


class Gpus(DistributedCase):
    def setUp(self):
        super().setUp()
        self.mock_gpu()
        self.environment["GPUS"] = "3"

    def test_cell_stays_on_one_gpu_and_its_cores(self):
        submitter = self.start_submitter(5, "--gpus", "0,2", blocked=[0])
        self.wait_for_finished_cells(4)
        self.unblock_cell(0)
        self.assertEqual(submitter.wait(), 0)
        self.assertEqual(self.assert_archive_complete(5), [[]] * 5)
        assignments = {(cell, gpu, cores) for cell, gpu, _, cores in self.read_run_log()}
        self.assertEqual(len(assignments), 5)
        self.assertEqual({gpu for _, gpu, _ in assignments}, {"0", "2"})
        self.assertEqual(len({(gpu, cores) for _, gpu, cores in assignments}), 2)
        protocol = load_json(self.directory / "out/data/protocol.json")
        for cell, gpu, _ in assignments:
            (device,) = protocol["cells"][int(cell)]["host"]["devices"]
            self.assertEqual(protocol["machine"]["devices"][device]["uuid"], f"GPU-{gpu}-mock")

    def test_report_names_gpu_of_each_cell_if_models_differ(self):
        self.environment["SMALL"] = "0,1"
        submitter = self.start_submitter(2, "--gpus", "0,1", blocked=[0])
        self.wait_for_finished_cells(1)
        self.unblock_cell(0)
        self.assertEqual(submitter.wait(), 0)
        self.assertRegex(self.run_pairbench("report", "out").stdout, r"\n[01] +Mock GPU mini +\d")
        self.assertNotIn("Scaling", self.run_pairbench("report", "out", "--format", "html").stdout)

    def test_verdicts_gates_and_reruns_match_serial_experiment(self):
        arms = (
            self.write_reporting_command("a", 0.00002),
            self.write_reporting_command("b", 0.00003),
        )
        options = "--sweep", "n=1,2,3", "--env", "N={n}", "--judge", "api", "--fail-if-slower", 5
        self.run_compare(*arms, *options, pairs=None, status=3)
        serial_comparisons = self.read_summary()["comparisons"]
        self.run_compare(
            *arms, *options, "--gpus", "0,1", "--out", "distributed", pairs=None, status=3
        )
        self.assertEqual(self.read_summary("distributed")["comparisons"], serial_comparisons)
        self.assertIn(
            "holds", self.run_pairbench("rerun", "distributed", "--yes", "--gpus", "2,1").stdout
        )

    def test_packed_archive_is_complete_and_leaves_no_staging_files(self):
        self.write_script("print", 'echo "[$1]"')
        options = "--sweep", "n=1,2,3", "--stdout", "json", "--source", "print", "--gpus", "0,1"
        self.run_compare(*["./print {n}"] * 3, *options, "--out", "packed.tar.gz")
        self.assertEqual([path.name for path in self.directory.glob("packed*")], ["packed.tar.gz"])
        self.run_command(
            "sh", "-ec", "tar xf packed.tar.gz; cd packed; sha256sum -c manifest-*.txt"
        )
        self.assertEqual(len(self.read_summary("packed")["comparisons"]), 6)
        self.run_pairbench("audit", "packed")

    def test_cells_share_source_snapshot_and_job_builds_once(self):
        self.commit_all()
        build = "--build", 'mktemp "$STATE/build-XXX"', "--source", "app"
        submitter = self.start_submitter(3, "--gpus", "0", *build, blocked=[0])
        self.wait_for_blocked_job(0)
        self.write_script("app", "exit 1")
        self.unblock_cell(0)
        self.assertEqual(submitter.wait(), 0)
        self.assertEqual(len(list(self.state_directory.glob("build-*"))), 1)

    def test_program_failure_is_not_retried_and_its_log_is_not_stored(self):
        completed = self.run_compare(
            *self.build_arguments(4, "--gpus", "0,1"), BROKEN="2", status=1
        )
        self.assertRegex(completed.stderr, r"n=2.*exited with status 1(.|\n)*a private word")
        self.assertEqual([run[0] for run in self.read_run_log()].count("2"), 1)
        self.assertIn("would not undo", self.run_pairbench("resume", "out", status=2).stderr)
        for path in filter(lambda path: path.is_file(), self.directory.glob("out.*/**/*")):
            self.assertNotIn(b"private word", path.read_bytes())

    def test_killed_submitter_is_resumed_without_repeating_a_cell(self):
        submitter = self.start_submitter(4, "--gpus", "0,1", blocked=[1])
        self.wait_for_finished_cells(3)
        self.assertIn("still running", self.run_pairbench("resume", "out", status=2).stderr)
        submitter.kill()
        submitter.communicate()
        self.unblock_cell(1)
        self.run_pairbench("resume", "out")
        self.assertEqual([len(lost) for lost in self.assert_archive_complete(4)], [0, 1, 0, 0])
        self.assertIn("run again", self.run_pairbench("report", "out").stdout)
        cells = [run[0] for run in self.read_run_log()]
        self.assertEqual(len({cells.count(cell) for cell in "023"}), 1)

    def test_invalid_options_are_rejected_and_leave_no_files(self):
        for text, *options in (
            ("'7', which is not a GPU of this machine", "--gpus", "0,7"),
            ("twice", "--gpus", "1,GPU-1-mock"),
            ("not both", "--gpus", "0", "--slurm", "-p x"),
            ("would write o.txt at once", "--gpus", "0,1", "--file", "o.txt"),
            ("cannot take --array", "--slurm", "--array=0-3"),
        ):
            self.assertIn(
                text, self.run_compare(*self.build_arguments(2, *options), status=2).stderr
            )
        completed = self.run_compare(
            "./absent {n}", "true", "--sweep", "n=1,2", "--gpus", "0", status=2
        )
        self.assertIn("cannot run ./absent", completed.stderr)
        self.assertEqual(list(self.directory.glob("out*")), [])


class SelfVerifyingPrograms(ToyCase):
    def test_manifest_with_paths_and_prepared_inputs_is_distributed(self):
        self.mock_gpu()
        self.run_bench("--gpus", "0,1", "--sweep", "n=1,2", "--env", "N={n}", GPUS="2")
        document = json.loads(self.run_pairbench("audit", "out", "--json").stdout)
        self.assertEqual(document["summary"]["results"], "agree")
        self.assertTrue(all(cell["inputs"] for cell in document["protocol"]["cells"]))
        self.run_pairbench("rerun", "out", "--yes", "--data", "data.txt", "--root", "toy")


@unittest.skipIf(slurm.get_skip_reason(), slurm.get_skip_reason())
@pytest.mark.extended
class Slurm(DistributedCase):
    def start_cluster(self, **settings):
        cluster = self.enterContext(slurm.Cluster(**settings))
        self.environment.update(cluster.environment)
        return cluster

    def test_cell_count_above_max_array_size_gives_one_archive(self):
        self.start_cluster(MaxArraySize=3)
        completed = self.run_compare(
            *self.build_arguments(7, "--slurm", "--gres=gpu:1 --comment='a b'")
        )
        self.assertIn("an array of 3", completed.stderr)
        self.assertEqual(self.assert_archive_complete(7), [[]] * 7)
        self.assertEqual(len(self.read_run_log()), 7 * 4)

    def test_cells_of_cancelled_job_and_failed_node_are_retried(self):
        cluster = self.start_cluster()
        submitter = self.start_submitter(6, "--slurm", "--gres=gpu:1", blocked=range(4))
        nodes = {self.wait_for_blocked_job(cell)[1]: cell for cell in range(4)}
        cluster.run_client("scancel", self.wait_for_blocked_job(nodes["n1"])[0])
        cluster.stop_node("n2")
        wait_until(
            lambda: (
                self.wait_for_blocked_job(nodes["n1"])[0]
                not in cluster.run_client("squeue", "-hr", "-o", "%i")
            ),
            "the cancellation",
        )
        for cell in range(4):
            self.unblock_cell(cell)
        self.assertEqual(submitter.wait(), 0, submitter.stderr.read())
        lost = self.assert_archive_complete(6)
        self.assertEqual(sum(map(len, lost)), 3)
        self.assertEqual(lost[nodes["n2"]], ["its job ended as NODE_FAIL"])
        self.assertRegex(lost[nodes["n1"]][0], "CANCELLED|stopped")

    def test_resume_collects_jobs_of_killed_submitter(self):
        self.start_cluster()
        submitter = self.start_submitter(6, "--slurm", "--gres=gpu:1", blocked=[0])
        self.wait_for_blocked_job(0)
        submitter.kill()
        submitter.wait()
        self.wait_for_finished_cells(5)
        self.unblock_cell(0)
        self.assertNotIn("submitted", self.run_pairbench("resume", "out").stderr)
        self.assertEqual(self.assert_archive_complete(6), [[]] * 6)
        self.assertEqual(len(self.read_run_log()), 6 * 4)

    def test_interrupt_cancels_the_jobs_and_can_be_resumed(self):
        cluster = self.start_cluster()
        submitter = self.start_submitter(3, "--slurm", "--gres=gpu:1 --array=%1", blocked=[1])
        self.wait_for_blocked_job(1)
        submitter.send_signal(signal.SIGINT)
        self.assertIn("pairbench resume continues", submitter.communicate()[1])
        self.assertEqual(cluster.list_jobs(), [])
        wait_until(lambda: not cluster.run_client("squeue", "-h"), "the jobs' end")
        self.unblock_cell(1)
        self.run_pairbench("resume", "out")
        self.assertEqual([len(lost) for lost in self.assert_archive_complete(3)], [0, 1, 0])

    def test_program_failure_and_invalid_request_are_not_retried(self):
        cluster = self.start_cluster()
        completed = self.run_compare(
            *self.build_arguments(3, "--slurm", "--gres=gpu:1"), BROKEN="1", status=1
        )
        self.assertRegex(completed.stderr, r"n=1.*exited with status 1")
        self.assertEqual([run[0] for run in self.read_run_log()].count("1"), 1)
        self.assertEqual(cluster.list_jobs(), [])
        completed = self.run_compare(
            *self.build_arguments(3, "--slurm", "--partition=absent"), status=2
        )
        self.assertIn("nvalid partition", completed.stderr)

    def test_cell_of_suspended_job_is_retried(self):
        cluster = self.start_cluster()
        submitter = self.start_submitter(2, "--slurm", "--gres=gpu:1", blocked=[0])
        job = self.wait_for_blocked_job(0)[0]
        cluster.run_client("scontrol", "suspend", job)
        cluster.run_client("scontrol", "resume", job)
        time.sleep(SUSPENSION_SECONDS)
        self.unblock_cell(0)
        self.assertEqual(submitter.wait(), 0, submitter.stderr.read())
        self.assertEqual(
            self.assert_archive_complete(2)[0], ["its job was suspended while the cell ran"]
        )

    def test_inherited_variables_neither_redirect_jobs_nor_prevent_their_cancellation(self):
        cluster = self.start_cluster()
        submitter_variables = {"SCANCEL_PARTITION": "absent", "SBATCH_CLUSTERS": "absent"}
        self.environment.update(submitter_variables)
        submitter = self.start_submitter(1, "--slurm", "--gres=gpu:1", blocked=[0])
        self.wait_for_blocked_job(0)
        submitter.send_signal(signal.SIGINT)
        self.assertIn("SBATCH_CLUSTERS is ignored", submitter.communicate()[1])
        self.assertEqual(cluster.list_jobs(), [])

    def test_abbreviations_of_reserved_options_are_rejected(self):
        for option in "--cluster=other", "--job=name", "--wai", "-Mother":
            completed = self.run_compare(*self.build_arguments(1, "--slurm", option), status=2)
            self.assertIn("--slurm cannot take", completed.stderr)

    def test_unschedulable_job_ends_experiment(self):
        cluster = self.start_cluster()
        (partition,) = cluster.run_client("sinfo", "-ho", "%R")
        cluster.run_client("scontrol", "update", f"PartitionName={partition}", "MaxTime=5")
        completed = self.run_compare(*self.build_arguments(1, "--slurm", "--time=60"), status=2)
        self.assertIn("can never start, for the reason Partition", completed.stderr)
        self.assertEqual(cluster.list_jobs(), [])
