"""What a tile must be, whatever is done with it."""

from ptojax.errors import dims
from ptojax.isa.operands import TRANSPOSED, TileRef
from ptojax.isa.record import Instruction, Operands, Pipe, rule
from ptojax.isa.roles import ANYWHERE, result
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, Target


def ragged(tile: TileRef) -> str | None:
    """How the shape fails to be whole blocks, if it does."""
    rows, columns = tile.stored(tile.shape)
    has_whole_rows = rows == 1 or tile.memory.space == "vec" or tile.block == 2 or not rows % FRACTAL_ROWS
    if (not columns % tile.block and has_whole_rows) if tile.block else not tile.pitch % BLOCK_BYTES:
        return None
    title = f"a {dims(tile.shape)} {tile.dtype} tile"
    if not tile.block:
        line = "row" if tile.layout == "row_major" else "column"
        return f"a {line} of {title} has {tile.pitch} bytes, not a multiple of 32"
    fractal = FRACTAL_ROWS, tile.block * (2 if tile.dtype.bits == 4 else 1)
    return f"{title} is not whole {tile.layout} fractals of {dims(fractal[:: -1 if tile.layout in TRANSPOSED else 1])}"


@rule("row-bytes", kind="alignment", source="common/pto_tile.hpp")
def _has_whole_blocks(o: Operands, target: Target) -> str | None:
    """Its shape is whole blocks."""
    return (fault := ragged(o.tile)) and f"{fault}; make the tile larger and set a valid region"


@rule("valid-fits", kind="out-of-bounds", source="common/pto_tile.hpp")
def _valid_fits(o: Operands, target: Target) -> str | None:
    """Its valid shape fits in its shape."""
    valid, shape = o.tile.valid, o.tile.shape
    return None if o.tile.holds(valid) else f"a valid shape of {dims(valid)} does not fit in a {dims(shape)} tile"


DECLARE = Instruction(
    name="Tile",
    summary="Stands where a faulty tile was made or resized, so that the trace holds it even if nothing uses it.",
    operands=(result("tile", None, None, **ANYWHERE),),
    pipe=Pipe.S,
    cost_class="none",
    rules=(_has_whole_blocks, _valid_fits),
)
