"""Ascend 950 register operations as pure functions. A mask is one bool per lane, and inactive lanes become zero."""

from ptojax.isa.vf.ops import ABS_SUB as _ABS_SUB
from ptojax.isa.vf.pure import pure_function as _pure_function

abs_sub = _pure_function(_ABS_SUB)

__all__ = ["abs_sub"]
