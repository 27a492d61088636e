"""Ordering pipes and cores. The scheduler gives these their effect."""

from dataclasses import replace

from ptojax.isa.record import Instruction, Operands, Pipe, rule
from ptojax.isa.roles import attribute
from ptojax.isa.rules import one_of
from ptojax.targets import A5, FLAG_IDS, MUTEX_IDS, Target


@rule("flag", source="common/event.hpp a2a3/TSync.hpp a5/TSync.hpp")
def _is_a_flag(o: Operands, target: Target) -> str | None:
    """It joins two single pipes, and its id is 0 to 7."""
    if Pipe.ALL in (o.src_pipe, o.dst_pipe):
        return "src_pipe and dst_pipe must each be one pipe, not PIPE_ALL"
    return None if 0 <= o.event_id < FLAG_IDS else f"event_id must be 0 to {FLAG_IDS - 1}, not {o.event_id}"


SET_FLAG = Instruction(
    name="set_flag",
    summary="Raise a flag for dst_pipe once src_pipe has finished its earlier work.",
    operands=(attribute("src_pipe", Pipe), attribute("dst_pipe", Pipe), attribute("event_id", "integer")),
    pipe=lambda o, _: o.src_pipe,
    cost_class="sync",
    rules=(_is_a_flag,),
    example={"src_pipe": "MTE2", "dst_pipe": "V", "event_id": 1},
)
WAIT_FLAG = replace(
    SET_FLAG,
    name="wait_flag",
    summary="Hold dst_pipe until src_pipe has raised the flag, then lower it.",
    pipe=lambda o, _: o.dst_pipe,
)
PIPE_BARRIER = Instruction(
    name="pipe_barrier",
    summary="Finish a pipe's earlier work before its later work starts. PIPE_ALL does so for the whole core.",
    operands=(attribute("pipe", Pipe),),
    pipe=lambda o, _: o.pipe,
    cost_class="sync",
    example={"pipe": "V"},
)
TSYNC = Instruction(
    name="TSYNC",
    summary="Hold the core until the given events have happened. With a pipe, it is that pipe's barrier.",
    operands=(attribute("pipe", Pipe, None),),
    pipe=lambda o, _: o.pipe or Pipe.S,
    cost_class="sync",
    rules=(one_of("pipe", None, Pipe.MTE2, Pipe.MTE3, Pipe.ALL, targets=(A5,))._replace(source="a5/TSync.hpp"),),
)
SYNCALL = Instruction(
    name="SYNCALL",
    summary="Wait until every core has reached its own SYNCALL.",
    operands=(),
    pipe=Pipe.ALL,
    cost_class="sync",
)


@rule("mutex")
def _is_a_mutex(o: Operands, target: Target) -> str | None:
    """One pipe takes it, and its id is 0 to 31."""
    if o.pipe is Pipe.ALL:
        return "pipe must be one pipe, not PIPE_ALL"
    return None if 0 <= o.mutex_id < MUTEX_IDS else f"mutex_id must be 0 to {MUTEX_IDS - 1}, not {o.mutex_id}"


GET_BUF = Instruction(
    name="get_buf",
    summary="Hold a pipe until all that took the mutex earlier in the program have released it.",
    operands=(attribute("pipe", Pipe), attribute("mutex_id", "integer")),
    pipe=lambda o, _: o.pipe,
    cost_class="sync",
    rules=(_is_a_mutex,),
    example={"pipe": "V", "mutex_id": 1},
)
RLS_BUF = replace(GET_BUF, name="rls_buf", summary="Release a mutex once the pipe has finished its earlier work.")
MUTEX = GET_BUF, RLS_BUF

FAMILY = (TSYNC, SET_FLAG, WAIT_FLAG, PIPE_BARRIER, SYNCALL, *MUTEX)
