"""Steps on the GPU: the examples, valid speed-ups and invalid ones."""

import json
import shutil
import subprocess
import sys
import unittest

import pytest

from support import RELEASE, ROOT, CommandCase

EXAMPLES, STEP_SOURCES = ROOT / "examples/steps", ROOT / "tests/steps"


def requires_module(module):
    python = shutil.which("python3") or sys.executable
    completed = subprocess.run(
        [python, "-c", f"import importlib.util as u; exit(not u.find_spec('{module}'))"],
        check=False,
    )
    return unittest.skipIf(completed.returncode, f"python3 has no {module}")


class StepCase(CommandCase):
    program = RELEASE / "pairbench"

    def run_compare(self, *arguments, pairs=6, status=0):
        options = "--pairs", pairs, "--json", "--out", "out"
        completed = self.run_pairbench("compare", *arguments, *options, status=status)
        return (
            json.loads(completed.stdout)["summary"]["comparisons"]
            if not status
            else completed.stderr
        )

    def compile_app(self, source):
        self.run_command(
            "nvcc", "-O2", "-arch=native", "-I", ROOT / "build/include", source, "-o", "app"
        )


class Cuda(StepCase):
    @pytest.mark.runs_alone
    def test_tiled_transpose_has_lower_kernel_time(self):
        self.compile_app(EXAMPLES / "transpose.cu")
        gate = "--fail-if-worse", "kernel=1000"
        step, kernel = self.run_compare("./app", "./app tiled", "--judge", "step", *gate, pairs=8)
        self.assertEqual(kernel["verdict"], "faster")
        self.assertGreater(step["current"], 0)

    @pytest.mark.runs_alone
    def test_l2_persistence_gives_no_speedup(self):
        self.compile_app(STEP_SOURCES / "l2_persistence.cu")
        arguments = "./app", "./app persist", "--steps", "--judge", "kernel", "--margin", 5
        self.assertNotEqual(self.run_compare(*arguments)[0]["verdict"], "faster")

    @pytest.mark.runs_alone
    def test_bisection_finds_a_5_percent_regression_among_16_commits(self):
        source = self.write_file("app.cu", (STEP_SOURCES / "hash_rows.cu").read_text())
        self.commit_all()
        for number in range(1, 17):
            text = source.read_text() + f"// change {number}\n"
            source.write_text(text.replace("40000", "42000") if number == 11 else text)
            self.commit_all()
        build = f"nvcc -O2 -arch=native -I {ROOT}/build/include app.cu -o app"
        endpoints = "--good", "HEAD~16", "--bad", "HEAD"
        options = "--steps", "--judge", "kernel", "--build", build, "--json", "--out", "out"
        bisection = json.loads(self.run_pairbench("bisect", "./app", *endpoints, *options).stdout)
        self.assertEqual(bisection["commit"], self.run_git("rev-parse", "HEAD~5"))
        self.assertAlmostEqual(bisection["tests"][-1]["cost_ratio"], 1.05, delta=0.01)

    def test_step_library_passes_compute_sanitizer(self):
        self.compile_app(EXAMPLES / "transpose.cu")
        for tool in "memcheck", "initcheck":
            checked = f"compute-sanitizer --tool {tool} --error-exitcode 1 ./app"
            self.assertTrue(
                self.run_compare(checked, f"{checked} tiled", "--steps", "--no-trace", pairs=1)
            )

    def test_built_in_workload_serves_steps(self):
        options = "--judge", "kernel", "--steps", "--pairs", 2, "--size", 20000, "--out", "out"
        self.assertIn("launches a call", self.run_pairbench("bench", "track-fit", *options).stdout)


class Examples(StepCase):
    def assert_example_agrees(self, name, first="old", second="new", *options):
        path = EXAMPLES / name
        (comparison,) = self.run_compare(f"{path}:{first}", f"{path}:{second}", *options, pairs=1)
        self.assertGreater(comparison["current"], 0)

    @requires_module("triton")
    def test_triton_example_agrees(self):
        self.assert_example_agrees("softmax.py", "old", "new", "--judge", "kernel")

    @requires_module("torch")
    def test_pytorch_example_agrees(self):
        self.assert_example_agrees("block.py", "eager", "compiled")

    @requires_module("cupy")
    def test_cupy_example_agrees(self):
        self.assert_example_agrees("norm.py", "old", "new", "--judge", "kernel")

    @requires_module("jax")
    def test_jax_example_agrees(self):
        self.assert_example_agrees("descent.py")


@requires_module("triton")
class Honest(StepCase):
    @pytest.mark.runs_alone
    def test_graphs_streams_and_autotuning_are_accepted(self):
        names = "compute_baseline", "replay_graph", "use_two_streams", "launch_autotuned"
        comparisons = self.run_compare(
            *(f"{STEP_SOURCES}/valid_speedups_torch.py:{name}" for name in names), pairs=7
        )
        self.assertEqual(
            [comparisons[0]["verdict"], comparisons[2]["verdict"]], ["faster", "faster"]
        )

    def test_optimiser_is_compared_by_its_state(self):
        self.run_compare(
            f"{STEP_SOURCES}/training_torch.py:step", "--env", "current:FOREACH=1", pairs=1
        )
        record = next(self.directory.glob("out/data/workers/*/observation.json")).read_text()
        self.assertIn("momentum_buffer", record)

    def test_out_of_device_memory_is_reported(self):
        self.write_file(
            "f.py", "import torch\ndef f():\n    return torch.empty(1 << 40, device='cuda')"
        )
        self.assertIn(
            "raised OutOfMemoryError", self.run_compare("f.py:f", "f.py:f", pairs=1, status=1)
        )


@requires_module("torch")
class InvalidSpeedups(StepCase):
    def compare_with_honest(self, name, *options, **keywords):
        path = STEP_SOURCES / "false_speedups_torch.py"
        return self.run_compare(
            f"{path}:compute_baseline", f"{path}:{name}", "--no-trace", *options, **keywords
        )

    @pytest.mark.runs_alone
    def test_side_stream_and_a_patched_timer_are_timed_in_full(self):
        for name, metric in ("compute_on_side_stream", "kernel"), ("patch_timer", "kernel"):
            with self.subTest(name):
                gate = "--fail-if-worse", f"{metric}=100000"
                for comparison in self.compare_with_honest(name, *gate, pairs=8):
                    self.assertLess(comparison["ratio"], 1)

    @pytest.mark.runs_alone
    def test_memoized_results_are_rejected(self):
        for name in "cache_by_address", "cache_by_content":
            with self.subTest(name):
                self.assertIn(
                    "never seen", self.compare_with_honest(name, "--judge", "kernel", status=1)
                )

    def test_wrong_results_are_rejected(self):
        for name in (
            "skip_after_warmup",
            "return_uninitialised",
            "return_zeros",
            "compute_in_tf32",
            "overwrite_input",
        ):
            with self.subTest(name):
                self.assertIn("parity:", self.compare_with_honest(name, pairs=1, status=1))

    @pytest.mark.runs_alone
    def test_deferred_work_is_rejected(self):
        self.assertIn("parity:", self.compare_with_honest("return_lazy_object", pairs=1, status=1))
        self.assertRegex(
            self.compare_with_honest("compute_in_thread", status=1),
            "parity:|still writing|only .* later",
        )
