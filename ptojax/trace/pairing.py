"""Pairs each wait with what answers it, and says what does not pair up.

A token stands for one such answer: the nth raising of a flag or a signal, or the release that belongs to one get_buf.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from ptojax.errors import Finding, Severity, SourceLine
from ptojax.isa.record import Operands, Pipe
from ptojax.isa.tile.queues import SIGNAL, SIGNALLING
from ptojax.isa.tile.sync import GET_BUF, MUTEX, RLS_BUF, SET_FLAG, WAIT_FLAG
from ptojax.targets import Target
from ptojax.trace.cores import CoreId
from ptojax.trace.edges import EdgeKind
from ptojax.trace.table import Instr, Row, Table

Token: TypeAlias = Any
Tokens: TypeAlias = tuple[EdgeKind, Sequence[Token], Sequence[Token]]
"""Those that an instruction awaits, and those that it raises."""
PAIRED = frozenset((SET_FLAG, WAIT_FLAG, *MUTEX, *SIGNALLING))
_FLAG, _MUTEX = EdgeKind.FLAG, EdgeKind.MUTEX


class Unpaired(NamedTuple):
    """A flag or mutex that is left over. It holds nothing up, so only `check` tells of it."""

    finding: Finding
    pipes: tuple[Pipe, Pipe] | None = None
    """Those of a flag."""


class Pairing:
    def __init__(self, table: Table, target: Target, core_ids: Sequence[CoreId]) -> None:
        self._table, self._target, self._core_ids = table, target, core_ids
        self._raised: Counter[Any] = Counter()
        self._awaited: Counter[Any] = Counter()
        self._last_sets: dict[tuple[int, Operands], int] = {}
        self._takers: defaultdict[tuple[int, Operands], dict[int, None]] = defaultdict(dict)
        """By core, pipe and mutex, the get_bufs that are in force. Each one's event is its release's token."""
        self._last_takers: dict[tuple[int, int], tuple[int]] = {}
        """By core and mutex, the one for whose release the next get_buf waits."""
        self._strays: dict[int, int] = {}
        """By source line, the first rls_buf without a get_buf."""

    def tokens(self, row: Row, core: int, event: int) -> Tokens:
        """Each core's instructions must come in program order."""
        op, o = row.op, row.operands
        if op is GET_BUF:
            awaits = self._last_takers.get((core, o.mutex_id), ())
            self._last_takers[core, o.mutex_id] = (event,)
            self._takers[core, o][event] = None
            return _MUTEX, awaits, ()
        if op is RLS_BUF:
            if takers := self._takers[core, o]:
                return _MUTEX, (), takers.popitem()[:1]
            self._strays.setdefault(self._table.source[event], event)
            return _MUTEX, (), ()
        if op is SET_FLAG:
            self._last_sets[core, o] = event
            return _FLAG, (), (_counted(self._raised, (core, o)),)
        if op is WAIT_FLAG:
            return _FLAG, (_counted(self._awaited, (core, o)),), ()
        signals = [(name, _counted(self._awaited, (core, name))[1]) for name in o.awaits]
        return EdgeKind.SIGNAL, signals, () if is_cross_core_event(row) else self._numbered(row, core)

    def raised(self, row: Row, core: int, tokens: Tokens) -> Sequence[Token]:
        """Once, as it issues. Only then has the set of an event its number, as one on another pipe may pass it."""
        return self._numbered(row, core) if is_cross_core_event(row) else tokens[2]

    def _numbered(self, row: Row, core: int) -> list[Token]:
        sender = core if row.op is SIGNAL and row.operands.among > 1 else None
        return [(name, _counted(self._raised, (sender, name))[1]) for name in row.operands.raises]

    def is_unreleased(self, taker: int) -> bool:
        table = self._table
        return taker in self._takers[table.core[taker], table.rows[table.row[taker]].operands]

    def unanswered(self, wait: Instr, token: Token, sender: Instr | None, latecomer: CoreId | None) -> Finding:
        """For a flag or signal that is never raised, though the program may hold its `sender`."""
        core_id = self._core_ids[wait.core]
        if wait.op is WAIT_FLAG:
            source, pipe, flag = wait.operands
            why = "its set_flag is itself held up" if sender else "no set_flag raises it"
            text = f"{pipe} of {core_id} waits for flag {flag} from {source}, but {why}"
        else:
            why = "whose sender is itself held up" if sender else "which never comes"
            why += f" from {latecomer}" if latecomer and not sender else ""
            name = token[0] if "(time " in token[0] else "{} (time {})".format(*token)  # release 0.1.0 printed it
            text = f"{core_id} waits for {name}, {why}"
        return self.finding("error", text, wait, *[sender] if sender else [])

    def unreleased(self, wait: int, taker: int) -> Finding:
        """For a get_buf that would wait for ever. It is let pass, so that the kernel still runs and has a cost."""
        waiter, holder = self._table.instr(wait), self._table.instr(taker)
        text = f"{waiter.pipe} of {self._core_ids[waiter.core]} waits for mutex {holder.operands.mutex_id}, which "
        if self.is_unreleased(taker):
            text += f"{holder.pipe} does not release; {_cure(holder)}"
        else:
            text += f"{holder.pipe} can release only after that wait has ended; move its rls_buf up"
        return self.finding("error", text, waiter, holder, is_survivable=True)

    def leftovers(self, explained: Container[SourceLine]) -> Iterator[Unpaired]:
        """Once the program has ended, but for the mutexes taken on the `explained` lines."""
        for instr in map(self._table.instr, self._strays.values()):
            fault = f"{instr.pipe} of {self._core_ids[instr.core]} releases mutex {instr.operands.mutex_id}"
            text = f"{fault}, which it does not hold, so that may order nothing; add get_buf before its work"
            yield Unpaired(self.finding("warning", text, instr))
        for instr in (self._table.instr(event) for takers in self._takers.values() for event in takers):
            if instr.source not in explained:
                fault = (
                    f"{instr.pipe} still holds mutex {instr.operands.mutex_id} when {self._core_ids[instr.core]} ends"
                )
                yield Unpaired(self.finding("warning", f"{fault}; {_cure(instr)}", instr))
        for key, event in self._last_sets.items():
            if self._raised[key] > self._awaited[key]:
                core, (source, pipe, flag) = key
                fault = f"flag {flag} from {source.name} to {pipe.name} is still set when {self._core_ids[core]} ends"
                cure = "a wait in the next kernel would pass too early, so add its wait_flag or remove this"
                yield Unpaired(self.finding("warning", f"{fault}; {cure}", self._table.instr(event)), (source, pipe))

    def finding(self, severity: Severity, text: str, *instrs: Instr, is_survivable: bool = False) -> Finding:
        sources = tuple(instr.source for instr in instrs)
        return Finding("deadlock", severity, f"{instrs[0].op} on {self._target}: {text}", sources, is_survivable)


def is_cross_core_event(row: Row) -> bool:
    return row.op is SIGNAL and row.operands.is_event


def _counted(counts: Counter[Any], key: Any) -> Token:
    counts[key] = time = counts.get(key, 0) + 1
    return key, time


def _cure(holder: Instr) -> str:
    return f"add rls_buf({holder.pipe}, {holder.operands.mutex_id}) after line {holder.source.number}"
