"""Oracles for the lanewise instructions, and a kernel around one instruction."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np

import ptojax
from ptojax import TLOAD, TSTORE, Tile, isa
from ptojax.isa.tile import FORMS
from ptojax.numerics.dtypes import find_dtype
from support import bits, is_float, one_nan, prelu, random_values, relu

SHAPE, VALID = (8, 160), (5, 133)
"""A row of the valid region ends inside a register, a block and a mask byte."""


def numpy_type(name):
    return find_dtype(name).numpy


def whole_number(exact, mode):
    below = math.floor(exact)
    if below == exact:
        return below
    inward, outward = (below, below + 1) if exact > 0 else (below + 1, below)
    if mode == "CAST_ROUND":
        return outward if 2 * (exact - below) == 1 else round(exact)
    chosen = {"CAST_FLOOR": below, "CAST_CEIL": below + 1, "CAST_TRUNC": inward, "CAST_ODD": below | 1}
    return round(exact) if mode == "CAST_RINT" else chosen[mode]


def rounded(numbers, dtype, mode="CAST_RINT"):
    """Python numbers and fractions as floats of `dtype`, by exact arithmetic."""
    info = ml_dtypes.finfo(dtype)
    most, least_exponent, places = float(info.max), int(info.minexp), int(info.nmant)

    def one(number):
        if number == 0 or not math.isfinite(number):
            return float(number)
        exact = Fraction(number)
        exponent = exact.numerator.bit_length() - exact.denominator.bit_length()  # a denominator is a power of two
        unit, sign = Fraction(2) ** (max(exponent, least_exponent) - places), 1 if exact > 0 else -1
        size = abs(whole_number(exact / unit, mode)) * unit
        stops = mode in ("CAST_TRUNC", "CAST_ODD", "CAST_FLOOR" if sign > 0 else "CAST_CEIL")
        return sign * (float(size) if size <= most else most if stops else math.inf)

    return np.array([one(number) for number in numbers]).astype(dtype)


def wrapped(numbers, dtype):
    size = np.dtype(dtype).itemsize
    return np.array([number % 256**size for number in numbers], f"uint{8 * size}").view(dtype)


def in_double(function):
    def oracle(*arrays):
        double = function(*(x.astype(np.float64) for x in arrays))
        return rounded(double.ravel().tolist(), arrays[0].dtype).reshape(double.shape)

    return oracle


def by_kind(of_floats, of_integers):
    """`of_integers` takes Python integers and the width."""

    def oracle(a, b):
        if is_float(a.dtype):
            return of_floats(a, b)
        numbers = zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)
        return wrapped([of_integers(x, y, 8 * a.itemsize) for x, y in numbers], a.dtype).reshape(a.shape)

    return oracle


def dividing(function):
    return lambda a, b, width: function(a, b) if b else 0 if width == 64 else -1


def shifting(function):
    return by_kind(None, lambda a, b, width: function(a, b % 64 if width == 64 else b if 0 <= b < width else width))


def on_bits(function):
    return lambda *arrays: function(*map(bits, arrays)).view(arrays[0].dtype)


def extreme(function, of_zeros):
    return lambda a, b: np.where((a == 0) & (b == 0), on_bits(of_zeros)(a, b), function(a, b))


def fused(a, b, c):
    columns = (x.astype(np.float64).ravel().tolist() for x in (a, b, c))
    exact = [
        (math.isfinite(x * y + z) and Fraction(x) * Fraction(y) + Fraction(z)) or x * y + z
        for x, y, z in zip(*columns, strict=True)
    ]
    return rounded(exact, c.dtype).reshape(c.shape)


def floored(a, b):
    return np.where(np.isinf(b), np.nan, np.mod(a, b) + 0.0)


def narrowed(function):
    def oracle(a, b):
        wide = relu(function(a.astype(np.float32), b.astype(np.float32)))
        return wide.astype(np.float16) if a.itemsize == 4 else np.rint(np.nan_to_num(wide).clip(0, 127)).astype(np.int8)

    return oracle


divide = by_kind(np.divide, dividing(lambda a, b: math.trunc(Fraction(a, b))))
fmod = by_kind(in_double(np.fmod), dividing(lambda a, b: a - b * math.trunc(Fraction(a, b))))
maximum, minimum = extreme(np.maximum, operator.and_), extreme(np.minimum, operator.or_)
exp, sqrt = in_double(np.exp), in_double(np.sqrt)

BINARY = {
    "TADD": np.add,
    "TSUB": np.subtract,
    "TMUL": np.multiply,
    "TDIV": divide,
    "TMAX": maximum,
    "TMIN": minimum,
    "TREM": by_kind(in_double(floored), dividing(operator.mod)),
    "TFMOD": fmod,
    "TPOW": by_kind(
        in_double(lambda a, b: np.power(a, b).astype(np.float32).astype(float)),
        lambda a, b, width: pow(a, abs(b), 2**width) * (b >= 0 or abs(a) == 1),
    ),
    "TAND": on_bits(operator.and_),
    "TOR": on_bits(operator.or_),
    "TXOR": on_bits(operator.xor),
    "TSHL": shifting(operator.lshift),
    "TSHR": shifting(operator.rshift),
}
ORACLES = BINARY | {f"{name}S": oracle for name, oracle in BINARY.items()}
ORACLES |= {
    "TDIVS reversed": divide,
    "TLRELU": prelu,
    "TPRELU": prelu,
    "TABS": np.abs,
    "TNEG": np.negative,
    "TNOT": on_bits(np.invert),
    "TRELU": relu,
    "TEXP": exp,
    "TLOG": in_double(np.log),
    "TSQRT": sqrt,
    "TRSQRT": in_double(lambda x: 1 / np.sqrt(x)),
    "TRECIP": lambda x: divide(np.ones_like(x), x),
    **dict.fromkeys(("TADDC", "TADDSC"), lambda a, b, c: a + b + c),
    **dict.fromkeys(("TSUBC", "TSUBSC"), lambda a, b, c: a - b + c),
    **dict.fromkeys(("TMULADDDST", "TAXPY"), lambda dst, a, b: fused(a, b, dst)),
    "TFUSEDMULADD": fused,
    "TFUSEDMULADDRELU": lambda dst, a, b: relu(fused(dst, a, b)),
    "TSUBRELU": lambda a, b: relu(a - b),
    "TADDRELUCONV": narrowed(np.add),
    "TSUBRELUCONV": narrowed(np.subtract),
    "TADDDEQRELU": lambda a, b, scale: np.minimum(relu((a + b).astype(np.float32) * scale), 65504).astype(np.float16),
}
"""By form. Each takes the sources in order, with a scalar spread over the lanes."""
UNFUSED = {
    **dict.fromkeys(("TMULADDDST", "TAXPY"), lambda dst, a, b: a.astype(dst.dtype) * b.astype(dst.dtype) + dst),
    "TFUSEDMULADD": lambda dst, a, b: dst * a + b,
    "TFUSEDMULADDRELU": lambda dst, a, b: relu(dst * a + b),
}


def record_of(form):
    return FORMS[form.split()[0]][" " in form]


def pure(form):
    return getattr(isa, form.split()[0].lower())


def signatures(form, target):
    """For each combination of types that `target` has: those of the sources, and that of the result."""
    op = record_of(form)
    for signature in next(listed for known, listed in op.types.items() if known.name == target):
        letters = dict(zip(op.letters, signature, strict=True))
        types = [letters.get(x.type, x.type).numpy for x in (*op.sources, op.results[0])]
        yield types[:-1], types[-1]


def expected(form, sources, target, has_tmp=False):
    arrays = [np.array(x) for x in np.broadcast_arrays(*sources)]
    if form == "TLRELU":
        arrays[1] = arrays[1].astype(arrays[0].dtype)
    if form == "TRSQRT" and (target == "a5" or (target == "a2a3" and has_tmp)):
        return one_nan(ORACLES["TRECIP"](sqrt(*arrays)))
    if form in ("TREM", "TREMS") and target == "a5" and arrays[0].itemsize == 8:
        return fmod(*arrays)
    if form in ("TFMOD", "TFMODS") and target == "a5" and not is_float(arrays[0].dtype):
        return np.where(arrays[1] == 0, arrays[0], fmod(*arrays))
    result = (UNFUSED if target == "a2a3" and form in UNFUSED else ORACLES)[form](*arrays)
    return result if form.removesuffix("S") in ("TAND", "TOR", "TXOR", "TNOT") else one_nan(result)


def attributes_for(form, dtype):
    return {"precision": "HIGH_PRECISION"} if form.startswith("TPOW") and is_float(dtype) else {}


class Held(NamedTuple):
    """A tile that starts with `data` in all of it."""

    data: object
    valid: tuple | None = VALID
    layout: str | None = None
    dtype: str | None = None


class Scratch(NamedTuple):
    shape: tuple
    dtype: object
    valid: tuple | None = None


def kernel_around(name, operands, results=(0,), **attributes):
    """A kernel and its arguments. It stores all of the operands at `results`. A `Held` given twice is one tile."""
    places = {id(x): x for x in operands if isinstance(x, Held)}
    names = {key: f"tile{number}" for number, key in enumerate(places)}

    @ptojax.kernel
    def around(**tensors):
        tiles = {}
        for key, (data, valid, layout, dtype) in places.items():
            shape = data.shape[0], data.shape[1] * (2 if dtype in ("i4", "f4e2m1", "f4e1m2") else 1)
            tiles[key] = Tile(shape, dtype or data.dtype, layout=layout)
            TLOAD(tiles[key], tensors[names[key]])
            tiles[key].set_valid(*valid or shape)
        made = [Tile(*x[:2], valid=x.valid) if isinstance(x, Scratch) else tiles.get(id(x), x) for x in operands]
        getattr(ptojax, name)(*made, **attributes)
        for position in results:
            made[position].set_valid(*made[position].shape)
            TSTORE(tensors[names[id(operands[position])]], made[position])

    return around, {names[key]: x.data for key, x in places.items()}


def launch(name, operands, on, results=(0,), **attributes):
    kernel, arguments = kernel_around(name, operands, results, **attributes)
    stored = list(kernel.on(**on)(**arguments).values())
    return stored if len(results) > 1 else stored[0]


def operands_for(form, sources, dst, valid=VALID):
    """Those of a lanewise instruction. One that reads dst takes it from `sources`."""
    op, scratch = record_of(form), Scratch(dst.shape, dst.dtype, valid)
    if form == "TPRELU":
        scratch = Scratch((dst.shape[0] + 1, 32), "u8")
    elif form.startswith(("TREM", "TADDDEQ")):
        scratch = Scratch((dst.shape[0], 2 * dst.shape[1]), "f32" if is_float(sources[0].dtype) else "i32")
    given = {"dst": dst} | {operand.name: x for operand, x in zip(op.sources, sources, strict=True)}
    given = {name: Held(x, valid) if x.shape else x for name, x in given.items()} | {"tmp": scratch}
    return [given[operand.name] for operand in op.operands if operand.name in given]


def with_margin(result, before, valid=VALID):
    """What a tile holds after the valid corner of `result` is written."""
    after = before.copy()
    after[: valid[0], : valid[1]] = result[: valid[0], : valid[1]]
    return after


def random_case(rng, form, types, result_type, shape=SHAPE):
    """Sources, of which scalars are ordinary numbers, and what dst holds beforehand."""
    op = record_of(form)
    sources = [
        random_values(rng, shape, dtype) if operand.is_place else np.array(3.3).astype(dtype)
        for operand, dtype in zip(op.sources, types, strict=True)
    ]
    return sources, sources[0] if op.results[0].is_read else random_values(rng, shape, result_type)


def assert_same_numbers(got, want):
    """The same bits, except that any NaN matches any NaN."""
    got = np.asarray(got)
    assert got.dtype == want.dtype
    np.testing.assert_array_equal(bits(one_nan(got)), bits(one_nan(want)), strict=True)
