"""Finds the stretches of a sequence that repeat, both in what their items are and in what those read."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count, islice, takewhile
from typing import NamedTuple

FEWEST_TRIPS = 3
_LEAST_SAVING = 8
"""How many items a loop must spare the compiler. Shorter chains stay unrolled."""
_LONGEST_PERIOD, _LONGEST_LAG, _MOST_TRIES = 1024, 8, 64
_MOST_PADDING = 2
"""Each trip runs as many members as the widest, which may multiply the work by this much."""


class Item(NamedTuple):
    kind: Hashable
    members: int = 1
    sources: tuple[tuple[int, int], ...] = ()
    """The position of each earlier item that it reads, and which of its results. Items of a kind have equally many."""


class Repeat(NamedTuple):
    """A **role** is a place in the period. It has an item on each trip.

    On every trip, a source of a role is the same role of the same trip or of one a fixed number earlier, or else it is
    the same item or role outside. Only where there is no such earlier trip may it be anything outside.
    """

    start: int
    period: int
    trips: int

    @property
    def stop(self) -> int:
        return self.start + self.period * self.trips

    @property
    def saving(self) -> int:
        return self.period * (self.trips - 1)

    def roles(self) -> list[range]:
        return [range(self.start + role, self.stop, self.period) for role in range(self.period)]


def find_repeats(items: Sequence[Item]) -> list[Repeat]:
    """In order. They do not overlap."""
    return _Search(items).within(0, len(items), _LONGEST_PERIOD)


class _Search:
    def __init__(self, items: Sequence[Item]) -> None:
        numbers: defaultdict[Hashable, int] = defaultdict(count().__next__)
        self._items, self._kinds = items, [numbers[item.kind] for item in items]
        self._names = list(range(len(items)))
        """To a later reader, all items of a role are one, which goes by the position of the first."""
        self._next_alike, seen = [len(items)] * len(items), dict[int, int]()
        for position, kind in enumerate(self._kinds):
            if kind in seen:
                self._next_alike[seen[kind]] = position
            seen[kind] = position

    def within(self, start: int, stop: int, longest: int) -> list[Repeat]:
        found = []
        while start < stop:
            if (repeat := self._longest_from(start, stop, longest)) is None:
                start += 1
                continue
            if self._is_better_by_parts(repeat):
                found += self.within(start, repeat.stop, repeat.period // FEWEST_TRIPS)
            else:
                found.append(repeat)
                self._names[start : repeat.stop] = [*range(start, start + repeat.period)] * repeat.trips
            start = repeat.stop
        return found

    def _is_better_by_parts(self, repeat: Repeat) -> bool:
        """Loops do not nest, so either the outer one or the inner ones stay unrolled."""
        start, stop = repeat.start, repeat.start + repeat.period
        saving = sum(inner.saving for inner in self.within(start, stop, repeat.period // FEWEST_TRIPS))
        self._names[start:stop] = range(start, stop)
        return (repeat.period - saving) * repeat.trips < repeat.period

    def _longest_from(self, start: int, stop: int, longest: int) -> Repeat | None:
        best, reach, longest = None, start, min(longest, (stop - start) // FEWEST_TRIPS)
        # A period that fits twice into the best repeat so far goes no further than that does.
        periods = (period for period in self._periods(start, longest) if start + 2 * period > reach)
        for period in islice(periods, _MOST_TRIES):
            repeat = Repeat(start, period, self._trips(start, period, stop))
            if repeat.trips >= FEWEST_TRIPS and repeat.saving >= _LEAST_SAVING and repeat.stop > reach:
                best, reach = repeat, repeat.stop
        return best

    def _periods(self, start: int, longest: int) -> Iterator[int]:
        alike = start
        while (alike := self._next_alike[alike]) <= start + longest:
            yield alike - start

    def _trips(self, start: int, period: int, stop: int) -> int:
        first = self._kinds[start : start + period]
        starts = range(start, stop - period + 1, period)
        trips = sum(1 for _ in takewhile(lambda at: self._kinds[at : at + period] == first, starts))
        lag = 0
        for role in range(start, start + period):
            for slot in range(len(self._items[role].sources)):
                if trips < FEWEST_TRIPS:
                    return 0
                trips, back = self._steady(Repeat(start, period, trips), role, slot)
                lag = max(lag, back)
        trips = self._evenly_filled(Repeat(start, period, trips))
        return trips if trips > lag else 0

    def _steady(self, repeat: Repeat, role: int, slot: int) -> tuple[int, int]:
        """For how many trips one source of a role stays the same, and how many trips back it lies."""

        def source(trip: int) -> tuple[int, int]:
            return self._items[role + trip * period].sources[slot]

        def name(trip: int) -> tuple[int, int]:
            position, result = source(trip)
            return self._names[position] if position < start else -1, result

        start, period, trips = repeat
        lag = next((trip for trip in range(min(trips, _LONGEST_LAG + 1)) if source(trip)[0] >= start), None)
        if lag is None or source(lag)[0] >= start + period:
            return next((trip for trip in range(trips) if name(trip) != name(0)), trips), 0
        position, result = source(lag)
        strays = (trip for trip in range(lag, trips) if source(trip) != (position + (trip - lag) * period, result))
        return next(strays, trips), lag

    def _evenly_filled(self, repeat: Repeat) -> int:
        """The most trips that need little padding."""
        widths, total, most = [0] * repeat.period, 0, 0
        for trips, first in enumerate(range(repeat.start, repeat.stop, repeat.period), 1):
            members = [item.members for item in self._items[first : first + repeat.period]]
            widths, total = [*map(max, widths, members)], total + sum(members)
            most = trips if trips * sum(widths) <= _MOST_PADDING * total else most
        return most
