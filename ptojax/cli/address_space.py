"""Starting XLA under a limit on the address space."""

import os
import subprocess
import sys

_AMPLE_BYTES = (4 + (os.cpu_count() or 1)) << 29
"""Address space in which XLA surely starts. Each of its threads reserves a stack and a heap."""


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
