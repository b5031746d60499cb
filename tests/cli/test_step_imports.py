"""Each arm of a step runs the intended code, with the intended interpreter."""

import os
import shutil
import sys

from cli.test_steps import INPUTS, StepCase
from support import ROOT

# More interpreters with NumPy, separated by colons, such as the oldest and newest supported ones.
INTERPRETERS = [sys.executable, *filter(None, os.environ.get("OTHER_PYTHONS", "").split(":"))]

PROCESS_POOL = """import concurrent.futures, multiprocessing
context = multiprocessing.get_context(os.environ["START_METHOD"])
pool = concurrent.futures.ProcessPoolExecutor(1, mp_context=context)
def in_child(x):
    return pool.submit(quick, x).result()
"""
CALLER = """import functools, pairbench
def inputs(seed):
    return (seed,)
def scale(n, factor=2):
    return n * factor + OFFSET
OFFSET = 0
partial = functools.partial(scale, factor=2)
if __name__ == "__main__":
    CHANGE
    pairbench.compare("caller.py:scale", FUNCTION, pairs=1, no_trace=True)
"""


class Modules(StepCase):
    def test_no_arm_imports_module_from_baseline_directory(self):
        self.write_file("old/helper.py", "FACTOR = 2\n")
        self.write_file("old/step.py", f"{INPUTS}import helper\nf = lambda x: x * helper.FACTOR\n")
        self.write_file(
            "new/step.py", "def f(x):\n    import helper\n    return x * helper.FACTOR\n"
        )
        completed = self.run_compare("old/step.py:f", "new/step.py:f", pairs=1, status=1)
        self.assertIn("No module named 'helper'", completed.stderr)
        self.write_file("new/helper.py", "FACTOR = 3\n")
        completed = self.run_compare("old/step.py:f", "new/step.py:f", pairs=1, status=1)
        self.assertIn("differs", completed.stderr)


class Interpreters(StepCase):
    def test_each_arm_can_have_its_own_interpreter(self):
        python = self.create_venv(self.create_external_directory())
        self.write_module("import sys\nget_prefix = lambda x: (x, sys.prefix)")
        for option in f"--python=current:{python}", f"--env=baseline:PAIRBENCH_PYTHON={python}":
            self.assert_rejected("result.1", "get_prefix", "get_prefix", option)
        self.compare_functions("get_prefix", "get_prefix", f"--python={python}")
        self.assert_rejected("names no arm", "quick", "quick", f"--python=3:{python}", status=2)

    def test_step_may_start_children_by_any_method(self):
        self.write_module(PROCESS_POOL)
        for python in INTERPRETERS:
            for method in "spawn", "forkserver":
                self.compare_functions("quick", "in_child", "--python", python, START_METHOD=method)

    def test_safe_path_and_undefined_annotations_are_accepted(self):
        for python in INTERPRETERS:
            is_lazy = self.run_command(
                python, "-c", "import sys; print(sys.version_info >= (3, 14))"
            )
            annotation = "Undefined" if is_lazy.stdout == "True\n" else "'Undefined'"
            self.write_file("helper.py", "FACTOR = 2\n")
            self.write_file(
                "f.py",
                "import helper\n"
                f"def inputs(seed: {annotation}):\n    return [seed]\n"
                f"def scale(n: {annotation}):\n    return n * helper.FACTOR\n",
            )
            self.compare_functions("scale", "scale", "--python", python, PYTHONSAFEPATH="1")


class FromPython(StepCase):
    def setUp(self):
        super().setUp()
        site = self.create_external_directory()
        shutil.copytree(ROOT / "python/pairbench", site / "pairbench")
        (site / "pairbench/tree").symlink_to(ROOT)
        self.environment["PYTHONPATH"] = str(site)

    def run_caller(self, change, function, status):
        self.write_file("caller.py", CALLER.replace("CHANGE", change).replace("FUNCTION", function))
        return self.run_command(sys.executable, "caller.py", status=status).stderr

    def test_object_that_differs_from_its_import_is_rejected(self):
        self.run_caller("pass", "scale", 0)
        self.assertIn("the global OFFSET", self.run_caller("OFFSET = 1", "scale", 1))
        self.assertIn("differs from", self.run_caller("scale.__defaults__ = (3,)", "scale", 1))
        redefinition = "def scale(n): return n"
        self.assertIn("no worker could import it", self.run_caller(redefinition, "scale", 1))

    def test_workers_inherit_sys_path_of_caller(self):
        """Pytest's `pythonpath` setting extends sys.path in this way."""
        self.write_file("src/library.py", "def double(n):\n    return 2 * n\n")
        self.write_file(
            "steps.py",
            "from library import double\ninputs = lambda seed: (seed,)\n"
            "def step(n):\n    return double(n)\n",
        )
        script = (
            "import sys; sys.path.insert(0, 'src'); import pairbench, steps; "
            "pairbench.compare(steps.step, steps.step, pairs=1)"
        )
        self.run_command(sys.executable, "-c", script)
