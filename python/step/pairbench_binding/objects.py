"""Reads the members of objects that are not arrays, and formats dictionary keys as names."""

from __future__ import annotations

import copyreg
import datetime
import decimal
import enum
import functools
import hashlib
import pathlib
import re
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from .identity import is_library_module

# Code and synchronization objects. They hold no data of a step, so only their identity is tracked.
# Maps a top-level package to class names, separated by spaces. Subclasses match too.
HANDLE_CLASSES = {
    "builtins": "module code property builtin_function_or_method method_descriptor PyCapsule",
    "_thread": "lock RLock",
    "threading": "Thread Condition Event Semaphore Barrier",
    "weakref": "ReferenceType finalize",
    "logging": "Logger LoggerAdapter Handler",
    "concurrent": "Executor",
    "multiprocessing": "Pool",
    "ctypes": "CDLL",
    "_ctypes": "CFuncPtr",
    "torch": "Stream Event CUDAGraph OpOverload OpOverloadPacket ProcessGroup DeviceMesh Graph "
    "ScriptFunction ScriptObject",
    "triton": "KernelInterface CompiledKernel",
    "cupy": "_BaseStream Event Graph RawKernel RawModule ElementwiseKernel ReductionKernel",
    "numba": "Dispatcher Stream",
    "jax": "Compiled Mesh Sharding",
    "jaxlib": "PjitFunction Device Sharding",
}
# A key appears in names, and therefore in archives, only if it matches FIELD_NAME and does not
# contain a SECRET_TOKEN. Any other key is hashed.
FIELD_NAME = re.compile(r"[\w./-]{1,128}")
LITERAL_NAME = re.compile(r"None|True|False|-?(inf|nan|[\d.]+(e-?\d+)?)")
SECRET_TOKEN = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{16}")


class UninspectableError(Exception):
    """An object has state that Python cannot read."""


def get_class(value: Any) -> Any:
    """Returns type(value), in a form that type checkers let callers hash and compare."""
    return type(value)


def is_instance(value: Any, module: str, *path: str) -> bool:
    """Tests `value` against the class at the attribute `path` of `module`, without importing it."""
    target_class: Any = sys.modules.get(module)
    for name in path:
        target_class = getattr(target_class, name, ())
    return isinstance(value, target_class)


@functools.cache
def is_handle_class(value_class: type) -> bool:
    return any(
        base.__name__ in HANDLE_CLASSES.get(base.__module__.partition(".")[0], "").split()
        for base in value_class.__mro__
    )


def compute_digest(text: str | bytes) -> bytes:
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return hashlib.blake2b(data, digest_size=8).digest()


def format_atom(value: Any) -> str | None:
    """Returns a string that is equal for equal values, or None if `value` has members."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}({format_hashable(value.value)})"
    if isinstance(value, str):
        return str.__repr__(value)
    if isinstance(value, (bytes, bytearray)):
        return repr(bytes(value))
    if isinstance(value, int):
        return str(int(value)) if abs(value) < 2**63 else hex(value)
    if isinstance(value, float):
        return format_atom(int(value)) if value.is_integer() else float.__repr__(value)
    if isinstance(value, decimal.Decimal):
        return f"Decimal{value.as_integer_ratio() if value.is_finite() else value}"
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return value.astimezone(datetime.timezone.utc).isoformat()
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (datetime.timedelta, pathlib.PurePath, complex, range)) or value is None:
        return repr(value)
    if isinstance(value, type):
        return f"class {value.__name__}"
    return None


def format_hashable(value: Any) -> str:
    """Formats a key or a set member. An object that is hashed by identity gives only its class."""
    if is_instance(value, "numpy", "generic"):
        value = value.item()
    atom = format_atom(value)
    if atom is not None:
        return atom
    if isinstance(value, (tuple, list)):
        return f"({','.join(map(format_hashable, value))})"
    if isinstance(value, (set, frozenset)):
        return f"{{{','.join(sorted(map(format_hashable, value)))}}}"
    if isinstance(value, dict):
        return format_hashable(frozenset(map(format_hashable, value.items())))
    if is_hashed_by_identity(value):
        return f"<{type(value).__name__}>"
    return type(value).__name__ + format_hashable(reduce_object(value))


def is_hashed_by_identity(value: Any) -> bool:
    if value is None or isinstance(value, type) or is_instance(value, "torch", "dtype"):
        return False
    return get_class(value).__hash__ is object.__hash__ or is_instance(value, "torch", "Tensor")


def format_key(key: Any) -> str:
    """Returns the name component for `key`. Unequal keys get different components."""
    if type(key) is str and FIELD_NAME.fullmatch(key) and not SECRET_TOKEN.search(key):
        return f"'{key}'" if LITERAL_NAME.fullmatch(key) else key
    if isinstance(key, str) and type(key) is not str:
        return format_key(str.__str__(key))
    text = format_hashable(key)
    return text if LITERAL_NAME.fullmatch(text) else f"#{compute_digest(text).hex()}"


def format_member_names(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Returns `mapping` with formatted keys. A duplicate name gets the item's index as a suffix."""
    members: dict[str, Any] = {}
    for index, (key, value) in enumerate(mapping.items()):
        name = format_key(key)
        members[f"{name}#{index}" if name in members else name] = value
    return members


@functools.cache
def list_slots(value_class: type) -> list[str]:
    return [
        name
        for base in value_class.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]


def read_attributes(value: Any) -> dict[str, Any]:
    """Returns the attributes of `value`, from its __dict__ and its assigned slots."""
    attributes = dict(getattr(value, "__dict__", ()))
    for name in list_slots(get_class(value)):
        if hasattr(value, name):
            attributes[name] = getattr(value, name)
    return attributes


@functools.cache
def has_only_user_bases(value_class: type) -> bool:
    """Returns True if no base is a stateful library class, so attributes hold all of the state."""
    stateless_bases = (
        ("builtins", "object"),
        ("abc", "ABC"),
        ("typing", "Generic"),
        ("typing", "Protocol"),
    )
    return all(
        (base.__module__, base.__name__) in stateless_bases
        or not is_library_module(base.__module__)
        for base in value_class.__mro__
    )


def reduce_object(value: Any) -> dict[str, Any]:
    """Returns the state that pickle would save, which omits a library's lazily filled caches.

    Raises UninspectableError if `value` cannot be pickled.
    """
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception as error:
        raise UninspectableError(type(value).__name__) from error
    if isinstance(reduced, str):
        return {"name": reduced}
    arguments = reduced[1]
    state, items, entries = (*reduced[2:], None, None, None)[:3]
    if arguments and arguments[0] is type(value):
        arguments = arguments[1:]
    members = {f"init.{index}": argument for index, argument in enumerate(arguments)}
    parts: Iterable[Any] = [state]
    if type(state) is tuple and all(part is None or type(part) is dict for part in state):
        parts = state
    for part in parts:
        if type(part) is dict:
            members.update(format_member_names(part))
        elif part is not None:
            members["state"] = part
    if items is not None:
        members["items"] = list(items)
    if entries is not None:
        members["entries"] = dict(entries)
    return members


def read_closure(function: Any) -> dict[str, Any]:
    """Returns the cells of `function` by name, or none for a library function."""
    if is_library_module(function.__globals__.get("__name__", "")):
        return {}
    return dict(zip(function.__code__.co_freevars, function.__closure__ or ()))


def read_data_container(value: Any) -> dict[str, Any] | None:
    """Returns the members of a pandas or SciPy container, without its caches and block layout.

    Returns None for any other `value`.
    """
    if is_instance(value, "pandas", "DataFrame"):
        columns = format_member_names({key: column.array for key, column in value.items()})
        if len(columns) < value.shape[1]:  # Some column labels are duplicates.
            columns = {str(index): item[1].array for index, item in enumerate(value.items())}
        return {"(columns)": value.columns, "(index)": value.index, **columns}
    if is_instance(value, "pandas", "Series"):
        return {"name": value.name, "index": value.index, "values": value.array}
    if is_instance(value, "pandas", "Index"):
        return {"names": list(value.names), "values": value.to_numpy()}
    is_sparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    if is_sparse and is_sparse(value):
        public = {name: member for name, member in vars(value).items() if name[0] != "_"}
        return {"shape": value.shape, **public, **(value if isinstance(value, dict) else {})}
    return None
