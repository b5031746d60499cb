"""Each mutation changes one thing in an archive of format 1, and recomputes the outer hashes."""

import contextlib
import io
import json
import random
import shutil
import tarfile

import jsonschema

from agreement import iterate_leaves
from support import FORMAT_1, CommandCase, hash_file, load_json, rehash_bag

PUBLISHED = {
    "cold.tar.gz": ("cold", "resident"),
    "retained.tar.gz": ("retained", "resident"),
    "fusion-cold.tar.gz": ("cold", "fused"),
    "fusion-retained.tar.gz": ("retained", "fused"),
}
OTHER_HASH = "0" * 64
CURRENT_WORKER_INDEX = 5  # the baseline worker of the same pair has index 4


class ArchiveEditingCase(CommandCase):
    """Edits the archive in `self.bag`. A subclass defines `restore_archive`."""

    def get_worker_directory(self, index):
        return self.bag / f"data/workers/{index:05}"

    @contextlib.contextmanager
    def edit_json(self, path):
        document = load_json(self.bag / path)
        yield document
        (self.bag / path).write_text(json.dumps(document))

    def edit_observation(self, index=CURRENT_WORKER_INDEX):
        return self.edit_json(self.get_worker_directory(index) / "observation.json")

    @contextlib.contextmanager
    def edit_result(self, index=CURRENT_WORKER_INDEX):
        with self.edit_json(self.get_worker_directory(index) / "result.json") as result:
            yield result
        with self.edit_observation(index) as observation:
            observation["result_sha256"] = hash_file(
                self.get_worker_directory(index) / "result.json"
            )

    def assert_audit_fails(self, *parts, rehash=True):
        if rehash:
            rehash_bag(self.bag)
        completed = self.run_pairbench("audit", self.bag, status=1)
        self.assertEqual(completed.stdout, "")
        for part in parts:
            self.assertIn(part, completed.stderr)
        self.restore_archive()

    def swap_workers(self, first, second):
        self.get_worker_directory(first).rename(self.directory / "swap")
        self.get_worker_directory(second).rename(self.get_worker_directory(first))
        (self.directory / "swap").rename(self.get_worker_directory(second))


class ArchiveCase(ArchiveEditingCase):
    def restore_archive(self, name="fusion-cold.tar.gz"):
        self.bag = self.directory / name.split(".")[0]
        shutil.rmtree(self.bag, ignore_errors=True)
        self.run_command("tar", "xf", FORMAT_1 / name)


class Published(ArchiveCase):
    def test_each_archive_is_an_h100_experiment_on_real_scans_and_passes(self):
        for name, (cache, variant) in PUBLISHED.items():
            audit = json.loads(self.run_pairbench("audit", FORMAT_1 / name, "--json").stdout)
            protocol, summary = audit["protocol"], audit["summary"]
            self.assertIn("H100", protocol["machine"]["gpus"][0])
            self.assertEqual((protocol["cache"], protocol["current"]["variant"]), (cache, variant))
            for arm in summary["baseline"], summary["current"]:
                self.assertEqual(arm["census"]["own_launches"], arm["launches"]["median"])
                self.assertEqual(arm["compiled_programs"]["least"] > 0, cache == "cold")
            self.restore_archive(name)
            self.run_command("sha256sum", "-c", "--quiet", "manifest-sha256.txt", cwd=self.bag)
            self.assertEqual(audit["root_sha256"], hash_file(self.bag / "manifest-sha256.txt"))
            self.assertEqual(
                load_json(self.get_worker_directory(0) / "result.json")["input"]["source"],
                "sequence",
            )

    def test_every_json_file_passes_independent_validator(self):
        self.restore_archive("cold.tar.gz")
        files = [path for path in self.bag.glob("data/**/*.json") if path.parent.name != "schemas"]
        self.assertEqual(len(files), 47)
        for path in files:
            jsonschema.validate(load_json(path), load_json(self.bag / "data/schemas" / path.name))

    def test_audit_prints_tolerances_rules_and_root_digest(self):
        text = self.run_pairbench("audit", FORMAT_1 / "fusion-cold.tar.gz").stdout
        self.assertIn('"absolute": 1e-9', text)
        self.assertIn("launches.fused_project.launches == result.work.passes", text)
        self.assertRegex(text, r"root digest [0-9a-f]{64}")


class Mutations(ArchiveCase):
    def setUp(self):
        super().setUp()
        self.restore_archive()

    def test_reformatting_alone_passes_but_changes_the_root_digest(self):
        digest = hash_file(self.bag / "manifest-sha256.txt")
        with self.edit_result():
            pass
        rehash_bag(self.bag)
        self.run_pairbench("audit", self.bag)
        completed = self.run_pairbench("audit", self.bag, "--expect", digest, status=1)
        self.assertIn("root digest", completed.stderr)

    def test_audit_detects_changed_kernel_hash(self):
        name = "build/ptx/calibration/fused_gather.ptx"
        with self.edit_observation() as observation:
            observation["measurement"]["kernels"][name] = OTHER_HASH
        self.assert_audit_fails(f"worker 5 (current): kernel {name}")
        with self.edit_json("data/current/seal.json") as build_digests:
            build_digests["kernels"][name] = OTHER_HASH
        self.assert_audit_fails("current/seal.json: it does not have the hash", f"kernel {name}")

    def test_audit_detects_edited_source_archive(self):
        path = self.bag / "data/baseline/sources.tar.gz"
        with tarfile.open(path) as source_archive:
            members = [
                (member, source_archive.extractfile(member).read()) for member in source_archive
            ]
        with tarfile.open(path, "w:gz") as source_archive:
            for member, content in members:
                edited = content.replace(b"CAL_GATE 0.5", b"CAL_GATE 0.6")
                source_archive.addfile(member, io.BytesIO(edited))
        self.assert_audit_fails("source kernels/calibration/row.h")

    def test_audit_detects_changed_launch_or_row_count(self):
        for kernel in "fused_project", "fused_gather", "fused_jacobian":
            for count in "launches", "rows":
                with self.edit_observation() as observation:
                    observation["measurement"]["launches"][kernel][count] -= 1
                self.assert_audit_fails(f"launches.{kernel}.{count} == result.work")

    def test_audit_detects_changed_query_counter_in_one_arm(self):
        with self.edit_result() as result:
            result["work"]["query_rows"] += 1
        self.assert_audit_fails("pair 2: parity: result work.query_rows")

    def test_audit_detects_changed_query_counter_in_every_worker(self):
        for index in range(20):
            with self.edit_result(index) as result:
                result["work"]["query_rows"] += 1
                result["samples"][0]["work"]["query_rows"] += 1
        self.assert_audit_fails("it.work.query_rows == it.work.passes * it.work.target_rows")

    def test_audit_detects_changed_repair_counter(self):
        with self.edit_observation() as observation:
            observation["measurement"]["counters"]["query_repairs"] += 1
        self.assert_audit_fails("parity: counter query_repairs")

    def test_audit_detects_result_beyond_tolerance(self):
        with self.edit_result() as result:
            result["transform"][0][3] += 5e-10
        rehash_bag(self.bag)
        self.run_pairbench("audit", self.bag)
        with self.edit_result() as result:
            result["transform"][0][3] += 1e-9
        self.assert_audit_fails("parity: result transform.0.3")
        with self.edit_result() as result:
            result["covariance"][1][1] += 1e-12
        self.assert_audit_fails("parity: result covariance.1.1")

    def test_audit_detects_changed_result_in_both_workers_of_one_pair(self):
        for index in 4, 5:
            with self.edit_result(index) as result:
                result["sigma_m"] *= 2
        self.assert_audit_fails("result sigma_m", "the first")

    def test_audit_detects_changed_control_decision(self):
        with self.edit_result() as result:
            result["dofs"][2]["control_detected"] = False
        self.assert_audit_fails("dofs.2.control_detected", "it.control_detected * (it.status")

    def test_audit_detects_changed_timing(self):
        with self.edit_observation() as observation:
            observation["whole_seconds"] *= 0.99
        self.assert_audit_fails("worker 5 (current): timing: whole_seconds")
        with self.edit_observation() as observation:
            observation["measurement"]["api_seconds"] *= 0.999
        self.assert_audit_fails("api_seconds.pair_ratios.2")
        with self.edit_observation() as observation:
            observation["measurement"]["api_seconds"] = observation["whole_seconds"]
        self.assert_audit_fails("is not within the whole time")

    def test_audit_detects_changed_summary_figure(self):
        with self.edit_json("data/summary.json") as summary:
            summary["whole_seconds"]["ratio"] *= 1 + 1e-12
        self.assert_audit_fails("data/summary.json: figure whole_seconds.ratio")

    def test_audit_detects_changed_verdict_and_interval(self):
        with self.edit_json("data/summary.json") as summary:
            summary["conclusion"]["verdict"] = "equivalent"
            summary["conclusion"]["interval"][0] *= 1.001
        self.assert_audit_fails("figure conclusion.verdict", "figure conclusion.interval.0")

    def test_audit_detects_changed_disturbance(self):
        with self.edit_observation() as observation:
            observation["conditions"]["other_gpu_processes"] = 1
        self.assert_audit_fails("figure conditions.workers_sharing_gpu")

    def test_audit_detects_changed_pair_order(self):
        self.swap_workers(4, 5)
        self.assert_audit_fails("pair order: the side")
        self.swap_workers(1, 5)
        self.assert_audit_fails("pair order: the pair")

    def test_audit_detects_deleted_worker(self):
        shutil.rmtree(self.get_worker_directory(7))
        self.assert_audit_fails("data/workers/00007/observation.json: it is missing")

    def test_audit_detects_deleted_pair_with_adjusted_protocol(self):
        shutil.rmtree(self.get_worker_directory(18))
        shutil.rmtree(self.get_worker_directory(19))
        with self.edit_json("data/protocol.json") as protocol:
            protocol["rule"]["pairs"] = 9
        self.assert_audit_fails("the protocol's hash")

    def test_audit_detects_added_worker(self):
        shutil.copytree(self.get_worker_directory(0), self.get_worker_directory(20))
        self.assert_audit_fails("data/workers/00020/observation.json is an extra file")

    def test_audit_detects_duplicated_worker(self):
        shutil.copytree(
            self.get_worker_directory(1), self.get_worker_directory(5), dirs_exist_ok=True
        )
        with self.edit_observation() as observation:
            observation["pair"] = 2
        self.assert_audit_fails("worker 5 (current): order: it starts before")

    def test_audit_detects_nonempty_cold_cache(self):
        with self.edit_observation() as observation:
            observation["cache_before"]["cuda/index"] = OTHER_HASH
        self.assert_audit_fails("worker 5 (current): its cold cache was not empty")

    def test_audit_detects_broken_cache_continuity(self):
        self.restore_archive("retained.tar.gz")
        with self.edit_observation() as observation:
            name, _ = observation["cache_before"].popitem()
        self.assert_audit_fails(f"worker 5 (current): cache continuity: file {name}")

    def test_audit_detects_changed_input_hash(self):
        name = "0000000075.bin"
        with self.edit_observation() as observation:
            observation["measurement"]["inputs"][name] = OTHER_HASH
        self.assert_audit_fails(f"the hash of input {name}")
        with self.edit_json("data/protocol.json") as protocol:
            protocol["inputs"][name] = OTHER_HASH
        self.assert_audit_fails(f"the hash of input {name}")

    def test_audit_detects_changed_gpu_profile(self):
        with self.edit_json("data/current/census.json") as gpu_profile:
            gpu_profile["kernels"]["fused_gather"]["launches"] += 1
        self.assert_audit_fails("84 launches of fused_gather, and the GPU profile 85")

    def test_audit_detects_loosened_tolerance_or_schema(self):
        with self.edit_json("data/manifest.json") as manifest:
            manifest["parity"]["absolute"] = 1
        self.assert_audit_fails("data/manifest.json: it does not have the hash")
        (self.bag / "data/schemas/result.json").write_text("{}")
        self.assert_audit_fails("data/schemas/result.json: it does not have the hash")

    def test_audit_detects_missing_extra_or_truncated_file(self):
        for rehash in False, True:
            for name in "data/current/sources.tar.gz", "data/summary.json", "bagit.txt":
                (self.bag / name).unlink()
                self.assert_audit_fails(name, "is missing", rehash=rehash)
                (self.bag / name).write_bytes((self.bag / name).read_bytes()[:-9])
                self.assert_audit_fails(name, rehash=rehash)
            for name in "data/notes.txt", "notes.txt":
                (self.bag / name).write_text("")
                self.assert_audit_fails(f"{name} is an extra file", rehash=rehash)

    def test_audit_rejects_symlink_and_truncated_archive(self):
        (self.bag / "data/link").symlink_to("summary.json")
        self.assert_audit_fails("data/link is not a regular file")
        packed = (FORMAT_1 / "fusion-cold.tar.gz").read_bytes()
        truncated = self.write_file("cut.tar.gz", packed[: len(packed) // 2])
        self.assertIn("cut.tar.gz", self.run_pairbench("audit", truncated, status=1).stderr)
        self.assertIn("absent", self.run_pairbench("audit", "absent", status=2).stderr)

    def test_audit_rejects_values_of_wrong_type_without_crashing(self):
        rng = random.Random(1)
        files = sorted(self.bag.glob("data/**/*.json"))
        files = [path for path in files if "workers" not in path.parts or "00005" in path.parts]
        for path in files * 4:
            original = path.read_bytes()
            with self.edit_json(path) as node:
                keys = rng.choice([keys for keys, _ in iterate_leaves(node)])
                keys = keys[: rng.randint(1, len(keys))]
                for key in keys[:-1]:
                    node = node[key]
                node[keys[-1]] = rng.choice([[None], {"x": 1e308}, "\x1b[2J", -(2**63), False])
            rehash_bag(self.bag)
            self.assertNotIn("\x1b", self.run_pairbench("audit", self.bag, status=1).stderr)
            path.write_bytes(original)
