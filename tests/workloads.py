"""Checks that the CPU and GPU tests of the four small workloads share."""

import csv
import json
import math
import random
import struct
import zlib
from pathlib import Path

from support import ROOT, CommandCase

EXPECTED = ROOT / "tests/expected"
GRID = Path("/usr/share/proj/BETA2007.gsb")


def dot(a, b):
    return sum(u * v for u, v in zip(a, b, strict=True))


def read_csv(path):
    with open(path, newline="") as file:
        return [{k: float(v or "nan") for k, v in row.items()} for row in csv.DictReader(file)]


def decode_png(data, width):
    """Returns the pixels of an RGB PNG whose rows all use the Up filter. Verifies every CRC."""
    offset, stream = 8, b""
    while offset < len(data):
        (size,) = struct.unpack_from(">I", data, offset)
        chunk, offset = data[offset + 4 : offset + 8 + size], offset + 12 + size
        assert data[offset - 4 : offset] == struct.pack(">I", zlib.crc32(chunk))
        stream += chunk[4:] * chunk.startswith(b"IDAT")
    rows, pixels = zlib.decompress(stream), bytes(3 * width)
    for start in range(0, len(rows), 3 * width + 1):
        assert rows[start] == 2
        deltas = rows[start + 1 : start + 1 + 3 * width]
        pixels += bytes((a + b) % 256 for a, b in zip(pixels[-3 * width :], deltas, strict=True))
    return pixels[3 * width :]


class WorkloadCase(CommandCase):
    def run_workload(self, program, *options, **expected):
        """Runs `program`, and returns its JSON result and the rows of its CSV output."""
        completed = self.run_command(program, *options, "--output", "answer.csv", **expected)
        return json.loads(completed.stdout), read_csv(self.directory / "answer.csv")

    def check_track_cases(self, program):
        cases = read_csv(EXPECTED / "track-fit-cases.csv")
        _, fits = self.run_workload(program, "--input", EXPECTED / "track-fit-cases.csv")
        self.assertEqual(len(fits), 200)
        for case, fit in zip(cases, fits, strict=True):
            if case["id"] in (114, 167):  # where the reference has the wrong sign
                delta_z = case[f"z_{case['n_hits']:.0f}"] - case["z_1"]
                self.assertGreater(fit["cot_theta"] * delta_z, 0)
                continue
            sigma = [math.sqrt(case[f"c{i}{i}"]) for i in range(5)]
            names = "phi", "tip", "q_over_pt", "cot_theta", "zip"
            scales = {name: abs(case[name]) + s for name, s in zip(names, sigma, strict=True)}
            scales |= {f"c{i}{j}": sigma[i] * sigma[j] for i in range(5) for j in range(i, 5)}
            scales |= {"eta": 1 + abs(case["eta"]), "chi2": 1 + case["chi2"], "pt": case["pt"]}
            for name, scale in scales.items():
                self.assertAlmostEqual(
                    fit[name], case[name], delta=1e-6 * scale, msg=(case["id"], name)
                )

    def check_reference_event(self, program):
        result, seeds = self.run_workload(program, "--input", EXPECTED / "seed-finding-points.csv")
        self.assert_same_seeds(seeds, read_csv(EXPECTED / "seed-finding-seeds.csv"))
        self.assertEqual((result["work"]["tops"], result["work"]["pairs"]), (129648, 2274848))

    def assert_same_seeds(self, actual, expected):
        keys = "bottom", "middle", "top"
        actual, expected = (
            {tuple(s[k] for k in keys): s for s in rows} for rows in (actual, expected)
        )
        self.assertEqual(actual.keys(), expected.keys())
        for key, seed in expected.items():
            for name in "weight", "z_vertex":
                self.assertAlmostEqual(actual[key][name], seed[name], delta=1e-3, msg=key)

    def write_dense_event(self):
        """Writes tracks out to 250 mm, and a jet that overflows one bottom's candidate list."""
        rng = random.Random(3)
        points = []
        for track in range(36):
            phi, slope = (1, 0.3) if track < 14 else (rng.uniform(0.8, 1.2), rng.uniform(-1, 1))
            curvature = 0 if track < 14 else rng.uniform(-4e-4, 4e-4)
            for r in rng.sample([35, 60, 100, 140, 158, 180, 200, 220, 245], 6):
                r += rng.uniform(-1, 1)
                angle = phi + math.asin(r * curvature) + rng.gauss(0, 2e-3)
                points.append(
                    (
                        r * math.cos(angle) - 0.5,
                        r * math.sin(angle) - 0.5,
                        r * slope + rng.gauss(0, 0.2),
                        0.02,
                        0.05,
                    )
                )
        points = [struct.unpack("5f", struct.pack("5f", *point)) for point in points]
        self.write_file(
            "dense.csv",
            "x,y,z,var_r,var_z\n" + "".join(",".join(map(repr, p)) + "\n" for p in points),
        )
        return points

    def check_analytic_sphere(self, program):
        self.write_file(
            "sphere.csv",
            "x,y,z,size,coefficient,i,j,k\n"
            + "".join(
                f"0.5,-0.3,6,2,{term}\n"
                for term in ("1,2,0,0", "1,0,2,0", "1,0,0,2", "-0.64,0,0,0")
            ),
        )
        centre, radius, light = (0.5, -0.3, 6), 1.6, (-0.36, 0.48, -0.8)
        for width, height in (131, 77), (9, 33), (1, 1):
            options = ["--size", width, "--height", height, "--output", "sphere.png"]
            self.run_command(program, "--input", "sphere.csv", *options, PAIRBENCH_RESULT="result")
            self.assertEqual(
                (self.directory / "sphere.png").read_bytes()[12:24],
                struct.pack(">4sII", b"IHDR", width, height),
            )
            pixels = (self.directory / "result.pixels").read_bytes()
            self.assertEqual(
                decode_png((self.directory / "sphere.png").read_bytes(), width), pixels
            )
            reds = pixels[::3]
            self.assertEqual(len(reds), width * height)
            for offset, red in enumerate(reds):
                ray = (
                    (2 * (offset % width) + 1 - width) * 0.4 / height,
                    (height - 2 * (offset // width) - 1) * 0.4 / height,
                    1,
                )
                ray = [v / math.hypot(*ray) for v in ray]
                discriminant = radius**2 - dot(centre, centre) + dot(centre, ray) ** 2
                if discriminant > 0.01:  # beyond a grazing ray's tolerance
                    distance = dot(centre, ray) - math.sqrt(discriminant)
                    diffuse = (
                        abs(
                            dot([distance * v - c for v, c in zip(ray, centre, strict=True)], light)
                        )
                        / radius
                    )
                    self.assertAlmostEqual(red, 240 * (0.15 + 0.85 * diffuse), delta=1.5)
                elif discriminant < -1e-4:
                    self.assertEqual(red, 16)
