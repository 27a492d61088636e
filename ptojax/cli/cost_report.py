"""What `ptojax cost` says of one estimate."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptojax.cli.common import print_table
from ptojax.errors import SourceLine, listing, text_of

if TYPE_CHECKING:
    from ptojax.cost import KernelEstimate
    from ptojax.cost.waits import Wait

_LEAST_WAIT = 0.01
"""The share of the time below which the report leaves a wait out."""


def summary(estimate: "KernelEstimate") -> dict[str, Any]:
    names = "cycles", "time_us", "pipes", "bottleneck", "launch_cycles", "basis", "assumed_share", "cores", "is_sampled"
    figures = {x: getattr(estimate, x) for x in (*names, "cache", "range_us", "device_us", "host_us", "memory_bytes")}
    return {"chip": estimate.chip.name, "target": estimate.chip.target} | figures


def details(estimate: "KernelEstimate") -> dict[str, Any]:
    tables: dict[str, list[Any]] = {"lines": estimate.lines, "waits": estimate.waits, "constants": estimate.constants}
    listed = {key: [x._asdict() for x in rows] for key, rows in tables.items()}
    return summary(estimate) | {"bound_cycles": estimate.bound_cycles} | listed


def print_report(name: str, estimate: "KernelEstimate", most_lines: int) -> None:
    waits = [x for x in estimate.waits if x.cycles >= _LEAST_WAIT * estimate.cycles]
    print(*_headlines(name, estimate, waits), sep="\n", end="\n\n")
    print_table(["pipe", "busy"], ([pipe, f"{share:.1%}"] for pipe, share in estimate.pipes.items()), 1)
    if waits := waits[:most_lines]:
        print()
        rows = (
            [_place(x), _source(x, x.instruction), _place(x.awaited) if x.awaited else "", f"{x.cycles:,.0f}"]
            for x in waits
        )
        print_table(["line", "source", "waits for", f"{estimate.bottleneck} idle cycles"], rows, 3)
    if lines := estimate.lines[:most_lines]:
        print()
        rows = ([_place(x), _source(x, *x.instructions), f"{x.cycles:,.0f}", f"{x.busy_cycles:,.0f}"] for x in lines)
        print_table(["line", "source", "critical cycles", "busy cycles"], rows, 2)


def _headlines(name: str, estimate: "KernelEstimate", waits: "list[Wait]") -> Iterator[str]:
    chip, cycles, spread = estimate.chip, estimate.cycles, estimate._spread
    cores = f"{estimate.cores} core{'s' * (estimate.cores > 1)}"
    yield f"{name} on {chip.name} ({chip.target}), {cores}, {estimate.cache} cache" + ", sampled" * estimate.is_sampled
    launch = f"{estimate.launch_cycles / chip.clock_mhz:.2f} us"
    yield f"{cycles:,.0f} cycles, {estimate.time_us:,.2f} us, of which the launch takes {launch}"
    low, high = estimate.range_us
    yield f"range: {low:,.1f} to {high:,.1f} us, from {spread.rows} held-out times of {spread.family}"
    if estimate.bottleneck is None:
        yield "bottleneck: none, as there is no instruction"
    else:
        excess = cycles / estimate.bound_cycles - 1 if estimate.bound_cycles else 0
        yield f"bottleneck: {estimate.bottleneck}; the kernel takes {excess:.0%} longer than if that pipe never waited"
    if waits:
        yield f"longest wait: {waits[0].instruction} at {_place(waits[0])}, {waits[0].cycles / cycles:.0%} of the time"
    if estimate.memory_bytes:
        use = f"{estimate._memory_use:.0%} of its ceiling of {chip.memory_gbps:,.0f} GB/s"
        yield f"main memory: {estimate.memory_bytes / 1e6:,.1f} MB, at {use}"
    shares = ", ".join(f"{share:.1%} {label}" for label, share in estimate.basis.items())
    assumed = [x.name for x in estimate.constants if x.label == "assumed"][:3]
    yield f"constants: {shares}" + (f" (chiefly {listing(assumed, 'and')})" if assumed else "")


def _place(line: Any) -> str:
    return f"{Path(line[0]).name}:{line[1]}"


def _source(line: Any, *instructions: str) -> str:
    text = text_of(SourceLine(line.file, line.number)).strip() or " ".join(instructions)
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= 60 else f"{text[:57]}..."
