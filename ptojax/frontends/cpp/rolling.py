"""Finds the loops in a run of calls. Native code tells only what it does, but a vector function must keep its loops:
they are what is priced, and JAX would take minutes to compile them unrolled.

Equal runs of calls become a loop if each of their integers moves by a fixed step, so the result unrolls to the input.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ptojax.isa.vf.control_flow import MAX_COUNTER

_CANDIDATES = 16
"""A trip is looked for between the latest so many uses of one call."""


@dataclass(frozen=True)
class Repeat:
    trips: int
    body: tuple["Piece", ...]
    """With the number of integers that each takes. Their values belong to the `Piece` of the whole loop."""
    steps: tuple[int, ...]


class Piece(NamedTuple):
    form: Hashable
    """A call without its integers, or a `Repeat`."""
    integers: tuple[int, ...]
    """Of a loop, those of its first trip."""


def rolled(calls: Iterable[Piece]) -> list[Piece]:
    roller = _Roller()
    for call in calls:
        roller.push(call)
        while roller.lengthen() or roller.start():
            pass
    return roller.pieces


class _Roller:
    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._codes: list[int] = []
        """A number for each piece's form, which is quicker to compare."""
        self._known: dict[Hashable, int] = {}
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        self._awaited: defaultdict[int, list[tuple[int, list[int]]]] = defaultdict(list)
        """By the length at which their next trip would be complete, where loops stand and the codes of a trip."""

    def push(self, piece: Piece) -> None:
        code = self._known.setdefault(piece.form, len(self._known))
        self._places[code].append(len(self.pieces))
        self.pieces.append(piece)
        self._codes.append(code)

    def lengthen(self) -> bool:
        """Takes the latest pieces as one more trip of the loop before them."""
        for place, codes in self._awaited.get(len(self.pieces), ()):
            loop, first = self.pieces[place]
            if isinstance(loop, Repeat) and loop.trips < MAX_COUNTER and self._codes[place + 1 :] == codes:
                expected = tuple(x + loop.trips * step for x, step in zip(first, loop.steps, strict=True))
                if _integers(self.pieces[place + 1 :]) == expected:
                    self._replace(place, Piece(Repeat(loop.trips + 1, loop.body, loop.steps), first), codes)
                    return True
        return False

    def start(self) -> bool:
        """Takes the latest pieces as the first two trips of a loop."""
        end = len(self.pieces)
        for earlier in self._places[self._codes[-1]][-2 : -2 - _CANDIDATES : -1]:
            middle, place = earlier + 1, 2 * (earlier + 1) - end
            if place >= 0 and self._codes[place] == self._codes[middle]:
                codes = self._codes[middle:]
                if self._codes[place:middle] == codes:
                    first, second = _integers(self.pieces[place:middle]), _integers(self.pieces[middle:])
                    body = tuple(Piece(form, (0,) * len(integers)) for form, integers in self.pieces[middle:])
                    steps = tuple(b - a for a, b in zip(first, second, strict=True))
                    self._replace(place, Piece(Repeat(2, body, steps), first), codes)
                    return True
        return False

    def _replace(self, place: int, loop: Piece, codes: list[int]) -> None:
        while len(self.pieces) > place:
            gone, code = self.pieces.pop(), self._codes.pop()
            self._places[code].pop()
            if isinstance(gone.form, Repeat):
                self._awaited[len(self.pieces) + 1 + len(gone.form.body)].pop()
        self.push(loop)
        self._awaited[place + 1 + len(codes)].append((place, codes))


def _integers(pieces: Sequence[Piece]) -> tuple[int, ...]:
    return tuple(x for piece in pieces for x in piece.integers)
