"""What a chip lets pass in the instructions that work on tiles alone."""

from functools import cache

from ptojax.builder.leniency.concession import Warn, using
from ptojax.builder.leniency.transfers import TRANSFERS
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import Pair
from ptojax.isa.sizes import ONE, WHOLE
from ptojax.isa.tile.compare import TCMP, TCMPS
from ptojax.isa.tile.expand import TROWEXPAND
from ptojax.numerics.dtypes import I32
from ptojax.numerics.elements import CmpMode
from ptojax.targets import BLOCK_BYTES


def row_as_column(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """To give each row of dst one block, TROWEXPAND reads values that lie side by side, be they a column or a row."""
    if op is not TROWEXPAND or o.src.layout != "row_major" or o.src.dtype.size not in (2, 4):
        return o
    rows, block = o.dst.shape[0], BLOCK_BYTES // o.src.dtype.size
    if not (o.src.valid == o.src.shape == (1, rows) and o.dst.valid == o.dst.shape == (rows, block)):
        return o
    fault = "src is a row, which the chip takes for a column only if the valid shapes are constants"
    warn("constraint", f"{fault}; a debug build would stop here [rule valid-shape]")
    return o._replace(src=o.src._replace(shape=(rows, 1), valid=(rows, 1), layout="col_major"))


def as_equality(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """A chip that cannot order integers tests them for equality instead."""
    if op not in (TCMP, TCMPS) or o.src0.dtype is not I32 or o.cmp_mode in (CmpMode.EQ, CmpMode.NE):
        return o
    warn("constraint", f"the chip tests an i32 src0 for EQ, although cmp_mode is {o.cmp_mode} [rule integer-equality]")
    return o._replace(cmp_mode=CmpMode.EQ)


def agreeing(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Where valid shapes disagree, one operand decides how much of the others is used."""
    return o if op.name in TRANSFERS else using(_computed(op, o), o, warn)


def _computed(op: Instruction, o: Operands) -> dict[str, Pair]:
    wanted = {}
    for deciding in _deciding(op):
        known, tile = op.sizes(o), getattr(o, deciding)
        extent = op.operand[deciding].extent or ()
        known |= {size.text: count for size, count in zip(extent, tile.valid, strict=True) if size.names}
        for name, extent in op.shaped:
            if isinstance(tile := getattr(o, name), TileRef):
                sizes = zip(extent, tile.valid, strict=True)
                rows, columns = (have if size.is_loose or size is WHOLE else size.of(known) for size, have in sizes)
                wanted[name] = rows, columns
        if all(getattr(o, name).holds(valid) for name, valid in wanted.items()):
            break
    return wanted


@cache
def _deciding(op: Instruction) -> list[str]:
    """The result, but the source of a reduction or a comparison, as in the vendor's code.

    Where the two have shapes of different kinds, the other decides if what the first asks for does not fit a tile.
    """
    named = [x for x in op.operands if x.is_place and x.extent and any(size.names for size in x.extent)]
    result, source = ([x for x in named if x.is_written is wanted][:1] for wanted in (True, False))
    if not (result and source) or result[0].extent == source[0].extent:
        return [x.name for x in named[:1]]
    if ONE.text in (size.text for size in result[0].extent or ()):
        return [source[0].name]
    return [source[0].name, result[0].name][:: 1 if result[0].kind == "mask" else -1]
