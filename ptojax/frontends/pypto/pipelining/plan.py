"""A kernel's loops of stages, with their delays and events. A loop that can be given none is refused."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ptojax.errors import PtoError, SourceLine, counted
from ptojax.frontends.pypto.launch import LaunchState
from ptojax.frontends.pypto.limits import Budget, Trips
from ptojax.frontends.pypto.memory import TensorValue
from ptojax.frontends.pypto.pipelining.buffers import UNKNOWN, Buffer, Slot, buffers_in
from ptojax.frontends.pypto.pipelining.config import PipelineConfig
from ptojax.frontends.pypto.pipelining.events import Handover, Step, Unpaired, Use, handovers
from ptojax.frontends.pypto.pipelining.scan import Call, Scan, Scanner
from ptojax.frontends.pypto.syntax import Syntax


class Argument(NamedTuple):
    node: ast.expr
    names: set[str]
    """The kernel's own variables in it."""
    is_buffer: bool
    takes_a_turn: bool
    """It makes a call that gives a tile, so it is evaluated only when its stage runs."""
    is_kept_tile: bool
    """It names a tile that was taken from a group outside the loop."""
    slots: int
    """Those of a tensor, of which the stage is given its task's."""


class Stage(NamedTuple):
    step: Step
    section: ast.With
    call: ast.Call
    arguments: list[Argument]
    waits: list[Handover]
    sets: list[Handover]


class Pipeline(NamedTuple):
    loop: ast.For
    outermost: ast.For
    """Its tasks run on through all the loops around it, and it drains after this one."""
    stages: list[Stage]
    handovers: list[Handover]
    is_serial: bool
    late_names: list[tuple[str, SourceLine]]
    """Arguments that are assigned after a task has taken their values."""


def planned(launch: LaunchState, config: Any, parameters: Mapping[str, Any]) -> list[Pipeline]:
    kernel = launch.variables.kernel
    if not isinstance(config, PipelineConfig):
        raise PtoError(f"pipeline must be a pl.pipeline.PipelineConfig, not {config!r}", kernel.start)
    known = {name: x if x is None or isinstance(x, TensorValue) else UNKNOWN for name, x in parameters.items()}
    scans = [Scan(launch, Budget(Trips(launch.trips.most)), kernel.start, kind) for kind in ("cube", "vector")]
    for scan in scans:
        Scanner(kernel, scan).run(known)
    try:
        return _pipelines(scans, config, kernel.syntax, kernel.start)
    except Unpaired as error:
        cause = next((fault for scan in scans for fault in scan.faults), error)
        raise PtoError(cause._message, *cause._sources) from None


def _pipelines(scans: list[Scan], config: PipelineConfig, syntax: Syntax, start: SourceLine) -> list[Pipeline]:
    for refusal in (x for scan in scans for x in scan.refusals):
        raise refusal
    loops = dict[ast.For, list[Call]]()
    for call in sorted((x for scan in scans for x in scan.calls.values()), key=lambda x: _position(x.node)):
        if any(isinstance(x, ast.For) for x in call.around):
            loops.setdefault(_loop_of(call, syntax.lines[call.node]), []).append(call)
    if not loops:
        raise Unpaired("pl.jit(pipeline=...) needs a `for` loop in the kernel that calls a @pl.pipeline.stage", start)
    preloads = config.preload if isinstance(config.preload, tuple) else [config.preload] * len(loops)
    if len(preloads) != len(loops):
        fault = f"preload lists {counted(len(preloads), 'number')}"
        raise PtoError(f"{fault}, but the kernel has {counted(len(loops), 'loop')} of stages", start)
    used = {buffer for calls in loops.values() for call in calls for buffer, *_ in call.accesses}
    for buffer in (x for scan in scans for x in scan.shared if x not in used):
        raise Unpaired(f"{buffer.name} has fwd_ids or bwd_ids, but no stage of a loop uses it", buffer.line)
    for first, second in pairwise(loops.values()):
        if _outermost(first[0]) is _outermost(second[0]):
            lines = syntax.lines[second[0].node], syntax.lines[first[0].node]
            raise PtoError("these stages are in different loops, which must not have a loop around them both", *lines)
    each = zip(loops.items(), preloads, strict=True)
    return [_pipeline(loop, calls, 0 if config.sync_only else preload, syntax) for (loop, calls), preload in each]


def _position(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _outermost(call: Call) -> ast.For:
    return next(x for x in call.around if isinstance(x, ast.For))


def _loop_of(call: Call, line: SourceLine) -> ast.For:
    name = call.stage.name
    if any(isinstance(x, ast.If | ast.While) for x in call.around):
        raise PtoError(f"the stage {name} cannot stand in a `while`, or in an `if` on a run-time value", line)
    if not isinstance(call.around[-1], ast.With) or not isinstance(loop := call.around[-2], ast.For):
        raise PtoError(
            f"the stage {name} needs a pl.section_cube() or pl.section_vector() of its own in its loop", line
        )
    for node in ast.walk(call.stage.syntax.tree):
        if isinstance(node, ast.Return) and node.value:
            raise PtoError(f"{name} is a stage, so it cannot return a value", call.stage.syntax.lines[node])
    return loop


def _delay(position: int, preload: int) -> int:
    """The second stage is one trip behind the first. Each later one is `preload` behind the last on its own core."""
    return position // 2 * preload + position % 2 if preload else 0


def _pipeline(loop: ast.For, calls: list[Call], preload: int, syntax: Syntax) -> Pipeline:
    steps = [Step(i, x.stage.name, x.kind, _delay(i, preload), syntax.lines[x.node]) for i, x in enumerate(calls)]
    for first, second in pairwise(steps):
        if first.kind == second.kind:
            fault = f"{first.name} and {second.name} are both {first.kind} stages"
            raise PtoError(f"{fault}, but the cube and the vector cores must take turns", second.line, first.line)
    for position, call in enumerate(calls):
        if any(call.stage.function is earlier.stage.function for earlier in calls[:position]):
            raise PtoError(f"a loop can call the stage {call.stage.name} only once", steps[position].line)
    events = handovers([Use(step, *x) for step, call in zip(steps, calls, strict=True) for x in call.accesses])
    stages = []
    for step, call in zip(steps, calls, strict=True):
        section = call.around[-1]
        assert isinstance(section, ast.With)
        nodes = [*call.node.args, *(keyword.value for keyword in call.node.keywords)]
        arguments = [_argument(*x, syntax.own, syntax.assigned[loop]) for x in zip(nodes, call.values, strict=True)]
        waits, sets = [x for x in events if x.waiter.step == step], [x for x in events if x.setter.step == step]
        stages.append(Stage(step, section, call.node, arguments, waits, sets))
    late = [*_late_names(loop, stages, syntax)] if preload else []
    return Pipeline(loop, _outermost(calls[0]), stages, events, not preload, late)


def _argument(node: ast.expr, value: Any, own: set[str], assigned: Sequence[str]) -> Argument:
    is_tile = isinstance(value, Slot) and all(buffer.is_group for buffer in value.buffers)
    return Argument(
        node,
        names=own & {part.id for part in ast.walk(node) if isinstance(part, ast.Name)},
        is_buffer=bool(buffers_in(value)),
        takes_a_turn=bool(buffers_in(value)) and any(isinstance(part, ast.Call) for part in ast.walk(node)),
        is_kept_tile=is_tile and isinstance(node, ast.Name) and node.id not in assigned,
        slots=value.depth if isinstance(value, Buffer) and value.space == "gm" else 1,
    )


def _late_names(loop: ast.For, stages: list[Stage], syntax: Syntax) -> Iterator[tuple[str, SourceLine]]:
    stores = [x for x in ast.walk(loop) if isinstance(x, ast.Name | ast.Attribute) and isinstance(x.ctx, ast.Store)]
    for stage in stages:
        names = {name for argument in stage.arguments if not argument.is_buffer for name in argument.names}
        for store in (x for x in stores if _position(stages[0].section) < _position(x) < _position(stage.call)):
            if (name := ast.unparse(store)).partition(".")[0] in names:
                yield name, syntax.lines[store]
