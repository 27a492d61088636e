"""A kernel's own reads and writes of single elements. Those of global memory pass through the core's cache."""

from ptojax.isa.record import Instruction, Pipe
from ptojax.isa.roles import attribute, global_window, scalar
from ptojax.isa.steps import copy

_IS_CACHED = attribute("is_cached", "flag", True)

GET_VALUE = Instruction(
    name="get_value",
    summary="Read one element into the kernel's own code.",
    operands=(global_window("src", "in"), _IS_CACHED),
    pipe=Pipe.S,
    cost_class="scalar",
)
SET_VALUE = Instruction(
    name="set_value",
    summary="Write one element from the kernel's own code.",
    operands=(global_window("dst", "out"), scalar("scalar"), _IS_CACHED),
    pipe=Pipe.S,
    cost_class="scalar",
    effects=lambda op, o, mode: [copy(o.scalar, o.dst.region())],
)
FLUSH_CACHE = Instruction(
    name="flush_cache",
    summary="Write back and drop the line of the cache that holds an element or, without one, every line.",
    operands=(global_window("line", "in", None).optional(),),
    pipe=Pipe.S,
    cost_class="none",
)
