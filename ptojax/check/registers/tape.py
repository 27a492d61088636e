"""A graph of which bytes are computed from which. A register, a mask or a memory is an array of its nodes.

Moving lanes about only rearranges such an array. A mask has a node for each bit, so it has 256 as a register does, and
the nodes `ZERO` and `ONE` say what is known of its value.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Nodes: TypeAlias = NDArray[np.int32]
Labels: TypeAlias = NDArray[np.uint16]
"""For each byte or element, 0 if all that it is made of was written, or else a number for what was not."""

ZERO, ONE, CONSTANT = range(3)
"""The nodes that depend on no memory. Of the last, the value is not known."""


class _Kind(Enum):
    ANY = auto()
    EVERY = auto()
    GATE = auto()
    """As EVERY, but it is no use of its parents."""


class _Layer(NamedTuple):
    nodes: slice
    parents: Nodes
    """A row for each node."""
    kind: _Kind


class Tape:
    def __init__(self) -> None:
        self.size = CONSTANT + 1
        self._layers: list[_Layer] = []

    def leaves(self, count: int) -> Nodes:
        self.size += count
        return np.arange(self.size - count, self.size, dtype=np.int32)

    def any_of(self, *parents: Nodes) -> Nodes:
        """A node for each row, which is spoilt if any of that row's parents is."""
        return self._add(parents, _Kind.ANY)

    def every_of(self, *parents: Nodes) -> Nodes:
        """For where data picks among the parents: spoilt only if all of them are."""
        return self._add(parents, _Kind.EVERY)

    def watched(self, nodes: Nodes) -> Nodes:
        """New nodes for the same bytes, so that `ancestors` can tell whether this use of them matters."""
        self._layers.append(_Layer(slice(self.size, self.size + len(nodes)), nodes[:, None], _Kind.ANY))
        return self.leaves(len(nodes))

    def where(self, mask: Nodes, then: Nodes | int, otherwise: Nodes | int) -> Nodes:
        chosen = np.where(mask == ZERO, otherwise, then).astype(np.int32)
        if mask.max() > ONE and (is_open := (mask > ONE) & ((then != otherwise) | (chosen > ONE))).any():
            sides = (np.broadcast_to(side, mask.shape)[is_open] for side in (then, otherwise))
            chosen[is_open] = self.any_of(mask[is_open], *map(self._perhaps, sides))
        return chosen

    def _perhaps(self, nodes: Nodes) -> Nodes:
        """Lanes that data picks among count only if all are spoilt: a mask is the usual way to leave out a tail."""
        nodes, is_data = nodes.astype(np.int32), nodes > CONSTANT
        if is_data.any():
            gate = self._add([nodes[None, is_data]], _Kind.GATE)
            nodes[is_data] = self.every_of(nodes[is_data], np.repeat(gate, is_data.sum()))
        return nodes

    def _add(self, columns: Sequence[Nodes], kind: _Kind) -> Nodes:
        parents = np.column_stack(columns)
        if parents.max() <= CONSTANT:
            return np.full(len(parents), CONSTANT, np.int32)
        self._layers.append(_Layer(slice(self.size, self.size + len(parents)), parents, kind))
        return self.leaves(len(parents))

    def ancestors(self, nodes: Nodes) -> NDArray[np.bool_]:
        """A flag for each node: whether `nodes` are it or are computed from it."""
        is_used = np.zeros(self.size, bool)
        is_used[nodes] = True
        for layer in reversed(self._layers):
            if layer.kind is not _Kind.GATE:
                is_used[layer.parents[is_used[layer.nodes]]] = True
        return is_used

    def spread(self, labels: Labels) -> None:
        """Fill in the label of every node from those of the leaves."""
        for nodes, parents, kind in self._layers:
            labels[nodes] = labels[parents].max(axis=1) if kind is _Kind.ANY else labels[parents].min(axis=1)
