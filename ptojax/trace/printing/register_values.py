"""The values of a printed vector scope: registers, masks, integers and pointers, each named once, as assembly needs."""

import re
from collections import ChainMap
from typing import NamedTuple, TypeAlias

from ptojax.isa.vf.builder import MaskOf
from ptojax.isa.vf.integers import OPERATORS, Expr, Integer
from ptojax.isa.vf.record import Mask, Register, lanes
from ptojax.isa.vf.vpto.spelling import Address
from ptojax.numerics.dtypes import U8, DType
from ptojax.trace.printing.spelling import TYPE_NAMES, identifier, shaped
from ptojax.trace.printing.values import Names

INDEX = "index"
Variable: TypeAlias = Register | Mask | str
"""A string names an integer."""
_OPERATIONS = {"+": "addi", "-": "subi", "*": "muli", "//": "divsi", "%": "remsi", "<<": "shli", ">>": "shrsi"}
_OPERATIONS |= {"&": "andi", "|": "ori", "^": "xori", "min": "minsi", "max": "maxsi"}
_PREDICATES = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}


class Value(NamedTuple):
    name: str
    type: str

    def __str__(self) -> str:
        return f"{self.name}: {self.type}"


def type_of(kind: Variable | Address | DType | MaskOf) -> str:
    if isinstance(kind, str):
        return INDEX
    if isinstance(kind, Address):
        return f"!pto.ptr<{TYPE_NAMES[kind.dtype]}, ub>"
    if isinstance(kind, Mask | MaskOf):
        return f"!pto.mask<b{8 * kind.dtype.size}>"
    dtype = kind.dtype if isinstance(kind, Register) else kind
    return f"!pto.vreg<{shaped([lanes(dtype)], dtype)}>"


class Region:
    """The statements of one block so far, and what each variable holds behind them."""

    def __init__(self, outer: "Region | None" = None) -> None:
        self.lines: list[str] = []
        self.names: Names = outer.names if outer else Names({})
        """Its definitions, which are the constants, open the scope."""
        self.tiles: dict[str, Value] = outer.tiles if outer else {}
        self.held: ChainMap[str, Value] = outer.held.new_child() if outer else ChainMap()
        self._known: ChainMap[str, str] = outer._known.new_child() if outer else ChainMap()
        self._stems: dict[str, str] = outer._stems if outer else {}

    def new(self, variable: Variable, kind: str | None = None) -> Value:
        """A name for its next value. The part before $ stays, since `check` must know what shares a register."""
        key = variable if isinstance(variable, str) else variable.name.partition("$")[0]
        stem = re.sub(r"^(?=\d)", "v", identifier(re.sub(r"\.\d+", "", key)).replace(".", "_"))
        if isinstance(variable, str):
            return Value(self.names.fresh(stem), kind or INDEX)
        if key not in self._stems:
            self._stems[key] = self.names.fresh(stem)
            return Value(self._stems[key], kind or type_of(variable))
        return Value(self.names.fresh(self._stems[key][1:], "$"), kind or type_of(variable))

    def made(self, stem: str, text: str) -> str:
        if text not in self._known:
            self._known[text] = self.names.fresh(stem)
            self.lines.append(f"{self._known[text]} = {text}")
        return self._known[text]

    def undefined(self, kind: str) -> Value:
        return Value(self.made("none", f"llvm.mlir.undef : {kind}"), kind)

    def latest(self, variable: Register | Mask) -> Value:
        return self.held.get(variable.name) or self.undefined(type_of(variable))

    def value(self, variable: Variable) -> Value:
        """As the type that it is seen as here."""
        if isinstance(variable, str):
            return self.held.get(variable) or Value(self.names.integer(0), INDEX)
        if isinstance(variable, Register):
            return self._cast("vbitcast", self.latest(variable), type_of(variable))
        held = self.latest(variable)
        return self._cast("pbitcast", held, type_of(variable)) if variable.lanes else held

    def _cast(self, operation: str, value: Value, kind: str) -> Value:
        if value.type == kind:
            return value
        stem = value.name[1:].partition("$")[0]
        return Value(self.made(f"{stem}_cast", f"pto.{operation} {value.name} : {value.type} -> {kind}"), kind)

    def integer(self, value: Integer) -> str:
        if not isinstance(value := _folded(value), Expr):
            return self.names.integer(value)
        if not value.operands:
            return self.value(value.op).name
        if value.op in _PREDICATES:
            return self.made("t", f"arith.index_castui {self.truth(value)} : i1 to {INDEX}")
        if value.op == "if":
            operands = [self.truth(value.operands[0]), *map(self.integer, value.operands[1:])]
            return self.made("t", f"arith.select {', '.join(operands)} : {INDEX}")
        if value.op == "unsigned":  # any operation without a sign says as much
            return self.made("t", f"arith.maxui {self.integer(value.operands[0])}, {self.integer(0)} : {INDEX}")
        return self.made("t", f"arith.{_OPERATIONS[value.op]} {', '.join(map(self.integer, value.operands))} : {INDEX}")

    def truth(self, value: Integer) -> str:
        test = value if isinstance(value, Expr) and value.op in _PREDICATES else Expr("!=", (value, 0))
        operands = ", ".join(map(self.integer, test.operands))
        return self.made("holds", f"arith.cmpi {_PREDICATES[test.op]}, {operands} : {INDEX}")

    def scalar(self, value: Integer, kind: str) -> Value:
        """An integer as a number of this type."""
        if kind[0] in "fb":
            return Value(self.made("x", f"arith.sitofp {self.scalar(value, 'i32').name} : i32 to {kind}"), kind)
        if kind == INDEX:
            return Value(self.integer(value), kind)
        kind = kind.removeprefix("u")
        if not isinstance(value := _folded(value), Expr) and abs(value) < 1 << int(kind[1:]) - 1:
            return Value(self.names.integer(value, kind), kind)
        return Value(self.made("x", f"arith.index_cast {self.integer(value)} : {INDEX} to {kind}"), kind)

    def indexed(self, address: Address) -> tuple[Value, Integer]:
        """A pointer, and the elements from there to `address`."""
        pointer, kind = self.tiles[address.tile], type_of(address)
        if (count := _divided(address.offset, address.dtype.size)) is None:
            pointer, count = self.pointer(Address(address.tile, U8, address.offset)), 0
        return self._cast("castptr", pointer, kind), count

    def pointer(self, address: Address) -> Value:
        (name, kind), count = self.indexed(address)
        if count == 0:
            return Value(name, kind)
        return Value(self.made("at", f"pto.addptr {name}, {self.integer(count)} : {kind} -> {kind}"), kind)


def _folded(value: Integer) -> Integer:
    """A sum, difference or product of numbers, as a number."""
    if isinstance(value, Expr) and value.op in ("+", "-", "*") and not any(isinstance(x, Expr) for x in value.operands):
        return int(OPERATORS[value.op](*value.operands))
    return value


def _divided(value: Integer, size: int) -> Integer | None:
    """None unless its form shows it to be a multiple of `size`."""
    if not isinstance(value, Expr):
        return None if value % size else value // size
    if size == 1:
        return value
    if value.op not in ("+", "-", "*"):
        return None
    (a, b), (a_part, b_part) = value.operands, (_divided(x, size) for x in value.operands)
    if value.op != "*":
        return None if a_part is None or b_part is None else Expr(value.op, (a_part, b_part))
    whole, part = (b, a_part) if b_part is None else (a, b_part)
    return None if part is None else whole if part == 1 else Expr("*", (whole, part))
