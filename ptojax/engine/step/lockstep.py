"""Runs one trace on many cases at once: each step is one copy, or one compiled call, for all of them.

Addresses stay on the host, tiles are padded to their types' shapes, and valid sizes are operands. So the compiled code
depends only on the instructions and their tiles' types, and tensors of every shape share it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ptojax.engine.step.actions import Function, function_of, shared_actions
from ptojax.engine.step.bodies import as_bits, retyped
from ptojax.engine.step.case_memories import CaseMemories, Place
from ptojax.engine.step.code_slots import code_slot
from ptojax.engine.step.memory import Access, access_to
from ptojax.errors import PtoError
from ptojax.isa.effects import steps_of
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Memory, Region
from ptojax.isa.steps import Mode, Step
from ptojax.numerics.bits import Value, corner, keep
from ptojax.numerics.host import is_traced, to_numpy
from ptojax.numerics.int64 import halved
from ptojax.trace.table import Instrs, Row

_BYTES_PER_OPERAND, _BYTES_ON_CHIP = 1 << 20, 1 << 27
"""Over all the cases that run at once."""
_EXACT_WIDTHS = 16


class _Action(NamedTuple):
    step: Step
    function: Function | None
    reads: list[Place | NDArray[Any] | int]
    """A scalar is an array if all cases have the same, and otherwise its position among those that vary."""
    writes: list[Place]


class Lockstep:
    def __init__(self, instrs: Instrs, mode: Mode) -> None:
        self.varying: list[Scalar] = []
        """The scalars that JAX was tracing. `run` takes their values for each case."""
        self._instrs = instrs
        self._actions = {row: self._actions_of(row, mode) for row in instrs.distinct_rows()}
        self.prints = any(x.step.is_output for actions in self._actions.values() for x in actions)
        places = {row: _places(actions) for row, actions in self._actions.items()}
        self._expiring = instrs.last_uses(lambda row: (x.memory for x in places[row] if not x.access.is_global))
        furthest: defaultdict[Row, int] = defaultdict(int)
        for _, row, _, offset in instrs.uses():
            furthest[row] = max(furthest[row], offset)
        self._ends: defaultdict[Memory, int] = defaultdict(int)
        boxes: defaultdict[Memory, int] = defaultdict(int)
        for row, offset in furthest.items():
            for memory, access in places[row]:
                self._ends[memory] = max(self._ends[memory], access.end + offset * access.is_global)
                boxes[memory] = max(boxes[memory], prod(access.region.box) * access.word.itemsize)
        on_chip = sum(self._ends[x] + boxes[x] for memories in self._expiring.values() for x in memories)
        self._most_cases = max(
            min(_BYTES_PER_OPERAND // max([1, *boxes.values()]), _BYTES_ON_CHIP // (on_chip or 1)), 1
        )

    def width(self, cases: int) -> int:
        """How many to run at once. Each width is compiled apart, so all but the least are powers of two."""
        most = 1 << self._most_cases.bit_length() - 1
        return min(cases if cases < _EXACT_WIDTHS else 1 << (cases - 1).bit_length(), most)

    def run(
        self,
        tensors: Mapping[Memory, NDArray[Any]],
        scalars: Sequence[NDArray[Any]],
        results: Sequence[Memory],
        cases: int,
        width: int,
    ) -> list[NDArray[Any]]:
        """Each scalar and result has a row for each case. So has each tensor, or else one row for all."""
        memories = CaseMemories(cases, width, self._ends, tensors, results)
        for time, row, _, offset in self._instrs.uses():
            for action in self._actions[row]:
                given = [scalars[x] if isinstance(x, int) else x for x in action.reads]
                if action.function:
                    _compute(action, action.function, given, offset, memories)
                elif isinstance(source := given[0], Place):
                    memories.copy(source, action.writes[0], offset)
                else:
                    memories.fill(action.writes[0], offset, source)
            for memory in self._expiring.get(time, ()):
                memories.free(memory)
        return [memories.tensor(memory, tensors[memory]) for memory in results]

    def _actions_of(self, row: Row, mode: Mode) -> list[_Action]:
        try:
            shared, memories = shared_actions(row, mode, "a scalar varies")
        except PtoError:  # then the steps are this row's own
            return [self._own_action(step, row) for step in steps_of(row.op, row.operands, mode)]
        return [
            _Action(
                action.step,
                action.function,
                [
                    Place(memories[number], x) if isinstance(x, Access) else x[None]
                    for x, number in zip(action.reads, sources, strict=True)
                ],
                [Place(memories[number], x) for x, number in zip(action.writes, destinations, strict=True)],
            )
            for action, sources, destinations in shared
        ]

    def _own_action(self, step: Step, row: Row) -> _Action:
        reads = [self._scalar(x) if isinstance(x, Scalar) else _place(x) for x in step.reads]
        return _Action(step, function_of(step, row), reads, [*map(_place, step.writes)])

    def _scalar(self, scalar: Scalar) -> NDArray[Any] | int:
        if not is_traced(scalar.value):
            return to_numpy(scalar.value)[None]
        self.varying.append(scalar)
        return len(self.varying) - 1


def _place(region: Region) -> Place:
    return Place(region.memory, access_to(region))


def _places(actions: list[_Action]) -> list[Place]:
    return [x for action in actions for x in (*action.reads, *action.writes) if isinstance(x, Place)]


def _compute(
    action: _Action, function: Function, given: list[Place | NDArray[Any]], offset: int, memories: CaseMemories
) -> None:
    step, width = action.step, memories.width
    bits = [memories.padded(x, offset) if isinstance(x, Place) else _padded_scalars(x, width) for x in given]
    sizes = np.array([*(size for x in step.writes for size in x.valid), *step.sizes], np.int32)
    operands = [sizes, *(halved(x) if isinstance(x, np.ndarray) else x for x in bits)]
    code = code_slot((function, width, len(sizes))).built(partial(_compiled, function, width), operands)
    results = code(*operands)
    if step.faults and (faults := to_numpy(jax.block_until_ready(results.pop()))[: memories.cases]).any():
        message, line = step.faults[int(faults[faults != 0][0]) - 1]
        raise PtoError(message, *filter(None, [line]))
    for place, value in zip(action.writes, results, strict=True):
        memories.write(place, offset, value)


def _padded_scalars(scalars: NDArray[Any], width: int) -> NDArray[Any]:
    return np.resize(scalars.view(f"u{scalars.itemsize}"), (width, *scalars.shape[1:]))


def _compiled(function: Function, width: int, operands: list[Any]) -> Any:
    """From padded values to padded values. The cases share the sizes: two for each result, and then the step's own."""

    def one_case(sizes: Array, *bits: Value) -> list[Value]:
        values = (retyped(x, kind.dtype) for x, kind in zip(bits, function.operands, strict=True))
        computed = function.bound(*values, *sizes[2 * len(function.results) :])
        results = [*computed] if isinstance(computed, tuple) else [computed]
        for at, (dtype, box) in enumerate(function.results):
            results[at] = keep(corner(box, *sizes[2 * at : 2 * at + 2]), as_bits(results[at], dtype, box))
        return results

    return (
        jax.jit(jax.vmap(one_case, (None, *[0] * len(function.operands)), axis_size=width)).lower(*operands).compile()
    )
