"""Running out of memory or disk space, told apart from a fault in a program."""

import errno
import os
import re
import subprocess
import sys

from ptojax.errors import PtoError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_MEMORY = re.compile(
    "RESOURCE_EXHAUSTED|out of memory|can(no|')t allocate memory|bad_alloc"
    "|can't start new thread|failed to map segment",
    re.IGNORECASE,
)
"""XLA, torch, `threading` and the dynamic loader have no exception type for it."""
_AMPLE_BYTES = (4 + (os.cpu_count() or 1)) << 29
"""Address space in which XLA surely starts. Each of its threads reserves a stack and a heap."""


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


def require_room_for_xla() -> None:
    """XLA aborts the process if it cannot start a thread, so under a tight `ulimit -v` another process tries first."""
    if (limit := _address_space()) is not None and limit < _AMPLE_BYTES and "jax" not in sys.modules:
        trial = [sys.executable, "-c", f"import {__name__}; {__name__}.start_xla()"]
        if subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True).returncode:
            raise MemoryError(f"JAX cannot start in {limit >> 20} MiB of address space; raise ulimit -v")


def start_xla() -> None:
    """Under `ulimit -v`, let its threads take their room before tensors do, whose failure can be reported."""
    if _address_space() is not None:
        import numpy as np

        from ptojax.ops import relu

        relu(np.ones(8, np.float32))


def _address_space() -> int | None:
    if sys.platform != "linux":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit
