"""Making data: counting, triangles, random bits and histograms."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptojax.errors import dims
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, rule, types
from ptojax.isa.regions import Pair
from ptojax.isa.roles import DST, EITHER_WAY, TMP, attribute, result, scalar, source
from ptojax.isa.rules import one_of, one_row
from ptojax.isa.sizes import ROWS, exactly
from ptojax.isa.tile.limits import generate as limits
from ptojax.numerics.bits import Value, broadcast, fit, keep
from ptojax.numerics.dtypes import I32, U8, U16, U32, DType
from ptojax.numerics.host import to_value
from ptojax.targets import A2A3, Target


def _count(start: Array, *, descending: bool, shape: Pair) -> Array:
    steps = jnp.arange(shape[1], dtype=jnp.int32).astype(start.dtype)[None]
    return start - steps if descending else start + steps


TCI = Instruction(
    name="TCI",
    summary="dst = start, start + 1 and so on, or counting down.",
    operands=(DST, scalar("start"), TMP.optional(), attribute("descending", "flag", False)),
    pipe=lambda o, _: Pipe.S if o.tmp is None else Pipe.V,
    recipe=("lanes", "other"),
    meaning=_count,
    types=types("i16,u16,i32,u32", "i16,u16,i32,u32"),
    rules=(one_row("dst")._replace(source="a2a3/TCI.hpp a5/Tci.hpp"), *limits.COUNT_RULES),
    scratch={A2A3: limits.count_scratch},
    mask_mode={A2A3: limits.count_mask_mode},
    notes=(
        Note(Basis.SOURCE, "Without tmp it is a loop on the scalar pipe."),
        Note(Basis.DOCS, "It counts down from start. With tmp, the vendor's code for a2a3 does so from -start."),
    ),
    example={"rows": 1, "tmp": {"dtype": "f32"}},
)


def _triangle(diagonal: Array, *, upper: bool, shape: Pair, dtype: DType) -> Value:
    distance = jnp.arange(shape[1], dtype=jnp.int32) - jnp.arange(shape[0], dtype=jnp.int32)[:, None]
    ones = broadcast(to_value(np.ones((), dtype.numpy)), shape)
    return keep(distance >= diagonal if upper else distance <= diagonal, ones)


TTRI = Instruction(
    name="TTRI",
    summary="dst = 1 where column - row is at most diagonal, or with upper at least, else 0.",
    operands=(DST, scalar("diagonal", I32), attribute("upper", "flag", False)),
    recipe=("by_row", "unary"),
    meaning=_triangle,
    types=types("f16,f32,i16,u16,i32,u32", "numbers"),
    rules=limits.TRIANGLE_RULES,
    example={"diagonal": 3},
)

_MULTIPLIERS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)


def _philox(counter: list[Array], key: Array, rounds: int) -> list[Array]:
    """Philox4x32 (Salmon et al., 2011). Call it with 64-bit types on."""
    for turn in range(rounds):
        first, second = (counter[2 * i].astype(jnp.uint64) * np.uint64(_MULTIPLIERS[i]) for i in range(2))
        keys = [key[i] + np.uint32(turn * _KEY_STEPS[i] % 2**32) for i in range(2)]
        words = [word.astype(jnp.uint32) for word in (second >> 32, second, first >> 32, first)]
        counter = [words[0] ^ counter[1] ^ keys[0], words[1], words[2] ^ counter[3] ^ keys[1], words[3]]
    return counter


def _random(key: Array, counter: Array, *, rounds: int, shape: Pair, dtype: DType, cols: Any) -> Array:
    last = jnp.asarray(cols - 1, jnp.uint32)
    rows, draws = (jnp.arange(count, dtype=jnp.uint32) for count in (shape[0], -(-shape[1] // 4)))
    carry, words = rows[:, None] * (last // 256 * 64 + last % 64 + 1) + draws, []
    for position in range(4):
        words.append(counter[position] + carry)
        carry = (words[-1] < carry).astype(jnp.uint32)
    with jax.enable_x64(True):
        return jnp.stack(_philox(words, key, rounds), axis=-1).reshape(shape[0], -1).astype(dtype.numpy)


@rule("words", on_arrays=True, source="a5/TRandom.hpp")
def _word_counts(o: Operands, target: Target) -> str | None:
    """key has two words and counter four."""
    counts = len(o.key.value), len(o.counter.value)
    return None if counts == (2, 4) else f"key must have 2 words and counter 4, not {counts[0]} and {counts[1]}"


TRANDOM = Instruction(
    name="TRANDOM",
    summary="dst = random bits, from Philox4x32.",
    operands=(DST, scalar("key", U32, "words"), scalar("counter", U32, "words"), attribute("rounds", "integer", 10)),
    recipe=("lanes", *("other",) * 16),
    meaning=_random,
    types=types(a5="i32,u32"),
    rules=(one_of("rounds", 7, 10)._replace(source="a5/TRandom.hpp"), _word_counts),
    notes=(
        Note(
            Basis.SOURCE,
            "Each counter gives four neighbouring columns. A row advances it by 64 for each 256 columns before its last"
            " 256, and by the columns in its last 64.",
        ),
    ),
    example={"key": {"shape": (2,)}, "counter": {"shape": (4,)}},
)


def _histogram(src: Array, idx: Array, *, hist_byte: int, cols: Any) -> Array:
    is_counted = jnp.broadcast_to(jnp.arange(src.shape[1]) < cols, src.shape)
    for row, byte in enumerate(range(src.dtype.itemsize - 1, hist_byte, -1)):
        wanted = fit(idx, (len(src), 1)) if src.dtype == U16.numpy else idx[row, 0]
        is_counted &= (src >> 8 * byte).astype(jnp.uint8) == wanted
    bins = (src >> 8 * hist_byte).astype(jnp.uint8)
    counts = (
        jnp.zeros((len(src), 256), jnp.uint32)
        .at[jnp.arange(len(src))[:, None], bins]
        .add(is_counted.astype(jnp.uint32))
    )
    return jnp.cumsum(counts, axis=1, dtype=jnp.uint32)


@rule("filter", on_arrays=True, source="a5/THistogram.hpp")
def _has_filter(o: Operands, target: Target) -> str | None:
    """hist_byte is a byte of src. For u16, idx has a valid row for each of src; for u32, one for each higher byte."""
    if not 0 <= o.hist_byte < o.src.dtype.size:
        return f"hist_byte must be 0 to {o.src.dtype.size - 1} for {o.src.dtype}, not {o.hist_byte}"
    higher = o.src.dtype.size - 1 - o.hist_byte
    rows = o.src.valid[0] * higher if o.src.dtype is U16 else higher
    if not rows or (o.idx.valid[0] >= rows and o.idx.valid[1]):
        return None
    return f"the valid shape of idx is {dims(o.idx.valid)}; it needs {rows} rows"


THISTOGRAM = Instruction(
    name="THISTOGRAM",
    summary="Column n of dst = how many of the row have a byte hist_byte of at most n, and higher bytes as idx says.",
    operands=(
        result("dst", (~ROWS, ~exactly(limits.BINS)), U32),
        source("src"),
        source("idx", None, U8, layouts=EITHER_WAY),
        attribute("hist_byte", "integer"),
    ),
    recipe=("gather",),
    meaning=_histogram,
    types=types(a5="u16,u32"),
    rules=(_has_filter, *limits.HISTOGRAM_RULES),
    notes=(Note(Basis.SOURCE, "Only the first column of idx is read."),),
    example={"hist_byte": 1},
)

FAMILY = (TCI, TTRI, TRANDOM, THISTOGRAM)
