"""Waits, flags and mutexes that do not pair up."""

from collections import defaultdict, deque
from collections.abc import Container, Hashable, Iterator, Sequence

from ptojax.errors import Finding, Severity
from ptojax.isa.record import Pipe
from ptojax.isa.tile.sync import GET_BUF, MUTEX, SET_FLAG, WAIT_FLAG
from ptojax.trace.instr import Instr
from ptojax.trace.trace import Trace


def with_deadlocks_joined(recorded: Sequence[Finding]) -> list[Finding]:
    """The scheduler reports each stuck wait, with the line of its sender if that is stuck too.

    Such a wait is no cause of its own. It joins the first wait that has no sender or, in a cycle, the others.
    """
    stuck = [finding for finding in recorded if finding.kind == "deadlock"]
    if not (victims := [finding for finding in stuck if len(finding._sources) > 1]):
        return list(recorded)
    cause = next((finding for finding in stuck if finding not in victims), victims[0])
    others = [finding for finding in victims if finding is not cause]
    waits = (f"line {finding.lines[0]}: {finding._message.partition(': ')[2]}" for finding in others)
    sources = dict.fromkeys(source for finding in (cause, *others) for source in finding._sources)
    joined = Finding("deadlock", "error", "; also stuck, on ".join([cause._message, *waits]), tuple(sources))
    return [joined if finding is cause else finding for finding in recorded if finding not in others]


def flags_left_set(trace: Trace, explained: Container[tuple[Pipe, Pipe]]) -> Iterator[Finding]:
    """But for those between the `explained` pipes, where a race already tells of the missing wait."""
    raised: defaultdict[Hashable, deque[Instr]] = defaultdict(deque)
    for instr in trace.instrs:
        if instr.op is SET_FLAG:
            raised[instr.core, instr.operands].append(instr)
        elif instr.op is WAIT_FLAG:
            raised[instr.core, instr.operands].popleft()
    left = [sets[-1] for sets in raised.values() if sets and sets[-1].operands[:2] not in explained]
    for instr in {instr.source: instr for instr in reversed(left)}.values():
        source, pipe, flag = instr.operands
        fault = f"flag {flag} from {source.name} to {pipe.name} is still set when {trace.core_ids[instr.core]} ends"
        cure = "a wait in the next kernel would pass too early, so add its wait_flag or remove this"
        yield _finding(trace, "warning", f"{fault}; {cure}", instr)


def unpaired_mutexes(trace: Trace) -> Iterator[Finding]:
    return iter({finding._sources[-1]: finding for finding in reversed(list(_unpaired(trace)))}.values())


def _unpaired(trace: Trace) -> Iterator[Finding]:
    holders: defaultdict[Hashable, dict[Pipe, Instr]] = defaultdict(dict)
    waiters: dict[int, Instr] = {}
    """For a get_buf that is still in force, by identity, the first one behind it."""
    for instr in (instr for instr in trace.instrs if instr.op in MUTEX):
        pipe, mutex = instr.operands
        held = holders[instr.core, mutex]
        if instr.op is GET_BUF:
            for holder in held.values():
                waiters.setdefault(id(holder), instr)
            held.setdefault(pipe, instr)
        elif not (taken := held.pop(pipe, None)):
            fault = f"{pipe} of {trace.core_ids[instr.core]} releases mutex {mutex}, which it does not hold"
            yield _finding(trace, "warning", f"{fault}; add get_buf before its work", instr)
        elif (waiter := waiters.pop(id(taken), None)) and waiter.pipe is pipe:
            yield _never_released(trace, taken, waiter)
    for holder in (holder for held in holders.values() for holder in held.values()):
        yield _never_released(trace, holder, waiters.get(id(holder)))


def _never_released(trace: Trace, holder: Instr, waiter: Instr | None) -> Finding:
    (pipe, mutex), core_id = holder.operands, trace.core_ids[holder.core]
    cure = f"add rls_buf({pipe}, {mutex}) after line {holder.source.number}"
    if waiter is None:
        return _finding(trace, "warning", f"{pipe} still holds mutex {mutex} when {core_id} ends; {cure}", holder)
    fault = f"{waiter.pipe} of {core_id} waits for mutex {mutex}, which {pipe} does not release"
    return _finding(trace, "error", f"{fault}; {cure}", waiter, holder)


def _finding(trace: Trace, severity: Severity, text: str, *instrs: Instr) -> Finding:
    sources = tuple(instr.source for instr in instrs)
    return Finding("deadlock", severity, f"{instrs[0].op} on {trace.target}: {text}", sources)
