"""A small model of what orders a core's pipes, apart from the product's, for kernels that are synchronised by hand."""

from collections import defaultdict

from ptojax.isa.operands import TileRef
from ptojax.targets import A5


def hazards(instrs, target):
    """The pairs of one core's instructions that use a tile's bytes, one to write them, and that nothing orders.

    A flag orders all that came before it on its pipe. So does a barrier, which a5's vector pipe does without.
    """
    finished, issued, flags, uses, found = defaultdict(set), defaultdict(set), {}, [], set()
    for number, instr in enumerate(instrs):
        name, pipe = instr.op.name, instr.pipe
        if name == "set_flag":
            flags[instr.operands] = finished[pipe] | issued[pipe]
        elif name == "wait_flag":
            finished[pipe] |= flags.pop(instr.operands)
        elif name == "pipe_barrier" or (target is A5 and pipe == "PIPE_V"):
            finished[pipe] |= issued[pipe]
        for operand, tile in zip(instr.op.operands, instr.operands, strict=True):
            if isinstance(tile, TileRef) and not instr.op.binds:
                start, end, writes = tile.start, tile.start + tile.size, operand.role != "in"
                clashes = {n for n, first, last, wrote in uses if first < end and start < last and (wrote or writes)}
                found |= {(earlier, number) for earlier in clashes - finished[pipe] - {number}}
                uses.append((number, start, end, writes))
                issued[pipe].add(number)
    assert not flags, "a flag is left raised"
    return found


def spare_synchronisation(instrs, target):
    """The flags and barriers without which there is still no hazard."""
    spare = []
    for at, instr in enumerate(instrs):
        removed = {at}
        if instr.op.name == "set_flag":
            removed.add(next(n for n in range(at + 1, len(instrs)) if instrs[n].operands == instr.operands))
        elif instr.op.name != "pipe_barrier":
            continue
        if not hazards([other for n, other in enumerate(instrs) if n not in removed], target):
            spare.append(instr)
    return spare
