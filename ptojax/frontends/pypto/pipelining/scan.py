"""Reads a kernel before it runs, as one kind of core sees it, to find its stages and the buffers that they use.

Both ends must agree on an event from the start. So, as with the vendor, an access counts even if no run reaches it.
"""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from types import FunctionType
from typing import Any, NamedTuple

from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.pypto.debugging import is_for_debugging
from ptojax.frontends.pypto.declarations import Builtin, TileType
from ptojax.frontends.pypto.faults import FAULTS, located
from ptojax.frontends.pypto.interpreter import Interpreter, Lazy, Return, Section
from ptojax.frontends.pypto.launch import LaunchState
from ptojax.frontends.pypto.limits import Budget
from ptojax.frontends.pypto.memory import TensorValue, TileGroup
from ptojax.frontends.pypto.pipelining.buffers import (
    UNKNOWN,
    Buffer,
    Slot,
    accesses,
    buffers_in,
    by_name,
    declared,
    either,
    is_known,
    library_name,
)
from ptojax.frontends.pypto.pipelining.config import is_stage
from ptojax.frontends.pypto.source import Source, VectorFunction
from ptojax.frontends.pypto.syntax import elif_of, stored_names
from ptojax.frontends.pypto.vector import VF_NAMESPACE
from ptojax.isa.record import Pipe
from ptojax.isa.vf.operation import Operation
from ptojax.trace.cores import CoreKind


class Call(NamedTuple):
    """Of a stage, in the kernel's own body."""

    node: ast.Call
    stage: Source
    kind: CoreKind
    around: tuple[ast.stmt, ...]
    """The loops, sections and run-time branches that hold it, the outermost first."""
    values: tuple[Any, ...]
    """What is known of its arguments."""
    accesses: dict[tuple[Buffer, bool, Pipe], None]


@dataclass
class Scan:
    """It stands in for a core."""

    launch: LaunchState
    budget: Budget
    line: SourceLine
    kind: CoreKind
    calls: dict[ast.Call, Call] = field(default_factory=dict)
    within: Call | None = None
    shared: list[Buffer] = field(default_factory=list)
    refusals: list[PtoError] = field(default_factory=list)
    faults: list[PtoError] = field(default_factory=list)
    """Errors that a run would meet too, if it came to their lines."""


class _Turn(NamedTuple):
    """A group's `next`, `current` or `previous`."""

    slot: Slot


class Scanner(Interpreter):
    """It follows constants, tiles and groups. Any other value is `UNKNOWN`, and both sides of a branch on one count."""

    core: Scan

    def __init__(self, source: Source, core: Scan) -> None:
        super().__init__(source, core)
        self._around: list[ast.stmt] = []
        self._results: list[Any] = []

    def result(self, arguments: dict[str, Any], depth: int = 0) -> Any:
        self.run(arguments, depth)
        return reduce(either, self._results) if self._results else None

    def block(self, body: list[ast.stmt]) -> None:
        for node in body:
            self.core.line = line = self.syntax.lines[node]
            try:
                self.statement(node)
            except FAULTS as error:
                self.core.faults.append(located(error, line))
                self.names |= dict.fromkeys(stored_names(node), UNKNOWN)

    def statement(self, node: ast.stmt) -> None:
        if isinstance(node, ast.For | ast.While):
            self._loop(node)
        elif isinstance(node, ast.With):
            if self.value(node.items[0].context_expr) != Section(False):
                with self._inside(node):
                    self.block(node.body)
        elif isinstance(node, ast.Return):
            self._results.append(node.value and self.value(node.value))
            if all(isinstance(x, ast.With) for x in self._around):
                raise Return(None)
        elif not isinstance(node, ast.Break | ast.Continue):
            super().statement(node)

    @contextmanager
    def _inside(self, node: ast.stmt) -> Iterator[None]:
        self._around.append(node)
        try:
            yield
        finally:
            self._around.pop()

    def _loop(self, node: ast.For | ast.While) -> None:
        """Its body is read again while its names come to stand for further buffers."""
        assigned, seen = self.syntax.assigned[node], set[tuple[str, Buffer]]()
        self.names |= {name: UNKNOWN for name in assigned if name in self.names and not buffers_in(self.names[name])}
        self.names |= dict.fromkeys(stored_names(node.target) if isinstance(node, ast.For) else (), UNKNOWN)
        while True:
            before = dict(self.names)
            seen |= {(name, x) for name in assigned for x in buffers_in(before.get(name))}
            self.budget.trip()
            with self._inside(node):
                self.block(node.body)
            self._merge(before)
            if all((name, x) in seen for name in assigned if name in before for x in buffers_in(self.names[name])):
                return

    def branch(self, node: ast.If) -> None:
        arm: ast.If | None = node
        before, ends, body = self.names, list[dict[str, Any]](), node.orelse
        while arm:
            if not is_known(condition := self.value(arm.test)):
                self.names = dict(before)
                with self._inside(node):
                    self.block(arm.body)
                ends.append(self.names)
                self.names = before
            elif self.truth(condition):
                body = arm.body
                break
            body, arm = arm.orelse, elif_of(arm)
        if not ends:
            self.block(body)
            return
        with self._inside(node):
            self.block(body)
        for names in ends:
            self._merge(names)

    def _merge(self, others: dict[str, Any]) -> None:
        self.names |= {name: either(self.names.get(name, x), x) for name, x in others.items()}

    def unpack(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple | ast.List) and (value is UNKNOWN or isinstance(value, Slot)):
            value = (value,) * len(target.elts)
        if not isinstance(target, ast.Attribute | ast.Subscript):
            super().unpack(target, value)

    def store(self, name: str, value: Any) -> None:
        if isinstance(value, Buffer) and not value.names:
            value.names.append(name)
        self.names[name] = value

    def load(self, name: str) -> Any:
        is_registers = name == "vf" and isinstance(self.source, VectorFunction) and name not in self.names
        return VF_NAMESPACE if is_registers else super().load(name)

    def truth(self, condition: Any) -> bool:
        return condition is UNKNOWN or super().truth(condition)

    def choose(self, condition: Any, then: Lazy, otherwise: Lazy) -> Any:
        if is_known(condition):
            return super().choose(condition, then, otherwise)
        return chosen if buffers_in(chosen := either(then(), otherwise())) else UNKNOWN

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Buffer | Slot) and name in TileGroup.members:
            return _Turn(Slot(buffers_in(owner)))
        if isinstance(owner, Slot) and name not in ("shape", "dtype", "valid_shape"):
            return owner  # a field of one named tuple or another
        return UNKNOWN if owner is UNKNOWN or isinstance(owner, Buffer | Slot) else super().attribute(owner, name)

    def item(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, Buffer | Slot):
            is_element = type(index) is tuple and not any(isinstance(part, slice) for part in index)
            return UNKNOWN if is_element else Slot(buffers_in(owner))
        if owner is UNKNOWN or isinstance(owner, TensorValue):
            return UNKNOWN
        if is_known(index):
            return super().item(owner, index)
        return reduce(either, owner) if buffers_in(owner) else UNKNOWN

    def binary(self, op: ast.AST, a: Any, b: Any) -> Any:
        return UNKNOWN if isinstance(op, ast.cmpop | ast.Pow) and not is_known((a, b)) else super().binary(op, a, b)

    def compute(self, op: str, a: Any, b: Any) -> Any:
        for pointer in (a, b):
            if isinstance(pointer, Slot | Buffer):
                return pointer
        return UNKNOWN if a is UNKNOWN or b is UNKNOWN else super().compute(op, a, b)

    def call(self, node: ast.Call, callee: Any) -> Any:
        if is_for_debugging(callee):
            return None
        args, kwargs = self.arguments(node)
        values, scan = (*args, *kwargs.values()), self.core
        if isinstance(callee, _Turn):
            return callee.slot
        if isinstance(callee, Operation):
            is_write = "store" in callee.name or "scatter" in callee.name
            self._note([(x, is_write, Pipe.V) for x in buffers_in(values)])
            return UNKNOWN
        if is_stage(callee) and scan.within:
            fault = f"the stage {scan.within.stage.name} calls another, which would get no events; unmark that one"
            scan.refusals.append(PtoError(fault, self.syntax.lines[node]))
        elif is_stage(callee) and self.source is scan.launch.variables.kernel:
            stage = scan.launch.helper(callee) if type(callee) is FunctionType else callee
            scan.within = scan.calls[node] = Call(node, stage, scan.kind, tuple(self._around), values, {})
            try:
                return self.apply(node, callee, args, kwargs)
            finally:
                scan.within = None
        takes_any = isinstance(callee, Builtin | FunctionType | Source) or callee is TileType
        is_followed = takes_any or (callee is not UNKNOWN and is_known(values))
        return self.apply(node, callee, args, kwargs) if is_followed else UNKNOWN

    def inline(self, source: Source, args: Sequence[Any], kwargs: dict[str, Any], depth: int) -> Any:
        return Scanner(source, self.core).result(self.bound(source, args, kwargs), depth)

    def call_builtin(self, builtin: Builtin, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name, given, scan = library_name(builtin), by_name(builtin, args, kwargs), self.core
        if name.startswith("section_"):
            return Section(name == f"section_{scan.kind}")
        if name == "make_tuple" or (builtin.is_scalar and is_known((*args, *kwargs.values()))):
            return super().call_builtin(builtin, args, kwargs)
        if name == "reinterpret":
            return given["tile"]
        if name in ("make_ptr", "addptr", "make_tensor") and buffers_in(given["ptr"]) and not given.get("depth"):
            return Slot(buffers_in(given["ptr"]))
        try:
            if name in ("make_tile", "make_tile_group", "make_tensor"):
                made = declared(name, given, scan.line)
                scan.shared += [x for x in buffers_in(made) if x.is_shared]
                return made
            self._note([*accesses(builtin, given)] if scan.within else [])
        except PtoError as error:
            has_events = any(given.get(key) is not None for key in ("fwd_ids", "bwd_ids"))
            is_ours = has_events or not name.startswith("make_")
            (scan.refusals if is_ours else scan.faults).append(error._at(scan.line))
        return UNKNOWN

    def _note(self, made: list[tuple[Buffer, bool, Pipe]]) -> None:
        if self.core.within:
            self.core.within.accesses.update(dict.fromkeys(x for x in made if x[0].is_group))
