"""pairbench from Python: `compare` runs the command of that name, and returns its verdict."""

from __future__ import annotations

import ast
import functools
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Union

__all__ = ["Comparison", "Error", "GateError", "Result", "compare", "include_folder"]

_BUILD_DIRECTORY = Path(__file__).parent / "tree/build"
# The exit statuses of a failed gate, and of an undecided gate whose estimate is beyond its limit.
_GATE_STATUSES = (3, 4)

Arm = Union[str, Callable[..., object]]


@dataclass(frozen=True)
class Comparison:
    """One arm against the baseline, on one metric. A ratio above 1 means that it is better."""

    arm: str
    metric: str
    parameters: dict[str, str]  # the swept values of its cell
    verdict: str
    ratio: float
    interval: list[float] | None
    baseline: float
    current: float


@dataclass(frozen=True)
class Result:
    """The outcome of `compare`. `ratio` and `interval` are None for several arms or cells."""

    verdict: str
    ratio: float | None
    interval: list[float] | None
    results: str  # the outcome of the parity check, such as "agree"
    archive: Path
    comparisons: list[Comparison]
    document: dict[str, Any] = field(repr=False)  # the complete output of --json


class Error(Exception):
    """There is no verdict: the results differ, a worker failed, or the arguments are invalid."""


class GateError(AssertionError):
    """A gate failed. `result` holds the verdict."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


def include_folder() -> Path:
    """Returns the directory that contains pairbench.h."""
    return _BUILD_DIRECTORY / "include"


def _get_program_and_environment() -> tuple[str, dict[str, str]]:
    return str(_BUILD_DIRECTORY / "bin/pairbench"), {
        "PAIRBENCH_PYTHON": sys.executable,
        **os.environ,
    }


@functools.cache
def _load_identity_module() -> Any:
    """Loads the binding's identity.py, so that the caller and the workers hash functions alike."""
    path = _BUILD_DIRECTORY / "lib/stepper/pairbench_binding/identity.py"
    spec = importlib.util.spec_from_file_location("pairbench._identity", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _is_rebound(path: str, name: str) -> bool:
    """Returns True if the file binds `name` in a main guard or through a global statement."""
    for node in ast.walk(ast.parse(Path(path).read_bytes())):
        if isinstance(node, ast.Global) and name in node.names:
            return True
        if isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test):
            for inner in (inner for statement in node.body for inner in ast.walk(statement)):
                is_store = isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store)
                if getattr(inner, "id" if is_store else "name", None) == name:
                    return True
    return False


def _find_target(arm: object, caller_globals: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    """Returns FILE.py:NAME for `arm`, and that file's globals. Prefers a file with inputs()."""
    defining_globals = getattr(sys.modules.get(getattr(arm, "__module__", "")), "__dict__", {})
    for namespace in sorted(
        [defining_globals, caller_globals], key=lambda namespace: "inputs" not in namespace
    ):
        path = namespace.get("__file__") or ""
        for name, value in namespace.items():
            if value is arm and path.endswith(".py") and not _is_rebound(path, name):
                return f"{os.path.relpath(path)}:{name}", namespace
    raise Error(
        f"{arm!r} has no name at the top level of a file that an import would bind to it, "
        "so no worker could import it"
    )


def _resolve_arms(
    arms: Sequence[Arm], caller_globals: Mapping[str, Any], has_other_python: bool
) -> tuple[list[str], dict[str, str]]:
    """Returns the operands for `arms`, and variables with which workers import the same objects."""
    identity = _load_identity_module()
    operands, expected = [], {}
    for arm in arms:
        if isinstance(arm, str):
            operands.append(arm)
            continue
        target, namespace = _find_target(arm, caller_globals)
        operands.append(target)
        # pytest rewrites the bytecode of test modules.
        hashes_bytecode = not has_other_python and "_pytest" not in sys.modules
        digests = identity.compute_function_digests(arm, namespace.get("inputs"), hashes_bytecode)
        expected[target] = {"digests": digests, "hashes_bytecode": hashes_bytecode}
    if not expected and not any(".py:" in operand for operand in operands):
        return operands, {}
    # The caller may have extended its search path, as pytest's pythonpath setting does.
    search_path = [
        os.path.abspath(entry)
        for entry in sys.path
        if os.path.isdir(entry) and not identity.is_library_path(f"{entry}/")
    ]
    search_path += filter(None, [os.environ.get("PYTHONPATH")])
    return operands, {
        identity.EXPECTED_VARIABLE: json.dumps(expected),
        "PYTHONPATH": os.pathsep.join(search_path),
    }


def _format_option(name: str, value: object) -> Iterator[str]:
    """Yields the command-line arguments for the keyword argument `name`=`value`."""
    option = "--" + name.replace("_", "-")
    if value is True:
        yield option
    elif isinstance(value, Mapping):
        for key, entry in value.items():
            values = entry if isinstance(entry, (list, tuple, range)) else [entry]
            yield f"{option}={key}={','.join(map(str, values))}"
    elif isinstance(value, (list, tuple)):
        yield from (f"{option}={entry}" for entry in value)
    elif value is not None and value is not False:
        yield f"{option}={value}"


def _parse_result(document: dict[str, Any]) -> Result:
    summary = document["summary"]
    conclusion = summary["conclusion"]
    comparisons = [
        Comparison(**{name: comparison[name] for name in Comparison.__annotations__})
        for comparison in summary["comparisons"]
    ]
    return Result(
        verdict=conclusion["verdict"],
        ratio=conclusion.get("paired_ratio"),
        interval=conclusion.get("interval"),
        results=summary["results"],
        archive=Path(document["archive"]).absolute(),
        comparisons=comparisons,
        document=document,
    )


def compare(*arms: Arm, **options: object) -> Result:
    """Compares `arms`, of which the first is the baseline, and returns the result.

    An arm is a function, "FILE.py:FUNCTION", or a command. Raises GateError if a gate fails, and
    Error if there is no verdict.

    `options` are those of `pairbench compare`: `judge="kernel"`, `sustained=True`,
    `sweep={"n": [1024, 4096]}`, `input=["a.bin", "b.bin"]`.
    """
    if "PAIRBENCH_STEP_FOLDER" in os.environ:
        raise Error('a worker has imported this call; put it under if __name__ == "__main__"')
    caller_globals = sys._getframe(1).f_globals
    program, environment = _get_program_and_environment()
    arguments = [
        argument for name, value in options.items() for argument in _format_option(name, value)
    ]
    operands, variables = _resolve_arms(arms, caller_globals, "python" in options)
    process = subprocess.run(
        [program, "compare", "--json", *arguments, "--", *operands],
        env={**environment, **variables},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    message = ("\n" + process.stderr).split("\npairbench: ", 1)[-1].strip()
    if process.returncode not in (0, *_GATE_STATUSES):
        raise Error(message or f"pairbench exited with status {process.returncode}")
    result = _parse_result(json.loads(process.stdout))
    if process.returncode:
        raise GateError(message, result)
    return result
