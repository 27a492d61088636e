"""What the tests of `check` share."""

import linecache
from dataclasses import replace

import numpy as np
from jax import ShapeDtypeStruct

from ptojax import TASSIGN, Tile, set_flag, wait_flag
from ptojax.trace.edges import EdgeKind, Edges
from ptojax.trace.table import Instrs


def shaped(*shape, dtype=np.float32):
    return ShapeDtypeStruct(shape, dtype)


def placed(address, shape=(8, 64), dtype="f32", **more):
    tile = Tile(shape, dtype, **more)
    TASSIGN(tile, address)
    return tile


def flag(source, destination, event=0):
    set_flag(source, destination, event)
    wait_flag(source, destination, event)


def without(trace, times):
    """The trace but for the instructions at these times. A mutex passes from the taker before them to the one after."""
    removed, program = {trace.instrs.events[time] for time in times}, trace.instrs.table.program()
    edges, releases = Edges(), {}
    for earlier, later, kind in trace.edges:
        if kind == EdgeKind.MUTEX:
            mutex = program[later].core, program[later].operands.mutex_id
            earlier = releases[mutex] = releases.get(mutex, earlier) if earlier in removed else earlier
        if removed.isdisjoint((earlier, later)):
            edges.add(earlier, later, kind)
    kept = [event for event in trace.instrs.events if event not in removed]
    return replace(trace, instrs=Instrs(trace.instrs.table, kept), edges=edges)


def only(found, kind, severity="error"):
    assert [(finding.kind, finding.severity) for finding in found] == [(kind, severity)], found
    return found[0]


def calls(finding, file):
    """What each of the finding's lines calls first."""
    return [linecache.getline(file, line).split("(")[0].split()[-1] for line in finding.lines]
