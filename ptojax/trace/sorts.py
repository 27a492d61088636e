"""Tells which rows of a table do the same work, whichever core or trip they belong to."""

from collections.abc import Hashable
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.operands import TileRef, Window
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.simt.call import SIMT
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.vf.call import VF
from ptojax.trace.table import Row, Table


class Sorts:
    """Rows of one sort differ only in their numbers, where their windows start, and the names of what they use."""

    def __init__(self, table: Table) -> None:
        self._rows = table.rows
        self.models: list[Row] = []
        """The first row of each sort."""
        self.private: list[list[Memory]] = []
        """By row, the unplaced tiles and entries of queues that it uses."""
        self._numbers: dict[Hashable, int] = {}
        self._of_rows: list[int] = []

    def of_rows(self) -> NDArray[np.int64]:
        """For each row that the table has by now."""
        for row in self._rows[len(self._of_rows) :]:
            self.private.append(private := list[Memory]())
            number = self._numbers.setdefault((row.op, row.pipe, _key(row, private)), len(self.models))
            if number == len(self.models):
                self.models.append(row)
            self._of_rows.append(number)
        return np.array(self._of_rows, np.int64)


def _key(row: Row, private: list[Memory]) -> Hashable:
    operands = row.operands
    if row.op is SIGNAL:
        return len(operands.awaits), len(operands.raises), operands.among
    if row.op is VF:
        return operands.program, operands.sizes, *[_part(x, private) for x in operands.tiles]
    if row.op is SIMT:
        return operands.program, operands.sizes, *[_part(x, private) for x in operands.places]
    return operands if row.op.cost_class == "sync" else tuple([_part(x, private) for x in operands])


def _part(given: Any, private: list[Memory]) -> Hashable:
    if (kind := type(given)) is not TileRef and kind is not Window:
        return given if isinstance(given, Enum) else given is None
    space, _, owner, _ = memory = given.memory
    if owner is not None and space != GLOBAL:
        private.append(memory)
    return (space, given[2:7]) if kind is TileRef else (owner if space == GLOBAL else space, given[2:5])
