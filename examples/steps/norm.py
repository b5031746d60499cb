"""The Euclidean norm of each row, with CuPy: in three kernels, and in one."""

import cupy as cp

fused_norm = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "fused_norm")


def inputs(seed: int) -> tuple[cp.ndarray]:
    return (cp.random.default_rng(seed).standard_normal((8192, 2048), dtype=cp.float32),)


def old(x: cp.ndarray) -> cp.ndarray:
    return cp.sqrt((x * x).sum(axis=1))


def new(x: cp.ndarray) -> cp.ndarray:
    return fused_norm(x, axis=1)
