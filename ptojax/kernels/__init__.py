"""Reference kernels. Each module's `problem` gives its kernel and arguments for a problem size."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ptojax.kernels import abs_sub, flash_attention, full, gemm, layernorm, prelu, sampling, softmax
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
gemm.gemm._sampler = partial(sampling.if_too_long, "gemm")
flash_attention.flash_attention._sampler = partial(sampling.if_too_long, "flash_attention")
