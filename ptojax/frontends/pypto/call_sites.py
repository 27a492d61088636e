"""A kernel's calls of a function that the source names. Each is prepared once in a launch, after it has first run.

Most calls only issue instructions. A core remembers those by the arguments that vary, and issues them again.
"""

import ast
from collections.abc import Hashable
from enum import Enum
from typing import Any

import numpy as np

from ptojax.frontends.pypto.closures import Closure, KernelClosures
from ptojax.frontends.pypto.declarations import Builtin
from ptojax.frontends.pypto.interpreter import Interpreter
from ptojax.frontends.pypto.memory import PlacedTile
from ptojax.frontends.pypto.scalars import exact
from ptojax.frontends.pypto.source import Source, VectorFunction
from ptojax.frontends.pypto.vector_calls import call_vector_function
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.dtypes import DType


class _Unlike(Exception):
    """An argument that cannot be compared with those of other calls."""


class KernelInterpreter(Interpreter):
    _closures_class = KernelClosures

    def inline(self, source: Source, args: Any, kwargs: dict[str, Any], depth: int) -> Any:
        if isinstance(source, VectorFunction):
            return call_vector_function(self.core, source, self.bound(source, args, kwargs), depth)
        return KernelInterpreter(source, self.core).run(self.bound(source, args, kwargs), depth)

    def first_call(self, node: ast.Call) -> Any:
        callee = self.value(node.func)
        result = self.call(node, callee)
        if type(callee) is Builtin and callee.only_issues:
            self.sites[node] = _remembering(self, node, callee)
        elif type(callee) is VectorFunction and not self.core.launch.watches:
            self.sites[node] = _remembering(self, node, callee)
        else:
            self.sites[node] = _direct(self, node, callee)
        return result


def _direct(first: Interpreter, node: ast.Call, callee: Any) -> Closure:
    if node.keywords:
        return lambda running: running.call(node, callee)
    args_of, line = first.closures.several(node.args), first.syntax.lines[node]
    if type(callee) is not Builtin:
        return lambda running: running.apply(node, callee, args_of(running), {})
    function = callee.function

    def call(running: Interpreter) -> Any:
        args, core = args_of(running), running.core
        core.line = line
        return function(core, *args)

    return call


def _remembering(first: Interpreter, node: ast.Call, callee: Any) -> Closure:
    parts, names = [*node.args, *(x.value for x in node.keywords)], [str(x.arg) for x in node.keywords]
    fixed = {part: first.value(part) for part in parts if part in first.syntax.fixed}
    varying = [part for part in parts if part not in fixed]
    values_of, line, count = first.closures.several(varying), first.syntax.lines[node], len(node.args)
    site, reads_mask = object(), type(callee) is VectorFunction

    def call_afresh(running: Interpreter, values: tuple[Any, ...]) -> None:
        given = fixed | dict(zip(varying, values, strict=True))
        args = [given[part] for part in parts]
        running.apply(node, callee, args[:count], dict(zip(names, args[count:], strict=True)))

    def call(running: Interpreter) -> None:
        values, core = values_of(running), running.core
        try:
            key = site, reads_mask and (core.mask_words, core.counts_lanes), *map(_key_of, values)
        except _Unlike:
            return call_afresh(running, values)
        if (issues := core.remembered.get(key)) is None:
            issues = core.issues_of(lambda: call_afresh(running, values))
            if key[2:] == tuple(map(_key_of, values)):  # a split move may resize its source
                core.remember(key, issues)
            return None
        core.line = line
        for guarded, is_in_phase in issues:
            core.run(guarded, is_in_phase)
        return None

    return call


def _key_of(value: Any) -> Hashable:
    """Equal only for values that no function can tell apart."""
    kind = type(value)
    if kind is PlacedTile:
        return value.ref, value.shape, value.dtype, value.mutexes
    if kind is Runtime:
        return value
    if kind is tuple:
        return kind, *map(_key_of, value)
    if isinstance(value, int | float | np.generic):
        return exact(value)
    if isinstance(value, str | DType | Enum | None):
        return kind, value
    raise _Unlike
