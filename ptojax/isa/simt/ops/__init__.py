"""Every operation of a thread, by its name in assembly."""

from ptojax.isa.simt.ops import casts, floats, integers, memory, warps

OPS = {op.name: op for family in (casts, floats, integers, memory, warps) for op in family.FAMILY}
