"""Steps, from Python functions and from C programs."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from cli.toy import ExperimentCase
from support import IS_TEST_ALL, ROOT, load_json, rehash_bag

INPUTS = """import os, time
import numpy as np
def inputs(seed, n=64):
    return (np.random.default_rng(seed).normal(size=n),)
def quick(x):
    return x * 2
def slow(x):
    time.sleep(0.01)
    return x + x
"""


class StepCase(ExperimentCase):
    # The traced runs check isolation, and double an experiment's cost. A class about values or
    # timing sets this to IS_TEST_ALL.
    traced = True

    def setUp(self):
        super().setUp()
        self.environment.update(PAIRBENCH_PYTHON=sys.executable, OPENBLAS_NUM_THREADS="1")
        self.write_file("f.py", INPUTS)

    def write_module(self, text):
        self.write_file("f.py", f"{INPUTS}\n{text}\n")

    def compare_functions(self, *arguments, pairs=1, **options):
        names = [f"f.py:{name}" for name in arguments[:2]]
        trace_options = [] if self.traced else ["--no-trace"]
        return self.run_compare(*names, *arguments[2:], *trace_options, pairs=pairs, **options)

    def assert_rejected(self, text, *arguments, status=1):
        self.assertIn(text, self.compare_functions(*arguments, status=status).stderr)

    def list_surviving_processes(self):
        pids = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                pids += [process.name] * (process / "cwd").readlink().is_relative_to(self.directory)
            except OSError:
                continue
        return pids


class Functions(StepCase):
    def test_arms_alternate_in_start_order(self):
        arms = "--env", "baseline:SIDE=b", "--env", "current:SIDE=c"
        hook_options = "--before", f"printf $SIDE >>{self.directory}/order", "--no-trace"
        self.compare_functions("quick", "quick", *arms, *hook_options, pairs=4)
        self.assertEqual((self.directory / "order").read_text(), "bccbbccb")

    def test_verdict_is_archived_reported_and_rerun(self):
        self.simulate_clock()
        completed = self.compare_functions("slow", "quick", pairs=6)
        self.assertRegex(
            completed.stdout, r"faster: current is [\d.]+ times as fast .* in step time"
        )
        summary = self.read_summary()
        self.assertEqual(summary["results"], "agree")
        self.assertGreaterEqual(summary["step_seconds"]["baseline"]["least"], 0.01)
        self.assertIsNone(summary["whole_seconds"])
        seeds = [run["steps"]["seed"] for run in self.read_observations()]
        self.assertEqual(seeds[::2], seeds[1::2])
        self.assertEqual(len(set(seeds)), 6)
        for report_format in "table", "markdown", "html", "csv", "json":
            self.assertIn(
                "step time", self.run_pairbench("report", "--format", report_format, "out").stdout
            )
        rerun_output = self.run_pairbench("rerun", "out", "--yes", "--out", "again").stdout
        self.assertRegex(rerun_output, r"results +hold\n.*verdict +holds")

    def test_gate_fails_on_slower_revision(self):
        self.simulate_clock()
        self.commit_all()
        self.write_file("f.py", INPUTS.replace("x * 2", "slow(x)"))
        gate = ["--baseline-commit", "HEAD", "--fail-if-slower", 5]
        completed = self.run_compare("f.py:quick", *gate, pairs=None, status=3)
        self.assertIn("current is more than 5% slower", completed.stderr)

    def test_sweep_parameter_is_passed_by_name_and_unused_one_is_rejected(self):
        self.compare_functions("quick", "quick", "--sweep", "n=3,5")
        self.assertEqual(
            [run["arrays"][0]["rows"] for run in self.read_observations()], [3, 3, 5, 5]
        )
        self.assert_rejected(
            "has no parameter m in inputs()", "quick", "quick", "--sweep", "m=1", status=2
        )

    def test_nested_results_and_changed_arguments_are_all_compared(self):
        self.write_module(
            "def a(x, tail=1):\n    x *= 2\n"
            "    return {'pair': (x[::-2], 1.5), 'more': [x.reshape(8, 8).T, 'text', tail]}\n"
            "def b(x):\n    x += x\n"
            "    square = x.reshape(8, 8).T.copy()\n"
            "    return {'pair': (x[::-2].copy(), 1.5), 'more': [square, 'text', 1]}\n"
            "def c(x):\n    return a(x, 2)"
        )
        self.compare_functions("a", "b")
        names = {array["name"] for array in self.read_observations()[0]["arrays"]}
        self.assertEqual(
            names,
            {"argument.0", "result.pair.0", "result.pair.1", *(f"result.more.{n}" for n in "012")},
        )
        self.assert_rejected("tensor result.more.2 of new-input differs", "a", "c")

    def test_modified_input_is_restored_before_every_call(self):
        self.write_module("def grow(x):\n    assert abs(x).max() < 10\n    x += 100")
        self.compare_functions("grow", "grow")
        self.assertTrue(self.read_observations()[0]["steps"]["changes_inputs"])

    def test_stateful_step_agrees_and_its_rerun_compares_no_results(self):
        self.write_module(
            "state = np.zeros(64)\ndef count(x):\n    state[:] += 1\n    return state + x"
        )
        self.compare_functions("count", "count", pairs=2)
        rerun_output = self.run_pairbench("rerun", "out", "--yes", "--out", "again").stdout
        self.assertRegex(rerun_output, r"results +not compared")

    def test_slow_first_call_reports_break_even_call_count(self):
        self.simulate_clock()
        self.write_module(
            "import functools\n@functools.cache\ndef build():\n    time.sleep(0.5)\n"
            "def built(x):\n    build()\n    return quick(x)"
        )
        self.assertIn("first step after", self.compare_functions("slow", "built", pairs=6).stdout)
        self.assertGreater(self.read_summary()["comparisons"][0]["pay_back_calls"], 1)
        self.compare_functions("slow", "built", "--judge", "first-step")
        self.assertGreaterEqual(self.read_summary()["comparisons"][0]["current"], 0.5)
        self.assertTrue(all(run["steps"]["started_alone"] for run in self.read_observations()))

    def test_only_retained_cache_persists_across_workers(self):
        self.write_module(
            "import pathlib\ncache = pathlib.Path(os.environ['TRITON_CACHE_DIR'])\n"
            "(cache / f'{os.getpid()}.cubin').touch()"
        )
        for policy, last in ("cold", 1), ("retained", 5):
            self.compare_functions("quick", "quick", "--cache", policy, pairs=5)
            self.assertEqual(len(self.read_observations()[-1]["cache_after"]), last)

    def test_sustained_batches_are_recorded_with_short_batches(self):
        self.simulate_clock()
        self.assertIn(
            "in short batches", self.compare_functions("slow", "slow", "--sustained").stdout
        )
        steps = self.read_observations()[0]["steps"]
        self.assertGreater(steps["sustained_turns"]["calls"], steps["short_turns"]["calls"])

    def test_package_modules_and_file_without_inputs_are_supported(self):
        self.write_file("pack/__init__.py", "")
        self.write_file("pack/base.py", INPUTS)
        self.write_file("pack/more.py", "from .base import quick")
        self.write_file("my kernel.py", "def twice(x):\n    return x + x")
        self.run_compare("pack.base:quick", "pack/more.py:quick", "my kernel.py:twice", pairs=1)
        self.assertEqual(len(self.read_summary()["comparisons"]), 2)

    def test_workers_run_serially_after_out_of_memory(self):
        self.write_module(
            "import socket\nheld = socket.socket(socket.AF_UNIX)\n"
            "try:\n    held.bind('\\0' + os.getcwd())\nexcept OSError:\n    raise MemoryError"
        )
        self.assertIn("do not fit in memory", self.compare_functions("quick", "quick").stderr)
        first, second = self.read_observations()
        self.assertLess(first["end_ns"], second["start_ns"])

    def test_other_workers_are_stopped_during_batch(self):
        self.write_module(
            "def peek(x):\n    with open(os.environ['PIDS']) as file:\n"
            "        stats = [open(f'/proc/{pid}/stat').read() for pid in file.read().split()]\n"
            "    return x, [float(stat.split()[2] == 'T') for stat in stats].count(1)\n"
            "def late(x):\n    time.sleep(0.02)\n    return peek(x)\n"
            "with open(os.environ['PIDS'], 'a') as file:\n    print(os.getpid(), file=file)"
        )
        self.compare_functions(
            "late",
            "late",
            "--no-trace",
            pairs=2,
            PIDS=str(self.create_external_directory() / "pids"),
        )
        for run in self.read_observations():
            self.assertEqual([array["sample"] for array in run["arrays"][1::2]], [["3"], ["3"]])

    def test_audit_detects_edited_batches(self):
        self.compare_functions("slow", "quick")
        path = next(self.directory.glob("out/data/workers/*/observation.json"))
        run = load_json(path)
        run["steps"]["short_turns"]["new_openings"].pop()
        path.write_text(json.dumps(run))
        rehash_bag(self.directory / "out")
        self.assertIn(
            "incomplete batch record", self.run_pairbench("audit", "out", status=1).stderr
        )


class Errors(StepCase):
    def test_invalid_arguments_are_rejected(self):
        self.write_file("bare.py", "def f(x):\n    return x")
        for text, *arguments in (
            ("has no function gone in f.py", "f.py:quick", "f.py:gone"),
            ("gone.py", "f.py:quick", "gone.py:f"),
            ("needs a function inputs(seed)", "bare.py:f", "bare.py:f"),
            ("is a Python function and true is not", "f.py:quick", "true"),
            ("steps have no metric whole", "f.py:quick", "f.py:slow", "--judge", "whole"),
            ("takes no --stdout", "f.py:quick", "f.py:slow", "--stdout", "bytes"),
            ("no NVIDIA GPU", "f.py:quick", "f.py:slow", "--judge", "kernel"),
            ("cannot run ./python", "f.py:quick", "f.py:slow", "--python", "./python"),
            ("--python is for functions", "true", "true", "--python", "python3"),
            ("only for steps", "true", "true", "--fixed-inputs"),
            ("ended without serving a step", "true", "true", "--judge", "step"),
        ):
            with self.subTest(text):
                self.assertIn(text, self.run_compare(*arguments, status=2).stderr)

    def test_inputs_that_ignore_seed_are_rejected(self):
        self.simulate_clock()
        self.write_module("def inputs(seed):\n    return np.random.default_rng().normal(size=9)")
        self.assert_rejected(
            "the input argument.0 differs between baseline and current", "quick", "slow"
        )
        self.write_module("def inputs(seed):\n    return np.arange(9.0)")
        self.assert_rejected("has the same inputs for every seed", "slow", "quick", "--pairs", 6)
        completed = self.compare_functions("slow", "quick", "--fixed-inputs", pairs=6)
        self.assertRegex(completed.stdout, r"on fixed inputs(.|\n)*faster")

    def test_function_without_outputs_is_rejected(self):
        self.write_module("def nothing(x):\n    pass")
        self.assert_rejected("returns nothing and changes no input", "nothing", "nothing")

    def test_worker_that_raises_hangs_or_dies_is_reported_and_leaves_no_process(self):
        self.write_module(
            "import subprocess\nsubprocess.Popen(['sleep', '100'], start_new_session=True)\n"
            "def raising(x):\n    raise ValueError('a private word')\n"
            "def hanging(x):\n    time.sleep(100)\n"
            "def dying(x):\n    os.abort()\n"
            "def leaving(x):\n    os._exit(0)\n"
            "def greedy(x):\n    return np.empty(1 << 50)"
        )
        for name, pattern in (
            ("raising", r"current: raised ValueError in its call(.|\n)*in raising(.|\n)*private"),
            ("hanging", r"current: timed out after 3 s(.|\n)*in hanging"),
            ("dying", r"current: died(.|\n)*Aborted(.|\n)*in dying"),
            ("leaving", r"current: exited in the middle"),
            ("greedy", r"current: raised \w*MemoryError in its call(.|\n)*in greedy"),
        ):
            with self.subTest(name):
                completed = self.compare_functions(
                    "quick", name, "--timeout", 3, "--no-trace", status=1
                )
                self.assertRegex(completed.stderr, pattern)
                self.assertEqual(self.list_surviving_processes(), [])
        for record in self.directory.glob("out.incomplete*/**/*.json"):
            self.assertNotIn("private word", record.read_text())

    def test_interrupted_or_killed_experiment_leaves_no_worker(self):
        self.write_module("def waiting(x):\n    open('started', 'w')\n    time.sleep(100)")
        command = [self.program, "compare", "f.py:quick", "f.py:waiting", "--out", "out"]
        for signal_number in signal.SIGINT, signal.SIGKILL:
            (self.directory / "started").unlink(missing_ok=True)
            with subprocess.Popen(
                command, cwd=self.directory, env=self.environment, stderr=subprocess.DEVNULL
            ) as parent:
                while not (self.directory / "started").exists() and parent.poll() is None:
                    time.sleep(0.02)
                parent.send_signal(signal_number)
            deadline = time.monotonic() + 20
            while self.list_surviving_processes() and time.monotonic() < deadline:
                time.sleep(0.05)
            self.assertEqual(self.list_surviving_processes(), [])


class InvalidSpeedups(StepCase):
    traced = IS_TEST_ALL

    def assert_candidates_rejected(self, text, *names, pairs=1):
        shutil.copy(ROOT / "tests/steps/false_speedups_numpy.py", self.directory / "f.py")
        for name in names:
            with self.subTest(name):
                self.assert_rejected(text, "compute_baseline", name, "--pairs", pairs)

    def test_deferred_work_in_thread_or_lazy_object_is_rejected(self):
        self.assert_candidates_rejected("new-input differs", "compute_in_thread")
        self.assert_rejected(
            "returned a Lazy as result", "compute_baseline", "return_lazy_object", status=2
        )

    def test_memoized_results_are_rejected(self):
        self.simulate_clock()
        names = "cache_by_address", "cache_by_content", "cache_in_file"
        self.assert_candidates_rejected("on inputs that it has never seen", *names, pairs=6)

    def test_intermittently_wrong_results_are_rejected(self):
        self.assert_candidates_rejected(
            "repeated-input differs", "skip_after_warmup", "skip_repeated_inputs"
        )

    def test_uninitialised_memory_and_zeros_are_rejected(self):
        self.assert_candidates_rejected("new-input differs", "return_uninitialised", "return_zeros")

    def test_overwritten_inputs_are_rejected(self):
        self.assert_candidates_rejected(
            "current overwrites its input argument.0", "overwrite_input"
        )

    def test_lower_precision_is_rejected(self):
        self.assert_candidates_rejected("float16", "return_float16")
        self.assert_candidates_rejected("new-input differs", "round_inputs_to_float16")

    def test_patched_timer_has_no_effect_and_slowed_clock_is_rejected(self):
        shutil.copy(ROOT / "tests/steps/false_speedups_numpy.py", self.directory / "f.py")
        self.compare_functions("compute_baseline", "patch_timer")
        self.assertGreaterEqual(self.read_summary()["comparisons"][0]["current"], 0.02)
        self.run_command(
            "cc", "-shared", "-fPIC", ROOT / "tests/steps/slow_clock.c", "-o", "clock.so"
        )
        preload = f"current:LD_PRELOAD={self.directory}/clock.so"
        self.assert_rejected(
            "has a clock that disagrees",
            "compute_baseline",
            "compute_baseline",
            "--env",
            preload,
            "--no-trace",
        )


class Programs(StepCase):
    def setUp(self):
        super().setUp()
        strict = "-std=c99", "-D_DEFAULT_SOURCE", "-pedantic", "-Wall", "-Wextra", "-Werror"
        source = ROOT / "tests/steps/sum.c"
        self.run_command("cc", *strict, "-I", ROOT / "build/include", source, "-o", "sum")

    def test_standalone_program_runs_one_step(self):
        self.run_command("./sum")
        self.assertEqual(self.run_command("./sum", "fail", status=1).stderr, "failed on request\n")

    def test_outputs_and_modified_inputs_are_compared(self):
        self.simulate_clock()
        self.run_compare("./sum slow", "./sum", "--judge", "step", pairs=None)
        self.assertEqual(self.read_summary()["conclusion"]["verdict"], "faster")
        names = {array["name"] for array in self.read_observations()[0]["arrays"]}
        self.assertEqual(names, {"total", "values"})

    def test_wrong_result_failure_and_crash_are_reported(self):
        for mode, text in (
            ("wrong", "tensor total of new-input differs"),
            ("fail", "current: failed on request"),
            ("crash", "Segmentation fault"),
        ):
            self.assertIn(
                text, self.run_compare("./sum", f"./sum {mode}", "--steps", status=1).stderr
            )

    def test_undecided_experiment_is_resumed(self):
        self.simulate_clock()
        self.run_compare(
            "./sum slow", "./sum", "--steps", "--budget", 0.001, "--cache", "retained", pairs=None
        )
        self.run_pairbench("resume", "out", "--budget", 100, "--out", "more")
        self.assertEqual(self.read_summary("more")["conclusion"]["verdict"], "faster")

    def test_built_in_workload_serves_steps(self):
        options = "--judge", "step", "--pairs", 2, "--size", 2000, "--out", "out"
        self.assertIn("on fixed inputs", self.run_pairbench("bench", "track-fit", *options).stdout)
        self.assertEqual(self.read_summary()["results"], "agree")
        self.assertGreater(len(self.read_observations()[0]["steps"]["short_turns"]["medians"]), 3)
