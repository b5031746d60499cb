"""Writes a bag of a rig that accelerates along a curved path. Its scans have motion distortion.

usage: write_bag.py BAG   (ROS 1 if its name ends in .bag). It prints the true transform.
"""

import json
import sys

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

EPOCH, SWEEP_SECONDS, CLOCK_OFFSET = 1_700_000_000, 0.1, 0.02
TRUE_ROTATION, TRUE_TRANSLATION = (
    Rotation.from_euler("xyz", [3, 20, 100], degrees=True),
    np.array([0.4, 0.6, -0.3]),
)
CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
random = np.random.default_rng(1)
WALL_CENTRES = random.uniform([-15, 5, 0], [45, 12, 0], (40, 3)) * random.choice(
    [[1, 1, 1], [1, -1, 1]], 40
)
WALL_HEADINGS = random.uniform(0, np.pi, 40)


def compute_vehicle_poses(times):
    yaw = 0.3 * np.sin(1.5 * times) * np.minimum(times, 1)
    position = np.c_[0.7 * times**2, 1 - np.cos(times), np.full_like(times, 1.8)]
    return Rotation.from_rotvec(np.outer(yaw, [0, 0, 1])), position


def simulate_sweep(start, count, rotation, translation):
    """Returns `count` points on the ground and 40 walls, and their times since `start`.

    Each is measured when the beam faces it. `rotation` and `translation` are the LiDAR's mounting.
    """
    wall, along = random.integers(0, 40, count), random.uniform(-2, 2, count)
    across = np.c_[along * np.cos(WALL_HEADINGS[wall]), along * np.sin(WALL_HEADINGS[wall])]
    world = WALL_CENTRES[wall] + np.c_[across, random.uniform(0, 3, count)]
    world[::4] = random.uniform([-10, -10, 0], [35, 10, 0], world[::4].shape)

    def transform_to_lidar(times):
        heading, position = compute_vehicle_poses(times)
        return rotation.inv().apply(heading.inv().apply(world - position) - translation)

    initial_points = transform_to_lidar(np.full(count, start))
    offsets = SWEEP_SECONDS * (
        np.arctan2(initial_points[:, 1], initial_points[:, 0]) / (2 * np.pi) + 0.5
    )
    return transform_to_lidar(start + offsets) + random.normal(0, 0.005, (count, 3)), offsets


def make_message(store, frame, stamp, points, times):
    """`times` holds a field's name, PointField datatype and values. Every 50th row is NaN."""
    name, datatype, values = times
    rows = np.zeros(len(points), np.dtype([("xyz", "<f4", 3), (name, values.dtype)], align=True))
    rows["xyz"], rows[name] = points, values
    rows["xyz"][::50] = np.nan
    types = store.types
    layout = ("x", 0, 7), ("y", 4, 7), ("z", 8, 7), (name, rows.dtype.fields[name][1], datatype)
    fields = [types["sensor_msgs/msg/PointField"](*field, 1) for field in layout]
    time = types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    sequence = [0] * ("seq" in types["std_msgs/msg/Header"].__dataclass_fields__)
    header = types["std_msgs/msg/Header"](*sequence, time, frame)
    sizes = rows.itemsize, rows.nbytes
    return types[CLOUD_TYPE](header, 1, len(rows), fields, False, *sizes, rows.view("u1"), False)


def write_bag(path, clouds):
    """Each item of `clouds` is a topic, then the arguments of make_message after `store`."""
    is_ros1 = path.endswith(".bag")
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9) as writer:
        topics = {}
        for topic, frame, stamp, *rest in clouds:
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, CLOUD_TYPE, typestore=store)
            writer.write(
                topics[topic],
                stamp,
                serialize(make_message(store, frame, stamp, *rest), CLOUD_TYPE),
            )


def simulate_drive(has_64_bit_times):
    for start in np.arange(50) * SWEEP_SECONDS:
        points, offsets = simulate_sweep(start, 30000, Rotation.identity(), 0)
        nanoseconds = "t", 6, (offsets * 1e9).astype("<u4")
        yield "/roof", "roof", EPOCH * 10**9 + round(start * 1e9), points, nanoseconds
        points, offsets = simulate_sweep(start + 0.03, 10000, TRUE_ROTATION, TRUE_TRANSLATION)
        target_stamp = start + 0.03 + CLOCK_OFFSET
        absolute_times = "timestamp", 8, EPOCH + target_stamp + offsets
        if has_64_bit_times:
            absolute_times = (
                "timestamp",
                10,
                EPOCH * 10**9 + ((target_stamp + offsets) * 1e9).astype("<u8"),
            )
        yield "/side", "side", EPOCH * 10**9 + round(target_stamp * 1e9), points, absolute_times


if __name__ == "__main__":
    write_bag(sys.argv[1], simulate_drive(has_64_bit_times=not sys.argv[1].endswith(".bag")))
    print(
        json.dumps(
            {
                "translation": TRUE_TRANSLATION.tolist(),
                "quaternion_xyzw": TRUE_ROTATION.as_quat().tolist(),
            }
        )
    )
