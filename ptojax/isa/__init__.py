"""Every instruction as a pure function under its lower-case name: arrays in, arrays out.

Each takes its sources in the order of the C++ intrinsic, its attributes, and `target=` and `subnormals=`.
Register operations are in `ptojax.isa.vf`.
"""

from ptojax.isa import vf
from ptojax.isa.pure import pure_function as _pure_function
from ptojax.isa.tile import INSTRUCTIONS as _INSTRUCTIONS

_FUNCTIONS = {op.name.lower(): _pure_function(op) for op in _INSTRUCTIONS if op.meaning}
globals().update(_FUNCTIONS)

__all__ = ["vf"]
__all__ += _FUNCTIONS
