"""For every launch mechanism, kernel time is either correct or reported as unknown."""

import pytest

from gpu.test_steps import STEP_SOURCES, StepCase, requires_module
from support import ROOT

MODES = {"step": ["--steps"], "command": []}

HOST_CALLBACK = """import ctypes, torch
driver = ctypes.CDLL("libcuda.so.1")
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
def inputs(seed):
    return (torch.randn(2048, 2048, device="cuda"),)
def step(x):
    product = x @ x
    assert driver.cuLaunchHostFunc(None, callback, None) == 0
    return product
"""


class Launches(StepCase):
    def compile_program(self, name, *options):
        source, include = STEP_SOURCES / "launching.cu", ROOT / "build/include"
        self.run_command("nvcc", "-O2", "-arch=native", "-I", include, source, *options, "-o", name)

    @pytest.mark.runs_alone
    def test_every_iteration_of_a_while_node_counts(self):
        self.compile_program("app")
        for mode, options in MODES.items():
            with self.subTest(mode):
                comparisons = self.run_compare(
                    "./app", "./app while", *options, "--judge", "kernel", pairs=2
                )
                self.assertAlmostEqual(comparisons[0]["ratio"], 1, delta=0.15)

    def test_launches_from_the_device_make_kernel_time_unknown(self):
        self.compile_program("app", "-rdc=true")
        self.compile_program("parent", "-rdc=true", "-DCHILD_KERNELS")
        for mode, options in MODES.items():
            self.run_compare("./app", "./app", *options, "--judge", "kernel", pairs=1)
            for command in "./parent", "./app device-graph":
                with self.subTest(mode, command=command):
                    arguments = "compare", "./app", command, *options, "--pairs", 1, "--out", "out"
                    table = " ".join(self.run_pairbench(*arguments).stdout.split())
                    if mode == "command":
                        self.assertRegex(table, "unknown: .*launched from the device")
                    completed = self.run_pairbench(*arguments, "--judge", "kernel", status=1)
                    self.assertIn("launched from the device", completed.stderr)

    @requires_module("torch")
    def test_python_host_callback_does_not_deadlock_the_device_wait(self):
        self.write_file("f.py", HOST_CALLBACK)
        self.assertTrue(self.run_compare("f.py:step", "f.py:step", "--timeout", 60, pairs=1))
