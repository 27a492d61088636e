"""How VPTO, the assembler's register-level dialect, spells the register instructions.

Each family's module reads statements into instructions, and writes instructions as statements. Neither knows any text.
"""

from ptojax.isa.vf.vpto import across, conversions, lanewise, masks, memory, streams
from ptojax.isa.vf.vpto.spelling import Spellings

SPELLINGS = Spellings.joined(x.FAMILY for x in (across, conversions, lanewise, masks, memory, streams))
