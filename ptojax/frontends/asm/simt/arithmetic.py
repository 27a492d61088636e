"""A thread's statements that compute. Those on vectors apply to each element."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ptojax.errors import PtoError, listing
from ptojax.frontends.asm.scalars import as_element
from ptojax.frontends.asm.simt.translation import Translation
from ptojax.frontends.asm.simt.values import Held, Pack, Reference, element_of, packed
from ptojax.frontends.asm.tree import Bits, Item, Name, Op, Word
from ptojax.frontends.asm.types import ScalarType
from ptojax.isa.simt.ops import OPS, floats, integers
from ptojax.isa.simt.ops.casts import ROUNDINGS, check_rounding
from ptojax.isa.simt.ops.warps import WIDTHS
from ptojax.isa.simt.program import Var
from ptojax.isa.simt.record import BIT, FIXED_TYPES, SIGNLESS, WARP, WHOLE, ThreadOp
from ptojax.numerics.bits import POISON_BYTE
from ptojax.numerics.dtypes import I8, I64, UNSIGNED, DType

Reader: TypeAlias = Callable[[Translation, Op], Held | list[Held] | None]
_NEED_A_SIGN = ("pto.mulhi", "pto.mul_i32toi64", "pto.redux_max", "pto.redux_min", "pto.convert")
_IN_MATH = {name: name for name in ("absf", "sqrt", "exp", "log", "sin", "cos", "ceil", "floor", "round", "fma")}
_IN_MATH |= {"powf": "pow", "roundeven": "rint"}


def names_in(op: Op, count: int | None = None) -> list[Name]:
    names = [item for item in op.operands if isinstance(item, Name)]
    if count not in (None, len(names)):
        raise PtoError(f"{op.name} takes {count} operands, not {len(names)}")
    return names


def result_of(op: Op) -> tuple[DType, int]:
    return element_of([None, *op.types, *op.result_types][-1])


def _has_f64(op: Op) -> bool:
    return any(isinstance(kind, ScalarType) and kind.name == "f64" for kind in (*op.types, *op.result_types))


def options_of(record: ThreadOp, op: Op, types: tuple[DType, ...]) -> dict[str, Any]:
    """`types` are those that decide whether it needs a sign."""
    words = [x for x in op.operands if isinstance(x, Word) and not x.startswith(("overflow<", "fastmath<"))]

    def word(choices: tuple[str, ...], default: str | None = None) -> str:
        if (found := next((x for x in words if x in choices), None)) is not None:
            words.remove(found)
        elif default is None:
            raise PtoError(f"{op.name} needs {listing(choices)}")
        return str(found or default)

    options: dict[str, Any] = {}
    for key in record.options:
        if key == "predicate":
            options[key] = word((integers if record.name.endswith("i") else floats).PREDICATES)
        elif key == "sign":
            is_needed = record.name in _NEED_A_SIGN and any(dtype in WHOLE for dtype in types)
            options[key] = word(integers.SIGNS, None if is_needed else "signed")
        elif key == "sat":
            options[key] = word(("sat", "nosat")) == "sat"
        elif key == "round":
            options[key] = among("round(...)", str(op.group("round", 1)[0]), tuple(ROUNDINGS))
        else:
            options[key] = among(key, op.attributes.get(key, WARP), WIDTHS)
    for extra in words:
        raise PtoError(f"{op.name} does not take {extra!r} here")
    return options


def among(name: str, given: Any, choices: tuple[Any, ...]) -> Any:
    if given not in choices:
        raise PtoError(f"{name} must be {listing(choices)}, not {given}")
    return given


def _usual(record: ThreadOp, threads: Translation, op: Op) -> Held | None:
    names, letters = names_in(op, record.arity), record.signature
    if _has_f64(op) and record.name != "arith.select":
        raise PtoError("threads can only move an f64")
    stated = element_of(op.types[-1 if letters[0] == "b" else 0])[0] if op.types else I64
    dtype, width = result_of(op) if letters[-1] == "R" else (None, 0)
    operands = [threads.numbers(x, FIXED_TYPES.get(letter, stated)) for x, letter in zip(names, letters, strict=False)]
    for name, letter, elements in zip(names, letters, operands, strict=False):
        if letter == "T" and op.types and elements[0].dtype is not stated:
            raise PtoError(f"%{name.text} is {elements[0].dtype}, not {stated}")
    widths = {len(x) for x, letter in zip(operands, letters, strict=False) if letter == "T" or len(x) > 1}
    if len(widths | {width} - {0}) > 1:
        raise PtoError(f"the vectors of {op.name} must be equally long")
    options = options_of(record, op, (stated, dtype or stated))
    if record.name == "pto.convert":
        _check_conversion(stated, dtype, options)
    rows = ([x[i % len(x)] for x in operands] for i in range(max(widths, default=1)))
    results = [threads.emit(record.name, *row, dtype=dtype, **options) for row in rows]
    return packed(results) if results[0] else None


def _check_conversion(source: DType, target: DType | None, options: dict[str, Any]) -> None:
    if target in WHOLE and (source in WHOLE or not options["sat"]):
        raise PtoError("pto.convert gives an integer only from a float, and with sat")
    check_rounding(target, options["round"])


def _constant(threads: Translation, op: Op) -> Held:
    (literal,) = op.inputs(1)
    if _has_f64(op) and isinstance(literal, int | float) and not isinstance(literal, Bits):
        literal = int(np.float64(literal).view(np.int64))
    dtype, width = (BIT, 1) if isinstance(literal, bool) else result_of(op)
    literals = _dense(literal) if isinstance(literal, Word) and literal.startswith("dense<") else [literal]
    if len(literals) not in (1, width):
        raise PtoError(f"the constant has {len(literals)} elements, but its type has {width}")
    return packed([_literal(threads, x, dtype) for x in literals * (width // len(literals))])


def _dense(text: str) -> list[Any]:
    try:
        parts = re.findall(r"[^][,\s]+", text[len("dense<") : -1]) or [""]
        return [Bits(x, 16) if "x" in x.lower() else int(x) if x.lstrip("-").isdigit() else float(x) for x in parts]
    except ValueError:
        raise PtoError(f"{text} must hold numbers") from None


def _literal(threads: Translation, number: Item, dtype: DType) -> Var:
    if dtype.is_float:
        bits = np.asarray(as_element("the constant", number, dtype)).view(UNSIGNED[dtype.size].numpy)
        return threads.builder.constant(int(bits), dtype)
    if not isinstance(number, int) or not -(1 << dtype.bits - 1) <= number < 1 << dtype.bits:
        raise PtoError(f"the constant cannot be {number}, which {dtype} does not hold")
    threads.literals[var := threads.builder.constant(number, dtype)] = number
    return var


def _index_cast(sign: str, threads: Translation, op: Op) -> Held:
    value, (dtype, _) = threads.number(names_in(op, 1)[0], element_of([*op.types, None][0])[0]), result_of(op)
    name = "arith.trunci" if dtype.bits < value.dtype.bits else f"arith.ext{sign}i"
    return value if dtype is value.dtype else threads.emit(name, value, dtype=dtype)


def same_bits(threads: Translation, elements: tuple[Var, ...], dtype: DType, width: int) -> Var | Pack:
    """The first element is the lowest."""
    bits = elements[0].dtype.bits
    if (total := bits * len(elements)) != dtype.bits * width or total // 8 not in SIGNLESS:
        raise PtoError(f"{total} bits cannot be taken as {dtype.bits * width}")

    def cast(x: Var, wanted: DType) -> Var:
        name = "arith.bitcast" if x.dtype.size == wanted.size else "arith.extui" if x.dtype.size < wanted.size else ""
        return x if x.dtype is wanted else threads.emit(name or "arith.trunci", x, dtype=wanted)

    if len(elements) == width:
        return packed([cast(x, dtype) for x in elements])
    words = [cast(cast(x, SIGNLESS[x.dtype.size]), SIGNLESS[total // 8]) for x in elements]
    whole = words[0]
    for position, word in enumerate(words[1:], 1):
        whole = threads.emit("arith.ori", whole, threads.with_constant("arith.shli", word, position * bits))
    parts = [threads.with_constant("arith.shrui", whole, i * dtype.bits) if i else whole for i in range(width)]
    parts = [threads.with_constant("arith.andi", cast(x, I8), 15) for x in parts] if dtype.bits == 4 else parts
    return packed([cast(cast(x, SIGNLESS[dtype.size]), dtype) for x in parts])


def _bitcast(threads: Translation, op: Op) -> Held:
    return same_bits(threads, threads.numbers(names_in(op, 1)[0], element_of([*op.types, None][0])[0]), *result_of(op))


def _select(threads: Translation, op: Op) -> Held | None:
    condition, *sides = names_in(op, 3)
    if not isinstance(first := threads.value(sides[0]), Reference):
        return _usual(OPS["arith.select"], threads, op)
    offsets = threads.flattened([*map(threads.value, sides)], [first] * 2)
    return first._replace(offset=threads.emit("arith.select", threads.number(condition, BIT), *offsets))


def _position(threads: Translation, op: Op, vector: Name, length: int) -> int:
    (index,) = op.indices(vector, 1)
    position = threads.literals.get(threads.number(index), -1) if isinstance(index, Name) else index
    if not isinstance(position, int) or not 0 <= position < length:
        raise PtoError(f"{op.name} needs a constant position below {length}")
    return position


def _extract(threads: Translation, op: Op) -> Held:
    elements = threads.numbers(vector := names_in(op, 1)[0])
    return elements[_position(threads, op, vector, len(elements))]


def _insert(threads: Translation, op: Op) -> Held:
    element, vector = names_in(op, 2)
    elements = [*threads.numbers(vector)]
    elements[_position(threads, op, vector, len(elements))] = threads.number(element, elements[0].dtype)
    return _vector(elements, elements[0].dtype)


def _gathered(threads: Translation, op: Op) -> Held:
    """From one number for all its elements, or one for each."""
    dtype, width = result_of(op)
    names = names_in(op, width if op.name.endswith("elements") else 1)
    return _vector([threads.number(x, dtype) for x in names] * (width // len(names)), dtype)


def _vector(elements: list[Var], dtype: DType) -> Held:
    if any(x.dtype is not dtype for x in elements):
        raise PtoError(f"the elements of a vector must all be {dtype}")
    return packed(elements)


def _undefined(threads: Translation, op: Op) -> Held:
    dtype, width = result_of(op)
    return packed([threads.builder.constant(int.from_bytes(bytes([POISON_BYTE]) * dtype.size), dtype)] * width)


READERS: dict[str, Reader] = {
    **{
        name.removeprefix("pto."): partial(_usual, x)
        for name, x in OPS.items()
        if not x.is_access and "slot" not in name
    },
    **{f"math.{name}": partial(_usual, OPS[f"pto.{own}"]) for name, own in _IN_MATH.items()},
    "arith.constant": _constant,
    "arith.select": _select,
    "arith.index_cast": partial(_index_cast, "s"),
    "arith.index_castui": partial(_index_cast, "u"),
    **dict.fromkeys(("arith.bitcast", "llvm.bitcast", "vector.bitcast"), _bitcast),
    **dict.fromkeys(("vector.extract", "vector.extractelement", "llvm.extractelement"), _extract),
    **dict.fromkeys(("vector.insert", "vector.insertelement", "llvm.insertelement"), _insert),
    **dict.fromkeys(("vector.from_elements", "vector.broadcast", "vector.splat"), _gathered),
    **dict.fromkeys(("llvm.mlir.undef", "llvm.mlir.poison"), _undefined),
}
