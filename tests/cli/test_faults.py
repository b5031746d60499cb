"""Faulty commands, and a pairbench process that gets a signal or runs out of disk space."""

import os
import select
import shutil
import signal
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.toy import ExperimentCase
from support import RELEASE, hash_file

# A descendant that leaves the process group and the session, and ignores SIGTERM and SIGINT.
DETACHED_CHILD = """setsid sh -c 'trap "" TERM INT
    echo $$ >"$PID.part"; mv "$PID.part" "$PID"; exec sleep 600' &
until [ -e "$PID" ]; do sleep 0.01; done"""


class FaultCase(ExperimentCase):
    def setUp(self):
        super().setUp()
        self.pid_file = self.create_external_directory() / "pid"
        self.environment["PID"] = str(self.pid_file)
        self.run_compare("true", "true")
        self.previous_root_digest = hash_file(self.directory / "out/manifest-sha256.txt")

    def assert_archives_preserved(self, observations):
        self.run_pairbench("audit", "out", "--expect", self.previous_root_digest)
        (staging_archive,) = self.directory.glob("out.incomplete-*")
        self.assertEqual(len(self.read_observations(staging_archive.name)), observations)
        self.assertIn(
            "did not finish", self.run_pairbench("audit", staging_archive, status=1).stderr
        )
        shutil.rmtree(staging_archive)

    def start_compare(self, *arguments):
        # Under nohup, pairbench would inherit an ignored SIGHUP and leave it ignored.
        return subprocess.Popen(
            ["env", "--default-signal=HUP", self.program, "compare", "--out", "out", *arguments],
            cwd=self.directory,
            env=self.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )


@pytest.mark.extended
class Races(ExperimentCase):
    program = RELEASE / "pairbench"

    def test_command_that_exits_while_writing_does_not_hang_launcher(self):
        """The output and the exit reach the launcher within microseconds, in either order."""
        self.write_file(
            "brief.c", '#include <unistd.h>\nint main(void) { _exit(write(1, "x", 1) != 1); }'
        )
        self.run_command("cc", "-static", "brief.c", "-o", "brief")
        command = [
            self.program,
            "compare",
            "./brief",
            "./brief",
            "--pairs",
            "1500",
            "--timeout",
            "20",
        ]
        with ThreadPoolExecutor() as pool:
            completed = list(
                pool.map(lambda n: self.run_command(*command, "--out", f"out{n}"), range(4))
            )
        self.assertEqual([run.stdout.count("passes its audit") for run in completed], [1] * 4)


class Workers(FaultCase):
    def assert_failure_reported(self, body, cause, *options):
        command = self.write_script("faulty", f"printf 'last \\377\\033[2J words' >&2\n{body}")
        completed = self.run_compare("true", command, *options, status=1)
        self.assertIn("worker 1 (current)", completed.stderr)
        self.assertIn(cause, completed.stderr)
        self.assert_archives_preserved(1)
        return completed.stderr

    def assert_descendant_killed(self):
        self.assertRaises(ProcessLookupError, os.kill, int(self.pid_file.read_text()), 0)

    def test_crash_is_reported_with_sanitized_log_tail(self):
        self.assertIn(
            "last ??[2J words", self.assert_failure_reported("kill -SEGV $$", "Segmentation fault")
        )

    def test_timeout_kills_every_descendant(self):
        self.assertIn(
            "words",
            self.assert_failure_reported(
                f"{DETACHED_CHILD}\nwait", "timed out after 2 s", "--timeout", 2
            ),
        )
        self.assert_descendant_killed()

    def test_orphaned_children_are_killed(self):
        self.assertIn(
            "words", self.assert_failure_reported(DETACHED_CHILD, "left processes running")
        )
        self.assert_descendant_killed()

    def test_unbounded_output_is_rejected(self):
        self.assertLess(
            len(self.assert_failure_reported("cat /dev/zero", "flooded its output")), 5000
        )

    def test_invalid_measurement_is_rejected(self):
        self.assertIn(
            "words",
            self.assert_failure_reported(
                'echo "{" >"$PAIRBENCH_MEASUREMENT"', "no usable measurement"
            ),
        )


class Parent(FaultCase):
    def signal_parent(self, signal_number, *arguments):
        self.write_script("hang", f"{DETACHED_CHILD}\nwait")
        with self.start_compare(*arguments) as parent:
            while not self.pid_file.exists() and parent.poll() is None:
                time.sleep(0.01)
            child_pidfd = os.pidfd_open(int(self.pid_file.read_text()))
            os.killpg(parent.pid, signal_number)
            log = parent.communicate()[1]
        self.assertTrue(select.select([child_pidfd], [], [], 60)[0])
        os.close(child_pidfd)
        self.pid_file.unlink()
        if signal_number != signal.SIGKILL:
            self.assertEqual(parent.returncode, 1)
            self.assertIn("interrupted", log)
        self.assertEqual(os.listdir(self.directory / "tmp"), [".keep"])

    def test_no_worker_outlives_any_signal(self):
        for signal_number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL:
            self.signal_parent(signal_number, "true", "./hang")
            self.assert_archives_preserved(1)

    def test_sigint_stops_build_and_hook(self):
        self.signal_parent(signal.SIGINT, "true", "true", "--source", "hang", "--build", "./hang")
        self.assert_archives_preserved(0)
        self.signal_parent(signal.SIGINT, "true", "true", "--before", "./hang")
        self.assert_archives_preserved(0)

    def test_full_disk_fails_experiment_cleanly(self):
        """RLIMIT_FSIZE simulates the full disk: the third timed result exceeds it."""
        command = self.write_script(
            "grow",
            'echo >>runs; printf \'{"y": 1, "x": "%*s"}\' $(($(wc -l <runs) / 5 * 39980)) ""',
        )
        arguments = [command, command, "--stdout", "json", "--ignore", "x", "--out", "out"]
        completed = self.run_command(
            "prlimit", "--fsize=40000", self.program, "compare", *arguments, status=1
        )
        self.assertRegex(completed.stderr, r"cannot write .*result.json.*File too large")
        self.assertEqual(list(self.directory.glob("out*/**/*.part")), [])
        self.assert_archives_preserved(2)

    def test_concurrent_experiments_with_same_output_keep_all_archives(self):
        for parent in [self.start_compare("true", "true", "--pairs", "20") for _ in range(4)]:
            log = parent.communicate()[1]
            self.assertEqual(parent.returncode, 0, log)
        archives = list(self.directory.glob("out*"))
        for archive in archives:
            self.run_pairbench("audit", archive)
        self.assertEqual(len({hash_file(path / "manifest-sha256.txt") for path in archives}), 5)

    @unittest.skipUnless(os.getuid() == 0, "every other test already runs as an ordinary user")
    def test_unprivileged_user_can_run_experiment(self):
        for name in "bin/pairbench", "lib/pb-launcher":
            self.write_file(name, (RELEASE.parent / name).read_bytes()).chmod(0o755)
        self.write_script("src/app", "mkdir -p locked/in; chmod 500 locked")
        self.run_command("chown", "-R", "65534", ".")
        as_nobody = [
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "../bin/pairbench",
        ]
        arguments = [*as_nobody, "compare", "./app", "./app", "--source", ".", "--pairs", 1]
        options = {"cwd": self.directory / "src", "HOME": str(self.directory)}
        self.assertIn("passes its audit", self.run_command(*arguments, **options).stdout)
        self.assertEqual(os.listdir(self.directory / "tmp"), [".keep"])
        self.assertIn(
            "Permission denied",
            self.run_command(*arguments, "--out", "/usr/out", status=2, **options).stderr,
        )
