"""What a sweep has found so far. Tallies add up to the same whatever the order, and however the cases were cut.

None grows with the number of cases. Variants are given by their numbers.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from operator import add
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ptojax.sweep.base.arrays import Arrays
from ptojax.sweep.base.faults import Fault, kept
from ptojax.sweep.base.lane_maps import LaneMap

Key = TypeVar("Key")
Count = TypeVar("Count")
MOST_LISTED = 1000
_MAPS = "maps", "far_maps", "stray_maps"


class Failures(NamedTuple):
    """Lanes of one output that fail by one size of error."""

    cases: int
    lanes: int
    first_case: int
    most_ulps: int
    """0 for a size that is no distance."""
    worst_case: int

    def merged(self, other: "Failures") -> "Failures":
        worst = min(self, other, key=lambda x: (-x.most_ulps, x.worst_case))
        first = min(self.first_case, other.first_case)
        return Failures(self.cases + other.cases, self.lanes + other.lanes, first, worst.most_ulps, worst.worst_case)


@dataclass(frozen=True)
class Tally:
    cases: int = 0
    """Those that were compared."""
    elements: int = 0
    mismatches: int = 0
    """Lanes on which any result fails."""
    failed_cases: int = 0
    failing_cases: tuple[int, ...] = ()
    """The first `MOST_LISTED`."""
    failures: Mapping[tuple[int, str, int], Failures] = field(default_factory=dict)
    """By variant, output and size of error."""
    histograms: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """For each output and type: the lanes in each bin, and those of them that fail."""
    maps: Mapping[str, LaneMap] = field(default_factory=dict)
    far_maps: Mapping[str, LaneMap] = field(default_factory=dict)
    """The failures in each output's valid region, placed from its first row and column, and from its last."""
    stray_maps: Mapping[str, LaneMap] = field(default_factory=dict)
    """The writes outside that region."""
    extents: Mapping[tuple[str, int, int, int, int], int] = field(default_factory=dict)
    """The cases, by output, the rows and columns of its valid region, and those of all of it."""
    by_setting: Mapping[tuple[str, str], NDArray[np.int64]] = field(default_factory=dict)
    """For each value of each axis: its cases, and those of them that fail."""
    raised: Mapping[int, int] = field(default_factory=dict)
    """For each variant, the cases that raised an error. Those that did so on only some targets were compared too."""
    errors: Mapping[str, Fault] = field(default_factory=dict)
    findings: Mapping[str, Fault] = field(default_factory=dict)
    """By cause."""
    digest: int = 0
    """The sum of each case's `digest_of`, if the job keeps one."""
    engines: frozenset[str] = frozenset()
    """Those that ran the cases. This is no result, so it is not in the JSON."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            cases=self.cases + other.cases,
            elements=self.elements + other.elements,
            mismatches=self.mismatches + other.mismatches,
            failed_cases=self.failed_cases + other.failed_cases,
            failing_cases=tuple(sorted(self.failing_cases + other.failing_cases)[:MOST_LISTED]),
            failures=_merged(self.failures, other.failures, Failures.merged),
            histograms=_merged(self.histograms, other.histograms, add),
            **{name: _merged(getattr(self, name), getattr(other, name), LaneMap.merged) for name in _MAPS},
            extents=_merged(self.extents, other.extents, add),
            by_setting=_merged(self.by_setting, other.by_setting, add),
            raised=_merged(self.raised, other.raised, add),
            errors=kept(_merged(self.errors, other.errors, Fault.merged)),
            findings=kept(_merged(self.findings, other.findings, Fault.merged)),
            digest=(self.digest + other.digest) % 2**64,
            engines=self.engines | other.engines,
        )

    def to_json(self) -> dict[str, Any]:
        """Without the findings, which depend on the rules of this ptojax."""
        maps = {
            name: {output: [list(x.extent), x.counts.tolist()] for output, x in sorted(getattr(self, name).items())}
            for name in _MAPS
        }
        return {name: getattr(self, name) for name in ("cases", "elements", "mismatches", "failed_cases", "digest")} | {
            "first_bad_case": next(iter(self.failing_cases), None),
            "failing_cases": list(self.failing_cases),
            "failures": sorted([*key, *x] for key, x in self.failures.items()),
            "histograms": {label: counts.tolist() for label, counts in sorted(self.histograms.items())},
            **maps,
            "extents": sorted([*key, cases] for key, cases in self.extents.items()),
            "by_setting": sorted([*setting, *counts.tolist()] for setting, counts in self.by_setting.items()),
            "raised": sorted(map(list, self.raised.items())),
            "errors": {
                cause: x._asdict() | {"variants": sorted(x.variants)} for cause, x in sorted(self.errors.items())
            },
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Tally":
        maps: dict[str, Any] = {
            name: {output: LaneMap(tuple(size), np.array(x, np.int64)) for output, (size, x) in data[name].items()}
            for name in _MAPS
        }
        return cls(
            **{name: data[name] for name in ("cases", "elements", "mismatches", "failed_cases", "digest")},
            failing_cases=tuple(data["failing_cases"]),
            failures={(variant, output, size): Failures(*x) for variant, output, size, *x in data["failures"]},
            histograms={label: np.array(counts, np.int64) for label, counts in data["histograms"].items()},
            **maps,
            extents={tuple(key): cases for *key, cases in data["extents"]},
            by_setting={(axis, value): np.array(counts, np.int64) for axis, value, *counts in data["by_setting"]},
            raised=dict(data["raised"]),
            errors={cause: Fault(**x | {"variants": frozenset(x["variants"])}) for cause, x in data["errors"].items()},
        )


def _merged(
    a: Mapping[Key, Count], b: Mapping[Key, Count], join: Callable[[Count, Count], Count]
) -> Mapping[Key, Count]:
    if not (a and b):
        return a or b
    return {**a, **{key: join(a[key], count) if key in a else count for key, count in b.items()}}


def digest_of(cases: range, *groups: Arrays) -> int:
    """Of arrays that have a row for each case. It does not depend on how the cases are cut into chunks."""
    arrays = [(name.encode(), array) for group in groups for name, array in sorted(group.items())]
    total = 0
    for row, case in enumerate(cases):
        # A CRC is quick, and unlike a sum it sees changes that would cancel.
        checks = [crc32(array[row, ...].ravel().view(np.uint8).data, crc32(name)) for name, array in arrays]
        total += int.from_bytes(blake2b(repr((case, checks)).encode(), digest_size=8).digest())
    return total % 2**64
