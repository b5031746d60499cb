"""What is compared of a step's results and arguments, and how the arguments are restored."""

import collections
import gzip
import re
import shutil

from cli.test_steps import StepCase
from support import IS_TEST_ALL, ROOT

CASES = ROOT / "tests/steps/numpy_cases.py"


class CaseFile(StepCase):
    traced = IS_TEST_ALL

    def run_case(self, case, *arguments, **options):
        shutil.copy(CASES, self.directory / "f.py")
        self.seed_log = self.create_external_directory() / "seeds"
        return self.compare_functions(*arguments, CASE=case, SEED_LOG=str(self.seed_log), **options)

    def count_repeated_preparations(self):
        return max(collections.Counter(self.seed_log.read_text().splitlines()).values())


class Results(CaseFile):
    def test_equal_results_agree(self):
        self.run_case("results", "return_reference", "return_equal")

    def test_each_differing_result_is_reported(self):
        names = set(re.findall(r'^    "(\w+)": lambda x', CASES.read_text(), re.M))
        self.assertGreater(len(names), 20)
        # A message has at most 30 diagnostics, so each run ignores the results reported so far.
        ignored = []
        while names:
            completed = self.run_case(
                "results", "return_reference", "return_different", *ignored, status=1
            )
            reported = set(re.findall(r"result\.(\w+)", completed.stderr))
            self.assertTrue(reported, completed.stderr)
            ignored += [f"--ignore=result.{name}" for name in reported]
            names -= {"linked_list" if name == "deep" else name for name in reported}

    def test_lazy_results_are_rejected(self):
        self.write_module(
            "def generator(x):\n    return 1, (v for v in x)\n\nlater = lambda x: lambda: x"
        )
        self.assert_rejected("returned a generator as result.1", "generator", "generator", status=2)
        self.assert_rejected("returned a function as result", "later", "later", status=2)

    def test_strings_are_excluded_from_archives_and_messages(self):
        self.write_module(
            "def a(x, word='CANARY'):\n"
            "    keyed = {'CANARY 1': 1, 'CANARY1234567890abc': 2}\n"
            "    return x, word, word.encode(), np.array([word]), keyed\n"
            "def b(x):\n    return a(x, 'CANARY!')"
        )
        texts = [
            self.compare_functions("a", "a").stdout,
            self.compare_functions("a", "b", status=1).stderr,
        ]
        self.assertIn("result.1", texts[1])
        for path in filter(lambda path: path.is_file(), self.directory.glob("out*/**/*")):
            content = path.read_bytes()
            texts.append(str(gzip.decompress(content) if path.suffix == ".gz" else content))
        self.assertNotRegex("".join(texts), r'CANARY|"67",\\n *"65",\\n *"78"')

    def test_differences_of_layout_are_reported(self):
        self.write_module(
            "def copy(x):\n    return x.reshape(8, 8).T.copy()\n"
            "def view(x):\n    return x.reshape(8, 8).T"
        )
        expected = (
            "result in current (not contiguous, with byte strides 8 64, an alias of argument.0)"
        )
        self.assertIn(expected, self.compare_functions("copy", "view").stdout)
        self.assertNotIn("properties", self.compare_functions("view", "view").stdout)


class Arguments(CaseFile):
    def test_changes_are_undone_without_new_inputs(self):
        self.run_case("undone", "change_state", "change_state")
        self.assertLessEqual(self.count_repeated_preparations(), 2)

    def test_changes_that_cannot_be_undone_get_new_inputs(self):
        self.run_case("regenerated", "change_state", "change_state")
        self.assertGreater(self.count_repeated_preparations(), 2)

    def test_every_change_is_compared(self):
        for case in "undone", "regenerated":
            message = self.run_case(case, "change_state", "keep_state", status=1).stderr
            self.assertRegex(message, r"parity: .*argument\.1\.")

    def test_change_that_depends_on_the_values_is_restored(self):
        self.write_module(
            "def clip(x):\n    first = x[0]\n    assert first != 1\n"
            "    if first > 1:\n        x[0] = 1\n    return x * first"
        )
        self.compare_functions("clip", "clip", pairs=4)

    def test_opaque_argument_is_rejected_unless_ignored(self):
        self.write_module(
            "def inputs(seed):\n    return seed, {'stream': (n for n in range(9))}\n"
            "def read(seed, source):\n    assert next(source['stream']) == 0\n    return seed"
        )
        self.assert_rejected("has a generator as argument.1.stream", "read", "read", status=2)
        completed = self.compare_functions("read", "read", "--ignore", "argument.1.stream")
        self.assertIn("ignored: argument.1.stream", completed.stdout)

    def test_unrestorable_global_state_is_rejected(self):
        self.write_module(
            "source = iter(range(10**9))\ndef inputs(seed):\n    return seed, source\n"
            "def read(seed, source):\n    return seed + next(source)"
        )
        self.assert_rejected(
            "changes argument.1.state, which cannot be restored", "read", "read", status=2
        )


class NegativeControl(StepCase):
    traced = IS_TEST_ALL

    def test_outputs_independent_of_inputs_are_rejected(self):
        self.write_module(
            "def saturated(x):\n    return np.tanh(1e30 * x * x)\n"
            "def coarse(x):\n    return np.float16(1000 + x.mean())\n"
            "def invalid(x):\n    return x, x * np.nan"
        )
        for name in "saturated", "coarse":
            self.assert_rejected(
                "outputs for other inputs pass the comparison (result)", name, name
            )
        self.assert_rejected("other inputs pass", "saturated", "saturated", "--fixed-inputs")
        self.assert_rejected(
            "all 64 values of tensor result.1 of new-input are NaN", "invalid", "invalid"
        )

    def test_boolean_output_passes_and_constant_outputs_are_reported(self):
        self.write_module("def sign(x):\n    return bool(x[0] > 0), np.ones(3)")
        self.assertIn(
            "also equal for other inputs: result.1", self.compare_functions("sign", "sign").stdout
        )

    def test_zero_outputs_are_rejected_without_negative_control(self):
        self.write_module("def inputs():\n    return np.zeros(9)")
        self.assert_rejected("hold only zeros", "quick", "quick", "--fixed-inputs")

    def test_audit_requires_negative_control(self):
        self.compare_functions("quick", "quick")
        self.edit_observations(lambda run: run.pop("control", None))
        self.assertIn("negative control", self.run_pairbench("audit", "out", status=1).stderr)


class Costs(StepCase):
    traced = IS_TEST_ALL

    def get_step_seconds(self, name):
        self.simulate_clock()
        self.compare_functions(name, name)
        return self.read_summary()["comparisons"][0]["current"]

    def test_cost_in_every_twentieth_call_counts(self):
        self.write_module(
            "import itertools\ncalls = itertools.count(1)\n"
            "def stall(x):\n    time.sleep(0.005 if next(calls) % 20 else 0.4)\n    return x"
        )
        self.assertGreater(self.get_step_seconds("stall"), 0.01)

    def test_destructor_deferred_by_reference_cycle_is_timed(self):
        self.write_module(
            "class Buffer:\n    def __del__(self):\n        time.sleep(0.01)\n"
            "def leak(x):\n    time.sleep(0.001)\n    buffer = Buffer()\n"
            "    buffer.owner = buffer\n    return x"
        )
        self.assertGreater(self.get_step_seconds("leak"), 0.009)

    def test_binding_creates_no_cyclic_garbage(self):
        self.write_module("def grow(x):\n    x += 1\n    return {'x': x, 'n': [1, 2.0]}")
        self.compare_functions("grow", "grow")
        for run in self.read_observations():
            self.assertEqual(run["steps"]["short_turns"]["collection_seconds"], 0)

    def test_crash_is_not_retried_as_out_of_memory(self):
        self.write_module(
            "import sys\nprint('hint: if you run out of memory, lower n', file=sys.stderr)\n"
            "def is_first():\n    return not os.path.exists('once') and open('once', 'w')\n"
            "def raising(x):\n    if is_first():\n        raise IndexError('out of memory')\n"
            "    return x\n"
            "def aborting(x):\n    if is_first():\n        os.abort()\n    return x"
        )
        for name in "raising", "aborting":
            (self.directory / "once").unlink(missing_ok=True)
            self.assertNotIn("do not fit", self.compare_functions("quick", name, status=1).stderr)

    def test_workers_run_serially_on_exclusive_gpu(self):
        self.mock_gpu()
        self.write_module(
            "import socket\nheld = socket.socket(socket.AF_UNIX)\nheld.bind('\\0' + os.getcwd())"
        )
        self.compare_functions("quick", "quick", pairs=2, COMPUTE_MODE="3")
        runs = self.read_observations()
        self.assertTrue(
            all(a["end_ns"] < b["start_ns"] for a, b in zip(runs, runs[1:], strict=False))
        )
