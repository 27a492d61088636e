"""`out = softmax(q @ keys.T / sqrt(k)) @ values`, a few keys at a time. The blocks take turns at bands of queries.

The cube and its two vector cores pass their results through global memory, and signal each other:

    cube: scores = q @ keys.T  -->  vector: weights = exp(scores - top)  -->  cube: part = weights @ values
    -->  vector: sum = sum * fade + part

Each side starts `LAG` steps ahead, so neither waits for the other. No signal is needed to free a slot of the scratch
tensors: by the time that a side writes it again, it has had an answer to what was there.
"""

from collections.abc import Iterator
from itertools import cycle, product
from typing import Any, NamedTuple

from jax import ShapeDtypeStruct

from ptojax import (
    TADD,
    TCVT,
    TEXP,
    TEXTRACT,
    TLOAD,
    TMATMUL,
    TMATMUL_ACC,
    TMAX,
    TMOV,
    TMUL,
    TMULS,
    TRESHAPE,
    TROWEXPANDDIV,
    TROWEXPANDMUL,
    TROWEXPANDSUB,
    TROWMAX,
    TROWSUM,
    TSTORE,
    TSUB,
    block_idx,
    block_num,
    core_kind,
    set_cross_core,
    sub_block_idx,
    wait_cross_core,
)
from ptojax.errors import PtoError, dims
from ptojax.frontends.python import GlobalTensor, Tile, kernel
from ptojax.isa.record import Pipe
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.kernels.bands import require_shape
from ptojax.kernels.loops import Loops, cuts
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import BF16, F16, F32, find_dtype
from ptojax.targets import FRACTAL_ROWS

LAG = 2
SLOTS = LAG + 1
CUBE_KEYS = 128
"""The keys in one product."""
MOST_BLOCKS = 64
"""For how many `problem` makes scratch."""
SCORES, WEIGHTS, PART = range(3)


class _Step(NamedTuple):
    number: int
    queries: slice
    keys: slice
    scores: GlobalTensor
    weights: GlobalTensor
    part: GlobalTensor


@kernel(mixed=True)
def flash_attention(
    q: GlobalTensor,
    keys: GlobalTensor,
    values: GlobalTensor,
    out: GlobalTensor,
    scores: GlobalTensor,
    weights: GlobalTensor,
    parts: GlobalTensor,
) -> None:
    """The last three are scratch, as `problem` makes it. Their shapes give the tiling."""
    if not (q.ndim == keys.ndim == 2 and keys.shape[0] and q.shape[1] == keys.shape[1] > 0 and scores.ndim == 4):
        raise PtoError(f"q must be m by k and keys n by k, not {dims(q.shape)} and {dims(keys.shape)}")
    (m, k), n, (blocks, _, tile_m, tile_n) = q.shape, keys.shape[0], scores.shape
    require_shape((n, k), values=values)
    require_shape((m, k), out=out)
    require_shape((blocks, SLOTS, tile_m, tile_n), scores=scores, weights=weights)
    require_shape((blocks, SLOTS, tile_m, k), parts=parts)
    bands = cuts(m, tile_m)[block_idx() :: block_num()]
    if not bands:
        return
    if block_idx() >= blocks:
        raise PtoError(f"the scratch has room for {blocks} blocks, not {block_num()}")

    steps = []
    for number, (band, some) in enumerate(product(bands, cuts(n, tile_n))):
        slot, width = (block_idx(), number % SLOTS, slice(_count(band))), slice(_count(some))
        steps.append(_Step(number, band, some, scores[*slot, width], weights[*slot, width], parts[slot]))
    core = _Cube(q, keys, values, tile_m) if core_kind() == "cube" else _Vector(out, n, tile_m // 2, weights)
    for ahead in range(len(steps) + LAG):
        if ahead < len(steps):
            core.begin(steps[ahead])
        if ahead >= LAG:
            core.end(steps[ahead - LAG])


def _count(cut: slice) -> int:
    return int(cut.stop - cut.start)


def _ring(count: int, *args: Any, compact: int = 0) -> Iterator[Tile]:
    return cycle([Tile(*args, compact=compact) for _ in range(count)])


def _loaded(ring: Iterator[Tile], window: GlobalTensor) -> Tile:
    tile = next(ring)
    tile.set_valid(*window.shape)
    TLOAD(tile, window)
    return tile


class _Cube:
    def __init__(self, q: GlobalTensor, keys: GlobalTensor, values: GlobalTensor, tile_m: int) -> None:
        self.q, self.keys, self.values = q, keys, values
        side = max(CUBE_KEYS, round_up(q.shape[1], FRACTAL_ROWS))
        band, square = (tile_m, side), (side, side)
        self.q_mats, self.weight_mats = _ring(2, band, q.dtype, "mat"), _ring(4, band, q.dtype, "mat")
        self.key_mats, self.value_mats = _ring(4, square, q.dtype, "mat", "zn"), _ring(4, square, q.dtype, "mat")
        # The cube packs a tail by its valid shape, so these are compact.
        self.lefts = _ring(2, band, q.dtype, "left", compact=1)
        self.rights = _ring(2, square, q.dtype, "right", compact=1)
        self.accs = _ring(2, band, F32, "acc", compact=1)

    def begin(self, step: _Step) -> None:
        if not step.keys.start:
            self.q_mat = _loaded(self.q_mats, self.q[step.queries])
        for some in cuts(_count(step.keys), CUBE_KEYS):
            acc = next(self.accs)
            self.multiply(acc, self.q_mat, _loaded(self.key_mats, self.keys[step.keys][some].T), is_first=True)
            TSTORE(step.scores[:, some], acc)
        set_cross_core(Pipe.FIX, SCORES)

    def end(self, step: _Step) -> None:
        acc = next(self.accs)
        wait_cross_core(Pipe.MTE2, WEIGHTS)
        for some in cuts(_count(step.keys), CUBE_KEYS):
            weights = _loaded(self.weight_mats, step.weights[:, some])
            self.multiply(acc, weights, _loaded(self.value_mats, self.values[step.keys][some]), not some.start)
        TSTORE(step.part, acc)
        set_cross_core(Pipe.FIX, PART)

    def multiply(self, acc: Tile, a: Tile, b: Tile, is_first: bool) -> None:
        left, right = next(self.lefts), next(self.rights)
        for tile, mat in ((left, a), (right, b)):
            tile.set_valid(*mat.valid)
            TEXTRACT(tile, mat)
        acc.set_valid(a.valid[0], b.valid[1])
        if is_first:
            TMATMUL(acc, left, right)
        else:
            TMATMUL_ACC(acc, acc, left, right)


class _PerQuery:
    """A number for each query. Reductions write a column, but arithmetic needs a row; the two share their bytes."""

    def __init__(self, queries: int) -> None:
        self.column, self.row = Tile((queries, 1), F32, layout="col_major"), Tile((1, queries), F32)
        TRESHAPE(self.row, self.column)

    def of(self, queries: int) -> "_PerQuery":
        self.column.set_valid(queries, 1)
        self.row.set_valid(1, queries)
        return self


class _Vector:
    """It takes half of each band. In the last band it may have nothing to do but signal."""

    def __init__(self, out: GlobalTensor, keys: int, half: int, weights: GlobalTensor) -> None:
        self.out, self.keys, self.half, self.scale = out, keys, half, out.shape[1] ** -0.5
        tile_n, width = weights.shape[-1], round_up(out.shape[1], 8)
        self.scores, self.weights = Tile((half, tile_n), F32), Tile((half, tile_n), weights.dtype)
        self.tmp = Tile((half, tile_n // 2), F32)
        TRESHAPE(self.tmp, self.weights)  # there is no room for both
        self.sum, self.part, self.total = Tile((half, width), F32), Tile((half, width), F32), _PerQuery(half)
        self.tops, self.fades, self.totals = ([_PerQuery(half) for _ in range(SLOTS)] for _ in range(3))

    def rows(self, step: _Step) -> slice:
        return slice(*(min(self.half * (sub_block_idx() + end), _count(step.queries)) for end in (0, 1)))

    def begin(self, step: _Step) -> None:
        wait_cross_core(Pipe.MTE2, SCORES)
        if count := _count(rows := self.rows(step)):
            slot, scores = step.number % SLOTS, self.scores
            top, old_top, fade = (x.of(count) for x in (self.tops[slot], self.tops[slot - 1], self.fades[slot]))
            for tile in (scores, self.weights):
                tile.set_valid(count, _count(step.keys))
            TLOAD(scores, step.scores[rows])
            TROWMAX(top.column, scores, self.tmp)
            if step.keys.start:  # what has been summed so far fades, as far as the top score has risen
                TMAX(top.row, top.row, old_top.row)
                TSUB(fade.row, old_top.row, top.row)
                TMULS(fade.row, fade.row, self.scale)
                TEXP(fade.row, fade.row)
            TROWEXPANDSUB(scores, scores, top.column)
            TMULS(scores, scores, self.scale)
            TEXP(scores, scores)
            TROWSUM(self.totals[slot].of(count).column, scores, self.tmp)
            TCVT(self.weights, scores)
            TSTORE(step.weights[rows], self.weights)
        set_cross_core(Pipe.MTE3, WEIGHTS)

    def end(self, step: _Step) -> None:
        wait_cross_core(Pipe.MTE2, PART)
        if not (count := _count(rows := self.rows(step))):
            return
        total, fade, more = self.total.of(count), self.fades[step.number % SLOTS], self.totals[step.number % SLOTS]
        for tile in (self.sum, self.part):
            tile.set_valid(count, self.out.shape[1])
        if step.keys.start:
            TLOAD(self.part, step.part[rows])
            TROWEXPANDMUL(self.sum, self.sum, fade.column)
            TADD(self.sum, self.sum, self.part)
            TMUL(total.row, total.row, fade.row)
            TADD(total.row, total.row, more.row)
        else:
            TLOAD(self.sum, step.part[rows])
            TMOV(total.row, more.row)
        if step.keys.stop == self.keys:
            TROWEXPANDDIV(self.sum, self.sum, total.column)
            TSTORE(self.out[step.queries][rows], self.sum)


def problem(
    m: int = 128, n: int = 1024, k: int = 128, dtype: str = "f16", tile_m: int = 128, tile_n: int = 256
) -> tuple[Kernel, dict[str, Any]]:
    """m queries and n keys, each of k numbers."""
    if (element := find_dtype(dtype)) not in (F16, BF16):
        raise PtoError(f"flash_attention's dtype must be f16 or bf16, not {dtype}")
    slots = min(ceil_div(m, tile_m), MOST_BLOCKS), SLOTS, tile_m
    return flash_attention, {
        "q": ShapeDtypeStruct((m, k), element.numpy),
        "keys": ShapeDtypeStruct((n, k), element.numpy),
        "values": ShapeDtypeStruct((n, k), element.numpy),
        "out": ShapeDtypeStruct((m, k), F32.numpy),
        "scores": ShapeDtypeStruct((*slots, tile_n), F32.numpy),
        "weights": ShapeDtypeStruct((*slots, tile_n), element.numpy),
        "parts": ShapeDtypeStruct((*slots, k), F32.numpy),
    }


def loops(q: Any, keys: Any, scores: Any, **others: Any) -> Loops:
    """Of the arguments that `problem` gives."""
    (m, k), n, (tile_m, tile_n) = q.shape, keys.shape[0], scores.shape[2:]

    def shapes(result: Pair, steps: int) -> dict[str, tuple[int, ...]]:
        some = n - (ceil_div(n, tile_n) - steps) * tile_n, k
        return {"q": result, "out": result, "keys": some, "values": some}

    return Loops((m, k), (tile_m, k), ceil_div(n, tile_n), shapes)
