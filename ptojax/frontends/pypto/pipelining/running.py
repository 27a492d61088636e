"""Runs a pipelined kernel's own body. A stage works on an earlier trip's task, between its waits and its sets."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ptojax.builder.signals import CrossCoreMode, cross_core
from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.pypto.call_sites import KernelInterpreter
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.interpreter import Break, Continue, Range, Return
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
from ptojax.frontends.pypto.pipelining.events import Handover, Step
from ptojax.frontends.pypto.pipelining.plan import Argument, Pipeline, Stage
from ptojax.frontends.pypto.scalars import exact
from ptojax.frontends.pypto.source import Source
from ptojax.frontends.pypto.structs import Array, Record, Struct, copied
from ptojax.numerics.host import ARRAY_TYPES

_CARRIED: tuple[Any, ...] = (int, float, np.generic, Struct, Array, *ARRAY_TYPES)
"""What a task takes with it, besides a tile from outside the loop. The rest is read when its stage runs."""
_JUMP = "`break` and `continue` can come only before a loop's first stage, or after its last"


class PipelinedInterpreter(KernelInterpreter):
    def __init__(self, source: Source, core: Core, pipelines: Sequence[Pipeline]) -> None:
        super().__init__(source, core)
        self._pipelines = {pipeline.outermost: pipeline for pipeline in pipelines}
        self._by_section = {stage.section: stage for pipeline in pipelines for stage in pipeline.stages}
        self._by_call = {stage.call: stage for stage in self._by_section.values()}
        self._pipeline = pipelines[0]
        self._trip, self._is_amid_trip = 0, False
        self._sections = 0
        """How often it has come to a stage, on any core's behalf."""
        self._tasks: dict[int, dict[ast.expr, Any]] = {}
        """For each that is under way, the arguments of this core's stages."""

    def count(self, node: ast.For, name: str, bounds: Range) -> None:
        if not (pipeline := self._pipelines.get(node)):
            super().count(node, name, bounds)
            return
        self._pipeline, self._trip, line = pipeline, 0, self.syntax.lines[node]
        for late, source in pipeline.late_names:
            fault = f"a task takes its arguments before its first stage, so this change of {late} reaches only the next"
            self.core.warn("constraint", f"{fault} [rule pipeline]", source)
        for handover in pipeline.handovers:
            for task in range(handover.lag):
                self._event("set_cross_core", handover, task, line)
        try:
            super().count(node, name, bounds)
            while self._tasks:
                self.budget.trip()
                for stage in pipeline.stages:
                    self._run(stage)
                self._end_trip()
        except Return:
            raise PtoError("`return` would leave the pipeline undrained; use `break`", self.core.line) from None
        except (Break, Continue):
            raise PtoError(_JUMP, self.core.line) from None
        for handover in pipeline.handovers:
            for task in range(handover.lag):
                self._event("wait_cross_core", handover, task, line)

    def trip(self, body: list[ast.stmt]) -> bool:
        goes_on = super().trip(body)
        if self._is_amid_trip and body is self._pipeline.loop.body:
            raise PtoError(_JUMP, self.core.line)
        return goes_on

    def kernel_statement(self, node: ast.stmt) -> None:
        if not (isinstance(node, ast.With) and (stage := self._by_section.get(node))):
            super().kernel_statement(node)
            return
        if stage is self._pipeline.stages[0]:
            self._tasks[self._trip], self._is_amid_trip = {} if self._pipeline.is_serial else self._taken(), True
        self._run(stage)
        if stage is self._pipeline.stages[-1]:
            self._end_trip()

    def _end_trip(self) -> None:
        self._tasks.pop(self._trip - self._pipeline.stages[-1].step.delay, None)
        self._trip, self._is_amid_trip = self._trip + 1, False

    def _taken(self) -> dict[ast.expr, Any]:
        """The stages of a task share one copy of a struct."""
        copies, taken = dict[int, tuple[Any, Any]](), {}
        for stage in (x for x in self._pipeline.stages if self._is_ours(x.step)):
            for argument in (x for x in stage.arguments if not x.takes_a_turn):
                if all(name in self.names for name in argument.names):
                    value = self._value_for(stage, argument)
                    taken[argument.node] = copies.setdefault(id(value), (value, copied(value)))[1]
        return taken

    def _value_for(self, stage: Stage, argument: Argument) -> Any:
        self.core.line = stage.step.line
        return self.value(argument.node)

    def _is_ours(self, step: Step) -> bool:
        return self.core.core_id.kind in (None, step.kind)

    def _run(self, stage: Stage) -> None:
        if self._is_ours(stage.step) and self._trip - stage.step.delay in self._tasks:
            is_serial = self._pipeline.is_serial
            self._events("wait_cross_core", stage, () if is_serial else stage.waits)
            self._mark(2 * (self._sections - stage.step.delay * len(self._pipeline.stages)) + 1)
            self.block(stage.section.body)
            self._events("set_cross_core", stage, () if is_serial else stage.sets)
        self._sections += 1
        self._mark(2 * self._sections)

    def _mark(self, rank: int) -> None:
        """Tell `check` where in the source's order the next instructions stand. A stage has an odd rank."""
        if not self._pipeline.is_serial:
            table = self.core.recorder.table
            table.source_order.append((len(table), self.core.number, rank))

    def first_call(self, node: ast.Call) -> Any:
        return self.call(node, self.value(node.func)) if node in self._by_call else super().first_call(node)

    def call(self, node: ast.Call, callee: Any) -> Any:
        """Without delays, the vendor puts the events around the call, and not around its whole section."""
        if not (stage := self._by_call.get(node)):
            return super().call(node, callee)
        values, is_serial = [self._given(stage, x) for x in stage.arguments], self._pipeline.is_serial
        kwargs = {str(x.arg): value for x, value in zip(node.keywords, values[len(node.args) :], strict=True)}
        self._events("wait_cross_core", stage, stage.waits if is_serial else ())
        self.apply(node, callee, values[: len(node.args)], kwargs)
        self._events("set_cross_core", stage, stage.sets if is_serial else ())
        return None

    def _given(self, stage: Stage, argument: Argument) -> Any:
        task, node = self._trip - stage.step.delay, argument.node
        taken = self._tasks[task]
        if node in taken and (argument.is_kept_tile or isinstance(taken[node], _CARRIED)):
            return taken[node]
        value = self._value_for(stage, argument)
        if isinstance(value, _CARRIED) and not self._pipeline.is_serial:
            raise PtoError(f"a task takes its arguments before its first stage, where {ast.unparse(node)} has no value")
        if stage.step.delay and node in taken and not _is_same(value, taken[node]):
            fault = f"{stage.step.name} works on an earlier trip's task, but gets {ast.unparse(node)} as it is now"
            self.core.warn("constraint", f"{fault}; make it in the stage, from numbers [rule pipeline]")
        return _slot(value, task % argument.slots) if argument.slots > 1 else value

    def _events(self, name: str, stage: Stage, handovers: Sequence[Handover]) -> None:
        for handover in handovers:
            self._event(name, handover, self._trip - stage.step.delay, stage.step.line)

    def _event(self, name: str, handover: Handover, task: int, line: SourceLine) -> None:
        use = handover.setter if name == "set_cross_core" else handover.waiter
        if self._is_ours(use.step):
            self.core.line = line
            cross_core(self.core, name, use.pipe, handover.ids[task % len(handover.ids)], CrossCoreMode.INTRA_BLOCK)


def _slot(tensor: TensorValue, number: int) -> TensorValue:
    window = tensor.window
    size = max(count * stride for count, stride in zip(window.shape, window.strides, strict=True))
    return replace(tensor, window=window._replace(start=window.start + number * size))


def _is_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple | Record):
        return len([*a]) == len([*b]) and all(map(_is_same, a, b))
    if isinstance(a, PlacedTile):
        return bool((a.space, a.ref.start) == (b.space, b.ref.start))
    if isinstance(a, TensorValue):
        return bool(a.window == b.window)
    return exact(a) == exact(b) if isinstance(a, float | np.generic) else isinstance(a, ARRAY_TYPES) or bool(a == b)
