"""The functions that a thread calls as `pl.simt.name`. Each takes the `Threads` first."""

from collections.abc import Callable
from typing import Any

from ptojax.errors import PtoError, listing
from ptojax.frontends.pypto.declarations import BOOL, data_type, expect, stored_as
from ptojax.frontends.pypto.library.system import get_block_idx, get_subblock_num
from ptojax.frontends.pypto.simt import mathematics
from ptojax.frontends.pypto.simt.numbers import Number, sign_of, type_of
from ptojax.frontends.pypto.simt.threads import Threads
from ptojax.frontends.pypto.structs import Record
from ptojax.isa.simt.ops import OPS
from ptojax.isa.simt.ops.casts import ROUNDINGS, check_rounding
from ptojax.isa.simt.ops.warps import WIDTHS
from ptojax.isa.simt.record import WARP
from ptojax.isa.tile.convert import RoundMode
from ptojax.numerics.dtypes import HIF8, I32, INTEGERS, NUMBERS, U32

_LETTERS = {mode.name: letter for letter, mode in ROUNDINGS.items()}
ATOMICS = {name.partition(".")[2]: op for name, op in OPS.items() if op.kind == "atomic"}


def _triple(name: str, *values: Any) -> Record:
    return Record(name, dict(zip("xyz", values, strict=True)))


def thread_idx(threads: Threads) -> Record:
    """The thread's x, y and z."""
    return _triple("thread_idx()", *(threads.emit(f"pto.get_tid_{axis}", U32) for axis in "xyz"))


def block_dim(threads: Threads) -> Record:
    """The launch's threads along x, y and z."""
    return _triple("block_dim()", *(threads.cast(count, U32) for count in threads.builder.dims))


def block_idx(threads: Threads) -> Record:
    """Its x is the number of the vector core."""
    own = threads.size("<block>", U32, lambda core, _: get_block_idx(core))
    return _triple("block_idx()", own, *[threads.cast(0, U32)] * 2)


def grid_dim(threads: Threads) -> Record:
    """Its x is the count of vector cores."""
    count = threads.size("<blocks>", U32, lambda core, _: core.blocks * get_subblock_num(core))
    return _triple("grid_dim()", count, *[threads.cast(1, U32)] * 2)


def linear_thread_idx(threads: Threads) -> Number:
    """The thread's number, where x counts fastest."""
    return Number(threads.builder.thread(), U32)


def warp_size(threads: Threads) -> int:
    return WARP


def cast(threads: Threads, value: Any, dtype: Any, *, mode: Any = RoundMode.CAST_NONE) -> Number:
    """Without a mode, it converts as C does."""
    source, target = type_of(value), data_type("dtype", dtype)
    letter = _LETTERS.get(expect("mode", mode, RoundMode).name)
    are_whole = {source, target} <= {*INTEGERS, BOOL}
    if are_whole or BOOL in (source, target) or (not letter and {source, target} <= {*NUMBERS}):
        return threads.cast(value, target)
    if source is target and not letter:
        return threads.number(value)
    sign = sign_of(target) if target in INTEGERS else sign_of(source) if source in INTEGERS else "signed"
    letter = letter or ("a" if target is HIF8 else "r")
    check_rounding(target, letter)
    options = {"round": letter, "sat": target in INTEGERS, "sign": sign}
    return threads.emit("pto.convert", target, threads.number(value), **options)


def bitcast(threads: Threads, value: Any, dtype: Any) -> Number:
    """The same bits, as a type of the same width."""
    return threads.same_bits(threads.number(value), stored_as(data_type("dtype", dtype)))


def _query(name: str) -> Callable[..., Number]:
    return lambda threads: threads.emit(name, I32)


def _ordering(name: str) -> Callable[..., None]:
    return lambda threads: threads.builder.emit(name)


def _vote(name: str) -> Callable[..., Number]:
    def vote(threads: Threads, predicate: Any) -> Number:
        result = threads.emit(f"pto.vote_{name}", U32 if name == "ballot" else BOOL, threads.cast(predicate, BOOL))
        return result if name == "ballot" else threads.cast(result, I32)

    return vote


def _reduction(name: str) -> Callable[..., Number]:
    return lambda threads, value: threads.applied(name, value)


def _shuffled(name: str, threads: Threads, value: Any, other: Any, width: Any) -> Number:
    if (count := threads.number(width).constant) not in WIDTHS:
        raise PtoError(f"the width of a shuffle must be a constant: {listing(WIDTHS)}")
    number = threads.number(value)
    return threads.emit(f"pto.shuffle_{name}", number.dtype, number, threads.cast(other, I32), width=int(count))


def _atomic(name: str) -> Callable[..., Number]:
    def atomic(threads: Threads, target: Any, *operands: Any) -> Number:
        """It takes `container[row, column]` or `container, [row, column]`, and gives what the element held."""
        if len(operands) != ATOMICS[name].arity:
            forms = f"`tile[row, column]` or `tile, [row, column]`, and then {ATOMICS[name].arity - 1} more"
            raise PtoError(f"pl.simt.{name} takes {forms}")
        sign = sign_of(getattr(target, "dtype", I32))
        found: Number = threads.access(ATOMICS[name].name, target, *operands, sign=sign)
        return found

    return atomic


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        function.__name__: function
        for function in (
            *(thread_idx, block_dim, block_idx, grid_dim, linear_thread_idx, warp_size),
            *(cast, bitcast),
        )
    },
    **mathematics.FUNCTIONS,
    "lane_id": _query("pto.get_laneid"),
    **{f"lanemask_{name}": _query(f"pto.get_lanemask_{name}") for name in ("eq", "le", "lt", "ge", "gt")},
    **{name: _ordering(f"pto.{name}") for name in ("syncthreads", "threadfence", "threadfence_block")},
    **{f"warp_{name}": _vote(name) for name in ("all", "any", "ballot")},
    "warp_active_mask": lambda threads: _vote("ballot")(threads, True),
    "warp_shfl": lambda threads, value, src_lane, width=WARP: _shuffled("idx", threads, value, src_lane, width),
    "warp_shfl_up": lambda threads, value, delta, width=WARP: _shuffled("up", threads, value, delta, width),
    "warp_shfl_down": lambda threads, value, delta, width=WARP: _shuffled("down", threads, value, delta, width),
    "warp_shfl_xor": lambda threads, value, lane_mask, width=WARP: _shuffled("bfly", threads, value, lane_mask, width),
    **{f"warp_reduce_{name}": _reduction(f"pto.redux_{name}") for name in ("add", "max", "min")},
    **{name: _atomic(name) for name in ATOMICS},
}
