"""track-fit, seed-finding, geodetic and raytrace, through their CPU programs."""

import math
import random
import struct
import unittest
from collections import Counter

from cli.plain_seeds import find_seeds
from support import PROGRAMS, RELEASE, ROOT, generate_room_scan
from workloads import EXPECTED, GRID, WorkloadCase, read_csv

HELMERT = "598.1,73.7,418.2,0.202,0.045,-2.455,6.7"


class TrackFit(WorkloadCase):
    def test_fits_match_reference_cases(self):
        self.check_track_cases(PROGRAMS / "track-fit-cpu")

    def test_simulated_tracks_fit_well_for_any_thread_count(self):
        result, fits = self.run_workload(PROGRAMS / "track-fit-cpu", "--size", 3001)
        self.assertEqual((sum(result["work"]["by_hits"]), result["unfitted"]), (3001, 0))
        self.assertAlmostEqual(
            sum(fit["chi2"] for fit in fits if fit["pt"] > 30)
            / sum(fit["pt"] > 30 for fit in fits),
            0.9,
            delta=0.3,
        )
        self.assertEqual(
            self.run_workload(PROGRAMS / "track-fit-cpu", "--size", 3001, OMP_NUM_THREADS="3")[1],
            fits,
        )

    def test_straight_track_is_counted_as_unfitted_and_invalid_tracks_are_rejected(self):
        header = (EXPECTED / "track-fit-cases.csv").read_text().split("\n")[0]
        names = "n_fit,n_hits,b," + ",".join(header.split(",")[43:70])
        hits = "".join(f",{r},0,{r},1,0,1,0,0,1" for r in (1, 2, 3))
        self.write_file("t.csv", f"id,{names}\n9007199254740,3,3,0.0114{hits}\n")
        result, (fit,) = self.run_workload(PROGRAMS / "track-fit-cpu", "--input", "t.csv")
        self.assertTrue(result["unfitted"] == 1 and math.isnan(fit["pt"]))
        self.assertEqual(fit["id"], 9007199254740)
        ids = ["18446744073709551615", "9007199254740993", "007", "-5", "run7:evt-12", "1e3"]
        self.write_file(
            "t.csv", f"ID,{names}\n" + "".join(f"{id},3,3,0.0114{hits}\n" for id in ids)
        )
        self.run_command(PROGRAMS / "track-fit-cpu", "--input", "t.csv", "--output", "o.csv")
        rows = (self.directory / "o.csv").read_text().splitlines()[1:]
        self.assertEqual([row.split(",")[0] for row in rows], ids)
        self.write_file("t.csv", f"id,{names}\n=1+1,3,3,0.0114{hits}\n")
        completed = self.run_command(PROGRAMS / "track-fit-cpu", "--input", "t.csv", status=2)
        self.assertIn("its id is not", completed.stderr)
        for start, cause in (
            ("3,4,0.0114", "hit 4 lacks"),
            ("3,3,3.8", "GeV/cm"),
            ("7,8,0.01", "n_fit must"),
        ):
            self.write_file("t.csv", f"{names}\n{start}{hits}\n")
            self.assertIn(
                cause,
                self.run_command(PROGRAMS / "track-fit-cpu", "--input", "t.csv", status=2).stderr,
            )


class SeedFinding(WorkloadCase):
    def test_seeds_match_reference_event(self):
        self.check_reference_event(PROGRAMS / "seed-finding-cpu")

    def test_dense_event_matches_python_implementation(self):
        branch_counts = Counter()
        expected = list(find_seeds(self.write_dense_event(), 250, branch_counts))
        self.assertTrue(
            all(branch_counts[branch] for branch in (0, 200, 400, "overflow")), branch_counts
        )
        _, seeds = self.run_workload(
            PROGRAMS / "seed-finding-cpu", "--input", "dense.csv", "--radius", 250
        )
        self.assert_same_seeds(seeds, expected)

    def test_custom_hooks_are_compiled_in_and_can_reject_seeds(self):
        """With a bonus of 100, the acceptance hook rejects some seeds."""
        self.write_file(
            "hooks.h",
            (ROOT / "kernels/seed-finding/hooks.h").read_text().replace("? 400.0F :", "? 100.0F :"),
        )
        program = self.directory / "bin/seed-finding-cpu"
        flags = f"CPPFLAGS=-DSEED_HOOKS='\"{self.directory}/hooks.h\"'"
        self.run_command("make", f"BUILD={self.directory}", flags, program, cwd=ROOT)
        points = self.write_dense_event()
        weights = []
        for worker in PROGRAMS / "seed-finding-cpu", program:
            _, seeds = self.run_workload(worker, "--input", "dense.csv", "--radius", 250)
            weights.append(
                [s["weight"] for s in seeds if math.hypot(*points[int(s["bottom"])][:2]) > 152]
            )
        self.assertLess(len(weights[1]), len(weights[0]))
        self.assertTrue(all(380 <= weight <= 500 for weight in weights[1]))


def encode_ntv2(order, *subgrids):
    """A subgrid is (south, north, west, east, step) in degrees and an eastward shift in arcsec."""

    def encode_record(name, value):
        packed = (
            value.ljust(8).encode()
            if isinstance(value, str)
            else struct.pack(order + ("i4x" if isinstance(value, int) else "d"), value)
        )
        return name.ljust(8).encode() + packed

    head = [
        ("NUM_OREC", 11),
        ("NUM_SREC", 11),
        ("NUM_FILE", len(subgrids)),
        ("GS_TYPE", "SECONDS"),
        *[("OTHER", "")] * 7,
    ]
    data = b"".join(encode_record(*pair) for pair in head)
    for south, north, west, east, step, shift in subgrids:
        count = round((north - south) / step + 1) * round((east - west) / step + 1)
        values = [
            "",
            "",
            "",
            "",
            *(3600.0 * v for v in (south, north, -east, -west, step, step)),
            count,
        ]
        data += (
            b"".join(encode_record("KEY", v) for v in values)
            + struct.pack(order + "4f", 0, -shift, 0, 0) * count
        )
    return data


class Geodetic(WorkloadCase):
    def transform_points(self, points, *options, program=PROGRAMS / "geodetic-cpu", **variables):
        self.write_file("p.csv", "x,y,z\n" + "".join(f"{x},{y},{z}\n" for x, y, z in points))
        result, rows = self.run_workload(program, "--input", "p.csv", *options, **variables)
        return result, [tuple(row.values()) for row in rows]

    def assert_matches_proj(self, points, source, shift, *options):
        steps = "+proj=pipeline", f"+inv +proj=tmerc {source}", shift, "+proj=merc +ellps=WGS84"
        pipeline = " +step ".join(steps)
        _, expected = self.transform_points(
            points, *options, program=RELEASE / "geodetic-proj", GEO_PIPELINE=pipeline
        )
        result, actual = self.transform_points(points, *options)
        for point, expected_point in zip(actual, expected, strict=True):
            self.assertEqual(math.isnan(point[0]), math.isinf(expected_point[0]))
            self.assertFalse(
                math.dist(point, expected_point) > 1e-4 and math.isfinite(expected_point[0]),
                (point, expected_point),
            )
        return result

    @unittest.skipUnless(GRID.exists(), "Debian's proj-data has the BETA2007 grid")
    def test_german_grid_agrees_with_proj_across_the_zone_and_beyond(self):
        rng = random.Random(1)
        points = [(rng.uniform(3.2e6, 4e6), rng.uniform(5.1e6, 6.2e6), 5) for _ in range(4000)]
        result = self.assert_matches_proj(
            points,
            "+lon_0=9 +x_0=3500000 +ellps=bessel",
            f"+proj=hgridshift +grids={GRID}",
            "--grid",
            GRID,
        )
        self.assertTrue(400 < result["outside_grid"] < 2000)
        _, (actual,) = self.transform_points([(3500000, 5500000, 0)], "--grid", GRID)
        self.assertLess(math.dist(actual, (1001759.530031, 6351020.330733, 0)), 1e-4)

    def test_totals_row_is_rejected(self):
        points = "name,x,y,z\na,3500000.25,5500000,10\nb,3510000,5510000.5,20\n"
        for totals, cause in (
            ("Total,,,30", "row 2: its x is empty"),
            ("Total,7010000,11010001,30", "row 2 holds the sums"),
        ):
            self.write_file("p.csv", points + totals)
            options = "--input", "p.csv", "--helmert", HELMERT, "--output", "q.csv"
            completed = self.run_command(PROGRAMS / "geodetic-cpu", *options, status=2)
            self.assertIn(cause, completed.stderr)
            self.assertFalse((self.directory / "q.csv").exists())

    def test_helmert_shift_agrees_with_proj_from_pole_to_pole(self):
        rng = random.Random(2)
        points = [
            (rng.uniform(-2.5e6, 3.5e6), rng.uniform(1e6, 19e6), rng.uniform(-500, 9000))
            for _ in range(4000)
        ]
        values = zip(["x", "y", "z", "rx", "ry", "rz", "s"], HELMERT.split(","), strict=True)
        shift = (
            "+proj=cart +ellps=intl +step +proj=helmert +convention=position_vector "
            + " ".join(f"+{k}={v}" for k, v in values)
            + " +step +inv +proj=cart +ellps=WGS84"
        )
        options = [
            "--helmert",
            HELMERT,
            "--ellipsoid",
            "6378388,297",
            "--zone",
            "177,0.9996,500000,10000000",
        ]
        self.assert_matches_proj(
            points, "+lon_0=177 +k=0.9996 +x_0=500000 +y_0=10000000 +ellps=intl", shift, *options
        )

    def test_points_outside_the_domain_are_flagged(self):
        points = [
            (9e6, 5e6, 0),
            (3.5e6, 2e7, 0),
            (3.5e6, 9.99e6, 0),
            ("nan", 1, 1),
            (1, "inf", 1),
            (3.5e6, 0, 1e9),
        ]
        result, actual = self.transform_points(points, "--helmert", HELMERT)
        self.assertEqual(result["outside_domain"], len(points))
        self.assertTrue(all(math.isnan(v) for point in actual for v in point))

    def test_finest_subgrid_takes_precedence_in_either_byte_order(self):
        for order in "<>":
            self.write_file(
                "g.gsb", encode_ntv2(order, (40, 60, 5, 15, 5, 1), (49, 50, 8, 10, 0.5, 36))
            )
            result, actual = self.transform_points(
                [(3.5e6, north, 0) for north in (5.5e6, 6e6, 7e6)], "--grid", "g.gsb"
            )
            for point, seconds in zip(actual, (36, 1), strict=False):
                self.assertAlmostEqual(
                    point[0], 6378137 * math.radians(9 + seconds / 3600), delta=1e-6
                )
            self.assertEqual(result["outside_grid"], 1)

    def test_invalid_grids_and_options_are_rejected(self):
        whole = encode_ntv2("<", (40, 60, 5, 15, 5, 1))
        for content, cause in (
            (whole[:-20], "truncated"),
            (b"text" * 99, "not a binary NTv2"),
            (encode_ntv2("<", (40, 60, 5, 15, 5, 1e9)), "over a degree"),
        ):
            self.assertIn(
                cause,
                self.run_command(
                    PROGRAMS / "geodetic-cpu",
                    "--grid",
                    self.write_file("g.gsb", content),
                    status=2,
                ).stderr,
            )
        for options, cause in (
            (["--helmert", "1,2,3"], "three rotations"),
            (["--zone", "9"], "a meridian"),
            (["--input", "p.csv"], "need a datum shift"),
        ):
            self.assertIn(
                cause, self.run_command(PROGRAMS / "geodetic-cpu", *options, status=2).stderr
            )


class Tables(WorkloadCase):
    def run_on_table(self, content, status=0):
        options = [
            "--helmert",
            HELMERT,
            "--input",
            self.write_file("p.csv", content),
            "--output",
            "answer.csv",
        ]
        return self.run_command(PROGRAMS / "geodetic-cpu", *options, status=status).stderr

    def test_bom_quotes_and_crlf_are_read(self):
        self.run_on_table("x,y,z\n3500000,5500000,1\n3500001,5500000,2")
        clean = read_csv(self.directory / "answer.csv")
        self.run_on_table(
            '\ufeff"z",name, x ,y\r\n1,"a, ""b""\r\nc","3500000", 5.5e6\r\n'
            "2,,3500001,5500000\r\n\r\n"
        )
        self.assertEqual(read_csv(self.directory / "answer.csv"), clean)

    def test_large_table_is_same_for_any_thread_count(self):
        rng = random.Random(3)
        rows = [f"{3.5e6 + i},{5.5e6 + rng.random()},{i % 90}" for i in range(9001)]
        # A file that contains a quote is parsed by one thread.
        self.environment["OMP_NUM_THREADS"] = "1"
        self.run_on_table("x,y,z,note\n" + "".join(f'{row},""\n' for row in rows))
        single_threaded = (self.directory / "answer.csv").read_text()
        self.assertEqual(single_threaded.count("\n"), 1 + len(rows))
        self.environment["OMP_NUM_THREADS"] = "5"
        line_endings = ["\n", "\r\n", "\r", "\n \n\n", " " * 2000 + "\n"]
        lines = [row + rng.choices(line_endings, [99, 99, 99, 9, 1])[0] for row in rows]
        self.run_on_table("x,y,z\n" + "".join(lines).rstrip())
        self.assertEqual((self.directory / "answer.csv").read_text(), single_threaded)
        lines[8000], lines[4321] = "1,2\n", "1,two,3\n"
        self.assertIn(
            "row 4321: its y is not a number", self.run_on_table("x,y,z\n" + "".join(lines), 2)
        )

    def test_full_disk_is_an_error(self):
        for size in 1, 9001:
            options = ["--size", size, "--output", "/dev/full"]
            completed = self.run_command(PROGRAMS / "geodetic-cpu", *options, status=1)
            self.assertIn("No space left", completed.stderr)

    def test_input_is_never_overwritten(self):
        self.write_file("p.csv", "x,y,z\n1,2,3\n")
        options = ["--helmert", HELMERT, "--input", "p.csv", "--output", "./p.csv"]
        self.assertIn(
            "would overwrite",
            self.run_command(PROGRAMS / "geodetic-cpu", *options, status=2).stderr,
        )
        self.assertEqual((self.directory / "p.csv").read_text(), "x,y,z\n1,2,3\n")

    def test_measurement_file_never_overwrites_input(self):
        self.write_file("p.csv", "x,y,z\n1,2,3\n")
        (self.directory / "link").symlink_to("p.csv")
        options = ["--helmert", HELMERT, "--input", "p.csv", "--measurement", "link"]
        completed = self.run_pairbench("run", "geodetic", *options, status=2)
        self.assertIn("--measurement would overwrite", completed.stderr)
        scan = "scans/0000000002.bin"
        self.run_pairbench(
            "run", "calibration", *self.write_sequence(), "--measurement", scan, status=2
        )
        self.assertEqual((self.directory / "p.csv").read_text(), "x,y,z\n1,2,3\n")
        self.assertEqual((self.directory / scan).read_bytes(), generate_room_scan(2))

    def test_csv_dialects_give_same_result(self):
        self.run_on_table("x,y,z\n3500000.5,5500000,0.125\n")
        clean = (self.directory / "answer.csv").read_text()
        for text in (
            "X,Y,z\n3500000.5,5500000,0.125\n,,\n",
            'Survey 12, "north;;\r\n;;\r\nX;Y;Z\r\n3500000,5;5500000;0,125\r\n;;\r\n',
            "sep=;\nx;y;z\n3500000.5;5500000;0.125",
            "note\tx\ty\tz\n\t3500000,5\t5500000\t1,25E-1\n",
            "\tx\ty\tz\na, b\t3500000.5\t5500000\t0.125\n\t\t\t\n",
        ):
            self.run_on_table(text)
            self.assertEqual((self.directory / "answer.csv").read_text(), clean, text)

    def test_invalid_table_is_rejected(self):
        for content, cause in [
            ("x;y\n1;2\n", "no header with the column z"),
            ("x;y;z\n1,5;2.5;3\n", "both decimal points and decimal commas"),
            ("x\ty\tz\n1,500\t2\t3\n", "thousands separator"),
            ("x;y;z\n1.500;2;3\n", "thousands separator"),
            ("x;y;z\n1.500,5;2;3\n", "its x is not a number"),
            ("x,y,z\n1,2,3\n".encode("utf-16"), "in UTF-8"),
            ("x,y,z,x\n", "the column x twice"),
            ("x,y,z\n1,2,3\n1,2\n", "row 1: it does not have the header's 3 cells"),
            ('x,y,z\n"1,5",2,3\n', "its x is not a number"),
            ("x,y,z\n1,2,3\n\0\0", "not UTF-8 text"),
        ]:
            self.assertRegex(self.run_on_table(content, 2), f"p.csv: .*{cause}")


class Raytrace(WorkloadCase):
    def test_sphere_matches_analytic_image_at_odd_sizes(self):
        self.check_analytic_sphere(PROGRAMS / "raytrace-cpu")

    def test_nearest_surface_is_visible_in_either_order(self):
        planes = ["0,0,5,1,1,0,0,1\n", "0,0,40,20,1,0,0,1\n"]
        for rows, red in (planes, 199), (planes[::-1], 75):
            self.write_file("s.csv", "x,y,z,size,coefficient,i,j,k\n" + "".join(rows))
            self.run_command(
                PROGRAMS / "raytrace-cpu", "--input", "s.csv", "--size", 1, PAIRBENCH_RESULT="r"
            )
            self.assertEqual((self.directory / "r.pixels").read_bytes()[0], red)

    def test_scenes_beyond_limits_are_rejected(self):
        for rows, cause in (
            ("0,0,5,1,1,3,3,1\n", "degree is over 6"),
            ("0,0,5,1,1,1,0,0\n" * 17, "over 16 terms"),
            ("0,0,1,2,1,1,0,0\n", "camera outside"),
        ):
            self.write_file("s.csv", "x,y,z,size,coefficient,i,j,k\n" + rows)
            self.assertIn(
                cause,
                self.run_command(PROGRAMS / "raytrace-cpu", "--input", "s.csv", status=2).stderr,
            )
