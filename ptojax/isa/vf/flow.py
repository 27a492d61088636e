"""Lane flow: which bytes are computed from which. A register, a mask or a memory is an array of a graph's nodes.

Moving lanes about only rearranges such an array. A mask has a node for each bit, so it has 256 as a register does, and
the nodes `ZERO` and `ONE` say what is known of its value.

An instruction's flow takes a `Flow`, each argument's nodes, and its options. For a number it takes the value, or None
if that is not known. It gives a result's nodes, or a list for several. A result in memory is a pair: nodes and a mask.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.vf.record import Mask, RegInstr, Register
from ptojax.targets import REGISTER_BYTES

Nodes: TypeAlias = NDArray[np.int32]
ZERO, ONE, CONSTANT = range(3)
"""The nodes that depend on no memory. Of the last, the value is not known."""
_Kind: TypeAlias = Literal["any", "every", "gate"]
"""A gate is as "every", but it is no use of its parents."""


class ByteGraph:
    def __init__(self) -> None:
        self.size = CONSTANT + 1
        self.layers: list[tuple[slice, Nodes, _Kind]] = []
        """Nodes, and a row of parents for each."""

    def leaves(self, count: int) -> Nodes:
        self.size += count
        return np.arange(self.size - count, self.size, dtype=np.int32)

    def any_of(self, *parents: Nodes) -> Nodes:
        """A node for each row, which is spoilt if any of that row's parents is."""
        return self._add(parents, "any")

    def every_of(self, *parents: Nodes) -> Nodes:
        """For where data picks among the parents: spoilt only if all of them are."""
        return self._add(parents, "every")

    def where(self, mask: Nodes, then: Nodes | int, otherwise: Nodes | int = ZERO) -> Nodes:
        chosen = np.where(mask == ZERO, otherwise, then).astype(np.int32)
        if mask.max() > ONE and (is_open := (mask > ONE) & ((then != otherwise) | (chosen > ONE))).any():
            sides = (np.broadcast_to(side, mask.shape)[is_open] for side in (then, otherwise))
            chosen[is_open] = self.any_of(mask[is_open], *map(self._perhaps, sides))
        return chosen

    def watched(self, nodes: Nodes) -> Nodes:
        """New nodes for the same bytes, so that `ancestors` can tell whether this use of them matters."""
        return self._layer(nodes[:, None], "any")

    def ancestors(self, nodes: Nodes) -> NDArray[np.bool_]:
        """A flag for each node: whether `nodes` are it or are computed from it."""
        is_used = np.zeros(self.size, bool)
        is_used[nodes] = True
        for layer, parents, kind in reversed(self.layers):
            if kind != "gate":
                is_used[parents[is_used[layer]]] = True
        return is_used

    def spread(self, labels: NDArray[np.uint16]) -> None:
        """Fill in the label of every node from those of the leaves."""
        for layer, parents, kind in self.layers:
            labels[layer] = labels[parents].max(axis=1) if kind == "any" else labels[parents].min(axis=1)

    def _perhaps(self, nodes: Nodes) -> Nodes:
        """Lanes that data picks among count only if all are spoilt: a mask is the usual way to leave out a tail."""
        nodes, is_data = nodes.astype(np.int32), nodes > CONSTANT
        if is_data.any():
            gate = self._add([nodes[None, is_data]], "gate")
            nodes[is_data] = self.every_of(nodes[is_data], np.repeat(gate, is_data.sum()))
        return nodes

    def _add(self, columns: Sequence[Nodes], kind: _Kind) -> Nodes:
        parents = np.column_stack(columns)
        return filled(CONSTANT, len(parents)) if parents.max() <= CONSTANT else self._layer(parents, kind)

    def _layer(self, parents: Nodes, kind: _Kind) -> Nodes:
        self.layers.append((slice(self.size, self.size + len(parents)), parents, kind))
        return self.leaves(len(parents))


class Flow(NamedTuple):
    """An instruction, and the graph to which it adds."""

    graph: ByteGraph
    instr: RegInstr

    def size(self, position: int) -> int:
        """The bytes in a lane of an argument."""
        return self.instr.arguments[position].dtype.size

    def masked(self, mask: Nodes, then: Nodes | int, otherwise: Nodes | int = ZERO) -> Nodes:
        """Under the instruction's last argument. The first bit of a lane counts for all its bytes."""
        size = self.size(-1)
        return self.graph.where(mask[::size].repeat(size), then, otherwise)


def filled(node: Any, count: int = REGISTER_BYTES) -> Nodes:
    return np.full(count, node, np.int32)


def spaced_rows(rows: Nodes, step: int, position: int = 0) -> Nodes:
    """Each row at `position` of `step` rows, with zeros between."""
    wide = np.zeros((len(rows), step, rows.size // len(rows)), np.int32)
    wide[:, position] = rows.reshape(len(rows), -1)
    return wide.ravel()


def as_mask(bits: Any) -> Nodes:
    return spaced_rows(np.asarray(bits, np.int32), REGISTER_BYTES // len(bits))


def zero_extended(nodes: Nodes) -> Nodes:
    return np.concatenate([nodes, filled(ZERO, REGISTER_BYTES - len(nodes))])


def lanewise_flow(flow: Flow, *values: Any, merges: bool = False, **_: Any) -> list[Nodes]:
    """The last argument is the mask. If it merges, the first is the old target."""
    size, first = flow.size(-1), int(merges)
    sources = [
        nodes.reshape(-1, size) if isinstance(argument, Register) else nodes[::size]
        for argument, nodes in zip(flow.instr.arguments[first:-1], values[first:], strict=False)
        if isinstance(argument, Register | Mask)
    ]
    mixed, mask = flow.graph.any_of(*sources), values[-1]
    return [
        as_mask(flow.graph.where(mask[::size], mixed))
        if isinstance(result, Mask)
        else flow.masked(mask, mixed.repeat(size), values[0] if merges else ZERO)
        for result in flow.instr.results
    ]


def constant_flow(flow: Flow, *numbers: Any, **_: Any) -> Nodes:
    return filled(CONSTANT)


def nothing(*values: Any, **options: Any) -> list[Any]:
    """The meaning or the flow of an instruction without results."""
    return []
