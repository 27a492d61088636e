"""The Ascend 950 register operations as pure functions, under PyPTO Pro's names. See docs/registers.md.

A mask is one bool per lane, and inactive lanes become zero. An option is given by name, as in `pos="HIGHEST"`.
"""

from ptojax.isa.vf.ops import OPERATIONS as _OPERATIONS
from ptojax.isa.vf.pure import pure_function as _pure_function

globals().update({name: _pure_function(op) for name, op in _OPERATIONS.items()})

__all__ = sorted(_OPERATIONS)
