"""Looks at a core's values while a launch runs. They are no instructions, so they order nothing and cost nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptojax.errors import SourceLine
from ptojax.isa.record import Operands
from ptojax.trace.cores import CoreId
from ptojax.trace.table import Instrs


class Look(NamedTuple):
    line: SourceLine
    values: Mapping[str, Any]
    """By name. A `TileRef` or a `Window`, also inside a tuple or a `SimpleNamespace`, stands for what it holds."""
    action: Callable[[Mapping[str, Any]], None] | None = None
    """Takes the values, with arrays. Without one, they are for those who watch the line."""


class Probe(NamedTuple):
    events: int
    """How many had been recorded when the core came to it."""
    core: int
    looks: tuple[Look, ...]
    call: Operands | None = None
    """If the looks lie in the vector function that was called last: a twin of that call, which reports to them."""


class Frame(NamedTuple):
    """A function that a front end was reading, as a debugger is to see it."""

    name: str
    start: SourceLine
    statement: range
    """The numbers of the lines that it had come to."""
    outer: Mapping[str, Any]
    probe: Probe


@dataclass(eq=False)
class Probes:
    """Those of one launch."""

    instrs: Instrs
    """Those to which the probes refer, which are not lowered if a front end has made any."""
    core_ids: tuple[CoreId, ...]
    tile_names: Mapping[str, str]
    listed: list[Probe] = field(default_factory=list)
    has_watches: bool = False
    """Whether the front end has made those for watched lines. Otherwise they follow from the instructions."""
    sound_events: int | None = None
    """How many come before the first error, if there is one."""
    stack: list[Frame] = field(default_factory=list)
    """Where that was, outermost first."""
    broken_rows: set[int] = field(default_factory=set)
    """Those that cannot run."""
    witness: Callable[[], list[Frame]] = list
    """Gives the stack of the core that is being recorded."""
    _is_raised: bool = False

    def note_error(self, events: int, is_raised: bool = False) -> None:
        """One that is raised is the one that the user sees, even after a finding."""
        if not self._is_raised and (is_raised or self.sound_events is None):
            self.stack, self._is_raised = self.witness(), is_raised
        self.sound_events = events if self.sound_events is None else min(self.sound_events, events)
