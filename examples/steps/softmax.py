"""A Triton softmax, with two warp counts."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x: tl.tensor, y: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * n + column
    row = tl.load(x + offsets, mask=column < n, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + offsets, powers / tl.sum(powers, axis=0), mask=column < n)


def inputs(seed: int, n: int = 4096) -> tuple[torch.Tensor]:
    torch.manual_seed(seed)
    return (torch.randn(4096, n, device="cuda"),)


def softmax(x: torch.Tensor, warps: int) -> torch.Tensor:
    rows, n = x.shape
    y = torch.empty_like(x)
    kernel[(rows,)](x, y, n, BLOCK=triton.next_power_of_2(n), num_warps=warps)
    return y


def old(x: torch.Tensor) -> torch.Tensor:
    return softmax(x, warps=32)


def new(x: torch.Tensor) -> torch.Tensor:
    return softmax(x, warps=8)
