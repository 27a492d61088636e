"""What a2a3 demands of the operations on sources with different valid regions."""

from collections.abc import Iterator

from ptojax.isa.overlaps import lies_exactly_on
from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.tile.limits.kinds import read_again
from ptojax.targets import A2A3, Target

_SOURCE = "a2a3/TPartOp.hpp a2a3/TPartArgOp.hpp"


def _narrower(o: Operands) -> Iterator[tuple[str, str]]:
    for name in ("src0", "src1"):
        if getattr(o, name).valid[1] < o.dst.valid[1]:
            yield from ((f"dst{end}", name + end) for end in ("", "_idx") if name + end in o._fields)


narrower_apart = read_again(
    _SOURCE,
    "A result does not lie on a source with fewer valid columns: the other is copied there first.",
    _narrower,
    A2A3,
)


@chip_rule("whole-rows", _SOURCE, A2A3, kind="out-of-bounds", severity="warning")
def owns_its_rows(o: Operands, target: Target) -> str | None:
    """If the sources differ, dst is no sub-view of some columns: the chip copies whole rows between tiles alike."""
    dst, full = o.dst, o.src0 if o.src0.valid == o.dst.valid else o.src1
    is_narrow_view = dst.parent_end is not None and all(dst.valid) and dst.valid[1] < dst.shape[1]
    if not is_narrow_view or o.src0.valid == o.src1.valid or dst.pitch != full.pitch or lies_exactly_on(dst, full):
        return None
    fault = f"dst is a sub-view of {dst.valid[1]} columns, but the chip copies rows of {dst.shape[1]}"
    return f"{fault}, over the rest of its parent; give dst a tile of its own"
