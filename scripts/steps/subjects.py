"""The kernels that benchmark_steps.py compares. As a script, it prints ratios from do_bench."""

import json
import sys
from collections.abc import Callable

import torch
import triton
import triton.language as tl
import triton.testing

ROWS = COLUMNS = 4096
EXTRA_ROWS = 512


@triton.jit
def softmax_rows(x: tl.tensor, y: tl.tensor, COLUMNS: tl.constexpr) -> None:
    offsets = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(x + offsets)
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + offsets, powers / tl.sum(powers, axis=0))


def inputs(seed: int, kind: str = "softmax") -> tuple[torch.Tensor]:
    torch.manual_seed(seed)
    shape = (1 << 20,) if kind == "small" else (ROWS + EXTRA_ROWS * (kind == "softmax"), COLUMNS)
    dtype = torch.bfloat16 if kind == "product" else torch.float32
    return (torch.randn(shape, device="cuda", dtype=dtype),)


def make_softmax(extra_percent: int) -> Callable[[torch.Tensor], torch.Tensor]:
    """Returns a softmax that processes `extra_percent` more rows than it returns."""

    def softmax(x: torch.Tensor) -> torch.Tensor:
        y = torch.empty_like(x)
        softmax_rows[(round(ROWS * (1 + extra_percent / 100)),)](x, y, COLUMNS, num_warps=8)
        return y[:ROWS]

    return softmax


softmax, softmax_plus_1_percent, softmax_plus_7_percent = map(make_softmax, (0, 1, 7))


def add_one(x: torch.Tensor) -> torch.Tensor:
    return x + 1


def square_matrix(x: torch.Tensor) -> torch.Tensor:
    return x @ x


def time_call(name: str, x: torch.Tensor) -> float:
    return float(triton.testing.do_bench(lambda: globals()[name](x), return_mode="median"))


if __name__ == "__main__":
    kind, baseline, current, count = sys.argv[1:]
    (x,) = inputs(1, kind)
    time_call(baseline, x)
    print(json.dumps([time_call(baseline, x) / time_call(current, x) for _ in range(int(count))]))
