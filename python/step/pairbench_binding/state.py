"""Detects and undoes the changes that a step makes to its arguments."""

from __future__ import annotations

import array
import hashlib
import sys
import weakref
from typing import Any

from . import pytorch
from .arrays import Array
from .collector import Scalars
from .errors import UsageError
from .loading import Arguments
from .undo import UndoLog
from .walker import Walker

# The library uses entries with this prefix to detect changes, and never compares them.
INTERNAL_PREFIX = "#"


class ArgumentState:
    """The `arguments` that inputs() returned for `seed`, with a snapshot and an undo log.

    If `allocates_optimizers` is set, the snapshot includes the initial state of each optimizer.
    """

    def __init__(self, arguments: Arguments, seed: int, allocates_optimizers: bool) -> None:
        self.seed = seed
        self.positional, self.named = list(arguments.positional), dict(arguments.named)
        self.was_called = False
        self.has_changed = False  # in a way that the undo log repairs
        self.has_donated = False  # JAX has deleted a donated argument
        self.holds_new_jax_arrays = False
        self.jax_copies: list[Any] = []
        self.unrestored_names: list[str] = []  # the values that differed in the latest listing
        self.take_snapshot()
        if allocates_optimizers and self.snapshot.optimizers:
            for optimizer in self.snapshot.optimizers:
                pytorch.allocate_optimizer_state(optimizer)
            self.take_snapshot()

    def take_snapshot(self) -> None:
        self.undo = UndoLog()
        self.undo.save_collection(self.positional)
        self.undo.save_dict(self.named)
        self.snapshot = self.walk_arguments(self.undo)
        # A Python float that comes from narrow arrays has only their precision.
        element_types = {entry.type for entry in self.snapshot.arrays.values()}
        is_narrow = any("float" in name or "complex" in name for name in element_types)
        is_wide = bool(element_types & {"float64", "complex128"})
        self.float_type = "float32" if is_narrow and not is_wide else "float64"
        fingerprint = hashlib.blake2b(repr(self.snapshot.values).encode(), digest_size=8)
        self.fingerprint = fingerprint.hexdigest()

    def walk_arguments(self, undo: UndoLog | None = None) -> Walker:
        members = [*enumerate(self.positional), *self.named.items()]
        roots = ((f"argument.{key}", value) for key, value in members)
        return Walker(is_result=False, float_type="float64", undo=undo).walk(roots)

    def copy_jax_arrays(self, value: Any) -> Any:
        """Copies the arrays in `value` and in its tuples. The undo log reaches other containers."""
        jax = sys.modules["jax"]
        if isinstance(value, jax.Array):
            self.jax_copies.append(value.copy().block_until_ready())
            return self.jax_copies[-1]
        if not isinstance(value, tuple) or jax.tree_util.all_leaves([value]):
            return value
        return jax.tree_util.tree_map(
            self.copy_jax_arrays, value, is_leaf=lambda part: part is not value
        )

    def restore(self, copies_jax_arrays: bool) -> None:
        """Undoes the changes to the arguments. The step library restores the data of arrays.

        `copies_jax_arrays` replaces JAX arrays with copies, which the function may donate.
        """
        if self.snapshot.jax_arrays and copies_jax_arrays:
            self.jax_copies = []
            self.undo.apply(self.copy_jax_arrays)
        elif self.has_changed:
            self.undo.apply(None)

    def list_changes(self) -> tuple[dict[str, Array], dict[str, Scalars | str]]:
        """Returns every array, and those of the other values that differ from the snapshot."""
        snapshot, current = self.snapshot, self.walk_arguments()
        for name in current.deleted_names:
            self.has_donated = True
            original = snapshot.arrays.get(name)
            if original and not is_deleted(original.owner):
                current.arrays[name] = original

        changes: dict[str, Scalars | str] = {
            name: narrow_floats(value, self.float_type)
            for name, value in current.values.items()
            if snapshot.values.get(name) != value
        }
        for name in [*snapshot.values, *snapshot.arrays]:
            is_listed = name in current.values or name in current.arrays
            if not is_listed and name not in current.deleted_names:
                changes[name] = "removed"
        self.unrestored_names = list(changes)

        is_consumed = current.has_iterator and self.was_called
        if current.identities != snapshot.identities or is_consumed:
            changes[f"{INTERNAL_PREFIX}identities"] = "changed"
        has_moved = get_array_layouts(current) != get_array_layouts(snapshot)
        self.has_changed |= bool(changes) or has_moved
        known_ids = set(map(id, [*snapshot.jax_arrays, *self.jax_copies]))
        self.holds_new_jax_arrays = any(id(entry) not in known_ids for entry in current.jax_arrays)
        changes[f"{INTERNAL_PREFIX}fingerprint"] = self.fingerprint
        return current.arrays, changes

    def check_reproduces(self, earlier: ArgumentState) -> None:
        """Raises UsageError unless inputs() regenerated each value that `earlier` could not
        restore.
        """
        for name in earlier.unrestored_names:
            if self.snapshot.values.get(name) != earlier.snapshot.values.get(name):
                raise UsageError(
                    f"changes {name}, which cannot be restored, and inputs({self.seed}) returns "
                    "it with another value; create it inside inputs(), from the seed alone"
                )

    def make_weak_references(self) -> list[weakref.ref[Any]]:
        """Returns weak references to the arrays, which tell whether they have been freed."""
        owners = [entry.owner for entry in self.snapshot.arrays.values()]
        return [weakref.ref(owner) for owner in owners if type(owner).__weakrefoffset__]


def is_deleted(owner: Any) -> bool:
    return hasattr(owner, "is_deleted") and bool(owner.is_deleted())


def get_array_layouts(walker: Walker) -> dict[str, tuple[Any, ...]]:
    """Returns the type, address, shape and strides of each array that is not a copy."""
    return {name: entry[:4] for name, entry in walker.arrays.items() if not entry.is_copy}


def narrow_floats(value: Scalars | str, float_type: str) -> Scalars | str:
    """Converts float64 scalars to `float_type`.

    Changes are detected in float64, but arms are compared in the precision of their arrays.
    """
    if isinstance(value, str) or not value.type.startswith("float64") or float_type == "float64":
        return value
    data = array.array("f", array.array("d", value.data)).tobytes()
    return Scalars(value.type.replace("float64", "float32"), data, value.shape)
