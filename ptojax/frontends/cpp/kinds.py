"""Which kinds of core run a kernel that was built for both.

The vendor's compiler launches a kernel on vector cores alone if it has no work for the cube. So ptojax first guesses
that, and starts again when the cube does work, or when the kernel shows that it expects pairs of vector cores.
"""

from collections.abc import Sequence

from ptojax.builder.core import Common, CoreBuilder, Prepared, owner_of_pipe
from ptojax.builder.leniency import Concession
from ptojax.cc.architecture import CoreKind
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.queues import SIGNAL


class NeedsKinds(BaseException):
    """Ends a wrong guess. Without `kinds`, the launch is mixed."""

    def __init__(self, *kinds: CoreKind) -> None:
        self.kinds = kinds


class MixedBuildCore(CoreBuilder):
    """Code outside the tests of a kind is compiled for both, and each leaves out what is the other's."""

    def __init__(self, common: Common, number: int, is_guess: bool) -> None:
        super().__init__(common, number)
        self.is_guess = is_guess

    def prepare(self, op: Instruction, stated: Operands, concessions: Sequence[Concession]) -> Prepared | None:
        if self._is_other_kinds(op, stated):
            return None
        if self.is_guess and self.kind == "cube" and (op is SIGNAL or op.cost_class in ("transfer", "cube")):
            raise NeedsKinds
        return super().prepare(op, stated, concessions)

    def _is_other_kinds(self, op: Instruction, operands: Operands) -> bool:
        if op.cost_class in ("sync", "none", "scalar"):
            return False
        spaces = {x.memory.space for x in operands if isinstance(x, TileRef)}
        owner = owner_of_pipe(op, operands) or (spaces and ("vector" if "vec" in spaces else "cube"))
        return bool(owner) and owner != self.kind


def expect_kinds(builder: CoreBuilder, *kinds: CoreKind) -> None:
    """The kernel has shown which kinds of core it is for. Without `kinds`, it is for both."""
    if isinstance(builder, MixedBuildCore) and builder.is_guess:
        raise NeedsKinds(*kinds)
