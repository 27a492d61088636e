"""What a chip needs of the operands of a product, and of a feature map that is unfolded for one."""

from collections.abc import Iterator

from ptojax.errors import dims
from ptojax.isa.record import Operands, Rule, chip_rule
from ptojax.isa.rules import Field, field_widths
from ptojax.targets import A2A3, Target

SOURCES = "a2a3/TMatmul.hpp a5/TMatmul.hpp"
UNFOLDING_SOURCES = "a2a3/TImg2col.hpp a5/TImg2col.hpp"
OVERWRITTEN = "overwritten"
"""Among what TIMG2COL finds unset, it says that a move has used the register of SETFMATRIX."""


def in_left_layout(name: str, source: str, *targets: Target) -> Rule:
    @chip_rule("left-layout", source, *targets)
    def has_the_layout(o: Operands, target: Target) -> str | None:
        """A tile in left memory is zz on a2a3 and nz on a5."""
        layout = getattr(o, name).layout
        fault = f"{name} is {layout}, which does not compile; make it {target.left_layout}"
        return None if layout == target.left_layout else fault

    return has_the_layout


@chip_rule("one-row", SOURCES)
def bias_is_a_row(o: Operands, target: Target) -> str | None:
    """The shape of bias has one row."""
    if o.bias is None or o.bias.shape[0] == 1:
        return None
    return f"bias is {dims(o.bias.shape)}, which does not compile; give it one row"


@field_widths(UNFOLDING_SOURCES)
def walk_fits(o: Operands, target: Target) -> Iterator[Field]:
    """Strides, dilations and paddings fit 8 bits, and the filter's sizes 9."""
    for name, bits in (("stride", 8), ("dilation", 8), ("padding", 8), ("filter", 9)):
        yield Field(f"the largest size of {name}", max(getattr(o, name)), bits, "unfold the map in parts")


@chip_rule("map-register", "common/arch/memory/textract_common.hpp a2a3/TImg2col.hpp", A2A3)
def map_is_still_set(o: Operands, target: Target) -> str | None:
    """In a MANUAL mode, no move has used the register since SETFMATRIX.

    A is used by a move to left memory, and B by one that transposes into right memory, unless it transposes bytes.
    """
    if OVERWRITTEN not in (o.unset or ()):
        return None
    fault = f"in {o.fmatrix_mode}, a TMOV or TEXTRACT has overwritten what SETFMATRIX set"
    return f"{fault}, so the chip unfolds a map of another size; repeat SETFMATRIX, or choose an AUTO mode"
