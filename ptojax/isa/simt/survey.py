"""Follows a launch's threads on the host, without data, to learn where they go and which addresses they use.

Only what steers is worked out, by the operations' own meanings. What comes from memory is unknown.
"""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
from numpy.typing import NDArray

from ptojax.isa.effects import keywords_of
from ptojax.isa.simt.machine import execute
from ptojax.isa.simt.program import Block, Branch, Loop, Program, ThreadInstr, Var, Vars, walk
from ptojax.isa.simt.record import BIT, WARP
from ptojax.isa.steps import Bound, Step, bind
from ptojax.numerics.dtypes import UNSIGNED
from ptojax.numerics.host import to_numpy
from ptojax.numerics.int64 import halved

Flags: TypeAlias = NDArray[np.bool_]
MAX_FOLLOWED = 200_000
"""Operations in one launch. With over 256 threads, each counts once for every 256."""


class TooLong(Exception):
    pass


class Shared(IntEnum):
    """Among which threads a value is surely the same."""

    BY_NONE = 0
    BY_WARP = 1
    BY_ALL = 2


class Fact(NamedTuple):
    """What is known of a value. Each field but `shared` has an entry for each thread, or one for all."""

    value: Any
    is_known: Any
    shared: Shared
    label: Any = np.uint16(0)
    """The greatest of the labels of all that it was made of, which a reader gives to what is loaded."""


class Path(NamedTuple):
    """The threads at some point of the program."""

    may: Flags
    sure: Flags
    shared: Shared = Shared.BY_ALL
    """That of the unknown conditions on the way."""
    label: Any = np.uint16(0)

    def where(self, condition: Fact, holds: bool) -> "Path":
        goes = condition.value == holds
        is_open = (self.may & ~condition.is_known).any()
        may, sure = self.may & (goes | ~condition.is_known), self.sure & goes & condition.is_known
        shared = min(self.shared, condition.shared) if is_open else self.shared
        return Path(may, sure, shared, np.maximum(self.label, condition.label))


class Survey:
    """A reader overrides `visit` and `access`."""

    def __init__(self, program: Program, sizes: Sequence[int], flush: bool = False) -> None:
        self.program, self._flush, self._steering = program, flush, _steering(program)
        self.trips = dict.fromkeys((loop.number for loop in program.loops), 0)
        """The most tests of its condition that one entry of a loop makes. A loop that data ends has no entry."""
        self._facts = {var: self._unknown(var, Shared.BY_ALL) for var in program.scalars}
        for var, size in zip(program.sizes, sizes, strict=True):
            bits = np.full(program.lanes, size % 2**var.dtype.bits, UNSIGNED[var.dtype.size].numpy)
            self._facts[var] = Fact(bits.view(var.dtype.numpy), np.True_, Shared.BY_ALL)
        self._left = MAX_FOLLOWED * 256 // max(program.lanes, 256)

    def follow(self) -> None:
        everyone = np.arange(self.program.lanes) < self.program.threads
        with jax.ensure_compile_time_eval():
            self._block(self.program.body, Path(everyone, everyone))

    def visit(self, instr: ThreadInstr, path: Path) -> None:
        """Some thread may perform `instr`."""

    def access(self, instr: ThreadInstr, path: Path, offset: Fact, stored: Sequence[Fact]) -> Any:
        """Gives the labels of what is loaded."""
        return np.uint16(0)

    def _unknown(self, var: Var, shared: Shared, label: Any = np.uint16(0)) -> Fact:  # noqa: B008
        return Fact(np.zeros((), var.dtype.numpy), np.False_, shared, label)

    def _assign(self, variables: Vars, facts: Sequence[Fact]) -> None:
        self._facts.update(zip(variables, facts, strict=True))

    def _block(self, block: Block, path: Path) -> list[Fact]:
        self._left -= len(block.statements) + 1
        if self._left < 0:
            raise TooLong
        for statement in block.statements:
            if isinstance(statement, Branch):
                self._branch(statement, path)
            elif isinstance(statement, Loop):
                self._loop(statement, path)
            else:
                self._perform(statement, path)
        return [self._facts[var] for var in block.gives]

    def _branch(self, branch: Branch, path: Path) -> None:
        condition = self._facts[branch.condition]
        ways = (branch.then, path.where(condition, True)), (branch.otherwise, path.where(condition, False))
        sides = [self._block(block, way) for block, way in ways if way.may.any()]
        self._assign(branch.results, [_either(condition, *x) if len(x) > 1 else x[0] for x in zip(*sides, strict=True)])

    def _loop(self, loop: Loop, path: Path) -> None:
        """Once only data could keep a thread in it, two more trips with unknown values stand for all the rest."""
        carried, results = [self._facts[var] for var in loop.initial], list[Fact]()
        is_certain, tests, guesses = path.may, 0, 0
        while path.may.any() and guesses < 2:
            self._assign(loop.carried, carried)
            condition, *passed = self._block(loop.head, path)
            is_certain, tests = is_certain & (condition.is_known | ~path.may), tests + 1
            if path.where(condition, False).may.any() or not results:
                present = Fact(path.may, np.True_, condition.shared, condition.label)
                results = [_either(present, new, old) for new, old in zip(passed, results or passed, strict=True)]
            if not (path := path.where(condition, True)).may.any():
                break
            if not (path.may & is_certain).any():
                guesses += 1
                passed = [self._unknown(var, x.shared, x.label) for var, x in zip(loop.received, passed, strict=True)]
            self._assign(loop.received, passed)
            carried = self._block(loop.body, path)
        if guesses:
            self.trips.pop(loop.number, None)
        elif loop.number in self.trips:
            self.trips[loop.number] = max(self.trips[loop.number], tests)
        self._assign(loop.results, [x._replace(is_known=x.is_known & is_certain) for x in results])

    def _perform(self, instr: ThreadInstr, path: Path) -> None:
        self.visit(instr, path)
        kind, operands = instr.op.kind, [self._facts[var] for var in instr.operands]
        label = reduce(np.maximum, (x.label for x in operands), np.uint16(0))
        if instr.op.is_access:
            loaded = self.access(instr, path, operands[0], operands[1:])
            label = np.maximum(operands[0].label, loaded)
        if not (var := instr.result):
            return
        shared = min((x.shared for x in operands), default=Shared.BY_ALL)
        if kind == "load":
            shared = max(shared, _seen_shared(operands[0], path.may))
        elif kind == "summary":
            shared, label = Shared.BY_WARP, np.where(path.may, label, 0).reshape(-1, WARP).max(1).repeat(WARP)
        elif kind != "own":
            shared = Shared.BY_NONE
        if kind == "exchange":  # which of the warp's values a thread gets is not followed
            label = np.where(path.may, label, np.iinfo(np.uint16).max).reshape(-1, WARP).min(1).repeat(WARP)
        is_known: Any = reduce(np.logical_and, (x.is_known for x in operands), np.True_)
        if kind in ("exchange", "summary"):
            is_known = np.all((is_known & path.sure) | ~path.may)
        if instr.op.name == "arith.select":
            self._facts[var] = _either(*operands)
        elif var in self._steering and instr.op.meaning and kind != "atomic" and is_known.any():
            self._facts[var] = Fact(self._computed(instr, operands, path), is_known, shared, label)
        else:
            self._facts[var] = self._unknown(var, shared, label)

    def _computed(self, instr: ThreadInstr, operands: Sequence[Fact], path: Path) -> NDArray[Any]:
        assert instr.op.meaning
        arrays = [halved(np.broadcast_to(x.value, self.program.lanes)) for x in operands]
        more = {"active": path.may} if "active" in keywords_of(instr.op.meaning) else {}
        if instr.op.name == "arith.constant":  # which would be compiled once for each value
            bits = np.array(dict(instr.options)["bits"], UNSIGNED[instr.dtype.size].numpy)
            return bits.view(instr.dtype.numpy)
        return to_numpy(_compiled(self.program.function(instr, self._flush))(*arrays, **more))


@lru_cache(maxsize=1024)
def _compiled(function: Bound) -> Any:
    return jax.jit(function)


def _either(condition: Fact, a: Fact, b: Fact) -> Fact:
    holds, is_decided = condition.value, condition.is_known
    is_known = np.where(
        is_decided, np.where(holds, a.is_known, b.is_known), a.is_known & b.is_known & (a.value == b.value)
    )
    # Where data chooses, it may be what keeps a label out.
    label = np.where(is_decided, np.where(holds, a.label, b.label), np.minimum(a.label, b.label))
    shared = min(condition.shared, a.shared, b.shared)
    return Fact(np.where(holds, a.value, b.value), is_known, shared, np.maximum(label, condition.label))


def _seen_shared(fact: Fact, among: Flags) -> Shared:
    if (among & ~fact.is_known).any():
        return Shared.BY_NONE
    values, warps = np.broadcast_to(fact.value, among.shape)[among], np.flatnonzero(among) // WARP
    changes = values[1:] != values[:-1]
    return Shared.BY_NONE if (changes & (warps[1:] == warps[:-1])).any() else Shared(2 - changes.any())


@lru_cache(maxsize=1024)
def _steering(program: Program) -> set[Var]:
    """The values from which conditions and offsets are made."""
    made_of, pending = defaultdict[Var, list[Var]](list), list[Var]()
    for x in walk(program.body):
        if isinstance(x, ThreadInstr):
            pending += x.operands[:1] if x.op.is_access else ()
            links = [((x.result,) * len(x.operands), x.operands)] if x.result and not x.op.is_access else []
        elif isinstance(x, Branch):
            pending.append(x.condition)
            links = [(x.results, x.then.gives), (x.results, x.otherwise.gives)]
        else:
            pending.append(x.head.gives[0])
            passed = x.head.gives[1:]
            links = [(x.carried, x.initial), (x.carried, x.body.gives), (x.received, passed), (x.results, passed)]
        for results, origins in links:
            for result, origin in zip(results, origins, strict=True):
                made_of[result].append(origin)
    pending += (x.operands[0] for x in program.instructions if x.op.name == "arith.select" and x.dtype is not BIT)
    found = set(pending)
    for var in pending:
        pending += (new := set(made_of[var]) - found)
        found |= new
    return found


def with_known_trips(step: Step) -> Step:
    """A step of the same effect, in which the loops that no data ends have a fixed length, and so a derivative."""
    if step.function is None or step.function.function is not execute:
        return step
    keywords: dict[str, Any] = dict(step.function.keywords)
    sizes = tuple(low % 2**32 + (high << 32) for low, high in zip(step.sizes[::2], step.sizes[1::2], strict=True))
    return step._replace(
        function=bind(execute, **keywords, trips=_trips(keywords["program"], sizes, keywords["flush"]))
    )


@lru_cache(maxsize=1024)
def _trips(program: Program, sizes: tuple[int, ...], flush: bool) -> tuple[tuple[int, int], ...]:
    survey = Survey(program, sizes, flush)
    try:
        if program.loops:
            survey.follow()
    except TooLong:
        return ()
    return tuple(survey.trips.items())
