"""The cores of a launch. Each has a stream of instructions, and `Instr.core` is its position among them."""

from typing import Literal, NamedTuple, TypeAlias

from ptojax.isa.stages import Pipe

CoreKind: TypeAlias = Literal["cube", "vector"]
PIPE_OWNERS: dict[Pipe, CoreKind] = {Pipe.V: "vector", Pipe.M: "cube", Pipe.MTE1: "cube", Pipe.FIX: "cube"}
"""The pipes that only one kind of core has."""


class CoreId(NamedTuple):
    block: int
    kind: CoreKind | None = None
    """None unless the launch is mixed. One core then stands for the block, and has every memory."""
    sub_block: int = 0

    def __str__(self) -> str:
        if self.kind is None:
            return f"core {self.block}"
        return f"{'the cube' if self.kind == 'cube' else f'vector core {self.sub_block}'} of block {self.block}"


def core_ids_of(blocks: int, is_mixed: bool) -> tuple[CoreId, ...]:
    """A block of a mixed launch is a cube and then two vector cores."""
    if not is_mixed:
        return tuple(map(CoreId, range(blocks)))
    return tuple(
        core_id
        for block in range(blocks)
        for core_id in (CoreId(block, "cube"), CoreId(block, "vector"), CoreId(block, "vector", 1))
    )
