"""What a launch that is not strict lets pass, as a chip does where the vendor's code is built without assertions."""

from ptojax.builder.leniency import computations, cube, shuffles, transfers
from ptojax.builder.leniency.concession import Concession as Concession
from ptojax.builder.leniency.transfers import overreading as overreading
from ptojax.builder.leniency.unasserted import UNASSERTED as UNASSERTED
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Instruction, Operands
from ptojax.targets import A2A3, A5, Target, by_target

_EVERYWHERE: tuple[Concession, ...] = (
    transfers.within_bounds,
    transfers.within_window,
    transfers.with_all_channels,
    cube.as_multiplied,
    cube.as_stored,
    shuffles.in_whole_units,
    shuffles.padding_only,
    shuffles.regrouping_all,
    computations.agreeing,
    shuffles.indexing_each_row,
)
CONCESSIONS: dict[Target, tuple[Concession, ...]] = by_target(
    a2a3=(
        transfers.by_the_windows_sizes,
        computations.row_as_column,
        computations.as_equality,
        *_EVERYWHERE,
        shuffles.as_asserted(A2A3),
    ),
    a5=(*_EVERYWHERE, shuffles.as_asserted(A5)),
    cpu_sim=_EVERYWHERE,
)
FOR_TORCH_TENSORS: tuple[Concession, ...] = (transfers.loading_past_the_end,)
"""Added where host code passes pointers into torch's pool of memory, in which another tensor may follow at once."""
FOR_ALLOCATIONS = (*FOR_TORCH_TENSORS, transfers.storing_past_the_end)
"""Added where it passes blocks from the runtime's own allocator."""
FOR_FIXED_SHAPES = {
    target: tuple(x for x in all_of if x in (transfers.by_the_windows_sizes, transfers.within_bounds))
    for target, all_of in CONCESSIONS.items()
}
"""Those that remain where the valid shapes are fixed in the source, so that a compiler would refuse a disagreement."""


def is_idle(op: Instruction, o: Operands) -> bool:
    """A chip does nothing with an empty tail."""
    valids = [
        x.valid for operand, x in zip(op.operands, o, strict=True) if type(x) is TileRef and operand.role != "tmp"
    ]
    return bool(valids) and not any(map(all, valids))
