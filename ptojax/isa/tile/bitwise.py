"""Logic and shifts."""

from functools import partial
from operator import and_, inv, or_, xor

from ptojax.isa.record import Basis, Note, Operands, rule, types
from ptojax.isa.regions import Pair
from ptojax.isa.roles import SCALAR, SRC, SRC0, SRC1, TMP
from ptojax.isa.rules import apart
from ptojax.isa.tile.lanes import lanewise
from ptojax.numerics import elements
from ptojax.numerics.bits import Value
from ptojax.numerics.int64 import Int64Pair
from ptojax.targets import A2A3, Target

_INTEGERS = types("ints", "ints", "longs")
_AND, _OR, _XOR, _NOT = (partial(elements.bitwise, function) for function in (and_, or_, xor, inv))

TAND, TOR = (
    lanewise(
        name,
        f"dst = src0 {sign} src1.",
        element,
        *(SRC0, SRC1),
        cost="binary",
        types=types("ints", "ints,floats", "longs"),
        gradient="refused",
    )
    for name, sign, element in (("TAND", "&", _AND), ("TOR", "|", _OR))
)
TANDS, TORS = (
    lanewise(
        name,
        f"dst = src {sign} scalar.",
        element,
        *(SRC, SCALAR),
        cost="scalar",
        types=_INTEGERS,
        rules=(apart("dst", "src", A2A3, why="the chip fills dst with the scalar first"),),
    )
    for name, sign, element in (("TANDS", "&", _AND), ("TORS", "|", _OR))
)
TNOT = lanewise("TNOT", "dst = ~src.", _NOT, SRC, cost="unary", types=_INTEGERS)


@rule("scratch-type", A2A3)
def _like_dst(o: Operands, target: Target) -> str | None:
    """tmp is row-major, with the type and the valid shape of dst."""
    if o.tmp is None or (o.tmp.dtype, o.tmp.layout, o.tmp.valid) == (o.dst.dtype, "row_major", o.dst.valid):
        return None
    return f"tmp must be row-major {o.dst.dtype} with the valid shape of dst, as it holds a result of its own"


def _a_tile(o: Operands) -> Pair:
    return o.dst.valid[0], o.dst.valid[1] * o.dst.dtype.size


TXOR, TXORS = (
    lanewise(
        name,
        f"dst = {first.name} ^ {second.name}.",
        _XOR,
        *(first, second, TMP),
        cost="scalar" if second is SCALAR else "other",
        types=_INTEGERS,
        rules=(_like_dst, apart("dst tmp", tiles, A2A3)),
        scratch={A2A3: _a_tile},
        example={"rows": 13, "cols": 61, "tmp": {"valid": (13, 61)}},
    )
    for name, first, second, tiles in (("TXOR", SRC0, SRC1, "src0 src1"), ("TXORS", SRC, SCALAR, "src"))
)


def _shift(x: Value, count: Value, *, is_left: bool, flush: bool) -> Value:
    if isinstance(count, Int64Pair):
        count = Int64Pair(count.low & 63, count.high & 0, count.signed)
    return elements.shift(x, count, is_left=is_left, flush=flush)


TSHL, TSHR, TSHLS, TSHRS = (
    lanewise(
        f"{name}{suffix}",
        f"dst = {first.name} {sign} {second.name}.",
        partial(_shift, is_left=sign == "<<"),
        *(first, second),
        cost="scalar" if second is SCALAR else "other",
        types=types(on_a2a3, "ints,longs"),
        notes=(
            Note(Basis.TEST, "For a 64-bit type, only the low six bits of the count matter."),
            Note(Basis.CHOICE, "Otherwise a count that is negative, or the width or more, shifts out every bit."),
        ),
    )
    for suffix, first, second, on_a2a3 in (("", SRC0, SRC1, "ints"), ("S", SRC, SCALAR, "i16,u16,i32,u32"))
    for name, sign in (("TSHL", "<<"), ("TSHR", ">>"))
)

FAMILY = (TAND, TANDS, TOR, TORS, TXOR, TXORS, TNOT, TSHL, TSHLS, TSHR, TSHRS)
