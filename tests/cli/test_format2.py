"""Mutations of an archive in format 2; archives that were repacked; and later versions."""

import json
import random
import re
import shlex
import shutil

import jsonschema

from agreement import iterate_leaves
from cli.test_audit import OTHER_HASH, ArchiveEditingCase
from cli.toy import ExperimentCase, ToyCase
from support import FORMAT_1, ROOT, load_json, rehash_bag


class Mutations(ToyCase, ArchiveEditingCase):
    def setUp(self):
        super().setUp()
        self.run_bench(
            "--pairs", 6, "--cache", "retained", "--judge", "api", "--fail-if-slower", 1e5
        )
        self.restore_archive()

    def restore_archive(self, name=None):
        self.bag = self.directory / "edited"
        shutil.rmtree(self.bag, ignore_errors=True)
        shutil.copytree(self.directory / "out", self.bag)

    def test_audit_detects_changed_observation(self):
        for change, cause in (
            (
                lambda observation: observation.update(
                    whole_seconds=observation["whole_seconds"] * 0.99
                ),
                "timing: whole",
            ),
            (
                lambda observation: observation["measurement"].update(api_seconds=99),
                "not within the whole",
            ),
            (
                lambda observation: observation["measurement"].update(seal_sha256=OTHER_HASH),
                "seal_sha256 is",
            ),
            (
                lambda observation: observation["measurement"]["inputs"].update(data=OTHER_HASH),
                "hash of input data",
            ),
            (
                lambda observation: observation["measurement"]["counters"].update(repairs=9),
                "counter repairs",
            ),
            (
                lambda observation: observation["measurement"]["launches"]["k"].update(launches=1),
                "breaks the rule",
            ),
            (lambda observation: observation["cache_before"].popitem(), "cache continuity"),
            (lambda observation: observation.update(side="baseline"), "pair order"),
            (lambda observation: observation.update(probed=True), "timing: probed is true"),
            (lambda observation: observation.update(exit_status=1), "exit status"),
            (
                lambda observation: observation.update({"sitting_sha256": OTHER_HASH}),
                "sitting_sha256 is",
            ),
            (lambda observation: observation.pop("result_sha256"), "result_sha256 is absent"),
        ):
            with self.edit_observation() as observation:
                change(observation)
            self.assert_audit_fails(cause)

    def test_audit_detects_changed_result(self):
        with self.edit_result() as result:
            result["answer"] += 1
        self.assert_audit_fails("pair 3: parity: result answer")
        for index in 4, 5:
            with self.edit_result(index) as result:
                result["answer"] += 1
        self.assert_audit_fails("in this pair but 42 in the first")

    def test_audit_detects_changed_summary(self):
        for key, value in (
            ("ratio", 9),
            ("interval", [9, 9]),
            ("verdict", "better"),
            ("gate", "regression"),
        ):
            with self.edit_json("data/summary.json") as summary:
                summary["comparisons"][0][key] = value
            self.assert_audit_fails(f"figure comparisons.0.{key}")

    def test_audit_detects_changed_protocol_manifest_or_sources(self):
        for name, change, cause in (
            ("protocol", lambda d: d.update(gates={}), "protocol_sha256 is"),
            ("protocol", lambda d: d.update(method="later"), "does not know the method"),
            ("protocol", lambda d: d.update(format=4), "in format 4"),
            ("manifest", lambda d: d.pop("rules"), "does not have the hash"),
            ("current/seal", lambda d: d["sources"].popitem(), "does not have the hash"),
            ("sittings/0/sitting", lambda d: d.update(first_run=2), "does not begin"),
            (
                "current/inspection",
                lambda d: d.update({"census": {"kernels": {}}}),
                "and the GPU profile 0",
            ),
        ):
            with self.edit_json(f"data/{name}.json") as document:
                change(document)
            self.assert_audit_fails(cause)
        self.run_command("tar", "czf", self.bag / "data/current/sources.tar.gz", "data.txt")
        self.assert_audit_fails("source data.txt")

    def test_audit_detects_deleted_added_and_swapped_runs(self):
        for index in 10, 11:
            shutil.rmtree(self.get_worker_directory(index))
        self.assert_audit_fails("stopping rule calls for this run")
        shutil.copytree(self.get_worker_directory(0), self.get_worker_directory(12))
        self.assert_audit_fails("00012/observation.json is an extra file")
        self.swap_workers(4, 5)
        self.assert_audit_fails("pair order", "starts before")

    def test_every_file_matches_its_schema_and_audit_rejects_wrong_types(self):
        rng = random.Random(1)
        files = [p for p in sorted(self.bag.glob("data/**/*.json")) if p.parent.name != "schemas"]
        for path in [p for p in files if "workers" not in p.parts or "00005" in p.parts] * 4:
            original = path.read_bytes()
            if path.name != "result.json":
                jsonschema.validate(
                    load_json(path), load_json(self.bag / "data/schemas" / path.name)
                )
            with self.edit_json(path) as node:
                keys = rng.choice([keys for keys, _ in iterate_leaves(node)])
                for key in keys[:-1]:
                    node = node[key]
                node[keys[-1]] = rng.choice([[None], {"x": 1e308}, -(2**63), None])
            rehash_bag(self.bag)
            self.run_pairbench("audit", self.bag, status=1)
            path.write_bytes(original)


class Repacked(ExperimentCase):
    def test_audit_accepts_every_packing_format(self):
        root = json.loads(self.run_compare("true", "true", "--json").stdout)["root_sha256"]
        self.write_file("out/bag-info.txt", "Contact-Name: maintainers\n")
        self.run_command(
            "sh", "-c", "sha256sum *.txt >tagmanifest-sha256.txt", cwd=self.directory / "out"
        )
        for name, command in (
            ("a.tgz", "tar czf a.tgz ./out"),
            ("b.tar", "tar cf b.tar -C out ."),
            ("c.zip", "zip -r c.zip out"),
            ("d.zip", "cd out && zip -r ../d.zip ."),
            ("e.zip", "echo >comment.md && zip e.zip a.tgz comment.md"),
        ):
            self.run_command("sh", "-c", command)
            self.run_pairbench("audit", name, "--expect", root)


class LaterVersions(ExperimentCase):
    def write_edited_source(self, name, pattern, insertion):
        """Copies the harness source `name` that matches `pattern`, inserting text before the match.

        Returns the path of the original's object file, and the path of the copy.
        """
        (source,) = [
            p for p in ROOT.glob(f"harness/**/{name}") if re.search(pattern, p.read_text())
        ]
        text, count = re.subn(pattern, rf"{insertion}\g<0>", source.read_text())
        self.assertEqual(count, 1)
        object_path = f"build/obj/{source.relative_to(ROOT).with_suffix('.o')}"
        return object_path, self.write_file(name, text)

    def test_new_metric_and_summary_field_break_no_archive(self):
        self.run_compare("true", "true", "true")
        # The new metric is a copy of the row of `whole`, which may have one level of nested braces.
        row = r'\{(\.name = )?"whole"(,(?:[^{}]|\{[^{}]*\})*\},)'
        field = 'json_object_set_new(summary, "later", json_true());'
        replacements = dict(
            [
                self.write_edited_source("metrics.c", row, r'{\1"later"\2'),
                self.write_edited_source("summary.c", r"(?m)^    return summary;", field),
                ("build/bin/pairbench", self.directory / "later"),
            ]
        )
        recipe = self.run_command("make", "-nB", "build/bin/pairbench", cwd=ROOT).stdout
        (link,) = [line for line in recipe.splitlines() if " -o build/bin/pairbench " in line]
        argv = [replacements.get(argument, argument) for argument in shlex.split(link)]
        self.run_command(*argv, "-std=c2x", "-D_GNU_SOURCE", "-I.", "-O0", cwd=ROOT)
        self.program = self.directory / "later"
        self.assertIn("later, whole", self.run_pairbench("compare", "--help").stdout)
        for archive in "out", *FORMAT_1.glob("*.tar.gz"):
            self.assertTrue(self.read_summary(archive)["later"])

    def test_only_readers_look_up_json_paths_and_only_audit_includes_format_1(self):
        """Rules and `show` are exempt: they are user-supplied paths into a program's result."""
        uses = [
            (path.name, use)
            for path in ROOT.glob("harness/**/*.[ch]")
            if path.parent.name not in ("format1", "worker")
            if path.stem not in ("json", "rules", "schema", "placeholders")
            for use in re.findall(r"pb_json_get\w*\(|format1/\w+", path.read_text())
        ]
        self.assertCountEqual(
            uses, [("audit.c", "format1/format1"), ("text_rows.c", "pb_json_get(")]
        )
