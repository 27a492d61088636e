"""The `vf` operations and the register instructions that they emit, one module to a family.

Types follow the vendor's API pages, with the 64-bit integers that its code generator also accepts. Where the two
disagree on behaviour, docs/registers.md says which is followed.
"""

from ptojax.isa.vf.builder import UNDEFINED
from ptojax.isa.vf.call import SHOW
from ptojax.isa.vf.operation import Operation
from ptojax.isa.vf.ops import addressing, arithmetic, casts, loads, logic, masks, reductions, shuffles, stores
from ptojax.isa.vf.record import RegInstruction

_FAMILIES = addressing, arithmetic, casts, loads, logic, masks, reductions, shuffles, stores
_MEMBERS = [member for family in _FAMILIES for member in vars(family).values()]
OPERATIONS = {x.name: x for x in _MEMBERS if isinstance(x, Operation)}
_MEMBERS += [UNDEFINED, SHOW, *(op for operation in OPERATIONS.values() for op in operation.defines)]
REG_INSTRUCTIONS = {x.mnemonic: x for x in _MEMBERS if isinstance(x, RegInstruction)}
