"""Turns each node of a syntax tree into a closure, once for all launches. A closure takes the running interpreter.

The interpreter's methods say what a construct means. A closure calls them, after a short cut for the commonest values.
"""

import ast
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from ptojax.errors import SourceLine
from ptojax.frontends.pypto.declarations import Unsupported
from ptojax.frontends.pypto.faults import FAULTS, located, supported
from ptojax.frontends.pypto.memory import PlacedTile, TileGroup
from ptojax.frontends.pypto.scalars import COMPARISONS, INTEGERS, SYMBOLS
from ptojax.frontends.pypto.structs import COLLECTIONS, Record, Struct, check_size
from ptojax.frontends.pypto.syntax import Syntax
from ptojax.isa.vf.integers import OPERATORS, Runtime

Closure: TypeAlias = Callable[[Any], Any]
_ON_NATURALS = {symbol: OPERATORS[symbol] for symbol in "+-*&|^"} | {"//": operator.floordiv, "%": operator.mod}
"""Python and C agree on these, if no operand is negative and the result fits in 64 bits."""
_TRUTHS = Runtime(False), Runtime(True)
_SAME_AT_RUN_TIME = frozenset({PlacedTile, Struct, Runtime})
_NAMED = frozenset({PlacedTile, TileGroup})
_LONGEST_NESTED_CHAIN = 3


class Closures(dict[ast.AST, Closure]):
    """By node. Each is made when it is first asked for."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax, self._outer = syntax, frozenset(syntax.outer)
        self.blocks: dict[ast.stmt, list[tuple[SourceLine, Closure, ast.stmt]]] = {}
        """By their first statements."""

    def __missing__(self, node: Any) -> Closure:
        if isinstance(node, ast.stmt):
            closure = self._statement(node)
        elif type(node) is ast.Constant:
            closure = _constant(node.value)
        else:
            closure = _folded(node, self._expression(node)) if node in self._outer else self._expression(node)
        self[node] = closure
        return closure

    def block(self, body: list[ast.stmt]) -> list[tuple[SourceLine, Closure, ast.stmt]]:
        steps = self.blocks[body[0]] = [(self._syntax.lines[node], self[node], node) for node in body]
        return steps

    def several(self, nodes: Sequence[ast.expr]) -> Closure:
        """Gives a tuple of their values."""
        match [self[node] for node in nodes]:
            case []:
                return lambda running: ()
            case [first]:
                return lambda running: (first(running),)
            case [first, second]:
                return lambda running: (first(running), second(running))
            case [first, second, third]:
                return lambda running: (first(running), second(running), third(running))
            case parts:
                return lambda running: tuple([part(running) for part in parts])

    def _statement(self, node: ast.stmt) -> Closure:
        return operator.methodcaller("statement", node)

    def _expression(self, node: ast.expr) -> Closure:
        match node:
            case ast.Name():
                return self._name(node.id)
            case ast.Call():
                return self._call(node)
            case ast.BinOp():
                return self._chain(node)
            case ast.Compare(ops=[op], comparators=[right]):
                return _binary(op, self[node.left], self[right])
            case ast.Attribute():
                return _attribute(self[node.value], node.attr)
            case ast.Subscript():
                return _item(self[node.value], self[node.slice])
            case ast.List() | ast.Tuple():
                return _list(self.several(node.elts))
        return lambda running: supported(running.rarer_value(node))

    def _name(self, name: str) -> Closure:
        return lambda running: running.load(name) if name in running.names else supported(running.load(name))

    def _call(self, node: ast.Call) -> Closure:
        callee, line = self[node.func], self._syntax.lines[node]

        def call(running: Any) -> Any:
            try:
                return running.call(node, callee(running))
            except FAULTS as error:
                raise located(error, line) from None

        return call

    def _chain(self, node: ast.BinOp) -> Closure:
        """Many operators are followed from the left in a loop, so that a sum may be of any length."""
        links = [node]
        while type(first := links[-1].left) is ast.BinOp and first not in self._outer:
            links.append(first)
        if len(links) <= _LONGEST_NESTED_CHAIN:
            closure = self[first]
            for link in reversed(links):
                closure = _binary(link.op, closure, self[link.right])
            return closure
        start, rest = self[first], [(link.op, self[link.right]) for link in reversed(links)]

        def chain(running: Any) -> Any:
            result = start(running)
            for op, right in rest:
                result = running.binary(op, result, right(running))
            return result

        return chain


class KernelClosures(Closures):
    """Outside a vector function, a name is a plain variable, and a call can be prepared."""

    def _statement(self, node: ast.stmt) -> Closure:
        match node:
            case ast.Expr():
                return self[node.value]
            case ast.Assign(targets=[ast.Name(id=name)]):
                return _assignment(name, self[node.value])
            case ast.Assign(targets=[ast.Attribute() as target]):
                return _field_assignment(target, self[target.value], self[node.value])
            case ast.If():
                return lambda running: running.branch(node)
        return super()._statement(node)

    def _name(self, name: str) -> Closure:
        if name not in self._syntax.own:
            return super()._name(name)

        def variable(running: Any) -> Any:
            try:
                return running.names[name]
            except KeyError:
                return supported(running.load(name))

        return variable

    def _call(self, node: ast.Call) -> Closure:
        line = self._syntax.lines[node]
        if node.func in self._outer:
            return _prepared_call(node, line)
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr=name), args=[], keywords=[]) if (
                name in TileGroup.members
            ):
                return _turn(node, self[owner], name, line)
        return super()._call(node)


@lru_cache(maxsize=512)
def closures_of(syntax: Syntax, kind: type[Closures]) -> Closures:
    return kind(syntax)


def _constant(value: Any) -> Closure:
    return lambda running: value


def _folded(node: ast.AST, evaluate: Closure) -> Closure:
    def folded(running: Any) -> Any:
        if node in (values := running.folded):
            return values[node]
        value = values[node] = evaluate(running)
        return value

    return folded


def _binary(op: ast.AST, left: Closure, right: Closure) -> Closure:
    symbol = SYMBOLS.get(type(op))
    if symbol in COMPARISONS:
        return _comparison(op, OPERATORS[symbol], left, right)
    if symbol in _ON_NATURALS:
        return _arithmetic(op, _ON_NATURALS[symbol], left, right)
    return lambda running: running.binary(op, left(running), right(running))


def _comparison(op: ast.AST, compare: Callable[[int, int], bool], left: Closure, right: Closure) -> Closure:
    def comparison(running: Any) -> Any:
        a, b = left(running), right(running)
        if type(a) is Runtime and type(b) in INTEGERS:
            return _TRUTHS[compare(a, b)]
        return running.binary(op, a, b)

    return comparison


def _arithmetic(op: ast.AST, compute: Callable[[int, int], int], left: Closure, right: Closure) -> Closure:
    def arithmetic(running: Any) -> Any:
        a, b = left(running), right(running)
        is_run_time = type(b) in INTEGERS if type(a) is Runtime else type(a) is int and type(b) is Runtime
        if is_run_time and a >= 0 <= b and -(2**63) <= (result := compute(a, b)) < 2**63:
            return Runtime(result)
        return running.binary(op, a, b)

    return arithmetic


def _attribute(owner_of: Closure, name: str) -> Closure:
    def attribute(running: Any) -> Any:
        owner = owner_of(running)
        if (type(owner) is Struct or type(owner) is Record) and name in owner.fields:
            value = owner.fields[name]
        else:
            value = running.attribute(owner, name)
        return supported(value) if type(value) is Unsupported else value

    return attribute


def _item(owner_of: Closure, index_of: Closure) -> Closure:
    def item(running: Any) -> Any:
        owner, index = owner_of(running), index_of(running)
        if type(index) in INTEGERS:
            items = owner.tiles if type(owner) is TileGroup else owner if type(owner) is tuple else ()
            if 0 <= index < len(items):
                found: Any = items[index]
                if type(found) in _SAME_AT_RUN_TIME:
                    return found
                if type(found) is int:
                    return found if type(index) is int else Runtime(found)
        return supported(running.item(owner, index))

    return item


def _list(items_of: Closure) -> Closure:
    def listed(running: Any) -> Any:
        items = items_of(running)
        for item in items:
            if type(item) in COLLECTIONS:
                check_size(items)
                break
        return items

    return listed


def _assignment(name: str, value_of: Closure) -> Closure:
    def assignment(running: Any) -> None:
        running.names[name] = value = value_of(running)
        if type(value) in _NAMED and not value.is_named:
            value.take_name(name)

    return assignment


def _field_assignment(target: ast.Attribute, owner_of: Closure, value_of: Closure) -> Closure:
    name = target.attr

    def assignment(running: Any) -> None:
        value, owner = value_of(running), owner_of(running)
        if type(owner) is Struct:
            owner.set(name, value)
        else:
            running.assign_to_part(target, owner, value)

    return assignment


def _prepared_call(node: ast.Call, line: SourceLine) -> Closure:
    def call(running: Any) -> Any:
        try:
            return site(running) if (site := running.sites.get(node)) else running.first_call(node)
        except FAULTS as error:
            raise located(error, line) from None

    return call


def _turn(node: ast.Call, group_of: Closure, name: str, line: SourceLine) -> Closure:
    method = getattr(TileGroup, name)

    def turn(running: Any) -> Any:
        try:
            if type(group := group_of(running)) is not TileGroup:
                return running.call(node, supported(running.attribute(group, name)))
        except FAULTS as error:
            raise located(error, line) from None
        running.core.line = line
        return method(group)

    return turn
