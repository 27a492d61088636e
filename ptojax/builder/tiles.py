"""Tiles as a program holds them: making them, resizing them, and seeing parts of them."""

from functools import lru_cache
from typing import Any, Self, TypeAlias, get_args

from ptojax.builder.core import CoreBuilder
from ptojax.errors import PtoError, dims, listing
from ptojax.isa.forms import read_pad
from ptojax.isa.operands import TRANSPOSED, Layout, Pad, TileRef, Window
from ptojax.isa.regions import Memory, Pair, round_up
from ptojax.isa.tile.declaring import DECLARE, ragged
from ptojax.isa.tile.memory import stored_pad
from ptojax.isa.tile.reach import whole_fractals
from ptojax.numerics.dtypes import DType
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, LOCATIONS, Target

MAX_BYTES = 64 << 20
"""The largest tile, and the highest address. No chip has a hundredth of it."""
Declared: TypeAlias = tuple[Pair, int | None, bool]
"""What a handle knows besides its `ref`: the shape as declared, the lines to spare, and whether it is packed."""
_LAYOUTS = get_args(Layout)
_FACTORS = "left", "right"
_CUBE_LAYOUTS: dict[str, Layout] = {"right": "zn", "acc": "nz", "scale_left": "zz", "scale_right": "nn"}


def usual_layout(loc: str, shape: Pair, target: Target) -> Layout:
    if loc == "left":
        return target.left_layout
    return "nz" if loc == "mat" and shape[0] > 1 else _CUBE_LAYOUTS.get(loc, "row_major")


def usual_block(loc: str, layout: Layout, dtype: DType) -> int:
    """How many stored elements of a fractal are contiguous: 32 bytes, but 16 in an accumulator and 2 of scales."""
    if layout in ("row_major", "col_major"):
        return 0
    is_scales = loc.startswith("scale_") or (layout in ("zz", "nn") and loc != "left" and dtype.size == 1)
    return 2 if is_scales else FRACTAL_ROWS if loc == "acc" else BLOCK_BYTES // dtype.size


def unplaced(
    builder: CoreBuilder,
    shape: Pair,
    dtype: DType,
    loc: str = "vec",
    layout: Layout | None = None,
    pad: Pad | None = None,
    block: int | None = None,
) -> TileRef:
    """A new tile with bytes of its own, all of it valid."""
    if min(shape) < 1 or shape[0] * shape[1] * dtype.size > MAX_BYTES:
        raise PtoError(f"a tile's shape must be positive and take at most {MAX_BYTES} bytes, not {shape}")
    for name, given, choices in (
        ("loc", loc, LOCATIONS),
        ("layout", "nz" if layout is None else layout, _LAYOUTS),
    ):
        if not isinstance(given, str) or given not in choices:
            raise PtoError(f"unsupported {name} {given!r}; choose {listing(choices)}")
    layout = layout or usual_layout(loc, shape, builder.target)
    if pad is not None:
        stored_pad(pad := read_pad("pad", pad), dtype)
    name, block = builder.common.tile_name(), block or usual_block(loc, layout, dtype)
    memory = Memory(loc, builder.owner_of(loc), name, _size(dtype, shape, layout))
    return TileRef(name, memory, 0, dtype, shape, layout, shape, block, pad)


@lru_cache(maxsize=1024)
def _size(dtype: DType, shape: Pair, layout: Layout) -> int:
    return TileRef("", Memory("vec"), 0, dtype, shape, layout, shape).size


class TileHandle:
    """`ref` is the tile as the next instruction will see it. `shape` is as declared, which a compact tile's is not."""

    user: CoreBuilder | None = None
    """A front end may set this to `builder` once it has seen the tile in use."""

    def __init__(self, builder: CoreBuilder, ref: TileRef, valid: Pair | None = None, compact: int = 0) -> None:
        """A `compact` fractal tile in vec memory packs its valid lines: 1 tightly, and 2 with a line to spare.

        So does a compact factor of a product. Only its size shows that, so here it is packed only if it must be.
        """
        if compact not in (0, 1, 2):
            raise PtoError(f"compact must be 0, 1 or 2, not {compact!r}")
        ref = ref._replace(compact=compact) if compact else ref
        self.builder, self.ref, self.shape = builder, ref, ref.shape
        self._spare_lines = compact - 1 if compact and self.space == "vec" and ref.block else None
        capacity = builder.target.capacity
        self.is_packed = bool(compact and self.space in _FACTORS and capacity and ref.size > capacity[self.space])
        if ragged(ref):
            builder.issue(DECLARE, DECLARE.pack(ref))
        valid = valid or ref.valid
        if ref.holds(valid) or min(valid) < 0:
            self.set_valid(valid)
        else:  # the vendor's hardware tests make scratch and empty tiles so; the rule inside refuses any other use
            self.ref = ref._replace(valid=valid)
            fault = f"a valid shape of {dims(valid)} does not fit in a {dims(ref.shape)} tile"
            fault += ", so it can only be a tmp" if all(valid) else ""
            builder.warn("out-of-bounds", f"Tile on {builder.target}: {fault} [rule valid-fits]")

    @classmethod
    def seeing(cls, builder: CoreBuilder, ref: TileRef, declared: Declared | None = None) -> Self:
        """As a view has it, of which nothing is asked."""
        handle = object.__new__(cls)
        handle.builder, handle.ref = builder, ref
        handle.shape, handle._spare_lines, handle.is_packed = declared or (ref.shape, None, False)
        return handle

    @property
    def declared(self) -> Declared:
        return self.shape, self._spare_lines, self.is_packed

    @property
    def space(self) -> str:
        return self.ref.memory.space

    def set_valid(self, valid: Pair) -> None:
        if not (0 <= valid[0] <= self.shape[0] and 0 <= valid[1] <= self.shape[1]):
            self.ref = self.ref._replace(valid=valid, shape=self.shape)
            self.builder.issue(DECLARE, DECLARE.pack(self.ref))
        elif self._spare_lines is not None:
            sizes, axis = list(self.shape), self.ref.layout in TRANSPOSED
            is_spare_valid = valid[axis] == sizes[axis] > 1 and sizes[axis] % FRACTAL_ROWS == self._spare_lines
            if not is_spare_valid:
                sizes[axis] = round_up(max(valid[axis], 1), FRACTAL_ROWS) + self._spare_lines
            self.ref = self.ref._replace(valid=valid, shape=(sizes[0], sizes[1]))
        elif self.is_packed:
            self.ref = self.ref._replace(valid=valid, shape=whole_fractals(self.ref, valid))
        elif valid != self.ref.valid:
            self.ref = self.ref._replace(valid=valid)

    def view(self, **changes: Any) -> Self:
        """The same bytes, seen in another way."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), ref=self.ref._replace(**changes), shape=changes.get("shape", self.shape))
        return other

    def part(self, origin: Pair, sizes: Pair) -> Self:
        """A rectangle of it, as a tile of the same shape with a smaller valid region."""
        ref = self.ref
        if not all(0 <= first <= first + n <= most for first, n, most in zip(origin, sizes, self.shape, strict=True)):
            raise PtoError(f"{dims(sizes)} from row {origin[0]}, col {origin[1]} does not fit in {dims(self.shape)}")
        end = ref.parent_end or ref.start + ref.size
        return self.view(start=ref.start + ref.offset_of(*origin), valid=sizes, parent_end=end)

    def on_vector_core(self, sub_block: int) -> Self:
        """For a cube: the same place in the memory of that one of its vector cores."""
        if self.builder.core_id.kind != "cube" or self.space != "vec" or sub_block not in (0, 1):
            raise PtoError("sub_block is for the cube to name a tile of its vector core 0 or 1")
        return self.view(memory=self.ref.memory._replace(core=self.builder.owner_of("vec") + sub_block))

    def element(self, position: int) -> Window:
        """`position` counts elements as they are stored."""
        ref = self.ref
        is_inside = 0 <= position * ref.dtype.size < max(ref.size, ref._replace(shape=self.shape).size)
        outside = None if is_inside else f"element {position} of a {dims(self.shape)} tile"
        return Window(ref.memory, ref.start + position * ref.dtype.size, ref.dtype, (), (), outside)
