"""A kernel's calls of a function that the source names. Each is prepared once in a launch, after it has first run.

Most calls only issue instructions. A core remembers those by the arguments that vary, and issues them again.
"""

import ast
from collections.abc import Callable, Hashable
from enum import Enum
from types import FunctionType
from typing import Any

import numpy as np

from ptojax.builder.core import keep
from ptojax.errors import SourceLine
from ptojax.frontends.pypto.closures import Closure, KernelClosures
from ptojax.frontends.pypto.core import Core, Issues
from ptojax.frontends.pypto.debugging import is_for_debugging
from ptojax.frontends.pypto.declarations import Builtin
from ptojax.frontends.pypto.interpreter import Interpreter
from ptojax.frontends.pypto.lending import Loan, anonymous, loan_of
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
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
        self.sites[node] = _prepared(self, node, callee)
        return result


class _Site:
    """A call, with the arguments that are the same throughout the launch set aside."""

    def __init__(self, first: Interpreter, node: ast.Call, callee: Any) -> None:
        self._node, self._callee, self._line = node, callee, first.syntax.lines[node]
        self._parts = [*node.args, *(keyword.value for keyword in node.keywords)]
        self._fixed = {part: first.value(part) for part in self._parts if part in first.syntax.fixed}
        self._varying = [part for part in self._parts if part not in self._fixed]
        self._values_of = first.closures.several(self._varying)
        self._reads_mask = type(callee) is VectorFunction
        self._loans: dict[Hashable, tuple[Loan, Any]] = {}

    def issue(self, running: Interpreter) -> None:
        core, values = running.core, self._values_of(running) if self._varying else ()
        try:
            key = self._key(core, values) if values or self._reads_mask else self
        except _Unlike:
            self._afresh(running, values)
            return
        if (issues := core.known.get(key)) is None and (issues := self._learn(running, values, key)) is None:
            return
        core.line = self._line
        for guarded, is_in_phase in issues:
            core.run(guarded, is_in_phase)

    def _key(self, core: Core, values: tuple[Any, ...]) -> Hashable:
        key: list[Hashable] = [self]
        if self._reads_mask:
            key += core.mask_words, core.counts_lanes, core.settings.get("saturation")
        for value in values:
            if type(value) is PlacedTile and value.keyed is value.ref:
                key.append(value.key)
            else:
                key.append(value if type(value) is Runtime else _key_of(value))
        return tuple(key)

    def _learn(self, running: Interpreter, values: tuple[Any, ...], key: Hashable) -> Issues | None:
        """Gives what is still to be issued, if it could be borrowed."""
        core, tiles = running.core, list[PlacedTile]()
        modes = self._reads_mask and (core.vector_mask, core.settings.get("saturation"))
        shared = modes, _key_without_tiles(values, tiles), anonymous(core, tiles)
        if lent := self._loans.get(shared):
            keep(core.known, key, issues := lent[0].taken_by(core, tiles))
            return issues
        probes = len(listed := core.recorder.probes.listed)
        issues = self._afresh(running, values)
        is_same = key is self or key == self._key(core, values)  # a split move may resize its source
        if is_same and len(listed) == probes:
            keep(core.known, key, issues)
            self._lend(shared, loan_of(issues, core, tiles))
        return None

    def transfer(self, running: Interpreter) -> None:
        """A load or store is the same at other offsets, but for where its window starts."""
        values, core = self._values_of(running), running.core
        first, second, *rest = values
        tile, tensor = (first, second) if type(first) is PlacedTile else (second, first)
        offsets = self._fixed[self._parts[2]] if self._parts[2] in self._fixed else rest.pop(0)
        try:
            others = tile is first, _layout_of(tile, tensor), *map(_key_of, rest)
        except _Unlike:
            self._afresh(running, values)
            return
        key = self, _key_of(tile), others
        issues, reach = core.known.get(key) or self._borrow_transfer(core, tile, key)
        if reach and (shift := reach.shift(tensor, offsets)) is not None:
            core.line = self._line
            core.run(*issues[0], shift)
            return
        issues = self._afresh(running, values)
        if reach := self._callee.reach(tile, tensor, offsets, self._arguments(values)[1].get("order")):
            keep(core.known, key, (issues, reach))
            self._lend((others, anonymous(core, [tile])), loan_of(issues, core, [tile]), reach)

    def _borrow_transfer(self, core: Core, tile: PlacedTile, key: tuple[Any, ...]) -> tuple[Issues, Any]:
        if not (lent := self._loans.get((key[2], anonymous(core, [tile])))):
            return [], None
        keep(core.known, key, borrowed := (lent[0].taken_by(core, [tile]), lent[1]))
        return borrowed

    def _lend(self, key: Hashable, loan: Loan | None, reach: Any = None) -> None:
        if loan:
            keep(self._loans, key, (loan, reach))

    def _afresh(self, running: Interpreter, values: tuple[Any, ...]) -> Issues:
        core: Core = running.core
        with core.noting() as issues:
            running.apply(self._node, self._callee, *self._arguments(values))
        return issues

    def _arguments(self, values: tuple[Any, ...]) -> tuple[list[Any], dict[str, Any]]:
        given = self._fixed | dict(zip(self._varying, values, strict=True))
        return [given[x] for x in self._node.args], {str(x.arg): given[x.value] for x in self._node.keywords}


def _prepared(first: Interpreter, node: ast.Call, callee: Any) -> Closure:
    if type(callee) is VectorFunction:
        return _Site(first, node, callee).issue
    if type(callee) is Builtin and callee.only_issues:
        return _Site(first, node, callee).issue
    has_places = len(node.args) == 3 and first.syntax.fixed.isdisjoint(node.args[:2])
    if type(callee) is Builtin and callee.reach and has_places:
        return _Site(first, node, callee).transfer
    if node.keywords or is_for_debugging(callee):
        return lambda running: running.call(node, callee)
    args_of = first.closures.several(node.args)
    if type(callee) is Builtin:
        return _direct(callee.function, args_of, first.syntax.lines[node])
    if type(callee) is FunctionType:
        source = first.core.launch.helper(callee)
        if source.syntax.is_positional and len(node.args) == len(source.syntax.positional):
            return _helping(source, args_of, first.syntax.lines[node], first.syntax.depths[node])
    return lambda running: running.apply(node, callee, args_of(running), {})


def _direct(function: Callable[..., Any], args_of: Closure, line: SourceLine) -> Closure:
    def call(running: Interpreter) -> Any:
        args, core = args_of(running), running.core
        core.line = line
        return function(core, *args)

    return call


def _helping(source: Source, args_of: Closure, line: SourceLine, depth: int) -> Closure:
    names = source.syntax.positional

    def call(running: Interpreter) -> Any:
        args, core = args_of(running), running.core
        core.line = line
        return KernelInterpreter(source, core).run(dict(zip(names, args, strict=True)), depth)

    return call


def _layout_of(tile: Any, tensor: Any) -> Hashable:
    """All of the tensor but where it starts."""
    if type(tile) is not PlacedTile or type(tensor) is not TensorValue or tensor.shape is None:
        raise _Unlike
    return tensor.window.memory, tensor.window[2:], tensor.steps, tensor.is_fractal


def _key_of(value: Any) -> Any:
    """Equal only for values that no function can tell apart."""
    kind = type(value)
    if kind is PlacedTile:
        return value.current_key()
    if kind is Runtime:
        return value
    if kind is tuple:
        return kind, *map(_key_of, value)
    if isinstance(value, int | float | np.generic):
        return exact(value)
    if isinstance(value, str | DType | Enum | None):
        return kind, value
    raise _Unlike


def _key_without_tiles(value: Any, tiles: list[PlacedTile]) -> Any:
    """They are added to `tiles`."""
    if type(value) is PlacedTile:
        tiles.append(value)
        return PlacedTile
    return tuple([_key_without_tiles(item, tiles) for item in value]) if type(value) is tuple else _key_of(value)
