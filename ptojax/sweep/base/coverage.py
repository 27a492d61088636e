"""Says which values of the axes some variants have."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby

from ptojax.errors import listing
from ptojax.sweep.base.subject import Job

_MOST_RUNS = 6


class Coverage:
    """The variants that a job's cases take."""

    def __init__(self, job: Job) -> None:
        self.subject = job.subject
        self.variants = [self.subject.number_of(case) for case in job.cases[: self.subject.variants]]
        self.is_whole = len(self.variants) == self.subject.variants
        self.positions = self.positions_of(self.variants)

    def positions_of(self, variants: Iterable[int]) -> dict[str, set[int]]:
        found = defaultdict(set)
        for variant in variants:
            for axis, position in self.subject.positions(variant).items():
                found[axis].add(position)
        return found

    def where(self, variants: Collection[int]) -> dict[str, list[str]]:
        """Their values, on each axis of which the job has taken others too."""
        found = {axis: x for axis, x in self.positions_of(variants).items() if x != self.positions[axis]}
        return {axis: [self.subject.texts[axis][at] for at in sorted(x)] for axis, x in found.items()}

    def described(self, where: dict[str, list[str]]) -> str:
        """`dtype=f16; rows=3, 5 or 60 to 64`."""
        return "; ".join(f"{axis}={self._runs(axis, set(values))}" for axis, values in where.items())

    def _runs(self, axis: str, values: set[str]) -> str:
        runs: list[str] = []
        for run in (list(run) for is_in, run in groupby(self.subject.texts[axis], values.__contains__) if is_in):
            runs += [f"{run[0]} to {run[-1]}"] if len(run) > 3 else run
        return listing(runs if len(runs) <= _MOST_RUNS else [*runs[: _MOST_RUNS - 1], "others"])
