"""All distances between two sets of points, with NumPy. It needs no GPU."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.float64]


def inputs(seed: int, n: int = 200) -> tuple[Points, Points]:
    generator = np.random.default_rng(seed)
    return generator.normal(size=(n, 32)), generator.normal(size=(n, 32))


def old(a: Points, b: Points) -> Points:
    return np.sqrt(((a[:, None] - b[None]) ** 2).sum(axis=2))


def new(a: Points, b: Points) -> Points:
    squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * np.einsum("ik,jk", a, b)
    return np.sqrt(squares)
