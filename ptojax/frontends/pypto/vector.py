"""Translates a vector function into a program. What is known at the call is worked out now; loops stay loops."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.pypto.debugging import frozen, is_for_debugging
from ptojax.frontends.pypto.declarations import Builtin, Namespace
from ptojax.frontends.pypto.interpreter import Interpreter, Lazy, Range
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
from ptojax.frontends.pypto.scalars import exact
from ptojax.frontends.pypto.source import SimtFunction, Source, VectorFunction
from ptojax.isa.vf.builder import AddressRegister, Builder, Pointer
from ptojax.isa.vf.call import SHOW
from ptojax.isa.vf.integers import OPERATORS, Expr, Integer
from ptojax.isa.vf.operation import Operation, describe
from ptojax.isa.vf.ops import OPERATIONS
from ptojax.isa.vf.ops.logic import move
from ptojax.isa.vf.ops.spellings import SPELLINGS
from ptojax.isa.vf.program import MAX_STATEMENTS, Assign, Branch
from ptojax.isa.vf.record import Mask, Register
from ptojax.numerics.dtypes import I32
from ptojax.numerics.host import is_traced
from ptojax.trace.probes import Look

VF_NAMESPACE = Namespace("vf", **OPERATIONS | SPELLINGS)
MAX_TERMS = 1 << 12
"""In one integer that depends on a counter. Passing `n + n` down a chain of calls doubles them at each."""
_PROGRAM_LEVELS = 3
"""What a loop or run-time branch adds to the nesting besides its own level, since JAX traces it in twenty frames."""


class Translation:
    """One call of a vector function, with any others that it calls."""

    def __init__(self, source: SourceLine, shows: bool = False) -> None:
        """With `shows`, the program reports its registers and integers to the `looks`."""
        self.vf, self.shows = Builder(source), shows
        self.statements = 0
        self.looks: list[Look] = []
        self.sources: set[Source] = set()
        self.reads_unseen = False
        """Whether it may have read an outer value other than through a fixed expression."""
        self.tiles: dict[str, PlacedTile] = {}
        self._pointers: dict[PlacedTile, Pointer] = {}

    @property
    def is_debugged(self) -> bool:
        """Its other looks come and go with the watches, which a kept translation outlasts."""
        return any(look.action for look in self.looks)

    def pointer(self, tile: PlacedTile, name: str = "tile") -> Pointer:
        if tile not in self._pointers:
            name = self.vf.fresh(name) if name in self.tiles else name
            self.tiles[name] = tile
            self._pointers[tile] = Pointer(name, tile.dtype, tile.shape[1])
        return self._pointers[tile]


@dataclass
class _Scope:
    """A loop or run-time branch around the current line."""

    before: dict[str, Any]
    """What the names that it assigns held on entry."""
    read_unchanged: set[str] = field(default_factory=set)


class _Undecided:
    """The value of a name that holds one thing or another, as only a run could tell."""


class VectorInterpreter(Interpreter):
    def __init__(self, source: Source, core: Any, translation: Translation, prefix: str = "") -> None:
        super().__init__(source, core)
        self._translation, self._vf, self._prefix = translation, translation.vf, prefix
        self._scopes: list[_Scope] = []
        self._targets: tuple[str, ...] = ()
        self._assigned_call: ast.expr | None = None

    def run(self, arguments: Mapping[str, Any], depth: int = 0) -> None:
        if isinstance(self.source, SimtFunction):
            raise PtoError(f"{self.source.name} is a SIMT function, so it must be launched, or called by a thread")
        self._translation.sources.add(self.source)
        for name, value in arguments.items():
            if isinstance(value, PlacedTile):
                self._translation.pointer(value, name)
        if super().run(arguments, depth) is not None:
            raise PtoError(f"{self.source.name} is a vector function, so it cannot return a value", self.source.start)

    def statement(self, node: ast.stmt) -> None:
        self._vf.source = self.syntax.lines[node]
        self._translation.statements += 1
        if self._translation.statements > MAX_STATEMENTS:
            raise PtoError(
                f"a vector function and those that it calls have over {MAX_STATEMENTS} statements, the limit"
            )
        if isinstance(node, ast.Return) and self._scopes:
            raise PtoError("`return` inside a vector function's loop or run-time branch is not supported")
        super().statement(node)

    def look(self, look: Look) -> None:
        """A report without a name says that the look has all its values."""
        vf, looks = self._vf, self._translation.looks
        vf.targets = ()
        for name, value in (*look.values.items(), ("", Expr("+", (0, 0)))):
            if self._translation.shows and isinstance(value, Register | Mask | Expr):
                shown = vf.number(name, value, I32) if isinstance(value, Expr) else value
                vf.emit(SHOW, [shown], look=len(looks), name=name)
        looks.append(look._replace(values={name: frozen(value) for name, value in look.values.items()}))

    def kernel_statement(self, node: ast.stmt) -> None:
        raise PtoError(f"`{ast.unparse(node).splitlines()[0]}` is not supported in a vector function")

    def load(self, name: str) -> Any:
        value = VF_NAMESPACE if name == "vf" and name not in self.names else super().load(name)
        if value is _Undecided:
            raise _cannot_change(name)
        for scope in self._scopes:
            if name in scope.before and scope.before[name] is value:
                scope.read_unchanged.add(name)
        return value

    def note_unseen_read(self) -> None:
        self._translation.reads_unseen = True
        super().note_unseen_read()

    def assign(self, target: ast.expr, value: ast.expr) -> None:
        """An operation writes the registers that it is assigned to."""
        targets = target.elts if isinstance(target, ast.Tuple) else [target]
        if all(isinstance(name, ast.Name) for name in targets):
            self._targets = tuple(self._register_name(name.id) for name in targets if isinstance(name, ast.Name))
            self._assigned_call = value
        super().assign(target, value)

    def unpack(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Attribute | ast.Subscript):
            raise PtoError(f"assigning to `{ast.unparse(target)}` is not supported in a vector function")
        super().unpack(target, value)

    def discard(self, value: ast.expr) -> None:
        if isinstance(self.value(value), Register | Mask | tuple):
            raise PtoError("the result is not assigned: write `name = vf.op(...)`, which names its register")

    def _register_name(self, name: str) -> str:
        """A parameter stands for the caller's register."""
        known = self.names.get(name)
        return known.name if isinstance(known, Register | Mask) else self._prefix + name

    def store(self, name: str, value: Any) -> None:
        if isinstance(value, Register | Mask):
            if value.name != self._register_name(name):
                value = self._operate(move, (self._register_name(name),), [value], {})
        elif isinstance(self.names.get(name), Register | Mask):
            raise PtoError(f"its first assignment made {name} a register, so it cannot become {describe(value)}")
        else:
            may_vary = any(name in scope.before for scope in self._scopes)
            value = self._in_variable(self._prefix + name, value, even_if_known=may_vary)
        self.names[name] = value

    def _in_variable(self, variable: str, value: Any, even_if_known: bool) -> Any:
        """`value`, with its integer copied to `variable`, so that later assignments to others cannot change it."""
        if isinstance(value, PlacedTile) and even_if_known:
            value = self._translation.pointer(value)
        if isinstance(value, Pointer | AddressRegister):
            return replace(value, offset=self._in_variable(variable, value.offset, even_if_known))
        if isinstance(value, tuple):
            return tuple(self._in_variable(f"{variable}.{i}", item, even_if_known) for i, item in enumerate(value))
        if isinstance(value, Expr) or (isinstance(value, int) and even_if_known):
            if value != Expr(variable):
                self._vf.add(Assign(variable, self._vf.integer(value), self._vf.source))
            return Expr(variable)
        return value

    def settled(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        def copied(value: Any, target: str | None) -> Any:
            if isinstance(value, Register | Mask):
                return value if value.name == target else self._operate(move, (), [value], {})
            return self._in_variable(self._vf.fresh("t"), value, even_if_known=False)

        targets = self._targets if len(self._targets) == len(values) else [None] * len(values)
        return tuple(map(copied, values, targets))

    def _enter(self, node: ast.For | ast.If) -> _Scope:
        """Give each name that `node` assigns, and that has a value already, a variable to change."""
        self.budget.deepen(_PROGRAM_LEVELS, self.syntax.height)
        known = [name for name in self.syntax.assigned[node] if name in self.names]
        self.names |= {name: self._in_variable(self._prefix + name, self.names[name], True) for name in known}
        self._scopes.append(_Scope({name: self.names[name] for name in known}))
        return self._scopes[-1]

    def _leave(self, otherwise: Mapping[str, Any]) -> set[str]:
        """Returns the names that would hold something else had the other path, which gives `otherwise`, been taken."""
        self._scopes.pop()
        self.budget.deepen(-_PROGRAM_LEVELS)
        differing = {name for name, value in otherwise.items() if not _same(value, self.names.setdefault(name, value))}
        self.names |= dict.fromkeys(differing, _Undecided)
        return differing

    def count(self, node: ast.For, name: str, bounds: Range) -> None:
        limits = [self._in_variable(self._vf.fresh("t"), x, False) for x in (bounds.start, bounds.stop, bounds.step)]
        scope = self._enter(node)
        with self._vf.loop(self._prefix + name, *limits) as self.names[name]:
            self.block(node.body)
        for carried in sorted(self._leave(scope.before) & scope.read_unchanged):
            raise _cannot_change(carried)

    def branch_in_program(self, node: ast.If, condition: Expr) -> None:
        self._vf.source = source = self.syntax.lines[node]
        scope = self._enter(node)
        scope.before |= dict.fromkeys(set(self.syntax.assigned[node]) - scope.before.keys(), _Undecided)
        before = dict(self.names)
        with self._vf.nested() as then:
            self.block(node.body)
        after_then = self.names
        self.names = {name: x for name, x in after_then.items() if isinstance(x, Register | Mask)} | before
        self.budget.deepen(1)  # here an `elif` does lie inside its `if`
        with self._vf.nested() as otherwise:
            self.block(node.orelse)
        self.budget.deepen(-1)
        self._vf.add(Branch(condition, tuple(then), tuple(otherwise), source))
        self._leave(after_then)

    def choose(self, condition: Any, then: Lazy, otherwise: Lazy) -> Any:
        if not isinstance(condition, Expr):
            return super().choose(condition, then, otherwise)
        sides = (self._vf.integer(self._integer(side())) for side in (then, otherwise))
        return self._bounded(Expr("if", (condition, *sides)))

    def item(self, owner: Any, index: Any) -> Any:
        if isinstance(index, Expr):
            raise PtoError("indexing by a loop counter is not supported in a vector function")
        if isinstance(owner, PlacedTile | TensorValue):
            raise PtoError(f"indexing {owner.noun} is not supported in a vector function; `tile + n` is a pointer")
        return super().item(owner, index)

    def compute(self, op: str, a: Any, b: Any) -> Any:
        if op == "+" and isinstance(b, PlacedTile | Pointer):
            a, b = b, a
        if isinstance(a, PlacedTile | Pointer) and op in ("+", "-"):
            pointer = self._operand(a)
            return replace(pointer, offset=self._bounded(self._vf.compute(op, pointer.offset, self._integer(b))))
        if not isinstance(a, Expr) and not isinstance(b, Expr):
            return super().compute(op, a, b)
        if op not in OPERATORS:
            raise PtoError(f"{op} on a value that changes in a vector function's loop is not supported")
        return self._bounded(self._vf.compute(op, self._integer(a), self._integer(b)))

    def _bounded(self, value: Integer) -> Integer:
        if isinstance(value, Expr):
            self.budget.deepen(0, value.height)
            if value.terms > MAX_TERMS:
                raise PtoError(f"an integer that depends on a loop counter has over {MAX_TERMS} terms, the limit")
        return value

    def _integer(self, value: Any) -> Integer:
        if not isinstance(value, Expr | int):
            raise PtoError(f"only integers combine with a pointer or a loop counter, not {describe(value)}")
        return value

    def _operand(self, value: Any) -> Any:
        return self._translation.pointer(value) if isinstance(value, PlacedTile) else value

    def call(self, node: ast.Call, callee: Any) -> Any:
        if is_for_debugging(callee):
            return self.debug(node, callee)
        args, kwargs = self.arguments(node)
        if not isinstance(callee, Operation):
            return self._bounded(self.apply(node, callee, args, kwargs))
        self._vf.source = self.syntax.lines[node]
        return self._operate(callee, self._targets if node is self._assigned_call else (), args, kwargs)

    def _operate(self, op: Operation, targets: tuple[str, ...], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        self._vf.targets = targets
        return op(self._vf, *map(self._operand, args), **{name: self._operand(x) for name, x in kwargs.items()})

    def call_builtin(self, builtin: Builtin, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if not builtin.is_scalar:
            raise PtoError(f"{builtin.name} is not supported in a vector function")
        return super().call_builtin(builtin, args, kwargs)

    def inline(self, source: Source, args: Sequence[Any], kwargs: dict[str, Any], depth: int) -> Any:
        if not isinstance(source, VectorFunction):
            raise PtoError(f"a vector function can call only another, and {source.name} is none")
        self._translation.reads_unseen |= len(args) + len(kwargs) < len(self.core.launch.signature(source).parameters)
        prefix = f"{self._vf.fresh(source.name)}."
        inner = VectorInterpreter(source, self.core, self._translation, prefix)
        inner.run(self.bound(source, args, kwargs), depth)


def _same(a: Any, b: Any) -> bool:
    if a is b or (isinstance(a, Mask) and isinstance(b, Mask)):
        return True
    if type(a) is not type(b) or is_traced(a, b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return bool(exact(a) == exact(b) if isinstance(a, float | np.generic) else a == b)


def _cannot_change(name: str) -> PtoError:
    return PtoError(f"{name} changes at run time, which only a register, an integer or a pointer into one tile can")
