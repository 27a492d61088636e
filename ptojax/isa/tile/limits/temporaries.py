"""The kinds of rule about an instruction's tmp."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ptojax.errors import dims
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands, Rule, chip_rule
from ptojax.isa.regions import Pair
from ptojax.numerics.dtypes import U8, DType
from ptojax.targets import A2A3, Target

Needs: TypeAlias = Callable[[Operands], Pair]
"""Rows, and bytes in each."""


class Form(NamedTuple):
    valid: Pair
    is_exact: bool = False
    """Otherwise `valid` is the least."""
    dtype: DType | None = None
    """If there is one, the chip steps through tmp by its rows."""


def scratch_form(source: str, text: str, form: Callable[[Operands], Form | None]) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        if (tmp := o.tmp) is None or (wanted := form(o)) is None:
            return None
        if wanted.dtype and (tmp.dtype, tmp.layout) != (wanted.dtype, "row_major"):
            return f"tmp is {tmp.layout} {tmp.dtype}, but the chip's code needs row_major {wanted.dtype}; make it so"
        is_short = any(have < least for have, least in zip(tmp.valid, wanted.valid, strict=True))
        if not (tmp.valid != wanted.valid if wanted.is_exact else is_short):
            return None
        enough = wanted.valid if wanted.is_exact else (max(wanted.valid[0], 1), wanted.valid[1])
        cure = f"make it {'' if wanted.is_exact else 'at least '}{dims(enough)}"
        return f"the valid shape of tmp is {dims(tmp.valid)}, so a debug build stops; {cure}"

    broken.__doc__ = text
    return chip_rule("scratch-form", source, A2A3, kind="scratch")(broken)


def scratch_type(source: str, wanted: str | DType, *targets: Target) -> Rule:
    """`wanted` is a type, or the operand that has it."""

    @chip_rule("scratch-type", source, *targets, kind="scratch")
    def make(o: Operands, target: Target) -> str | None:
        dtype = wanted if isinstance(wanted, DType) else getattr(o, wanted).dtype
        if o.tmp is None or o.tmp.dtype is dtype:
            return None
        return f"tmp is {o.tmp.dtype}, which does not compile; make it {dtype}"

    return make._replace(text=f"tmp is {wanted}." if isinstance(wanted, DType) else f"tmp has the type of {wanted}.")


def scratch_apart(
    source: str, needs: Needs, *targets: Target, unless: Callable[[Operands, str], bool] = lambda *_: False
) -> Rule:
    """`unless` says whether an operand may share the bytes that are used."""

    @chip_rule("no-overlap", source, *targets, kind="overlap")
    def apart(o: Operands, target: Target) -> str | None:
        """What the chip uses of tmp holds nothing that it has yet to read, and nothing that it has finished."""
        if o.tmp is None or not all(size := needs(o)):
            return None
        used = o.tmp.rows_of(U8, size, size)
        for name, tile in zip(o._fields, o, strict=True):
            if isinstance(tile, TileRef) and name != "tmp" and tile.region().overlaps(used) and not unless(o, name):
                return f"tmp and {name} must not overlap: the chip uses both at once; give tmp bytes of its own"
        return None

    return apart


def scratch_reach(source: str, needs: Needs, least: Needs) -> tuple[Rule, Rule]:
    """For a use that `needs` more than the `least` without which it does not run."""

    def shortfall(o: Operands, is_placed: bool) -> str | None:
        if o.tmp is None or o.tmp.memory.is_private is is_placed or not least(o)[1] <= o.tmp.size < needs(o)[1]:
            return None
        return (
            f"tmp has {o.tmp.size} bytes, but the chip writes {needs(o)[1]}, over what follows it; make it that large"
        )

    @chip_rule("scratch-reach", source, A2A3, kind="scratch")
    def unplaced(o: Operands, target: Target) -> str | None:
        """An unplaced tmp holds all that the chip writes there."""
        return shortfall(o, is_placed=False)

    @chip_rule("scratch-reach", source, A2A3, kind="scratch", severity="warning")
    def placed(o: Operands, target: Target) -> str | None:
        """So does a placed one, unless the bytes that follow it are free."""
        return shortfall(o, is_placed=True)

    return unplaced, placed
