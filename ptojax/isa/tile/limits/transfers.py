"""Which loads and stores the vendor's library has, and what it takes for granted about their windows."""

from math import prod
from typing import Literal, NamedTuple

from ptojax.errors import dims, listing
from ptojax.isa.operands import TRANSPOSED, Format, Layout, TileRef, Window
from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.regions import round_up
from ptojax.isa.tile.windows import contiguous_lines, is_matrix, row_axes
from ptojax.numerics.dtypes import F8E8M0, F32, I32, DType, type_group
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, FRACTAL_ROWS, Target, by_target

LOADS = "common/arch/memory/tload_common.hpp common/arch/register/tload_common.hpp a2a3/TLoad.hpp a5/TLoad.hpp"
STORES = "common/arch/memory/tstore_common.hpp common/arch/register/tstore_common.hpp a2a3/TStore.hpp a5/TStore.hpp"
TRANSFERS = f"{LOADS} {STORES}"
FILTERS = Format.FRACTAL_Z, Format.FRACTAL_Z_3D
_NO_BUILD = "so it would not compile"


class Transfer(NamedTuple):
    """The two ends of a load or a store."""

    tile: TileRef
    window: Window
    is_load: bool

    @classmethod
    def of(cls, o: Operands) -> "Transfer":
        return cls(o.dst, o.src, True) if isinstance(o.dst, TileRef) else cls(o.src, o.dst, False)

    @property
    def names(self) -> tuple[str, str]:
        """Of the tile and of the window."""
        return ("dst", "src") if self.is_load else ("src", "dst")

    @property
    def route(self) -> Literal["image", "lines", "cut", "fractals"]:
        """A matrix is `cut` into fractals or joined from them, whereas `fractals` move as they are."""
        if self.tile.image or not self.tile.block:
            return "image" if self.tile.image else "lines"
        converts = self.tile.memory.space == ("mat" if self.is_load else "acc")
        return "cut" if converts and is_matrix(self.window, self.tile) else "fractals"

    @property
    def lines(self) -> str:
        """The word for the tile's stored rows."""
        return "columns" if self.tile.layout in TRANSPOSED else "rows"

    @property
    def has_whole_fractals(self) -> bool:
        """Whether the window's last axes are a fractal's, rather than all of a column of blocks."""
        shape = self.window.shape
        return self.route == "fractals" and self.tile.layout == "nz" and len(shape) > 3 and shape[-2] == FRACTAL_ROWS


@chip_rule("route", TRANSFERS, facts=by_target(CHIPS, a2a3=(), a5=("zz", "nn")))
def _has_route(o: Operands, scales: tuple[Layout, ...]) -> str | None:
    """A tile with fractals is nz, with blocks of 32 bytes. A load into mat also makes zn of contiguous columns, and on
    a5 zz or nn of f8e8m0 scales.
    """
    transfer = tile, window, is_load = Transfer.of(o)
    (name, window_name), space = transfer.names, tile.memory.space
    if tile.image or not tile.block or space == "acc":
        return None
    is_into_mat = is_load and space == "mat"
    if is_into_mat and tile.layout in scales:
        is_scales = tile.dtype is F8E8M0 and tile.block == 2
        return None if is_scales else f"{name} is {tile.layout} {tile.dtype}, {_NO_BUILD}; make it f8e8m0 scales, or nz"
    if is_into_mat and tile.layout == "zn":
        if transfer.route != "cut" or "along" not in contiguous_lines(window, tile):
            return f"{name} is zn but {window_name} is no matrix of contiguous columns, {_NO_BUILD}; make {name} nz"
    elif tile.layout != "nz":
        return f"{name} is {tile.layout} in {space} memory, {_NO_BUILD}; make it nz, or see its bytes as nz"
    if (size := tile.block * tile.dtype.size) != BLOCK_BYTES:
        return f"the fractals of {name} are {size} bytes wide, {_NO_BUILD}; give it fractals of 512 bytes"
    return None


@chip_rule("long-fractals", TRANSFERS, facts=by_target(CHIPS, a2a3=("cut", "fractals"), a5=("cut",)))
def _has_short_elements(o: Operands, routes: tuple[str, ...]) -> str | None:
    """A matrix of 64-bit elements is not cut into fractals. On a2a3 such fractals do not move at all."""
    transfer = Transfer.of(o)
    if transfer.tile.dtype.bits < 64 or transfer.route not in routes:
        return None
    fault = f"{transfer.names[0]} is {transfer.tile.layout} {transfer.tile.dtype}"
    return f"{fault}, for which the chip has no such transfer; make it row_major or col_major"


def _several_matrices(transfer: Transfer) -> str | None:
    tile, window, is_load = transfer
    if transfer.route != "cut" or tile.block == 2 or sum(count > 1 for count, _ in row_axes(window, tile)) < 2:
        return None
    outcome = _NO_BUILD if is_load else "and the chip steps only by the last stride"
    return f"{transfer.names[1]} is {dims(window.shape)}, not one matrix, {outcome}"


@chip_rule("one-matrix", TRANSFERS)
def _is_one_matrix(o: Operands, target: Target) -> str | None:
    """A window that is cut into fractals other than scales, or stored from an accumulator, has evenly spaced rows."""
    transfer = Transfer.of(o)
    fault = transfer.window.pitch is None and _several_matrices(transfer)
    return f"{fault}; move one at a time" if fault else None


@chip_rule("one-axis", TRANSFERS, facts=by_target(CHIPS, a2a3=False, a5=True), severity="warning")
def _has_one_axis_of_rows(o: Operands, joins_axes: bool) -> str | None:
    """Those rows are along one axis, unless a5 stores them from an accumulator. Either way the bytes are the same."""
    transfer = Transfer.of(o)
    is_concerned = transfer.window.pitch is not None and (transfer.is_load or not joins_axes)
    fault = is_concerned and _several_matrices(transfer)
    return f"{fault}; see it as {dims(transfer.window.valid)}" if fault else None


@chip_rule("whole-fractals", TRANSFERS, facts=by_target(CHIPS, a2a3=(True, False), a5=(False,)))
def _fills_its_fractals(o: Operands, directions: tuple[bool, ...]) -> str | None:
    """The valid region fills a window that is cut into fractals, except in a load on a5."""
    transfer = tile, window, is_load = Transfer.of(o)
    if not transfer.has_whole_fractals or is_load not in directions:
        return None
    if prod(window.shape) == prod(tile.stored(tile.valid)):
        return None
    fault = (
        f"the valid shape of {transfer.names[0]}, {dims(tile.valid)}, ends inside a {dims(window.shape[-2:])} fractal"
    )
    return f"{fault}; a debug build stops, and another may move the wrong bytes; round it up"


class _Most(NamedTuple):
    """The largest shape of a tile that one kind of transfer takes."""

    space: str
    layouts: tuple[Layout, ...]
    axis: int
    size: int


_ACCUMULATOR = _Most("acc", ("nz",), 1, 4095)
_LARGEST = by_target(
    CHIPS,
    a2a3=(_Most("vec", ("row_major",), 0, 4095), _ACCUMULATOR),
    a5=(_Most("mat", ("row_major", "col_major", "nz", "zn"), 0, 16384), _ACCUMULATOR),
)


@chip_rule("tile-size", TRANSFERS, facts=_LARGEST)
def _is_small(o: Operands, limits: tuple[_Most, ...]) -> str | None:
    """Valid or not, a loaded tile has at most 4,095 rows if it is row-major in vec on a2a3, and 16,384 in mat on a5.
    A stored accumulator has at most 4,095 columns.
    """
    transfer = tile, _, is_load = Transfer.of(o)
    for space, layouts, axis, most in limits if not tile.image and (is_load or tile.memory.space == "acc") else ():
        if tile.memory.space == space and tile.layout in layouts and tile.shape[axis] > most:
            fault = f"{transfer.names[0]} has {tile.shape[axis]} {('rows', 'columns')[axis]}, {_NO_BUILD}"
            return f"{fault}; use tiles of at most {most}"
    return None


@chip_rule("element-count", LOADS, A5)
def _has_few_elements(o: Operands, target: Target) -> str | None:
    """A tile in mat has no more elements than that memory has bytes, even if each is half a byte."""
    tile, most = o.dst, (target.capacity or {})["mat"]
    if tile.memory.space != "mat" or tile.dtype.bits > 4 or prod(tile.shape) <= most:
        return None
    return f"dst has {prod(tile.shape)} elements, {_NO_BUILD}; use tiles of at most {most}"


@chip_rule(
    "pad-value",
    "common/constants.hpp common/arch/register/tload_common.hpp",
    facts=by_target(CHIPS, a2a3=False, a5=True),
)
def _has_pad(o: Operands, refuses_longs: bool) -> str | None:
    """The pad of a 64-bit type is zero. A float of 8 bits or fewer has no pad of max or min."""
    tile = o.dst
    if tile.pad in (None, "zero", 0) or tile.image:
        return None
    if tile.dtype.bits == 64 and refuses_longs:
        return f"dst is {tile.dtype} with the pad {tile.pad}, {_NO_BUILD}; pad it with zero"
    is_lacking = tile.dtype.bits == 64 or (tile.dtype.is_float and tile.dtype.bits <= 8 and isinstance(tile.pad, str))
    if not is_lacking or tile.block or not tile.stored(tile.valid)[1] * tile.dtype.size % BLOCK_BYTES:
        return None
    return f"the chip has no pad {tile.pad} of {tile.dtype}, and fills dst with other bits; fill it before the load"


_MAPS = (Format.NC1HWC0, Format.FRACTAL_Z)
_IMAGES = by_target(
    CHIPS,
    a2a3=((*_MAPS, Format.NDC1HWC0, Format.FRACTAL_Z_3D), "floats,ints"),
    a5=(_MAPS, "floats,ints,fp8"),
)


@chip_rule("image-route", LOADS, facts=_IMAGES)
def _loads_image(o: Operands, able: tuple[tuple[Format, ...], str]) -> str | None:
    """A ConvTile is only loaded, and only into mat. Unconverted, it is NC1HWC0 or FRACTAL_Z, or on a2a3 their forms
    with depth. It holds floats or integers of up to 32 bits, or on a5 f8e4m3 or f8e5m2.
    """
    transfer, (formats, types) = Transfer.of(o), able
    (tile, _, is_load), name = transfer, transfer.names[0]
    if not tile.image:
        return None
    cure = "move its bytes through a plain Tile at the same address"
    if not is_load or tile.memory.space != "mat":
        return f"{name} is a ConvTile in {tile.memory.space} memory, {_NO_BUILD}; {cure}"
    if tile.dtype not in type_group(types):
        return f"dst is a ConvTile of {tile.dtype}, {_NO_BUILD}; make it {listing(type_group(types))}"
    return None if o.format or tile.image.format in formats else f"dst is {tile.image.format}, {_NO_BUILD}; {cure}"


@chip_rule("image-shape", "a5/TLoad.hpp", A5)
def _converts_whole_planes(o: Operands, target: Target) -> str | None:
    """A window that is converted is contiguous along its last axis. It has the height and width of a feature map, and
    its planes follow each other without gaps if it holds filters.
    """
    if not o.format:
        return None
    window, image, size = o.src, o.dst.image, o.src.dtype.size
    sizes, steps = (dict(zip(o.format, x, strict=True)) for x in (window.shape, window.strides))
    plane, wrong = (sizes["H"], sizes["W"]), "so the chip moves the wrong bytes"
    if window.shape[-1] > 1 and window.strides[-1] != size:
        return f"the last axis of src has a stride of {window.strides[-1]} bytes, {wrong}; make it contiguous"
    if image.format in FILTERS:
        is_dense = steps[o.format[-3]] == prod(plane) * size and (plane[0] == 1 or steps["H"] == plane[1] * size)
        return None if is_dense else f"the {dims(plane)} planes of src have gaps, {wrong}; load whole filters"
    if plane == image.shape[-3:-1]:
        return None
    fault = f"the planes of src are {dims(plane)} but those of dst {dims(image.shape[-3:-1])}"
    return f"{fault}, so a debug build stops; make them equal"


_WIDE_BLOCKS: dict[DType, tuple[int, ...]] = {F32: (8, 16), I32: (16,)}


@chip_rule("fractal-width", STORES, facts=by_target(CHIPS, a2a3=FRACTAL_ROWS, a5=1))
def _drains_in_blocks(o: Operands, step: int) -> str | None:
    """An accumulator is stored in fractals that are 32 bytes wide, or 16 elements of f32 or i32. On a2a3, such a store
    takes whole sixteens of columns.
    """
    transfer = tile, window, _ = Transfer.of(o)
    if transfer.route != "fractals":
        return None
    widths = _WIDE_BLOCKS.get(window.dtype, (BLOCK_BYTES // window.dtype.size,))
    if window.shape[-1] not in widths:
        fault = (
            f"the fractals of dst are {window.shape[-1]} elements of {window.dtype} wide, which the chip cannot store"
        )
        return f"{fault}; make them {listing(widths)}"
    if transfer.has_whole_fractals and (columns := tile.valid[1]) % step and not columns % window.shape[-1]:
        return f"src has {columns} valid columns, so a debug build stops; make them {round_up(columns, step)}"
    return None


@chip_rule("scale-address", STORES, kind="alignment")
def scales_are_aligned(o: Operands, target: Target) -> str | None:
    """fp starts on a multiple of 128 bytes."""
    if not (excess := o.fp.start % 128):
        return None
    return f"fp starts at byte {o.fp.start}, but the chip reads it from {o.fp.start - excess}; use a multiple of 128"


@chip_rule("overrun", "a2a3/TPrefetch.hpp", A2A3, kind="out-of-bounds")
def prefetch_stays_inside(o: Operands, target: Target) -> str | None:
    """If the bytes of a matrix of src fit in dst, so do its rows once each takes whole blocks."""
    rows, columns = (1, 1, *o.src.shape)[-2:]
    length = columns * o.src.dtype.size
    if not rows * length <= o.dst.size < (written := rows * round_up(length, BLOCK_BYTES)):
        return None
    fault = (
        f"each of the {rows} rows of src takes whole blocks, so the chip writes {written} bytes from the start of dst"
    )
    return f"{fault}, which has {o.dst.size}; make dst that large"


@chip_rule("print-tmp", "a2a3/TPrint.hpp", kind="scratch")
def prints_through_tmp(o: Operands, target: Target) -> str | None:
    """A tile in mat or acc is printed through a tmp that holds all of its shape."""
    if (space := o.src.memory.space) == "vec":
        return None
    cure = f"give it a tmp of {o.src.size} bytes"
    if o.tmp is None:
        return f"src is in {space} memory, {_NO_BUILD} without a global tensor to copy it to; {cure}"
    size = prod(o.tmp.shape) * o.tmp.dtype.size
    return None if size >= o.src.size else f"tmp has {size} bytes, and the chip writes on past them; {cure}"


STORE_RULES = _has_route, _has_short_elements, _fills_its_fractals, _loads_image
LOAD_RULES = (
    *STORE_RULES,
    _is_one_matrix,
    _has_one_axis_of_rows,
    _is_small,
    _has_few_elements,
    _has_pad,
    _converts_whole_planes,
)
ACCUMULATOR_RULES = _is_one_matrix, _has_one_axis_of_rows, _fills_its_fractals, _is_small, _drains_in_blocks
