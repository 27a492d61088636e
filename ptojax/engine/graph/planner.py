"""Writes down a plan, and the inputs and run-time sizes that go with it."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from ptojax.engine.graph.flow import find_flow
from ptojax.engine.graph.folding import Folded, make_schedule
from ptojax.engine.graph.grouping import find_groups
from ptojax.engine.graph.loop_writer import LoopWriter
from ptojax.engine.graph.nodes import Nodes
from ptojax.engine.graph.plan import Group, Loop, Plan
from ptojax.engine.graph.plan_writer import PlanWriter
from ptojax.isa.regions import Memory, Region
from ptojax.isa.steps import Mode
from ptojax.numerics.dtypes import find_dtype
from ptojax.trace.table import Instrs


def make_plan(
    instrs: Instrs, tensors: Mapping[Memory, Any], results: Sequence[Memory], mode: Mode, specialise: bool
) -> tuple[Plan, list[Any], list[int]]:
    """The plan, its inputs and its run-time sizes.

    Valid sizes are left to run time, so that traces which differ only in them share a plan. With `specialise`, for use
    under a JAX transformation, full regions need no mask and loops have fixed lengths, which `grad` requires.
    """
    flow = find_flow(instrs, [_whole(memory, tensors[memory]) for memory in results], mode, specialise)
    nodes = Nodes(flow, *find_groups(flow), specialise)
    stages, wanted = make_schedule(nodes)
    writer = PlanWriter(nodes, tensors, specialise)
    groups: list[Group | Loop] = [
        LoopWriter(writer, stage).loop(number, wanted) if isinstance(stage, Folded) else writer.share(number, stage)
        for number, stage in enumerate(stages)
    ]
    reads = (writer.read([final]) for final in flow.finals)
    shapes = (tuple(tensors[memory].shape) for memory in results)
    return Plan(tuple(groups), tuple(zip(reads, shapes, strict=True))), writer.inputs, writer.sizes


def _whole(memory: Memory, tensor: Any) -> Region:
    row, dtype = (1, prod(tensor.shape)), find_dtype(tensor.dtype)
    return Region.rows(memory, 0, dtype, max(memory.size, dtype.size), row, row)
