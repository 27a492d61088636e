"""Finds the kernel, and makes the arguments, that a command line names."""

import inspect
import re
import runpy
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from jax import ShapeDtypeStruct

from ptojax.cli.common import unknown
from ptojax.errors import PtoError, SourceLine, listing
from ptojax.kernels import PROBLEMS, Problem
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype
from ptojax.shim import install_pypto
from ptojax.sweep.suite import SWEEPS
from ptojax.trace.blame import failing_line

_TENSOR = re.compile(r"((?:-?[0-9]{1,18}x)+)([a-z]\w*)")


def find_kernel(spec: str, settings: Sequence[str]) -> tuple[Kernel, dict[str, Any]]:
    texts = _by_name(settings)
    if spec in PROBLEMS:
        return _problem(spec, PROBLEMS[spec], texts)
    if spec in SWEEPS:
        if texts:
            raise PtoError(f"{spec} is a sweep, whose arguments are fixed; leave out {listing(texts, 'and')}")
        return SWEEPS[spec].kernel, dict(SWEEPS[spec].arguments)
    if spec.endswith(".pto"):
        raise PtoError(f"cannot read {spec!r}: PTO assembly files are not supported")
    path, _, name = (spec, "", "") if spec.endswith(".py") else spec.rpartition(":")
    if not path:
        raise unknown("kernel", spec, [*PROBLEMS, *SWEEPS], f"give file.py:name, a sweep's name, {listing(PROBLEMS)}")
    return _from_file(Path(path), name), {name: _value(name, text) for name, text in texts.items()}


@contextmanager
def running_users_code() -> Iterator[None]:
    """What it raises becomes one message, and what it prints stays out of the command's own output."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except PtoError:
        raise
    except (Exception, SystemExit) as error:
        if (source := failing_line(error)) is None:
            raise
        raise PtoError(f"{type(error).__name__}: {error}", source) from None


def _by_name(settings: Sequence[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        if not name or not text:
            raise PtoError(f"expected NAME=VALUE, not {setting!r}")
        if name in texts:
            raise PtoError(f"{name} is given twice")
        texts[name] = text
    return texts


def _problem(spec: str, problem: Problem, texts: dict[str, str]) -> tuple[Kernel, dict[str, Any]]:
    parameters = inspect.signature(problem).parameters
    values: dict[str, Any] = {}
    for name, text in texts.items():
        if name not in parameters:
            raise PtoError(f"{spec} has no setting {name!r}; it takes {listing(parameters, 'and')}")
        values[name] = text
        if parameters[name].annotation is int:
            if not re.fullmatch("[0-9]{1,18}", text) or not int(text):
                raise PtoError(f"{name} must be a positive whole number, not {text!r}")
            values[name] = int(text)
    return problem(**values)


def _from_file(path: Path, name: str) -> Kernel:
    try:
        compile(path.read_bytes(), path, "exec")
    except OSError as error:
        raise PtoError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        source = SourceLine(str(path), getattr(error, "lineno", None) or 1)
        raise PtoError(f"{type(error).__name__}: {getattr(error, 'msg', error)}", source) from None
    sys.path.insert(0, str(path.resolve().parent))  # as `python file.py` does, for the file's own imports
    install_pypto()
    with running_users_code():
        kernels = {key: value for key, value in runpy.run_path(str(path)).items() if isinstance(value, Kernel)}
    if not kernels:
        raise PtoError(f"{path} defines no kernel; decorate one with @ptojax.kernel")
    if not name and len(kernels) == 1:
        (name,) = kernels
    if name not in kernels:
        fault = f"has no kernel {name!r}" if name else "has several kernels"
        raise PtoError(f"{path} {fault}; choose {listing(f'{path}:{key}' for key in kernels)}")
    return kernels[name]


def _value(name: str, text: str) -> Any:
    if text.endswith(".npy"):
        try:
            return np.lib.format.open_memmap(text, mode="r")
        except (OSError, ValueError, SyntaxError, EOFError, TokenError) as error:
            raise PtoError(f"{name}: cannot read {text!r} as a .npy file: {error}") from None
    for parse in (int, lambda digits: int(digits, 0), float, {"True": True, "False": False}.__getitem__):
        with suppress(ValueError, KeyError):
            return parse(text)
    if match := _TENSOR.fullmatch(text):
        shape = tuple(map(int, match[1].split("x")[:-1]))
        if min(shape) < 0:
            raise PtoError(f"{name}: a shape cannot be negative, as in {text!r}")
        return ShapeDtypeStruct(shape, find_dtype(match[2]).numpy)
    return text
