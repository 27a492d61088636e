"""Notices a core that reads memory in a loop until another core changes it.

Such a core goes round in a circle: it issues nothing new, and each read gives what it gave last time.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ptojax.isa.tile.queues import SIGNAL
from ptojax.trace.table import Table

_PATIENCE = 32
"""How often a read recurs before its core gives way. A loop that is merely repetitive loses nothing by that."""
_LONGEST_CIRCLE = 4096
_LONGEST_PACED = 256
"""A circle with more uses than this, whose trips wait for another core's signal, is a loop over work and no poll."""


@dataclass
class _Circle:
    uses: set[tuple[int, int]] = field(default_factory=set)
    """Rows and offsets."""
    values: dict[Hashable, bytes] = field(default_factory=dict)
    repeats: Counter[Hashable] = field(default_factory=Counter)


class Polls:
    def __init__(self, table: Table) -> None:
        self._table, self._scanned = table, 0
        self._circles: defaultdict[int, _Circle] = defaultdict(_Circle)
        self.in_vain = 0
        """The trips that all cores have made round their circles since any did something new, or computed."""

    def is_polling(self, event: int, value: Any) -> bool:
        """Takes each read, with what it gave. True if its core should now let the others run."""
        table = self._table
        self._scan()
        circle, bits = self._circles[table.core[event]], np.asarray(value).tobytes()
        read = table.row[event], table.offset[event], table.source[event]
        if circle.values.get(read) != bits:
            circle.values[read] = bits
            self._advance(circle)
        circle.repeats[read] += 1
        if circle.repeats[read] < _PATIENCE:
            return False
        circle.repeats.clear()
        self.in_vain += _PATIENCE
        return True

    def _scan(self) -> None:
        table, first = self._table, self._scanned
        self._scanned = len(table)
        for core, row, offset in set(zip(table.core[first:], table.row[first:], table.offset[first:], strict=True)):
            circle = self._circles[core]
            if (row, offset) not in circle.uses:
                circle.uses.add((row, offset))
                self._advance(circle)
            elif (op := table.rows[row].op).cost_class in ("vector", "cube"):
                self.in_vain = 0
            elif op is SIGNAL and len(circle.uses) > _LONGEST_PACED and table.rows[row].operands.awaits:
                self._advance(circle)

    def _advance(self, circle: _Circle) -> None:
        self.in_vain = 0
        circle.repeats.clear()
        if len(circle.uses) > _LONGEST_CIRCLE:
            circle.uses.clear()
            circle.values.clear()
