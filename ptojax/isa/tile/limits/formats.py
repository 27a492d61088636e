"""What a chip asks of transposes between the formats of feature maps and filters, and the pipes that they take."""

from math import prod

from ptojax.errors import dims
from ptojax.isa.operands import Format
from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.isa.rules import Field, field_widths
from ptojax.isa.tile.limits.kinds import ON_SCALARS, overruns, starts_with, vec_bytes
from ptojax.isa.tile.limits.shuffle import TRANSPOSES_IN_TMP, rows_at_once
from ptojax.isa.tile.limits.temporaries import scratch_apart
from ptojax.targets import A2A3, A5, BLOCK_BYTES, MOST_REPEATS, Target

_SOURCE = "a2a3/TTrans.hpp a5/TTrans.hpp"
_PLAIN = Format.NCHW, Format.GNCHW


def _plane(o: Operands) -> Pair | None:
    """The matrices that are transposed one by one, or None if blocks of channels only change places."""
    src, dst = o.src.image, o.dst.image
    if dst.format in _PLAIN:
        return prod(src.shape[-3:-1]), src.shape[-1]
    return None if dst.format is Format.FRACTAL_Z else (dst.shape[-1], prod(src.shape[-2:]))


def _is_ragged(o: Operands) -> bool:
    return any(count * o.src.dtype.size % BLOCK_BYTES for count in _plane(o) or o.src.image.shape[-1:])


def _is_in_tmp(o: Operands) -> bool:
    """Whether a2a3 transposes planes with its vector unit."""
    plane = _plane(o)
    return bool(plane and not _is_ragged(o) and plane[1] * o.src.dtype.size <= MOST_REPEATS * BLOCK_BYTES)


def _stages_of_copies(o: Operands) -> str:
    """Scalar code clears the filters that pad a group, and no flag goes with that or with ragged copies."""
    if _is_ragged(o):
        return "S"
    is_grouped = (o.src.image.format, o.dst.image.format) == (Format.GNC1HWC0, Format.FRACTAL_Z)
    return "V:dst,src S:dst" if is_grouped and o.dst.image.filters > o.src.image.shape[1] else ""


def stages_on_a2a3(o: Operands) -> str:
    if not (o.src.image and o.dst.image):
        return ""
    if o.src.image.format is Format.NCDHW:
        return f"{'S:src ' * _is_ragged(o)}MTE3>V MTE3>S S>V {'V>MTE3' if _is_in_tmp(o) else 'V>S S>MTE3'} V"
    if _plane(o):
        return "" if _is_in_tmp(o) else ON_SCALARS
    return ON_SCALARS if _is_ragged(o) and o.src.image.format is Format.NC1HWC0 else _stages_of_copies(o)


def stages_on_a5(o: Operands) -> str:
    return _stages_of_copies(o) if o.src.image and o.dst.image else ""


def _scratch(o: Operands) -> Pair:
    """A plane, and from NCDHW one depth of src before it. Scalar code needs a second such depth in its place."""
    (rows, columns), size = _plane(o) or (0, 0), o.src.dtype.size
    plane = round_up(rows, rows_at_once(size)) * columns * _is_in_tmp(o)
    if o.src.image.format is not Format.NCDHW:
        return 1, plane * size
    count, channels = o.src.image.shape[:2]
    depth = count * round_up(channels, rows) * columns
    return 1, (depth + (plane or depth)) * size


def is_in_place_by_way_of_tmp(o: Operands, target: Target) -> bool:
    is_plane_by_plane = _is_in_tmp(o) and o.src.image.format is not Format.NCDHW
    return TRANSPOSES_IN_TMP[target] and is_plane_by_plane and starts_with(o.dst, o.src)


@overruns("a2a3/TTrans.hpp", A2A3, name="tmp")
def _scratch_size(o: Operands) -> int:
    """tmp holds what the chip transposes at once."""
    return _scratch(o)[1]


def _asserted_shape(o: Operands) -> tuple[int, ...]:
    src, dst = o.src.image, o.dst.image
    if dst.format in _PLAIN:
        return tuple(dst.shape)
    if src.format in _PLAIN:
        *images, channels, height, width = src.shape
        return *images, ceil_div(channels, dst.shape[-1]), height, width, dst.shape[-1]
    if src.format is Format.NCDHW:
        (count, channels, *volume), block = src.shape, dst.shape[-1]
        taps = ceil_div(channels, block) * prod(volume)
    else:
        count, block = src.shape[-5], src.shape[-1]
        taps = prod(src.shape) // (count * block)
    return taps, ceil_div(count, dst.shape[-2]), dst.shape[-2], block


@chip_rule("image-shape", _SOURCE)
def _exact_image(o: Operands, target: Target) -> str | None:
    """dst has just the shape that src becomes, unless it is in NCHW."""
    have, wanted = o.dst.image.shape, _asserted_shape(o)
    if have == wanted or len(have) != len(wanted):  # filters may also be declared with five axes
        return None
    return f"dst is {dims(have)}, so a debug build stops here; make it {dims(wanted)}"


@chip_rule("image-pixels", _SOURCE, severity="warning")
def _whole_blocks_of_pixels(o: Operands, target: Target) -> str | None:
    """From NCHW, the pixels of a channel make a multiple of 32 bytes. Scalar code takes others in a release build."""
    size = prod(o.src.image.shape[-2:]) * o.src.dtype.size
    if o.src.image.format not in _PLAIN or not size % BLOCK_BYTES:
        return None
    return f"a channel of src has {size} bytes, so a debug build stops here; pad its pixels to a multiple of 32 bytes"


@chip_rule("joint-size", _SOURCE, kind="capacity")
def _fit_together(o: Operands, target: Target) -> str | None:
    """src, dst and tmp together are smaller than vec memory, unless dst is in NCHW."""
    count = prod(o.src.image.shape) + prod(o.dst.image.shape) + (prod(o.tmp.shape) if o.tmp else 0)
    if o.dst.image.format in _PLAIN or (size := count * o.src.dtype.size) < vec_bytes(target):
        return None
    return f"src, dst and tmp count as {size} bytes, so a debug build stops here; keep below {vec_bytes(target)}"


@field_widths("a5/TTrans.hpp", A5)
def _plane_positions(o: Operands, target: Target) -> list[Field]:
    """With elements of 8 or 16 bits, C0 channels have at most 65536."""
    if not (plane := _plane(o)) or _is_ragged(o) or o.src.dtype.size > 2:
        return []
    return [Field("the last position in C0 channels of src", prod(plane) - 1, 16, "convert fewer pixels at once")]


IMAGE_RULES = (
    _exact_image,
    _whole_blocks_of_pixels,
    _fit_together,
    _plane_positions,
    _scratch_size,
    scratch_apart("a2a3/TTrans.hpp", _scratch, A2A3),
)
