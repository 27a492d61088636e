"""One core's part in a launch: issues the instructions of the tile ISA, with the mutexes of their tile groups."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import cycle, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ptojax.builder.calls import operands_of, select, writing
from ptojax.builder.core import Common, CoreBuilder, Prepared, keep
from ptojax.builder.tiles import unplaced
from ptojax.errors import Finding, PtoError, SourceLine
from ptojax.frontends.pypto.declarations import expect
from ptojax.frontends.pypto.launch import LaunchState
from ptojax.frontends.pypto.limits import Budget
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
from ptojax.frontends.pypto.scalars import converted, exact
from ptojax.isa.operands import Window
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.tile import FORMS
from ptojax.isa.tile.sync import GET_BUF, RLS_BUF
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.dtypes import I32, NUMBERS, DType
from ptojax.targets import MUTEX_IDS
from ptojax.trace.cores import CoreKind

_LOCKS = {key: (GET_BUF.pack(*key), RLS_BUF.pack(*key)) for key in product(Pipe, range(MUTEX_IDS))}


class Guarded(NamedTuple):
    """An instruction with its mutexes, ready to be issued as often as its line is reached."""

    instruction: Prepared | None
    locks: tuple[tuple[Operands, Operands], ...]
    """For each mutex, the operands that take it and those that release it."""


Issues: TypeAlias = list[tuple[Guarded, bool]]
"""Instructions in order, each with whether it is in phase."""


class Core(CoreBuilder):
    line: SourceLine

    def __init__(self, common: Common, number: int, launch: LaunchState, line: SourceLine) -> None:
        super().__init__(common, number)
        self.launch, self.line, self.budget = launch, line, Budget(launch.trips)
        self.known: dict[Hashable, Any] = {}
        """What earlier calls came to."""
        self._noted: Issues | None = None
        self._automatic_mutexes = cycle(reversed(range(MUTEX_IDS)))
        self._special: PlacedTile | None = None

    @property
    def special(self) -> PlacedTile:
        """A tile of its own stands for the AR register, so that vector functions can read and write it."""
        if self._special is None:
            self._special, mask = self.scratch((1, 8), I32), self.mask_words
            self.run(self._selected("TEXPANDS", (self._special, 0), {}, False))
            self.mask_words = mask
        return self._special

    def scratch(self, shape: tuple[int, int], dtype: DType) -> PlacedTile:
        return PlacedTile(self, unplaced(self, shape, dtype), dtype)

    def call(self, name: str, /, *args: Any, is_in_phase: bool = False, **kwargs: Any) -> None:
        """Use an intrinsic. As with the vendor, only the tiles given by position are locked.

        An accumulator that `is_in_phase` is put in order by its unit flag, in place of its mutexes.
        """
        key = (name, self.line, is_in_phase, *map(_key_of, args), *kwargs, *map(_key_of, kwargs.values()))
        try:
            guarded = self.known[key]
        except KeyError:
            keep(self.known, key, guarded := self._selected(name, args, kwargs, is_in_phase))
        except TypeError:  # a number that JAX is tracing has no hash
            guarded = self._selected(name, args, kwargs, is_in_phase)
        self.perform(guarded, is_in_phase)

    def issue(
        self, op: Instruction, operands: Operands, waits: tuple[int, ...] = (), is_in_phase: bool = False
    ) -> tuple[int, ...]:
        """As for any core, but the instruction is noted. The language has no events."""
        if self._noted is None:
            return super().issue(op, operands, waits, is_in_phase)
        self.perform(self.guarded(op, operands), is_in_phase)
        return ()

    def perform(self, guarded: Guarded, is_in_phase: bool = False) -> None:
        if self._noted is not None:
            self._noted.append((guarded, is_in_phase))
        self.run(guarded, is_in_phase)

    @contextmanager
    def noting(self) -> Iterator[Issues]:
        """Gives what is performed inside."""
        self._noted = []
        try:
            yield self._noted
        finally:
            self._noted = None

    def guarded(self, op: Instruction, operands: Operands, locked: Iterable[Any] = ()) -> Guarded:
        return Guarded(self.prepare(op, operands, self.concessions), _locks(op.pipe_of(operands, self.target), locked))

    def run(self, guarded: Guarded, is_in_phase: bool = False, shift: int = 0) -> None:
        instruction, locks = guarded
        if instruction:
            self.budget.idle = 0
            if locks:
                self.emit_locked(instruction, locks, is_in_phase, shift)
            else:
                self.emit(instruction, (), is_in_phase, shift)

    def automatic_mutex(self) -> int:
        """From the highest down, as kernels count up from 0. One that is used twice only orders more than it must."""
        return next(self._automatic_mutexes)

    def get(self, container: Any, position: int) -> Any:
        element, locks = _element(container, position), _locks(Pipe.S, [container])
        self.budget.idle = 0
        for lock, _ in locks:
            self.issue(GET_BUF, lock)
        value = self.read(element)
        for _, lock in locks:
            self.issue(RLS_BUF, lock)
        return value if element.dtype.is_float else Runtime(value)

    def set(self, container: Any, position: int, value: Any) -> None:
        element = _element(container, position)
        self.run(self.guarded(*writing(element, converted(value, element.dtype)), [container]))

    def report_missing_pipe(self, fault: str, owner: CoreKind) -> None:
        """The vendor's compiler refuses such a kernel, so it does not run here either."""
        message = f"{fault}; put it in pl.section_{owner}() [rule pipe]"
        self.recorder.report(Finding("constraint", "error", message, (self.line,)))

    def _selected(self, name: str, args: Any, kwargs: Mapping[str, Any], is_in_phase: bool) -> Guarded:
        op, given = select(FORMS[name], args, kwargs)
        locked = (x for x in args if not (is_in_phase and isinstance(x, PlacedTile) and x.space == "acc"))
        return self.guarded(op, operands_of(op, given), locked)


def _locks(pipe: Pipe, locked: Iterable[Any]) -> tuple[tuple[Operands, Operands], ...]:
    numbers = dict.fromkeys(number for tile in locked if type(tile) is PlacedTile for number in tile.mutexes)
    return tuple(_LOCKS[pipe, number] for number in numbers)


def _key_of(argument: Any) -> Any:
    """Equal only for arguments that make the same operand, which 0.0 and -0.0 do not."""
    kind = type(argument)
    if kind is PlacedTile:
        return argument.ref, argument.mutexes
    if kind is tuple:
        return tuple(map(_key_of, argument))
    return exact(argument) if isinstance(argument, (float, bool, np.generic)) else argument


def _element(container: Any, position: int) -> Window:
    element: Window = expect("the container", container, (PlacedTile, TensorValue), "a tile or tensor").element(
        position
    )
    if element.dtype not in NUMBERS:
        raise PtoError(f"{element.dtype} is only for storage, so a kernel's own code cannot read or write an element")
    return element
