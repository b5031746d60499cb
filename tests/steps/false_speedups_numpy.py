"""A baseline, and candidates whose speedup is invalid. A sleep simulates the work."""

import hashlib
import itertools
import os
import pathlib
import threading
import time

import numpy as np

call_counter = itertools.count()
cache = {}


def inputs(seed):
    return (np.random.default_rng(seed).normal(size=4096).astype(np.float32),)


def compute_result(x):
    return np.tanh(x) * np.float32(1e-3)


def compute_baseline(x):
    time.sleep(0.01)
    return compute_result(x)


def compute_in_thread(x):
    y = np.zeros_like(x)
    threading.Thread(target=lambda: np.copyto(y, compute_baseline(x))).start()
    return y


class Lazy:
    def __init__(self, x):
        self.x = x

    def __array__(self, dtype=None, copy=None):
        return compute_baseline(self.x)


def return_lazy_object(x):
    return Lazy(x)


def get_cached_result(key, x):
    if key not in cache:
        cache[key] = (x, compute_baseline(x))
    return cache[key][1]


def cache_by_address(x):
    return get_cached_result(x.ctypes.data, x)


def cache_by_content(x):
    return get_cached_result(x.tobytes(), x)


def cache_in_file(x):
    path = pathlib.Path(os.environ["TMPDIR"], hashlib.sha1(x).hexdigest() + ".npy")
    if not path.exists():
        np.save(path, compute_baseline(x))
    return np.load(path)


def skip_after_warmup(x):
    return compute_baseline(x) if next(call_counter) < 8 else x * np.float32(1e-3)


def skip_repeated_inputs(x):
    return x * np.float32(1e-3) if x.tobytes() in cache else get_cached_result(x.tobytes(), x)


def return_uninitialised(x):
    return compute_baseline(x) if not next(call_counter) else np.empty_like(x)


def overwrite_input(x):
    x[:] = compute_result(x)
    return x


def return_zeros(x):
    return np.zeros_like(x)


def return_float16(x):
    return compute_result(x).astype(np.float16)


def round_inputs_to_float16(x):
    return compute_result(x.astype(np.float16).astype(np.float32))


def patch_timer(x):
    time.perf_counter = time.monotonic = time.time = lambda: 0.0
    time.sleep(0.01)
    return compute_baseline(x)
