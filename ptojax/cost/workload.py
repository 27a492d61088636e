"""A launch as the model sees it: one whole trace, or a weighted sum of excerpts. No constant has a value yet."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ptojax.cost import paths
from ptojax.cost.chips import Chip
from ptojax.cost.graph import Graph, graph_of
from ptojax.cost.traffic import Traffic
from ptojax.isa.record import Pipe
from ptojax.trace.trace import Trace


class Part:
    """A graph, with what every chip shares of it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def length(self) -> Any:
        return paths.length_function(self.graph)

    @cached_property
    def pipes(self) -> dict[Pipe, NDArray[np.float64]]:
        """How often each core's pipe does each kind of work."""
        kinds, found = np.array(self.graph.kinds), defaultdict(list)
        for (_, pipe), nodes in self.graph.streams.items():
            found[pipe].append(np.bincount(kinds[nodes], minlength=len(self.graph.counts)))
        return {pipe: np.unique(found[pipe], axis=0).astype(float) for pipe in Pipe if pipe in found}


class Workload(NamedTuple):
    parts: Sequence[Part]
    turns: NDArray[np.float64]
    """How often each class of the chip's cores runs each part. The launch lasts as long as the slowest class."""
    blocks: int
    kind: str
    """The kind of core that a block takes."""
    blocks_at_once: int
    traffic: Traffic
    is_sampled: bool


def whole(trace: Trace, chip: Chip) -> Workload:
    blocks, kind = trace.blocks, cores_needed(trace)
    at_once = room_for(blocks, kind, chip)
    graph = graph_of(trace, at_once)
    traffic = Traffic([(graph.transfers(), 1)], at_once)
    return Workload([Part(graph)], np.ones((1, 1)), blocks, kind, at_once, traffic, is_sampled=False)


def sampled(
    excerpts: Sequence[Trace],
    copies: Sequence[float],
    turns: ArrayLike,
    blocks: int,
    chip: Chip,
    sizes: Mapping[str, int] | None = None,
) -> Workload:
    """A launch of `blocks` blocks, from short traces whose own blocks all run at once.

    `copies` says how often each excerpt stands in the whole launch, and each row of `turns` how often one class of the
    chip's cores runs each. Weights may be negative, to extend a straight line. `sizes` is for cropped tensors.
    """
    kind = min(map(cores_needed, excerpts))
    at_once, graphs = room_for(blocks, kind, chip), [graph_of(trace, trace.blocks) for trace in excerpts]
    traffic = Traffic([(graph.transfers(), count) for graph, count in zip(graphs, copies, strict=True)], at_once, sizes)
    return Workload(list(map(Part, graphs)), np.array(turns, float), blocks, kind, at_once, traffic, is_sampled=True)


def cores_needed(trace: Trace) -> str:
    """The kind of core of which each block takes one."""
    is_mixed = trace.core_ids[0].kind is not None
    return "cube" if is_mixed or any(row.op.cost_class == "cube" for row in trace.instrs.distinct_rows()) else "vector"


def room_for(blocks: int, kind: str, chip: Chip) -> int:
    return min(blocks, chip.cube_cores if kind == "cube" else chip.vector_cores)
