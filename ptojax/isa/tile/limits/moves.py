"""The sizes and positions that a chip needs of a move between tiles."""

from collections.abc import Callable, Iterator

from ptojax.errors import dims
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands, Rule, chip_rule
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.isa.rules import Field, field_widths
from ptojax.isa.tile import reach
from ptojax.isa.tile.fixpipe import is_queued
from ptojax.isa.tile.limits.kinds import ON_SCALARS
from ptojax.isa.tile.limits.routes import (
    drains_to_its_type,
    is_cut,
    layouts_on_route,
    route_of,
    sources_of,
    types_on_route,
)
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, FRACTAL_ROWS, Target, by_target

_ELEMENT = 1, 1
_TABLE_BYTES = 4096
"""The most that a5 moves into bias or scaling memory."""
_SQUARES_ALWAYS = by_target(CHIPS, a2a3=True, a5=False)
"""Whether a move that transposes needs src and the origin in whole squares even where it packs dst."""
_COUNTS_FILTERS_BY_16 = by_target(CHIPS, a2a3=False, a5=True)


def _origin(o: Operands) -> Pair:
    return getattr(o, "index_row", 0), getattr(o, "index_col", 0)


def _moved(stem: str, o: Operands) -> Pair:
    """The valid shape that decides how much leaves vec memory."""
    if stem == "TMOV" and route_of(o) == "vec>vec":
        return reach.common(o.dst.valid, o.src.valid)
    valid: Pair = (o.src if stem == "TINSERT" else o.dst).valid
    return valid


def _row_bytes(tile: TileRef, columns: int) -> int:
    return ceil_div(columns * tile.dtype.bits, 8)


def _feeding(stem: str) -> Rule:
    @chip_rule("whole-fractals", sources_of(stem), kind="alignment")
    def feeds_whole_fractals(o: Operands, target: Target) -> str | None:
        """On the way to the cube, shapes and the origin are whole fractals, or for a single row, 512 bytes.

        A move that transposes takes squares of 16 elements, or of 32 bytes if that is more.
        """
        for what, sizes, unit in _units(stem, o, target):
            if sizes[0] % unit[0] or sizes[1] % unit[1]:
                fault = f"{what} is {dims(sizes)}, but this move takes units of {dims(unit)}"
                return f"{fault}, so it does not compile or moves the wrong bytes; make it a multiple of that"
        return None

    return feeds_whole_fractals


def _units(stem: str, o: Operands, target: Target) -> Iterator[tuple[str, Pair, Pair]]:
    end, src, dst = o.dst.memory.space, o.src, o.dst
    if end.startswith("scale_") and src.block:
        yield "the origin", _origin(o), reach.whole_fractals(src, _ELEMENT)
    if end not in ("left", "right") or src.image:
        return
    packs = reach.packs(stem, o, target)
    if reach.is_vector(o):
        src_unit = dst_unit = 1, 8 * reach.FRACTAL_BYTES // src.dtype.bits
        packs = False
    elif reach.transposes(o):
        if packs and not _SQUARES_ALWAYS[target]:
            return
        side = max(FRACTAL_ROWS, 8 * BLOCK_BYTES // src.dtype.bits)
        src_unit = dst_unit = side, side
    elif src.block and dst.block:
        src_unit, dst_unit = (reach.whole_fractals(tile, _ELEMENT) for tile in (src, dst))
    else:
        return
    yield "the shape of src", src.shape, src_unit
    yield "the origin", _origin(o), src_unit
    if not packs:
        yield "the shape of dst", dst.shape, dst_unit
    elif end == "right" and dst.block:
        yield "the shape of dst", dst.shape, reach.whole_fractals(dst, _ELEMENT)


def _of_filters(stem: str) -> Rule:
    @chip_rule("filters", sources_of(stem))
    def moves_filters(o: Operands, target: Target) -> str | None:
        """Filters go to right memory. TMOV takes only FRACTAL_Z of five sizes; of four sizes, the third is 16."""
        if not (image := o.src.image) or o.dst.memory.space not in ("left", "right"):
            return None
        if o.dst.memory.space == "left":
            return "a chip moves a ConvTile only to right memory; for left memory, use TIMG2COL"
        if stem == "TMOV" and (image.format != "FRACTAL_Z" or len(image.shape) != 5):
            return f"of {dims(image.shape)} filters in {image.format}, the chip moves the wrong bytes; use TEXTRACT"
        if len(image.shape) == 4 and image.shape[2] != FRACTAL_ROWS and _COUNTS_FILTERS_BY_16[target]:
            return f"src is {dims(image.shape)}, which does not compile; make its third size {FRACTAL_ROWS}"
        return None

    return moves_filters


@chip_rule(
    "table-size", "a2a3/TMov.hpp a5/TMov.hpp", facts=by_target(CHIPS, a2a3=("src", None), a5=("dst", _TABLE_BYTES))
)
def fills_a_table(o: Operands, facts: tuple[str, int | None]) -> str | None:
    """What moves to bias or scaling memory is one row, of a multiple of 64 or 128 bytes; on a5, of at most 4,096."""
    (name, most), unit = facts, {"bias": 64, "scaling": 128}.get(o.dst.memory.space)
    tile = getattr(o, name)
    size = tile.shape[1] * tile.dtype.size
    if unit is None or (tile.shape[0] == 1 and not size % unit and size <= (most or size)):
        return None
    cure = f"make it one row of a multiple of {unit} bytes" + (f", up to {most}" if most else "")
    return f"{name} is {dims(tile.shape)} {tile.dtype}, which does not compile for {o.dst.memory.space} memory; {cure}"


@chip_rule("not-empty", "a2a3/TMov.hpp", A2A3)
def _moves_something(o: Operands, target: Target) -> str | None:
    """Within vec memory, something is valid in both tiles."""
    if route_of(o) != "vec>vec" or all(_moved("TMOV", o)):
        return None
    return f"dst has {dims(o.dst.valid)} valid and src {dims(o.src.valid)}, so a debug build stops; skip the move"


def _nested(stem: str) -> Rule:
    inner_name, outer_name = ("src", "dst") if stem == "TINSERT" else ("dst", "src")

    @chip_rule("shape-fits", sources_of(stem), facts=by_target(CHIPS, a2a3=True, a5=False), kind="out-of-bounds")
    def fits_by_its_shape(o: Operands, is_exacting: bool) -> str | None:
        """Within vec memory, the shape of the smaller tile fits that of the larger; on a5 in nz, only its columns.

        Between other memories on a2a3, it fits from the given row and column.
        """
        inner, outer, is_in_vec = getattr(o, inner_name), getattr(o, outer_name), route_of(o) == "vec>vec"
        if not is_in_vec and (not is_exacting or outer.image):
            return None
        if is_exacting and (stem, inner.layout, inner.valid, is_in_vec) == ("TINSERT", "nz", _ELEMENT, True):
            return None
        origin = (0, 0) if is_in_vec else _origin(o)
        axes = (0, 1) if is_exacting or inner.layout != "nz" else (1,)
        if all(origin[axis] + inner.shape[axis] <= outer.shape[axis] for axis in axes):
            return None
        outcome = "this does not compile" if is_in_vec else f"from row {origin[0]}, col {origin[1]} a debug build stops"
        shapes = f"{inner_name} has the shape {dims(inner.shape)} and {outer_name} {dims(outer.shape)}"
        return f"{shapes}, so {outcome}, whatever is valid; make {inner_name} smaller or {outer_name} larger"

    return fits_by_its_shape


def _with_room(stem: str, *targets: Target) -> Rule:
    keeps_shape = by_target(CHIPS, a2a3=True, a5=False)

    @chip_rule("drain-room", sources_of(stem), *targets, kind="out-of-bounds")
    def has_room(o: Operands, target: Target) -> str | None:
        """dst has room for the valid region of src and, if it is nz, for all of its rows.

        On a2a3, a TMOV that neither scales nor rectifies keeps the shape.
        """
        if is_queued(o.dst):
            return None
        if keeps_shape[target] and o.dst.shape != o.src.shape and not (o.relu or "fp" in o._fields or o.pre_quant):
            return f"dst is {dims(o.dst.shape)} but src is {dims(o.src.shape)}, which does not compile; use TEXTRACT"
        (row, column), written = _origin(o), (reach.drained(o)[0], o.src.valid[1])
        if o.dst.holds((row + written[0], column + written[1])):
            return None
        fault = f"the chip writes {dims(written)} from row {row}, col {column} of dst, which is {dims(o.dst.shape)}"
        return f"{fault}, and so overwrites other elements; make dst larger, or the shape of src smaller"

    return has_room


def _in_pairs(stem: str) -> Rule:
    @chip_rule("vec-units", sources_of(stem), A2A3, kind="alignment")
    def moves_whole_units(o: Operands, target: Target) -> str | None:
        """Within vec memory, a row of what moves has an even number of bytes, and nz tiles meet at whole fractals."""
        valid = _moved(stem, o)
        if route_of(o) != "vec>vec" or (valid == _ELEMENT and stem == "TINSERT"):
            return None
        if o.src.layout == "nz" and (o.src.shape[0] % FRACTAL_ROWS or o.dst.shape[0] % FRACTAL_ROWS):
            rows = f"dst has {o.dst.shape[0]} rows and src {o.src.shape[0]}"
            return f"{rows}, which does not compile in nz; make them multiples of {FRACTAL_ROWS}"
        if valid == _ELEMENT:
            return None
        if o.src.layout == "nz" and o.index_row % FRACTAL_ROWS:
            return f"index_row is {o.index_row}, so in nz a debug build stops; make it a multiple of {FRACTAL_ROWS}"
        if (size := _row_bytes(o.src, valid[1])) % 2:
            return f"a row of what moves has {size} bytes, which does not compile; move an even number"
        return None

    return moves_whole_units


def _as_rows(stem: str) -> Rule:
    walked = ("zz", "zn", "nn", "nz", "col_major") if stem == "TMOV" else ("zz", "zn")

    @chip_rule("as-rows", sources_of(stem), facts=by_target(CHIPS, a2a3=walked, a5=("zz", "zn")))
    def moves_whole_bands(o: Operands, as_rows: tuple[str, ...]) -> str | None:
        """Where the chip walks another layout as if it were row-major, what moves is one run of bytes in both tiles."""
        layout, (rows, columns) = o.src.layout, _moved(stem, o)
        has_own_code = (layout, o.dst.memory.space) == ("zn", "mat")
        if o.src.memory.space != "vec" or layout not in as_rows or has_own_code or not (rows and columns):
            return None
        if o.src.shape[1] == o.dst.shape[1] == columns:
            band = reach.whole_fractals(o.src, _ELEMENT)[0] if layout in ("zz", "zn") else o.src.shape[0]
            is_whole = rows == o.src.shape[0] == o.dst.shape[0]
            if columns == 1 or is_whole or not (rows % band or _origin(o)[0] % band):
                return None
        fault = f"the chip moves {dims((rows, columns))} of these {layout} tiles as if they were row-major"
        return f"{fault}, which takes the wrong bytes; move whole tiles of one shape"

    return moves_whole_bands


@chip_rule("aligned-rows", "a5/TMov.hpp", A5, kind="alignment", spares_assembly=True)
def _loads_aligned_rows(o: Operands, target: Target) -> str | None:
    """Within vec memory, col_major tiles have one valid row."""
    if route_of(o) != "vec>vec" or o.src.layout != "col_major" or _moved("TMOV", o)[0] < 2:
        return None
    fault = f"the chip loads a register for each row of a col_major tile, {o.src.dtype.size} bytes apart, and faults"
    return f"{fault}; see both tiles as row_major with TRESHAPE"


def _in_blocks(stem: str) -> Rule:
    @chip_rule("whole-blocks", sources_of(stem), A5, kind="alignment")
    def copies_whole_blocks(o: Operands, target: Target) -> str | None:
        """From vec to mat memory, rows start and end on blocks of 32 bytes, as do the columns of zn.

        TMOV and TEXTRACT copy one run, so several rows must be whole. Rows of 4-bit elements that TEXTRACT takes
        within vec memory are whole blocks too.
        """
        src, (rows, columns), (row, column) = o.src, _moved(stem, o), _origin(o)
        is_to_mat = route_of(o) == "vec>mat"
        if is_to_mat and src.layout == "zn" and rows % src.block:
            return f"src has {rows} valid rows, so in zn a debug build stops; make them a multiple of {src.block}"
        takes_halves = (stem, src.dtype.bits) == ("TEXTRACT", 4) and (rows, columns) != _ELEMENT
        if src.memory.space != "vec" or src.layout != "row_major" or not (is_to_mat or takes_halves) or not rows:
            return None
        size, first = _row_bytes(src, columns), _row_bytes(src, column)
        is_rounded_up = stem == "TINSERT" and rows == 1 and size < BLOCK_BYTES
        if first % BLOCK_BYTES or (size % BLOCK_BYTES and not is_rounded_up):
            fault = f"{size} bytes of each row move, from byte {first}, but the chip copies only whole blocks"
            return f"{fault}; make both multiples of {BLOCK_BYTES}"
        has_gaps = rows > 1 and not columns == src.shape[1] == o.dst.shape[1]
        if is_to_mat and stem != "TINSERT" and (has_gaps or (row and src.valid[1] != src.shape[1])):
            fault = f"the chip copies {dims((rows, columns))} as one run, though the rows have gaps between them"
            return f"{fault}, and so moves the wrong bytes; use TINSERT, or make all columns of both tiles valid"
        return None

    return copies_whole_blocks


@chip_rule("packed-rows", "a5/TExtract.hpp", A5, severity="warning")
def _lands_without_gaps(o: Operands, target: Target) -> str | None:
    """From vec to mat memory, an nz dst has valid rows in its last fractal. The chip packs the valid ones."""
    if route_of(o) != "vec>mat" or o.dst.layout != "nz" or o.dst.stored(o.dst.valid)[1] <= o.dst.block:
        return None
    if (packed := round_up(o.dst.valid[0], FRACTAL_ROWS)) in (0, o.dst.shape[0]):
        return None
    return f"dst has {o.dst.shape[0]} rows, but the chip fills it as if it had {packed}; use TINSERT"


@chip_rule("cut-size", "a5/TMov.hpp", A5)
def _is_cut_evenly(o: Operands, target: Target) -> str | None:
    """Cut into nz, src has no more valid rows than the valid fractals of dst hold.

    Cut into zn, src and the valid region of dst are whole fractals, and both tiles have just the valid columns.
    """
    if not is_cut(o) or not all(o.dst.valid):
        return None
    src, dst, unit = o.src, o.dst, reach.whole_fractals(o.dst, _ELEMENT)
    if dst.layout == "nz" and src.valid[0] > (room := round_up(dst.valid[0], FRACTAL_ROWS) + (dst.compact == 2)):
        fault = f"the chip writes all {src.valid[0]} valid rows of src where dst has {room}"
        return f"{fault}, and so overwrites other elements; give both one valid shape"
    if dst.layout != "zn":
        return None
    if any(reach.whole_fractals(dst, sizes) != sizes for sizes in (src.shape, dst.valid)):
        fault = f"src is {dims(src.shape)} and dst has {dims(dst.valid)} valid"
        return f"{fault}, so this does not compile or leaves elements out; make both multiples of {dims(unit)}"
    if src.shape[1] != dst.valid[1] or (dst.valid[0] > unit[0] and dst.shape[1] != dst.valid[1]):
        fault = f"the chip steps by the {dst.valid[1]} valid columns of dst, and so moves the wrong bytes"
        return f"{fault}; give both tiles just so many columns"
    return None


def _counted(stem: str) -> Rule:
    @field_widths(sources_of(stem))
    def counts_fit(o: Operands, target: Target) -> Iterator[Field]:
        """The origin, and within vec memory the valid columns, fit 16 bits."""
        yield Field("index_col", o.index_col, 16, "see the tile as several rows")
        if o.src.memory.space == "vec":
            yield Field("the number of valid columns", _moved(stem, o)[1], 16, "see the tiles as several rows")

    return counts_fit


def _of_a_part(stem: str) -> tuple[Rule, ...]:
    return _nested(stem), _in_pairs(stem), _counted(stem)


def _of_any(stem: str) -> tuple[Rule, ...]:
    return types_on_route(stem), layouts_on_route(stem), _as_rows(stem), _in_blocks(stem)


def _towards_the_cube(stem: str) -> tuple[Rule, ...]:
    return _feeding(stem), _of_filters(stem), _lands_without_gaps


BETWEEN_TILES = {
    "TMOV": (
        *_of_any("TMOV"),
        *_towards_the_cube("TMOV"),
        fills_a_table,
        _moves_something,
        _is_cut_evenly,
        _loads_aligned_rows,
    ),
    "TEXTRACT": (*_of_any("TEXTRACT"), *_towards_the_cube("TEXTRACT"), *_of_a_part("TEXTRACT")),
    "TINSERT": (*_of_any("TINSERT"), *_of_a_part("TINSERT")),
}
OUT_OF_ACC = {
    "TMOV": (drains_to_its_type, layouts_on_route("TMOV"), _with_room("TMOV")),
    "TEXTRACT": (drains_to_its_type, layouts_on_route("TEXTRACT"), _nested("TEXTRACT")),
    "TINSERT": (drains_to_its_type, layouts_on_route("TINSERT"), _nested("TINSERT"), _with_room("TINSERT", A5)),
}


def by_element(stem: str, *layouts: str) -> Callable[[Operands], str]:
    """The stages of a move that leaves a single element of these layouts to scalar code."""

    def stages(o: Operands) -> str:
        is_scalar = route_of(o) == "vec>vec" and _moved(stem, o) == _ELEMENT and o.src.layout in layouts
        return ON_SCALARS if is_scalar else ""

    return stages
