"""The `arith` dialect on integers that change from trip to trip of a scope's loops.

They are exact within 32 bits with a sign, and an error beyond. Narrower types wrap. An `i1` is true if it is not zero.
"""

from collections.abc import Sequence

from ptojax.errors import PtoError
from ptojax.frontends.asm.tree import Op, Word
from ptojax.frontends.asm.types import INDEX, ScalarType
from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.integers import Expr, Integer

_OPERATORS = {"addi": "+", "subi": "-", "muli": "*", "andi": "&", "ori": "|", "xori": "^", "shli": "<<"}
_OPERATORS |= {
    stem + sign: op
    for stem, op in (("div", "//"), ("rem", "%"), ("shr", ">>"), ("min", "min"), ("max", "max"))
    for sign in ("si", "ui")
}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_CASTS = ("index_cast", "index_castui", "extsi", "extui", "trunci", "sitofp", "uitofp", "unrealized_conversion_cast")


def computed(vf: Builder, op: Op, operands: Sequence[Integer]) -> Integer:
    """One that is converted to a float stays an integer, which the instruction that takes it converts."""
    name, kind = op.name.partition(".")[2], op.last_type(ScalarType, "a scalar type")
    source = [INDEX, *op.types][-1] if name in _CASTS else kind
    words = [item for item in op.operands if isinstance(item, Word) and not item.startswith("overflow<")]
    if not isinstance(source, ScalarType) or len(operands) != (1 if name in _CASTS else 2):
        raise PtoError(f"{op.name} is not supported on an integer that changes in a vector scope")
    is_unsigned = "ui" in name or any(word.startswith("u") for word in words)
    a, *others = (_read(vf, x, source.bits, is_unsigned) for x in operands)
    if name in _CASTS:
        return a if kind.is_float or kind.bits > source.bits else _wrapped(vf, a, kind.bits)
    if name == "cmpi" and len(words) == 1 and words[0].lstrip("su") in _RELATIONS:
        return vf.compute(_RELATIONS[words[0].lstrip("su")], a, others[0])
    if name in ("floordivsi", "ceildivsi", "ceildivui"):
        return _rounded_quotient(vf, a, others[0], is_upwards=name.startswith("ceil"))
    if name not in _OPERATORS:
        raise PtoError(f"{op.name} is not supported on an integer that changes in a vector scope")
    return _wrapped(vf, vf.compute(_OPERATORS[name], a, others[0]), kind.bits)


def _read(vf: Builder, value: Integer, bits: int, is_unsigned: bool) -> Integer:
    if bits == 1:
        is_truth = isinstance(value, Expr) and value.op in _RELATIONS.values()
        bit = value if is_truth else vf.compute("!=", value, 0)
        return bit if is_unsigned else vf.compute("-", 0, bit)
    if not is_unsigned:
        return value
    if bits < 32 or not isinstance(value, Expr):
        return vf.compute("&", value, (1 << bits) - 1)
    return Expr("unsigned", (value,))


def _wrapped(vf: Builder, value: Integer, bits: int) -> Integer:
    if bits >= 32:
        return value
    sign = 1 << bits - 1
    return vf.compute("-", vf.compute("^", vf.compute("&", value, 2 * sign - 1), sign), sign)


def _rounded_quotient(vf: Builder, a: Integer, b: Integer, is_upwards: bool) -> Integer:
    rest = vf.compute("%", a, b)
    is_short = vf.compute(">=" if is_upwards else "<", vf.compute("^", rest, b), 0)
    step = vf.compute("&", vf.compute("!=", rest, 0), is_short)
    return vf.compute("+" if is_upwards else "-", vf.compute("//", a, b), step)
