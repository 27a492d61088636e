"""Walks a function's syntax tree. Anything that it does not know is an error that names the construct and its line."""

import ast
import builtins
import inspect
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import Builtin, TileType, Unsupported
from ptojax.frontends.pypto.scalars import SYMBOLS, at_run_time, compute, is_constant
from ptojax.frontends.pypto.source import Source, assigned_names
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.operation import describe
from ptojax.trace.blame import NEEDS_VALUE, STEERED_BY_TRACER, on_line

MAX_IDLE_TRIPS = 1_000_000
_FOLDED = (abs, bool, float, int, len, round)
_CONSTRUCTS = {
    ast.Pow: "the operator **",
    ast.MatMult: "the operator @",
    ast.In: "the operator in",
    ast.NotIn: "the operator not in",
    ast.Slice: "a slice",
    ast.Starred: "unpacking with *",
    ast.JoinedStr: "an f-string",
    ast.ListComp: "a list comprehension",
    ast.FunctionDef: "a nested def",
}


@dataclass(frozen=True)
class Range:
    start: Any
    stop: Any
    step: Any


class VectorSection:
    pass


class Return(Exception):
    pass


class Break(Exception):
    pass


class Continue(Exception):
    pass


def unsupported(node: ast.AST) -> PtoError:
    what = (
        _CONSTRUCTS.get(type(node))
        or f"`{ast.unparse(node).splitlines()[0] if ast.unparse(node) else ''}` ({type(node).__name__})"
    )
    return PtoError(f"{what} is not supported")


@lru_cache(maxsize=1024)
def _assigned(node: ast.For | ast.While | ast.If) -> list[str]:
    return assigned_names(node.body + node.orelse)


@lru_cache(maxsize=256)
def _helper(function: Any) -> Source:
    return Source(function)


class Interpreter:
    """Control flow runs here on the host. `core` is what the language's own functions act on."""

    def __init__(self, source: Source, core: Any, callers: tuple[Source, ...] = ()) -> None:
        if any(source.function is caller.function for caller in callers):
            raise PtoError(f"{source.name} calls itself, which is not supported")
        self.source, self.core, self.callers = source, core, (*callers, source)
        self.names: dict[str, Any] = {}
        self._constants = source.constants

    def run(self, arguments: Mapping[str, Any]) -> Any:
        self.names |= arguments
        try:
            self.block(self.source.tree.body)
        except Return as returned:
            return returned.args[0]
        return None

    @contextmanager
    def at(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        line = self.source.line(node)
        try:
            with on_line(line):
                yield
        except PtoError as error:
            raise error._at(line) from None
        except NEEDS_VALUE:
            raise PtoError(STEERED_BY_TRACER, line) from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise PtoError(f"{type(error).__name__}: {error}", line) from error

    def block(self, body: list[ast.stmt]) -> None:
        for statement in body:
            with self.at(statement):
                self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
                self.assign(target, value)
            case ast.AugAssign(target=ast.Name(id=name), op=op, value=value):
                self.store(name, self.binary(op, self.load(name), self.value(value)))
            case ast.Expr(value=value):
                self.discard(value)
            case ast.If():
                self.branch(node, self.value(node.test))
            case ast.For(target=ast.Name(id=name), orelse=[]):
                bounds = self.value(node.iter)
                if not isinstance(bounds, Range):
                    raise PtoError(f"`for` takes only pl.range(...), not {describe(bounds)}")
                self.count(node, name, bounds)
            case ast.Return(value=value):
                raise Return(value and self.value(value))
            case ast.Pass():
                pass
            case _:
                self.kernel_statement(node)

    def kernel_statement(self, node: ast.stmt) -> None:
        """The statements that a vector function lacks."""
        match node:
            case ast.With(items=[ast.withitem(context_expr=section, optional_vars=None)]):
                if not isinstance(self.value(section), VectorSection):
                    raise PtoError("`with` takes only pl.section_vector()")
                self.block(node.body)
            case ast.While(orelse=[]):
                self.forget_constants(node)
                for _ in range(MAX_IDLE_TRIPS):
                    if not self.value(node.test) or not self.trip(node.body):
                        return
                raise PtoError(f"this loop makes over {MAX_IDLE_TRIPS} trips, which is the limit")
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
        elif not isinstance(target, ast.Tuple | ast.List):
            raise PtoError(f"assigning to `{ast.unparse(target)}` is not supported")
        elif not isinstance(value, tuple) or len(value) != len(target.elts):
            raise PtoError(f"cannot unpack {describe(value)} into {len(target.elts)} names")
        else:
            for element, item in zip(target.elts, self.settled(value), strict=True):
                self.unpack(element, item)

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
        if name in self._constants:
            return _as_constant(self._constants[name])
        if name in vars(builtins):
            return vars(builtins)[name]
        if name == "vf":
            raise PtoError("vf works only inside a @pl.vector_function")
        raise PtoError(f"name {name!r} is not defined")

    def forget_constants(self, node: ast.For | ast.While | ast.If) -> None:
        self.names |= {name: at_run_time(self.names[name]) for name in _assigned(node) if name in self.names}

    def branch(self, node: ast.If, condition: Any) -> None:
        self.block(node.body if self.truth(condition) else node.orelse)
        if not is_constant(condition):
            self.forget_constants(node)

    def truth(self, condition: Any) -> bool:
        if not isinstance(condition, int | float | tuple | str | None) and not hasattr(condition, "ndim"):
            raise PtoError(f"{describe(condition)} cannot be a condition")
        return bool(condition)

    def count(self, node: ast.For, name: str, bounds: Range) -> None:
        if bounds.step < 1 or min(bounds.start, bounds.stop) < 0:
            fault = "the vendor's loops count upwards, unsigned"
            raise PtoError(f"pl.range({bounds.start}, {bounds.stop}, {bounds.step}) is not supported: {fault}")
        for counter in range(bounds.start, bounds.stop, bounds.step):
            self.forget_constants(node)
            self.store(name, Runtime(counter))
            if not self.trip(node.body):
                break
        self.forget_constants(node)

    def trip(self, body: list[ast.stmt]) -> bool:
        """Whether the loop goes on."""
        try:
            self.block(body)
        except Break:
            return False
        except Continue:
            pass
        return True

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                return _supported(self.load(name))
            case ast.Attribute(value=owner, attr=name):
                return self.attribute(self.value(owner), name)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return tuple(map(self.value, items))
            case ast.Subscript(value=owner, slice=index):
                return self.item(self.value(owner), self.value(index))
            case ast.BinOp(left=left, op=op, right=right):
                return self.binary(op, self.value(left), self.value(right))
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return self.binary(op, self.value(left), self.value(right))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self.choose(self.value(operand), ast.Constant(False), ast.Constant(True), known=set())
            case ast.UnaryOp(op=op, operand=operand):
                symbol, other = {ast.USub: ("*", -1), ast.UAdd: ("*", 1), ast.Invert: ("^", -1)}[type(op)]
                return self.compute(symbol, self.value(operand), other)
            case ast.BoolOp(op=op, values=[first, *others]):
                rest = others[0] if len(others) == 1 else ast.BoolOp(op, others)
                sides = (rest, first) if isinstance(op, ast.And) else (first, rest)
                return self.choose(self.value(first), *sides, known={first})
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                return self.choose(self.value(test), then, otherwise, known=set())
            case ast.Call():
                with self.at(node):
                    return self.call(node, self.value(node.func))
        raise unsupported(node)

    def choose(self, condition: Any, then: ast.expr, otherwise: ast.expr, known: set[ast.expr]) -> Any:
        """A side that is in `known` is the condition itself."""
        side = then if self.truth(condition) else otherwise
        chosen = condition if side in known else self.value(side)
        return chosen if is_constant(condition) else at_run_time(chosen)

    def attribute(self, owner: Any, name: str) -> Any:
        if name.startswith("_") or not hasattr(owner, name):
            raise PtoError(f"the attribute {name} of {describe(owner)} is not supported")
        return _supported(_as_constant(getattr(owner, name)))

    def item(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, tuple) and isinstance(index, Runtime) and index < 0:
            raise PtoError(f"index {index} is negative")
        if not hasattr(type(owner), "__getitem__") or isinstance(owner, np.ndarray):
            raise PtoError(f"indexing {describe(owner)} is not supported")
        item = _as_constant(owner[index])
        return item if is_constant(index) else at_run_time(item)

    def binary(self, op: ast.AST, a: Any, b: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            return (a is b) == isinstance(op, ast.Is)
        if type(op) not in SYMBOLS:
            raise unsupported(op)
        return self.compute(SYMBOLS[type(op)], a, b)

    def compute(self, op: str, a: Any, b: Any) -> Any:
        return compute(op, a, b)

    def arguments(self, node: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        if any(keyword.arg is None for keyword in node.keywords):
            raise PtoError("unpacking with ** is not supported")
        return list(map(self.value, node.args)), {str(k.arg): self.value(k.value) for k in node.keywords}

    def call(self, node: ast.Call, callee: Any) -> Any:
        args, kwargs = self.arguments(node)
        if callee in (min, max) and args and not kwargs:
            return reduce(lambda a, b: self.compute(callee.__name__, a, b), args)
        if isinstance(callee, Builtin):
            return self.call_builtin(callee, args, kwargs)
        if inspect.ismethod(callee) and callee.__module__.startswith("ptojax."):
            return callee(*args, **kwargs)
        if inspect.isfunction(callee) or isinstance(callee, Source):
            return self.inline(callee if isinstance(callee, Source) else _helper(callee), args, kwargs)
        is_folded = callee in _FOLDED or callee is getattr(math, getattr(callee, "__name__", ""), None)
        if callee is TileType or callee is len or (is_folded and is_constant((*args, *kwargs.values()))):
            return callee(*args, **kwargs)
        when = " on run-time values" if is_folded else ""
        raise PtoError(f"calling {ast.unparse(node.func)}{when} is not supported")

    def call_builtin(self, builtin: Builtin, args: list[Any], kwargs: dict[str, Any]) -> Any:
        bound_arguments(builtin.name, builtin.function, [self.core, *args], kwargs)
        return builtin.function(self.core, *args, **kwargs)

    def inline(self, source: Source, args: list[Any], kwargs: dict[str, Any]) -> Any:
        arguments = bound_arguments(source.name, source.function, args, kwargs)
        if isinstance(source, VectorFunction):
            return self.core.call_vector_function(source, arguments, self.callers)
        return Interpreter(source, self.core, self.callers).run(arguments)


class VectorFunction(Source):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise PtoError(f"{self.name} is a vector function, which only a kernel can call", self.start)


_signature = lru_cache(maxsize=512)(inspect.signature)


def bound_arguments(name: str, function: Any, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        bound = _signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise PtoError(f"{name}: {error}") from None
    bound.apply_defaults()
    return {key: _as_constant(value) if isinstance(value, list) else value for key, value in bound.arguments.items()}


def _as_constant(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_as_constant, value))
    return value.item() if isinstance(value, np.integer | np.bool_ | np.float64) else value


def _supported(value: Any) -> Any:
    if isinstance(value, Unsupported):
        raise value.refusal()
    return value
