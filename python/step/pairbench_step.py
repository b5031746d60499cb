"""Serves a Python function as a step.

usage: pairbench_step.py FILE.py:FUNCTION [NAME=VALUE | NAME?=VALUE]...

The spawn and forkserver start methods import this file in their children, so it does nothing on
import. It loads its package by path, since PYTHONSAFEPATH keeps this directory out of sys.path.
"""

import importlib.util
import os
import sys

PACKAGE = "pairbench_binding"


def main() -> None:
    directory = os.path.dirname(os.path.abspath(__file__))
    spec = importlib.util.spec_from_file_location(PACKAGE, f"{directory}/{PACKAGE}/__init__.py")
    assert spec
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    if sys.path[0] == directory:
        del sys.path[0]
    importlib.import_module(f"{PACKAGE}.server").main()


if __name__ == "__main__":
    main()
