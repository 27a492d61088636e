"""VPTO, the assembler's register-level dialect: vector scopes, raw copies and the cube's own operations."""

from ptojax.frontends.asm.frame import Handler
from ptojax.frontends.asm.vpto import copies, cube, fixpipe, sorting, special

HANDLERS: dict[str, Handler] = copies.HANDLERS | cube.HANDLERS | fixpipe.HANDLERS | sorting.HANDLERS | special.HANDLERS
WITHOUT_AUTOMATIC_ORDER = frozenset(HANDLERS)
"""The assembler adds no synchronisation to a kernel that has one of these."""
