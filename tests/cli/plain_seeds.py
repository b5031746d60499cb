"""The algorithm of docs/seed-finding.md in float64, for points near z = 0 and far from phi = pi."""

import math
import struct
from collections import namedtuple

Point = namedtuple("Point", "index x y z var_r var_z r tie sector")
Link = namedtuple("Link", "point u v slope variance length")
BENDING, SCATTERING = 0.599172, 2.694866
DIAMETER = 1000 / BENDING


def round_to_float32(value):
    """Weights tie in float32, and the ranking depends on that."""
    return struct.unpack("f", struct.pack("f", value))[0]


def find_links(m, points, sign):
    for p in points:
        gap = p.r - m.r
        if not 5 <= sign * gap <= 160 or abs(p.sector - m.sector) > 1:
            continue
        if abs((p.z - m.z) / gap) <= 7.40627 and abs(m.z - (p.z - m.z) / gap * m.r) <= 250:
            dx, dy = p.x - m.x, p.y - m.y
            length = math.hypot(dx, dy)
            slope = sign * (p.z - m.z) / length
            variance = (m.var_z + p.var_z + slope**2 * (m.var_r + p.var_r)) / length**2
            u, v = ((dx * a + dy * b) / m.r / length**2 for a, b in ((m.x, m.y), (-m.y, m.x)))
            yield Link(p, u, v, slope, variance, length)


def find_top_candidates(b, m, tops):
    for t in sorted(tops, key=lambda t: (t.slope, t.point.index)):
        alpha = (t.v - b.v) / (t.u - b.u)
        beta = b.v - alpha * b.u
        kappa, impact = beta / math.hypot(1, alpha), m.r * abs(alpha - beta * m.r)
        shared = 2 * (m.var_z + b.slope * t.slope * m.var_r) / (b.length * t.length)
        momentum = min(BENDING / (2 * abs(kappa)), 10000)
        allowed = b.variance + t.variance + shared + (1 + b.slope**2) * (SCATTERING / momentum) ** 2
        if abs(kappa) * DIAMETER <= 1 and (b.slope - t.slope) ** 2 <= allowed and impact <= 10:
            yield t.point, kappa, impact


def compute_weighted_seeds(b, m, tops, branch_counts):
    candidates = list(find_top_candidates(b, m, tops))
    branch_counts["overflow"] += len(candidates) > 32
    for t, kappa, impact in candidates:
        supporter_radii = []
        for other, other_kappa, _ in candidates:
            if abs(other_kappa - kappa) <= 3e-5 and all(
                abs(other.r - r) >= 5 for r in [t.r, *supporter_radii]
            ):
                supporter_radii.append(other.r)
        bonus = 200 if t.r < 150 else 400 if b.point.r > 150 else 0
        weight = round_to_float32(
            round_to_float32(-impact + 200 * min(len(supporter_radii), 2)) + bonus
        )
        branch_counts[bonus] += 1
        if not (b.point.r > 150 and weight < 380):
            yield -weight, -(b.point.tie + m.tie + t.tie), b.point.index, t.index, b


def find_seeds(records, radius, branch_counts):
    """Yields the seeds of `records`, and counts the branches taken in `branch_counts`."""
    inner = radius - 160
    width = (
        math.asin(radius / DIAMETER)
        - math.asin(inner / DIAMETER)
        + math.asin(10 / inner)
        - math.asin(10 / radius)
    )
    sectors = math.ceil(2 * math.pi / width)
    points = [
        Point(
            i,
            x + 0.5,
            y + 0.5,
            z,
            a,
            b,
            math.hypot(x + 0.5, y + 0.5),
            y * y + z * z,
            int(sectors * (math.atan2(y + 0.5, x + 0.5) + math.pi) / (2 * math.pi)),
        )
        for i, (x, y, z, a, b) in enumerate(records)
    ]
    for m in points:
        tops = list(find_links(m, points, 1))
        ranking = sorted(
            c
            for b in find_links(m, points, -1)
            for c in compute_weighted_seeds(b, m, tops, branch_counts)
        )
        for rank, (loss, _, bottom, top, b) in enumerate(ranking[:5]):
            if rank == 0 or -loss > 200 or b.point.r > 43:
                yield {
                    "bottom": bottom,
                    "middle": m.index,
                    "top": top,
                    "weight": -loss,
                    "z_vertex": m.z - m.r * b.slope,
                }
