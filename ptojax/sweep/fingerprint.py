"""A digest of all that a job's results depend on, by which a folder or a worker tells that it has the same one."""

import inspect
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

import ptojax
import ptojax_lowering
from ptojax.frontends.asm.kernel import AssemblyKernel
from ptojax.launch.kernel import Kernel
from ptojax.sweep.origins import users_code
from ptojax.sweep.subject import Job

_TRACED_VARIANTS = 64


@cache
def product_version() -> str:
    """Of the source itself, which an editable install changes without a new version number."""
    roots = [Path(str(package.__file__)).parent for package in (ptojax, ptojax_lowering)]
    return sha256(b"".join(file.read_bytes() for root in roots for file in sorted(root.rglob("*.py")))).hexdigest()


def fingerprint(job: Job) -> str:
    """The instructions of the first cases, and the code behind all of them. Comments and line numbers do not count."""
    digest, seen = sha256(), dict[int, Any]()
    for value in (*job.subject.identity(job), *_traces(job)):
        for piece in _pieces(value, seen):
            digest.update(sha256(piece.encode(errors="backslashreplace") if isinstance(piece, str) else piece).digest())
    return digest.hexdigest()


def _traces(job: Job) -> Iterator[Any]:
    for case in job.cases[: min(job.subject.variants, _TRACED_VARIANTS)]:
        variant = job.subject.variant_of(case)
        inputs = variant.draw(job.seed, case)
        yield variant.kernel
        for kernel, arguments in variant.launches(inputs):
            with users_code():
                lines = str(kernel.trace(**arguments)).splitlines()
            yield repr(kernel._options), [line for line in lines if not line.lstrip().startswith("//")]


def _pieces(value: Any, seen: dict[int, Any]) -> Iterator[str | bytes]:
    """Lists, dicts and objects that a function refers to may be its caches, so only their effects count."""
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic | jax.Array):
        yield from (f"{value.dtype}{value.shape}", np.asarray(value).tobytes() if value.dtype != object else b"")
    elif isinstance(value, tuple | list):
        yield f"{len(value)} items"
        for item in value:
            yield from _pieces(item, seen)
    elif isinstance(value, frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, CodeType):
        yield from _pieces((value.co_code, value.co_names, value.co_consts), seen)
    elif id(value) not in seen:
        seen[id(value)] = value
        yield from _pieces([x for x in _parts(value) if not isinstance(x, list)], seen)


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, AssemblyKernel):
        lines = linecache.getlines(value._program.entry.where.file)
        yield " ".join(word for line in lines for word in line.partition("//")[0].split())
    elif isinstance(value, Kernel):
        yield value._function
    elif isinstance(value, MethodType):
        yield value.__func__
    elif isinstance(value, partial):
        yield from (value.func, value.args, *value.keywords.items())
    elif isinstance(value, FunctionType) and _is_users(value):
        names = _names(value.__code__)
        yield from (value.__code__, value.__defaults__, *(value.__kwdefaults__ or {}).items())
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # it is empty
                yield cell.cell_contents
        for outer in (value.__globals__[name] for name in names if name in value.__globals__):
            is_module = isinstance(outer, ModuleType)
            yield from (
                (vars(outer)[name] for name in names if name in vars(outer) and _is_users(outer))
                if is_module
                else [outer]
            )
    else:
        yield from (inspect.getattr_static(value, name, None) for name in ("__wrapped__", "__call__", "function"))


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


def _is_users(given: FunctionType | ModuleType) -> bool:
    module = given.__globals__ if isinstance(given, FunctionType) else vars(given)
    package, file = str(module.get("__name__")).partition(".")[0], Path(module.get("__file__") or "")
    return package not in {"ptojax", *sys.stdlib_module_names} - {"__main__"} and not {
        "site-packages",
        "dist-packages",
    } & {*file.parts}
