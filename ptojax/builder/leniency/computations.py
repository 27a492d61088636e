"""What a chip lets pass in the instructions that work on tiles alone."""

from functools import cache

from ptojax.builder.leniency.concession import Warn, using
from ptojax.builder.leniency.transfers import TRANSFERS
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import Pair
from ptojax.isa.sizes import ONE, WHOLE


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
