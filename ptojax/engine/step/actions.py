"""Steps that are ready to run. The cores of a launch, and later launches, share all but the numbers of the memories."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from string import digits
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step.code_slots import code_slot
from ptojax.engine.step.memory import Access, Memories, access_to, concrete
from ptojax.errors import PtoError
from ptojax.isa.effects import steps_of
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.regions import Memory
from ptojax.isa.simt.call import SIMT
from ptojax.isa.steps import Bound, Mode, Step, jitted
from ptojax.isa.vf.addresses import reach
from ptojax.isa.vf.call import VF
from ptojax.numerics.dtypes import DType
from ptojax.numerics.host import to_numpy
from ptojax.numerics.int64 import halved
from ptojax.trace.table import Row


class Operand(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Function:
    """A step's pure function, with the types that it is compiled for."""

    bound: Bound
    operands: tuple[Operand, ...]
    results: tuple[Operand, ...]
    can_fail: bool
    register_instructions: int


_function = lru_cache(maxsize=4096)(Function)


@dataclass(frozen=True, eq=False, slots=True)
class Action:
    step: Step
    function: Function | None
    reads: tuple[Access | NDArray[Any], ...]
    writes: tuple[Access, ...]
    register_work: int
    """How many register instructions it runs."""


class Placed(NamedTuple):
    """An action, with the number of the memory of each read and each write. A scalar has -1."""

    action: Action
    sources: tuple[int, ...]
    destinations: tuple[int, ...]


def placed_actions(row: Row, mode: Mode, memories: Memories, refusal: str) -> list[Placed]:
    prepared, places = shared_actions(row, mode, refusal)
    numbers = [*map(memories.number, places), -1]
    return [
        Placed(action, tuple([numbers[x] for x in sources]), tuple([numbers[x] for x in destinations]))
        for action, sources, destinations in prepared
    ]


def shared_actions(row: Row, mode: Mode, refusal: str) -> tuple[list[Placed], list[Memory]]:
    """Those of any row like it, and the memories for which their numbers stand in this one."""
    op, places = row.op, dict[Memory, int]()
    if op.effects is None and (op.meaning is None or op.binds):
        return [], []
    likeness = op, mode, _likeness(row.operands, places, refusal)
    return _prepared(_Example(likeness, row, mode, places)), [*places]


def _likeness(operands: tuple[Any, ...], places: dict[Memory, int], refusal: str) -> tuple[Any, ...]:
    """All that the steps depend on. It numbers the memories, in `places`, as it meets them."""
    found: list[Any] = []
    for given in operands:
        kind = type(given)
        if kind is TileRef:
            place = places.setdefault(given.memory, len(places)), given.memory.space, given.name.rstrip(digits)
            found.append((place, given[2:]))
        elif kind is Window:
            found.append((places.setdefault(given.memory, len(places)), given.memory._replace(core=None), given[1:]))
        elif kind is Scalar:
            value = given.value if type(given.value) is np.ndarray else concrete(given.value, refusal)
            found.append((given.dtype, value.dtype, value.shape, value.tobytes()))
        else:
            found.append(_likeness(given, places, refusal) if kind is tuple else given)
    return tuple(found)


@dataclass(unsafe_hash=True, slots=True)
class _Example:
    """A row, which stands for all that are like it."""

    likeness: Hashable
    row: Row = field(compare=False)
    mode: Mode = field(compare=False)
    places: dict[Memory, int] = field(compare=False)


@lru_cache(maxsize=4096)
def _prepared(example: _Example) -> list[Placed]:
    """With the example's own numbers for the memories."""
    row, places = example.row, example.places
    return [
        Placed(
            _action(step, row),
            tuple(-1 if isinstance(x, Scalar) else places[x.memory] for x in step.reads),
            tuple(places[x.memory] for x in step.writes),
        )
        for step in steps_of(row.op, row.operands, example.mode)
    ]


def _action(step: Step, row: Row) -> Action:
    reads = tuple(to_numpy(x.value) if isinstance(x, Scalar) else access_to(x) for x in step.reads)
    work = reach(row.operands.program, step.sizes).executed if row.op is VF else 0
    return Action(step, function_of(step, row), reads, tuple(map(access_to, step.writes)), work)


def function_of(step: Step, row: Row) -> Function | None:
    operands = tuple(Operand(x.dtype, np.shape(x.value) if isinstance(x, Scalar) else x.box) for x in step.reads)
    results = tuple(Operand(x.dtype, x.box) for x in step.writes)
    length = len(row.operands.program.instructions) if row.op in (VF, SIMT) else 0
    return _function(step.function, operands, results, bool(step.faults), length) if step.function else None


def perform(placed: Placed, offset: int, memories: Memories) -> None:
    action, sources, destinations = placed
    if action.function:
        results = _compute(action, action.function, _operands(placed, offset, memories))
    elif isinstance(source := action.reads[0], Access):
        bits = memories.read(sources[0], source, offset, source.region.valid)
        results = [bits.copy() if sources == destinations else bits]
    else:
        results = [source]
    for result, target, number in zip(results, action.writes, destinations, strict=True):
        memories.write(number, target, offset, result.view(target.word))


def _operands(placed: Placed, offset: int, memories: Memories) -> list[NDArray[Any]]:
    return [
        memories.read(number, x, offset, x.region.box).view(x.region.dtype.numpy) if isinstance(x, Access) else x
        for x, number in zip(placed.action.reads, placed.sources, strict=True)
    ]


def _compute(action: Action, function: Function, arrays: list[NDArray[Any]]) -> list[NDArray[Any]]:
    step = action.step
    operands = [*map(halved, arrays), *map(np.int32, step.sizes)]
    # Compiled ahead of time, it gives concrete results even while a caller's `jit` is tracing something else.
    results = code_slot(function).call(lambda given: jitted(function.bound).lower(*given).compile(), operands)
    if step.is_output:
        jax.effects_barrier()
    if step.faults and (fault := results.pop()):
        message, line = step.faults[int(fault) - 1]
        raise PtoError(message, *filter(None, [line]))
    # JAX may hand an operand back as a result, which the first write could change.
    return [x.copy() if any(np.may_share_memory(x, array) for array in arrays) else x for x in results]
