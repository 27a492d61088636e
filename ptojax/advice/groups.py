"""The statements that could be deleted. A flag goes with all its sets and waits, or not at all."""

from collections import defaultdict
from collections.abc import Container, Hashable

import numpy as np

from ptojax.advice.changes import Change
from ptojax.advice.deleting import is_deletable
from ptojax.advice.outline import Statement
from ptojax.advice.trials import Trials
from ptojax.isa.stages import Pipe
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.tile.sync import MUTEX, SYNCALL
from ptojax.trace.edges import EdgeKind


def deletable_groups(trials: Trials, added: Change, untouchable: Container[Statement]) -> list[tuple[Statement, ...]]:
    return [x for x in _groups(trials, added) if all(_may_go(trials, each) and each not in untouchable for each in x)]


def _may_go(trials: Trials, statement: Statement) -> bool:
    """A queue's signals keep its count. One block cannot show what a meeting of all blocks is for."""
    rows = trials.issued[statement]
    has_blocks = any(program.trace.blocks > 1 for program in trials.wholes)
    for row in rows:
        is_meeting = row.op is SYNCALL or (row.op is SIGNAL and (row.operands.among > 1 or row.pipe is Pipe.ALL))
        if (is_meeting and not has_blocks) or (row.op is SIGNAL and not (is_meeting or row.operands.is_event)):
            return False
    return is_deletable(statement, rows, trials.language)


def _groups(trials: Trials, added: Change) -> list[tuple[Statement, ...]]:
    """The statements that synchronise, each with those that answer it or that it answers."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(member: Hashable) -> Hashable:
        while leaders.setdefault(member, member) != member:
            leaders[member] = member = leaders[leaders[member]]
        return member

    for program in trials.wholes:
        trace, origins = program.amended(added)  # which has all its edges, as it does not hang
        ends = np.array([trace.edges.earlier, trace.edges.later], np.int64)
        ends = np.array(origins, np.int64)[ends[:, np.asarray(trace.edges.kind) != EdgeKind.EVENT]]
        ends = ends[:, (ends >= 0).all(axis=0)]
        for a, b in ends.T[np.unique(program.lines[ends].T, axis=0, return_index=True)[1]].tolist():
            leaders[leader(program.statement_of(a))] = leader(program.statement_of(b))
    synchronising = [x for x, rows in trials.issued.items() if any(row.op.cost_class == "sync" for row in rows)]
    for statement in synchronising:
        for mutex in {row.operands.mutex_id for row in trials.issued[statement] if row.op in MUTEX}:
            leaders[leader(mutex)] = leader(statement)
    members = defaultdict(list)
    for statement in sorted({*synchronising, *(x for x in leaders if isinstance(x, Statement))}, key=lambda x: x.start):
        members[leader(statement)].append(statement)
    return list(map(tuple, members.values()))
