"""Branches, loops and early exits, as a program whose values are each assigned once.

`break`, `continue` and `return` set hidden variables, and what follows them runs only where those are false.
"""

import ast
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import BOOL
from ptojax.frontends.pypto.faults import FAULTS, located
from ptojax.frontends.pypto.interpreter import Interpreter, Lazy, Range
from ptojax.frontends.pypto.scalars import exact
from ptojax.frontends.pypto.simt.numbers import Number, common_type, is_number, type_of
from ptojax.frontends.pypto.simt.threads import Threads
from ptojax.frontends.pypto.source import Source
from ptojax.isa.simt.program import Block, Statement
from ptojax.numerics.dtypes import I64

Names: TypeAlias = dict[str, Any]
SKIPS, STOPS, RETURNED, RESULT = "<skips>", "<stops>", "<returned>", "<result>"
"""Whether the thread skips the rest of the trip, leaves the loop, and leaves the function; and what it returns."""
_COUNTER, _CHOSEN = "<counter>", "<chosen>"
_EXITS = {ast.Continue: (SKIPS,), ast.Break: (SKIPS, STOPS), ast.Return: (SKIPS, STOPS, RETURNED)}


class Undecided:
    """The value of a name that some threads have not assigned, or that holds different things which are no numbers."""


class FlowInterpreter(Interpreter):
    def __init__(self, source: Source, core: Any, threads: Threads) -> None:
        super().__init__(source, core)
        self.threads, self._builder = threads, threads.builder
        self.names |= dict.fromkeys((SKIPS, STOPS, RETURNED), False)

    def block(self, body: list[ast.stmt]) -> None:
        """Each stretch up to a possible exit is one branch, so exits do not nest what follows them."""
        first = 0
        for stop, statement in enumerate(body, 1):
            if self.names[SKIPS] is True:
                return
            if stop == len(body) or any(type(node) in _EXITS for node in ast.walk(statement)):
                self._unless_skipped(body[first:stop])
                first = stop

    def _unless_skipped(self, statements: list[ast.stmt]) -> None:
        def going_on() -> None:
            self.names |= dict.fromkeys((SKIPS, STOPS, RETURNED), False)
            for statement in statements:
                self.core.line = self._builder.source = line = self.syntax.lines[statement]
                try:
                    self.statement(statement)
                except FAULTS as error:
                    raise located(error, line) from None

        self.fork(self.names[SKIPS], partial(self.store, SKIPS, True), going_on)

    def leave(self, node: ast.stmt) -> None:
        self.names |= dict.fromkeys(_EXITS[type(node)], True)

    def branch(self, node: ast.If) -> None:
        self.fork(self.value(node.test), partial(self.block, node.body), partial(self.block, node.orelse))

    def choose(self, condition: Any, then: Lazy, otherwise: Lazy) -> Any:
        self.fork(condition, lambda: self.store(_CHOSEN, then()), lambda: self.store(_CHOSEN, otherwise()))
        if (chosen := self.names.pop(_CHOSEN)) is Undecided:
            raise PtoError("threads can choose only between numbers")
        return chosen

    def _chain(self, needs_all: bool, conditions: list[Lazy]) -> Any:
        result: Any = needs_all
        for condition in conditions:
            sides = partial(self._truth_of, condition), partial(bool, not needs_all)
            result = self.choose(result, *sides[:: 1 if needs_all else -1])
        return result

    def _truth_of(self, condition: Lazy) -> Any:
        value = condition()
        return self.threads.cast(value, BOOL) if isinstance(value, Number) else self.truth(value)

    def fork(self, condition: Any, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        """Afterwards, each name has what the side that a thread took gave it."""
        if not isinstance(condition, Number):
            (then if self.truth(condition) else otherwise)()
            return
        holds, source, before = self.threads.cast(condition, BOOL), self._builder.source, self.names
        sides: list[tuple[list[Statement], Names]] = []
        for side in (then, otherwise):
            self.names, statements = dict(before), list[Statement]()
            with self._builder.inside(statements):
                side()
            sides.append((statements, self.names))
        self._builder.source = source
        self.names, differing = _merged(self.threads, sides[0][1], sides[1][1])
        types = [a if a is b else common_type(a, b) for a, b in (map(type_of, pair) for pair in differing.values())]
        blocks = []
        for position, (statements, _) in enumerate(sides):
            with self._builder.inside(statements):
                given = zip(differing.values(), types, strict=True)
                gives = tuple(self.threads.cast(pair[position], dtype).var for pair, dtype in given)
            blocks.append(Block(tuple(statements), gives))
        results = self._builder.branch(holds.var, *blocks)
        self.names |= {name: Number(var, dtype) for name, var, dtype in zip(differing, results, types, strict=True)}

    def count(self, node: ast.For, name: str, bounds: Range) -> None:
        if isinstance(bounds.step, int) and bounds.step < 1:
            raise PtoError(f"a step of {bounds.step} is not supported: the vendor's loops count upwards")
        start, stop, step = (self.threads.cast(x, I64) for x in (bounds.start, bounds.stop, bounds.step))

        def begin() -> None:
            self.names[name] = self.names[_COUNTER]
            self.names[_COUNTER] = self.threads.binary("+", self.names[_COUNTER], step)

        outer, self.names[_COUNTER] = self.names.get(_COUNTER), start
        self._loop(node, [_COUNTER, name], lambda: self.threads.binary("<", self.names[_COUNTER], stop), begin)
        self.names[_COUNTER] = outer

    def repeat(self, node: ast.While) -> None:
        if node in self.syntax.endless and self.value(node.test) is True:
            raise PtoError("this loop never ends: it has no `break`, and changes nothing that it tests")
        self._loop(node, [], partial(self.value, node.test), lambda: None)

    def _loop(self, node: ast.For | ast.While, own: list[str], test: Lazy, begin: Callable[[], None]) -> None:
        """A name that has a number before the loop keeps that one's type. Others last only for a trip."""
        builder, source, before = self._builder, self.syntax.lines[node], self.names
        exits = {type(x) for x in ast.walk(node)} & {ast.Break, ast.Return}
        flags = [STOPS] * bool(exits) + [RETURNED] * (ast.Return in exits)
        assigned = [*own, *self.syntax.assigned[node], *flags]
        if any(isinstance(x, ast.Return) and x.value for x in ast.walk(node)):
            assigned.append(RESULT)
            before.setdefault(RESULT, self.threads.cast(0, self.result_type()))
        initial = {name: self.threads.number(before[name]) for name in assigned if is_number(before.get(name))}
        others = {name: Undecided for name in assigned if name not in initial}

        def holding(variables: Iterable[Any]) -> Names:
            numbers = (Number(var, x.dtype) for var, x in zip(variables, initial.values(), strict=True))
            return before | others | dict(zip(initial, numbers, strict=True))

        starts = tuple(x.var for x in initial.values())
        carried, received, head, body = builder.like(starts), builder.like(starts), list[Statement](), list[Statement]()
        with builder.inside(head):
            self.names = holding(carried)
            holds = self.threads.cast(self.choose(self.names[STOPS], bool, partial(self._truth_of, test)), BOOL)
        with builder.inside(body):
            self.names = holding(received)
            begin()
            self.block(node.body)
            builder.source = source
            gives = tuple(self._carried(name, first).var for name, first in initial.items())
        blocks = Block(tuple(head), (holds.var, *carried)), Block(tuple(body), gives)
        self.names = holding(builder.loop(starts, carried, blocks[0], received, blocks[1]))
        self.names |= dict.fromkeys((SKIPS, STOPS), self.names[RETURNED])

    def result_type(self) -> Any:
        raise NotImplementedError

    def _carried(self, name: str, first: Number) -> Number:
        if not is_number(value := self.names[name]) or (type_of(value).is_float and not first.dtype.is_float):
            now = type_of(value) if is_number(value) else "something else"
            raise PtoError(f"{name} is {first.dtype} before this loop, so it cannot become {now} in it")
        return self.threads.cast(value, first.dtype)


def _merged(threads: Threads, *sides: Names) -> tuple[Names, dict[str, Sequence[Any]]]:
    """The names on which two sides agree, and for the others, both numbers."""
    agreed, differing = Names(), dict[str, Sequence[Any]]()
    for name in sides[0] | sides[1]:
        a, b = pair = [side.get(name, Undecided) for side in sides]
        for position, side in enumerate(sides):  # no thread that has left will read it
            if pair[position] is Undecided and (side[SKIPS] is True or name == RESULT):
                other = pair[1 - position]
                a, b = pair = [other, other]
                if isinstance(other, Number):
                    pair[position] = Number(threads.builder.constant(0, other.var.dtype), other.dtype)
        if _same(*pair):
            agreed[name] = a
        elif is_number(a) and is_number(b):
            differing[name] = pair
        else:
            agreed[name] = Undecided
    return agreed, differing


def _same(a: Any, b: Any) -> bool:
    return a is b or (is_number(a) and is_number(b) and not isinstance(a, Number) and exact(a) == exact(b))
