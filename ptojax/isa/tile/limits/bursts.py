"""What fits in the machine instructions beneath loads and stores, which move evenly spaced runs of bytes."""

from collections.abc import Callable, Iterator
from math import prod
from typing import NamedTuple

from ptojax.errors import dims
from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.regions import round_up
from ptojax.isa.rules import Field, field_widths
from ptojax.isa.tile.limits.transfers import FILTERS, STORES, TRANSFERS, Transfer
from ptojax.isa.tile.windows import merged_axes, row_axes
from ptojax.targets import A2A3, BLOCK_BYTES, CHIPS, Target, by_target

_COUNT_BITS = 12
"""Of the number of bursts on a2a3."""


class _Bursts(NamedTuple):
    """On the side of the window, in bytes."""

    name: str
    total: int
    length: int
    pitch: int

    @property
    def gap(self) -> int:
        return self.pitch - self.length if self.total > 1 else 0


def _bursts(transfer: Transfer) -> _Bursts:
    """The library loops over any further axes."""
    (tile, window, _), route = transfer, transfer.route
    if route in ("lines", "cut"):
        axes = row_axes(window, tile)
        count, pitch = (merged_axes(axes) if route == "cut" else axes)[-1]
        return _Bursts(transfer.lines, count, tile.stored(tile.valid)[1] * window.dtype.size, pitch)
    *_, (count, pitch), (run, _) = (1, 0), *merged_axes(list(zip(window.shape, window.strides, strict=True)))
    return _Bursts("runs" if route == "image" else "columns of fractals", count, run * window.dtype.size, pitch)


def _is_one_line(transfer: Transfer) -> bool:
    """a2a3 loads such a tile as it would a matrix that becomes fractals, and so by elements."""
    tile = transfer.tile
    return transfer.is_load and transfer.route == "lines" and tile.stored(tile.shape)[0] == 1


def _in_blocks(transfer: Transfer) -> bool:
    """Whether a2a3 counts the lengths and gaps in blocks."""
    return transfer.tile.memory.space == "mat" and transfer.route != "cut" and not _is_one_line(transfer)


def _loops_over_planes(transfer: Transfer, bursts: _Bursts) -> bool:
    """a2a3 takes another way if the distance between a feature map's planes does not fit."""
    image = transfer.tile.image
    return bool(image and image.format not in FILTERS and bursts.length >= prod(image.shape[-3:-1]) * BLOCK_BYTES)


def _with_gaps(transfer: Transfer) -> Iterator[Field]:
    (tile, window, _), bursts, name = transfer, _bursts(transfer), transfer.names[1]
    between, size = f"between the {bursts.name} of {name}", window.dtype.size
    cure = "move them one at a time, or bring them closer" if bursts.gap >= 0 else "they must not overlap or repeat"
    if tile.memory.space == "vec":
        yield Field(f"the gap in bytes {between}", bursts.gap, 32, cure)
    elif _is_one_line(transfer):
        yield Field(f"the length of {name} in elements of up to 32 bits", bursts.length // min(size, 4), 16, "split it")
    elif _in_blocks(transfer) and not _loops_over_planes(transfer, bursts):
        yield Field(f"the gap in blocks {between}", bursts.gap // BLOCK_BYTES, 16, cure)
        if tile.image and tile.image.format not in FILTERS:
            yield Field("the height of dst", tile.image.shape[-3], _COUNT_BITS, "load it in parts")
    elif transfer.route == "cut" and bursts.total > 1:
        yield Field(f"the stride in elements {between}", bursts.pitch // size, 16 if transfer.is_load else 32, cure)
    if transfer.route == "lines":
        for count, stride in row_axes(window, tile)[:-1]:
            last = (count - 1) * stride // size
            yield Field(f"the offset in elements of the last matrix of {name}", last, 32, "move one at a time")


def _with_pitches(transfer: Transfer) -> Iterator[Field]:
    (tile, window, _), name = transfer, transfer.names[1]
    unit, size = ("elements", window.dtype.size) if tile.memory.space == "acc" else ("bytes", 1)
    for count, stride in list(zip(window.shape, window.strides, strict=True))[-4:]:
        if count > 1:
            yield Field(f"a stride of {name} in {unit}", stride // size, 32, "move one line at a time")


@field_widths(TRANSFERS, facts=by_target(CHIPS, a2a3=_with_gaps, a5=_with_pitches))
def _fields_fit(o: Operands, fields: Callable[[Transfer], Iterator[Field]]) -> Iterator[Field]:
    """Strides and gaps fit in 32 bits, and on a2a3 no gap is negative. Between global and mat memory on a2a3, 16 bits
    hold a gap in blocks, the stride of a matrix that is cut into fractals, or the length of a tile with one line.
    """
    return fields(Transfer.of(o))


@chip_rule("whole-blocks", TRANSFERS, A2A3, kind="alignment")
def _moves_whole_blocks(o: Operands, target: Target) -> str | None:
    """Lines that move unchanged between global and mat memory, and the gaps between them, are multiples of 32 bytes.
    A load into a tile with one line is free of this.
    """
    transfer = Transfer.of(o)
    if not _in_blocks(transfer):
        return None
    bursts, name = _bursts(transfer), transfer.names[1]
    if transfer.route == "lines" and (tail := bursts.length % BLOCK_BYTES):
        fault = f"the {bursts.name} of {name} have {bursts.length} bytes, and the chip drops the last {tail} of each"
        return f"{fault}; make them {round_up(bursts.length, BLOCK_BYTES)}"
    if bursts.gap % BLOCK_BYTES and not bursts.length % BLOCK_BYTES:
        fault = f"the {bursts.name} of {name} are {bursts.pitch} bytes apart"
        return f"{fault}, but the chip steps by {bursts.pitch - bursts.gap % BLOCK_BYTES}; use a multiple of 32"
    return None


@chip_rule("zero-stride", "common/arch/memory/tload_common.hpp", A2A3)
def _steps_forward(o: Operands, target: Target) -> str | None:
    """The lines of a matrix that is cut into fractals do not all start at one address."""
    transfer = Transfer.of(o)
    if transfer.route != "cut" or (bursts := _bursts(transfer)).total < 2 or bursts.pitch:
        return None
    return f"the stride between the {bursts.name} of src is 0, so a debug build stops; repeat them in the tensor"


@chip_rule("fractal-strides", TRANSFERS)
def _has_dense_fractals(o: Operands, target: Target) -> str | None:
    """In a window of nz fractals, each column of them is contiguous."""
    transfer = tile, window, _ = Transfer.of(o)
    if transfer.route != "fractals" or tile.layout != "nz":
        return None
    rows, name = tile.valid[0], transfer.names[1]
    width = window.shape[-1] if tile.memory.space == "acc" else tile.block
    if (run := _bursts(transfer).length // window.dtype.size) >= rows * width or rows == 1:
        return None
    fault = f"only {run} elements of {name} are contiguous, but the chip takes each column of fractals to be so"
    return f"{fault} and moves the wrong bytes; store {name} as whole nz fractals"


@chip_rule("dense-result", STORES)
def _drains_densely(o: Operands, target: Target) -> str | None:
    """The columns of fractals in which an accumulator is stored follow each other without gaps."""
    transfer = Transfer.of(o)
    if not transfer.has_whole_fractals or not (bursts := _bursts(transfer)).gap:
        return None
    fault = f"the columns of fractals of dst, {dims(o.dst.shape)}, are {bursts.pitch} bytes apart"
    return f"{fault}, but the chip puts them {bursts.length} apart; store one column at a time"


@field_widths("common/arch/memory/tload_common.hpp a2a3/TStore.hpp", A2A3)
def few_bursts(o: Operands, target: Target) -> Iterator[Field]:
    """A raw copy to or from global memory has at most 4,095 bursts."""
    yield Field("the number of bursts", o.dst.valid[0], _COUNT_BITS, "split the copy")


STORE_RULES = _fields_fit, _moves_whole_blocks, _has_dense_fractals
LOAD_RULES = (*STORE_RULES, _steps_forward)
ACCUMULATOR_RULES = _fields_fit, _has_dense_fractals, _drains_densely
