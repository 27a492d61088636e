"""A kernel's own reads and writes of single elements. Those of global memory pass through the core's cache."""

from ptojax.isa.record import Instruction, Operands, Pipe, chip_rule
from ptojax.isa.roles import attribute, global_window, scalar
from ptojax.isa.steps import copy
from ptojax.targets import LOCATIONS, Target

_IS_CACHED = attribute("is_cached", "flag", True)
_IS_ATOMIC = attribute("is_atomic", "flag", False)
"""It is part of an atomic operation, which does not race with another."""


@chip_rule("location", "common/pto_tile.hpp")
def _is_within_reach(o: Operands, target: Target) -> str | None:
    """An element of a tile is in vec memory."""
    if (space := o[0].memory.space) == "vec" or space not in LOCATIONS:
        return None
    return f"the scalar unit cannot reach {space} memory, so this does not compile; move the tile to vec or a tensor"


GET_VALUE = Instruction(
    name="get_value",
    summary="Read one element into the kernel's own code.",
    operands=(global_window("src", "in"), _IS_CACHED, _IS_ATOMIC),
    pipe=Pipe.S,
    cost_class="scalar",
    rules=(_is_within_reach,),
)
SET_VALUE = Instruction(
    name="set_value",
    summary="Write one element from the kernel's own code.",
    operands=(global_window("dst", "out"), scalar("scalar"), _IS_CACHED, _IS_ATOMIC),
    pipe=Pipe.S,
    cost_class="scalar",
    rules=(_is_within_reach,),
    effects=lambda op, o, mode: [copy(o.scalar, o.dst.region())],
)
FLUSH_CACHE = Instruction(
    name="flush_cache",
    summary="Write back and drop the line of the cache that holds an element or, without one, every line.",
    operands=(global_window("line", "in", None).optional(),),
    pipe=Pipe.S,
    cost_class="none",
)
