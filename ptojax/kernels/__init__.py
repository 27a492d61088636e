"""Reference kernels. Each module's `problem` gives its kernel and arguments for a problem size."""

from collections.abc import Callable
from typing import Any

from ptojax.kernels import abs_sub, flash_attention, full, gemm, layernorm, prelu, softmax
from ptojax.launch.kernel import Kernel

Problem = Callable[..., tuple[Kernel, dict[str, Any]]]
PROBLEMS: dict[str, Problem] = {
    "prelu": prelu.placed_problem,
    "softmax": softmax.problem,
    "layernorm": layernorm.problem,
    "gemm": gemm.problem,
    "flash_attention": flash_attention.problem,
    "abs_sub": abs_sub.problem,
    "full": full.problem,
}
