"""What a chip asks of reductions beyond their meaning, and where a2a3 finishes them on the scalar pipe."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

from ptojax.errors import dims
from ptojax.isa.record import Operands, Rule, chip_rule
from ptojax.isa.regions import Pair
from ptojax.isa.tile.limits.kinds import (
    given,
    is_apart,
    is_behind,
    not_in_place,
    one_register,
    starts_with,
    trailing,
    valid_shapes,
)
from ptojax.isa.tile.limits.temporaries import scratch_apart, scratch_type
from ptojax.targets import A2A3, A5, CHIPS, REGISTER_BYTES, Target, by_target

_RESULTS = "dst dst_val dst_idx"
_ROWS, _ROW_INDICES = "a2a3/TRowReduceOps.hpp a2a3/TRowSum.hpp a2a3/TRowProd.hpp", "a2a3/TRowReduceIdxOps.hpp"
_COLUMN_INDICES = "a2a3/TColReduceIdx.hpp"
_EXACT_IN_F16 = 2048

LONG_ROWS = one_register("src", "a5/Int64Reduce.hpp")
behind_their_rows = trailing(_RESULTS, "src")


def _is_wide(o: Operands) -> bool:
    return bool(o.src.valid[1] * o.src.dtype.size > REGISTER_BYTES)


def ending_on_scalars(o: Operands) -> str:
    return "V V>S S:dst S>V"


def row_stages(o: Operands) -> str:
    """The vector unit cannot reduce integers across its lanes."""
    return "" if o.src.dtype.is_float else ending_on_scalars(o)


def row_index_stages(o: Operands) -> str:
    """Scalar code puts together the position in a wide row, and spreads narrow rows' pairs over row-major results."""
    names = [name for name, x in given(o, _RESULTS).items() if _is_wide(o) or (o.dst_val and x.shape[1] > 1)]
    return f"V V>S S:{','.join(names)} S>V" if names else ""


def row_scratch_rules(needs: Callable[[Operands], Pair], is_by_blocks: bool = False) -> tuple[Rule, ...]:
    """Integers, and products, gather in one block of tmp. Other floats fold each row into that row of tmp."""

    def is_harmless(o: Operands, name: str) -> bool:
        if is_by_blocks or not o.src.dtype.is_float:
            return name == "dst" and o.src.valid[0] == 1
        tile = getattr(o, name)
        if name == "dst":
            return is_behind(tile, o.tmp)
        return starts_with(tile, o.tmp) and (tile.pitch == o.tmp.pitch or tile.valid[0] == 1)

    @chip_rule("scratch-pitch", _ROWS, A2A3, kind="scratch")
    def pitch(o: Operands, target: Target) -> str | None:
        """Counted in elements of src, the rows of tmp are long enough, and stay inside it."""
        rows, width = needs(o)
        if o.tmp is None or width < REGISTER_BYTES:
            return None
        have, size = o.tmp.shape[1] * o.src.dtype.size, o.src.dtype.size
        is_idle = have < REGISTER_BYTES and o.src.valid[1] * size < 2 * REGISTER_BYTES
        is_off = o.tmp.dtype.size != size and rows > 1 and (have < width or (rows - 1) * have + width > o.tmp.size)
        if not (is_idle or is_off):
            return None
        fault = f"the chip takes the rows of tmp, {dims(o.tmp.shape)} {o.tmp.dtype}, to have {have} bytes"
        outcome = "leaves dst unwritten" if is_idle else "uses the wrong bytes"
        return f"{fault}, and {outcome}; make tmp {dims((rows, width // size))} {o.src.dtype}"

    apart = scratch_apart(_ROWS, needs, A2A3, unless=is_harmless)
    return (apart,) if is_by_blocks else (apart, pitch)


@chip_rule("scratch-type", _ROW_INDICES, A2A3, kind="scratch")
def _wide_enough_scratch(o: Operands, target: Target) -> str | None:
    """For rows of more than 256 bytes, the elements of tmp are no narrower than those of src."""
    if o.tmp is None or not _is_wide(o) or o.tmp.dtype.size >= o.src.dtype.size:
        return None
    return f"tmp is {o.tmp.dtype}, so the chip puts its partial results on top of each other; make it {o.src.dtype}"


def row_index_rules(needs: Callable[[Operands], Pair]) -> tuple[Rule, ...]:
    """Each row is read before its part of tmp is written, and that part before its results are."""

    def is_harmless(o: Operands, name: str) -> bool:
        tile = getattr(o, name)
        if name == "src":
            return bool(o.tmp.start <= tile.start and (o.tmp.pitch <= tile.pitch or needs(o)[0] == 1))
        return _is_wide(o) and len(given(o, _RESULTS)) == 1 and is_behind(tile, o.tmp)

    return _wide_enough_scratch, scratch_apart(_ROW_INDICES, needs, A2A3, unless=is_harmless)


_MAY_BE_THE_FIRST_ROW = by_target(CHIPS, a2a3=("dst", "dst_val"), a5=("dst", "dst_val", "dst_idx"))


def on_the_first_row(o: Operands, target: Target) -> bool:
    """A column is read before its result is written, but a2a3 starts by clearing the positions."""
    results = given(o, _RESULTS)
    in_place = (name for name in _MAY_BE_THE_FIRST_ROW[target] if name in results)
    safe = {x for x in in_place if starts_with(results[x], o.src) and results[x].dtype.size == o.src.dtype.size}
    is_clear = all(name in safe or is_apart(tile, o.src) for name, tile in results.items())
    return is_clear and all(is_apart(*pair) for pair in combinations(results.values(), 2))


@chip_rule("scratch-layout", "a2a3/TColSum.hpp", A2A3, kind="scratch")
def _row_major_scratch(o: Operands, target: Target) -> str | None:
    """tmp is row-major, even if it is not used."""
    if o.tmp is None or o.tmp.layout == "row_major":
        return None
    return f"tmp is {o.tmp.layout}, which does not compile; make it row_major"


@chip_rule("scratch-pitch", "a2a3/TColSum.hpp a5/TColSum.hpp", kind="scratch")
def _holds_a_row(o: Operands, target: Target) -> str | None:
    """With is_binary, a row of tmp holds the valid columns of src."""
    width = o.src.valid[1] * o.src.dtype.size
    if o.tmp is None or not (o.is_binary and o.src.valid[0]) or width <= o.tmp.pitch:
        return None
    return f"a row of tmp has {o.tmp.pitch} bytes, so a debug build stops here; give it {width}"


def column_sum_rules(needs: Callable[[Operands], Pair]) -> tuple[Rule, ...]:
    """A tree may grow on src. It may end on dst, but a5 grows each 256 bytes' tree in the same columns of tmp."""

    def is_harmless(o: Operands, name: str, fills_rows: bool) -> bool:
        is_in_step = o.tmp.pitch == o.src.pitch if name == "src" else fills_rows or not _is_wide(o)
        return is_in_step and starts_with(getattr(o, name), o.tmp)

    return (
        _row_major_scratch,
        _holds_a_row,
        scratch_apart("a2a3/TColSum.hpp", needs, A2A3, unless=partial(is_harmless, fills_rows=True)),
        scratch_apart("a5/TColSum.hpp", needs, A5, unless=partial(is_harmless, fills_rows=False)),
    )


@valid_shapes(f"{_COLUMN_INDICES} a5/TColReduceIdx.hpp")
def _one_valid_row(o: Operands) -> dict[str, Pair]:
    """Each result has one valid row."""
    return {name: (1, tile.valid[1]) for name, tile in given(o, _RESULTS).items()}


@chip_rule("index-range", _COLUMN_INDICES, A2A3)
def _exact_positions(o: Operands, target: Target) -> str | None:
    """Without dst_val, 16-bit elements come in at most 2049 valid rows."""
    if o.dst_val is not None or o.src.dtype.size != 2 or o.src.valid[0] <= _EXACT_IN_F16 + 1:
        return None
    fault = f"src has {o.src.valid[0]} valid rows, but the chip widens positions by way of f16"
    return f"{fault}, which rounds those above {_EXACT_IN_F16}; pass dst_val and a 16-bit dst_idx"


def column_index_rules(needs: Callable[[Operands], Pair]) -> tuple[Rule, ...]:
    return (
        _one_valid_row,
        _exact_positions,
        scratch_type(_COLUMN_INDICES, "src", A2A3),
        scratch_apart(_COLUMN_INDICES, needs, A2A3),
        not_in_place(_COLUMN_INDICES, "dst_idx", "src", A2A3),
    )
