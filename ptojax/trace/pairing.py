"""Pairs each wait with what answers it, and says what does not pair up.

A token stands for one such answer: the nth raising of a flag or a signal, or the release that belongs to one get_buf.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ptojax.errors import Finding, Severity, SourceLine
from ptojax.isa.record import Operands, Pipe
from ptojax.isa.stages import Flag
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.tile.sync import GET_BUF, MUTEX, SET_FLAG, WAIT_FLAG
from ptojax.targets import Target
from ptojax.trace.cores import CoreId
from ptojax.trace.edges import EdgeKind
from ptojax.trace.table import Instr, Row, Table

Token: TypeAlias = Any
Tokens: TypeAlias = tuple[EdgeKind, Sequence[Token], Sequence[Token]]
"""Those that an instruction awaits, and those that it raises."""
_FLAG, _MUTEX, _SIGNAL = EdgeKind.FLAG, EdgeKind.MUTEX, EdgeKind.SIGNAL


class Side(NamedTuple):
    """What one instruction does to a flag or mutex of its own core."""

    kind: EdgeKind
    is_wait: bool
    token: Callable[[int], Token | None]
    """From the event of each use, in program order, the token that it awaits or raises, if any."""


class _Flag:
    __slots__ = ("_last_sets", "sets", "waits")

    def __init__(self, last_sets: dict["_Flag", int]) -> None:
        self._last_sets, self.sets, self.waits = last_sets, 0, 0

    def set(self, event: int) -> Token:
        self._last_sets[self] = event
        self.sets += 1
        return self, self.sets

    def wait(self, event: int) -> Token:
        self.waits += 1
        return self, self.waits


class _Lock:
    """A mutex, as one pipe takes it. The event of a get_buf is the token of its release."""

    __slots__ = ("_last_taker", "_on_stray", "takers")

    def __init__(self, last_taker: list[int | None], on_stray: Callable[[int], None]) -> None:
        self._last_taker, self._on_stray = last_taker, on_stray
        self.takers: dict[int, None] = {}
        """The get_bufs that are in force."""

    def take(self, event: int) -> Token | None:
        earlier, self._last_taker[0] = self._last_taker[0], event
        self.takers[event] = None
        return earlier

    def release(self, event: int) -> Token | None:
        return self.takers.popitem()[0] if self.takers else self._on_stray(event)


class Unpaired(NamedTuple):
    """A flag or mutex that is left over. It holds nothing up, so only `check` tells of it."""

    finding: Finding
    pipes: tuple[Pipe, Pipe] | None = None
    """Those of a flag."""


class Pairing:
    def __init__(self, table: Table, target: Target, core_ids: Sequence[CoreId]) -> None:
        self._table, self._target, self._core_ids = table, target, core_ids
        self._raised: defaultdict[int | None, dict[str, int]] = defaultdict(dict)
        self._awaited: defaultdict[int, dict[str, int]] = defaultdict(dict)
        """How often each core has raised and awaited each signal. One with a single sender is raised under None."""
        self._flags: dict[tuple[int, Operands], _Flag] = {}
        self._last_sets: dict[_Flag, int] = {}
        self._locks: dict[tuple[int, Operands], _Lock] = {}
        self._last_takers: dict[tuple[int, int], list[int | None]] = {}
        """By core and mutex, a cell with the get_buf for whose release the next one waits."""
        self._strays: dict[int, int] = {}
        """By source line, the first rls_buf without a get_buf."""

    def side(self, row: Row, core: int) -> Side | None:
        """None unless it is an instruction on a flag or mutex."""
        op, key = row.op, (core, row.operands)
        if op in MUTEX:
            if key not in self._locks:
                last_taker = self._last_takers.setdefault((core, row.operands.mutex_id), [None])
                self._locks[key] = _Lock(last_taker, partial(_note_stray, self._strays, self._table))
            lock = self._locks[key]
            return Side(_MUTEX, True, lock.take) if op is GET_BUF else Side(_MUTEX, False, lock.release)
        if op is SET_FLAG or op is WAIT_FLAG:
            flag = self._flags.setdefault(key, _Flag(self._last_sets))
            return Side(_FLAG, True, flag.wait) if op is WAIT_FLAG else Side(_FLAG, False, flag.set)
        return None

    def signals(self, row: Row, core: int) -> Tokens:
        """Each core's instructions must come in program order."""
        o = row.operands
        awaits = o.awaits and _counted(self._awaited[core], o.awaits)
        return _SIGNAL, awaits, () if is_cross_core_event(row) else self._numbered(row, core)

    def raised(self, row: Row, core: int, tokens: Tokens) -> Sequence[Token]:
        """Once, as it issues. Only then has the set of an event its number, as one on another pipe may pass it."""
        return self._numbered(row, core) if is_cross_core_event(row) else tokens[2]

    def _numbered(self, row: Row, core: int) -> Sequence[Token]:
        o = row.operands
        return _counted(self._raised[core if row.op is SIGNAL and o.among > 1 else None], o.raises) if o.raises else ()

    def is_unreleased(self, taker: int) -> bool:
        table = self._table
        return taker in self._locks[table.core[taker], table.rows[table.row[taker]].operands].takers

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
        for instr in (self._table.instr(event) for lock in self._locks.values() for event in lock.takers):
            if instr.source not in explained:
                fault = (
                    f"{instr.pipe} still holds mutex {instr.operands.mutex_id} when {self._core_ids[instr.core]} ends"
                )
                yield Unpaired(self.finding("warning", f"{fault}; {_cure(instr)}", instr))
        for counts, event in self._last_sets.items():
            if counts.sets > counts.waits:
                instr = self._table.instr(event)
                flag = Flag(*instr.operands)
                fault = f"{flag} is still set when {self._core_ids[instr.core]} ends"
                cure = "a wait in the next kernel would pass too early, so add its wait_flag or remove this"
                yield Unpaired(self.finding("warning", f"{fault}; {cure}", instr), flag[:2])

    def finding(self, severity: Severity, text: str, *instrs: Instr, is_survivable: bool = False) -> Finding:
        sources = tuple(instr.source for instr in instrs)
        return Finding("deadlock", severity, f"{instrs[0].op} on {self._target}: {text}", sources, is_survivable)


def _note_stray(strays: dict[int, int], table: Table, event: int) -> None:
    strays.setdefault(table.source[event], event)


def is_cross_core_event(row: Row) -> bool:
    return row.op is SIGNAL and row.operands.is_event


def _counted(counts: dict[str, int], names: Sequence[str]) -> list[Token]:
    tokens = []
    for name in names:
        counts[name] = time = counts.get(name, 0) + 1
        tokens.append((name, time))
    return tokens


def _cure(holder: Instr) -> str:
    return f"add rls_buf({holder.pipe}, {holder.operands.mutex_id}) after line {holder.source.number}"
