"""Finds the kernel, and makes the arguments, that a command line names."""

import argparse
import inspect
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from jax import ShapeDtypeStruct

from ptojax.cc.arguments import is_cpp
from ptojax.cli.arrays import archive_keys
from ptojax.cli.common import unknown
from ptojax.cli.values import Fill, file_behind, make, read_value
from ptojax.errors import PtoError, listing
from ptojax.files import MAX_SOURCE_BYTES
from ptojax.frontends import load
from ptojax.frontends.asm.kernel import AssemblyKernel
from ptojax.frontends.cpp.constants import Outline
from ptojax.frontends.cpp.kernel import CppKernel, outline_of
from ptojax.frontends.naming import KERNEL_FILE
from ptojax.kernels import PROBLEMS
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import DType
from ptojax.sweep.base.origins import run_file, running_users_code
from ptojax.sweep.builtin.suite import SWEEPS
from ptojax.trace.trace import Trace

_Typed = AssemblyKernel | CppKernel
"""The kernels whose sources say which parameters are arrays."""
_MOST_VARIANTS = 64


class Files:
    """Loads the kernel that a command names, once for each choice of its constants."""

    def __init__(self, loaded: Kernel | None = None) -> None:
        self._loaded: Kernel | Outline | None = loaded
        self._variant = lru_cache(_MOST_VARIANTS)(self._with)

    def kernel(self, path: str, name: str, options: argparse.Namespace, texts: dict[str, str]) -> Kernel:
        """It takes the constants out of `texts`."""
        max_bytes = options.max_bytes or MAX_SOURCE_BYTES
        if self._loaded is None and path.lower().endswith(".py"):
            self._loaded = _from_file(Path(path), name)
        elif self._loaded is None and is_cpp(path):
            self._loaded = outline_of(path, name or None, options.flags, max_bytes)
        elif self._loaded is None:
            self._loaded = load(path, name or None, max_bytes=max_bytes)
        takes = self._loaded._takes if isinstance(self._loaded, Kernel) else self._loaded.may_take
        return self._variant(*[(key, texts.pop(key)) for key in list(texts) if not takes(key)])

    def _with(self, *constants: tuple[str, str]) -> Kernel:
        if not isinstance(self._loaded, Kernel):
            assert self._loaded
            return CppKernel(self._loaded, dict(constants))
        if not constants:
            return self._loaded
        with running_users_code():
            return self._loaded._with_constants({name: read_value(name, text) for name, text in constants})


def chosen_kernel(
    options: argparse.Namespace, seed: int | None = None, files: Files | None = None, sized_up_to: int | None = None
) -> tuple[Kernel, dict[str, Any]]:
    """The configured kernel and its arguments. With a `seed`, every tensor has data; without, a shape may do.

    A tensor that has no shape gets the least that will do. In a launch of over `sized_up_to` instructions it is vast.
    """
    spec = f"{options.kernel}:{options.func}" if options.func else options.kernel
    on = {name: x for name in ("target", "cores", "max_instructions") if (x := getattr(options, name)) is not None}
    on |= {"allow_overread": True} if options.allow_overread else {}
    settings = options.settings
    archives = [text for text in settings if "=" not in text and text.lower().endswith(".npz")]
    match = KERNEL_FILE.fullmatch(spec)
    if options.flags and not (match and is_cpp(match[1])):
        raise PtoError(f"--flags, -D and -I are for a C++ file, which {options.kernel} is not")
    if match:
        spread = [f"{key}={archive}:{key}" for archive in archives for key in archive_keys(archive)]
        texts = _by_name([*spread, *(text for text in settings if text not in archives)])
        kernel = (files or Files()).kernel(match[1], match[2] or "", options, texts).on(**on)
        return kernel, _arguments(kernel, texts, seed, sized_up_to)
    if spec in PROBLEMS:
        kernel, arguments = PROBLEMS[spec](**settings_of(spec, _by_name(settings)))
    elif spec not in SWEEPS:
        advice = f"give file.cpp, file.pto, file.py:name, a sweep's name, {listing(PROBLEMS)}"
        raise unknown("kernel", spec, [*PROBLEMS, *SWEEPS], advice)
    elif settings:
        raise PtoError(f"{spec} is a sweep, whose arguments are fixed; leave out {listing(_by_name(settings), 'and')}")
    else:
        kernel, arguments = SWEEPS[spec].kernel, dict(SWEEPS[spec].arguments)
    if seed is not None:
        arguments |= make({key: ("random", x) for key, x in arguments.items() if type(x) is ShapeDtypeStruct}, seed)
    return kernel.on(**on), arguments


def input_files(options: argparse.Namespace) -> list[str]:
    named = (file_behind(text.partition("=")[2] or text) for text in options.settings)
    return [*filter(None, named), *([match[1]] if (match := KERNEL_FILE.fullmatch(options.kernel)) else [])]


def _arguments(kernel: Kernel, texts: Mapping[str, str], seed: int | None, sized_up_to: int | None) -> dict[str, Any]:
    declared: Mapping[str, DType | None] = kernel.tensor_types() if isinstance(kernel, _Typed) else {}
    values = {name: read_value(name, text, declared.get(name), name in declared) for name, text in texts.items()}
    if seed is None:
        values = {name: Fill("zeros", None, dtype) for name, dtype in declared.items()} | values
    fills = {name: fill for name, fill in values.items() if isinstance(fill, Fill)}
    values |= {name: ShapeDtypeStruct(x.shape, x.dtype.numpy) for name, x in fills.items() if x.shape and x.dtype}
    if unsized := [name for name, value in values.items() if isinstance(value, Fill)]:
        if not isinstance(kernel, _Typed) or (unsized := [name for name in unsized if name not in declared]):
            example = f"{unsized[0]}={fills[unsized[0]].kind}:64x64xf16"
            raise PtoError(f"{kernel.__name__} does not say what {unsized[0]} is; give its shape, as in {example}")
        sized = {name: value for name, value in values.items() if not isinstance(value, Fill)}
        dtypes = {name: declared[name] or fills[name].dtype for name in values if name not in sized}
        for name, tensor in _shapes(kernel, dtypes, _made(sized, fills, seed), sized_up_to).items():
            values[name] = ShapeDtypeStruct(
                tensor.shape, stated.numpy if (stated := fills[name].dtype) else tensor.dtype
            )
    return _made(values, fills, seed)


def _shapes(
    kernel: _Typed, dtypes: Mapping[str, DType | None], others: dict[str, Any], sized_up_to: int | None
) -> dict[str, ShapeDtypeStruct]:
    if sized_up_to is None:
        return kernel.shapes_reached(dtypes, others)
    if most := min(sized_up_to, kernel._options.max_instructions):
        with suppress(PtoError):  # any fault but its length shows again
            return kernel.on(max_instructions=most).shapes_reached(dtypes, others)
    return kernel.vast_tensors(dtypes)


def _made(values: Mapping[str, Any], fills: Mapping[str, Fill], seed: int | None) -> dict[str, Any]:
    for name, value in values.items():
        if seed is not None and name not in fills and isinstance(value, ShapeDtypeStruct):
            raise PtoError(f"{name} needs data: a file, or random: or zeros: before its shape")
    wanted = [name for name in values if name in fills and (seed is not None or fills[name].shape)]
    return {**values, **make({name: (fills[name].kind, values[name]) for name in wanted}, seed or 0)}


def _by_name(settings: Sequence[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for setting in settings:
        name, _, text = setting.removeprefix("%").partition("=")
        if not name or not text:
            raise PtoError(f"expected NAME=VALUE, not {setting!r}")
        if name in texts:
            raise PtoError(f"{name} is given twice")
        texts[name] = text
    return texts


def settings_of(spec: str, texts: dict[str, str]) -> dict[str, Any]:
    """For a reference kernel."""
    parameters = inspect.signature(PROBLEMS[spec]).parameters
    values: dict[str, Any] = {}
    for name, text in texts.items():
        if name not in parameters:
            raise PtoError(f"{spec} has no setting {name!r}; it takes {listing(parameters, 'and')}")
        values[name] = text
        if parameters[name].annotation is int:
            if not re.fullmatch("[0-9]{1,18}", text) or not int(text):
                raise PtoError(f"{name} must be a positive whole number, not {text!r}")
            values[name] = int(text)
    return values


def _from_file(path: Path, name: str) -> Kernel:
    kernels = {key: value for key, value in run_file(path).items() if isinstance(value, Kernel)}
    if not kernels:
        raise PtoError(f"{path} defines no kernel; decorate one with @ptojax.kernel")
    if not name and len(kernels) == 1:
        (name,) = kernels
    if name not in kernels:
        fault = f"has no kernel {name!r}" if name else "has several kernels"
        raise PtoError(f"{path} {fault}; choose {listing(f'{path}:{key}' for key in kernels)}")
    return kernels[name]


def traced(kernel: Kernel, arguments: Mapping[str, Any]) -> Trace:
    with running_users_code():
        return kernel.trace(**arguments)
