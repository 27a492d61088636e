"""Finds the classes of like cores from a few of them. A lane is all the blocks that one core of the chip runs."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from itertools import groupby, pairwise
from typing import TypeAlias

Profile: TypeAlias = Counter[tuple[Hashable, int]]
"""How often a lane issues each instruction, by that instruction's core, pipe and name, and then by its sort."""

MOST_CLASSES = 5
_ALIKE = 0.01
"""The `distance` within one class."""
_DOUBT = 0.02
"""The share of all work that may hang on just where one class gives way to the next."""
_CYCLES = 12, 6, 4
"""Lanes so far apart are alike if the work goes round in a short cycle."""


class Lanes:
    def __init__(self, count: int) -> None:
        self.count, self.stride = count, 1
        """With a stride of 2, even and odd lanes have classes of their own."""
        self.profiles: dict[int, Profile] = {}
        self._classes: dict[int, int] = {}
        """By lane, the first of its class."""
        self._counted: Counter[int] | None = None

    def add(self, lane: int, profile: Profile) -> None:
        firsts = dict.fromkeys(self._classes.values())
        self._classes[lane] = next((x for x in firsts if distance(self.profiles[x], profile) <= _ALIKE), lane)
        self.profiles[lane] = profile

    @property
    def classes(self) -> int:
        return len(set(self._classes.values()))

    @property
    def is_counted(self) -> bool:
        return self._counted is not None

    @property
    def instructions(self) -> int:
        """Of all lanes, if each is like the nearest that is known."""
        return sum(self.profiles[lane].total() * copies for lane, copies in self.copies().items())

    @property
    def is_regular(self) -> bool:
        """There are few classes, and none comes back after another."""
        runs = ([first for first, _ in groupby(map(self._classes.get, row))] for row in self._rows())
        return self.classes <= MOST_CLASSES and all(len(run) == len(set(run)) for run in runs)

    def spread(self) -> Iterator[int]:
        """Lanes near the middle, to add in turn, until each part of a short cycle is known."""

        def novelty(lane: int) -> int:
            return sum(all((lane - known) % cycle for known in self.profiles) for cycle in (3, 4))

        def best() -> int:
            return min(range(self.count), key=lambda lane: (-novelty(lane), abs(2 * lane - self.count)))

        yield best()
        while novelty(lane := best()):
            yield lane

    def doubtful(self) -> Iterator[int]:
        """The lanes to look at next, each of which must be added in turn. It stops early if they are not regular."""
        while self.classes > 1:
            if not self.is_regular and self.stride == 1:
                self.stride = 2
            if not self.is_regular:
                return
            if (lane := next((x for x in self._doubts() if x not in self.profiles), None)) is None:
                return
            yield lane

    def add_up_to(self, total: int, shares: Mapping[int, int]) -> bool:
        """Whether some lanes like the first two, and the rest like the last, would together store just `total` bytes.

        If that is the size of a result, it tells how many there are of each.
        """
        if shares.keys() != {0, 1, last := self.count - 1} or self._classes[1] or shares[0] != shares[1]:
            return False
        extra, apart = total - self.count * shares[last], shares[0] - shares[last]
        leading, rest = divmod(extra, apart) if apart else (self.count // 2, extra or self._classes[last])
        if rest or not 2 <= leading <= last:
            return False
        self._counted = Counter({0: 1, 1: leading - 1, last: self.count - leading})
        return True

    def copies(self) -> Counter[int]:
        """For each that is known, the number of lanes that it stands for. Unless counted, those nearest to it."""
        if self._counted:
            return self._counted
        rows = self._rows()
        return Counter(min(rows[lane % self.stride], key=lambda x: abs(x - lane)) for lane in range(self.count))

    def heaviest(self) -> list[int]:
        """One of each class, unless another issues all that it does, and more."""
        chosen: dict[int, int] = {}
        for lane in sorted(self.profiles, key=lambda x: (-self.profiles[x].total(), x)):
            if not any(self.profiles[lane] <= self.profiles[x] for x in chosen.values()):
                chosen.setdefault(self._classes[lane], lane)
        return list(chosen.values())

    def varied(self) -> list[int]:
        """The first two, and each that issues something new."""
        chosen, seen = [], set[Hashable]()
        for lane in sorted(self.profiles):
            if lane < 2 or not seen >= self.profiles[lane].keys():
                chosen.append(lane)
                seen |= self.profiles[lane].keys()
        return chosen

    def _rows(self) -> list[list[int]]:
        return [sorted(x for x in self.profiles if x % self.stride == rest) for rest in range(self.stride)]

    def _doubts(self) -> Iterator[int]:
        last, members = self.count - 1, Counter(self._classes.values())
        if self.stride == 2:
            yield from (x for x in (1, 2, last - 1, last - 2) if 0 <= x <= last)
        for lane in (x for x in self.profiles if members[self._classes[x]] == 1 and self.profiles[x]):
            yield from [last - 1] * (lane == last)
            yield from [x for cycle in _CYCLES for x in (lane - cycle, lane + cycle) if 0 <= x <= last][:1]
        for low, high in (pair for row in self._rows() for pair in pairwise(row)):
            between = range(low + self.stride, high, self.stride)
            if self._classes[low] != self._classes[high] and len(between) > self._allowance(low, high):
                yield between[len(between) // 2]

    def _allowance(self, low: int, high: int) -> float:
        """How many lanes between these two may stay unknown."""
        apart = max(distance(self.profiles[low], self.profiles[high]), _ALIKE)
        return _DOUBT * self.instructions / max(map(Counter.total, self.profiles.values())) / apart


def distance(first: Profile, second: Profile) -> float:
    """The greatest share of the uses of one instruction that are in one lane and not in the other."""
    most, common = Counter[Hashable](), Counter[Hashable]()
    for key in first.keys() | second.keys():
        most[key[0]] += max(first[key], second[key])
        common[key[0]] += min(first[key], second[key])
    return max((1 - common[name] / count for name, count in most.items()), default=0)
