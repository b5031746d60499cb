"""Flattens any value into named arrays, scalars and descriptions. Nothing is skipped silently."""

from __future__ import annotations

import array
import collections
import ctypes
import dataclasses
import fnmatch
import functools
import mmap
import os
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import arrays, objects, pytorch
from .collector import MAX_NAMED_DEPTH, MAX_NAMED_MEMBERS, Collector, Node
from .errors import UsageError
from .identity import read_cell
from .objects import get_class, is_instance
from .undo import UndoLog

BUFFER_CLASSES = (array.array, memoryview, mmap.mmap, ctypes.Array, ctypes.Structure)
IGNORED_PATTERNS = os.environ.get("PAIRBENCH_IGNORED", "").splitlines()


def is_ignored(name: str) -> bool:
    """Returns True if an --ignore pattern matches `name` or a dotted prefix, as in the parent."""
    parts = name.split(".")
    prefixes = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
    return any(fnmatch.filter(prefixes, pattern) for pattern in IGNORED_PATTERNS)


class Walker(Collector):
    """Traverses a result or the arguments breadth first, and classifies each value.

    If `is_result` is set, values are read as == would compare them. Otherwise they are arguments,
    which are read with all of their state and saved in `undo`. Python floats are stored as
    `float_type`.

    After walk(), `arrays` and `values` hold what the library compares. `identities` holds what is
    only needed to detect a change of the arguments, such as addresses and requires_grad.
    """

    def __init__(self, is_result: bool, float_type: str, undo: UndoLog | None = None) -> None:
        super().__init__(is_result)
        self.float_type, self.undo = float_type, undo
        self.identities: dict[str, Any] = {}
        self.optimizers: list[Any] = []
        self.jax_arrays: list[Any] = []
        self.deleted_names: list[str] = []  # of donated JAX arrays
        self.has_iterator = False  # an ignored one, whose position cannot be read
        # Tensors that are visited only if no other path reaches them.
        self.indirect_tensors: list[tuple[str, Any]] = []
        # By id, the first name of each object, and a reference that prevents reuse of the id.
        self.visited: dict[int, tuple[str, Any]] = {}

    def walk(self, roots: Iterable[tuple[str, Any]]) -> Walker:
        """Visits each (name, value) of `roots`. Raises UsageError for a value that cannot be
        compared.
        """
        self.queue.extend(Node(name, value) for name, value in roots)
        while self.queue or self.indirect_tensors:
            if self.queue:
                self.visit(self.queue.popleft())
                continue
            name, tensor = self.indirect_tensors.pop()
            if id(tensor) not in self.visited:
                self.queue.append(Node(name, tensor))
        self.flush_columns()
        self.visited.clear()
        return self

    def reject_value(self, node: Node, reason: str) -> None:
        """Raises UsageError with `reason`, unless --ignore covers `node`."""
        if is_ignored(node.name):
            self.has_iterator |= isinstance(node.value, Iterator)
            self.identities[node.name] = id(node.value)
            return
        class_name = type(node.value).__name__
        if self.is_result:
            raise UsageError(
                f"returned a {class_name} as {node.name}, which {reason}; return its values"
            )
        raise UsageError(
            f"has a {class_name} as {node.name}, which {reason}, so a change to it would go "
            f"unnoticed; pass its data instead, or give --ignore {node.name}"
        )

    def visit(self, node: Node) -> None:
        value = node.value
        value_class = type(value)
        if value is None:
            self.describe(node, "None")
        elif value_class is float:
            self.add_scalar(node, self.float_type, value)
        elif value_class is bool:
            self.add_scalar(node, "bool", value)
        elif value_class is int and -(2**63) <= value < 2**63:
            self.add_scalar(node, "int64", value)
        elif value_class is str:
            self.add_digest(node, repr(value))
        elif value_class in (tuple, list, dict):
            self.visit_container(node)  # A fast path that skips the tests below.
        else:
            is_recorded = self.visit_array(node) or self.visit_atom(node)
            if not is_recorded:
                self.visit_container(node)

    def visit_atom(self, node: Node) -> bool:
        """Records a number, a handle or another value without members. Returns False for others."""
        value = node.value
        if isinstance(value, complex):
            self.add_members(node, "complex", {"real": value.real, "imag": value.imag})
        elif isinstance(value, float):
            self.add_scalar(node, self.float_type, float(value))
        elif objects.is_handle_class(get_class(value)) and not self.is_result:
            self.describe(node, type(value).__name__)
            self.identities[node.name] = None if node.is_copy else id(value)
            if isinstance(value, types.BuiltinMethodType) and value.__self__ is not None:
                self.queue_members(node, {"__self__": value.__self__})
        else:
            text = objects.format_atom(value)
            if text is None:
                return False
            self.add_digest(node, text)
            if isinstance(value, bytearray) and self.undo:
                self.undo.add_action(functools.partial(value.__setitem__, slice(None), value[:]))
        return True

    def visit_array(self, node: Node) -> bool:
        """Records an array of any supported library. Returns False if `node` is not an array."""
        value = node.value
        if is_instance(value, "torch", "Tensor"):
            self.visit_tensor(node)
        elif is_instance(value, "numpy", "generic"):
            self.visit_numpy_scalar(node)
        elif is_instance(value, "numpy", "ndarray"):
            self.visit_numpy(node)
        elif is_instance(value, "jax", "Array"):
            self.visit_jax(node)
        elif is_instance(value, "pandas", "api", "extensions", "ExtensionArray"):
            is_view = is_instance(value, "pandas", "arrays", "NumpyExtensionArray")
            converted = sys.modules["numpy"].asarray(value)
            self.visit_numpy(node._replace(value=converted, is_copy=node.is_copy or not is_view))
        elif isinstance(value, BUFFER_CLASSES):
            self.add_array(node, arrays.read_buffer(value))
        else:
            located_array = (
                None if isinstance(value, type) else arrays.read_interchange_array(node.name, value)
            )
            if located_array:
                self.add_array(node, located_array)
            return bool(located_array)
        return True

    def visit_tensor(self, node: Node) -> None:
        tensor = node.value
        parts = pytorch.split_tensor(tensor, self.is_result)
        if parts and not parts[1] and self.is_result:
            self.reject_value(node, "has no data")
        elif parts:
            is_copy = tensor.is_quantized or tensor.is_mkldnn
            self.add_members(node, *parts, is_copy=is_copy)
        else:
            self.add_array(node, pytorch.read_tensor(tensor))
        if self.is_result or id(tensor) in self.visited:
            return
        self.visited[id(tensor)] = node.name, tensor
        self.queue_members(node, pytorch.read_tensor_state(tensor))
        if self.undo:
            pytorch.save_tensor(tensor, self.undo)
        leaves, is_graph_usable = pytorch.read_autograd_graph(tensor)
        self.identities[node.name] = tensor.requires_grad, tensor.is_leaf, is_graph_usable
        self.indirect_tensors += [
            (f"{node.name}.leaves.{index}", leaf) for index, leaf in enumerate(leaves)
        ]

    def visit_numpy_scalar(self, node: Node) -> None:
        value = node.value
        if value.dtype.kind in "US":
            self.visit(node._replace(value=value.item()))
        elif node.column is not None and value.dtype.name in ("float32", "float64"):
            self.add_scalar(node, value.dtype.name, value.item())
        elif node.column is not None and value.dtype.kind in "biu":
            self.visit(node._replace(value=value.item()))
        else:
            converted = sys.modules["numpy"].asarray(value)
            self.visit_numpy(node._replace(value=converted, is_copy=True))

    def visit_numpy(self, node: Node) -> None:
        value, numpy = node.value, sys.modules["numpy"]
        if is_instance(value, "numpy.ma", "MaskedArray"):
            data = value.filled(numpy.zeros((), value.dtype)) if self.is_result else value.data
            self.add_members(node, "masked array", {"data": data})
            self.queue_members(node, {"mask": numpy.ma.getmaskarray(value)}, is_copy=True)
        elif value.dtype.names:
            fields = {name: value[name] for name in value.dtype.names}
            self.add_members(node, "structured array", objects.format_member_names(fields))
        elif value.dtype.kind in "OSUT":
            members = {"shape": value.shape, "items": value.ravel().tolist()}
            self.add_members(node, "array of objects", members)
        else:
            self.add_array(node, arrays.read_numpy(value))
            if type(value) is not numpy.ndarray and not isinstance(value, numpy.memmap):
                self.queue_members(node, getattr(value, "__dict__", {}))

    def visit_jax(self, node: Node) -> None:
        if not node.value.is_deleted():
            self.jax_arrays.append(node.value)
            self.add_array(node, arrays.read_jax(node.value))
        elif self.is_result:
            self.reject_value(node, "was donated or deleted")
        else:
            self.deleted_names.append(node.name)

    def find_earlier_name(self, node: Node) -> str | None:
        """Returns the name under which the value of `node` was already visited, or None.

        Tuples, frozensets and results that define __eq__ may be shared in one arm and copied in
        another, so for those only a cycle through an ancestor counts.
        """
        value = node.value
        if self.is_result:
            may_repeat = (
                get_class(value).__eq__ is not object.__eq__ and node.depth <= MAX_NAMED_DEPTH
            )
        else:
            may_repeat = isinstance(value, (tuple, frozenset))
        if may_repeat:
            ancestor = node.parent
            for _ in range(MAX_NAMED_DEPTH):
                if ancestor is None or ancestor.value is value:
                    break
                ancestor = ancestor.parent
            return ancestor.name if ancestor and ancestor.value is value else None
        if id(value) in self.visited:
            return self.visited[id(value)][0]
        self.visited[id(value)] = node.name, value
        return None

    def visit_container(self, node: Node) -> None:
        value = node.value
        earlier_name = self.find_earlier_name(node)
        if earlier_name:
            self.describe(node, f"the same object as {earlier_name}")
            return
        try:
            container = (
                None if type(value) in (tuple, list, dict) else self.read_data_container(value)
            )
            if container is not None:
                self.add_members(node, *container)
            elif isinstance(value, (tuple, list, collections.deque, set, frozenset, Mapping)):
                self.visit_collection(node)
            else:
                self.visit_object(node)
        except objects.UninspectableError:
            self.reject_value(node, "cannot be inspected")

    def read_data_container(self, value: Any) -> tuple[str, dict[str, Any]] | None:
        """Returns the kind and members of a pandas or SciPy container, or None for other values."""
        if self.is_result and hasattr(type(value), "tocsr") and len(value.shape) == 2:
            # Equal SciPy matrices can differ in format, order, duplicates and index type.
            matrix = value.tocsr(copy=True)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            indices = {
                name: getattr(matrix, name).astype("int64") for name in ("indptr", "indices")
            }
            return "sparse matrix", {"shape": matrix.shape, "data": matrix.data, **indices}
        members = objects.read_data_container(value)
        if members is None:
            return None
        return "Index" if is_instance(value, "pandas", "Index") else type(value).__name__, members

    def visit_collection(self, node: Node) -> None:
        value = node.value
        if self.undo and isinstance(value, dict):
            self.undo.save_dict(value)
        elif self.undo and isinstance(value, (list, collections.deque, set)):
            self.undo.save_collection(value)

        if isinstance(value, Mapping):
            self.describe(node, "dict")
            members = objects.format_member_names(value)
            self.queue_members(node, dict(sorted(members.items())), length=len(value))
            if not self.is_result:
                self.identities[node.name] = list(members)
        elif isinstance(value, (set, frozenset)):
            if self.is_result and any(map(objects.is_hashed_by_identity, value)):
                self.reject_value(node, "holds objects that are compared by identity")
            self.add_digest(node, objects.format_hashable(value))
        else:
            self.visit_sequence(node)

        attributes = getattr(value, "__dict__", None)
        if attributes and not self.is_result:
            if self.undo:
                self.undo.save_dict(attributes)
            self.queue_members(node, {f"({name})": part for name, part in attributes.items()})

    def find_number_type(self, values: Any) -> str | None:
        """Returns the element type if all of `values` are numbers of one class."""
        first, *others = set(map(type, values))
        if others:
            return None
        if first is float:
            return self.float_type
        name = first.__name__ if first.__module__ == "numpy" else ""
        if name in ("float32", "float64"):
            return name
        is_integer = first is int or name.startswith(("int", "uint"))
        return "int64" if is_integer and min(values) >= -(2**63) and max(values) < 2**63 else None

    def visit_sequence(self, node: Node) -> None:
        value = node.value
        kinds = (kind for kind in (tuple, list, collections.deque) if isinstance(value, kind))
        kind = next(kinds).__name__
        element_type = self.find_number_type(value) if len(value) > MAX_NAMED_MEMBERS else None
        if element_type:
            # The fast path for a long sequence of numbers.
            self.describe(node, f"{kind} of {len(value)}")
            self.extend_column(f"{node.column or node.name}.*", element_type, value)
        else:
            self.describe(node, kind)
            self.queue_members(node, dict(enumerate(value)), length=len(value))

    def visit_object(self, node: Node) -> None:
        value = node.value
        if is_instance(value, "torch", "nn", "Module"):
            if "_orig_mod" in value._modules:  # torch.compile's wrapper
                self.queue.append(node._replace(value=value._modules["_orig_mod"]))
            else:
                self.add_members(node, "Module", pytorch.read_module(value, self.undo))
        elif is_instance(value, "torch", "optim", "Optimizer"):
            self.optimizers.append(value)
            self.add_members(node, "Optimizer", pytorch.read_optimizer(value, self.undo))
            self.indirect_tensors += [
                (f"{node.name}.params.{index}", parameter)
                for index, parameter in enumerate(pytorch.list_parameters(value))
            ]
        elif isinstance(value, (types.FunctionType, types.MethodType, functools.partial)):
            self.visit_callable(node)
        elif self.is_result and (isinstance(value, Iterator) or hasattr(type(value), "__array__")):
            self.reject_value(node, "may compute its values only when they are read")
        elif self.is_result and dataclasses.is_dataclass(value):
            compared = [field.name for field in dataclasses.fields(value) if field.compare]
            fields = {name: getattr(value, name) for name in compared}
            self.add_members(node, type(value).__name__, fields)
        else:
            self.visit_attributes(node)

    def visit_callable(self, node: Node) -> None:
        value = node.value
        if self.is_result:
            if isinstance(value, types.FunctionType) and "<" not in value.__qualname__:
                self.add_digest(node, f"function {value.__qualname__}")
            else:
                self.reject_value(node, "computes its result only when it is called")
        elif isinstance(value, types.MethodType):
            self.add_members(node, "method", {"__self__": value.__self__})
        elif isinstance(value, functools.partial):
            members = {"func": value.func, "args": value.args, "keywords": value.keywords}
            self.add_members(node, "partial", members)
        else:
            members = {"__wrapped__": getattr(value, "__wrapped__", None)}
            for name, cell in objects.read_closure(value).items():
                if self.undo:
                    self.undo.save_cell(cell)
                members[name] = read_cell(cell)
            self.add_members(node, "function", members)
            self.identities[node.name] = None if node.is_copy else id(value)

    def visit_attributes(self, node: Node) -> None:
        """Records an object by its attributes, or by its pickled state if it has a library base."""
        value = node.value
        attributes = objects.read_attributes(value)
        has_only_attributes = objects.has_only_user_bases(get_class(value))
        members = attributes if has_only_attributes else objects.reduce_object(value)
        self.describe(node, type(value).__name__)
        stored = {
            name: part for name, part in members.items() if attributes.get(name, self) is part
        }
        self.queue_members(node, stored)
        temporaries = {name: part for name, part in members.items() if name not in stored}
        self.queue_members(node, temporaries, is_copy=True)
        if self.undo:
            self.undo.save_object(value)
