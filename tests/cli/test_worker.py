"""A self-verifying program checks its build digests before it does anything else."""

import json
import shutil
import unittest

from support import PROGRAMS, RELEASE, ROOT, CommandCase, hash_file, load_json


class Verification(CommandCase):
    def write_build_digests(self, program, kernels=()):
        self.write_file("source.c", "frozen")
        self.worker = self.write_file("build/bin/worker", program.read_bytes())
        self.worker.chmod(0o755)
        build_digests = {
            "sources": {"source.c": hash_file(self.directory / "source.c")},
            "kernels": {str(path.relative_to(self.directory)): hash_file(path) for path in kernels},
            "executable": {"path": "build/bin/worker", "sha256": hash_file(self.worker)},
        }
        self.write_file("seal.json", json.dumps(build_digests))
        self.environment.update(
            PAIRBENCH_SEAL="seal.json",
            PAIRBENCH_RESULT="result.json",
            PAIRBENCH_MEASUREMENT="measurement.json",
        )

    def assert_worker_fails(self, message):
        completed = self.run_command(self.worker, *self.write_sequence(), status=1)
        self.assertIn(message, completed.stderr)
        self.assertFalse((self.directory / "result.json").exists())

    def test_intact_worker_reports_build_digests_and_input_hashes(self):
        self.write_build_digests(PROGRAMS / "calibration-cpu")
        self.run_command(self.worker, *self.write_sequence())
        measurement = load_json(self.directory / "measurement.json")
        self.assertEqual(measurement["seal_sha256"], hash_file(self.directory / "seal.json"))
        scans = {path.name: hash_file(path) for path in self.directory.glob("scans/*")}
        self.assertEqual(measurement["inputs"], scans)

    def test_worker_rejects_edited_or_deleted_source(self):
        self.write_build_digests(PROGRAMS / "calibration-cpu")
        self.write_file("source.c", "edited")
        self.assert_worker_fails("source.c has changed since its digest was recorded")
        (self.directory / "source.c").unlink()
        self.assert_worker_fails("cannot read source.c")

    def test_worker_rejects_edited_executable(self):
        self.write_build_digests(PROGRAMS / "calibration-cpu")
        self.worker.write_bytes(self.worker.read_bytes() + b"\0")
        self.assert_worker_fails("executable build/bin/worker")

    @unittest.skipUnless((RELEASE / "calibration-fused").exists(), "needs the CUDA toolkit")
    def test_worker_rejects_edited_kernel_without_gpu(self):
        kernels = shutil.copytree(ROOT / "build/ptx", self.directory / "build/ptx")
        self.write_build_digests(RELEASE / "calibration-fused", kernels.glob("*/*.ptx"))
        with open(kernels / "calibration/fused_gather.ptx", "a") as kernel:
            kernel.write("// edited\n")
        self.assert_worker_fails("fused_gather.ptx has changed since it was built")
