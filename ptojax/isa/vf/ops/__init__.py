"""The `vf` operations, one module to a family.

Types follow the vendor's API pages, with the 64-bit integers that its code generator also accepts. Where the two
disagree on behaviour, docs/registers.md says which is followed.
"""

from ptojax.isa.vf.operation import Operation
from ptojax.isa.vf.ops import arithmetic, casts, loads, logic, masks, reductions, shuffles, stores

OPERATIONS = {
    op.name: op
    for family in (arithmetic, casts, loads, logic, masks, reductions, shuffles, stores)
    for op in vars(family).values()
    if isinstance(op, Operation)
}
