"""What `rank` gives."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, overload

from ptojax.cost.launch import KernelEstimate


class Candidate:
    """One combination of a grid. It unpacks as `settings, estimate`."""

    def __init__(
        self, settings: dict[str, Any], _first: KernelEstimate, _again: Callable[[], KernelEstimate], _error: str | None
    ) -> None:
        """`_again` holds `_first`, or makes it anew where many large graphs would fill the memory."""
        self.settings, self._again, self._error = settings, _again, _error
        self.cycles: float = float(_first.cycles)
        self.time_us: float = float(_first.time_us)
        self.is_sampled: bool = _first.is_sampled
        self._chip = f"{_first.chip.name} ({_first.chip.target})"
        self._remarks = _first.bottleneck or "none", f"{_first.assumed_share:.0%}"

    @property
    def estimate(self) -> KernelEstimate:
        return self._again()

    def __iter__(self) -> Iterator[Any]:
        return iter((self.settings, self.estimate))

    def __repr__(self) -> str:
        return f"<Candidate {_spelled(self.settings)}: {self.cycles:,.0f} cycles, {self.time_us:,.2f} us>"


class SetAside(NamedTuple):
    settings: dict[str, Any]
    reason: str
    """It ends with the lines at fault."""


class Ranking(Sequence[Candidate]):
    """The quickest first."""

    def __init__(
        self, _candidates: Sequence[Candidate], set_aside: Sequence[SetAside], _faulty: Sequence[Candidate] = ()
    ) -> None:
        """`_faulty` are those set aside that run and fit, so that they have a time."""
        self._candidates, self.set_aside = sorted(_candidates, key=lambda x: x.cycles), list(set_aside)
        self._faulty = _faulty

    def _or_faulty(self) -> "Ranking":
        """For the command, which a finding of `check` must not leave without a result."""
        return self or Ranking(self._faulty, self.set_aside)

    def __len__(self) -> int:
        return len(self._candidates)

    @overload
    def __getitem__(self, index: int) -> Candidate: ...
    @overload
    def __getitem__(self, index: slice) -> list[Candidate]: ...
    def __getitem__(self, index: int | slice) -> Candidate | list[Candidate]:
        if not (self or isinstance(index, slice)):
            raise IndexError(f"every combination was set aside, the first for this: {self.set_aside[0].reason}")
        return self._candidates[index]

    def __repr__(self) -> str:
        lines = [f"On {self[0]._chip}:", *self._table()] if self else []
        if self.set_aside:
            nothing = "Every combination has an error:" if self._faulty else "No combination fits:"
            lines.append("\nSet aside:" if self else nothing)
        return "\n".join([*lines, *(f"  {_spelled(x.settings)}  {x.reason}" for x in self.set_aside)])

    def _table(self) -> list[str]:
        rows = [["rank", *self[0].settings, "cycles", "us", "bottleneck", "assumed", "priced"]]
        for rank, x in enumerate(self, 1):
            figures = f"{x.cycles:,.0f}", f"{x.time_us:,.2f}", *x._remarks, "sampled" if x.is_sampled else "whole"
            rows.append([str(rank), *map(str, x.settings.values()), *figures])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        marks = ["", *("   has an error" * bool(x._error) for x in self)]
        return ["   ".join(map(str.rjust, row, widths)) + mark for row, mark in zip(rows, marks, strict=True)]


def _spelled(settings: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())
