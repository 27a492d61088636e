"""One core's part in a launch: issues the instructions of the tile ISA, with the mutexes of their tile groups."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np

from ptojax.errors import Finding, Kind, PtoError, SourceLine, dims
from ptojax.frontends.pypto.declarations import expect
from ptojax.frontends.pypto.launch import LaunchState
from ptojax.frontends.pypto.limits import Budget
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
from ptojax.frontends.pypto.printing import show
from ptojax.frontends.pypto.scalars import converted, exact
from ptojax.frontends.pypto.source import Source
from ptojax.frontends.pypto.vector_calls import call_vector_function
from ptojax.frontends.python import GlobalTensor, Tile
from ptojax.frontends.python.intrinsics import _operands, select
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.sizes import WHOLE
from ptojax.isa.tile import FORMS
from ptojax.isa.tile.queues import SET_VALUE
from ptojax.isa.tile.sync import GET_BUF, RLS_BUF
from ptojax.isa.vf.builder import FULL_VECTOR_MASK
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.dtypes import I32, NUMBERS
from ptojax.numerics.host import to_scalar
from ptojax.targets import MUTEX_IDS
from ptojax.trace.blame import on_line
from ptojax.trace.recorder import Stream

_FOLLOW_THEIR_SOURCE = ("SUM", "PROD", "MAX", "MIN", "ARGMAX", "ARGMIN")
_REDUCTIONS = {f"T{axis}{name}" for axis in ("ROW", "COL") for name in _FOLLOW_THEIR_SOURCE}
_LACKING = {"cube": (Pipe.V, Pipe.MTE3), "vector": (Pipe.M, Pipe.MTE1, Pipe.FIX)}
_LOCKS = {key: (GET_BUF.pack(*key), RLS_BUF.pack(*key)) for key in product(Pipe, range(MUTEX_IDS))}


class Use(NamedTuple):
    """An instruction that is ready to be issued, as often as its line is reached."""

    op: Instruction
    operands: Operands
    locks: tuple[tuple[Operands, Operands], ...] = ()
    """For each mutex, the operands that take it and those that release it."""


class Core:
    def __init__(self, stream: Stream, launch: LaunchState, line: SourceLine, kind: str | None) -> None:
        """`kind` is "cube" or "vector". A kernel with no section has none, and may use every pipe."""
        self.stream, self.launch, self.core_id = stream, launch, stream.core_id
        self.line = line
        """The line that is being interpreted."""
        self.mask_words, self.counts_lanes = (-1, -1), False
        self.budget = Budget(launch.trips)
        self.uses: dict[Hashable, Use] = {}
        self._emit, self._number = stream.recorder.emit, stream.core
        self._kind, self._automatic_mutexes = kind, cycle(reversed(range(MUTEX_IDS)))
        self._special: PlacedTile | None = None
        self._last_in_phase: dict[int, tuple[int]] = {}

    @property
    def vector_mask(self) -> int:
        high, low = (word % 2**64 for word in self.mask_words)
        return FULL_VECTOR_MASK >> max(128 - low, 0) if self.counts_lanes else high << 64 | low

    @property
    def special(self) -> PlacedTile:
        """A tile of its own stands for the AR register, so that vector functions can read and write it."""
        if self._special is None:
            self._special = self.scratch((1, 8), I32)
            self.issue("TEXPANDS", self._special, 0)
        return self._special

    def scratch(self, shape: tuple[int, int], dtype: Any) -> PlacedTile:
        with on_line(self.line):
            return PlacedTile(Tile(shape, dtype), dtype)

    def issue(self, name: str, /, *args: Any, in_phase: PlacedTile | None = None, **kwargs: Any) -> None:
        """Use an intrinsic. As with the vendor, only the tiles given by position are locked.

        `in_phase` is an accumulator whose uses the chip's unit flags put in order, in place of its mutexes.
        """
        key = (name, self.line, in_phase is None, *map(_key_of, args), *kwargs, *map(_key_of, kwargs.values()))
        try:
            use = self.uses[key]
        except KeyError:
            use = self.uses[key] = self._prepared(name, args, kwargs, in_phase)
        except TypeError:  # a number that JAX is tracing has no hash
            use = self._prepared(name, args, kwargs, in_phase)
        if in_phase is None:
            self.emit(use)
        else:
            address = in_phase.ref.start
            self._last_in_phase[address] = (self.emit(use, self._last_in_phase.get(address, ())),)

    def emit(self, use: Use, waits: tuple[int, ...] = ()) -> int:
        emit, number, line = self._emit, self._number, self.line
        self.budget.idle = 0
        for lock, _ in use.locks:
            emit(number, GET_BUF, lock, line, ())
        event = emit(number, use.op, use.operands, line, waits)
        for _, lock in use.locks:
            emit(number, RLS_BUF, lock, line, ())
        return event

    def use(self, op: Instruction, operands: Operands, locked: Iterable[Any] = ()) -> Use:
        pipe = op.pipe_of(operands)
        if self._kind and pipe in _LACKING[self._kind] and op.cost_class != "sync":
            other = next(kind for kind in _LACKING if kind != self._kind)
            raise PtoError(f"{op} here needs {pipe}, which a {self._kind} core lacks; put it in pl.section_{other}()")
        numbers = dict.fromkeys(number for tile in locked if type(tile) is PlacedTile for number in tile.mutexes)
        return Use(op, operands, tuple(_LOCKS[pipe, number] for number in numbers))

    def automatic_mutex(self) -> int:
        """From the highest down, as kernels count up from 0. One that is used twice only orders more than it must."""
        return next(self._automatic_mutexes)

    def read(self, container: Any, position: int) -> Any:
        element = _element(container, position)
        self.budget.idle = 0
        locks = [_LOCKS[Pipe.S, number] for number in getattr(container, "mutexes", ())]
        for lock, _ in locks:
            self.emit(Use(GET_BUF, lock))
        value = self.stream.recorder.read(self._number, element, self.line)
        for _, lock in locks:
            self.emit(Use(RLS_BUF, lock))
        return value if element.dtype.is_float else Runtime(value)

    def write(self, container: Any, position: int, value: Any) -> None:
        element = _element(container, position)
        number = Scalar(element.dtype, to_scalar("the value", converted(value, element.dtype), element.dtype))
        self.emit(self.use(SET_VALUE, SET_VALUE.pack(element, number), [container]))

    def warn(self, kind: Kind, message: str, line: SourceLine | None = None) -> None:
        self.stream.recorder.report(Finding(kind, "warning", message, (line or self.line,)))

    def call_vector_function(self, source: Source, arguments: Mapping[str, Any], depth: int) -> None:
        call_vector_function(self, source, arguments, depth)

    def watch(self, line: SourceLine, values: Mapping[str, Any]) -> None:
        self.line = line
        for name, value in values.items():
            if not isinstance(value, TensorValue):
                show(self, f"{line}, {self.core_id}: {name}", value)

    def _prepared(self, name: str, args: Any, kwargs: Mapping[str, Any], in_phase: PlacedTile | None) -> Use:
        op, given = select(FORMS[name], list(map(_as_operand, args)), {k: _as_operand(x) for k, x in kwargs.items()})
        locked = (x for x in args if not (in_phase and isinstance(x, PlacedTile) and x.space == "acc"))
        operands = self._agreeing(op, _operands(op, given))
        # The recorder is quickest with operands that it has met, as the very same object.
        return self.use(op, self.launch.operands.setdefault((op, operands), operands), locked)

    def _agreeing(self, op: Instruction, operands: Operands) -> Operands:
        """The vendor builds without assertions, so one tile's valid shape decides how much of the others is used."""
        if op.name in _REDUCTIONS:
            known = {**op.sizes(operands), "rows": operands.src.valid[0], "cols": operands.src.valid[1]}
        else:
            known = op.sizes(operands)
        for name, extent in op.shaped:
            if not isinstance(tile := getattr(operands, name), TileRef):
                continue
            sizes = zip(extent, tile.valid, strict=True)
            valid = tuple(have if size.is_loose or size is WHOLE else size.of(known) for size, have in sizes)
            if valid != tile.valid and valid[0] <= tile.shape[0] and valid[1] <= tile.shape[1]:
                fault = f"the valid shape of {name} is {dims(tile.valid)}, but {dims(valid)} of it is used"
                self.warn("constraint", f"{op} on {self.stream.recorder.target}: {fault} [rule valid-shape]")
                operands = operands._replace(**{name: tile._replace(valid=(valid[0], valid[1]))})
        return operands


def _key_of(argument: Any) -> Any:
    """Equal only for arguments that make the same operand, which 0.0 and -0.0 do not."""
    kind = type(argument)
    if kind is PlacedTile:
        return argument.ref, argument.mutexes
    if kind is tuple:
        return tuple(map(_key_of, argument))
    return exact(argument) if isinstance(argument, (float, bool, np.generic)) else argument


def _as_operand(argument: Any) -> Any:
    if isinstance(argument, Window):
        return GlobalTensor(argument)
    return argument.as_tile() if isinstance(argument, PlacedTile) else argument


def _element(container: Any, position: int) -> Window:
    element: Window = expect("the container", container, (PlacedTile, TensorValue), "a tile or tensor").element(
        position
    )
    if element.dtype not in NUMBERS:
        raise PtoError(f"{element.dtype} is only for storage, so a kernel's own code cannot read or write an element")
    return element
