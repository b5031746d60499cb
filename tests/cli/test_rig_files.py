"""The files of a rig: its samples, trajectory and scans."""

import json
import math
import struct
import unittest

from support import EXAMPLE_RIG, PCD_FILES, PROGRAMS, CommandCase, generate_room_scan

IDENTITY = [[float(i == j) for j in range(4)] for i in range(4)]
PLY_ENCODINGS = "ascii", "binary_little_endian", "binary_big_endian"
PCD_ENCODINGS = "ascii", "binary", "binary_compressed"


def encode_lzf(data):
    """Encodes `data` as literal runs only, which is valid LZF."""
    runs = (data[i : i + 32] for i in range(0, len(data), 32))
    return b"".join(bytes([len(run) - 1]) + run for run in runs)


def encode_pcd(points, encoding, float_code="f"):
    """Encodes `points` with x, y and z out of order and among other fields."""
    size = struct.calcsize(float_code)
    header = (
        f"# comment\nVERSION .7\nFIELDS ring z normal x y\nSIZE 2 {size} 4 {size} {size}\n"
        f"TYPE U F F F F\nCOUNT 1 1 2 1 1\nWIDTH {len(points)}\nHEIGHT 1\n"
        f"POINTS {len(points)}\nDATA {encoding}\n"
    ).encode()
    rows = [[(7,), (z,), (0.5, 0.5), (x,), (y,)] for x, y, z in points]
    if encoding == "ascii":
        return header + "".join(" ".join(map(repr, sum(row, ()))) + "\n" for row in rows).encode()
    codes = "<H", "<" + float_code, "<2f", "<" + float_code, "<" + float_code
    cells = [[struct.pack(c, *v) for c, v in zip(codes, row, strict=True)] for row in rows]
    if encoding == "binary":
        return header + b"".join(map(b"".join, cells)) + bytes(100)
    plain = b"".join(map(b"".join, zip(*cells, strict=True)))
    return header + struct.pack("<II", len(encode_lzf(plain)), len(plain)) + encode_lzf(plain)


def encode_ply(points, encoding, float_code="f"):
    """Encodes `points` after a face element, with x, y and z reordered among other properties."""
    name = {"f": "float", "d": "float64"}[float_code]
    header = (
        f"ply\nformat {encoding} 1.0\ncomment element vertex 1\nelement face 2\n"
        f"property list uchar int vertex_indices\nelement vertex {len(points)}\n"
        f"property ushort ring\nproperty {name} z\nproperty list int16 uint8 echoes\n"
        f"property {name} x\nproperty {name} y\nelement camera 1\nproperty float x\nend_header\n"
    ).encode()
    rows = [("B3i", 3, 0, 1, 2), ("B", 0)]
    rows += [(f"H{float_code}hB2{float_code}", 7, z, 1, 9, x, y) for x, y, z in points] + [
        ("f", 0.5)
    ]
    if encoding == "ascii":
        return header + "".join(" ".join(map(repr, row[1:])) + " \n" for row in rows).encode()
    order = ">" if "big" in encoding else "<"
    return header + b"".join(struct.pack(order + row[0], *row[1:]) for row in rows)


def generate_room_points(seed):
    return [row[:3] for row in struct.iter_unpack("<4f", generate_room_scan(seed))]


class Files(CommandCase):
    program = PROGRAMS / "calibration-cpu"

    def setUp(self):
        super().setUp()
        for i in range(6):
            self.write_file(f"{i}.bin", generate_room_scan(i))
        samples = [{"target": f"{i}.bin", "references": [f"{i + 1}.bin"]} for i in range(5)]
        self.samples_file = {"initial": IDENTITY, "samples": samples}

    def run_samples_file(self, status=0):
        self.write_file(
            "rig.json",
            json.dumps(self.samples_file, indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        )
        return self.run_pairbench("--samples", "rig.json", "--json", status=status)

    def compute_result(self):
        return json.loads(self.run_samples_file().stdout)

    def use_as_target(self, content, name="scan.PCD"):
        self.samples_file["samples"][0]["target"] = self.write_file(name, content).name

    def test_every_ply_encoding_gives_same_result_as_kitti_scan(self):
        expected = self.compute_result()["samples"]
        points = [(math.nan,) * 3, *generate_room_points(0)]
        files = [
            encode_ply(points, encoding, float_code)
            for encoding in PLY_ENCODINGS
            for float_code in "fd"
        ]
        for content in [*files, b"\xef\xbb\xbf" + files[0].replace(b"\n", b"\r\n")]:
            self.use_as_target(content, "scan.ply")
            self.assertEqual(self.compute_result()["samples"], expected)
        options = "--samples", "rig.json", "--merged", "./scan.ply"
        self.assertIn("would overwrite the input", self.run_pairbench(*options, status=2).stderr)

    def test_corrupt_ply_is_rejected(self):
        text, little, big = (
            encode_ply(generate_room_points(0), encoding) for encoding in PLY_ENCODINGS
        )
        for content, cause in [
            *((whole[:-300], "truncated") for whole in (little, big)),
            (text[: text.rindex(b"\n7 ")], "truncated"),
            (text[:60], "no end_header"),
            (little.replace(b"vertex 900", b"vertex 900000000"), "truncated"),
            (text.replace(b"\n7 -", b"\n7 1,", 1), "is not the numbers"),
            (text.replace(b"\n7 -", b"\n7 7 -", 1), "is not the numbers"),
            (text.replace(b"float y", b"float v"), "x, y and z"),
            (text.replace(b"float y", b"int y"), "y must be one float or double"),
            (text.replace(b"ushort", b"half"), "a type that PLY lacks"),
            (big.replace(b"binary_big_endian", b"zip"), "its format is not"),
            (encode_pcd(generate_room_points(0), "ascii"), "not a PLY file"),
            (encode_ply([(5e5, 5.4e6, 100)], PLY_ENCODINGS[2]), "float32 is too coarse"),
        ]:
            self.use_as_target(content, "scan.ply")
            self.assertRegex(self.run_samples_file(2).stderr, f"scan.ply.*{cause}")

    def test_bin_with_other_row_width_is_rejected(self):
        data = EXAMPLE_RIG.with_name("roof-0-0.pcd").read_bytes().partition(b"DATA binary\n")[2]
        points = struct.iter_unpack("<3f", data)
        rows = [(*p, i * 7 % 200, i % 32, i / 9000, 1, 0) for i, p in enumerate(points)]
        for width in 3, 5, 6, 7, 8:
            values = [value for row in rows for value in row[:width]]
            self.use_as_target(struct.pack(f"<{len(values)}f", *values), "scan.pcd.bin")
            self.assertIn(f"seems to have {width} floats a row", self.run_samples_file(2).stderr)

    def test_trajectory_dialects_are_read_and_invalid_ones_are_rejected(self):
        expected = self.compute_result()["transform"]
        self.samples_file["trajectory"] = "poses.txt"
        for i, sample in enumerate(self.samples_file["samples"]):
            sample.update(time=1 + i / 10, references=[{"scan": f"{i + 1}.bin", "time": 1}])
        rows = "1 5 0 0 0 0 0.71 0.71\n2 5 0 0 0 0 0.71 0.71"
        spreadsheet = "\ufeff# time x\r\n" + rows.replace(" ", ", ").replace("\n", "\r\n\n")
        repeated = "\n".join(sorted(rows.splitlines() * 3))
        for text in rows, spreadsheet, repeated:
            self.write_file("poses.txt", text)
            result = self.compute_result()
            self.assertLess(math.dist(sum(result["transform"], []), sum(expected, [])), 1e-6)
            self.assertIn("trajectory.tum", result["input"]["scans"])
        for text, cause in [
            (rows + " 0 0 0 0", "poses.txt: line 2 is not the 8 numbers"),
            (rows.replace("\n2", "\n0"), "pose 2 is earlier"),
            (rows.replace("\n2", "\n1"), "all of its poses have the same time"),
            (rows.replace("\n2 5", "\n1 6"), "poses 1 and 2 have the same time"),
            (rows.replace("\n2", "\n9"), "is in a gap of 8.0 s"),
            (rows.replace(" 5 ", "e9 5 "), "is outside the trajectory's"),
            (rows.replace("0.71", "0"), "pose 1: its quaternion has length 0"),
            ("", "at least two poses"),
        ]:
            self.write_file("poses.txt", text)
            self.assertIn(cause, self.run_samples_file(2).stderr)

    def test_every_pcd_encoding_gives_same_result_as_kitti_scan(self):
        expected = self.compute_result()["samples"]
        points = [(math.nan,) * 3, *generate_room_points(0), (0, 0, 0)]
        files = [
            encode_pcd(points, encoding, float_code)
            for encoding in PCD_ENCODINGS
            for float_code in "fd"
        ]
        for content in [*files, b"\xef\xbb\xbf" + files[0].replace(b"\n", b"\r\n") + b"\r\n"]:
            self.use_as_target(content)
            result = self.compute_result()
            self.assertEqual((result["samples"], result["input"]["no_return_rows"]), (expected, 2))

    def test_corrupt_pcd_is_rejected(self):
        text, binary, packed = (
            encode_pcd(generate_room_points(0), encoding) for encoding in PCD_ENCODINGS
        )
        for content, cause in [
            *((whole[:-300], "truncated") for whole in (binary, packed)),
            (text[: text.rindex(b"\n7 ")], "truncated"),
            (text + b"7 1 1 1 1 1\n", "more rows than the 900"),
            (text.replace(b"\n7 -", b"\n7 1,", 1), "is not 6 numbers"),
            (text.replace(b" x y", b" u y"), "lacks one of the fields"),
            (text.replace(b"U F F F F", b"U I F F F"), "z must be one float or double"),
            (text.replace(b"WIDTH 900", b"WIDTH 90"), "WIDTH x HEIGHT"),
            (binary.replace(b" 900\n", b" 900000000\n"), "truncated"),
            (packed[:-25] + b"\xff" * 25, "damaged"),
            (binary.replace(b"DATA binary", b"DATA zip"), "not ascii, binary or"),
            (b"ply\nformat ascii 1.0\n", "not a PCD file"),
            (encode_pcd([], "ascii"), "is empty"),
            (encode_pcd([(5e5, 5.4e6, 100)], "binary"), "float32 is too coarse"),
        ]:
            self.use_as_target(content)
            self.assertRegex(self.run_samples_file(2).stderr, f"scan.PCD.*{cause}")

    @unittest.skipUnless(PCD_FILES.is_dir(), "set PCD_FILES to a directory of other tools' files")
    def test_pcd_files_from_other_tools_are_read(self):
        counts = {
            "ascii": 213,
            "binary": 213,
            "binary_compressed": 213,
            "bunny": 397,
            "left": 8572,
            "ascii_with_underscore": 213,
            "ascii_multi_count": 7,
            "binary_compressed_organized": 7,
        }
        self.samples_file["samples"] = [
            {"target": f"{PCD_FILES}/{n}.pcd", "references": ["0.bin"]} for n in counts
        ]
        samples = json.loads(self.run_samples_file(1).stdout)["samples"]
        self.assertEqual([s["work"]["target_rows"] for s in samples], list(counts.values()))
        self.assertEqual(len({s["target_sha256"] for s in samples[:3]}), 1)

    def test_every_pose_representation_gives_same_transform(self):
        rows = [[0, -1, 0, 500000], [1, 0, 0, 5400000], [0, 0, 1, 100]]
        shift = {"translation": [row[3] for row in rows]}
        expected = self.compute_result()["transform"]
        for pose in [
            rows,
            sum(rows, []),
            {"matrix": [*rows, [0, 0, 0, 1]]},
            {**shift, "rpy_degrees": [0, 0, 90]},
            {**shift, "quaternion_xyzw": [0, 0, 0.7071, 0.7071]},
            {**shift, "quaternion_wxyz": [0.7071, 0, 0, 0.7071]},
        ]:
            for i, sample in enumerate(self.samples_file["samples"]):
                sample.update(pose=pose, references=[{"scan": f"{i + 1}.bin", "pose": rows}])
            self.assertLess(
                math.dist(sum(self.compute_result()["transform"], []), sum(expected, [])), 1e-6
            )

    def test_invalid_samples_file_is_rejected(self):
        good, sample = self.samples_file, self.samples_file["samples"][0]
        origin = {"translation": [0, 0, 0]}
        self.write_file("tiny.bin", generate_room_scan(0, 9))
        self.write_file(
            "mm.pcd", encode_pcd([[1000 * v for v in p] for p in generate_room_points(0)], "binary")
        )
        for change, cause in [
            ({"chek": IDENTITY}, "chek"),
            (
                {"initial": {**origin, "quaternion": [0, 0, 0, 1]}},
                "initial: name the quaternion's order",
            ),
            ({"initial": {**origin, "quaternion_xyzw": [0, 0, 0, 2]}}, "has length 2"),
            ({"check": [[0.97, 0, 0, 0], *IDENTITY[1:]]}, "check: its upper left 3x3 is not"),
            ({"initial": [[1, 0, 0]] * 3}, "3 or 4 rows of 4 numbers"),
            ({"samples": []}, "a list of 1 to"),
            ({"samples": [{**sample, "pose": IDENTITY}]}, "sample 0: reference 0: give a pose"),
            ({"samples": [sample, {**sample, "block": 0}]}, "a block to every sample"),
            ({"samples": [{**sample, "target": "absent.bin"}]}, "absent.bin: No such file"),
            ({"samples": [{**sample, "target": "scan.las"}]}, "is not a .pcd, a .ply or a KITTI"),
            ({"samples": [{**sample, "time": 1}]}, "give a pose or a time"),
            ({"clock_uncertainty": 50}, "clock_uncertainty is in seconds"),
            ({"samples": [{**sample, "references": ["tiny.bin"]}]}, "map has 9 points"),
            ({"samples": [{**sample, "target": "mm.pcd"}]}, "not millimetres"),
            ({"samples": [{**sample, "references": ["mm.pcd"]}]}, "not millimetres"),
        ]:
            self.samples_file = {**good, **change}
            self.assertIn(cause, self.run_samples_file(2).stderr)
