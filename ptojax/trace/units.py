"""The cores of a launch. Each has a stream of instructions, and `Instr.core` is its position among them."""

from typing import Literal, NamedTuple


class Unit(NamedTuple):
    block: int
    kind: Literal["cube", "vector"] | None = None
    """None unless the launch is mixed. One core then stands for the block, and has every memory."""
    sub_block: int = 0

    def __str__(self) -> str:
        if self.kind is None:
            return f"core {self.block}"
        return f"{'the cube' if self.kind == 'cube' else f'vector core {self.sub_block}'} of block {self.block}"


def units_of(blocks: int, is_mixed: bool) -> tuple[Unit, ...]:
    """A block of a mixed launch is a cube and then two vector cores."""
    if not is_mixed:
        return tuple(map(Unit, range(blocks)))
    return tuple(
        unit
        for block in range(blocks)
        for unit in (Unit(block, "cube"), Unit(block, "vector"), Unit(block, "vector", 1))
    )
