"""How each language writes synchronisation, and how advice names a change."""

from collections import defaultdict
from collections.abc import Iterator

from ptojax.advice.changes import Change, Gap, Sync, SyncName
from ptojax.errors import SourceLine, listing
from ptojax.isa.stages import Pipe
from ptojax.trace.recording import Language
from ptojax.trace.trace import Trace

_PIPES_IN_PYPTO = "set_pipe=pl.PipeType.{0}, wait_pipe=pl.PipeType.{1}, event_id={id}"
_CALLS: dict[Language, dict[SyncName, str]] = {
    "python": {
        "set_flag": "set_flag(PIPE_{0}, PIPE_{1}, {id})",
        "wait_flag": "wait_flag(PIPE_{0}, PIPE_{1}, {id})",
        "pipe_barrier": "pipe_barrier(PIPE_{0})",
        "SYNCALL": "SYNCALL()",
        "set_cross_core": "set_cross_core(PIPE_{0}, {id})",
        "wait_cross_core": "wait_cross_core(PIPE_{0}, {id})",
    },
    "pypto": {
        "set_flag": f"pl.system.sync_src({_PIPES_IN_PYPTO})",
        "wait_flag": f"pl.system.sync_dst({_PIPES_IN_PYPTO})",
        "pipe_barrier": "pl.system.bar_{pipe}()",
        "SYNCALL": "pl.system.sync_all(core_type=pl.SyncCoreType.{KIND}_ONLY)",
        "set_cross_core": "pl.system.set_cross_core(pipe=pl.PipeType.{0}, event_id={id})",
        "wait_cross_core": "pl.system.wait_cross_core(pipe=pl.PipeType.{0}, event_id={id})",
    },
    "assembly": {
        "set_flag": "pto.set_flag[<PIPE_{0}>, <PIPE_{1}>, <EVENT_ID{id}>]",
        "wait_flag": "pto.wait_flag[<PIPE_{0}>, <PIPE_{1}>, <EVENT_ID{id}>]",
        "pipe_barrier": "pto.barrier <PIPE_{0}>",
        "SYNCALL": "pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<{kind}_only>",
        "set_cross_core": "pto.sync.set <PIPE_{0}>, {id}",
        "wait_cross_core": "pto.sync.wait <PIPE_{0}>, {id}",
    },
    "cpp": {
        "set_flag": "set_flag(PIPE_{0}, PIPE_{1}, EVENT_ID{id});",
        "wait_flag": "wait_flag(PIPE_{0}, PIPE_{1}, EVENT_ID{id});",
        "pipe_barrier": "pipe_barrier(PIPE_{0});",
        "SYNCALL": "SYNCALL<SyncCoreType::{KIND}Only>();",
        "set_cross_core": "ffts_cross_core_sync(PIPE_{0}, getFFTSMsg(2, {id}));",
        "wait_cross_core": "wait_flag_dev({unless_scalar}{id});",
    },
}


def spelled(call: Sync, trace: Trace) -> str:
    names, kind = [pipe.name for pipe in call.pipes], "aic" if trace.core_kind == "cube" else "aiv"
    pipe = "".join(names[:1])
    words = {
        "pipe": pipe.lower(),
        "unless_scalar": f"PIPE_{pipe}, " * (pipe != "S"),
        "kind": kind,
        "KIND": kind.upper(),
    }
    return _CALLS[trace.language][call.name].format(*names, id=call.number, **words)


def event_calls(trace: Trace, source: Pipe, destination: Pipe, number: int) -> list[tuple[Sync, Sync]]:
    """A set and its wait, if the language has one call that reaches both vector cores."""
    if trace.target.has_intra_block_links:
        if trace.language == "assembly":
            return []
    elif trace.language in ("cpp", "assembly"):  # their wait holds the scalar unit
        destination = Pipe.S
    return [(Sync("set_cross_core", (source,), number), Sync("wait_cross_core", (destination,), number))]


def steps(change: Change, trace: Trace, file: str) -> Iterator[str]:
    """What to do to the source, in words. A line of `file` goes by its number."""

    def named(*lines: SourceLine) -> str:
        if any(line.file != file for line in lines):
            return listing(lines, "and")
        return f"line{'s' * (len(lines) > 1)} {listing((line.number for line in lines), 'and')}"

    by_gap = defaultdict[Gap, list[str]](list)
    for gap, call in change.inserted:
        by_gap[gap].append(spelled(call, trace))
    if deleted := [x for x in change.deleted if Gap("instead", x) not in by_gap]:
        emptied = [x.parent for x in deleted if x.parent and x.parent.code and set(x.parent.children) <= set(deleted)]
        filler = " Put pass in a block that is left empty." * bool(emptied and trace.language in ("python", "pypto"))
        yield f"Delete {named(*(line for statement in deleted for line in statement.lines))}.{filler}"
    for (side, statement), calls in by_gap.items():
        if side == "instead":
            terms = "" if statement.is_plain else ", on the same condition,"
            yield f"Replace the barrier on {named(statement.start)}{terms} with:"
        else:
            is_block = statement.is_loop or statement.children
            noun = f"the {'loop' if statement.is_loop else 'block'} at " if is_block else ""
            line = statement.lines[-1] if side == "after" and not is_block else statement.start
            yield f"{side.title()} {noun}{named(line)}, add:"
        yield from (f"    {call}" for call in calls)
