"""Which code is the user's own, and which libraries give results that depend only on their arguments."""

import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

_NUMERICAL = ("jax", "jaxlib", "ml_dtypes", "numpy", "scipy", "torch")
_SELF_CONTAINED = {
    *_NUMERICAL,
    *("ptojax", "pypto_pro", "abc", "array", "bisect", "builtins", "cmath", "collections", "contextlib", "copy"),
    *("copyreg", "dataclasses", "decimal", "enum", "fractions", "functools", "hashlib", "heapq", "itertools", "json"),
    *("logging", "math", "numbers", "operator", "pathlib", "re", "signal", "statistics", "string", "struct"),
    *("thread", "threading", "time", "types", "typing", "warnings", "zlib"),
}
PATH_READERS = {"open", "read_bytes", "read_text", "exists", "is_dir", "is_file", "stat", "glob", "rglob", "iterdir"}
READERS = {
    *PATH_READERS,
    *("load", "loadmat", "loadtxt", "genfromtxt", "fromfile", "fromregex", "from_file", "memmap", "open_memmap"),
    *("input", "eval", "exec", "globals", "__import__"),
}
"""The functions of those libraries that do look further: into files, or at names that are known only as they run."""
WRITERS = {("os", "_exit"), ("os", "getpid"), ("os", "kill"), ("os", "write")}
WRITERS |= {("sys", "exit"), ("sys", "stderr"), ("sys", "stdout")}
"""What else may be used to log or to stop."""


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def is_self_contained(module: object) -> bool:
    """The standard library's parts in C have an underscore."""
    return package_of(module).removeprefix("_") in _SELF_CONTAINED


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the names of a module that is installed."""
    package, file = package_of(namespace.get("__name__")), namespace.get("__file__")
    if package in ("ptojax", "pypto_pro") or not file:
        return is_self_contained(package) or package in sys.stdlib_module_names - {"__main__"}
    is_standard = package in sys.stdlib_module_names and Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return is_standard or bool({"site-packages", "dist-packages"} & {*Path(file).parts})


def versions() -> str:
    """Of all that may change what a reference computes."""
    found = ["Python {}.{}".format(*sys.version_info)]
    for name in _NUMERICAL:
        with suppress(PackageNotFoundError):
            found.append(f"{name} {version(name)}")
    return ", ".join(found)
