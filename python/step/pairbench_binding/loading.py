"""Imports the user's function, and calls inputs() to generate its arguments."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import importlib
import importlib.util
import inspect
import json
import os
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from . import identity
from .errors import UsageError

# Prefixes of the modules whose frames are removed from the start of a traceback.
INTERNAL_MODULES = ("pairbench_binding", "importlib")
# By module name, a function that seeds that framework's global random number generator.
SEEDERS: dict[str, Callable[[Any, int], object]] = {
    "numpy": lambda numpy, seed: numpy.random.seed(seed),
    "torch": lambda torch, seed: torch.manual_seed(seed),
    "cupy": lambda cupy, seed: cupy.random.seed(seed),
}


class Arguments(NamedTuple):
    positional: tuple[Any, ...]
    named: dict[str, Any]


def seed_generators(seed: int, names: set[str]) -> None:
    """Seeds those of the frameworks in `names` that are already imported."""
    for name in names & sys.modules.keys():
        SEEDERS[name](sys.modules[name], seed)


def import_with_seeding(load: Callable[[], ModuleType]) -> ModuleType:
    """Calls `load`, and seeds each framework with 0 as soon as its import finishes.

    All workers therefore generate the same global values, such as a model's weights.
    """
    unseeded, original_import = set(SEEDERS), builtins.__import__

    def import_and_seed(*arguments: Any, **options: Any) -> ModuleType:
        module = original_import(*arguments, **options)
        for name in list(unseeded):
            spec = getattr(sys.modules.get(name), "__spec__", None)
            if spec and not getattr(spec, "_initializing", False) and name in unseeded:
                unseeded.discard(name)
                seed_generators(0, {name})
        return module

    random.seed(0)
    builtins.__import__ = import_and_seed
    try:
        return load()
    finally:
        if builtins.__import__ is import_and_seed:
            builtins.__import__ = original_import


def find_import_root(path: Path) -> Path:
    """Returns the directory above the file's outermost package, or else the file's directory."""
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return root


def add_search_path(directory: Path) -> None:
    """Prepends `directory` to sys.path, or appends it under PYTHONSAFEPATH, which forbids shadowing
    installed modules.
    """
    is_safe_path = getattr(sys.flags, "safe_path", False)
    sys.path.insert(len(sys.path) if is_safe_path else 0, str(directory))


def import_file(path: Path) -> ModuleType:
    """Imports `path` as a member of its package if it has one, so that relative imports work.

    The module always comes from `path`, even if its name resolves to another file. Raises
    UsageError if `path` is not a file.
    """
    if not path.is_file():
        raise UsageError(f"has no file {os.path.relpath(path)}")
    *packages, stem = path.relative_to(find_import_root(path)).with_suffix("").parts
    if packages:
        importlib.import_module(".".join(packages))
    name = ".".join(packages if stem == "__init__" else [*packages, stem.replace(".", "_")])
    while name in sys.modules:
        known_path = getattr(sys.modules[name], "__file__", None)
        if known_path and os.path.samefile(known_path, path):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_location(location: str) -> ModuleType:
    """Imports `location`, which is the path of a .py file or a module name."""
    if location.endswith(".py"):
        return import_with_seeding(lambda: import_file(Path(os.path.abspath(location))))
    return import_with_seeding(lambda: importlib.import_module(location))


def set_search_path(location: str) -> None:
    """Adds the working directory and the directories that `location` imports from to sys.path."""
    add_search_path(Path.cwd())
    if not location.endswith(".py"):
        return
    path = Path(os.path.abspath(location))
    root = find_import_root(path)
    if root == path.parent:
        add_search_path(root)
    else:
        # The file's own package must take precedence over an installed copy.
        sys.path.insert(0, str(root))
        sys.path.append(str(path.parent))


class BaselineImports:
    """Lets the baseline's inputs() import its sibling modules, and hides them from this arm.

    The arm's own directory comes first, so inputs() builds its objects from the arm's modules.
    """

    def __init__(self, location: str) -> None:
        path = Path(os.path.abspath(location))
        directories = {str(find_import_root(path)), str(path.parent)}
        self.directories = sorted(directories - set(sys.path)) if location.endswith(".py") else []
        self.modules: dict[str, ModuleType] = {}

    def is_baseline_module(self, module: ModuleType) -> bool:
        path = getattr(module, "__dict__", {}).get("__file__") or ""
        depth = getattr(module, "__name__", "").count(".") + path.endswith("/__init__.py")
        parents = Path(path).parents
        return depth < len(parents) and str(parents[depth]) in self.directories

    @contextlib.contextmanager
    def expose(self) -> Iterator[None]:
        """Makes the baseline's modules importable for the duration of a with statement."""
        if not self.directories:
            yield
            return
        known_names = set(sys.modules)
        sys.path += self.directories
        sys.modules.update({**self.modules, **sys.modules})
        try:
            yield
        finally:
            sys.path[:] = [entry for entry in sys.path if entry not in self.directories]
            for name in set(sys.modules) - known_names:
                if self.is_baseline_module(sys.modules[name]):
                    self.modules[name] = sys.modules.pop(name)


def export_cupti_path() -> None:
    """Defaults PAIRBENCH_CUPTI to the CUPTI of NVIDIA's wheels, which a framework may not load."""
    for directory in sys.path:
        for library in Path(directory).glob("nvidia/*/lib/libcupti.so.*"):
            os.environ.setdefault("PAIRBENCH_CUPTI", str(library))


def get_signature(function: Any) -> inspect.Signature:
    """Returns the signature of `function` without evaluating its annotations.

    From Python 3.14 on, inspect.signature evaluates them by default, and they may be undefined.
    """
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    return inspect.signature(function)


def check_identity(target: str, function: Any, inputs: Any) -> None:
    """Raises UsageError if `function` or `inputs` differs from what pairbench.compare received."""
    expected = json.loads(os.environ.get(identity.EXPECTED_VARIABLE, "{}")).get(target)
    if not expected:
        return
    actual = identity.compute_function_digests(function, inputs, expected["hashes_bytecode"])
    for part, digest in expected["digests"].items():
        if actual.get(part, digest) != digest:
            raise UsageError(
                f"imports {target}, and {part} then differs from what pairbench.compare received; "
                f'define it at import with its final value, or pass the string "{target}" to time '
                "the function as it is imported"
            )


def parse_parameter_value(text: str, parameter: inspect.Parameter | None) -> Any:
    """Parses `text` as a Python literal, unless that fails or `parameter` expects a string."""
    if parameter and (isinstance(parameter.default, str) or parameter.annotation in (str, "str")):
        return text
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def accepts_arguments(function: Any, arguments: Arguments) -> bool:
    try:
        get_signature(function).bind(*arguments.positional, **arguments.named)
    except TypeError:
        return False
    except ValueError:
        pass  # Some compiled functions have no signature to check.
    return True


class StepFunction:
    """The function that `target` (FILE.py:NAME or MODULE:NAME) names, and its inputs().

    `parameters` holds the swept values as NAME=VALUE. The constructor imports the function, and
    raises UsageError if it is missing or cannot be given its arguments.
    """

    def __init__(self, target: str, parameters: list[str]) -> None:
        location, _, name = target.rpartition(":")
        sys.argv[:] = [location]
        export_cupti_path()
        set_search_path(location)
        module = import_location(location)
        try:
            self.function: Any = functools.reduce(getattr, name.split("."), module)
        except AttributeError:
            raise UsageError(f"has no function {name} in {location}") from None
        if not callable(self.function):
            raise UsageError(
                f"cannot call {name} in {location}: its type, "
                f"{type(self.function).__name__}, is not callable"
            )
        check_identity(target, self.function, getattr(module, "inputs", None))
        # A file that defines no inputs() uses the baseline's.
        inputs_location = location
        if not hasattr(module, "inputs"):
            inputs_location = os.environ.get("PAIRBENCH_INPUTS", location)
        self.baseline_imports = BaselineImports(inputs_location)
        if inputs_location != location:
            with self.baseline_imports.expose():
                module = import_location(inputs_location)
        self.inputs = getattr(module, "inputs", None)
        if not callable(self.inputs):
            self.inputs = None
        if not self.inputs and not accepts_arguments(self.function, Arguments((), {})):
            raise UsageError(
                f"needs a function inputs(seed) in {location}, to give {name} its arguments"
            )
        self.input_parameters = dict(get_signature(self.inputs).parameters) if self.inputs else {}
        self.swept_values = self.parse_swept_values(parameters)

    def parse_swept_values(self, parameters: list[str]) -> dict[str, Any]:
        """Returns the keyword arguments of inputs() for `parameters`.

        NAME?=VALUE marks a parameter that is also used elsewhere, so inputs() need not accept it.
        """
        accepts_any_keyword = any(
            parameter.kind is parameter.VAR_KEYWORD for parameter in self.input_parameters.values()
        )
        swept_values = {}
        for key, _, text in (parameter.partition("=") for parameter in parameters):
            name = key.rstrip("?")
            if name in self.input_parameters or accepts_any_keyword:
                swept_values[name] = parse_parameter_value(text, self.input_parameters.get(name))
            elif name == key:
                raise UsageError(
                    f"has no parameter {name} in inputs(), so its sweep changes nothing"
                )
        return swept_values

    def make_inputs(self, seed: int) -> Arguments:
        with self.baseline_imports.expose():
            return self.call_inputs(seed)

    def call_inputs(self, seed: int) -> Arguments:
        """Seeds the global generators and calls inputs(), passing `seed` if it accepts one."""
        random.seed(seed)
        seed_generators(seed, set(SEEDERS))
        if not self.inputs:
            return Arguments((), {})
        first = next(iter(self.input_parameters.values()), None)
        positional, named = [], self.swept_values
        if "seed" in self.input_parameters and self.input_parameters["seed"] is not first:
            named = {"seed": seed, **named}
        elif first and first.name not in named and self.is_seed_parameter(first):
            if first.kind is first.KEYWORD_ONLY:
                named = {first.name: seed, **named}
            else:
                positional = [seed]
        return self.convert_to_arguments(self.inputs(*positional, **named))

    @staticmethod
    def is_seed_parameter(first: inspect.Parameter) -> bool:
        """Returns True if `first` is required or named seed, so inputs(n=4096) gets no seed."""
        required = first.default is first.empty and first.kind is not first.VAR_KEYWORD
        return first.name == "seed" or required

    def convert_to_arguments(self, returned: Any) -> Arguments:
        """Unpacks the value that inputs() `returned` into the function's arguments.

        A tuple is always unpacked, and a list or a dict only if it matches the signature. Any other
        value is the single argument.
        """
        if returned is None or type(returned) is tuple:
            return Arguments(returned or (), {})
        if isinstance(returned, (tuple, list)) and accepts_arguments(
            self.function, Arguments(tuple(returned), {})
        ):
            return Arguments(tuple(returned), {})
        if isinstance(returned, dict) and accepts_arguments(self.function, Arguments((), returned)):
            return Arguments((), returned)
        return Arguments((returned,), {})
