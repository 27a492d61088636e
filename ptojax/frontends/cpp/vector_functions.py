"""Makes a vector function of the register calls in one `__VEC_SCOPE__`."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ptojax.errors import PtoError
from ptojax.frontends.cpp.addresses import GLOBAL, LOCATION_BYTES, PLACED, UNPLACED_BYTES
from ptojax.frontends.cpp.choices import Choice
from ptojax.frontends.cpp.numbers import converted
from ptojax.frontends.cpp.operands import Pointer as Address
from ptojax.frontends.cpp.register_calls import (
    MEANINGS,
    Constant,
    RegisterCall,
    Variable,
    count_results,
    options_of,
    read_first,
    reads_results,
)
from ptojax.frontends.cpp.rolling import Piece, Repeat, rolled
from ptojax.isa.record import Operands
from ptojax.isa.regions import round_up
from ptojax.isa.vf.addresses import reach
from ptojax.isa.vf.builder import UNDEFINED, Builder, MaskOf, Pointer
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.integers import Expr, Integer
from ptojax.isa.vf.ops import OPERATIONS
from ptojax.isa.vf.ops.casts import BITCAST
from ptojax.isa.vf.program import first_equal
from ptojax.isa.vf.record import Mask, Register
from ptojax.numerics.dtypes import U8, DType
from ptojax.targets import BLOCK_BYTES, LOCATIONS


class VectorFunction(NamedTuple):
    operands: Operands
    """They lack their tiles."""
    spans: tuple[tuple[int, int], ...]
    """The address and the bytes of each tile. Pointers have no ends, so a tile is what the function touches."""


_VEC = PLACED + LOCATIONS.index("vec") * LOCATION_BYTES
_LARGEST_COUNTED = 1 << 24
"""A loop may compute an integer below this, without leaving 32 bits on its way."""


class _Slot(NamedTuple):
    """Stands for an integer that may change from trip to trip. With a `base`, it counts bytes from that address."""

    base: int | None


def vector_function(calls: Sequence[RegisterCall]) -> VectorFunction:
    pieces = rolled(map(_piece, calls))
    spans = _spans(_Writer(calls, ()).written(pieces))
    return VectorFunction(_Writer(calls, [start for start, _ in spans]).written(pieces), spans)


def _piece(call: RegisterCall) -> Piece:
    name, line, operands = call
    form: list[Any] = []
    integers, rest = list[int](), iter(operands)
    for operand in rest:
        if isinstance(operand, Address):
            offset = next(rest, None)
            if name not in ("vlds", "vsts"):
                raise PtoError(f"{name} takes registers, not pointers", line)
            if not isinstance(offset, int) or operand.dtype is None:
                raise PtoError(f"{name} takes a pointer to elements, and then an offset in those", line)
            # A cast to an alias of a __ubuf__ pointer leaves its address as the kernel wrote it.
            address = operand.address + _VEC * (0 <= operand.address < LOCATION_BYTES)
            if GLOBAL <= address < PLACED:
                raise PtoError(f"{name} reaches only vec memory, not global memory", line)
            form.append(_Slot(address - address % UNPLACED_BYTES))
            integers.append(address % UNPLACED_BYTES + offset * operand.dtype.size)
        elif isinstance(operand, int) and abs(operand) < _LARGEST_COUNTED and name not in ("vshls", "vshrs"):
            form.append(_Slot(None))
            integers.append(int(operand))
        else:
            form.append(operand)
    return Piece((name, line, tuple(form)), tuple(integers))


def _spans(draft: Operands) -> tuple[tuple[int, int], ...]:
    """Each tile of `draft` is a whole memory, and is named after its address. Accesses that overlap share a span."""
    spans: list[tuple[int, int]] = []
    for instr, _, first, _, _ in (extents := reach(draft.program, draft.sizes).extents):
        if first < 0:
            raise PtoError(f"{instr.mnemonic} at byte {first} is outside vec memory", instr.source)
    for first, stop in sorted((int(x.place.tile) + x.first, int(x.place.tile) + x.stop) for x in extents):
        start, end = first - first % BLOCK_BYTES, round_up(stop, BLOCK_BYTES)
        if spans and start < spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return tuple((start, end - start) for start, end in spans)


class _Writer:
    def __init__(self, calls: Sequence[RegisterCall], starts: Sequence[int]) -> None:
        """`starts` are the addresses of the tiles. Without any, each memory is one."""
        self._vf, self._starts = Builder(calls[0][1]), starts
        self._names: dict[tuple[int, DType | None], str] = {}
        self._masks: dict[str, Mask] = {}
        self._tiles = dict.fromkeys(f"span{number}" for number in range(len(starts)))
        for variable, self._vf.source in read_first(calls):
            if variable.declared is None:
                raise PtoError("a mask is read before this __VEC_SCOPE__ has given it a value", self._vf.source)
            self._vf.targets = [self._name(variable)]
            self._vf.emit(UNDEFINED, (), variable.declared, dtype=variable.declared)

    def written(self, pieces: Sequence[Piece]) -> Operands:
        for form, integers in pieces:
            self._write(form, [(x, 0) for x in integers])
        vf = self._vf
        return VF.pack(first_equal(vf.program(list(self._tiles))), (), tuple(vf.scalars.values()), ())

    def _write(self, form: Any, integers: Sequence[tuple[int, Integer]]) -> None:
        """Each integer is its first value, and what the loops around have added to that."""
        vf = self._vf
        if not isinstance(form, Repeat):
            name, vf.source, operands = form
            try:
                self._call(name, operands, iter(integers))
            except PtoError as error:
                fault = error._message.removeprefix(f"vf.{MEANINGS[name].operation}: ")
                raise PtoError(f"{name}: {fault}", vf.source) from None
            return
        with vf.loop(vf.fresh("i"), 0, form.trips) as counter:
            moved = (
                (first, vf.compute("+", added, vf.compute("*", counter, step)) if step else added)
                for (first, added), step in zip(integers, form.steps, strict=True)
            )
            for inner, own in form.body:
                self._write(inner, [next(moved) for _ in own])

    def _call(self, name: str, operands: Sequence[Any], integers: Iterator[tuple[int, Integer]]) -> None:
        vf, meaning, count = self._vf, MEANINGS[name], count_results(name, operands)
        results = operands[:count]
        if len(results) < count or not all(isinstance(x, Variable) for x in results):
            raise PtoError("the registers that it writes must come first")
        sources = (x for x in (*operands[count:], *results) if isinstance(x, Variable))
        dtype = next((x.dtype for x in sources if x.dtype), None)
        given = [self._operand(x, integers, dtype) for x in operands[count:] if not isinstance(x, Choice)]
        if name == "vsts":
            given.sort(key=lambda x: not isinstance(x, Pointer))
        options, is_read = options_of(name, operands), reads_results(name, operands)
        vf.targets = [self._target(x, is_read) for x in results]
        if meaning.operation:
            made = OPERATIONS[meaning.operation](vf, *given, **options)
        elif isinstance(source := given[0], Mask):  # a variable's copy is free, as both get one register
            made = vf.emit(BITCAST, [source.whole], MaskOf(source.dtype))
        else:
            made = vf.emit(BITCAST, [source], source.dtype, keeps_lanes=True)
        for variable, result in zip(results, made if isinstance(made, tuple) else [made], strict=False):
            self._keep(variable, result)

    def _operand(self, operand: Any, integers: Iterator[tuple[int, Integer]], dtype: DType | None) -> Any:
        if isinstance(operand, Variable):
            name = self._name(operand)
            return Register(name, operand.dtype) if operand.dtype else self._masks[name]
        if isinstance(operand, _Slot):
            first, added = next(integers)
            if operand.base is not None:
                return self._pointer(operand.base, first, added)
            if isinstance(added, Expr):
                return self._vf.compute("+", first, added)
            operand = first
        value = operand.value if isinstance(operand, Constant) else operand
        return converted("the scalar", value, dtype) if dtype else value

    def _pointer(self, base: int, first: int, added: Integer) -> Pointer:
        tile, start = str(base), base
        if self._starts:
            number = bisect_right(self._starts, base + first) - 1
            tile, start = f"span{number}", self._starts[number]
        self._tiles.setdefault(tile)
        return Pointer(tile, U8, None, self._vf.compute("+", base + first - start, added))

    def _name(self, variable: Variable) -> str:
        return self._names.setdefault(variable[:2], f"{'v' if variable.declared else 'p'}{len(self._names)}")

    def _target(self, variable: Variable, is_read: bool) -> str:
        """A name keeps one type, so a write through a cast goes by way of another name."""
        vf, name = self._vf, self._name(variable)
        target = name if variable.dtype is variable.declared else f"{name}.{variable.dtype}"
        if not is_read:
            vf.declared.pop(target, None)  # _keep tells of a wrong type, in the source's terms
        elif target != name and variable.dtype:
            vf.targets = [target]
            OPERATIONS["bit_cast"](vf, Register(name, variable.dtype), variable.dtype)
        return target

    def _keep(self, variable: Variable, result: Register | Mask) -> None:
        name, made = self._name(variable), result.dtype if isinstance(result, Register) else None
        if made is not variable.dtype or (made is None) != (variable.declared is None):
            raise PtoError(f"it gives {made or 'a mask'}, but its destination holds {variable.dtype or 'a mask'}")
        if isinstance(result, Mask):
            self._masks[name] = result
        elif result.name != name:
            self._vf.targets = [name]
            OPERATIONS["bit_cast"](self._vf, result, variable.declared)
