"""A thread's numbers, and their arithmetic. Types combine as the vendor's compiler combines them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import BOOL, Held
from ptojax.frontends.pypto.scalars import converted
from ptojax.isa.simt.builder import Builder
from ptojax.isa.simt.ops import OPS
from ptojax.isa.simt.program import Var
from ptojax.isa.simt.record import BIT, signless
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import F32, FLOATS, I64, INTEGERS, NUMBERS, U64, UNSIGNED, DType, find_dtype

_ON_FLOATS = {"+": "arith.addf", "-": "arith.subf", "*": "arith.mulf", "/": "arith.divf"}
_ON_FLOATS |= {"min": "pto.fmin", "max": "pto.fmax"}
_ON_INTEGERS = {"+": "addi", "-": "subi", "*": "muli", "//": "div{}i", "%": "rem{}i", "<<": "shli", ">>": "shr{}i"}
_ON_INTEGERS |= {"&": "andi", "|": "ori", "^": "xori", "min": "min{}i", "max": "max{}i"}
_RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


@dataclass(frozen=True)
class Number(Held):
    noun = "a thread's number"
    var: Var
    dtype: DType
    constant: Any = None
    """Its value, if the source states that."""


def held_as(dtype: DType) -> DType:
    return BIT if dtype is BOOL else signless(dtype)


def sign_of(dtype: DType) -> str:
    return "unsigned" if dtype.numpy.kind == "u" else "signed"


def is_number(value: Any) -> bool:
    return isinstance(value, Number | int | float | np.generic)


def type_of(value: Any) -> DType:
    """An integer that states no type has 64 bits, and such a float 32."""
    if isinstance(value, Number):
        return value.dtype
    if isinstance(value, int):
        return BOOL if isinstance(value, bool) else U64 if value >= 2**63 else I64
    if not is_number(value):
        raise PtoError(f"expected a number, not {describe(value)}")
    return F32 if isinstance(value, float) else find_dtype(value.dtype)


def common_type(a: DType, b: DType) -> DType:
    """The wider, or else the first. An integer and a float make f32."""
    a, b = (I64 if x is BOOL else x for x in (a, b))
    for dtype in {a, b} - {*NUMBERS}:
        raise PtoError(f"{dtype} is only for storage; convert it with pl.simt.cast")
    return F32 if a.is_float != b.is_float else b if b.size > a.size else a


class Arithmetic:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def emit(self, name: str, dtype: DType, *operands: Number, **options: Any) -> Number:
        """An operation whose result the language sees as `dtype`."""
        return Number(self.builder.emit(name, *(x.var for x in operands), dtype=held_as(dtype), **options), dtype)

    def cast(self, value: Any, dtype: DType) -> Number:
        """As in C."""
        if (source := type_of(value)) is dtype and isinstance(value, Number):
            return value
        if not isinstance(value, Number) or value.constant is not None:
            return self._constant(value.constant if isinstance(value, Number) else value, dtype)
        if dtype is BOOL:
            return self.binary("!=", value, self.cast(0, source))
        if held_as(dtype) is value.var.dtype:
            return Number(value.var, dtype)
        common_type(source, dtype)
        sign = sign_of(dtype if source.is_float else source)[0]
        if source.is_float and dtype.is_float:
            wide = self.cast(value, F32) if source.size == dtype.size else value
            return self.emit("arith.extf" if dtype is F32 else "arith.truncf", dtype, wide)
        if source.is_float or dtype.is_float:
            return self.emit(f"arith.fpto{sign}i" if source.is_float else f"arith.{sign}itofp", dtype, value)
        return self.emit("arith.trunci" if dtype.size < source.size else f"arith.ext{sign}i", dtype, value)

    def _constant(self, value: Any, dtype: DType) -> Number:
        if dtype is not BOOL:
            common_type(dtype, dtype)
        number = converted(value, dtype)
        bits = int(np.asarray(number).view(UNSIGNED[dtype.size].numpy) if dtype.is_float else number)
        return Number(self.builder.constant(bits, held_as(dtype)), dtype, number if dtype.is_float else bits)

    def number(self, value: Any) -> Number:
        return self.cast(value, type_of(value))

    def alike(self, *values: Any) -> list[Number]:
        """In one type. A constant that states none takes that of the others, unless it would lose a fraction."""
        typed = [x for x in values if isinstance(x, Number | np.generic)] or values
        has_fraction = any(isinstance(x, float) for x in values) and not any(type_of(x).is_float for x in typed)
        dtype = F32 if has_fraction else type_of(typed[0])
        for other in typed:
            dtype = common_type(dtype, type_of(other))
        return [self.cast(x, dtype) for x in values]

    def binary(self, op: str, a: Any, b: Any) -> Number:
        if op in "&|^" and type_of(a) is type_of(b) is BOOL:
            return self.emit(f"arith.{_ON_INTEGERS[op]}", BOOL, self.number(a), self.number(b))
        dtype = common_type(type_of(a), type_of(b))
        dtype = F32 if op == "/" and not dtype.is_float else dtype
        both, sign = (self.cast(a, dtype), self.cast(b, dtype)), sign_of(dtype)[0]
        if relation := _RELATIONS.get(op):
            if dtype.is_float:
                return self.emit("arith.cmpf", BOOL, *both, predicate="une" if op == "!=" else f"o{relation}")
            return self.emit("arith.cmpi", BOOL, *both, predicate=relation if op in ("==", "!=") else sign + relation)
        if not dtype.is_float:
            return self.emit(f"arith.{_ON_INTEGERS[op].format(sign)}", dtype, *both)
        if op not in _ON_FLOATS:
            raise PtoError(f"{op} is not supported on a thread's floats")
        return self.emit(_ON_FLOATS[op], dtype, *both)

    def applied(self, name: str, *operands: Any, gives: DType | None = None, **options: Any) -> Number:
        """An operation on operands of one type. Its result has that type too, unless it `gives` another."""
        numbers = self.alike(*operands)
        if "sign" in OPS[name].options:
            options["sign"] = sign_of(numbers[0].dtype)
        return self.emit(name, gives or numbers[0].dtype, *numbers, **options)

    def same_bits(self, x: Number, dtype: DType) -> Number:
        if x.dtype.bits != dtype.bits or x.dtype is BOOL:
            raise PtoError(f"the bits of {x.dtype} cannot be taken as {dtype}")
        return Number(x.var, dtype) if held_as(dtype) is x.var.dtype else self.emit("arith.bitcast", dtype, x)

    def negated(self, x: Number) -> Number:
        if x.dtype in FLOATS:
            return self.emit("arith.negf", x.dtype, x)
        return self.binary("-", self.cast(0, common_type(x.dtype, x.dtype)), x)

    def absolute(self, x: Number) -> Number:
        if x.dtype in INTEGERS:
            return x if sign_of(x.dtype) == "unsigned" else self.emit("math.absi", x.dtype, x)
        return self.emit("pto.absf", x.dtype, x)

    def select(self, condition: Number, a: Number, b: Any) -> Number:
        return self.emit("arith.select", a.dtype, condition, a, self.cast(b, a.dtype))
