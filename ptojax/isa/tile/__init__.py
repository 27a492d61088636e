"""Private. The tile instructions, one module to a family."""

from ptojax.isa.tile import compare, elementwise, memory, sync

INSTRUCTIONS = (*memory.FAMILY, *elementwise.FAMILY, *compare.FAMILY, *sync.FAMILY)
