"""The `vf` operations and the register instructions that they emit, one module to a family.

Types follow the vendor's API pages, with the 64-bit integers that its code generator also accepts. Where the two
disagree on behaviour, docs/registers.md says which is followed.
"""

from ptojax.isa.vf.operation import Operation
from ptojax.isa.vf.ops import arithmetic, casts, loads, logic, masks, reductions, shuffles, stores

_FAMILIES = arithmetic, casts, loads, logic, masks, reductions, shuffles, stores
OPERATIONS = {x.name: x for family in _FAMILIES for x in vars(family).values() if isinstance(x, Operation)}
