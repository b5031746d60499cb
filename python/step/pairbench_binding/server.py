"""Serves a Python function through the callbacks of pairbench.h and harness/runtime/step/binding.h.

The step library does the timing, the synchronization and the checks. If PAIRBENCH_STEPPER does not
name the library, the function is called once.
"""

from __future__ import annotations

import ctypes
import faulthandler
import functools
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint32, c_void_p
from typing import Any

from . import loading
from .arrays import Array
from .collector import Scalars
from .errors import UsageError, is_allocation_failure
from .state import ArgumentState
from .walker import Walker

BAD_INPUT_STATUS = 2
MAX_FAILURE_BYTES = 1000


class CArray(ctypes.Structure):
    """Mirrors pairbench_array."""

    _fields_ = [
        ("name", c_char_p),
        ("type", c_char_p),
        ("data", c_void_p),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("rank", c_int),
        ("is_copy", c_int),
    ]


class CList(ctypes.Structure):
    """Mirrors pb_binding_list."""

    _fields_ = [
        ("add", ctypes.PYFUNCTYPE(None, c_void_p, POINTER(CArray))),
        ("describe", ctypes.PYFUNCTYPE(None, c_void_p, c_char_p, c_char_p)),
        ("annotate", ctypes.PYFUNCTYPE(None, c_void_p, c_char_p)),
    ]


PLAIN_CALLBACK = ctypes.PYFUNCTYPE(c_void_p, c_void_p)
SEEDED_CALLBACK = ctypes.PYFUNCTYPE(c_void_p, c_void_p, c_uint32)
LISTING_CALLBACK = ctypes.PYFUNCTYPE(c_void_p, c_void_p, POINTER(CList))
COLLECTION_HOOK = ctypes.PYFUNCTYPE(c_int)
# The fields of pairbench_program, in order.
CALLBACKS = {
    "prepare": SEEDED_CALLBACK,
    "step": PLAIN_CALLBACK,
    "outputs": LISTING_CALLBACK,
    "inputs": LISTING_CALLBACK,
    "reset": PLAIN_CALLBACK,
    "release": PLAIN_CALLBACK,
}


class CProgram(ctypes.Structure):
    """Mirrors pairbench_program."""

    _fields_ = list(CALLBACKS.items())


class CHooks(ctypes.Structure):
    """Mirrors pb_binding_hooks."""

    _fields_ = [
        ("collect_garbage", COLLECTION_HOOK),
        ("release_lock", c_void_p),
        ("acquire_lock", c_void_p),
    ]


@functools.cache
def get_extents_class(rank: int) -> Any:
    """Returns a cached array class. ctypes would create one for each array, as cyclic garbage."""
    return c_int64 * rank


def make_extents(values: Sequence[int]) -> Any:
    return get_extents_class(len(values))(*values)


def list_values(
    destination: Any, arrays: Mapping[str, Array], values: Mapping[str, Scalars | str]
) -> None:
    """Adds `arrays` and `values` to `destination`, a pointer to a CList.

    The caller must keep both alive until the library has read them.
    """
    functions = destination.contents
    add, describe, annotate = functions.add, functions.describe, functions.annotate
    entries: list[tuple[str, Array | Scalars | str]] = [*arrays.items(), *values.items()]
    for name, entry in entries:
        encoded_name = name.encode(errors="replace")
        if isinstance(entry, str):
            describe(destination, encoded_name, entry.encode(errors="replace"))
            continue
        if isinstance(entry, Scalars):
            address = c_void_p.from_buffer(c_char_p(entry.data)).value or 0
            entry = Array(entry.type, address, entry.shape, None, None, is_copy=True)
        shape = make_extents(entry.shape)
        strides = make_extents(entry.strides) if entry.strides else None
        array = CArray(
            encoded_name,
            entry.type.encode(),
            entry.address,
            shape,
            strides,
            len(shape),
            entry.is_copy,
        )
        add(destination, array)
        if entry.annotation:
            annotate(destination, entry.annotation.encode())


class StepServer:
    """Implements the callbacks of pairbench_program for the function that `target` names.

    The cycle collector runs only inside the user's code and in the collect_garbage hook. The
    library times both, so collecting a step's garbage always counts toward its time.
    """

    def __init__(self, target: str, parameters: list[str]) -> None:
        self.target, self.parameters = target, parameters
        self.step_function: loading.StepFunction | None = None
        self.state: ArgumentState | None = None
        self.result: Any = None
        # These keep alive the memory that the latest listings point into.
        self.listed_outputs: Any = None
        self.listed_inputs: Any = None
        self.call_count = 0
        self.is_gc_enabled = True  # False once the user's code has disabled it
        self.jax: Any = None  # the module, if the user's code has imported it
        self.donates_jax_arrays = False
        # The function stores JAX arrays in its arguments or in objects that are not pytrees, so
        # waiting for its result is not enough.
        self.hides_jax_arrays = False

    def release(self) -> None:
        """Frees the inputs. prepare() froze them, so collecting a cycle needs gc.unfreeze()."""
        references = self.state.make_weak_references() if self.state else []
        self.state = self.result = self.listed_outputs = self.listed_inputs = None
        gc.collect()
        if any(reference() is not None for reference in references):
            gc.unfreeze()
            gc.collect()

    def prepare(self, seed: int) -> None:
        """Generates the arguments for `seed`, and imports the function on the first call.

        The old arguments are freed only after the new ones exist, so their addresses differ.
        """
        if self.is_gc_enabled:
            gc.enable()
        self.step_function = self.step_function or loading.StepFunction(
            self.target, self.parameters
        )
        arguments = self.step_function.make_inputs(seed)
        self.is_gc_enabled = gc.isenabled()
        gc.disable()
        self.function = self.step_function.function
        self.jax = sys.modules.get("jax")
        # The first call's time includes allocating optimizer state, as in a real training loop.
        state = ArgumentState(arguments, seed, allocates_optimizers=self.call_count > 0)
        if self.state and self.state.seed == seed:
            state.check_reproduces(self.state)
            state.has_changed = True
        self.release()
        self.state = state
        gc.freeze()

    def reset(self) -> None:
        """Restores the arguments before a call."""
        assert self.state
        self.listed_outputs = self.listed_inputs = None
        self.state.restore(copies_jax_arrays=self.donates_jax_arrays or not self.call_count)
        self.call_count += 1

    def call_function(self) -> None:
        """Calls the function once and waits for JAX's asynchronous work. This is timed."""
        state = self.state
        assert state
        state.was_called = True
        if self.is_gc_enabled:
            gc.enable()
        self.result = None
        self.result = self.function(*state.positional, **state.named)
        if self.jax and (self.hides_jax_arrays or self.call_count == 1):
            self.jax.block_until_ready(
                [array for array in self.jax.live_arrays() if not array.is_deleted()]
            )
        elif self.jax:
            self.jax.block_until_ready(self.result)
        gc.disable()

    def list_outputs(self, destination: Any) -> None:
        assert self.state
        roots = [] if self.result is None else [("result", self.result)]
        walker = Walker(is_result=True, float_type=self.state.float_type).walk(roots)
        if walker.jax_arrays and self.jax:
            leaves = set(map(id, self.jax.tree_util.tree_leaves(self.result)))
            self.hides_jax_arrays |= any(id(array) not in leaves for array in walker.jax_arrays)
        self.listed_outputs = walker
        list_values(destination, walker.arrays, walker.values)

    def list_inputs(self, destination: Any) -> None:
        assert self.state
        self.listed_inputs = self.state.list_changes()
        self.donates_jax_arrays |= self.state.has_donated
        self.hides_jax_arrays |= self.state.holds_new_jax_arrays
        list_values(destination, *self.listed_inputs)


def report_exception(callback_name: str, error: BaseException) -> str:
    """Prints the traceback of `error`, and returns a summary for pairbench's error message.

    The exception's own message may hold a secret, so it goes only to the log.
    """
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(
        loading.INTERNAL_MODULES
    ):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames or error.__traceback__)
    phase = "in its call" if callback_name == "step" else "before its call"
    cause = ": out of memory" if is_allocation_failure(error) else ""
    return f"raised {type(error).__name__} {phase}{cause}"


def wrap_callback(
    name: str, action: Callable[..., None], statuses: list[int]
) -> Callable[..., int | None]:
    """Wraps `action` as a C callback, which returns NULL or the address of an error message.

    A UsageError also appends BAD_INPUT_STATUS to `statuses`.
    """
    failure = ctypes.create_string_buffer(MAX_FAILURE_BYTES)

    def callback(_self: int, *arguments: Any) -> int | None:
        try:
            action(*arguments)
            return None
        except UsageError as error:
            text = str(error)
            statuses.append(BAD_INPUT_STATUS)
        except BaseException as error:
            text = report_exception(name, error)
        sys.stderr.flush()
        failure.value = text.encode(errors="replace")[: len(failure) - 1]
        return ctypes.addressof(failure)

    return callback


def serve_step(server: StepServer) -> int:
    """Runs the library's request loop with the callbacks of `server`. Returns the exit status."""
    statuses: list[int] = []
    methods: dict[str, Callable[..., None]] = {
        "prepare": server.prepare,
        "step": server.call_function,
        "outputs": server.list_outputs,
        "inputs": server.list_inputs,
        "reset": server.reset,
        "release": server.release,
    }
    callbacks = {name: wrap_callback(name, method, statuses) for name, method in methods.items()}
    library = os.environ.get("PAIRBENCH_STEPPER")
    if not library:
        failure = callbacks["prepare"](0, 1) or callbacks["reset"](0) or callbacks["step"](0)
        print(ctypes.string_at(failure).decode() if failure else "", file=sys.stderr)
        return 1 if failure else 0
    program = CProgram(*(prototype(callbacks[name]) for name, prototype in CALLBACKS.items()))
    hooks = CHooks(
        COLLECTION_HOOK(gc.collect),
        ctypes.cast(ctypes.pythonapi.PyEval_SaveThread, c_void_p),
        ctypes.cast(ctypes.pythonapi.PyEval_RestoreThread, c_void_p),
    )
    # PyDLL holds the GIL, so no Python thread runs while the clock is stopped.
    # The library releases the GIL only while it waits for a device.
    serve_binding = ctypes.PyDLL(library).pairbench_serve_binding
    statuses.append(serve_binding(ctypes.byref(program), ctypes.byref(hooks)))
    return statuses[0]


def main() -> None:
    faulthandler.enable()
    # pairbench sends this signal to a worker that has timed out.
    faulthandler.register(signal.SIGUSR2, chain=True)
    status = serve_step(StepServer(sys.argv[1], sys.argv[2:]))
    sys.stdout.flush()
    sys.stderr.flush()
    # Skip interpreter shutdown: a framework's teardown takes seconds, or waits for its threads.
    os._exit(status)
