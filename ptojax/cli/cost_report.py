"""What `ptojax cost` says of one estimate."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptojax.cli.common import print_table
from ptojax.errors import SourceLine, listing, text_of

if TYPE_CHECKING:
    from ptojax.cost import KernelEstimate


def summary(estimate: "KernelEstimate") -> dict[str, Any]:
    names = "cycles", "time_us", "pipes", "bottleneck", "launch_cycles", "basis", "assumed_share", "cores", "is_sampled"
    return {"chip": estimate.chip.name, "target": estimate.chip.target} | {x: getattr(estimate, x) for x in names}


def print_report(name: str, estimate: "KernelEstimate", most_lines: int) -> None:
    chip, cycles = estimate.chip, estimate.cycles
    cores = f"{estimate.cores} core{'s' * (estimate.cores > 1)}"
    print(f"{name} on {chip.name} ({chip.target}), {cores}" + ", from samples of the busiest" * estimate.is_sampled)
    launch = f"{estimate.launch_cycles / chip.clock_mhz:.2f} us"
    print(f"{cycles:,.0f} cycles, {estimate.time_us:,.2f} us, of which the launch takes {launch}")
    print(f"bottleneck: {estimate.bottleneck or 'none, as there is no instruction'}")
    shares = ", ".join(f"{share:.1%} {label}" for label, share in estimate.basis.items())
    assumed = [x.name for x in estimate.constants if x.label == "assumed"][:3]
    print(f"constants: {shares}" + (f" (chiefly {listing(assumed, 'and')})" if assumed else ""), end="\n\n")
    print_table(["pipe", "busy"], ([pipe, f"{share:.1%}"] for pipe, share in estimate.pipes.items()), 1)
    if lines := estimate.lines[:most_lines]:
        print()
        rows = (
            [f"{Path(x.file).name}:{x.number}", _source(x), f"{x.cycles:,.0f}", f"{x.busy_cycles:,.0f}"] for x in lines
        )
        print_table(["line", "source", "critical cycles", "busy cycles"], rows, 2)


def _source(line: Any) -> str:
    text = text_of(SourceLine(line.file, line.number)).strip() or " ".join(line.instructions)
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= 60 else f"{text[:57]}..."


def details(estimate: "KernelEstimate") -> dict[str, Any]:
    tables: dict[str, list[Any]] = {"lines": estimate.lines, "constants": estimate.constants}
    return summary(estimate) | {key: [x._asdict() for x in rows] for key, rows in tables.items()}
