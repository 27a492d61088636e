"""Padding, whose mode names the instruction, and the merge that answers with its counts."""

from ptojax.builder import calls
from ptojax.builder.tiles import TileHandle, unplaced
from ptojax.errors import PtoError
from ptojax.frontends.cpp.choices import Choice
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.library.instructions import issue
from ptojax.isa.record import Pipe
from ptojax.numerics.dtypes import U16
from ptojax.targets import BLOCK_BYTES

_PADDINGS = {
    Choice("TFillPadMode", "Normal"): "TFILLPAD",
    Choice("TFillPadMode", "InPlace"): "TFILLPAD_INPLACE",
    Choice("TFillPadMode", "Expand"): "TFILLPAD_EXPAND",
    Choice("PadValue", "Zero"): "TFILLPAD",
    Choice("PadValue", "Null"): "TFILLPAD",
}
_LISTS = 4


@handles("TFILLPAD")
def _pad(core: Core, call: Call) -> None:
    """The vendor's library pads mat memory only in the code for the cube."""
    name, dst = call.name, call.operands[0]
    for option in call.options:
        if option not in _PADDINGS:
            raise PtoError(f"TFILLPAD takes a TFillPadMode, or PadValue::Zero for mat memory, not {option}")
        name = _PADDINGS[option]
    if not (core.builder.kind == "vector" and isinstance(dst, TileHandle) and dst.space == "mat"):
        issue(core, name, call.operands)


@handles("TMRGSORT_LISTS")
def _merge_lists(core: Core, call: Call) -> int | None:
    """A tile stands for the register that holds the counts. The scalar unit waits for it if a list may run out."""
    builder, (is_exhausted,), (dst, *others) = core.builder, call.options, call.operands
    if (counts := core.state.get(call.name)) is None:
        ref = unplaced(builder, (1, BLOCK_BYTES // U16.size), U16)
        counts = core.state[call.name] = TileHandle(builder, ref, (1, _LISTS))
    issue(core, "TMRGSORT", [dst, counts, *others], {"exhausted": is_exhausted})
    if not is_exhausted:
        return None
    for name in ("set_flag", "wait_flag"):
        calls.call(builder, name, [Pipe.V, Pipe.S, 0])
    return sum(int(builder.read(counts.element(number))) << U16.bits * number for number in range(_LISTS))
