"""What a chip lets pass in products and in moves between tiles."""

from ptojax.builder.leniency.concession import Warn
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.moves import TEXTRACT, TINSERT, TMOV


def as_multiplied(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """The cube does nothing if m, k or n is 0, and it adds to dst whichever accumulator is named."""
    if op.cost_class != "cube":
        return o
    sizes = op.sizes(o)
    if empty := [name for name in "mkn" if sizes.get(name) == 0]:
        if empty == ["k"]:
            warn("constraint", "k is 0, so dst keeps what it held; a debug build would stop here [rule size]")
        return o._make(x._replace(valid=(0, 0)) if isinstance(x, TileRef) else x for x in o)
    acc = getattr(o, "acc", None)
    if acc and not (acc.memory.is_private or o.dst.memory.is_private) and acc.start != o.dst.start:
        fault = f"acc is at {acc.start:#x}, but the chip adds to what dst holds, at {o.dst.start:#x}"
        warn("constraint", f"{fault} [rule in-place]")
        return o._replace(acc=acc._replace(start=o.dst.start, parent_end=o.dst.parent_end))
    return o


def as_stored(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Out of vec memory a move copies bytes, whatever layout it finds in mat."""
    if op not in (TMOV, TEXTRACT, TINSERT) or o.src.memory.space != "vec":
        return o
    dst, src = o.dst, o.src
    if dst.memory.space != "mat" or dst.layout == src.layout or src.layout not in ("row_major", "nz"):
        return o
    stored = dst._replace(layout=src.layout, block=src.block)
    if op is TINSERT and (src.layout, dst.layout) == ("nz", "zn"):  # the way to insert a transpose
        return o._replace(dst=stored._replace(shape=dst.shape[::-1], valid=dst.valid[::-1]))
    warn("constraint", f"dst is {dst.layout}, but it is filled as if it were {src.layout} [rule same-layout]")
    return o._replace(dst=stored)
