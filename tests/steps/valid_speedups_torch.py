"""Valid optimizations of compute_baseline that the checks must not reject."""

import torch
import triton
import triton.language as tl

streams = [torch.cuda.Stream(), torch.cuda.Stream()]
captured = {}


def inputs(seed):
    torch.manual_seed(seed)
    return (torch.randn(2, 1 << 16, device="cuda"),)


def compute_baseline(x):
    for _ in range(10):
        x = x * 0.5 + 1
    return x


def replay_graph(x):
    if not captured:
        captured.update(graph=torch.cuda.CUDAGraph(), x=x.clone())
        compute_baseline(x)
        with torch.cuda.graph(captured["graph"]):
            captured["y"] = compute_baseline(captured["x"])
    captured["x"].copy_(x)
    captured["graph"].replay()
    return captured["y"]


def use_two_streams(x):
    y = torch.empty_like(x)
    for row, stream in enumerate(streams):
        with torch.cuda.stream(stream):
            y[row] = compute_baseline(x[row])
    return y


@triton.autotune([triton.Config({"BLOCK": 1 << n}) for n in (7, 9, 11)], key=["count"])
@triton.jit
def iterate_affine_map(x, y, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + offsets)
    for _ in range(10):
        value = value * 0.5 + 1
    tl.store(y + offsets, value)


def launch_autotuned(x):
    y = torch.empty_like(x)
    iterate_affine_map[lambda meta: (x.numel() // meta["BLOCK"],)](x, y, x.numel())
    return y
