"""One piece of advice: as a search finds it, and as users get it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ptojax.advice.changes import Change
from ptojax.advice.outline import Statement
from ptojax.errors import SourceLine, quoting

AdviceKind = Literal["add", "remove", "narrow", "buffer"]


class Item(NamedTuple):
    kind: AdviceKind
    reason: str
    sources: tuple[SourceLine, ...]
    change: Change = Change()
    mended: tuple[Statement, ...] = ()
    """Those of a flag that did not pair up."""


@dataclass(frozen=True)
class Advice:
    """One change to a kernel's synchronisation or buffers. `str()` says what to change, where and why."""

    kind: AdviceKind
    cycles_saved: float
    """By this change alone, or for a buffer on top of the others. It is negative if the change costs time."""
    _reason: str
    _sources: tuple[SourceLine, ...]
    _steps: tuple[str, ...]
    _cautions: tuple[str, ...]
    _basis: str

    @property
    def lines(self) -> tuple[int, ...]:
        """The numbers of the source lines involved. For "remove", they are the lines to delete."""
        return tuple(source.number for source in self._sources)

    @property
    def _text(self) -> str:
        cycles = round(self.cycles_saved)
        effect = f"{'saves' if cycles >= 0 else 'costs'} {abs(cycles):,} cycle{'s' * (abs(cycles) != 1)}"
        head = quoting(f"{self.kind}, {effect}: {self._reason}", self._sources)
        return "\n".join([head, *(f"  {x}" for x in self._steps), *(f"  Caution: {x}" for x in self._cautions)])

    def __str__(self) -> str:
        return f"{self._text}\n  {self._basis}"

    def __repr__(self) -> str:
        return f"<Advice {self._text.splitlines()[0]}>"
