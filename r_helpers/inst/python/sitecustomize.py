"""Keeps numpy and scipy on their own linear algebra inside R. It runs as reticulate starts Python.

Their wheels leave a few LAPACK routines without a prefix, and Linux would take those from the
library that R has loaded. The rounding would differ, and so could the draws for a seed. reticulate
imports numpy before it runs any code of ours, which leaves only this hook.
"""

import ctypes
import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def _bind_libraries_to_themselves() -> None:
    for package in ("numpy", "scipy"):
        spec = PathFinder.find_spec(package)
        if spec and spec.origin and hasattr(os, "RTLD_DEEPBIND"):
            for library in Path(spec.origin).parents[1].glob(f"{package}.libs/*openblas*.so"):
                with suppress(OSError):
                    ctypes.CDLL(str(library), os.RTLD_DEEPBIND)


def _run_the_hook_that_this_one_hides() -> None:
    others = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


_bind_libraries_to_themselves()
_run_the_hook_that_this_one_hides()
