"""Hashes a function and all that it references, so that two processes can compare their copies.

pairbench.compare loads this file by its path, so it imports nothing from its package.
"""

from __future__ import annotations

import functools
import hashlib
import os
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

# Holds JSON that maps each FILE.py:FUNCTION to the caller's result of compute_function_digests.
EXPECTED_VARIABLE = "PAIRBENCH_EXPECTED"
STANDARD_LIBRARY = os.path.dirname(os.__file__), sysconfig.get_path("platstdlib")
MAX_DEPTH = 64


def is_library_path(path: str) -> bool:
    """Returns True if `path` is in the standard library or in an installed package."""
    return "-packages/" in path or path.startswith(STANDARD_LIBRARY)


@functools.cache
def is_library_module(name: str) -> bool:
    """Returns True for compiled modules, the standard library and installed packages."""
    path = getattr(sys.modules.get(name), "__file__", None)
    if not path or not path.endswith(".py"):
        return name not in ("__main__", "__mp_main__")
    return is_library_path(path)


def list_code_objects(code: types.CodeType) -> Iterator[types.CodeType]:
    """Yields `code` and all of the code objects nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from list_code_objects(constant)


def format_code(code: types.CodeType, hashes_bytecode: bool) -> str:
    """Formats the file name and line of `code`, and its bytecode if `hashes_bytecode` is set."""
    parts = [os.path.basename(code.co_filename), str(code.co_firstlineno)]
    for inner in list_code_objects(code) if hashes_bytecode else ():
        # Sets and nested code have no stable repr.
        constants = [
            constant
            for constant in inner.co_consts
            if not isinstance(constant, (frozenset, types.CodeType))
        ]
        parts += [inner.co_code.hex(), repr(inner.co_names), repr(constants)]
    return " ".join(parts)


def read_array_bytes(array: Any) -> bytes:
    if hasattr(array, "detach"):  # a PyTorch tensor
        array = array.detach().cpu().double() if array.is_floating_point() else array.cpu()
        return repr(array.tolist()).encode() if array.numel() < 2 else array.numpy().tobytes()
    return bytes(array.tobytes())


class Digester:
    """Computes the digests of values, and collects the globals that their code reads."""

    def __init__(self, hashes_bytecode: bool) -> None:
        self.hashes_bytecode = hashes_bytecode
        self.globals: dict[str, Any] = {}  # by their description in an error message
        self.visited: dict[int, Any] = {}  # the current value's ancestors, by id
        self.hashes_arrays = True

    def add_globals(self, function: Any) -> None:
        """Records the globals that `function` names, in its own module and in imported user
        modules.
        """
        names = [name for code in list_code_objects(function.__code__) for name in code.co_names]
        namespaces = [function.__globals__]
        for namespace in namespaces:  # The loop appends the user's modules that it finds.
            file_name = os.path.basename(namespace.get("__file__") or "")
            for name in names:
                if name not in namespace or name.startswith(("__", "@")):
                    continue
                value = namespace[name]
                if not isinstance(value, types.ModuleType):
                    self.globals.setdefault(f"the global {name} of {file_name}", value)
                elif not is_library_module(value.__name__) and all(
                    vars(value) is not known for known in namespaces
                ):
                    namespaces.append(vars(value))

    def list_components(self, value: Any) -> list[Any]:
        """Returns the values that determine the digest of `value`."""
        if isinstance(value, types.FunctionType):
            if is_library_module(value.__globals__.get("__name__", "")):
                return [value.__code__.co_name, getattr(value, "__wrapped__", None)]
            self.add_globals(value)
            code = format_code(value.__code__, self.hashes_bytecode)
            cells = [read_cell(cell) for cell in value.__closure__ or ()]
            return [code, value.__defaults__, value.__kwdefaults__, cells]
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, (staticmethod, classmethod)):
            return [value.__func__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, type):
            namespace = {} if is_library_module(value.__module__) else vars(value)
            methods = {
                key: member
                for key, member in namespace.items()
                if callable(member) or key[0] != "_"
            }
            return [value.__qualname__, methods]
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, (tuple, list)):
            return list(value)
        if isinstance(value, (set, frozenset)):
            return sorted(self.compute_digest(member, MAX_DEPTH) for member in value)
        if hasattr(type(value), "shape") and hasattr(type(value), "dtype"):
            data = read_array_bytes(value) if self.hashes_arrays else b""
            return [str(value.dtype), str(value.shape), hashlib.sha256(data).hexdigest()]
        attributes = getattr(value, "__dict__", {})
        if "_modules" in attributes and "_orig_mod" in attributes["_modules"]:
            return [attributes["_modules"]["_orig_mod"]]  # torch.compile's wrapper
        # Only a torch.nn.Module has _modules.
        if "_modules" in attributes or not is_library_module(type(value).__module__):
            return [type(value), attributes]
        # The attributes of a library's wrapper are caches, which depend on earlier calls.
        return [getattr(value, "__wrapped__", None), attributes.get("fn")]

    def compute_digest(self, value: Any, depth: int = 0) -> str:
        """Returns a literal for a scalar `value`, and a hash of its components for any other.

        A module, a reference cycle or a value deeper than MAX_DEPTH gives only its class name.
        """
        if value is None or isinstance(value, (bool, float, complex, str, bytes)):
            return repr(value)
        if isinstance(value, int):
            return hex(value)
        if isinstance(value, types.ModuleType) or id(value) in self.visited or depth > MAX_DEPTH:
            return type(value).__name__
        self.visited[id(value)] = value
        parts = [self.compute_digest(part, depth + 1) for part in self.list_components(value)]
        del self.visited[id(value)]
        return hashlib.sha256(repr([type(value).__name__, parts]).encode()).hexdigest()[:16]


def compute_function_digests(function: Any, inputs: Any, hashes_bytecode: bool) -> dict[str, str]:
    """Returns digests of `function`, `inputs` and their globals, keyed by a description of each.

    A global array contributes only its type and shape, since workers generate its values from their
    own seed.
    """
    digester = Digester(hashes_bytecode)
    digests = {"its code or its bound arguments": digester.compute_digest(function)}
    digester.hashes_arrays = False
    digests["inputs()"] = digester.compute_digest(inputs)
    while pending := [name for name in digester.globals if name not in digests]:
        for name in pending:
            description = digester.compute_digest(digester.globals[name])
            digests[name] = hashlib.sha256(description.encode()).hexdigest()[:16]
    return digests


def read_cell(cell: Any) -> Any:
    """Returns the contents of a closure's `cell`, or None if its variable is unbound."""
    try:
        return cell.cell_contents
    except ValueError:
        return None
