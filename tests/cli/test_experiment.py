"""pairbench bench: run order, caches, source snapshots and the publication of archives."""

import json
import os
import shutil
import statistics
from pathlib import Path

from cli.toy import ToyCase
from support import ROOT, CommandCase, hash_file, load_json


class Protocol(ToyCase):
    def test_pairs_alternate_and_every_worker_counts(self):
        summary = json.loads(self.run_bench("--pairs", 4, "--json").stdout)["summary"]
        observations = self.read_observations()
        self.assertEqual("".join(worker["side"][0] for worker in observations), "bccbbccb")
        baseline, current = (
            [worker["whole_seconds"] for worker in observations if worker["side"] == arm]
            for arm in ("baseline", "current")
        )
        whole = summary["whole_seconds"]
        self.assertEqual(whole["ratio"], statistics.median(baseline) / statistics.median(current))
        self.assertEqual(
            whole["pair_ratios"], [b / c for b, c in zip(baseline, current, strict=True)]
        )

    def test_cold_workers_each_get_an_empty_cache(self):
        summary = json.loads(self.run_bench("--cache", "cold", "--json").stdout)["summary"]
        self.assertEqual([worker["cache_before"] for worker in self.read_observations()], [{}] * 4)
        self.assertEqual(summary["current"]["compiled_programs"]["total"], 2)

    def test_each_arm_retains_its_own_cache(self):
        summary = json.loads(self.run_bench("--cache", "retained", "--json").stdout)["summary"]
        observations = self.read_observations()
        before = [worker["cache_before"] for worker in observations]
        self.assertEqual(
            before, [{}, {}, observations[1]["cache_after"], observations[0]["cache_after"]]
        )
        self.assertEqual(summary["current"]["compiled_programs"]["total"], 1)

    def test_workers_get_thread_count_and_private_cache(self):
        user_cache = self.directory / "own-cache"
        self.run_bench("--threads", 5, CUDA_CACHE_PATH=str(user_cache), CUDA_CACHE_DISABLE="1")
        self.assertFalse(user_cache.exists())
        for worker in self.read_observations():
            counters = worker["measurement"]["counters"]
            self.assertEqual((counters["threads"], counters["cache_disabled"]), (5, 0))

    def test_invalid_options_are_rejected(self):
        for options, cause in [
            (["--cache", "warm"], "cold or retained"),
            (["--pairs", "0"], "from 1 to 10000"),
            (["--current", "newer"], "it has old, new"),
            (["--colour"], "unknown option --colour"),
            (["--baseline-commit", "nowhere"], "no commit 'nowhere'"),
            (["--data", "absent.txt"], "no data at"),
        ]:
            self.assertIn(cause, self.run_bench(*options, status=2).stderr)
        self.assertIn("--data FILE", self.run_bench("--help").stdout)
        self.manifest["variants"]["new"]["comand"] = []
        self.assertIn("variants.new.comand is not allowed", self.run_bench(status=2).stderr)
        self.assertEqual(list(self.directory.glob("out*")), [])


class Snapshots(ToyCase):
    def test_working_tree_snapshot_excludes_ignored_files(self):
        self.write_file("toy/src/new file.txt", "untracked")
        self.run_bench()
        names = {"src/new file.txt", "src/note.txt", "src/worker.py"}
        self.assertEqual(set(self.read_source_archive("current")), names)
        arm = load_json(self.directory / "out/data/protocol.json")["arms"]["current"]
        self.assertEqual(arm["commit"], self.run_git("rev-parse", "HEAD"))
        self.assertTrue(arm["tree_differs"])
        self.assertFalse((self.directory / "toy/worker").exists())

    def test_snapshot_outside_git_excludes_ignored_files(self):
        shutil.rmtree(self.directory / "toy/.git")
        self.run_bench()
        self.assertEqual(
            set(self.read_source_archive("current")), {"src/note.txt", "src/worker.py"}
        )
        self.assertNotIn(
            "commit", load_json(self.directory / "out/data/protocol.json")["arms"]["current"]
        )

    def test_baseline_commit_is_compared_with_the_same_variant(self):
        self.write_file("toy/src/note.txt", "note two")
        self.run_git("commit", "-qam", "Second")
        self.run_bench("--baseline-commit", "HEAD~")
        self.assertEqual(self.read_source_archive("baseline")["src/note.txt"], b"note one")
        self.assertEqual(self.read_source_archive("current")["src/note.txt"], b"note two")
        protocol = json.loads(self.run_pairbench("audit", "out", "--json").stdout)["protocol"]
        self.assertEqual(protocol["baseline"]["variant"], "new")
        self.assertFalse(protocol["current"]["tree_differs"])

    def test_path_option_may_be_inside_project_or_symlinked_through_it(self):
        self.write_file("toy/own.txt", "input")
        (self.directory / "toy/link").symlink_to(self.directory)
        for path in "toy/own.txt", "toy/link/data.txt":
            self.run_bench("--data", path)
            inputs = load_json(self.directory / "out/data/protocol.json")["inputs"]
            self.assertEqual(inputs, {"data": hash_file(self.directory / path)})

    def test_source_archives_are_reproducible(self):
        self.run_bench()
        os.utime(self.directory / "toy/src/note.txt", (0, 12345))
        self.run_bench("--baseline-commit", "HEAD", "--out", "again")
        source_archives = [
            hash_file(path) for path in self.directory.glob("*/data/*/sources.tar.gz")
        ]
        self.assertEqual(source_archives, source_archives[:1] * 4)

    def test_unmatched_source_patterns_and_failed_builds_are_rejected(self):
        self.manifest["variants"]["old"]["build"] = ["sh", "-c", "echo no compiler >&2; exit 2"]
        self.assertIn("no compiler", self.run_bench(status=1).stderr)
        self.manifest["sources"] = ["scr"]
        self.assertIn("scr matches no file", self.run_bench(status=2).stderr)


class Publishing(ToyCase):
    def test_archive_contains_no_private_directory_or_variable(self):
        self.run_bench(API_TOKEN="hunter2", OMP_PLACES="cores")
        text = "".join(path.read_text() for path in self.directory.glob("out/**/*.json"))
        for private in str(self.directory), f"{Path.home()}/", "hunter2", "API_TOKEN":
            self.assertNotIn(private, text)
        self.assertIn('"OMP_PLACES": "cores"', text)
        self.assertIn("-I<cwd>/include -I<home>/include", text)
        self.assertEqual(os.listdir(self.directory / "tmp"), [".keep"])

    def test_replaced_archive_is_kept(self):
        for name in "out", "packed.tar.gz":
            first = json.loads(self.run_bench("--out", name, "--json").stdout)["root_sha256"]
            self.run_bench("--out", name)
            (kept,) = self.directory.glob(f"{name}.*")
            self.assertIn(".replaced-", kept.name)
            self.run_pairbench("audit", kept, "--expect", first)
            self.run_pairbench("audit", name, "--expect", first, status=1)

    def test_tar_and_sha256sum_verify_packed_archive(self):
        self.run_bench("--out", "deep/er/packed.tar.gz")
        self.run_command("tar", "xf", "deep/er/packed.tar.gz")
        completed = self.run_command(
            "sha256sum", "-c", "manifest-sha256.txt", cwd=self.directory / "packed"
        )
        self.assertIn("data/summary.json: OK", completed.stdout)

    def test_only_an_archive_or_an_empty_directory_is_replaced(self):
        user_file = self.write_file("out/notes.txt", "years of work")
        for target in "out", user_file:
            self.assertIn(
                "not a pairbench archive", self.run_bench("--out", target, status=2).stderr
            )
        self.assertEqual(user_file.read_text(), "years of work")
        user_file.unlink()
        self.run_bench("--out", "out/")
        self.assertEqual([path.name for path in self.directory.glob("out*")], ["out"])

    def test_failed_experiment_reports_cause_and_keeps_previous_archive(self):
        self.run_bench()
        root_digest = hash_file(self.directory / "out/manifest-sha256.txt")
        for fault, cause, kept in [
            ("wrong", "result answer is 42 in baseline but 43 in current", 2),
            ("counter", "counter repairs is 0 in baseline but 1 in current", 2),
            ("rule", "(3 against 2): launches.k.launches == 2", 2),
            ("crash", "exited with status 1", 1),
            ("silent", "left no usable result", 1),
            ("source", "note.txt has changed since its digest was recorded", 1),
            ("input", "exited with status 1", 1),
        ]:
            completed = self.run_bench(status=1, TOY_FAULT=fault)
            self.assertIn(cause, completed.stderr)
            self.assertEqual(completed.stdout, "")
            (staging_archive,) = self.directory.glob("out.incomplete-*")
            self.assertEqual(len(self.read_observations(staging_archive.name)), kept)
            self.assertIn(cause, (staging_archive / "INCOMPLETE.txt").read_text())
            self.assertIn(
                "did not finish", self.run_pairbench("audit", staging_archive, status=1).stderr
            )
            shutil.rmtree(staging_archive)
        self.run_pairbench("audit", "out", "--expect", root_digest)


class MakeTargets(CommandCase):
    def test_make_without_gpu_runs_cpu_variants_and_reports_it(self):
        self.write_sequence("it's a drive")
        archive = self.directory / "my archive"
        variables = [
            f"SEQUENCE={self.directory}/it's a drive",
            "CENTERS=1,2,3",
            f"ARCHIVE={archive}",
        ]
        completed = self.run_command(
            "make", "bench-retained", "PAIRS=2", *variables, cwd=ROOT, CUDA_VISIBLE_DEVICES=""
        )
        self.assertIn("no compiler cache was involved", completed.stdout)
        self.assertRegex(completed.stdout, r"variant +reference +cpu")
        self.assertEqual(
            json.loads(self.run_pairbench("audit", archive, "--json").stdout)["summary"][
                "compiler_cache"
            ],
            "not involved",
        )
        self.assertIn("passes its audit", self.run_command(ROOT / "audit", "my archive").stdout)
