"""Reads the lane flow of a call: which bytes matter to its results, and which are made of unwritten ones."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.vf.flow import ByteGraph, Nodes

Labels: TypeAlias = NDArray[np.uint16]
"""For each byte or element, 0 if all that it is made of was written, or else a number for what was not."""


class Tape(ByteGraph):
    def watched(self, nodes: Nodes) -> Nodes:
        """New nodes for the same bytes, so that `ancestors` can tell whether this use of them matters."""
        self.layers.append((slice(self.size, self.size + len(nodes)), nodes[:, None], "any"))
        return self.leaves(len(nodes))

    def ancestors(self, nodes: Nodes) -> NDArray[np.bool_]:
        """A flag for each node: whether `nodes` are it or are computed from it."""
        is_used = np.zeros(self.size, bool)
        is_used[nodes] = True
        for layer, parents, kind in reversed(self.layers):
            if kind != "gate":
                is_used[parents[is_used[layer]]] = True
        return is_used

    def spread(self, labels: Labels) -> None:
        """Fill in the label of every node from those of the leaves."""
        for layer, parents, kind in self.layers:
            labels[layer] = labels[parents].max(axis=1) if kind == "any" else labels[parents].min(axis=1)
