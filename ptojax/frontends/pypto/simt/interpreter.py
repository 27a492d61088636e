"""Translates a SIMT function, with the helpers that it calls, into the program of one thread."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import BOOL, Builtin, Tensor, data_type, stored_as
from ptojax.frontends.pypto.interpreter import Range, bound_arguments
from ptojax.frontends.pypto.simt.flow import RESULT, SKIPS, FlowInterpreter, Undecided
from ptojax.frontends.pypto.simt.library import ATOMICS, FUNCTIONS
from ptojax.frontends.pypto.simt.numbers import Number, type_of
from ptojax.frontends.pypto.simt.threads import Elements
from ptojax.frontends.pypto.source import SimtFunction, Source
from ptojax.numerics.dtypes import F32, I64, DType

_CONVERSIONS = {int: I64, float: F32, bool: BOOL}


def stated_type(annotation: Any) -> DType | None:
    """Of a number."""
    if type(annotation) is type:
        return _CONVERSIONS.get(annotation)
    return annotation if isinstance(annotation, DType) else None


class ThreadInterpreter(FlowInterpreter):
    def run(self, arguments: Mapping[str, Any], depth: int = 0) -> Any:
        super().run({name: self._parameter(name, value) for name, value in arguments.items()}, depth)
        if RESULT in self.names and self.names[SKIPS] is not True and _may_end(self.syntax.tree.body):
            raise PtoError(f"{self.source.name} returns a value, but may also end without one", self.source.start)
        return self.names.get(RESULT)

    def _annotation(self, name: str) -> Any:
        return self.source.annotation(name, self._constants)

    def _parameter(self, name: str, value: Any) -> Any:
        if isinstance(annotation := self._annotation(name), Tensor):
            wanted = stored_as(data_type(f"the type of {name}", annotation.dtype))
            if not isinstance(value, Elements) or value.valid or value.dtype is not wanted:
                given = f"one of {value.dtype}" if isinstance(value, Elements) and not value.valid else "something else"
                raise PtoError(f"{name} of {self.source.name} is declared a tensor of {wanted}, but is given {given}")
        return self.threads.cast(value, dtype) if (dtype := stated_type(annotation)) else value

    def result_type(self) -> DType:
        if (dtype := stated_type(self._annotation("return"))) is None:
            raise PtoError(f"{self.source.name} returns from inside a loop, so it must state the type of its result")
        return dtype

    def statement(self, node: ast.stmt) -> None:
        if isinstance(node, ast.Return) and node.value and (value := self.value(node.value)) is not None:
            self.names[RESULT] = self.threads.cast(value, stated_type(self._annotation("return")) or type_of(value))
        if isinstance(node, ast.Return | ast.Break | ast.Continue):
            self.leave(node)
        elif isinstance(node, ast.AnnAssign) and node.value and (dtype := stated_type(self.value(node.annotation))):
            self.unpack(node.target, self.threads.cast(self.value(node.value), dtype))
        elif isinstance(node, ast.AugAssign) and isinstance(target := node.target, ast.Subscript):
            element = self.value(target.value), self.value(target.slice)
            self.threads.access(
                "pto.store", *element, self.binary(node.op, self.item(*element), self.value(node.value))
            )
        elif isinstance(node, ast.With):
            raise PtoError("`with` is not supported in a SIMT function")
        else:
            super().statement(node)

    def debug(self, node: ast.Call, callee: Any) -> None:
        raise PtoError(f"{callee.__name__} is not supported in a SIMT function; store what you want to see")

    def load(self, name: str) -> Any:
        if (value := super().load(name)) is Undecided:
            raise PtoError(f"{name} is not one number for all threads here; give it one before the branch or loop")
        return value

    def assign_to_part(self, target: ast.expr, owner: Any, value: Any) -> None:
        if not isinstance(target, ast.Subscript):
            raise PtoError(f"assigning to `{ast.unparse(target)}` is not supported in a SIMT function")
        self.threads.access("pto.store", owner, self.value(target.slice), value)

    def item(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, Elements) or isinstance(index, Number):
            return self.threads.access("pto.load", owner, index)
        return super().item(owner, index)

    def compute(self, op: str, a: Any, b: Any) -> Any:
        is_ours = isinstance(a, Number) or isinstance(b, Number)
        return self.threads.binary(op, a, b) if is_ours else super().compute(op, a, b)

    def rarer_value(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.UnaryOp):
            return super().rarer_value(node)
        value = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            is_ours = isinstance(value, Number)
            return self.threads.binary("^", self.threads.cast(value, BOOL), True) if is_ours else not self.truth(value)
        if isinstance(node.op, ast.Invert):
            return self.compute("^", value, self.threads.cast(-1, value.dtype) if isinstance(value, Number) else -1)
        if isinstance(node.op, ast.UAdd):
            return value
        return self.threads.negated(value) if isinstance(value, Number) else self.compute("*", value, -1)

    def call(self, node: ast.Call, callee: Any) -> Any:
        name = callee.name.removeprefix("pl.simt.") if isinstance(callee, Builtin) else ""
        if name in ATOMICS and not node.keywords and node.args and isinstance(target := node.args[0], ast.Subscript):
            args = [self.value(x) for x in (target.value, target.slice, *node.args[1:])]
            return self.apply(node, callee, args, {})
        return super().call(node, callee)

    def apply(self, node: ast.Call, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        self._builder.source = self.syntax.lines[node]
        if type(callee) is not Builtin and not isinstance(callee, Source) and any(type(x) is Number for x in args):
            if len(args) == 1 and (callee is abs or stated_type(callee)):
                return (
                    self.threads.absolute(*args) if callee is abs else self.threads.cast(args[0], _CONVERSIONS[callee])
                )
            if callee not in (min, max):
                raise PtoError(f"calling {ast.unparse(node.func)} on a thread's numbers is not supported")
        return super().apply(node, callee, args, kwargs)

    def call_builtin(self, builtin: Builtin, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name, is_ours = builtin.name.removeprefix("pl."), any(isinstance(x, Number) for x in args)
        if name.startswith("simt.") and (function := FUNCTIONS.get(name.removeprefix("simt."))):
            bound_arguments(builtin.name, inspect.signature(function), [self.threads, *args], kwargs)
            return function(self.threads, *args, **kwargs)
        if name == "range" and 1 <= len(args) <= 3 and not kwargs:
            for bound in (x for x in args if type_of(x).is_float):
                raise PtoError(f"a bound of pl.range must be an integer, not {type_of(bound)}")
            return Range(*[0] * (len(args) == 1), *args, *[1] * (len(args) < 3))
        if name in ("const", "astype") and len(args) == 2:
            return self.threads.cast(args[0], data_type("dtype", args[1]))
        if not builtin.is_scalar or is_ours:
            raise PtoError(f"{builtin.name} is not supported in a SIMT function")
        return super().call_builtin(builtin, args, kwargs)

    def inline(self, source: Source, args: Sequence[Any], kwargs: dict[str, Any], depth: int) -> Any:
        if not isinstance(source, SimtFunction) or source.max_threads is not None:
            raise PtoError(f"a thread can call only a SIMT function without max_threads, and {source.name} is none")
        line = self._builder.source
        result = ThreadInterpreter(source, self.core, self.threads).run(self.bound(source, args, kwargs), depth)
        self._builder.source = line
        return result


def _may_end(body: list[ast.stmt]) -> bool:
    """Whether a thread can come to its end, as far as the syntax tells."""
    match body[-1:]:
        case [ast.Return()] | [ast.While(test=ast.Constant(value=True))]:
            return False
        case [ast.If(body=then, orelse=otherwise)]:
            return _may_end(then) or _may_end(otherwise)
    return True
