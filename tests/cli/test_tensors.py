"""--tensors, on files that NumPy and safetensors wrote."""

import json
import random
import shutil

import numpy

from cli.toy import ExperimentCase
from support import ROOT, load_json, rehash_bag

FIXTURES = ROOT / "tests/fixtures/tensors"
TYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16"


class TensorCase(ExperimentCase):
    def compare_files(self, first, second, *options, status=0):
        commands = [f"cp '{path}' made" for path in (first, second)]
        return self.run_compare(
            *commands, "--tensors", "made", *options, pairs=1, status=status
        ).stderr

    def compare_arrays(self, first, second, *options, **expected):
        for name, value in ("a", first), ("b", second):
            with open(self.directory / name, "wb") as file:
                if isinstance(value, dict):
                    (numpy.savez if name == "a" else numpy.savez_compressed)(file, **value)
                else:
                    numpy.save(file, value)
        return self.compare_files("a", "b", *options, **expected)


class Formats(TensorCase):
    def test_mismatch_index_is_reported_for_any_type_rank_layout_and_byte_order(self):
        rng = random.Random(1)
        numpy_rng = numpy.random.default_rng(1)

        def randomize_layout(array):
            dtype = array.dtype.newbyteorder(rng.choice("<>"))
            return numpy.array(array, dtype=dtype, order=rng.choice("CF"))

        for trial in range(3):
            first, same, wrong, indices = {}, {}, {}, {}
            for dtype in TYPES.split():
                shape = [rng.randint(1, 9) for _ in range(rng.randint(0, 5))]
                shape = (
                    [(900, 701), (37, 150, 130), (3, 2, 70001)][trial] if dtype == "f4" else shape
                )
                array = numpy.array(numpy_rng.integers(1, 9, shape)).astype(dtype)
                name = array.dtype.name
                first[name], same[name], wrong[name] = (
                    randomize_layout(array),
                    randomize_layout(array),
                    randomize_layout(array),
                )
                indices[name] = tuple(rng.randrange(extent) for extent in shape)
                wrong[name][indices[name]] = 0
            self.compare_arrays(first, same)
            log = self.compare_arrays(first, wrong, status=1)
            for name, position in indices.items():
                index = position[0] if len(position) == 1 else position
                self.assertRegex(log, f"tensor {name} of made differs in 1 of {first[name].size} ")
                self.assertIn(f"index {index} is [{int(first[name][position].real)}", log)

    def test_files_from_safetensors_and_ml_dtypes_are_compared(self):
        for name, tensors, threes in (
            ("every.safetensors", 13, 11),
            ("small.npz", 3, 2),
            ("bfloat16.npy", 1, 1),
        ):
            self.compare_files(FIXTURES / f"right-{name}", FIXTURES / f"right-{name}")
            log = self.compare_files(
                FIXTURES / f"right-{name}", FIXTURES / f"wrong-{name}", status=1
            )
            self.assertEqual(log.count("differs in 1 of 24 values (4.17%)"), tensors)
            self.assertEqual(
                log.count("index (1, 2) is [0] in baseline but [3] in current"), threes
            )

    def test_names_types_and_shapes_must_match(self):
        ones = numpy.ones((2, 3), "f4")
        for other, cause in (ones.T, "float32[3, 2]"), (ones.astype("f2"), "float16[2, 3]"):
            self.assertIn(cause, self.compare_arrays(ones, other, status=1))
        self.assertIn(
            "made.y is nothing", self.compare_arrays({"x": ones}, {"x": ones, "y": ones}, status=1)
        )
        self.compare_arrays({"x": ones, "t": ones}, {"x": ones, "t": 2 * ones.T}, "--ignore", "t")

    def test_pickles_and_corrupt_files_are_rejected(self):
        numpy.save(self.directory / "objects.npy", numpy.array([{}]))
        numpy.save(self.directory / "fields.npy", numpy.zeros(2, "f4,i4"))
        whole = (FIXTURES / "right-bfloat16.npy").read_bytes()
        for path, cause in (
            ("objects.npy", "pickle"),
            (FIXTURES / "pickle.pt", "pickle"),
            (self.write_file("old.pt", b"\x80\x02}q\x00."), "pickle"),
            ("fields.npy", "structured"),
            (self.write_file("cut", whole[:-1]), "not the size"),
            (self.write_file("twice", whole * 2), "not the size"),
            (
                self.write_file("short", (FIXTURES / "right-every.safetensors").read_bytes()[:-1]),
                "may be truncated",
            ),
            (self.write_file("text", "1,2,3"), "not a .npy"),
        ):
            self.assertIn(cause, self.compare_files(path, path, status=1))


class Tolerances(TensorCase):
    def setUp(self):
        super().setUp()
        numpy_rng = numpy.random.default_rng(2)
        self.a, self.b = numpy_rng.standard_normal((2, 256, 256)).astype("f4")
        self.product = self.a @ self.b

    def test_different_summation_order_agrees(self):
        for dtype in "f2", "f4":
            parts = sum(self.a[:, i : i + 8] @ self.b[i : i + 8] for i in range(0, 256, 8))
            self.compare_arrays(self.product.astype(dtype), parts.astype(dtype))

    def test_zeros_dropped_term_wrong_row_and_lower_precision_disagree(self):
        wrong_row = self.product.copy()
        wrong_row[7] = wrong_row[8]
        halved = self.a.astype("f2").astype("f4") @ self.b.astype("f2").astype("f4")
        for wrong in 0 * self.product, self.a[:, 1:] @ self.b[1:], wrong_row, halved:
            for scale in 1, 1e-8:
                self.assertIn(
                    "tensor made differs",
                    self.compare_arrays(self.product * scale, wrong * scale, status=1),
                )

    def test_large_mask_values_hide_no_mismatch(self):
        masked = numpy.where(self.a > 0, self.product, -1e9).astype("f4")
        self.compare_arrays(masked, numpy.where(self.a > 0, 0, masked), status=1)

    def test_moderate_mask_or_a_few_outliers_hide_no_error_in_the_other_values(self):
        masked = numpy.where(self.a > 0, self.b, -9999).astype("f2")
        outliers = self.b.astype("f2")
        outliers.flat[::4096] = 60000
        for expected in masked, outliers:
            self.compare_arrays(expected, numpy.nextafter(expected, numpy.float16(0)))
            self.compare_arrays(
                expected, numpy.where(abs(expected) < 9, expected / 2, expected), status=1
            )

    def test_summary_names_ignored_tensors_and_given_tolerances(self):
        self.compare_arrays(
            {"größe": self.a, "time": self.a},
            {"größe": self.a, "time": self.b},
            "--ignore",
            "time",
            "--relative",
            "größe=0.01",
        )
        parity = self.run_pairbench("audit", "out").stdout
        self.assertRegex(parity, r"(?s)parity .*ignored.*time")
        self.assertRegex(parity, r"(?s)parity .*größe")

    def test_audit_detects_missing_and_renamed_evidence(self):
        self.compare_arrays({"a": self.a, "b": self.b}, {"a": self.a, "b": self.b})
        for edit in (
            lambda run: run["arrays"][0].update(name="renamed"),
            lambda run: run["arrays"].pop(),
            lambda run: run.pop("arrays"),
        ):
            self.edit_observations(edit)
            self.assertIn("evidence", self.run_pairbench("audit", "out", status=1).stderr)

    def test_nan_and_each_infinity_match_only_themselves(self):
        nonfinite = numpy.array([numpy.nan, numpy.inf, -numpy.inf, 1])
        self.compare_arrays(nonfinite, nonfinite)
        self.assertIn(
            "differs in 4 of 4",
            self.compare_arrays(nonfinite, numpy.roll(nonfinite, 1), "--relative", 0.5, status=1),
        )

    def test_large_integers_are_exact(self):
        large = numpy.array([2**63 - 1, 5])
        self.assertIn("[9223372036854775806]", self.compare_arrays(large, large - [1, 0], status=1))

    def test_given_tolerance_replaces_the_default_unless_zeros_would_agree(self):
        self.compare_arrays(self.product, self.product * 1.01, "--relative", 0.02)
        self.assertIn(
            "zeros would agree",
            self.compare_arrays(self.a / 1e3, 0 * self.a, "--absolute", 0.01, status=1),
        )
        self.assertIn("all empty", self.compare_arrays(self.a[:0], self.a[:0], status=1))

    def test_audit_rechecks_archived_sample(self):
        self.compare_arrays(self.product, self.product)
        for change, cause in (
            (lambda array: array["sample"].__setitem__(3, "1e9"), "contradict its 0 mismatches"),
            (lambda array: array["comparison"].update(error=1), "lower precision"),
            (lambda array: array.pop("comparison"), "was not compared"),
        ):
            shutil.copytree(self.directory / "out", self.directory / "edited", dirs_exist_ok=True)
            path = self.directory / "edited/data/workers/00001/observation.json"
            observation = load_json(path)
            change(observation["arrays"][0])
            path.write_text(json.dumps(observation))
            rehash_bag(self.directory / "edited")
            self.assertIn(cause, self.run_pairbench("audit", "edited", status=1).stderr)
