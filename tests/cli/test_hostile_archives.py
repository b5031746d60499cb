"""Malformed and malicious archives."""

import gzip
import io
import json
import shutil
import tarfile

from cli.toy import ExperimentCase
from support import rehash_bag


class Hostile(ExperimentCase):
    def setUp(self):
        super().setUp()
        self.run_compare(
            self.write_reporting_command("b", 2e-9),
            self.write_reporting_command("c", 1e-9),
            "--judge",
            "api",
            pairs=0,
        )
        self.bag = self.directory / "out"

    def assert_rejected(self, archive, cause):
        self.assertIn(cause, self.run_pairbench("audit", archive, status=1).stderr)

    def test_links_path_traversal_and_duplicate_members_are_rejected(self):
        for name, kind, cause in [
            ("out/data/link", tarfile.SYMTYPE, "not a regular file"),
            ("out/data/link", tarfile.LNKTYPE, "not a regular file"),
            ("out/data/pipe", tarfile.FIFOTYPE, "not a regular file"),
            ("out/../up", tarfile.REGTYPE, "outside the archive"),
            ("out/../up", tarfile.DIRTYPE, "outside the archive"),
            ("/top", tarfile.REGTYPE, "outside the archive"),
            ("out/data/summary.json", tarfile.REGTYPE, "twice"),
        ]:
            with tarfile.open(self.directory / "bad.tar.gz", "w:gz") as packed:
                packed.add(self.bag, "out")
                member = tarfile.TarInfo(name)
                member.type, member.linkname = kind, "out/bagit.txt"
                packed.addfile(member, io.BytesIO())
            self.assert_rejected("bad.tar.gz", cause)

    def test_oversized_member_is_rejected_by_its_header(self):
        member = tarfile.TarInfo("out/data/huge")
        member.size = 1 << 32
        self.assert_rejected(
            self.write_file("bad.tar.gz", gzip.compress(member.tobuf())), "unpacks to over"
        )

    def test_duplicate_keys_and_oversized_or_deep_documents_are_rejected(self):
        for text, cause in [
            ('{"pairs": 1, "pairs": 2}', "duplicate object key"),
            ("[" * 100 + "]" * 100, "nested more than 64"),
            ("[" * 100000, "maximum parsing depth"),
            (" " * (17 << 20), "the limit is"),
        ]:
            self.write_file("out/data/summary.json", text)
            rehash_bag(self.bag)
            self.assert_rejected(self.bag, cause)

    def test_stopping_rule_determines_pair_count(self):
        workers = self.bag / "data/workers"
        for extra in 16, 17:
            shutil.copytree(workers / f"{extra - 16:05}", workers / f"{extra:05}")
        rehash_bag(self.bag)
        self.assert_rejected(self.bag, "00016/observation.json is an extra file")
        for dropped in range(14, 18):
            shutil.rmtree(workers / f"{dropped:05}")
        rehash_bag(self.bag)
        self.assert_rejected(
            self.bag, "00014/observation.json: the protocol's stopping rule calls for this run"
        )

    def test_schema_with_exponential_cost_is_rejected(self):
        step = {"items": {"$ref": "#/$defs/a"}}
        twice = {"a": {**step, "$ref": "#/$defs/b"}, "b": step}
        self.write_file(
            "m.json",
            json.dumps(
                {
                    "name": "m",
                    "variants": {"v": {"command": ["echo", "[" * 20 + "]" * 20]}},
                    "parity": {"stdout": "json"},
                    "result_schema": "schema.json",
                }
            ),
        )
        self.write_file(
            "schema.json",
            json.dumps({"$defs": twice, "additionalProperties": {"$ref": "#/$defs/a"}}),
        )
        self.assertIn("steps a value", self.run_pairbench("bench", "m.json", status=1).stderr)
