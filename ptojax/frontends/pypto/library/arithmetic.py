"""The operations of the vector pipe, as the instructions that the vendor's compiler makes of them."""

from collections.abc import Callable
from typing import Any, TypeAlias

from ptojax.errors import PtoError
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import FillPadMode, QuantMode, expect
from ptojax.frontends.pypto.memory import PlacedTile
from ptojax.isa.tile.convert import RoundMode
from ptojax.isa.tile.gather import MaskPattern
from ptojax.numerics.dtypes import U16

Function: TypeAlias = Callable[..., None]
_GATHER_MODES = {0: "EQ", 4: "GT"}


def _form(name: str, operand: Any) -> str:
    return name if type(operand) is PlacedTile else f"{name}S"


def _unary(name: str) -> Function:
    return lambda core, out, src: core.call(name, out, src)


def _binary(name: str) -> Function:
    return lambda core, out, lhs, rhs: core.call(_form(name, rhs), out, lhs, rhs)


def _with_scalar(name: str) -> Function:
    return lambda core, out, lhs, rhs: core.call(name, out, lhs, rhs)


def _of_tiles(name: str) -> Function:
    return lambda core, out, src0, src1: core.call(name, out, src0, src1)


def _with_scratch(name: str) -> Function:
    """The later `pl.rem` passes no scratch tile, which the Ascend 950 does not use."""
    return lambda core, out, lhs, rhs, tmp=None: core.call(_form(name, rhs), out, lhs, rhs, tmp or out)


def _comparison(mode: str) -> Function:
    return lambda core, out, lhs, rhs: core.call(_form("TCMP", rhs), out, lhs, rhs, mode)


def _axis(dim: Any) -> str:
    if dim not in (0, 1):
        raise PtoError(f"dim must be 0, for each row, or 1, for each column, not {dim!r}")
    return "TCOL" if dim else "TROW"


def _reduction(name: str, dim: int | None = None) -> Function:
    def reduce(core: Core, out: Any, src: Any, tmp: Any, *, dim: Any = 0) -> None:
        takes_scratch = _axis(dim) == "TROW" or name in ("SUM", "ARGMAX", "ARGMIN")
        core.call(_axis(dim) + name, out, src, *[tmp] * takes_scratch)

    return reduce if dim is None else lambda core, out, src, tmp: reduce(core, out, src, tmp, dim=dim)


def _expansion(name: str, dim: int | None = None) -> Function:
    def expand(core: Core, out: Any, src: Any, scalar: Any, *, dim: Any = 0) -> None:
        core.call(f"{_axis(dim)}EXPAND{name}", out, src, scalar)

    return expand if dim is None else lambda core, out, src, scalar: expand(core, out, src, scalar, dim=dim)


def _extreme(name: str) -> Function:
    lanewise, reduce = _binary(f"T{name}"), _reduction(name)

    def extreme(core: Core, out: Any, lhs: Any, rhs: Any, *, dim: Any = None) -> None:
        return lanewise(core, out, lhs, rhs) if dim is None else reduce(core, out, lhs, rhs, dim=dim)

    return extreme


def cast(core: Core, out: Any, src: Any, *, mode: Any = RoundMode.CAST_ROUND) -> None:
    core.call("TCVT", out, src, round_mode=expect("mode", mode, RoundMode))


def _then_relu(name: str) -> Function:
    """Like all the fused operations, it is two or three instructions, and overwrites lhs."""

    def fused(core: Core, out: Any, lhs: Any, rhs: Any) -> None:
        core.call(name, lhs, lhs, rhs)
        core.call("TRELU", out, lhs)

    return fused


def _then_cast(first: Function) -> Function:
    def fused(core: Core, out: Any, lhs: Any, rhs: Any, *, target_type: Any, mode: Any = RoundMode.CAST_ROUND) -> None:
        if expect("out", out, PlacedTile).dtype is not target_type:
            raise PtoError(f"target_type is {target_type}, but out is {out.dtype}")
        first(core, lhs, lhs, rhs)
        cast(core, out, lhs, mode=mode)

    return fused


def mul_add_dst(core: Core, out: Any, lhs: Any, rhs: Any) -> None:
    core.call("TMUL", lhs, lhs, rhs)
    core.call("TADD", out, lhs, out)


def fused_mul_add(core: Core, out: Any, lhs: Any, rhs: Any) -> None:
    core.call("TMUL", lhs, lhs, out)
    core.call("TADD", out, lhs, rhs)


def fused_mul_add_relu(core: Core, out: Any, a: Any, b: Any) -> None:
    core.call("TMUL", a, a, out)
    _then_relu("TADD")(core, out, a, b)


def addc(core: Core, out: Any, a: Any, b: Any, c: Any) -> None:
    total = core.scratch(expect("out", out, PlacedTile).shape, out.ref.dtype).view(valid=out.ref.valid)
    core.call("TADD", total, a, b)
    core.call("TADD", out, total, c)


def select(core: Core, out: Any, mask: Any, lhs: Any, rhs: Any, tmp: Any) -> None:
    core.call(_form("TSEL", rhs), out, mask, lhs, *((rhs, tmp) if type(rhs) is PlacedTile else (tmp, rhs)))


def fillpad(core: Core, out: Any, src: Any, *, mode: Any = FillPadMode.NORMAL) -> None:
    is_plain = expect("mode", mode, FillPadMode) is FillPadMode.NORMAL
    core.call("TFILLPAD" if is_plain else f"TFILLPAD_{mode.name}", out, src)


def gather(core: Core, out: Any, src: Any, idx: Any, *more: Any, cmp_mode: Any = None, offset: Any = 0) -> None:
    """By indices, with an optional tmp; or by comparison with `idx`, and then `more` is the counts and tmp."""
    if cmp_mode is None and len(more) < 2:
        core.call("TGATHER", out, src, idx, *more or [idx])
    elif len(more) == 2 and (cmp_mode or 0) in _GATHER_MODES:
        core.call("TGATHER", out, src, idx, *more, offset, _GATHER_MODES[cmp_mode or 0])
    else:
        raise PtoError("pl.gather by comparison takes out, src, k_value, cdst and tmp, and a cmp_mode of 0 or 4")


def gathermask(core: Core, out: Any, src: Any, *, pattern_mode: Any) -> None:
    if pattern_mode not in range(1, len(MaskPattern) + 1):
        raise PtoError(f"pattern_mode must be 1 to {len(MaskPattern)}, not {pattern_mode!r}")
    core.call("TGATHER", out, src, list(MaskPattern)[pattern_mode - 1])


def mrgsort2(core: Core, src0: Any, src1: Any, dst: Any, tmp: Any, *more: Any, exhausted: Any = False) -> None:
    core.call("TMRGSORT", dst, core.scratch((1, 16), U16), tmp, src0, src1, *more, exhausted=exhausted)


def sort32(core: Core, dst: Any, src: Any, idx: Any, tmp: Any = None) -> None:
    core.call("TSORT32", dst, src, idx, tmp)


def histogram(core: Core, dst: Any, src: Any, idx: Any, *, is_msb: Any) -> None:
    core.call("THISTOGRAM", dst, src, idx, expect("src", src, PlacedTile).dtype.size - 1 if is_msb else 0)


def quant(core: Core, out: Any, src: Any, scale: Any, *, mode: Any = QuantMode.SYM, offset: Any = None) -> None:
    core.call("TQUANT", out, src, scale, offset=offset, quant_type=f"INT8_{expect('mode', mode, QuantMode).name}")


_WITH_EITHER = {"add": "TADD", "sub": "TSUB", "mul": "TMUL", "div": "TDIV", "shl": "TSHL", "shr": "TSHR"}
_WITH_EITHER |= {"and_": "TAND", "or_": "TOR"}
_UNARY = ("neg", "abs", "exp", "log", "sqrt", "rsqrt", "recip", "relu", "not_")
_REDUCTIONS = ("sum", "prod", "argmax", "argmin")
_EXPANSIONS = ("add", "sub", "mul", "div", "max", "min", "expdif")
_AXES = tuple(enumerate(("row", "col")))
_WRITTEN_OUT = (
    *(cast, mul_add_dst, fused_mul_add, fused_mul_add_relu, addc, select, fillpad),
    *(gather, gathermask, mrgsort2, sort32, histogram, quant),
)

FUNCTIONS: dict[str, Function] = {
    **{function.__name__: function for function in _WRITTEN_OUT},
    **{name: _unary(f"T{name.rstrip('_').upper()}") for name in _UNARY},
    **{name: _binary(instruction) for name, instruction in _WITH_EITHER.items()},
    **{f"{name.rstrip('_')}s": _with_scalar(f"T{name.rstrip('_').upper()}S") for name in (*_WITH_EITHER, "max", "min")},
    **{f"part{name}": _of_tiles(f"TPART{name.upper()}") for name in ("add", "mul", "max", "min")},
    **{name: _comparison(name.upper()) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: _reduction(name.upper()) for name in _REDUCTIONS},
    **{f"{axis}_{x}": _reduction(x.upper(), dim) for dim, axis in _AXES for x in (*_REDUCTIONS, "max", "min")},
    **{f"expand_{name}": _expansion(name.upper()) for name in _EXPANSIONS},
    **{f"{axis}_expand_{name}": _expansion(name.upper(), dim) for dim, axis in _AXES for name in _EXPANSIONS},
    "row_expand": _unary("TROWEXPAND"),
    "col_expand": _unary("TCOLEXPAND"),
    "maximum": _extreme("MAX"),
    "minimum": _extreme("MIN"),
    "xor": _with_scratch("TXOR"),
    "rem": _with_scratch("TREM"),
    "add_relu": _then_relu("TADD"),
    "sub_relu": _then_relu("TSUB"),
    "add_relu_cast": _then_cast(_then_relu("TADD")),
    "sub_relu_cast": _then_cast(_then_relu("TSUB")),
    "mul_cast": _then_cast(_binary("TMUL")),
    "axpy": lambda core, out, src, alpha: core.call("TAXPY", out, src, alpha),
    "expands": lambda core, out, scalar: core.call("TEXPANDS", out, scalar),
    "fill_index": lambda core, out, start: core.call("TCI", out, start),
    "transpose": lambda core, out, src: core.call("TTRANS", out, src, src),
    "gatherb": lambda core, out, src, offsets: core.call("TGATHERB", out, src, offsets),
    "scatter": lambda core, out, src, idx: core.call("TSCATTER", out, src, idx),
    "mrgsort": lambda core, dst, src, *, block_len: core.call("TMRGSORT", dst, src, block_len),
    "dequant": lambda core, out, src, scale, offset: core.call("TDEQUANT", out, src, scale, offset),
}
ONLY_ISSUING = FUNCTIONS.keys() - {"addc", "mrgsort2"}
"""Those two make a tile each time."""
