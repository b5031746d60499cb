"""The errors that the binding reports."""

from __future__ import annotations

import errno
import re

# Matches the RuntimeError messages of CUDA's libraries and the frameworks for a failed allocation.
ALLOCATION_FAILURE = re.compile(
    "CUDA.*out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|_ALLOC_FAILED"
    "|RESOURCE_EXHAUSTED|DefaultCPUAllocator"
)


class UsageError(Exception):
    """Invalid input from the user. It is reported without a traceback.

    The message starts with a verb ("has no file f.py"), because pairbench prints the worker's name
    before it.
    """


def is_allocation_failure(error: BaseException) -> bool:
    """Returns True if `error` reports exhausted host or device memory."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, RuntimeError) and bool(ALLOCATION_FAILURE.search(str(error)))
