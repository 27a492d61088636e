"""The languages in which kernels are written."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ptojax.errors import PtoError
from ptojax.files import MAX_SOURCE_BYTES

if TYPE_CHECKING:
    from ptojax.launch.kernel import Kernel


def load(
    path: str | os.PathLike[str],
    func: str | None = None,
    *,
    flags: Sequence[str] | str = (),
    max_bytes: int = MAX_SOURCE_BYTES,
) -> "Kernel":
    """The kernel in a `.pto` or C++ file. `func` names it among several, with any template arguments.

    `flags` are arguments of the vendor's C++ compiler. The target is the one that they or the module name, else a5.
    Loading C++ runs native code, so load only what you trust.
    """
    from ptojax.cc.arguments import is_cpp

    if not isinstance(path, str | os.PathLike):
        raise PtoError(f"load takes a path, not {type(path).__name__}; for text, use ptojax.parse")
    if not isinstance(func, str | None):
        raise PtoError(f"func must be a function's name, not {func!r}")
    if is_cpp(os.fsdecode(path)):
        from ptojax.frontends import cpp

        return cpp.load(os.fsdecode(path), func, flags, max_bytes)
    if flags:
        raise PtoError(f"flags are for C++, but {os.fsdecode(path)} is read as assembly, as it does not end in .cpp")
    from ptojax.frontends import asm

    return asm.load(path, func, max_bytes=max_bytes)
