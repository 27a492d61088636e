"""How many rows and columns a move between tiles carries. On a chip that is often more than the valid region."""

from ptojax.isa.operands import TRANSPOSED, TileRef
from ptojax.isa.record import Basis, Note, Operands
from ptojax.isa.regions import Pair, round_up
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, Target, by_target

FRACTAL_BYTES = FRACTAL_ROWS * BLOCK_BYTES
_UNPACKED_BYTES = by_target(a2a3=[("TEXTRACT", "left")], a5=[], cpu_sim=[])
"""The moves that transpose bytes by the shape of dst. The others pack them, whether dst is compact or not."""
_WHOLE_BLOCKS_FROM = by_target(a2a3=("acc",), a5=("acc", "vec"), cpu_sim=())
"""The memories from which a move into fractals carries whole blocks."""

DRAINING = Note(
    Basis.TEST,
    "Into an nz tile a chip writes whole blocks of columns, and TMOV and TINSERT write every row of src, valid or not.",
)
COPYING = Note(
    Basis.SOURCE,
    "Between fractal tiles a5 copies whole blocks of 32 bytes, unless TMOV stays within vec memory or TEXTRACT takes"
    " one element. Into mat memory, TMOV and TEXTRACT also copy whole fractals of 16 rows.",
)


def common(a: Pair, b: Pair) -> Pair:
    return min(a[0], b[0]), min(a[1], b[1])


def whole_fractals(tile: TileRef, sizes: Pair) -> Pair:
    """The least shape of whole fractals that holds `sizes`, and at least one."""
    steps = FRACTAL_ROWS, tile.block * (2 if tile.dtype.bits == 4 else 1)
    down, across = steps[::-1] if tile.layout in TRANSPOSED else steps
    return round_up(max(sizes[0], 1), down), round_up(max(sizes[1], 1), across)


def is_vector(o: Operands) -> bool:
    """Whether a move lays one row into left memory without gaps, as TGEMV takes it."""
    return o.dst.memory.space == "left" and o.src.shape[0] == 1 and o.src.layout in ("row_major", "zz", "zn")


def transposes(o: Operands) -> bool:
    """Whether a move to the cube has to turn each fractal."""
    return (o.src.layout, o.dst.memory.space) in (("zn", "left"), ("nz", "right"))


def packs(stem: str, o: Operands, target: Target) -> bool:
    """Whether a chip lays out the result of a move to the cube by its valid shape."""
    turns_bytes = transposes(o) and o.src.dtype.size == 1 and (stem, o.dst.memory.space) not in _UNPACKED_BYTES[target]
    return o.dst.compact == 1 or o.src.image is not None or turns_bytes


def of_move(o: Operands, target: Target) -> Pair:
    dst, src = o.dst.valid, o.src.valid
    start, end, room = o.src.memory.space, o.dst.memory.space, common(o.dst.shape, o.src.shape)
    if end == "scaling":  # a move into fractals uses words beyond the valid ones
        return room
    if start == "mat":  # whole tiles move, but nothing uses the rest
        return common(room, (max(dst[0], src[0]), max(dst[1], src[1])))
    if start not in _WHOLE_BLOCKS_FROM[target]:
        return common(dst, src)
    if start == "acc":
        return common(room, drained(o))
    if end == "mat":
        return common(room, _in_fractals(o.dst))
    if o.src.layout == "row_major" and o.dst.block:
        return common(room, (src[0] if o.dst.layout == "nz" else dst[0], dst[1]))
    return common(dst, src)


def of_extract(o: Operands, target: Target) -> Pair:
    start, valid = o.src.memory.space, o.dst.valid
    is_element = start == o.dst.memory.space and valid == (1, 1)
    if start in _WHOLE_BLOCKS_FROM[target] and o.src.block and not is_element:
        valid = _in_fractals(o.dst) if (start, o.dst.memory.space) == ("vec", "mat") else _in_blocks(valid, o.dst)
    return common(valid, _room(o, o.src, o.dst))


def of_insert(o: Operands, target: Target) -> Pair:
    start, valid = o.src.memory.space, o.src.valid
    if start in _WHOLE_BLOCKS_FROM[target] and o.src.block:
        valid = drained(o) if start == "acc" else _in_blocks(valid, o.dst)
    return common(valid, _room(o, o.dst, o.src))


def _room(o: Operands, outer: TileRef, inner: TileRef) -> Pair:
    return common(inner.shape, (outer.shape[0] - o.index_row, outer.shape[1] - o.index_col))


def drained(o: Operands) -> Pair:
    rows, columns = o.src.valid
    is_whole = o.dst.layout == "nz" and o.src.parent_end is None and rows
    return _in_blocks((o.src.shape[0] if is_whole else rows, columns), o.dst)


def _in_blocks(valid: Pair, tile: TileRef) -> Pair:
    block = tile.block * (2 if tile.dtype.bits == 4 else 1)
    down, across = {"nz": (1, block), "zn": (block, 1)}.get(tile.layout, (1, 1))
    return round_up(valid[0], down), round_up(valid[1], across)


def _in_fractals(tile: TileRef) -> Pair:
    rows, columns = _in_blocks(tile.valid, tile)
    return round_up(rows, FRACTAL_ROWS) if tile.layout == "nz" else rows, columns
