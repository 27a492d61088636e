"""Converting between the formats of feature maps and filters: while loading, and within vec memory."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from ptojax.errors import dims, listing
from ptojax.isa.operands import Format, Image, Scalar, TileRef, Window
from ptojax.isa.record import Basis, Instruction, Note, Operands, rule, types
from ptojax.isa.regions import Axis, Region, ceil_div, round_up
from ptojax.isa.roles import TMP, result, source
from ptojax.isa.steps import Mode, Step, copy
from ptojax.isa.tile.limits import formats as limits
from ptojax.targets import A2A3, A5, BLOCK_BYTES, Target, by_target


class _Walk(NamedTuple):
    """Elements that move, or that are cleared."""

    axes: Sequence[tuple[int, int, int]]
    """A count, and the strides in the source and in the result, in elements."""
    start: tuple[int, int] = (0, 0)
    is_cleared: bool = False

    def reach(self, side: int) -> int:
        """How many elements of the source (0) or of the result (1) it spans."""
        is_idle = not all(axis[0] for axis in self.axes) or (self.is_cleared and not side)
        return 0 if is_idle else self.start[side] + sum((axis[0] - 1) * axis[1 + side] for axis in self.axes) + 1


def _steps(walks: Sequence[_Walk], src: TileRef | Window, dst: TileRef) -> Iterator[Step]:
    """A region has four axes. Of more, the shortest take a step for each index."""
    zero = Scalar(dst.dtype, np.zeros((), dst.dtype.numpy))
    for walk in (walk for walk in walks if walk.reach(1)):
        inner = [(1, 0, 0)] * 4 + [axis for axis in walk.axes if axis[0] > 1]
        outer = sorted(inner, key=lambda axis: axis[0])[:-4]
        for axis in outer:
            inner.remove(axis)
        for index in np.ndindex(*(count for count, _, _ in outer)):
            regions = []
            for side, place in enumerate((src, dst)):
                first = walk.start[side] + sum(i * axis[1 + side] for i, axis in zip(index, outer, strict=True))
                regions.append(_region(place, first, [(axis[0], axis[1 + side]) for axis in inner]))
            yield copy(zero if walk.is_cleared else regions[0], regions[1])


def _region(place: TileRef | Window, first: int, axes: list[tuple[int, int]]) -> Region:
    size, pairs = place.dtype.size, (axes[:2], axes[2:])
    down, across = (
        Axis(step * size, count, jump * size) if blocks > 1 else Axis((step if count > 1 else 1) * size)
        for (blocks, jump), (count, step) in pairs
    )
    rows, columns = (outer[0] * inner[0] for outer, inner in pairs)
    box = rows, columns
    return Region(place.memory, place.start + first * size, place.dtype, (down, across), box, box)


def _in_blocks(
    others: Sequence[tuple[int, int, int]], channels: int, stride: int, block: int, jump: int
) -> list[_Walk]:
    """Channels that are `stride` apart go into blocks that are `jump` apart, and zeros fill up the last."""
    whole, rest = divmod(channels, block)
    return [
        _Walk([*others, (whole, block * stride, jump), (block, stride, 1)]),
        _Walk([*others, (rest, stride, 1)], (whole * block * stride, whole * jump)),
        _Walk([*others, (-rest % block, 0, 1)], (0, whole * jump + rest), is_cleared=True),
    ]


# Loads.

_FILTERS = Format.FRACTAL_Z, Format.FRACTAL_Z_3D
LOADED = {
    Format.NHWC: (Format.NC1HWC0,),
    Format.NCHW: (Format.NC1HWC0, Format.FRACTAL_Z),
    Format.NCDHW: (Format.NC1HWC0, Format.NDC1HWC0, Format.FRACTAL_Z_3D),
}
"""What a load can make of each format."""


def _loaded(window: Window, image: Image, format: Format) -> list[_Walk]:
    steps = (stride // window.dtype.size for stride in window.strides)
    axes = dict(zip(format, zip(window.shape, steps, strict=True), strict=True))
    (n, n_step), (c, c_step), (h, h_step), (w, w_step) = (axes[letter] for letter in "NCHW")
    (d, d_step), block = axes.get("D", (1, 0)), image.shape[-1]
    if image.format in _FILTERS:
        tap = image.filters * block
        taps = (d, d_step, h * w * tap), (h, h_step, w * tap), (w, w_step, tap)
        return _in_blocks([(n, n_step, block), *taps], c, c_step, block, prod(image.shape) // ceil_div(c, block))
    *_, blocks, height, width, _ = image.shape
    plane = height * width * block
    pixels = (h, h_step, width * block), (w, w_step, block)
    return _in_blocks([(n, n_step, d * blocks * plane), (d, d_step, blocks * plane), *pixels], c, c_step, block, plane)


def load_misfit(window: Window, tile: TileRef, format: Format) -> str | None:
    """Why a window in this format cannot be loaded into the tile, if it cannot."""
    if format not in LOADED:
        return f"format must be {listing(LOADED)}, not {format}"
    image = tile.image
    if not image or image.format not in LOADED[format] or image.shape[-1] * tile.dtype.size != BLOCK_BYTES:
        return f"from {format}, dst must be a ConvTile in {listing(LOADED[format])} whose C0 channels make 32 bytes"
    if len(window.shape) == len(format) and all(window.shape):
        sizes = dict(zip(format, window.shape, strict=True))
        n, d, blocks = sizes["N"], sizes.get("D", 1), ceil_div(sizes["C"], image.shape[-1])
        wanted: tuple[int, ...]
        have: tuple[int, ...]
        if image.format in _FILTERS:
            wanted = n, blocks * d * sizes["H"] * sizes["W"]
            have = image.filters, prod(image.shape[:-1]) // image.filters
        else:
            wanted, have = (n * d, blocks, sizes["H"], sizes["W"]), (prod(image.shape[:-4]), *image.shape[-4:-1])
        if all(map(int.__le__, wanted, have)):
            return None
    return f"src, {dims(window.shape)} as {format}, does not fit in dst, {dims(image.shape)} as {image.format}"


def load_steps(window: Window, tile: TileRef, format: Format) -> Iterator[Step]:
    assert tile.image
    return _steps(_loaded(window, tile.image, format), window, tile)


# Transposes.


def _channels_inward(src: Image, dst: Image) -> list[_Walk]:
    *images, channels, height, width = src.shape
    block, pixels = dst.shape[-1], height * width
    planes = prod(images) * ceil_div(channels, block), block * pixels, block * pixels
    return [_Walk([planes, (pixels, 1, block), (block, pixels, 1)])]


def _channels_outward(src: Image, dst: Image) -> list[_Walk]:
    *planes, height, width, block = src.shape
    pixels = height * width
    return [_Walk([(prod(planes), block * pixels, block * pixels), (block, 1, pixels), (pixels, block, 1)])]


def _filters_inward(src: Image, dst: Image) -> list[_Walk]:
    *groups, count, blocks, height, width, block = src.shape
    taps, most = blocks * height * width, dst.filters
    outer = [(prod(groups), most * taps * block, most * taps * block), (taps, block, most * block)]
    moved = _Walk([*outer, (count, taps * block, block), (block, 1, 1)])
    cleared = _Walk([*outer, (max(most - count, 0) * block, 0, 1)], (0, count * block), is_cleared=True)
    return [moved, cleared] if groups else [moved]


def _volumes_inward(src: Image, dst: Image) -> list[_Walk]:
    count, channels, depth, height, width = src.shape
    (fractal, block), pixels = dst.shape[-2:], height * width
    tap, blocks = round_up(count, fractal) * block, ceil_div(channels, block)
    others = (depth, pixels, blocks * pixels * tap), (count, channels * depth * pixels, block), (pixels, 1, tap)
    rest = (depth * blocks * pixels, 0, tap), (tap - count * block, 0, 1)
    return [*_in_blocks(others, channels, depth * pixels, block, pixels * tap), _Walk(rest, (0, count * block), True)]


_Pair = tuple[Format, Format]
_ON_EVERY_TARGET: dict[_Pair, Callable[[Image, Image], list[_Walk]]] = {
    (Format.NCHW, Format.NC1HWC0): _channels_inward,
    (Format.GNCHW, Format.GNC1HWC0): _channels_inward,
    (Format.NC1HWC0, Format.FRACTAL_Z): _filters_inward,
    (Format.GNC1HWC0, Format.FRACTAL_Z): _filters_inward,
}
_TRANSPOSES = _ON_EVERY_TARGET | {
    (Format.NC1HWC0, Format.NCHW): _channels_outward,
    (Format.GNC1HWC0, Format.GNCHW): _channels_outward,
    (Format.NCDHW, Format.FRACTAL_Z_3D): _volumes_inward,
}


def _transposed(o: Operands) -> list[_Walk]:
    return _TRANSPOSES[o.src.image.format, o.dst.image.format](o.src.image, o.dst.image)


@rule(
    "formats",
    source="a2a3/TTrans.hpp a5/TTrans.hpp",
    facts=by_target(a2a3=_TRANSPOSES, a5=_ON_EVERY_TARGET, cpu_sim=_TRANSPOSES),
)
def _has_conversion(o: Operands, pairs: dict[_Pair, object]) -> str | None:
    """NCHW becomes NC1HWC0 and that becomes FRACTAL_Z, with or without groups. a2a3 also undoes the first, and makes
    FRACTAL_Z_3D of NCDHW.
    """
    pair = o.src.image.format, o.dst.image.format
    return None if pair in pairs else f"it cannot convert {pair[0]} to {pair[1]}"


@rule("image-fits", kind="out-of-bounds", basis=Basis.CHOICE)
def _images_fit(o: Operands, target: Target) -> str | None:
    """dst holds the result. An unplaced src has bytes for its channels up to a multiple of C0, and in groups for
    as many filters as dst has.
    """
    read, written = (max(walk.reach(side) for walk in _transposed(o)) for side in (0, 1))
    if written > prod(o.dst.image.shape):
        return f"dst is {dims(o.dst.image.shape)}, too small for the {written} elements that src becomes"
    if o.src.memory.is_private and o.src.start + read * o.src.dtype.size > o.src.memory.size:
        return f"src is {dims(o.src.image.shape)}, but with its padding {read} elements of it are read"
    return None


def _transpose_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    return _steps(_transposed(o), o.src, o.dst)


TTRANS_IMAGE = Instruction(
    name="TTRANS",
    summary="dst = src in the format of dst.",
    operands=(result("dst", None, kind="image", layouts=()), source("src", None, kind="image", layouts=()), TMP),
    applies=lambda o: bool(o.src.image and o.dst.image),
    recipe=("transpose",),
    types=types("floats,ints", "floats,ints,fp8,hif8,f8e8m0"),
    scratch={A2A3: None},
    stages={A2A3: limits.stages_on_a2a3, A5: limits.stages_on_a5},
    rules=(_has_conversion, _images_fit, *limits.IMAGE_RULES),
    may_overlap=limits.is_in_place_by_way_of_tmp,
    effects=_transpose_steps,
    notes=(
        Note(
            Basis.SOURCE,
            "From NCHW, src is read as if its channels were padded to a multiple of C0. The filters that pad FRACTAL_Z"
            " are left as they were, but are cleared in groups, where each group of src is padded likewise.",
        ),
        Note(Basis.TEST, "FRACTAL_Z_3D is made as (D, C1, H, W, N, C0), with zeros for padding."),
    ),
    example={
        "src": {"shape": (2, 32, 4, 8), "walk": {"format": "NCHW", "loc": "vec"}},
        "dst": {"shape": (2, 2, 4, 8, 16), "walk": {"loc": "vec"}},
    },
)

FAMILY = (TTRANS_IMAGE,)
