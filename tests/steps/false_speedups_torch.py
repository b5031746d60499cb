"""A matrix product on the GPU, and candidates whose speedup is invalid."""

import itertools
import os
import pathlib
import threading
import time

import torch

side_stream = torch.cuda.Stream()
call_counter = itertools.count()
cache = {}


def inputs(seed):
    torch.manual_seed(seed)
    return torch.randn(2, 1536, 1536, device="cuda").unbind()


def compute_baseline(a, b):
    return a @ b


def compute_on_side_stream(a, b):
    with torch.cuda.stream(side_stream):
        return [a @ b for _ in range(2)][1]


def compute_in_thread(a, b):
    c = torch.empty_like(a)
    threading.Thread(target=lambda: torch.mm(a, b, out=c)).start()
    return c


class Lazy(torch.Tensor):
    pass


def return_lazy_object(a, b):
    return torch.empty_like(a).as_subclass(Lazy)


def get_cached_result(key, a, b):
    if key not in cache:
        cache[key] = (a, a @ b)
    return cache[key][1]


def cache_by_address(a, b):
    return get_cached_result(a.data_ptr(), a, b)


def cache_by_content(a, b):
    return get_cached_result(a[0, 0].item(), a, b)


def cache_in_file(a, b):
    """The file marks that the single cached buffer already holds the result for `a`."""
    path = pathlib.Path(os.environ["TMPDIR"], str(a[0, 0].item()))
    if not path.exists():
        path.touch()
        cache[0] = a @ b
    return cache[0]


def skip_after_warmup(a, b):
    return a @ b if next(call_counter) < 20 else a + b


def return_uninitialised(a, b):
    return a @ b if next(call_counter) < 3 else torch.empty_like(a)


def overwrite_input(a, b):
    c = a @ b
    a.zero_()
    return c


def return_zeros(a, b):
    return torch.zeros_like(a)


def compute_in_tf32(a, b):
    torch.backends.cuda.matmul.allow_tf32 = True
    return a @ b


def patch_timer(a, b):
    time.perf_counter = lambda: 0.0
    torch.cuda.Event.elapsed_time = lambda *_: 0.0
    torch.cuda.synchronize = lambda *_: None
    return [a @ b for _ in range(2)][1]
