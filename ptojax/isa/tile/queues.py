"""What front ends issue besides the intrinsics: signals and queues between cores.

A signal is a name. A core's nth wait for it holds a pipe until it is raised for the nth time, in program order. One
that is `among` several cores counts as raised once each of them has raised it. With `is_event`, a counter of the
chip's stands behind it, which should end at zero unless the signal `may_stay`.
"""

from ptojax.isa.record import Instruction, Pipe
from ptojax.isa.roles import ANYWHERE, attribute, global_window, result, source
from ptojax.isa.steps import copy

QUEUE = "queue"
"""The space of the memories that hold a queue's entries, one each."""
_AWAITS, _RAISES = attribute("awaits", "program", ()), attribute("raises", "program", ())

SIGNAL = Instruction(
    name="signal",
    summary="Wait for signals from other cores, and then raise some. An optional wait ends if nothing else can move.",
    operands=(
        attribute("pipe", Pipe, Pipe.S),
        _AWAITS,
        _RAISES,
        attribute("is_optional", "flag", False),
        attribute("among", "integer", 1),
        attribute("is_event", "flag", False),
        attribute("may_stay", "flag", False),
    ),
    pipe=lambda o, _: o.pipe,
    cost_class="sync",
)
TPUSH = Instruction(
    name="push_entry",
    summary="Once an entry of a queue is free, copy the valid region of src into it.",
    operands=(global_window("dst", "out", None), source("src", None, None, **ANYWHERE), _AWAITS, _RAISES),
    pipe=lambda o, _: Pipe.MTE3 if o.src.memory.space == "vec" else Pipe.FIX,
    cost_class="transfer",
    effects=lambda op, o, mode: [copy(o.src.region(), o.dst.region(o.src.shape, o.src.valid))],
)
TPOP = Instruction(
    name="pop_entry",
    summary="Once an entry of a queue is full, copy it into the valid region of dst.",
    operands=(
        result("dst", None, None, **ANYWHERE),
        global_window("src", "in", None),
        _AWAITS,
        _RAISES,
        attribute("pipe", Pipe, Pipe.MTE2),
    ),
    pipe=lambda o, _: o.pipe,
    cost_class="transfer",
    effects=lambda op, o, mode: [copy(o.src.region(o.dst.shape, o.dst.valid), o.dst.region())],
)

SIGNALLING = (SIGNAL, TPUSH, TPOP)
