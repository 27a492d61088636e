"""A timeline in the JSON trace format that Perfetto and Chrome open."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ptojax.cost.chips import Chip
from ptojax.isa.record import Pipe

VERSION = 1
_LANES = {pipe.name: number for number, pipe in enumerate(Pipe, 1)}


class Span(NamedTuple):
    """One instruction's time on its pipe, in cycles from the end of the launch overhead."""

    core: str
    pipe: str
    instruction: str
    start: float
    cycles: float
    file: str
    line: int


def trace_events(spans: Sequence[Span], operands: Sequence[str], chip: Chip, launch: float) -> dict[str, Any]:
    """A core is a process, and a pipe is a thread. `operands` names the tiles and tensors of each span."""
    cores = {name: number for number, name in enumerate(dict.fromkeys(span.core for span in spans), 1)}
    clock = float(chip.clock_mhz)

    def naming(kind: str, name: str, process: int, thread: int = 0) -> dict[str, Any]:
        return {"ph": "M", "name": f"{kind}_name", "pid": process, "tid": thread, "args": {"name": name}}

    def lasting(name: str, start: float, cycles: float, process: int, thread: int, **args: Any) -> dict[str, Any]:
        return slice_event(name, start / clock, cycles / clock, process, thread, cycles=cycles, **args)

    events = [naming("process", "host", 0), lasting("launch", 0, launch, 0, 0)]
    events += [naming("process", name, number) for name, number in cores.items()]
    lanes = dict.fromkeys((span.core, span.pipe) for span in spans)
    events += [naming("thread", pipe, cores[core], _LANES[pipe]) for core, pipe in lanes]
    events += [
        lasting(
            x.instruction,
            launch + x.start,
            x.cycles,
            cores[x.core],
            _LANES[x.pipe],
            line=f"{x.file}:{x.line}",
            operands=names,
        )
        for x, names in zip(spans, operands, strict=True)
    ]
    return {"traceEvents": events, "displayTimeUnit": "ns", "otherData": {"version": VERSION, "chip": chip.name}}


def slice_event(name: str, start_us: float, us: float, process: int, thread: int, **args: Any) -> dict[str, Any]:
    # Perfetto counts nanoseconds, and drops a slice that rounding makes overlap the next.
    first, last = (round(1000 * time) for time in (start_us, start_us + us))
    times = {"ts": first / 1000, "dur": (last - first) / 1000}
    return {"ph": "X", "name": name, "pid": process, "tid": thread, **times, "args": args}


def moved_events(events: Sequence[dict[str, Any]], us: float, processes: int, title: str) -> Iterator[dict[str, Any]]:
    """Those of one launch, as part of a longer timeline."""
    for event in events:
        moved = event | {"pid": event["pid"] + processes}
        if "ts" in event:
            moved["ts"] = round(event["ts"] + round(us, 3), 3)
        elif event["name"] == "process_name":
            moved["args"] = {"name": f"{title}: {event['args']['name']}"}
        yield moved
