"""One finding for each cause, among the waits and flags that the scheduler could not pair."""

from collections.abc import Container, Sequence

from ptojax.errors import Finding
from ptojax.isa.record import Pipe
from ptojax.trace.pairing import Unpaired


def with_deadlocks_joined(recorded: Sequence[Finding]) -> list[Finding]:
    """The scheduler reports each stuck wait, with the line of its sender if that is stuck too.

    Such a wait is no cause of its own. It joins the first wait that has no sender or, in a cycle, the others.
    """
    stuck = [finding for finding in recorded if finding.kind == "deadlock" and finding._stops_run]
    if not (victims := [finding for finding in stuck if len(finding._sources) > 1]):
        return list(recorded)
    cause = next((finding for finding in stuck if finding not in victims), victims[0])
    others = [finding for finding in victims if finding is not cause]
    waits = (f"line {finding.lines[0]}: {finding._message.partition(': ')[2]}" for finding in others)
    sources = dict.fromkeys(source for finding in (cause, *others) for source in finding._sources)
    joined = Finding("deadlock", "error", "; also stuck, on ".join([cause._message, *waits]), tuple(sources))
    return [joined if finding is cause else finding for finding in recorded if finding not in others]


def leftovers(unpaired: Sequence[Unpaired], explained: Container[tuple[Pipe, Pipe]]) -> list[Finding]:
    """One for each line, but for flags between the `explained` pipes, where a race tells of the missing wait."""
    kept = (finding for finding, pipes in reversed(unpaired) if pipes not in explained)
    return list({finding._sources: finding for finding in kept}.values())
