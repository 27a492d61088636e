"""What the statements and expressions of a function mean. Anything else is an error that names it and its line."""

import ast
import builtins
import inspect
import math
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any, TypeAlias

import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.pypto.closures import Closures, closures_of
from ptojax.frontends.pypto.debugging import frozen, is_for_debugging, left_in, look_for, outer_names, start_of
from ptojax.frontends.pypto.declarations import Builtin, Held, TileType
from ptojax.frontends.pypto.faults import CONSTRUCTS, FAULTS, located, unsupported
from ptojax.frontends.pypto.limits import Budget
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
from ptojax.frontends.pypto.scalars import SYMBOLS, absolute, at_run_time, compute, is_constant, on_integers, power
from ptojax.frontends.pypto.source import Source
from ptojax.frontends.pypto.structs import Array, Record, Struct, check_size
from ptojax.frontends.pypto.syntax import TRIP, elif_of, stored_names
from ptojax.isa.vf.integers import Expr, Runtime
from ptojax.isa.vf.operation import describe
from ptojax.trace.probes import Frame, Look, Probe

Lazy: TypeAlias = Callable[[], Any]
_FOLDED = (abs, bool, float, int, len, list, round, sum, tuple)
_FOLDABLE = frozenset({int, bool, float})
_CONDITIONS = (int, float, tuple, str, type(None))
_UNARY = {ast.USub: ("*", -1), ast.UAdd: ("*", 1), ast.Invert: ("^", -1)}


def _known(value: Any) -> Lazy:
    return lambda: value


_TRUE, _FALSE = _known(True), _known(False)


@dataclass(slots=True)
class Range:
    start: Any
    stop: Any
    step: Any


@dataclass(frozen=True)
class Section:
    is_ours: bool
    """Whether the core that is being recorded runs it."""


class Return(Exception):
    pass


class Break(Exception):
    pass


class Continue(Exception):
    pass


class Interpreter:
    """Control flow runs here on the host. `core` is what the language's own functions act on."""

    _closures_class = Closures

    def __init__(self, source: Source, core: Any) -> None:
        self.source, self.core = source, core
        self.budget: Budget = core.budget
        self.names: dict[str, Any] = {}
        self._counts: dict[ast.For, int] = {}
        self.syntax, self._constants, self.folded, self.sites = core.launch.scope(source)
        self.closures = closures_of(self.syntax, self._closures_class)

    def run(self, arguments: Mapping[str, Any], depth: int = 0) -> Any:
        """`depth` is that of the call, within the calling function."""
        try:
            self.budget.enter(self.source, self.source.name, depth, self.syntax.height)
        except PtoError as error:
            raise error._at(self.core.line) from None
        self.names |= arguments
        try:
            self.block(self.syntax.tree.body)
        except Return as returned:
            return returned.args[0]
        finally:
            self.budget.leave()
        return None

    def block(self, body: list[ast.stmt]) -> None:
        if not body:
            return
        core, watches = self.core, self.core.launch.watches
        for line, closure, statement in self.closures.blocks.get(body[0]) or self.closures.block(body):
            core.line = line
            try:
                closure(self)
                if watches and (shown := core.launch.watched(self.source, statement)) is not None:
                    names = (name for name in shown if name in self.names)
                    values = {name: x for name in names if not isinstance(x := self.names[name], TensorValue)}
                    self.look(Look(line, values))
            except FAULTS as error:
                core.recorder.probes.note_error(len(core.recorder.table), is_raised=True)
                raise located(error, line) from None

    def look(self, look: Look) -> None:
        self.core.recorder.probes.listed.append(self._probe(look))

    def _probe(self, look: Look) -> Probe:
        values = {name: frozen(value) for name, value in look.values.items()}
        return Probe(len(self.core.recorder.table), self.core.number, (look._replace(values=values),))

    def frame_at(self, statement: ast.stmt) -> Frame:
        """A statement that holds others counts with its first line alone."""
        last = statement.lineno if hasattr(statement, "body") else statement.end_lineno or 0
        probe, outer = self._probe(Look(self.syntax.lines[statement], self.names)), self._constants
        lines = range(statement.lineno, last + 1)
        return Frame(self.source.name, start_of(self.syntax), lines, outer_names(outer, self.core), probe)

    def debug(self, node: ast.Call, callee: Any) -> None:
        self.note_unseen_read()
        self.core.warn("constraint", left_in(callee.__name__), self.syntax.lines[node])
        self.look(look_for(callee, node, self.syntax, self.names, self._constants, self.core))

    def statement(self, node: ast.stmt) -> None:
        match node:  # a pattern without fields is several times quicker
            case ast.Expr():
                self.discard(node.value)
            case ast.Assign() if len(node.targets) == 1:
                self.assign(node.targets[0], node.value)
            case ast.If():
                self.branch(node)
            case ast.For() if type(node.target) is ast.Name and not node.orelse:
                bounds = self.value(node.iter)
                if not isinstance(bounds, Range):
                    raise PtoError(f"`for` takes only pl.range(...), not {describe(bounds)}")
                self.count(node, node.target.id, bounds)
            case ast.Return():
                raise Return(node.value and self.value(node.value))
            case ast.AugAssign():
                self.unpack(node.target, self.binary(node.op, self.value(node.target), self.value(node.value)))
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self.assign(target, value)
            case ast.Pass():
                pass
            case _:
                self.kernel_statement(node)

    def kernel_statement(self, node: ast.stmt) -> None:
        """The statements that a vector function lacks."""
        match node:
            case ast.With(items=[ast.withitem(context_expr=context, optional_vars=None)]):
                if not isinstance(section := self.value(context), Section):
                    raise PtoError("`with` takes only pl.section_vector() or pl.section_cube()")
                self.block(node.body if section.is_ours else [])
            case ast.While(orelse=[]):
                self.repeat(node)
            case ast.Break():
                raise Break
            case ast.Continue():
                raise Continue
            case _:
                raise unsupported(node)

    def assign(self, target: ast.expr, value: ast.expr) -> None:
        self.unpack(target, self.value(value))

    def unpack(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.store(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            items = tuple(value) if isinstance(value, tuple | Record | Array) else None
            if items is None or len(items) != len(target.elts):
                raise PtoError(f"cannot unpack {describe(value)} into {len(target.elts)} names")
            for element, item in zip(target.elts, self.settled(items), strict=True):
                self.unpack(element, item)
        else:
            owner = isinstance(target, ast.Attribute | ast.Subscript) and self.value(target.value)
            self.assign_to_part(target, owner, value)

    def assign_to_part(self, target: ast.expr, owner: Any, value: Any) -> None:
        match target, owner:
            case ast.Attribute(attr=name), Struct() as struct:
                struct.set(name, value)
            case ast.Subscript(slice=index), Array() as array:
                array[self.value(index)] = value
            case ast.Subscript(slice=index), (PlacedTile() | TensorValue()) as container:
                self.core.set(container, container.position(self.value(index)), value)
            case _:
                raise PtoError(f"assigning to `{ast.unparse(target)}` is not supported")

    def settled(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """`values`, safe from assignments that follow."""
        return values

    def discard(self, value: ast.expr) -> None:
        self.value(value)

    def store(self, name: str, value: Any) -> None:
        self.names[name] = value

    def load(self, name: str) -> Any:
        if name in self.names:
            return self.names[name]
        if name in self.syntax.own:
            self.note_unseen_read()
        if name in self._constants:
            return _as_constant(self._constants[name])
        if name in vars(builtins):
            return vars(builtins)[name]
        if name == "vf":
            raise PtoError("vf works only inside a @pl.vector_function")
        raise PtoError(f"name {name!r} is not defined")

    def note_unseen_read(self) -> None:
        self.core.launch.reads_unseen = True

    def forget_constants(self, node: ast.For | ast.While | ast.If) -> None:
        names = self.names
        for name in self.syntax.assigned[node]:
            if type(names.get(name)) in _FOLDABLE:
                names[name] = at_run_time(names[name])

    def branch(self, node: ast.If) -> None:
        """A chain of `elif` is followed in a loop, so it may be of any length."""
        first_varying = None
        try:
            while (kind := type(condition := self.closures[node.test](self))) is not Expr:
                if not first_varying and (kind is Runtime or not is_constant(condition)):
                    first_varying = node
                holds = condition if kind is Runtime else self.truth(condition)
                if holds or not (following := elif_of(node)):
                    self.block(node.body if holds else node.orelse)
                    break
                node, self.core.line = following, self.syntax.lines[following]
            else:
                self.branch_in_program(node, condition)
        except FAULTS as error:
            raise located(error, self.syntax.lines[node]) from None
        if first_varying:
            self.forget_constants(first_varying)

    def branch_in_program(self, node: ast.If, condition: Expr) -> None:
        raise AssertionError("only a vector function has integers that its program computes")

    def truth(self, condition: Any) -> bool:
        if not isinstance(condition, _CONDITIONS) and not hasattr(condition, "ndim"):
            raise PtoError(f"{describe(condition)} cannot be a condition")
        return bool(condition)

    def count(self, node: ast.For, name: str, bounds: Range) -> None:
        if bounds.step < 1:
            fault = "the vendor's loops count upwards"
            raise PtoError(f"pl.range({bounds.start}, {bounds.stop}, {bounds.step}) is not supported: {fault}")
        trips = max(-((bounds.start - bounds.stop) // bounds.step), 0)
        self._counts[node] = trips
        nest = self.syntax.nests[node]
        with self.budget.loop(trips, math.prod(map(self._counts.__getitem__, nest)) if nest else 0):
            for counter in range(bounds.start, bounds.stop, bounds.step):
                self.forget_constants(node)
                self.store(name, Runtime(counter))
                if not self.trip(node.body):
                    break
        self.forget_constants(node)

    def repeat(self, node: ast.While) -> None:
        with self.budget.loop(None):
            self.forget_constants(node)
            while self.truth(self.value(node.test)):
                if node in self.syntax.endless:
                    raise PtoError("this loop never ends: it has no `break`, and changes nothing that it tests")
                if not self.trip(node.body):
                    break
                self.forget_constants(node)
        self.forget_constants(node)

    def trip(self, body: list[ast.stmt]) -> bool:
        """Whether the loop goes on."""
        self.budget.loop_trip()
        try:
            self.block(body)
        except Break:
            return False
        except Continue:
            pass
        return True

    def value(self, node: ast.AST) -> Any:
        return self.closures[node](self)

    def rarer_value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self.choose(self.value(operand), _FALSE, _TRUE)
            case ast.UnaryOp(op=op, operand=operand):
                symbol, other = _UNARY[type(op)]
                return self.compute(symbol, self.value(operand), other)
            case ast.BoolOp(op=op, values=operands):
                return self._chain(isinstance(op, ast.And), [partial(self.value, operand) for operand in operands])
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                return self.choose(self.value(test), partial(self.value, then), partial(self.value, otherwise))
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(*(bound and self.value(bound) for bound in (lower, upper, step)))
            case ast.ListComp() | ast.JoinedStr():
                return self.in_python(node)
        raise unsupported(node)

    def in_python(self, node: ast.expr) -> Any:
        """As with the vendor, what the language lacks is left to Python if it uses only constants."""
        self.note_unseen_read()
        used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} - stored_names(node)
        names = {name: self.load(name) for name in used}
        if not is_constant(tuple(names.values())) or any(isinstance(x, Held) for x in names.values()):
            raise PtoError(f"{CONSTRUCTS[type(node)]} is not supported on run-time values")
        with self.budget.loop(None):
            return _as_constant(eval(self.syntax.compiled(node), names | {TRIP: self.budget.trip}))

    def _chain(self, needs_all: bool, conditions: list[Lazy]) -> Any:
        """As in C, the result is true or false, and conditions that cannot change it are not evaluated."""
        evaluated = []
        for lazy in conditions:
            evaluated.append(condition := lazy())
            if not isinstance(condition, Expr) and self.truth(condition) != needs_all:
                break
        result: Any = needs_all
        for condition in reversed(evaluated):
            rest = _known(result)
            result = self.choose(condition, *((rest, _FALSE) if needs_all else (_TRUE, rest)))
        return result

    def choose(self, condition: Any, then: Lazy, otherwise: Lazy) -> Any:
        chosen = then() if self.truth(condition) else otherwise()
        return chosen if is_constant(condition) else at_run_time(chosen)

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Record):
            return owner.get(name)
        if not (name in owner.members if isinstance(owner, Held) else name[0] != "_" and hasattr(owner, name)):
            raise PtoError(f"the attribute {name} of {describe(owner)} is not supported")
        return _as_constant(getattr(owner, name))

    def item(self, owner: Any, index: Any) -> Any:
        if type(owner) is tuple and type(index) is Runtime:
            if not 0 <= index < len(owner):
                raise PtoError(f"index {index} is outside a list of {len(owner)}")
            return at_run_time(owner[index])
        if isinstance(owner, PlacedTile | TensorValue):
            if any(isinstance(part, slice) for part in (index if type(index) is tuple else [index])):
                return owner.sliced(index)
            return self.core.get(owner, owner.position(index))
        if not hasattr(type(owner), "__getitem__") or isinstance(owner, np.ndarray):
            raise PtoError(f"indexing {describe(owner)} is not supported")
        item = _as_constant(owner[index])
        return item if is_constant(index) else at_run_time(item)

    def binary(self, op: ast.AST, a: Any, b: Any) -> Any:
        if symbol := SYMBOLS.get(type(op)):
            return self.compute(symbol, a, b)
        if isinstance(op, ast.Is | ast.IsNot):
            return (a is b) == isinstance(op, ast.Is)
        if isinstance(op, ast.In | ast.NotIn):
            return self.choose(self._contains(b, a), *((_TRUE, _FALSE) if isinstance(op, ast.In) else (_FALSE, _TRUE)))
        if isinstance(op, ast.Pow) and {type(a), type(b)} <= {int, float} and abs(b) < 1024:
            return power(a, b)
        raise unsupported(op)

    def _contains(self, container: Any, item: Any) -> Any:
        if isinstance(container, tuple | Array):
            return self._chain(False, [partial(self.compute, "==", item, other) for other in container])
        if not isinstance(container, Range):
            raise PtoError(f"`in` takes a list or pl.range(...), not {describe(container)}")
        beyond = self.compute("%", self.compute("-", item, container.start), container.step)
        tests = (">=", item, container.start), ("<", item, container.stop), ("==", beyond, 0)
        return self._chain(True, [partial(self.compute, *test) for test in tests])

    def compute(self, op: str, a: Any, b: Any) -> Any:
        if type(a) is Runtime and isinstance(b, int) and op != "/":
            return on_integers(op, a, b)
        if type(a) is tuple and op == "*" and isinstance(b, int):
            check_size(a, times=b)
        elif type(a) is tuple and op == "+" and type(b) is tuple:
            check_size(a + b)
        return a.advanced(b) if type(a) is TensorValue and op == "+" else compute(op, a, b)

    def arguments(self, node: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        kwargs: dict[Any, Any] = {}
        args = [self.closures[argument](self) for argument in node.args]
        for keyword in node.keywords:
            kwargs[keyword.arg] = self.value(keyword.value)
        if None in kwargs:
            raise PtoError("unpacking with ** is not supported")
        return args, kwargs

    def call(self, node: ast.Call, callee: Any) -> Any:
        if is_for_debugging(callee):
            return self.debug(node, callee)
        return self.apply(node, callee, *self.arguments(node))

    def apply(self, node: ast.Call, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        self.core.line = self.syntax.lines[node]
        if type(callee) is Builtin:
            return self.call_builtin(callee, args, kwargs)
        if type(callee) is FunctionType:
            callee = self.core.launch.helper(callee)
        if isinstance(callee, Source):
            return self.inline(callee, args, kwargs, self.syntax.depths[node])
        if type(callee) is MethodType and isinstance(callee.__self__, Held):
            return callee(*args, **kwargs)
        if callee in (min, max) and args and not kwargs:
            return reduce(partial(self.compute, callee.__name__), args)
        if callee is abs and len(args) == 1 and not kwargs:
            return absolute(args[0])
        is_folded = callee in _FOLDED or callee is getattr(math, getattr(callee, "__name__", ""), None)
        if callee is TileType or callee is len or (is_folded and is_constant((*args, *kwargs.values()))):
            return _as_constant(callee(*args, **kwargs))
        when = " on run-time values" if is_folded else ""
        raise PtoError(f"calling {ast.unparse(node.func)}{when} is not supported")

    def call_builtin(self, builtin: Builtin, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        try:
            return builtin.function(self.core, *args, **kwargs)
        except TypeError:
            bound_arguments(builtin.name, inspect.signature(builtin.function), [self.core, *args], kwargs)
            raise

    def inline(self, source: Source, args: Sequence[Any], kwargs: dict[str, Any], depth: int) -> Any:
        raise NotImplementedError

    def bound(self, source: Source, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        syntax = source.syntax
        if not kwargs and syntax.is_positional and len(args) == len(syntax.positional):
            return dict(zip(syntax.positional, args, strict=True))
        return bound_arguments(source.name, self.core.launch.signature(source), args, kwargs)


def running_functions() -> list[Frame]:
    """The outermost first. They are read off Python's own stack, so that keeping track of them costs nothing."""
    innermost: dict[Interpreter, ast.stmt] = {}
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code is Interpreter.block.__code__:
            innermost.setdefault(frame.f_locals["self"], frame.f_locals["statement"])
    return [running.frame_at(statement) for running, statement in reversed(innermost.items())]


def bound_arguments(
    name: str, signature: inspect.Signature, args: Sequence[Any], kwargs: dict[str, Any]
) -> dict[str, Any]:
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise PtoError(f"{name}: {error}") from None
    bound.apply_defaults()
    return {key: _as_constant(value) if isinstance(value, list) else value for key, value in bound.arguments.items()}


def _as_constant(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_as_constant, value))
    return value.item() if isinstance(value, (np.integer, np.bool_, np.float64)) else value
