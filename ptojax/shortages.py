"""Running out of memory or disk space, told apart from a fault in a program."""

import errno
import re

from ptojax.errors import PtoError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_MEMORY = re.compile(
    "RESOURCE_EXHAUSTED|out of memory|can(no|')t allocate memory|bad_alloc"
    "|can't start new thread|failed to map segment",
    re.IGNORECASE,
)
"""XLA, torch, `threading` and the dynamic loader have no exception type for it."""


def shortage(error: BaseException | None) -> str | None:
    """What ran out, in one line, if that is why `error` was raised."""
    if error is None:
        return None
    lines = str(error).splitlines()
    if isinstance(error, MemoryError):
        return ": ".join(["out of memory", *lines[:1]])
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"out of disk space: {error.strerror}" + (f": {error.filename!r}" if error.filename else "")
    if isinstance(error, OSError | RuntimeError | ImportError) and (line := next(filter(_NO_MEMORY.search, lines), "")):
        return f"out of memory: {line.strip()}"
    return shortage(error.__cause__) if isinstance(error, PtoError) else None
