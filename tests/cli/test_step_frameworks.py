"""The state and results of steps that use PyTorch, JAX, pandas and SciPy."""

import os
import shutil
import unittest

from cli.test_steps import StepCase
from support import RELEASE, ROOT

PYTHON = os.environ.get("TORCH_PYTHON")


@unittest.skipUnless(
    PYTHON, "set TORCH_PYTHON to an interpreter with torch, transformers, jax, pandas and scipy"
)
class Frameworks(StepCase):
    program = RELEASE / "pairbench"

    def check_case(self, name, *wrong_outputs):
        """Case `name` agrees with its correct variant; the wrong one differs in `wrong_outputs`."""
        shutil.copy(ROOT / "tests/steps/framework_cases.py", self.directory / "f.py")
        options = "--python", PYTHON, "--no-trace", "--env", f"CASE={name}", "--env"
        self.compare_functions("step", "step", *options, "current:FOREACH=1")
        message = self.compare_functions(
            "step", "step", *options, "current:WRONG=1", status=1
        ).stderr
        for output in wrong_outputs:
            self.assertRegex(message, f"parity: .*{output}")

    def test_gradients_optimizer_state_and_attributes_are_restored(self):
        self.check_case("training", "argument.0.step_count")

    def test_gradients_behind_a_consumed_graph_are_compared(self):
        self.check_case("graph", "argument.0.leaves.0.grad")

    def test_sparse_nested_and_narrow_tensors_are_compared(self):
        self.check_case("kinds", "result.sparse", "result.csr")

    def test_language_model_output_and_cache_are_compared(self):
        self.check_case("language_model", r"result\.\w+\.layers\.1\.keys")

    def test_jax_dataclasses_are_donated_restored_and_compared(self):
        self.check_case("jax", "result.weights")

    def test_data_frames_and_sparse_matrices_are_restored_and_compared(self):
        self.check_case("tables", "argument.1.data", "result.1.data")
