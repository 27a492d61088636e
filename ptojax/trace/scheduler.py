"""Merges the cores' instructions into one order that respects their synchronisation, and writes down its edges.

Instructions issue in the order in which they are recorded, unless something holds one back. So a program that never
waits for a later instruction runs core after core. A core that waits for another keeps to program order too,
until nothing else can move: a kernel with a race then gives the results that its author had in mind. For the
same reason, a cube that its first vector core has set going lets the second start before it writes to its memory.
"""

from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import groupby

from ptojax.errors import Finding, SourceLine
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Pipe
from ptojax.isa.tile.queues import SIGNAL, SIGNALLING
from ptojax.isa.tile.sync import GET_BUF, SYNCALL
from ptojax.targets import Target
from ptojax.trace.cores import CoreId
from ptojax.trace.edges import EdgeKind, Edges
from ptojax.trace.pairing import Pairing, Side, Token, Tokens, Unpaired
from ptojax.trace.table import Instr, Instrs, Row, Table
from ptojax.trace.toolchain import unplaced

_SCALAR, _FIX, _SIGNAL = Pipe.S, Pipe.FIX, EdgeKind.SIGNAL
_BETWEEN_CORES = frozenset((*SIGNALLING, SYNCALL))


@dataclass(slots=True, eq=False)
class _Pending:
    row: Row
    tokens: Tokens | None
    claims: list[Hashable]
    holder: int | None = None
    """For a get_buf, the one before it, if that one's release stands later in the program, or nowhere."""
    blockers: int = 0
    followers: list[int] = field(default_factory=list)


@dataclass(slots=True)
class _Core:
    sides: dict[int, Side | None] = field(default_factory=dict)
    """By row, for those that concern no other core."""
    last: dict[Hashable, int] = field(default_factory=dict)
    """For each pipe, unplaced tile and mutex, the event of the last pending instruction that uses it."""
    issued: dict[Pipe, int] = field(default_factory=dict)
    """The last event that each pipe has issued."""
    listening: set[int] = field(default_factory=set)
    """The instructions that wait for a signal."""
    deferred: list[int] = field(default_factory=list)
    """A heap of the instructions that could overtake one of those."""
    backlog: deque[int] = field(default_factory=deque)
    """What has yet to be looked at. While the core waits, that may come to be most of a program."""
    offered: int | None = None
    """The first of the backlog, while it is among the ready instructions."""

    @property
    def is_waiting(self) -> bool:
        return bool(self.listening) or _SCALAR in self.last


class Scheduler:
    def __init__(
        self,
        table: Table,
        target: Target,
        core_ids: Sequence[CoreId],
        keeps_program_order: bool,
        on_resume: Callable[[int], None],
    ) -> None:
        """`on_resume` is told of each core that ceases to be halted."""
        self._table, self._on_resume, self._order = table, on_resume, array("I")
        self._target, self._core_ids, self._keeps_program_order = target, core_ids, keeps_program_order
        self.issued, self.edges, self.pairing = Instrs(table, self._order), Edges(), Pairing(table, target, core_ids)
        self._passed_mutexes: dict[SourceLine, tuple[int, Finding]] = {}
        """By the line that took a mutex, the first get_buf that had to be let past it."""
        self._cores: defaultdict[int, _Core] = defaultdict(_Core)
        self._pending: dict[int, _Pending] = {}
        self._known_claims: dict[Row, list[Hashable]] = {}
        self._ready: list[int] = []
        self._arrived: dict[int, int] = {}
        self._released: dict[int, int] = {}
        """For each SYNCALL that may leave its meeting, the first of them."""
        self._raised: dict[Token, int] = {}
        self._gathered: defaultdict[Token, list[int]] = defaultdict(list)
        """For a signal among several cores, the events that have raised it, until it is first awaited."""
        self._listeners: defaultdict[Token, list[int]] = defaultdict(list)
        self._taken = 0
        """How many of the table's instructions it has been given."""
        self._present = self._blocks = core_ids[-1].block + 1
        """How many of the blocks take part in meetings."""
        self._newest = 0
        """The last core to have started."""
        self._early: int | None = None
        """A cube's move into a vector core that has yet to go as far as it can alone."""

    def catch_up(self) -> None:
        """Take what the table has gained. That can be left until a core reads or ends, as only then do others run."""
        table = self._table
        for number, run in groupby(table.core[self._taken :]):
            first, self._taken = self._taken, self._taken + len(list(run))
            self._submit(number, range(first, self._taken))

    def make_do_with(self, blocks: int) -> None:
        """Only so many have been recorded, and no more will be. What waits for all blocks waits for just these."""
        self._present = blocks
        for token, senders in list(self._gathered.items()):
            among = self._table.rows[self._table.row[senders[0]]].operands.among
            if token not in self._raised and len(senders) == self._expected(among):
                self._raise(token, senders[-1])
        self._release_if_all_are_there()
        self._drain()

    def _expected(self, cores: int) -> int:
        return cores if cores % self._blocks else cores // self._blocks * self._present

    def _submit(self, number: int, events: range) -> None:
        is_new, core = number not in self._cores, self._cores[number]
        if is_new:
            self._newest = number
            if self._core_ids[number].kind == "cube":
                self._let_in()
        core.backlog.extend(events)
        self._offer(core)
        self._drain()
        if self._early is not None and number == self._table.core[self._early] + 2 and core.is_waiting:
            self._let_in()

    def is_halted(self, number: int) -> bool:
        """The scalar pipe issues the others' work, so nothing passes it."""
        core = self._cores[number]
        while core.backlog:
            self._admit(core.backlog.popleft(), core)
        self._drain()
        return _SCALAR in core.last

    def overtake(self) -> bool:
        """Let one instruction pass a wait for a signal on another pipe. False if none can."""
        if self._let_in():
            return True
        for core in self._cores.values():
            while core.backlog and not core.deferred:
                self._admit(core.backlog.popleft(), core)
                self._drain()
            if core.deferred:
                self._try(heappop(core.deferred), core)
                self._drain()
                return True
        return False

    def unstick(self) -> bool:
        """Let one instruction overtake or, failing that, give up one optional wait, or pass one mutex."""
        return self.overtake() or self._give_up_a_wait() or self._pass_a_mutex()

    def _let_in(self) -> bool:
        if self._early is None:
            return False
        event, self._early = self._early, None
        self._newest = max(self._newest, self._table.core[event] + 2)
        self._wake(event)
        self._drain()
        return True

    def _is_early(self, event: int, row: Row) -> bool:
        return self._newest == self._table.core[event] + 1 and self._is_to_second(event, row)

    def _is_to_second(self, event: int, row: Row) -> bool:
        dst = getattr(row.operands, "dst", None)
        return type(dst) is TileRef and dst.memory.core == self._table.core[event] + 2

    def _concerns_others(self, event: int, row: Row) -> bool:
        return row.op in _BETWEEN_CORES or (row.pipe is _FIX and self._is_to_second(event, row))

    def _give_up_a_wait(self) -> bool:
        for token, events in self._listeners.items():
            for event in events:
                if (held := self._pending[event]).row.op is SIGNAL and held.row.operands.is_optional:
                    held.tokens = held.tokens and (_SIGNAL, (), held.tokens[2])
                    self._listeners[token] = [other for other in events if other != event]
                    if not self._listeners[token]:
                        del self._listeners[token]
                    self._wake(event)
                    self._drain()
                    return True
        return False

    def _pass_a_mutex(self) -> bool:
        stuck = [(events[0], x) for x, events in self._listeners.items() if self._pending[events[0]].holder == x]
        if stuck:  # a release that is missing may be what holds up one that is late
            event, taker = min(stuck, key=lambda pair: (not self.pairing.is_unreleased(pair[1]), pair))
            holder = self._table.instr(taker)
            self._passed_mutexes.setdefault(holder.source, (event, self.pairing.unreleased(event, taker)))
            self._raise(taker, self._cores[holder.core].issued[holder.pipe])  # as if the release stood there
            self._drain()
        return bool(stuck)

    def finish(self, is_cut_short: bool = False) -> tuple[list[tuple[int, Finding]], tuple[Unpaired, ...]]:
        """Once it has the whole program: the waits that are stuck, by their events, and what is left over."""
        while self.unstick():
            pass
        stuck = [] if is_cut_short else list(self._deadlocks())
        if stuck or is_cut_short:
            return stuck, ()
        return list(self._passed_mutexes.values()), tuple(self.pairing.leftovers(self._passed_mutexes))

    def _deadlocks(self) -> Iterator[tuple[int, Finding]]:
        """The events of the waits that nothing answers, once every core has stopped."""
        instr, senders = self._table.instr, dict[Token, Instr]()
        for event, held in self._pending.items():
            if held.tokens:
                raises = self.pairing.raised(held.row, self._table.core[event], held.tokens)
                senders |= dict.fromkeys(raises, instr(event))
        for token, events in self._listeners.items():
            latecomer = self._latecomer(self._gathered.get(token, ()))
            for event in events:
                if self._pending[event].row.op is not GET_BUF:  # what holds up its release is the cause
                    yield event, self.pairing.unanswered(instr(event), token, senders.get(token), latecomer)
        absent = next((core_id for other, core_id in enumerate(self._core_ids) if other not in self._arrived), None)
        for number, event in self._arrived.items():
            text = f"{self._core_ids[number]} waits for {absent}, which never arrives"
            yield event, self.pairing.finding("error", text, instr(event))

    def _latecomer(self, raisers: Sequence[int]) -> CoreId | None:
        """A core like those that have raised a signal, which has not. One of the first one's block, if there is one."""
        if not raisers:
            return None
        numbers, (block, kind, _) = {self._table.core[x] for x in raisers}, self._core_ids[self._table.core[raisers[0]]]
        others = (x for number, x in enumerate(self._core_ids) if x.kind == kind and number not in numbers)
        return min(others, key=lambda core_id: core_id.block != block, default=None)

    def _advance(self, core: _Core) -> None:
        """Issue the backlog of a core with nothing pending, up to a wait or a ready instruction. Most go this way."""
        table, raised, backlog, sides, issued = self._table, self._raised, core.backlog, core.sides, core.issued
        rows, numbers, distance, ready = table.rows, table.row, table.distance, self._ready
        issue, add_edge = self._order.append, self.edges.add
        while backlog and not (ready and ready[0] < backlog[0]):
            event = backlog.popleft()
            row = rows[number := numbers[event]]
            if number not in sides or distance[event]:
                if distance[event] or self._concerns_others(event, row):
                    self._admit(event, core)
                    if core.last:
                        return
                    continue
                sides[number] = self.pairing.side(row, table.core[event]) if row.op.cost_class == "sync" else None
            if side := sides[number]:
                kind, is_wait, token_of = side
                if (token := token_of(event)) is None:
                    pass
                elif not is_wait:
                    raised[token] = event
                elif token in raised:
                    add_edge(raised.pop(token), event, kind)
                else:
                    self._enter(event, row, (kind, (token,), ()), core)
                    return
            issue(event)
            issued[row.pipe] = event

    def _admit(self, event: int, core: _Core) -> None:
        table, tokens = self._table, None
        row = table.rows[number := table.row[event]]
        if row.op in SIGNALLING:
            tokens = self.pairing.signals(row, table.core[event])
        elif row.op.cost_class == "sync" and row.op is not SYNCALL:
            if number not in core.sides:
                core.sides[number] = self.pairing.side(row, table.core[event])
            if side := core.sides[number]:
                found = () if (token := side.token(event)) is None else (token,)
                tokens = (side.kind, found, ()) if side.is_wait else (side.kind, (), found)
        self._enter(event, row, tokens, core)

    def _enter(self, event: int, row: Row, tokens: Tokens | None, core: _Core) -> None:
        """Issue it, or hold it until it can."""
        if not core.last and self._issue(event, row, tokens, core):
            return
        if (claims := self._known_claims.get(row)) is None:
            claims = self._known_claims[row] = self._claims(row)
        held = _Pending(row, tokens, claims)
        if row.op is GET_BUF and tokens and tokens[1] and self.pairing.is_unreleased(tokens[1][0]):
            held.holder = tokens[1][0]
        for blocker in {core.last.get(claim) for claim in (*claims, _SCALAR)}.union(self._table.waits(event)):
            if blocker in self._pending:
                self._pending[blocker].followers.append(event)
                held.blockers += 1
        if core.last and not held.blockers:  # on an idle core, it has already been tried
            heappush(self._ready, event)
        self._pending[event] = held
        core.last.update(dict.fromkeys(claims, event))

    def _claims(self, row: Row) -> list[Hashable]:
        """What `row` uses strictly in turn."""
        if row.pipe is Pipe.ALL or self._keeps_program_order:
            return list(Pipe)
        return [row.pipe, row.operands.mutex_id] if row.op is GET_BUF else [row.pipe, *unplaced(row, self._target)]

    def _drain(self) -> None:
        while self._ready:
            event = heappop(self._ready)
            core = self._cores[self._table.core[event]]
            if event == core.offered:
                core.offered = None
                if not core.last:
                    self._advance(core)
                elif not core.is_waiting:
                    self._admit(core.backlog.popleft(), core)
            elif core.listening and event > min(core.listening):
                heappush(core.deferred, event)
            else:
                self._try(event, core)
            self._offer(core)

    def _offer(self, core: _Core) -> None:
        if core.backlog and core.offered is None and not core.is_waiting:
            core.offered = core.backlog[0]
            heappush(self._ready, core.offered)

    def _try(self, event: int, core: _Core) -> None:
        held = self._pending[event]
        if not self._issue(event, held.row, held.tokens, core):
            return
        del self._pending[event]
        for claim in held.claims:
            if core.last.get(claim) == event:
                del core.last[claim]
                if claim is _SCALAR:
                    self._on_resume(self._table.core[event])
        for follower in held.followers:
            self._pending[follower].blockers -= 1
            if not self._pending[follower].blockers:
                heappush(self._ready, follower)

    def _issue(self, event: int, row: Row, tokens: Tokens | None, core: _Core) -> bool:
        """Whether the instruction, now first on its pipe, can issue. If so, it does; if not, it will be woken."""
        if tokens:
            for token in tokens[1]:
                if token not in self._raised:
                    self._listeners[token].append(event)
                    if tokens[0] is _SIGNAL:
                        core.listening.add(event)
                    return False
        elif row.op is SYNCALL and event not in self._released:
            self._arrive(event)
            return False
        elif row.pipe is _FIX and self._is_early(event, row):
            self._early = event
            core.listening.add(event)
            return False
        self._order.append(event)
        core.issued[row.pipe] = event
        if self._table.distance[event]:
            for earlier in self._table.waits(event):
                self.edges.add(earlier, event, EdgeKind.EVENT)
        if tokens:
            (kind, awaits, _), raises = tokens, self.pairing.raised(row, self._table.core[event], tokens)
            if row.op is SIGNAL and row.operands.among > 1:
                self._issue_among(row.operands.among, event, awaits, raises)
                return True
            for token in awaits:  # only a signal may be for several cores
                self.edges.add(self._raised[token] if kind is _SIGNAL else self._raised.pop(token), event, kind)
            for token in raises:
                self._raise(token, event)
        elif row.op is SYNCALL:
            self.edges.add(self._released.pop(event), event, EdgeKind.MEETING)
        return True

    def _issue_among(self, cores: int, event: int, awaits: Sequence[Token], raises: Sequence[Token]) -> None:
        """Only the first to await such a signal has an edge from each sender, so that edges grow as the cores do."""
        for token in awaits:
            if senders := self._gathered.pop(token, None):
                self._raised[token] = event
                for sender in senders:
                    self.edges.add(sender, event, _SIGNAL)
            else:
                self.edges.add(self._raised[token], event, EdgeKind.SHARED)
        for token in raises:
            self._gathered[token].append(event)
            if len(self._gathered[token]) == self._expected(cores):
                self._raise(token, event)

    def _raise(self, token: Token, event: int) -> None:
        self._raised[token] = event
        for listener in self._listeners.pop(token, ()):
            self._wake(listener)

    def _wake(self, listener: int) -> None:
        heappush(self._ready, listener)
        if listener in (core := self._cores[self._table.core[listener]]).listening:
            core.listening.remove(listener)
            while core.deferred:
                heappush(self._ready, core.deferred.pop())

    def _arrive(self, event: int) -> None:
        self._arrived[self._table.core[event]] = event
        self._release_if_all_are_there()

    def _release_if_all_are_there(self) -> None:
        if len(self._arrived) == self._expected(len(self._core_ids)):
            self._released |= dict.fromkeys(self._arrived.values(), min(self._arrived.values()))
            for number in self._arrived.values():
                heappush(self._ready, number)
            self._arrived.clear()
