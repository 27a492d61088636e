"""Ordering pipes and cores. The scheduler gives these their effect."""

from ptojax.isa.record import Instruction, Operand, Operands, Pipe, Rule
from ptojax.targets import FLAG_IDS, TARGETS, Target


def _bad_flag(o: Operands, target: Target) -> str | None:
    if Pipe.ALL in (o.src_pipe, o.dst_pipe):
        return "src_pipe and dst_pipe must each be one pipe, not PIPE_ALL"
    return None if 0 <= o.event_id < FLAG_IDS else f"event_id must be 0 to {FLAG_IDS - 1}, not {o.event_id}"


_FLAG = (
    Operand("src_pipe", "attribute", Pipe),
    Operand("dst_pipe", "attribute", Pipe),
    Operand("event_id", "attribute", "integer"),
)
_FLAG_RULES = (Rule("flag", "constraint", TARGETS, _bad_flag, "common/event.hpp"),)

SET_FLAG = Instruction(
    name="set_flag",
    summary="Raise a flag for dst_pipe once src_pipe has finished its earlier work.",
    operands=_FLAG,
    pipe=lambda o: o.src_pipe,
    cost_class="sync",
    rules=_FLAG_RULES,
)

WAIT_FLAG = Instruction(
    name="wait_flag",
    summary="Hold dst_pipe until src_pipe has raised the flag, then lower it.",
    operands=_FLAG,
    pipe=lambda o: o.dst_pipe,
    cost_class="sync",
    rules=_FLAG_RULES,
)

PIPE_BARRIER = Instruction(
    name="pipe_barrier",
    summary="Finish a pipe's earlier work before its later work starts. PIPE_ALL does so for the whole core.",
    operands=(Operand("pipe", "attribute", Pipe),),
    pipe=lambda o: o.pipe,
    cost_class="sync",
)

SYNCALL = Instruction(
    name="SYNCALL",
    summary="Wait until every core has reached its own SYNCALL.",
    operands=(),
    pipe=Pipe.ALL,
    cost_class="sync",
)

FAMILY = (SET_FLAG, WAIT_FLAG, PIPE_BARRIER, SYNCALL)
