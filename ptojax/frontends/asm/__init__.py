"""PTO assembly: the manual's three forms, and the dialect that the assembler reads."""

import linecache
import os
import weakref
from itertools import count

from ptojax.errors import PtoError
from ptojax.files import MAX_SOURCE_BYTES, decode_source, keep_quoting, quoted_as, read_source, require_at_most
from ptojax.frontends.asm.kernel import AssemblyKernel
from ptojax.frontends.asm.linking import link
from ptojax.frontends.asm.syntax import parse_functions
from ptojax.launch.kernel import Kernel
from ptojax.numerics.host import as_integer

_SERIALS = count(1)


def load(path: str | os.PathLike[str], func: str | None = None, *, max_bytes: int = MAX_SOURCE_BYTES) -> Kernel:
    """The kernel in a `.pto` file. `func` names it among several. Its target is the module's own, else a5."""
    contents = read_source(os.fspath(path), as_integer("max_bytes", max_bytes))
    keep_quoting(os.fspath(path))
    return _kernel(contents, os.fspath(path), func, max_bytes)


def parse(text: str | bytes, func: str | None = None, *, max_bytes: int = MAX_SOURCE_BYTES) -> Kernel:
    """As `load`, from text."""
    if not isinstance(text, str | bytes):
        raise PtoError(f"parse takes text, not {type(text).__name__}; for a file, use ptojax.load")
    file = f"<pto {next(_SERIALS)}>"
    try:
        kernel = _kernel(text, file, func, max_bytes)
    except PtoError:
        linecache.cache.pop(file, None)
        raise
    weakref.finalize(kernel._program.entry, linecache.cache.pop, file, None)
    return kernel


def _kernel(contents: str | bytes, file: str, func: str | None, max_bytes: int) -> AssemblyKernel:
    require_at_most(len(contents), as_integer("max_bytes", max_bytes), file)
    if not isinstance(func, str | None):
        raise PtoError(f"func must be a function's name, not {func!r}")
    return read_kernel(contents if isinstance(contents, str) else decode_source(contents), file, func)


def read_kernel(text: str, file: str, func: str | None) -> AssemblyKernel:
    functions = {function.name: function for function in parse_functions(quoted_as(file, text), file)}
    return AssemblyKernel(functions, link(functions, func))
