"""Whole operators, built as tile kernels."""

from ptojax.ops.host import relu, relu_kernel, relu_tiling
from ptojax.ops.tiling import ReluTiling

__all__ = ["ReluTiling", "relu", "relu_kernel", "relu_tiling"]
