"""Private. Reference kernels, each with a function that describes its arguments for a problem size."""

from collections.abc import Callable
from typing import Any

from ptojax.kernels import abs_sub, prelu
from ptojax.launch.kernel import Kernel

KERNELS: dict[str, tuple[Kernel, Callable[..., dict[str, Any]]]] = {
    "prelu": (prelu.prelu, prelu.problem),
    "abs_sub": (abs_sub.abs_sub, abs_sub.problem),
}
