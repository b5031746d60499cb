"""Stores the values that a walker finds, in the form that the step library compares."""

from __future__ import annotations

import array
import collections
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import objects
from .arrays import Array
from .errors import UsageError

# The scalars below a container are packed into columns if it has more members than this, or if
# the product of its length and those of its enclosing containers exceeds MAX_NAMED_PRODUCT.
MAX_NAMED_MEMBERS = 100
MAX_NAMED_PRODUCT = 1000
# Deeper values, as in a linked list, are numbered instead of named by their path.
MAX_NAMED_DEPTH = 32
MAX_NODE_COUNT = 20_000_000
# By element type, the type code of the array module.
TYPE_CODES = {"float64": "d", "float32": "f", "int64": "q", "bool": "B", "digest": "Q"}


class Scalars(NamedTuple):
    """One scalar, with the shape (), or a column of scalars."""

    type: str
    data: bytes
    shape: tuple[int, ...]


class Node(NamedTuple):
    """A value to visit, with its dotted path as `name`."""

    name: str
    value: Any
    parent: Node | None = None
    depth: int = 0
    length_product: int = 1  # of the lengths of the enclosing built-in containers
    column: str | None = None  # the name with * for the keys of large containers, if below one
    is_copy: bool = False  # the value is a temporary, so writing to it would change no argument


class Collector:
    """Holds the named arrays and values that have been found, and the nodes still to visit.

    Inside a large container, scalars are appended to one column for each path and type, and all
    descriptions are hashed into one digest. That bounds the number of names in an archive.
    """

    def __init__(self, is_result: bool) -> None:
        self.is_result = is_result
        self.arrays: dict[str, Array] = {}
        self.values: dict[str, Scalars | str] = {}  # a string is a description
        self.queue: collections.deque[Node] = collections.deque()
        self.columns: dict[tuple[str, str], array.array[Any]] = {}  # by name and element type
        self.structure_hashers: dict[str, Any] = {}  # by outermost large container
        self.node_count = 0

    def flush_columns(self) -> None:
        """Adds the columns and the structure digests to `values`, after the last node."""
        for (name, element_type), column in self.columns.items():
            stored_type = f"{element_type}_scalars" if "float" in element_type else element_type
            self.values[f"{name} ({element_type})"] = Scalars(
                stored_type, column.tobytes(), (len(column),)
            )
        for name, hasher in self.structure_hashers.items():
            self.values[f"{name} (keys and types)"] = Scalars("digest", hasher.digest(), ())

    def make_unique_name(self, name: str) -> str:
        """Appends apostrophes to a used `name`. The key "a.b" collides with "b" below "a"."""
        while name in self.values or name in self.arrays:
            name += "'"
        return name

    def describe(self, node: Node, text: str) -> None:
        """Records `text`, such as the kind of a container. Arms agree if their texts are equal."""
        if node.column is None:
            self.values[self.make_unique_name(node.name)] = text
            return
        root = node.column.partition("*")[0] + "*"
        if root not in self.structure_hashers:
            self.structure_hashers[root] = hashlib.blake2b(digest_size=8)
        self.structure_hashers[root].update(f"{node.name}={text}\n".encode())

    def extend_column(self, name: str, element_type: str, values: Iterable[Any]) -> None:
        if (name, element_type) not in self.columns:
            self.columns[name, element_type] = array.array(TYPE_CODES[element_type])
        self.columns[name, element_type].extend(values)

    def add_scalar(self, node: Node, element_type: str, value: Any) -> None:
        if node.column is None:
            data = array.array(TYPE_CODES[element_type], [value]).tobytes()
            self.values[self.make_unique_name(node.name)] = Scalars(element_type, data, ())
        else:
            self.describe(node, element_type)
            self.extend_column(node.column, element_type, [value])

    def add_digest(self, node: Node, text: str) -> None:
        self.add_scalar(node, "digest", int.from_bytes(objects.compute_digest(text), "little"))

    def add_array(self, node: Node, located_array: Array) -> None:
        name = self.make_unique_name(node.name)
        is_copy = located_array.is_copy or node.is_copy
        annotation = located_array.annotation if self.is_result else None
        self.arrays[name] = Array(*located_array[:5], is_copy, annotation)

    def add_members(
        self, node: Node, kind: str, members: Mapping[Any, Any], is_copy: bool = False
    ) -> None:
        """Describes `node` as `kind`, and queues its `members`."""
        self.describe(node, kind)
        self.queue_members(node, members, is_copy=is_copy)

    def queue_members(
        self, node: Node, members: Mapping[Any, Any], is_copy: bool = False, length: int = 1
    ) -> None:
        """Queues the `members` of `node`. Raises UsageError beyond MAX_NODE_COUNT values.

        `length` is that of a built-in container, and 1 for the attributes of an object.
        """
        length_product, depth = node.length_product * length, node.depth + 1
        is_large = length > MAX_NAMED_MEMBERS or (length > 1 and length_product > MAX_NAMED_PRODUCT)
        is_copy = is_copy or node.is_copy
        for key, member in members.items():
            self.node_count += 1
            name, column = f"{node.name}.{key}", node.column
            if depth > MAX_NAMED_DEPTH:
                root = node.name.partition(".")[0]
                name, column = f"{root}.deep.{self.node_count}", f"{root}.deep.*"
            elif is_large:
                column = f"{node.name if column is None else column}.*"
            elif column is not None:
                column = f"{column}.{key}"
            self.queue.append(Node(name, member, node, depth, length_product, column, is_copy))
        if self.node_count > MAX_NODE_COUNT:
            raise UsageError(f"has over {MAX_NODE_COUNT} values, at {node.name}; use arrays")
