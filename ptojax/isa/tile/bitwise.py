"""Logic and shifts."""

from functools import partial
from operator import and_, inv, or_, xor
from typing import Literal

from ptojax.isa.record import Basis, Note, Operands, rule, types
from ptojax.isa.regions import Pair
from ptojax.isa.roles import SRC, TMP
from ptojax.isa.rules import apart
from ptojax.isa.tile.lanes import with_scalar_form
from ptojax.isa.tile.limits import lanewise as limits
from ptojax.isa.tile.limits.kinds import ON_SCALARS
from ptojax.isa.tile.unary import unary
from ptojax.numerics import elements
from ptojax.numerics.bits import Value
from ptojax.numerics.int64 import Int64Pair
from ptojax.targets import A2A3, TARGETS, Target

_ANY_BITS, _FLOATS_ON_A2A3 = types("ints,floats", "ints,floats", "longs"), types("ints,floats", "ints", "longs")
_AND, _OR, _XOR, _NOT = (partial(elements.bitwise, function) for function in (and_, or_, xor, inv))


def _of_bits(o: Operands) -> Literal["passes", "refused"]:
    return "refused" if o.dst.dtype.is_float else "passes"


_WITH_A_SCALAR = "a2a3/TBitwiseSOp.hpp"
_FILLS_FIRST = apart("dst", "src", A2A3, why="the chip fills dst with the scalar first")._replace(source=_WITH_A_SCALAR)
_logical = partial(
    with_scalar_form,
    cost="binary",
    types=_ANY_BITS,
    gradient="refused",
    rules=limits.with_two_tiles(lambda o: o.dst.dtype.size == 2),
    for_scalar={"cost": "scalar", "gradient": _of_bits, "rules": (_FILLS_FIRST,)},
)
TAND, TANDS = _logical("TAND", "{} & {}", _AND)
TOR, TORS = _logical("TOR", "{} | {}", _OR)
TNOT = unary("TNOT", "dst = ~src.", _NOT, SRC, cost="unary", types=_FLOATS_ON_A2A3, gradient=_of_bits)


@rule("scratch-type", A2A3, source="a2a3/TXor.hpp")
def _like_dst(o: Operands, target: Target) -> str | None:
    """tmp is row-major, with the type and the valid shape of dst."""
    if o.tmp is None or (o.tmp.dtype, o.tmp.layout, o.tmp.valid) == (o.dst.dtype, "row_major", o.dst.valid):
        return None
    return f"tmp must be row-major {o.dst.dtype} with the valid shape of dst, as it holds a result of its own"


def _a_tile(o: Operands) -> Pair:
    return o.dst.valid[0], o.dst.valid[1] * o.dst.dtype.size


TXOR, TXORS = with_scalar_form(
    "TXOR",
    "{} ^ {}",
    _XOR,
    TMP,
    cost="other",
    types=_FLOATS_ON_A2A3,
    gradient=_of_bits,
    rules=(_like_dst, apart("dst tmp", "src0 src1", A2A3)._replace(source="a2a3/TXor.hpp")),
    scratch={A2A3: _a_tile},
    example={"rows": 13, "cols": 61, "tmp": {"valid": (13, 61)}},
    for_scalar={
        "cost": "scalar",
        "types": _ANY_BITS,
        "rules": (_like_dst, apart("dst tmp", "src", A2A3)._replace(source=_WITH_A_SCALAR)),
    },
)


def _shift(x: Value, count: Value, *, is_left: bool, flush: bool) -> Value:
    if isinstance(count, Int64Pair):
        count = Int64Pair(count.low & 63, count.high & 0, count.signed)
    return elements.shift(x, count, is_left=is_left, flush=flush)


_shifting = partial(
    with_scalar_form,
    cost="other",
    stages={A2A3: lambda _: ON_SCALARS},
    types=types("ints", "ints,longs"),
    notes=(
        Note(Basis.TEST, "For a 64-bit type, only the low six bits of the count matter."),
        Note(Basis.CHOICE, "Otherwise a count that is negative, or the width or more, shifts out every bit."),
    ),
    for_scalar={
        "cost": "scalar",
        "types": types("i16,u16,i32,u32", "ints,longs"),
        "flat_on": TARGETS,
        "stages": {},
        "rules": limits.with_a_scalar(_WITH_A_SCALAR),
    },
)
TSHL, TSHLS = _shifting("TSHL", "{} << {}", partial(_shift, is_left=True))
TSHR, TSHRS = _shifting("TSHR", "{} >> {}", partial(_shift, is_left=False))

FAMILY = (TAND, TANDS, TOR, TORS, TXOR, TXORS, TNOT, TSHL, TSHLS, TSHR, TSHRS)
