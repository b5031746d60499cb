#!/usr/bin/env python3
"""Converts a ROS 1 or ROS 2 bag with two LiDARs into a samples file.

It needs `pip install rosbags kiss-icp scipy`. KISS-ICP gives the reference LiDAR's trajectory.
Scans with per-point times are deskewed: corrected for the motion during their sweep. Deskewing the
target's scans needs a rough transform, so pairbench is first run on the uncorrected scans.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from kiss_icp.config import load_config
from kiss_icp.kiss_icp import KissICP
from kiss_icp.preprocess import Preprocessor
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.stores.latest import sensor_msgs__msg__PointCloud2 as PointCloud2
from scipy.spatial.transform import Rotation, Slerp

Array: TypeAlias = np.ndarray

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
# NumPy's type for each PointField.datatype. ROS 2 Lyrical added the last three.
FIELD_TYPES = dict(
    enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "b1"), start=1)
)
TIME_FIELDS = "t", "time", "timestamp", "offset_time", "time_stamp"
# Metres of travel between a sample's reference scans. They are at most a second apart.
REFERENCE_SPACING = 3.0


class Scan(NamedTuple):
    points: Array
    times: Array  # of each point, in seconds; empty if the driver gives none
    end: float  # the time at which the sweep ends, in seconds
    frame: str


def convert_point_times(values: Array, stamp: float) -> Array:
    """Converts `values` to Unix seconds. Drivers count from `stamp` or 1970, in s, ms, µs or ns."""
    while np.ptp(values) > 1:
        values = values / 1000
    if abs(values[0]) < 1:
        return stamp + values
    return values if abs(values[0] - stamp) < 1 else stamp + values - values.min()


def decode_scan(message: PointCloud2) -> Scan:
    byte_order = ">" if message.is_bigendian else "<"
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    fields = {field.name: field for field in message.fields}

    def read_field(name: str) -> Array:
        if name not in fields or fields[name].datatype not in FIELD_TYPES:
            raise SystemExit(f"a PointCloud2 has no field {name} of a known datatype")
        dtype, offset = byte_order + FIELD_TYPES[fields[name].datatype], fields[name].offset
        return np.ndarray(shape, dtype, message.data, offset, strides).astype(float).ravel()

    stamp = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
    points = np.stack([read_field(axis) for axis in "xyz"], axis=1)
    has_return = np.isfinite(points).all(axis=1) & points.any(axis=1)
    values: Array = next(
        (read_field(name)[has_return] for name in TIME_FIELDS if name in fields), []
    )
    if not len(values) or not np.ptp(values) > 0:
        return Scan(points[has_return], np.empty(0), stamp, message.header.frame_id)
    times = convert_point_times(values, stamp)
    return Scan(points[has_return], times, float(times.max()), message.header.frame_id)


def read_scans(bag: AnyReader, topic: str) -> Iterator[Scan]:
    """Reads the scans of `topic`, skipping those that are empty or out of order."""
    clouds = [connection for connection in bag.connections if connection.msgtype == CLOUD_TYPE]
    chosen = [connection for connection in clouds if connection.topic == topic]
    if not chosen:
        topics = ", ".join(sorted({connection.topic for connection in clouds})) or "none"
        raise SystemExit(f"{topic} is not a PointCloud2 topic of the bag, which has: {topics}")
    messages = (bag.deserialize(data, CLOUD_TYPE) for _, _, data in bag.messages(chosen))

    def filter_scans() -> Iterator[Scan]:
        latest = -np.inf
        for scan in (
            decode_scan(message) for message in messages if message.width * message.height
        ):
            if len(scan.points) and scan.end > latest:
                latest = scan.end
                yield scan

    return filter_scans()


class Trajectory:
    def __init__(self, reference: Iterator[Scan]) -> None:
        odometry, times, poses = KissICP(load_config(None)), [], []
        for scan in reference:
            odometry.register_frame(scan.points, scan.times)
            times.append(scan.end)
            poses.append(odometry.last_pose)
        if len(times) < 3:
            raise SystemExit(
                f"--reference has {len(times)} scans with increasing stamps; 3 are needed"
            )
        self.times, self.positions = np.array(times), np.array(poses)[:, :3, 3]
        self.rotations = Rotation.from_matrix(np.array(poses)[:, :3, :3])
        distances = np.linalg.norm(np.diff(self.positions, axis=0), axis=1)
        angles = (self.rotations[:-1].inv() * self.rotations[1:]).magnitude()
        # A radian counts as 5 m, and a minute of elapsed time as 1 m.
        self.distance = np.r_[0, np.cumsum(distances + 5 * angles + np.diff(self.times) / 60)]

    def interpolate_pose(self, time: float) -> Array:
        time, pose = np.clip(time, self.times[0], self.times[-1]), np.eye(4)
        pose[:3, :3] = Slerp(self.times, self.rotations)(time).as_matrix()
        pose[:3, 3] = [np.interp(time, self.times, axis) for axis in self.positions.T]
        return pose

    def choose_reference_times(self, time: float) -> list[float]:
        """Returns the times of the reference scans before, at and after `time`.

        The first scan is excluded, because it has no motion estimate to deskew it with.
        """
        distance = np.interp(time, self.times, self.distance) + np.array(
            [-REFERENCE_SPACING, 0, REFERENCE_SPACING]
        )
        sample_times = np.clip(np.interp(distance, self.distance, self.times), time - 1, time + 1)
        return sorted(
            {float(self.times[1 + np.abs(self.times[1:] - t).argmin()]) for t in sample_times}
        )


def choose_targets(targets: Iterator[Scan], trajectory: Trajectory, count: int) -> list[Scan]:
    """Chooses up to `count` scans evenly by distance, after the odometry has converged."""
    start, end = trajectory.distance[len(trajectory.distance) // 10 + 1], trajectory.distance[-1]
    sample_times = np.interp(
        np.linspace(start, end, 2 * count + 1)[1::2], trajectory.distance, trajectory.times
    )
    chosen = []
    for scan in targets:
        if len(sample_times) and sample_times[0] <= scan.end <= trajectory.times[-1]:
            chosen.append(scan)
            sample_times = sample_times[sample_times > scan.end]
    if not chosen:
        raise SystemExit(
            "no target scan lies within the reference's stamps; do the LiDARs share a clock?"
        )
    return chosen


def save_scan(
    file: Path, scan: Scan, trajectory: Trajectory, mounting: Array | None = None
) -> None:
    """Writes `scan` in KITTI format, deskewed to the end of its sweep if `mounting` is given.

    `mounting` is the LiDAR's pose in the reference LiDAR's frame.
    """
    points = scan.points
    if mounting is not None and len(scan.times):
        motion = (
            np.linalg.inv(trajectory.interpolate_pose(scan.times.min()) @ mounting)
            @ trajectory.interpolate_pose(scan.end)
            @ mounting
        )
        points = Preprocessor(1000, 0, True, 0).preprocess(points, scan.times, motion)
    np.c_[points, np.zeros(len(points))].astype("<f4").tofile(file)


def estimate_rough_transform(pairbench: str, samples_file: Path) -> Array:
    command = [pairbench, "run", "calibration", "--samples", str(samples_file), "--json"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    transform = json.loads(process.stdout or "{}").get("transform")
    if not transform:
        raise SystemExit(
            f"no rough transform to correct the targets with: {process.stderr.strip()}"
        )
    return np.array(transform)


def convert_bag(bag: AnyReader, options: argparse.Namespace) -> None:
    all_targets, directory = read_scans(bag, options.target), options.out
    trajectory = Trajectory(read_scans(bag, options.reference))
    targets = choose_targets(all_targets, trajectory, options.count)
    needed = sorted(
        {time for scan in targets for time in trajectory.choose_reference_times(scan.end)}
    )
    names = {time: f"reference-{i}.bin" for i, time in enumerate(needed)}
    directory.mkdir(parents=True, exist_ok=True)
    np.savetxt(
        directory / "poses.tum",
        np.c_[trajectory.times, trajectory.positions, trajectory.rotations.as_quat()],
        "%.9f",
    )
    for reference in read_scans(bag, options.reference):
        if reference.end in names:
            save_scan(directory / names[reference.end], reference, trajectory, np.eye(4))
    samples = []
    for i, scan in enumerate(targets):
        save_scan(directory / f"target-{i}.bin", scan, trajectory)
        references = [
            {"scan": names[time], "time": time}
            for time in trajectory.choose_reference_times(scan.end)
        ]
        samples.append({"target": f"target-{i}.bin", "time": scan.end, "references": references})
    frames = {"reference_frame": reference.frame, "target_frame": targets[0].frame}
    samples_file = directory / "samples.json"
    samples_file.write_text(
        json.dumps({**frames, "trajectory": "poses.tum", "samples": samples}, indent=1)
    )
    if any(len(scan.times) for scan in targets):
        mounting = estimate_rough_transform(options.pairbench, samples_file)
        for i, scan in enumerate(targets):
            save_scan(directory / f"target-{i}.bin", scan, trajectory, mounting)
    print(f"wrote {len(samples)} samples to {samples_file}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bag", type=Path, nargs="+", help="ROS 1 files, or a ROS 2 directory")
    parser.add_argument("--reference", required=True, metavar="TOPIC")
    parser.add_argument("--target", required=True, metavar="TOPIC")
    parser.add_argument("--out", required=True, type=Path, metavar="DIRECTORY")
    parser.add_argument("--count", type=int, default=12, help="the number of samples (12)")
    parser.add_argument("--pairbench", default="pairbench", metavar="PROGRAM")
    options = parser.parse_args()
    try:
        if options.count < 1 or (options.out.exists() and any(options.out.iterdir())):
            parser.error("--count must be positive, and --out a new or empty directory")
        with AnyReader(options.bag, default_typestore=get_typestore(Stores.LATEST)) as bag:
            convert_bag(bag, options)
    except (AnyReaderError, OSError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
