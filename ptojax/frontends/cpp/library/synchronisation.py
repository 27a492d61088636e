"""Events, barriers between cores, and the settings of a core."""

from typing import Any

from ptojax.builder import calls, signals
from ptojax.builder.signals import CrossCoreMode
from ptojax.cc.architecture import CoreKind
from ptojax.errors import PtoError
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.kinds import expect_kinds
from ptojax.isa.record import Pipe
from ptojax.targets import CROSS_CORE_IDS

_AMONG: dict[str, CoreKind | None] = {"AIVOnly": "vector", "AICOnly": "cube", "Mix": None}
_MODES = CrossCoreMode.INTER_BLOCK, CrossCoreMode.INTER_SUBBLOCK, CrossCoreMode.INTRA_BLOCK
_KERNEL_TYPES: tuple[tuple[CoreKind, ...], ...] = (("vector",), ("cube",), ())


@handles("Record", "Wait")
def _event(core: Core, call: Call) -> None:
    """Within one pipe, an event is a barrier."""
    source, destination, _ = call.operands
    if source != destination:
        calls.call(core.builder, "set_flag" if call.name == "Record" else "wait_flag", call.operands)
    elif call.name == "Wait":
        calls.call(core.builder, "pipe_barrier", [destination])


@handles("record_between", "wait_between")
def _event_between_cores(core: Core, call: Call) -> None:
    """Over direct links, the cube tells both vector cores but hears only the first."""
    builder = core.builder
    if call.name == "record_between":
        pipe = Pipe.FIX if builder.kind == "cube" else Pipe.MTE3
        signals.set_in_mode(builder, pipe, call.operands[0], CrossCoreMode.INTRA_BLOCK)
    elif builder.target.has_intra_block_links:
        pipe, event_id = call.operands
        signals.cross_core(builder, "wait_cross_core", pipe, event_id, CrossCoreMode.UNICAST_BLOCK)
    else:
        signals.wait_in_any_mode(builder, Pipe.S, call.operands[1])


@handles("ffts_cross_core_sync")
def _set_through_scheduler(core: Core, call: Call) -> None:
    """Its word holds a count, a mode and an event, four bits apart."""
    pipe, word = _pipe_and_number(call, *call.operands)
    if (mode := word >> 4 & 3) >= len(_MODES) or word & 15 != 1:
        raise PtoError(f"{call.name} takes a mode of 0 to 2 and a count of 1, not mode {mode} and count {word & 15}")
    if _MODES[mode] is not CrossCoreMode.INTER_BLOCK:
        expect_kinds(core.builder)
    signals.set_in_mode(core.builder, pipe, word >> 8 & 15, _MODES[mode])


@handles("wait_flag_dev")
def _wait_through_scheduler(core: Core, call: Call) -> None:
    pipe, event_id = _pipe_and_number(call, *[Pipe.S] * (len(call.operands) == 1), *call.operands)
    if not core.builder.modes_set[event_id % CROSS_CORE_IDS]:
        expect_kinds(core.builder)
    signals.wait_in_any_mode(core.builder, pipe, event_id)


@handles("set_intra_block", "wait_intra_block")
def _over_direct_link(core: Core, call: Call) -> None:
    if not core.builder.target.has_intra_block_links:
        raise PtoError(f"{core.builder.target} has no {call.name}; use ffts_cross_core_sync and wait_flag_dev")
    expect_kinds(core.builder)
    name, (pipe, event_id) = call.name.replace("intra_block", "cross_core"), _pipe_and_number(call, *call.operands)
    if name == "set_cross_core" and core.builder.kind == "vector" and event_id // CROSS_CORE_IDS == 1:
        # The vendor's own Event does this, so a chip tolerates it.
        fault = f"only a cube has event {event_id}, so a vector core tells no one by it [rule event]"
        core.builder.warn("constraint", f"{call.name} on {core.builder.target}: {fault}")
    else:
        signals.cross_core(core.builder, name, pipe, event_id, CrossCoreMode.UNICAST_BLOCK)


def _pipe_and_number(call: Call, *operands: Any) -> tuple[Pipe, int]:
    if len(operands) != 2 or not isinstance(operands[0], str) or not isinstance(operands[1], int):
        raise PtoError(f"{call.name} takes a pipe and an integer")
    return Pipe(operands[0]), operands[1]


@handles("SYNCALL")
def _all_cores(core: Core, call: Call) -> None:
    builder, kind = core.builder, _AMONG[call.options[0].member]
    if kind is None:
        expect_kinds(builder)
    elif kind != (builder.kind or kind):
        return
    if not call.operands:
        signals.barrier(builder, kind)
        return
    counter, cores = call.operands
    everyone = builder.blocks if kind else len(builder.recorder.core_ids)
    signals.counting_barrier(builder, core.arrays.pointer(counter.address), cores or everyone)


@handles("kernel_type", "get_subblockid")
def _kinds_of_core(core: Core, call: Call) -> None:
    expect_kinds(core.builder, *(_KERNEL_TYPES[call.operands[0]] if call.operands else ()))


@handles("set_vector_mask")
def _vector_mask(core: Core, call: Call) -> None:
    core.builder.mask_words = call.operands


@handles("set_mask_norm", "set_mask_count")
def _mask_mode(core: Core, call: Call) -> None:
    core.builder.counts_lanes = call.name == "set_mask_count"
