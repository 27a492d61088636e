"""Comparing and selecting. A mask has a bit for each column in memory, and one for each byte in a register."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar, TileRef
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import ceil_div
from ptojax.isa.tile.compare import TCMP, TCMPS, TSEL, TSELS
from ptojax.isa.tile.masks import compared_columns
from ptojax.isa.vf.builder import Builder, Pointer
from ptojax.isa.vf.enums import LoadDist, StoreDist
from ptojax.isa.vf.ops import logic
from ptojax.isa.vf.ops.loads import load_align
from ptojax.isa.vf.ops.masks import create_mask
from ptojax.isa.vf.ops.shuffles import de_interleave, full, interleave, pack, unpack
from ptojax.isa.vf.ops.stores import store_align
from ptojax.isa.vf.record import Mask, lanes
from ptojax.numerics.dtypes import NUMBERS, U8, U16, U32, DType
from ptojax.targets import A5
from ptojax_lowering.a5 import words
from ptojax_lowering.a5.loops import Loops, Position
from ptojax_lowering.common import Lowering, Use


def _lane_type(dtype: DType) -> DType:
    return U32 if dtype.size == 8 else dtype if dtype in NUMBERS else U8


def _loaded(at: Position, name: str) -> Any:
    dtype = at.tiles[name].dtype
    return words.load(at, name) if dtype.size == 8 else at.load(name, _lane_type(dtype))


def _comparison(op: Instruction, o: Operands, source: SourceLine) -> Iterator[Use]:
    dtype, lane = o.src0.dtype, _lane_type(o.src0.dtype)
    if op is TCMPS and dtype.size == 8 and isinstance(o.src1, TileRef):
        return  # the chip would compare with all of src1, as the rule long-scalar warns
    loops, width = Loops(o, ["dst", "src0", "src1"], source, o.src0.valid), compared_columns(1, dtype, A5)
    vf, scalar = loops.vf, None
    if isinstance(o.src1, Scalar):
        scalar = words.spread(vf, o.src1) if dtype.size == 8 else o.src1.value
    elif op is TCMPS:
        scalar = load_align(vf, Pointer("src1", dtype, None), dist=LoadDist.BRC)
    compare = partial(words.compare, mode=o.cmp_mode) if dtype.size == 8 else words.COMPARISONS[o.cmp_mode]

    def compared(at: Position) -> Any:
        return compare(vf, _loaded(at, "src0"), _loaded(at, "src1") if scalar is None else scalar, at.mask(lane))

    with loops.each(width) as at:
        masks = [compared(at.ahead(skipped)) for skipped in range(0, min(width, max(loops.columns, 1)), lanes(lane))]
        for _ in range((width // lanes(lane)).bit_length() - 1):
            masks = [_side_by_side(vf, *masks[first : first + 2]) for first in range(0, len(masks), 2)]
        pointer, offset = at.in_mask("dst")
        store_align(vf, pointer, masks[0], offset, dist=StoreDist.NORM if width == lanes(U8) else StoreDist.PACK)
    yield from loops.call()


def _side_by_side(vf: Builder, first: Mask, second: Mask | None = None) -> Any:
    """In lanes of half the width."""
    return de_interleave(vf, first, second, U8)[0] if second else pack(vf, first)


def _selection(names: tuple[str, str], o: Operands, source: SourceLine) -> Iterator[Use]:
    dtype, lane, other = o.dst.dtype, _lane_type(o.dst.dtype), getattr(o, names[1])
    loops = Loops(o, ["dst", "mask", *names], source)
    vf, scalar = loops.vf, None
    if isinstance(other, Scalar):
        scalar = words.spread(vf, other) if dtype.size == 8 else full(vf, other.value, None, dtype)

    def select(at: Position, choice: Mask) -> None:
        sources = _loaded(at, names[0]), scalar or _loaded(at, names[1])
        if dtype.size == 8:
            words.store(at, words.select(vf, *sources, choice))
        else:
            at.store(logic.select(vf, *sources, choice), at.mask(lane))

    if lane.size < 4:
        with loops.each(lanes(lane)) as at:
            select(at, _choices(at, LoadDist.NORM if lane.size == 1 else LoadDist.US))
    else:  # the least load of a mask serves two registers, and a row may end in a single one
        if paired := ceil_div(loops.columns, lanes(lane)) // 2 * lanes(U16):
            every = create_mask(vf, dtype=U16)
            with loops.each(lanes(U16), stop=paired) as at:
                for half, choices in enumerate(interleave(vf, _choices(at, LoadDist.US), every, U16)):
                    select(at.ahead(half * lanes(lane)), choices)
        if paired < loops.columns or not paired:
            with loops.each(lanes(U16), start=paired) as at:
                select(at, unpack(vf, _choices(at, LoadDist.US)))
    yield from loops.call()


def _choices(at: Position, dist: LoadDist) -> Any:
    vf, name = at.vf, at.vf.fresh("p")
    vf.declared[name], vf.targets = Mask(name, lanes(U8)), [name]  # a load gives a mask if its target is one
    choices = load_align(vf, *at.in_mask("mask"), dist=dist)
    vf.targets = ()
    return choices


LOWERINGS: dict[Instruction, Lowering] = {
    TCMP: partial(_comparison, TCMP),
    TCMPS: partial(_comparison, TCMPS),
    TSEL: partial(_selection, ("src0", "src1")),
    TSELS: partial(_selection, ("src", "scalar")),
}
