"""Finds an id for a new flag or event that no other use of it can disturb."""

import re
from collections import Counter

from ptojax.advice.changes import Change, Gap
from ptojax.advice.trials import Trials
from ptojax.builder.signals import event_number
from ptojax.isa.stages import Flag, Pipe
from ptojax.isa.tile.sync import SET_FLAG, WAIT_FLAG
from ptojax.statements import lines_of
from ptojax.targets import FLAG_IDS
from ptojax.trace.pairing import is_cross_core_event

_PLAIN_FLAG_IDS = 6
"""The vendor's compiler may take the others for itself."""
_EVENT_IDS = range(10, -1, -1)
"""Queues take theirs from 0 up, and SYNCALL takes those above."""
_PIPE = rf"(?:PIPE_|\.)({'|'.join(pipe.name for pipe in Pipe)})\b"
_WRITTEN_OUT = re.compile(rf"{_PIPE}[^,\n]{{0,4}},[^,]{{0,40}}?{_PIPE}[^,\n]{{0,4}},[^,\d]{{0,40}}(\d)\b")
"""The pipes and the id of a flag, in any language."""


class Ids:
    def __init__(self, trials: Trials) -> None:
        self._programs, rows = trials.wholes, [row for program in trials.wholes for row in program.table.rows]
        self._flags = {Flag(*row.operands) for row in rows if row.op in (SET_FLAG, WAIT_FLAG)}
        self._flags |= {stage for row in rows for stage in row.stages if isinstance(stage, Flag)}
        for function in {statement.function for statement in trials.issued}:  # for the lines that never ran
            text = "".join(lines_of(function.file)[function.first - 1 : function.last])
            self._flags |= {Flag(Pipe[a], Pipe[b], int(number)) for a, b, number in _WRITTEN_OUT.findall(text)}
        names = (name for row in rows if is_cross_core_event(row) for name in row.operands.awaits + row.operands.raises)
        self._events = set(map(event_number, names))

    def for_flag(self, pipes: tuple[Pipe, Pipe], advised: Change, gap: Gap | None = None) -> int | None:
        """One that is set and awaited in one `gap` may share its id with a flag that is never up there."""
        calls = [(where, x) for where, x in advised.inserted if x.pipes == pipes]
        uses, sets = (
            Counter(x.number for _, x in calls),
            {(where, x.number) for where, x in calls if x.name == "set_flag"},
        )
        waits = {(where, x.number) for where, x in calls if x.name == "wait_flag"}
        apart = {number for _, number in sets ^ waits}

        def is_free(number: int) -> bool:
            if Flag(*pipes, number) not in self._flags:
                return number not in (apart if gap else uses)
            if gap is None or number in apart:
                return False
            return all(program.is_down(Flag(*pipes, number), gap) for program in self._programs)

        ranked = sorted(range(FLAG_IDS), key=lambda x: (Flag(*pipes, x) in self._flags, x >= _PLAIN_FLAG_IDS, uses[x]))
        return next(filter(is_free, ranked), None)

    def for_event(self, advised: Change) -> int | None:
        taken = self._events | {call.number for _, call in advised.inserted if call.is_between_cores}
        return next((number for number in _EVENT_IDS if number not in taken), None)
