"""What the chips demand of comparisons and selections."""

from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.tile.masks import mask_region
from ptojax.numerics.dtypes import U8
from ptojax.targets import A2A3, A5, REGISTER_BYTES, Target

SCALAR_FROM_A_TILE = {A2A3: lambda o: "V>S MTE1>S MTE2>S S:src1 V" if isinstance(o.src1, TileRef) else ""}
SCALAR_THROUGH_TMP = {A2A3: lambda _: "S:tmp S>V V"}
_REPEATS_AT_ONCE = 240


def packs_in_place(o: Operands, target: Target, sources: tuple[str, ...]) -> bool:
    """Whether the mask only overwrites what has been compared. A tile that gives the scalar is read first of all."""
    mask = mask_region(o.dst, o.src0, target)
    is_one_pass = o.src0.valid[1] * o.src0.dtype.size <= _REPEATS_AT_ONCE * REGISTER_BYTES
    overlapped = (tile for name in sources if (tile := getattr(o, name)).region().overlaps(mask))
    return all(is_one_pass and o.dst.start == tile.start and o.dst.pitch <= tile.pitch for tile in overlapped)


@chip_rule("mask-bytes", "a2a3/TCmp.hpp a2a3/TCmps.hpp", A2A3)
def writes_bytes(o: Operands, target: Target) -> str | None:
    """dst is u8."""
    return None if o.dst.dtype is U8 else f"dst is {o.dst.dtype}, which does not compile; make it u8"


@chip_rule("same-pitch", "a5/TCmp.hpp", A5)
def sources_alike(o: Operands, target: Target) -> str | None:
    """Sources of 32 bits that have several valid rows have rows of one length."""
    if o.src0.dtype.size != 4 or o.src0.valid[0] < 2 or o.src0.pitch == o.src1.pitch:
        return None
    fault = f"src0 has {o.src0.shape[1]} columns and src1 {o.src1.shape[1]}"
    return (
        f"{fault}, and the chip steps through each by the other's too, so it compares the wrong rows; make them equal"
    )


@chip_rule("long-scalar", "a5/TCmps.hpp", A5, severity="warning")
def long_scalar_is_a_number(o: Operands, target: Target) -> str | None:
    """A src1 of 64 bits is a number, not a tile."""
    if not isinstance(o.src1, TileRef) or o.src1.dtype.size != 8:
        return None
    return f"src1 is a tile of {o.src1.dtype}, so the chip compares with all of it, as TCMP does; pass a number"


@chip_rule("mask-bytes", "a5/TSel.hpp", A5)
def reads_bytes(o: Operands, target: Target) -> str | None:
    """A mask for several rows has elements of one byte, unless dst has 64 bits."""
    if o.mask.dtype.size == 1 or o.dst.dtype.size == 8 or o.dst.valid[0] < 2:
        return None
    fault = f"mask is {o.mask.dtype} with rows of {o.mask.pitch} bytes"
    return f"{fault}, but the chip takes them to have {o.mask.shape[1]} and uses the wrong bits; make it u8"


@chip_rule("one-register", "a5/TSel.hpp", A5)
def bytes_fit_a_register(o: Operands, target: Target) -> str | None:
    """A dst of 8 bits has at most 256 valid columns."""
    if o.dst.dtype.size != 1 or o.dst.valid[1] <= REGISTER_BYTES or not o.dst.valid[0]:
        return None
    fault = f"dst has {o.dst.valid[1]} valid columns of {o.dst.dtype}"
    return f"{fault}, and from column 256 on the chip uses the wrong bits of mask; select 256 at a time"
