"""PTO assembly: the manual's three forms, and the dialect that the assembler reads."""

import linecache
import os
import weakref
from itertools import count

from ptojax.errors import PtoError, SourceLine
from ptojax.files import decode_source, failing_as, keep_quoting, quoted_as
from ptojax.frontends.asm.kernel import AssemblyKernel
from ptojax.frontends.asm.linking import link
from ptojax.frontends.asm.syntax import parse_functions
from ptojax.launch.kernel import Kernel
from ptojax.numerics.host import as_integer

MAX_BYTES = 32 << 20
_SERIALS = count(1)


def load(path: str | os.PathLike[str], func: str | None = None, *, max_bytes: int = MAX_BYTES) -> Kernel:
    """The kernel in a `.pto` file. `func` names it among several. Its target is the module's own, else a5."""
    if not isinstance(path, str | os.PathLike):
        raise PtoError(f"load takes a path, not {type(path).__name__}; for text, use ptojax.parse")
    chunks, room = [], as_integer("max_bytes", max_bytes) + 1
    with failing_as(f"cannot read {os.fspath(path)[:300]!r}", ValueError), open(path, "rb") as file:
        while room > 0 and (chunk := file.read(min(room, 1 << 24))):
            chunks.append(chunk)
            room -= len(chunk)
    keep_quoting(os.fspath(path))
    return _kernel(b"".join(chunks), os.fspath(path), func, max_bytes)


def parse(text: str | bytes, func: str | None = None, *, max_bytes: int = MAX_BYTES) -> Kernel:
    """As `load`, from text."""
    if not isinstance(text, str | bytes):
        raise PtoError(f"parse takes text, not {type(text).__name__}; for a file, use ptojax.load")
    file = f"<pto {next(_SERIALS)}>"
    try:
        kernel = _kernel(text, file, func, max_bytes)
    except PtoError:
        linecache.cache.pop(file, None)
        raise
    assert isinstance(kernel, AssemblyKernel)
    weakref.finalize(kernel._program.entry, linecache.cache.pop, file, None)
    return kernel


def _kernel(contents: str | bytes, file: str, func: str | None, max_bytes: int) -> Kernel:
    if len(contents) > as_integer("max_bytes", max_bytes):
        raise PtoError(
            f"{SourceLine(file, 1, 1)}: it has over {max_bytes} bytes; raise the limit with max_bytes= or --max-bytes"
        )
    if not isinstance(func, str | None):
        raise PtoError(f"func must be a function's name, not {func!r}")
    text = quoted_as(file, contents if isinstance(contents, str) else decode_source(contents))
    functions = {function.name: function for function in parse_functions(text, file)}
    return AssemblyKernel(functions, link(functions, func))
